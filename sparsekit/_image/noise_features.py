"""Input features of the noise network: order statistics of block DCT power.

Every feature is invariant to the image's scale, offset and sign. A change to this module requires
retraining with ``python -m tools.noise_network``.
"""

import math
from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from sparsekit._image.channels import make_dct_basis
from sparsekit._shared.types import Bools, Floats, Floats32

BLOCK_SIZE = 16
PATCH_SIZE = 4  # the scale at which the variance is modelled as a function of intensity
N_INTENSITY_BINS = 6
_MIN_STRIDE = 7
_JPEG_BLOCK_SIZE = 8
_MIN_POWER = 1e-14  # float32 rounding error, for values from 0 to 1
_LOG_POWER_LIMITS = (-9, 12)  # relative to the reference power
_QUANTILES = np.array([0.02, 0.1, 0.3, 0.6])
_BIN_QUANTILES = np.array([0.15, 0.5])
_ACTIVITY_QUANTILES = (0, 0.03, 0.12, 0.4, 1)
_MIN_INTERIOR_FRACTION = 0.1  # a padded region of 32 x 32 pixels has 1/9
_LARGE_SAMPLE_SIZE = 250  # blocks; the sample size feature is clipped at this value


def compute_radial_frequencies(side: int) -> Floats:
    """Return the radial frequency index of each coefficient of a flattened DCT block."""
    return np.asarray(np.hypot(*np.indices((side, side))).ravel())


def _make_band_matrix(side: int, edges: list[float]) -> Floats32:
    """Return the matrix (coefficient, band) that averages over radial frequency bands."""
    frequencies = compute_radial_frequencies(side)[:, None]
    masks = (frequencies >= edges[:-1]) & (frequencies < edges[1:])
    return np.asarray(masks / masks.sum(axis=0), np.float32)


def _make_dct_matrix(side: int) -> Floats32:
    """Return the matrix (pixel, coefficient) of the 2-D DCT of flattened blocks."""
    basis = make_dct_basis(side)
    return np.ascontiguousarray(np.kron(basis, basis).T, np.float32)


BAND_MATRIX = _make_band_matrix(BLOCK_SIZE, [1, 2, 3, 4.5, 6, 8, 10.5, 13, 16, np.inf])
_OCTAVE_MATRIX = _make_band_matrix(BLOCK_SIZE, [2, 6, 13, np.inf])
_BASIS = make_dct_basis(BLOCK_SIZE).astype(np.float32)
_RGB_BASIS = make_dct_basis(3).astype(np.float32)
# Dense text has no flat 16 x 16 block, but it has flat patches between the strokes.
_PATCH_TRANSFORMS = {
    PATCH_SIZE: (_make_dct_matrix(PATCH_SIZE), _make_band_matrix(PATCH_SIZE, [1, 2.5, np.inf])),
    8: (_make_dct_matrix(8), _make_band_matrix(8, [2, 6, np.inf])),
}


class BlockSample(NamedTuple):
    """Blocks of P decorrelated planes. A pixel of the image is ``offset + scale * value``."""

    planes: Floats32  # (P, n_blocks, 16, 16)
    offset: float
    scale: float  # negative if the blocks were negated
    is_selected: Bools  # which of the sampled blocks are in ``planes``
    clipped_fractions: list[float]  # of the pixels at each end of the range


class BlockStatistics(NamedTuple):
    """The network's input for P planes, and the values that convert its output to variances."""

    features: Floats32  # (P, n_features)
    log_reference: Floats32  # (P,): the log power that features and outputs are relative to
    patch_intensity: Floats  # (n_patches,)

    @property
    def knots(self) -> Floats:
        """The intensities at which the network predicts the gain of the variance."""
        intensity = self.patch_intensity
        return np.array([intensity.min(), intensity.mean(), intensity.max()])


