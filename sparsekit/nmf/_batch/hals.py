"""Compiled HALS updates of a factor, (rank, size), one cache-sized tile of columns at a time.

``ranges`` holds the (start, stop) of each group of columns, and ``Q`` one Gram matrix per group.
"""

import numpy as np

from sparsekit._nmf_core.nnls import BLOCK_SIZE, apply_hals_sweep, dot
from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Ints
from sparsekit.nmf._batch.extrapolation import extrapolate_factor


@jit_compile
def run_hals(factor: Floats, B: Floats, Q: Floats, ranges: Ints, n_sweeps: int) -> Floats:
    """Return ``factor`` after ``n_sweeps`` HALS sweeps on ``x'Qx / 2 - b'x``."""
    result = np.empty_like(factor)
    active = np.ones(len(factor), np.bool_)
    for group in range(len(ranges)):
        for start in range(ranges[group, 0], ranges[group, 1], BLOCK_SIZE):
            width = min(BLOCK_SIZE, ranges[group, 1] - start)
            tile = _read_tile(factor, start, width)
            B_tile = _read_tile(B, start, width)
            for _ in range(n_sweeps):
                apply_hals_sweep(tile, B_tile, Q[group], active)
            _write_tile(result, start, tile)
    return result


@jit_compile
def update_dense_components(
    X: Floats,
    H: Floats,
    W: Floats,
    W_previous: Floats,
    momentum: float,
    Q: Floats,
    ranges: Ints,
    n_sweeps: int,
) -> tuple[Floats, Floats, Floats]:
    """Return W after HALS, its extrapolation E, and ``E @ X.T``, reading X from memory once."""
    W_next = np.empty_like(W)
    W_extrapolated = np.empty_like(W)
    projections = np.zeros_like(H)
    active = np.ones(len(W), np.bool_)
    for group in range(len(ranges)):
        for start in range(ranges[group, 0], ranges[group, 1], BLOCK_SIZE):
            width = min(BLOCK_SIZE, ranges[group, 1] - start)
            tile = _read_tile(W, start, width)
            B_tile = _combine_rows(X, start, width, H)
            for _ in range(n_sweeps):
                apply_hals_sweep(tile, B_tile, Q[group], active)
            _write_tile(W_next, start, tile)
            tile = extrapolate_factor(tile, _read_tile(W_previous, start, width), momentum, 0.0)
            _write_tile(W_extrapolated, start, tile)
            _add_projections(X, start, tile, projections)
    return W_next, W_extrapolated, projections


@jit_compile
def compute_group_grams(factor: Floats, ranges: Ints) -> Floats:
    """Return the Gram matrix of each group of columns, (n_groups, rank, rank)."""
    rank = len(factor)
    grams = np.zeros((len(ranges), rank, rank))
    for group in range(len(ranges)):
        for start in range(ranges[group, 0], ranges[group, 1], BLOCK_SIZE):
            stop = min(start + BLOCK_SIZE, ranges[group, 1])
            for k in range(rank):
                for j in range(k + 1):
                    grams[group, k, j] += dot(factor[k, start:stop], factor[j, start:stop])
                    grams[group, j, k] = grams[group, k, j]
    return grams


# Unsigned indices skip numba's check for negative indices, which prevents vectorization.


@jit_inline
def _read_tile(factor: Floats, start: int, width: int) -> Floats:
    tile = np.empty((len(factor), width))
    for k in range(len(factor)):
        for i in range(width):
            tile[k, i] = factor[k, np.uint64(start + i)]
    return tile


@jit_inline
def _write_tile(factor: Floats, start: int, tile: Floats) -> None:
    for k in range(len(factor)):
        for i in range(tile.shape[1]):
            factor[k, np.uint64(start + i)] = tile[k, i]


@jit_inline
def _combine_rows(X: Floats, start: int, width: int, H: Floats) -> Floats:
    """Return ``H @ X[:, start : start + width]``, four rows of X at a time."""
    result = np.zeros((len(H), width))
    for t in range(0, len(X), 4):
        u, v, w = _get_next_rows(t, len(X))
        for k in range(len(H)):
            a = H[k, t]
            b = H[k, u] if u > t else 0.0
            c = H[k, v] if v > u else 0.0
            d = H[k, w] if w > v else 0.0
            for i in range(width):
                j = np.uint64(start + i)
                result[k, i] += a * X[t, j] + b * X[u, j] + c * X[v, j] + d * X[w, j]
    return result


@jit_inline
def _add_projections(X: Floats, start: int, tile: Floats, projections: Floats) -> None:
    """Add ``tile @ X[:, start : start + width].T`` to ``projections``, four rows at a time."""
    for t in range(0, len(X), 4):
        u, v, w = _get_next_rows(t, len(X))
        for k in range(len(tile)):
            a = b = c = d = 0.0
            for i in range(tile.shape[1]):
                j = np.uint64(start + i)
                a += tile[k, i] * X[t, j]
                b += tile[k, i] * X[u, j]
                c += tile[k, i] * X[v, j]
                d += tile[k, i] * X[w, j]
            projections[k, t] += a
            projections[k, u] += b if u > t else 0.0
            projections[k, v] += c if v > u else 0.0
            projections[k, w] += d if w > v else 0.0


@jit_inline
def _get_next_rows(t: int, n_rows: int) -> tuple[int, int, int]:
    """Return the three row indices after ``t``, clipped to the last row."""
    return min(t + 1, n_rows - 1), min(t + 2, n_rows - 1), min(t + 3, n_rows - 1)
