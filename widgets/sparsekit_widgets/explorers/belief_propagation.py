"""Lesson 05: loopy belief propagation on a noisy binary image."""

from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import skimage

from sparsekit import datasets, mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageExplorer,
    ImageSource,
    extract_preview,
)
from sparsekit_widgets.explorers._stages import get_step, track_progress
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE

MAX_SWEEPS = 100
TOLERANCE = 1e-2
NOISE_SIGMA = 0.8
_LOG_AXIS_MIN = 1e-4


@dataclass(frozen=True)
class Observation:
    """An image ``y`` with two gray ``levels`` and Gaussian noise of level ``sigma``."""

    y: Array
    levels: Array
    sigma: float
    ground_truth: Array | None = None


def simulate_observation(image: Array, threshold: float) -> Observation:
    """Binarize ``image`` and add Gaussian noise."""
    ground_truth = image > threshold
    y = ground_truth + np.random.default_rng(0).normal(0, NOISE_SIGMA, image.shape)
    return Observation(y, np.array([0, 1]), NOISE_SIGMA, ground_truth)


def estimate_observation(image: Array) -> Observation:
    """Estimate the two levels and the noise from the classes of Otsu's threshold."""
    is_bright = image > skimage.filters.threshold_otsu(image)
    levels = np.array([image[~is_bright].mean(), image[is_bright].mean() if is_bright.any() else 1])
    sigma = np.std(image - np.where(is_bright, levels[1], levels[0])) + 1e-3
    return Observation(image, levels, float(sigma))


def compute_log_unary(y: Array, levels: Array, sigma: float) -> Array:
    return np.asarray(-((y[..., None] - levels) ** 2) / (2 * sigma**2))


def run_sweeps(log_unary: Array, coupling: float, **options: Any) -> list[mrf.Beliefs]:
    prior = mrf.Potts(coupling)
    steps = mrf.grid_belief_propagation_steps(
        log_unary, prior, max_iter=MAX_SWEEPS, tol=TOLERANCE, **options
    )
    return list(steps)


def compute_small_grid_errors(coupling: float, **options: Any) -> list[float]:
    """Return each sweep's largest error against the exact marginals of a 3×3 grid."""
    log_unary = np.random.default_rng(2).normal(0, 0.5, (9, 2))
    log_pairwise = mrf.Potts(coupling).log_table([0, 1])
    exact = mrf.exact_marginals(log_unary, mrf.grid_edges(3, 3), log_pairwise).marginals
    sweeps = run_sweeps(log_unary.reshape(3, 3, 2), coupling, **options)
    return [np.abs(sweep.marginals.reshape(9, 2) - exact).max() for sweep in sweeps]


@dataclass(frozen=True)
class PropagationResult:
    observation: Observation
    sweeps: list[mrf.Beliefs]
    selected_sweep: mrf.Beliefs
    small_grid_errors: list[float]


