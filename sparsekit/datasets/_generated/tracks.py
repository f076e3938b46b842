"""Synthetic point trajectories with ground-truth shape and body labels."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_floats,
    as_generator,
    as_indices,
    as_number,
    require_memory,
)

_MAX_LOG_SCALE = 0.35  # of shake_camera at amount=1
_NOSE_LANDMARKS = slice(54, 59)
_BYTES_PER_OBSERVATION = 100  # the peak, for one point in one frame


def make_shape_tracks(
    n_shapes: int = 3,
    *,
    n_frames: int = 120,
    n_points: int = 60,
    noise: float = 0.5,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Floats, Ints]:
    """Generate tracks of a deforming 3-D point cloud, with a random camera pose per frame.

    Each shape after the first moves a sixth of the points, by about 8 pixels along each axis.

    Parameters
    ----------
    n_shapes : int
        The number of shapes.
    n_frames : int
        The number of frames.
    n_points : int
        The number of points per body.
    noise : float
        The standard deviation of the Gaussian noise on each position, in pixels.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    tracks : (n_frames, n_points, 2) array
        Image coordinates in pixels.
    shapes : (n_frames,) int array
        The shape label of each frame, in runs of consecutive frames.

    Examples
    --------
    >>> tracks, shapes = make_shape_tracks(2, n_frames=24, random_state=0)
    >>> tracks.shape, shapes[:6]
    ((24, 60, 2), array([0, 0, 1, 1, 0, 0]))
    """
    rng = as_generator(random_state)
    n_frames = as_count(n_frames, "n_frames")
    n_shapes = as_count(n_shapes, "n_shapes", high=n_frames)
    n_points = as_count(n_points, "n_points")
    require_memory(
        _BYTES_PER_OBSERVATION * n_frames * (n_points + 1), max_memory, "lower n_frames or n_points"
    )
    point_clouds = np.tile(rng.normal(scale=(40, 50, 20), size=(n_points, 3)), (n_shapes, 1, 1))
    for cloud in point_clouds[1:]:
        displaced = rng.choice(n_points, max(n_points // 6, 1), replace=False)
        cloud[displaced] += rng.normal(scale=8, size=(len(displaced), 3))
    shapes = _make_label_runs(n_shapes, n_frames, 12)
    angles = rng.uniform(-30, 30, (n_frames, 2))
    return _project_points(point_clouds[shapes], angles, noise, rng, jitter_amount=1.0), shapes


def make_body_tracks(
    n_shapes: Sequence[int] = (1, 1),
    *,
    n_frames: int = 120,
    n_points: int = 60,
    noise: float = 0.5,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Floats, Ints, Ints]:
    """Generate tracks of independently moving bodies, each as in ``make_shape_tracks``.

    Parameters
    ----------
    n_shapes : sequence of int
        The number of shapes that each body takes.
    n_frames : int
        The number of frames.
    n_points : int
        The number of points per body.
    noise : float
        The standard deviation of the Gaussian noise on each position, in pixels.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    tracks : (n_frames, n_bodies * n_points, 2) array
        Image coordinates in pixels.
    bodies : int array
        The body of each point.
    shapes : (n_bodies, n_frames) int array
        The shape of each body in each frame.

    Examples
    --------
    >>> [part.shape for part in make_body_tracks([1, 2], random_state=0)]
    [(120, 120, 2), (120,), (2, 120)]
    """
    rng = as_generator(random_state)
    n_frames = as_count(n_frames, "n_frames")
    n_points = as_count(n_points, "n_points")
    shape_counts = as_indices(n_shapes, "n_shapes", n_frames + 1, ndim=1)
    require_memory(
        _BYTES_PER_OBSERVATION * n_frames * (n_points + 1) * len(shape_counts),
        max_memory,
        "lower n_frames or n_points",
    )
    tracks = []
    shapes = []
    for shape_count in shape_counts:
        body, labels = make_shape_tracks(
            shape_count,
            n_frames=n_frames,
            n_points=n_points,
            noise=noise,
            random_state=rng,
            max_memory=max_memory,
        )
        delay = rng.integers(n_frames)  # desynchronizes the bodies' shape changes
        tracks.append(np.roll(body, delay, axis=0))
        shapes.append(np.roll(labels, delay))
    return np.hstack(tracks), np.repeat(np.arange(len(shape_counts)), n_points), np.array(shapes)


def make_face_tracks(
    *,
    n_frames: int = 120,
    noise: float = 0.3,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Floats, Ints]:
    """Generate 73 landmark tracks of a rotating face that is neutral, smiling or surprised.

    Parameters
    ----------
    n_frames : int
        The number of frames.
    noise : float
        The standard deviation of the Gaussian noise on each position, in pixels.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    tracks : (n_frames, 73, 2) array
        In pixels, with y pointing down.
    expressions : (n_frames,) int array
        Labels: 0 for neutral, 1 for smiling, 2 for surprised.

    Examples
    --------
    >>> make_face_tracks(random_state=0)[0].shape
    (120, 73, 2)
    """
    n_frames = as_count(n_frames, "n_frames")
    faces = np.array(
        [_make_face_landmarks(0, 0), _make_face_landmarks(1, 0), _make_face_landmarks(0, 1)]
    )
    require_memory(_BYTES_PER_OBSERVATION * n_frames * faces.shape[1], max_memory, "lower n_frames")
    expressions = _make_label_runs(3, n_frames, 9)
    time = np.arange(n_frames)[:, None]
    angles = 4 * np.sin(time * (0.9, 0.53))
    return _project_points(
        faces[expressions], angles, noise, as_generator(random_state), jitter_amount=0
    ), expressions


def shake_camera(tracks: ArrayLike, amount: float = 1.0, *, random_state: Seed = None) -> Floats:
    """Apply an independent random similarity transform to each frame.

    At ``amount`` = 1 the rotation is any angle, the scale is 0.7 to 1.4, and the translation is
    about the size of the object. ``tracks`` is (F, N, 2), and may hold NaN.

    Parameters
    ----------
    tracks : (F, N, 2) array
        The positions.
    amount : float
        The magnitude of the transforms, from 0 to 10.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    (F, N, 2) array
        The transformed positions.

    Examples
    --------
    >>> shake_camera([[[0, 0], [2, 2]]], 0)
    array([[[0., 0.],
            [2., 2.]]])
    """
    tracks = as_floats(tracks, "tracks", ndim=3, allow_nan=True)
    if tracks.shape[2] != 2:
        raise ValueError(f"tracks must have shape (frames, points, 2); got {tracks.shape}")
    amount = as_number(amount, "amount", 0, 10)
    rng = as_generator(random_state)
    points = tracks @ np.array([1, 1j])  # rotation and scaling become one complex factor
    center = np.nanmean(points)
    position_std = np.nanstd(points)
    log_scale, rotation, dx, dy = amount * rng.uniform(-1, 1, (4, len(tracks), 1))
    points = center + (points - center) * np.exp(_MAX_LOG_SCALE * log_scale + np.pi * 1j * rotation)
    points += position_std * (dx + 1j * dy)
    return np.stack([points.real, points.imag], axis=2)


def _make_label_runs(n_labels: int, n_frames: int, n_runs: int) -> Ints:
    n_runs = min(max(n_runs, n_labels), n_frames)
    return np.arange(n_frames) * n_runs // n_frames % n_labels


def _project_points(
    point_clouds: Floats,
    angles: Floats,
    noise: float,
    rng: np.random.Generator,
    jitter_amount: float,
) -> Floats:
    """Project each frame's points orthographically; ``angles`` is (pitch, yaw) in degrees."""
    projections = Rotation.from_euler("xy", angles, degrees=True).as_matrix()[:, :2]
    tracks = shake_camera(
        point_clouds @ projections.transpose(0, 2, 1), jitter_amount, random_state=rng
    )
    return tracks + rng.normal(scale=as_number(noise, "noise", 0), size=tracks.shape)


