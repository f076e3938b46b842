"""Lesson 08: EM on a coarse-grained image, and inverse renormalization of its coupling."""

from dataclasses import dataclass

import numpy as np

from sparsekit import mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import Array, ImageData, ImageExplorer, ImageSource
from sparsekit_widgets.explorers._image_export import export_segmentation
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, ORANGE, legend_below

_MAX_STEPS = 8
STEPS_TO_FIXED_POINT = 64


@dataclass(frozen=True)
class CouplingFlow:
    """The coupling after each inverse step, from the learned value and from a test value."""

    learned: list[float]
    test: list[float]
    fixed_point: float


def compute_flow(segmentation: mrf.Segmentation, test_coupling: float) -> CouplingFlow:
    q = max(len(segmentation.means), 2)
    step_counts = range(segmentation.coarse_steps + 1)
    learned_coupling = segmentation.history[-1, 0]
    return CouplingFlow(
        learned=[mrf.inverse_renormalize(learned_coupling, q, count) for count in step_counts],
        test=[mrf.inverse_renormalize(test_coupling, q, count) for count in step_counts],
        fixed_point=mrf.inverse_renormalize(1, q, STEPS_TO_FIXED_POINT),
    )


@dataclass(frozen=True)
class RenormalizationResult:
    segmentation: mrf.Segmentation
    coarse: Array
    flow: CouplingFlow


class RenormalizationExplorer(ImageExplorer[RenormalizationResult]):
    """Coarse-grain the input of EM, and follow its coupling through the inverse map.

    Parameters
    ----------
    image : array or path, optional

    Examples
    --------
    >>> RenormalizationExplorer().readout
    'EM saw 600 of 154,401 pixels and learnt K = ..., which 8 inverse steps turn into 1.84...'
    """

    size = (9.0, 3.1)
    sample_name = "coffee"
    sample_region = np.s_[20:341, 60:541]
    max_preview_side = 640
    view_only = ("guess",)

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            steps=controls.make_int_slider("coarse steps", _MAX_STEPS, 0, _MAX_STEPS, 2),
            n_labels=controls.make_int_slider("labels q", 8, 2, 12),
            guess=controls.make_slider("invented K′", 3.0, 0.1, 4, 0.1),
        )

    def build_figure(self, canvas: Canvas) -> None:
        # The library takes fewer steps on a small image.
        self.controls["steps"].max = next(mrf.segment_steps(self.preview, 1)).coarse_steps
        coarse_axes, segment_axes, flow_axes = canvas.figure.subplots(
            1, 3, width_ratios=[4, 4, 3.3]
        )
        self.coarse_image = canvas.add_image(coarse_axes, self.preview.shape, "What EM sees")
        self.segment_image = canvas.add_image(segment_axes, self.preview.shape, "The labels")
        flow_axes.set(xlabel="steps from full size", ylabel="coupling K")
        flow_axes.set(
            xlim=(_MAX_STEPS + 0.4, -0.4), ylim=(0, 4.1), xticks=range(0, _MAX_STEPS + 1, 2)
        )
        self.fixed_point_line = canvas.add_line(flow_axes, ":", color=GREY, label="K*")
        self.test_line = canvas.add_line(flow_axes, ".-", color=ORANGE, label="invented")
        self.learned_line = canvas.add_line(
            flow_axes, "o-", color=BLUE, markersize=4, label="learnt"
        )
        legend_below(flow_axes)

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> RenormalizationResult:
        segmentation = pipeline.iterate(
            "segmentation",
            None,
            mrf.segment_steps,
            data.preview,
            settings.n_labels,
            coarse_steps=settings.steps,
        )
        coarse = pipeline.call("coarse", mrf.coarse_grain, data.preview, segmentation.coarse_steps)
        flow = pipeline.call("flow", compute_flow, segmentation, test_coupling=settings.guess)
        return RenormalizationResult(segmentation, coarse, flow)

    def draw(self, settings: Settings, result: RenormalizationResult) -> str:
        segmentation, flow = result.segmentation, result.flow
        step_count = segmentation.coarse_steps
        self.coarse_image.set_data(result.coarse)
        colors = segmentation.means.astype(np.float32).take(segmentation.labels, axis=0)
        self.segment_image.set_data(colors.reshape(*colors.shape[:2], *self.preview.shape[2:]))
        remaining_steps = range(step_count, -1, -1)
        self.learned_line.set_data(remaining_steps, flow.learned)
        self.test_line.set_data(remaining_steps, flow.test)
        self.fixed_point_line.set_data([_MAX_STEPS, 0], [flow.fixed_point] * 2)
        coarse_pixel_count = np.prod(result.coarse.shape[:2])
        pixel_count = np.prod(self.preview.shape[:2])
        summary = (
            f"EM saw {coarse_pixel_count:,} of {pixel_count:,} pixels "
            f"and learnt K = {flow.learned[0]:.2f}"
        )
        if step_count == 0:
            return f"{summary}, with no map in between."
        return (
            f"{summary}, which {step_count} inverse steps turn into {flow.learned[-1]:.2f}. They "
            f"would turn {settings.guess:.1f} into {flow.test[-1]:.2f}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: RenormalizationResult,
    ) -> str:
        return export_segmentation(output, data, result.segmentation)
