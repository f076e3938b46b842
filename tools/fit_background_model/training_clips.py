"""The training set: the first frames of highway and canoe, generated scenes, and camera effects.

The campus clip, the later frames of the other two, and other seeds and strengths of the effects
are reserved for ``benchmarks/video``.
"""

from collections.abc import Iterator
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit import datasets
from sparsekit._shared.types import Bools, Bytes
from tools import camera_effects
from tools.camera_effects import Clip

TRAINING_FRAME_COUNTS = {"highway": 330, "canoe": 280}
_GENERATED_KINDS = ("still", "clouds", "water", "leaves")
_FIRST_SEED = 1000  # tests and benchmarks use smaller seeds


class LabelledClip(NamedTuple):
    name: str
    weight: float  # in the objective, and in the boundary network's training set
    frames: NDArray[Any]
    truth: Bools  # of the last frames


def generate_labelled_clips() -> Iterator[LabelledClip]:
    """Yield the clips that are scored by their F-measure."""
    seeds = count(_FIRST_SEED)
    for name, frame_count in TRAINING_FRAME_COUNTS.items():
        frames, truth = datasets.fetch_foreground(name)
        clip = frames[:frame_count], truth[: frame_count - len(frames)]
        # The labels exclude the blurred contour, which would be most of a downsampled object.
        dilated_clip = clip[0], ndimage.binary_dilation(clip[1], iterations=2, axes=(1, 2))
        yield LabelledClip(name, 4, *clip)
        yield LabelledClip(f"{name}, small objects", 2, *_downsample_clip(dilated_clip, 3))
        half_size_clip = _downsample_clip(dilated_clip, 2)
        if name == "highway":
            variants = {
                "vibration": camera_effects.add_vibration(half_size_clip, 1.5, next(seeds)),
                "night": camera_effects.add_low_light(half_size_clip, 0.3, 4, next(seeds)),
            }
        else:
            variants = {
                "grey": (half_size_clip[0][..., 1], half_size_clip[1]),
                "exposure": camera_effects.add_exposure_changes(half_size_clip, 0.7, next(seeds)),
            }
        for effect, variant in variants.items():
            yield LabelledClip(f"{name}, {effect}", 1, *variant)
    for kind, _ in product(_GENERATED_KINDS, range(3)):
        yield LabelledClip(kind, 2, *_make_scene(kind, next(seeds)))
    frames, truth = clip = _make_scene("clouds", next(seeds))
    rng = np.random.default_rng(next(seeds))
    is_inverted = rng.random((*frames.shape[:3], 1)) < 0.5
    is_inverted[-len(truth) :][truth] = False
    degraded: dict[str, tuple[NDArray[Any], Bools]] = {
        "slight blur": (ndimage.gaussian_filter(frames, 0.9, axes=(1, 2)), truth),
        "strong blur": (ndimage.gaussian_filter(frames, 1.6, axes=(1, 2)), truth),
        "vibration": camera_effects.add_vibration(clip, 3, next(seeds)),
        "flicker": (np.where(is_inverted, 255 - frames, frames), truth),
        "thermal": (frames[..., 1] + np.uint16(5000), truth),
        "dark": (frames // 8, truth),
        "noise": (rng.normal(frames, 15).clip(0, 255).astype(np.uint8), truth),
    }
    for effect, variant in degraded.items():
        yield LabelledClip(f"generated, {effect}", 1, *variant)


def generate_background_only_clips() -> Iterator[Bytes]:
    """Yield an empty scene under each camera effect."""
    clip = camera_effects.make_background_only_clip(120, 160, _FIRST_SEED)
    yield camera_effects.add_vibration(clip, 3, _FIRST_SEED)[0]
    yield camera_effects.add_exposure_changes(clip, 1.2, _FIRST_SEED)[0]
    yield camera_effects.add_infrared_switch(clip, 50, 90, _FIRST_SEED)[0]
    yield camera_effects.add_low_light(clip, 0.02, 9, _FIRST_SEED)[0]


def generate_counting_scenes() -> Iterator[tuple[Bytes, int]]:
    """Yield the frames and the object count of scenes in which objects cross and stop."""
    for seed in range(_FIRST_SEED, _FIRST_SEED + 2):
        yield datasets.make_crossing(8, random_state=seed)[0], 8


def _make_scene(kind: str, seed: int) -> Clip:
    frames, truth = datasets.make_scene(kind, n_frames=90, random_state=seed)
    return frames, truth[45:]


def _downsample_clip(clip: Clip, factor: int) -> Clip:
    """Average square blocks. A pixel is foreground if objects cover over half of it."""

    def average_blocks(images: NDArray[Any]) -> NDArray[Any]:
        height, width = images.shape[1] // factor, images.shape[2] // factor
        blocks = images[:, : factor * height, : factor * width].reshape(
            len(images), height, factor, width, factor, *images.shape[3:]
        )
        return np.asarray(blocks.mean(axis=(2, 4), dtype=np.float32))

    return average_blocks(clip[0]).round().astype(np.uint8), average_blocks(clip[1]) > 0.5
