"""Lesson 10: incremental NMF of a video, frame by frame."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsekit import datasets, nmf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.explorers._video import (
    VideoData,
    VideoExplorer,
    VideoSource,
    convert_to_grayscale,
    iterate_original_frames,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, RED

_MAX_COMPONENTS = 6
_LONG_WINDOW_FRAMES = 30  # a person crosses the built-in scene in fewer frames


@dataclass(frozen=True)
class StreamHistory:
    """The model's state after each frame. ``components`` is subsampled by 2."""

    frames: NDArray[np.float64]
    reconstructions: list[NDArray[np.float32]]
    components: list[NDArray[np.float32]]
    rms_errors: NDArray[np.float64]  # before each update


def fit_stream(frames: NDArray[np.float64], rank: int, forgetting: float) -> StreamHistory:
    model = nmf.IncrementalNMF(rank, forgetting=forgetting)
    reconstructions = []
    components = []
    rms_errors = np.zeros(len(frames))
    for index, frame in enumerate(track_progress(frames)):
        W = model.partial_fit(frame.reshape(1, -1)).components_
        reconstructions.append((model.codes_ @ W).astype(np.float32).reshape(frame.shape))
        components.append(W.reshape(-1, *frame.shape)[:, ::2, ::2].astype(np.float32))
        if index > 0:  # the first frame has no model to be compared with
            rms_errors[index] = model.errors_[0] / np.sqrt(frame.size)
    return StreamHistory(frames, reconstructions, components, rms_errors)


def get_rms_error(history: StreamHistory, frame_index: int) -> float:
    return float(history.rms_errors[frame_index])


