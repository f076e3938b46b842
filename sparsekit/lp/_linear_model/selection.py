"""Selection of lam and p from cross-validation paths, or from the noise level."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax, stdtrit

from sparsekit._shared.types import Floats
from sparsekit.lp._linear_model.cross_validation import Path

EXPONENTS: tuple[float, ...] = (1.0, 0.5)
STEPS_PER_DECADE = 8  # of the threshold; averaging interpolates between the steps


class Constants(NamedTuple):
    """The defaults are fitted by tools/calibrate_regression.py."""

    temperature: float = 9.0
    prior_exponent: float = 0.5
    margin: float = 30.0


_DEFAULT_CONSTANTS = Constants()


def average_path(
    path: Path, p: float, n_samples: float, constants: Constants = _DEFAULT_CONSTANTS
) -> tuple[float, float]:
    """Return the posterior mean of ``log lam``, as a lam, and that of the validation error.

    With few samples the minimum of a flat path is unstable. So each lam is weighted by a tempered
    Gaussian likelihood of the validation residuals, times a power of the threshold as prior.
    """
    errors = np.maximum(path.errors.mean(axis=1), np.finfo(float).tiny)
    log_lams = np.log(path.lams)
    log_priors = constants.prior_exponent * log_lams / (2 - p)
    weights = softmax(log_priors - n_samples / constants.temperature * np.log(errors))
    return float(np.exp(weights @ log_lams)), float(weights @ errors)


def compare_exponents(
    paths: list[Path], n_samples: float, constants: Constants = _DEFAULT_CONSTANTS
) -> float:
    """Return the log ratio of the error at p = 1/2 to that at p = 1, plus a margin.

    The non-convex fit has a higher variance. As in an information criterion, the margin is
    proportional to ``1 / n_samples``. It grows with the unexplained fraction of the variance.
    """
    lasso_error, nonconvex_error = (
        average_path(path, p, n_samples, constants)[1]
        for path, p in zip(paths, EXPONENTS, strict=True)
    )
    unexplained_fraction = lasso_error / max(paths[0].errors[0].mean(), lasso_error)
    return float(
        np.log(
            nonconvex_error
            / lasso_error
            * (1 + constants.margin * unexplained_fraction / n_samples)
        )
    )


def compute_universal_threshold(n_features: int) -> float:
    """Return a value that ``n_features`` standard normal magnitudes rarely exceed."""
    return float(np.sqrt(2 * np.log(2 * n_features)))


def estimate_noise_threshold(residual: Floats, n_samples: float, n_features: int) -> float:
    """Return the universal threshold for the noise level of a least-squares ``residual``."""
    degrees_of_freedom = n_samples - n_features - 1
    sigma = np.linalg.norm(residual) / np.sqrt(degrees_of_freedom)
    # Student's t accounts for the uncertainty of sigma at few degrees of freedom.
    probability = ndtr(compute_universal_threshold(n_features))
    return float(sigma * stdtrit(degrees_of_freedom, probability))
