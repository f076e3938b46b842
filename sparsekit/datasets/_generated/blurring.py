"""Synthetic motion blur kernels, and blurring with additive noise."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, signal

from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import (
    as_blur_kernel,
    as_count,
    as_generator,
    as_number,
    split_image,
)

_SAMPLES_PER_PIXEL = 40  # trajectory samples per pixel of kernel width
_ANTIALIASING_SIGMA = 0.45


def make_shake_kernel(size: int = 15, *, random_state: Seed = None) -> Floats:
    """Generate a motion blur kernel from a smooth random camera trajectory.

    Parameters
    ----------
    size : int
        The height and width of the kernel, in pixels.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    array (size, size)
        The kernel, normalized to sum 1.

    Examples
    --------
    >>> kernel = make_shake_kernel(9, random_state=0)
    >>> kernel.shape, float(kernel.sum().round(9))
    ((9, 9), 1.0)
    """
    size = as_count(size, "size", high=1001)
    white_noise = as_generator(random_state).standard_normal((2, _SAMPLES_PER_PIXEL * size))
    trajectory = ndimage.gaussian_filter1d(white_noise, 2.5 * size, axis=1).cumsum(axis=1)
    trajectory -= trajectory.mean(axis=1, keepdims=True)  # a centred kernel causes no shift
    trajectory *= max(size / 2 - 1, 0.25) / np.abs(trajectory).max()
    bin_edges = np.arange(size + 1) - size / 2
    histogram = np.histogram2d(trajectory[0], trajectory[1], bins=(bin_edges, bin_edges))[0]
    kernel: Floats = ndimage.gaussian_filter(histogram, _ANTIALIASING_SIGMA, mode="constant")
    return kernel / float(kernel.sum())


def blur_image(
    image: ArrayLike, kernel: ArrayLike, *, sigma: float = 0.0, random_state: Seed = None
) -> tuple[Floats, Floats]:
    """Convolve an image with ``kernel``, add noise, and return ``(blurred, sharp)``.

    The convolution mode is "valid": as in a real photograph, border pixels depend on the scene
    outside the frame, and no boundary condition holds. ``sharp`` is cropped to match.

    Parameters
    ----------
    image : array (H, W) or (H, W, C)
        The sharp image. An alpha channel is cropped but not blurred.
    kernel : array (h, w)
        Normalized to sum 1; its centre is at ``(h // 2, w // 2)``.
    sigma : float
        Standard deviation of the Gaussian noise, in the image's intensity units.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    blurred : array
        The degraded image, with H - h + 1 rows and W - w + 1 columns.
    sharp : array
        The corresponding crop of ``image``.

    Examples
    --------
    >>> blur_image([[0, 0, 3, 0, 0]], [[1, 1, 1]])[0].round(9)
    array([[1., 1., 1.]])
    """
    color, alpha = split_image(image)
    weights = as_blur_kernel(kernel, color.shape)
    blurred = signal.fftconvolve(color.astype(float), weights[..., None], "valid", axes=(0, 1))
    blurred += as_generator(random_state).normal(0, as_number(sigma, "sigma", 0), blurred.shape)
    top, left = ((side - 1) // 2 for side in weights.shape)
    crop = np.s_[top : top + blurred.shape[0], left : left + blurred.shape[1]]
    shape = blurred.shape[:2] + np.shape(image)[2:]
    return (
        np.dstack([blurred, alpha[crop]]).reshape(shape),
        np.dstack([color[crop], alpha[crop]]).astype(float).reshape(shape),
    )
