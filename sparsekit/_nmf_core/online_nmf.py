"""Incremental NMF in constant memory, without input validation."""

import math
from typing import Any, Self

import numpy as np
from scipy import sparse

from sparsekit._nmf_core.nnls import BLOCK_SIZE, solve_nnls
from sparsekit._nmf_core.online_updates import (
    MEAN_SQUARED_NORM,
    OnlineState,
    UpdateOptions,
    compute_squared_error,
    fit_samples,
    project_sample,
)
from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.normalization import (
    floor_to_power_of_two,
    normalize_rows,
    replace_zeros_with_one,
)
from sparsekit._shared.types import Floats, Floats32

# The stored names of the fields of OnlineState, in order.
_STATE_KEYS = ("W", "S_yh", "S_hh", "G", "h", "l1_penalty", "smoothness_penalty", "totals")
_SIMD_ALIGNMENT = 32  # the block size is a multiple of this
_MAX_BATCH_VALUES = 2**17  # so that a batch fits in cache
_MAX_BATCH_OPERATIONS = 10**9  # so that KeyboardInterrupt is handled promptly
_MAX_SCALED_VALUE = 1024


class OnlineNMF:
    """The state of incremental NMF, with conversion to and from the blocked layout.

    Samples are divided by ``scale``, so that their products stay in the float32 range.
    """

    def __init__(self, n_features: int, rank: int, scale: float) -> None:
        self.n_features = n_features
        self.scale = scale
        n_blocks = math.ceil(n_features / BLOCK_SIZE)
        block_size = _SIMD_ALIGNMENT * math.ceil(n_features / (_SIMD_ALIGNMENT * n_blocks))
        self._block_shape = (n_blocks, block_size)
        W, S_yh = np.zeros((2, n_blocks, rank, block_size), np.float32)
        S_hh, G = np.zeros((2, rank, rank))
        h, l1_penalty, smoothness_penalty = np.zeros((3, rank))
        self.state = OnlineState(
            W, S_yh, S_hh, G, h, l1_penalty, smoothness_penalty, totals=np.zeros(3)
        )

    @property
    def rank(self) -> int:
        return self.state.h.size

    def partial_fit(
        self, Y: Any, options: UpdateOptions, use_multiplicative: bool = False
    ) -> tuple[Floats, Floats, int]:
        """Fit the rows of Y. Return codes, pre-update errors and the largest iteration count."""
        codes = np.zeros((Y.shape[0], self.rank))
        errors = np.zeros(Y.shape[0])
        n_iter = 0
        if not self.scale:  # every sample so far is zero
            return codes, errors, n_iter
        row_operations = options.max_iter * self.rank**2 * (self.n_features + self.rank**2)
        max_cached_rows = _MAX_BATCH_VALUES // (self.n_features + _SIMD_ALIGNMENT)
        batch_size = max(1, min(max_cached_rows, _MAX_BATCH_OPERATIONS // row_operations))
        for start in range(0, len(codes), batch_size):
            rows = slice(start, start + batch_size)
            batch = self._to_blocks(Y[rows]), codes[rows], errors[rows]
            batch_n_iter = fit_samples(self.state, options, use_multiplicative or None, *batch)
            n_iter = max(n_iter, batch_n_iter)
        return codes * self.scale, errors * self.scale, n_iter

    def encode_sample(self, y: Floats) -> tuple[Floats, float]:
        """Return the code and the error of y, both divided by ``scale``, without updating."""
        G = self.state.G
        h = np.zeros(self.rank)
        squared_norm, b = project_sample(self.state.W, self._to_blocks(y[None])[0])
        solve_nnls(G, b, h)
        return h * G.diagonal() ** 0.5, compute_squared_error(squared_norm, b, G, h) ** 0.5

    def append_component(self, component: Floats) -> None:
        """Increase the rank by one, with a unit-norm ``component`` and zero statistics."""
        W, S_yh, S_hh, G, h, l1_penalty, smoothness_penalty, totals = self.state
        w = self._to_blocks(component[None] * self.scale)[0]
        W = np.concatenate([W, w[:, None]], axis=1)
        S_yh = np.pad(S_yh, [(0, 0), (0, 1), (0, 0)])
        S_hh, G, h, l1_penalty, smoothness_penalty = (
            np.pad(array, (0, 1)) for array in (S_hh, G, h, l1_penalty, smoothness_penalty)
        )
        G[-1] = G[:, -1] = project_sample(W, w)[1]
        self.state = OnlineState(W, S_yh, S_hh, G, h, l1_penalty, smoothness_penalty, totals)

    def compute_components(self) -> Floats:
        return normalize_rows(self._to_rows(self.state.W))

    def compute_objective(self) -> float:
        _, _, S_hh, _, _, l1_penalty, smoothness_penalty, totals = self.state
        W = self._to_rows(self.state.W)
        S_yh = self._to_rows(self.state.S_yh)
        G = W @ W.T
        squared_error = totals[MEAN_SQUARED_NORM] - 2 * np.vdot(W, S_yh) + np.vdot(G, S_hh)
        penalty = l1_penalty @ np.sqrt(G.diagonal()) + smoothness_penalty @ G.diagonal() / 2
        return float(max(squared_error, 0) / 2 + penalty) * self.scale * self.scale

    def compute_kkt_residual(self) -> float:
        _, _, S_hh, G, _, l1_penalty, smoothness_penalty, _ = self.state
        W = self._to_rows(self.state.W)
        S_yh = self._to_rows(self.state.S_yh)
        norms = np.sqrt(G.diagonal())
        Q = S_hh + np.diag(smoothness_penalty + l1_penalty / replace_zeros_with_one(norms))
        violation = np.minimum(W * Q.diagonal()[:, None], Q @ W - S_yh)
        # Weighting by the norms gives the value for unit-norm components.
        violation_norm = np.linalg.norm(norms[:, None] * violation)
        return float(violation_norm / (np.linalg.norm(norms[:, None] * S_yh) or 1.0))

    def rescale_for_peak(self, peak: float) -> None:
        """Increase ``scale`` if values up to ``peak`` need it. It is 0 until ``peak > 0``."""
        if peak <= _MAX_SCALED_VALUE * self.scale:
            return
        scale = floor_to_power_of_two(peak)
        ratio = self.scale / scale
        self.scale = scale
        _, S_yh, S_hh, _, h, l1_penalty, smoothness_penalty, totals = self.state
        h *= ratio
        for second_moment in (
            S_yh,
            S_hh,
            l1_penalty,
            smoothness_penalty,
            totals[MEAN_SQUARED_NORM:],
        ):
            second_moment *= ratio * ratio

    def _to_blocks(self, Y: Any) -> Floats32:
        Y = Y.toarray() if sparse.issparse(Y) else Y
        padded = np.zeros((len(Y), self._block_shape[0] * self._block_shape[1]), np.float32)
        np.multiply(Y, np.float64(1 / self.scale), out=padded[:, : self.n_features])
        return padded.reshape(len(Y), *self._block_shape)

    def _to_rows(self, blocks: Floats32) -> Floats:
        rows = blocks.transpose(1, 0, 2).reshape(self.rank, -1)
        return rows[:, : self.n_features].astype(np.float64)

    def export_state(self) -> FlatState:
        return {
            "n_features": self.n_features,
            "scale": self.scale,
            **dict(zip(_STATE_KEYS, self.state, strict=True)),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.n_features = state["n_features"]
        self.scale = state["scale"]
        self.state = OnlineState(*(state[key] for key in _STATE_KEYS))
        self._block_shape = (self.state.W.shape[0], self.state.W.shape[2])
        return self
