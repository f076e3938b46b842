"""Outlier-robust feature ranges, which make the learners invariant to feature scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Floats32, Ints
from sparsekit.mil._bags import Bags
from sparsekit.mil._sparse import screen_features, take_columns

_MIN_SPAN = 1e-300
_SAMPLE_SIZE = 1000  # instances
_TRIM_DIVISOR = 20  # trim 1/20 of a feature's distinct values at each end
_MIN_TRIM_COUNT = 3  # trim at least this many, if any values remain
_FENCE_FACTOR = 3.0  # a fence lies this many trimmed ranges beyond the trimmed range
_Z_THRESHOLD = 3.5  # outliers are kept if their magnitude predicts the label with a higher z-score


@dataclass(frozen=True)
class FeatureRanges:
    """The non-constant features, each with a range from ``low`` to ``low + span``.

    A range excludes outliers, such as a sentinel of -9999, which would otherwise compress all other
    values into one bin. It includes them if their magnitude correlates with the bag labels.
    ``mean`` and ``std`` are those of ``(z - low) / span``, over the values in range.
    """

    features: Ints
    low: Floats
    span: Floats
    mean: Floats
    std: Floats

    @classmethod
    def estimate(
        cls, bags: Bags, positive: Floats, candidates: Ints | None = None
    ) -> FeatureRanges:
        """Estimate the ranges of ``candidates``, by default the result of ``screen_features``."""
        if candidates is None:
            candidates = screen_features(bags, positive)
        instances = take_columns(bags.instances, candidates)
        low, high = instances.min(axis=0), instances.max(axis=0)
        if (high / 2 - low / 2 > np.finfo(float).max / 2).any():
            raise ValueError(
                "X must have feature ranges that do not overflow float64; "
                f"got values from {low.min():g} to {high.max():g}; rescale X"
            )
        sample = np.vstack([low, high, instances[bags.sample_rows(_SAMPLE_SIZE)]]).T.copy()
        lower_fence, upper_fence = _compute_fences(np.sort(sample))
        for sign, bound, fence in (-1, low, lower_fence), (1, high, upper_fence):
            outlier_features = np.flatnonzero(fence != bound)
            excess = bags.reduce_max(
                sign * (instances[:, outlier_features] - fence[outlier_features])
            )
            uninformative = outlier_features[
                ~_correlates_with_labels(
                    excess,
                    (upper_fence - lower_fence)[outlier_features],
                    positive,
                    bags.frequencies,
                )
            ]
            bound[uninformative] = fence[uninformative]
        non_constant = np.flatnonzero(high - low > _MIN_SPAN)
        if not non_constant.size:  # keep one constant feature, so that learners predict the prior
            return cls(np.zeros(1, np.int64), low[:1], np.ones(1), np.zeros(1), np.ones(1))
        span = (high - low)[non_constant]
        low = low[non_constant]
        scaled = rescale_features(instances, non_constant, low, 1 / span, 2.0)
        is_in_range = (scaled >= 0) & (scaled <= 1)
        scaled[~is_in_range] = 0
        count, total, sum_of_squares = (
            _sum_instances(x, bags) for x in (is_in_range, scaled, scaled**2)
        )
        return cls(
            candidates[non_constant],
            low,
            span,
            total / count,
            np.sqrt(count * sum_of_squares - total**2) / count,
        )


def _sum_instances(values: Any, bags: Bags) -> Floats:
    """Return the column sums of ``values``, with each row weighted by its bag's sample weight."""
    if bags.sample_weight is None:
        return np.asarray(values.sum(axis=0, dtype=float))
    return np.asarray(np.einsum("i,ij->j", bags.repeat_per_instance(bags.sample_weight), values))


@jit_compile
def _compute_fences(sorted_sample: Floats) -> tuple[Floats, Floats]:
    """Return each row's minimum and maximum, clipped to fences around its trimmed range.

    Only distinct values are counted, so a sentinel is one outlier however often it occurs, and the
    non-zero values of a sparse feature are inliers.
    """
    low, high = sorted_sample[:, 0].copy(), sorted_sample[:, -1].copy()
    for k, values in enumerate(sorted_sample):
        distinct = np.append(values[:1], values[1:][values[1:] > values[:-1]])
        if distinct.size >= 3:
            trim_count = max(
                1,
                min(distinct.size // 2 - 1, _MIN_TRIM_COUNT),
                (distinct.size - 1) // _TRIM_DIVISOR,
            )
            trimmed_min, trimmed_max = distinct[trim_count], distinct[-1 - trim_count]
            # With three distinct values the trimmed range is 0, so each fence uses the other end.
            low[k] = max(
                low[k], trimmed_min - _FENCE_FACTOR * (max(trimmed_max, distinct[2]) - trimmed_min)
            )
            high[k] = min(
                high[k],
                trimmed_max + _FENCE_FACTOR * (trimmed_max - min(trimmed_min, distinct[-3])),
            )
    return low, high


def _correlates_with_labels(
    excess: Floats, span: Floats, positive: Floats, weights: Floats
) -> Bools:
    """Test for each feature whether the bags' ``excess`` over a fence predicts their labels."""
    exceeds = excess > 0
    span = np.maximum(span, _MIN_SPAN)
    count = np.maximum(weights @ exceeds, _MIN_SPAN)
    log_excess = np.log(span + np.maximum(excess, 0)) - np.log(span)
    log_excess = np.where(exceeds, log_excess - weights @ log_excess / count, 0)
    positive_fraction = np.minimum((weights * positive) @ exceeds / count, 1)
    sum_of_squares = weights @ log_excess**2
    # Under random permutation of the labels.
    standard_error = np.sqrt(sum_of_squares * positive_fraction * (1 - positive_fraction))
    return np.asarray(
        np.abs((weights * positive) @ log_excess) > _Z_THRESHOLD * standard_error + 1e-5
    )


def rescale_features(
    z: Any, features: Ints, offset: Floats, scale: Floats, limit: float
) -> Floats32:
    """Return ``(z - offset) * scale`` for ``features``, clipped to ``[-limit, limit]``."""
    if sparse.issparse(z):
        z = take_columns(z, features)
        features = np.arange(features.size)
    return _rescale_dense_features(z, features, offset, scale, limit)


@jit_compile
def _rescale_dense_features(
    z: Floats, features: Ints, offset: Floats, scale: Floats, limit: float
) -> Floats32:
    values = np.empty((len(z), features.size), np.float32)
    for i in range(len(z)):
        for k in range(features.size):
            value = (z[i, np.uint64(features[k])] - offset[k]) * scale[k]
            values[i, k] = min(max(value, -limit), limit)
    return values
