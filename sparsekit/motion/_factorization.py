"""The correspondence matrix, its factorization into motion and shape, and per-point residuals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_indices
from sparsekit.motion._completion import impute_missing
from sparsekit.motion._tracks import (
    as_matrix,
    as_tracks,
    compute_leading_svd,
    compute_origin_and_scale,
    estimate_rank,
)

_N_IRLS_ITER = 20
_MIN_RESIDUAL = 1e-9


@dataclass(frozen=True)
class Factorization:
    """Motion and shape factors: frame f is about ``motion[f] @ shape + translation[f][:, None]``.

    Attributes
    ----------
    motion : (F, 2, rank) array
    shape : (rank, N) array with orthonormal rows
    translation : (F, 2) array, the centroid of each frame
    singular_values : of the centred matrix, in descending order; for a large matrix, only the
        first ``max(64, rank)``

    Examples
    --------
    >>> factorize([[[0, 0], [2, 0], [1, 3]]], rank=2).translation
    array([[1., 1.]])
    """

    motion: Floats
    shape: Floats
    translation: Floats
    singular_values: Floats

    @property
    def rank(self) -> int:
        return len(self.shape)

    def reconstruct(self) -> Floats:
        """Reconstruct the tracks from the factors.

        Returns
        -------
        (F, N, 2) array
            The least-squares approximation of the tracks at this rank.
        """
        return (self.motion @ self.shape).transpose(0, 2, 1) + self.translation[:, None]


def correspondence_matrix(tracks: ArrayLike) -> Floats:
    """Build the 2F x N measurement matrix Y: one column per point, and x and y rows per frame.

    Parameters
    ----------
    tracks : (F, N, 2) array
        Each point's x and y in each frame, or NaN where it is missing.

    Returns
    -------
    (2F, N) array
        The matrix, with NaN preserved.

    Examples
    --------
    >>> correspondence_matrix([[[1, 10], [2, 20]], [[3, 30], [4, 40]]])
    array([[ 1.,  2.],
           [10., 20.],
           [ 3.,  4.],
           [30., 40.]])
    """
    return as_matrix(as_tracks(tracks)).copy()


def factorize(
    tracks: ArrayLike, rank: int | None = None, *, max_memory: float = DEFAULT_MAX_MEMORY
) -> Factorization:
    """Factorize the centred correspondence matrix into motion and shape, ``Y = M S``, by SVD.

    ``M T`` and ``inv(T) S`` fit equally well for any invertible T, so the shape is determined only
    up to a linear map. A large matrix uses a randomized SVD, which is accurate for components
    above the noise level and approximate for the others.

    Parameters
    ----------
    tracks : (F, N, 2) array
        Each point's x and y in each frame, or NaN where it is missing.
    rank : int, optional
        3 for one rigid body, and up to 3 more for each additional shape. By default, the number of
        singular values above the noise threshold.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    Factorization
        The motion, the shape and the singular values.

    References
    ----------
    Tomasi and Kanade, IJCV 9, 1992. Taught in lesson 14.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> factorize(datasets.make_shape_tracks(2, random_state=0)[0]).rank
    6
    """
    tracks = impute_missing(tracks, max_memory)
    translation = tracks.mean(axis=1)
    Y = as_matrix(tracks - translation[:, None])
    rank = None if rank is None else as_count(rank, "rank", high=min(Y.shape))
    U, singular_values, Vt = compute_leading_svd(Y, rank or 0)
    if rank is None:
        max_rank = min(max(len(singular_values) // 3, 3), len(Vt))
        rank = max(estimate_rank(singular_values, Y.shape, max_rank), 1)
    motion = (U[:, :rank] * singular_values[:rank]).reshape(-1, 2, rank)
    return Factorization(motion, Vt[:rank].copy(), translation, singular_values[: len(Vt)])


def changed_points(
    tracks: ArrayLike,
    labels: ArrayLike,
    *,
    reference: int = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Floats:
    """Compute each point's residual, in each cluster of frames, from the reference shape.

    The reference frames give a 3-D shape S. The frames Y of each cluster are fitted by
    ``min_M sum_i |Y_i - (M S)_i|``. This l2,1 loss is robust: unchanged points determine the pose.

    Parameters
    ----------
    tracks : (F, N, 2) array, NaN where a point is missing
        Most points must be unchanged between shapes.
    labels : (F,) int array
        Each frame's cluster, as from ``cluster_frames``.
    reference : int
        The label of the reference cluster.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    (n_clusters, N) array
        Root mean square distances in the unit of ``tracks``. Row ``reference`` is the noise level.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> tracks, shapes = datasets.make_shape_tracks(2, random_state=0)
    >>> int((changed_points(tracks, shapes)[1] > 2).sum())  # the generator moves 10
    10
    """
    tracks = impute_missing(tracks, max_memory)
    labels = as_indices(labels, "labels", len(tracks), ndim=1)
    if len(labels) != len(tracks):
        raise ValueError(f"labels must have one entry per frame ({len(tracks)}); got {len(labels)}")
    if not np.bincount(labels).all():
        raise ValueError(f"labels must be consecutive integers from 0; got {np.unique(labels)}")
    reference = as_count(reference, "reference", 0, int(labels.max()))
    _, scale = compute_origin_and_scale(tracks)
    centred = (tracks - tracks.mean(axis=1, keepdims=True)) / scale
    Y = as_matrix(centred[labels == reference])
    _, singular_values, Vt = compute_leading_svd(Y)
    # Changed points shift a frame's centroid; the intercept column absorbs that shift.
    S = np.vstack([Vt[: max(estimate_rank(singular_values, Y.shape, 3), 2)], np.ones(Y.shape[1])]).T
    clusters = (as_matrix(centred[labels == k]).T for k in range(labels.max() + 1))
    return scale * np.array([_compute_robust_residuals(S, Y) for Y in clusters])


def _compute_robust_residuals(S: Floats, Y: Floats) -> Floats:
    """Regress ``Y`` on ``S`` under the l2,1 loss by IRLS, and return each point's RMS residual."""
    weights = np.ones((len(S), 1))
    for _ in range(_N_IRLS_ITER):
        fit = S @ (np.linalg.pinv(weights * S) * weights.T @ Y)
        distances = np.sqrt(2 * ((Y - fit) ** 2).mean(axis=1))
        weights = np.maximum(distances, _MIN_RESIDUAL)[:, None] ** -0.5
    return np.asarray(distances)
