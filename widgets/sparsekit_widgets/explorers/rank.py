"""Lesson 13: consensus clustering and rank selection for NMF."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import normalize

from sparsekit import datasets, metrics, nmf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._samples import (
    Samples,
    find_class_column,
    load_digit_samples,
    load_leukaemia_samples,
    make_noise_samples,
    make_planted_samples,
    split_table,
)
from sparsekit_widgets.explorers._table import (
    TableExplorer,
    check_non_negative,
    describe_table,
    format_columns,
    sample_rows,
)
from sparsekit_widgets.explorers._table_menus import ReadOptions
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY, ORANGE, PURPLE, RED, legend_below

_MAX_RANK = 8
_RUN_COUNT = 10
_MAX_SAMPLES = 500
_MAX_CLASS_LABELS = 10
_CRITERION_STYLES = {
    "cophenetic": ("-", BLUE),
    "dispersion": ("-", GREEN),
    "silhouette": ("--", PURPLE),
    "sparseness": ("-", ORANGE),
    "error": (":", GREY),
    "held_out": ("-", "black"),
}
_USER_DATA = "your data"
_LOADERS: dict[str, Callable[[], Samples]] = {
    "leukaemia": load_leukaemia_samples,
    "five planted parts": make_planted_samples,
    "digits 0 to 3": load_digit_samples,
    "pure noise": make_noise_samples,
}


@dataclass(frozen=True)
class Clustering:
    report: nmf.RankReport
    best_rank: int
    dispersion: float
    contingency: NDArray[Any]  # (class, cluster) counts
    class_names: list[Any]
    error_count: int | None  # None if the classes are unknown


def subsample(data: Samples) -> Samples:
    rows = sample_rows(data.X.shape[0], _MAX_SAMPLES)
    return Samples(data.X[rows], None if data.classes is None else data.classes[rows])


def get_clustering(survey: nmf.RankSurvey, rank: int, classes: NDArray[Any] | None) -> Clustering:
    """Compare the consensus clusters at ``rank`` with ``classes``."""
    report = survey.reports[rank]
    error_count = None
    if classes is None:
        classes = np.full(len(report.labels), "unknown")
    else:
        error_count = round(len(classes) * metrics.clustering_error(classes, report.labels))
    class_names, class_indices = np.unique(classes, return_inverse=True)
    contingency = np.zeros((len(class_names), rank), int)
    np.add.at(contingency, (class_indices, report.labels), 1)
    return Clustering(
        report, survey.best_rank, report.dispersion, contingency, class_names.tolist(), error_count
    )


def extend_labels(X: Any, report: nmf.RankReport, sparseness: float) -> NDArray[Any]:
    """Keep the labels of the subsample, and label other rows by their neighbors in code space."""
    rows = sample_rows(X.shape[0], _MAX_SAMPLES)
    codes = normalize(nmf.factorize(X, report.rank, sparseness=sparseness, progress=True).codes)
    classifier = KNeighborsClassifier(weights="distance").fit(codes[rows], report.labels)
    labels: NDArray[Any] = classifier.predict(codes)
    labels[rows] = report.labels
    return labels


type _Result = tuple[nmf.RankSurvey, Clustering]


class RankExplorer(TableExplorer[Samples | None, _Result]):
    """Vary the rank, and measure the cluster stability of NMF over random initializations.

    With your own data, the slider starts at the rank that best predicts held-out entries.

    Parameters
    ----------
    X : (m, n) non-negative array with at least four samples in rows, optional
        Or the path of a table for ``datasets.read_table``.
    classes : (m,) array, optional
        The true classes, to compare with the clusters. For a table, the name of their column, or
        False; the default is the first text column whose values repeat.
    **options
        For a table: ``names``, ``ignore`` and the other options of ``datasets.read_table``.

    Examples
    --------
    >>> RankExplorer().set(data="five planted parts", rank=5).readout
    'Rank 5: the runs agree ... 0 of 80 samples are misplaced ... best predicted at rank 5.'
    """

    size = (9.0, 3.9)
    view_only = ("rank",)
    column_labels: ClassVar[dict[str, str]] = {"names": "row names in", "classes": "classes in"}

    def __init__(
        self,
        X: ArrayLike | str | Path | None = None,
        classes: ArrayLike | None = None,
        **options: Any,
    ) -> None:
        source: InputData[Samples | None] | str | Path = InputData(None)
        if isinstance(X, str | Path):
            source = X
            if isinstance(classes, str | int):
                options["classes"] = classes
        elif X is not None:
            source = _wrap_arrays(X, classes)
        super().__init__(
            source,
            options,
            rank=controls.make_int_slider("rank r", 3, 2, _MAX_RANK),
            sparseness=controls.make_slider("sparseness", 0.0, 0, 0.5, 0.05),
            data=controls.make_dropdown("data", _LOADERS),
        )

    def read_file(self, path: Path, options: ReadOptions) -> InputData[Samples | None]:
        options = dict(options)
        class_column = options.pop("classes", None)
        pipeline = Pipeline()
        table = pipeline.call("table", datasets.read_table, path, **options)
        if class_column is None:
            class_column = find_class_column(table)
        data = pipeline.call("data", split_table, table, class_column)
        assert data.names is not None
        features = (
            table if class_column is False else table.drop(columns=[class_column], errors="ignore")
        )
        check_non_negative(features.select_dtypes("number"))
        notes = [describe_table(data.names, data.X.shape[1])]
        if class_column is not False:
            notes.append(f"“{class_column}” gives the classes.")
        text_columns = features.select_dtypes(exclude="number").columns
        if unused_columns := [column for column in text_columns if column not in data.names.names]:
            notes.append(f"Unused text: {format_columns(unused_columns)}.")
        return _create_input(data, pipeline, path.stem, notes)

    def get_initial_values(self) -> dict[str, Any]:
        return {"data": _USER_DATA} if self.data.is_user_data else {}

    def is_showing_input_data(self) -> bool:
        return bool(self.controls["data"].value == _USER_DATA)

    def build_figure(self, canvas: Canvas) -> None:
        ranks = _get_ranks(self.data.value)
        self.controls["rank"].max = ranks[-1]
        self.controls["data"].options = list(_LOADERS)
        self._rank_at_load = None
        if self.data.is_user_data:
            self.controls["data"].options = [*_LOADERS, _USER_DATA]
            self._rank_at_load = self.controls["rank"].value
        consensus_axes, criteria_axes, contingency_axes = canvas.figure.subplots(1, 3)
        self.consensus_image = canvas.add_image(
            consensus_axes,
            (2, 2),
            "Consensus: dark = always together",
            cmap="Blues",
            extent=(0, 1, 0, 1),
        )
        consensus_axes.set(xlabel="samples, sorted", ylabel="samples, sorted", xticks=[], yticks=[])
        criteria_axes.set(title="Criteria", xlabel="rank", ylabel="value", ylim=(0, 1.05))
        criteria_axes.set(xlim=(1.7, ranks[-1] + 0.3), xticks=ranks)
        self.rank_cursor = canvas.add_line(criteria_axes, color=RED, linewidth=9, alpha=0.2)
        self.criterion_lines = {
            name: canvas.add_line(
                criteria_axes, line_style, color=color, label=name.replace("_", "-")
            )
            for name, (line_style, color) in _CRITERION_STYLES.items()
        }
        legend_below(criteria_axes, columns=2)
        contingency_axes.set(
            title="Clusters against classes", xlabel="cluster (area = samples)", yticks=[]
        )
        contingency_axes.set(
            xlim=(0.3, _MAX_RANK + 0.7), xticks=range(1, _MAX_RANK + 1), ylim=(1, 0)
        )
        contingency_axes.set_ylabel("true class")
        self.count_markers = canvas.add_artist(contingency_axes.scatter([], [], color=BLUE))
        self.class_labels = [
            canvas.add_artist(
                contingency_axes.text(
                    _MAX_RANK + 0.7, 0, "", ha="right", fontsize=9, parse_math=False
                )
            )
            for _ in range(_MAX_CLASS_LABELS)
        ]

    def run_stages(self, pipeline: Pipeline, data: Samples | None, settings: Settings) -> _Result:
        if data is not None and settings.data == _USER_DATA:
            samples = pipeline.call("samples", subsample, data)
        else:
            samples = pipeline.call("samples", _LOADERS[settings.data])
        survey = pipeline.call(
            "survey",
            nmf.survey_ranks,
            samples.X,
            _get_ranks(data),
            n_runs=_RUN_COUNT,
            sparseness=settings.sparseness,
            progress=True,
        )
        return survey, pipeline.call(
            "clustering", get_clustering, survey, settings.rank, samples.classes
        )

    def draw(self, settings: Settings, result: _Result) -> str:
        survey, clustering = result
        if settings.data == _USER_DATA and self._rank_at_load is not None:
            if settings.rank == self._rank_at_load:  # else the user has already selected a rank
                self.controls.set_defaults({"rank": clustering.best_rank})
            self._rank_at_load = None
        report = clustering.report
        self.consensus_image.set_data(report.consensus[np.ix_(report.order, report.order)])
        ranks = list(survey.reports)
        for name, line in self.criterion_lines.items():
            line.set_data(ranks, [getattr(survey.reports[rank], name) for rank in ranks])
        self.rank_cursor.set_data([settings.rank] * 2, [0.03, 1.02])
        self._draw_contingency(clustering)
        return _format_readout(clustering, ranks)

    def _draw_contingency(self, clustering: Clustering) -> None:
        counts = clustering.contingency
        row_positions = (np.arange(len(counts)) + 0.6) / len(counts)
        class_indices, cluster_indices = np.nonzero(counts)
        self.count_markers.set_offsets(
            np.column_stack([cluster_indices + 1, row_positions[class_indices]])
        )
        self.count_markers.set_sizes(
            450 * counts[class_indices, cluster_indices] / counts.sum(axis=1).max()
        )
        names = clustering.class_names if len(counts) <= _MAX_CLASS_LABELS else []
        for row, label in enumerate(self.class_labels):
            label.set_text(str(names[row])[:20] if row < len(names) else "")
            label.set_y(row_positions[min(row, len(counts) - 1)] - 0.06)

    def export(
        self,
        output: OutputFiles,
        data: InputData[Samples | None],
        settings: Settings,
        result: _Result,
    ) -> str:
        report, best_rank = result[1].report, result[1].best_rank
        labels, names, table, stem = report.labels, None, None, settings.data
        note = f"It has the clusters at rank {report.rank}"
        note += "." if report.rank == best_rank else f"; for rank {best_rank}, move the slider."
        if data.value is not None and settings.data == _USER_DATA:
            names, table, stem = data.value.names, data.value.table, data.stem
            if data.value.X.shape[0] > _MAX_SAMPLES:
                labels = extend_labels(data.value.X, report, settings.sparseness)
                note += " Rows that are not shown take the cluster of the most similar shown rows."
        clusters = pd.Series(labels + 1, names, name="cluster")
        path = output.create_path(f"{stem}-clusters.csv")
        datasets.write_table(path, clusters, like=table, index=True)
        return note


def _get_ranks(data: Samples | None) -> range:
    max_rank = _MAX_RANK if data is None else min(_MAX_RANK, data.X.shape[0])
    return range(2, max_rank + 1)


def _wrap_arrays(X: Any, classes: ArrayLike | None) -> InputData[Samples | None]:
    pipeline = Pipeline()
    matrix = pipeline.add_input("X", X.tocsr() if hasattr(X, "tocsr") else np.asarray(X))
    labels = None
    if classes is not None:
        labels = pipeline.add_input("classes", np.asarray(classes))
        if labels.shape != matrix.shape[:1]:
            raise ValueError(f"classes must have shape {matrix.shape[:1]}; got {labels.shape}")
    names = pipeline.add_input("names", X.index) if isinstance(X, pd.DataFrame) else None
    data = pipeline.call("data", Samples, matrix, labels, names)
    return _create_input(data, pipeline, "samples", [])


def _create_input(
    data: Samples, pipeline: Pipeline, stem: str, notes: list[str]
) -> InputData[Samples | None]:
    shape = data.X.shape
    if len(shape) != 2 or shape[0] < 4 or not shape[1]:
        raise ValueError(f"X must have at least 4 rows and 1 numeric column; got shape {shape}")
    if shape[0] > _MAX_SAMPLES:
        notes = [*notes, f"{_MAX_SAMPLES} random rows are shown; Save clusters them all."]
    return InputData(data, pipeline, stem, " ".join(notes), is_user_data=True)


def _format_readout(clustering: Clustering, ranks: list[int]) -> str:
    agreement = "agree" if clustering.dispersion >= 0.9 else "disagree"
    text = f"Rank {clustering.report.rank}: the runs {agreement} "
    text += f"(dispersion {clustering.dispersion:.2f})"
    if clustering.error_count is not None:
        text += (
            f", and {clustering.error_count} of {clustering.contingency.sum()} samples are "
            f"misplaced among the {len(clustering.class_names)} classes"
        )
    text += f". Hidden entries are best predicted at rank {clustering.best_rank}"
    boundary = {ranks[0]: "smallest", ranks[-1]: "largest"}.get(clustering.best_rank)
    return f"{text}, the {boundary} tried." if boundary else f"{text}."
