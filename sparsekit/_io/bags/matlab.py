"""Instances from a MATLAB file: a feature matrix with bag ids, or a cell array of bags."""

import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from scipy.io.matlab import MatReadError

from sparsekit._io.bags.grouping import Instances
from sparsekit._io.bags.memory import check_memory, densify_matrix
from sparsekit._io.bags.roles import ColumnRoles
from sparsekit._io.tables.errors import TableError
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_floats

# The variable names that are tried for each parameter, in order.
_DEFAULT_VARIABLES = {
    "bag": ("bag_ids", "bags", "bag"),
    "label": ("labels", "label", "bag_labels", "y"),
}
_MATRIX_COPIES = 3  # the cells, their concatenation and the grouped rows


def read_matlab(path: Path, roles: ColumnRoles, max_memory: float) -> Instances:
    """Read the variables that ``roles`` names, or else those with the default names."""
    if len(roles.bag) > 1:
        raise ValueError(f"bag must name one variable of a MATLAB file; got {roles.bag}")
    variables = _load_variables(path)

    def get_variable(parameter: str, requested_name: Any) -> Any:
        candidates = [requested_name] if requested_name else _DEFAULT_VARIABLES[parameter]
        for name in candidates:
            if name in variables:
                return densify_matrix(variables[name], max_memory)
        cause = f"there is no variable {candidates[0]!r} among {list(variables)}"
        raise TableError(cause, parameter, f"pass {parameter}= with a name", list(variables))

    bag_variable = get_variable("bag", roles.bag[0] if roles.bag else None)
    if "features" in variables:
        features = _convert_matrix(variables["features"], "features", max_memory)
        bag_ids = _flatten_variable(bag_variable, "bag")
    elif bag_variable.dtype == object:
        features, bag_ids = _concatenate_bags(bag_variable, max_memory)
    else:
        raise TableError(f"there is no variable 'features' among {list(variables)}")
    if len(bag_ids) != len(features) or bag_ids.isna().any():
        raise TableError(
            f"there are {bag_ids.count()} bag ids for {len(features)} rows of features"
        )
    labels = None
    if roles.labelled:
        labels = _flatten_variable(get_variable("label", roles.label), "label")
        labels = _broadcast_labels(labels, bag_ids)
    return Instances(features, bag_ids.to_frame(), labels, has_instance_labels=True)


def _load_variables(path: Path) -> dict[str, Any]:
    try:
        variables = loadmat(path, spmatrix=False)
    except NotImplementedError as error:
        raise TableError("MATLAB version 7.3 files are not supported; save it with -v7") from error
    except (MatReadError, ValueError, OSError, IndexError, TypeError, zlib.error) as error:
        raise TableError(f"the file is not a complete MATLAB file ({error})") from error
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _convert_matrix(matrix: Any, name: str, max_memory: float) -> Floats:
    dense = densify_matrix(matrix, max_memory)
    try:
        return as_floats(dense, name, ndim=2)
    except ValueError as error:
        raise TableError(str(error)) from error


def _concatenate_bags(cell_array: Any, max_memory: float) -> tuple[Floats, pd.Series]:
    """Return the instances of all cells, and the bag id of each, counted from 1."""
    cells = cell_array.ravel("F")
    entry_count = sum(np.prod(np.shape(cell), dtype=float) for cell in cells)
    check_memory(_MATRIX_COPIES * 8 * entry_count, max_memory)
    bags = [_convert_matrix(cell, f"bag {i}", max_memory) for i, cell in enumerate(cells, 1)]
    feature_counts = sorted({bag.shape[1] for bag in bags})
    if len(feature_counts) != 1:
        raise TableError(f"the bags must have one number of features; got {feature_counts}")
    bag_ids = np.repeat(np.arange(1, len(bags) + 1), [len(bag) for bag in bags])
    return np.concatenate(bags), pd.Series(bag_ids, name="bag")


def _broadcast_labels(labels: pd.Series, bag_ids: pd.Series) -> pd.Series:
    """Return one label for each instance, given one for each instance or for each bag."""
    if len(labels) == len(bag_ids):
        return labels
    bag_indices, unique_ids = pd.factorize(bag_ids)
    if len(labels) != len(unique_ids):
        raise TableError(
            f"there are {len(labels)} labels for {len(unique_ids)} bags of {len(bag_ids)} instances"
        )
    if set(unique_ids) == set(range(1, len(unique_ids) + 1)):  # the ids index the labels
        bag_indices = bag_ids.to_numpy(int) - 1
    elif unique_ids.dtype.kind in "iuf" and not unique_ids.is_monotonic_increasing:
        raise TableError("the labels could be in bag id order or in row order; sort the rows by id")
    return labels.iloc[bag_indices]


def _flatten_variable(variable: Any, name: str) -> pd.Series:
    """Return a vector, or the concatenated contents of a cell array, in column-major order."""
    cells = variable.ravel("F")
    values = [value for cell in cells for value in (np.ravel(cell, "F").tolist() or [None])]
    return pd.Series(values, pd.RangeIndex(1, len(values) + 1, name="entry"), name=name)
