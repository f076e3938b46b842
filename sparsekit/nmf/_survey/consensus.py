"""Consensus clustering from the labels of several runs, in memory linear in the number of rows.

With E the (m, n_runs * rank) one-hot encoding of the labels, the consensus is ``E E' / n_runs``.
Its sums over clusters follow from E alone. Only the linkage tree needs the matrix itself.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from sparsekit._shared.normalization import replace_zeros_with_one
from sparsekit._shared.types import Floats, Ints

_CONSTANT_ATOL = 1e-12


class Consensus(NamedTuple):
    """The fields of ``RankReport`` that depend only on the labels of the runs."""

    consensus: Floats
    consensus_rows: Ints
    labels: Ints
    order: Ints
    cophenetic: float
    dispersion: float
    silhouette: float


def compute_consensus(run_labels: Ints, rank: int, rows: Ints) -> Consensus:
    """Cluster the samples from ``run_labels``, (m, n_runs), with the tree of the given ``rows``."""
    n_samples, n_runs = run_labels.shape
    columns = run_labels + rank * np.arange(n_runs)
    indptr = n_runs * np.arange(n_samples + 1)
    one_hot = sparse.csr_array(
        (np.ones(columns.size), columns.ravel(), indptr), (n_samples, n_runs * rank)
    )
    subset = one_hot[rows].toarray()
    consensus = subset @ subset.T / n_runs
    distances = 1 - squareform(consensus, checks=False)
    linkage_matrix = hierarchy.linkage(distances, "average")
    labels = pd.factorize(hierarchy.fcluster(linkage_matrix, rank, "maxclust"))[0]
    if len(rows) < n_samples:  # average linkage: join the cluster of highest mean consensus
        membership = np.eye(labels.max() + 1)[labels]
        all_labels = (one_hot @ (subset.T @ membership / membership.sum(axis=0))).argmax(axis=1)
        all_labels[rows] = labels
        labels = pd.factorize(all_labels)[0]
    cophenetic_distances = hierarchy.cophenet(linkage_matrix)
    is_constant = np.ptp(cophenetic_distances) < _CONSTANT_ATOL  # the correlation would be 0 / 0
    return Consensus(
        consensus=consensus,
        consensus_rows=rows,
        labels=labels,
        order=hierarchy.leaves_list(linkage_matrix).astype(np.int64),
        cophenetic=1.0
        if is_constant
        else float(np.corrcoef(distances, cophenetic_distances)[0, 1]),
        dispersion=_compute_dispersion(run_labels, rank),
        silhouette=_compute_silhouette(one_hot, labels, n_runs),
    )


def _compute_dispersion(run_labels: Ints, rank: int) -> float:
    """Return the mean of ``4 (C - 1/2)^2``, from the contingency table of each pair of runs."""
    n_samples, n_runs = run_labels.shape
    runs = np.ascontiguousarray(run_labels.T)
    agreements = np.zeros((n_runs, n_runs))  # pairs of samples that both runs put in one cluster
    for a, b in zip(*np.triu_indices(n_runs), strict=True):
        counts = np.bincount(rank * runs[a] + runs[b])
        agreements[a, b] = agreements[b, a] = counts @ counts
    disagreement = n_runs * agreements.trace() - agreements.sum()  # n_runs^2 sum(C - C^2)
    return float(1 - 4 * disagreement / (n_runs * n_samples) ** 2)


def _compute_silhouette(one_hot: sparse.csr_array, labels: Ints, n_runs: int) -> float:
    """Return the mean silhouette under the distance 1 - C. A singleton scores 0."""
    sizes = np.bincount(labels)
    if not 1 < len(sizes) < len(labels):
        return 0.0
    is_member = labels[:, None] == np.arange(len(sizes))
    distance_sums = sizes - one_hot @ (one_hot.T @ is_member.astype(np.float64)) / n_runs
    n_neighbors = sizes[labels] - 1
    intra_distances = distance_sums[is_member] / np.maximum(n_neighbors, 1)
    nearest_distances = np.where(is_member, np.inf, distance_sums / sizes).min(axis=1)
    scores = (nearest_distances - intra_distances) / replace_zeros_with_one(
        np.maximum(intra_distances, nearest_distances)
    )
    return float(np.where(n_neighbors > 0, scores, 0.0).mean())
