"""Sparse regression with automatic selection of lam, against scikit-learn."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy.sparse
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV
from sklearn.preprocessing import scale

from benchmarks.harness import Row, format_against_goal, format_speedup, time_interleaved
from sparsekit import lp
from sparsekit._shared.types import Floats


def _make_problem(m: int, n: int, noise: float, seed: int) -> tuple[Floats, Floats, Floats]:
    rng = np.random.default_rng(seed)
    X = scale(rng.normal(size=(m, n)))
    w = np.pad(rng.choice([-1.0, 1.0], 10), (0, n - 10))
    return X, X @ w + rng.normal(0, noise, m), w.astype(float)


def time_cross_validation() -> Iterator[Row]:
    """Regression: time to cross-validate.

    `LpRegression("cv", p=1, cv=5)` against `LassoCV` on the same λ grid and folds, with ten
    informative features. The error ratio is sparsekit's minimum cross-validation error divided by
    `LassoCV`'s.
    """
    for m, n in [(50, 200), (200, 1000), (2000, 100), (500, 5000)]:
        X, y, _ = _make_problem(m, n, 1.0, 41)
        model = lp.LpRegression("cv", 1, cv=5).fit(X, y)
        lams, errors = model.cv_paths_[0]
        baseline = LassoCV(alphas=lams / np.sqrt(m), cv=5)
        calls = {"sparsekit": partial(model.fit, X, y), "baseline": partial(baseline.fit, X, y)}
        timing, baseline_timing = time_interleaved(calls).values()
        error_ratio = errors.mean(axis=1).min() / baseline.mse_path_.mean(axis=1).min()
        yield {
            "Samples × features": f"{m:,} × {n:,}",
            "sparsekit": str(timing),
            "LassoCV": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 3),
            "Error ratio": f"{error_ratio:.3f}",
        }


def _make_prediction_problem(
    m: int, n: int, k: int, is_correlated: bool, seed: int
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return training and test data, from other distributions than the calibration's."""
    rng = np.random.default_rng([seed, m, n, k])
    X = rng.normal(size=(m + 1000, n))
    if is_correlated:
        X = 0.3**0.5 * X + 0.7**0.5 * rng.normal(size=(len(X), 5))[:, np.arange(n) % 5]
    signal = X[:, :k] @ (rng.choice([-1, 1], k) * rng.lognormal(0, 0.5, k))
    y = signal + rng.normal(0, signal.std() / [2, 5, 20][seed % 3] ** 0.5, len(X))
    return X[:m], y[:m], X[m:], y[m:]


def _make_diabetes_problem(m: int, seed: int) -> tuple[Floats, Floats, Floats, Floats]:
    X, y = load_diabetes(return_X_y=True)
    rng = np.random.default_rng(seed)
    order = rng.permutation(len(y))
    X = np.hstack([scale(X), rng.normal(size=(len(y), 50))])[order]
    return X[:m], y[order[:m]], X[m:], y[order[m:]]


def evaluate_regression_prediction() -> Iterator[Row]:
    """Regression: prediction with the defaults.

    Mean test R² over 24 problems with log-normal coefficients, at signal-to-noise ratios of 2, 5
    and 20. Correlated features form five blocks with correlation 0.7. The diabetes data has 50
    added noise features. The default's constants were fitted on other kinds of problem.
    """
    problem_factories = {
        f"{m} × {n}, {k} non-zeros{', correlated' * is_correlated}": partial(
            _make_prediction_problem, m, n, k, is_correlated
        )
        for m, n in [(25, 15), (40, 100), (80, 160), (150, 60), (1000, 60)]
        for k in (4, 12, n)
        for is_correlated in (False, True)
    }
    problem_factories |= {
        f"diabetes, {m} × 60": partial(_make_diabetes_problem, m) for m in (40, 250)
    }
    for name, make_problem in problem_factories.items():
        scores = []
        for seed in range(500, 524):
            X, y, X_test, y_test = make_problem(seed)
            models = lp.LpRegression(), lp.LpRegression("auto"), LassoCV()
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                scores.append([model.fit(X, y).score(X_test, y_test) for model in models])
        default_r2, auto_r2, baseline_r2 = np.mean(scores, axis=0)
        gain = default_r2 - baseline_r2
        yield {
            "Problem": name,
            "LpRegression": f"{default_r2:.3f}",
            '`lam="auto"`': f"{auto_r2:.3f}",
            "LassoCV": f"{baseline_r2:.3f}",
            "Difference": format_against_goal(f"{gain:+.3f}", "-0.03", gain >= -0.03),
            "Problems over 0.03 below": str(sum(row[0] < row[2] - 0.03 for row in scores)),
            "Over 0.03 above": str(sum(row[0] > row[2] + 0.03 for row in scores)),
        }


