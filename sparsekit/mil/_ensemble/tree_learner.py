"""Gradient-boosted extremely randomized trees on OWA-pooled bag features."""

from collections.abc import Iterator, Sequence
from itertools import batched, chain
from typing import Self

import numpy as np

from sparsekit._shared.flat_state import (
    FlatState,
    add_prefix,
    pack_ragged,
    select_prefix,
    unpack_ragged,
)
from sparsekit._shared.types import Floats, Floats32
from sparsekit.mil._bags import Bags
from sparsekit.mil._ensemble.folds import N_FOLDS, Folds
from sparsekit.mil._ensemble.trees import Tree, add_tree, grow_tree
from sparsekit.mil._feature_ranges import FeatureRanges, rescale_features
from sparsekit.mil._owa.quantifiers import owa_weights
from sparsekit.mil._sparse import take_columns

N_POOLED_STATISTICS = 5
_TREES_PER_ROUND = 4  # trees averaged in a round
_LEARNING_RATE = 0.05
_BATCH_SIZE = 2048  # rows of the pooled feature matrix
_INSTANCES_PER_BATCH = 32 * _BATCH_SIZE
_MAX_BATCH_VALUES = 2**23  # bounds the dense form of a batch of sparse instances
_OFFSET_SAMPLE_SIZE = 16


