"""MAP inference on a grid by TRW-S, with a lower bound on the energy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.iteration import copy_signature, run_until_converged
from sparsekit._shared.simd import N_LANES
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_number, require_memory
from sparsekit.mrf._kernels.min_sum import SkewedGrid, run_min_sum_pass
from sparsekit.mrf._priors.pairwise import Prior, make_state_table
from sparsekit.mrf._propagation.model import (
    INFEASIBLE_MESSAGE,
    Weights,
    as_log_potentials,
    as_weights,
)

_MOMENTUM = 0.8  # set to 0 for one iteration whenever the lower bound does not increase
_WORK_PER_CALL = 1e8  # pixels times state pairs per compiled call; Ctrl-C is handled between calls
_MAX_COST = 1e30  # a finite float32 substitute for a forbidden state's cost


@dataclass(frozen=True)
class Labelling:
    """The best labelling found so far, with a lower bound on the minimum energy.

    Attributes
    ----------
    labels : integer array (H, W)
    n_iter, converged : int, bool
    history : array (n_iter, 2) of ``energy`` and ``lower_bound``
    energy : float
        ``-sum_i log_unary[i, x_i] + sum_ij weight_ij V(x_i, x_j)``. V is ``-ln psi`` minus its
        minimum, so under ``Potts(K)`` equal neighbours cost 0 and unequal ones K.
    lower_bound : float
        No labelling has a lower energy, up to single-precision rounding.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> result = grid_map([[[0, -3], [-3, 0]]], Potts(1.0))
    >>> result.energy, result.lower_bound
    (1.0, 1.0)
    """

    labels: Ints
    n_iter: int
    converged: bool
    history: Floats
    energy: float
    lower_bound: float


def grid_map(
    log_unary: ArrayLike,
    prior: Prior,
    *,
    weights: Weights | None = None,
    max_iter: int = 100,
    tol: float = 0.01,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Labelling:
    """Find the MAP (minimum-energy) labelling of a 4-connected grid by TRW-S with momentum.

    TRW-S is sequential tree-reweighted min-sum. Each pixel's belief is split between its row and
    its column; the sum of those chains' minimum energies is a lower bound. Momentum on the
    messages, which the paper does not have, saves about two thirds of the iterations.
    A message costs q under ``Potts``, ``q T`` under a prior truncated at a label difference of T,
    and q^2 at worst.

    Parameters
    ----------
    log_unary : array (H, W, q)
        The negative cost of each state. ``-inf`` forbids a state.
    prior : Prior
        The states have the values 0 to q - 1. It must not forbid a pair.
    weights : pair of arrays (H, W - 1) and (H - 1, W), optional
        The non-negative factor of the pairwise energy on each horizontal and vertical edge.
    max_iter : int
        The maximum number of iterations, each a backward and a forward pass.
    tol : float
        Stop once ``energy - lower_bound`` is at most this fraction of the energy, measured from
        the sum of each pixel's minimum cost.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        Bytes; the call needs about ``20 H W q`` in addition to its input.

    Returns
    -------
    Labelling
        The labels, their energy and the bound.

    References
    ----------
    Kolmogorov, IEEE TPAMI 28(10), 2006. Taught in lesson 05b.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> costs = np.array([[[0, 2], [1, 0], [0, 2], [4, 0]]])
    >>> grid_map(-costs, Potts(1.0)).labels
    array([[0, 0, 0, 1]])
    """
    steps = _start_trws(log_unary, prior, weights, max_iter, tol, max_memory)
    hint = "raise max_iter, or tol if the lower bound has stopped rising"
    return run_until_converged(steps, "min-sum", hint=hint, progress=progress)


@copy_signature(grid_map)
def grid_map_steps(**arguments: Any) -> Iterator[Labelling]:
    """Run ``grid_map``, and yield every iteration. Reaching ``max_iter`` gives no warning.

    Parameters
    ----------
    log_unary, prior, weights, max_iter, tol, max_memory
        As for ``grid_map``.

    Returns
    -------
    iterator of Labelling
        The best labels so far.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> next(grid_map_steps(np.eye(2)[None], Potts(0.5))).labels
    array([[0, 1]])
    """
    return _start_trws(**arguments)


def _start_trws(
    log_unary: ArrayLike,
    prior: Prior,
    weights: Weights | None,
    max_iter: int,
    tol: float,
    max_memory: float,
) -> Iterator[Labelling]:
    """Validate the arguments, and return the iterator of TRW-S steps."""
    unary = as_log_potentials(log_unary, "log_unary", ndim=3)
    height, width, q = unary.shape
    max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", 0)
    n_bytes = 4.0 * (height + 3 * N_LANES) * (width + N_LANES) * (5 * q + 16) + 64 * q * q
    require_memory(n_bytes, max_memory, "use fewer states or a smaller image")
    log_table = make_state_table(prior, q)
    if n_forbidden := np.count_nonzero(~np.isfinite(log_table)):
        raise ValueError(
            f"prior must not forbid a pair of states in grid_map; got {n_forbidden} infinite "
            "log-potentials. Use a large finite cost"
        )
    grid, offset, scale = _make_skewed_grid(unary, log_table, as_weights(weights, height, width))
    return _iterate_trws(grid, offset, scale, max_iter, tol)


def _make_skewed_grid(
    unary: Floats, log_table: Floats, weights: tuple[Floats, Floats]
) -> tuple[SkewedGrid, float, float]:
    """Return the normalized model, and the offset and scale that restore its energies."""
    height, width, q = unary.shape
    horizontal, vertical = (np.ptp(log_table) * part for part in weights)
    table = ((log_table.max() - log_table) / (np.ptp(log_table) or 1)).astype(np.float32, "C")
    scale = float(max(horizontal.max(initial=0), vertical.max(initial=0))) or 1.0
    maxima = reduce(np.maximum, np.moveaxis(unary, 2, 0))  # faster than a max along a short axis
    offset = -float(maxima.sum())
    if offset == math.inf:
        raise ValueError(INFEASIBLE_MESSAGE)
    period = width + N_LANES
    pitch = N_LANES * (height // N_LANES + 2 | 1)
    grid = SkewedGrid(
        height=height,
        costs=allocate_aligned((period, q, pitch), 0, np.float32),
        weights=allocate_aligned((period, 2, pitch), 0, np.float32),
        messages=allocate_aligned((period, 2, q, pitch), 0, np.float32),
        previous=allocate_aligned((period, 2, q, pitch), 0, np.float32),
        labels=allocate_aligned((period, pitch), 0, np.float32),
        table=table,
        bandwidth=int(np.abs(np.subtract(*np.nonzero(table < 1))).max()),
    )
    diagonal, row = _compute_skewed_indices(height, width)
    for band in np.array_split(np.arange(height), 1 + height // N_LANES):  # for cache locality
        costs = (maxima[band, :, None] - unary[band]) / scale
        grid.costs[diagonal[band], :, row[band]] = np.minimum(costs, _MAX_COST)
    grid.weights[diagonal[1:], 0, row[1:]] = vertical / scale
    grid.weights[diagonal[:, 1:], 1, row] = horizontal / scale
    return grid, offset, scale


def _compute_skewed_indices(height: int, width: int) -> tuple[Ints, Ints]:
    """Return each pixel's index on the first and last axes of a ``SkewedGrid``."""
    row, column = np.ogrid[:height, :width]
    return (row + column) % (width + N_LANES), row


