"""Spatial and temporal factorization, in plain NumPy.

These reference implementations use the notation of lesson 14. Tracks have the shape (F, N, 2). The
functions do not validate input, and each names its optimized equivalent.
"""

import numpy as np
from sklearn.cluster import KMeans


def spatial_affinity(tracks: np.ndarray, rank: int) -> np.ndarray:
    """Compute the shape interaction matrix, which is zero between independently moving points.

    Parameters
    ----------
    tracks : array (F, N, 2)
        Each point's position in each frame.
    rank : int
        The rank of the correspondence matrix: up to 4 for each body.

    Returns
    -------
    array (N, N)
        The absolute value of V V', where V holds the leading right singular vectors.

    See Also
    --------
    sparsekit.motion.point_clustering : Uses a normalized power of this matrix; selects the rank.

    References
    ----------
    Costeira and Kanade, International Journal of Computer Vision 29, 1998. Lesson 14 derives it.

    Examples
    --------
    >>> one, other = np.random.default_rng(0).normal(size=(2, 5, 2))
    >>> spatial_affinity(np.stack([one, other, 2 * one], axis=1), rank=2).round(2)[0]
    array([0.2, 0. , 0.4])
    """
    Y = np.vstack([frame.T for frame in tracks])  # 2F rows, one column per point
    V = np.linalg.svd(Y, full_matrices=False).Vh[:rank].T
    return np.abs(V @ V.T)


def temporal_affinity(tracks: np.ndarray, rank: int) -> np.ndarray:
    """Compute the temporal affinity, which is zero between frames that show different shapes.

    Parameters
    ----------
    tracks : array (F, N, 2)
        Each point's position in each frame.
    rank : int
        The rank of the matrix of concatenated x and y coordinates: up to 6 for each shape.

    Returns
    -------
    array (F, F)
        The absolute value of U U', where U holds the leading left singular vectors.

    See Also
    --------
    sparsekit.motion.frame_clustering : Uses the span of a frame's rows, and selects the rank.

    References
    ----------
    Zelnik-Manor and Irani, ECCV 2004. Lesson 14 derives it.

    Examples
    --------
    >>> one, other = np.random.default_rng(0).normal(size=(2, 5, 2))
    >>> temporal_affinity(np.array([one, other, 2 * one + 7]), rank=2).round(2)[0]
    array([0.2, 0. , 0.4])
    """
    Y = np.array([(frame - frame.mean(axis=0)).T.ravel() for frame in tracks])  # one row per frame
    U = np.linalg.svd(Y, full_matrices=False).U[:, :rank]
    return np.abs(U @ U.T)


def plane_affinity(tracks: np.ndarray, rank: int) -> np.ndarray:
    """Compute the subspace affinity of frames, which is invariant to affine maps of the image.

    Parameters
    ----------
    tracks : array (F, N, 2)
        Each point's position in each frame.
    rank : int
        The rank of the centred correspondence matrix: up to 3 for each shape.

    Returns
    -------
    array (F, F)
        From 0 for orthogonal subspaces to 1 for the same plane.

    See Also
    --------
    sparsekit.motion.frame_clustering : This affinity, for long sequences and missing data.

    References
    ----------
    Our variant of Zelnik-Manor and Irani, ECCV 2004. Lesson 14 derives it.

    Examples
    --------
    >>> one, other = np.random.default_rng(0).normal(size=(2, 9, 2))
    >>> plane_affinity(np.array([one, other, one @ [[0, 2], [1, 1]]]), rank=4).round(2)[0]
    array([1., 0., 1.])
    """

    def orthonormalize(rows: np.ndarray) -> np.ndarray:
        return np.linalg.qr(rows.T).Q.T

    Y = np.vstack([orthonormalize((frame - frame.mean(axis=0)).T) for frame in tracks])
    U = np.linalg.svd(Y, full_matrices=False).U[:, :rank]
    blocks = [orthonormalize(pair) for pair in np.split(U, len(tracks))]
    overlap = np.array([[np.sum((Bf @ Bg.T) ** 2) / 2 for Bg in blocks] for Bf in blocks])
    return overlap**2  # equation (3)


def spectral_clusters(C: np.ndarray, n_clusters: int) -> np.ndarray:
    """Cluster an affinity matrix by k-means on the leading eigenvectors of its random-walk matrix.

    Parameters
    ----------
    C : array (n, n)
        A symmetric, non-negative affinity.
    n_clusters : int
        The number of clusters.

    Returns
    -------
    int array (n,)
        Each item's cluster.

    See Also
    --------
    sparsekit.motion.cluster_frames : Clusters tracks, and estimates the number of clusters.

    References
    ----------
    Shi and Malik, IEEE Transactions on PAMI 22, 2000. Lesson 14 derives it.

    Examples
    --------
    >>> labels = spectral_clusters(np.tile(np.eye(2), (2, 2)), 2)
    >>> (labels == labels[0]).tolist()
    [True, False, True, False]
    """
    sqrt_degree = np.sqrt(C.sum(axis=1, keepdims=True))
    _, vectors = np.linalg.eigh(
        C / sqrt_degree / sqrt_degree.T
    )  # a symmetric form of the random-walk matrix
    embedding = vectors[:, -n_clusters:] / sqrt_degree
    return KMeans(n_clusters, n_init=4, random_state=0).fit_predict(embedding)
