"""DCT denoising of a tile: a hard-thresholded pilot, Wiener filters at three scales, and a blend.

Small blocks are best at edges, and large ones in smooth regions and under correlated noise. The
result is ``y`` minus a weighted sum of residual components, so its squared error is quadratic in
the weights, which makes them cheap to learn. Weights under 1 keep texture that may be noise.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter

from sparsekit._image import noise_features, noise_network
from sparsekit._image.channels import make_dct_basis
from sparsekit._image.noise import NoiseModel, predict_noise, select_channel_mixing
from sparsekit._shared.types import Floats, Floats32
from sparsekit.mrf._denoising.sliding_dct import BlockGrid

MIN_SIGMA = 1e-7  # relative to the image's range: the resolution of float32
_BLOCK_DEPTH = 8  # slices in a volume's block
_PILOT_SIDE = 8
_WIENER_SIDES = (16, 4, 32)
_MIXING_SAMPLE_SIZE = 200  # blocks


class Residuals(NamedTuple):
    """The residuals of the shrinkage passes on a plane (Z, H, W)."""

    components: list[Floats32]  # the main pass's residual, then the others' differences from it
    activity: Floats32  # from -1/2 where the pilot removes all detail, to 1/2 where it keeps all
    posterior_variance: Floats32


class BlockDenoiser(NamedTuple):
    """The settings that all tiles of an image share. Planes are scaled to a unit range."""

    low: float
    scale: float
    mixing: Floats
    variances: Floats  # (C, 16, 16)
    pass_weights: Floats32  # (C, 2 * n_components): constant terms, then terms in the activity
    noise: NoiseModel | None  # its gain curves apply; None for constant variance

    def solve(self, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return the mean and standard deviation of a tile (Z, H, W, C)."""
        planes = self.split_planes(y)
        variances = np.empty_like(planes)
        for index, gain in enumerate(self.compute_gains(planes)):
            residuals = compute_residuals(planes[index], self.variances[index], gain)
            constants, slopes = self.pass_weights[index].reshape(2, -1)
            for component, constant, slope in zip(
                residuals.components, constants, slopes, strict=True
            ):
                component *= constant + slope * residuals.activity
                planes[index] -= component
            variances[index] = residuals.posterior_variance
        mean = self.low + np.tensordot(planes, self.scale * self.mixing, (0, 0))
        std = np.sqrt(np.tensordot(variances, self.mixing.astype(np.float32) ** 2, (0, 0)))
        return mean, np.float64(self.scale) * std

    def split_planes(self, y: NDArray[Any]) -> Floats32:
        """Return the decorrelated planes (C, Z, H, W) of a tile."""
        centred = np.subtract(y, self.low, dtype=float)
        return np.tensordot(self.mixing / self.scale, centred, (1, 3)).astype(np.float32)

    def compute_gains(self, planes: Floats32) -> list[Floats32]:
        """Return each plane's factor on the noise variance, per pixel."""
        if self.noise is None:
            return [np.ones_like(planes[0])] * len(planes)
        is_colour = np.count_nonzero(self.mixing[0]) == 3
        levels = planes[:1] / math.sqrt(3) if is_colour else planes
        levels = uniform_filter(levels, noise_features.PATCH_SIZE, axes=(2, 3))
        knots = (self.noise.brightness - self.low) / self.scale
        return [
            np.interp(level, x, gain).astype(np.float32)
            for level, x, gain in zip(
                np.broadcast_to(levels, planes.shape), knots, self.noise.gain, strict=True
            )
        ]


def make_block_denoiser(
    volume: NDArray[Any], low: float, scale: float, sigma: float | None, strength: float
) -> BlockDenoiser:
    """Configure the denoiser for white noise of ``sigma``, or else for the predicted noise."""
    weights = noise_network.load_weights()
    white_weights = weights["white_pass_weights"]
    if sigma is not None:
        mixing = select_channel_mixing(noise_features.sample_blocks(volume, _MIXING_SAMPLE_SIZE))
        shape = (len(mixing), noise_features.BLOCK_SIZE, noise_features.BLOCK_SIZE)
        spectrum = np.full(shape, strength * sigma / scale)
        pass_weights = np.tile(white_weights, (len(mixing), 1))
        return BlockDenoiser(low, scale, mixing, spectrum**2, pass_weights, None)
    prediction = predict_noise(volume)
    control = noise_network.run_controller(weights, prediction.embedding)
    log_variances = np.einsum("pc,pcb->pb", control.candidate_weights, prediction.candidate_spectra)
    spectrum = (
        strength * prediction.unit / scale * np.sqrt(noise_network.expand_bands(log_variances))
    )
    # For strength > 1, shrink towards the white-noise weights, which preserve less texture.
    pass_weights = white_weights + (control.pass_weights - white_weights) / max(strength, 1) ** 2
    noise = prediction.model
    return BlockDenoiser(low, scale, noise.mixing, spectrum**2, pass_weights, noise)


def compute_residuals(y: Floats32, variance: Floats, gain: Floats32) -> Residuals:
    """Run all the passes on a plane (Z, H, W).

    The noise variance of DCT coefficient (u, v) is ``variance[u, v] * gain``.
    """
    variance = variance.clip(MIN_SIGMA**2, MIN_SIGMA**-2)
    pilot, pilot_variance = shrink_blocks(y, None, _PILOT_SIDE, variance, gain)
    (main, main_variance), (fine, fine_variance), (coarse, _) = (
        shrink_blocks(y, pilot, side, variance, gain) for side in _WIENER_SIDES
    )
    components = [y - main, main - pilot, main - fine, main - coarse]
    # A volume's blocks are deeper, so count the kept coefficients per pixel of their cross-section.
    kept_fraction = pilot_variance / (float(variance.mean()) / min(len(y), _BLOCK_DEPTH) * gain)
    activity = np.sqrt(np.minimum(kept_fraction, 1)) - np.float32(0.5)
    return Residuals(components, activity, (main_variance + fine_variance) / 2)


def shrink_blocks(
    y: Floats32, pilot: Floats32 | None, side: int, variance: Floats, gain: Floats32
) -> tuple[Floats32, Floats32]:
    """Run one pass, and return the estimate and its variance.

    A volume is split into overlapping slabs, and each plane of a slab's DCT in depth is denoised.
    """
    grid = BlockGrid(y.shape[1:], side)
    if len(y) == 1:
        guide = None if pilot is None else pilot[0]
        estimate, estimate_variance = grid.shrink_plane(y[0], guide, variance, gain[0], True)
        return estimate[None], estimate_variance[None]
    depth = min(len(y), _BLOCK_DEPTH)
    basis = make_dct_basis(depth).astype(np.float32)
    total = np.zeros_like(y)
    total_variance = np.zeros_like(y)
    slab_counts = np.zeros_like(y[:, :1, :1])
    for start in [*range(0, len(y) - depth, _BLOCK_DEPTH // 2), len(y) - depth]:
        slab = slice(start, start + depth)
        planes = np.tensordot(basis, y[slab], 1)
        guides = [None] * depth if pilot is None else np.tensordot(basis, pilot[slab], 1)
        slab_gain = gain[slab].mean(axis=0)
        for index, guide in enumerate(guides):
            planes[index], plane_variance = grid.shrink_plane(
                planes[index], guide, variance, slab_gain, index == 0
            )
            total_variance[slab] += plane_variance / depth
        total[slab] += np.tensordot(basis.T, planes, 1)
        slab_counts[slab] += 1
    return total / slab_counts, total_variance / slab_counts
