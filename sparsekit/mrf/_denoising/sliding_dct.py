"""One pass of sliding-window DCT shrinkage over a plane, on 16 blocks at a time.

The columns are stored in polyphase order: sorted by their index modulo the stride of the blocks.
One pixel of 16 successive blocks is then contiguous, and so is one SIMD vector.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from sparsekit._image.channels import make_dct_basis
from sparsekit._image.noise_features import BLOCK_SIZE
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.simd import N_LANES, Vector, broadcast, load, store, where_less
from sparsekit._shared.types import Floats, Floats32, Ints

type _Layout = tuple[Ints, int]

_THRESHOLD = 2.7  # in standard deviations of the noise, as in BM3D
_KAISER_BETA = 2
_STRIDES_PER_BLOCK = 4


class _Transform(NamedTuple):
    analysis: Floats32  # (frequency, pixel)
    synthesis: Floats32  # (pixel, frequency), with the aggregation window
    window: Floats32


@cache
def _make_transform(side: int) -> _Transform:
    basis = make_dct_basis(side).astype(np.float32, "C")
    window = np.kaiser(side, _KAISER_BETA).astype(np.float32)
    return _Transform(basis, np.ascontiguousarray((basis * window).T), window)


class BlockGrid:
    """The overlapping blocks of ``side`` pixels that cover a symmetrically padded plane."""

    def __init__(self, shape: tuple[int, ...], side: int) -> None:
        self.side = side
        self._height, self._width = shape
        self._stride = side // _STRIDES_PER_BLOCK
        self._margin = side // 2
        # Blocks start every stride, from -margin up to the last pixel.
        n_block_rows, n_block_columns = (
            math.ceil((x + self._margin) / self._stride) for x in shape
        )
        row_count = n_block_rows + _STRIDES_PER_BLOCK - 1
        self._block_count = N_LANES * math.ceil(n_block_columns / N_LANES)
        # Each phase is padded for the last blocks, and a row is a whole number of vectors.
        phase_length = self._block_count + max(_STRIDES_PER_BLOCK, N_LANES // self._stride)
        self._rows = self._reflect_indices(row_count * self._stride, self._height)
        columns = self._reflect_indices(phase_length * self._stride, self._width)
        self._columns = columns.reshape(phase_length, self._stride).T.ravel()
        quotients, phases = np.divmod(np.arange(len(columns)), self._stride)
        self._positions = phases * phase_length + quotients

    def _reflect_indices(self, count: int, length: int) -> Ints:
        indices = (np.arange(count) - self._margin) % (2 * length)
        return np.minimum(indices, 2 * length - 1 - indices)

    def _pad_plane(self, plane: Floats32) -> Floats32:
        return _gather_pixels(np.ascontiguousarray(plane), self._rows, self._columns)

    def _crop_plane(self, padded: Floats32) -> Floats32:
        rows = np.arange(self._margin, self._margin + self._height)
        columns = self._positions[self._margin : self._margin + self._width]
        return _gather_pixels(padded, rows, columns)

    def shrink_plane(
        self, y: Floats32, pilot: Floats32 | None, variance: Floats, gain: Floats32, keep_dc: bool
    ) -> tuple[Floats32, Floats32]:
        """Return the denoised plane and its posterior variance.

        Without a ``pilot`` estimate the coefficients are hard-thresholded, and with one they are
        Wiener-filtered. Their noise variance is ``variance``, which is given for 16 x 16 blocks,
        times the block's mean ``gain``.
        """
        frequencies = np.arange(self.side) * BLOCK_SIZE // self.side
        block_variance = variance[np.ix_(frequencies, frequencies)].astype(np.float32, "C")
        padded = self._pad_plane(y)
        transform = _make_transform(self.side)
        total, weight_sum = _shrink_strips(
            padded,
            padded if pilot is None else self._pad_plane(pilot),
            self._pad_plane(gain),
            block_variance,
            transform,
            self._positions[: self.side],
            self._block_count,
            pilot is None,
            keep_dc,
        )
        weight_sum = self._crop_plane(weight_sum)
        # A block's weight is the reciprocal of the summed variance of its pixels.
        coverage = float(transform.window.mean() / self._stride) ** 2
        estimate = self._crop_plane(total)
        estimate /= weight_sum
        return estimate, np.divide(coverage, weight_sum, out=weight_sum)


@jit_compile
def _gather_pixels(plane: Floats32, rows: Ints, columns: Ints) -> Floats32:
    """Return ``plane[np.ix_(rows, columns)]``, several times faster."""
    result = np.empty((len(rows), len(columns)), np.float32)
    for i, row in enumerate(rows):
        for j in range(len(columns)):
            result[i, j] = plane[np.uint64(row), np.uint64(columns[j])]
    return result


@jit_compile
def _shrink_strips(
    y: Floats32,
    pilot: Floats32,
    gain: Floats32,
    variance: Floats32,
    transform: _Transform,
    columns: Ints,
    block_count: int,
    is_hard: bool,
    keep_dc: bool,
) -> tuple[Floats32, Floats32]:
    """Return the weighted sum of the shrunken blocks, and the sum of their weights.

    ``columns`` holds the positions of the first block's columns.
    """
    analysis, synthesis, window = transform
    side = len(window)
    height, width = y.shape
    row_offsets = np.empty(side, np.int64)
    lane_offsets = np.empty(side, np.int64)
    for i in range(side):
        row_offsets[i] = i * width
        lane_offsets[i] = i * N_LANES
    # A layout is the offset of each vector in a group, and the step from one group to the next.
    row_layout: Any = row_offsets, np.int64(N_LANES)
    column_layout = columns, width
    frequency_layout = lane_offsets, side * N_LANES
    total = np.zeros((height, width), np.float32)
    weight_sum = np.zeros((height, width), np.float32)
    lines = np.empty((side, width), np.float32)
    pilot_lines = np.empty((side, width), np.float32)
    result_lines = np.empty((side, width), np.float32)
    line_gains = np.empty(width, np.float32)
    line_weights = np.empty(width, np.float32)
    coefficients = np.empty((side, side * N_LANES), np.float32)
    pilot_coefficients = coefficients if is_hard else np.empty((side, side * N_LANES), np.float32)
    zero = broadcast(np.float32(0))
    vector_count = width // N_LANES
    # numba would compile _multiply again for each literal argument.
    origin: Any = np.int64(0)
    overwrite: Any = np.bool_(False)
    accumulate: Any = np.bool_(True)
    for top in range(0, height - side + 1, side // _STRIDES_PER_BLOCK):
        start = top * width
        _multiply(
            analysis, y, start, row_layout, lines, origin, row_layout, vector_count, overwrite
        )
        if not is_hard:
            _multiply(
                analysis,
                pilot,
                start,
                row_layout,
                pilot_lines,
                origin,
                row_layout,
                vector_count,
                overwrite,
            )
        for column in range(0, width, N_LANES):
            gain_sum = zero
            for i in range(side):
                gain_sum = gain_sum + load(gain, start + row_offsets[i] + column)
                store(result_lines, row_offsets[i] + column, zero)
            store(line_gains, column, gain_sum / broadcast(np.float32(side**2)))
            store(line_weights, column, zero)

        for block in range(0, block_count, N_LANES):
            _multiply(
                analysis,
                lines,
                block,
                column_layout,
                coefficients,
                origin,
                frequency_layout,
                side,
                overwrite,
            )
            if not is_hard:
                _multiply(
                    analysis,
                    pilot_lines,
                    block,
                    column_layout,
                    pilot_coefficients,
                    origin,
                    frequency_layout,
                    side,
                    overwrite,
                )
            block_gain = zero
            for j in range(side):
                block_gain = block_gain + load(line_gains, block + columns[j])
            weight = _shrink_coefficients(
                coefficients, pilot_coefficients, variance, block_gain, is_hard, keep_dc
            )
            _multiply(
                synthesis,
                coefficients,
                origin,
                frequency_layout,
                result_lines,
                block,
                column_layout,
                side,
                accumulate,
            )
            for j in range(side):
                position = block + columns[j]
                store(
                    line_weights,
                    position,
                    load(line_weights, position) + broadcast(window[j]) * weight,
                )

        _multiply(
            synthesis,
            result_lines,
            origin,
            row_layout,
            total,
            start,
            row_layout,
            vector_count,
            accumulate,
        )
        for i in range(side):
            for column in range(0, width, N_LANES):
                position = start + row_offsets[i] + column
                weight = broadcast(window[i]) * load(line_weights, column)
                store(weight_sum, position, load(weight_sum, position) + weight)
    return total, weight_sum


@jit_compile
def _shrink_coefficients(
    coefficients: Floats32,
    pilot_coefficients: Floats32,
    variance: Floats32,
    gain: Vector,
    is_hard: bool,
    keep_dc: bool,
) -> Vector:
    """Shrink and weight 16 blocks in place. Return their weights, 1 / posterior variance."""
    side = len(variance)
    zero = broadcast(np.float32(0))
    one = broadcast(np.float32(1))
    squared_threshold = broadcast(np.float32(_THRESHOLD**2))
    posterior_variance = zero
    for i in range(side):
        for j in range(side):
            position = (i * side + j) * N_LANES
            pilot = load(pilot_coefficients, position)
            power = pilot * pilot
            noise_variance = gain * broadcast(variance[i, j])
            if is_hard:
                factor = where_less(squared_threshold * noise_variance, power, one, zero)
            else:
                factor = power / (power + noise_variance)
            if position == 0:
                posterior_variance = noise_variance  # the DC always counts, which bounds the weight
                factor = one if keep_dc else factor
            else:
                posterior_variance = posterior_variance + factor * noise_variance
            store(coefficients, position, factor * load(coefficients, position))
    weight = one / posterior_variance
    for position in range(0, coefficients.size, N_LANES):
        store(coefficients, position, weight * load(coefficients, position))
    return weight


@jit_compile
def _multiply(
    matrix: Floats32,
    source: Floats32,
    source_start: int,
    source_layout: _Layout,
    target: Floats32,
    target_start: int,
    target_layout: _Layout,
    group_count: int,
    accumulate: bool,
) -> None:
    """Multiply each group of vectors in ``source`` by ``matrix``, whose side is a multiple of 4."""
    source_offsets, source_step = source_layout
    target_offsets, target_step = target_layout
    zero = broadcast(np.float32(0))
    for group in range(group_count):
        source_base = source_start + group * source_step
        target_base = target_start + group * target_step
        for row in range(0, len(matrix), 4):
            # Four sums in registers share each load. Unsigned indices skip the wraparound check.
            first = second = third = fourth = zero
            i = np.uint64(row)
            for k in range(len(matrix)):
                vector = load(source, source_base + source_offsets[k])
                first = first + broadcast(matrix[i, k]) * vector
                second = second + broadcast(matrix[i + np.uint64(1), k]) * vector
                third = third + broadcast(matrix[i + np.uint64(2), k]) * vector
                fourth = fourth + broadcast(matrix[i + np.uint64(3), k]) * vector
            for index, result in enumerate((first, second, third, fourth)):
                position = target_base + target_offsets[row + index]
                store(target, position, result + load(target, position) if accumulate else result)
