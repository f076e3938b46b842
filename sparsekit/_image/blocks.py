"""Block means of a frame, for DC images."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bytes, Floats
from sparsekit._shared.validation import as_contiguous

type BytesOrFloats = tuple[Bytes, Floats]  # exactly one of the two arrays is non-empty


def compute_block_means(frame: NDArray[Any], height: int, width: int, step: int = 1) -> Floats:
    """Average every ``step``-th row of each block. Partial blocks at the border are dropped."""
    means = np.empty((len(frame) // height, frame.shape[1] // width, frame.shape[2]))
    _dispatch_block_means(split_by_dtype(frame), height, width, step, means)
    return means


def split_by_dtype(frame: NDArray[Any]) -> BytesOrFloats:
    """Pack ``frame`` so that one kernel signature takes every dtype without converting uint8."""
    if frame.dtype == np.uint8:
        return as_contiguous(frame, np.uint8), np.empty((0,) * frame.ndim)
    return np.empty((0,) * frame.ndim, np.uint8), as_contiguous(frame)


@jit_compile
def _dispatch_block_means(
    frame: BytesOrFloats, height: int, width: int, step: int, out: Floats
) -> None:
    if frame[0].size:
        _average_blocks(frame[0], height, width, step, np.empty(frame[0][0].size, np.float32), out)
    else:
        _average_blocks(frame[1], height, width, step, np.empty(frame[1][0].size), out)


@jit_compile
def _average_blocks(
    frame: Any, height: int, width: int, step: int, column_sums: Any, out: Floats
) -> None:
    cast = column_sums.dtype.type
    weight = 1 / (width * len(range(0, height, step)))
    # Unsigned indices skip the wraparound check. With one channel, all three offsets are 0.
    channel_count = np.uint64(out.shape[2])
    green_offset = channel_count // np.uint64(2)
    blue_offset = channel_count - np.uint64(1)
    for block_row, means in enumerate(out):
        for row_offset in range(0, height, step):
            row = frame[block_row * height + row_offset].ravel()
            for i in range(column_sums.size):
                column_sums[i] = (column_sums[i] if row_offset else cast(0)) + cast(row[i])
        j = np.uint64(0)
        for mean in means:
            red = green = blue = cast(0)
            stop = j + np.uint64(width) * channel_count
            while j < stop:
                red += column_sums[j]
                green += column_sums[j + green_offset]
                blue += column_sums[j + blue_offset]
                j += channel_count
            mean[0] = weight * red
            mean[green_offset] = weight * green
            mean[blue_offset] = weight * blue
