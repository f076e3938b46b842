"""Grouping of instances, one per row, into bags."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsekit._io.tables.errors import TableError, describe_cell
from sparsekit._shared.types import Bools, Floats, Ints

_MISSING_MARKERS = ("", "na", "nan", "n/a", "#n/a", "null", "?")
_NAME_SEPARATOR = " / "


@dataclass(frozen=True)
class Instances:
    """Each instance's features, bag id (one or more columns) and label.

    The index of ``bag_ids`` and ``labels`` is the location in the file, and its name is the unit.
    If ``has_instance_labels``, a bag takes the maximum of its instances' numeric labels.
    """

    features: Floats
    bag_ids: pd.DataFrame
    labels: pd.Series | None
    has_instance_labels: bool = False


def group_instances(
    instances: Instances, allow_missing_labels: bool
) -> tuple[list[Floats], NDArray[Any] | None, NDArray[np.str_]]:
    """Return the bags in order of first appearance, their labels and their names."""
    bag_indices, names = _factorize_bags(instances.bag_ids)
    y = None
    if instances.labels is not None:
        y = _aggregate_labels(
            instances.labels, bag_indices, instances.has_instance_labels, allow_missing_labels
        )
    order = np.argsort(bag_indices, kind="stable")
    features = np.ascontiguousarray(instances.features[order], np.float64)
    return np.split(features, np.bincount(bag_indices).cumsum()[:-1]), y, names


def _factorize_bags(bag_ids: pd.DataFrame) -> tuple[Ints, NDArray[np.str_]]:
    """Return each instance's bag index, and each bag's unnormalized id from its first row."""
    bag_indices = np.zeros(len(bag_ids), np.int64)
    for _, cells in bag_ids.items():
        text, is_missing = _normalize_cells(cells)
        check_cells(cells, is_missing, "so the bag id is missing")
        codes, unique_ids = pd.factorize(text)
        bag_indices = pd.factorize(bag_indices * len(unique_ids) + codes)[0]
    first_rows = bag_ids.iloc[np.unique(bag_indices, return_index=True)[1]].astype(str)
    names = [_NAME_SEPARATOR.join(map(str.strip, row)) for row in first_rows.to_numpy().tolist()]
    return bag_indices, np.asarray(names, str)


def _aggregate_labels(
    labels: pd.Series, bag_indices: Ints, has_instance_labels: bool, allow_missing: bool
) -> NDArray[Any]:
    bag_count = bag_indices.max() + 1
    text, is_missing = _normalize_cells(labels)
    if not allow_missing:
        hint = "pass labelled=None to read bags without a label"
        check_cells(labels, is_missing, "so the label is missing", "labelled", hint)
    labels = labels[~is_missing]
    bag_indices = bag_indices[~is_missing]
    values = _parse_labels(labels, text[~is_missing])
    takes_maximum = has_instance_labels and values.dtype.kind in "if"
    bag_labels = pd.Series(values).groupby(bag_indices).agg("max" if takes_maximum else "first")
    y = np.empty(bag_count, object if allow_missing else values.dtype)  # objects start as None
    y[bag_labels.index] = bag_labels.tolist()
    if not takes_maximum:
        problem = "which differs from the label in the first row of its bag"
        check_cells(labels, values != y[bag_indices], problem)
    return y


def _parse_labels(labels: pd.Series, text: NDArray[Any]) -> NDArray[Any]:
    """Return integers if all labels are integers, or else floats if all are numbers, or text."""
    codes, classes = pd.factorize(text)
    classes = pd.Series(classes, dtype=str)
    numbers = pd.to_numeric(classes.str.replace(r",(0+)$", r".\1", regex=True), errors="coerce")
    if np.isfinite(numbers).all():
        are_integers = (numbers % 1 == 0).all() and numbers.abs().max() < 2**63
        return np.asarray(np.asarray(numbers, np.int64 if are_integers else np.float64)[codes])
    is_case_variant = classes.str.casefold().duplicated().to_numpy()
    check_cells(labels, is_case_variant[codes], "which differs from an earlier label only in case")
    return np.asarray(text, str)


def _normalize_cells(cells: pd.Series) -> tuple[NDArray[Any], Bools]:
    """Return ``cells`` as normalized text, and a mask of the missing ones."""
    codes, unique_cells = pd.factorize(cells, use_na_sentinel=False)
    text = pd.Series(unique_cells).astype(str).fillna("").str.strip()
    is_missing = text.str.casefold().isin(_MISSING_MARKERS).to_numpy()
    text = text.str.normalize("NFKC").str.replace("−", "-")
    return text.to_numpy(object)[codes], is_missing[codes]


def check_cells(
    cells: pd.Series,
    is_invalid: Any,
    problem: str,
    parameter: str | None = None,
    hint: str | None = None,
) -> None:
    """Raise a `TableError` for the first of ``cells`` that ``is_invalid`` marks."""
    if np.any(is_invalid):
        row = int(np.argmax(is_invalid))
        text = str(cells.iloc[row])
        location = describe_cell(cells.index[row], cells.name, text, cells.index.name)
        choices = [cells.name] if parameter == "ignore" else []
        raise TableError(f"{location}, {problem}", parameter, hint, choices)
