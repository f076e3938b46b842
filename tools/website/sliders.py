"""Pre-render each widget's main slider as a stack of frames that needs no kernel."""

import html
import re
from functools import cache
from pathlib import Path
from typing import Any

import ipywidgets as ipw
import numpy as np
from nbformat import NotebookNode

import sparsekit_widgets

_WIDGET_OUTPUT_PATTERN = re.compile(r"<(\w+Explorer): run this cell")


def replace_widget_outputs(notebook: NotebookNode, static_directory: Path, max_frames: int) -> None:
    """Replace the static image of each widget that has no arguments by a pre-rendered slider."""
    for cell in notebook.cells:
        for output in cell.get("outputs", []):
            match = _WIDGET_OUTPUT_PATTERN.match(output.get("data", {}).get("text/plain", ""))
            if match and cell.source.endswith(f"{match[1]}()"):
                markup = _render_slider(match[1], static_directory, max_frames)
                output.data = NotebookNode({"text/html": markup})


def sample_slider_values(slider: Any, max_count: int) -> list[float]:
    """Return evenly spaced values of ``slider``, with the current value replacing the nearest."""
    if isinstance(slider, ipw.FloatLogSlider):
        bounds = slider.base**slider.min, slider.base**slider.max
        values = np.array([float(f"{value:.2g}") for value in np.geomspace(*bounds, max_count)])
    else:
        step_count = round((slider.max - slider.min) / slider.step)
        values = slider.min + slider.step * np.linspace(0, step_count, max_count).round()
    values[np.abs(values - slider.value).argmin()] = slider.value
    return [type(slider.value)(value) for value in np.unique(values.round(9))]


@cache
def _render_slider(name: str, static_directory: Path, max_frames: int) -> str:
    explorer = getattr(sparsekit_widgets, name)()
    control_name, slider = next(iter(explorer.controls.items()))
    values = sample_slider_values(slider, max_frames)
    width, height = explorer.canvas.render().size
    initial_index = int(np.abs(np.subtract(values, slider.value)).argmin())
    frame_directory = static_directory / name
    frame_directory.mkdir(parents=True)
    figures = []
    for index, value in enumerate(values):
        explorer.set(**{control_name: value})
        (frame_directory / f"{index}.webp").write_bytes(explorer.canvas.encode("webp", quality=82))
        visibility = " data-shown" if index == initial_index else ""
        figures.append(
            f'<figure data-value="{value:{slider.readout_format}}"{visibility}>'
            f'<img src="../_static/{name}/{index}.webp" width="{width}" height="{height}" '
            f'loading="lazy" alt="{html.escape(explorer.frontend.alt)}">'
            f"<figcaption>{html.escape(explorer.readout)}</figcaption></figure>"
        )
    explorer.close()
    return (
        f'<div class="slider" id="{name}"><label>{html.escape(slider.description)}'
        f'<input type="range" max="{len(values) - 1}" value="{initial_index}" autocomplete="off">'
        f"<output>{values[initial_index]:{slider.readout_format}}</output></label>"
        f'<div class="stack">{"".join(figures)}</div>'
        "<small>In the notebook this widget has all its controls.</small></div>"
    )
