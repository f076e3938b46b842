"""DC images: each frame reduced to the means of its blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsekit._image.blocks import compute_block_means
from sparsekit._io.video.frames import FrameSource, iterate_frames
from sparsekit._shared.types import Floats, Floats32

_MAX_BLOCKS_PER_SIDE = 20
_ROWS_SAMPLED_PER_BLOCK = 4
_LETTERBOX_RTOL = 0.02  # maximum range of a letterbox bar, relative to the largest block range
_MIN_CROP_SIZE = 4
_CLIP_QUANTILE = 0.1
_NOISE_FRAME_STRIDE = 16
# Lower bounds of the intensity range, as multiples of the noise or of the white level.
_UNIFORM_NOISE_FACTOR = 256
_NOISE_FACTOR = 20
_MIN_RELATIVE_RANGE = 1e-4


def dc_images(source: FrameSource) -> Iterator[Floats]:
    """Downsample each frame to the means of square blocks, at most 20 along its longer side.

    These keep a shot's layout and colours, and are robust to noise and small motion. The name is
    from JPEG and MPEG, where a block's mean is its "DC" coefficient.

    Parameters
    ----------
    source : path or iterable of arrays
        A path for ``read_frames``, or grey, RGB or RGBA frames.

    Returns
    -------
    iterator of (h, w, 1 or 3) arrays
        On the frames' own scale.

    Examples
    --------
    >>> next(dc_images([np.full((240, 320, 3), 7)])).shape
    (15, 20, 3)
    """
    return (compute_dc_image(pixels) for pixels, _ in iterate_frames(source))


def compute_dc_image(frame: NDArray[Any]) -> Floats:
    """Return the DC image of a validated frame."""
    block_size = -(-max(frame.shape[:2]) // _MAX_BLOCKS_PER_SIDE)
    height, width = (min(block_size, length) for length in frame.shape[:2])
    row_step = max(1, height // _ROWS_SAMPLED_PER_BLOCK)
    return compute_block_means(frame, height, width, row_step)


def standardize_images(images: Floats) -> tuple[Floats32, tuple[slice, slice]]:
    """Normalize the intensity of (F, h, w, channels) DC images. Also return the letterbox crop.

    Robust black and white levels of the varying blocks map to 1 and 2, and values are clipped to
    [0, 3], so the result is invariant to scale and offset.
    """
    is_nonblack = images.any(axis=(1, 2, 3))  # black frames would mask an intensity offset
    nonblack_images = images[is_nonblack] if 1 < is_nonblack.sum() < len(images) else images
    low, high = nonblack_images.min(axis=0), nonblack_images.max(axis=0)
    max_range = float((high - low).max())
    crop = (
        _find_letterbox_crop(low, high, 1, max_range),
        _find_letterbox_crop(low, high, 0, max_range),
    )
    ranges = (high - low)[crop].max(axis=2)
    is_varying = ranges >= np.median(ranges) / 2
    black_level = np.quantile(low[crop][is_varying], _CLIP_QUANTILE)
    white_level = np.quantile(high[crop][is_varying], 1 - _CLIP_QUANTILE)
    # Bound the range from below, so that noise and flicker in a uniform scene are not amplified.
    stride = _NOISE_FRAME_STRIDE
    noise = (
        np.median(np.abs(nonblack_images[1::stride] - nonblack_images[:-1:stride]))
        if len(nonblack_images) > 1
        else 0.0
    )
    is_uniform = 4 * np.ptp(nonblack_images[::stride], axis=(1, 2)).max() < max_range
    if is_uniform:
        min_range = max(white_level, _UNIFORM_NOISE_FACTOR * noise)
    else:
        min_range = max(_MIN_RELATIVE_RANGE * white_level, _NOISE_FACTOR * noise)
    intensity_range = max(white_level - black_level, max_range, min_range) or 1.0
    scaled = np.divide(
        images - (black_level - intensity_range),
        intensity_range,
        out=np.empty(images.shape, np.float32),
    )
    np.clip(scaled, 0, 3, out=scaled)
    _attenuate_overlays(scaled[:, *crop])
    return scaled, crop


def _attenuate_overlays(images: Floats32) -> None:
    """Blend static overlays (logos, banners) towards each frame's mean colour, in place.

    Overlay blocks are those whose temporal standard deviation is below half of the median.
    """
    temporal_stds = images[::4].std(axis=0).sum(axis=2)
    threshold = np.median(temporal_stds) / 2
    rows, columns = np.nonzero(temporal_stds < threshold)
    weights = (temporal_stds[rows, columns, None] / threshold) ** 2
    is_content = temporal_stds.ravel() >= threshold
    mean_colours = (
        is_content[None]
        / np.float32(is_content.sum())
        @ images.reshape(len(images), is_content.size, -1)
    )
    images[:, rows, columns] = mean_colours + weights * (images[:, rows, columns] - mean_colours)


def _find_letterbox_crop(low: Floats, high: Floats, axis: int, max_range: float) -> slice:
    """Return the slice that excludes border lines of constant colour, which run along ``axis``."""
    line_ranges = (high.max(axis=axis) - low.min(axis=axis)).max(axis=1)
    content_lines = np.flatnonzero(line_ranges > _LETTERBOX_RTOL * max_range)
    if not content_lines.size:
        return slice(None)
    start, stop = int(content_lines[0]), int(content_lines[-1]) + 1
    # A block next to a bar usually overlaps it, so exclude it too if the crop stays large enough.
    inner_start = start + 1 if start > 0 else start
    inner_stop = stop - 1 if stop < len(line_ranges) else stop
    if inner_stop - inner_start >= _MIN_CROP_SIZE:
        return slice(inner_start, inner_stop)
    return slice(start, stop)
