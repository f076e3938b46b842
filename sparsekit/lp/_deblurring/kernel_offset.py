"""Removal of the constant offset (camera bias or background) from a measured kernel."""

import numpy as np
from scipy import ndimage, special

from sparsekit._shared.types import Floats

_MIN_KERNEL_SIZE = 32  # entries; a smaller kernel has too few background samples
_SIGNIFICANCE = 4  # standard deviations
_MAX_RELATIVE_SLOPE = 0.02  # of the background, relative to the peak's height
_SIGMA_QUANTILES = special.ndtr([-1, 0, 1])  # of a Gaussian: its mean, and one sigma either side


def remove_kernel_offset(kernel: Floats) -> Floats:
    """Return ``kernel`` without its constant background and the noise in it, normalized to sum 1.

    A kernel with no such background is returned unchanged. The tail of an optical point spread
    function decays at least as 1 / r^2, whereas an offset is constant. A box or a truncated
    Gaussian has no peak that is large relative to its variation near the border.
    """
    if kernel.size < _MIN_KERNEL_SIZE:
        return kernel
    axes = np.ix_(*(np.linspace(-1, 1, side) for side in kernel.shape))
    squared_radii = np.ravel(sum(axis**2 for axis in axes))
    order = np.argsort(-squared_radii, kind="stable")
    outer_indices, inner_indices, _ = np.split(order, [kernel.size // 8, 3 * kernel.size // 8])
    # Return early if the median offset is exactly 0.
    if 2 * np.count_nonzero(kernel.flat[outer_indices]) < outer_indices.size - 1:
        return kernel
    low, offset, high = np.quantile(kernel.flat[outer_indices], _SIGMA_QUANTILES)
    noise = (high - low) / 2
    peak_height = kernel.max() - offset
    slope = abs(np.median(kernel.flat[inner_indices]) - offset)
    tail_slope = abs(offset) * (
        squared_radii[outer_indices].mean() / squared_radii[inner_indices].mean() - 1
    )
    slope_error = _SIGNIFICANCE * noise / np.sqrt(outer_indices.size)
    is_constant = slope < min(tail_slope / 2, _MAX_RELATIVE_SLOPE * peak_height) + slope_error
    if not (is_constant and abs(offset) > noise and peak_height > 2 * _SIGNIFICANCE * noise):
        return kernel

    # Noise outside the support would otherwise add a random error to the transfer function.
    local_mean = ndimage.uniform_filter(kernel - offset, 3, mode="constant")
    local_noise = noise / np.sqrt(np.minimum(kernel.shape, 3).prod())
    is_significant = local_mean > _SIGNIFICANCE * local_noise + 1e-12 * peak_height
    support = ndimage.maximum_filter(is_significant, 3)
    if np.count_nonzero(~support) >= outer_indices.size:
        offset = kernel[~support].mean()
    corrected = np.where(support, kernel - offset, 0)
    return corrected / float(corrected.sum()) if corrected.sum() > 0 else kernel
