"""Lesson 01: thresholding operators and the scalar objective that they minimize."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit import lp
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, legend_below

_MAX_INPUT = 3.0
_INPUTS = np.linspace(0, _MAX_INPUT, 601)
_CANDIDATES = np.arange(-50, 321) / 100  # includes exactly 0, where the objective has a cusp


@dataclass(frozen=True)
class ScalarSolution:
    threshold: float
    x_gst: float  # the global minimum
    x_itm: float  # a local minimum


def solve_scalar_problem(y: float, lam: float, p: float) -> ScalarSolution:
    """Minimize (x - y)² / 2 + lam |x|^p by GST and by ITM."""
    return ScalarSolution(
        threshold=lp.gst_threshold(lam, p),
        x_gst=float(lp.gst(y, lam, p)),
        x_itm=float(lp.itm(y, lam, p)),
    )


class ThresholdExplorer(Explorer[None, ScalarSolution]):
    """Vary p, lam and y, and see which minimum of the scalar objective each operator returns.

    Examples
    --------
    >>> ThresholdExplorer().set(p=0.5, lam=1, y=1.3).readout
    'A trap: the rivals stop in the dip at x = 0.704 (f = 1.017), but x = 0 is lower (f = 0.845).'
    """

    size = (9.0, 4.0)
    view_only = ("p", "lam", "y")
    presets: ClassVar[Presets] = {
        "The trap: p = 0.5, λ = 1, y = 1.3": {"p": 0.5, "lam": 1.0, "y": 1.3},
        "The tie": {"p": 0.5, "lam": 1.0, "y": 1.5},
    }

    def __init__(self) -> None:
        super().__init__(
            InputData(None),
            p=controls.make_slider("exponent p", 0.5, 0, 1, 0.01),
            lam=controls.make_slider("weight λ", 1.0, 0, 2, 0.01),
            y=controls.make_slider("input y", 2.0, 0, _MAX_INPUT, 0.01),
        )

    def build_figure(self, canvas: Canvas) -> None:
        operator_axes, objective_axes = canvas.figure.subplots(1, 2)
        operator_axes.set(title="The rules", xlabel="input y", ylabel="output x")
        operator_axes.set(xlim=(0, _MAX_INPUT), ylim=(-0.1, _MAX_INPUT))
        self.soft_line = canvas.add_line(operator_axes, "--", color=GREEN, label="soft (p = 1)")
        self.hard_line = canvas.add_line(operator_axes, "--", color=GREY, label="hard (p = 0)")
        self.itm_line = canvas.add_line(operator_axes, color=ORANGE, label="ITM, IRLS, IRL1")
        self.gst_line = canvas.add_line(operator_axes, color=BLUE, linewidth=2.8, label="GST")
        self.two_step_line = canvas.add_line(operator_axes, ":", color=PURPLE, label="GST, 2 steps")
        self.y_marker = canvas.add_line(
            operator_axes, "o", color=BLUE, markersize=8, label="your y"
        )
        legend_below(operator_axes)

        objective_axes.set(title="The objective at your y", xlabel="candidate x")
        objective_axes.set(ylabel="f(x) − f(0)", xlim=_CANDIDATES[[0, -1]], ylim=(-1.05, 1.05))
        # Changing ylim would invalidate the background, so rescale the curve and its tick labels.
        objective_axes.set_yticks([-1, 0, 1], ["", "0", ""])
        tick_style = {
            "transform": objective_axes.get_yaxis_transform(),
            "ha": "right",
            "va": "center",
        }
        self.top_tick, self.bottom_tick = (
            canvas.add_artist(objective_axes.text(-0.025, level, "", **tick_style))
            for level in (1, -1)
        )
        objective_axes.axhline(0, color=GREY, linewidth=0.8)
        self.objective_line = canvas.add_line(
            objective_axes, color="black", label="f(x) = ½(x − y)² + λ|x|ᵖ"
        )
        self.global_marker = canvas.add_line(
            objective_axes, "o", color=BLUE, markersize=9, label="global minimum"
        )
        self.local_marker = canvas.add_line(
            objective_axes, "X", color=RED, markersize=9, label="local minimum"
        )
        legend_below(objective_axes, columns=2)

    def run_stages(self, pipeline: Pipeline, data: None, settings: Settings) -> ScalarSolution:
        return pipeline.call(
            "solution", solve_scalar_problem, y=settings.y, lam=settings.lam, p=settings.p
        )

    def draw(self, settings: Settings, result: ScalarSolution) -> str:
        lam, p = settings.lam, settings.p
        self.soft_line.set_data(_INPUTS, lp.gst(_INPUTS, lam, 1))
        self.hard_line.set_data(_INPUTS, lp.gst(_INPUTS, lam, 0))
        self.itm_line.set_data(_INPUTS, lp.itm(_INPUTS, lam, p))
        self.gst_line.set_data(_INPUTS, lp.gst(_INPUTS, lam, p))
        self.two_step_line.set_data(_INPUTS, lp.gst(_INPUTS, lam, p, n_steps=2))
        self.y_marker.set_data([settings.y], [result.x_gst])

        # For p < 1 and lam > 0, x = 0 is always a local minimum.
        minima = {0.0, result.x_itm} if p < 1 and lam > 0 else set()
        local_minima = [x for x in minima if abs(x - result.x_gst) > 1e-9]
        objective_at_zero, objective_at_minimum = _evaluate_objective([0, result.x_gst], settings)
        scale = next(
            scale for scale in (1, 2, 5) if objective_at_zero - objective_at_minimum <= scale
        )
        self.top_tick.set_text(f"{scale}")
        self.bottom_tick.set_text(f"−{scale}")
        for line, x in (
            (self.objective_line, _CANDIDATES),
            (self.global_marker, [result.x_gst]),
            (self.local_marker, local_minima),
        ):
            line.set_data(x, (_evaluate_objective(x, settings) - objective_at_zero) / scale)
        return _format_readout(settings, result)


def _evaluate_objective(x: ArrayLike, settings: Settings) -> NDArray[Any]:
    x = np.asarray(x)
    penalty = settings.lam * np.abs(x) ** settings.p * (x != 0)
    return np.asarray((x - settings.y) ** 2 / 2 + penalty)


def _format_readout(settings: Settings, solution: ScalarSolution) -> str:
    tau, x_gst, x_itm = solution.threshold, solution.x_gst, solution.x_itm
    if x_gst > 0:
        return (
            f"y is above the threshold τ = {tau:.3f}: GST keeps x = {x_gst:.3f} and shrinks by "
            f"{settings.y - x_gst:.3f}, where soft thresholding shrinks by "
            f"{min(settings.y, settings.lam):.3f}."
        )
    if x_itm == 0:
        return f"y is not above the threshold τ = {tau:.3f}, and x = 0 is the only minimum."
    objective_at_zero, local_objective = _evaluate_objective([0, x_itm], settings)
    if np.isclose(local_objective, objective_at_zero):
        return f"A tie at τ = {tau:.3f}: the least rise in y makes x jump from 0 to {x_itm:.3f}."
    return (
        f"A trap: the rivals stop in the dip at x = {x_itm:.3f} (f = {local_objective:.3f}), "
        f"but x = 0 is lower (f = {objective_at_zero:.3f})."
    )
