"""Newton's method on the support, for ill-conditioned problems where coordinate descent is slow.

``columns`` holds normalized columns as rows; ``u`` and ``penalty`` have one entry for each.
"""

from collections.abc import Iterator

import numpy as np

from sparsekit._shared.types import Floats
from sparsekit.lp._coding.linear_algebra import solve_cholesky
from sparsekit.lp._penalty import Penalty

_EXTRA_NEWTON_STEPS = 10  # in addition to one for each coefficient that may become zero
_MAX_FLOPS = 1e10  # limits the number of Cholesky factorizations on a large support
_N_BACKTRACKING_STEPS = 6  # for groups, whose penalty is not linear between two zero crossings


def refine_with_newton(columns: Floats, y: Floats, u: Floats, penalty: Penalty) -> None:
    """Update the non-zeros of ``u`` in place by Newton steps.

    Each step is truncated where the first coefficient or group reaches zero, and that one is
    removed from the support.
    """
    support = np.flatnonzero(u)
    columns = columns[support]
    penalty = penalty.select(support)
    v = u[support]
    gram = columns @ columns.T + 1e-12 * np.eye(v.size)
    best_objective = compute_objective(columns, y, v, penalty)
    for _ in range(min(v.size + _EXTRA_NEWTON_STEPS, 1 + int(_MAX_FLOPS / (1 + v.size**3)))):
        if not (active := v.nonzero()[0]).size:
            break
        correlations = (columns @ (y - v @ columns))[active]
        data_hessian = gram[active[:, None], active]
        trial = v.copy()
        for values in _propose_steps(v[active], correlations, data_hessian, penalty.select(active)):
            trial[active] = values
            if (objective := compute_objective(columns, y, trial, penalty)) < best_objective:
                v = trial
                best_objective = objective
                break
        else:
            break
    u[support] = v


def compute_objective(columns: Floats, y: Floats, u: Floats, penalty: Penalty) -> float:
    residual = y - u @ columns
    return float(residual @ residual) / 2 + penalty.evaluate(u)


def _propose_steps(
    v: Floats, correlations: Floats, data_hessian: Floats, penalty: Penalty
) -> Iterator[Floats]:
    """Yield candidates for the next value of the non-zeros ``v``, the exact Newton step first."""
    p, groups = penalty.p, penalty.groups
    magnitudes = penalty.compute_magnitudes(v)
    directions = v / magnitudes
    slopes = penalty.lams * p * magnitudes ** (p - 1)
    curvatures = slopes / magnitudes
    if groups is None:
        radial_hessian = np.diag(curvatures)
        convex_hessian = data_hessian
    else:
        radial_hessian = np.outer(curvatures * directions, directions) * (groups[:, None] == groups)
        convex_hessian = data_hessian + (np.diag(curvatures) - radial_hessian)
    # If the Hessian is indefinite, majorize the concave function of the magnitude by its tangent.
    hessians = [convex_hessian + (p - 1) * radial_hessian] if p < 1 else []
    for hessian in (*hessians, convex_hessian):
        if (step := solve_cholesky(hessian, correlations - slopes * directions)) is None:
            continue
        # A ratio above 1 means that the full step crosses zero.
        if groups is None or penalty.positive:
            crossing_ratios = -step / v
        else:
            crossing_ratios = -np.bincount(groups, step * directions)[groups] / magnitudes
        if not penalty.positive and penalty.weights is not None:
            crossing_ratios[penalty.weights == 0] = 0
        max_ratio = max(crossing_ratios.max(), 1)
        step /= max_ratio
        yield np.where(crossing_ratios == max_ratio, 0.0, v + step)
        for _ in range(0 if groups is None else _N_BACKTRACKING_STEPS):
            step /= 2
            yield v + step
