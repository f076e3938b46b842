"""Simulated camera effects, applied to a clip and its ground-truth masks.

``fit_background_model`` trains on them, and ``benchmarks/video`` validates on other settings.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage, signal

from sparsekit import datasets, video
from sparsekit._shared.types import Bools, Bytes, Floats, Floats32

type Clip = tuple[Bytes, Bools]  # the masks belong to the last frames
_ROTATION_PER_PIXEL = 1e-3  # radians per pixel of vibration
_SHEAR_FRACTION = 0.1  # of the motion between frames, from the rolling shutter


def make_background_only_clip(frame_count: int, size: int, seed: int) -> Clip:
    """Return the median of the bundled clip with Gaussian sensor noise, and empty masks."""
    samples = list(video.read_frames(datasets.clip_path(), size=size, stop=200, step=10))
    scene = np.median(samples, axis=0).astype(np.float32)
    noise = np.random.default_rng(seed).standard_normal((frame_count, *scene.shape), np.float32)
    frames = _quantize_to_uint8(scene + 2 * noise)
    return frames, np.zeros(frames.shape[:3], np.bool_)


def add_vibration(clip: Clip, amplitude: float, seed: int) -> Clip:
    """Displace the camera as a damped oscillator with an RMS displacement of ``amplitude`` pixels.

    The motion includes rotation and rolling shutter, which a translation does not describe.
    """
    frames, masks = clip
    rng = np.random.default_rng(seed)
    frequency = rng.uniform(0.3, 1.5)  # radians per frame
    denominator = [1, -2 * 0.9 * np.cos(frequency), 0.9**2]
    motion = signal.lfilter([1], denominator, rng.normal(size=(3, len(frames))))
    motion *= amplitude / np.sqrt(2) / motion.std(axis=1, keepdims=True)
    height, width = frames.shape[1:3]
    margin = int(np.ceil(2 * amplitude))  # cropped, so that real content enters the view
    size = width - 2 * margin, height - 2 * margin
    shears = _SHEAR_FRACTION * np.gradient(motion[:2], axis=1) / height
    transforms = []
    for dx, dy, rotation, shear_x, shear_y in np.vstack([motion, shears]).T:
        angle = _ROTATION_PER_PIXEL * rotation
        matrix = np.array([[1, shear_x - angle], [angle, 1 + shear_y]])
        offset = np.array([width / 2 + dx, height / 2 + dy]) - matrix @ size / 2
        transforms.append(np.column_stack([matrix, offset + 16]).ravel().tolist())

    def warp_image(image: Bytes, transform: list[float]) -> Bytes:
        padded = np.pad(image, [(16, 16), (16, 16), (0, 0)][: image.ndim], "reflect")
        warped = Image.fromarray(padded).transform(
            size, Image.Transform.AFFINE, transform, Image.Resampling.BILINEAR
        )
        return np.asarray(warped)

    mask_transforms = transforms[len(frames) - len(masks) :]
    warped_masks = np.array(
        list(map(warp_image, 255 * masks.astype(np.uint8), mask_transforms, strict=True))
    )
    return np.array(list(map(warp_image, frames, transforms, strict=True))), warped_masks > 127


def add_exposure_changes(clip: Clip, max_stops: float, seed: int) -> Clip:
    """Change gain, gamma and white balance about every 40 frames, in steps and ramps, and clip."""
    rng = np.random.default_rng(seed)
    frame_count = len(clip[0])
    onset_frames = np.cumsum(rng.integers(25, 55, frame_count // 25 + 1)) + 20
    knots = np.column_stack(
        [onset_frames, onset_frames + rng.choice([1, 1, 5, 20], len(onset_frames))]
    ).ravel()
    settings = rng.uniform(-1, 1, (len(onset_frames), 5)) * max_stops * [1, 0.3, 0.15, 0.15, 0.15]
    values = np.vstack([np.zeros(5), settings.repeat(2, axis=0)[:-1]])

    def apply_tone(frame: Floats32, index: int) -> Floats:
        gain, gamma, *balance = (2 ** np.interp(index, knots, column) for column in values.T)
        return np.asarray(255 * gain * np.array(balance) * (frame / 255) ** np.float32(gamma))

    return _map_frames(clip, apply_tone)


def add_infrared_switch(clip: Clip, start: int, stop: int, seed: int) -> Clip:
    """Convert frames ``start`` to ``stop`` to monochrome, with another spectral response."""
    rng = np.random.default_rng(seed)
    weights = rng.dirichlet([6, 3, 1])
    gamma, gain = rng.uniform([0.55, 0.8], [0.9, 1.3])

    def apply_tone(frame: Floats32, index: int) -> Floats:
        if not start <= index < stop:
            return frame.astype(np.float64)
        return np.asarray(255 * gain * (frame @ weights / 255)[..., None] ** gamma)

    return _map_frames(clip, apply_tone)


def add_low_light(clip: Clip, min_brightness: float, noise_std: float, seed: int) -> Clip:
    """Ramp the gain to ``min_brightness`` and the noise to ``noise_std``, from 20% to 60%."""
    rng = np.random.default_rng(seed)
    correlation_length = rng.uniform(0.7, 2)

    def apply_noise(frame: Floats32, index: int) -> Floats:
        ramp = np.interp(index / len(clip[0]), [0.2, 0.6], [0, 1])
        noise = rng.standard_normal(frame.shape, np.float32)
        noise = ndimage.gaussian_filter(noise, correlation_length, axes=(0, 1))
        noise *= (1 + ramp * (noise_std - 1)) / noise.std()
        return np.asarray(16 + (1 + ramp * (min_brightness - 1)) * frame + noise)

    return _map_frames(clip, apply_noise)


def _map_frames(clip: Clip, function: Callable[[Floats32, int], Floats]) -> Clip:
    frames, masks = clip
    result = np.empty_like(frames)
    for index, frame in enumerate(frames):
        result[index] = _quantize_to_uint8(function(frame.astype(np.float32), index))
    return result, masks


def _quantize_to_uint8(values: NDArray[np.floating]) -> Bytes:
    return np.asarray(values.round().clip(0, 255), np.uint8)
