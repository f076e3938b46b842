"""Table input and output against pandas."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, format_against_goal, time_interleaved
from sparsekit import datasets

_MAX_RATIO = 2
_SHAPES = [(100, 5), (100_000, 5), (1000, 100), (8, 5000), (200, 5000), (40, 20_000)]


def _make_table(row_count: int, column_count: int) -> pd.DataFrame:
    values = np.random.default_rng(26).normal(size=(row_count, column_count)).round(5)
    index = pd.Index([f"sample{row}" for row in range(row_count)], name="id")
    return pd.DataFrame(values, index).add_prefix("x")


def _iter_files() -> Iterator[tuple[str, pd.DataFrame, dict[str, Any], dict[str, Any]]]:
    """Yield a description, a table, and the options with which pandas writes and reads it."""
    for shape in _SHAPES:
        yield "plain", _make_table(*shape), {}, {}
    for shape in [(100_000, 5), (200, 5000)]:
        table = _make_table(*shape)
        dialect = {"sep": ";", "decimal": ","}
        yield "decimal commas", table, dialect, dialect
        yield "16% NA", table.mask(table > 1), {"na_rep": "NA"}, {}
        yield (
            "thousands separators",
            table * 1e4,
            {"float_format": "{:,.2f}".format},
            {"thousands": ","},
        )


def time_reading() -> Iterator[Row]:
    """Reading a CSV file.

    `datasets.read_table` with no options, against `pandas.read_csv` given the dialect and the index
    column.
    """
    for description, table, write_options, read_options in _iter_files():
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "table.csv")
            table.to_csv(path, **write_options)
            timings = time_interleaved(
                {
                    "sparsekit": partial(datasets.read_table, path),
                    "pandas": partial(pd.read_csv, path, index_col=0, **read_options),
                },
                seconds=2,
            )
        pd.testing.assert_index_equal(*(timing.result.index for timing in timings.values()))
        np.testing.assert_allclose(*(timing.result for timing in timings.values()))
        ratio = timings["sparsekit"].seconds / timings["pandas"].seconds
        yield {
            "Rows × columns": "{:,} × {:,}".format(*table.shape),
            "Cells": description,
            **{name: str(timing) for name, timing in timings.items()},
            "Time ratio": format_against_goal(
                f"{ratio:.1f}x", f"{_MAX_RATIO}x", ratio <= _MAX_RATIO
            ),
        }


def time_writing() -> Iterator[Row]:
    """Writing a CSV file.

    `datasets.write_table`, which also flushes the file to disk, against `DataFrame.to_csv`.
    """
    for shape in [(100_000, 5), (200, 5000)]:
        table = _make_table(*shape)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "table.csv")
            timings = time_interleaved(
                {
                    "sparsekit": partial(datasets.write_table, path, table, overwrite=True),
                    "pandas": partial(table.to_csv, path),
                }
            )
        yield {
            "Rows × columns": "{:,} × {:,}".format(*shape),
            **{name: str(timing) for name, timing in timings.items()},
        }


TIMED = [time_reading, time_writing]
UNTIMED: list[Callable[[], Iterator[Row]]] = []
