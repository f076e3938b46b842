"""Flat mappings from names to arrays, in which estimators store their private state."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

type FlatState = dict[str, Any]  # each value is an array or a scalar


def add_prefix(prefix: str, state: Mapping[str, Any]) -> FlatState:
    """Return ``state`` with each key changed to ``prefix/key``."""
    return {f"{prefix}/{key}": value for key, value in state.items()}


def select_prefix(prefix: str, state: FlatState) -> FlatState:
    """Return the entries of ``state`` under ``prefix/``, with that prefix removed."""
    key_prefix = f"{prefix}/"
    return {key.removeprefix(key_prefix): state[key] for key in state if key.startswith(key_prefix)}


def pack_ragged(name: str, arrays: Sequence[NDArray[Any]]) -> FlatState:
    """Store arrays of different lengths as their concatenation and ``name_lengths``."""
    return {
        name: np.concatenate(arrays) if arrays else np.empty(0),
        f"{name}_lengths": np.array([len(array) for array in arrays], np.int64),
    }


def unpack_ragged(name: str, state: FlatState) -> list[NDArray[Any]]:
    """Return the arrays that ``pack_ragged`` stored under ``name``."""
    offsets = accumulate(state[f"{name}_lengths"], initial=0)
    return [state[name][start:stop] for start, stop in pairwise(offsets)]
