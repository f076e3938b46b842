"""Warm-started solvers on a row subset of a design matrix, in Gram form.

They work on the design's normalized columns, which they centre again on their own rows.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._coding.linear_algebra import solve_semidefinite
from sparsekit.lp._descent.active_set import solve_lasso
from sparsekit.lp._linear_model.design import Design
from sparsekit.lp._thresholding import compute_jump_and_shrinkage, refine_gst

MIN_SQUARED_NORM = 1e-12  # a normalized column below this is constant on the training rows
MAX_REFINEMENT_SWEEPS = 30
_MIN_ADDITION_LIMIT = 32  # features per update of the working set
_SCREENING_FACTOR = 0.95  # features above this fraction of the threshold join the working set


class GramSolver:
    """A solver that holds the Gram matrix of all the features.

    ``x`` has one entry for each of ``indices``. The intercept is ``y_mean - means[indices] @ x``.
    """

    def __init__(self, design: Design, y: Floats, correlations: Floats, rows: Ints) -> None:
        """``correlations`` is ``A'y`` over all the rows."""
        self.design = design
        self.rows = rows
        self.counts = np.bincount(rows, minlength=y.size).astype(float)
        scales = design.row_scales * self.counts
        self.total_weight = float(scales @ design.row_scales)
        self.y_mean = float(scales @ y) / self.total_weight if design.fit_intercept else 0.0
        self.y: Floats = y - self.y_mean * design.row_scales
        # Correct the sums over all the rows, which are zero for centred columns.
        corrections = np.array([design.row_scales, y]) * (self.counts - 1)
        sums, b = design.correlate_rows(corrections, np.flatnonzero(self.counts != 1))
        self.means = sums / (design.column_norms * self.total_weight)
        if not design.fit_intercept:
            self.means[:] = 0
        self.all_b = (correlations + b - self.y_mean * sums) / design.column_norms
        self.size = 0
        self._initialize_features()

    def solve_lasso(self, thresholds: Floats, atol: float) -> None:
        """Update ``x``, given a threshold for each feature of the design."""
        selected_thresholds = thresholds[self.indices]
        state = self.x, self.factor, self.support, self.size
        self.size = solve_lasso(self.gram, self.b, selected_thresholds, False, atol, *state)[0]

    def solve_path(
        self, lams: Floats, exponents: Floats, factors: Floats, atols: Floats
    ) -> Sequence[Floats] | Floats:
        """Return a solution for each entry of ``lams``, whose column 0 has the lasso's thresholds.

        Column i has the exponent ``exponents[i]``, and starts from the lasso solution of its row.
        """
        state = self.x, self.factor, self.support, self.size
        selected_factors = factors[self.indices]
        solutions, self.size = _solve_path(
            self.gram, self.b, lams, exponents, selected_factors, atols, *state
        )
        return solutions

    def solve_least_squares(self) -> Floats:
        return solve_semidefinite(self.gram + MIN_SQUARED_NORM * np.eye(self.x.size), self.b)

    def _initialize_features(self) -> None:
        m, n = self.design.shape
        self.indices: Ints = np.arange(n)
        if self.counts.max() == 1 and self.rows.size > m / 2:
            excluded = np.flatnonzero(self.counts == 0)
            self.gram = self.design.normalized_gram - self.design.compute_gram(excluded)
        else:
            self.gram = self.design.compute_gram(self.rows)
        self.gram -= np.outer(self.total_weight * self.means, self.means)
        self.b = self.all_b
        self.x = np.zeros(n)
        capacity = min(n, self.rows.size + 1)
        self.factor = np.empty((capacity, capacity))
        self.support = np.empty(capacity, np.int64)


