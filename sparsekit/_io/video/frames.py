"""Validated frames for every function that accepts a path or an iterable of arrays."""

import os
from collections.abc import Iterable, Iterator
from operator import length_hint
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._io.video.decoding import Frame, open_video
from sparsekit._io.video.reading import PathLike, get_video_path, read_timed_frames
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.validation import as_number, split_image

type FrameSource = PathLike | Iterable[ArrayLike]

_MIN_IMAGE_SIDE = 16  # an (H, W, 3 or 4) array with sides this long is one image, not H frames


def iterate_frames(
    source: FrameSource,
    frame_rate: float | None = None,
    progress: bool = False,
    *,
    non_negative: bool = False,
) -> Iterator[tuple[NDArray[Any], float | None]]:
    """Yield the pixels and the time in seconds of each frame of a path, an array or an iterable.

    Pixels are a finite (H, W, 1) or (H, W, 3) array with its dtype and scale unchanged and any
    alpha dropped, and may be a view of the caller's memory. All frames have one shape, and there
    is at least one. Times follow ``frame_rate``, or else the source's timestamps, or are None.
    """
    frames = open_frame_source(source, frame_rate, progress, non_negative=non_negative)
    return ((frame.pixels, frame.time) for frame in frames)


def open_frame_source(
    source: FrameSource, frame_rate: float | None, progress: bool, *, non_negative: bool = False
) -> Iterator[Frame]:
    """Return the frames of ``iterate_frames``, with the durations that a video file stores."""
    frame_count = 0
    if isinstance(source, str | os.PathLike):
        frames = read_timed_frames(source)
    elif isinstance(source, np.ndarray) and not _is_frame_stack(source.shape):
        raise ValueError(
            f"source must have shape (F, H, W) or (F, H, W, channels); got shape={source.shape}. "
            "Put a single image in a list"
        )
    elif isinstance(source, Iterable):
        frames = _validate_frames(source, non_negative)
        frame_count = length_hint(source)
    else:
        raise ValueError(f"source must be a path or frames; got {type(source).__name__}")
    if progress and (path := get_video_path(source)):
        with open_video(path) as (_, stream):
            frame_count = stream.frames
    if frame_rate is not None:
        rate = as_number(frame_rate, "frame_rate", 0, exclude_low=True)
        frames = (Frame(frame.pixels, index / rate, 1 / rate) for index, frame in enumerate(frames))
    return iter(report_progress(frames, progress, "frames", frame_count or None))


def validate_frame(
    frame: ArrayLike, name: str, shape: tuple[int, ...] | None, non_negative: bool
) -> NDArray[Any]:
    """Return the colour channels of ``frame``, which must have ``shape`` unless that is None."""
    colour, _ = split_image(frame, name)
    if shape is not None and colour.shape != shape:
        raise ValueError(
            f"{name} must have the shape of earlier frames, {shape}; got {colour.shape}"
        )
    if non_negative and colour.dtype.kind in "if" and colour.min() < 0:
        raise ValueError(f"{name} must be non-negative; got a minimum of {colour.min():g}")
    return colour


def _is_frame_stack(shape: tuple[int, ...]) -> bool:
    if len(shape) == 3:
        return shape[2] not in (3, 4) or min(shape[:2]) < _MIN_IMAGE_SIDE
    return len(shape) == 4


def _validate_frames(frames: Iterable[ArrayLike], non_negative: bool) -> Iterator[Frame]:
    shape = None
    for index, frame in enumerate(frames):
        colour = validate_frame(frame, f"frame {index} of source", shape, non_negative)
        shape = colour.shape
        yield Frame(colour)
    if shape is None:
        raise ValueError("source must contain at least one frame; got an empty iterable")
