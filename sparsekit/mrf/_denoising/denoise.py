"""Denoising: estimate the noise, then denoise each tile under a sparse prior."""

import math
from typing import Any, Literal, overload

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from sparsekit._image.channels import ChannelAxis, split_channels
from sparsekit._image.noise import predict_noise
from sparsekit._image.tiles import Tile, make_tiles
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_n_jobs,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.mrf._denoising.blocks import MIN_SIGMA, make_block_denoiser
from sparsekit.mrf._denoising.pairwise import PairwiseField
from sparsekit.mrf._priors.pairwise import Prior, check_prior

_TILE_PIXELS = 1e6
_MAX_TILE_SIDE = 640  # larger planes exceed the CPU cache
_MAX_TILE_DEPTH = 64
_WIDE_MARGIN = 32  # the side of the largest block
_NARROW_MARGIN = 16  # for the pairwise MRF, and for volumes, whose tiles are small
_DEFAULT_SWEEPS = 4


@overload
def denoise(image: ArrayLike, *, return_std: Literal[False] = ..., **options: Any) -> Floats: ...
@overload
def denoise(
    image: ArrayLike, *, return_std: Literal[True], **options: Any
) -> tuple[Floats, Floats]: ...
def denoise(  # type: ignore[misc]
    image: ArrayLike,
    *,
    sigma: float | None = None,
    strength: float = 1.0,
    channel_axis: ChannelAxis = "auto",
    method: str | None = None,
    prior: Prior | None = None,
    n_levels: int | None = None,
    n_sweeps: int | None = None,
    return_std: bool = False,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Floats | tuple[Floats, Floats]:
    """Denoise an image or volume by sliding-window DCT thresholding and Wiener filtering.

    The default is not an MRF. ``method="pairwise"`` runs belief propagation on the published
    pairwise MRF, and ``denoise_em`` is the published algorithm with its EM parameter estimation.

    The default removes camera, JPEG, Poisson or white noise. The DCT coefficients of overlapping
    8 x 8 blocks are hard-thresholded against the spectrum from ``measure_noise``. That pilot
    estimate defines Wiener filters on blocks of 4, 16 and 32 pixels. A small network blends the
    results, and keeps more of the input where noise and texture are indistinguishable. A volume's
    blocks are 8 slices deep.

    Parameters
    ----------
    image : array (H, W), (H, W, C), (Z, H, W) or (Z, H, W, C), on any scale
        The image, on any scale.
    sigma : float, optional
        Assume white noise, with this standard deviation in the image's units. A larger value
        smooths more.
    strength : float, above 0
        Multiplies the standard deviation of the noise, whether measured or given. Unlike
        ``sigma``, it preserves the measured spectrum. A larger value smooths more.
    channel_axis : int, None or "auto"
        The axis that holds channels, all of which are denoised, or None for a grayscale image or
        volume. "auto" takes grayscale, RGB and RGBA images, and leaves alpha unchanged.
    method : "blocks" or "pairwise", optional
        "pairwise" is the posterior mean of the published MRF, ``prod_i exp(-(y_i - x_i)^2 /
        2 sigma^2) prod_ij psi(x_i, x_j)``, by belief propagation. It assumes white noise, and
        processes a volume slice by slice. Setting any of the next three options selects it.
    prior : Prior, optional
        The potential psi in the image's units, as ``learn_prior`` gives. By default p = 0.3.
    n_levels : int from 2 to 256, optional
        The number of gray levels over the image's range; a sweep costs O(n_levels^2). By default
        each pixel has a window of 16 levels, 0.45 sigma apart, which suits any noise level.
    n_sweeps : int, optional
        By default 4. More sweeps of a sparse prior remove texture.
    return_std : bool
        Also return each pixel's posterior standard deviation.
    n_jobs : int, optional
        The number of threads that process tiles; -1 uses all cores. The result is the same.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        The memory limit in bytes. Tiling keeps the peak near the size of the float64 result.

    Returns
    -------
    float array shaped like ``image``
        On its scale, and not clipped. With ``return_std``, the standard deviations too.

    See Also
    --------
    denoise_em : Learns alpha and sigma from the noisy image, as in the paper.

    References
    ----------
    Yu and Sapiro, IPOL 2011, and Dabov, Foi, Katkovnik and Egiazarian, IEEE TIP 2007, for the
    blocks (lesson 06b). Tanaka and colleagues, J. Phys. Soc. Jpn. 81, 114802, 2012, for
    the pairwise field (lesson 06).

    Examples
    --------
    >>> clean = 100 * np.tri(64)
    >>> noisy = clean + np.random.default_rng(0).normal(0, 20, clean.shape)
    >>> bool(np.std(denoise(noisy) - clean) < 6)
    True
    """
    channels = split_channels(image, channel_axis)
    sigma = None if sigma is None else as_number(sigma, "sigma", 0)
    strength = as_number(strength, "strength", 0, exclude_low=True)
    method = as_option(method, "method", (None, "blocks", "pairwise"))
    is_pairwise = method == "pairwise" or any(x is not None for x in (prior, n_levels, n_sweeps))
    if is_pairwise and method == "blocks":
        raise ValueError(
            "prior, n_levels and n_sweeps require method='pairwise'; got method='blocks' with "
            f"{prior=}, {n_levels=}, {n_sweeps=}"
        )
    prior = None if prior is None else check_prior(prior)
    n_levels = None if n_levels is None else as_count(n_levels, "n_levels", 2, 256)
    n_sweeps = _DEFAULT_SWEEPS if n_sweeps is None else as_count(n_sweeps, "n_sweeps")
    workers = Parallel(as_n_jobs(n_jobs), require="sharedmem", return_as="generator")

    n_channels = channels.values.shape[-1]
    n_values = channels.values.size + channels.alpha.size
    n_outputs = 2 if return_std else 1
    require_memory(8 * n_values * n_outputs, max_memory, "denoise it in parts")
    mean = channels.allocate_output()
    std = np.zeros(mean.shape if return_std else 0)
    volume = channels.values.reshape(-1, *channels.values.shape[-3:])
    if (volume == volume[..., :1]).all():  # grayscale stored as RGB: the noise is identical
        volume = volume[..., :1]
    low = float(volume.min())
    high = float(volume.max())
    if is_pairwise:
        noise_level = strength * (predict_noise(volume).model.sigma if sigma is None else sigma)
        is_noiseless = noise_level <= MIN_SIGMA * (high - low)
        field = PairwiseField(noise_level, low, high, prior, n_levels, n_sweeps)
        solve = field.solve
        tiles = make_tiles(volume.shape[:3], field.compute_tile_side(), _NARROW_MARGIN)
    else:
        denoiser = make_block_denoiser(volume, low, high - low or 1.0, sigma, strength)
        is_noiseless = float(denoiser.variances.mean()) <= MIN_SIGMA**2
        solve = denoiser.solve
        side = math.isqrt(int(_TILE_PIXELS / min(len(volume), _MAX_TILE_DEPTH)))
        margin = _WIDE_MARGIN if len(volume) == 1 else _NARROW_MARGIN
        tiles = make_tiles(volume.shape[:3], min(side, _MAX_TILE_SIDE), margin)
    if is_noiseless or low == high:
        mean[..., :n_channels] = channels.values
    else:
        means, stds = (x.reshape(-1, *mean.shape[-3:])[..., :n_channels] for x in (mean, std))

        def write_tile(tile: Tile) -> None:
            estimate, tile_std = solve(volume[tile.outer])
            means[tile.inner] = estimate[tile.crop]
            if return_std:
                stds[tile.inner] = tile_std[tile.crop]

        jobs = workers(delayed(write_tile)(tile) for tile in tiles)
        for _ in zip(report_progress(tiles, progress, "denoising"), jobs, strict=True):
            pass
    result = channels.restore_layout(mean)
    return (result, channels.restore_layout(std)) if return_std else result
