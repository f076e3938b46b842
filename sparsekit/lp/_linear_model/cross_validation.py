"""Cross-validation of lp regression along a decreasing regularization path.

Each fold follows one lasso path. For p < 1 the lasso solution initializes coordinate descent, which
finds better local minima than the previous lam's solution does.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._linear_model.design import Design
from sparsekit.lp._linear_model.gram_solvers import GramSolver, WorkingSetSolver
from sparsekit.lp._linear_model.sparse_solver import SparseSolver
from sparsekit.lp._thresholding import convert_threshold_to_lam

type Split = tuple[Ints, Ints]
THRESHOLD_FLOOR = 1e-8  # relative to |y|: noiseless data still has rounding error
LASSO_THRESHOLD_FRACTION = 0.5  # for the lasso that initializes a fit with p < 1
_MAX_FULL_GRAM_FEATURES = 300  # for a wider dense design, a working set is faster
_RTOL = 1e-2  # of the solvers, relative to the threshold
_MIN_IMPROVEMENT = 1e-3  # a smaller relative decrease of the error does not extend the path
_SIGNIFICANT_INCREASE = 25  # of n_samples * log(error): a likelihood ratio test at five sigma


class Path(NamedTuple):
    """Decreasing lams for normalized columns, and each fold's mean squared error at each."""

    lams: Floats
    errors: Floats


def cross_validate_paths(
    design: Design,
    y: Floats,
    exponents: Sequence[float],
    factors: Floats,
    splits: list[Split],
    steps_per_decade: int,
) -> list[Path]:
    """Return a path for each exponent, with ``factors * lam`` as regularization parameters.

    The paths stop one decade of the threshold after the minimum error, or half a decade if the
    increase is significant. They continue while least squares has a lower error, because collinear
    features can give a long plateau. The list is empty without splits, or if no
    penalized feature correlates with y.
    """
    correlations = design.correlate(y)
    max_threshold = _compute_max_threshold(design, y, correlations, factors) * (1 + THRESHOLD_FLOOR)
    if not (max_threshold and splits):
        return []
    n_steps = round(-steps_per_decade * math.log10(THRESHOLD_FLOOR))
    thresholds = max_threshold * THRESHOLD_FLOOR ** (np.arange(n_steps) / n_steps)
    solved_exponents = np.array([1.0, *(p for p in exponents if p < 1)])
    lams = np.column_stack([_compute_lams(thresholds, p) for p in solved_exponents])
    atols = np.maximum(_RTOL * thresholds, 1e-14 * np.linalg.norm(y))
    folds = [_Fold(design, y, correlations, factors, *split) for split in splits]
    least_squares_error = None
    requested_slice = slice(-len(exponents), None)
    batch_size = steps_per_decade // 2
    errors = np.empty((n_steps, solved_exponents.size, len(folds)))
    for stop in range(2 * batch_size, n_steps + 1, batch_size):
        batch = slice(0 if stop == 2 * batch_size else stop - batch_size, stop)
        for i, fold in enumerate(folds):
            errors[batch, :, i] = fold.validate(lams[batch], solved_exponents, atols[batch])
        validation_curve = errors[:stop].mean(axis=2).min(axis=1)
        min_error = validation_curve.min()
        n_steps_past_minimum = (
            stop - 1 - (validation_curve <= min_error * (1 + _MIN_IMPROVEMENT)).argmax()
        )
        has_increased = validation_curve[-1] > min_error * math.exp(
            _SIGNIFICANT_INCREASE / design.n_samples
        )
        if n_steps_past_minimum >= (batch_size if has_increased else steps_per_decade):
            if least_squares_error is None:
                least_squares_error = np.mean([fold.validate_least_squares() for fold in folds])
            if min_error <= least_squares_error * (1 + _MIN_IMPROVEMENT):
                break
    columns = range(solved_exponents.size)[requested_slice]
    return [Path(lams[:stop, i].copy(), errors[:stop, i].copy()) for i in columns]


def _compute_lams(lasso_thresholds: Floats, p: float) -> Floats:
    """Return the lams at ``p`` that the lassos with the given thresholds initialize."""
    if p == 1:
        return lasso_thresholds
    return convert_threshold_to_lam(1 / LASSO_THRESHOLD_FRACTION, p) * lasso_thresholds ** (2 - p)


def _make_solver(
    design: Design, y: Floats, correlations: Floats, rows: Ints
) -> GramSolver | SparseSolver:
    m, n = design.shape
    if design.is_sparse and not design.has_small_gram:
        return SparseSolver(design, y, rows)
    if design.is_sparse or n <= max(m, _MAX_FULL_GRAM_FEATURES):
        return GramSolver(design, y, correlations, rows)
    return WorkingSetSolver(design, y, correlations, rows)


def _compute_max_threshold(
    design: Design, y: Floats, correlations: Floats, factors: Floats
) -> float:
    """Return the least lasso threshold at which every penalized coefficient is zero."""
    is_penalized = factors > 0
    if not is_penalized.all():
        norm = float(np.linalg.norm(y))
        solver = _make_solver(design, y, correlations, np.arange(y.size))
        solver.solve_lasso(np.where(is_penalized, 2 * norm, 0.0), THRESHOLD_FLOOR * norm)
        x = np.zeros(factors.size)
        x[solver.indices] = solver.x
        correlations = design.correlate(y - design.multiply(x / design.column_norms))
    scores = np.abs(correlations) / design.column_norms
    return float(np.max(scores[is_penalized] / factors[is_penalized], initial=0))


class _Fold:
    """A solver on the training rows of one split, and the validation rows."""

    def __init__(
        self,
        design: Design,
        y: Floats,
        correlations: Floats,
        factors: Floats,
        train: Ints,
        test: Ints,
    ) -> None:
        self.design = design
        self.solver = _make_solver(design, y, correlations, train)
        train_fraction = self.solver.total_weight / design.sample_weight.sum()
        self.factors = factors * train_fraction
        self.rows = design.matrix[test]
        self.means = self.solver.means * design.column_norms + design.offsets
        self.scales = design.row_scales[test]
        self.y = y[test] - self.solver.y_mean * self.scales
        self.is_overdetermined = design.n_samples * train_fraction > design.shape[1]

    def validate(self, lams: Floats, exponents: Floats, atols: Floats) -> Floats:
        """Continue the path; return the errors, shaped like ``lams``."""
        solutions = self.solver.solve_path(lams, exponents, self.factors, atols)
        return self._compute_errors(solutions).reshape(lams.shape)

    def validate_least_squares(self) -> float:
        """Return the error of least squares, or infinity if that is not cheap and unique."""
        if type(self.solver) is not GramSolver or not self.is_overdetermined:
            return math.inf
        return float(self._compute_errors([self.solver.solve_least_squares()])[0])

    def _compute_errors(self, solutions: Sequence[Floats] | Floats) -> Floats:
        """Return the weighted mean squared error of each solution, on a prefix of the features."""
        indices = self.solver.indices
        if isinstance(self.solver, WorkingSetSolver):
            X = np.zeros((len(solutions), indices.size))
            for row, x in zip(X, solutions, strict=True):
                row[: x.size] = x
            rows = self.rows[:, indices]
        else:
            X = np.asarray(solutions)
            rows = self.rows
        X /= self.design.column_norms[indices]
        intercepts = X @ self.means[indices]
        residuals = X @ rows.T
        residuals -= intercepts[:, None] * self.scales
        residuals -= self.y
        return np.asarray(np.vecdot(residuals, residuals) / (self.scales @ self.scales))