def _iterate_trws(
    grid: SkewedGrid, offset: float, scale: float, max_iter: int, tol: float
) -> Iterator[Labelling]:
    period, q, _ = grid.costs.shape
    width = period - N_LANES
    pixel_indices = _compute_skewed_indices(grid.height, width)
    diagonals = np.arange(grid.height + width - 1)
    n_chunks = 1 + int(grid.height * width * q * (1 + grid.bandwidth) / _WORK_PER_CALL)
    best_energy = math.inf
    best_bound = 0.0
    momentum = 0.0
    history = []
    for n_iter in range(1, max_iter + 1):
        for forwards, order in [(False, diagonals[::-1].copy()), (True, diagonals)]:
            chunks = np.array_split(order, n_chunks)
            terms = [run_min_sum_pass(grid, chunk, forwards, momentum) for chunk in chunks]
        energy, bound = np.sum(terms, axis=0).tolist()
        momentum = _MOMENTUM if n_iter > 1 and bound > best_bound else 0.0
        best_bound = max(bound, best_bound)
        if energy <= best_energy:
            best_energy = energy
            labels = grid.labels[pixel_indices].astype(np.int64)
        history.append(
            (offset + scale * best_energy, offset + scale * min(best_bound, best_energy))
        )
        converged = best_energy - best_bound <= tol * best_energy
        yield Labelling(labels, n_iter, converged, np.array(history), *history[-1])
        if converged:
            return
