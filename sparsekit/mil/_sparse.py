"""Statistics of sparse features, and selection of the features that are processed as dense.

Every result depends on the values alone, so dense and sparse storage give the same model.
"""

from typing import Any

import numpy as np
from scipy import sparse

from sparsekit._shared.types import Floats, Ints
from sparsekit.mil._bags import Bags

_DENSE_VALUE_BUDGET = 2**22
_DENSE_FEATURE_BOUNDS = (256, 2048)  # the number of features that this budget may allow
_MAX_VALUES_PER_NONZERO = 4


def take_columns(instances: Any, features: Ints) -> Floats:
    """Return the columns ``features`` as a contiguous dense matrix, which may alias the input."""
    if sparse.issparse(instances):
        return np.asarray(instances[:, features].toarray())
    if np.array_equal(features, np.arange(instances.shape[1])):
        return np.ascontiguousarray(instances)
    return np.asarray(instances.take(features, axis=1))


def compute_densities(bags: Bags) -> Floats:
    """Return, for each feature, the fraction of instances in which it is non-zero."""
    is_nonzero = bags.instances != 0
    if bags.sample_weight is None:
        return np.asarray(is_nonzero.sum(axis=0) / bags.n_instances)
    weights = bags.repeat_per_instance(bags.sample_weight)
    return np.asarray(weights @ is_nonzero / weights.sum())


def count_dense_features(bags: Bags) -> int:
    """Return how many features may be stored densely, so that memory grows with the non-zeros."""
    n_features: int = bags.instances.shape[1]
    limit = int(np.clip(_DENSE_VALUE_BUDGET // bags.n_weighted_instances, *_DENSE_FEATURE_BOUNDS))
    if n_features > limit:
        limit = max(limit, round(_MAX_VALUES_PER_NONZERO * compute_densities(bags).sum()))
    return min(n_features, limit)


def screen_features(bags: Bags, positive: Floats | None) -> Ints:
    """Return the sorted features to store densely.

    They are those most correlated with ``positive``, or the most frequent if that is None.
    """
    n_selected = count_dense_features(bags)
    if n_selected == bags.instances.shape[1]:
        return np.arange(n_selected)
    scores = compute_densities(bags)
    if positive is not None:
        pooled_features = pool_maxima(abs(sparse.csr_array(bags.instances)), bags)
        pooled_features /= max(pooled_features.max(), np.finfo(float).tiny)
        relevance = compute_column_statistics(pooled_features, positive, bags.frequencies)[1]
        # A density above 1/4 costs little more when dense, and the maximum may not be informative.
        scores = np.where(scores * _MAX_VALUES_PER_NONZERO > 1, np.inf, relevance.round(6))
    return np.sort(np.argsort(-scores, kind="stable")[:n_selected])


def pool_maxima(instances: Any, bags: Bags) -> Any:
    """Return each bag's column maxima of a non-negative CSR matrix, as a CSR matrix."""
    # In column-major order the entries of one bag and one feature are adjacent.
    entries = instances.tocsc().tocoo()
    bag_indices = bags.bag_indices[entries.row]
    keys = entries.col.astype(np.int64) * len(bags) + bag_indices
    run_offsets = np.flatnonzero(np.diff(keys, prepend=-1))
    return sparse.csr_array(
        (
            np.maximum.reduceat(entries.data, run_offsets),
            (bag_indices[run_offsets], entries.col[run_offsets]),
        ),
        shape=(len(bags), instances.shape[1]),
    )


def compute_column_statistics(
    table: Any, positive: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """Return each column's weighted variance and relevance, as ``compute_relevance`` defines it."""
    total = weights.sum()
    centred_labels = positive - weights @ positive / total
    mean_squares = weights @ table.power(2) / total
    variance = mean_squares - (weights @ table / total) ** 2
    variance[variance < 1e-12 * mean_squares] = 0  # the rounding error of a constant column
    denominator = variance * (weights @ centred_labels**2)
    covariance = (weights * centred_labels) @ table
    return variance, covariance**2 / np.where(denominator > 0, denominator, np.inf)