class FeaturePooler:
    """Pooling of each bag's instances into one row of features.

    A row holds the features' maxima, means and minima, and then their OWAs under the exponent
    ``gamma``, in descending and in ascending order.
    """

    def __init__(self, bags: Bags, ranges: FeatureRanges, gamma: float) -> None:
        self._features = ranges.features
        self._inverse_range = 1 / ranges.span
        self.gamma = gamma
        # Subtracting an approximate median preserves float32 precision where most values lie.
        sample = take_columns(
            bags.instances[:: 1 + bags.n_instances // _OFFSET_SAMPLE_SIZE], ranges.features
        )
        self._offset = np.sort(sample, axis=0)[len(sample) // 2].copy()

    def scale_instances(self, instances: Floats) -> Floats32:
        return rescale_features(instances, self._features, self._offset, self._inverse_range, 2.0)

    def transform(self, bags: Bags) -> Floats32:
        z = self.scale_instances(bags.instances)
        table = np.empty((len(bags), N_POOLED_STATISTICS, z.shape[1]), np.float32)
        for n in np.unique(bags.sizes).tolist():
            same_size = np.flatnonzero(bags.sizes == n)
            ascending = z[bags.starts[same_size, None] + np.arange(n)].mT.copy()
            ascending.sort()
            v = owa_weights(n, self.gamma).astype(np.float32)
            mean, owa_descending, owa_ascending = (
                ascending @ w for w in (np.full_like(v, 1 / n), v[::-1].copy(), v)
            )
            table[same_size] = np.stack(
                [ascending[..., -1], mean, ascending[..., 0], owa_descending, owa_ascending], axis=1
            )
        return table.reshape(len(bags), -1)

    def export_state(self) -> FlatState:
        return {
            "features": self._features,
            "offset": self._offset,
            "inverse_range": self._inverse_range,
            "gamma": self.gamma,
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self._features = state["features"]
        self._offset = state["offset"]
        self._inverse_range = state["inverse_range"]
        self.gamma = state["gamma"]
        return self


class TreeLearner:
    """Boosted extremely randomized trees on the pooled features."""

    def __init__(self, pooler: FeaturePooler, table: Floats32) -> None:
        self.pooler = pooler
        self._table = table

    def fit(self, bags: Bags, folds: Folds, n_rounds: int, rng: np.random.Generator) -> Floats:
        """Fit the model, and return each bag's out-of-fold score."""
        table = self._table  # the fitted model must not retain the training features
        del self._table
        columns = np.ascontiguousarray(table.T)
        self.negative_baseline = np.median(table[folds.positive == 0], axis=0)
        self.median_bag_size = float(np.median(bags.sizes))
        self.prior = folds.prior
        training_rows = [np.flatnonzero(weights).astype(np.uint32) for weights in folds.weights]
        scores = np.full(folds.weights.shape, self.prior)

        def add_boosted_tree(model_index: int, learning_rate: float) -> Tree:
            rng.shuffle(training_rows[model_index])
            seed = int(rng.random() * 2**32)
            tree = grow_tree(
                columns,
                gradient[model_index],
                hessian[model_index],
                training_rows[model_index],
                learning_rate,
                seed,
            )
            add_tree(columns, *tree, scores[model_index])
            return tree

        self.trees_per_round: list[list[Tree]] = []
        for _ in range(n_rounds):
            gradient, hessian = folds.compute_derivatives(scores)
            for fold in range(N_FOLDS):  # one tree per round suffices for out-of-fold scores
                add_boosted_tree(fold, _LEARNING_RATE)
            self.trees_per_round.append(
                [
                    add_boosted_tree(N_FOLDS, _LEARNING_RATE / _TREES_PER_ROUND)
                    for _ in range(_TREES_PER_ROUND)
                ]
            )
        return folds.select_out_of_fold(scores)

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        n_features = self.negative_baseline.size // N_POOLED_STATISTICS
        batch_size = min(_INSTANCES_PER_BATCH, 1 + _MAX_BATCH_VALUES // n_features)
        tables = map(self.pooler.transform, bags.iterate_batches(batch_size))
        return iter(np.hstack([self._compute_scores(table, rounds) for table in tables]))

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        """Score each instance by adding it to a typical negative bag."""
        tables = (
            self._add_to_baseline(batch.instances)
            for batch in bags.to_singletons().iterate_batches(_BATCH_SIZE)
        )
        return iter(np.hstack([self._compute_scores(table, rounds) for table in tables]))

    def _add_to_baseline(self, instances: Floats) -> Floats32:
        """Approximate the pooled features of the baseline bag with each instance added."""
        z = self.pooler.scale_instances(instances)
        size = self.median_bag_size
        maximum, mean, minimum, owa_descending, owa_ascending = np.split(
            self.negative_baseline, N_POOLED_STATISTICS
        )
        v = owa_weights(round(size), self.pooler.gamma).astype(np.float32)
        upper_excess, lower_excess = np.maximum(z - maximum, 0), np.minimum(z - minimum, 0)
        # A new extreme gets its rank's OWA weight; any other value gets about 1 / size.
        in_range_term = (z - upper_excess - lower_excess - mean) / size
        owa_descending = owa_descending + in_range_term + v[0] * upper_excess + v[-1] * lower_excess
        owa_ascending = owa_ascending + in_range_term + v[0] * lower_excess + v[-1] * upper_excess
        return np.hstack(
            [
                maximum + upper_excess,
                mean + (z - mean) / size,
                minimum + lower_excess,
                owa_descending,
                owa_ascending,
            ]
        )

    def _compute_scores(self, table: Floats32, rounds: Sequence[int]) -> Floats:
        columns = np.ascontiguousarray(table.T)
        increments = np.zeros((len(rounds), len(table)))
        for increment, start, stop in zip(increments, [0, *rounds], rounds, strict=False):
            for tree in chain.from_iterable(self.trees_per_round[start:stop]):
                add_tree(columns, *tree, increment)
        return np.asarray(self.prior + increments.cumsum(axis=0))

    def export_state(self) -> FlatState:
        return {
            "negative_baseline": self.negative_baseline,
            "bag_size": self.median_bag_size,
            "intercept": self.prior,
            "n_rounds": len(self.trees_per_round),
            **pack_ragged("node_links", [links for links, _ in chain(*self.trees_per_round)]),
            **pack_ragged("node_values", [values for _, values in chain(*self.trees_per_round)]),
            **add_prefix("pooling", self.pooler.export_state()),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.negative_baseline = state["negative_baseline"]
        self.median_bag_size = state["bag_size"]
        self.prior = state["intercept"]
        self.pooler = FeaturePooler.from_state(select_prefix("pooling", state))
        links = unpack_ragged("node_links", state)
        trees = zip(links, unpack_ragged("node_values", state), strict=True)
        self.trees_per_round = list(
            map(list, batched(trees, len(links) // state["n_rounds"], strict=True))
        )
        return self
