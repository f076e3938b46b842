"""Lesson 05b: interactive segmentation from strokes."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.colors import to_rgba_array
from skimage.segmentation import find_boundaries

from sparsekit import datasets, mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._drawing import DrawingExplorer, StrokePad, rasterize_strokes
from sparsekit_widgets.explorers._image import Array, ImageData, ImageSource
from sparsekit_widgets.explorers._image_export import get_color_channels, write_label_values
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import GREEN, SKY, YELLOW

BACKGROUND = 1
_BRUSHES = [("object (yellow)", 2), ("background (blue)", 1), ("another object (green)", 3)]
_BRUSH_COLORS = [SKY, YELLOW, GREEN]
_SAMPLE_STROKES = [
    [1, 16, 50, 900, 50, 60, 200, 60],
    [1, 16, 780, 60, 950, 60, 950, 900],
    [2, 16, 480, 120, 480, 620, 300, 760],
]


@dataclass(frozen=True)
class Cutout:
    """The ``labels`` are None until the ``markers`` contain two different labels."""

    markers: Array
    labels: Array | None = None
    foreground_fraction: float = 0.0


def segment_foreground(image: Array, markers: Array, **options: Any) -> Cutout:
    if len(np.unique(markers[markers > 0])) < 2:
        return Cutout(markers)
    labels = mrf.segment_from_markers(image, markers, **options)
    return Cutout(markers, labels, float(np.mean(labels != BACKGROUND)))


class CutoutExplorer(DrawingExplorer[Cutout]):
    """Mark an object and its background with strokes, and see the most probable segmentation.

    Parameters
    ----------
    image : array or path, optional

    Examples
    --------
    >>> CutoutExplorer().readout
    '3 strokes mark ...'
    """

    size = (9.0, 3.3)
    sample_name = "coffee"
    sample_region = np.s_[::2, ::2]
    max_preview_side = 400
    view_only = ("brush",)
    presets: ClassVar[Presets] = {
        "Clear": {"strokes": []},
        "Colour alone": {"coupling": 0.0, "pull": 0.0, "connected": False},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            coupling=controls.make_slider("coupling K", 50, 0, 200, 1),
            pull=controls.make_slider("pull", 1, 0, 4, 0.1),
            connected=controls.make_checkbox("no islands", True),
            brush=controls.make_dropdown("brush", _BRUSHES),
            strokes=StrokePad(value=_SAMPLE_STROKES, colors=_BRUSH_COLORS),
        )

    def build_figure(self, canvas: Canvas) -> None:
        self.drawing_axes, cutout_axes = canvas.figure.subplots(1, 2)
        self.marker_image = canvas.add_image(self.drawing_axes, self.preview.shape, "Draw here")
        self.cutout_image = canvas.add_image(cutout_axes, self.preview.shape, "The cut")

    def get_initial_values(self) -> dict[str, Any]:
        return {"strokes": []} if self.data.is_user_data else {}

    def run_stages(self, pipeline: Pipeline, data: ImageData, settings: Settings) -> Cutout:
        markers = pipeline.call("markers", rasterize_strokes, settings.strokes, data.preview.shape)
        return pipeline.call(
            "cutout",
            segment_foreground,
            data.preview,
            markers,
            coupling=settings.coupling,
            pull=settings.pull,
            connected=settings.connected,
        )

    def draw(self, settings: Settings, result: Cutout) -> str:
        markers, labels = result.markers, result.labels
        rgb = np.atleast_3d(self.preview) * np.ones(3)
        colors = to_rgba_array(_BRUSH_COLORS)[:, :3]
        marker_colors = colors[np.maximum(markers, 1) - 1]
        self.marker_image.set_data(np.where(markers[..., None], marker_colors, rgb))
        if labels is None:
            self.cutout_image.set_data(rgb)
            return "Draw with two brushes: on the object, and on the background."
        overlay = np.where(labels[..., None] == BACKGROUND, 0.8 + 0.2 * rgb, rgb)
        outline = find_boundaries(labels, mode="inner") & (labels != BACKGROUND)
        overlay[outline] = colors[labels[outline] - 1]
        self.cutout_image.set_data(overlay)
        return (
            f"{len(settings.strokes)} strokes mark {np.mean(markers > 0):.0%} of the pixels, and "
            f"{result.foreground_fraction:.0%} are cut out. Where the cut is wrong, draw there."
        )

    def export(
        self, output: OutputFiles, data: InputData[ImageData], settings: Settings, result: Cutout
    ) -> str:
        if result.labels is None:
            raise ValueError("there is no segmentation yet; draw with two brushes")
        image = data.value
        labels = mrf.upsample_labels(
            image.original, result.labels, image.stride, coupling=settings.coupling, progress=True
        )
        cutout = _make_transparent(image.original, labels == BACKGROUND)
        like = image.original if image.original.dtype == cutout.dtype else None  # ICC profile
        datasets.write_image(output.create_path(f"{data.stem}-cutout.png"), cutout, like=like)
        note = write_label_values(output, data, labels)
        if image.is_reduced:
            note = (
                f"The outline is refined at full size, by under {2 * image.stride} pixels. {note}"
            )
        return note


def _make_transparent(image: Array, is_transparent: Array) -> Array:
    """Return ``image`` as RGBA, with dtype uint8 for uint8 input and uint16 otherwise."""
    if image.dtype not in (np.uint8, np.uint16):
        image = np.rint(65535 * datasets.as_unit_image(image)).astype(np.uint16)
    color = get_color_channels(image)
    rgba = np.empty((*is_transparent.shape, 4), image.dtype)
    rgba[..., :3] = color
    has_alpha = image.size > color.size
    rgba[..., 3] = image[..., -1] if has_alpha else np.iinfo(image.dtype).max
    rgba[is_transparent] = 0  # also the color, so that the file does not disclose the background
    return rgba
