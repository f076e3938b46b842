"""Real-space renormalization of the Potts prior."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_number, as_numeric, require_finite

MAX_STEPS = 64


def renormalize(coupling: float, n_labels: int, n_steps: int = 1) -> float:
    """Compute the effective Potts coupling after half of the pixels are summed out.

    This is the Migdal-Kadanoff recursion. One step is
    ``K' = 2 ln((e^2K + q - 1) / (2 e^K + q - 2))``: the logarithm is exact for a path of two
    bonds, and the 2 counts the two such paths that join diagonal neighbours.

    Parameters
    ----------
    coupling : float, at least 0
        The fine coupling K.
    n_labels : int, at least 2
        The number of labels, q.
    n_steps : int from 0 to 64
        Each halves the number of pixels.

    Returns
    -------
    float
        The coarse coupling.

    References
    ----------
    Tanaka, Kataoka, Yasuda and Ohzeki, J. Phys. Soc. Jpn. 84, 045001, 2015. Lesson 08.

    Examples
    --------
    >>> round(renormalize(1.0, 8), 3), round(renormalize(3.0, 8), 3)
    (0.459, 4.37)
    """
    k, q, n_steps = _check_arguments(coupling, n_labels, n_steps)
    for _ in range(n_steps):
        v = math.exp(-k)
        k = max(2 * (k + math.log((1 + (q - 1) * v * v) / (2 + (q - 2) * v))), 0.0)
    return k


def inverse_renormalize(coupling: float, n_labels: int, n_steps: int = 1) -> float:
    """Compute the fine coupling that ``renormalize`` maps to this coarse coupling.

    One step is ``e^K = t + sqrt((t - 1)(t + q - 1))`` with ``t = e^(K'/2)``. Each about halves
    the distance to the map's fixed point, so many steps converge to it from any input.

    Parameters
    ----------
    coupling : float, at least 0
        The coarse coupling K'.
    n_labels, n_steps : int
        As for ``renormalize``.

    Returns
    -------
    float
        The fine coupling.

    Examples
    --------
    >>> round(inverse_renormalize(0.5, 8, n_steps=8), 3), round(inverse_renormalize(3, 8, 8), 3)
    (1.834, 1.844)
    """
    k, q, n_steps = _check_arguments(coupling, n_labels, n_steps)
    for _ in range(n_steps):
        k = k / 2 + math.log1p(math.sqrt(-math.expm1(-k / 2) * (1 + (q - 1) * math.exp(-k / 2))))
    return k


def coarse_grain(image: ArrayLike, n_steps: int) -> Floats:
    """Subsample an image to the lattice of n renormalization steps, with stride ``2^(n/2)``.

    Pixels are not averaged, since averaging would reduce the noise variance to be estimated.

    Parameters
    ----------
    image : array (H, W) or (H, W, C)
        The image.
    n_steps : even int from 0 to 64
        An odd number would leave a diagonal lattice.

    Returns
    -------
    float array
        The remaining pixels, with their channels.

    Examples
    --------
    >>> coarse_grain(np.zeros((321, 481, 3)), 8).shape
    (20, 30, 3)
    """
    pixels = as_numeric(image, "image", ndim=(2, 3))
    require_finite(pixels, "image")
    if as_count(n_steps, "n_steps", 0, MAX_STEPS) % 2:
        raise ValueError(f"n_steps must be even; got n_steps={n_steps}")
    subsampled = subsample(np.atleast_3d(pixels), 2 ** (int(n_steps) // 2))
    return subsampled.reshape(subsampled.shape[: pixels.ndim]).astype(np.float64)


def subsample(pixels: NDArray[Any], stride: int) -> NDArray[Any]:
    """Return a view of the centre pixel of each ``stride``-sized block. Channels are last."""
    return pixels[tuple(slice(min(stride, n) // 2, None, stride) for n in pixels.shape[:-1])]


def _check_arguments(coupling: float, n_labels: int, n_steps: int) -> tuple[float, int, int]:
    return (
        as_number(coupling, "coupling", 0, 1e200),
        as_count(n_labels, "n_labels", 2),
        as_count(n_steps, "n_steps", 0, MAX_STEPS),
    )
