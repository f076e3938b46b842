"""Lesson 07: the phase transition of the Potts prior."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from sparsekit import datasets, mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, LABEL_COLOURS, ORANGE, legend_below

_MAX_COUPLING = 2.5
GRID_SIDE = 48
SWEEP_COUNT = 12


def simulate_labeling_problem(q: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return ground-truth regions, and noisy unary log-potentials for ``q`` labels."""
    regions = datasets.make_regions(min(q, 3), height=GRID_SIDE, width=GRID_SIDE, random_state=3)
    noise = np.random.default_rng(0).normal(0, 0.55, (*regions.shape, q))
    return regions, 0.3 * np.eye(q)[regions] + noise


@dataclass(frozen=True)
class PottsResult:
    critical_coupling: float
    agreement: float
    ground_truth: NDArray[Any]
    labels: NDArray[Any]
    error_rate: float


def infer_labels(
    ground_truth: NDArray[Any], log_unary: NDArray[Any], coupling: float
) -> PottsResult:
    q = log_unary.shape[2]
    prior = mrf.Potts(coupling)
    *_, beliefs = mrf.grid_belief_propagation_steps(log_unary, prior, max_iter=SWEEP_COUNT)
    labels = beliefs.marginals.argmax(axis=2)
    return PottsResult(
        critical_coupling=mrf.potts_transition(q),
        agreement=mrf.potts_agreement(coupling, q),
        ground_truth=ground_truth,
        labels=labels,
        error_rate=float(np.mean(labels != ground_truth)),
    )


@cache
def _compute_branches(q: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return all fixed points, and the one of lowest free energy, as (coupling, agreement) rows."""
    critical_coupling = mrf.potts_transition(q)
    nan_separator = (np.nan, np.nan)
    subcritical = [
        (k, mrf.potts_agreement(k, q)) for k in np.linspace(0, critical_coupling - 1e-9, 30)
    ]
    supercritical = [
        (k, mrf.potts_agreement(k, q))
        for k in np.linspace(critical_coupling + 1e-9, _MAX_COUPLING, 60)
    ]
    disordered = [(k, 1 / (1 + (q - 1) * np.exp(-k))) for k in np.linspace(0, _MAX_COUPLING, 40)]
    ordered = [mrf.potts_ordered_state(ratio, q) for ratio in np.geomspace(1, 13, 100)]
    return np.array([*disordered, nan_separator, *ordered]).T, np.array(
        [*subcritical, nan_separator, *supercritical]
    ).T


class PottsTransitionExplorer(Explorer[None, PottsResult]):
    """Move K through the phase transition, and see the discontinuity in neighbor agreement.

    Examples
    --------
    >>> PottsTransitionExplorer().set(coupling=1.3, n_labels=8).readout
    'Ordered (the transition is at K = 1.29): the prior alone makes 82% of neighbours agree...'
    """

    size = (9.0, 3.8)
    view_only = ("coupling", "n_labels")
    presets: ClassVar[Presets] = {
        "Just below": {"coupling": 1.29},
        "Just above": {"coupling": 1.3},
    }

    def __init__(self) -> None:
        super().__init__(
            InputData(None),
            coupling=controls.make_slider("coupling K", 0.8, 0, _MAX_COUPLING, 0.01),
            n_labels=controls.make_int_slider("labels q", 8, 2, 8),
        )

    def build_figure(self, canvas: Canvas) -> None:
        axes, truth_axes, label_axes = canvas.figure.subplots(1, 3, width_ratios=[5, 3, 3])
        axes.set(title="The prior alone", xlabel="coupling K", xlim=(0, _MAX_COUPLING))
        axes.set(ylabel="share of neighbours that agree", ylim=(0, 1.03))
        self.branch_line = canvas.add_line(axes, "--", color=ORANGE, label="both branches")
        self.stable_line = canvas.add_line(
            axes, color=BLUE, linewidth=2.6, label="lowest free energy"
        )
        self.marker = canvas.add_line(axes, "o", color="black", markersize=8, label="your K")
        legend_below(axes)
        shape = (GRID_SIDE, GRID_SIDE)
        style = {"cmap": LABEL_COLOURS, "vmin": -0.5, "vmax": 7.5}
        self.truth_image = canvas.add_image(truth_axes, shape, "Hidden regions", **style)
        self.label_image = canvas.add_image(label_axes, shape, "Found from faint evidence", **style)

    def run_stages(self, pipeline: Pipeline, data: None, settings: Settings) -> PottsResult:
        problem = pipeline.call("problem", simulate_labeling_problem, q=settings.n_labels)
        return pipeline.call("result", infer_labels, *problem, coupling=settings.coupling)

    def draw(self, settings: Settings, result: PottsResult) -> str:
        branches, stable = _compute_branches(settings.n_labels)
        self.branch_line.set_data(*branches)
        self.stable_line.set_data(*stable)
        self.marker.set_data([settings.coupling], [result.agreement])
        self.truth_image.set_data(result.ground_truth)
        self.label_image.set_data(result.labels)
        phase = "Ordered" if settings.coupling > result.critical_coupling else "Disordered"
        return (
            f"{phase} (the transition is at K = {result.critical_coupling:.2f}): the prior alone "
            f"makes {result.agreement:.0%} of neighbours agree. "
            f"{result.error_rate:.0%} of labels are wrong."
        )
