"""Synthetic video from a static camera, with ground-truth foreground masks."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image
from scipy import ndimage
from skimage import data

from sparsekit._shared.types import Bools, Bytes, Floats, Floats32, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_option,
    require_memory,
)

SAMPLE_IMAGE_NAMES = (
    "coffee",
    "astronaut",
    "chelsea",
    "rocket",
    "camera",
    "immunohistochemistry",
    "coins",
)
_N_BACKGROUND_IMAGES = 4  # the first entries of SAMPLE_IMAGE_NAMES
_WATER_COLOR = np.array([20, 45, 70], np.float32)
_LEAF_COLOR = np.array([35, 80, 25], np.float32)
_NOISE_STD = 2.5
_BYTES_PER_PIXEL = 4  # RGB and a mask or label
_STOP_PROBABILITY = 1 / 3
_KINDS = ("still", "clouds", "water", "leaves")


def make_scene(
    kind: str = "still",
    *,
    n_frames: int = 200,
    shape: tuple[int, int] = (120, 160),
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Bytes, Bools]:
    """Generate a video of textured discs moving over a background image, with Gaussian noise.

    Parameters
    ----------
    kind : "still", "clouds", "water" or "leaves"
        The background dynamics: static; moving shadows; ripples and specular highlights in the
        lower half; or moving foliage in the upper half.
    n_frames : int
        The number of frames.
    shape : (height, width)
        The size of a frame.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit for the result, in bytes.

    Returns
    -------
    frames : (n_frames, height, width, 3) uint8 array
        The video.
    masks : (n_frames, height, width) bool array
        The ground-truth foreground masks.

    Examples
    --------
    >>> frames, masks = make_scene("water", n_frames=5, random_state=0)
    >>> frames.shape, masks.shape
    ((5, 120, 160, 3), (5, 120, 160))
    """
    kind = as_option(kind, "kind", _KINDS)
    rng = as_generator(random_state)
    n_frames = as_count(n_frames, "n_frames")
    height, width = as_shape(shape)
    require_memory(
        _BYTES_PER_PIXEL * n_frames * height * width, max_memory, "lower n_frames or shape"
    )
    image = _sample_background(height, width, rng)
    render_background = _make_background_renderer(kind, np.asarray(image, np.float32), rng)
    draw_discs = make_disc_renderer(3, (height, width), rng)
    frames = np.empty((n_frames, height, width, 3), np.uint8)
    masks = np.empty((n_frames, height, width), np.bool_)
    for t in range(n_frames):
        frame = render_background(t)
        masks[t] = draw_discs(frame, t)
        frames[t] = _add_noise(frame, rng)
    return frames, masks


def make_crossing(
    n_objects: int = 10,
    *,
    shape: tuple[int, int] = (120, 160),
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Bytes, Bytes]:
    """Generate a video of textured ellipses that cross the frame and occlude one another.

    An object enters about every 35 frames. One in three stops midway, for 20 to 120 frames.

    Parameters
    ----------
    n_objects : int
        The number of objects, at most 255.
    shape : (height, width)
        The size of a frame.
    random_state : int or Generator, optional
        Seed or random number generator.
    max_memory : float
        Memory limit for the result, in bytes.

    Returns
    -------
    frames : (F, height, width, 3) uint8 array
        The video, which ends when the last object has left.
    labels : (F, height, width) uint8 array
        The label of the object visible at each pixel, from 1; the background is 0.

    Examples
    --------
    >>> frames, labels = make_crossing(3, random_state=0)
    >>> np.unique(labels)
    array([0, 1, 2, 3], dtype=uint8)
    """
    n_objects = as_count(n_objects, "n_objects", high=255)
    rng = as_generator(random_state)
    size = np.array(as_shape(shape))
    start_frames = 30 + np.cumsum(rng.integers(5, 65, n_objects))
    radii = rng.uniform(0.05, 0.1, (n_objects, 2)) * size.min()
    trajectories = [_sample_trajectory(size, radius, rng) for radius in radii]
    n_frames = max(
        start_frame + len(trajectory)
        for start_frame, trajectory in zip(start_frames, trajectories, strict=True)
    )
    require_memory(
        _BYTES_PER_PIXEL * n_frames * size.prod(), max_memory, "lower n_objects or shape"
    )
    image = _sample_background(int(size[0]), int(size[1]), rng)
    frames = np.asarray(image)[None].repeat(n_frames, axis=0)
    labels = np.zeros(frames.shape[:3], np.uint8)
    row_grid, column_grid = np.ogrid[: size[0], : size[1]]
    for label, (start_frame, trajectory, radius) in enumerate(
        zip(start_frames, trajectories, radii, strict=True), 1
    ):
        color = rng.uniform(20, 235, 3)
        for t, (row, column) in enumerate(trajectory, start_frame):
            dy = (row_grid - row) / radius[0]
            dx = (column_grid - column) / radius[1]
            inside = dy**2 + dx**2 < 1
            stripes = 0.85 + 0.15 * np.sin(6 * (dy + dx)[inside])
            frames[t][inside] = stripes[:, None] * color
            labels[t][inside] = label
    for frame in frames:
        frame[:] = _add_noise(frame, rng)
    return frames, labels


def _sample_background(height: int, width: int, rng: np.random.Generator) -> Image.Image:
    name = SAMPLE_IMAGE_NAMES[rng.integers(_N_BACKGROUND_IMAGES)]
    return load_sample_image(name).resize((width, height), Image.Resampling.BOX)


def _add_noise(frame: Floats32 | Bytes, rng: np.random.Generator) -> Floats32:
    noisy = frame + _NOISE_STD * rng.standard_normal(frame.shape, np.float32)
    return np.asarray(np.clip(noisy, 0, 255))


def _sample_trajectory(size: Ints, radius: Floats, rng: np.random.Generator) -> Floats:
    """Return an object's centre per frame, on a line between opposite sides of the image."""
    endpoints = rng.uniform(0.15, 0.85, (2, 2)) * size
    axis = rng.integers(2)
    endpoints[:, axis] = rng.permutation([-radius[axis], size[axis] + radius[axis]])
    speed = rng.uniform(0.01, 0.025) * size.min()
    n_steps = round(np.linalg.norm(endpoints[1] - endpoints[0]) / speed)
    repeats = np.ones(n_steps, np.int64)
    stop_index = round(rng.uniform(0.3, 0.7) * n_steps)
    stop_frames = rng.integers(20, 121)
    if rng.random() < _STOP_PROBABILITY:
        repeats[stop_index] += stop_frames
    return np.linspace(endpoints[0], endpoints[1], n_steps).repeat(repeats, axis=0)


