"""The base class of the widgets that the user draws on."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import numpy as np
import traitlets
from matplotlib.axes import Axes
from PIL import Image, ImageDraw

from sparsekit_widgets.base import Explorer
from sparsekit_widgets.controls import make_button
from sparsekit_widgets.explorers._image import Array, ImageData, ImageExplorer
from sparsekit_widgets.frontend import ScriptView
from sparsekit_widgets.input_data import InputData

type Strokes = Sequence[Sequence[int]]


def rasterize_strokes(strokes: Strokes, shape: Sequence[int]) -> Array:
    """Return each pixel's brush, or 0. A stroke is [brush, width, x, y, ...], in thousandths."""
    raster = Image.new("L", (shape[1], shape[0]))
    draw = ImageDraw.Draw(raster)
    for brush, width, *coordinates in strokes:
        points = (np.reshape(coordinates, (-1, 2)) * raster.size / 1000).tolist()
        radius = max(width * max(raster.size) / 2000, 0.5)
        draw.line(points, brush, round(2 * radius))
        for point in points:
            draw.circle(point, radius, brush)
    return np.array(raster)


class StrokePad(ipw.ValueWidget):
    """A control whose value is a list of strokes, with an undo history. ``view`` displays it."""

    value: Any = traitlets.List().tag(sync=True)
    colors: Any = traitlets.List().tag(sync=True)
    brush = traitlets.Int(1).tag(sync=True)
    width = traitlets.Int(16).tag(sync=True)

    def __init__(self, **traits: Any) -> None:
        self.history: list[Strokes] = []
        super().__init__(**traits)
        self.view = ScriptView(Path(__file__).with_name("_stroke_pad.js"), self)
        self.observe(lambda change: self.history.append(change.old), "value")

    def undo(self) -> None:
        """Revert the last change. With an empty history, remove the last initial stroke."""
        history = list(self.history)
        self.value = history.pop() if history else self.value[:-1]
        self.history = history  # without the entry that the assignment has just appended


class StrokeOverlayExplorer[Data, Result](Explorer[Data, Result]):
    """Overlay the control ``strokes`` on ``drawing_axes``, which ``build_figure`` must set.

    A preset changes the strokes only if it has the key ``strokes``.
    Undo also reverts a preset or Reset.
    """

    drawing_axes: Axes

    def __init__(self, source: Any, **controls: ipw.ValueWidget) -> None:
        self.pad: StrokePad = controls["strokes"]
        for name in controls.keys() & {"brush", "width"}:
            traitlets.dlink((controls[name], "value"), (self.pad, name))
        super().__init__(source, **controls)

    def get_preset_values(self, label: str) -> dict[str, Any]:
        values = super().get_preset_values(label)
        if label in self.presets and "strokes" not in self.presets[label]:
            del values["strokes"]
        return values

    def _set_data(self, data: InputData[Data], path: Path | None = None) -> None:
        super()._set_data(data, path)
        self.pad.history.clear()

    def _build_layout(self) -> None:
        super()._build_layout()
        control_row = self.control_row
        control_row.children = [child for child in control_row.children if child is not self.pad]
        self.buttons["Undo"] = make_button("Undo", self.pad.undo)
        self.toolbar.children = [self.buttons["Undo"], *self.toolbar.children]
        self.image.layout.margin = "0"
        self._overlay = ipw.Box([self.pad.view]).add_class("sparsekit-overlay")
        layers = ipw.Box(
            [self.image, self._overlay],
            layout={"width": self.image.layout.width, "max_width": "100%"},
        ).add_class("sparsekit-layers")
        self.children = [layers if child is self.image else child for child in self.children]

    def _redraw(self) -> None:
        super()._redraw()
        bbox = self.drawing_axes.get_position()
        insets = {"top": 1 - bbox.y1, "right": 1 - bbox.x1, "bottom": bbox.y0, "left": bbox.x0}
        for side, inset in insets.items():
            setattr(self._overlay.layout, side, f"{inset:.2%}")


class DrawingExplorer[Result](StrokeOverlayExplorer[ImageData, Result], ImageExplorer[Result]):
    """An image widget with a stroke overlay."""

    def painted(self, shape: Sequence[int]) -> Array:
        """Rasterize the strokes on an image of ``shape``: each pixel's brush id, or 0."""
        return rasterize_strokes(self.pad.value, shape)
