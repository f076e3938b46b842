"""The default solver for a batch that shares one Gram matrix, compiled over the signals."""

from typing import Any

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats
from sparsekit.lp._coding.problem import Problem
from sparsekit.lp._descent.active_set import append_column, solve_lasso
from sparsekit.lp._descent.coordinate_descent import compute_atol


def solve_block(problem: Problem) -> tuple[Floats, Floats, Bools]:
    """Solve a problem whose ``y`` and ``x0`` have a row per signal.

    Return the coefficients, the objective values and the convergence flags.
    """
    A, Y = problem.A, problem.y
    norms = problem.dictionary.column_norms
    thresholds = problem.penalty.lams / norms
    min_threshold = float(thresholds[thresholds > 0].min()) if problem.lam else 0.0
    atols = compute_atol(np.sqrt(np.vecdot(Y, Y)), min_threshold, problem.tol)
    X = np.multiply(problem.x0, norms, order="C")
    gram = problem.dictionary.normalized_gram
    converged = _solve_lassos(
        gram, Y @ A / norms, thresholds, problem.penalty.positive, atols, len(A), X
    )
    penalties = np.abs(X) @ thresholds
    X /= norms
    residuals = Y - X @ A.T
    return X, np.vecdot(residuals, residuals) / 2 + penalties, converged


@jit_compile
def _solve_lassos(
    gram: Floats,
    B: Floats,
    thresholds: Floats,
    positive: bool,
    atols: Floats,
    max_rank: int,
    X: Floats,
) -> Bools:
    """Run ``solve_lasso`` on each row of ``X``, in place; return the convergence flags."""
    capacity = min(max_rank + 1, len(gram))
    U = np.empty((capacity, capacity))
    support = np.empty(capacity, np.int64)
    column = np.empty(capacity)
    converged = np.empty(len(X), np.bool_)
    for signal in range(len(X)):
        u = X[signal]
        size: Any = np.int64(0)  # a literal 0 would compile each callee twice
        for j in range(u.size):
            if u[j] != 0.0 and size < max_rank:
                append_column(gram, U, support, size, j, column)
                size += 1
            else:
                u[j] = 0.0
        converged[signal] = solve_lasso(
            gram, B[signal], thresholds, positive, atols[signal], u, U, support, size
        )[1]
    return converged
