"""Thresholding in an undecimated wavelet frame, with periodic boundaries.

The image is padded and flattened, so that a shift along any axis is an index offset. No subband is
stored: each block of pixels is analysed, thresholded and synthesized while it is in the L1 cache.
"""

from functools import lru_cache, reduce
from itertools import product
from typing import Any

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats32, Ints
from sparsekit.lp._thresholding import convert_threshold_to_lam, gst

# One filter in each row, low-pass first. Both banks generate Parseval frames.
FILTER_BANKS = {
    "spline": np.array([[1, 2, 1], [2**0.5, 0, -(2**0.5)], [-1, 2, -1]]) / 4,  # Ron and Shen, 1997
    "haar": np.array([[1, 1, 0], [1, -1, 0]]) / 2,
}
_DEGREE = 6
_BLOCK_SIZE = 510  # 512 with the two extra coefficients that synthesis reads


@lru_cache
def fit_shrinkage_polynomial(p: float) -> Floats32:
    """Return ``(y - gst(y)) / tau`` as a polynomial in ``sqrt(tau / y)``, lowest power first.

    It is exact for p = 0 and p = 1. Between them its error is below 0.03 for y up to 1000 tau.
    Unlike the root of GST, it is evaluated in single precision, with no power function.
    """
    nodes = (1 - np.cos(np.pi * (np.arange(64) + 0.5) / 64)) / 2  # Chebyshev nodes in (0, 1)
    y = 1 / nodes**2
    shrinkage = y - gst(y, convert_threshold_to_lam(1.0, p), p)
    return Polynomial.fit(nodes, shrinkage, _DEGREE, domain=[-1, 1]).coef.astype(np.float32)


@jit_inline
def _add_filtered(
    source: Floats32, start: int, step: int, taps: Floats32, out: Floats32, overwrite: bool
) -> None:
    """Add ``sum_k taps[k] source[start + k step + i]`` to ``out[i]``, for k = 0, 1, 2."""
    first, second, third = taps[0], taps[1], taps[2]
    for i in range(out.size):
        # Unsigned indices have no wraparound test, which would prevent vectorization.
        total = (
            first * source[np.uint64(start + i)]
            + second * source[np.uint64(start + step + i)]
            + third * source[np.uint64(start + 2 * step + i)]
        )
        out[i] = total if overwrite else out[i] + total


@jit_compile
def _threshold_band(band: Floats32, tau: np.float32, polynomial: Floats32, gains: Floats32) -> None:
    """Apply GST in place to real values (1, n), or to the modulus of complex values (2, n).

    An empty ``polynomial`` selects soft thresholding. ``gains`` is a scratch buffer.
    """
    zero = np.float32(0)
    one = np.float32(1)
    if len(band) == 1:
        for i in range(gains.size):
            gains[i] = tau / abs(band[0, i])
    else:
        for i in range(gains.size):
            gains[i] = tau / np.sqrt(band[0, i] * band[0, i] + band[1, i] * band[1, i])
    if polynomial.size == 0:
        for i in range(gains.size):
            gains[i] = one - gains[i] if gains[i] < one else zero
    else:
        for i in range(gains.size):
            root = np.sqrt(gains[i])
            shrinkage = zero
            for power in range(_DEGREE, -1, -1):
                shrinkage = shrinkage * root + polynomial[power]
            gain = one - gains[i] * shrinkage
            gains[i] = gain if gains[i] < one else zero
    for channel in range(len(band)):
        for i in range(gains.size):
            band[channel, i] *= gains[i]