class WorkingSetSolver(GramSolver):
    """A solver for a wide dense design, whose Gram matrix covers a growing set of features."""

    def solve_lasso(self, thresholds: Floats, atol: float) -> None:
        while True:
            self._add_features(thresholds)
            super().solve_lasso(thresholds, atol)
            residual = self.y * self.counts
            residual -= (self.x @ self.columns[: self.x.size]) * self.root_counts
            self.correlations = np.abs(self.design.columns @ residual) / self.design.column_norms
            self.correlations[self.indices] = -1
            if (self.correlations - thresholds).max() <= atol:
                return

    def solve_path(
        self, lams: Floats, exponents: Floats, factors: Floats, atols: Floats
    ) -> Sequence[Floats] | Floats:
        solutions: list[Floats] = []
        for i in range(len(lams)):
            self.solve_lasso(lams[i, 0] * factors, atols[i])
            solutions.extend(super().solve_path(lams[i : i + 1], exponents, factors, atols[i:]))
        return solutions

    def _initialize_features(self) -> None:
        self.indices = np.empty(0, np.int64)
        self.root_counts = np.sqrt(self.counts)
        self.columns = np.empty((0, self.y.size))
        self.gram = self.factor = np.empty((0, 0))
        self.x = self.b = np.empty(0)
        self.support = np.empty(0, np.int64)
        self.correlations = np.abs(self.all_b)

    def _add_features(self, thresholds: Floats) -> None:
        new_indices = np.flatnonzero(self.correlations > _SCREENING_FACTOR * thresholds)
        if not new_indices.size:
            return
        max_additions = max(_MIN_ADDITION_LIMIT, self.size // 2)
        if new_indices.size > max_additions:
            new_indices = np.sort(
                new_indices[
                    np.argsort(thresholds[new_indices] - self.correlations[new_indices])[
                        :max_additions
                    ]
                ]
            )
        start = self.x.size
        stop = start + new_indices.size
        if stop > len(self.gram):
            self._grow_buffers(min(2 * stop, thresholds.size))
        columns = self.design.columns[new_indices] / self.design.column_norms[new_indices, None]
        columns -= self.means[new_indices, None] * self.design.row_scales
        np.multiply(columns, self.root_counts, out=self.columns[start:stop])
        products = self.columns[start:stop] @ self.columns[:stop].T
        self.gram[start:stop, :stop] = products
        self.gram[:stop, start:stop] = products.T
        self.indices = np.concatenate([self.indices, new_indices])
        self.x = np.concatenate([self.x, np.zeros(new_indices.size)])
        self.b = self.all_b[self.indices]

    def _grow_buffers(self, capacity: int) -> None:
        rank = min(capacity, self.rows.size + 1)
        self.columns = _grow_array(self.columns[: self.x.size], (capacity, self.y.size))
        self.gram = _grow_array(self.gram[: self.x.size, : self.x.size], (capacity, capacity))
        self.factor = _grow_array(self.factor[: self.size, : self.size], (rank, rank))
        self.support = np.resize(self.support, rank)


def _grow_array(block: Floats, shape: tuple[int, int]) -> Floats:
    """Return an uninitialized array of ``shape`` with ``block`` as its leading submatrix."""
    enlarged = np.empty(shape)
    enlarged[: block.shape[0], : block.shape[1]] = block
    return enlarged


@jit_compile
def _solve_path(
    gram: Floats,
    b: Floats,
    lams: Floats,
    exponents: Floats,
    factors: Floats,
    atols: Floats,
    x: Floats,
    U: Floats,
    support: Ints,
    size: int,
) -> tuple[Floats, int]:
    """Run ``GramSolver.solve_path``; return the solutions in rows, and the size of the support."""
    solutions = np.zeros((lams.size, x.size))
    thresholds = np.empty(x.size)
    positive: Any = np.bool_(False)  # a literal would compile solve_lasso again
    for step in range(len(lams)):
        row = step * exponents.size
        for j in range(x.size):
            thresholds[j] = lams[step, 0] * factors[j]
        size = solve_lasso(gram, b, thresholds, positive, atols[step], x, U, support, size)[0]
        for j in range(x.size):
            solutions[row, j] = x[j]
        for i in range(1, exponents.size):
            out = solutions[row + i]
            lam, p = lams[step, i], exponents[i]
            _refine_support(gram, b, x, support[:size], lam, factors, p, atols[step], out)
    return solutions, size


@jit_compile
def _refine_support(
    gram: Floats,
    b: Floats,
    x: Floats,
    support: Ints,
    lam: float,
    factors: Floats,
    p: float,
    atol: float,
    out: Floats,
) -> None:
    """Write ``x`` to ``out`` after coordinate descent on ``support``, to the tolerance ``atol``."""
    k = support.size
    support_gram = np.empty((k, k))
    correlations = np.empty(k)
    values = np.empty(k)
    jumps = np.empty(k)
    shrinkages = np.empty(k)
    for i in range(k):
        row = support[i]
        fitted = 0.0
        for j in range(k):
            support_gram[i, j] = gram[row, support[j]]
            fitted += support_gram[i, j] * x[support[j]]
        support_gram[i, i] = max(support_gram[i, i], MIN_SQUARED_NORM)
        correlations[i] = b[row] - fitted
        values[i] = x[row]
        jumps[i], shrinkages[i] = compute_jump_and_shrinkage(
            lam * factors[row] / support_gram[i, i], p
        )
    for _ in range(MAX_REFINEMENT_SWEEPS):
        max_change = 0.0
        for i in range(k):
            target = values[i] + correlations[i] / support_gram[i, i]
            delta = refine_gst(target, values[i], jumps[i], shrinkages[i], p) - values[i]
            if delta != 0.0:
                values[i] += delta
                max_change = max(max_change, abs(delta))
                for j in range(k):
                    correlations[j] -= delta * support_gram[i, j]
        if max_change <= atol:
            break
    for i in range(k):
        out[support[i]] = values[i]
