"""Lesson 15: the OWA weights of a linguistic quantifier, and the aggregate of one bag."""

import math
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from sparsekit import mil
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE, RED, legend_below

_MIN_EXPONENT = 0.01  # represents the exponent 0
_MAX_EXPONENT = 100.0  # represents infinity
_SLIDER_VALUES = {
    name: min(max(gamma, _MIN_EXPONENT), _MAX_EXPONENT) for name, gamma in mil.QUANTIFIERS.items()
}
_CUSTOM_QUANTIFIER = "(the slider's)"
_MAX_BAG_SIZE = 100
_FRACTIONS = np.linspace(0, 1, 151) ** 2
_ORNESS_GRID = np.linspace(0, 1, 41)


@dataclass(frozen=True)
class Aggregation:
    bag: list[float]
    quantifier: str | float
    weights: NDArray[Any]
    owa: float
    orness: float
    noisy_or: float


def aggregate_bag(bag: list[float], quantifier: str | float) -> Aggregation:
    """Aggregate the probabilities in ``bag`` by OWA and by noisy-OR."""
    weights = mil.owa_weights(len(bag), quantifier)
    return Aggregation(
        bag,
        quantifier,
        weights,
        owa=float(mil.owa(bag, quantifier)),
        orness=mil.orness(weights),
        noisy_or=float(mil.noisy_or(bag)),
    )


def compute_owa_curve(bag: list[float]) -> NDArray[Any]:
    """Return the orness (row 0) and the OWA of ``bag`` (row 1) over a grid of exponents."""
    exponents = [mil.exponent_for_orness(orness) for orness in _ORNESS_GRID]
    return np.transpose([(mil.orness(gamma, len(bag)), mil.owa(bag, gamma)) for gamma in exponents])


type _Result = tuple[Aggregation, NDArray[Any]]


class OWAExplorer(Explorer[None, _Result]):
    """Select a quantifier and edit a bag, and compare its OWA with max, mean and noisy-OR.

    Parameters
    ----------
    probabilities : (n,) array in [0, 1], optional
        The initial bag. A larger bag size pads it with the clutter probability.

    Examples
    --------
    >>> OWAExplorer().set(quantifier="most").readout[:42]
    '“Most” of these 4 gives 0.123 (orness 0.02'
    """

    size = (9.0, 3.9)
    view_only = ("exponent", "quantifier", "clutter", "probabilities", "size")
    presets: ClassVar[Presets] = {
        "One sure instance in clutter": {"probabilities": "0.95", "size": 20},
        "Nothing but clutter": {"probabilities": "0.05", "size": 60},
        "One false alarm": {"probabilities": "0.9, 0.1, 0.1, 0.1, 0.1, 0.1", "size": 6},
    }

    def __init__(self, probabilities: ArrayLike = (0.9, 0.6, 0.5, 0.1)) -> None:
        mil.noisy_or(probabilities)  # validates the argument
        values = np.ravel(probabilities).astype(float)
        exponent_slider = controls.make_log_slider("exponent γ", 0.5, _MIN_EXPONENT, _MAX_EXPONENT)
        quantifier_dropdown = controls.make_dropdown(
            "quantifier", [*_SLIDER_VALUES, _CUSTOM_QUANTIFIER], "some"
        )
        text_input = controls.make_text_input(
            "probabilities", ", ".join(f"{value:g}" for value in values)
        )
        size_slider = controls.make_int_slider(
            "bag size", values.size, 1, max(_MAX_BAG_SIZE, values.size)
        )

        def update_exponent(_change: object) -> None:
            if quantifier_dropdown.value not in (
                _CUSTOM_QUANTIFIER,
                _find_quantifier(exponent_slider.value),
            ):
                exponent_slider.value = _SLIDER_VALUES[quantifier_dropdown.value]

        def update_quantifier(_change: object) -> None:
            quantifier_dropdown.value = (
                _find_quantifier(exponent_slider.value) or _CUSTOM_QUANTIFIER
            )

        def update_size(_change: object) -> None:
            with suppress(ValueError):  # run_stages reports invalid text
                probability_count = len(_parse_probabilities(text_input.value))
                size_slider.max = max(size_slider.max, probability_count)
                size_slider.value = probability_count

        quantifier_dropdown.observe(update_exponent, "value")
        exponent_slider.observe(update_quantifier, "value")
        text_input.observe(update_size, "value")
        super().__init__(
            InputData(None),
            exponent=exponent_slider,
            quantifier=quantifier_dropdown,
            clutter=controls.make_slider("clutter", 0.05, 0, 1, 0.01),
            probabilities=text_input,
            size=size_slider,
        )

    def build_figure(self, canvas: Canvas) -> None:
        quantifier_axes, self._rank_axes, result_axes = canvas.figure.subplots(1, 3)
        limits = (-0.03, 1.03)
        quantifier_axes.set(
            title="The quantifier", xlabel="share t of the bag", ylabel="truth Q(t)"
        )
        quantifier_axes.set(xlim=limits, ylim=limits)
        self.quantifier_line = canvas.add_line(quantifier_axes, color="black", label="Q(t)")
        self.increment_bars = canvas.add_line(
            quantifier_axes, color=ORANGE, linewidth=3, label="its rises"
        )
        legend_below(quantifier_axes)

        self._rank_axes.set(title="The sorted bag", xlabel="rank j, largest first", ylim=limits)
        self._rank_axes.set(ylabel="weight or probability")
        self._rank_axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        self.weight_bars = canvas.add_line(
            self._rank_axes, color=ORANGE, linewidth=3, label="weight"
        )
        self.probability_markers = canvas.add_line(
            self._rank_axes, "o", color=BLUE, markersize=5, label="probability"
        )
        legend_below(self._rank_axes)

        result_axes.set(title="The result", xlabel="orness", ylabel="bag probability")
        result_axes.set(xlim=limits, ylim=limits)
        self.baseline_lines = {
            "noisy-OR": canvas.add_line(result_axes, "-.", color=RED, label="noisy-OR"),
            "max": canvas.add_line(result_axes, "--", color=GREEN, label="max"),
            "mean": canvas.add_line(result_axes, ":", color=GREY, label="mean"),
        }
        self.owa_line = canvas.add_line(result_axes, color=BLUE, linewidth=1)
        self.owa_marker = canvas.add_line(result_axes, "o", color=BLUE, markersize=9, label="OWA")
        legend_below(result_axes, columns=2)

    def run_stages(self, pipeline: Pipeline, data: None, settings: Settings) -> _Result:
        bag = _parse_probabilities(settings.probabilities)[: settings.size]
        bag += [settings.clutter] * (settings.size - len(bag))
        quantifier = _find_quantifier(settings.exponent) or settings.exponent
        # The curve comes first, so that its cache key does not depend on the quantifier.
        curve = pipeline.call("curve", compute_owa_curve, bag)
        return pipeline.call("aggregation", aggregate_bag, bag, quantifier), curve

    def draw(self, settings: Settings, result: _Result) -> str:
        aggregation, curve = result
        bag, weights = aggregation.bag, aggregation.weights
        n = len(bag)
        omitted_count = len(_parse_probabilities(settings.probabilities)) - n
        self.controls["clutter"].disabled = omitted_count >= 0
        ranks = np.arange(1, n + 1)
        self.quantifier_line.set_data(_FRACTIONS, mil.quantify(_FRACTIONS, aggregation.quantifier))
        _draw_bars(self.increment_bars, ranks / n, weights.cumsum() - weights, weights.cumsum())
        _draw_bars(self.weight_bars, ranks, np.zeros(n), weights)
        self.weight_bars.set_linewidth(min(14, 110 / n))
        self.increment_bars.set_linewidth(min(4, 110 / n))
        self.probability_markers.set_data(ranks, sorted(bag, reverse=True))
        self.canvas.update_axes(self._rank_axes, xlim=(0.5 - n / 40, n + 0.5 + n / 40))

        self.owa_line.set_data(*curve)
        self.owa_marker.set_data([aggregation.orness], [aggregation.owa])
        baselines = {"max": max(bag), "mean": float(np.mean(bag)), "noisy-OR": aggregation.noisy_or}
        for name, value in baselines.items():
            self.baseline_lines[name].set_data([0, 1], [value, value])
        readout = _format_readout(aggregation, baselines)
        if omitted_count > 0:
            readout += f" The bag size excludes the last {omitted_count} of the probabilities."
        return readout


