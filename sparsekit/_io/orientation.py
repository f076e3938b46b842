"""The eight orientations of an image, as EXIF tags and video display matrices encode them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Orientation(NamedTuple):
    """An optional transposition, followed by a step of 1 or -1 along each axis."""

    is_transposed: bool = False
    row_step: int = 1
    column_step: int = 1

    def apply(self, pixels: NDArray[Any]) -> NDArray[Any]:
        """Return (..., H, W, channels) pixels upright, as a contiguous copy if they were not."""
        if self == UPRIGHT:
            return pixels
        dtype = pixels.dtype
        # Copying each pixel as one element is several times faster than copying its channels.
        pixels = np.ascontiguousarray(pixels).view(f"V{pixels.shape[-1] * dtype.itemsize}")
        if self.is_transposed:
            pixels = pixels.swapaxes(-3, -2)
        return pixels[..., :: self.row_step, :: self.column_step, :].copy().view(dtype)

    def reorder_axes[Value](self, first: Value, second: Value) -> tuple[Value, Value]:
        """Swap a pair of per-axis values if the axes are transposed."""
        return (second, first) if self.is_transposed else (first, second)


UPRIGHT = Orientation()
_EXIF_ORIENTATIONS = {
    2: Orientation(False, 1, -1),
    3: Orientation(False, -1, -1),
    4: Orientation(False, -1, 1),
    5: Orientation(True, 1, 1),
    6: Orientation(True, 1, -1),
    7: Orientation(True, -1, -1),
    8: Orientation(True, -1, 1),
}


def parse_exif_orientation(value: Any) -> Orientation:
    """Interpret an EXIF or TIFF Orientation tag. A missing or invalid value means upright."""
    return _EXIF_ORIENTATIONS.get(value, UPRIGHT)


def parse_display_matrix(matrix: Any) -> Orientation:
    """Interpret FFmpeg's 3 x 3 display matrix, to the nearest multiple of 90 degrees."""
    if matrix is None:
        return UPRIGHT
    a, b, _, c, d, *_ = np.frombuffer(bytes(matrix), np.int32).tolist()
    is_transposed = abs(b) > abs(a)
    row_scale, column_scale = (b, c) if is_transposed else (d, a)
    return Orientation(is_transposed, -1 if row_scale < 0 else 1, -1 if column_scale < 0 else 1)
