"""Channel axis handling, and the DCT basis that decorrelates colour channels."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_numeric, require_finite, split_image

type ChannelAxis = int | Literal["auto"] | None

_CURVATURE_TOLERANCE = 1e-6  # relative to the channel's range


class Channels(NamedTuple):
    """Channels-last views of an image or volume, with the input's dtype."""

    values: NDArray[Any]  # (H, W, C) or (Z, H, W, C)
    alpha: NDArray[Any]  # same spatial shape, with 0 or 1 channel
    axis: int | None  # the channel axis of the input array

    def allocate_output(self) -> Floats:
        """Allocate a channels-last array of zeros, and copy the alpha channel into it."""
        n_channels = self.values.shape[-1]
        result = np.zeros((*self.values.shape[:-1], n_channels + self.alpha.shape[-1]))
        result[..., n_channels:] = self.alpha
        return result

    def restore_layout(self, result: Floats) -> Floats:
        """Convert a channels-last ``result`` to the axis order of the input."""
        return result[..., 0] if self.axis is None else np.moveaxis(result, -1, self.axis)


def split_channels(image: ArrayLike, channel_axis: ChannelAxis = "auto") -> Channels:
    """Validate ``image`` and separate its data channels from alpha.

    ``channel_axis=None`` means no channel axis, as in scikit-image. "auto" accepts only grayscale,
    RGB and RGBA images.
    """
    array = as_numeric(image, "image", ndim=(2, 3, 4))
    require_finite(array, "image")
    if channel_axis == "auto":
        if array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4):
            colour, alpha = split_image(array)
            if not alpha.size or _is_alpha_channel(alpha[..., 0]):
                return Channels(colour, alpha, None if array.ndim == 2 else -1)
        raise ValueError(
            f"channel_axis='auto' needs a grayscale, RGB or RGBA image; got shape={array.shape}. "
            "Set channel_axis to the index of the channel axis, or to None for a grayscale volume"
        )
    values = move_channels_last(array, channel_axis)
    return Channels(values, values[..., :0], channel_axis)


def move_channels_last(array: NDArray[Any], channel_axis: int | None) -> NDArray[Any]:
    """Return a view (H, W, C) or (Z, H, W, C) of ``array``."""
    if channel_axis is None:
        values = array[..., None]
    else:
        axis = as_count(channel_axis, "channel_axis", -array.ndim, array.ndim - 1)
        values = np.moveaxis(array, axis, -1)
    if values.ndim not in (3, 4):
        raise ValueError(
            "image must have 2 or 3 spatial dimensions; "
            f"got shape={array.shape} with channel_axis={channel_axis}"
        )
    return values


def _is_alpha_channel(plane: NDArray[Any]) -> bool:
    """Return whether ``plane`` is constant or linear at most of its nonzero pixels.

    That holds for an alpha channel, but not for a measured channel, which has noise.
    """
    plane = plane.astype(np.float32)
    curvature = np.minimum(abs(np.diff(plane, 2, 0))[:, 1:-1], abs(np.diff(plane, 2, 1))[1:-1])
    curvature = curvature[plane[1:-1, 1:-1] != 0]
    n_curved = np.count_nonzero(curvature > _CURVATURE_TOLERANCE * np.ptp(plane))
    return bool(2 * n_curved <= curvature.size)


def make_dct_basis(size: int) -> Floats:
    """Return the orthonormal DCT-II matrix. For size 3, its rows are the opponent colour axes."""
    return np.asarray(fft.dct(np.eye(size), norm="ortho", axis=0))
