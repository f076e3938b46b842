"""Multiplicative NMF, its incremental form and competitive INMF, as published and in plain NumPy.

The notation is that of lesson 10: a sample y is W h, with components in the columns of W. The
functions do not validate input, and each names its optimized equivalent.
"""

from collections.abc import Iterator

import numpy as np


def multiplicative_nmf(
    Y: np.ndarray, rank: int, n_steps: int = 200
) -> tuple[np.ndarray, np.ndarray]:
    """Minimize |Y - W H|^2 by Lee and Seung's multiplicative updates, from random factors.

    Parameters
    ----------
    Y : array (n, m)
        Non-negative samples, in columns.
    rank : int
        The number of components.
    n_steps : int
        Updates of each factor.

    Returns
    -------
    W : array (n, rank)
        The components.
    H : array (rank, m)
        The codes.

    See Also
    --------
    sparsekit.nmf.NMF : This as ``method="multiplicative"``, and the faster HALS.

    References
    ----------
    Lee and Seung, NIPS 2000. Lesson 10 derives it.

    Examples
    --------
    >>> W, H = multiplicative_nmf(np.outer([1.0, 2], [3, 4]), rank=1)
    >>> (W @ H).round(6)
    array([[3., 4.],
           [6., 8.]])
    """
    rng = np.random.default_rng(0)
    W, H = rng.random((len(Y), rank)), rng.random((rank, Y.shape[1]))
    for _ in range(n_steps):
        H *= W.T @ Y / (W.T @ W @ H + 1e-12)
        W *= Y @ H.T / (W @ (H @ H.T) + 1e-12)
    return W, H


def kl_nmf(Y: np.ndarray, rank: int, n_steps: int = 200) -> tuple[np.ndarray, np.ndarray]:
    """Minimize the KL divergence of Y from W H by multiplicative updates, from random factors.

    Parameters
    ----------
    Y : array (n, m)
        Counts, with a sample in each column.
    rank : int
        The number of components.
    n_steps : int
        Updates of each factor.

    Returns
    -------
    W : array (n, rank)
        The components, each of sum 1.
    H : array (rank, m)
        The codes.

    See Also
    --------
    sparsekit.nmf.NMF : With ``beta_loss="kullback-leibler"``, it visits only the non-zeros.

    References
    ----------
    Lee and Seung, Nature 401, 1999. Lesson 13b derives it.

    Examples
    --------
    >>> W, H = kl_nmf(np.outer([1.0, 3], [2, 5]), rank=1)
    >>> W.round(6).ravel(), H.round(6).ravel()
    (array([0.25, 0.75]), array([ 8., 20.]))
    """
    rng = np.random.default_rng(0)
    W, H = rng.random((len(Y), rank)), rng.random((rank, Y.shape[1]))
    for _ in range(n_steps):
        W *= Y / (W @ H + 1e-12) @ H.T / H.sum(axis=1)
        H *= W.T @ (Y / (W @ H + 1e-12)) / W.sum(axis=0)[:, None]  # equation (3)
    return W / W.sum(axis=0), H * W.sum(axis=0)[:, None]


