"""Cache-line-aligned arrays. A SIMD load that straddles two cache lines is slower."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

_CACHE_LINE_BYTES = 64


def allocate_aligned(shape: tuple[int, ...], value: float, dtype: DTypeLike) -> NDArray[Any]:
    """Return ``np.full(shape, value, dtype)`` with its data aligned to a cache line."""
    size = math.prod(shape)
    buffer = np.full(size + _CACHE_LINE_BYTES // np.dtype(dtype).itemsize, value, dtype)
    offset = -buffer.ctypes.data % _CACHE_LINE_BYTES // buffer.itemsize
    return buffer[offset : offset + size].reshape(shape)
