"""The default solver: coordinate descent on a working set, with continuation.

Each outer iteration computes ``A.T @ residual`` and adds the columns that exceed the threshold to
the working set. The inner sweeps use only that set's Gram matrix, which fits in the CPU cache.

Columns are normalized, and the variable is ``u_j = |a_j| x_j``. Column j then has the threshold
``tau * threshold_scales[j]``, with ``threshold_scales[j] = |a_j|^(-p / (2 - p))`` at unit weight.
The columns of a group are updated together, and ``|a_j|`` is then the spectral norm of the group.
"""

import math
from dataclasses import replace

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._coding.problem import Iterate, Iterates, Problem
from sparsekit.lp._descent.compression import is_compression_faster
from sparsekit.lp._descent.newton import compute_objective, refine_with_newton
from sparsekit.lp._descent.sweeps import FLOAT32_RTOL, run_sweeps
from sparsekit.lp._descent.working_set import WorkingSet
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._penalty import Penalty
from sparsekit.lp._thresholding import MIN_RELATIVE_THRESHOLD, compute_jump_and_shrinkage

_THRESHOLD_DECAY = 0.25  # per outer iteration
_DENSE_THRESHOLD_DECAY = 0.75  # with a large support and p < 1, fast decay gives poor local minima
_ROWS_PER_NONZERO_IF_DENSE = 7
_FINAL_THRESHOLD_MARGIN = 1.2  # continuation ends within this factor of the final threshold
# Columns that score above this fraction of the threshold enter the working set. It is lower for
# p < 1, where a joint update can move a coefficient across the discontinuity.
_SCREENING_FACTOR = 0.9
_LASSO_SCREENING_FACTOR = 0.97
_MIN_ADDITION_LIMIT = 48  # columns per outer iteration
_COARSE_RTOL = 0.1  # for the sweeps, while the threshold or the working set is still changing
_PERTURBATION_RTOL = 0.01
_MAX_SUBPROBLEM_ITER = 100
_COHERENCE_THRESHOLD = 0.8  # above this cosine, greedy selection often picks the wrong column
_LASSO_THRESHOLD_FRACTION = 0.2
_NO_GROUPS = (np.empty(0, np.int64),) * 2


def iterate_coordinate_descent(problem: Problem) -> Iterates:
    """Yield the iterate after each outer iteration; the caller stops at convergence."""
    correlations = None
    if is_compression_faster(problem.dictionary.shape, problem.x0.size):
        problem, correlations = _compress_if_faster(problem)
    solver = _WorkingSetSolver(problem, correlations)
    while True:
        converged = solver.run_outer_iteration()
        if converged and solver.is_nonconvex and solver.perturb_support():
            converged = False
        step = Iterate(solver.u / problem.dictionary.column_norms, converged, solver.residual)
        if converged and solver.is_nonconvex and problem.continuation and solver.is_coherent():
            step = _restart_from_lasso(problem, step)
        yield step


def solve_subproblem(problem: Problem) -> Iterate:
    """Solve the inner problem of another method, with a limit on the iterations."""
    steps = enumerate(iterate_coordinate_descent(problem))
    return next(step for n_iter, step in steps if step.converged or n_iter == _MAX_SUBPROBLEM_ITER)


def _compress_if_faster(problem: Problem) -> tuple[Problem, Floats | None]:
    """Return an equivalent problem, and ``A'y`` if the solver can start from it."""
    A, y, p = problem.A, problem.y, problem.p
    norms = problem.dictionary.column_norms
    correlations = y @ A
    scores = problem.penalty.compute_scores(correlations) * norms ** (p / (2 - p) - 1)
    is_candidate = (scores > sum(compute_jump_and_shrinkage(problem.lam, p))) | (problem.x0 != 0)
    has_gram = problem.dictionary.given_gram is not None
    if has_gram or is_compression_faster(A.shape, int(is_candidate.sum())):
        compression = problem.dictionary.compression
        if compression.is_accurate:
            dictionary = Dictionary(compression.matrix)
            dictionary.column_norms = norms  # preserves the groups' spectral norms
            signal = compression.compress_signal(y, correlations, A.dot)
            return replace(problem, dictionary=dictionary, y=signal), None
    return problem, None if problem.x0.any() else correlations


