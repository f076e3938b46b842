"""Multiplicative updates of one sample's code under the KL divergence, on its non-zeros only."""

import math
from typing import NamedTuple

import numpy as np

from sparsekit._nmf_core.nnls import TINY
from sparsekit._shared.jit import jit_inline
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.vector_math import log2
from sparsekit.nmf._simd import N_LANES, Vector, broadcast, load, pad_to_lanes, store, sum_each


class RowBuffers(NamedTuple):
    """The non-zeros of one sample, zero-padded to a multiple of ``N_LANES``, and work arrays."""

    y: Floats
    offsets: Ints  # the flat index in W_T of each non-zero's feature
    ratios: Floats  # y / W'h
    numerators: Floats  # W (y / W'h)


def allocate_row_buffers(indptr: Ints, rank: int) -> RowBuffers:
    """Return buffers that fit every row of a CSR matrix."""
    size = pad_to_lanes(int(np.diff(indptr).max()))
    return RowBuffers(
        np.zeros(size), np.zeros(size, np.int64), np.zeros(size), np.zeros(pad_to_lanes(rank))
    )


@jit_inline
def update_kl_code(
    row: RowBuffers,
    nnz: int,
    W_T: Floats,
    inverse_sums: Floats,
    h: Floats,
    n_steps: int,
    tol: float,
) -> int:
    """Iterate ``h *= inverse_sums * W (y / W'h)`` until the largest change is ``<= tol * sum(h)``.

    W_T, (n, rank), and h are zero-padded to a multiple of ``N_LANES`` components. ``inverse_sums``
    holds the reciprocals of the component sums. Return the number of steps.
    """
    numerators = row.numerators
    for step in range(n_steps):
        _compute_numerators(row, nnz, W_T, h)
        code_sum = 0.0
        for k in range(h.size):
            numerator = numerators[k]
            value = max(h[k] * numerator * inverse_sums[k], TINY) if numerator > 0.0 else 0.0
            numerators[k] = abs(value - h[k])
            code_sum += value
            h[k] = value
        if tol > 0.0:
            max_change = 0.0
            for k in range(h.size):
                max_change = max(max_change, numerators[k])
            if max_change <= tol * code_sum:
                return step + 1
    return n_steps


@jit_inline
def compute_ratios(row: RowBuffers, nnz: int, W_T: Floats, h: Floats) -> None:
    """Set ``row.ratios`` to ``y / W'h``."""
    y, offsets, ratios, _ = row
    for i in range(0, nnz, N_LANES):
        store(ratios, i, load(y, i) / _predict_entries(_get_offsets(offsets, i), W_T, h))


@jit_inline
def sum_log_ratios(row: RowBuffers, nnz: int) -> float:
    """Return ``sum(y ln(y / W'h) - y)``, which is the divergence minus ``sum(W'h)``."""
    total = 0.0
    for i in range(nnz):
        total += row.y[i] * (math.log(2.0) * log2(row.ratios[i] + TINY) - 1.0)
    return total


@jit_inline
def _compute_numerators(row: RowBuffers, nnz: int, W_T: Floats, h: Floats) -> None:
    y, offsets, ratios, numerators = row
    first_lanes = broadcast(0.0)  # the first lanes stay in a register, which is faster at low ranks
    for k in range(N_LANES, h.size, N_LANES):
        store(numerators, k, first_lanes)
    for i in range(0, nnz, N_LANES):
        lane_offsets = _get_offsets(offsets, i)
        store(ratios, i, load(y, i) / _predict_entries(lane_offsets, W_T, h))
        weights = (
            broadcast(ratios[np.uint64(i)]),
            broadcast(ratios[np.uint64(i + 1)]),
            broadcast(ratios[np.uint64(i + 2)]),
            broadcast(ratios[np.uint64(i + 3)]),
        )
        first_lanes = first_lanes + _combine_features(lane_offsets, weights, W_T, 0)
        for k in range(N_LANES, h.size, N_LANES):
            store(
                numerators,
                k,
                load(numerators, k) + _combine_features(lane_offsets, weights, W_T, k),
            )
    store(numerators, 0, first_lanes)


@jit_inline
def _combine_features(
    offsets: tuple[int, int, int, int], weights: tuple[Vector, ...], W_T: Floats, k: int
) -> Vector:
    """Return the weighted sum of four features' entries, for the components from k on."""
    total = weights[0] * load(W_T, offsets[0] + k) + weights[1] * load(W_T, offsets[1] + k)
    return total + weights[2] * load(W_T, offsets[2] + k) + weights[3] * load(W_T, offsets[3] + k)


@jit_inline
def _predict_entries(offsets: tuple[int, int, int, int], W_T: Floats, h: Floats) -> Vector:
    """Return ``W'h + TINY`` at four features."""
    weights = load(h, 0)
    a = weights * load(W_T, offsets[0])
    b = weights * load(W_T, offsets[1])
    c = weights * load(W_T, offsets[2])
    d = weights * load(W_T, offsets[3])
    for k in range(N_LANES, h.size, N_LANES):
        weights = load(h, k)
        a = a + weights * load(W_T, offsets[0] + k)
        b = b + weights * load(W_T, offsets[1] + k)
        c = c + weights * load(W_T, offsets[2] + k)
        d = d + weights * load(W_T, offsets[3] + k)
    return sum_each(a, b, c, d) + broadcast(TINY)


@jit_inline
def _get_offsets(offsets: Ints, i: int) -> tuple[int, int, int, int]:
    # An unsigned index skips numba's check for negative indices.
    return (
        offsets[np.uint64(i)],
        offsets[np.uint64(i + 1)],
        offsets[np.uint64(i + 2)],
        offsets[np.uint64(i + 3)],
    )
