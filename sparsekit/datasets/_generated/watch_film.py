"""The capstone lesson's video: synthetic objects and degradations on a real background."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from skimage import color

from sparsekit._shared.types import Bools, Floats, Floats32, Ints, Seed
from sparsekit._shared.validation import as_count, as_generator
from sparsekit.datasets._generated.blurring import make_shake_kernel
from sparsekit.datasets._recorded.clips import clip_path

_SHAPE = (120, 160)
_CLIP_LENGTH = 8
_N_SHOTS = 3
_N_BALLS = 3
_RADIUS = 11
_KERNEL_SIZE = 11
_TARGET_REGION = np.s_[64:, :76]
_NOISE_STD = 0.02


@dataclass(frozen=True)
class WatchFilm:
    """The result of ``make_watch_film``.

    Attributes
    ----------
    frames : (F, 120, 160) array
        Greyscale frames in [0, 1].
    kernels : dict
        The blur kernel of each motion-blurred frame, by frame index.
    clips : (n_clips, 8) int array
        The frame indices of each clip.
    complaints : (n_clips,) bool array
        The bag labels: true if a ball's mean position in the clip is inside ``lawn``.
    masks : (F, 120, 160) bool array
        The ground-truth foreground masks.
    cuts : list of int
        The first frame of each shot after the first.
    lawn : (120, 160) bool array
        The mask of the target region.

    Examples
    --------
    >>> make_watch_film(6, random_state=0).cuts
    [16, 32]
    """

    frames: Floats32
    kernels: dict[int, Floats]
    clips: Ints
    complaints: Bools
    masks: Bools
    cuts: list[int]
    lawn: Bools


def make_watch_film(n_clips: int = 60, *, random_state: Seed = None) -> WatchFilm:
    """Generate a degraded surveillance video of textured balls moving over a real background.

    The frames have Gaussian noise, one in eight has motion blur, and there are two cuts. The
    target region (``lawn``) is the bottom left of the frame in every shot.

    Parameters
    ----------
    n_clips : int from 3 to 1000
        The video's length, in clips of 8 frames.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    WatchFilm
        The video and its ground truth.

    Examples
    --------
    >>> make_watch_film(3, random_state=0).frames.shape
    (24, 120, 160)
    """
    n_clips = as_count(n_clips, "n_clips", _N_SHOTS, 1000)
    rng = as_generator(random_state)
    clips = np.arange(n_clips * _CLIP_LENGTH).reshape(n_clips, -1)
    shots = [shot.ravel() for shot in np.array_split(clips, _N_SHOTS)]
    frames = np.empty((clips.size, *_SHAPE), np.float32)
    masks = np.zeros(frames.shape, bool)
    centers = np.empty((clips.size, _N_BALLS), complex)
    for shot, background in zip(shots, _load_backgrounds(), strict=True):
        frames[shot] = background
        for ball in range(_N_BALLS):
            centers[shot, ball] = _sample_trajectory(len(shot), rng)
            _draw_ball(frames[shot[0] :], masks[shot[0] :], centers[shot, ball], rng)

    kernels = {
        int(rng.choice(clip[1:-1])): make_shake_kernel(_KERNEL_SIZE, random_state=rng)
        for clip in clips
    }
    for t, kernel in kernels.items():
        frames[t] = ndimage.convolve(frames[t], kernel)
    for frame in frames:
        np.clip(frame + rng.normal(scale=_NOISE_STD, size=_SHAPE), 0, 1, out=frame)

    target_mask = np.zeros(_SHAPE, bool)
    target_mask[_TARGET_REGION] = True
    mean_positions = centers[clips].mean(axis=1)
    in_target = target_mask[mean_positions.imag.astype(int), mean_positions.real.astype(int)]
    cuts = [int(shot[0]) for shot in shots[1:]]
    return WatchFilm(frames, kernels, clips, in_target.any(axis=1), masks, cuts, target_mask)


def _load_backgrounds() -> list[Floats]:
    """Return the background of each shot: the full view, a crop, and the full view again."""
    from sparsekit.video import read_frames  # deferred, to keep this module's import fast

    median_frame = color.rgb2gray(np.median(list(read_frames(clip_path(), step=60)), axis=0) / 255)
    full_view = median_frame.reshape(120, 2, 160, 2).mean(axis=(1, 3))
    return [full_view, median_frame[64:184, 10:170], full_view]


def _sample_trajectory(n_frames: int, rng: np.random.Generator) -> NDArray[np.complex128]:
    """Return a Lissajous trajectory inside the frame, as x + iy."""
    angles = rng.uniform(0.02, 0.045, 2) * np.arange(n_frames)[:, None] + rng.uniform(0, 7, 2)
    half_size = np.array(_SHAPE[::-1]) / 2
    return np.asarray((half_size + (half_size - _RADIUS - 1) * np.sin(angles)) @ np.array([1, 1j]))


def _draw_ball(
    frames: Floats32, masks: Bools, trajectory: NDArray[np.complex128], rng: np.random.Generator
) -> None:
    pixels = np.arange(_SHAPE[1]) + 1j * np.arange(_SHAPE[0])[:, None]
    mean_intensity = rng.uniform(0.4, 0.6)
    angular_velocity = rng.choice([-1, 1]) * rng.uniform(0.02, 0.05)
    smooth_noise = ndimage.gaussian_filter(rng.normal(size=(2 * _RADIUS + 1,) * 2), 1.3)
    texture = mean_intensity + 0.35 * np.tanh(2 * smooth_noise / smooth_noise.std())
    for t, center in enumerate(trajectory):
        inside = np.abs(pixels - center) < _RADIUS
        texture_coordinates = (pixels[inside] - center) * np.exp(
            1j * angular_velocity * t
        ) + _RADIUS * (1 + 1j)
        frames[t, inside] = ndimage.map_coordinates(
            texture, [texture_coordinates.imag, texture_coordinates.real], order=1
        )
        masks[t] |= inside
