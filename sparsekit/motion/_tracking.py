"""KLT tracking: Shi-Tomasi corners, pyramidal Lucas-Kanade and a forward-backward check."""

import warnings

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree
from skimage.feature import corner_shi_tomasi, peak_local_max

from sparsekit._image.lucas_kanade import refine_displacements
from sparsekit._io.video.frames import FrameSource, iterate_frames
from sparsekit._shared.types import Bools, Floats, Floats32, Ints
from sparsekit._shared.validation import as_contiguous, as_count, as_floats, as_mask, as_number
from sparsekit.motion._pyramid import build_pyramid, crop_padding

_DETECTION_INTERVAL_FRAMES = 4
_MIN_TRACK_FRAMES = 8
_BORDER_PIXELS = 5  # closer to the image border, the detector responds to the border itself
_QUALITY_LEVEL = 0.01  # minimum corner response, relative to the largest
_MIN_CORNER_RESPONSE = 1e-6


def track_points(
    source: FrameSource,
    *,
    n_points: int = 300,
    min_distance: int = 5,
    region: ArrayLike | None = None,
    points: ArrayLike | None = None,
    window: int = 15,
    max_return_error: float = 1.0,
    keep_lost: bool = False,
    find_new: bool = False,
    progress: bool = False,
) -> Floats:
    """Detect corners in the first frame and track them from frame to frame (KLT).

    A point's displacement ``d`` minimises ``sum (I(u) - J(u + d))^2`` over the pixels u of its
    window, by pyramidal Lucas-Kanade. A point is lost if it leaves the image or fails the
    forward-backward check.

    Parameters
    ----------
    source : path of a video or of a directory of images, or frames
        A single shot: all points are lost at a cut. Frames are read one at a time.
    n_points : int
        Maximum number of corners, in descending order of Shi-Tomasi response.
    min_distance : int
        Minimum distance between corners, in pixels.
    region : (H, W) mask, optional
        Detect corners only where it is true.
    points : (N, 2) array of x and y, optional
        Track these points instead of detected corners.
    window : odd int
        Side of the window in pixels. A larger window reduces noise, and averages nearby motions.
    max_return_error : float
        Maximum forward-backward error in pixels. A small value rejects points that deform.
    keep_lost : bool
        Keep lost points, as NaN after they are lost. By default only complete tracks are returned.
    find_new : bool
        Detect new corners every 4 frames, up to ``n_points`` active tracks, so that objects that
        enter the image are tracked. Tracks are NaN before they start and after they end, and those
        shorter than 8 frames are dropped.
    progress : bool
        Show a progress bar.

    Returns
    -------
    (F, N, 2) array
        Positions as x then y, in pixels from the centre of the top left pixel. N may be 0.

    References
    ----------
    Lucas and Kanade, IJCAI 1981. Shi and Tomasi, CVPR 1994. Taught in lesson 14.

    Examples
    --------
    >>> from skimage import data
    >>> image = data.camera()
    >>> tracks = track_points([image[20:220, 100:300], image[17:217, 105:305]])
    >>> np.median(tracks[1] - tracks[0], axis=0).round(1)
    array([-5.,  3.])
    """
    n_points = as_count(n_points, "n_points")
    min_distance = as_count(min_distance, "min_distance")
    if as_count(window, "window", 3, 201) % 2 == 0:
        raise ValueError(f"window must be odd; got window={window}")
    max_return_error = as_number(max_return_error, "max_return_error", 0, exclude_low=True)
    frames = (pixels for pixels, _ in iterate_frames(source, progress=progress))
    first_frame = next(frames)
    max_intensity = max(abs(float(first_frame.max())), abs(float(first_frame.min()))) or 1.0
    previous = build_pyramid(first_frame, max_intensity, window)
    shape = first_frame.shape[:2]

    if points is None:
        detection_mask = (
            np.ones(shape, bool) if region is None else as_mask(region, "region", shape)
        )
        positions = _detect_corners(
            crop_padding(previous[0]), detection_mask, np.zeros((0, 2)), n_points, min_distance
        )
    else:
        positions = _validate_points(points, shape)
        if region is not None or find_new:
            conflicting = "find_new=True" if find_new else "a region"
            raise ValueError(f"points must be used without region or find_new; got {conflicting}")

    n_tracks = len(positions)
    active_ids = np.arange(n_tracks)
    observations = [(active_ids, positions)]
    for t, frame in enumerate(frames, start=1):
        current = build_pyramid(frame, max_intensity, window)
        new_positions = _track_pyramidal(previous, current, positions, window)
        forward_backward_error = np.hypot(
            *(_track_pyramidal(current, previous, new_positions, window) - positions).T
        )
        is_tracked = _is_inside_image(new_positions, shape) & (
            forward_backward_error <= max_return_error
        )
        if active_ids.size and not (is_tracked.any() or keep_lost or find_new):
            message = f"every point was lost by frame {t}; track fewer frames"
            warnings.warn(f"{message}, or pass find_new=True", stacklevel=2)
        active_ids = active_ids[is_tracked]
        positions = new_positions[is_tracked]
        previous = current
        if find_new and t % _DETECTION_INTERVAL_FRAMES == 0 and len(active_ids) < n_points:
            corners = _detect_corners(
                crop_padding(current[0]),
                detection_mask,
                positions,
                n_points - len(active_ids),
                min_distance,
            )
            active_ids = np.r_[active_ids, n_tracks + np.arange(len(corners))]
            positions = np.vstack([positions, corners])
            n_tracks += len(corners)
        observations.append((active_ids, positions))

    if keep_lost:
        min_length = 0
    elif find_new:
        min_length = min(_MIN_TRACK_FRAMES, len(observations))
    else:
        min_length = len(observations)
    return _assemble_tracks(observations, min_length)


