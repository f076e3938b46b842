"""The Kullback-Leibler divergence ``sum y ln(y / Wh) - y + Wh``, the loss for counts.

Zero entries contribute only Wh, whose total is ``sum(w_k) h_k``, so the loops cover the non-zeros.
"""

import numpy as np
from scipy import sparse

from sparsekit._nmf_core.nnls import TINY, dot
from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.nmf._batch.extrapolation import extrapolate_factor
from sparsekit.nmf._kl_codes import (
    RowBuffers,
    allocate_row_buffers,
    compute_ratios,
    sum_log_ratios,
    update_kl_code,
)
from sparsekit.nmf._samples import MISSING_WEIGHT, Blocks, Samples, get_csr_arrays
from sparsekit.nmf._simd import N_LANES, pad_to_lanes

_ENCODE_MAX_ITER = 1000
_ENCODE_TOL = 1e-4
_MAX_BATCH_OPERATIONS = 10**6  # non-zeros times rank, so that KeyboardInterrupt is handled promptly
_ACCELERATED_INNER_STEPS = 4  # later steps find the row's features in cache


class KLDivergenceLoss:
    """Multiplicative updates of H, (rank, m), and W, (rank, n). The loss is divided by sum(X)."""

    extrapolation_floor = 0.5  # positive, since multiplicative updates cannot change a zero

    def __init__(self, samples: Samples, use_multiplicative: bool) -> None:
        self.samples = samples
        self.use_multiplicative = use_multiplicative
        self._n_steps = 1 if use_multiplicative else _ACCELERATED_INNER_STEPS
        rows = sparse.csr_array(samples.values)
        missing = samples.missing
        held_out = samples.held_out
        self._rows = _CountRows(rows, missing, held_out)
        self._columns = _CountRows(
            rows.T.tocsr(),
            None if missing is None else missing.T,
            None if held_out is None else held_out.transpose(),
        )
        self._total_count = float(rows.data.sum())

    def update_factors(
        self, H: Floats, W: Floats, W_previous: Floats, momentum: float
    ) -> tuple[Floats, Floats, Floats, float]:
        """Return the updated W, its extrapolation, the updated H for that, and their loss."""
        W_next = self._columns.update_codes(W, H, self._n_steps)[0]
        W = extrapolate_factor(W_next, W_previous, momentum, self.extrapolation_floor)
        H, divergence = self._rows.update_codes(H, W, self._n_steps, needs_loss=True)
        return W_next, W, H, divergence / (self._total_count or 1.0)

    def compute_component_norms(self, W: Floats) -> Floats:
        return np.asarray(W.sum(axis=1))


def encode_counts(samples: Samples, components: Floats) -> Floats:
    """Return the optimal codes, (m, rank), for ``components`` whose rows sum to 1."""
    rows = sparse.csr_array(samples.values)
    rank = len(components)
    initial_codes = np.tile(rows.sum(axis=1) / rank, (rank, 1))
    counts = _CountRows(rows, samples.missing, None)
    H = counts.update_codes(initial_codes, components, _ENCODE_MAX_ITER, _ENCODE_TOL)[0]
    return np.asarray(H.T * samples.scale)


class _CountRows:
    """The rows of a count matrix. The codes of the transposed matrix are the components."""

    def __init__(
        self, Y: sparse.csr_array, missing: sparse.sparray, held_out: Blocks | None
    ) -> None:
        self._arrays = get_csr_arrays(Y)
        self._missing = missing
        self._groups = None if held_out is None else held_out.make_indicators()

    def update_codes(
        self, H: Floats, W: Floats, n_steps: int, tol: float = 0.0, *, needs_loss: bool = False
    ) -> tuple[Floats, float]:
        """Return H after up to ``n_steps`` updates, and the divergence if ``needs_loss``."""
        indptr, features, counts = self._arrays
        rank, n_rows = H.shape
        H_T = _transpose_and_pad(H)
        W_T = _transpose_and_pad(W)
        sums = self._sum_observed(W_T)
        buffers = allocate_row_buffers(indptr, rank)
        divergence = 0.0
        batch_size = 1 + n_rows * _MAX_BATCH_OPERATIONS // (1 + counts.size * rank)
        for start in range(0, n_rows, batch_size):
            rows = slice(start, start + batch_size)
            Y = indptr[rows.start : rows.stop + 1], features, counts
            row_sums = sums if len(sums) == 1 else sums[rows]
            divergence += _update_rows(
                Y, buffers, W_T, row_sums, H_T[rows], n_steps, tol, needs_loss
            )
        return H_T[:, :rank].T.copy(), divergence

    def _sum_observed(self, W_T: Floats) -> Floats:
        """Sum the components over each row's observed features; one row if all are observed."""
        sums = np.ones((1, len(W_T))) @ W_T
        if self._groups is not None:
            row_groups, column_groups = self._groups
            sums = row_groups.T @ (sums - (1 - MISSING_WEIGHT) * (column_groups @ W_T))
        if self._missing is not None:
            sums = sums - (1 - MISSING_WEIGHT) * (self._missing @ W_T)
        return sums


def _transpose_and_pad(factor: Floats) -> Floats:
    padded = allocate_aligned((factor.shape[1], pad_to_lanes(len(factor))), 0.0, np.float64)
    padded[:, : len(factor)] = factor.T
    return padded


@jit_compile
def _update_rows(
    Y: tuple[Ints, Ints, Floats],
    row: RowBuffers,
    W_T: Floats,
    component_sums: Floats,
    H_T: Floats,
    n_steps: int,
    tol: float,
    needs_loss: bool,
) -> float:
    """Update each row of H_T in place. Return the divergence if ``needs_loss``, or else 0."""
    indptr, features, counts = Y
    padded_rank = H_T.shape[1]
    inverse_sums = np.empty(padded_rank)
    divergence = 0.0
    for t in range(len(H_T)):
        h = H_T[t]
        start = indptr[t]
        nnz = indptr[t + 1] - start
        for i in range(nnz):
            row.y[i] = counts[np.uint64(start + i)]
            row.offsets[i] = features[np.uint64(start + i)] * padded_rank
        for i in range(nnz, nnz + -nnz % N_LANES):
            row.y[i] = 0.0
        sums = component_sums[min(t, len(component_sums) - 1)]
        for k in range(padded_rank):
            inverse_sums[k] = 1.0 / (sums[k] + TINY)
        update_kl_code(row, nnz, W_T, inverse_sums, h, n_steps, tol)
        if needs_loss:
            compute_ratios(row, nnz, W_T, h)
            divergence += sum_log_ratios(row, nnz) + dot(sums, h)
    return divergence
