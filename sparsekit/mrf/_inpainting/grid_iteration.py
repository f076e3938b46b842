"""Float32 conjugate gradients for the precision matrix of ``thin_plate``, with SIMD.

The grid is padded by one ghost pixel on every side, and the stencil runs on blocks of 16
consecutive pixels that cover the support. The preconditioner is additive multilevel (BPX).
"""

import math
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.simd import N_LANES, broadcast, load, store
from sparsekit._shared.types import Bools, Floats, Floats32, Ints

_RESTRICTION_WEIGHTS = np.array([1, 3, 3, 1], np.float32) / 4
_PIXELS_PER_CALL = 10**7  # Ctrl-C is handled between compiled calls


class Stencil(NamedTuple):
    """The precision matrix and its work arrays. Indices refer to the flat padded grid."""

    block_starts: Ints
    weights: Floats32  # (block, direction, lane)
    offsets: Ints  # for each direction
    unknown: NDArray[np.uint64]
    unknown_lanes: NDArray[np.uint64]  # indices into ``products``
    ghosts: Ints  # rows of (axis, ghost pixel, the border pixel that it mirrors)
    ndim: int
    tension: float
    grid: Floats32  # the input vector; 0 at observed pixels
    fluxes: Floats32  # (direction, pixel)
    products: Floats32  # (block * lane,)


class Hierarchy(NamedTuple):
    """The preconditioner. The unknowns of all levels are numbered consecutively, finest first."""

    children: NDArray[np.uint32]  # (coarse unknown, 4^ndim)
    weights: Floats32  # (4^ndim,)
    inverse_diagonal: Floats32


def make_stencil(
    missing: Bools, support: Ints, weights: Floats32, directions: Ints, tension: float
) -> Stencil:
    """Pack the ``weights`` of the pixels ``support``. Diagonal weights must be 0 on the border."""
    padded_shape = np.add(missing.shape, 2)
    strides = np.cumprod((1, *padded_shape[:0:-1]))[::-1]
    margin = strides.sum()  # the lanes on ghost pixels read beyond the padding
    padded_support = np.full(len(support), margin + strides.sum())
    coordinates = np.unravel_index(support, missing.shape)
    for coordinate, stride in zip(coordinates, strides, strict=True):
        padded_support += stride * coordinate
    ghosts = []
    for axis, coordinate in enumerate(coordinates):
        for index, sign in [(0, -1), (missing.shape[axis] - 1, 1)]:
            border = padded_support[coordinate == index]
            axes = np.full_like(border, axis)
            ghosts.append(np.column_stack([axes, border + sign * strides[axis], border]))
    block_starts, block_weights, lanes = _pack_blocks(padded_support, weights)
    is_unknown = missing.take(support)
    size = padded_shape.prod() + 2 * margin + N_LANES
    return Stencil(
        block_starts=block_starts,
        weights=block_weights,
        offsets=directions[: weights.shape[1]] @ strides,
        unknown=padded_support[is_unknown].view(np.uint64),
        unknown_lanes=lanes[is_unknown].view(np.uint64),
        ghosts=np.concatenate(ghosts),
        ndim=missing.ndim,
        tension=tension,
        grid=np.zeros(size, np.float32),
        fluxes=np.zeros((weights.shape[1], size), np.float32),
        products=np.zeros(len(block_starts) * N_LANES, np.float32),
    )


def make_hierarchy(missing: Bools, tension: float) -> Hierarchy:
    """Coarsen ``missing`` by factors of 2, and estimate the diagonal of Q on each level."""
    ndim = missing.ndim
    tables = [np.empty((0, 4**ndim), np.uint32)]
    counts = [int(np.count_nonzero(missing))]
    diagonals = [2 * ndim * (1 + (1 - tension) * 2 * ndim)]
    while max(missing.shape) > 2:
        stencils = [
            np.clip(np.arange(0, length, 2)[:, None] + np.arange(-1, 3), 0, length - 1)
            for length in missing.shape
        ]
        # A coarse pixel is unknown if all the fine pixels in its stencil are.
        coarse = missing
        for axis, stencil in enumerate(stencils):
            coarse = reduce(np.logical_and, (coarse.take(column, axis) for column in stencil.T))
        coordinates = np.unravel_index(np.flatnonzero(coarse), coarse.shape)
        n_coarse = len(coordinates[0])
        if not n_coarse:
            break
        children = np.zeros((n_coarse, 1), np.int64)
        for length, stencil, coordinate in zip(missing.shape, stencils, coordinates, strict=True):
            children = length * children[:, :, None] + stencil[coordinate][:, None]
            children = children.reshape(n_coarse, -1)
        ranks = np.zeros(missing.size, np.uint32)
        ranks[np.flatnonzero(missing)] = np.arange(sum(counts[:-1]), sum(counts))
        spacing = 2.0 ** len(tables)
        bending = 3 * (1 - tension) / spacing**2
        diagonals.append(ndim * spacing ** (ndim - 2) * (2 * tension + bending))
        tables.append(ranks[children])
        counts.append(n_coarse)
        missing = coarse
    return Hierarchy(
        np.concatenate(tables),
        reduce(np.multiply.outer, [_RESTRICTION_WEIGHTS] * ndim).ravel().astype(np.float32),
        np.repeat(1 / np.array(diagonals), counts).astype(np.float32),
    )


