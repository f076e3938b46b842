"""Bucak and Gunsel's background and scene-change detectors, in plain NumPy.

The notation is that of lessons 10 to 12. The functions do not validate input, and each names its
optimized equivalent. Both use the incremental NMF of ``sparsekit.nmf.reference``.
"""

from collections.abc import Iterator

import numpy as np

from sparsekit.nmf.reference import incremental_nmf


def inmf_backgrounds(frames: np.ndarray, rank: int, eta: float) -> Iterator[np.ndarray]:
    """Yield each frame's background W h. The residual is the foreground.

    Parameters
    ----------
    frames : array (F, H, W) or (F, H, W, 3)
        From a fixed camera.
    rank : int
        The number of components.
    eta : float
        The forgetting factor: a stopped object is absorbed in about 1 / eta frames.

    Yields
    ------
    array
        The background, in a frame's shape.

    See Also
    --------
    sparsekit.video.BackgroundModel : Adds a residual model and mask smoothing.

    References
    ----------
    Bucak, Gunsel and Gursoy, incremental NMF for dynamic background modelling, 2007. Lesson 11
    derives it.

    Examples
    --------
    >>> frames = np.ones((9, 4, 4))
    >>> frames[-1, 2, 3] = 3
    >>> *_, background = inmf_backgrounds(frames, rank=1, eta=0.1)
    >>> np.argwhere(np.abs(frames[-1] - background) > 1)
    array([[2, 3]])
    """
    for W, h in incremental_nmf(frames.reshape(len(frames), -1).astype(float), rank, eta):
        yield (W @ h).reshape(frames[0].shape)


def inmf_scene_changes(frames: np.ndarray, rank: int, eta: float, threshold: float) -> np.ndarray:
    """Return the frames at which the reconstruction error of the DC images increases sharply.

    Parameters
    ----------
    frames : array (F, H, W) or (F, H, W, 3)
        The video. A frame's DC image holds the means of its 8 by 8 blocks.
    rank : int
        The number of components.
    eta : float
        The forgetting factor.
    threshold : float
        The minimum increase of the RMS error, in grey levels. The paper's value is not known.

    Returns
    -------
    int array
        The first frame of each run of such increases.

    See Also
    --------
    sparsekit.video.detect_shots : Finds gradual transitions too, with no threshold to choose.

    References
    ----------
    Bucak and Gunsel, video content representation by incremental NMF, ICIP 2007. Lesson 12
    derives it.

    Examples
    --------
    >>> shots = 255 * np.array([np.tri(32), 1 - np.tri(32)])
    >>> inmf_scene_changes(shots.repeat(10, axis=0), rank=1, eta=0.1, threshold=10)
    array([10])
    """
    F = len(frames)
    rows, columns = frames.shape[1] // 8, frames.shape[2] // 8
    blocks = frames[:, : 8 * rows, : 8 * columns].reshape(F, rows, 8, columns, 8, -1)
    Y = blocks.mean(axis=(2, 4)).reshape(F, -1) + 1  # a zero vector cannot be normalized
    reconstructions = np.array([W @ h for W, h in incremental_nmf(Y, rank, eta)])
    errors = np.sqrt(np.mean((Y - reconstructions) ** 2, axis=1))
    is_jump = np.diff(errors, prepend=errors[0]) > threshold
    return np.flatnonzero(is_jump & ~np.roll(is_jump, 1))
