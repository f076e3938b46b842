"""Lesson 16: the accuracy and the instance scores of a multiple-instance booster, by orness."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit

from sparsekit import datasets
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._bag_input import inherit_options, read_bag_file, wrap_bags
from sparsekit_widgets.explorers._bag_projection import GRID_SIZE, Projection, project_instances
from sparsekit_widgets.explorers._boosting_stages import (
    ORNESS_GRID,
    ROUND_COUNT,
    BagData,
    BoostingHistory,
    compute_separation,
    cross_validate,
    get_test_accuracy,
    make_planted_bags,
    predict_unlabelled,
    record_rounds,
    sweep_orness,
)
from sparsekit_widgets.explorers._table import TableExplorer
from sparsekit_widgets.explorers._table_menus import ReadOptions
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE, RED, legend_below

_SCORE_COLORMAP = LinearSegmentedColormap.from_list("scores", ["#BFDDF0", "white", "#FAD98C"])
_LEARNERS = ("OWABoost (kernel)", "MIRealBoost")
_PLANTED_EXTENT = (-3.5, 3.5, -3.5, 3.5)


@dataclass(frozen=True)
class BoostingResult:
    data: BagData
    projection: Projection
    accuracy_by_orness: NDArray[Any]  # (orness, round)
    history: BoostingHistory
    predictions: NDArray[Any]  # (round, unlabelled bag)
    test_accuracy: float  # in the selected round


class BoostingExplorer(TableExplorer[BagData | None, BoostingResult]):
    """Vary the orness, step through the boosting rounds, and see the top-scoring instances.

    Parameters
    ----------
    bags, y : list of (n_i, d) arrays and their labels, of two classes, optional
        Or the path of a file for ``mil.read_bags``. Half of the bags are held out. The model uses
        all features; the figure shows two principal components. Bags without a label are
        predicted, as are those of each later upload that lacks only the label column.
    **options
        For a file: ``bag``, ``label``, ``ignore``, ``header``, ``decimal``, ``summary_rows``,
        ``sheet`` and ``encoding``, as in ``mil.read_bags``.

    Examples
    --------
    >>> "planted" in BoostingExplorer().readout
    True
    """

    size = (9.0, 3.6)
    view_only = ("round",)
    accepts = f"{TableExplorer.accepts},.data,.arff,.mat,.svm"
    column_labels: ClassVar[dict[str, str]] = {"bag": "bags in", "label": "labels in"}
    presets: ClassVar[Presets] = {
        "One in ten, asking for “most”": {"orness": 0.1},
        "All ten, asking for “at least one”": {"orness": 1.0, "share": 1.0},
    }

    def __init__(
        self, bags: Sequence[ArrayLike] | str | Path | None = None, y: Any = None, **options: Any
    ) -> None:
        source: InputData[BagData | None] | str | Path = InputData(None, stem="bags")
        if bags is not None:
            source = bags if isinstance(bags, str | Path) else wrap_bags(bags, y)
        super().__init__(
            source,
            options,
            orness=controls.make_slider("orness", 0.8, 0, 1, 0.01),
            share=controls.make_slider("true share", 0.1, 0.1, 1, 0.1),
            learner=controls.make_dropdown("learner", _LEARNERS),
            round=controls.Player("round", ROUND_COUNT, 1, ROUND_COUNT, interval=400),
        )

    def get_initial_options(self, path: Path) -> ReadOptions:
        return inherit_options(self.data.value, self.list_file_columns(path, {}))

    def read_file(self, path: Path, options: ReadOptions) -> InputData[BagData | None]:
        columns = self.list_file_columns(path, options)
        return read_bag_file(path, options, columns, self._previous_data)

    def build_figure(self, canvas: Canvas) -> None:
        panels = canvas.figure.subplot_mosaic("pr;po", width_ratios=(1.15, 1))
        instance_axes, round_axes, orness_axes = panels["p"], panels["r"], panels["o"]
        data = self.data.value
        self.controls["share"].disabled = data is not None
        extent = _PLANTED_EXTENT
        axis_label_prefix = "feature"
        if data is not None:
            extent = project_instances(data.train_bags).extent
            if data.bags[0].shape[1] > 2:
                axis_label_prefix = "component"
        title = "Training instances, on the learned score"
        self.score_image = canvas.add_image(
            instance_axes, (GRID_SIZE, GRID_SIZE), title, cmap=_SCORE_COLORMAP, extent=extent
        )
        instance_axes.set(xlabel=f"{axis_label_prefix} 1", ylabel=f"{axis_label_prefix} 2")
        self.negative_markers = canvas.add_line(
            instance_axes, "_", color=BLUE, markersize=5, label="in a negative bag"
        )
        self.positive_markers = canvas.add_line(
            instance_axes, "+", color=RED, markersize=5, label="in a positive bag"
        )
        marker_style = {"color": "black", "markersize": 9, "markerfacecolor": "none"}
        self.witness_markers = canvas.add_line(
            instance_axes, "o", **marker_style, label="found: its bag's top score"
        )
        self.planted_circle = canvas.add_line(
            instance_axes, "--", color=GREEN, label="planted spot" if data is None else None
        )
        legend_below(instance_axes, columns=2)

        round_axes.set(xlabel="round", ylabel="bags right (%)", xlim=(0.5, ROUND_COUNT + 0.5))
        round_axes.set(ylim=(35, 103), xticks=[1, *range(5, ROUND_COUNT + 1, 5)])
        self.train_line = canvas.add_line(round_axes, ":", color=GREY, label="training bags")
        self.test_line = canvas.add_line(round_axes, color=BLUE, label="held-out bags")
        self.round_marker = canvas.add_line(
            round_axes, "o", color=ORANGE, markersize=8, label="now"
        )
        round_axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, columnspacing=1.2)

        orness_axes.set(
            xlabel="orness (0: all, ½: the mean, 1: at least one)", ylabel="bags right (%)"
        )
        orness_axes.set(xlim=(-0.03, 1.03), ylim=(35, 103))
        self.orness_line = canvas.add_line(orness_axes, ".-", color=BLUE)
        self.orness_marker = canvas.add_line(orness_axes, "o", color=ORANGE, markersize=8)

    def run_stages(
        self, pipeline: Pipeline, data: BagData | None, settings: Settings
    ) -> BoostingResult:
        extent = None
        if data is None:
            data = pipeline.call("data", make_planted_bags, settings.share)
            extent = _PLANTED_EXTENT
        learner, orness = settings.learner, settings.orness
        projection = pipeline.call("projection", project_instances, data.train_bags, extent)
        accuracy_by_orness = pipeline.call("accuracy_by_orness", sweep_orness, data, learner)
        history = pipeline.call("history", record_rounds, data, learner, orness, projection.grid)
        predictions = pipeline.call("predictions", predict_unlabelled, data, learner, orness)
        accuracy = pipeline.call("test_accuracy", get_test_accuracy, history, settings.round)
        return BoostingResult(data, projection, accuracy_by_orness, history, predictions, accuracy)

    def draw(self, settings: Settings, result: BoostingResult) -> str:
        data, history = result.data, result.history
        round_index = settings.round - 1
        points = result.projection.points
        witnesses = history.witnesses[round_index]
        self.score_image.set_data(
            expit(history.grid_scores[round_index].reshape(GRID_SIZE, -1) / 2)
        )
        self.negative_markers.set_data(*points[~history.is_in_positive_bag].T)
        self.positive_markers.set_data(*points[history.is_in_positive_bag].T)
        self.witness_markers.set_data(*points[witnesses].T)

        rounds = np.arange(1, ROUND_COUNT + 1)
        accuracies = result.accuracy_by_orness[:, round_index]
        self.train_line.set_data(rounds, history.train_accuracy)
        self.test_line.set_data(rounds, history.test_accuracy)
        self.round_marker.set_data([settings.round], [result.test_accuracy])
        self.orness_line.set_data(ORNESS_GRID, accuracies)
        self.orness_marker.set_data([settings.orness], [result.test_accuracy])
        readout = (
            f"The held-out accuracy is {result.test_accuracy:.0f}%; the curve peaks at orness "
            f"{ORNESS_GRID[accuracies.argmax()]:.1f}, with {accuracies.max():.0f}%."
        )
        if data.unlabelled:
            predictions = result.predictions[round_index]
            positive_count = np.sum(predictions == history.pos_label)
            readout += (
                f" Of {len(predictions)} unlabelled bags, {positive_count} "
                f"are predicted “{history.pos_label}”: Save lists them by name."
            )
        if data.is_planted is not None:
            angles = np.linspace(0, 2 * np.pi, 60)
            center = compute_separation(settings.share) / np.sqrt(2)
            # The radius is two standard deviations.
            self.planted_circle.set_data(center + np.cos(angles), center + np.sin(angles))
            detected_witness_count = data.is_planted[witnesses].sum()
            readout += (
                f" {detected_witness_count} of the {len(witnesses)} ringed instances were planted."
            )
        return readout

    def export(
        self,
        output: OutputFiles,
        data: InputData[BagData | None],
        settings: Settings,
        result: BoostingResult,
    ) -> str:
        bags = result.data
        predicted = cross_validate(bags, settings.learner, settings.orness, settings.round)
        new_predictions = result.predictions[settings.round - 1]
        table = pd.DataFrame(
            {
                "label": pd.Series([*bags.y, *[None] * len(new_predictions)], dtype=object),
                "predicted": [*predicted, *new_predictions],
            }
        )
        table.index = pd.Index([*bags.names, *(bag.name for bag in bags.unlabelled)], name="bag")
        format_template_path = None
        if source := bags.source:
            file_names = [Path(source.path).name] * len(bags.y)
            file_names += [bag.file_name for bag in bags.unlabelled]
            if len(set(file_names)) > 1:  # two files can use the same bag name
                table["file"] = file_names
            if "encoding" not in source.options:  # write_table reads like= in a detected encoding
                format_template_path = source.path
        datasets.write_table(
            output.create_path(f"{data.stem}-predictions.csv"), table, like=format_template_path
        )
        return "Labelled bags are predicted by cross-validation, not by the model on screen."
