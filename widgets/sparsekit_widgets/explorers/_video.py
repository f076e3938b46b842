"""The base class of the widgets that preview the first frames of one video."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as ipw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit import datasets, video
from sparsekit_widgets.base import Explorer
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

type VideoSource = str | Path | Iterable[ArrayLike]
type PathOrFrames = str | Path | Sequence[NDArray[Any]] | NDArray[Any]

VIDEO_FILE_TYPES = "video/*,.avi,.mkv,.gif,.tif"


def read_preview(source: PathOrFrames, max_side: int, max_frames: int) -> NDArray[np.uint8]:
    """Return the first frames of ``source``, downsampled, as one 8-bit RGB array."""
    if isinstance(source, str | Path):
        frames = np.array(list(video.read_frames(source, size=max_side, stop=max_frames)))
    else:
        shapes = {frame.shape for frame in source}
        if len(shapes) != 1 or source[0].ndim not in (2, 3):
            raise ValueError(f"footage must be images of one shape; got shapes {sorted(shapes)}")
        stride = math.ceil(max(source[0].shape[:2]) / max_side)
        frames = np.array([frame[::stride, ::stride] for frame in source[:max_frames]])
    if len(frames) < 2:
        raise ValueError(f"footage must have at least 2 frames; got {len(frames)}")
    if frames.dtype == np.uint8 and frames.shape[3:] == (3,):
        return frames
    # Scale all frames together, which preserves changes in illumination.
    scaled = np.atleast_3d(datasets.as_unit_image(np.concatenate(frames))) * np.ones(3)
    return (255 * scaled + 0.5).astype(np.uint8).reshape(*frames.shape[:3], 3)


def iterate_original_frames(source: PathOrFrames) -> Iterable[NDArray[Any]]:
    return video.read_frames(source) if isinstance(source, str | Path) else source


def convert_to_grayscale(frames: NDArray[np.uint8]) -> NDArray[np.float64]:
    return np.asarray(frames.mean(axis=3))


@dataclass(frozen=True)
class VideoData:
    """The original video ``source``, its preview ``frames``, and its true transitions if known."""

    source: PathOrFrames
    frames: NDArray[np.uint8]
    transitions: Sequence[video.Transition] | None = None


class VideoExplorer[Result](Explorer[VideoData, Result]):
    """A widget that previews at most ``max_frames`` frames of at most ``max_preview_side``."""

    accepts = VIDEO_FILE_TYPES
    max_preview_side: ClassVar[int]
    max_frames: ClassVar[int]

    def __init__(
        self,
        video_source: VideoSource | None,
        transitions: Sequence[video.Transition] | None = None,
        /,
        **controls: ipw.ValueWidget,
    ) -> None:
        super().__init__(self._load_video(video_source, transitions), **controls)

    @property
    def frames(self) -> NDArray[np.uint8]:
        return self.data.value.frames

    def load_sample(
        self, pipeline: Pipeline
    ) -> tuple[PathOrFrames, Sequence[video.Transition] | None]:
        """Return the built-in video and its true transitions."""
        return pipeline.call("footage", datasets.clip_path), None

    def load_file(self, path: Path) -> InputData[VideoData]:
        return self._load_video(path, None)

    def describe_preview(self, frames: NDArray[np.uint8]) -> str:
        """Return the note below the figure."""
        n_frames, height, width = frames.shape[:3]
        prefix = "The first" if n_frames == self.max_frames else "All"
        return f"{prefix} {n_frames} frames, at {width}×{height}."

    def _load_video(
        self, video_source: VideoSource | None, transitions: Sequence[video.Transition] | None
    ) -> InputData[VideoData]:
        pipeline = Pipeline()
        stem = "video"
        source: PathOrFrames
        if video_source is None:
            source, transitions = self.load_sample(pipeline)
        elif isinstance(video_source, str | Path):
            source = video_source
            stem = Path(video_source).stem
        else:
            is_iterator = iter(video_source) is video_source  # may be infinite
            arrays = islice(video_source, self.max_frames) if is_iterator else video_source
            source = pipeline.add_input("footage", [np.asarray(frame) for frame in arrays])
        frames = pipeline.call(
            "frames", read_preview, source, self.max_preview_side, self.max_frames
        )
        value = VideoData(source, frames, transitions)
        note = self.describe_preview(frames)
        return InputData(value, pipeline, stem, note, is_user_data=video_source is not None)