def _make_montage(images: NDArray[Any]) -> NDArray[np.float64]:
    """Tile ``images`` in 2 rows of 3, or in a larger row of 2 if there are at most two."""
    n_columns = 2 if len(images) <= 2 else 3
    tiles = np.full((2 * n_columns, *images.shape[1:]), np.nan)
    tiles[: len(images)] = images
    tiles = np.pad(tiles, [(0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    montage = np.vstack([np.hstack(list(row)) for row in np.split(tiles, 2)])
    return montage[: len(montage) * n_columns // 3]


class INMFExplorer(VideoExplorer[StreamHistory]):
    """Stream a video through ``nmf.IncrementalNMF``, and vary its forgetting factor and rank.

    Parameters
    ----------
    footage : a path or frames, optional
        By default, people crossing a square.

    Examples
    --------
    >>> INMFExplorer().set(frame=100, forgetting=0.1).readout
    'Frame 100: the error is ... grey levels. The model remembers about 10 frames, so ...'
    """

    size = (9.0, 4.2)
    max_preview_side = 160
    max_frames = 250
    view_only = ("frame",)
    presets: ClassVar[Presets] = {
        "Long memory": {"forgetting": 0.001, "rank": 1},
        "Short memory": {"forgetting": 0.1, "rank": 1},
        "Too many components": {"forgetting": 0.1, "rank": 6},
    }

    def __init__(self, footage: VideoSource | None = None) -> None:
        super().__init__(
            footage,
            frame=controls.Player("frame", 0, 0, 1),
            forgetting=controls.make_log_slider("forgetting η", 0.01, 0.001, 0.5),
            rank=controls.make_int_slider("rank r", 2, 1, _MAX_COMPONENTS),
        )

    def get_initial_values(self) -> dict[str, Any]:
        return {"frame": 3 * len(self.frames) // 5}

    def build_figure(self, canvas: Canvas) -> None:
        top, bottom = canvas.figure.subfigures(2, 1, squeeze=False).flat
        panels = top.subplot_mosaic([["y", "fit", "residual"]])
        panels |= bottom.subplot_mosaic([["basis", "error"]])
        shape = self.frames.shape[1:3]
        self.controls["frame"].max = len(self.frames) - 1
        self.frame = canvas.add_image(panels["y"], shape, "Frame y", vmax=255)
        self.reconstruction = canvas.add_image(panels["fit"], shape, "Reconstruction Wh", vmax=255)
        self.difference = canvas.add_image(
            panels["residual"], shape, "Difference |y − Wh|", vmax=100, cmap="magma"
        )
        montage = _make_montage(np.zeros((0, *np.empty(shape)[::2, ::2].shape)))
        self.component_montage = canvas.add_image(
            panels["basis"], montage.shape, "Components, W", vmax=255
        )
        error_axes = self._timeline = panels["error"]
        error_axes.set(title="Surprise", xlabel="frame", ylabel="RMS error")
        error_axes.set_xlim(0, len(self.frames) - 1)
        self.future_error_line = canvas.add_line(
            error_axes, color=GREY, linewidth=0.8, label="to come"
        )
        self.past_error_line = canvas.add_line(error_axes, color=BLUE, label="error on arrival")
        self.current_error_marker = canvas.add_line(error_axes, "o", color=RED, label="this frame")
        error_axes.legend(loc="upper left", ncols=3)

    def run_stages(self, pipeline: Pipeline, data: VideoData, settings: Settings) -> StreamHistory:
        gray = pipeline.call("gray", convert_to_grayscale, data.frames)
        history = pipeline.call("history", fit_stream, gray, settings.rank, settings.forgetting)
        pipeline.call("rms_error", get_rms_error, history, settings.frame)
        return history

    def draw(self, settings: Settings, result: StreamHistory) -> str:
        t = settings.frame
        errors = result.rms_errors
        self.frame.set_data(result.frames[t])
        self.reconstruction.set_data(result.reconstructions[t])
        self.difference.set_data(np.abs(result.frames[t] - result.reconstructions[t]))
        component_maxima = result.components[t].max(axis=(1, 2), keepdims=True) + 1e-12
        self.component_montage.set_data(
            _make_montage(255 * result.components[t] / component_maxima)
        )
        self.future_error_line.set_data(np.arange(t, len(errors)), errors[t:])
        self.past_error_line.set_data(np.arange(t + 1), errors[: t + 1])
        self.current_error_marker.set_data([t], [errors[t]])
        self.canvas.update_axes(self._timeline, ylim=(0, 25 * np.ceil(errors.max() / 21 + 1e-9)))

        effective_window = 1 / settings.forgetting
        if effective_window > t:
            explanation = "nothing has been forgotten yet"
        elif effective_window >= _LONG_WINDOW_FRAMES:
            explanation = "only what stays for long enters W"
        else:
            explanation = "even passers-by leave trails in W"
        return (
            f"Frame {t}: the error is {errors[t]:.1f} grey levels. "
            f"The model remembers about {effective_window:.0f} frames, so {explanation}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[VideoData],
        settings: Settings,
        result: StreamHistory,
    ) -> str:
        model = nmf.IncrementalNMF(settings.rank, forgetting=settings.forgetting)
        errors_path = output.create_path(f"{data.stem}-errors.csv")
        rms_errors = []
        for index, frame in enumerate(track_progress(iterate_original_frames(data.value.source))):
            gray = np.atleast_3d(frame)[..., :3].mean(axis=2)
            model.partial_fit(gray.reshape(1, -1))
            rms_errors.append(model.errors_[0] / np.sqrt(gray.size) if index > 0 else 0.0)
            if index == settings.frame:
                reconstruction = (model.codes_ @ model.components_).reshape(gray.shape)
                extension = "png" if frame.dtype in (np.uint8, np.uint16) else "tif"
                path = output.create_path(f"{data.stem}-reconstruction-{index}.{extension}")
                datasets.write_image(path, reconstruction, like=frame)
        table = pd.Series(rms_errors, name="RMS error on arrival").rename_axis("frame")
        datasets.write_table(errors_path, table)
        if (len(rms_errors), *gray.shape) == result.frames.shape:
            return ""
        return (
            f"The files cover all {len(rms_errors)} frames at full size, where finer detail "
            "makes the errors differ from the preview's."
        )
