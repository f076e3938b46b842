"""An exact active-set solver of the weighted lasso in Gram form.

It minimises ``u'G u / 2 - b'u + sum thresholds |u|``. Each round adds the columns that violate the
optimality conditions most, and takes a Newton step on the support with the signs fixed. A
coefficient that reaches zero leaves the support. Unlike that of coordinate descent, the cost does
not depend on the condition number. See Lee, Battle, Raina and Ng, NIPS 2006.
"""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._descent.cholesky import delete_column, solve_lower, solve_upper

# The minimum squared pivot, relative to the diagonal. A linearly dependent column then gives a long
# step along the null space, which ends where a coefficient reaches zero.
_MIN_PIVOT = 1e-13
_VIOLATION_FRACTION = 0.5  # of the largest violation, above which a column enters
_EXTRA_ROUNDS = 20  # in addition to two for each possible member of the support


@jit_compile
def solve_lasso(
    gram: Floats,
    b: Floats,
    thresholds: Floats,
    positive: bool,
    atol: float,
    u: Floats,
    U: Floats,
    support: Ints,
    size: int,
) -> tuple[int, bool]:
    """Optimize ``u`` in place; return the new ``size``, and whether the KKT conditions hold.

    ``support[:size]`` lists the non-zeros of ``u``, and ``U`` is the Cholesky factor of their Gram
    matrix. Both are updated, so the next call can continue from them.
    """
    correlations = np.empty(u.size)
    signs = np.empty(support.size)
    gradient = np.empty(support.size)  # negated
    step = np.empty(support.size)
    column = np.empty(support.size)
    for _ in range(2 * support.size + _EXTRA_ROUNDS):
        compute_correlations(gram, b, u, support[:size], correlations)
        max_gradient = 0.0
        for i in range(size):
            j = support[i]
            signs[i] = math.copysign(1.0, u[j])
            gradient[i] = step[i] = correlations[j] - signs[i] * thresholds[j]
            max_gradient = max(max_gradient, abs(gradient[i]))
            correlations[j] = 0.0
        max_violation = atol
        max_violation_index = -1
        for j in range(u.size):
            violation = (correlations[j] if positive else abs(correlations[j])) - thresholds[j]
            if violation > max_violation:
                max_violation = violation
                max_violation_index = j
        if max_violation_index < 0 and max_gradient <= atol:
            return size, True

        solve_lower(U, size, step)
        min_violation = _VIOLATION_FRACTION * max_violation
        for offset in range(u.size if max_violation_index >= 0 else 0):
            j = (
                max_violation_index
                + offset
                - (u.size if max_violation_index + offset >= u.size else 0)
            )
            magnitude = correlations[j] if positive else abs(correlations[j])
            if magnitude - thresholds[j] <= min_violation or size == support.size:
                continue
            append_column(gram, U, support, size, j, column)
            signs[size] = math.copysign(1.0, correlations[j])
            remainder = gradient[size] = correlations[j] - signs[size] * thresholds[j]
            for i in range(size):
                remainder -= column[i] * step[i]
            # Skip a column whose violation the other members of the support already remove.
            if signs[size] * remainder > min_violation / 2:
                step[size] = remainder / U[size, size]
                size += 1
        size = _take_newton_step(thresholds, positive, signs, gradient, step, u, U, support, size)
    return size, False


@jit_compile
def append_column(
    gram: Floats, U: Floats, support: Ints, size: int, index: int, column: Floats
) -> None:
    """Store ``index`` at ``support[size]``, and its factor column in ``U`` and ``column``."""
    for i in range(size):
        column[i] = gram[index, support[i]]
    solve_lower(U, size, column)
    pivot = gram[index, index]
    for i in range(size):
        pivot -= column[i] ** 2
        U[i, size] = column[i]
    U[size, size] = math.sqrt(max(pivot, _MIN_PIVOT * gram[index, index], 1e-300))
    support[size] = index


@jit_compile
def compute_correlations(gram: Floats, b: Floats, u: Floats, support: Ints, out: Floats) -> None:
    """Write ``b - gram @ u`` to ``out``, where ``support`` lists the non-zeros of ``u``."""
    for j in range(out.size):
        out[j] = b[j]
    n_unrolled = support.size // 4 * 4
    for i in range(0, n_unrolled, 4):  # four rows for each store
        r0, r1, r2, r3 = support[i], support[i + 1], support[i + 2], support[i + 3]
        u0, u1, u2, u3 = u[r0], u[r1], u[r2], u[r3]
        for j in range(out.size):
            out[j] -= u0 * gram[r0, j] + u1 * gram[r1, j] + u2 * gram[r2, j] + u3 * gram[r3, j]
    for i in range(n_unrolled, support.size):
        row = support[i]
        value = u[row]
        for j in range(out.size):
            out[j] -= value * gram[row, j]


@jit_compile
def _take_newton_step(
    thresholds: Floats,
    positive: bool,
    signs: Floats,
    gradient: Floats,
    step: Floats,
    u: Floats,
    U: Floats,
    support: Ints,
    size: int,
) -> int:
    """Minimise over the support, given ``U'step = gradient``; return the support's new size."""
    while True:
        solve_upper(U, size, step)
        step_size = 1.0
        blocking_index = size
        for i in range(size):
            j = support[i]
            is_constrained = positive or thresholds[j] > 0
            if is_constrained and signs[i] * step[i] < 0 and abs(u[j]) <= step_size * abs(step[i]):
                step_size = abs(u[j] / step[i])
                blocking_index = i
        for i in range(size):
            u[support[i]] += step_size * step[i]
        if blocking_index == size:
            return size
        u[support[blocking_index]] = 0.0
        delete_column(U, size, blocking_index)
        size -= 1
        for i in range(size):
            source = i + (i >= blocking_index)
            support[i] = support[source]
            signs[i] = signs[source]
            gradient[i] = step[i] = (1 - step_size) * gradient[source]
        solve_lower(U, size, step)
