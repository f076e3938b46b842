"""Answer validators for lesson 02."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import datasets, lp
from sparsekit_widgets.checker import require_close


def tipping_point(p: float) -> str:
    require_close(
        p,
        0.5,
        (2, "That is 1/p. You need 8^p = 2·2^p, that is, 4^p = 2."),
        (
            1 / 3,
            "That solves 8^p = 2. The other solution has two entries of size 2, so costs 2·2^p.",
        ),
        (2 / 3, "That solves 8^p = 4, but the two entries of size 2 cost 2·2^p, not 4."),
        tolerance=1e-2,
        hint="Write down the penalty of (2, 2, 0) and of the solution with one non-zero.",
    )
    return "Below p = 1/2 the sparser solution has the lower penalty. Some small p always works."


def coherence(compute_coherence: Callable[[ArrayLike], float]) -> str:
    A = np.array([[2.0, 0.0, -3.0, 1.0], [0.0, 1.0, -1.0, 2.0], [1.0, 2.0, -1.0, -2.0]])
    normalized = A / np.linalg.norm(A, axis=0)
    correlations = np.triu(normalized.T @ normalized, 1)
    require_close(
        compute_coherence(A),
        np.abs(correlations).max(),
        (1, "Every column has correlation 1 with itself. Exclude the diagonal."),
        (correlations.max(), "Negative correlations count too: take absolute values."),
        (np.abs(np.triu(A.T @ A, 1)).max(), "Scale the columns to unit norm first."),
        case=f"For A = {A.tolist()}",
    )
    return (
        "OMP and ℓ1 are guaranteed to succeed for k < (1 + 1/μ)/2: easy to "
        "check, and very pessimistic."
    )


def sweep(run_sweep: Callable[..., ArrayLike]) -> str:
    A, y, x_true = datasets.make_sparse_problem(6, 8, 3, values="signs", random_state=3)
    x_init = x_true / 2
    lam = 0.05
    p = 0.5
    x = x_init.copy()
    x_without_increment = x_init.copy()
    for j in range(x.size):
        x[j] = lp.gst(x[j] + A[:, j] @ (y - A @ x), lam, p)
        x_without_increment[j] = lp.gst(A[:, j] @ (y - A @ x_without_increment), lam, p)
    require_close(
        run_sweep(A, y, x_init, lam, p),
        x,
        (
            lp.gst(x_init + A.T @ (y - A @ x_init), lam, p),
            "All your updates use the first residual. Update it after each coordinate.",
        ),
        (x_without_increment, "The correlation is the increment of x[j]. Add it to the old x[j]."),
        (x_init, "x has not changed. Did you store the new values?"),
        case="On a 6 × 8 problem",
    )
    return "Each update is an exact minimum, so no sweep can raise the objective."


def debias(refit: Callable[[ArrayLike, ArrayLike, ArrayLike], ArrayLike]) -> str:
    A, y, _ = datasets.make_sparse_problem(20, 40, 3, sigma=0.01, values="signs", random_state=0)
    x = lp.sparse_code(A, y, 0.3, 1).x
    expected = np.zeros(x.size)
    expected[x != 0] = np.linalg.lstsq(A[:, x != 0], y)[0]
    require_close(
        refit(A, y, x),
        expected,
        (expected[x != 0], "The values are right. Now put them back among the zeros."),
        (np.linalg.lstsq(A, y)[0], "That uses every column. Keep those where x is not zero."),
        case="On a 20 × 40 problem",
    )
    return "This removes the lasso's shrinkage, but not the wrong columns in its support."


def descend(solve: Callable[..., ArrayLike]) -> str:
    A, y, _ = datasets.make_sparse_problem(8, 12, 3, values="signs", random_state=1)
    A = A * np.linspace(0.5, 2, 12)
    lams = [0.4, 0.1, 0.03]
    p = 0.5
    squared_norms = np.sum(A**2, axis=0)
    ones = np.ones(12)

    def run_descent(
        step_divisors: np.ndarray, lam_divisors: np.ndarray, lam_schedule: list[float]
    ) -> np.ndarray:
        x = np.zeros(12)
        for lam in lam_schedule:
            for j in range(12):
                x[j] = lp.gst(
                    x[j] + A[:, j] @ (y - A @ x) / step_divisors[j], lam / lam_divisors[j], p
                )
        return x

    require_close(
        solve(A, y, lams, p),
        run_descent(squared_norms, squared_norms, lams),
        (
            run_descent(ones, ones, lams),
            "That is the update for unit columns. The curvature is ‖a_j‖².",
        ),
        (
            run_descent(squared_norms, ones, lams),
            "The step is right. Dividing by ‖a_j‖² applies to λ too.",
        ),
        (
            run_descent(squared_norms**0.5, squared_norms**0.5, lams),
            "The curvature is the squared norm.",
        ),
        (
            run_descent(squared_norms, squared_norms, lams[-1:]),
            "Each sweep must start from the last one's x.",
        ),
        case="On an 8 × 12 problem with three values of λ",
    )
    return "That is coordinate descent with continuation, the core of lp.sparse_code."
