"""Lesson 09: imputation of missing sensor readings with a Gaussian Markov random field."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike, NDArray

from sparsekit import datasets, mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._sensors import (
    SensorData,
    extract_readings,
    find_time_columns,
    split_readings,
)
from sparsekit_widgets.explorers._table import TableExplorer, describe_table, format_columns
from sparsekit_widgets.explorers._table_menus import ReadOptions, list_columns
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, ORANGE, legend_below

_MODEL_OPTIONS: dict[str, dict[str, Any]] = {
    "roads and time": {},
    "a weight for each road": {"time_correlation": 0},
    "two parameters": {"method": "published", "time_correlation": 0},
}


@dataclass(frozen=True)
class Imputation:
    observed: NDArray[Any]
    imputed: NDArray[Any]
    missing_count: int
    hidden_fraction: float
    rmse: float  # on the hidden readings
    baseline_rmse: float  # of each sensor's mean


def mask_readings(readings: NDArray[Any], fraction: float) -> NDArray[Any]:
    is_hidden = np.random.default_rng(0).random(readings.shape) < fraction
    return np.where(is_hidden, np.nan, readings)


def fit_imputer(
    training: NDArray[Any], adjacency: NDArray[Any] | None, **options: Any
) -> mrf.GaussianFieldImputer:
    return mrf.GaussianFieldImputer(adjacency, **options).fit(training)


def impute_readings(
    imputer: mrf.GaussianFieldImputer,
    observed: NDArray[Any],
    truth: NDArray[Any],
    training: NDArray[Any],
) -> Imputation:
    """Impute ``observed``, and score it on the entries that only ``truth`` has."""
    imputed = imputer.transform(observed)
    is_hidden = np.isnan(observed) & ~np.isnan(truth)
    means = pd.DataFrame(training).mean().fillna(np.nanmean(training)).to_numpy()
    rmse, baseline_rmse = (
        float(np.sqrt(np.sum((estimate - truth)[is_hidden] ** 2) / max(is_hidden.sum(), 1)))
        for estimate in (imputed, means)
    )
    missing_count = int(np.isnan(observed).sum())
    return Imputation(observed, imputed, missing_count, is_hidden.mean(), rmse, baseline_rmse)


class TrafficExplorer(TableExplorer[SensorData, Imputation]):
    """Hide a fraction of the latest readings, and impute them with a model of the earlier ones.

    Parameters
    ----------
    traffic : (readings, adjacency, positions), optional
        Complete readings (T, N), as ``datasets.make_city`` and ``fetch_los_loop`` return them. The
        last quarter, up to 288 rows, is the test set. Or the path of a table with a column for
        each sensor and a row for each time, whose missing values are imputed.
    **options
        For a table: ``names``, ``ignore`` and the other options of ``datasets.read_table``.

    Examples
    --------
    >>> TrafficExplorer().set(missing=0.5).readout
    "With 50% hidden, the error is ..."
    """

    size = (9.0, 3.7)
    view_only = ("time", "sensor")

    def __init__(
        self,
        traffic: tuple[ArrayLike, ArrayLike, ArrayLike] | str | Path | None = None,
        **options: Any,
    ) -> None:
        super().__init__(
            traffic if isinstance(traffic, str | Path) else _load_network(traffic),
            options,
            missing=controls.make_slider("share hidden", 0.8, 0, 0.99, 0.01),
            model=controls.make_dropdown("model", _MODEL_OPTIONS),
            sensor=controls.make_int_slider("sensor", 0, 0, 1),
            time=controls.Player("time", 0, 0, 1),
        )

    def read_file(self, path: Path, options: ReadOptions) -> InputData[SensorData]:
        if "names" not in options and (names := find_time_columns(path, options)):
            options = options | {"names": names}
        pipeline = Pipeline()
        table = pipeline.call("table", datasets.read_table, path, **options)
        data = pipeline.call("data", extract_readings, table, list_columns(options.get("ignore")))
        notes = [describe_table(table.index, len(data.columns))]
        if data.empty_columns:
            names_text = format_columns(data.empty_columns)
            notes.append(f"No readings in {names_text}: not imputed, and saved empty.")
        notes.append("Correlated sensors are drawn close together.")
        return InputData(data, pipeline, note=" ".join(notes))

    def get_initial_values(self) -> dict[str, Any]:
        time_count, sensor_count = self.data.value.readings.shape
        values: dict[str, Any] = {"sensor": sensor_count // 2, "time": time_count // 3}
        if self.data.value.table is not None:
            values["missing"] = 0.0
        return values

    def build_figure(self, canvas: Canvas) -> None:
        data = self.data.value
        time_count, sensor_count = data.readings.shape
        self.controls["time"].max = time_count - 1
        self.controls["sensor"].max = sensor_count - 1
        is_table = data.table is not None
        edges = []
        if data.adjacency is not None:
            edges = list(data.positions[np.argwhere(np.triu(data.adjacency + data.adjacency.T, 1))])
        top, bottom = canvas.figure.subfigures(2, 1, height_ratios=[1, 1], squeeze=False).flat
        min_reading = np.nanmin(data.readings)
        max_reading = np.nanmax(data.readings) + 1e-9
        map_axes = top.subplots(1, 3)
        self.sensor_maps = []
        self.sensor_cursors = []
        titles = ["Reported", "Filled in", "Your table" if is_table else "The truth"]
        for axes, title in zip(map_axes, titles, strict=True):
            axes.add_collection(LineCollection(edges, colors="0.8", linewidths=0.8))
            markers = axes.scatter(
                *data.positions.T,
                45,
                np.zeros(sensor_count),
                vmin=min_reading,
                vmax=max_reading,
                linewidths=0,
            )
            self.sensor_maps.append(canvas.add_artist(markers))
            self.sensor_cursors.append(
                canvas.add_line(axes, "o", color="black", fillstyle="none", markersize=12)
            )
            axes.set(title=title, aspect="auto" if is_table else "equal")
            axes.set_axis_off()
        label = "reading" if is_table else "speed"
        top.colorbar(self.sensor_maps[0], ax=map_axes, label=label, shrink=0.8)

        axes = bottom.subplots()
        margin = (max_reading - min_reading) / 20
        self._y_limits = min_reading - margin, max_reading + margin
        axes.set(xlabel="time, in readings", ylabel="at the ring")
        axes.set(xlim=(0, time_count - 1), ylim=self._y_limits)
        self.truth_line = canvas.add_line(axes, color=GREY, linewidth=1, label="the truth")
        self.imputed_line = canvas.add_line(axes, color=BLUE, label="filled in")
        self.observed_line = canvas.add_line(
            axes, ".", color=ORANGE, markersize=8, label="reported"
        )
        self.time_cursor = canvas.add_line(axes, ":", color="black", label="on the maps")
        legend_below(axes, columns=4)

    def run_stages(self, pipeline: Pipeline, data: SensorData, settings: Settings) -> Imputation:
        observed = pipeline.call("observed", mask_readings, data.readings, settings.missing)
        training = observed if data.history is None else data.history
        options = _MODEL_OPTIONS[settings.model]
        imputer = pipeline.call("imputer", fit_imputer, training, data.adjacency, **options)
        return pipeline.call(
            "imputation", impute_readings, imputer, observed, data.readings, training
        )

    def draw(self, settings: Settings, result: Imputation) -> str:
        data = self.data.value
        series = (result.observed, result.imputed, data.readings)
        lines = (self.observed_line, self.imputed_line, self.truth_line)
        for markers, line, values in zip(self.sensor_maps, lines, series, strict=True):
            markers.set_array(values[settings.time])
            line.set_data(np.arange(len(values)), values[:, settings.sensor])
        for cursor in self.sensor_cursors:
            cursor.set_data(*data.positions[settings.sensor, :, None])
        self.time_cursor.set_data([settings.time] * 2, self._y_limits)
        if not result.hidden_fraction:
            return (
                f"{result.missing_count:,} gaps are filled. To estimate the imputation error, "
                "hide a fraction of the readings."
            )
        return (
            f"With {result.hidden_fraction:.0%} hidden, the error is {result.rmse:.3g} (root mean "
            f"square), where each sensor's own mean would give {result.baseline_rmse:.3g}."
        )

    def export(
        self,
        output: OutputFiles,
        data: InputData[SensorData],
        settings: Settings,
        result: Imputation,
    ) -> str:
        sensors = data.value
        path = output.create_path(f"{data.stem}-filled.csv")
        if sensors.table is None:
            datasets.write_table(path, pd.DataFrame(result.imputed), index=True)
            return ""
        imputed = result.imputed
        notes = []
        if result.hidden_fraction:
            imputer = fit_imputer(sensors.readings, None, **_MODEL_OPTIONS[settings.model])
            imputed = imputer.transform(sensors.readings)
            notes.append("The hidden readings are restored, so only the table's gaps are imputed.")
        if sensors.excluded_columns:
            notes.append(f"The file omits {format_columns(sensors.excluded_columns)}.")
        table = sensors.table.copy()
        table[sensors.columns] = imputed
        datasets.write_table(path, table)
        return " ".join(notes)


def _load_network(traffic: tuple[ArrayLike, ArrayLike, ArrayLike] | None) -> InputData[SensorData]:
    pipeline = Pipeline()
    if traffic is None:
        readings, adjacency, positions = pipeline.call("city", datasets.make_city, random_state=0)
    else:
        arrays = tuple(np.asarray(array, float) for array in traffic)
        readings, adjacency, positions = pipeline.add_input("network", arrays)
    data = pipeline.call("data", split_readings, readings, adjacency, positions)
    return InputData(data, pipeline, "traffic", is_user_data=traffic is not None)