def sample_blocks(values: NDArray[Any], max_blocks: int) -> NDArray[Any]:
    """Sample about ``max_blocks`` blocks on a grid, as an array (channel, block, row, column)."""
    slices = values.reshape(-1, *values.shape[-3:])
    slices = slices[:: math.ceil(len(slices) / BLOCK_SIZE)]
    if min(slices.shape[1:3]) < BLOCK_SIZE:
        margins = [(0, max(BLOCK_SIZE - length, 0)) for length in slices.shape[1:3]]
        slices = np.pad(slices, [(0, 0), *margins, (0, 0)], "symmetric")
    # An odd stride avoids alignment with the JPEG block grid.
    stride = max(_MIN_STRIDE, math.isqrt(slices[..., 0].size // max_blocks)) | 1
    windows = sliding_window_view(slices, (BLOCK_SIZE, BLOCK_SIZE), axis=(1, 2))
    windows = np.moveaxis(windows[:, ::stride, ::stride], 3, 0)
    return windows.reshape(values.shape[-1], -1, BLOCK_SIZE, BLOCK_SIZE)


def normalize_blocks(blocks: NDArray[Any]) -> BlockSample:
    """Scale ``blocks`` of 1 or 3 channels to the range from 0 to 1, with a mean under 1/2."""
    low = float(blocks.min())
    high = float(blocks.max())
    is_negated = blocks.mean(dtype=float) > (low + high) / 2
    offset = high if is_negated else low
    scale = (low - high if is_negated else high - low) or 1.0
    unit_blocks = ((blocks - np.float64(offset)) / scale).astype(np.float32)
    is_selected = _select_blocks(unit_blocks)
    unit_blocks = unit_blocks[:, is_selected]
    clipped_counts = [np.count_nonzero(unit_blocks == limit) for limit in (0, 1)]
    clipped_fractions = [count / max(unit_blocks.size, 1) for count in clipped_counts]
    return BlockSample(
        decorrelate_channels(unit_blocks), offset, scale, is_selected, clipped_fractions
    )


def _select_blocks(blocks: Floats32) -> Bools:
    """Return a mask of the blocks that do not overlap padding or a saturated region.

    An overlapping block has a constant side. If nearly all do, the constant is the scene's own
    background, as between sparse photon counts, and the mask selects every non-constant block.
    """
    sides = np.stack([blocks[:, :, 0], blocks[:, :, -1], blocks[..., 0], blocks[..., -1]])
    is_interior = np.asarray((sides != sides[..., :1]).any(axis=(1, 3)).all(axis=0))
    if is_interior.mean() > _MIN_INTERIOR_FRACTION:
        return is_interior
    is_varying = np.asarray((blocks != blocks[..., :1, :1]).any(axis=(0, 2, 3)))
    return (
        is_interior if is_interior.sum() > _MIN_INTERIOR_FRACTION * is_varying.sum() else is_varying
    )


def decorrelate_channels(channels: Floats32) -> Floats32:
    """Convert RGB along axis 0 to luminance and two chrominances. One channel is unchanged."""
    return channels if len(channels) == 1 else np.tensordot(_RGB_BASIS, channels, 1)


def compute_block_dct(planes: Floats32) -> Floats32:
    """Return the DCT of blocks (plane, block, row, column), as (plane, block, coefficient)."""
    row_coefficients = (planes.reshape(-1, BLOCK_SIZE) @ _BASIS.T).reshape(planes.shape)
    return (_BASIS @ row_coefficients).reshape(len(planes), -1, BLOCK_SIZE**2)


def extract_patches(planes: Floats32, side: int) -> Floats32:
    """Return one patch from each quadrant of each block, as (plane, patch, pixel)."""
    quadrants = planes.reshape(-1, 2, BLOCK_SIZE // 2, 2, BLOCK_SIZE // 2)
    return quadrants[:, :, :side, :, :side].swapaxes(2, 3).reshape(len(planes), -1, side**2)


def compute_block_statistics(sample: BlockSample, blockiness: Floats) -> BlockStatistics:
    """Compute the features of a non-empty ``sample``, given ``measure_blockiness``."""
    planes = sample.planes
    n_planes, n_blocks = planes.shape[:2]
    coefficients = compute_block_dct(planes)
    power = coefficients**2
    octave_power = power @ _OCTAVE_MATRIX
    log_bands = _compute_log_power(power @ BAND_MATRIX)
    patch_means, patch_power = _transform_patches(planes, PATCH_SIZE)
    _, large_patch_power = _transform_patches(planes, 2 * PATCH_SIZE)

    order = np.argsort(_compute_log_power(octave_power).sum(axis=2), axis=1, kind="stable")
    plane_indices = np.arange(n_planes)[:, None]
    flat_blocks = plane_indices, order[:, : math.ceil(n_blocks / 8)]
    flat_power = power[flat_blocks].mean(axis=1)
    reference = (flat_power @ _OCTAVE_MATRIX[:, 1:]).mean(axis=1)
    # JPEG can make the chrominance of the flat blocks exactly constant.
    log_reference = _compute_log_power(reference + reference[0] / 100)

    block_intensity = coefficients[0, :, 0].astype(float) / (BLOCK_SIZE * math.sqrt(n_planes))
    patch_intensity = patch_means[0].astype(float) / math.sqrt(n_planes)
    block_bin_powers, _ = _summarize_intensity_bins(octave_power, block_intensity)
    patch_bin_powers, bin_positions = _summarize_intensity_bins(patch_power, patch_intensity)
    mean = patch_intensity.mean()
    contrasts = [mean - patch_intensity.min(), patch_intensity.max() - mean, block_intensity.std()]
    log_powers = _concatenate_features(
        [
            _summarize_spectra(log_bands[plane_indices, order], [patch_power, large_patch_power]),
            _compute_quantiles(log_bands, _QUANTILES),
            block_bin_powers,
            patch_bin_powers,
            np.tile(_compute_log_power(np.square(contrasts)), (n_planes, 1)),
        ]
    )
    image_features = [
        *blockiness,
        *bin_positions,
        *np.sqrt(sample.clipped_fractions),
        1 - n_blocks / sample.is_selected.size,
        1 / math.sqrt(min(n_blocks, _LARGE_SAMPLE_SIZE)),
        n_planes == 3,
    ]
    features = _concatenate_features(
        [
            (log_powers - log_reference[:, None]).clip(*_LOG_POWER_LIMITS),
            np.log1p(log_bands[flat_blocks].std(axis=1)),
            _compute_anisotropy(flat_power),
            _compute_residual_moments(planes[flat_blocks]),
            _compute_plane_correlation(coefficients[:, flat_blocks[1][0]]),
            np.arange(n_planes) > 0,
            np.tile(image_features, (n_planes, 1)),
        ]
    )
    return BlockStatistics(features, log_reference, patch_intensity)


def _summarize_spectra(sorted_log_bands: Floats32, patch_powers: list[Floats32]) -> Floats32:
    """Return the mean log spectrum by block activity, and quantiles of the patches' log power."""
    n_planes, n_blocks, _ = sorted_log_bands.shape
    spectra = [
        sorted_log_bands[:, int(start * n_blocks) : math.ceil(stop * n_blocks)].mean(axis=1)
        for start, stop in pairwise(_ACTIVITY_QUANTILES)
    ]
    quantiles = [_compute_log_power(_compute_quantiles(x, _QUANTILES)) for x in patch_powers]
    summary = _concatenate_features([*spectra, *quantiles])
    if n_planes == 1:
        return np.hstack([summary, summary])
    # Luminance has the mean chrominance as its context, and each chrominance has luminance.
    return np.hstack([summary, [summary[1:].mean(axis=0), summary[0], summary[0]]])


def _concatenate_features(arrays: Iterable[NDArray[Any]]) -> Floats32:
    """Flatten each array (P, ...) to (P, n), and concatenate the columns."""
    return np.concatenate([x.reshape(len(x), -1) for x in arrays], axis=1, dtype=np.float32)


def _compute_log_power(power: NDArray[Any]) -> Floats32:
    return np.asarray(np.log(power + _MIN_POWER), np.float32)


def _compute_quantiles(values: Floats32, quantiles: Floats) -> Floats32:
    """Return quantiles along axis 1. Sorting is several times faster than ``np.quantile``."""
    return np.sort(values, axis=1)[:, (quantiles * values.shape[1]).astype(int)]


def _transform_patches(planes: Floats32, side: int) -> tuple[Floats32, Floats32]:
    """Return the patches' means (plane, patch) and their DCT power (plane, patch, band)."""
    dct_matrix, band_matrix = _PATCH_TRANSFORMS[side]
    coefficients = extract_patches(planes, side) @ dct_matrix
    return coefficients[..., 0] / side, coefficients**2 @ band_matrix


def assign_intensity_bins(intensity: Floats) -> NDArray[np.intp]:
    """Bin ``intensity`` by recursive splits at the mean, which resolve a sparse bright tail."""

    def compute_mean(values: Floats) -> float:
        return float(values.sum()) / values.size

    # A rounded mean can lie outside the range of equal values.
    edges = [compute_mean(intensity)]
    high = intensity.max()
    while len(edges) < N_INTENSITY_BINS - 2:
        edges.append(compute_mean(intensity[intensity >= min(edges[-1], high)]))
    lower_edge = compute_mean(intensity[intensity <= max(edges[0], intensity.min())])
    return np.array([lower_edge, *edges]).searchsorted(intensity)


def _summarize_intensity_bins(power: Floats32, intensity: Floats) -> tuple[Floats32, list[float]]:
    """Return each bin's log quantiles and log mean of ``power``, and its size and intensity."""
    summaries = []
    positions = []
    bins = assign_intensity_bins(intensity)
    shifted_intensity = intensity - intensity.min()
    intensity_range = shifted_intensity.max() + math.sqrt(_MIN_POWER)
    for index in range(N_INTENSITY_BINS):
        (sample_indices,) = (bins == index).nonzero()
        positions.append(math.sqrt(sample_indices.size / intensity.size))
        if not sample_indices.size:
            sample_indices = np.arange(intensity.size)
        positions.append(
            math.sqrt(
                shifted_intensity[sample_indices].sum() / sample_indices.size / intensity_range
            )
        )
        bin_power = power.take(sample_indices, axis=1)
        summaries.append(_compute_quantiles(bin_power, _BIN_QUANTILES))
        # The quantiles of sparse photon counts are zero, but their mean is not.
        summaries.append(bin_power[..., -1].sum(axis=1) / sample_indices.size)
    return _compute_log_power(_concatenate_features(summaries)), positions


def _compute_anisotropy(flat_power: Floats32) -> Floats32:
    """Return, per octave, the RMS change of the log spectrum under transposition."""
    spectrum = _compute_log_power(flat_power).reshape(-1, BLOCK_SIZE, BLOCK_SIZE)
    differences = (spectrum - spectrum.swapaxes(1, 2)).reshape(len(spectrum), -1)
    return np.log1p(np.sqrt(differences**2 @ _OCTAVE_MATRIX))


def _compute_residual_moments(planes: Floats32) -> Floats32:
    """Return the compressed skewness and kurtosis of the blocks' discrete Laplacian."""
    residual = 4 * planes[..., 1:-1, 1:-1] - planes[..., :-2, 1:-1] - planes[..., 2:, 1:-1]
    residual -= planes[..., 1:-1, :-2] + planes[..., 1:-1, 2:]
    residual /= np.sqrt(np.mean(residual**2, axis=(2, 3), keepdims=True) + 100 * _MIN_POWER)
    squares = residual**2
    moments = [squares * residual, squares**2, np.abs(residual)]
    return np.arcsinh(np.mean(moments, axis=(2, 3, 4)).T)


def _compute_plane_correlation(coefficients: Floats32) -> Floats32:
    """Return, per octave, the mean absolute within-block correlation with the previous plane."""
    norms = np.sqrt(coefficients**2 @ _OCTAVE_MATRIX + 100 * _MIN_POWER)
    previous = np.arange(len(coefficients)) - 1
    products = (coefficients * coefficients[previous]) @ _OCTAVE_MATRIX
    return np.asarray(np.abs(products / (norms * norms[previous])).mean(axis=1))


def measure_blockiness(values: NDArray[Any]) -> Floats:
    """Return the relative strength of period-8 discontinuities along the two axes, ascending."""
    plane = values.reshape(-1, *values.shape[-3:])[0, ..., values.shape[-1] // 2]
    if min(plane.shape) < 4 * _JPEG_BLOCK_SIZE:
        return np.zeros(2)
    ratios = []
    for lines in (plane, plane.T):
        differences = np.abs(np.diff(lines[:: max(len(lines) // 128, 1)].astype(float), 3))
        # Clipping limits the influence of image edges.
        profile = np.minimum(differences, 2 * differences.mean()).mean(axis=0)
        n_periods = len(profile) // _JPEG_BLOCK_SIZE
        by_phase = profile[: n_periods * _JPEG_BLOCK_SIZE].reshape(n_periods, -1)
        by_phase = by_phase / (profile.mean() or np.inf)
        deviations = by_phase - by_phase.mean(axis=1, keepdims=True)
        lower_bound = deviations.mean(axis=0) - 2 * deviations.std(axis=0) / math.sqrt(n_periods)
        ratios.append(lower_bound.max())
    return np.sort(np.clip(ratios, 0, 1))
