"""Set-up of a deblurring problem: decorrelated planes of unit contrast, each with its own lam."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from sparsekit._image.channels import ChannelAxis, Channels, split_channels
from sparsekit._image.flat_regions import replace_flat_regions
from sparsekit._image.noise import NoiseModel, predict_noise
from sparsekit._image.noise_features import BLOCK_SIZE
from sparsekit._image.tiles import Region
from sparsekit._shared.iteration import get_last
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import (
    as_blur_kernel,
    as_count,
    as_number,
    as_numeric,
    as_option,
    require_memory,
    split_image,
)
from sparsekit.lp._deblurring.kernel_offset import remove_kernel_offset
from sparsekit.lp._deblurring.splitting import (
    AdmmSettings,
    compute_laplacian_spectrum,
    iterate_deblurring,
)
from sparsekit.lp._deblurring.volumes import estimate_lower_bounds, iterate_volume_deblurring

# Iterations, weight of the second differences, and lam / noise^1.5, at unit contrast.
# tools/calibrate_deblurring.py and tools/calibrate_volumes.py evaluate the tuned constants.
_QUALITY_PRESETS = {"fast": (5, 0.0, 0.17), "best": (15, 0.4, 0.095)}
_VOLUME_PRESETS = {"fast": (14, 0.0, 0.02), "best": (40, 0.4, 0.016)}
_NOISE_EXPONENT = 1.5
_MIN_RELATIVE_NOISE = 0.05  # relative to the contrast: errors in a measured kernel act as noise
_BYTES_PER_WORKING_PIXEL = 128
_MAX_CONTRAST_LINES = 64  # rows, and columns, sampled to measure the contrast


def validate_blur(
    image: ArrayLike, kernel: ArrayLike, channel_axis: ChannelAxis
) -> tuple[Channels, Floats]:
    """Return the channels of an image or volume, and its normalized kernel with no offset."""
    weights = as_numeric(kernel, "kernel", ndim=(2, 3))
    if channel_axis != "auto":
        channels = split_channels(image, channel_axis)
    elif weights.ndim == 2:
        channels = Channels(*split_image(image), None if np.ndim(image) == 2 else -1)
    elif np.ndim(image) == 3 and np.shape(image)[2] > 4:
        channels = split_channels(image, None)
    else:
        raise ValueError(
            f"a 3-D kernel needs a volume; got an image of shape {np.shape(image)}. Pass a 2-D "
            "kernel for a grayscale or colour image, or set channel_axis for a volume"
        )
    return channels, remove_kernel_offset(as_blur_kernel(weights, channels.values.shape))


def compute_effective_sigmas(noise: NoiseModel, kernel: Floats) -> Floats:
    """Return each plane's white-noise sigma that is equivalent to ``noise`` after deblurring."""
    bin_size = math.ceil(max(kernel.shape[-2:]) / BLOCK_SIZE)  # FFT frequencies per DCT frequency
    side = 2 * BLOCK_SIZE * bin_size
    shape = (*kernel.shape[:-2], side, side)
    power = np.abs(fft.rfftn(kernel, shape)) ** 2
    # The power gain of a Wiener filter, folded to non-negative frequencies and binned.
    noise_gain = power / (power + compute_laplacian_spectrum(shape) / 100) ** 2
    noise_gain = noise_gain.reshape(-1, *power.shape[-2:]).sum(axis=0)  # slices are independent
    noise_gain = (noise_gain + np.roll(noise_gain[::-1], 1, axis=0))[: side // 2, : side // 2]
    noise_gain = noise_gain.reshape(BLOCK_SIZE, bin_size, BLOCK_SIZE, bin_size).sum(axis=(1, 3))
    scale = noise.sigma or 1.0
    variances: Floats = np.tensordot((noise.spectrum / scale) ** 2, noise_gain / noise_gain.sum())
    return scale * np.sqrt(variances)


def compute_contrast(colour: NDArray[Any], mixing: Floats) -> Floats:
    """Return each plane's RMS difference at a lag of 4 pixels, which is insensitive to blur."""
    scale = float(colour.max()) - float(colour.min()) or 1.0
    mean_squares = np.zeros(len(mixing))
    for oriented in (colour, colour.swapaxes(-3, -2)):
        strides = [math.ceil(length / _MAX_CONTRAST_LINES) for length in oriented.shape[:-2]]
        lines = oriented[tuple(slice(None, None, step) for step in strides)]
        lines = lines.reshape(-1, *lines.shape[-2:])
        planes = np.tensordot(mixing / scale, lines.astype(float), (1, 2))
        lag = min(4, planes.shape[2] - 1)
        mean_squares += np.mean((planes[..., lag:] - planes[..., : -lag or None]) ** 2, axis=(1, 2))
    return scale * np.maximum(np.sqrt(mean_squares / 2), 1e-3)


class DeblurProblem:
    """The validated arguments of ``deconvolve``, with a scale and solver settings per plane."""

    def __init__(
        self,
        image: ArrayLike,
        kernel: ArrayLike,
        quality: str,
        p: float,
        lam: float | None,
        sigma: float | None,
        strength: float,
        borders: str,
        max_iter: int | None,
        channel_axis: ChannelAxis,
    ) -> None:
        self.channels, self.kernel = validate_blur(image, kernel, channel_axis)
        colour = self.channels.values
        quality = as_option(quality, "quality", _QUALITY_PRESETS)
        is_volume = self.kernel.ndim == 3
        presets = _VOLUME_PRESETS if is_volume else _QUALITY_PRESETS
        n_iter, second_order_weight, lam_factor = presets[quality]
        borders = as_option(borders, "borders", ["refill", "extend", "periodic"])
        p = as_number(p, "p", 0, 1)
        strength = as_number(strength, "strength", 0, exclude_low=True)
        n_iter = n_iter if max_iter is None else as_count(max_iter, "max_iter", 2, 10**5)
        if lam is not None and sigma is not None:
            raise ValueError(
                f"pass lam or sigma, not both, since sigma sets lam; got {lam=}, {sigma=}"
            )

        noise = predict_noise(colour).model
        # The lower bound of a volume holds for each channel, not for their differences.
        self._mixing = np.eye(len(noise.mixing)) if is_volume else noise.mixing
        sigmas = compute_effective_sigmas(noise, self.kernel)
        if is_volume:
            sigmas = np.hypot.reduce(noise.mixing * sigmas[:, None], axis=0)
        if sigma is not None:
            sigmas[:] = as_number(sigma, "sigma", 0)
        contrasts = compute_contrast(colour, self._mixing)
        noise_fraction = np.minimum(sigmas / contrasts, 1e3) ** 2
        self.scales = contrasts * np.sqrt(np.maximum(1 - 2 * noise_fraction, 0.1 * noise_fraction))
        noise_floor = _MIN_RELATIVE_NOISE if sigma is None else 1e-4
        relative_noise = np.maximum(sigmas / self.scales, noise_floor)
        lams = lam_factor * relative_noise**_NOISE_EXPONENT
        if lam is not None:
            lams = as_number(lam, "lam", 0) / self.scales ** (2 - p)
        lams = np.minimum(strength * lams, 1e6)
        # rho increases at each iteration, so the threshold on the gradients decreases.
        last_rho = 2 if is_volume else 16 * (1 + 2 * second_order_weight)
        schedule = np.geomspace(1 / 2, last_rho, n_iter)
        self.plane_settings = [
            AdmmSettings(x, p, max(x, 1e-7) * schedule, second_order_weight, borders) for x in lams
        ]
        self.lam = float(lams[0] * self.scales[0] ** (2 - p))
        self.sigma = float(sigmas[0])
        self._lower_bounds = estimate_lower_bounds(colour) if is_volume else None

    def require_memory(self, n_working_pixels: int, max_memory: float) -> None:
        working_bytes = _BYTES_PER_WORKING_PIXEL * n_working_pixels * len(self.plane_settings)
        require_memory(
            8 * self.channels.values.size + working_bytes, max_memory, "crop or downscale the image"
        )

    def iterate_region(self, region: Region, *, only_last: bool) -> Iterator[Floats]:
        """Yield the restored ``region`` after each iteration, with flat regions unchanged."""
        observed = self.channels.values[region]
        if self._lower_bounds is None:
            colour, is_flat_region = replace_flat_regions(observed)
            offset = colour[0, 0].astype(float)
            iterate_plane = partial(iterate_deblurring, is_flat_region=is_flat_region)
        else:  # a volume has no letterbox bars or captions
            colour = observed
            is_flat_region = np.zeros(observed.shape[:-1], bool)
            offset = self._lower_bounds
            iterate_plane = partial(iterate_volume_deblurring)
        planes = np.tensordot(self._mixing / self.scales[:, None], colour - offset, (1, -1))
        solvers = [
            iterate_plane(plane.astype(np.float32), kernel=self.kernel, settings=settings)
            for plane, settings in zip(planes, self.plane_settings, strict=True)
        ]
        steps = [list(map(get_last, solvers))] if only_last else zip(*solvers, strict=True)
        for results in steps:
            restored = offset + np.tensordot(results, self._mixing * self.scales[:, None], (0, 0))
            restored[is_flat_region] = observed[is_flat_region]
            yield restored
