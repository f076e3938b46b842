"""Temporal factorization: clustering of frames by shape."""

from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_generator, as_option
from sparsekit.motion._completion import OUTLIER_FRACTION, remove_outliers
from sparsekit.motion._spectral import (
    MAX_CLUSTERS,
    AffinityGraph,
    Clustering,
    sample_by_leverage,
)
from sparsekit.motion._tracks import (
    RANK_RTOL,
    compute_leading_svd,
    estimate_rank,
    find_rank_by_gap,
    normalize_tracks,
)

_SAMPLE_SIZE = 300
_MIN_SAMPLES_PER_CLUSTER = 10
_TRACKER_ERROR = 0.001  # relative to the object's size; smaller shape changes are ignored
# Dividing a random walk into c segments divides its residual by c. Shapes must reduce it faster.
_DRIFT_EXPONENT = 1.5
_RANK_PER_SHAPE = {"planes": 3, "side_by_side": 6}


def cluster_frames(
    tracks: ArrayLike,
    n_clusters: int | None = None,
    *,
    rank: int | None = None,
    method: str = "planes",
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Ints:
    """Cluster frames by shape, by spectral clustering of an affine-invariant subspace affinity.

    A frame's two centred rows span a plane. With ``B_f`` an orthonormal basis of that plane in
    the leading ``rank`` singular vectors, the affinity ``(|B_f B_g'|^2 / 2)^2`` is near 0 between
    different shapes. ``reference.temporal_affinity`` gives Zelnik-Manor and Irani's affinity.

    Parameters
    ----------
    tracks : (F, N, 2) array, NaN where a point is missing
        In any unit and from any origin. N should be well above 3 per shape. Isolated outliers,
        such as detector errors, are first replaced by imputed values.
    n_clusters : int, optional
        By default estimated, from 1 to 8: by the largest eigengap if the noise is white, and
        otherwise by a residual that is penalized for tracker drift. Pass it if it is known.
    rank : int, optional
        Too low a rank clusters by pose, and too high a rank by noise. By default 3 per shape,
        excluding components below the noise threshold.
    method : "planes" or "side_by_side"
        ``"side_by_side"`` concatenates a frame's x and y rows, and is not rotation-invariant.
    random_state : seed
        Seed for the sample that is clustered when there are over 300 frames.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    (F,) int array
        Shape labels, numbered in order of first appearance.

    References
    ----------
    Zelnik-Manor and Irani, ECCV 2004; ``"planes"`` is our variant. Taught in lesson 14.

    Examples
    --------
    >>> from sparsekit import datasets, metrics
    >>> tracks, shapes = datasets.make_shape_tracks(4, random_state=0)
    >>> metrics.clustering_error(shapes, cluster_frames(tracks))
    0.0
    """
    return frame_clustering(
        tracks,
        n_clusters,
        rank=rank,
        method=method,
        random_state=random_state,
        max_memory=max_memory,
    ).labels


def frame_clustering(
    tracks: ArrayLike,
    n_clusters: int | None = None,
    *,
    rank: int | None = None,
    method: str = "planes",
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Clustering:
    """Run ``cluster_frames``, and return the rank, affinity and spectrum with the labels.

    Parameters
    ----------
    tracks, n_clusters, rank, method, random_state, max_memory
        As in ``cluster_frames``.

    Returns
    -------
    Clustering
        The labels and the affinity graph that produced them.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> frame_clustering(datasets.make_shape_tracks(2, random_state=0)[0]).affinity.shape
    (120, 120)
    """
    rank_per_shape = _RANK_PER_SHAPE[as_option(method, "method", _RANK_PER_SHAPE)]
    rows = _make_frame_rows(remove_outliers(tracks, max_memory), method)
    n_frames, rows_per_frame, _ = rows.shape
    Y = rows.reshape(n_frames * rows_per_frame, -1)
    max_clusters = max(min(MAX_CLUSTERS, min(Y.shape) // rank_per_shape - 1), 1)
    cluster_counts = list(range(1, max_clusters + 1))
    if n_clusters is not None:
        cluster_counts = [as_count(n_clusters, "n_clusters", high=n_frames)]
    if rank is not None:
        rank = as_count(rank, "rank", rows_per_frame, min(Y.shape))
    U, singular_values, Vt = compute_leading_svd(Y, rank or rank_per_shape * cluster_counts[-1])
    U = U.reshape(n_frames, rows_per_frame, -1)

    if rank is None and n_clusters is None:
        rank = find_rank_by_gap(singular_values, Y.shape, rank_per_shape * cluster_counts[-1])
    # c = 1 is evaluated at the rank for c = 2: at its own rank its eigengap is always large.
    ranks = {
        c: rank or estimate_rank(singular_values, Y.shape, rank_per_shape * max(c, 2))
        for c in cluster_counts
    }
    leverage = (U[..., : max(rows_per_frame, *ranks.values())] ** 2).sum(axis=(1, 2))
    sample_size = max(_SAMPLE_SIZE, _MIN_SAMPLES_PER_CLUSTER * cluster_counts[-1])
    sample = sample_by_leverage(leverage, sample_size, as_generator(random_state))

    @cache
    def build_graph(r: int) -> AffinityGraph:
        return AffinityGraph(
            partial(_compute_subspace_affinity, _orthonormalize(U[..., :r])),
            sample,
            r,
            cluster_counts[-1],
        )

    graphs = {count: build_graph(max(r, rows_per_frame)) for count, r in ranks.items()}
    if rank or n_clusters:
        count = max(cluster_counts, key=lambda c: graphs[c].get_eigengap(c))
    else:
        # Without a singular value gap the tracks may drift, which also produces eigengaps.
        r = max(ranks.values())
        signal = U[sample, :, :r] * singular_values[:r] @ Vt[:r]
        costs = {
            c: c**_DRIFT_EXPONENT
            * _compute_relative_residual(signal, graphs[c].cluster_sample(c), rank_per_shape)
            for c in cluster_counts
        }
        count = min(cluster_counts, key=lambda c: costs[c])
    graph = graphs[count]
    return graph.make_result(graph.extend_labels(graph.cluster_sample(count)))


def _compute_relative_residual(rows: Floats, labels: Ints, rank_per_shape: int) -> float:
    """Return the fraction of the sum of squares left by fitting one rigid shape per cluster."""
    squared_residuals = np.zeros(rows.shape[2])
    for label in np.unique(labels):
        _, singular_values, Vt = compute_leading_svd(np.concatenate(rows[labels == label]))
        squared_residuals += (
            singular_values[rank_per_shape : len(Vt)] ** 2 @ Vt[rank_per_shape:] ** 2
        )
    # Winsorize, so that a few independently moving points do not count as a new shape.
    winsorized = np.minimum(squared_residuals, np.quantile(squared_residuals, 1 - OUTLIER_FRACTION))
    return float(winsorized.sum() / np.vdot(rows, rows)) + _TRACKER_ERROR**2


def _make_frame_rows(tracks: Floats, method: str) -> Floats:
    """Return (F, 2, N) orthonormal row pairs, or (F, 1, 2N) concatenated rows."""
    rows = np.ascontiguousarray(normalize_tracks(tracks).mT)
    rows -= rows.mean(axis=2, keepdims=True)
    variances = np.linalg.eigvalsh(rows @ rows.transpose(0, 2, 1))
    collinear = np.flatnonzero(variances[:, 0] <= RANK_RTOL**2 * variances[:, 1])
    if collinear.size:
        raise ValueError(
            f"tracks must have 3 non-collinear points in every frame; got {collinear.size} frames "
            f"with collinear points, starting at frame {collinear[0]}; drop those frames"
        )
    return _orthonormalize(rows) if method == "planes" else rows.reshape(len(rows), 1, -1)


def _orthonormalize(rows: Floats) -> Floats:
    """Apply Gram-Schmidt to each frame's one or two rows."""
    rows = normalize_rows(rows)
    if rows.shape[1] == 2:
        u, v = rows[:, 0], rows[:, 1]
        rows[:, 1] = normalize_rows(v - u * np.vecdot(u, v)[:, None])
    return rows


def _compute_subspace_affinity(bases: Floats, frames: Ints, other_frames: Ints) -> Floats:
    """Return the square of the mean squared cosine of the principal angles between frames."""
    pairs = [
        (a, b) for a in bases[frames].swapaxes(0, 1) for b in bases[other_frames].swapaxes(0, 1)
    ]
    return np.asarray((sum((a @ b.T) ** 2 for a, b in pairs) / bases.shape[1]) ** 2)
