"""Solvers of ``min sum |x|^p`` subject to ``|A x - y| <= radius``."""

from collections.abc import Iterator

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Numbers
from sparsekit.lp._coding.linear_algebra import solve_ridge
from sparsekit.lp._coding.problem import Iterate, Iterates, has_converged
from sparsekit.lp._coding.reweighting import iterate_reweighting
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._recovery.constraint import Constraint, Ellipsoid, project_onto_ellipsoid
from sparsekit.lp._thresholding import apply_gst, compute_penalty, convert_threshold_to_lam, gst

_ITERATIONS_PER_STEP = 20  # iterations of ADMM or primal-dual in one reported step
_STEPS_PER_STAGE = [15 * 3**attempt for attempt in range(3)]
_MAX_STAGES = 3
_MAX_NORM_RATIO = 3.0  # largest over smallest column norm, above which restarts normalize A
OVER_RELAXATION = 1.5
_L1_THRESHOLD = 0.2  # relative to the largest initial entry; at p = 1 it only affects speed
_PRIMAL_DUAL_DECAY_RATE = 0.002  # of the threshold, per iteration; a restart uses a tenth


def iterate_lp_admm(constraint: Constraint, p: float) -> Iterates:
    """Run ADMM for p < 1, alternating projection and GST with a decreasing threshold.

    If the solution is not clearly sparse, restart with a slower decrease. The best solution then
    counts as converged only if two runs found it.
    """
    # An exact fit with fewer than `rank` columns is non-generic; a fit within a radius is not.
    sparsity_limit = constraint.rank / 3 if constraint.radius else constraint.rank
    solutions = [constraint.compute_min_norm_point()]
    for scaled_constraint, scales, n_steps in _generate_restarts(constraint):
        z = scaled_constraint.compute_min_norm_point()
        u = np.zeros_like(z)
        max_threshold = float(np.abs(z).max())
        for stage in range(_MAX_STAGES):
            thresholds = max_threshold * np.logspace(
                -2 * stage, -2 * stage - 2, n_steps * _ITERATIONS_PER_STEP
            )
            lam_schedule = convert_threshold_to_lam(1.0, p) * thresholds ** (2 - p)
            for lams in lam_schedule.reshape(n_steps, _ITERATIONS_PER_STEP):
                _advance_admm(scaled_constraint, lams, p, z, u)
                yield Iterate(z * scales, False)
            solution = scaled_constraint.refit_support(z, p) * scales
            best = min(solution, *solutions, key=lambda x: compute_penalty(np.abs(x), p))
            if np.count_nonzero(best) < sparsity_limit:
                yield Iterate(best, True)
                return
            # While z is sparse, the missing coefficients may be below the threshold: continue.
            if np.count_nonzero(z) > constraint.rank / 2:
                break
        solutions.append(solution)
    # Two solutions are equivalent if the noise can account for their difference.
    noise_distance = 2 * (constraint.radius + constraint.atol) / constraint.singular_values[-1]
    yield Iterate(
        best, bool(sum(np.linalg.norm(x - best) <= noise_distance for x in solutions) > 1)
    )


def _generate_restarts(constraint: Constraint) -> Iterator[tuple[Constraint, Floats | float, int]]:
    """Yield each run's constraint, its scaling to x, and its steps per 100-fold decrease."""
    yield from ((constraint, 1.0, n_steps) for n_steps in _STEPS_PER_STAGE)
    # Columns of small norm enter the support late, so also try with normalized columns.
    column_norms = Dictionary(constraint.A).column_norms
    if column_norms.max() > _MAX_NORM_RATIO * column_norms.min():
        normalized = constraint.replace_matrix(constraint.A / column_norms)
        yield from ((normalized, 1 / column_norms, n_steps) for n_steps in _STEPS_PER_STAGE)


def iterate_l1_admm(constraint: Constraint, tol: float) -> Iterates:
    """Run ADMM for p = 1, where convexity allows a constant threshold and no restart."""
    z = constraint.compute_min_norm_point()
    u = np.zeros_like(z)
    lams = np.full(_ITERATIONS_PER_STEP, _L1_THRESHOLD * np.abs(z).max())
    while True:
        previous = z + u
        _advance_admm(constraint, lams, 1.0, z, u)
        yield Iterate(z.copy(), has_converged(z + u, previous, tol))