def _validate_points(points: ArrayLike, shape: tuple[int, ...]) -> Floats:
    positions = as_floats(points, "points", ndim=2)
    if positions.shape[1] != 2:
        raise ValueError(f"points must have shape (N, 2), x then y; got shape={positions.shape}")
    outside = positions[~_is_inside_image(positions, shape)]
    if outside.size:
        raise ValueError(
            f"points must be inside the frame of (width, height) = {shape[::-1]}; "
            f"got (x, y) = {outside[0].tolist()}"
        )
    return positions


def _assemble_tracks(observations: list[tuple[Ints, Floats]], min_length: int) -> Floats:
    """Convert per-frame (track ids, positions) to (F, N, 2), dropping tracks below min_length."""
    lengths = np.bincount(np.concatenate([ids for ids, _ in observations]))
    selected = lengths >= min_length
    columns = selected.cumsum() - 1
    tracks = np.full((len(observations), selected.sum(), 2), np.nan)
    for row, (ids, positions) in zip(tracks, observations, strict=True):
        row[columns[ids[selected[ids]]]] = positions[selected[ids]]
    return tracks


def _detect_corners(
    grey: Floats32, detection_mask: Bools, existing: Floats, max_corners: int, min_distance: int
) -> Floats:
    """Return the strongest corners, at least ``min_distance`` apart and from ``existing``."""
    inner = slice(_BORDER_PIXELS, -_BORDER_PIXELS)
    response = np.zeros(grey.shape)
    if response[inner, inner].size:
        response[inner, inner] = np.nan_to_num(corner_shi_tomasi(grey) * detection_mask)[
            inner, inner
        ]
    threshold = max(_QUALITY_LEVEL * response.max(), _MIN_CORNER_RESPONSE)
    peaks = peak_local_max(response, min_distance, threshold, exclude_border=False)[:, ::-1]
    nearest_distances, _ = KDTree(np.rint(existing)).query(peaks, p=np.inf)
    return as_contiguous(peaks[nearest_distances > min_distance][:max_corners])


def _track_pyramidal(
    previous: list[Floats32], current: list[Floats32], points: Floats, window: int
) -> Floats:
    displacements = np.zeros(points.shape)
    for level in reversed(range(len(previous))):
        displacements *= 2
        refine_displacements(
            previous[level], current[level], points / 2**level, displacements, int(window)
        )
    return points + displacements


def _is_inside_image(points: Floats, shape: tuple[int, ...]) -> Bools:
    return np.asarray(((points >= 0) & (points <= np.subtract(shape[::-1], 1))).all(axis=1))
