"""Lesson 12: shot boundary detection, and its precision and recall at each threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sparsekit import datasets, metrics, video
from sparsekit_widgets import controls
from sparsekit_widgets.base import Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.explorers._video import (
    PathOrFrames,
    VideoData,
    VideoExplorer,
    VideoSource,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE, RED, legend_below

_STRIP_ASPECT_RATIO = 12  # of the row of thumbnails
_THRESHOLDS = np.arange(2, 99, 6) / 100
_GROUND_TRUTH_ROW_Y = 0.37
_DETECTION_ROW_Y = 0.33
_FALSE_POSITIVE_ROW_Y = 0.285


@dataclass(frozen=True)
class Detection:
    errors: NDArray[np.float64]
    candidates: list[video.Transition]
    transitions: list[video.Transition]


def compute_dc_images(source: PathOrFrames, n_frames: int) -> list[NDArray[Any]]:
    """Return the detector's input, computed from the original frames as it is for Save."""
    return list(track_progress(islice(video.dc_images(source), n_frames), n_frames))


def select_transitions(
    candidates: list[video.Transition], threshold: float
) -> list[video.Transition]:
    return [candidate for candidate in candidates if candidate.score >= threshold]


class ShotExplorer(VideoExplorer[Detection]):
    """Vary the threshold of ``video.detect_shots``, and compare its precision and recall.

    Parameters
    ----------
    footage : a path or frames, optional
        By default, a generated video of 12 shots.
    truth : list of ``video.Transition``, optional
        The true transitions of your video. Without them there is no precision or recall.

    Examples
    --------
    >>> ShotExplorer().set(threshold=0.5).readout
    'Found 11 of 11 transitions, with ...'
    """

    size = (9.0, 4.5)
    max_preview_side = 96
    max_frames = 3000
    view_only = ("threshold", "frame")

    def __init__(
        self, footage: VideoSource | None = None, truth: Sequence[video.Transition] | None = None
    ) -> None:
        super().__init__(
            footage,
            truth,
            threshold=controls.make_slider("threshold", 0.5, _THRESHOLDS[0], _THRESHOLDS[-1], 0.06),
            frame=controls.Player("frame", 0, 0, 1, interval=60),
        )

    def load_sample(self, pipeline: Pipeline) -> tuple[PathOrFrames, list[video.Transition]]:
        return pipeline.call("sample", datasets.make_edit, 12, shape=(60, 80), random_state=0)

    def get_initial_values(self) -> dict[str, Any]:
        return {"frame": (self._truth[0].start + self._truth[0].end) // 2 if self._truth else 0}

    def build_figure(self, canvas: Canvas) -> None:
        panels = canvas.figure.subplot_mosaic(
            [["strip", "strip"], ["time", "time"], ["frame", "scores"]], height_ratios=[1, 2.2, 2.4]
        )
        n_frames = len(self.frames)
        truth = self.data.value.transitions
        self._truth = None if truth is None else [t for t in truth if t.end < n_frames]
        self.controls["frame"].max = n_frames - 1
        height, width = self.frames.shape[1:3]
        n_thumbnails = max(1, round(_STRIP_ASPECT_RATIO * height / width))
        indices = ((np.arange(n_thumbnails) + 0.5) * n_frames / n_thumbnails).astype(int)
        panels["strip"].imshow(np.hstack(list(self.frames[indices])), aspect="auto")
        panels["strip"].set_axis_off()
        timeline_axes = panels["time"]
        timeline_axes.set(xlabel="frame", ylabel="error", xlim=(0, n_frames - 1), ylim=(0, 0.4))
        bar_style: dict[str, Any] = {"linewidth": 7, "solid_capstyle": "butt"}
        self.errors = canvas.add_line(
            timeline_axes, color=BLUE, linewidth=1.2, label="reconstruction error"
        )
        if self._truth is not None:
            timeline_axes.plot(
                *self._make_bars(self._truth, _GROUND_TRUTH_ROW_Y),
                color=GREY,
                label="true",
                **bar_style,
            )
        self.detection_bars = canvas.add_line(
            timeline_axes, color=ORANGE, label="found", **bar_style
        )
        if self._truth is not None:
            self.false_positives = canvas.add_line(
                timeline_axes, "x", color=RED, label="false alarm"
            )
        self.cursor = canvas.add_line(timeline_axes, ":", color="black", label="frame shown below")
        legend_below(timeline_axes, columns=5)
        self.frame = canvas.add_image(panels["frame"], self.frames.shape[1:], "", vmax=255)

        score_axes = self._score_axes = panels["scores"]
        score_axes.set(xlabel="threshold", xlim=(0, 1))
        if self._truth is None:
            score_axes.set_ylabel("transitions")
            self.curves = [canvas.add_line(score_axes, color=ORANGE, label="found")]
        else:
            score_axes.set(ylabel="share", ylim=(0, 1.05))
            self.curves = [
                canvas.add_line(score_axes, color=GREEN, label="recall"),
                canvas.add_line(score_axes, "--", color=RED, label="precision"),
            ]
        self.operating_point = canvas.add_line(
            score_axes, "o", color="black", label="your threshold"
        )
        score_axes.legend(loc="upper right" if self._truth is None else "lower left", ncols=3)

    def run_stages(self, pipeline: Pipeline, data: VideoData, settings: Settings) -> Detection:
        images = pipeline.call("images", compute_dc_images, data.source, len(data.frames))
        errors = pipeline.call("errors", video.reconstruction_errors, images)
        candidates = pipeline.call(
            "candidates", video.detect_shots, images, threshold=_THRESHOLDS[0], progress=True
        )
        threshold = round(settings.threshold, 2)
        transitions = pipeline.call("transitions", select_transitions, candidates, threshold)
        pipeline.call("n_transitions", len, transitions)
        return Detection(errors, candidates, transitions)

    def draw(self, settings: Settings, result: Detection) -> str:
        threshold_index = int(np.abs(_THRESHOLDS - settings.threshold).argmin())
        detections = result.transitions
        t = settings.frame
        detections_by_threshold = [
            select_transitions(result.candidates, threshold) for threshold in _THRESHOLDS
        ]
        self.errors.set_data(np.arange(len(result.errors)), np.minimum(result.errors, 0.3))
        self.detection_bars.set_data(*self._make_bars(detections, _DETECTION_ROW_Y))
        self.cursor.set_data([t, t], [0, 0.4])
        self.frame.set_data(self.frames[t])
        effects = [
            transition.effect
            for transition in detections
            if transition.start <= t <= transition.end
        ]
        frame_status = f"Frame {t} is reported as part of a {effects[0]}." if effects else ""

        if self._truth is None:
            curve_values = [[float(len(selected)) for selected in detections_by_threshold]]
            self.canvas.update_axes(self._score_axes, ylim=(0, 1.1 * max(curve_values[0]) + 1))
            summary = f"Found {len(detections)} transition{'s' * (len(detections) != 1)}."
        else:
            scores = [
                metrics.score_transitions(self._truth, selected)
                for selected in detections_by_threshold
            ]
            curve_values = [[s.recall for s in scores], [s.precision for s in scores]]
            score = scores[threshold_index]
            midpoints = [
                (transition.start + transition.end) / 2
                for transition in self._find_false_positives(detections)
            ]
            self.false_positives.set_data(midpoints, [_FALSE_POSITIVE_ROW_Y] * len(midpoints))
            summary = (
                f"Found {score.hits} of {len(self._truth)} transitions, with {score.false_alarms} "
                f"false: recall {score.recall:.2f}, precision {score.precision:.2f}."
            )
        for curve, values in zip(self.curves, curve_values, strict=True):
            curve.set_data(_THRESHOLDS, values)
        self.operating_point.set_data(
            [_THRESHOLDS[threshold_index]] * len(curve_values),
            [values[threshold_index] for values in curve_values],
        )
        return f"{summary} {frame_status}".strip()

    def _find_false_positives(self, detections: list[video.Transition]) -> list[video.Transition]:
        """Return the detections that do not increase the number of true positives."""
        truth = self._truth or []
        true_positive_counts = [
            metrics.score_transitions(truth, detections[:n]).hits
            for n in range(len(detections) + 1)
        ]
        return [
            detection
            for detection, increment in zip(detections, np.diff(true_positive_counts), strict=True)
            if not increment
        ]

    def _make_bars(
        self, transitions: Sequence[video.Transition], height: float
    ) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """Return NaN-separated line segments, padded so that a zero-length cut is visible."""
        padding = len(self.frames) / 400
        x_coordinates = np.ravel(
            [(t.start - padding, t.end + padding, np.nan) for t in transitions]
        )
        return x_coordinates, np.full(x_coordinates.shape, height)

    def export(
        self, output: OutputFiles, data: InputData[VideoData], settings: Settings, result: Detection
    ) -> str:
        threshold = round(settings.threshold, 2)
        shots = video.shot_table(data.value.source, threshold=threshold, progress=True)
        datasets.write_table(output.create_path(f"{data.stem}-shots.csv"), shots, index=True)
        n_frames = shots["last_frame"].iloc[-1] + 1
        return f"The table covers all {n_frames} frames." if n_frames > len(result.errors) else ""