def compute_atol(signal_norms: Floats, min_threshold: float, tol: float) -> Floats:
    """Return the absolute tolerance for normalized columns, for signals of the given norms."""
    atol = tol * signal_norms
    if not min_threshold:
        return atol
    # With a very small lam, changes that are negligible relative to |y| can alter the support.
    return np.minimum(atol, np.maximum(1e3 * tol * min_threshold, 1e-5 * atol))


class _WorkingSetSolver:
    """The state of the updates ``u_j <- GST(u_j + a_j' residual)``, for one signal."""

    def __init__(self, problem: Problem, correlations: Floats | None) -> None:
        self.problem = problem
        A, y, p = problem.A, problem.y, problem.p
        norms = problem.dictionary.column_norms
        self.groups = problem.penalty.groups
        self.threshold_scales = np.exp(-p / (2 - p) * np.log(norms))  # faster than a power
        self.score_scales = 1 / (norms * self.threshold_scales)
        self.is_weighted = problem.penalty.weights is not None
        initial_indices = problem.x0.nonzero()[0]
        if self.is_weighted:  # unpenalized columns stay in the working set
            self.threshold_scales *= problem.penalty.threshold_scales
            initial_indices = np.flatnonzero((problem.x0 != 0) | (self.threshold_scales == 0))
        jump, shrinkage = compute_jump_and_shrinkage(problem.lam, p)
        self.tau = jump + shrinkage
        self.jump_fraction = jump / self.tau if self.tau else 0.0
        self.is_nonconvex = jump > 0

        shared_set = problem.dictionary.full_working_set
        self.working_set = shared_set or WorkingSet(
            A, norms, self._complete_groups(initial_indices)
        )
        self.has_all_columns = self.working_set.indices.size == norms.size
        self.u = problem.x0 * norms
        self.residual = y - self.u[self.working_set.indices] @ self.working_set.columns
        self._update_scores(correlations)
        self.max_score = float(self.scores.max())
        self.threshold = max(self.max_score, self.tau) if problem.continuation else self.tau
        self.atol = self._compute_atol()

    def run_outer_iteration(self) -> bool:
        """Lower the threshold, update the working set and optimize on it; return convergence."""
        previous_threshold = self.threshold
        self.threshold = self._compute_next_threshold()
        is_final = self.threshold == self.tau
        n_added = 0 if self.has_all_columns else self._update_working_set(previous_threshold)
        indices = self.working_set.indices
        rtol = FLOAT32_RTOL if is_final and n_added <= indices.size / 10 else _COARSE_RTOL

        values = self.u[indices]
        error = self._run_sweeps(values, self.residual, previous_threshold, self.threshold, rtol)
        if error == math.inf and is_final:
            columns = self.working_set.columns
            refine_with_newton(columns, self.problem.y, values, self._select_penalty())
        self._set_coefficients(values)
        if not (is_final or self.has_all_columns):
            self._update_scores()
            return False
        is_complete = self.has_all_columns or self._check_excluded_columns()
        return bool(is_complete and is_final and error <= self.atol)

    def perturb_support(self) -> bool:
        """Search for a better local minimum at a lower and a higher threshold; return success.

        Thresholding tests each coefficient with the others fixed. The others can explain a fraction
        of about ``margin`` of its column, which is the relative uncertainty of that test.
        """
        y = self.problem.y
        columns = self.working_set.columns
        values = self.u[self.working_set.indices]
        margin = min(np.count_nonzero(values) / y.size, 0.5)
        for threshold in (self.tau * (1 - margin), self.tau * (1 + margin)):
            trial = values.copy()
            self._run_sweeps(trial, self.residual, threshold, threshold, _COARSE_RTOL)
            if _have_same_support(trial, values):
                continue
            self._run_sweeps(trial, y - trial @ columns, self.tau, self.tau, _PERTURBATION_RTOL)
            penalty = self._select_penalty()
            current_objective = compute_objective(columns, y, values, penalty)
            trial_objective = compute_objective(columns, y, trial, penalty)
            if trial_objective < current_objective * (1 - 1e-9) and not _have_same_support(
                trial, values
            ):
                self._set_coefficients(trial)
                return True
        return False

    def is_coherent(self) -> bool:
        """Return whether a column of the support is nearly parallel to another in the set."""
        values = self.u[self.working_set.indices]
        cosine_similarities = self.working_set.gram[values.nonzero()[0], : values.size]
        if self.groups is not None and values.size:
            members, bounds = self._sort_groups()
            squares = np.add.reduceat(cosine_similarities[:, members] ** 2, bounds[:-1], axis=1)
            cosine_similarities = np.sqrt(squares)
            own_groups = np.searchsorted(bounds, members.argsort()[values != 0], "right") - 1
            cosine_similarities[np.arange(own_groups.size), own_groups] = 1
        n_diagonal = len(cosine_similarities)
        return bool(
            np.count_nonzero(np.abs(cosine_similarities) > _COHERENCE_THRESHOLD) > n_diagonal
        )

    def _compute_atol(self) -> float:
        """Return the change in a coefficient below which the sweeps have converged."""
        y = self.problem.y
        norm = np.sqrt(y @ y or self.residual @ self.residual)
        scales = self.threshold_scales
        min_threshold = self.tau * float((scales[scales > 0] if self.is_weighted else scales).min())
        return float(compute_atol(norm, min_threshold, self.problem.tol))

    def _compute_next_threshold(self) -> float:
        y, p = self.problem.y, self.problem.p
        if self.has_all_columns and p == 1:
            return self.tau
        is_dense = p < 1 and np.count_nonzero(self.u) > y.size / _ROWS_PER_NONZERO_IF_DENSE
        threshold = self.threshold * (_DENSE_THRESHOLD_DECAY if is_dense else _THRESHOLD_DECAY)
        cutoff = max(_FINAL_THRESHOLD_MARGIN * self.tau, MIN_RELATIVE_THRESHOLD * self.max_score)
        return self.tau if threshold < cutoff else threshold

    def _select_penalty(self) -> Penalty:
        """Return the penalty on the normalized columns of the working set."""
        indices = self.working_set.indices
        norms = self.problem.dictionary.column_norms[indices]
        return self.problem.penalty.select(indices).rescale(norms)

    def _complete_groups(self, indices: Ints) -> Ints:
        """Return ``indices`` with all the other members of their groups."""
        if self.groups is None:
            return indices
        is_selected = np.zeros(self.groups.max() + 1, bool)
        is_selected[self.groups[indices]] = True
        return np.flatnonzero(is_selected[self.groups])

    def _sort_groups(self) -> tuple[Ints, Ints]:
        """Return the slots of the working set sorted by group, and the bounds of the groups."""
        if self.groups is None:
            return _NO_GROUPS
        labels = self.groups[self.working_set.indices]
        members = labels.argsort(kind="stable")
        return members, np.flatnonzero(np.diff(labels[members], prepend=-1, append=-1))

    def _update_scores(self, correlations: Floats | None = None) -> None:
        """Scale the correlations so that a zero coefficient changes if its score exceeds tau."""
        if correlations is None:
            correlations = self.residual @ self.problem.A
        self.scores = self.problem.penalty.compute_scores(correlations) * self.score_scales
        self.scored_residual = self.residual

    def _update_working_set(self, previous_threshold: float) -> int:
        """Add the highest-scoring excluded columns, and return their number."""
        # The scores decrease with the threshold, so screen at the geometric mean of its range.
        factor = _SCREENING_FACTOR if self.problem.p < 1 else _LASSO_SCREENING_FACTOR
        min_score = factor * math.sqrt(previous_threshold * self.threshold)
        indices = self.working_set.indices
        candidates, free_slots = _screen(
            self.scores, min_score, indices, self.u, self.threshold_scales
        )
        if candidates.size:
            n_active = indices.size - free_slots.size
            max_additions = max(_MIN_ADDITION_LIMIT, self.problem.y.size // 16, n_active // 2)
            candidates = candidates[(-self.scores[candidates]).argsort()[:max_additions]]
            if self.groups is not None:  # reusing slots could remove only a part of a group
                candidates = self._complete_groups(candidates)
                free_slots = free_slots[:0]
            self.working_set.add_columns(candidates, free_slots)
        return candidates.size

    def _run_sweeps(
        self, values: Floats, residual: Floats, tau_start: float, tau_end: float, rtol: float
    ) -> float:
        gram = self.working_set.gram
        correlations = self.working_set.columns @ residual
        scales = self.threshold_scales[self.working_set.indices]
        structure = scales, *self._sort_groups(), self.problem.penalty.positive
        schedule = tau_start, tau_end, self.jump_fraction, self.problem.p, rtol, self.atol
        return run_sweeps(gram, correlations, values, *structure, *schedule)

    def _set_coefficients(self, values: Floats) -> None:
        self.u[self.working_set.indices] = values
        self.residual = self.problem.y - values @ self.working_set.columns

    def _check_excluded_columns(self) -> bool:
        """Return whether all excluded columns are below the threshold, rescoring if necessary."""
        # By Cauchy-Schwarz, no correlation has changed by more than the residual has.
        difference = self.residual - self.scored_residual
        residual_change = math.sqrt(difference @ difference)
        indices = self.working_set.indices
        margin = _compute_min_margin(indices, self.scores, self.threshold_scales, self.tau)
        if margin + self.atol >= residual_change:
            return True
        self._update_scores()
        margin = _compute_min_margin(indices, self.scores, self.threshold_scales, self.tau)
        return margin + self.atol >= 0


def _have_same_support(first: Floats, second: Floats) -> bool:
    return not ((first == 0) != (second == 0)).any()


def _restart_from_lasso(problem: Problem, original: Iterate) -> Iterate:
    """Solve again from a lasso solution, which needs no greedy choice; return the better result."""
    tau = sum(compute_jump_and_shrinkage(problem.lam, problem.p))
    median_norm = float(np.median(problem.dictionary.column_norms))
    lam = _LASSO_THRESHOLD_FRACTION * tau * median_norm ** (1 - problem.p / (2 - problem.p))
    scales = problem.penalty.threshold_scales
    weights = None if isinstance(scales, float) else scales
    penalty = replace(problem.penalty, lam=lam, p=1.0, weights=weights)
    lasso = solve_subproblem(replace(problem, penalty=penalty, tol=max(problem.tol, 1e-4)))
    restarted = solve_subproblem(replace(problem, x0=lasso.x, continuation=False))
    return (
        min(original, restarted, key=problem.compute_objective) if restarted.converged else original
    )


@jit_compile
def _compute_min_margin(indices: Ints, scores: Floats, scales: Floats, tau: float) -> float:
    """Return the smallest distance from correlation to threshold, excluding ``indices``."""
    is_member = np.zeros(scores.size, np.bool_)
    for j in indices:
        is_member[j] = True
    margin = np.inf
    for j in range(scores.size):
        if not is_member[j] and (tau - scores[j]) * scales[j] < margin:
            margin = (tau - scores[j]) * scales[j]
    return margin


@jit_compile
def _screen(
    scores: Floats, min_score: float, indices: Ints, u: Floats, scales: Floats
) -> tuple[Ints, Ints]:
    """Return the excluded columns above ``min_score``, and the slots of removable ones."""
    is_member = np.zeros(scores.size, np.bool_)
    free_slots = np.empty(indices.size, np.int64)
    n_free = 0
    for slot, j in enumerate(indices):
        is_member[j] = True
        free_slots[n_free] = slot
        n_free += (u[j] == 0) & (scores[j] < min_score) & (scales[j] > 0)
    candidates = np.empty(scores.size, np.int64)
    n_candidates = 0
    for j in range(scores.size):
        candidates[n_candidates] = j
        n_candidates += (scores[j] > min_score) & (not is_member[j])
    return candidates[:n_candidates], free_slots[:n_free]
