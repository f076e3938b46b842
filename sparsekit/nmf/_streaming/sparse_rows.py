"""Incremental NMF under squared error, at the cost of each sample's non-zeros.

Where a sample is zero, its update multiplies S_yh by the decay. The optimal W is proportional to
S_yh, so it decays likewise. That common factor is deferred, and only the features at which the
sample is non-zero get a HALS sweep. A sweep of all features follows whenever the non-zeros since
the last one reach ``n_features``, which keeps the amortized cost and resets rounding errors.
"""

import copy
import math
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from sparsekit._nmf_core.nnls import TINY, dot
from sparsekit._nmf_core.online_nmf import OnlineNMF
from sparsekit._nmf_core.online_updates import (
    WEIGHT_SUM,
    OnlineState,
    UpdateOptions,
    compute_forgetting,
    compute_squared_error,
    find_unused_component,
    fit_samples,
    project_sample,
    renormalize_components,
    update_code,
    update_components,
    update_totals,
)
from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.nmf._samples import iterate_csr_batches

_DECAY, _NNZ = range(2)  # indices into ``deferred``, which accumulates between full sweeps
_MIN_DEFERRED_DECAY = 1e-12  # keeps W and S_yh in the float32 range
_MAX_DENSITY = 1 / 16  # for a denser row, a full sweep is faster than gathering its features
_GRAM_RTOL = 1e-6  # the rounding error of a float32 dot product
_SIMD_ALIGNMENT = 32


class SparseOnlineNMF(OnlineNMF):
    """``OnlineNMF`` whose true W and S_yh are the stored ones times a deferred decay."""

    def __init__(self, n_features: int, rank: int, scale: float) -> None:
        super().__init__(n_features, rank, scale)
        self._deferred = np.array([1.0, 0.0])

    def partial_fit(
        self, Y: Any, options: UpdateOptions, use_multiplicative: bool = False
    ) -> tuple[Floats, Floats, int]:
        if (
            isinstance(Y, np.ndarray)
            or not self.scale
            or use_multiplicative
            or options.max_iter > 1
        ):
            if self._deferred[_NNZ]:
                _apply_deferred_decay(self.state, self._deferred)
            return super().partial_fit(Y, options, use_multiplicative)
        codes = np.zeros((Y.shape[0], self.rank))
        errors = np.zeros(Y.shape[0])
        for rows, batch in iterate_csr_batches(Y, self.scale, self.rank**2, self.rank**4):
            _fit_rows(
                self.state, options, self._deferred, batch, Y.shape[1], codes[rows], errors[rows]
            )
        return codes * self.scale, errors * self.scale, int(bool(codes.any() or errors.any()))

    def apply_decay(self) -> Self:
        """Return an equivalent model with no deferred decay: a copy, if there is any."""
        if not self._deferred[_NNZ]:
            return self
        model = copy.deepcopy(self)
        _apply_deferred_decay(model.state, model._deferred)
        return model

    def export_state(self) -> FlatState:
        state = super().export_state()
        return {**state, "deferred": self._deferred} if self._deferred[_NNZ] else state

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = super().from_state(state)
        self._deferred = state.get("deferred", np.array([1.0, 0.0]))
        return self


@jit_compile
def _fit_rows(
    state: OnlineState,
    options: UpdateOptions,
    deferred: Floats,
    Y: tuple[Ints, Ints, Floats],
    n_features: int,
    codes: Floats,
    errors: Floats,
) -> None:
    """Update ``state`` with each CSR row, and fill ``codes`` and the pre-update ``errors``."""
    indptr, indices, data = Y
    n_blocks, _, block_size = state.W.shape
    for t in range(len(codes)):
        features = indices[indptr[t] : indptr[t + 1]]
        values = data[indptr[t] : indptr[t + 1]]
        if features.size < _MAX_DENSITY * n_features and deferred[_NNZ] < n_features:
            errors[t] = _fit_nonzeros(state, options, deferred, features, values, codes[t])
            if errors[t] >= 0.0:
                continue
        _apply_deferred_decay(state, deferred)
        y = np.zeros((1, n_blocks, block_size), np.float32)
        flat_y = y.reshape(-1)
        for i in range(features.size):
            flat_y[features[i]] = values[i]
        fit_samples(state, options, None, y, codes[t : t + 1], errors[t : t + 1])


