"""Boundary refinement: transfer a label map from a subsampled image to the full resolution."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from sparsekit._image.channels import ChannelAxis, split_channels
from sparsekit._image.tiles import make_tiles
from sparsekit._shared.iteration import get_last, report_progress
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import as_count, as_generator, as_indices, as_number
from sparsekit.mrf._priors.pairwise import Potts
from sparsekit.mrf._propagation.grid_map import grid_map_steps
from sparsekit.mrf._segmentation.gaussians import RobustScaler
from sparsekit.mrf._segmentation.markers import MAP_MAX_ITER, compute_colour_costs, contrast_weights

_TILE_SIDE = 256
_TILE_MARGIN = 32
_MAX_SCALER_SIDE = 100  # the color scaler is fitted on a subsample of about this side length


def upsample_labels(
    image: ArrayLike,
    labels: ArrayLike,
    stride: int,
    *,
    coupling: float = 50.0,
    channel_axis: ChannelAxis = "auto",
    random_state: Seed = 0,
    progress: bool = False,
) -> Ints:
    """Upsample a segmentation of ``image[::stride, ::stride]``, and refine its boundaries.

    Each label's indicator is smoothed over 3 x 3 coarse pixels and interpolated bilinearly. Where
    only one label has a positive weight, the pixel keeps that label, so a boundary moves by less
    than two coarse pixels. In the remaining band, ``grid_map`` minimizes the negative log of that
    weight, plus the cost under local Gaussian mixtures of the colors, plus a contrast-sensitive
    Potts penalty. The image is processed in tiles, so little memory is needed beyond the result.

    Parameters
    ----------
    image : array (H, W), with or without channels, on any scale
        The full-resolution image.
    labels : int array (ceil(H / stride), ceil(W / stride))
        Non-negative labels, such as the result of ``segment_from_markers``.
    stride : int, at least 1
        The subsampling factor. With 1, the labels are returned unchanged.
    coupling : float, at least 0
        The Potts penalty per full-resolution edge. A larger value gives smoother boundaries.
    channel_axis : int, None or "auto"
        As in ``segment_from_markers``.
    random_state : int, Generator or None
        Seeds the initialization of the mixtures.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    integer array (H, W)
        The same label values, at full resolution.

    References
    ----------
    Lesson 05b.

    Examples
    --------
    >>> upsample_labels([[10, 12, 11, 50, 52, 51, 50, 53]], [[7, 3]], 4)
    array([[7, 7, 7, 3, 3, 3, 3, 3]])
    """
    pixels = split_channels(image, channel_axis).values
    if pixels.ndim != 3:
        raise ValueError(f"image must have 2 spatial dimensions; got shape={np.shape(image)}")
    coarse = as_indices(labels, "labels", 2**32, ndim=2)
    stride = as_count(stride, "stride")
    expected_shape = pixels[::stride, ::stride].shape[:2]
    if coarse.shape != expected_shape:
        raise ValueError(
            f"labels must have shape {expected_shape} for stride={stride}; got {coarse.shape}"
        )
    prior = Potts(as_number(coupling, "coupling", 0))
    rng = as_generator(random_state)
    if stride == 1:
        return np.array(coarse, np.int64)

    shape = pixels.shape[:2]
    row_positions, column_positions = (
        np.minimum(np.arange(length) / stride, count - 1)
        for length, count in zip(shape, coarse.shape, strict=True)
    )
    nearest = np.ix_(np.rint(row_positions).astype(int), np.rint(column_positions).astype(int))
    initial = coarse[nearest]
    refined = np.array(initial, np.int64)
    scaler_stride = 1 + max(shape) // _MAX_SCALER_SIDE
    scaler = RobustScaler(pixels[::scaler_stride, ::scaler_stride])
    for tile in report_progress(
        make_tiles(shape, _TILE_SIDE, _TILE_MARGIN), progress, "upsample_labels"
    ):
        tile_labels = initial[tile.outer]
        if tile_labels.min() == tile_labels.max():
            continue
        label_values = np.unique(tile_labels)
        tile_row_positions, tile_column_positions = (
            row_positions[tile.outer[0]],
            column_positions[tile.outer[1]],
        )
        weights = np.array(
            [
                _interpolate_mask(coarse == value, tile_row_positions, tile_column_positions)
                for value in label_values
            ]
        )
        colors = scaler.transform(pixels[tile.outer])
        samples = [colors.swapaxes(1, 2)[tile_labels == value] for value in label_values]
        with np.errstate(divide="ignore"):
            log_unary = np.log(weights) - compute_colour_costs(colors, samples, rng)
        steps = grid_map_steps(
            np.moveaxis(log_unary, 0, 2),
            prior,
            weights=contrast_weights(pixels[tile.outer]),
            max_iter=MAP_MAX_ITER,
        )
        refined[tile.inner] = label_values[get_last(steps).labels[tile.crop]]
    return refined


def _interpolate_mask(mask: ArrayLike, rows: Floats, columns: Floats) -> Floats:
    """Smooth ``mask`` with a 3 x 3 binomial kernel, and sample it bilinearly on a grid."""
    smoothed = np.asarray(mask, float)
    for axis, positions in enumerate((rows, columns)):
        smoothed = ndimage.correlate1d(smoothed, [0.25, 0.5, 0.25], axis, mode="nearest")
        lower = smoothed.take(np.floor(positions).astype(int), axis)
        upper = smoothed.take(np.ceil(positions).astype(int), axis)
        smoothed = lower + np.expand_dims(positions % 1, 1 - axis) * (upper - lower)
    return smoothed
