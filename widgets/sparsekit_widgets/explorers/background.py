"""Lesson 11: four background models under illumination changes absent from the training frames."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import islice
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from sklearn.decomposition import IncrementalPCA

from sparsekit import datasets, nmf, video
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.explorers._video import (
    PathOrFrames,
    VideoData,
    VideoExplorer,
    VideoSource,
    convert_to_grayscale,
    iterate_original_frames,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE

BRIGHTNESS_GRID = np.linspace(0.3, 1.3, 11)
CHECKPOINT_INTERVAL = 20  # frames between stored copies of the streaming model
_MAX_TRAINING_FRAMES = 100
_LINE_STYLES = {
    "Incremental NMF": ("-", BLUE),
    "Batch NMF": ("--", GREEN),
    "Incremental PCA": ("-", ORANGE),
}


@dataclass(frozen=True)
class Comparison:
    """One relit frame under each global model, and its mask under ``BackgroundModel``."""

    frame: NDArray[np.float64]
    residuals: NDArray[np.float64]  # (model, height, width)
    rms_errors: NDArray[np.float64]  # (model, brightness): the grid, then the selected value
    mask: NDArray[np.bool_]
    foreground_pixel_count: int


def fit_global_models(gray: NDArray[np.float64], n_training: int, rank: int) -> list[Any]:
    X = gray[:n_training].reshape(n_training, -1)
    rank = min(rank, *X.shape)
    models = [nmf.IncrementalNMF(rank), nmf.NMF(rank), IncrementalPCA(rank, batch_size=10)]
    with np.errstate(invalid="ignore"):  # PCA divides by the variance, which may be 0
        return [model.fit(X) for model in track_progress(models)]


def stream_background_model(frames: NDArray[np.uint8], rank: int) -> list[video.BackgroundModel]:
    """Return copies of the model as it is before every ``CHECKPOINT_INTERVAL``-th frame."""
    model = video.BackgroundModel(rank)
    checkpoints = []
    for index, frame in enumerate(track_progress(frames)):
        if index % CHECKPOINT_INTERVAL == 0:
            checkpoints.append(deepcopy(model))
        model.apply(frame)
    return checkpoints


def compute_full_size_masks(
    source: PathOrFrames, frames: NDArray[np.uint8], rank: int
) -> NDArray[np.bool_]:
    """Return the masks that Save writes, reduced to the shape of the preview ``frames``."""
    n_frames, height, width = frames.shape[:3]
    model = video.BackgroundModel(rank)
    masks = []
    for frame in track_progress(islice(iterate_original_frames(source), n_frames), n_frames):
        mask = Image.fromarray(model.apply(frame) * np.uint8(255))
        masks.append(np.asarray(mask.resize((width, height), Image.Resampling.BOX)) > 127)
    return np.array(masks)


def restore_model(
    checkpoints: list[video.BackgroundModel], frames: NDArray[np.uint8], index: int
) -> video.BackgroundModel:
    """Return the model that has processed ``frames[:index]``."""
    model = deepcopy(checkpoints[index // CHECKPOINT_INTERVAL])
    for frame in frames[model.n_frames_ : index]:
        model.apply(frame)
    return model


def is_relit(brightness: float, gradient: float) -> bool:
    return not np.allclose([brightness, gradient], [1, 0])


def compare_models(
    global_models: list[Any],
    background_model: video.BackgroundModel,
    full_size_masks: NDArray[np.bool_],
    frames: NDArray[np.uint8],
    index: int,
    brightness: float,
    gradient: float,
) -> Comparison:
    """Apply a horizontal illumination gradient and a gain to one frame, and test each model."""
    illumination = 1 + gradient * np.linspace(-1, 1, frames.shape[2])
    relit_rgb = frames[index] * illumination[:, None]
    gray = relit_rgb.mean(axis=2)
    Y = np.outer([*BRIGHTNESS_GRID, brightness], gray)
    residuals = [Y - model.inverse_transform(model.transform(Y)) for model in global_models]
    rms_errors = np.array([np.sqrt(np.vecdot(E, E) / gray.size) for E in residuals])
    selected_residuals = np.array([E[-1].reshape(gray.shape) for E in residuals])
    mask = full_size_masks[index]
    if is_relit(brightness, gradient):  # a full-size model would be too slow for a slider
        mask = deepcopy(background_model).apply(brightness * relit_rgb)
    return Comparison(brightness * gray, selected_residuals, rms_errors, mask, int(mask.sum()))


def _count_training_frames(frames: NDArray[np.uint8]) -> int:
    return min(_MAX_TRAINING_FRAMES, len(frames) - 1)


class BackgroundExplorer(VideoExplorer[Comparison]):
    """Fit background models to a video's first frames, and test them under other lighting.

    Parameters
    ----------
    footage : a path or frames from a fixed camera, optional
        By default, people crossing a square. A user video is initially not relit.

    Examples
    --------
    >>> BackgroundExplorer().set(light=0.5).readout
    'PCA is off by ... grey levels and incremental NMF by ...: PCA cannot dim its mean.'
    """

    size = (9.0, 4.2)
    max_preview_side = 160
    max_frames = 200
    view_only = ("light", "slant", "frame")
    presets: ClassVar[Presets] = {
        "As trained": {"light": 1.0},
        "Light from one side": {"light": 0.8, "slant": 0.5},
    }

    def __init__(self, footage: VideoSource | None = None) -> None:
        super().__init__(
            footage,
            light=controls.make_slider(
                "brightness", 0.6, BRIGHTNESS_GRID[0], BRIGHTNESS_GRID[-1], 0.01
            ),
            slant=controls.make_slider("from one side", 0.0, 0, 0.8, 0.02),
            frame=controls.make_int_slider("frame", 1, 0, 1),
            rank=controls.make_int_slider("rank r", 2, 1, 5),
        )

    def get_initial_values(self) -> dict[str, Any]:
        lighting = {"light": 1.0, "slant": 0.0} if self.data.is_user_data else {}
        return {"frame": _count_training_frames(self.frames), **lighting}

    def describe_preview(self, frames: NDArray[np.uint8]) -> str:
        training = f"Frames 0 to {_count_training_frames(frames) - 1} train NMF and PCA"
        return f"{super().describe_preview(frames)} {training}; the mask uses every earlier frame."

    def build_figure(self, canvas: Canvas) -> None:
        self.controls["frame"].max = len(self.frames) - 1
        panels = canvas.figure.subplots(2, 3)
        shape = self.frames.shape[1:3]
        self.residual_images = {
            name: canvas.add_image(axes, shape, f"{name}: |difference|", vmax=80, cmap="magma")
            for name, axes in zip(_LINE_STYLES, panels[1], strict=True)
        }
        self.frame = canvas.add_image(panels[0, 0], shape, "The relit frame", vmax=255)
        self.mask = canvas.add_image(panels[0, 2], shape, "BackgroundModel: mask")
        error_axes = panels[0, 1]
        error_axes.set(title="Error of the background", xlabel="brightness", ylabel="RMS error")
        error_axes.set(xlim=BRIGHTNESS_GRID[[0, -1]], ylim=(0, 130))
        self.error_lines = {
            name: canvas.add_line(error_axes, line_style, color=colour, label=name)
            for name, (line_style, colour) in _LINE_STYLES.items()
        }
        self.error_lines["Incremental NMF"].set(linewidth=5, alpha=0.5)  # batch NMF overlaps it
        self.cursor = canvas.add_line(error_axes, ":", color=GREY)
        error_axes.legend(loc="upper right", borderaxespad=0, labelspacing=0.2)

    def run_stages(self, pipeline: Pipeline, data: VideoData, settings: Settings) -> Comparison:
        frames = data.frames
        gray = pipeline.call("gray", convert_to_grayscale, frames)
        n_training = _count_training_frames(frames)
        global_models = pipeline.call(
            "global_models", fit_global_models, gray, n_training, settings.rank
        )
        checkpoints = pipeline.call("checkpoints", stream_background_model, frames, settings.rank)
        masks = pipeline.call("masks", compute_full_size_masks, data.source, frames, settings.rank)
        model = pipeline.call("model", restore_model, checkpoints, frames, settings.frame)
        lighting = {"brightness": settings.light, "gradient": settings.slant}
        return pipeline.call(
            "comparison",
            compare_models,
            global_models,
            model,
            masks,
            frames,
            settings.frame,
            **lighting,
        )

    def draw(self, settings: Settings, result: Comparison) -> str:
        for name, errors, residual in zip(
            _LINE_STYLES, result.rms_errors, result.residuals, strict=True
        ):
            self.error_lines[name].set_data(BRIGHTNESS_GRID, errors[:-1])
            self.residual_images[name].set_data(np.abs(residual))
        self.frame.set_data(result.frame)
        self.mask.set_data(result.mask)
        self.cursor.set_data([settings.light] * 2, [0, 70])

        nmf_error, _, pca_error = result.rms_errors[:, -1]
        if settings.slant >= 0.2:
            conclusion = "one code for the whole frame cannot follow uneven light"
        elif pca_error > 1.3 * nmf_error:
            conclusion = f"PCA cannot {'dim' if settings.light < 1 else 'brighten'} its mean"
        else:
            conclusion = "in a familiar light there is little to choose between them"
        return (
            f"PCA is off by {pca_error:.0f} grey levels and incremental NMF by {nmf_error:.0f}: "
            f"{conclusion}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[VideoData],
        settings: Settings,
        result: Comparison,
    ) -> str:
        source = data.value.source
        model = video.BackgroundModel(settings.rank)
        masks_path = output.create_path(f"{data.stem}-masks.mkv")
        video.write_masks(source, masks_path, model=model, progress=True)
        objects = video.object_table(video.track_objects(source, model=model, progress=True))
        datasets.write_table(output.create_path(f"{data.stem}-objects.csv"), objects)
        lighting = ", in its own lighting" if is_relit(settings.light, settings.slant) else ""
        return f"The files cover the whole video at full size{lighting}."
