"""Synthetic low-resolution training videos, made from the sample images of installed libraries.

Shots contain hard negatives: pans, zooms, camera shake, occluding objects, illumination changes,
flashes and captions.
"""

from functools import cache

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d
from skimage import data
from sklearn.datasets import load_sample_images

from sparsekit import datasets, video
from sparsekit._shared.types import Floats, Floats32

_IMAGE_NAMES = (
    "astronaut brick camera chelsea clock coffee coins hubble_deep_field immunohistochemistry "
    "moon page retina rocket text"
)
_HEIGHT, _WIDTH = 30, 40
_ROWS, _COLUMNS = np.mgrid[-0.75 : 0.75 : _HEIGHT * 1j, -1 : 1 : _WIDTH * 1j].astype(np.float32)
Rng = np.random.Generator


@cache
def _load_sources() -> list[Floats32]:
    images = [getattr(data, name)() for name in _IMAGE_NAMES.split()]
    images += [data.stereo_motorcycle()[0], *load_sample_images().images] * 2
    clips = [[np.atleast_3d(image) * np.ones(3, np.uint8)] for image in images]
    clips += [list(video.read_frames(datasets.clip_path(n), stop=132)) for n in ("square", "bunny")]
    resized_clips = [
        [cv2.resize(f, (128, 96), interpolation=cv2.INTER_AREA) for f in c] for c in clips
    ]
    sources = [np.array(clip, np.float32) / np.float32(255) for clip in resized_clips]
    return sources + sources[-2:] * 3


def _sample_log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _sample_trajectory(rng: Rng, n: int, speed: float) -> Floats:
    """Return a smooth random walk of ``n`` steps, whose motion may be limited to one interval."""
    velocity = gaussian_filter1d(rng.standard_normal(n + 60), _sample_log_uniform(rng, 1.5, 30))
    velocity = velocity[:n] / np.sqrt(np.mean(velocity**2))
    if rng.random() < 0.4:
        is_moving = np.abs(np.arange(n) - rng.integers(n)) < rng.integers(3, 25)
        velocity *= gaussian_filter1d(is_moving * 1.0, 1.5)
    return np.asarray(speed * np.cumsum(velocity))


