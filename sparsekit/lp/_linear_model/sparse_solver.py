"""Coordinate descent on a row subset of a sparse design matrix with many features.

An update is linear in one column's non-zeros, and there is no Gram matrix. Centring is implicit.
"""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._linear_model.design import Design, centre_sparse
from sparsekit.lp._linear_model.gram_solvers import MAX_REFINEMENT_SWEEPS, MIN_SQUARED_NORM
from sparsekit.lp._thresholding import compute_jump_and_shrinkage, refine_gst

_SWEEPS_PER_EXTRAPOLATION = 6
_MAX_PATH_ITER = 30  # for each threshold of a cross-validation path


class SparseSolver:
    """The interface of ``GramSolver``, on the normalized columns of a sparse design."""

    def __init__(self, design: Design, y: Floats, rows: Ints) -> None:
        self.indices: Ints = np.arange(design.shape[1])
        self.scales = design.row_scales[rows]
        self.total_weight = float(self.scales @ self.scales)
        self.y_mean = 0.0
        if design.fit_intercept:
            self.y_mean = float(self.scales @ y[rows]) / self.total_weight
        self.y = y[rows] - self.y_mean * self.scales
        self.matrix = design.matrix[rows]
        self.matrix.data /= np.repeat(design.column_norms, np.diff(self.matrix.indptr))
        self.offsets, self.squares = centre_sparse(self.matrix, self.scales, design.fit_intercept)
        self.means = self.offsets - design.offsets / design.column_norms
        self.is_varying = self.squares > MIN_SQUARED_NORM
        self.squares[~self.is_varying] = 1
        self._transpose = self.matrix.T
        index_arrays = self.matrix.indptr.astype(np.int64), self.matrix.indices.astype(np.uint32)
        self._arrays = *index_arrays, self.matrix.data, self.scales, self.offsets, self.squares
        self.x = np.zeros(self.indices.size)

    def solve_lasso(self, thresholds: Floats, atol: float) -> None:
        self.minimize(self.x, thresholds, 1.0, atol, _MAX_PATH_ITER)

    def solve_path(
        self, lams: Floats, exponents: Floats, factors: Floats, atols: Floats
    ) -> list[Floats]:
        solutions = []
        for row, atol in zip(lams, atols, strict=True):
            self.solve_lasso(row[0] * factors, atol)
            solutions.append(self.x.copy())
            active = np.flatnonzero(self.x)
            history = np.empty((MAX_REFINEMENT_SWEEPS, active.size))
            for lam, p in zip(row[1:], exponents[1:], strict=True):
                x = self.x.copy()
                residual = self.y - self.matrix @ x
                _run_sweeps(*self._arrays, active, lam * factors, p, atol, x, residual, history)
                solutions.append(x)
        return solutions

    def minimize(
        self, x: Floats, lams: Floats, p: float, atol: float, max_iter: int
    ) -> tuple[int, bool]:
        """Optimize ``x`` in place; return the number of iterations and whether it converged.

        An iteration is a few sweeps over the active features, then Anderson extrapolation.
        """
        unit_threshold = sum(compute_jump_and_shrinkage(1.0, p))
        thresholds = unit_threshold * self.squares * (lams / self.squares) ** (1 / (2 - p))
        thresholds[~self.is_varying] = np.inf
        residual = self.y - self.matrix @ x
        is_stationary = False
        for n_iter in range(1, max_iter + 1):
            correlations = self._transpose @ residual - self.offsets * (self.scales @ residual)
            violations = np.where(x == 0, np.abs(correlations) - thresholds, -np.inf)
            if is_stationary and violations.max() <= atol:
                return n_iter - 1, True
            active = np.flatnonzero((x != 0) | (violations > 0))
            history = np.empty((_SWEEPS_PER_EXTRAPOLATION, active.size))
            is_stationary = _run_sweeps(*self._arrays, active, lams, p, atol, x, residual, history)
            if not is_stationary:
                trial = x.copy()
                trial[active] = _extrapolate(history)
                current_objective = self.compute_objective(x, lams, p, residual)
                trial_residual = self.y - self.matrix @ trial
                if self.compute_objective(trial, lams, p, trial_residual) < current_objective:
                    x[:] = trial
                    residual = trial_residual
        return max_iter, False

    def compute_objective(
        self, x: Floats, lams: Floats, p: float, residual: Floats | None = None
    ) -> float:
        """Return the objective; ``residual`` is ``y - matrix @ x``, without the intercept."""
        residual = self.y - self.matrix @ x if residual is None else residual
        centred = residual + (self.offsets @ x) * self.scales
        support = np.flatnonzero(x)
        return float(centred @ centred / 2 + lams[support] @ np.abs(x[support]) ** p)


def _extrapolate(history: Floats) -> Floats:
    """Return the affine combination of iterates whose combined update is smallest (Anderson)."""
    updates = np.diff(history, axis=0)
    gram = updates @ updates.T
    weights = np.linalg.solve(gram / gram.trace() + 1e-14 * np.eye(len(gram)), np.ones(len(gram)))
    extrapolated = weights @ history[1:] / weights.sum()
    return np.where(extrapolated * history[-1] > 0, extrapolated, 0.0)


@jit_compile
def _run_sweeps(
    indptr: Ints,
    indices: Ints,
    data: Floats,
    scales: Floats,
    offsets: Floats,
    squares: Floats,
    active: Ints,
    lams: Floats,
    p: float,
    atol: float,
    x: Floats,
    residual: Floats,
    history: Floats,
) -> bool:
    """Sweep over ``active`` once per row of ``history``, which records ``x[active]``.

    Update ``x`` and ``residual`` in place. Stop and return true when no update exceeds ``atol``.
    """
    total_weight = weighted_sum = 0.0
    for i in range(scales.size):
        total_weight += scales[i] ** 2
        weighted_sum += scales[i] * residual[i]
    jumps = np.empty(active.size)
    shrinkages = np.empty(active.size)
    for k, j in enumerate(active):
        jumps[k], shrinkages[k] = compute_jump_and_shrinkage(lams[j] / squares[j], p)
    for sweep in range(len(history)):
        max_change = 0.0
        for k, j in enumerate(active):
            entries = range(np.uint64(indptr[j]), np.uint64(indptr[j + 1]))
            correlation = -offsets[j] * weighted_sum
            for i in entries:
                correlation += data[i] * residual[indices[i]]
            target = x[j] + correlation / squares[j]
            delta = refine_gst(target, x[j], jumps[k], shrinkages[k], p) - x[j]
            if delta != 0.0:
                x[j] += delta
                max_change = max(max_change, abs(delta))
                weighted_sum -= delta * offsets[j] * total_weight
                for i in entries:
                    residual[indices[i]] -= delta * data[i]
            history[sweep, k] = x[j]
        if max_change <= atol:
            return True
    return False