def as_shape(shape: tuple[int, int]) -> tuple[int, int]:
    """Validate a frame size ``(height, width)`` of at least 8 pixels per side."""
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (height, width); got {shape!r}")
    return as_count(shape[0], "shape", 8), as_count(shape[1], "shape", 8)


@cache
def load_sample_image(name: str) -> Image.Image:
    """Load a scikit-image sample image as RGB."""
    return Image.fromarray(getattr(data, name)()).convert("RGB")


def make_disc_renderer(
    count: int, shape: tuple[int, int], rng: np.random.Generator
) -> Callable[[Floats32, int], Bools]:
    """Return a function that draws the discs at time t in place and returns their mask."""
    size = np.array(shape)
    radii = rng.uniform(0.07, 0.14, count) * size.min()
    origins = rng.random((count, 2)) * size
    angles = rng.uniform(0, 2 * np.pi, count)
    speeds = rng.uniform(0.01, 0.02, (count, 1)) * size.min()
    velocities = speeds * np.column_stack([np.sin(angles), np.cos(angles)])
    colors = rng.uniform(20, 235, (count, 3))
    row_grid, column_grid = np.ogrid[: shape[0], : shape[1]]

    def draw_discs(frame: Floats32, t: int) -> Bools:
        mask = np.zeros(shape, np.bool_)
        for radius, center, color in zip(radii, origins + t * velocities, colors, strict=True):
            row, column = (center + radius) % (size + 2 * radius) - radius
            inside = (row_grid - row) ** 2 + (column_grid - column) ** 2 < radius**2
            stripes = 0.85 + 0.15 * np.sin(
                8 * (row_grid - row + column_grid - column)[inside] / radius
            )
            frame[inside] = stripes[:, None] * color
            mask |= inside
        return mask

    return draw_discs


def _make_background_renderer(
    kind: str, image: Floats32, rng: np.random.Generator
) -> Callable[[int], Any]:
    height, width = image.shape[:2]
    row_grid, column_grid = np.mgrid[:height, :width].astype(np.float32)

    def make_wave_field(wavelength: float, period: float) -> Callable[[int], Floats32]:
        """Return a unit-variance sum of six plane waves with random frequencies."""
        wave_vectors = rng.normal(0, 2 * np.pi / wavelength, (6, 2, 1, 1))
        phases = (
            wave_vectors[:, 0] * row_grid
            + wave_vectors[:, 1] * column_grid
            + rng.uniform(0, 7, (6, 1, 1))
        )
        angular_frequencies = rng.uniform(0.6, 1.4, (6, 1, 1)) * 2 * np.pi / period
        return lambda t: (
            np.sin(phases + t * angular_frequencies, dtype=np.float32).sum(axis=0) / 3**0.5
        )

    def warp_image(image: Floats32, dy: Floats32, dx: Floats32) -> Floats32:
        coordinates = [(row_grid + dy).round() % height, (column_grid + dx).round() % width]
        return np.asarray(image[coordinates[0].astype(int), coordinates[1].astype(int)])

    if kind == "clouds":
        shadow_field = make_wave_field(2 * width, 120)
        return lambda t: image * (0.75 + 0.25 * np.tanh(shadow_field(t)))[..., None]
    if kind == "water":
        compute_short_waves = make_wave_field(9, 11)
        compute_long_waves = make_wave_field(20, 17)
        is_water = row_grid > height / 2
        water_image = np.where(is_water[..., None], 0.5 * image + _WATER_COLOR, image)

        def render_water(t: int) -> Any:
            slope = np.where(is_water, compute_short_waves(t), 0)
            specular = 10 * slope + 45 * np.maximum(slope - 1.2, 0)
            dy = np.where(is_water, 1.5 * compute_long_waves(t), 0)
            return warp_image(water_image, dy, slope) + specular[..., None]

        return render_water
    if kind == "leaves":
        smooth_noise = ndimage.gaussian_filter(rng.standard_normal((height, width)), 1.5)
        foliage = (smooth_noise / smooth_noise.std()).astype(np.float32)
        foliage[row_grid >= height / 2] = 0
        wind_fields = make_wave_field(width / 2, 15), make_wave_field(width / 2, 23)

        def render_leaves(t: int) -> Floats32:
            density = warp_image(foliage, wind_fields[0](t), 1.5 * wind_fields[1](t))[..., None]
            return np.where(density > 0.1, _LEAF_COLOR * (0.7 + density / 2), image)

        return render_leaves
    return lambda t: image.copy()