def _simulate_camera(rng: Rng, clip: Floats32, n: int, speed: float) -> Floats32:
    """Render ``n`` frames of ``clip`` with camera motion of about ``speed`` pixels per frame."""
    jitter = rng.normal(0, 0.3 * rng.random() * (speed > 0.2) * (rng.random() < 0.3), (2, n))
    x, y = jitter + [
        _sample_trajectory(rng, n, speed * rng.choice([0, 0.3, 1, 1.5])) for _ in range(2)
    ]
    zoom = np.clip(_sample_trajectory(rng, n, speed / 30 * (rng.random() < 0.4)), -1, 0.7)
    scales = _sample_log_uniform(rng, 0.6, 2.6) * np.exp(zoom)
    centre = rng.uniform([35, 28], [93, 68])
    flip = rng.choice([-1, 1])
    frame_indices = rng.integers(len(clip)) + rng.integers(1, 5) * np.arange(n)
    frame_indices = np.abs(frame_indices % max(2 * len(clip) - 2, 1) - len(clip) + 1)
    frames = np.empty((n, _HEIGHT, _WIDTH, 3), np.float32)
    for t, scale in enumerate(scales):
        left, top = centre + scales[0] * np.array([x[t], y[t]]) - scale * np.array([20 * flip, 15])
        affine = np.array([[scale * flip, 0, left], [0, scale, top]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        cv2.warpAffine(
            clip[frame_indices[t]], affine, (_WIDTH, _HEIGHT), frames[t], flags, cv2.BORDER_REFLECT
        )
    return frames


def _make_shot(rng: Rng, source: int, n: int) -> Floats32:
    sources = _load_sources()
    speed = _sample_log_uniform(rng, 0.03, 7) * (rng.random() < 0.55)
    frames = _simulate_camera(rng, sources[source], n, speed)
    for _ in range(rng.choice([0, 0, 1, 1, 2, 4])):
        object_speed = _sample_log_uniform(rng, 0.003, 0.2)
        size = _sample_log_uniform(rng, 0.12, 0.9)
        x = rng.uniform(-0.8, 0.8) + _sample_trajectory(rng, n, object_speed)
        y = _sample_trajectory(rng, n, object_speed / 3)
        if rng.random() < 0.3:  # the object crosses the frame
            x = (
                (np.arange(n) - rng.integers(n))
                * rng.choice([-1, 1])
                * _sample_log_uniform(rng, 0.03, 0.4)
            )
        x, y = np.array([x, y + rng.normal(0, 0.3)], np.float32)[:, :, None, None]
        distance = np.hypot(_COLUMNS - x, (_ROWS - y) / rng.uniform(0.6, 2.5))
        alpha = np.clip((size - distance) * 10, 0, 1)[..., None]
        texture = _simulate_camera(rng, sources[rng.integers(len(sources))], n, 20 * object_speed)
        frames += alpha * (texture * np.float32(rng.uniform(0.2, 1.1)) - frames)
    gain = np.exp(
        np.clip(_sample_trajectory(rng, n, _sample_log_uniform(rng, 0.001, 0.06)), -0.6, 0.4)
    )
    gain = gain if rng.random() < 0.4 else np.ones(n)
    if rng.random() < 0.2:  # a step change of illumination
        gain[rng.integers(n) :] *= _sample_log_uniform(rng, 0.45, 1.8)
    spatial_gain = cv2.resize(rng.normal(1, 0.6, (3, 4)).astype(np.float32), (_WIDTH, _HEIGHT))
    illumination_map = np.clip(spatial_gain, 0, 1.6) * rng.normal(1, 0.1, (3, 1, 1)).astype(
        np.float32
    )
    frames *= np.maximum(
        1
        + np.asarray(gain - 1, np.float32)[:, None, None, None] * np.dstack(list(illumination_map)),
        0.2,
    )
    for t in rng.integers(4, max(n - 6, 5), rng.choice([0] * 8 + [1, 3])):  # flashes
        flash = frames[t : t + rng.integers(1, 4)]
        flash_offset = rng.uniform(0.1, 1) * (
            1 + rng.normal(0, 0.4) * _COLUMNS + rng.normal(0, 0.4) * _ROWS
        )
        flash[:] = flash * rng.uniform(1, 2) + flash_offset[..., None] if rng.random() < 0.9 else 0
    if rng.random() < 0.2:  # a caption or an inset appears
        opacity = np.clip((np.arange(n) - rng.integers(n)) / rng.choice([1, 1, 8]), 0, 1)
        height = rng.integers(3, 13)
        box = frames[:, rng.integers(_HEIGHT - height) :, rng.integers(12) :][:, :height]
        box = box[:, :, : 200 // height]
        box += opacity[:: rng.choice([-1, 1]), None, None, None] * (rng.random(3) - box)
    return np.clip(frames, 0, 1)


def _jitter_colours(rng: Rng, frames: Floats32) -> Floats32:
    """Apply a random colour matrix, contrast and brightness."""
    colour_matrix = np.eye(3)[rng.permutation(3)] + rng.normal(0, 0.08, (3, 3))
    contrast = _sample_log_uniform(rng, 0.3, 2)
    offset = rng.random() ** 2 * max(1 - contrast, 0) - 0.4 * rng.random() * max(contrast - 1, 0)
    return np.asarray(
        np.clip(frames @ (contrast * colour_matrix).astype(np.float32) + offset, 0, 1)
    )


def make_edited_video(seed: int, n_shots: int = 12) -> tuple[Floats32, list[tuple[int, int]]]:
    """Return frames and each transition's window (s, e). A fade has two: out and in."""
    rng = np.random.default_rng(seed)
    n_sources = len(_load_sources())
    n_shots = int(rng.choice([1, 2, n_shots], p=[0.2, 0.15, 0.65]))
    effects = rng.choice(["cut", "dissolve", "fade", "wipe"], n_shots, p=[0.5, 0.27, 0.13, 0.1])
    lengths = [
        int(rng.random() < 0.1) if effect == "cut" else round(_sample_log_uniform(rng, 5, 74))
        for effect in effects[1:]
    ]
    segments: list[Floats32] = []
    is_blank = False
    windows = []
    outgoing_frames = np.empty((0, _HEIGHT, _WIDTH, 3), np.float32)
    for index, (n_incoming, n_outgoing) in enumerate(
        zip([0, *lengths], [*lengths, 0], strict=True)
    ):
        if index == 0 or rng.random() < 0.7:  # otherwise, another view of the same source
            source = rng.integers(n_sources)
            colour_seed = rng.integers(2**31)
        n_steady_frames = round(_sample_log_uniform(rng, 8, 110)) if n_shots > 2 else 150
        n_steady_frames = (
            int(rng.integers(1, 6))
            if min(n_incoming, n_outgoing) > 4 and rng.random() < 0.2
            else n_steady_frames
        )
        shot = _jitter_colours(
            np.random.default_rng(colour_seed),
            _make_shot(rng, int(source), int(n_incoming + n_steady_frames + n_outgoing)),
        )
        is_blank = rng.random() < (0.3 if is_blank or n_shots <= 2 else 0.03)
        if is_blank:  # a uniform frame, with optional flicker
            flicker = rng.normal(1, rng.choice([0, 0.01]), (len(shot), 1, 1, 1))
            shot[:] = flicker * rng.choice([0, rng.random(), rng.random()])
        if rng.random() < 0.12:  # animation, or a converted frame rate, repeats frames
            steady_frames = shot[n_incoming : n_incoming + n_steady_frames]
            repeats = rng.choice([1.2, 2, 3])
            steady_frames[:] = steady_frames[
                (np.arange(n_steady_frames) // repeats * repeats).astype(int)
            ]
        if index:
            start_frame = sum(map(len, segments))
            transition_frames, spans = _render_transition(
                rng, effects[index], outgoing_frames, shot[:n_incoming]
            )
            segments.append(transition_frames)
            windows += [(start_frame + s, start_frame + e) for s, e in spans]
        segments.append(shot[n_incoming : n_incoming + n_steady_frames])
        outgoing_frames = shot[n_incoming + n_steady_frames :]
    frames = np.concatenate(segments)
    frames = frames[:, : rng.choice([30, 22, 22, 16]), : rng.choice([40, 40, 40, 20])]
    if rng.random() < 0.35:  # a banner with changing text, and a logo
        banner = frames[:, -rng.integers(2, frames.shape[1] // 3) :]
        banner[:] = rng.random((banner.shape[1], 1, 3)).round()
        for t in np.sort(rng.integers(len(frames), size=rng.integers(6))):
            banner[t:, :3] = rng.random((1, frames.shape[2], 1)) * rng.random(3)
        frames[:, 1:4, 1:8] = rng.random(3)
    frames = frames.mean(axis=3, keepdims=True) if rng.random() < 0.15 else frames
    noise = _sample_log_uniform(rng, 0.001, 0.02) * rng.standard_normal(frames.shape, np.float32)
    frames = np.abs(frames + noise)
    if rng.random() < 0.12:  # letterbox or pillarbox
        frames = np.pad(
            frames, [(0, 0), *rng.permutation(np.array([(0, 0), (rng.integers(50),) * 2])), (0, 0)]
        )
    return frames, windows


def _render_transition(
    rng: Rng, effect: str, outgoing: Floats32, incoming: Floats32
) -> tuple[Floats32, list[tuple[int, int]]]:
    n = len(outgoing)
    progress = (np.arange(1, n + 1, dtype=np.float32) / (n + 1))[:, None, None, None]
    if effect == "fade":
        blank_level = np.float32(rng.random() < 0.2)
        middle = n // 2
        n_blank_frames = int(rng.choice([0, rng.integers(20)]))
        fade_out = np.linspace(1, 0, middle + 2)[1:]
        fade_in = np.linspace(0, 1, n - middle + 1)[1:-1]
        weights = np.concatenate([fade_out, np.zeros(n_blank_frames), fade_in]).astype(np.float32)
        frames = np.concatenate(
            [outgoing[: middle + 1], outgoing[:1].repeat(n_blank_frames, 0), incoming[middle + 1 :]]
        )
        faded = blank_level + weights[:, None, None, None] * (frames - blank_level)
        return faded, [(-1, middle), (middle + n_blank_frames, n + n_blank_frames)]
    if effect == "wipe":
        angle = rng.choice([rng.uniform(0, 4), *range(4)]) * np.pi / 2
        wipe_coordinate = np.cos(angle) * _ROWS + np.sin(angle) * _COLUMNS
        wipe_coordinate = np.hypot(_ROWS, _COLUMNS) if rng.random() < 0.15 else wipe_coordinate
        wipe_coordinate = (
            (wipe_coordinate - wipe_coordinate.min()) / np.ptp(wipe_coordinate)
        ).astype(np.float32)[..., None]
        progress = np.clip((progress - wipe_coordinate) * 30 + 0.5, 0, 1)
    elif rng.random() < 0.3:
        progress = progress * progress * (3 - 2 * progress)
    return outgoing + progress * (incoming - outgoing), [(-1, n)]


def make_single_shot(seed: int) -> tuple[Floats32, list[tuple[int, int]]]:
    """Return a still image with one abrupt-onset event (a hard negative), and no transitions."""
    rng = np.random.default_rng([seed, 1])
    clip = _load_sources()[rng.integers(len(_load_sources()))]
    n = round(_sample_log_uniform(rng, 6, 120))
    image = _jitter_colours(rng, clip[rng.integers(len(clip))])
    progress = np.clip(np.arange(-20, n + 20, dtype=np.float32) / n, 0, 1)[:, None, None, None]
    event = rng.choice(["pan", "light", "writing", "flicker"], p=[0.42, 0.25, 0.08, 0.25])
    scale = _sample_log_uniform(rng, 0.7, 2.4)
    size = tuple(rng.permutation([_WIDTH, _HEIGHT]).tolist())
    speed = _sample_log_uniform(rng, 0.2, 7) * rng.choice([-1, 1]) * rng.permutation([0, 1])
    positions = rng.uniform(0, 40, 2) + progress[:, 0, 0] * n * scale * speed * (event == "pan")
    affines = (np.column_stack([scale * np.eye(2), position]) for position in positions)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    frames = np.array(
        [cv2.warpAffine(image, v, size, None, flags, cv2.BORDER_REFLECT) for v in affines]
    )
    if event == "light":
        illumination_map = cv2.resize(rng.normal(1, rng.choice([0, 0.4]), (3, 3)), size).clip(0)[
            ..., None
        ]
        ramp = np.clip(progress * rng.choice([1, 1, n]), 0, 1)[:: rng.choice([-1, 1])]
        frames = frames * np.maximum(1 - rng.uniform(0.2, 0.6) * ramp * illumination_map, 0.15)
    elif event == "writing":
        order = np.arange(_WIDTH * _HEIGHT).reshape(*size[::-1], 1) / (_WIDTH * _HEIGHT)
        text_mask = (rng.random(order.shape) < 0.7) & (np.arange(size[1]) % 3 == 0)[:, None, None]
        frames = 0.95 - rng.uniform(0.3, 0.9) * text_mask * (order < progress * rng.uniform(0.2, 1))
    elif event == "flicker":
        flicker = rng.standard_normal(progress.shape)
        flicker = np.sign(flicker) if rng.random() < 0.3 else flicker
        frames = 0 * frames + 0.7 + _sample_log_uniform(rng, 0.002, 0.02) * flicker
    noise = rng.choice([0, 0.001, 0.004]) * rng.standard_normal(frames.shape, np.float32)
    return np.abs(frames + noise).astype(np.float32), []


def make_slides(seed: int) -> tuple[Floats32, list[tuple[int, int]]]:
    """Return cuts between uniform slides or text slides, and each cut's window (s, e)."""
    rng = np.random.default_rng([seed, 2])
    lengths = rng.integers(8, 30, rng.integers(2, 5))
    n_channels = rng.choice([1, 3])
    colours = (
        rng.random(n_channels) + np.cumsum(rng.uniform(0.2, 0.8, (len(lengths), n_channels)), 0)
    ) % 1
    slides = colours[:, None, None] * np.ones((_HEIGHT, _WIDTH, 1))
    if rng.random() < 0.4:
        page_colour, text_colour = colours[:2]
        lines = rng.random((len(slides), _HEIGHT, 1)) < 0.3
        line_lengths = rng.integers(8, _WIDTH, lines.shape)
        text_mask = (
            lines & (np.arange(_WIDTH) < line_lengths) & (rng.random(slides.shape[:3]) < 0.7)
        )
        slides = np.where(text_mask[..., None], text_colour, page_colour)
    frames = slides.repeat(lengths, axis=0)
    frames = np.abs(frames + rng.choice([0, 0.003]) * rng.standard_normal(frames.shape))
    return frames.astype(np.float32), [(t - 1, t) for t in np.cumsum(lengths)[:-1]]