def run_conjugate_gradients(
    stencil: Stencil, hierarchy: Hierarchy, right_side: Floats, rtol: float, max_iter: int
) -> tuple[Floats, int]:
    """Return the approximate solution, and the number of iterations that it took."""
    norm = np.linalg.norm(right_side)
    residual = (right_side / norm).astype(np.float32)
    direction = np.zeros_like(residual)
    solution = np.zeros(len(residual))
    previous_product = np.ones(1)
    batch_size = math.ceil(_PIXELS_PER_CALL / len(residual))
    n_iter = 0
    while n_iter < max_iter:
        max_batch_iter = min(batch_size, max_iter - n_iter)
        n_batch_iter = _run_conjugate_gradient(
            stencil,
            hierarchy,
            solution,
            residual,
            direction,
            previous_product,
            rtol,
            max_batch_iter,
        )
        n_iter += n_batch_iter
        if n_batch_iter < max_batch_iter:
            break
    return norm * solution, n_iter


@jit_compile
def _pack_blocks(support: Ints, weights: Floats32) -> tuple[Ints, Floats32, Ints]:
    """Cover ``support`` greedily by blocks; return their starts, weights, and each pixel's lane."""
    block_starts = np.empty(len(support), np.int64)
    lanes = np.empty(len(support), np.int64)
    block = -1
    for row in range(len(support)):
        if block < 0 or support[row] >= block_starts[block] + N_LANES:
            block += 1
            block_starts[block] = support[row]
        lanes[row] = block * N_LANES + support[row] - block_starts[block]
    block_weights = np.zeros((block + 1, weights.shape[1], N_LANES), np.float32)
    for row in range(len(support)):
        for d in range(weights.shape[1]):
            block_weights[lanes[row] // N_LANES, d, lanes[row] % N_LANES] = weights[row, d]
    return block_starts[: block + 1].copy(), block_weights, lanes


@jit_compile
def _apply_stencil(stencil: Stencil, vector: Floats32, result: Floats32) -> None:
    """Write ``Q_uu vector`` to ``result``."""
    (
        block_starts,
        weights,
        offsets,
        unknown,
        lanes,
        ghosts,
        ndim,
        tension,
        grid,
        fluxes,
        products,
    ) = stencil
    n_directions, size = fluxes.shape
    for row in range(len(unknown)):
        grid[unknown[row]] = vector[row]
    for row in range(len(ghosts)):
        grid[ghosts[row, 1]] = grid[ghosts[row, 2]]
    for block in range(len(block_starts)):
        i = block_starts[block]
        centre = load(grid, i)
        curvature = broadcast(0.0)
        for d in range(n_directions):
            difference = (centre - load(grid, i + offsets[d])) + (
                centre - load(grid, i - offsets[d])
            )
            curvature = curvature + load(weights, (block * n_directions + d) * N_LANES) * difference
        curvature = curvature * broadcast(1.0 - tension)
        for d in range(n_directions):
            flux = load(weights, (block * n_directions + d) * N_LANES) * curvature
            store(fluxes, d * size + i, flux + centre * broadcast(tension if d < ndim else 0.0))
    for row in range(len(ghosts)):
        fluxes[ghosts[row, 0], ghosts[row, 1]] = fluxes[ghosts[row, 0], ghosts[row, 2]]
    for block in range(len(block_starts)):
        total = broadcast(0.0)
        for d in range(n_directions):
            i = d * size + block_starts[block]
            centre = load(fluxes, i)
            total = total + (centre - load(fluxes, i + offsets[d]))
            total = total + (centre - load(fluxes, i - offsets[d]))
        store(products, block * N_LANES, total)
    for row in range(len(lanes)):
        result[row] = products[lanes[row]]


@jit_compile
def _apply_preconditioner(hierarchy: Hierarchy, residual: Floats32, levels: Floats32) -> None:
    """Write the preconditioned ``residual`` to the first entries of ``levels``."""
    children, weights, inverse_diagonal = hierarchy
    n_fine = len(residual)
    for row in range(n_fine):
        levels[row] = residual[row]
    for row in range(len(children)):
        value = np.float32(0)
        for k in range(len(weights)):
            value += weights[k] * levels[children[row, k]]
        levels[n_fine + row] = value
    for row in range(len(levels)):
        levels[row] *= inverse_diagonal[row]
    for row in range(len(children) - 1, -1, -1):
        value = levels[n_fine + row]
        for k in range(len(weights)):
            levels[children[row, k]] += weights[k] * value


@jit_compile
def _run_conjugate_gradient(
    stencil: Stencil,
    hierarchy: Hierarchy,
    solution: Floats,
    residual: Floats32,
    direction: Floats32,
    previous_product: Floats,
    tol: float,
    max_iter: int,
) -> int:
    """Iterate in place until the residual's norm is at most ``tol``; return the iteration count."""
    preconditioned = np.empty_like(hierarchy.inverse_diagonal)
    matrix_product = np.empty_like(residual)
    for n_iter in range(max_iter):
        if _compute_dot_product(residual, residual) <= tol**2:
            return n_iter
        _apply_preconditioner(hierarchy, residual, preconditioned)
        product = _compute_dot_product(residual, preconditioned)
        beta = np.float32(product / previous_product[0])
        previous_product[0] = product
        for row in range(len(direction)):
            direction[row] = preconditioned[row] + beta * direction[row]
        _apply_stencil(stencil, direction, matrix_product)
        step = np.float32(product / _compute_dot_product(direction, matrix_product))
        for row in range(len(direction)):
            solution[row] += np.float64(step) * direction[row]
            residual[row] -= step * matrix_product[row]
    return max_iter


@jit_compile
def _compute_dot_product(a: Floats32, b: Floats32) -> float:
    """Return the dot product over the length of ``a``, accumulated in float64."""
    total = 0.0
    for i in range(len(a)):
        total += float(a[i] * b[i])
    return total
