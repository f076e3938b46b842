"""Iteratively reweighted solvers, which majorize ``|x|^p`` by a quadratic or by ``|x|``.

Both smooth the penalty by ``eps`` and decrease it as the iterates converge. A large ``eps`` removes
most local minima, which outweighs their failure on the scalar example of lesson 01.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsekit._shared.types import Floats
from sparsekit.lp._coding.linear_algebra import solve_ridge
from sparsekit.lp._coding.problem import Iterate, Iterates, Problem
from sparsekit.lp._descent.coordinate_descent import solve_subproblem
from sparsekit.lp._dictionary import Dictionary


def iterate_irls(problem: Problem) -> Iterates:
    """Run IRLS: ridge regression with the weights ``lam p (x^2 + eps^2)^(p/2 - 1)``."""
    A, y, lam, p = problem.A, problem.y, problem.lam, problem.p
    penalty = problem.penalty

    def solve_weighted(x: Floats, eps: float) -> Floats:
        column_scales = np.hypot(penalty.compute_magnitudes(x), eps) ** (1 - p / 2)
        if penalty.weights is not None:
            column_scales /= np.sqrt(penalty.weights)
        return column_scales * solve_ridge(A * column_scales, y, lam * p)

    return iterate_reweighting(
        solve_weighted, problem.x0, _estimate_coefficient_scale(problem), problem.tol
    )


def iterate_irl1(problem: Problem) -> Iterates:
    """Run IRL1: a lasso with the weights ``lam p (|x| + eps)^(p - 1)``."""
    A, lam, p = problem.A, problem.lam, problem.p
    penalty = replace(problem.penalty, lam=lam * p, p=1.0)

    def solve_weighted(x: Floats, eps: float) -> Floats:
        # Column scaling implements the weights.
        column_scales = (penalty.compute_magnitudes(x) + eps) ** (1 - p)
        dictionary = Dictionary(A * column_scales).share_group_norms(penalty.groups)
        lasso = Problem(dictionary, problem.y, penalty, x / column_scales, problem.tol)
        return column_scales * solve_subproblem(replace(lasso, continuation=not x.any())).x

    return iterate_reweighting(
        solve_weighted, problem.x0, _estimate_coefficient_scale(problem), problem.tol
    )


def iterate_reweighting(
    solve_weighted: Callable[[Floats, float], Floats], x: Floats, scale: float, tol: float
) -> Iterates:
    """Repeat ``x <- solve_weighted(x, eps)``, decreasing ``eps`` whenever x converges."""
    if scale == 0:
        yield Iterate(np.zeros_like(x), True)
        return
    eps = scale
    min_eps = max(tol / 100, 1e-12) * scale
    while True:
        previous = x
        x = solve_weighted(x, eps)
        max_change = float(np.abs(x - previous).max())
        converged = eps == min_eps and max_change <= tol * scale
        # Least squares never gives an exact zero, and at small p tiny entries dominate the penalty.
        yield Iterate(np.where(np.abs(x) > 100 * min_eps, x, 0.0), converged)
        if max_change < max(eps / 100, tol * scale):
            eps = max(eps / 3, min_eps)


def _estimate_coefficient_scale(problem: Problem) -> float:
    """Return the largest magnitude among the single-atom least-squares coefficients."""
    return float(np.abs(problem.y @ problem.A / problem.dictionary.column_norms**2).max())
