"""Blind estimation of the blur kernel, by coarse-to-fine alternating minimization."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from scipy import fft, ndimage

from sparsekit._image.flat_regions import replace_flat_regions
from sparsekit._image.noise import predict_noise
from sparsekit._shared.iteration import copy_signature, get_last, report_progress
from sparsekit._shared.types import Floats, Floats32
from sparsekit._shared.validation import as_count, as_number, split_image
from sparsekit.lp._deblurring.kernel_fit import (
    compute_gradient,
    fit_kernel,
    prune_kernel,
    remove_scene_blur,
)
from sparsekit.lp._deblurring.kernel_score import is_better_than_delta
from sparsekit.lp._deblurring.problem import compute_contrast
from sparsekit.lp._deblurring.splitting import AdmmSettings, iterate_deblurring

# tools/calibrate_blind_deblurring.py evaluates these constants.
_MIN_DEFAULT_SIZE = 35
_ITERATIONS_PER_SCALE = 5
_FINAL_ITERATIONS = 5
_FIRST_LAM = 0.3  # at unit contrast
_LAST_LAM = 0.03
_FINAL_LAM_FACTOR = 0.3  # times noise^1.5
_MIN_FINAL_LAM = 0.01
_MIN_WHITENING_FLOOR = 0.14
_WHITENING_NOISE_FACTOR = 8.0  # times the noise variance
_RHO_OVER_LAM = np.geomspace(1 / 4, 16, _ITERATIONS_PER_SCALE)
_MIN_RELATIVE_NOISE = 0.05  # the texture that the latent image lacks acts as noise
_CONVERGENCE_TOL = 0.1  # total variation distance between consecutive kernels


@dataclass(frozen=True)
class KernelEstimate:
    """One step of ``estimate_kernel_steps``.

    Attributes
    ----------
    kernel : array (n, n)
        Of sum 1, at this step's scale.
    n_iter : int
    converged : bool
        Whether the last entry of ``history`` is below 0.1, at full scale.
    history : array (n_iter,)
        The total variation distance between the kernels before and after each step.
    cartoon : array (h, w)
        The latent image with sparse gradients that the kernel was fitted to, in the input's units.
    scale : float
        The scale of this step's pyramid level, up to 1.

    Examples
    --------
    >>> next(estimate_kernel_steps(np.tri(64), size=9)).kernel.shape
    (3, 3)
    """

    kernel: Floats
    n_iter: int
    converged: bool
    history: Floats
    cartoon: Floats
    scale: float


def estimate_kernel(
    image: ArrayLike, *, size: int | None = None, p: float = 0.0, progress: bool = False
) -> Floats:
    """Estimate the camera-shake kernel of a blurred image, for ``deconvolve``.

    This is coarse-to-fine alternating minimization. One step estimates a latent image x with a
    strong penalty ``sum |D x|^p``, by GST. The other fits the kernel to the gradients of x by least
    squares. The result is compared with the delta kernel by the likelihood of the image under
    each, and the delta kernel is returned unless the estimate is better.

    Parameters
    ----------
    image : array (H, W), (H, W, 3) or (H, W, 4), on any scale
        A large image is cropped to the region with the strongest edges in all directions.
    size : int, optional
        The side of the kernel, rounded up to an odd number. It should be 1.5 times the extent of
        the blur. By default it is a tenth of the image's shorter side, between 35 and 101.
    p : float in [0, 1]
        The exponent for the latent image; the last five iterations use at least 1/2. Larger values
        bias the result towards the delta kernel.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    array (size, size)
        Non-negative, of sum 1, and centred on its centre of mass.

    References
    ----------
    Cho and Lee, SIGGRAPH Asia 2009; Xu, Zheng and Jia, CVPR 2013; Levin, Weiss, Durand and Freeman,
    CVPR 2011. Taught in lesson 03b.

    Examples
    --------
    >>> from skimage import data
    >>> kernel = estimate_kernel(ndimage.uniform_filter(data.camera()[60:260, 150:350], (1, 9)))
    >>> int(np.sum(kernel.sum(axis=0) > 0.05))
    9
    """
    steps = _make_kernel_steps(image, size, p)
    return get_last(report_progress(steps, progress, "estimate_kernel")).kernel


@copy_signature(estimate_kernel)
def estimate_kernel_steps(**arguments: Any) -> Iterator[KernelEstimate]:
    """Run ``estimate_kernel``, yielding the kernel and the latent image after every iteration.

    Parameters
    ----------
    image, size, p
        As in ``estimate_kernel``.

    Returns
    -------
    iterator of KernelEstimate
        The kernel and the latent image after each iteration.

    Examples
    --------
    >>> sorted({len(step.kernel) for step in estimate_kernel_steps(np.tri(64), size=9)})
    [3, 5, 7, 9]
    """
    return _make_kernel_steps(**arguments)


def _make_kernel_steps(image: ArrayLike, size: int | None, p: float) -> Iterator[KernelEstimate]:
    colour, _ = split_image(image)
    min_side = min(colour.shape[:2])
    if size is None:
        size = min(max(min_side // 10, _MIN_DEFAULT_SIZE), 100, min_side // 3)
    else:
        size = as_count(size, "size", 1, max(min_side // 2, 1))
    crop, _ = replace_flat_regions(_select_crop(colour, side=10 * max(size, _MIN_DEFAULT_SIZE)))
    return _iterate_coarse_to_fine(
        crop.mean(axis=2, dtype=float), size | 1, as_number(p, "p", 0, 1)
    )


def _make_size_schedule(size: int) -> list[int]:
    """Return the kernel size for each iteration: odd, and growing by about sqrt(2) per level."""
    sizes = [size]
    while sizes[0] > 3:
        sizes.insert(0, min(int(sizes[0] / np.sqrt(2)) | 1, sizes[0] - 2))
    return [side for side in sizes for _ in range(_ITERATIONS_PER_SCALE)] + [
        size
    ] * _FINAL_ITERATIONS


def _iterate_coarse_to_fine(grey: Floats, size: int, p: float) -> Iterator[KernelEstimate]:
    mean = grey.mean()
    image_contrast = compute_contrast(grey[..., None], np.eye(1))[0]
    normalized = ((grey - mean) / image_contrast).astype(np.float32)
    sigma = max(predict_noise(normalized[..., None]).model.sigma, _MIN_RELATIVE_NOISE)
    schedule = _make_size_schedule(size)
    lams = np.geomspace(_FIRST_LAM, _LAST_LAM, len(schedule) - _FINAL_ITERATIONS).tolist()
    # Once the kernel is close, a latent image that keeps its texture gives a less biased fit.
    lams += [max(_FINAL_LAM_FACTOR * sigma**1.5, _MIN_FINAL_LAM)] * _FINAL_ITERATIONS
    whitening_floor = _MIN_WHITENING_FLOOR + _WHITENING_NOISE_FACTOR * sigma**2
    kernel = _make_delta_kernel(schedule[0])
    kernel_changes = []
    for n_iter, (side, lam) in enumerate(zip(schedule, lams, strict=True), start=1):
        scale = side / size
        y = _resize_plane(normalized, [round(scale * length) for length in normalized.shape])
        previous = _resize_plane(kernel, [side, side])
        previous /= previous.sum()
        # A small p over-sharpens the latent image, which widens the kernel, so end with p >= 1/2.
        exponent = p if n_iter <= len(schedule) - _FINAL_ITERATIONS else max(p, 1 / 2)
        settings = AdmmSettings(lam, exponent, lam * _RHO_OVER_LAM, 0, "extend")
        latent = get_last(
            iterate_deblurring(y, np.zeros(y.shape, bool), previous.astype(float), settings)
        )
        fitted = fit_kernel(latent, y, previous, sigma * scale, whitening_floor)
        kernel_changes.append(np.abs(fitted - previous).sum() / 2)
        kernel = prune_kernel(fitted)
        converged = bool(scale == 1 and kernel_changes[-1] < _CONVERGENCE_TOL)
        rescaled = mean + image_contrast * latent.astype(float)
        if n_iter == len(schedule):
            is_blurred = is_better_than_delta(normalized, kernel)
            kernel = remove_scene_blur(kernel) if is_blurred else _make_delta_kernel(size)
        yield KernelEstimate(kernel, n_iter, converged, np.array(kernel_changes), rescaled, scale)


def _select_crop(colour: NDArray[Any], side: int) -> NDArray[Any]:
    """Return the square crop that maximises the smaller eigenvalue of the structure tensor."""
    stride = side // 128
    height, width = (fft.prev_fast_len(min(side, length)) for length in colour.shape[:2])
    if max(colour.shape[:2]) <= side + side // 2 or min(height, width) < stride:
        return colour
    thumbnail = colour[::stride, ::stride].mean(axis=2, dtype=float)
    d_row, d_column = compute_gradient(
        ndimage.gaussian_filter(thumbnail / (np.ptp(thumbnail) or 1), 1)
    )
    # Weight by the gradient magnitude, not its square, so that a few highlights do not dominate.
    products = np.array([d_row**2, d_column**2, d_row * d_column]) / (
        np.hypot(d_row, d_column) + 1e-9
    )
    a, b, c = ndimage.uniform_filter(
        products, (1, height // stride, width // stride), mode="constant"
    )
    centre = np.unravel_index(np.argmax(a + b - np.hypot(a - b, 2 * c)), a.shape)
    corner = stride * np.array(centre) - [height // 2, width // 2]
    top, left = np.clip(corner, 0, np.subtract(colour.shape[:2], [height, width]))
    return colour[top : top + height, left : left + width]


def _resize_plane(plane: NDArray[Any], shape: list[int]) -> Floats32:
    image = Image.fromarray(plane.astype(np.float32))
    return np.array(image.resize((shape[1], shape[0]), Image.Resampling.BILINEAR))


def _make_delta_kernel(size: int) -> Floats:
    return np.pad([[1.0]], size // 2)
