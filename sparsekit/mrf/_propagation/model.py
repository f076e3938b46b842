"""Validation of a pairwise MRF's log-potentials, edges and edge weights."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    Dimensions,
    as_contiguous,
    as_count,
    as_floats,
    as_indices,
    as_numeric,
    require_memory,
)

type Reals = NDArray[Any]  # float32 or float64
type Weights = tuple[ArrayLike, ArrayLike]  # of a grid's horizontal and vertical edges
INFEASIBLE_MESSAGE = (
    "log_unary and the pairwise potentials must allow at least one configuration; "
    "got -inf entries that forbid every configuration"
)


def grid_edges(height: int, width: int, *, max_memory: float = DEFAULT_MAX_MEMORY) -> Ints:
    """Return the edges of a 4-connected grid in row-major numbering: horizontal, then vertical.

    Parameters
    ----------
    height, width : int
        The grid's size.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    int array (E, 2)
        The left or upper pixel comes first.

    Examples
    --------
    >>> grid_edges(2, 2).tolist()
    [[0, 1], [2, 3], [0, 2], [1, 3]]
    """
    height = as_count(height, "height")
    width = as_count(width, "width")
    require_memory(72 * height * width, max_memory, "lower height or width")
    pixel_indices = np.arange(height * width).reshape(height, width)
    sources = np.concatenate([pixel_indices[:, :-1], pixel_indices[:-1]], axis=None)
    targets = np.concatenate([pixel_indices[:, 1:], pixel_indices[1:]], axis=None)
    return np.column_stack([sources, targets])


def as_log_potentials(values: ArrayLike, name: str, ndim: Dimensions) -> Floats:
    """Return validated log-potentials: ``-inf`` is allowed, NaN and ``+inf`` are not."""
    array = as_contiguous(as_numeric(values, name, ndim=ndim))
    if not array.max() < np.inf:
        raise ValueError(f"{name} must be finite or -inf; got {array.max()}")
    return array


def as_weights(weights: Weights | None, height: int, width: int) -> tuple[Floats, Floats]:
    """Return the horizontal (H, W - 1) and vertical (H - 1, W) edge weights; by default 1."""
    shapes = [(height, width - 1), (height - 1, width)]
    if weights is None:
        return np.broadcast_to(1.0, shapes[0]), np.broadcast_to(1.0, shapes[1])
    is_sequence = isinstance(weights, tuple | list)
    received = [np.shape(part) for part in weights] if is_sequence else type(weights).__name__
    if received != shapes:
        raise ValueError(f"weights must be two arrays of shapes {shapes}; got {received}")
    horizontal, vertical = (
        as_floats(part, "weights", non_negative=True) if np.size(part) else np.empty(shape)
        for part, shape in zip(weights, shapes, strict=True)
    )
    return horizontal, vertical


def check_model(
    log_unary: ArrayLike, edges: ArrayLike, log_pairwise: ArrayLike
) -> tuple[Floats, Ints, Floats]:
    """Return the validated arrays, of shapes (N, q), (E, 2) and (1 or E, q, q)."""
    unary = as_log_potentials(log_unary, "log_unary", ndim=2)
    n_nodes, q = unary.shape
    if edges.size == 0 if isinstance(edges, np.ndarray) else edges in ([], ()):
        return unary, np.empty((0, 2), np.int64), np.zeros((1, q, q))
    pairs = as_indices(edges, "edges", n_nodes, ndim=2)
    if pairs.shape[1] != 2:
        raise ValueError(f"edges must have shape (E, 2); got shape={pairs.shape}")
    if (self_loops := pairs[pairs[:, 0] == pairs[:, 1]]).size:
        raise ValueError(
            f"edges must not contain a self-loop; got {self_loops[0].tolist()}. "
            "Add that term to log_unary"
        )
    edge_keys = np.sort(pairs.min(axis=1) * n_nodes + pairs.max(axis=1))
    # A symmetric adjacency matrix lists each edge twice, which would square psi.
    if (duplicates := edge_keys[1:][edge_keys[1:] == edge_keys[:-1]]).size:
        edge = divmod(int(duplicates[0]), n_nodes)
        raise ValueError(f"edges must list each pair of nodes once; got {edge} more than once")
    tables = as_log_potentials(log_pairwise, "log_pairwise", ndim=(2, 3))
    if tables.shape not in ((q, q), (len(pairs), q, q)):
        raise ValueError(
            f"log_pairwise must have shape {(q, q)} or {(len(pairs), q, q)}; got {tables.shape}"
        )
    return unary, pairs, tables.reshape(-1, q, q)
