"""Answer validators for lesson 02b."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import datasets, lp
from sparsekit_widgets.checker import require_close


def next_event(answer: tuple[float, float]) -> str:
    lam, x1 = answer
    require_close(
        lam,
        2,
        (5.6, "5.6 is column 2's correlation with y. It falls as column 1 explains more of y."),
        (8, "At 8 the first column enters the support. When does the second?"),
        (6, "Give λ first, and then x₁."),
        tolerance=1e-3,
        hint="Write the residual in terms of λ, and set column 2's correlation with it to λ.",
    )
    require_close(
        x1,
        6,
        (8, "λ is right. 8 is the least-squares value, which the lasso shrinks."),
        tolerance=1e-3,
        hint="λ is right. With one unit column, equation (4) is soft thresholding.",
    )
    return "The whole path is a chain of such steps, each with one small linear system."


def violation(compute_violation: Callable[..., float]) -> str:
    A = np.array([[1.0, 0.6, 0.0], [0.0, 0.8, -1.0]])
    y = np.array([4.0, 1.0])
    lam = 1.0
    for entries in ([3.5, 0.0, 0.0], [4.5, 0.5, 0.0], [3.0, 0.0, 0.0], [2.625, 0.625, 0.0]):
        x = np.array(entries)
        correlations = A.T @ (y - A @ x)
        active_violation = np.abs(correlations - lam * np.sign(x))
        inactive_violation = np.maximum(np.abs(correlations) - lam, 0)
        require_close(
            compute_violation(A, y, x, lam),
            np.where(x != 0, active_violation, inactive_violation).max(),
            (
                active_violation.max(),
                "Where x_j = 0 the correlation need not vanish: it may be within ±λ.",
            ),
            (
                inactive_violation.max(),
                "An active column must have a correlation of exactly λ sign(x_j).",
            ),
            (
                active_violation[x != 0].max(),
                "Check the zeros too: a correlation there may exceed λ.",
            ),
            (
                np.where(x != 0, np.abs(np.abs(correlations) - lam), inactive_violation).max(),
                "A correlation must have its coefficient's sign, as well as magnitude λ.",
            ),
            case=f"For A = {A.tolist()}, y = {y.tolist()}, x = {entries} and λ = 1",
        )
    return "For a convex problem, this proves that a solution is optimal (the KKT conditions)."


def lasso_by_admm(solve: Callable[..., ArrayLike]) -> str:
    A, y, _ = datasets.make_sparse_problem(12, 20, 3, values="signs", random_state=0)
    lam = 0.2
    rho = 0.5

    def solve_lasso(matrix: np.ndarray, signal: np.ndarray, weight: float) -> np.ndarray:
        return lp.sparse_code(matrix, signal, weight, 1).x

    # With no multiplier, x can be minimised out, which leaves a lasso with a reweighted data term.
    whitening = np.linalg.inv(np.linalg.cholesky(np.eye(len(A)) + A @ A.T / rho))
    require_close(
        solve(A, y, lam, rho),
        solve_lasso(A, y, lam),
        (
            solve_lasso(A, y, lam * rho),
            "That solves the lasso for λρ. The z step has the weight λ/ρ.",
        ),
        (solve_lasso(A, y, lam * rho**2), "The z step's weight is λ divided by ρ, not times ρ."),
        (
            solve_lasso(whitening @ A, whitening @ y, lam),
            "x and z never become equal. Add x − z to u.",
        ),
        case=f"On a 12 × 20 problem with λ = {lam} and ρ = {rho}",
        tolerance=1e-3,
    )
    return (
        "ρ changes the convergence rate but not the solution. "
        "Lessons 03 and 04 split their problems alike."
    )
