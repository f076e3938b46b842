"""Conversion of pixel values to the unit range and to integer dtypes."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._shared.types import Bytes, Floats32
from sparsekit._shared.validation import split_image

_CHUNK_SIZE = 1 << 16  # values converted at a time, which bounds the float64 temporaries


def as_unit_image(image: ArrayLike) -> Floats32:
    """Convert an image to grey (H, W) or RGB (H, W, 3) floats in [0, 1], for display.

    A uint8 image is divided by 255, and values already in [0, 1] are unchanged. Any other image
    is scaled so that its maximum is 1; 0 maps to 0 unless there are negative values. An alpha
    channel is composited over white.

    Parameters
    ----------
    image : array
        Grey, RGB or RGBA, on any scale.

    Returns
    -------
    float32 array
        The image, from 0 to 1.

    Examples
    --------
    >>> as_unit_image([[0, 1000, 4000]])
    array([[0.  , 0.25, 1.  ]], dtype=float32)
    """
    colour, alpha = split_image(image)
    unit = _scale_to_unit_range(colour)
    if alpha.size:
        unit = 1 - _scale_to_unit_range(alpha) * (1 - unit)
    return unit[..., 0] if unit.shape[2] == 1 else unit


def _scale_to_unit_range(pixels: NDArray[Any]) -> Floats32:
    black = min(float(pixels.min()), 0.0)
    white = max(float(pixels.max()), 1.0)
    unit = pixels.astype(np.float32)
    unit -= black
    unit /= 255 if pixels.dtype == np.uint8 else white - black
    return unit


def quantize_pixels(
    pixels: NDArray[Any], dtype: Any, *, black: float = 0.0, gain: float = 1.0
) -> NDArray[Any]:
    """Round ``gain * (pixels - black)`` and clip it to the range of the integer ``dtype``."""
    dtype = np.dtype(dtype).newbyteorder("=")
    if pixels.dtype == dtype and black == 0 and gain == 1:
        return pixels
    limits = np.iinfo(dtype)
    # The maximum of a 64-bit dtype rounds up in float64, and would overflow in the cast.
    maximum = np.nextafter(limits.max, 0) if limits.bits == 64 else limits.max
    quantized = np.empty(pixels.shape, dtype)
    with np.nditer(
        [pixels, quantized],
        ["external_loop", "buffered"],
        [["readonly"], ["writeonly"]],
        op_dtypes=[np.float64, dtype],
        casting="same_kind",
        buffersize=_CHUNK_SIZE,
    ) as chunks:
        for values, output in chunks:
            output[...] = np.rint(gain * (values - black)).clip(limits.min, maximum)
    return quantized


def scale_to_uint8(pixels: NDArray[Any], black: float, white: float) -> Bytes:
    """Map [``black``, ``white``] linearly to [0, 255], clipping the values outside it."""
    return quantize_pixels(pixels, np.uint8, black=black, gain=255 / (white - black or 1))
