"""Model selection for motion segmentation: a penalized likelihood over partitions of the points.

The likelihood alone oversegments, because the model is misspecified: under perspective, the halves
of a large body fit better than the whole. Such halves are adjacent in feature space, and distinct
bodies are not. As in the integrated completed likelihood (Biernacki, Celeux and Govaert, 2000), the
penalty is therefore the uncertainty of the labels given the trajectories. It is near 0 for a
well-separated body of any size.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from heapq import nlargest
from itertools import combinations
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from scipy.cluster import hierarchy

from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Floats, Ints
from sparsekit.motion._segmentation.features import RIGID_RANK, Features, compute_features
from sparsekit.motion._segmentation.mixture import MIN_POINTS_PER_BODY, Mixture
from sparsekit.motion._spectral import AffinityGraph, relabel_by_first_appearance
from sparsekit.motion._tracks import as_matrix

type GraphsByCount = dict[int, list[AffinityGraph]]  # keyed by the number of bodies
_N_OVERLAP_FEATURES = RIGID_RANK + 1  # the least dimension with a rigid-body residual
_TEMPERATURE = 8  # untempered posteriors are 0 or 1 for nearly every point
_CUT_RATIO_RANGE = (1e-3, 4)
_FULL_PENALTY_RANK = 2 * RIGID_RANK
_N_MERGED_PARTITIONS = 2


class Penalties(NamedTuple):
    """The score's constants, fitted by ``tools.fit_motion_penalties``."""

    overlap_weight: float = 20.0
    per_body: float = -20.0  # in nats; offsets the leave-one-out cost of a body's parameters
    rank_exponent: float = 3.0


class Partition(NamedTuple):
    """Labels of the sample, the terms of their score, and the graph with the lowest cut ratio."""

    labels: Ints
    log_likelihood: float
    overlap: float
    cut_ratio: float
    graph: AffinityGraph

    def compute_score(self, signal_rank: int, penalties: Penalties) -> Any:
        sizes = np.bincount(self.labels)
        entropy = -sizes @ np.log(sizes / sizes.sum())
        penalty = (
            penalties.overlap_weight * self.overlap
            + entropy * np.log(np.clip(self.cut_ratio, *_CUT_RATIO_RANGE))
            + penalties.per_body * len(sizes)
        )
        # Perspective, deformation and tracking failures all raise the rank. At a low rank the
        # model is nearly exact, and its likelihood needs less correction.
        misspecification = min(signal_rank / _FULL_PENALTY_RANK, 1) ** penalties.rank_exponent
        return self.log_likelihood - misspecification * penalty


def select_best_labels(
    tracks: Floats, graphs: GraphsByCount, n_bodies: int | None
) -> tuple[Ints, AffinityGraph]:
    """Return the labels of all points under the best partition, and that partition's graph."""
    features = compute_features(tracks)
    partitions = list(generate_partitions(tracks, features, graphs, n_bodies))
    if not partitions:  # the bodies are too small for the mixture
        n_bodies = n_bodies or 1
        graph = min(graphs[n_bodies], key=lambda graph: _compute_fallback_sort_key(graph, n_bodies))
        return graph.extend_labels(graph.cluster_sample(n_bodies)), graph
    best = max(partitions, key=lambda p: p.compute_score(features.signal_rank, Penalties()))
    labels = np.full(tracks.shape[1], -1)
    labels[best.graph.sample] = best.labels
    if best.graph.out_of_sample.size:
        refined, _ = Mixture(features.X).refine_labels(labels)
        is_valid = refined.min() == 0 and refined.max() == labels.max()
        labels = refined if is_valid else best.graph.extend_labels(best.labels)
    return labels, best.graph


def _compute_fallback_sort_key(graph: AffinityGraph, n_bodies: int) -> tuple[int, float]:
    """Order spectral partitions by more non-empty clusters, then by a lower cut ratio."""
    labels = graph.cluster_sample(n_bodies)
    return -int(labels.max()), graph.compute_cut_ratios([labels], n_bodies)[0]


def generate_partitions(
    tracks: Floats, features: Features, graphs: GraphsByCount, n_bodies: int | None
) -> Iterator[Partition]:
    """Yield the refined partitions of the sample that have ``n_bodies``, or any number if None."""
    sample = graphs[min(graphs)][0].sample
    if len(sample) < MIN_POINTS_PER_BODY:
        return
    X = features.X[sample]
    initializations = [graph.cluster_sample(count) for count in graphs for graph in graphs[count]]
    # Spectral clustering misses bodies that have few points; agglomerative clustering does not.
    displacements = as_matrix(tracks[:, sample] - tracks[0, sample]).T
    for rows in (displacements, normalize_rows(X.T[:_N_OVERLAP_FEATURES]).T):
        initializations += _cluster_by_ward_linkage(rows, list(graphs))
    candidates = _refine_and_merge(Mixture(X), initializations, n_bodies or 1)
    overlap_mixture = Mixture(X[:, :_N_OVERLAP_FEATURES])
    for count in [n_bodies] if n_bodies else sorted(graphs):
        if selected := candidates.get(count):
            labelings = [labels for labels, _ in selected]
            ratios = np.array([g.compute_cut_ratios(labelings, count) for g in graphs[count]]).T
            for (labels, log_likelihood), row in zip(selected, ratios, strict=True):
                overlap = compute_overlap(overlap_mixture.compute_log_densities(labels), labels)
                yield Partition(
                    labels, log_likelihood, overlap, row.min(), graphs[count][row.argmin()]
                )


def compute_overlap(log_densities: Floats, labels: Ints) -> float:
    """Return the negative log posterior of ``labels``, under tempered (n_bodies, N) densities.

    It ranges from 0 for disjoint bodies to N times the entropy of ``labels`` for identical ones.
    """
    joint = np.bincount(labels)[:, None] * np.exp(
        (log_densities - log_densities.max(axis=0)) / _TEMPERATURE
    )
    return float(-np.log(joint[labels, np.arange(len(labels))] / joint.sum(axis=0)).sum())


def _cluster_by_ward_linkage(rows: Floats, cluster_counts: list[int]) -> list[Ints]:
    linkage_matrix = hierarchy.ward(rows)
    return [
        hierarchy.fcluster(linkage_matrix, count, "maxclust").astype(np.int64) - 1
        for count in cluster_counts
    ]


def _refine_and_merge(
    mixture: Mixture, initializations: list[Ints], min_bodies: int
) -> dict[int, list[tuple[Ints, float]]]:
    """Refine ``initializations``, then each pairwise merge of the best results at each count.

    Return the distinct labels with their log-likelihoods, keyed by the number of bodies.
    """
    results: defaultdict[int, dict[bytes, tuple[Ints, float]]] = defaultdict(dict)

    def add_refined_partition(initial_labels: Ints) -> None:
        labels, log_likelihood = mixture.refine_labels(relabel_by_first_appearance(initial_labels))
        if log_likelihood > -math.inf:
            results[int(labels.max()) + 1][labels.tobytes()] = labels, log_likelihood

    for labels in initializations:
        add_refined_partition(labels)
    for count in range(max(results, default=0), min_bodies, -1):
        for labels, _ in nlargest(_N_MERGED_PARTITIONS, results[count].values(), itemgetter(1)):
            for a, b in combinations(range(count), 2):
                add_refined_partition(np.where(labels == a, b, labels))
    return {count: list(distinct.values()) for count, distinct in results.items()}
