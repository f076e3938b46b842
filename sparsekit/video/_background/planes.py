"""Conversion of frames to planes: float32 arrays (3, height, width), divided by a scale."""

from typing import Any

import numpy as np

from sparsekit._image.blocks import BytesOrFloats
from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.simd import N_LANES, load, store
from sparsekit._shared.types import Floats32

f32 = np.float32  # a Python float would promote a whole loop to float64
u64 = np.uint64  # unsigned indices skip the wraparound check, which prevents vectorization
BAND_HEIGHT = 4  # rows that share a scatter matrix
CHANNEL_PAIRS = ((0, 0), (1, 1), (2, 2), (0, 1), (0, 2), (1, 2))  # the entries of such a matrix
INTENSITY_OFFSET = f32(1e-4)  # added to every value, since a zero tile gives zero components
MISSING = f32(-1)  # the value of a pixel that is outside the displaced frame


@jit_compile
def convert_to_planes(
    frame: BytesOrFloats, cell_size: int, scale: float, planes: Floats32
) -> float:
    """Set ``planes`` to the cell means of ``frame / scale``, and return their maximum.

    Grey is replicated to three channels. Partial cells at the border are dropped.
    """
    as_bytes, as_floats = frame
    _, height, width = planes.shape
    _, frame_width, n_channels = as_bytes.shape if as_bytes.size else as_floats.shape
    byte_values, float_values = as_bytes.ravel(), as_floats.ravel()
    row_size = frame_width * n_channels
    factor = 1 / (scale * cell_size * cell_size)
    byte_factor = f32(factor)
    column_sums = np.empty(row_size + N_LANES, f32)
    cell_sums = np.empty(row_size + N_LANES, f32) if cell_size > 1 else column_sums
    for i in range(row_size, column_sums.size):
        column_sums[i] = 0
    max_bits = np.int32(0)  # non-negative floats sort like their bits, and integer maxima vectorize
    bits = cell_sums.view(np.int32)
    for v in range(height):
        for k in range(cell_size):
            row_offset = u64((v * cell_size + k) * row_size)
            # A full-resolution frame is rounded like its float copy; downsampling favours speed.
            for i in range(row_size if as_bytes.size and cell_size == 1 else 0):
                column_sums[i] = f32(factor * byte_values[row_offset + u64(i)])
            for i in range(row_size if as_bytes.size and cell_size > 1 else 0):
                value = byte_factor * f32(byte_values[row_offset + u64(i)])
                column_sums[i] = column_sums[i] + value if k else value
            for i in range(0 if as_bytes.size else row_size):
                value = f32(factor * float_values[row_offset + u64(i)])
                column_sums[i] = column_sums[i] + value if k else value
        # Only the first n_channels lanes are valid. The next cell overwrites the others.
        for u in range(width if cell_size > 1 else 0):
            total = load(column_sums, u * cell_size * n_channels)
            for k in range(1, cell_size):
                total = total + load(column_sums, (u * cell_size + k) * n_channels)
            store(cell_sums, u * n_channels, total)
        for i in range(width * n_channels):
            max_bits = max(max_bits, bits[i])
        red, green, blue = planes[0, v], planes[1, v], planes[2, v]
        for u in range(width if n_channels == 1 else 0):
            red[u] = green[u] = blue[u] = cell_sums[u] + INTENSITY_OFFSET
        for u in range(width if n_channels == 3 else 0):
            red[u] = cell_sums[3 * u] + INTENSITY_OFFSET
            green[u] = cell_sums[3 * u + 1] + INTENSITY_OFFSET
            blue[u] = cell_sums[3 * u + 2] + INTENSITY_OFFSET
    bits[0] = max_bits
    return float(cell_sums[0] + INTENSITY_OFFSET)


@jit_inline
def is_censored(observed: Any, predicted: Any, saturation: Any) -> Any:
    """Test whether a pixel is missing, or saturated at a value below ``predicted``."""
    return (observed < f32(0)) | ((observed >= saturation) & (predicted > observed))


@jit_inline
def get_grid_step(pixel_count: int, sample_count: int) -> int:
    """Return the spacing of a square grid of about ``sample_count`` pixels."""
    return max(1, int((pixel_count / sample_count) ** 0.5))
