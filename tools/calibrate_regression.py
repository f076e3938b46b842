"""Fit the constants of ``LpRegression``'s default: ``python -m tools.calibrate_regression``.

The regret of a setting on a kind of linear model is its loss in mean R² to the best setting for
that kind. The script prints the RMS regrets, and the chosen setting, which
sparsekit/lp/_linear_model/selection.py holds. It is seeded, and takes about three minutes.
"""

from functools import cache
from itertools import product

import numpy as np
from scipy.linalg import toeplitz
from sklearn.model_selection import KFold

from sparsekit import lp
from sparsekit._shared.types import Floats
from sparsekit.lp._linear_model import selection
from sparsekit.lp._linear_model.cross_validation import cross_validate_paths
from sparsekit.lp._linear_model.design import Design

_SHAPES = [(20, 10), (30, 20), (30, 40), (40, 100), (50, 300), (100, 50), (100, 200)]
_SIGNAL_TO_NOISE_RATIOS = (1, 5, 50)
_NEIGHBOUR_CORRELATIONS = (0, 0.9)
_TEMPERATURES = (4.0, 6.0, 9.0)
_PRIOR_EXPONENTS = (0.25, 0.5, 0.75)
_MARGINS = (10.0, 20.0, 30.0, 45.0, 70.0)
_SETTINGS = list(map(selection.Constants._make, product(_TEMPERATURES, _PRIOR_EXPONENTS, _MARGINS)))
_N_TRIALS = 20


def score_constants(
    X: Floats, y: Floats, truth: Floats, covariance: Floats, noise: float
) -> Floats:
    """Return the population R² for each setting. ``noise`` is a variance."""
    m, n = X.shape
    design = Design(X, np.ones(m), fit_intercept=True)
    splits = list(KFold(10).split(X))
    paths = cross_validate_paths(
        design, y - y.mean(), selection.EXPONENTS, np.ones(n), splits, selection.STEPS_PER_DECADE
    )

    @cache
    def compute_error(log_lam: float, p: float) -> float:
        model = lp.LpRegression(np.exp(log_lam) * design.column_norms**p, p).fit(X, y)
        difference = model.coef_ - truth
        return float(difference @ covariance @ difference + model.intercept_**2 + noise)

    errors = []
    for constants in _SETTINGS:
        index = int(selection.compare_exponents(paths, m, constants) < 0)
        p = selection.EXPONENTS[index]
        lam = selection.average_path(paths[index], p, m, constants)[0]
        errors.append(compute_error(round(np.log(lam), 1), p))
    return np.asarray(1 - np.array(errors) / (truth @ covariance @ truth + noise))


def main() -> None:
    rng = np.random.default_rng(0)
    scores = []
    for (m, n), snr, rho in product(_SHAPES, _SIGNAL_TO_NOISE_RATIOS, _NEIGHBOUR_CORRELATIONS):
        covariance = toeplitz(rho ** np.arange(n))
        cholesky_factor = np.linalg.cholesky(covariance)
        for k, trial in product((3, min(12, n // 2), n), range(_N_TRIALS)):
            X = rng.normal(size=(m, n)) @ cholesky_factor.T
            values = rng.normal(size=k)
            if trial % 2:  # similar magnitudes
                values = np.sign(values) * rng.uniform(1, 2, k)
            truth = rng.permutation(np.pad(values, (0, n - k)))
            noise = truth @ covariance @ truth / snr
            y = X @ truth + rng.normal(0, noise**0.5, m)
            scores.append(score_constants(X, y, truth, covariance, noise))
    mean_scores = np.reshape(scores, (-1, _N_TRIALS, len(_SETTINGS))).mean(axis=1)
    regrets = mean_scores.max(axis=1, keepdims=True) - mean_scores
    rms = np.sqrt(np.mean(regrets**2, axis=0)).reshape(-1, len(_MARGINS))
    print(f"Temperatures {_TEMPERATURES} by prior exponents {_PRIOR_EXPONENTS} in rows")
    print(f"Margins {_MARGINS} in columns\n{rms.round(4)}")
    row = rms.min(axis=1).argmin()
    # A smaller margin gives sparser models: select the smallest within 5% of the minimum regret.
    column = np.argmax(rms[row] <= 1.05 * rms.min())
    print(_SETTINGS[row * len(_MARGINS) + column])


if __name__ == "__main__":
    main()
