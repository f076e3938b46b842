"""Clustering error, invariant to permutation of the labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import linear_sum_assignment

from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, require_finite, require_memory


def clustering_error(
    truth: ArrayLike, labels: ArrayLike, *, max_memory: float = DEFAULT_MAX_MEMORY
) -> float:
    """Return the misclassification rate under the optimal matching of clusters to classes.

    ``1 - max_matching sum_k |class k and its cluster| / n``, by linear assignment. The matching is
    one-to-one, so all samples of an unmatched cluster count as errors.

    Parameters
    ----------
    truth : array
        The ground-truth class labels, as numbers or strings.
    labels : array
        The predicted cluster labels, with the same shape.
    max_memory : float
        Memory limit in bytes. A call needs 24 bytes for each pair of a class and a cluster.

    Returns
    -------
    float
        The error rate, in [0, 1].

    Examples
    --------
    >>> clustering_error(["a", "a", "b", "b"], [1, 1, 0, 1])
    0.25
    """
    truth = _as_labels(truth, "truth")
    labels = _as_labels(labels, "labels")
    if truth.shape != labels.shape:
        raise ValueError(f"labels must have the shape of truth, {truth.shape}; got {labels.shape}")
    class_values, class_indices = np.unique(truth.ravel(), return_inverse=True)
    cluster_values, cluster_indices = np.unique(labels.ravel(), return_inverse=True)
    n_pairs = class_values.size * cluster_values.size
    require_memory(24 * n_pairs, max_memory, "use fewer distinct values in truth and labels")
    pair_indices = class_indices * cluster_values.size + cluster_indices
    contingency = np.bincount(pair_indices, minlength=n_pairs).reshape(class_values.size, -1)
    classes, clusters = linear_sum_assignment(contingency, maximize=True)
    return float(1 - contingency[classes, clusters].sum() / truth.size)


def _as_labels(values: ArrayLike, name: str) -> NDArray[Any]:
    labels = np.asarray(values)
    if labels.size == 0:
        raise ValueError(f"{name} must not be empty; got shape {labels.shape}")
    require_finite(labels, name)
    return labels
