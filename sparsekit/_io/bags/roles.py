"""Which columns of a table or an ARFF file hold the bag ids, the labels and the features."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sparsekit._io.tables.columns import find_column, normalize_name, require_one_match
from sparsekit._io.tables.errors import TableError, TableWarning
from sparsekit._io.tables.layout import Column

# The patterns of each role's normalized column name, in order of precedence.
_DEFAULT_NAMES = {"bag": ("bag", "bag(s|ids?|name)"), "label": ("label", "baglabel|labels|class")}
_IDENTIFIER_NAME = re.compile(r"id|index|level0|unnamed0\d*|instance(id|name)?")
_IO_DIRECTORY = str(Path(__file__).parents[1])


@dataclass(frozen=True)
class ColumnIndices:
    """The indices of the columns that are not features. ``label`` is None if there is none."""

    bag: list[int]
    label: int | None
    ignored: list[int]

    @property
    def all(self) -> set[int]:
        return {*self.bag, *self.ignored} | (set() if self.label is None else {self.label})


@dataclass(frozen=True)
class ColumnRoles:
    """The columns that the caller requested. An empty ``bag`` requests the default."""

    bag: list[Column]
    label: Column | None
    ignore: list[Column]
    labelled: bool

    def resolve_indices(self, names: Sequence[Column], header: Sequence[str]) -> ColumnIndices:
        """Find the columns, by their unique ``names`` or by default names in ``header``."""
        ignored = [find_column(names, column, "ignore") for column in self.ignore]

        def match_role(role: str) -> list[int]:
            return [index for index in match_default_name(header, role) if index not in ignored]

        bag = [find_column(names, column, "bag") for column in self.bag]
        bag = bag or [require_one_match(names, match_role("bag"), "bag", "bag")]
        label = None
        if self.label is not None:
            label = find_column(names, self.label, "label")
        elif (matches := match_role("label")) or self.labelled:
            label = require_one_match(names, matches, "label", "label")
        if label is not None and label in bag:
            cause = f"column {names[label]!r} cannot hold both the bag ids and the labels"
            raise TableError(cause, "label", "pass different columns as bag= and label=", names)
        return ColumnIndices(bag, label, ignored)


def match_default_name(header: Sequence[str], role: str) -> list[int]:
    """Return the indices of the columns that have a default name of ``role``."""
    names = list(map(normalize_name, header))
    for pattern in map(re.compile, _DEFAULT_NAMES[role]):
        if matches := [index for index, name in enumerate(names) if pattern.fullmatch(name)]:
            return matches
    return []


def has_identifier_name(name: Column) -> bool:
    """Return whether ``name`` is one that programs give to row numbers or instance ids."""
    return bool(_IDENTIFIER_NAME.fullmatch(normalize_name(name)))


def is_identifier(name: Column, values: np.ndarray, bag_ids: pd.DataFrame) -> bool:
    """Return whether a column with an identifier's name has an identifier's values too.

    Row numbers must not become a feature, since they predict the labels of a sorted file.
    ``values`` is NaN where the column holds text.
    """
    if (values % 1 > 0).any():
        return False
    if normalize_name(name) != "index" or np.isnan(values).any():
        return True
    # A column named "index" may be a feature, so require row numbers of the file or of each bag.
    column = pd.Series(values)
    counters = column.groupby([bag_ids[key].to_numpy() for key in bag_ids]).rank(method="first")
    for counter in (column.rank(method="first"), counters):
        if (column == counter).all() or (column == counter - 1).all():
            return True
    if column.is_unique:
        cause = f"column {name!r} is read as a feature, but it may hold row numbers"
        warning = TableWarning(cause, "ignore", f"pass ignore={name!r} to exclude it", [name])
        warnings.warn(warning, skip_file_prefixes=(_IO_DIRECTORY,))
    return False