def _format_readout(aggregation: Aggregation, baselines: dict[str, float]) -> str:
    quantifier = aggregation.quantifier
    name = (
        f"“{quantifier.capitalize()}”" if isinstance(quantifier, str) else f"γ = {quantifier:.3g}"
    )
    comparison = ", ".join(f"{baseline} {value:.3f}" for baseline, value in baselines.items())
    comment = f"The top instance has {aggregation.weights[0]:.0%} of the weight."
    if baselines["noisy-OR"] > 0.5 > baselines["max"]:
        comment = "Noisy-OR exceeds 0.5, though no instance does."
    return (
        f"{name} of these {len(aggregation.bag)} gives {aggregation.owa:.3f} "
        f"(orness {aggregation.orness:.2f}); {comparison}. {comment}"
    )


def _find_quantifier(exponent: float) -> str | None:
    """Return the name of the quantifier whose slider value is within 1% of ``exponent``."""
    for name, value in _SLIDER_VALUES.items():
        if math.isclose(value, exponent, rel_tol=0.01):
            return name
    return None


def _parse_probabilities(text: str) -> list[float]:
    # A comma between digits is a decimal comma, unless the text has a decimal point.
    normalized = (
        text if "." in text else re.sub(r"(?<![\d,])(\d),(\d+)(?![\d]|,\d)", r"\1.\2", text)
    )
    with suppress(ValueError):
        values = [float(token) for token in normalized.replace(",", " ").replace(";", " ").split()]
        if values and all(0 <= value <= 1 for value in values):
            return values
    raise ValueError(
        f"probabilities must be numbers from 0 to 1, such as 0.9, 0.2; got {text[:40]!r}"
    )


def _draw_bars(line: Line2D, x: NDArray[Any], bottom: NDArray[Any], top: NDArray[Any]) -> None:
    """Draw all bars as one NaN-separated line, which renders faster than rectangles."""
    line.set_data(np.repeat(x, 3), np.column_stack([bottom, top, np.nan * top]).ravel())
    line.set_solid_capstyle("butt")
