"""Greedy solvers: matching pursuit (MP) and orthogonal matching pursuit (OMP).

They process a block of signals, stored as rows, so that one matrix product correlates all of them.
"""

import math
from collections.abc import Iterator

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Ints, Numbers
from sparsekit.lp._coding.problem import Iterate, Iterates, Problem
from sparsekit.lp._complex import view_as_real
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._thresholding import compute_jump_and_shrinkage

_MIN_RELATIVE_CORRELATION = 1e-13  # relative to |y|; a smaller correlation is rounding error


def iterate_pursuit(problem: Problem, orthogonal: bool) -> Iterates:
    """Select atoms for one signal until no correlation exceeds its threshold."""
    A, y, p = problem.A, problem.y, problem.p
    norms = problem.dictionary.column_norms
    thresholds = sum(compute_jump_and_shrinkage(problem.lam, p)) * norms ** (-p / (2 - p))
    thresholds = np.maximum(
        thresholds * problem.penalty.threshold_scales, problem.tol * np.linalg.norm(y)
    )
    X = problem.x0[None].copy()
    residuals = (y - A @ problem.x0)[None]
    max_selections = min(A.shape) if orthogonal else None
    for is_final in iterate_block_pursuit(
        problem.dictionary, y[None], X, residuals, thresholds, orthogonal, max_selections
    ):
        yield Iterate(X[0].copy(), is_final, residuals[0])


def iterate_block_pursuit(
    dictionary: Dictionary,
    Y: Numbers,
    X: Numbers,
    residuals: Numbers,
    thresholds: Floats,
    orthogonal: bool,
    max_selections: int | None,
) -> Iterator[bool]:
    """Update ``X`` and ``residuals`` in place; after each selection, yield whether it was the last.

    MP updates only the selected atom's coefficient. OMP refits the support by least squares.
    A complex atom a is embedded as two real atoms, a and ``i a``, which are selected together.
    """
    A = dictionary.A
    inverse_norms = 1 / dictionary.column_norms
    min_scores = _MIN_RELATIVE_CORRELATION * np.sqrt(np.vecdot(Y, Y).real)
    n_parts = 2 if dictionary.is_complex else 1
    rank = n_parts * (max_selections or 0) if orthogonal else 0
    Q = np.empty((len(Y), rank, n_parts * len(A)))
    W = np.zeros((len(Y), rank, rank))
    supports = np.empty((len(Y), rank), np.int64)
    selected = np.empty(len(Y), np.int64)
    real_X = X.view(np.float64)
    real_residuals = residuals.view(np.float64)

    def add_atoms(atoms: Floats, indices: Ints, row: int) -> None:
        if orthogonal:
            _update_least_squares(atoms, indices, Q, W, supports, row, real_X, real_residuals)
        else:
            _update_coefficients(atoms, indices, real_X, real_residuals)

    k = 0
    while k != max_selections:
        correlations = np.abs(residuals.conj() @ A) if dictionary.is_complex else residuals @ A
        if not _select_atoms(correlations, inverse_norms, thresholds, min_scores, selected):
            break
        if k:
            yield False
        atoms = np.ascontiguousarray(A.T[selected])
        if dictionary.is_complex:
            add_atoms(view_as_real(atoms), 2 * selected, 2 * k)
            add_atoms(view_as_real(1j * atoms), 2 * selected + 1, 2 * k + 1)
        else:
            add_atoms(atoms, selected, k)
        k += 1
    yield True


@jit_compile
def _select_atoms(
    correlations: Floats,
    inverse_norms: Floats,
    thresholds: Floats,
    min_scores: Floats,
    selected: Ints,
) -> bool:
    """Select each signal's best atom above its threshold, or -1; return whether any has one."""
    has_selection = False
    scores = np.empty(inverse_norms.size, np.int64)
    for signal in range(selected.size):
        # Non-negative floats sort like their bit patterns, and an integer maximum is vectorized.
        max_bits = 0
        for j in range(scores.size):
            score = abs(correlations[signal, j]) * inverse_norms[j]
            scores[j] = np.float64(score if score > thresholds[j] else 0.0).view(np.int64)
            max_bits = max(max_bits, scores[j])
        best_index = scores.size
        for j in range(scores.size):
            best_index = min(best_index, j if scores[j] == max_bits else scores.size)
        is_selected = np.int64(max_bits).view(np.float64) > min_scores[signal]
        selected[signal] = best_index if is_selected else -1
        has_selection |= is_selected
    return has_selection


@jit_compile
def _update_coefficients(atoms: Floats, selected: Ints, X: Floats, residuals: Floats) -> None:
    """Minimise each signal's residual over the coefficient of its selected atom, in place."""
    for signal, atom in enumerate(atoms):
        if selected[signal] >= 0:
            delta = _compute_dot(atom, residuals[signal]) / _compute_dot(atom, atom)
            X[signal, selected[signal]] += delta
            for i in range(atom.size):
                residuals[signal, i] -= delta * atom[i]


@jit_compile
def _update_least_squares(
    atoms: Floats,
    selected: Ints,
    bases: Floats,
    expansions: Floats,
    supports: Ints,
    k: int,
    X: Floats,
    residuals: Floats,
) -> None:
    """Orthonormalize each signal's atom into ``Q[k]``, and update ``X`` and ``residuals`` in place.

    By Gram-Schmidt the rows of Q are orthonormal, and row i of W expands ``Q[i]`` in the atoms.
    """
    for signal in range(len(X)):
        if selected[signal] < 0:
            continue
        Q = bases[signal]
        W = expansions[signal]
        supports[signal, k] = selected[signal]
        for j in range(Q.shape[1]):
            Q[k, j] = atoms[signal, j]
        W[k, k] = 1
        squared_norm = _compute_dot(Q[k], Q[k])
        for _ in range(2):
            for i in range(k):
                projection = _remove_projection(Q[i], Q[k])
                for j in range(i + 1):
                    W[k, j] -= projection * W[i, j]
            previous_squared_norm = squared_norm
            squared_norm = _compute_dot(Q[k], Q[k])
            if squared_norm > previous_squared_norm / 2:  # no cancellation: one pass is accurate
                break
        scale = 1 / math.sqrt(squared_norm)
        for j in range(Q.shape[1]):
            Q[k, j] *= scale
        coefficient = _remove_projection(Q[k], residuals[signal])
        for j in range(k + 1):
            W[k, j] *= scale
            X[signal, supports[signal, j]] += coefficient * W[k, j]


@jit_inline
def _compute_dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for i in range(first.size):
        total += first[i] * second[i]
    return total


@jit_inline
def _remove_projection(direction: Floats, vector: Floats) -> float:
    """Subtract from ``vector`` its component along the unit ``direction``, and return it."""
    projection = _compute_dot(direction, vector)
    for i in range(vector.size):
        vector[i] -= projection * direction[i]
    return projection
