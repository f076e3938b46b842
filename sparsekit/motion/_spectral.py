"""Spectral clustering, for both frames and points.

The affinity matrix is formed for a sample of the items only, which bounds its size. Each remaining
item is assigned to the cluster with which it has the highest mean affinity.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit._shared.validation import as_contiguous

MAX_CLUSTERS = 8  # upper bound when n_clusters is estimated
_MIN_EIGENVALUE = 1e-9
_MIN_DEGREE = 1e-300
_N_KRYLOV_BLOCKS = 7
_KRYLOV_PERTURBATION = 1e-8
_MAX_KMEANS_ITER = 20
_BLOCK_SIZE = 512  # out-of-sample items per affinity evaluation
type Affinity = Callable[[Ints, Ints], Floats]  # maps row and column indices to a matrix


@dataclass(frozen=True)
class Clustering:
    """Cluster labels, with the affinity matrix and its spectrum.

    Attributes
    ----------
    labels : (n,) integers, numbered in order of first appearance
    rank : the number of singular vectors used
    affinity : (m, m) array in [0, 1], among the items of ``sample``
    sample : (m,) indices: all items, or a random sample if n is large
    spectrum : the largest eigenvalues of the normalised affinity; 1 for each connected component

    Examples
    --------
    >>> from sparsekit import datasets, motion
    >>> result = motion.frame_clustering(datasets.make_shape_tracks(3, random_state=0)[0])
    >>> result.n_clusters, result.rank, result.spectrum[:4].round()
    (3, 9, array([1., 1., 1., 0.]))
    """

    labels: Ints
    rank: int
    affinity: Floats
    sample: Ints
    spectrum: Floats

    @property
    def n_clusters(self) -> int:
        return int(self.labels.max()) + 1


def sample_by_leverage(leverage: Floats, size: int, generator: np.random.Generator) -> Bools:
    """Return a mask of about ``size`` items. Items of small clusters have high ``leverage``."""
    n = len(leverage)
    probability = size * (leverage / leverage.sum() + 1 / n) / 2
    return np.asarray((generator.random(n) < probability) | (n <= size))


class AffinityGraph:
    """The affinity matrix C at one rank, and the leading eigenvectors of ``D^-1/2 C D^-1/2``.

    With ``exact=False`` a large graph's eigenpairs are approximate, except in ``make_result``.
    """

    def __init__(
        self, affinity: Affinity, in_sample: Bools, rank: int, n_vectors: int, *, exact: bool = True
    ) -> None:
        self.affinity = affinity
        self.rank = rank
        self.sample = np.flatnonzero(in_sample)
        self.out_of_sample = np.flatnonzero(~in_sample)
        self.matrix = affinity(self.sample, self.sample)
        self.degrees = np.maximum(self.matrix.sum(axis=1), _MIN_DEGREE)
        n_eigenpairs = max(n_vectors, MAX_CLUSTERS) + 1
        self.exact = exact or len(self.sample) < 2 * _N_KRYLOV_BLOCKS * n_eigenpairs
        self.spectrum, self.vectors = self._compute_eigenpairs(n_eigenpairs, self.exact)

    def _compute_eigenpairs(self, count: int, exact: bool) -> tuple[Floats, Floats]:
        scale = self.degrees**-0.5
        if not exact:
            return _approximate_leading_eigenpairs(self.matrix, scale, count)
        values, vectors = _compute_leading_eigenpairs(self.matrix * np.outer(scale, scale), count)
        return np.pad(values, (0, count - len(values))), vectors

    def get_eigengap(self, n_clusters: int) -> float:
        return float(self.spectrum[n_clusters - 1] - self.spectrum[n_clusters])

    def cluster_sample(self, n_clusters: int) -> Ints:
        """Label the sample, with at most as many clusters as there are non-zero eigenvalues."""
        n_clusters = max(int((self.spectrum[:n_clusters] > _MIN_EIGENVALUE).sum()), 1)
        vectors = as_contiguous(self.vectors[:, :n_clusters])
        return relabel_by_first_appearance(
            _run_k_means(vectors, as_contiguous(normalize_rows(vectors)))
        )

    def compute_cut_ratios(self, labelings: list[Ints], n_clusters: int) -> Floats:
        """Return each labeling's normalised cut, divided by the eigengap at ``n_clusters``.

        The normalised cut is the sum over clusters of ``cut(cluster, rest) / volume(cluster)``.
        """
        members = np.array(labelings)[:, None] == np.arange(n_clusters)[:, None]
        one_hot = members.reshape(-1, len(self.sample)).astype(float)
        volumes = one_hot @ self.degrees
        cuts = np.maximum(volumes - np.vecdot(one_hot @ self.matrix, one_hot), 0)
        normalized_cuts = (cuts / np.maximum(volumes, _MIN_DEGREE)).reshape(-1, n_clusters)
        eigengap = max(self.get_eigengap(n_clusters), _MIN_EIGENVALUE)
        return np.asarray(normalized_cuts.sum(axis=1) / eigengap)

    def extend_labels(self, labels: Ints) -> Ints:
        """Extend the sample's ``labels`` to all items, by highest mean affinity."""
        one_hot = _encode_one_hot(labels) / _encode_one_hot(labels).sum(axis=0)
        all_labels = np.empty(len(self.sample) + len(self.out_of_sample), np.int64)
        all_labels[self.sample] = labels
        for block in np.array_split(self.out_of_sample, 1 + len(self.out_of_sample) // _BLOCK_SIZE):
            all_labels[block] = (self.affinity(block, self.sample) @ one_hot).argmax(axis=1)
        return all_labels

    def make_result(self, labels: Ints) -> Clustering:
        labels = relabel_by_first_appearance(labels)
        spectrum = self.spectrum
        if not self.exact:
            spectrum, _ = self._compute_eigenpairs(len(spectrum), exact=True)
        return Clustering(labels, self.rank, self.matrix, self.sample, spectrum)


@jit_compile
def _run_k_means(vectors: Floats, embedding: Floats) -> Ints:
    """Cluster the rows of ``embedding``, the normalized ``vectors``, into one cluster per column.

    scikit-learn's KMeans would dominate ``cluster_points``, which calls this for every rank and
    count on small inputs.
    """
    n_items, n_clusters = vectors.shape
    # Column-pivoted QR selects one representative per cluster (Damle, Minden and Ying, 2019), so
    # k-means needs no random restarts.
    residuals = vectors.copy()
    representatives = np.empty((n_clusters, n_clusters))
    for k in range(n_clusters):
        pivot = (residuals * residuals).sum(axis=1).argmax()
        representatives[k] = vectors[pivot]
        direction = residuals[pivot] / np.sqrt(residuals[pivot] @ residuals[pivot])
        residuals -= np.outer(residuals @ direction, direction)
    U, _, Vt = np.linalg.svd(representatives.T)
    scores = np.abs(vectors @ (U @ Vt))
    labels = np.full(n_items, -1)
    for _ in range(_MAX_KMEANS_ITER + 1):
        sums = np.zeros((n_clusters, n_clusters))
        sizes = np.zeros(n_clusters)
        n_changed = 0
        for i in range(n_items):
            nearest = scores[i].argmax()
            if nearest != labels[i]:
                n_changed += 1
            labels[i] = nearest
            sizes[nearest] += 1
            for j in range(n_clusters):
                sums[nearest, j] += embedding[i, j]
        if n_changed == 0:
            break
        scores = embedding @ sums.T
        for k in range(n_clusters):
            offset = sums[k] @ sums[k] / sizes[k] ** 2 / 2
            for i in range(n_items):
                scores[i, k] = scores[i, k] / sizes[k] - offset if sizes[k] else -np.inf
    return labels


def _compute_leading_eigenpairs(matrix: Floats, count: int) -> tuple[Floats, Floats]:
    """Return the ``count`` largest eigenvalues of a symmetric matrix, and their eigenvectors."""
    size = len(matrix)
    count = min(count, size)
    values, vectors = linalg.eigh(matrix, subset_by_index=(size - count, size - 1))
    if len(values) < count:  # LAPACK's subset driver can omit repeated eigenvalues
        values, vectors = linalg.eigh(matrix, driver="evd")
    return values[::-1][:count], vectors[:, ::-1][:, :count].copy()


def _approximate_leading_eigenpairs(
    matrix: Floats, scale: Floats, count: int
) -> tuple[Floats, Floats]:
    """Approximate the leading eigenpairs of ``matrix * outer(scale, scale)`` by block Lanczos.

    Blocks of ``count`` vectors resolve the repeated eigenvalue of a disconnected graph.
    """
    shape = (_N_KRYLOV_BLOCKS * count, len(matrix))
    noise = np.random.default_rng(0).uniform(-1, 1, shape)
    basis = np.empty(shape)
    products = np.empty(shape)
    block = noise[:count]
    for start in range(0, len(basis), count):
        rows = slice(start, start + count)
        # The perturbation keeps the block at full rank when the matrix has low rank.
        block = block + _KRYLOV_PERTURBATION * noise[rows]
        for _ in range(2):
            block -= block @ basis[:start].T @ basis[:start]
        basis[rows] = np.linalg.qr(block.T).Q.T
        products[rows] = block = (basis[rows] * scale) @ matrix * scale
    values, vectors = _compute_leading_eigenpairs(products @ basis.T, count)
    return values, basis.T @ vectors


def _encode_one_hot(labels: Ints) -> Floats:
    """Return the (n_items, n_clusters) indicator matrix."""
    return np.asarray(labels[:, None] == np.unique(labels), dtype=float)


@jit_compile
def relabel_by_first_appearance(labels: Ints) -> Ints:
    """Renumber non-negative ``labels`` as 0, 1, ... in order of first appearance."""
    mapping = np.full(labels.max() + 1, -1)
    new_labels = np.empty(len(labels), np.int64)
    n_clusters = 0
    for i, label in enumerate(labels):
        if mapping[label] < 0:
            mapping[label] = n_clusters
            n_clusters += 1
        new_labels[i] = mapping[label]
    return new_labels
