"""Conjugate gradients on matrix-free operators, with a warning if they do not converge."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from sklearn.exceptions import ConvergenceWarning

from sparsekit._shared.types import Floats

type Operator = Callable[[Floats], Floats]

MAX_ITER = 10_000


def solve_positive_definite(
    apply_matrix: Operator,
    right_side: Floats,
    apply_preconditioner: Operator | None = None,
    *,
    rtol: float = 0.0,
    atol: float = 0.0,
    hint: str,
) -> Floats:
    """Return the last iterate. ``hint`` is the remedy that the ``ConvergenceWarning`` names."""
    matrix, preconditioner = (
        function and LinearOperator((right_side.size,) * 2, function, dtype=float)
        for function in (apply_matrix, apply_preconditioner)
    )
    solution, status = cg(
        matrix, right_side, rtol=rtol, atol=atol, maxiter=MAX_ITER, M=preconditioner
    )
    if status:
        residual = np.linalg.norm(right_side - apply_matrix(solution)) / np.linalg.norm(right_side)
        warn_unconverged(float(residual), hint)
    return np.asarray(solution)


def warn_unconverged(relative_residual: float, hint: str) -> None:
    warnings.warn(
        f"conjugate gradients did not converge: the relative residual is {relative_residual:.2g}; "
        f"{hint}",
        ConvergenceWarning,
        stacklevel=2,
    )