def incremental_update(
    y: np.ndarray, W: np.ndarray, h: np.ndarray, S_yh: np.ndarray, S_hh: np.ndarray, eta: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Update W, h, S_yh and S_hh with one sample, by multiplicative updates.

    Parameters
    ----------
    y : array (n,)
        The new sample.
    W, h : array (n, r), array (r,)
        The current components, and a positive initial code.
    S_yh, S_hh : array (n, r), array (r, r)
        The sufficient statistics: running means of y h' and h h'.
    eta : float
        The weight of the new sample in those means.

    Returns
    -------
    tuple of array
        W, h, S_yh and S_hh, after the sample's error has converged.

    See Also
    --------
    sparsekit.nmf.IncrementalNMF : This as ``method="multiplicative"``, and the faster HALS.

    References
    ----------
    Bucak and Gunsel, Pattern Recognition 42, 2009. Lesson 10 derives it.

    Examples
    --------
    >>> W, one = np.ones((2, 1)), np.ones((1, 1))
    >>> W, h, _, _ = incremental_update(np.array([1.0, 3]), W, one[0], W, one, eta=1)
    >>> (W @ h).round(6)
    array([1., 3.])
    """
    error = np.inf
    while True:
        h = h * (W.T @ y) / (W.T @ W @ h + 1e-12)
        new_yh = S_yh + eta * (np.outer(y, h) - S_yh)  # equation (3)
        new_hh = S_hh + eta * (np.outer(h, h) - S_hh)
        W = W * new_yh / (W @ new_hh + 1e-12)
        previous_error = error
        error = np.sum((y - W @ h) ** 2)
        if error >= (1 - 1e-4) * previous_error:
            return W, h, new_yh, new_hh  # the statistics include the sample only once


def incremental_nmf(
    samples: np.ndarray, rank: int, eta: float, n_start: int = 4
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Initialize by batch NMF of the first samples, then yield W and h after each sample.

    Parameters
    ----------
    samples : array (m, n)
        Non-negative samples, in rows and in order.
    rank : int
        The number of components.
    eta : float
        The forgetting factor: the effective window is about 1 / eta samples.
    n_start : int
        The number of samples for the batch initialization.

    Yields
    ------
    W : array (n, rank)
        The components, after learning the sample.
    h : array (rank,)
        The sample's code.

    See Also
    --------
    sparsekit.nmf.IncrementalNMF : Compiled, and needs no batch initialization.

    References
    ----------
    Bucak and Gunsel, Pattern Recognition 42, 2009. Lesson 10 derives it.

    Examples
    --------
    >>> *_, (W, h) = incremental_nmf(np.outer([1.0, 2, 3, 4, 5], [1, 2]), rank=1, eta=0.1)
    >>> (W @ h).round(6)
    array([ 5., 10.])
    """
    Y = samples[:n_start].T
    W, H = multiplicative_nmf(Y, rank)
    S_yh, S_hh = Y @ H.T / n_start, H @ H.T / n_start
    for y in samples:
        # Multiplicative updates cannot change a zero, so initialize h with the mean code.
        W, h, S_yh, S_hh = incremental_update(y, W, H.mean(axis=1), S_yh, S_hh, eta)
        yield W, h


def competitive_inmf(samples: np.ndarray, max_error: float, max_distance: float = 0.5) -> list[int]:
    """Cluster a stream, adding a cluster and a component for each sample that matches none.

    The paper updates only the four components with the largest codes, to save time; this updates
    them all.

    Parameters
    ----------
    samples : array (m, n)
        Non-negative samples, in rows and in order. None is all zeros.
    max_error : float
        The threshold on the relative reconstruction error.
    max_distance : float
        The threshold on the Chebyshev distance from a normalized code to its cluster's centroid.

    Returns
    -------
    list of int
        Each sample's cluster.

    See Also
    --------
    sparsekit.nmf.CompetitiveNMF : Compiled; ``max_error`` selects this algorithm.

    References
    ----------
    Bucak and Gunsel, online video scene clustering by competitive incremental NMF. Lesson 12
    describes it.

    Examples
    --------
    >>> competitive_inmf(np.array([[9.0, 1], [8, 1], [1, 9], [9, 1]]), max_error=0.2)
    [0, 0, 1, 0]
    """
    W = S_yh = np.zeros((samples.shape[1], 0))
    S_hh, centres = np.zeros((0, 0)), np.zeros((0, 0))
    labels: list[int] = []
    for t, y in enumerate(samples / np.linalg.norm(samples, axis=1, keepdims=True), start=1):
        h = np.ones(len(S_hh))
        Q = W.T @ W
        b = W.T @ y
        for _ in range(100):  # solve for the code, with W fixed
            h = h * b / (Q @ h + 1e-12)
        distances = np.abs(centres - h / (h.sum() + 1e-12)).max(axis=1, initial=0)
        if np.linalg.norm(y - W @ h) > max_error or distances.min() > max_distance:
            W = np.column_stack([W, y])
            S_yh = np.pad(S_yh, [(0, 0), (0, 1)])
            S_hh = np.pad(S_hh, (0, 1))
            centres = np.pad(centres, (0, 1))
            h = np.append(np.zeros_like(h), 1)
            labels.append(len(h) - 1)
        else:
            labels.append(int(distances.argmin()))
        centres[labels[-1]] += (h / h.sum() - centres[labels[-1]]) / labels.count(labels[-1])
        W, h, S_yh, S_hh = incremental_update(y, W, h, S_yh, S_hh, eta=1 / t)  # no forgetting
    return labels
