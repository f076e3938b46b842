"""Detections: the connected components of a mask, without ghosts and displaced edges."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit.video._background.static_regions import detect_ghosts

_MIN_AREA_DIVISOR = 2048  # a detection covers at least the frame area divided by this
_SAMPLES_PER_DETECTION = 48
_MIN_OBJECTNESS = 0.25  # a uniform object on white noise has 0.5
_DIRECTIONS = np.array([(dv, du) for dv in (-1, 0, 1) for du in (-1, 0, 1) if dv or du])
_DISPLACEMENT_DIVISOR = 160  # edges are displaced by up to the frame's longer side over this


class Detections(NamedTuple):
    """One row for each detection of a frame."""

    boxes: Floats  # left, top, right, bottom
    colours: Floats  # the mean colour, standardized by the frame's mean and standard deviation
    objectness: Floats  # the fraction of the squared residual that no displaced edge explains


def extract_detections(
    mask: Bools, frame: NDArray[Any], sample_background: Callable[[Ints], Floats]
) -> Detections:
    """Return the components of ``mask``, without small ones, ghosts and displaced static edges.

    ``sample_background`` returns the background's colours at flat pixel indices.
    """
    colours = frame.reshape(mask.size, -1)
    pixels = np.flatnonzero(mask)
    if not pixels.size:
        return Detections(np.empty((0, 4)), np.empty((0, colours.shape[1])), np.empty(0))
    labels, boxes = _label_components(mask, pixels)
    areas = np.bincount(labels)
    is_ghost = detect_ghosts(
        mask, pixels, labels, len(areas), lambda i: np.array([colours[i], sample_background(i)])
    )
    selected = np.flatnonzero((areas >= mask.size // _MIN_AREA_DIVISOR) & ~is_ghost)
    quantiles = (np.arange(_SAMPLES_PER_DETECTION) + 0.5) / _SAMPLES_PER_DETECTION
    ranks = (np.cumsum(areas) - areas)[selected, None] + areas[selected, None] * quantiles
    samples = pixels[labels.argsort(kind="stable")[ranks.astype(np.int64)]]
    observed = colours[samples].astype(np.float64)
    objectness = _compute_objectness(observed, samples, mask.shape, sample_background)
    grid = frame[::8, ::8].reshape(-1, colours.shape[1]).T.astype(np.float64, order="C")
    standardized = (observed.mean(axis=1) - grid.mean(axis=1)) / (grid.std() or 1.0)
    is_object = objectness >= _MIN_OBJECTNESS
    return Detections(boxes[selected[is_object]], standardized[is_object], objectness[is_object])


def _label_components(mask: Bools, pixels: Ints) -> tuple[Ints, Floats]:
    """Return the component of each of the mask's ``pixels``, and the box of each component."""
    top = pixels[0] // mask.shape[1]
    label_image, _ = ndimage.label(mask[top : pixels[-1] // mask.shape[1] + 1])
    boxes = [
        (columns.start, top + rows.start, columns.stop, top + rows.stop)
        for rows, columns in ndimage.find_objects(label_image)
    ]
    return label_image.take(pixels - top * mask.shape[1]) - 1, np.array(boxes, np.float64)


def _compute_objectness(
    observed: Floats,
    samples: Ints,
    shape: tuple[int, ...],
    sample_background: Callable[[Ints], Floats],
) -> Floats:
    """Return 1 - R^2 of the best regression of each residual on a displacement of the background.

    ``samples`` holds the flat pixel indices of each detection, and ``observed`` their colours.
    """
    radius = max(2, max(shape) // _DISPLACEMENT_DIVISOR)
    offsets = np.vstack([(0, 0), _DIRECTIONS, radius * _DIRECTIONS]).T[..., None, None]
    coordinates = np.array(np.divmod(samples, shape[1]))[:, None] + offsets
    backgrounds = sample_background(np.ravel_multi_index(tuple(coordinates), shape, mode="clip"))
    vector_shape = len(samples), _SAMPLES_PER_DETECTION * observed.shape[2]
    residuals = (observed - backgrounds[0]).reshape(vector_shape)
    changes = (backgrounds[1:] - backgrounds[0]).reshape(len(backgrounds) - 1, *vector_shape)
    tiny = np.finfo(np.float64).tiny
    products = np.vecdot(changes, residuals)
    squared_norms = np.vecdot(changes, changes) + tiny
    fractions = products.clip(0, squared_norms) / squared_norms  # of the displacement
    explained = (fractions * (2 * products - fractions * squared_norms)).max(axis=0)
    return np.asarray(1 - explained / (np.vecdot(residuals, residuals) + tiny))
