"""The Frobenius loss ``|y - Wh|^2 / 2`` over observed entries, with an l1 penalty on the codes."""

from typing import Any

import numpy as np
from scipy import sparse

from sparsekit._nmf_core.nnls import TINY
from sparsekit._shared.normalization import replace_zeros_with_one
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_contiguous
from sparsekit.nmf._batch.extrapolation import extrapolate_factor
from sparsekit.nmf._batch.hals import compute_group_grams, run_hals, update_dense_components
from sparsekit.nmf._samples import (
    MISSING_WEIGHT,
    Blocks,
    Samples,
    compute_gram,
    compute_row_norms,
    solve_nnls_rows,
)

_MAX_INNER_SWEEPS = 8
_SWEEP_COST_FACTOR = 6
# BLAS multiplies faster than update_dense_components at a higher rank, or with shorter rows.
_MAX_SINGLE_PASS_RANK = 12
_MIN_SINGLE_PASS_WIDTH = 256


class FrobeniusLoss:
    """Updates of H, (rank, m), and W, (rank, n). The loss is divided by ``|X|^2 / 2``.

    Gram matrices are stacked: one per held-out block, or one per code if X has missing entries.
    """

    extrapolation_floor = 0.0

    def __init__(self, samples: Samples, use_multiplicative: bool, sparseness: float) -> None:
        self.samples = samples
        self.use_multiplicative = use_multiplicative
        self._lam = sparseness * samples.norms if sparseness else None
        self.half_squared_norm = float(samples.norms @ samples.norms) / 2
        m, n = samples.values.shape
        self._blocks = samples.held_out or Blocks(*np.array([[[0, m]], [[0, n]]], np.int64))
        self._transposed_blocks = self._blocks.transpose()
        self._transposed_missing = None if samples.missing is None else samples.missing.T
        self._supports_single_pass = (
            not (use_multiplicative or sparse.issparse(samples.values))
            and samples.missing is None
            and n >= _MIN_SINGLE_PASS_WIDTH * len(self._blocks.columns)
        )
        # joblib passes read-only arrays, for which numba would compile another specialization.
        self._X = as_contiguous(samples.values) if self._supports_single_pass else samples.values

    def update_factors(
        self, H: Floats, W: Floats, W_previous: Floats, momentum: float
    ) -> tuple[Floats, Floats, Floats, float]:
        """Return the updated W, its extrapolation, the updated H for that, and their loss."""
        X = self._X
        rows, columns = self._blocks
        S_hh = self._compute_grams(H, self._transposed_missing, self._transposed_blocks)
        if self._lam is not None:
            # The scale-invariant penalty lam |w_k| h_k acts on W as a ridge term.
            S_hh += np.diag(H @ self._lam / replace_zeros_with_one(compute_row_norms(W)))
        if self._supports_single_pass and len(W) <= _MAX_SINGLE_PASS_RANK:
            W_next, W, B = update_dense_components(
                X, H, W, W_previous, momentum, S_hh, columns, self._count_sweeps(W)
            )
        else:
            W_next = self._update_factor(W, as_contiguous(H @ X), S_hh, columns)
            W = extrapolate_factor(W_next, W_previous, momentum, self.extrapolation_floor)
            B = self.samples.project_onto(W)
        G = self._compute_grams(W, self.samples.missing, self._blocks)
        if self._lam is not None:
            B -= np.outer(compute_row_norms(W), self._lam)
        H = self._update_factor(H, B, G, rows)
        if self.samples.missing is None:
            squared_fit = np.vdot(G, compute_group_grams(H, rows))
        else:
            squared_fit = np.vdot(H, _apply_grams(G, H))
        loss = self.half_squared_norm + float(squared_fit / 2 - np.vdot(H, B))
        return W_next, W, H, loss / (self.half_squared_norm or 1.0)

    def compute_component_norms(self, W: Floats) -> Floats:
        return compute_row_norms(W)

    def _compute_grams(self, factor: Floats, missing: Any, blocks: Blocks) -> Floats:
        """Return the Gram matrices of ``factor``, whose columns are those of ``blocks``."""
        if missing is None:
            grams = compute_group_grams(factor, blocks.columns)
            if self.samples.held_out is None:
                return grams
            return np.asarray(grams.sum(axis=0) - (1 - MISSING_WEIGHT) * grams)
        grams = compute_gram(factor, missing)
        if self.samples.held_out is not None:
            for rows, columns in blocks.list_slices():
                grams[rows] -= (1 - MISSING_WEIGHT) * (factor[:, columns] @ factor[:, columns].T)
        return grams

    def _update_factor(self, factor: Floats, B: Floats, Q: Floats, ranges: Ints) -> Floats:
        if self.use_multiplicative:
            return np.asarray(factor * np.maximum(B, 0) / (_apply_grams(Q, factor) + TINY))
        if self.samples.missing is not None:
            return solve_nnls_rows(Q, B.T.copy(), factor.T.copy()).T.copy()
        return run_hals(factor, B, Q, ranges, self._count_sweeps(factor))

    def _count_sweeps(self, factor: Floats) -> int:
        """Repeat the sweep while that is cheap relative to a product with X (accelerated HALS)."""
        m, n = self.samples.values.shape
        return int(min(1 + m * n // (_SWEEP_COST_FACTOR * factor.size), _MAX_INNER_SWEEPS))


def _apply_grams(Q: Floats, factor: Floats) -> Floats:
    """Multiply the columns of ``factor`` by one shared matrix, or by one matrix each."""
    return np.asarray(Q[0] @ factor if len(Q) == 1 else np.einsum("tkj,jt->kt", Q, factor))
