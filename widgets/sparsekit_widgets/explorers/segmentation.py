"""Lesson 07: Potts segmentation by EM, step by step."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import skimage

from sparsekit import mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import Array, ImageData, ImageExplorer, ImageSource
from sparsekit_widgets.explorers._image_export import export_segmentation
from sparsekit_widgets.explorers._stages import get_step
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, legend_below

_STEP_COUNT = 25
_INITIALIZATIONS = [("k-means++ seeds", "plain"), ("merged", "merged")]


def count_components(labels: Array) -> int:
    return int(skimage.measure.label(labels, background=-1, connectivity=1).max())


@dataclass(frozen=True)
class SegmentationResult:
    segmentation: mrf.Segmentation
    component_count: int


class SegmentationExplorer(ImageExplorer[SegmentationResult]):
    """Choose the number of labels, learn or fix the coupling, and step through EM.

    Parameters
    ----------
    image : array or path, optional

    Examples
    --------
    >>> SegmentationExplorer().set(n_labels=3, step=2).readout
    'Step 2: 3 labels in ... connected pieces...'
    """

    size = (9.0, 3.1)
    sample_name = "coffee"
    sample_region = np.s_[:399:3, ::3]
    max_preview_side = 320
    view_only = ("step",)
    presets: ClassVar[Presets] = {
        "No coupling": {"hold": True, "coupling": 0.0},
        "Too much": {"hold": True, "coupling": 6.0},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            n_labels=controls.make_int_slider("labels q", 5, 2, 12),
            coupling=controls.make_slider("coupling K", 1.5, 0, 6, 0.1),
            hold=controls.make_checkbox("hold K there", False),
            step=controls.Player("EM step", _STEP_COUNT, 1, _STEP_COUNT, interval=250),
            start=controls.make_dropdown("start", _INITIALIZATIONS),
        )
        self.controls["coupling"].observe(self._on_coupling_change, "value")

    def _on_coupling_change(self, _change: object) -> None:
        if not self.controls.is_suppressed:
            self.controls["hold"].value = True

    def build_figure(self, canvas: Canvas) -> None:
        image_axes, segment_axes, history_axes = canvas.figure.subplots(
            1, 3, width_ratios=[4, 4, 3]
        )
        image_axes.imshow(self.preview, cmap="gray", vmin=0, vmax=1)
        image_axes.set_axis_off()
        image_axes.set_title("The picture")
        self.segment_image = canvas.add_image(
            segment_axes, self.preview.shape, "Each label in its mean colour"
        )
        history_axes.set(xlabel="EM step", ylabel="coupling K")
        history_axes.set(xlim=(0, _STEP_COUNT + 1), ylim=(-0.1, 6.2))
        history_axes.set_yscale("symlog", linthresh=2, linscale=1.5)  # a learned K lies in [1, 2]
        history_axes.set_yticks([0, 1, 2, 4, 6], ["0", "1", "2", "4", "6"])
        self.transition_line = canvas.add_line(history_axes, ":", color=GREY, label="transition")
        self.coupling_line = canvas.add_line(history_axes, ".-", color=BLUE, label="K")
        legend_below(history_axes)

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> SegmentationResult:
        steps = pipeline.collect(
            "steps",
            _STEP_COUNT,
            mrf.segment_steps,
            data.preview,
            settings.n_labels,
            start=settings.start,
            coupling=settings.coupling if settings.hold else None,
            coarse_steps=0,
            max_iter=_STEP_COUNT,
            tol=0,  # run every step that the slider offers
        )
        step = pipeline.call("step", get_step, steps, settings.step)
        component_count = pipeline.call("component_count", count_components, step.labels)
        return SegmentationResult(step, component_count)

    def draw(self, settings: Settings, result: SegmentationResult) -> str:
        step = result.segmentation
        self.segment_image.set_data(step.means[step.labels].reshape(self.preview.shape))
        self.coupling_line.set_data(np.arange(1, step.n_iter + 1), step.history[:, 0])
        critical_coupling = mrf.potts_transition(settings.n_labels)
        self.transition_line.set_data([0, _STEP_COUNT + 1], [critical_coupling] * 2)
        return (
            f"Step {step.n_iter}: {len(step.means)} labels in {result.component_count} connected "
            f"pieces; {step.agreement:.0%} of neighbours agree, and K is "
            f"{'held at' if settings.hold else 'learnt as'} {step.coupling:.2f}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: SegmentationResult,
    ) -> str:
        return export_segmentation(
            output, data, result.segmentation, is_coupling_fixed=settings.hold
        )
