"""Estimation of the current frame's sensor noise, which follows the camera's gain."""

from typing import Any

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats32
from sparsekit.video._background.planes import CHANNEL_PAIRS, f32, u64

_REGIONS_PER_AXIS = 3
_SAMPLES_PER_AXIS = 6  # in each region
_SELECTED_REGION_COUNT = 3
_WINSOR_RATIO = 6  # limit of a sample's squared norm, relative to the median of its region


def estimate_noise_covariance(y: Floats32, b: Floats32, field: Floats32) -> Floats32:
    """Return the covariance of the residual's 3x3 means, in the order of ``CHANNEL_PAIRS``.

    The Potts prior removes white noise but not correlated noise, which these means retain. Sensor
    noise covers the frame, unlike water or objects, so the regions of least variance are used.
    """
    covariances = np.zeros((_REGIONS_PER_AXIS**2, len(CHANNEL_PAIRS)), f32)
    traces = np.zeros(len(covariances), f32)
    region_count = _compute_region_covariances(y, b, field, covariances, traces)
    selected = traces[:region_count].argsort()[:_SELECTED_REGION_COUNT]
    return np.asarray(covariances.take(selected, axis=0).sum(axis=0) / max(selected.size, 1))


@jit_compile
def _compute_region_covariances(
    y: Floats32, b: Floats32, field: Floats32, covariances: Floats32, traces: Floats32
) -> int:
    """Accumulate the winsorized covariance of each valid region, and return the region count.

    A region is invalid if it is mostly foreground or constant.
    """
    height, width = field.shape
    grid_size = _REGIONS_PER_AXIS * _SAMPLES_PER_AXIS
    means = np.empty((_SAMPLES_PER_AXIS**2, 3), f32)
    norms = np.empty(len(means), f32)
    region_count = 0
    for region in range(len(covariances) if min(height, width) >= grid_size else 0):
        region_row, region_column = divmod(region, _REGIONS_PER_AXIS)
        sample_count = 0
        for row in range(region_row * _SAMPLES_PER_AXIS, (region_row + 1) * _SAMPLES_PER_AXIS):
            for column in range(
                region_column * _SAMPLES_PER_AXIS, (region_column + 1) * _SAMPLES_PER_AXIS
            ):
                v = 1 + row * (height - 2) // grid_size
                u = 1 + column * (width - 2) // grid_size
                is_constant = y[1, v - 1, u - 1] == y[1, v, u] == y[1, v + 1, u + 1]
                if field[v, u] > 0 or is_constant:  # letterbox bars have no noise
                    continue
                norms[sample_count] = 0
                for c in range(3):
                    means[sample_count, c] = _compute_mean_residual(y, b, c, v, u)
                    norms[sample_count] += means[sample_count, c] * means[sample_count, c]
                sample_count += 1
        if 2 * sample_count < len(means):
            continue
        winsor_limit = _WINSOR_RATIO * _select_median(norms, sample_count)
        for i in range(sample_count):
            weight = (winsor_limit / norms[i] if norms[i] > winsor_limit else 1.0) / sample_count
            traces[region_count] += weight * norms[i]
            for entry, (j, k) in enumerate(CHANNEL_PAIRS):
                covariances[region_count, entry] += weight * means[i, j] * means[i, k]
        region_count += 1
    return region_count


@jit_inline
def _select_median(values: Floats32, count: int) -> Any:
    """Return the upper median of ``values[:count]``. ``np.partition`` takes 4 s to compile."""
    median = f32(0)
    for i in range(count):
        rank = 0
        for j in range(count):
            rank += values[j] < values[i]
        median = max(median, values[i]) if rank <= count // 2 else median
    return median


@jit_inline
def _compute_mean_residual(y: Floats32, b: Floats32, c: int, row: int, column: int) -> Any:
    total = f32(0)
    for dv in range(3):
        for du in range(3):
            index = u64(c), u64(row + dv - 1), u64(column + du - 1)
            total += y[index] - b[index]
    return total / f32(3 * 3)
