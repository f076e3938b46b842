"""Sum-product messages on a grid, a whole row of pixels at a time.

Arrays are laid out as (row, ..., label, column), so the innermost loops vectorize along a row. The
pairwise potential is scaled to a minimum of 1. Every message then lies between the potential's
minimum and maximum, and needs no normalization.
"""

import math

import numpy as np

from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.simd import N_LANES
from sparsekit._shared.types import Floats
from sparsekit.mrf._kernels.beliefs import contract_cavities, fill_beliefs
from sparsekit.mrf._kernels.potts_sweep import run_potts_sweep
from sparsekit.mrf._kernels.table_sweep import run_table_sweep
from sparsekit.mrf._kernels.unary import subtract_maxima, transpose_log_unary
from sparsekit.mrf._propagation.model import INFEASIBLE_MESSAGE, Reals

# The widest range of ln psi for which the product of four messages fits each precision.
FLOAT32_LOG_RANGE = 16.0
FLOAT64_LOG_RANGE = 140.0
_FLOAT32_MIN_TOL = 1e-5  # below this, a float32 residual is rounding noise
_WORK_PER_CALL = 1e10  # multiplications per compiled call; Ctrl-C is handled between calls


def select_dtype(log_table: Floats, max_weight: float | None, tol: float) -> type | None:
    """Return the dtype in which ``GridMessages`` can solve the model, or None."""
    log_range = np.ptp(log_table) if np.isfinite(log_table).all() else np.inf
    if max_weight is not None:
        if log_range == np.inf or not _is_potts(log_table):
            return None  # only the Potts sweep supports weights
        log_range *= max_weight
    if log_range <= FLOAT32_LOG_RANGE and not 0 < tol < _FLOAT32_MIN_TOL:
        return np.float32
    return np.float64 if log_range <= FLOAT64_LOG_RANGE and max_weight is None else None


def _is_potts(log_table: Floats) -> bool:
    """Return whether ``log_table`` is a constant plus a non-negative multiple of the identity."""
    return bool((log_table - log_table.min() == np.ptp(log_table) * np.eye(len(log_table))).all())


class GridMessages:
    """The messages of one grid. ``phi`` and the prior may change between sweeps, as in EM."""

    def __init__(self, height: int, width: int, q: int, dtype: type = np.float32) -> None:
        self._phi_buffer: Reals = np.zeros(height * q * width + N_LANES, dtype)
        self.phi = self._phi_buffer[:-N_LANES].reshape(height, q, width)
        # A row pitch of an odd number of cache lines avoids conflict misses.
        pitch = N_LANES * (math.ceil(width / N_LANES) + 1 | 1)
        self.messages: Reals = allocate_aligned((height, 4, q, pitch), 1, dtype)
        # e^K - 1 on the edge above each pixel, and on the edge to its left.
        self.potts_gains = allocate_aligned((height + 1, 2, pitch), 0, np.float32)
        self._rows = np.arange(height)
        self.log_offset = 0.0

    @staticmethod
    def estimate_bytes(n_pixels: int, q: int, dtype: type = np.float32) -> float:
        return np.dtype(dtype).itemsize * n_pixels * (6 * q + 8)

    def set_log_unary(self, log_unary: Floats) -> None:
        """Set the unary potentials from ``ln phi``, of shape (H, W, q)."""
        self.log_offset = transpose_log_unary(log_unary, self.phi)
        if self.log_offset == -math.inf:
            raise ValueError(INFEASIBLE_MESSAGE)
        self.exponentiate_unary()

    def exponentiate_unary(self) -> Reals:
        """Convert ``self.phi`` from logarithms to a maximum of 1, and return the log-maxima."""
        max_log_range = FLOAT32_LOG_RANGE if self.phi.itemsize == 4 else FLOAT64_LOG_RANGE
        # Clamp to avoid slow subnormals; below the cutoff, a state's belief is negligible.
        maxima = subtract_maxima(self.phi, self.phi.dtype.type(-5 * max_log_range))
        np.exp(self.phi, out=self.phi)
        return maxima

    def set_prior(
        self, log_table: Floats, horizontal: Floats | float = 1, vertical: Floats | float = 1
    ) -> None:
        """Set ``ln psi`` (q, q). Potts messages cost O(q), not O(q^2), and allow edge weights."""
        width = self.phi.shape[2]
        self._use_potts_sweep = _is_potts(log_table) and self.phi.itemsize == 4
        self.potts_gains[:] = 0
        self.table = np.exp(np.minimum(log_table - log_table.min(), FLOAT64_LOG_RANGE))
        if self._use_potts_sweep:
            self.potts_gains[1:-1, 0, :width] = np.expm1(np.ptp(log_table) * vertical)
            self.potts_gains[:-1, 1, 1:width] = np.expm1(np.ptp(log_table) * horizontal)

    def sweep(self, damping: float = 0.0, parallel: bool = False) -> float:
        """Update every message, alternating the row order; return the largest relative change."""
        incoming = self.messages.copy() if parallel else self.messages
        height, q, width = self.phi.shape
        tables = np.array([self.table, self.table.T], self.phi.dtype)
        weights = np.array([damping, 1 - damping], self.phi.dtype)
        residual = 0.0
        n_chunks = min(1 + int(self.messages.size * q / _WORK_PER_CALL), height)
        for rows in np.array_split(self._rows, n_chunks):
            if self._use_potts_sweep:
                change = run_potts_sweep(
                    rows,
                    width,
                    self._phi_buffer,
                    incoming,
                    self.messages,
                    self.potts_gains,
                    damping,
                )
            else:
                change = run_table_sweep(rows, self.phi, incoming, self.messages, tables, weights)
            residual = max(residual, change)
        self._rows = self._rows[::-1].copy()
        return residual

    def compute_beliefs(self) -> tuple[Reals, Reals]:
        """Return the beliefs (H, q, W) and their normalizers (H, W)."""
        beliefs = np.empty_like(self.phi)
        normalizers = np.zeros_like(self.phi[:, 0])
        fill_beliefs(self.phi, self.messages, beliefs, normalizers)
        return beliefs, normalizers

    def contract_edges(self, beliefs: Reals, table: Floats | None = None) -> Reals:
        """Return ``c_i table c_j`` for the vertical, then horizontal edges; by default with psi."""
        potts_gains = self.potts_gains if table is None else np.zeros_like(self.potts_gains)
        if table is None:
            table = np.ones_like(self.table) if self._use_potts_sweep else self.table
        arrays = beliefs, self.messages, table.astype(beliefs.dtype), potts_gains
        return np.concatenate([contract_cavities(axis, *arrays) for axis in (0, 1)], axis=None)

    def compute_marginals(self) -> tuple[Floats, float]:
        """Return the beliefs (H, W, q), and Bethe's ``ln Z`` for a psi whose minimum is 1."""
        beliefs, normalizers = self.compute_beliefs()
        node_terms = np.log(normalizers).sum(dtype=float)
        edge_terms = np.log(self.contract_edges(beliefs)).sum(dtype=float)
        marginals = np.ascontiguousarray(beliefs.transpose(0, 2, 1), dtype=np.float64)
        return marginals, float(node_terms + edge_terms + self.log_offset)
