"""Synthetic videos with cuts, dissolves, fades and wipes, and their ground truth."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image

import sparsekit
from sparsekit._shared.types import Bools, Bytes, Floats32, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_numeric,
    as_option,
    require_memory,
)
from sparsekit.datasets._generated.scenes import (
    SAMPLE_IMAGE_NAMES,
    as_shape,
    load_sample_image,
    make_disc_renderer,
)
from sparsekit.datasets._recorded.clips import clip_path

if TYPE_CHECKING:
    from sparsekit.video import Transition

_EFFECTS = ("cut", "dissolve", "fade", "wipe")
# Inclusive ranges, in frames.
_TRANSITION_FRAMES = (8, 60)
_SHOT_FRAMES = (20, 60)
_SHORT_SHOT_FRAMES = (1, 4)
_SHORT_SHOT_PROBABILITY = 0.25  # for a shot between two gradual transitions
_MAX_BYTES_PER_SHOT_PIXEL = 3 * (_TRANSITION_FRAMES[1] + _SHOT_FRAMES[1])
_FULL_PAN_FRAMES = 60  # shorter shots cover a proportional part of the camera path


def make_edit(
    n_shots: int = 8,
    *,
    effects: Sequence[str] = _EFFECTS,
    clips: Sequence[ArrayLike] | None = None,
    shape: tuple[int, int] = (96, 128),
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Bytes, list["Transition"]]:  # noqa: UP037
    """Generate a video with random shot transitions, and their ground truth.

    Shots are static, pan or zoom, and keep moving during a transition. Gradual transitions last 8
    to 60 frames, and about one in six starts at most four frames after the previous one ends.

    Parameters
    ----------
    n_shots : int
        The number of shots.
    effects : names from "cut", "dissolve", "fade" (through black) and "wipe"
        They are used equally often, in random order.
    clips : at least two (F, H, W, 3) uint8 arrays, optional
        Single shots to edit. By default: the bundled clips, and photographs with moving discs.
    shape : (height, width)
        The size of a frame.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit for the result, in bytes.

    Returns
    -------
    frames : (F, height, width, 3) uint8 array
        The video, with about 65 frames per shot.
    transitions : list of ``video.Transition``
        The ground truth.

    Examples
    --------
    >>> frames, truth = make_edit(3, effects=["wipe"], random_state=0)
    >>> [transition.kind for transition in truth]
    ['gradual', 'gradual']
    """
    n_shots = as_count(n_shots, "n_shots")
    shape = as_shape(shape)
    rng = as_generator(random_state)
    effect_names = [as_option(effect, "each of effects", _EFFECTS) for effect in effects]
    if not effect_names:
        raise ValueError(f"effects must not be empty; got {effects!r}")
    n_bytes = _MAX_BYTES_PER_SHOT_PIXEL * n_shots * shape[0] * shape[1]
    require_memory(n_bytes, max_memory, "lower n_shots or shape")
    sources = _load_default_sources() if clips is None else _as_clips(clips)
    transition_effects = rng.permutation(np.resize(rng.permutation(effect_names), n_shots - 1))
    shot_lengths, transition_lengths = _sample_lengths(transition_effects == "cut", rng)
    lead_in = np.append(0, transition_lengths)
    lead_out = np.append(transition_lengths, 0)

    frames = np.empty((shot_lengths.sum() + transition_lengths.sum(), *shape, 3), np.uint8)
    source_indices = np.resize(rng.permutation(len(sources)), n_shots)
    renderers = (
        _make_shot_renderer(sources[source], length, shape, rng)
        for source, length in zip(source_indices, lead_in + shot_lengths + lead_out, strict=True)
    )
    transitions = []
    frame_index = 0
    render_shot = next(renderers)
    for index in range(n_shots):
        shot_end = lead_in[index] + shot_lengths[index]
        for t in range(lead_in[index], shot_end):
            frames[frame_index] = render_shot(t)
            frame_index += 1
        if index == n_shots - 1:
            break
        render_previous = render_shot
        render_shot = next(renderers)
        length = int(transition_lengths[index])
        kind: Literal["cut", "gradual"] = "gradual" if length else "cut"
        last_frame = frame_index + max(length - 1, 0)
        transitions.append(sparsekit.video.Transition(frame_index, last_frame, kind))
        compute_weights = _make_blend_function(transition_effects[index], shape, rng)
        for t in range(length):
            outgoing_weight, incoming_weight = compute_weights((t + 1) / (length + 1))
            outgoing = outgoing_weight * render_previous(shot_end + t)
            frames[frame_index] = outgoing + incoming_weight * render_shot(t)
            frame_index += 1
    return frames, transitions


def _sample_lengths(is_cut: Bools, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return the frame counts of the shots, excluding transitions, and of the transitions."""
    n_shots = len(is_cut) + 1
    gradual_lengths = rng.integers(*_TRANSITION_FRAMES, size=n_shots - 1, endpoint=True)
    shot_lengths = rng.integers(*_SHOT_FRAMES, size=n_shots, endpoint=True)
    is_short = ~is_cut[:-1] & ~is_cut[1:] & (rng.random(n_shots)[2:] < _SHORT_SHOT_PROBABILITY)
    short_lengths = rng.integers(*_SHORT_SHOT_FRAMES, size=is_short.sum(), endpoint=True)
    shot_lengths[1:-1][is_short] = short_lengths
    return shot_lengths, np.where(is_cut, 0, gradual_lengths)


