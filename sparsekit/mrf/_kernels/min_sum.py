"""Sequential tree-reweighted min-sum (TRW-S) on a grid, a diagonal of pixels at a time.

A pixel depends only on its upper and left neighbours, so the pixels of one antidiagonal are updated
in parallel, 16 per vector. Pixel (i, j) is stored at ``[(i + j) % period, ..., i]``, where
``period = width + 16``. Lanes outside the grid have zero cost and zero weight.

Each edge stores one message, at the index of its lower or right pixel; each pass reverses its
direction. Axis 0 is vertical and axis 1 horizontal. Pairwise costs are scaled to at most 1.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.simd import N_LANES, Vector, broadcast, load, store, where_less
from sparsekit._shared.types import Floats32, Ints


class SkewedGrid(NamedTuple):
    """The costs and messages of a grid, stored by antidiagonal."""

    height: int
    costs: Floats32  # (period, q, pitch)
    weights: Floats32  # (period, 2, pitch)
    messages: Floats32  # (period, 2, q, pitch)
    previous: Floats32  # the forward messages of the previous iteration
    labels: Floats32  # (period, pitch)
    table: Floats32  # (q, q)
    bandwidth: int  # table[a, b] is 1 if |a - b| exceeds this


@jit_compile
def run_min_sum_pass(
    grid: SkewedGrid, diagonals: Ints, forwards: bool, momentum: float
) -> tuple[float, float]:
    """Update the messages from ``diagonals``; return their terms of the energy and lower bound.

    A backward pass first extrapolates the forward messages by ``momentum`` times their last change.
    """
    height, costs, weights, messages, previous, _, table, bandwidth = grid
    period, q, pitch = costs.shape
    plane_size = q * pitch
    momentum_vector = broadcast(momentum)
    pair_costs = table.T.copy() if forwards else table  # indexed by (receiver state, sender state)
    cavities = np.empty((q, 2, N_LANES), np.float32)
    scores = np.empty((q, N_LANES), np.float32)
    energy = bound = 0.0
    for d in diagonals:
        current_diagonal = d % period
        next_diagonal = (d + 1) % period
        first_row = max(d - period + N_LANES + 1, 0) // N_LANES * N_LANES
        for i in range(first_row, min(d + 1, height), N_LANES):
            upper_left = (
                2 * current_diagonal * plane_size + i,
                (2 * current_diagonal + 1) * plane_size + i,
            )
            lower_right = (
                2 * next_diagonal * plane_size + i + 1,
                (2 * next_diagonal + 1) * plane_size + i,
            )
            incoming, outgoing = (
                (upper_left, lower_right) if forwards else (lower_right, upper_left)
            )
            min_vertical = min_horizontal = broadcast(np.inf)
            for a in range(q):
                row = a * pitch
                vertical = load(messages, outgoing[0] + row)
                horizontal = load(messages, outgoing[1] + row)
                if not forwards:
                    vertical = vertical + momentum_vector * _update_previous(
                        previous, outgoing[0] + row, vertical
                    )
                    horizontal = horizontal + momentum_vector * _update_previous(
                        previous, outgoing[1] + row, horizontal
                    )
                score = load(costs, current_diagonal * plane_size + i + row) + vertical + horizontal
                store(scores, a * N_LANES, score)
                belief = (
                    score + load(messages, incoming[0] + row) + load(messages, incoming[1] + row)
                )
                vertical = broadcast(0.5) * belief - vertical
                horizontal = broadcast(0.5) * belief - horizontal
                min_vertical = _compute_minimum(vertical, min_vertical)
                min_horizontal = _compute_minimum(horizontal, min_horizontal)
                store(cavities, 2 * a * N_LANES, vertical)
                store(cavities, (2 * a + 1) * N_LANES, horizontal)
            for axis, minimum in enumerate((min_vertical, min_horizontal)):
                edge = (
                    2 * next_diagonal * pitch + 1 - axis
                    if forwards
                    else 2 * current_diagonal * pitch
                )
                weight = load(weights, edge + axis * pitch + i)
                for b in range(q):
                    message = weight
                    for a in range(max(b - bandwidth, 0), min(b + bandwidth + 1, q)):
                        cavity = load(cavities, (2 * a + axis) * N_LANES) - minimum
                        message = _compute_minimum(
                            cavity + broadcast(pair_costs[b, a]) * weight, message
                        )
                    store(messages, outgoing[axis] + b * pitch, message)
            if forwards:
                energy += _decode_labels(grid, current_diagonal, i, scores)
                store(scores, 0, min_vertical + min_horizontal)
                bound += scores[0].sum()
    return energy, bound


@jit_inline
def _update_previous(previous: Floats32, index: int, value: Vector) -> Vector:
    """Store ``value`` in ``previous`` at ``index``, and return its change."""
    change = value - load(previous, index)
    store(previous, index, value)
    return change


@jit_inline
def _compute_minimum(a: Vector, b: Vector) -> Vector:
    return where_less(a, b, a, b)


@jit_inline
def _decode_labels(grid: SkewedGrid, current_diagonal: int, i: int, scores: Floats32) -> float:
    """Label 16 pixels given their upper and left neighbours' labels; return the added energy."""
    _, costs, weights, _, _, labels, table, bandwidth = grid
    for lane in range(N_LANES):
        for axis in range(2):
            a = int(labels[current_diagonal - 1, i + lane - 1 + axis])
            weight = weights[current_diagonal, axis, i + lane]
            for b in range(max(a - bandwidth, 0), min(a + bandwidth + 1, len(table))):
                scores[b, lane] += weight * (table[a, b] - np.float32(1))
    minimum = broadcast(np.inf)
    argmin_label = broadcast(0.0)
    for b in range(len(table)):
        score = load(scores, b * N_LANES)
        argmin_label = where_less(score, minimum, broadcast(np.float32(b)), argmin_label)
        minimum = _compute_minimum(score, minimum)
    store(labels, current_diagonal * labels.shape[1] + i, argmin_label)
    energy = 0.0
    for row in range(i, i + N_LANES):
        b = int(labels[current_diagonal, row])
        energy += costs[current_diagonal, b, row]
        for axis in range(2):
            energy += (
                weights[current_diagonal, axis, row]
                * table[int(labels[current_diagonal - 1, row - 1 + axis]), b]
            )
    return energy
