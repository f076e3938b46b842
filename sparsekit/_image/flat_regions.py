"""Detection of synthetic flat regions (borders, captions, clipping), which have no sensor noise."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit._shared.types import Bools, Floats32

_MAX_NOISELESS_EXTREMA = 2  # per block
_FIRST_BATCH_SIZE = 8  # one noisy block is sufficient, so the first batch usually exits early
_RAMP_LENGTH = 4  # pixels


def has_noisy_block(blocks: Floats32) -> bool:
    """Return whether any of the blocks (n, h, w) has more than a few strict local extrema.

    Noise produces many of them. Borders, clipped highlights and drawings have almost none.
    """
    for batch in np.split(blocks, [_FIRST_BATCH_SIZE]):
        centre = batch[:, 1:-1, 1:-1]
        neighbours = np.array(
            [batch[:, :-2, 1:-1], batch[:, 2:, 1:-1], batch[:, 1:-1, :-2], batch[:, 1:-1, 2:]]
        )
        is_extremum = (centre > neighbours.max(axis=0)) | (centre < neighbours.min(axis=0))
        if (is_extremum.sum(axis=(1, 2)) > _MAX_NOISELESS_EXTREMA).any():
            return True
    return False


def replace_flat_regions(image: NDArray[Any]) -> tuple[NDArray[Any], Bools]:
    """Replace synthetic flat regions of ``image`` (H, W, C) by the nearest non-flat pixels.

    Return the new image and the mask of replaced pixels. A synthetic region, such as a border or a
    caption, ends in a step edge. A flat region of a blurred scene ends in a ramp, and is kept.
    """
    is_flat = _find_constant_runs(image) | _find_constant_runs(image.swapaxes(0, 1)).T
    if is_flat.all() or not is_flat.any():
        return image, np.zeros_like(is_flat)
    distance, nearest = ndimage.distance_transform_cdt(is_flat, "taxicab", return_indices=True)
    gray = image.sum(axis=2, dtype=float)
    boundary = np.nonzero(distance == 1)
    ramp_start = nearest[:, *boundary]
    ramp_end = ramp_start + _RAMP_LENGTH * (ramp_start - boundary)
    ramp_end = np.clip(ramp_end, 0, np.subtract(gray.shape, 1)[:, None])
    step, ramp = np.abs(np.diff([gray[boundary], gray[*ramp_start], gray[*ramp_end]], axis=0))
    regions, n_regions = ndimage.label(is_flat)
    is_synthetic = (np.bincount(regions[boundary], step - 2 * ramp, n_regions + 1) > 0)[regions]
    return np.where(is_synthetic[..., None], image[tuple(nearest)], image), is_synthetic


def _find_constant_runs(image: NDArray[Any]) -> Bools:
    """Return a mask of the vertical runs of at least 17 equal pixels."""
    runs = np.logical_and.reduce([plane[1:] == plane[:-1] for plane in np.moveaxis(image, 2, 0)])
    # Morphological opening: an erosion and then a dilation, each with doubling shifts.
    for shift in (1, 2, 4, 8):
        runs = runs[shift:] & runs[:-shift]
    if not runs.any():
        return np.zeros(image.shape[:2], bool)
    for shift in (1, 1, 2, 4, 8):
        runs = np.pad(runs, [(shift, 0), (0, 0)]) | np.pad(runs, [(0, shift), (0, 0)])
    return np.asarray(runs)