@jit_compile
def _shrink_blocks(
    image: Floats32,
    pixel_count: int,
    offsets: Ints,
    outer_filters: Floats32,
    filters: Floats32,
    thresholds: Floats32,
    polynomial: Floats32,
    out: Floats32,
) -> None:
    """Add the synthesis of the thresholded subbands of ``image`` (channels, pixels) to ``out``.

    ``filters`` act along the last axis. ``outer_filters`` act on the rows at ``offsets``.
    """
    line = np.empty(_BLOCK_SIZE + 4, np.float32)
    synthesis = np.empty(_BLOCK_SIZE, np.float32)
    bands = np.empty((len(filters), len(image), _BLOCK_SIZE + 2), np.float32)
    gains = np.empty(_BLOCK_SIZE + 2, np.float32)
    for start in range(0, pixel_count, _BLOCK_SIZE):
        for outer in range(len(outer_filters)):
            for channel in range(len(image)):
                for k in range(0, len(offsets), 3):
                    taps = outer_filters[outer, k : k + 3]
                    _add_filtered(
                        image[channel], start + offsets[k], offsets[1], taps, line, k == 0
                    )
                for inner in range(len(filters)):
                    _add_filtered(line, 0, 1, filters[inner], bands[inner, channel], True)
            for inner in range(len(filters)):
                if thresholds[outer, inner] > 0:
                    _threshold_band(bands[inner], thresholds[outer, inner], polynomial, gains)
            for channel in range(len(image)):
                for inner in range(len(filters)):
                    band = bands[inner, channel]
                    _add_filtered(band, 2, -1, filters[inner], synthesis, inner == 0)
                for k in range(len(offsets)):
                    weight = outer_filters[outer, k]
                    target = out[channel, start + offsets[k] + 2 :]
                    for i in range(_BLOCK_SIZE):
                        target[i] += weight * synthesis[i]


class WaveletShrinkage:
    """The map ``x -> W^T gst(W x)`` for one level of a frame ``W``, and one image shape."""

    def __init__(self, shape: tuple[int, ...], is_complex: bool, wavelet: str) -> None:
        filters = FILTER_BANKS[wavelet]
        outer_filters = reduce(np.kron, [filters] * (len(shape) - 1))
        self._filters = filters.astype(np.float32)
        self._outer_filters = outer_filters.astype(np.float32)
        # Each threshold is proportional to the subband's standard deviation under white noise.
        norms = np.outer(np.linalg.norm(outer_filters, axis=1), np.linalg.norm(filters, axis=1))
        norms[0, 0] = 0  # the approximation is not penalized
        self._band_weights = norms.astype(np.float32)

        padded_shape = np.add(shape, 4)
        corners = np.array([(*index, 0) for index in product(range(3), repeat=len(shape) - 1)])
        self._offsets = np.ravel_multi_index(tuple(corners.T), padded_shape).astype(np.int64)
        size = int(padded_shape.prod())
        self._count = size - int(self._offsets[-1])
        self._buffers = np.zeros((2, 1 + is_complex, size + _BLOCK_SIZE + 4), np.float32)
        self._padded, padded_out = self._buffers[..., :size].reshape(2, -1, *padded_shape)
        self._interior = (slice(None), *[slice(2, -2)] * len(shape))
        self._out = padded_out[self._interior]
        self._shape = shape

    def apply(self, x: NDArray[Any], tau: float, p: float) -> NDArray[Any]:
        """Return the flat float32 or complex64 image ``x``, thresholded at ``tau``."""
        channels = np.moveaxis(x.view(np.float32).reshape(*self._shape, -1), -1, 0)
        self._padded[self._interior] = channels
        for axis, length in enumerate(self._shape, start=1):
            border = np.array([-2, -1, length, length + 1])
            lines = np.moveaxis(self._padded, axis, 0)
            lines[border + 2] = lines[border % length + 2]
        source, out = self._buffers
        out[:] = 0
        _shrink_blocks(
            source,
            self._count,
            self._offsets,
            self._outer_filters,
            self._filters,
            np.float32(tau) * self._band_weights,
            fit_shrinkage_polynomial(p) if p < 1 else np.empty(0, np.float32),
            out,
        )
        return np.stack(list(self._out), axis=-1).view(x.dtype).ravel()
