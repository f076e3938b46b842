"""Lesson 02: the phase diagram of sparse recovery."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.cm import ScalarMappable
from numpy.typing import NDArray

from sparsekit import lp
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import RED, legend_below

_UNKNOWN_COUNT = 60
_MEASUREMENT_COUNTS = range(6, 49, 6)
_SPARSITY_LEVELS = range(2, 39, 4)
_EXTENT = (3, 51, 0, 40)  # the outer edges of the cells
_READOUT_COLUMN = 4
_BASELINES: dict[str, dict[str, Any]] = {"ℓ1 (p = 1)": {"p": 1}, "OMP": {"method": "omp"}}
_DISTRIBUTIONS = [("Gaussian", "gaussian"), ("all ±1", "signs")]


def estimate_boundary(success_rates: NDArray[Any], sparsity_step: int) -> NDArray[Any]:
    """Estimate each column's 50% contour as its integrated success rate (exact for a step)."""
    return np.asarray(sparsity_step * success_rates.sum(axis=0))


@dataclass(frozen=True)
class PhaseDiagramResult:
    success_rates: NDArray[Any]
    baseline_success_rates: NDArray[Any]
    boundary: NDArray[Any]
    baseline_boundary: NDArray[Any]


class PhaseDiagramExplorer(Explorer[None, PhaseDiagramResult]):
    """Compare the recovery rate of lp minimization with a baseline on the same random problems.

    Examples
    --------
    >>> PhaseDiagramExplorer().set(p=1).readout
    'With 30 measurements, p = 1 recovers up to about ... non-zeros, and ℓ1 (p = 1) about ...'
    """

    size = (9.0, 4.2)
    presets: ClassVar[Presets] = {
        "Equal sizes": {"values": "signs"},
        "Against greed": {"rival": "OMP"},
    }

    def __init__(self) -> None:
        super().__init__(
            InputData(None),
            p=controls.make_slider("exponent p", 0.5, 0, 1, 0.1),
            values=controls.make_dropdown("non-zeros", _DISTRIBUTIONS),
            rival=controls.make_dropdown("rival", _BASELINES),
            n_trials=controls.make_int_slider("trials a cell", 3, 1, 12),
        )

    def build_figure(self, canvas: Canvas) -> None:
        panels = canvas.figure.subplots(1, 2)
        self._baseline_axes = panels[1]
        shape = (len(_SPARSITY_LEVELS), len(_MEASUREMENT_COUNTS))
        self.rate_image, self.baseline_image = (
            canvas.add_image(axes, shape, "ℓp at your p", cmap="cividis", extent=_EXTENT)
            for axes in panels
        )
        self.boundary_lines = [
            canvas.add_line(axes, "o-", color=RED, markersize=4, label="the rival recovers half")
            for axes in panels
        ]
        for axes in panels:
            axes.set(xlabel=f"measurements m, of {_UNKNOWN_COUNT} unknowns", ylabel="non-zeros k")
        legend_below(panels[0])
        canvas.figure.colorbar(ScalarMappable(cmap="cividis"), ax=panels, label="share recovered")

    def run_stages(self, pipeline: Pipeline, data: None, settings: Settings) -> PhaseDiagramResult:
        grid = _UNKNOWN_COUNT, _MEASUREMENT_COUNTS, _SPARSITY_LEVELS
        options = {"values": settings.values, "n_trials": settings.n_trials, "random_state": 0}
        baseline_options = options | _BASELINES[settings.rival]
        baseline = pipeline.call(
            "baseline", lp.phase_diagram, *grid, **baseline_options, progress=True
        )
        trial_count = settings.n_trials * len(_MEASUREMENT_COUNTS) * len(_SPARSITY_LEVELS)
        diagram = pipeline.iterate(
            "diagram", trial_count, lp.phase_diagram_steps, *grid, p=settings.p, **options
        )
        sparsity_step = _SPARSITY_LEVELS.step
        return PhaseDiagramResult(
            diagram.success,
            baseline.success,
            pipeline.call("boundary", estimate_boundary, diagram.success, sparsity_step),
            pipeline.call("baseline_boundary", estimate_boundary, baseline.success, sparsity_step),
        )

    def draw(self, settings: Settings, result: PhaseDiagramResult) -> str:
        self.rate_image.set_data(result.success_rates[::-1])
        self.baseline_image.set_data(result.baseline_success_rates[::-1])
        for line in self.boundary_lines:
            line.set_data(_MEASUREMENT_COUNTS, result.baseline_boundary)
        self.canvas.update_axes(self._baseline_axes, title=settings.rival)
        if np.isnan(result.boundary).any():
            return "Filling in: each cell is a few random problems, solved as you watch."
        return (
            f"With {_MEASUREMENT_COUNTS[_READOUT_COLUMN]} measurements, p = {settings.p:g} "
            f"recovers up to about {result.boundary[_READOUT_COLUMN]:.0f} non-zeros, and "
            f"{settings.rival} about {result.baseline_boundary[_READOUT_COLUMN]:.0f}."
        )
