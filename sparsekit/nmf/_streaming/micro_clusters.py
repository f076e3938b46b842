"""BIRCH-style micro-clusters of unit vectors, and their agglomerative clustering.

A micro-cluster stores its size and the sum of its samples. The Gram matrix of the sums determines
both the Ward cost and the silhouette, so no sample is stored.
"""

from typing import Self

import numpy as np

from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Floats, Ints

_DUPLICATE_ATOL = 1e-9  # a smaller mean cosine distance is rounding error


class MicroClusters:
    """Each sample starts a micro-cluster. Above ``capacity``, the closest pair (Ward) merges."""

    def __init__(self, n_features: int, capacity: int) -> None:
        self.sums = np.zeros((capacity + 1, n_features))
        self.sizes = np.zeros(capacity + 1)
        self.gram = np.zeros((capacity + 1, capacity + 1))
        # The stream index of each micro-cluster's first sample.
        self.first_indices = np.full(capacity + 1, np.inf)
        self.cluster_sums = self.sums[:0]

    def add_sample(self, y: Floats) -> None:
        free_index = int(self.sizes.argmin())
        self.first_indices[free_index] = self.sizes.sum()
        self.sums[free_index] = y
        self.sizes[free_index] = 1
        self.gram[free_index] = self.gram[:, free_index] = self.sums @ y
        a, b, cost = _find_ward_pair(self.gram, self.sizes)
        if self.sizes.all() or cost < _DUPLICATE_ATOL:
            _merge_pair(self.gram, self.sizes, a, b)
            self.sums[a] += self.sums[b]
            self.first_indices[a] = min(self.first_indices[a], self.first_indices[b])

    def recluster(self, max_clusters: int) -> tuple[Ints, float]:
        """Form the clusters, oldest first. Return their sizes and their mean silhouette."""
        nonempty_indices = np.flatnonzero(self.sizes)
        nonempty_indices = nonempty_indices[self.first_indices[nonempty_indices].argsort()]
        # The silhouette of pure noise increases with the cluster count, so penalize that count.
        penalty = 0.5 / len(self.sizes)
        gram = self.gram[np.ix_(nonempty_indices, nonempty_indices)]
        labels, silhouette = _select_cluster_count(
            gram, self.sizes[nonempty_indices], max_clusters, penalty
        )
        membership = np.zeros((len(set(labels)), len(self.sizes)))
        membership[np.unique(labels, return_inverse=True)[1], nonempty_indices] = 1
        self.cluster_sums = membership @ self.sums
        return (membership @ self.sizes).astype(np.int64), silhouette

    def compute_components(self) -> Floats:
        return normalize_rows(self.cluster_sums)

    def export_state(self) -> FlatState:
        return {
            "sums": self.sums,
            "sizes": self.sizes,
            "gram": self.gram,
            "first_indices": self.first_indices,
            "cluster_sums": self.cluster_sums,
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.sums = state["sums"]
        self.sizes = state["sizes"]
        self.gram = state["gram"]
        self.first_indices = state["first_indices"]
        self.cluster_sums = state["cluster_sums"]
        return self


@jit_compile
def _find_ward_pair(gram: Floats, sizes: Floats) -> tuple[int, int, float]:
    """Return the pair a < b whose merge adds least within-cluster variance, and that cost."""
    best = (0, 0, np.inf)
    scaled_squared_norms = np.diag(gram) / sizes
    nonempty = np.flatnonzero(sizes).astype(np.uint64)  # unsigned indices skip the wraparound check
    for index, a in enumerate(nonempty):
        for b in nonempty[index + 1 :]:
            scaled_cost = (
                sizes[b] * scaled_squared_norms[a]
                + sizes[a] * scaled_squared_norms[b]
                - 2 * gram[a, b]
            )
            if scaled_cost < best[2] * (sizes[a] + sizes[b]):
                best = (int(np.int64(a)), int(np.int64(b)), scaled_cost / (sizes[a] + sizes[b]))
    return best


@jit_compile
def _merge_pair(gram: Floats, sizes: Floats, a: int, b: int) -> None:
    for k in range(sizes.size):
        gram[a, k] += gram[b, k]
    for k in range(sizes.size):
        gram[k, a] += gram[k, b]
    sizes[a] += sizes[b]
    sizes[b] = 0.0


@jit_compile
def _select_cluster_count(
    gram: Floats, sizes: Floats, max_clusters: int, penalty: float
) -> tuple[Ints, float]:
    """Build the Ward tree. Return the labels and silhouette of its best penalized cut."""
    cluster_gram = gram.copy()
    cluster_sizes = sizes.copy()
    cosine_sums = gram.copy()
    labels = np.arange(sizes.size)
    best = (np.zeros(sizes.size, np.int64), 0.0)
    best_score = 0.0
    for n_clusters in range(sizes.size, 1, -1):
        is_allowed = n_clusters <= max_clusters
        silhouette = (
            _compute_silhouette(gram, sizes, cosine_sums, cluster_sizes, labels)
            if is_allowed
            else 0.0
        )
        score = silhouette - penalty * n_clusters
        if score > best_score:
            best = (labels.copy(), silhouette)
            best_score = score
        a, b, _ = _find_ward_pair(cluster_gram, cluster_sizes)
        _merge_pair(cluster_gram, cluster_sizes, a, b)
        for k in range(sizes.size):
            cosine_sums[k, a] += cosine_sums[k, b]
            labels[k] = a if labels[k] == b else labels[k]
    return best


@jit_compile
def _compute_silhouette(
    gram: Floats, sizes: Floats, cosine_sums: Floats, cluster_sizes: Floats, labels: Ints
) -> float:
    """Return the mean silhouette under cosine distance.

    ``cosine_sums[k, c]`` sums the cosines between micro-cluster k and cluster c.
    """
    total = 0.0
    clusters = np.flatnonzero(cluster_sizes)
    for k, label in enumerate(labels):
        max_similarity = 0.0
        for cluster in clusters:
            if cluster != label:
                max_similarity = max(
                    max_similarity, cosine_sums[k, cluster] / cluster_sizes[cluster]
                )
        # Exact duplicates count as one sample, since they would inflate the cohesion.
        n_duplicates = sizes[k] if gram[k, k] > (1 - _DUPLICATE_ATOL) * sizes[k] ** 2 else 1.0
        if cluster_sizes[label] > n_duplicates:
            intra_distance = (cluster_sizes[label] - cosine_sums[k, label] / sizes[k]) / (
                cluster_sizes[label] - n_duplicates
            )
            nearest_distance = 1 - max_similarity / sizes[k]
            total += (
                sizes[k]
                * (nearest_distance - intra_distance)
                / max(intra_distance, nearest_distance)
            )
        elif n_duplicates > 1:
            # A cluster of duplicates scores 1/2: a singleton scores 0, and the maximum is 1.
            total += sizes[k] / 2
    return float(total / sizes.sum())
