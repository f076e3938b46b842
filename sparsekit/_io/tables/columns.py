"""Column lookup by name or index."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sparsekit._io.tables.errors import TableError
from sparsekit._io.tables.layout import Column

_MAX_LISTED_NAMES = 8


def normalize_name(name: object) -> str:
    """Return ``name`` in lower case, without spaces and punctuation."""
    return "".join(filter(str.isalnum, str(name).casefold()))


def list_columns(columns: Any) -> list[Column]:
    """Return a list, given None, one column or an iterable of columns."""
    if columns is None:
        return []
    return list(columns) if np.iterable(columns) and not isinstance(columns, str) else [columns]


def match_name(names: Sequence[Column], requested: str) -> list[int]:
    """Return the indices of the ``names`` that equal ``requested``, or else do when normalized."""
    if requested in names:
        return [names.index(requested)]
    key = normalize_name(requested)
    return [index for index, name in enumerate(names) if key and normalize_name(name) == key]


def find_column(names: Sequence[Column], requested: object, parameter: str) -> int:
    """Return the index of the column that ``parameter`` requests by name or by index."""
    matches = []
    if isinstance(requested, str):
        matches = match_name(names, requested)
    elif isinstance(requested, bool) or not isinstance(requested, int | np.integer):
        raise ValueError(f"{parameter} must hold column names or indices; got {requested!r}")
    elif -len(names) <= requested < len(names):
        matches = [int(requested) % len(names)]
    return require_one_match(names, matches, requested, parameter)


def require_one_match(
    names: Sequence[Column], matches: list[int], requested: object, parameter: str
) -> int:
    """Return the only index in ``matches``, or raise an error that ``parameter`` resolves."""
    if len(matches) == 1:
        return matches[0]
    if matches:
        choices = [names[index] for index in matches]
        cause = f"the columns {choices[:_MAX_LISTED_NAMES]} all match {requested!r}"
    else:
        choices = list(names)
        cause = f"there is no column {requested!r} among {choices[:_MAX_LISTED_NAMES]}"
    hint = f"pass {parameter}= with a name or an index from 0"
    if parameter == "label":
        hint += ", or labelled=False"
    raise TableError(cause, parameter, hint, choices)
