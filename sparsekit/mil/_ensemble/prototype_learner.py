"""Boosted linear model on each bag's maximum similarity to prototype instances."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from sparsekit._shared.flat_state import (
    FlatState,
    add_prefix,
    pack_ragged,
    select_prefix,
    unpack_ragged,
)
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit._shared.vector_math import exp2
from sparsekit.mil._bags import Bags
from sparsekit.mil._distance import InstanceScaler, apply_rbf, get_max_prototypes, match_prototypes
from sparsekit.mil._ensemble.folds import N_FOLDS, Folds
from sparsekit.mil._labels import compute_relevance

_RBF_GAMMAS = (0.1, 0.5, 2.0)
_MAX_INSTANCES_PER_BAG = 64
_PROTOTYPES_PER_BAG = 12
_PROTOTYPE_COUNT_BOUNDS = (60, 1400)
_MAX_TABLE_SIZE = 500_000  # number of bags times number of prototypes
_STEPS_PER_ROUND = 25
_CANDIDATES_PER_STEP = 20
_LEARNING_RATE = 0.8
_N_RUNS = 4  # averaging runs reduces the variance from random candidates when there are few bags
_SINGLE_RUN_MIN_BAGS = 800
_BATCH_SIZE = 8192  # instances
_LOG2_E = 1 / np.log(2)


class PrototypeLearner:
    """Bag scores ``b + sum_c a_c max_j k(z_j, c)``, for kernels of three widths."""

    def __init__(self, scaler: InstanceScaler) -> None:
        self.scaler = scaler

    def fit(self, bags: Bags, folds: Folds, n_rounds: int, rng: np.random.Generator) -> Floats:
        """Fit the model, and return each bag's out-of-fold score."""
        rows, sample = self._select_prototypes(bags, folds.positive, rng)
        self.selected = [np.arange(rows.size)] * len(_RBF_GAMMAS)  # prototype indices, per kernel
        columns = np.ascontiguousarray(self._compute_similarities(sample).T)
        self.negative_baseline = columns @ np.float32(
            (1 - folds.positive) / (1 - folds.positive).sum()
        )
        mean = columns.mean(axis=1)
        columns -= mean[:, None]
        std = np.sqrt(np.vecdot(columns, columns) / len(bags)) + 1e-4
        columns /= std[:, None]

        def run_boosting(weights: Floats, candidate_columns: Ints) -> tuple[Floats, Floats]:
            scores = np.full(len(bags), folds.prior)
            updates = np.zeros((n_rounds, len(columns) + 1))
            if candidate_columns.size:
                draws = rng.choice(
                    candidate_columns, (n_rounds, _STEPS_PER_ROUND, _CANDIDATES_PER_STEP)
                )
                for update, draw in zip(updates, draws, strict=True):
                    _take_newton_steps(columns, draw, folds.positive, weights, scores, update)
            return scores, updates

        # Exclude prototypes that come from the held-out fold, which would leak its labels.
        column_folds = np.tile(folds.fold_indices[bags.bag_indices[rows]], len(_RBF_GAMMAS))
        fold_scores = [
            run_boosting(folds.weights[f], np.flatnonzero(column_folds != f))[0]
            for f in range(N_FOLDS)
        ]
        n_runs = _N_RUNS if len(bags) < _SINGLE_RUN_MIN_BAGS else 1
        runs = (run_boosting(folds.weights[-1], np.arange(len(columns)))[1] for _ in range(n_runs))
        path = np.cumsum(sum(runs), axis=0) / n_runs
        self.coefficients = path[:, :-1] / std
        self.intercepts = folds.prior + path[:, -1] - self.coefficients @ mean
        self._prune_unused()
        return folds.select_out_of_fold(np.array(fold_scores))

    def _select_prototypes(
        self, bags: Bags, positive: Floats, rng: np.random.Generator
    ) -> tuple[Ints, Bags]:
        """Set ``prototypes``, and return their instance indices and the bags to train on."""
        index_bags = Bags(np.arange(bags.n_instances), bags.starts)
        candidates = index_bags.subsample(_PROTOTYPES_PER_BAG, rng).instances
        rows = rng.permutation(candidates)[
            : np.clip(_MAX_TABLE_SIZE // len(bags), *_PROTOTYPE_COUNT_BOUNDS)
        ]
        self.prototypes = self.scaler.transform(bags.instances[rows])
        sample = bags.subsample(_MAX_INSTANCES_PER_BAG, rng)
        max_prototypes = get_max_prototypes(bags)
        if rows.size <= max_prototypes:
            return rows, sample
        # For large bags, rank the prototypes on the subsample, and train the best on whole bags.
        relevances = compute_relevance(
            match_prototypes(self.scaler, sample, self.prototypes), positive
        )
        kept = np.argsort(-relevances)[:max_prototypes]
        self.prototypes = self.prototypes[kept]
        return rows[kept], bags

    def _prune_unused(self) -> None:
        """Drop the columns whose coefficients are all zero, to speed up prediction."""
        is_used = self.coefficients.any(axis=0)
        self.coefficients = self.coefficients[:, is_used]
        self.negative_baseline = self.negative_baseline[is_used]
        is_used_by_kernel = is_used.reshape(len(_RBF_GAMMAS), -1)
        is_kept = is_used_by_kernel.any(axis=0)
        self.prototypes = self.prototypes[is_kept]
        self.selected = [np.flatnonzero(row[is_kept]) for row in is_used_by_kernel]

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        return self._compute_scores(
            map(self._compute_similarities, bags.iterate_batches(_BATCH_SIZE)), rounds
        )

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        """Score each instance by adding it to a typical negative bag."""
        singletons = bags.to_singletons().iterate_batches(_BATCH_SIZE)
        similarity_batches = (
            np.maximum(self._compute_similarities(batch), self.negative_baseline)
            for batch in singletons
        )
        return self._compute_scores(similarity_batches, rounds)

    def _compute_scores(
        self, similarity_batches: Iterator[Floats32], rounds: Sequence[int]
    ) -> Iterator[Floats]:
        stages = np.asarray(rounds) - 1
        sums = np.hstack(
            [self.coefficients[stages] @ similarities.T for similarities in similarity_batches]
        )
        return iter(np.asarray(sums + self.intercepts[stages, None]))

    def _compute_similarities(self, bags: Bags) -> Floats32:
        """Return each bag's maximum similarity, with one column per kernel and prototype."""
        max_negative_sqdist = match_prototypes(self.scaler, bags, self.prototypes)
        kernels = zip(self.selected, _RBF_GAMMAS, strict=True)
        return np.hstack(
            [
                apply_rbf(max_negative_sqdist.take(selected, axis=1), gamma)
                for selected, gamma in kernels
            ]
        )

    def export_state(self) -> FlatState:
        return {
            "prototypes": self.prototypes,
            "negative_baseline": self.negative_baseline,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            **add_prefix("scaler", self.scaler.export_state()),
            **pack_ragged("selected", self.selected),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.prototypes = state["prototypes"]
        self.negative_baseline = state["negative_baseline"]
        self.coefficients = state["coefficients"]
        self.intercepts = state["intercepts"]
        self.scaler = InstanceScaler.from_state(select_prefix("scaler", state))
        self.selected = unpack_ragged("selected", state)
        return self


@jit_compile
def _take_newton_steps(
    columns: Floats32,
    draws: Ints,
    positive: Floats,
    weights: Floats,
    scores: Floats,
    updates: Floats,
) -> None:
    """Take a damped Newton step on the intercept and on the best column of each row of ``draws``.

    ``scores`` and ``updates``, whose last entry is the intercept, are incremented in place.
    """
    residuals = np.empty(scores.size, np.float32)
    curvature = np.empty(scores.size)
    for candidates in draws:
        intercept_gradient = hessian = column_hessian = 0.0
        for i in range(scores.size):
            probability = 1 / (1 + exp2(min(max(-_LOG2_E * scores[i], -50.0), 50.0)))
            residuals[i] = weights[i] * (positive[i] - probability)
            curvature[i] = weights[i] * probability * (1 - probability)
            intercept_gradient += residuals[i]
            hessian += curvature[i]
        best_column = 0
        best_gradient = np.float32(0)
        for k in candidates:
            gradient = np.float32(0)
            for i in range(scores.size):
                gradient += columns[k, i] * residuals[i]
            if abs(gradient) > abs(best_gradient):
                best_column = k
                best_gradient = gradient
        for i in range(scores.size):
            column_hessian += curvature[i] * columns[best_column, i] ** 2
        # The column's own Hessian bounds the step, which would otherwise overshoot.
        step = _LEARNING_RATE * best_gradient / (max(hessian, column_hessian / 2) + 1)
        intercept_step = _LEARNING_RATE * intercept_gradient / (hessian + 1)
        for i in range(scores.size):
            scores[i] += step * columns[best_column, i] + intercept_step
        updates[best_column] += step
        updates[-1] += intercept_step
