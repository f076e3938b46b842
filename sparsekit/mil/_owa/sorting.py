"""A vectorized sorting network for many short columns."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.jit import jit_compile

LANES = 32  # columns that are sorted at once


def allocate_sort_buffer(n_rows: int, dtype: DTypeLike) -> NDArray[Any]:
    """Allocate a buffer for ``sort_columns``. Cache-line alignment saves a third of the time."""
    return allocate_aligned((n_rows, LANES), 0, dtype)


@jit_compile
def sort_columns(block: NDArray[Any], n: int) -> None:
    """Sort the first ``n`` rows of a contiguous (rows, LANES) block, each column ascending.

    This is Batcher's merge exchange sort. Its comparisons are data-independent, so all columns are
    processed together in SIMD instructions.
    """
    flat = block.reshape(block.size)
    max_stride = 1
    while 2 * max_stride < n:
        max_stride *= 2
    stride = (
        max_stride  # the number of consecutive rows compared with the rows ``distance`` below them
    )
    while stride > 0:
        merge_size = max_stride
        first = 0
        distance = stride
        while distance > 0:
            while first < n - distance:
                # Unsigned indices skip numba's negative-index check.
                upper, lower = np.uint64(first * LANES), np.uint64((first + distance) * LANES)
                for k in range(np.uint64(min(stride, n - distance - first) * LANES)):
                    a, b = flat[upper + k], flat[lower + k]
                    flat[upper + k], flat[lower + k] = min(a, b), max(a, b)
                first += 2 * stride
            first = stride
            distance = merge_size - stride
            merge_size //= 2
        stride //= 2
