"""Sparse coding with a sparse error: ``min sum |x|^p + sum |e|^q`` subject to ``A x + e = y``."""

from typing import Any, Self

import numpy as np

from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Floats
from sparsekit.lp._recovery.solvers import OVER_RELAXATION
from sparsekit.lp._thresholding import apply_gst, convert_threshold_to_lam

_ATOM_SCALE = 2.0  # ADMM on [2A, I] converges in fewer iterations than on [A, I]
_MAX_FLOAT64_SIZE = 20_000  # above this, matrix products dominate and float32 halves their time
# Initial and final thresholds. Those for the error are in units of the RMS feature, 1/sqrt(m).
_COEFFICIENT_THRESHOLDS = (0.06, 0.00135)
_ERROR_THRESHOLDS = (0.96, 0.064)


class RobustCoder:
    """The ADMM of ``recover`` on ``[A, I]``, vectorized over signals stored as rows."""

    def __init__(self, atoms: Floats) -> None:
        B = _ATOM_SCALE * atoms
        self._dtype: Any = np.float32 if B.size > _MAX_FLOAT64_SIZE else np.float64
        self._atoms = B.astype(self._dtype)
        # Maps a residual in y to the update of x.
        self._ridge = run_interruptibly(lambda: _compute_ridge_matrix(B), B.shape).astype(
            self._dtype
        )

    def encode(self, Y: Floats, p: float, q: float, n_steps: int) -> tuple[Floats, Floats]:
        """Return the coefficients (N, n) and errors (N, m) for the normalized rows of ``Y``."""
        x, x_dual = np.zeros((2, len(Y), len(self._atoms)))
        e, e_dual = np.zeros((2, *Y.shape))
        x_thresholds = np.geomspace(*_COEFFICIENT_THRESHOLDS, n_steps)
        e_thresholds = np.geomspace(*_ERROR_THRESHOLDS, n_steps) / np.sqrt(Y.shape[1])
        for x_threshold, e_threshold in zip(x_thresholds, e_thresholds, strict=True):
            x_minus_dual = (x - x_dual).astype(self._dtype)
            residual = (Y - e + e_dual).astype(self._dtype) - x_minus_dual @ self._atoms
            delta = residual @ self._ridge
            _update_primal_and_dual(x, x_dual, delta, x_threshold, p)
            _update_primal_and_dual(e, e_dual, residual - delta @ self._atoms, e_threshold, q)
        return _ATOM_SCALE * x, e

    def export_state(self) -> FlatState:
        return {"atoms": self._atoms, "ridge": self._ridge}

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self._atoms = state["atoms"]
        self._ridge = state["ridge"]
        self._dtype = self._atoms.dtype
        return self


def _compute_ridge_matrix(B: Floats) -> Floats:
    """Return ``(I + B'B)^-1 B'``, through the smaller of ``B'B`` and ``B B'``."""
    if B.shape[0] < B.shape[1]:
        return _compute_ridge_matrix(B.T).T
    matrix: Floats = np.linalg.inv(np.eye(B.shape[1]) + B.T @ B) @ B.T
    return matrix


def _update_primal_and_dual(
    z: Floats, dual: Floats, delta: np.ndarray, tau: float, p: float
) -> None:
    """Update ``z`` and ``dual`` in place, given the projection's update of ``z - dual``."""
    dual *= 1 - OVER_RELAXATION
    dual += z
    dual += OVER_RELAXATION * delta
    apply_gst(dual.ravel(), convert_threshold_to_lam(tau, p), p, z.ravel())
    dual -= z
