"""Greyscale Gaussian pyramids, with the padded rows that ``refine_displacements`` requires."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.color import rgb2yuv

from sparsekit._image.lucas_kanade import PADDING
from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats32

_LUMA_WEIGHTS = rgb2yuv(np.eye(3))[:, 0].astype(np.float32)


def build_pyramid(frame: NDArray[Any], peak: float, window: int) -> list[Floats32]:
    """Return the levels of ``frame / peak``; the coarsest is at least two windows wide."""
    height, width, n_channels = frame.shape
    levels = [np.empty((height, width + 2 * PADDING), np.float32)]
    grey = crop_padding(levels[0])
    if n_channels == 3:
        grey[:] = np.multiply(frame, 1 / peak, dtype=np.float32) @ _LUMA_WEIGHTS
    else:
        np.multiply(frame[..., 0], 1 / peak, out=grey, dtype=np.float32)
    _fill_padding(levels[0])
    while min(crop_padding(levels[-1]).shape) >= 4 * window:
        levels.append(_downsample(levels[-1]))
    return levels


def crop_padding(level: Floats32) -> Floats32:
    return level[:, PADDING:-PADDING]


@jit_compile
def _fill_padding(level: Floats32) -> None:
    """Replicate the first and last pixel of each row into its padding, in place."""
    for row in level:
        row[:PADDING] = row[PADDING]
        row[-PADDING:] = row[-PADDING - 1]


@jit_inline
def _apply_binomial_filter(a: Any, b: Any, c: Any, d: Any, e: Any) -> Any:
    return (a + e + np.float32(4) * (b + d) + np.float32(6) * c) * np.float32(1 / 16)


@jit_compile
def _downsample(level: Floats32) -> Floats32:
    """Apply the binomial filter (1, 4, 6, 4, 1) / 16 and decimate by 2, along both axes."""
    height, stride = level.shape
    coarse_width = (stride - 2 * PADDING + 1) // 2
    coarse = np.empty(((height + 1) // 2, coarse_width + 2 * PADDING), np.float32)
    blurred = np.empty(stride, np.float32)
    taps = blurred[PADDING - 2 :]
    for i in range(len(coarse)):
        a, b, c = level[max(2 * i - 2, 0)], level[max(2 * i - 1, 0)], level[2 * i]
        d, e = level[min(2 * i + 1, height - 1)], level[min(2 * i + 2, height - 1)]
        for j in range(stride):
            blurred[j] = _apply_binomial_filter(a[j], b[j], c[j], d[j], e[j])
        row = coarse[i, PADDING:]
        for j in range(coarse_width):
            k = 2 * j
            row[j] = _apply_binomial_filter(
                taps[k], taps[k + 1], taps[k + 2], taps[k + 3], taps[k + 4]
            )
    _fill_padding(coarse)
    return coarse