def _as_clips(clips: Sequence[ArrayLike]) -> list[Bytes]:
    arrays = [as_numeric(clip, "each of clips", ndim=4) for clip in clips]
    if len(arrays) < 2 or any(a.dtype != np.uint8 or a.shape[3] != 3 for a in arrays):
        received = ", ".join(f"{array.dtype} {array.shape}" for array in arrays)
        raise ValueError(
            f"clips must be at least two uint8 arrays of shape (F, H, W, 3); got [{received}]"
        )
    return arrays


@cache
def _load_default_sources() -> list[Bytes]:
    read_frames = sparsekit.video.read_frames
    clips = [
        np.array(list(read_frames(clip_path(n), size=200, stop=132))) for n in ("square", "bunny")
    ]
    return clips + [
        np.asarray(load_sample_image(name).reduce(2))[None] for name in SAMPLE_IMAGE_NAMES
    ]


def _make_shot_renderer(
    clip: Bytes, n_frames: int, shape: tuple[int, int], rng: np.random.Generator
) -> Callable[[int], Floats32]:
    """Return a function that renders frame t of a shot, from a static or moving crop window."""
    size = np.array(clip.shape[2:0:-1])
    zooms = rng.uniform(0.6 if len(clip) == 1 else 0.8, 1, (2, 1))
    corners = rng.random((2, 2)) * (1 - zooms) * size
    first_box, last_box = np.hstack([corners, corners + zooms * size])
    pan_fraction = rng.choice([0, 1]) * min(1, n_frames / _FULL_PAN_FRAMES)
    offset = rng.integers(len(clip))
    draw_discs = make_disc_renderer(int(rng.integers(3)) if len(clip) == 1 else 0, shape, rng)

    def render_frame(t: int) -> Floats32:
        # Reflect the index at both ends, so that the clip loops without a discontinuity.
        source_index = abs((offset + t + len(clip) - 1) % max(2 * len(clip) - 2, 1) - len(clip) + 1)
        box = first_box + pan_fraction * t / n_frames * (last_box - first_box)
        view = Image.fromarray(clip[source_index]).resize(
            shape[::-1], Image.Resampling.BILINEAR, tuple(box)
        )
        pixels = np.array(view, np.float32)
        draw_discs(pixels, t)
        return pixels

    return render_frame


def _make_blend_function(
    effect: str, shape: tuple[int, int], rng: np.random.Generator
) -> Callable[[float], tuple[Any, Any]]:
    """Return a function from progress in (0, 1) to the outgoing and incoming shots' weights."""
    if effect == "fade":
        return lambda progress: (max(1 - 2 * progress, 0), max(2 * progress - 1, 0))
    if effect == "wipe":
        axis = rng.integers(2)
        position = np.linspace(0, 1, shape[axis])[:: rng.choice([1, -1])]
        position = position.reshape((-1, 1) if axis else (-1, 1, 1))
        return lambda progress: (position >= progress, position < progress)
    return lambda progress: (1 - progress, progress)
