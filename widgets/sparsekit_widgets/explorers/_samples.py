"""The data sets of the rank widget: built-in samples, arrays and tables."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_digits

from sparsekit import datasets


@dataclass(frozen=True)
class Samples:
    X: Any  # an array or a sparse matrix, with samples in rows
    classes: NDArray[Any] | None = None
    names: pd.Index | None = None
    table: pd.DataFrame | None = None  # the table that X came from


def load_leukaemia_samples() -> Samples:
    return Samples(*datasets.load_leukaemia())


def make_planted_samples() -> Samples:
    return Samples(*datasets.make_parts(5, random_state=0))


def load_digit_samples() -> Samples:
    X, classes = load_digits(n_class=4, return_X_y=True)
    return Samples(X[:120], classes[:120])


def make_noise_samples() -> Samples:
    return Samples(np.random.default_rng(0).random((60, 100)))


def find_class_column(table: pd.DataFrame) -> Any:
    """Return the first text column that is mostly filled and whose values repeat, or False."""
    for name, column in table.select_dtypes(exclude="number").items():
        if 2 * column.count() >= len(table) and 2 <= column.nunique() <= column.count() / 2:
            return name
    return False


def split_table(table: pd.DataFrame, class_column: str | int | Literal[False]) -> Samples:
    """Split ``table`` into numeric features, classes and row names."""
    features = table
    classes = None
    if class_column is not False:
        if class_column in table.columns:
            features = table.drop(columns=[class_column])
            values = table[class_column].convert_dtypes()
        elif class_column in table.index.names:
            values = table.index.to_frame()[class_column]
        else:
            raise ValueError(f"the class column {class_column!r} is excluded or does not exist")
        classes = values.astype("string").fillna("unknown").to_numpy(str)
    names = table.index
    if isinstance(names, pd.RangeIndex):
        text = features.select_dtypes(exclude="number")
        unique_columns = (column for _, column in text.items() if column.nunique() == len(table))
        names = pd.Index(next(unique_columns, names))
    return Samples(features.select_dtypes("number").to_numpy(), classes, names, table)
