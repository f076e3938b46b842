"""Spatial factorization: motion segmentation of point trajectories."""

from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_generator, as_option
from sparsekit.motion._completion import impute_missing
from sparsekit.motion._segmentation.mixture import MIN_POINTS_PER_BODY
from sparsekit.motion._segmentation.model_selection import select_best_labels
from sparsekit.motion._spectral import (
    AffinityGraph,
    Clustering,
    relabel_by_first_appearance,
    sample_by_leverage,
)
from sparsekit.motion._tracks import (
    RANK_RTOL,
    as_matrix,
    compute_leading_svd,
    find_rank_by_gap,
    normalize_tracks,
)

_SAMPLE_SIZE = 400
_MIN_SAMPLES_PER_BODY = 20
_MAX_BODIES = 6
_RANK_PER_BODY = 4  # of a rigid body under an affine camera
_RANK_STEPS = {2: 1, 3: 2}  # by number of bodies; otherwise _RANK_PER_BODY
_METHODS = "shape_interaction", "costeira_kanade"


def cluster_points(
    tracks: ArrayLike,
    n_clusters: int | None = None,
    *,
    rank: int | None = None,
    method: str = "shape_interaction",
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Ints:
    """Segment motion by spectral clustering over several ranks, refined by a Student's t mixture.

    The default extends the robust shape interaction matrix of Ji, Salzmann and Li with hard EM and
    selection by penalized likelihood. ``method="costeira_kanade"`` clusters Costeira and Kanade's
    published matrix, which ``reference.spatial_affinity`` returns.

    With ``V_i`` the i-th row of the leading ``rank`` right singular vectors of Y, ``V_i . V_j`` is
    0 for points on independently moving bodies. The affinity is ``max(cos(V_i, V_j), 0)^8``. Each
    spectral or Ward-linkage partition initializes a mixture with one component per body. The
    selected partition maximizes the leave-one-out log-likelihood minus a penalty that grows with
    the overlap of its bodies and with its normalised cut.

    Parameters
    ----------
    tracks : (F, N, 2) array, NaN where a point is missing
        In any unit and from any origin. A body needs at least 6 points.
    n_clusters : int, optional
        By default the number, up to 6, with the highest score. Pass it if it is known.
    rank : int, optional
        Of the affinity. By default ranks from ``n_clusters + 1`` to ``4 * n_clusters`` are tried.
    method : "shape_interaction" or "costeira_kanade"
        ``"costeira_kanade"`` clusters ``|V_i . V_j|`` at rank 4 per body, with no refinement. It
        estimates ``n_clusters`` by the largest eigengap.
    random_state : seed
        Seed for the sample that is clustered when there are over 400 points.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    (N,) int array
        Body labels, numbered in order of first appearance.

    References
    ----------
    Costeira and Kanade, IJCV 29, 1998. Ji, Salzmann and Li, ICCV 2015. Taught in lesson 14.

    Examples
    --------
    >>> from sparsekit import datasets, metrics
    >>> tracks, bodies, _ = datasets.make_body_tracks([1, 1, 1], random_state=0)
    >>> metrics.clustering_error(bodies, cluster_points(tracks))
    0.0
    """
    labels, _ = _segment_motion(tracks, n_clusters, rank, method, random_state, max_memory)
    return relabel_by_first_appearance(labels)


def point_clustering(
    tracks: ArrayLike,
    n_clusters: int | None = None,
    *,
    rank: int | None = None,
    method: str = "shape_interaction",
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Clustering:
    """Run ``cluster_points``, and return the rank, affinity and spectrum with the labels.

    Parameters
    ----------
    tracks, n_clusters, rank, method, random_state, max_memory
        As in ``cluster_points``.

    Returns
    -------
    Clustering
        The labels and the affinity graph in which they have the lowest cut ratio.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> point_clustering(datasets.make_body_tracks([1, 1], random_state=0)[0]).n_clusters
    2
    """
    labels, graph = _segment_motion(tracks, n_clusters, rank, method, random_state, max_memory)
    return graph.make_result(labels)


def _segment_motion(
    tracks: ArrayLike,
    n_clusters: int | None,
    rank: int | None,
    method: str,
    random_state: Seed,
    max_memory: float,
) -> tuple[Ints, AffinityGraph]:
    use_costeira_kanade = as_option(method, "method", _METHODS) == "costeira_kanade"
    tracks = normalize_tracks(impute_missing(tracks, max_memory))
    n_bodies = (
        None if n_clusters is None else as_count(n_clusters, "n_clusters", high=tracks.shape[1])
    )
    graphs = build_graphs(tracks, n_bodies, rank, use_costeira_kanade, random_state)
    if use_costeira_kanade:
        n_bodies = max(graphs, key=lambda n_bodies: graphs[n_bodies][0].get_eigengap(n_bodies))
        graph = graphs[n_bodies][0]
        return graph.extend_labels(graph.cluster_sample(n_bodies)), graph
    return select_best_labels(tracks, graphs, n_bodies)


def build_graphs(
    tracks: Floats,
    n_bodies: int | None,
    rank: int | None,
    use_costeira_kanade: bool,
    random_state: Seed,
) -> dict[int, list[AffinityGraph]]:
    """Build a graph per candidate rank, for each number of bodies in descending order."""
    n_frames, n_points, _ = tracks.shape
    # Centring each frame would mix the bodies' translations; a constant row preserves them.
    Y = np.vstack([as_matrix(tracks), np.full(n_points, np.sqrt(n_frames))])
    max_bodies = max(min(_MAX_BODIES, n_points // MIN_POINTS_PER_BODY), 1)
    if n_bodies and use_costeira_kanade:
        max_bodies = n_bodies
    elif n_bodies:  # merging two of n_bodies + 1 clusters may score higher than a direct partition
        max_bodies = min(n_bodies + 1, n_points)
    rank = None if rank is None else as_count(rank, "rank", high=min(Y.shape))
    _, singular_values, Vt = compute_leading_svd(Y, max(rank or 0, _RANK_PER_BODY * max_bodies) + 1)
    # Deforming bodies exceed the rigid rank; a gap in the singular values gives the total rank.
    gap_rank = (
        0
        if use_costeira_kanade
        else find_rank_by_gap(singular_values, Y.shape, len(Vt) * 2 // 3) or 0
    )
    # Later components are noise.
    max_rank = gap_rank or int((singular_values > RANK_RTOL * singular_values[0]).sum())

    def get_candidate_ranks(n_clusters: int) -> list[int]:
        if rank:
            return [rank]
        rigid_rank = _RANK_PER_BODY * n_clusters
        if use_costeira_kanade:
            return [min(rigid_rank, max_rank)]
        # Each rank costs an eigendecomposition, and high ranks differ little from their neighbours.
        step = 1 if n_clusters == n_bodies else _RANK_STEPS.get(n_clusters, _RANK_PER_BODY)
        ranks = [*range(rigid_rank - step, n_clusters, -step), max(rigid_rank, gap_rank)]
        return sorted({min(r, max_rank) for r in ranks})

    leverage = (Vt[: get_candidate_ranks(max_bodies)[-1]] ** 2).sum(axis=0)
    sample_size = max(_SAMPLE_SIZE, _MIN_SAMPLES_PER_BODY * max_bodies)
    sample = sample_by_leverage(leverage, sample_size, as_generator(random_state))

    @cache
    def build_graph(r: int) -> AffinityGraph:
        V = Vt[:r].T
        affinity = (
            partial(_compute_shape_interaction, V)
            if use_costeira_kanade
            else partial(_compute_cosine_affinity, normalize_rows(V))
        )
        return AffinityGraph(affinity, sample, r, max_bodies, exact=use_costeira_kanade)

    return {
        c: list(map(build_graph, get_candidate_ranks(c)))
        for c in range(max_bodies, (n_bodies or 1) - 1, -1)
    }


def _compute_shape_interaction(V: Floats, points: Ints, other_points: Ints) -> Floats:
    return np.asarray(np.abs(V[points] @ V[other_points].T))


def _compute_cosine_affinity(directions: Floats, points: Ints, other_points: Ints) -> Floats:
    affinity: Floats = directions[points] @ directions[other_points].T
    np.maximum(affinity, 0, out=affinity)
    for _ in range(3):  # the 8th power, in place
        np.square(affinity, out=affinity)
    return affinity
