"""Extremely randomized regression trees, fitted to gradients and Hessians."""

import random

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Floats32

# Row k of the links is node k's feature and the first of its two children, or 0 for a leaf. Its
# value is the threshold, or a leaf's output.
type Indices = NDArray[np.uint32]
type Tree = tuple[Indices, Floats32]

_RIDGE = np.float32(0.05)
_MIN_CANDIDATES = 10
_MAX_SPLIT_SAMPLES = 256  # rows used to compare the candidate splits of a large node
_MIN_SPLIT_DIVISOR = 250  # a node with fewer than n_bags / 250 rows is a leaf
_MAX_ATTEMPTS_PER_CANDIDATE = 4  # an attempt fails if its feature is constant in the node


@jit_compile
def grow_tree(
    columns: Floats32,
    gradients: Floats,
    hessians: Floats,
    rows: Indices,
    learning_rate: float,
    seed: int,
) -> Tree:
    """Split the shuffled ``rows``, in place, until each leaf is small or has one gradient sign."""
    random.seed(seed)  # numba's generator, which is thread-local
    links = np.zeros((2 * rows.size, 2), np.uint32)
    values = np.empty(2 * rows.size, np.float32)
    node_ranges = [(0, rows.size)]
    scratch = np.empty((3, rows.size), np.float32)
    g, h, z = scratch[0], scratch[1], scratch[2]
    for node, (start, stop) in enumerate(node_ranges):
        node_rows = rows[start:stop]
        gradient_sum = hessian_sum = 0.0
        n_positive = 0
        for i, row in enumerate(node_rows):
            g[i], h[i] = gradients[row], hessians[row]
            gradient_sum += g[i]
            hessian_sum += h[i]
            n_positive += g[i] > 0
        values[node] = learning_rate * gradient_sum / (hessian_sum + _RIDGE)
        if (
            0 < n_positive < node_rows.size
            and node_rows.size >= columns.shape[1] // _MIN_SPLIT_DIVISOR
        ):
            feature, threshold = _find_best_split(columns, node_rows[:_MAX_SPLIT_SAMPLES], g, h, z)
            if feature >= 0:
                split_index = start + _partition_rows(columns[feature], threshold, node_rows)
                links[node] = (feature, len(node_ranges))
                values[node] = threshold
                node_ranges.extend(((start, split_index), (split_index, stop)))
    return links[: len(node_ranges)].copy(), values[: len(node_ranges)].copy()


@jit_inline
def _find_best_split(
    columns: Floats32, rows: Indices, g: Floats32, h: Floats32, z: Floats32
) -> tuple[int, np.float32]:
    """Return the best of several random splits, or feature -1 if none is valid. z is a buffer."""
    n = rows.size
    n_candidates = max(_MIN_CANDIDATES, int(len(columns) ** 0.5))
    gradient_sum, hessian_sum = g[:n].sum(), h[:n].sum()
    feature = -1
    best_threshold = np.float32(0)
    best_gain = np.float32(-1)
    n_remaining = min(n_candidates, 2 * n - 2)  # a very small node needs few candidates
    start, stride = random.random(), random.random()  # two numbers give pairwise independent draws
    for attempt in range(_MAX_ATTEMPTS_PER_CANDIDATE * n_candidates):
        draw = (start + attempt * stride - np.floor(start + attempt * stride)) * len(columns)
        k = np.uint64(draw)  # the integer part selects the feature, the fraction the threshold
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for i in range(n):
            value = z[i] = columns[k, rows[i]]
            low, high = min(low, value), max(high, value)
        threshold = low + (high - low) * np.float32(draw - k)
        if threshold >= high:
            continue
        left_g = left_h = np.float32(0)
        for i in range(n):
            is_left = np.float32(z[i] <= threshold)  # a multiplier, so that the loop is branchless
            left_g += is_left * g[i]
            left_h += is_left * h[i]
        gain = left_g**2 / (left_h + _RIDGE) + (gradient_sum - left_g) ** 2 / (
            hessian_sum - left_h + _RIDGE
        )
        if gain > best_gain:
            feature = int(draw)
            best_threshold = threshold
            best_gain = gain
        n_remaining -= 1
        if not n_remaining:
            break
    return feature, best_threshold


@jit_inline
def _partition_rows(column: Floats32, threshold: np.float32, rows: Indices) -> int:
    """Move the rows at or below ``threshold`` to the front, branchlessly; return their count."""
    n_left = np.uint64(0)
    for i, row in enumerate(rows):
        rows[i], rows[n_left] = rows[n_left], row
        n_left += np.uint64(column[row] <= threshold)
    return int(np.int64(n_left))


@jit_compile
def add_tree(columns: Floats32, links: Indices, values: Floats32, scores: Floats) -> None:
    """Add the tree's output to ``scores`` in place, partitioning all rows node by node."""
    rows = np.arange(scores.size, dtype=np.uint32)
    node_ranges = [(0, scores.size)]
    for node, (start, stop) in enumerate(node_ranges):
        if links[node, 1]:
            split_index = start + _partition_rows(
                columns[links[node, 0]], values[node], rows[start:stop]
            )
            node_ranges.extend(((start, split_index), (split_index, stop)))
        else:
            for row in rows[start:stop]:
                scores[row] += values[node]
