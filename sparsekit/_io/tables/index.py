"""Which column of a table identifies its rows, and the index built from it."""

import re

import numpy as np
import pandas as pd

from sparsekit._io.tables.cells import Cells
from sparsekit._io.tables.columns import normalize_name
from sparsekit._io.tables.errors import TableWarning
from sparsekit._io.tables.escaping import unescape_formula
from sparsekit._io.tables.layout import Layout
from sparsekit._io.tables.numbers import is_numeric_column

_INDEX_NAME = re.compile(r"(?i:unnamed: 0|.*[ _.-]id)|.*[a-z]I[dD]")
_TIME_NAME = re.compile(r"(time|timestamp|date|datetime)( *[(\[].*[)\]])?", re.IGNORECASE)
_ZERO_PADDED = re.compile(r"0\d+")
_MIN_SORTED_ROWS = 8  # random values are sorted with probability 1 / 8!


def detect_index(layout: Layout, ignored: set[int]) -> list[int]:
    """Return the index column, if its header or its text shows that it is not a measurement."""
    columns = [column for column in layout.used_columns if column not in ignored]
    for column in columns:
        if layout.header[column].casefold() == "id":
            return [column]
    if not columns:
        return []
    first_column = columns[0]
    name = layout.header[first_column]
    sample = layout.get_sample(first_column)
    is_index = (
        (layout.has_header and not name)
        or not is_numeric_column(sample)
        or (
            len(columns) > 1
            and (
                _INDEX_NAME.fullmatch(name)
                or any(map(_ZERO_PADDED.fullmatch, sample))
                or (_TIME_NAME.fullmatch(name) and _is_increasing(sample))
            )
        )
    )
    return [first_column] if is_index else []


def _is_increasing(sample: list[str]) -> bool:
    values = pd.to_numeric([text.replace(",", ".") for text in sample if text], errors="coerce")
    return bool((np.diff(values) > 0).all())


def build_index(cells: Cells, index_columns: list[int]) -> pd.Index:
    layout = cells.layout
    levels = []
    for column in index_columns:
        name = layout.names[column]
        labels = cells.text[column]
        if "'" in "".join(labels):
            labels = list(map(unescape_formula, labels))
        is_unnamed = normalize_name(name) == f"unnamed{column}"
        levels.append(pd.Index(labels, dtype="str", name=None if is_unnamed else name))
    if len(levels) > 1:
        return pd.MultiIndex.from_arrays(levels)
    return levels[0] if levels else pd.RangeIndex(len(cells.values))


def check_first_column(table: pd.DataFrame) -> TableWarning | None:
    """Return a warning if the first column has the values of a time axis or of identifiers."""
    column = table.iloc[:, 0]
    if table.shape[1] < 2 or len(table) < 3 or column.dtype.kind != "f":
        return None
    differences = np.diff(column)
    has_enough_rows = len(table) >= _MIN_SORTED_ROWS
    if (
        (differences >= 0).all()
        and differences.any()
        and (has_enough_rows or np.allclose(differences, differences[0]))
    ):
        reason = "is sorted"
    elif (
        has_enough_rows
        and (column % 1 == 0).all()
        and column.is_unique
        and (table.select_dtypes("number").head(_MIN_SORTED_ROWS) % 1 > 0).any(axis=None)
    ):
        reason = "holds distinct integers"
    else:
        return None
    name = table.columns[0]
    cause = f"column {name!r} is read as data, but it {reason} and may identify the rows"
    hint = f"pass names={name!r} to use it as the index, or names=False to keep it as data"
    return TableWarning(cause, "names", hint, (name, False))
