"""Lesson 02: the convergence of six sparse coding solvers on one problem."""

import time
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sparsekit import datasets, lp
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLACK, BLUE, GREEN, GREY, ORANGE, PURPLE, RED, legend_below

MAX_ITERATIONS = 2000
SLIDER_STEP_COUNT = 150
_ERROR_RANGE = (3e-3, 2.0)
_REFERENCE_SOLVER = "coordinate descent"


class _Solver(NamedTuple):
    variable: str  # its name in the generated code
    color: str
    options: dict[str, Any]


_SOLVERS = {
    "plain GISA": _Solver("gisa", RED, {"method": "gisa"}),
    "GISA with continuation": _Solver(
        "continuation", ORANGE, {"method": "gisa", "continuation": True, "momentum": True}
    ),
    _REFERENCE_SOLVER: _Solver("cd", BLUE, {"method": "cd"}),
    "IRLS": _Solver("irls", PURPLE, {"method": "irls"}),
    "OMP": _Solver("omp", GREEN, {"method": "omp"}),
    "FISTA (p = 1)": _Solver("fista", GREY, {"method": "fista", "p": 1}),
}


class Problem(NamedTuple):
    A: NDArray[Any]
    y: NDArray[Any]
    ground_truth: NDArray[Any] | None


@dataclass(frozen=True)
class Trace:
    iterations: list[int]
    estimates: list[NDArray[Any]]
    final_estimate: NDArray[Any]
    seconds: float


def run_solver(
    A: NDArray[Any], y: NDArray[Any], relative_threshold: float, p: float, **options: Any
) -> Trace:
    """Run one solver, and keep its iterates at logarithmically spaced iterations."""
    sampled_iterations = set(np.geomspace(1, MAX_ITERATIONS, SLIDER_STEP_COUNT + 1).round())
    lam = lp.max_lam(A, y, p) * relative_threshold ** (2 - p)  # the same threshold for every p
    steps = lp.sparse_code_steps(A, y, lam, p, max_iter=MAX_ITERATIONS, tol=1e-5, **options)
    start = time.thread_time()
    sampled_steps = [
        step
        for step in track_progress(steps)
        if step.n_iter in sampled_iterations or step.converged
    ]
    seconds = time.thread_time() - start
    return Trace(
        [step.n_iter for step in sampled_steps],
        [step.x for step in sampled_steps],
        sampled_steps[-1].x,
        seconds,
    )