def time_regression_defaults() -> Iterator[Row]:
    """Regression: time with the defaults.

    `LpRegression()` validates two exponents on ten folds, and `LassoCV()` one on five. Ten features
    are informative. The sparse matrix has 1% non-zeros.
    """
    problems = {
        f"{m:,} × {n:,}": _make_problem(m, n, 1.0, 41)[:2]
        for m, n in [(40, 100), (400, 50), (200, 1000), (2000, 100), (20_000, 60), (500, 5000)]
    }
    rng = np.random.default_rng(41)
    X = scipy.sparse.random_array((2000, 5000), density=0.01, rng=rng, format="csc")
    problems["2,000 × 5,000, sparse"] = X, X[:, :10].sum(axis=1) + rng.normal(0, 0.1, 2000)
    for name, problem in problems.items():
        models = {
            "sparsekit": lp.LpRegression(),
            "auto": lp.LpRegression("auto"),
            "baseline": LassoCV(),
        }
        calls = {key: partial(model.fit, *problem) for key, model in models.items()}
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            timing, auto_timing, baseline_timing = time_interleaved(calls).values()
        yield {
            "Samples × features": name,
            "sparsekit": str(timing),
            '`lam="auto"`': str(auto_timing),
            "LassoCV": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 2),
        }


def time_tall_lasso() -> Iterator[Row]:
    """Lasso with many more samples than features.

    100,000 × 60 with ten informative features, at `alpha=0.01`, against `Lasso(precompute=True)`.
    The baseline fits an intercept for `LpRegression`, and none for `sparse_code`.
    """
    X, y, _ = _make_problem(100_000, 60, 1.0, 41)
    lam = 0.01 * len(y)
    solvers: dict[str, Callable[[Floats], Floats]] = {
        "`sparse_code`": lambda A: lp.sparse_code(A, y, lam, 1).x,
        "`LpRegression`": lambda A: lp.LpRegression(lam, 1).fit(A, y).coef_,
    }
    for name, solve in solvers.items():
        baseline = Lasso(0.01, precompute=True, fit_intercept=name == "`LpRegression`")
        for order, A in {"row-major": X, "column-major": np.asfortranarray(X)}.items():
            calls = {"sparsekit": partial(solve, A), "baseline": partial(baseline.fit, A, y)}
            timing, baseline_timing = time_interleaved(calls).values()
            yield {
                "Call": name,
                "Memory order": order,
                "sparsekit": str(timing),
                "scikit-learn": str(baseline_timing),
                "Speed-up": format_speedup(timing, baseline_timing, 1),
                "Largest difference": f"{np.abs(timing.result - baseline.coef_).max():.0e}",
            }


def evaluate_regression_defaults() -> Iterator[Row]:
    """Regression: support recovery.

    Thirty random problems with ten non-zero coefficients of ±1, and noise 0.3. The error is the
    coefficients' squared error divided by their squared norm. 50 × 200 is near the recovery limit
    of any method.
    """
    for m, n in [(50, 200), (100, 200), (400, 50)]:
        problems = [_make_problem(m, n, 0.3, seed) for seed in range(900, 930)]
        for name, model in {
            "LpRegression": lp.LpRegression(),
            '`lam="auto"`': lp.LpRegression("auto"),
            "LassoCV": LassoCV(tol=1e-3, max_iter=10**5),
        }.items():
            coefficients = np.array([model.fit(X, y).coef_ for X, y, _ in problems])
            errors = np.sum((coefficients - [w for *_, w in problems]) ** 2, axis=1) / 10
            support_sizes = np.count_nonzero(coefficients, axis=1)
            yield {
                "Samples × features": f"{m} × {n}",
                "Model": name,
                "Median support size": f"{np.median(support_sizes):.0f}",
                "Problems with support size ≤ 2": str(np.sum(support_sizes <= 2)),
                "Median error": f"{np.median(errors):.4f}",
                "Mean error": f"{errors.mean():.4f}",
            }
