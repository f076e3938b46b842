"""Solvers for non-negative least squares (NNLS): minimize ``x'Qx / 2 - b'x`` over x >= 0.

With one NMF factor fixed, each column of the other is such a problem. ``X`` and ``B`` have shape
(rank, n), with one problem per column and a shared Gram matrix ``Q``.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Bools, Floats

BLOCK_SIZE = 512  # columns per block, so that a block fits in the L1 cache
TINY = 1e-30  # flush-to-zero threshold: arithmetic on subnormal numbers is slow
_MIN_RELATIVE_PIVOT = 1e-11  # keeps the elimination finite when two components are collinear
_GRADIENT_RTOL = 1e-12
_WARM_START_SWEEPS = 3
_MAX_ITER_PER_VARIABLE = 10


@jit_compile
def apply_hals_sweep(X: NDArray[Any], B: NDArray[Any], Q: NDArray[Any], active: Bools) -> None:
    """Minimize exactly over each ``active`` row of X in turn, in place (one HALS sweep)."""
    zero = X.dtype.type(0)
    residual = np.empty(X.shape[1], X.dtype)
    for k in range(len(X)):
        if not active[k] or Q[k, k] <= TINY:
            continue
        for j in range(0, max(len(X) - 1, 1), 4):  # unrolled by 4 to reduce stores
            a, weight_a = _get_offset_row(X, Q, k, j + 1)
            b, weight_b = _get_offset_row(X, Q, k, j + 2)
            c, weight_c = _get_offset_row(X, Q, k, j + 3)
            d, weight_d = _get_offset_row(X, Q, k, j + 4)
            for i in range(residual.size):
                off_diagonal_sum = (
                    weight_a * a[i] + weight_b * b[i] + weight_c * c[i] + weight_d * d[i]
                )
                residual[i] = (residual[i] if j else B[k, i]) - off_diagonal_sum
        step = X.dtype.type(1 / Q[k, k])
        for i in range(residual.size):
            X[k, i] = max(zero, residual[i] * step)


@jit_inline
def _get_offset_row(
    X: NDArray[Any], Q: NDArray[Any], k: int, offset: int
) -> tuple[NDArray[Any], Any]:
    """Return row ``(k + offset) % rank`` of X and its weight in Q, or 0 if ``offset >= rank``."""
    index = (k + offset) % len(X)
    return X[index], Q[k, index] if offset < len(X) else Q.dtype.type(0)


@jit_compile
def apply_multiplicative_update(X: NDArray[Any], B: NDArray[Any], Q: NDArray[Any]) -> None:
    """Apply Lee and Seung's update ``X *= B / (Q X)`` in place. X becomes 0 where B < 0."""
    QX = Q @ X
    tiny = X.dtype.type(TINY)
    zero = X.dtype.type(0)
    for k in range(len(X)):
        if Q[k, k] > TINY:
            for i in range(X.shape[1]):
                value = X[k, i] * B[k, i] / (QX[k, i] + tiny)
                X[k, i] = value if value > tiny else zero


@jit_compile
def solve_nnls(Q: Floats, b: Floats, x: Floats) -> None:
    """Overwrite x with the exact minimizer, by Lawson and Hanson's active-set method.

    Coordinate descent converges slowly on nearly collinear components, such as video backgrounds,
    so it only initializes the support.
    """
    rank = x.size
    entering = int(np.int64(-1))  # a literal -1 would compile an extra specialization
    for _ in range(_WARM_START_SWEEPS):
        for k in range(rank):
            x[k] = max(0.0, x[k] + (b[k] - dot(Q[k], x)) / Q[k, k]) if Q[k, k] > TINY else 0.0
    for _ in range(_MAX_ITER_PER_VARIABLE * rank):
        leaving = _take_feasible_step(x, _solve_on_support(Q, b, x, entering))
        last_entered = entering
        entering = _select_entering_index(Q, b, x) if leaving < 0 else -1
        # A variable that leaves right after entering was selected because of rounding error.
        if entering < 0 and (leaving < 0 or leaving == last_entered):
            return


@jit_inline
def _take_feasible_step(x: Floats, target: Floats) -> int:
    """Move x towards ``target`` while x >= 0. Return the blocking index, or -1 if there is none."""
    step = 1.0
    leaving = -1
    for k in range(x.size):
        if target[k] < 0.0 and x[k] < step * (x[k] - target[k]):
            step = x[k] / (x[k] - target[k])
            leaving = k
    for k in range(x.size):
        x[k] = 0.0 if k == leaving else max(0.0, x[k] + step * (target[k] - x[k]))
    return leaving


@jit_inline
def _select_entering_index(Q: Floats, b: Floats, x: Floats) -> int:
    """Return the zero entry of x with the most negative gradient, or -1 if x is optimal."""
    entering = -1
    max_negative_gradient = 0.0
    for k in range(x.size):
        negative_gradient = b[k] - dot(Q[k], x) if x[k] == 0.0 and Q[k, k] > TINY else 0.0
        if negative_gradient > max(max_negative_gradient, _GRADIENT_RTOL * abs(b[k])):
            entering = k
            max_negative_gradient = negative_gradient
    return entering


@jit_inline
def dot(a: NDArray[Any], b: NDArray[Any]) -> float:
    """Return the dot product of ``a`` with the first ``a.size`` entries of ``b``."""
    total = a.dtype.type(0)
    for i in range(a.size):
        total += a[i] * b[i]
    return np.float64(total)


@jit_inline
def _solve_on_support(Q: Floats, b: Floats, x: Floats, entering: int) -> Floats:
    """Solve Q z = b on the support of x and ``entering``, by Gaussian elimination."""
    rank = x.size
    A = Q.copy()
    z = np.zeros(rank)
    for k in range(rank):
        if x[k] > 0.0 or k == entering:
            A[k, k] = max(A[k, k], _MIN_RELATIVE_PIVOT * Q[k, k])
            z[k] += b[k]
            for i in range(k + 1, rank):
                if x[i] > 0.0 or i == entering:
                    factor = A[k, i] / A[k, k]
                    z[i] -= factor * z[k]
                    for j in range(i, rank):
                        A[i, j] -= factor * A[k, j]
    for k in range(rank - 1, -1, -1):
        if x[k] > 0.0 or k == entering:
            for j in range(k + 1, rank):
                z[k] -= A[k, j] * z[j]
            z[k] /= A[k, k]
    return z