def compute_errors(traces: dict[str, Trace], target: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """Return the relative error of each iterate."""
    norm = np.linalg.norm(target) or 1
    return {
        name: np.linalg.norm(np.subtract(trace.estimates, target), axis=1) / norm
        for name, trace in traces.items()
    }


@dataclass(frozen=True)
class Iterate:
    iteration: int
    x: NDArray[Any]
    nonzero_count: int
    error: float


def select_iterate(
    trace: Trace, errors: dict[str, NDArray[Any]], solver: str, iteration: int
) -> Iterate:
    """Return the last stored iterate at or before ``iteration``."""
    index = np.searchsorted(trace.iterations, iteration, side="right") - 1
    x = trace.estimates[index]
    return Iterate(trace.iterations[index], x, int(np.count_nonzero(x)), errors[solver][index])


@dataclass(frozen=True)
class ConvergenceResult:
    traces: dict[str, Trace]
    target: NDArray[Any]
    errors: dict[str, NDArray[Any]]
    selected: Iterate


class SolverRaceExplorer(Explorer[Problem | None, ConvergenceResult]):
    """Step through the iterations of six solvers, and inspect the coefficients of one.

    Parameters
    ----------
    A, y : arrays (m, n) and (m,), optional
        Your own problem.
    truth : array (n,), optional
        Without it, errors are measured against the solution of coordinate descent.

    Examples
    --------
    >>> SolverRaceExplorer().set(step=10, watched="OMP").readout
    'At step 10, OMP has 10 non-zeros, ...'
    """

    size = (9.0, 4.2)
    view_only = ("step", "watched")
    presets: ClassVar[Presets] = {
        "Continuation to the rescue": {"watched": "GISA with continuation"},
        "Convex: p = 1": {"p": 1.0},
    }

    def __init__(
        self, A: ArrayLike | None = None, y: ArrayLike | None = None, truth: ArrayLike | None = None
    ) -> None:
        step = controls.make_log_slider("step", MAX_ITERATIONS, 1, MAX_ITERATIONS)
        step.step = step.max / SLIDER_STEP_COUNT
        step.readout_format = ".0f"
        threshold = controls.make_log_slider("threshold", 0.01, 10**-2.5, 10**-0.3)
        threshold.readout_format = ".3f"
        data: InputData[Problem | None] = InputData(None)
        sample_controls = {}
        if A is None and y is None and truth is None:
            sample_controls["n_nonzero"] = controls.make_int_slider("non-zeros", 24, 2, 60)
        else:
            data = _load_problem(A, y, truth)
        super().__init__(
            data,
            step=step,
            watched=controls.make_dropdown("watch", _SOLVERS),
            p=controls.make_slider("exponent p", 0.5, 0.1, 1, 0.05),
            share=threshold,
            **sample_controls,
        )

    def build_figure(self, canvas: Canvas) -> None:
        convergence_axes, coefficient_axes = canvas.figure.subplots(1, 2)
        convergence_axes.set(title="The race", xlabel="step", ylabel="error, as a share of ‖x‖")
        convergence_axes.set(xscale="log", yscale="log")
        convergence_axes.set(xlim=(1, 1.2 * MAX_ITERATIONS), ylim=_ERROR_RANGE)
        self.error_lines = {
            name: canvas.add_line(
                convergence_axes, color=solver.color, label=name, marker="o", markevery=[-1]
            )
            for name, solver in _SOLVERS.items()
        }
        legend_below(convergence_axes, columns=2)
        coefficient_axes.set(
            title="The solver you watch", xlabel="position j", ylabel="coefficient"
        )
        coefficient_axes.axhline(0, color=GREY, linewidth=0.8)
        self.truth_markers = canvas.add_line(
            coefficient_axes, "o", color=BLACK, fillstyle="none", label="truth"
        )
        self.estimate_markers = canvas.add_line(
            coefficient_axes, ".", color=RED, label="its non-zeros"
        )
        legend_below(coefficient_axes)
        self._coefficient_axes = coefficient_axes

    def run_stages(
        self, pipeline: Pipeline, data: Problem | None, settings: Settings
    ) -> ConvergenceResult:
        A, y, ground_truth = data or pipeline.call(
            "problem",
            datasets.make_sparse_problem,
            100,
            300,
            settings.n_nonzero,
            sigma=0.01,
            random_state=0,
        )
        traces = {}
        for name, solver in _SOLVERS.items():
            options = {"p": settings.p} | solver.options
            traces[name] = pipeline.call(
                solver.variable, run_solver, A, y, settings.share, **options
            )
        target = traces[_REFERENCE_SOLVER].final_estimate if ground_truth is None else ground_truth
        errors = pipeline.call("errors", compute_errors, traces, target)
        name = settings.watched
        selected = pipeline.call(
            "selected", select_iterate, traces[name], errors, name, round(settings.step)
        )
        return ConvergenceResult(traces, target, errors, selected)

    def draw(self, settings: Settings, result: ConvergenceResult) -> str:
        current_errors = {}
        for name, trace in result.traces.items():
            iterate_count = np.searchsorted(trace.iterations, round(settings.step), side="right")
            errors = result.errors[name][:iterate_count]
            current_errors[name] = errors[-1]
            clipped = np.clip(errors, 1.1 * _ERROR_RANGE[0], _ERROR_RANGE[1])
            self.error_lines[name].set_data(trace.iterations[:iterate_count], clipped)
            self.error_lines[name].set_linewidth(3.2 if name == settings.watched else 1.5)
        selected = result.selected
        for markers, x in (self.truth_markers, result.target), (self.estimate_markers, selected.x):
            markers.set_data(np.flatnonzero(x), x[x != 0])
        y_max = 1.15 * float(np.abs(result.target).max()) or 1.0
        self.canvas.update_axes(
            self._coefficient_axes, xlim=(-1, result.target.size), ylim=(-y_max, y_max)
        )
        return (
            f"At step {selected.iteration}, {settings.watched} has {selected.nonzero_count} "
            f"non-zeros, error {selected.error:.1%} (its whole run takes "
            f"{1000 * result.traces[settings.watched].seconds:.0f} ms). "
            f"Closest so far: {min(current_errors, key=current_errors.__getitem__)}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[Problem | None],
        settings: Settings,
        result: ConvergenceResult,
    ) -> str:
        coefficients = pd.Series(result.selected.x, name="x")
        datasets.write_table(output.create_path("code.csv"), coefficients.rename_axis("column"))
        return ""


def _load_problem(A: Any, y: Any, truth: ArrayLike | None) -> InputData[Problem | None]:
    if A is None or y is None:
        raise ValueError(f"A and y must be given together; got {'A' if A is None else 'y'}=None")
    lp.sparse_code_steps(A, y, 0, method="cd")  # validates A and y without iterating
    pipeline = Pipeline()
    A = pipeline.add_input("A", np.asarray(A))
    y = pipeline.add_input("y", np.asarray(y))
    if truth is None:
        note = "No truth was given: errors are measured against coordinate descent's solution."
        return InputData(Problem(A, y, None), pipeline, note=note, is_user_data=True)
    ground_truth = pipeline.add_input("truth", np.asarray(truth, dtype=float))
    if ground_truth.shape != A.shape[1:]:
        raise ValueError(f"truth must have shape {A.shape[1:]}; got {ground_truth.shape}")
    if not np.isfinite(ground_truth).all():
        raise ValueError("truth must be finite; got NaN or infinity")
    return InputData(Problem(A, y, ground_truth), pipeline, is_user_data=True)
