"""ADMM, homotopy and interior-point solvers for the lasso. They require convexity (p = 1)."""

import numpy as np
from scipy.linalg import lstsq

from sparsekit._shared.types import Floats
from sparsekit.lp._coding.linear_algebra import solve_semidefinite
from sparsekit.lp._coding.problem import Iterate, Iterates, Problem, zero_small_entries

_CENTERING_PARAMETER = 0.1
_FRACTION_TO_BOUNDARY = 0.99


def iterate_admm(problem: Problem) -> Iterates:
    """Run ADMM on the splitting ``x = z``, with the scaled dual variable ``u``."""
    A, y, lam = problem.A, problem.y, problem.lam
    _, singular_values, V = problem.dictionary.svd
    eigenvalues = singular_values**2
    Aty = y @ A
    max_correlation = np.abs(Aty).max() or 1.0
    rho = np.mean(problem.dictionary.column_norms**2) * np.sqrt(
        np.clip(lam / max_correlation, 1e-4, 1)
    )
    atol = problem.tol * max_correlation / (eigenvalues[0] + rho)
    z = problem.x0
    u = np.zeros(A.shape[1])
    while True:
        rhs = Aty + rho * (z - u)
        x = (rhs - (V @ rhs * eigenvalues / (eigenvalues + rho)) @ V) / rho  # (A'A + rho I)^-1 rhs
        previous = z
        z = problem.penalty.shrink(x + u, lam / rho)
        u = u + x - z
        yield Iterate(z, bool(max(np.abs(x - z).max(), np.abs(z - previous).max()) <= atol))


def iterate_homotopy(problem: Problem) -> Iterates:
    """Follow the piecewise linear solution path, from one change of the active set to the next."""
    A, y = problem.A, problem.y
    x = np.zeros(A.shape[1])
    active = np.zeros(A.shape[1], bool)
    correlations = y @ A
    scores = problem.penalty.compute_scores(correlations)
    current_lam = float(scores.max())
    final_lam = max(problem.lam, 1e-11 * current_lam)  # below this, rounding error sets the signs
    active[scores.argmax()] = True
    while current_lam > final_lam:
        direction = np.zeros(x.size)
        columns = A[:, active]
        signs = np.sign(correlations[active])
        direction[active] = lstsq(columns.T @ columns, signs, lapack_driver="gelsy")[0]
        rates = columns @ direction[active] @ A
        # The decrease in lam until a correlation reaches +lam or -lam, or a coefficient reaches 0.
        entry_steps = _compute_step_lengths(current_lam - correlations, 1 - rates, 1e-9)
        if not problem.penalty.positive:
            negative_steps = _compute_step_lengths(current_lam + correlations, 1 + rates, 1e-9)
            entry_steps = np.minimum(entry_steps, negative_steps)
        exit_steps = _compute_step_lengths(np.abs(x), -direction * np.sign(correlations), 0.0)
        breakpoints = np.where(active, exit_steps, entry_steps)
        j = breakpoints.argmin()
        step = min(breakpoints[j], current_lam - final_lam)
        x = x + step * direction
        current_lam = final_lam if step == current_lam - final_lam else current_lam - step
        if current_lam > final_lam:
            x[j] = 0.0
            active[j] = not active[j]
            residual = y - A @ x
            correlations = residual @ A
            yield Iterate(x, False, residual)
    yield Iterate(x, True)


def _compute_step_lengths(gaps: Floats, rates: Floats, min_rate: float) -> Floats:
    steps = np.full(gaps.size, np.inf)
    np.divide(np.maximum(gaps, 0), rates, out=steps, where=rates > min_rate)
    return steps


def iterate_interior_point(problem: Problem) -> Iterates:
    """Solve the lasso with ``iterate_central_path``."""
    return iterate_central_path(
        problem.A, problem.y, problem.lam, problem.tol, problem.penalty.positive
    )


def iterate_central_path(
    A: Floats, y: Floats, lam: float, tol: float, positive: bool = False
) -> Iterates:
    """Run a primal-dual interior-point method on the lasso; ``lam = 0`` gives basis pursuit.

    With ``B = [A, -A]`` and ``x = v+ - v-``, it takes Newton steps on ``B v + lam nu = y``,
    ``B'nu + s = 1`` and ``v s = mu``, while mu falls and ``v`` and ``s`` stay positive.
    With ``positive``, B is A.
    """
    m, n = A.shape
    sign = np.array([[1.0]] if positive else [[1.0], [-1.0]])
    max_correlation = (sign * (y @ A)).max()
    max_norm = np.linalg.norm(A, axis=0).max()
    if max_correlation <= lam:
        yield Iterate(np.zeros(n), True)
        return
    x_scale = max_correlation / max_norm**2  # normalize, so that v = s = 1 is well scaled
    A = A / max_norm
    y = y / (max_norm * x_scale)
    lam = lam / max_correlation
    v = np.ones((len(sign), n))
    s = np.ones((len(sign), n))
    nu = np.zeros(m)
    while True:
        primal_residual = y - A @ (sign[:, 0] @ v) - lam * nu
        dual_residual = 1 - s - sign * (nu @ A)
        centring = _CENTERING_PARAMETER * np.mean(v * s) - v * s
        affine_term = (centring - v * dual_residual) / s
        normal_matrix = (A * (v / s).sum(axis=0)) @ A.T + lam * np.eye(m)
        d_nu = solve_semidefinite(normal_matrix, primal_residual - A @ (sign[:, 0] @ affine_term))
        d_s = dual_residual - sign * (d_nu @ A)
        d_v = (centring - v * d_s) / s
        step = 1 / max(-np.min([d_v / v, d_s / s]) / _FRACTION_TO_BOUNDARY, 1)
        v = v + step * d_v
        s = s + step * d_s
        nu = nu + step * d_nu
        converged = bool(np.sum(v * s) <= max(tol / 100, 1e-13) * v.sum())
        yield Iterate(x_scale * zero_small_entries(sign[:, 0] @ v, tol), converged)
