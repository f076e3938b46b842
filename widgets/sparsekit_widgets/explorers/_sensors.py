"""The data of the traffic widget: a road network, or a table of sensor readings."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.utils.extmath import randomized_svd

from sparsekit import datasets

_MIN_ROWS = 8
_MAX_TEST_ROWS = 288  # one day of 5-minute readings
_MAX_TIME_COLUMNS = 6  # year to second


@dataclass(frozen=True)
class SensorData:
    readings: NDArray[Any]  # (time, sensor), to be imputed
    positions: NDArray[Any]
    adjacency: NDArray[Any] | None = None
    history: NDArray[Any] | None = None  # complete earlier readings; a table has none
    table: pd.DataFrame | None = None
    columns: list[Any] = field(default_factory=list)  # the table's columns in ``readings``
    empty_columns: list[Any] = field(default_factory=list)
    excluded_columns: list[Any] = field(default_factory=list)


def split_readings(
    readings: NDArray[Any], adjacency: NDArray[Any], positions: NDArray[Any]
) -> SensorData:
    """Use the latest rows as the test set, and the earlier rows as the training set."""
    if readings.ndim != 2 or len(readings) < _MIN_ROWS or not np.isfinite(readings).all():
        raise ValueError(
            f"readings must be a finite matrix of at least {_MIN_ROWS} rows; got shape "
            f"{readings.shape} with {np.sum(~np.isfinite(readings))} non-finite values"
        )
    expected_shape = (readings.shape[1], 2)
    if positions.shape != expected_shape:
        raise ValueError(f"positions must have shape {expected_shape}; got {positions.shape}")
    test_count = min(len(readings) // 4, _MAX_TEST_ROWS)
    return SensorData(readings[-test_count:], positions, adjacency, readings[:-test_count])


def extract_readings(table: pd.DataFrame, excluded_columns: list[Any]) -> SensorData:
    """Select the sensors that have readings, and position them by their principal components."""
    numeric = table.select_dtypes("number")
    sensors = numeric.dropna(axis=1, how="all")
    if len(sensors) < _MIN_ROWS or sensors.shape[1] < 2:
        raise ValueError(
            f"the table must have at least {_MIN_ROWS} rows and 2 sensors with readings; "
            f"got {len(sensors)} and {sensors.shape[1]}"
        )
    standardized = ((sensors - sensors.mean()) / sensors.std()).fillna(0)
    return SensorData(
        sensors.to_numpy(),
        positions=randomized_svd(standardized.to_numpy(), 2, random_state=0)[2].T,
        table=table,
        columns=list(sensors.columns),
        empty_columns=list(numeric.columns.difference(sensors.columns, sort=False)),
        excluded_columns=excluded_columns,
    )


def find_time_columns(path: Path, options: dict[str, Any]) -> list[Any]:
    """Return the leading columns, such as day and hhmm, that together order the rows strictly.

    The list is empty if there are none, or if the reader's own index is already unique.
    """
    with warnings.catch_warnings(action="ignore", category=datasets.TableWarning):
        table = datasets.read_table(path, **options)
    names: list[Any] = []
    is_tied = np.ones(len(table) - 1, bool)  # whether each row has the key of the row before it
    if not isinstance(table.index, pd.RangeIndex):
        names.append(0 if table.index.name is None else table.index.name)
        is_tied = np.asarray(table.index[1:] == table.index[:-1])
    for name, column in table.iloc[:, :_MAX_TIME_COLUMNS].items():
        # A sensor can increase over a few ties by chance, such as duplicated timestamps.
        if is_tied.sum() < _MIN_ROWS - 1:
            break
        if column.dtype.kind == "f":
            steps = np.diff(column)
            if column.hasnans or (steps[is_tied] < 0).any():
                break
            is_tied = is_tied & (steps == 0)
        else:
            is_tied = is_tied & (np.diff(pd.factorize(column)[0]) == 0)
        names.append(name)
        if np.count_nonzero(is_tied) <= len(table) // 100:  # tolerate 1% of duplicated times
            return names
    return []
