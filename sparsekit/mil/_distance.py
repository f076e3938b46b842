"""Instance scaling, squared distances, RBF kernels and bag-to-prototype distances."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from sklearn.utils import gen_batches

from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.mil._bags import Bags
from sparsekit.mil._feature_ranges import FeatureRanges, rescale_features

_MAX_Z_SCORE = 3.0  # z-scores are clipped, so that no single feature dominates a distance
# If a binary feature is 1 in a smaller fraction of the instances, its z-score is clipped.
MIN_UNCLIPPED_DENSITY = 1 / (1 + _MAX_Z_SCORE**2)
_VARIANCE_SAMPLE_SIZE = 1000
_MAX_DIMENSIONS = 512
_MAX_DISTANCES_PER_BAG = 8192  # for a bag of median size
_LARGE_BAG_SIZE = 32
_MIN_PROTOTYPES = 32
_MIN_EXPONENT = -30.0  # smaller exponents give subnormal products, which are slow


class InstanceScaler:
    """Clipped z-scores times ``feature_weights``, scaled to a total variance of ``1 / width^2``.

    More than 512 features are reduced by signed feature hashing, which preserves squared distances
    in expectation.
    """

    def __init__(
        self, bags: Bags, ranges: FeatureRanges, feature_weights: Floats, width: float
    ) -> None:
        self._features = ranges.features
        self._mean = ranges.low + ranges.mean * ranges.span
        self._inverse_std = 1 / ranges.span / ranges.std
        signs = np.where(np.random.default_rng(0).random(feature_weights.size) < 0.5, -1, 1)
        self._weights = feature_weights * signs
        step = 1 + bags.n_instances // _VARIANCE_SAMPLE_SIZE
        variance = self.transform(bags.instances[::step].copy()).var(axis=0).sum()
        self._weights /= width * (np.sqrt(variance) if variance > 1e-6 else 1.0)

    def transform(self, instances: Floats) -> Floats32:
        scaled = rescale_features(
            instances, self._features, self._mean, self._inverse_std, _MAX_Z_SCORE
        )
        scaled *= self._weights.astype(np.float32)
        for start in range(_MAX_DIMENSIONS, scaled.shape[1], _MAX_DIMENSIONS):
            block = scaled[:, start : start + _MAX_DIMENSIONS]
            scaled[:, : block.shape[1]] += block
        return np.ascontiguousarray(scaled[:, :_MAX_DIMENSIONS])

    def export_state(self) -> FlatState:
        return {
            "features": self._features,
            "mean": self._mean,
            "inverse_std": self._inverse_std,
            "weights": self._weights,
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self._features = state["features"]
        self._mean = state["mean"]
        self._inverse_std = state["inverse_std"]
        self._weights = state["weights"]
        return self


def get_max_prototypes(bags: Bags) -> int:
    """Return how many training instances a learner may keep, to bound the cost of large bags."""
    median_size = int(np.median(bags.sizes))
    if median_size < _LARGE_BAG_SIZE:
        return bags.n_instances
    return max(_MIN_PROTOTYPES, _MAX_DISTANCES_PER_BAG // median_size)


def compute_negative_sqdist(a: Floats32, b: Floats32) -> Floats32:
    """Return ``-|a_i - b_j|^2``, computed as one matrix product."""
    left = np.column_stack([2 * a, -np.vecdot(a, a), np.ones(len(a), np.float32)])
    right = np.column_stack([b, np.ones(len(b), np.float32), -np.vecdot(b, b)])
    return np.asarray(left @ right.T)


def match_prototypes(scaler: InstanceScaler, bags: Bags, prototypes: Floats32) -> Floats32:
    """Return the negative squared distance from each prototype to each bag's nearest instance."""
    max_negative_sqdist = np.full((len(bags), len(prototypes)), -np.inf, np.float32)
    bag_indices = bags.bag_indices
    for rows in generate_instance_slices(bags, prototypes):
        _update_row_maxima(
            max_negative_sqdist,
            bag_indices[rows],
            compute_negative_sqdist(scaler.transform(bags.instances[rows]), prototypes),
        )
    return max_negative_sqdist


def generate_instance_slices(bags: Bags, others: Floats32) -> Iterator[slice]:
    """Yield slices of instances whose distance matrix to ``others`` fits in the CPU cache."""
    yield from gen_batches(bags.n_instances, 256 + 2**17 // (len(others) + 64))


@jit_compile
def _update_row_maxima(out: Floats32, bag_indices: Ints, values: Floats32) -> None:
    for i in range(bag_indices.size):
        row = out[bag_indices[i]]
        for k in range(row.size):
            row[k] = max(row[k], values[i, k])


def apply_rbf(negative_sqdist: Floats32, gamma: float) -> Floats32:
    """Return ``exp(-gamma |a - b|^2)``, overwriting ``negative_sqdist``."""
    negative_sqdist *= gamma
    return np.exp(negative_sqdist.clip(_MIN_EXPONENT, 0, out=negative_sqdist), out=negative_sqdist)
