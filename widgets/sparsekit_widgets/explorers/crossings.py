"""Lesson 11: count the tracked objects that cross the lines that the user draws."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsekit import datasets, video
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._drawing import StrokeOverlayExplorer, StrokePad, Strokes
from sparsekit_widgets.explorers._video import (
    VideoData,
    VideoExplorer,
    VideoSource,
    iterate_original_frames,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, ORANGE, SKY, YELLOW

_SAMPLE_STROKES = [[1, 6, 500, 150, 500, 900]]
_DIRECTION_COLORS = {1: BLUE, -1: ORANGE}


@dataclass(frozen=True)
class CrossingResult:
    """The tracks above the confidence threshold, the lines, and their crossings."""

    boxes: pd.DataFrame
    lines: NDArray[np.float64]  # (line, end point, x and y)
    crossings: pd.DataFrame
    crossing_count: int


def count_stroke_crossings(
    boxes: pd.DataFrame, strokes: Strokes, shape: tuple[int, ...], min_confidence: float
) -> CrossingResult:
    """Count on the segment between each stroke's endpoints, given in thousandths."""
    endpoints = [[stroke[2:4], stroke[-2:]] for stroke in strokes if stroke[2:4] != stroke[-2:]]
    lines = np.reshape(endpoints, (-1, 2, 2)) * [shape[1], shape[0]] / 1000
    boxes = boxes[boxes["confidence"] >= min_confidence]
    tables = [video.count_crossings(boxes, line).assign(line=i) for i, line in enumerate(lines)]
    columns = ["object", "frame", "time", "direction", "x", "y", "line"]
    crossings = pd.concat(tables) if tables else pd.DataFrame(np.empty((0, 7)), columns=columns)
    crossings = crossings.sort_values("frame", kind="stable", ignore_index=True)
    return CrossingResult(boxes, lines, crossings, len(crossings))


class CrossingExplorer(
    StrokeOverlayExplorer[VideoData, CrossingResult], VideoExplorer[CrossingResult]
):
    """Draw counting lines on a video, and count the objects that cross them in each direction.

    Parameters
    ----------
    footage : a path or frames from a fixed camera, optional
        By default, people crossing a square.

    Examples
    --------
    >>> CrossingExplorer().readout
    'Crossings by ... tracks: ... in direction 1 and ... in direction -1.'
    """

    size = (9.0, 3.4)
    max_preview_side = 240
    max_frames = 300
    view_only = ("min_confidence", "strokes")
    presets: ClassVar[Presets] = {"Clear": {"strokes": []}, "Confident": {"min_confidence": 0.8}}

    def __init__(self, footage: VideoSource | None = None) -> None:
        super().__init__(
            footage,
            min_confidence=controls.make_slider("confidence ≥", 0.0, 0, 1, 0.02),
            strokes=StrokePad(value=_SAMPLE_STROKES, colors=[YELLOW], width=6),
        )

    def get_initial_values(self) -> dict[str, Any]:
        return {"strokes": []} if self.data.is_user_data else {}

    def build_figure(self, canvas: Canvas) -> None:
        axes, crossing_axes = canvas.figure.subplots(1, 2)
        self.drawing_axes = axes
        self.frame_image = canvas.add_image(axes, self.frames.shape[1:], "Draw a line", vmax=255)
        self.trajectories = canvas.add_line(axes, "-", color=SKY, linewidth=1)
        self.segments = canvas.add_line(axes, "-", color=YELLOW, linewidth=2)
        self.markers = {}
        self.crossing_lines = {}
        for direction, color in _DIRECTION_COLORS.items():
            self.markers[direction] = canvas.add_line(axes, "o", color=color, markeredgecolor="w")
            self.crossing_lines[direction] = canvas.add_line(
                crossing_axes, "|", color=color, markersize=24, markeredgewidth=2
            )
        self.caption = canvas.add_artist(
            crossing_axes.text(0.02, 0.92, "", transform=crossing_axes.transAxes)
        )
        crossing_axes.set(title="Crossings", xlabel="frame", xlim=(0, len(self.frames)))
        crossing_axes.set(ylabel="direction", ylim=(-2, 2), yticks=[-1, 1])

    def run_stages(self, pipeline: Pipeline, data: VideoData, settings: Settings) -> CrossingResult:
        boxes = pipeline.call("boxes", video.track_objects, data.frames, progress=True)
        shape = data.frames.shape[1:3]
        return pipeline.call(
            "counts",
            count_stroke_crossings,
            boxes,
            settings.strokes,
            shape,
            settings.min_confidence,
        )

    def draw(self, settings: Settings, result: CrossingResult) -> str:
        self.frame_image.set_data(self.frames[0])
        self.caption.set_text(f"tracks with confidence ≥ {settings.min_confidence:.2f}")
        centres = result.boxes[["left", "top", "right", "bottom"]].to_numpy(np.float64)
        centres = centres.reshape(-1, 2, 2).mean(axis=1)
        track_offsets = np.flatnonzero(np.diff(result.boxes["object"])) + 1
        # Subtract 0.5, since matplotlib puts pixel centres at integer coordinates.
        self.trajectories.set_data(*np.insert(centres - 0.5, track_offsets, np.nan, axis=0).T)
        segments = np.insert(result.lines - 0.5, 2, np.nan, axis=1)
        self.segments.set_data(*segments.reshape(-1, 2).T)
        counts = {}
        for direction in _DIRECTION_COLORS:
            crossings = result.crossings[result.crossings["direction"] == direction]
            self.markers[direction].set_data(crossings["x"] - 0.5, crossings["y"] - 0.5)
            self.crossing_lines[direction].set_data(crossings["frame"], crossings["direction"])
            counts[direction] = len(crossings)
        if not len(result.lines):
            return "Draw a line across the trajectories."
        return (
            f"Crossings by {result.boxes['object'].nunique()} tracks: "
            f"{counts[1]} in direction 1 and {counts[-1]} in direction -1."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[VideoData],
        settings: Settings,
        result: CrossingResult,
    ) -> str:
        if not len(result.lines):
            raise ValueError("there is no counting line yet; draw one on the image")
        source = data.value.source
        shape = next(iter(iterate_original_frames(source))).shape
        boxes = video.track_objects(source, progress=True)
        counts = count_stroke_crossings(boxes, settings.strokes, shape, settings.min_confidence)
        table = counts.crossings.rename_axis("crossing")
        datasets.write_table(output.create_path(f"{data.stem}-crossings.csv"), table)
        return "The table covers the whole video at full size, so its counts can differ."
