"""Feature binning, weighted histograms, and additive models of univariate step functions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from sparsekit._shared.flat_state import FlatState, pack_ragged, unpack_ragged
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bytes, Floats, Ints
from sparsekit.mil._bags import Bags
from sparsekit.mil._owa.pooling import Pooling
from sparsekit.mil._sparse import take_columns

N_BINS = 32


def find_bins(z: Any, features: Ints, edges: Floats) -> Bytes:
    """Return each instance's bin index for each ``features[k]``, given ascending ``edges[k]``."""
    if sparse.issparse(z):
        return _find_dense_bins(take_columns(z, features), np.arange(features.size), edges)
    return _find_dense_bins(z, features, edges)


@jit_compile
def _find_dense_bins(z: Floats, features: Ints, edges: Floats) -> Bytes:
    bins = np.zeros((len(z), features.size), np.uint8)
    for i in range(len(z)):
        for k in range(features.size):
            value = z[i, features[k]]
            bin_index = 0
            for edge in range(N_BINS - 1):  # a branchless count is faster than binary search
                bin_index += value >= edges[k, edge]
            bins[i, k] = bin_index
    return bins


@jit_compile
def compute_histograms(bins: Bytes, n_features: int, weights: Floats, groups: Ints) -> Floats:
    """Return weighted histograms of the first features, by group: (n_features, 2, N_BINS)."""
    counts = np.zeros((n_features, 2, N_BINS))
    for i in range(len(bins)):
        group_counts = counts[:, groups[i]]
        weight = weights[i]
        for k in range(n_features):
            group_counts[k, bins[i, k]] += weight
    return counts


class StepFunction(NamedTuple):
    """A weak learner that outputs ``values[b]`` when ``feature`` is in bin b of ``edges``."""

    feature: int
    edges: Floats
    values: Floats


@dataclass(frozen=True)
class AdditiveModel:
    """Instance log-odds as a sum of step functions, with probabilities pooled over each bag.

    Row r of ``calibration`` holds the slope and intercept for the bag log-odds after r + 1 rounds.
    """

    intercept: float
    learners: list[StepFunction]
    gamma: float | None
    calibration: Floats | None = None

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        scores = np.full(bags.n_instances, self.intercept)
        is_sparse = sparse.issparse(bags.instances)
        instances = bags.instances.tocsc() if is_sparse else bags.instances
        start = 0
        for stop in rounds:
            for feature, edges, values in self.learners[start:stop]:
                column = instances[:, feature].toarray() if is_sparse else instances[:, feature]
                scores += values[edges.searchsorted(column, "right")]
            start = stop
            yield scores.copy()

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        pooling = Pooling(bags.starts, self.gamma)
        for n, scores in zip(rounds, self.iterate_instance_scores(bags, rounds), strict=True):
            log_odds = pooling.pool_log_odds(scores)
            if self.calibration is not None:
                slope, intercept = self.calibration[min(n, len(self.learners)) - 1]
                log_odds = slope * log_odds + intercept
            yield log_odds

    def export_state(self) -> FlatState:
        return {
            "intercept": self.intercept,
            "gamma": self.gamma,
            "calibration": self.calibration,
            "features": np.array([learner.feature for learner in self.learners], np.int64),
            **pack_ragged("bin_edges", [learner.edges for learner in self.learners]),
            **pack_ragged("bin_values", [learner.values for learner in self.learners]),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        edges = unpack_ragged("bin_edges", state)
        values = unpack_ragged("bin_values", state)
        learners = map(StepFunction, state["features"].tolist(), edges, values, strict=True)
        return cls(state["intercept"], list(learners), state["gamma"], state.get("calibration"))