@jit_compile
def _fit_nonzeros(
    state: OnlineState,
    options: UpdateOptions,
    deferred: Floats,
    features: Ints,
    values: Floats,
    code: Floats,
) -> float:
    """Update the given features and return the error, or return -1 if a full sweep is needed."""
    W, S_yh, S_hh, G, previous_h, l1_penalty, smoothness_penalty, totals = state
    _, rank, block_size = W.shape
    padded_nnz = features.size + -features.size % _SIMD_ALIGNMENT
    y = np.zeros((1, padded_nnz), np.float32)
    offsets = np.empty(features.size, np.uint64)
    for i in range(features.size):
        y[0, i] = values[i]
        block = np.uint32(features[i]) // np.uint32(block_size)
        offsets[i] = features[i] + np.int64(block) * (rank - 1) * block_size
    local_W = _gather_features(W, offsets, padded_nnz, deferred[_DECAY])
    squared_norm, b = project_sample(local_W, y)
    if squared_norm <= TINY:
        return 0.0
    h = previous_h.copy()
    lam = options.sparseness * math.sqrt(squared_norm)
    mu = options.smoothness
    update_code(state, None, b, lam, mu, h)
    squared_error = compute_squared_error(squared_norm, b, G, h)
    forgetting = compute_forgetting(options, features.size)
    old_weight = (1.0 - forgetting) * totals[WEIGHT_SUM]
    if (
        deferred[_DECAY] * old_weight < _MIN_DEFERRED_DECAY * (old_weight + 1.0)
        or find_unused_component(state, h, squared_error, squared_norm) >= 0
    ):
        return -1.0

    eta = update_totals(totals, forgetting, squared_norm, squared_error)
    decay = 1.0 - eta
    complement_G = _subtract_gram(G, local_W)
    for k in range(rank):
        step = h[k] - previous_h[k]
        smoothness_penalty[k] = decay * smoothness_penalty[k] + eta * mu * step * step
        l1_penalty[k] = decay * l1_penalty[k] + eta * lam * h[k]
    local_S_yh = _gather_features(S_yh, offsets, padded_nnz, deferred[_DECAY])
    local_state = OnlineState(
        local_W, local_S_yh, S_hh, G, previous_h, l1_penalty, smoothness_penalty, totals
    )
    update_components(local_state, options, None, y, h, np.zeros(rank), decay)
    deferred[_DECAY] *= decay
    deferred[_NNZ] += features.size
    _scatter_features(W, offsets, local_W, 1.0 / deferred[_DECAY])
    _scatter_features(S_yh, offsets, local_S_yh, 1.0 / deferred[_DECAY])
    for k in range(rank):
        for j in range(rank):
            G[k, j] += decay * decay * complement_G[k, j]
        previous_h[k] = h[k]
        code[k] = h[k] * math.sqrt(G[k, k])
    renormalize_components(state)
    return math.sqrt(squared_error)


@jit_compile
def _subtract_gram(G: Floats, local_W: Floats32) -> Floats:
    """Return the Gram matrix of the features outside ``local_W``."""
    result = np.empty_like(G)
    for k in range(len(G)):
        for j in range(k + 1):
            value = G[k, j] - dot(local_W[0, k], local_W[0, j])
            result[k, j] = result[j, k] = value if value > _GRAM_RTOL * G[k, j] else 0.0
    return result


@jit_compile
def _gather_features(
    blocks: Floats32, offsets: NDArray[np.uint64], size: int, factor: float
) -> Floats32:
    """Return the features at flat ``offsets``, times ``factor``, as one zero-padded block."""
    _, rank, block_size = blocks.shape
    flat = blocks.reshape(-1)
    local = np.zeros((1, rank, size), np.float32)
    for k in range(rank):
        for i in range(offsets.size):
            local[0, k, i] = flat[offsets[i] + np.uint64(k * block_size)] * np.float32(factor)
    return local


@jit_compile
def _scatter_features(
    blocks: Floats32, offsets: NDArray[np.uint64], local: Floats32, factor: float
) -> None:
    _, rank, block_size = blocks.shape
    flat = blocks.reshape(-1)
    for k in range(rank):
        for i in range(offsets.size):
            flat[offsets[i] + np.uint64(k * block_size)] = local[0, k, i] * np.float32(factor)


@jit_compile
def _apply_deferred_decay(state: OnlineState, deferred: Floats) -> None:
    if deferred[_NNZ]:
        decay = np.float32(deferred[_DECAY])
        W = state.W.reshape(-1)
        S_yh = state.S_yh.reshape(-1)
        for i in range(W.size):
            W[i] *= decay
            S_yh[i] *= decay
    deferred[_DECAY] = 1.0
    deferred[_NNZ] = 0.0
