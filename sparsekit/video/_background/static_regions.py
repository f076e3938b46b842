"""Detection of mask regions to absorb into the background: stopped objects and ghosts."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.types import Bools, Floats32, Ints

_CONNECTIVITY = ndimage.generate_binary_structure(2, 1)
_MAX_CENTROID_SHIFT = 2  # pixels, for a region to count as stationary
_GHOST_EDGE_RATIO = 0.6  # a ghost's contour contrast in the frame, over that in the background


class StaticRegionDetector:
    """For each foreground pixel, its region's centroid and the frame at which that last moved.

    Regions are classified as a whole, so a long, slow object is not absorbed while its ends move.
    """

    def __init__(self, n_pixels: int) -> None:
        self._centroids = np.full(n_pixels, np.inf, np.complex64)
        self._start_frames = np.zeros(n_pixels, np.int64)
        self._foreground_counts = np.zeros(n_pixels, np.uint8)  # frames since the last check

    def accumulate_mask(self, mask: Bools) -> None:
        """Count each pixel's foreground frames, which give a region's age between two checks."""
        self._foreground_counts += mask.reshape(-1).view(np.uint8)

    def find_absorbed_pixels(
        self, mask: Bools, frame_index: int, timeout: int, get_colours: Callable[[Ints], Floats32]
    ) -> Bools:
        """Return the pixels of regions that are ghosts, or stationary for ``timeout`` frames.

        ``get_colours`` returns the frame and the background at flat indices, as (2, indices, 3).
        """
        pixels = np.flatnonzero(mask)
        labels = _label_foreground(mask)
        areas = np.bincount(labels)
        coordinates = np.divmod(pixels, mask.shape[1])
        centroid_rows, centroid_columns = (
            np.bincount(labels, values) / areas for values in coordinates
        )
        centroids = (centroid_rows + 1j * centroid_columns)[labels]
        previous_centroids = self._centroids[pixels]
        has_moved = np.abs(centroids - previous_centroids) > _MAX_CENTROID_SHIFT
        self._centroids.fill(np.inf)
        self._centroids[pixels] = np.where(has_moved, centroids, previous_centroids)
        # A region has been stationary for at most the age of its most recent pixel.
        ages = np.full(len(areas), np.iinfo(np.uint8).max, np.uint8)
        np.minimum.at(ages, labels, self._foreground_counts[pixels])
        self._foreground_counts.fill(0)
        self._start_frames[pixels[has_moved]] = (
            frame_index + 1 - ages[labels[has_moved]].astype(np.int64)
        )
        start_frames = self._start_frames[pixels]
        # Cap the timeout at the start frame, so objects in the first frames are absorbed sooner.
        has_timed_out = frame_index - start_frames >= np.minimum(timeout, start_frames)
        is_stationary = 2 * np.bincount(labels, has_timed_out) > areas
        is_ghost = detect_ghosts(mask, pixels, labels, len(areas), get_colours)
        absorbed = np.zeros_like(mask)
        absorbed.put(pixels, (is_stationary | is_ghost)[labels])
        return absorbed

    def export_state(self) -> FlatState:
        return {
            "centroids": self._centroids,
            "start_frames": self._start_frames,
            "foreground_counts": self._foreground_counts,
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self._centroids = state["centroids"]
        self._start_frames = state["start_frames"]
        self._foreground_counts = state["foreground_counts"]
        return self


def _label_foreground(mask: Bools) -> Ints:
    """Return the zero-based connected component of each foreground pixel, in row-major order."""
    # Collapsing each run of empty rows or columns to one preserves connectivity.
    for axis in range(2):
        is_kept = mask.any(axis=1 - axis)
        is_kept[1:] |= is_kept[:-1]
        is_kept[0] = True
        mask = mask.compress(is_kept, axis)
    return np.asarray(ndimage.label(mask, _CONNECTIVITY)[0][mask] - 1, np.int64)


def detect_ghosts(
    mask: Bools,
    pixels: Ints,
    labels: Ints,
    n_regions: int,
    get_colours: Callable[[Ints], NDArray[Any]],
) -> Bools:
    """Flag each region whose contour is an edge in the background but not in the frame."""
    width = mask.shape[1]
    offsets = np.array([1, -1, width, -width])
    direction, contour = np.nonzero(~mask.take(pixels + offsets[:, None], mode="clip"))
    inner, outer = (
        np.clip(pixels[contour] + k * offsets[direction], 0, mask.size - 1) for k in (-1, 2)
    )
    contrasts = np.abs(get_colours(inner) - get_colours(outer)).sum(axis=2)
    frame_contrast, background_contrast = (
        np.bincount(labels[contour], contrast, n_regions) for contrast in contrasts
    )
    return np.asarray(frame_contrast < _GHOST_EDGE_RATIO * background_contrast)