def _make_face_landmarks(smile: float, surprise: float) -> Floats:
    def make_ellipse(n: int, x: float, y: float, width: float, height: float) -> Floats:
        angles = np.arange(n) * 2 * np.pi / n
        return np.column_stack([x + width * np.cos(angles), y + height * np.sin(angles)])

    brow_offsets = np.linspace(-1, 1, 5)
    mouth = make_ellipse(14, 0, 38 + 4 * surprise, 20 + 7 * smile - 6 * surprise, 4 + 8 * surprise)
    mouth[:, 1] += smile * (4 - mouth[:, 0] ** 2 / 55)
    eyes = [make_ellipse(8, x, -16, 10, 4 - 1.5 * smile + 2.5 * surprise) for x in (-24, 24)]
    height = -31 - 8 * surprise + (3 + 2 * surprise) * brow_offsets**2
    brows = [np.column_stack([x + 13 * brow_offsets, height]) for x in (-24, 24)]
    nose = np.array([[0, -10], [0, 0], [0, 11], [-7, 17], [7, 17]])
    points_2d = np.vstack([make_ellipse(28, 0, 0, 56, 72), *eyes, *brows, nose, mouth])
    depth = 40 * (1 - (points_2d[:, 0] / 56) ** 2 - (points_2d[:, 1] / 72) ** 2)
    depth[_NOSE_LANDMARKS] += (4, 9, 16, 5, 5)
    return np.column_stack([points_2d, depth])
