"""Load the user's bags for the boosting widget: labelled ones, then further tables to predict."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from sparsekit import datasets, mil
from sparsekit_widgets.explorers._boosting_stages import BagData, BagFile, UnlabelledBag
from sparsekit_widgets.explorers._table import format_columns
from sparsekit_widgets.explorers._table_menus import Column, ReadOptions, list_columns
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline, StageCache

_MAX_BAGS = 300  # for training and testing together

type BagInput = InputData[BagData | None]


def split_bags(
    bags: list[NDArray[Any]], labels: NDArray[Any], names: NDArray[Any], source: BagFile | None
) -> BagData:
    """Separate the unlabelled bags, and split a stratified sample of the others in half."""
    has_label = pd.notna(labels)
    y = np.array(labels[has_label].tolist())
    classes, counts = np.unique(y, return_counts=True)
    if len(classes) != 2 or counts.min() < 2:
        raise ValueError(
            "the labels must have two classes with at least two bags each; "
            f"got {len(classes)} classes, the smallest with {min(counts, default=0)} bags"
        )
    shuffled = np.random.default_rng(0).permutation(len(y))
    strata = [shuffled[y[shuffled] == label] for label in classes]
    strata = [indices[: max(2, _MAX_BAGS * len(indices) // len(y))] for indices in strata]
    train, test = (np.concatenate([indices[half::2] for indices in strata]) for half in (0, 1))
    labelled = [bags[index] for index in np.flatnonzero(has_label)]
    file_name = Path(source.path).name if source else ""
    unlabelled = [UnlabelledBag(bags[i], names[i], file_name) for i in np.flatnonzero(~has_label)]
    train_bags = [labelled[index] for index in train]
    return BagData(labelled, y, names[has_label], train, test, train_bags, unlabelled, None, source)


def append_unlabelled(
    data: BagData, bags: list[NDArray[Any]], names: NDArray[Any], file_name: str
) -> BagData:
    expected_count, actual_count = data.bags[0].shape[1], bags[0].shape[1]
    if actual_count != expected_count:
        raise ValueError(
            f"bags to predict must have the {expected_count} features of the labelled bags; "
            f"got {actual_count}"
        )
    new_bags = [UnlabelledBag(bag, name, file_name) for bag, name in zip(bags, names, strict=True)]
    return replace(data, unlabelled=[*data.unlabelled, *new_bags])


def wrap_bags(bags: Sequence[ArrayLike], y: Any) -> BagInput:
    mil.MIRealBoost(n_rounds=1).fit(bags, y)  # validates the arguments
    pipeline = Pipeline()
    arrays = [np.asarray(bag, dtype=float) for bag in bags]
    inputs = pipeline.add_input("inputs", (arrays, np.ravel(y), np.arange(len(bags))))
    data = pipeline.call("data", split_bags, *inputs, None)
    return InputData(data, pipeline, "bags", _describe_split(data), is_user_data=True)


def inherit_options(data: BagData | None, columns: list[Column]) -> ReadOptions:
    """Return the column options of the labelled table that also apply to ``columns``."""
    if data is None or data.source is None:
        return {}
    names = {column for column in columns if isinstance(column, str)}
    previous_options = data.source.options
    options: ReadOptions = {
        role: previous_options[role]
        for role in ("bag", "label")
        if role in previous_options and names.issuperset(list_columns(previous_options[role]))
    }
    if ignored_columns := [
        column for column in list_columns(previous_options.get("ignore")) if column in names
    ]:
        options["ignore"] = ignored_columns
    return options


def read_bag_file(
    path: Path, options: ReadOptions, columns: list[Column], previous: BagInput | None
) -> BagInput:
    """Read new training data or, if the file has no labels, bags to predict from ``previous``."""
    if previous is not None and previous.value is None:
        previous = None
    if options.get("label") is False:
        if previous is None:
            raise ValueError("a table with labels must be uploaded before one without labels")
        return _read_unlabelled(path, options | {"label": None}, columns, previous)
    pipeline = Pipeline()
    try:
        bags, labels, names = pipeline.call(
            "contents", mil.read_bags, path, **options, labelled=None, return_names=True
        )
    except datasets.TableError as error:
        # The choices are a subset of the columns if several of them could be the label.
        has_no_label = error.parameter == "label" and list(error.choices) == columns
        if previous is None or "label" in options or not has_no_label:
            raise
        return _read_unlabelled(path, options, columns, previous)
    if previous is not None and pd.isna(labels).all():
        return _read_unlabelled(path, options, columns, previous, has_label_column=True)
    source = pipeline.call("source", BagFile, path.as_posix(), options, columns)
    data = pipeline.call("data", split_bags, bags, labels, names, source)
    note = _describe_split(data)
    if previous is not None:
        note += " They replace the earlier bags."
    return InputData(data, pipeline, path.stem, note)


def _read_unlabelled(
    path: Path,
    options: ReadOptions,
    columns: list[Column],
    previous: BagInput,
    has_label_column: bool = False,
) -> BagInput:
    data = previous.value
    assert data is not None
    if data.source and data.source.columns and columns:
        _check_columns(_get_used_columns(columns, options), data.source, has_label_column)
    pipeline = previous.pipeline.branch(StageCache())
    suffix = sum(name.startswith("contents") for name in pipeline.calls) + 1
    bags, _, names = pipeline.call(
        f"contents_{suffix}", mil.read_bags, path, **options, labelled=False, return_names=True
    )
    data = pipeline.call(f"data_{suffix}", append_unlabelled, data, bags, names, path.name)
    note = f"It has no labels, so its {len(bags)} bags are predicted from those of {previous.stem}."
    return InputData(data, pipeline, previous.stem, note)


def _get_used_columns(columns: list[Column], options: ReadOptions) -> list[Column]:
    """Return the named columns that are not excluded by name or by index."""
    ignored = list_columns(options.get("ignore"))
    return [
        column
        for index, column in enumerate(columns)
        if isinstance(column, str) and column not in ignored and index not in ignored
    ]


def _check_columns(columns: list[Column], source: BagFile, has_label_column: bool) -> None:
    """Require the columns of the labelled table, in its order, except for the label column."""
    expected = _get_used_columns(source.columns, source.options)
    if not columns or not expected:  # without a header, only the feature count can be checked
        return
    file_name = Path(source.path).name
    if extra_columns := [column for column in columns if column not in expected]:
        cause = f"it has no labels, and {file_name} does not have {format_columns(extra_columns)}"
        raise datasets.TableError(f"{cause}; exclude such columns, or select the labels", "label")
    missing_columns = [column for column in expected if column not in columns]
    if len(missing_columns) > (0 if has_label_column else 1):
        raise ValueError(
            f"it has no labels, and lacks the columns {format_columns(missing_columns)} "
            f"of {file_name}; to be predicted, it may lack only the label column"
        )
    if columns != [column for column in expected if column in columns]:
        raise ValueError(f"its columns must be in the same order as those of {file_name}")


def _describe_split(data: BagData) -> str:
    note = f"{len(data.train)} bags train, and {len(data.test)} are held out."
    if (feature_count := data.bags[0].shape[1]) > 2:
        note += f" The model uses all {feature_count} features; the figure shows 2 components."
    return note
