"""Non-blind deconvolution with a sparse gradient prior."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from sparsekit._image.channels import ChannelAxis
from sparsekit._image.noise import predict_noise
from sparsekit._image.tiles import Tile, make_tiles
from sparsekit._shared.iteration import copy_signature, report_progress
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_n_jobs
from sparsekit.lp._deblurring.problem import (
    DeblurProblem,
    compute_effective_sigmas,
    validate_blur,
)

_TILE_SIZE = 1000
_VOLUME_TILE_SIZE = 160
_CONVERGENCE_RTOL = 0.01  # RMS change per iteration, relative to the contrast


@dataclass(frozen=True)
class Deconvolution:
    """One step of ``deconvolve_steps``.

    Attributes
    ----------
    image : array shaped like the input
    n_iter : int
    converged : bool
        Whether this iteration changed the image by less than 1% of its contrast. The iterations
        follow a fixed schedule, and the default five usually end before that.
    history : array (n_iter,)
        The root mean square change that each iteration made to the image.
    lam, sigma : float
        The regularization parameter and noise level; for colour, those of the luminance.

    Examples
    --------
    >>> next(deconvolve_steps(np.eye(8), np.ones((3, 3)), sigma=0.01)).sigma
    0.01
    """

    image: Floats
    n_iter: int
    converged: bool
    history: Floats
    lam: float
    sigma: float


def deconvolve(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    quality: str = "fast",
    p: float = 0.7,
    lam: float | None = None,
    sigma: float | None = None,
    strength: float = 1.0,
    borders: str = "refill",
    max_iter: int | None = None,
    channel_axis: ChannelAxis = "auto",
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Floats:
    """Deblur an image or volume with a known kernel and a hyper-Laplacian prior on its gradients.

    This runs a fixed number of ADMM iterations on ``|kernel * x - image|^2 / 2 + lam sum |D x|^p``,
    where D is the finite-difference operator. ``reference.half_quadratic_deblur`` is the published
    half-quadratic splitting.

    Colour is processed as luminance and two chrominance planes, each with its own ``lam``. A large
    image is processed in overlapping tiles. Constant regions, such as letterbox bars and captions,
    are treated as unobserved and returned unchanged.

    A volume is also bounded below by its estimated background level, with a sparse prior on the
    intensity above it and a quadratic penalty on the Laplacian. ``lam`` sets all the weights.

    Parameters
    ----------
    image : array (H, W), (H, W, 3), (H, W, 4) or (Z, H, W), on any scale
        The blurred image or volume.
    kernel : array (h, w) or (z, h, w), no larger than the image
        The point spread function, centred on index ``side // 2`` of each axis. A 3-D kernel means
        that ``image`` is a volume. The constant offset of a measured kernel is subtracted, and
        the kernel is scaled to sum 1.
    quality : "fast" or "best"
        "best" also penalises second differences, and runs more iterations.
    p : float in [0, 1]
        A smaller p keeps edges sharper, and flattens low-contrast texture.
    lam : float, optional
        The regularization parameter, in the image's units. By default, set from noise and contrast.
    sigma : float, optional
        The noise's standard deviation, if known; by default ``estimate_blur_noise``.
    strength : float, above 0
        Multiplies ``lam``. Increase it to suppress noise and ringing, decrease it for more detail.
    borders : "refill", "extend" or "periodic"
        "refill" estimates the unobserved pixels outside the image. "extend" only pads smoothly.
        "periodic" assumes circular convolution, which does not hold for a photograph.
    max_iter : int, optional
        The number of iterations, with no early stopping: 5 for "fast" and 15 for "best", or 14 and
        40 for a volume. Piecewise constant images, such as text, benefit from 50 and a smaller p.
    channel_axis : int, None or "auto"
        The index of the channel axis, or None if there is none. "auto" accepts a grayscale, RGB or
        RGBA image with a 2-D kernel, and a grayscale volume with a 3-D kernel.
    n_jobs : int, optional
        The number of threads for the tiles, as in joblib. The result does not depend on it.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        The memory limit in bytes, excluding the input.

    Returns
    -------
    array shaped like ``image``
        Floats on its scale, not clipped. Alpha is unchanged.

    References
    ----------
    Krishnan and Fergus, NIPS 2009; Zuo, Meng, Zhang, Feng and Zhang, ICCV 2013. Lesson 03.

    Examples
    --------
    >>> from scipy.ndimage import uniform_filter
    >>> square = np.pad(np.ones((12, 12)), 10)
    >>> blurred = uniform_filter(square, 5)
    >>> restored = deconvolve(blurred, np.ones((5, 5)))
    >>> [float(np.abs(image - square).max().round(1)) for image in (blurred, restored)]
    [0.6, 0.0]
    """
    problem = DeblurProblem(
        image, kernel, quality, p, lam, sigma, strength, borders, max_iter, channel_axis
    )
    *shape, n_channels = problem.channels.values.shape
    if len(shape) == 2:
        margin = 2 * max(problem.kernel.shape) + 16
        tile_size = max(_TILE_SIZE, 4 * margin)
    else:  # margins are a much larger fraction of a 3-D tile
        margin = max(problem.kernel.shape) // 2 + 8
        tile_size = max(_VOLUME_TILE_SIZE, 4 * margin)
    if borders == "periodic":
        tile_size = max(shape)
    problem.require_memory(np.minimum(shape, tile_size + 2 * margin).prod(), max_memory)
    restored = problem.channels.allocate_output()

    def restore_tile(tile: Tile) -> None:
        (result,) = problem.iterate_region(tile.outer, only_last=True)
        restored[tile.inner][..., :n_channels] = result[tile.crop]

    tiles = make_tiles(tuple(shape), tile_size, margin)
    parallel = Parallel(as_n_jobs(n_jobs), require="sharedmem", return_as="generator")
    list(
        report_progress(
            parallel(map(delayed(restore_tile), tiles)), progress, "deconvolve", len(tiles)
        )
    )
    return problem.channels.restore_layout(restored)


@copy_signature(deconvolve, exclude=("n_jobs", "progress"))
def deconvolve_steps(max_memory: float, **arguments: Any) -> Iterator[Deconvolution]:
    """Run ``deconvolve`` without tiling, yielding the result after every iteration.

    The first iteration is a linear filter; thresholding starts with the second.

    Parameters
    ----------
    image, kernel, quality, p, lam, sigma, strength, borders, max_iter, channel_axis, max_memory
        As in ``deconvolve``.

    Returns
    -------
    iterator of Deconvolution
        The image after each iteration, with the ``lam`` and ``sigma`` in use.

    Examples
    --------
    >>> [step.n_iter for step in deconvolve_steps(np.eye(8), np.ones((3, 3)))]
    [1, 2, 3, 4, 5]
    """
    problem = DeblurProblem(**arguments)
    *shape, n_channels = problem.channels.values.shape
    problem.require_memory(math.prod(shape), max_memory)

    def generate_steps() -> Iterator[Deconvolution]:
        previous = problem.channels.values
        rms_changes = []
        scale = problem.scales[0]
        for result in problem.iterate_region(np.s_[:, :], only_last=False):
            rms_changes.append(float(np.sqrt(np.mean(((result - previous) / scale) ** 2))))
            previous = result
            restored = problem.channels.allocate_output()
            restored[..., :n_channels] = result
            image = problem.channels.restore_layout(restored)
            history = scale * np.array(rms_changes)
            converged = rms_changes[-1] < _CONVERGENCE_RTOL
            yield Deconvolution(
                image, len(rms_changes), converged, history, problem.lam, problem.sigma
            )

    return generate_steps()


def estimate_blur_noise(
    image: ArrayLike, kernel: ArrayLike, *, channel_axis: ChannelAxis = "auto"
) -> float:
    """Estimate the noise level ``sigma`` that ``deconvolve`` uses for a blurred image.

    This is the estimated noise spectrum, averaged over the frequencies that inverting
    the blur amplifies. For white noise it is the standard deviation.

    Parameters
    ----------
    image, kernel, channel_axis
        As in ``deconvolve``.

    Returns
    -------
    float
        In the image's units. For colour, the root mean square over the channels.

    References
    ----------
    Taught in lesson 03.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(100, 2, (200, 200))
    >>> round(estimate_blur_noise(noise, np.ones((5, 5))))
    2
    """
    channels, weights = validate_blur(image, kernel, channel_axis)
    sigmas = compute_effective_sigmas(predict_noise(channels.values).model, weights)
    return float(np.hypot.reduce(sigmas) / np.sqrt(sigmas.size))
