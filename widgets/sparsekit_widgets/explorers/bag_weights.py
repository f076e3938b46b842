"""Lesson 15b: the instance scores and sample weights in each round of MIRealBoost and MILBoost."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from sparsekit import datasets, mil
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, ORANGE, RED, legend_below

_ROUND_COUNT = 12
_TRAIN_COUNT = 40
_TEST_COUNT = 400
_BAG_SIZE = 8
_MAX_LOG_ODDS = 6.0
_MILBOOST = "MILBoost (noisy-or)"
_BOOSTERS = [*(f"MIRealBoost, {name}" for name in mil.AGGREGATORS), _MILBOOST]


@dataclass(frozen=True)
class WitnessBags:
    bags: list[NDArray[Any]]  # the training bags come first
    y: NDArray[Any]
    order: NDArray[Any]  # the indices of the training bags, sorted by label
    is_witness: NDArray[Any]  # (bag, instance), in that order


@dataclass(frozen=True)
class BoostingHistory:
    scores: NDArray[Any]  # (round, bag, instance)
    weights: NDArray[Any]  # the same shape; each round sums to 1
    train_accuracy: NDArray[Any]  # in percent, for each round
    test_accuracy: NDArray[Any]


@dataclass(frozen=True)
class RoundState:
    scores: NDArray[Any]
    weights: NDArray[Any]
    test_accuracy: float


def make_witness_bags() -> WitnessBags:
    bags, y, is_witness = datasets.make_bags(
        _TRAIN_COUNT + _TEST_COUNT,
        bag_size=_BAG_SIZE,
        n_features=_ROUND_COUNT,
        n_informative=6,
        separation=4,
        random_state=0,
    )
    order = np.argsort(y[:_TRAIN_COUNT], kind="stable")
    return WitnessBags(bags, y, order, np.array(is_witness)[order])


def record_rounds(data: WitnessBags, aggregator: str | None) -> BoostingHistory:
    """Fit MIRealBoost with ``aggregator``, or MILBoost if it is None."""
    model: mil.MILBoost | mil.MIRealBoost
    if aggregator is None:
        model = mil.MILBoost(n_rounds=_ROUND_COUNT)
    else:
        model = mil.MIRealBoost(aggregator, n_rounds=_ROUND_COUNT, calibrate=False)
    train_bags = data.bags[:_TRAIN_COUNT]
    model.fit(train_bags, data.y[:_TRAIN_COUNT])
    scores = np.array(list(model.staged_instance_scores(train_bags)))[:, data.order]
    log_odds = np.array(list(model.staged_decision_function(data.bags)))
    labels = data.y[data.order, None]
    odds_against = np.exp((1 - 2 * labels) * log_odds[:, data.order, None])
    # Equations (6) and (7) of the lesson.
    if aggregator is None:
        weights = np.where(labels, odds_against, 1) * expit(scores)
    else:
        weights = np.sqrt(odds_against).repeat(_BAG_SIZE, axis=2)
    is_correct = (log_odds > 0) == data.y
    return BoostingHistory(
        scores,
        weights / weights.sum(axis=(1, 2), keepdims=True),
        train_accuracy=100 * is_correct[:, :_TRAIN_COUNT].mean(axis=1),
        test_accuracy=100 * is_correct[:, _TRAIN_COUNT:].mean(axis=1),
    )


def get_round(history: BoostingHistory, number: int) -> RoundState:
    index = number - 1
    return RoundState(history.scores[index], history.weights[index], history.test_accuracy[index])


type _Result = tuple[BoostingHistory, RoundState]


class BagWeightsExplorer(Explorer[WitnessBags, _Result]):
    """Step through the boosting rounds, and see the instance scores and the sample weights.

    Examples
    --------
    >>> BagWeightsExplorer().set(round=12).readout
    'After round 12, the test accuracy is ...%. ...'
    """

    size = (9.0, 4.0)
    view_only = ("round",)
    presets: ClassVar[Presets] = {
        "Noisy-OR's first round": {"booster": _BOOSTERS[0], "round": 1},
        "MILBoost's weights": {"booster": _MILBOOST},
    }

    def __init__(self) -> None:
        pipeline = Pipeline()
        super().__init__(
            InputData(pipeline.call("data", make_witness_bags), pipeline),
            round=controls.Player("round", 4, 1, _ROUND_COUNT, interval=700),
            booster=controls.make_dropdown("booster", _BOOSTERS, "MIRealBoost, at least one"),
        )

    def build_figure(self, canvas: Canvas) -> None:
        panels = canvas.figure.subplot_mosaic("ia;ia;ba", width_ratios=(2, 1))
        instance_axes, bag_axes, accuracy_axes = panels["i"], panels["b"], panels["a"]
        instance_axes.set(title="Instances (area: weight in the next round)", ylabel="log-odds F")
        instance_axes.set(
            ylim=(-_MAX_LOG_ODDS - 1, _MAX_LOG_ODDS + 1), xlim=(-1, _TRAIN_COUNT), xticks=[]
        )
        instance_axes.axhline(0, color=GREY, linewidth=0.8)
        data = self.data.value
        colors = np.repeat(np.where(data.y[data.order], RED, BLUE), _BAG_SIZE)
        self.instance_markers = canvas.add_artist(
            instance_axes.scatter(np.zeros(colors.size), np.zeros(colors.size), c=colors, alpha=0.5)
        )
        self.instance_markers.set_linewidth(0)
        self.witness_markers = canvas.add_line(
            instance_axes, "kx", markersize=5, label="true witness"
        )
        instance_axes.legend(loc="upper left")
        bag_axes.set(
            xlabel="training bag: negative in blue, positive in red", ylabel="bag's weight"
        )
        bag_axes.set(xlim=(-1, _TRAIN_COUNT), ylim=(0, 0.12), xticks=[])
        self.weight_bars = [
            canvas.add_line(bag_axes, color=color, linewidth=6, solid_capstyle="butt")
            for color in (BLUE, RED)
        ]
        accuracy_axes.set(title="Bags right", xlabel="round", ylabel="%", ylim=(35, 103))
        accuracy_axes.set(xlim=(0.5, _ROUND_COUNT + 0.5), xticks=[1, 4, 8, 12])
        self.train_line = canvas.add_line(accuracy_axes, ":", color=GREY, label="training")
        self.test_line = canvas.add_line(accuracy_axes, color=BLUE, label="new")
        self.round_marker = canvas.add_line(accuracy_axes, "o", color=ORANGE, markersize=8)
        legend_below(accuracy_axes, columns=2)

    def run_stages(self, pipeline: Pipeline, data: WitnessBags, settings: Settings) -> _Result:
        aggregator = settings.booster.partition(", ")[2] or None
        history = pipeline.call("history", record_rounds, data, aggregator)
        return history, pipeline.call("state", get_round, history, settings.round)

    def draw(self, settings: Settings, result: _Result) -> str:
        history, state = result
        is_witness = self.data.value.is_witness
        is_positive = is_witness.any(axis=1)
        bag_indices = np.indices(state.scores.shape)[0]
        scores = state.scores.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        self.instance_markers.set_offsets(np.column_stack([bag_indices.ravel(), scores.ravel()]))
        self.instance_markers.set_sizes(3 + 6000 * state.weights.ravel())
        self.witness_markers.set_data(bag_indices[is_witness], scores[is_witness])
        bag_weights = state.weights.sum(axis=1)
        for line, mask in zip(self.weight_bars, (~is_positive, is_positive), strict=True):
            endpoints = np.outer(bag_weights[mask], [0, 1, np.nan])
            line.set_data(np.flatnonzero(mask).repeat(3), endpoints.ravel())
        rounds = np.arange(1, _ROUND_COUNT + 1)
        self.train_line.set_data(rounds, history.train_accuracy)
        self.test_line.set_data(rounds, history.test_accuracy)
        self.round_marker.set_data([settings.round], [state.test_accuracy])
        detected_witness_count = is_witness[
            is_positive, state.scores[is_positive].argmax(axis=1)
        ].sum()
        return (
            f"After round {settings.round}, the test accuracy is {state.test_accuracy:.0f}%. "
            f"The witness has the top score in {detected_witness_count} "
            f"of {is_positive.sum()} positive bags. "
            f"Those bags hold {bag_weights[is_positive].sum():.0%} of the weight, and their "
            f"witnesses {state.weights[is_witness].sum():.0%}."
        )