class BeliefPropagationExplorer(ImageExplorer[PropagationResult]):
    """Denoise a binary image, and watch belief propagation converge or oscillate.

    Parameters
    ----------
    image : array or path, optional
        An image with two gray levels, such as a scan. With ``damage=True`` it is first binarized
        and noise is added.

    Examples
    --------
    >>> BeliefPropagationExplorer().set(coupling=0).readout
    'Settled after 2 sweeps. ...% of pixels are wrong...'
    """

    size = (9.0, 4.2)
    sample_name = "camera"
    sample_region = np.s_[40:400:5, 30:510:5]
    max_preview_side = 192
    crops_preview = True
    is_grayscale = True
    view_only = ("sweep",)
    presets: ClassVar[Presets] = {
        "An oscillation": {"coupling": -1.0, "schedule": "parallel"},
        "The same, damped": {"coupling": -1.0, "schedule": "parallel", "damping": 0.2},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            coupling=controls.make_slider("coupling K", 1.0, -2, 4, 0.05),
            damping=controls.make_slider("damping δ", 0, 0, 0.9, 0.05),
            schedule=controls.make_dropdown("schedule", ["sequential", "parallel"]),
            sweep=controls.Player("sweep", MAX_SWEEPS, 1, MAX_SWEEPS, interval=200),
            damage=controls.make_checkbox("add noise", True),
        )

    def build_figure(self, canvas: Canvas) -> None:
        image_axes, plot_axes = canvas.figure.subplots(2, 3)
        titles = ["What was seen", "Belief in white", "The likelier label"]
        self.observed_image, self.belief_image, self.label_image = (
            canvas.add_image(axes, self.preview.shape, title)
            for axes, title in zip(image_axes, titles, strict=True)
        )
        panels = [
            ("Residual", "largest change", 1e2, BLUE),
            ("Bethe free energy F", "change in one sweep", 1e4, GREEN),
            ("A 3×3 grid against the truth", "largest error of a belief", 1, ORANGE),
        ]
        self.lines = []
        self.markers = []
        for axes, (title, ylabel, y_max, color) in zip(plot_axes, panels, strict=True):
            axes.set(title=title, xlabel="sweep", ylabel=ylabel, xscale="log", yscale="log")
            axes.set(xlim=(0.85, 1.2 * MAX_SWEEPS), ylim=(_LOG_AXIS_MIN, y_max))
            axes.set_xticks([1, 3, 10, 30, 100], ["1", "3", "10", "30", "100"])
            axes.minorticks_off()
            self.lines.append(canvas.add_line(axes, color=color))
            self.markers.append(canvas.add_line(axes, "o", color="black", label="shown"))
        plot_axes[0].axhline(TOLERANCE, color=GREY, linestyle=":", label="tolerance")
        plot_axes[0].legend(loc="lower right", ncols=2, columnspacing=0.8, handletextpad=0.3)

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> PropagationResult:
        image = data.preview
        if settings.damage:
            observation = pipeline.call("observation", simulate_observation, image, image.mean())
        else:
            observation = pipeline.call("observation", estimate_observation, image)
        log_unary = pipeline.call(
            "log_unary", compute_log_unary, observation.y, observation.levels, observation.sigma
        )
        options = {"damping": settings.damping, "schedule": settings.schedule}
        sweeps = pipeline.call("sweeps", run_sweeps, log_unary, settings.coupling, **options)
        errors = pipeline.call("errors", compute_small_grid_errors, settings.coupling, **options)
        selected_sweep = pipeline.call("sweep", get_step, sweeps, settings.sweep)
        return PropagationResult(observation, sweeps, selected_sweep, errors)

    def draw(self, settings: Settings, result: PropagationResult) -> str:
        y = result.observation.y
        beliefs = result.selected_sweep.marginals[..., 1]
        self.observed_image.set_data((y + 1) / 3 if settings.damage else y)
        self.belief_image.set_data(beliefs)
        self.label_image.set_data(beliefs > 0.5)
        free_energies = [sweep.free_energy for sweep in result.sweeps]
        energy_changes = np.abs(np.diff(free_energies, prepend=np.nan))
        series = (result.sweeps[-1].history, energy_changes, np.array(result.small_grid_errors))
        for line, marker, values in zip(self.lines, self.markers, series, strict=True):
            clipped = np.maximum(values, 1.2 * _LOG_AXIS_MIN)
            line.set_data(np.arange(1, len(clipped) + 1), clipped)
            sweep_number = min(settings.sweep, len(clipped))
            marker.set_data([sweep_number], [clipped[sweep_number - 1]])
        label_summary = _describe_labels(beliefs > 0.5, result.observation)
        free_energy = result.selected_sweep.free_energy
        return f"{_describe_convergence(result)} {label_summary}; F = {free_energy:.1f}."

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: PropagationResult,
    ) -> str:
        image = data.value
        labels = result.selected_sweep.marginals[..., 1] > 0.5
        note = ""
        if image.is_reduced:
            full_labels = _label_full_image(image, settings, result)
            changed_fraction = np.mean(full_labels[image.region] != labels)
            labels = full_labels
            note = (
                f"In the whole image, {changed_fraction:.1%} of the labels on screen differ, "
                + ("since the noise is drawn anew." if settings.damage else "near the crop's edge.")
            )
        datasets.write_image(output.create_path(f"{data.stem}-labels.png"), np.uint8(255) * labels)
        return note


def _label_full_image(image: ImageData, settings: Settings, result: PropagationResult) -> Array:
    """Run the displayed number of sweeps on the full image, with the preview's noise model."""
    y = extract_preview(image.original, np.s_[:, :], grayscale=True)
    if settings.damage:
        y = simulate_observation(y, image.preview.mean()).y
    sweep_count = result.selected_sweep.n_iter
    steps = mrf.grid_belief_propagation_steps(
        compute_log_unary(y, result.observation.levels, result.observation.sigma),
        mrf.Potts(settings.coupling),
        damping=settings.damping,
        schedule=settings.schedule,
        max_iter=sweep_count,
        tol=0,
    )
    beliefs = deque(track_progress(steps, sweep_count), maxlen=1).pop()
    return beliefs.marginals[..., 1] > 0.5


def _is_oscillating(sweeps: list[mrf.Beliefs]) -> bool:
    """Return whether the marginals alternate with period 2."""
    second_last, previous, last = (sweep.marginals for sweep in sweeps[-3:])
    return bool(np.abs(last - second_last).sum() < np.abs(last - previous).sum() / 2)


def _describe_convergence(result: PropagationResult) -> str:
    final_sweep = result.sweeps[-1]
    if result.selected_sweep is not final_sweep:
        return f"Sweep {result.selected_sweep.n_iter}."
    if final_sweep.converged:
        return f"Settled after {final_sweep.n_iter} sweeps."
    if _is_oscillating(result.sweeps):
        return "Oscillating: beliefs flip on every sweep. Try some damping."
    return f"Still creeping after {final_sweep.n_iter} sweeps."


def _describe_labels(labels: Array, observation: Observation) -> str:
    unary_labels = observation.y > observation.levels.mean()
    if observation.ground_truth is None:
        return f"The prior changes {np.mean(labels != unary_labels):.1%} of the labels"
    error_rate = np.mean(labels != observation.ground_truth)
    unary_error_rate = np.mean(unary_labels != observation.ground_truth)
    return f"{error_rate:.1%} of pixels are wrong ({unary_error_rate:.1%} with no coupling)"