def _advance_admm(constraint: Constraint, lams: Floats, p: float, z: Numbers, u: Numbers) -> None:
    """Run an iteration for each of ``lams``, updating ``z`` and the scaled dual ``u`` in place."""
    if not constraint.is_complex:
        _run_admm_iterations(constraint.ellipsoid, lams, p, z, u)
        return
    for lam in lams:
        u += z + OVER_RELAXATION * (constraint.project(z - u) - z)
        z[:] = gst(u, lam, p)
        u -= z


@jit_compile
def _run_admm_iterations(
    ellipsoid: Ellipsoid, lams: Floats, p: float, z: Floats, u: Floats
) -> None:
    for lam in lams:
        u += z + OVER_RELAXATION * (project_onto_ellipsoid(ellipsoid, z - u) - z)
        apply_gst(u, lam, p, z)
        u -= z


def iterate_smoothed_irls(constraint: Constraint, p: float, tol: float) -> Iterates:
    """Run IRLS: minimum-norm feasible points, with the weights ``(x^2 + eps^2)^(p/2 - 1)``."""

    def solve_weighted(x: Floats, eps: float) -> Floats:
        column_scales = np.hypot(np.abs(x), eps) ** (1 - p / 2)
        if constraint.radius:
            return (
                column_scales
                * constraint.replace_matrix(constraint.A * column_scales).compute_min_norm_point()
            )
        return column_scales * solve_ridge(constraint.V * column_scales, constraint.centre, 0.0)

    origin = np.zeros(constraint.A.shape[1])
    scale = float(np.abs(constraint.compute_min_norm_point()).max())
    return iterate_reweighting(solve_weighted, origin, scale, tol)


def iterate_primal_dual(
    dictionary: Dictionary, y: Floats, radius: float, p: float, tol: float
) -> Iterates:
    """Run the matrix-free primal-dual algorithm of Chambolle and Pock.

    For p < 1 a constant threshold can cycle, so the threshold decays. If the solution is not
    clearly sparse, restart once with slower decay.
    """
    solutions = []
    for rate in (_PRIMAL_DUAL_DECAY_RATE, _PRIMAL_DUAL_DECAY_RATE / 10) if p < 1 else [0.0]:
        for x, converged, _ in _run_chambolle_pock(dictionary, y, radius, p, tol, 1 - rate):
            if converged:
                break
            yield Iterate(x, False)
        solutions.append(x)
        if np.count_nonzero(x) < y.size / 2:
            break
    best = min(solutions, key=lambda x: compute_penalty(np.abs(x), p))
    yield Iterate(best, bool(p == 1 or np.count_nonzero(best) < y.size or y.size >= best.size))


def _run_chambolle_pock(
    dictionary: Dictionary, y: Floats, radius: float, p: float, tol: float, decay: float
) -> Iterates:
    A = dictionary.A
    At = dictionary.adjoint
    step_size = 0.99 / dictionary.lipschitz
    max_threshold = step_size * float(np.abs(At @ y).max())
    threshold = _L1_THRESHOLD * max_threshold if p == 1 else max_threshold
    x = extrapolated = np.zeros(A.shape[1])
    dual = np.zeros(y.size)
    while True:
        last_reported_x = x
        for _ in range(_ITERATIONS_PER_STEP):
            threshold *= decay
            dual = decay * dual + A @ extrapolated - y
            dual *= max(0.0, 1 - radius / (float(np.vdot(dual, dual).real) ** 0.5 or 1.0))
            previous = x
            x = x - step_size * (At @ dual)
            lam = convert_threshold_to_lam(threshold, p)
            if dictionary.is_complex:
                x = gst(x, lam, p)
            else:
                apply_gst(x, lam, p, x)
            extrapolated = 2 * x - previous
        feasible = np.linalg.norm(A @ x - y) <= radius + 10 * tol * np.linalg.norm(y)
        yield Iterate(x, bool(feasible and has_converged(x, last_reported_x, 10 * tol)))
