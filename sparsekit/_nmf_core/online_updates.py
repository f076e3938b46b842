"""Compiled updates of incremental NMF, in the notation of lesson 10.

Features are split into cache-sized blocks: W and S_yh have shape (n_blocks, rank, block_size) and a
sample y has shape (n_blocks, block_size). The rows of W are the components.
"""

import math
from typing import Literal, NamedTuple

import numpy as np

from sparsekit._nmf_core.nnls import (
    TINY,
    apply_hals_sweep,
    apply_multiplicative_update,
    dot,
    solve_nnls,
)
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32

# None instead of False, so that numba prunes the unused branch at compile time.
type StaticFlag = Literal[True] | None
WEIGHT_SUM, MEAN_SQUARED_NORM, MEAN_SQUARED_ERROR = range(3)  # indices into OnlineState.totals
_UNUSED_FRACTION = 1e-3  # of the mean squared error; a component with less energy is reinitialized
_EXACT_FIT_RTOL = 1e-6  # squared error over |y|^2 below which nothing is reinitialized
_MAX_SQUARED_NORM = 4.0  # a component is renormalized outside (1 / 4, 4)
_RELATIVE_CODE_FLOOR = 1e-2
_RELATIVE_COMPONENT_FLOOR = 1e-3


class OnlineState(NamedTuple):
    """The components and the sufficient statistics. Means are exponentially weighted."""

    W: Floats32
    S_yh: Floats32  # mean of h y'
    S_hh: Floats  # mean of h h'
    G: Floats  # Gram matrix W W'
    h: Floats  # code of the previous sample
    l1_penalty: Floats  # mean of lam h, multiplied by |w_k| in the objective
    smoothness_penalty: Floats  # mean of mu (h - previous h)^2, multiplied by |w_k|^2 / 2
    totals: Floats


class UpdateOptions(NamedTuple):
    """Hyperparameters of the online update."""

    forgetting: float
    sparseness: float = 0.0
    smoothness: float = 0.0
    max_iter: int = 1
    tol: float = 0.0
    max_active: int = 2**31  # update only this many components, those with the largest codes
    reinitialize_unused: bool = True
    full_nnz: int = 0  # below this non-zero count, forgetting is scaled by nnz / full_nnz


@jit_compile
def fit_samples(
    state: OnlineState,
    options: UpdateOptions,
    use_multiplicative: StaticFlag,
    Y: Floats32,
    codes: Floats,
    errors: Floats,
) -> int:
    """Update ``state`` with each sample, and fill ``codes`` and the pre-update ``errors``.

    Return the largest iteration count of any sample.
    """
    W, _, _, G, previous_h, l1_penalty, smoothness_penalty, totals = state
    rank = previous_h.size
    n_iter = 0
    for t in range(len(Y)):
        y = Y[t]
        squared_norm, b = project_sample(W, y)
        if squared_norm <= TINY:  # a zero sample must not decay the statistics
            continue
        h = previous_h.copy()
        lam = options.sparseness * math.sqrt(squared_norm)
        mu = options.smoothness if totals[WEIGHT_SUM] > 0.0 else 0.0
        update_code(state, None, b, lam, mu, h)
        squared_error = compute_squared_error(squared_norm, b, G, h)
        errors[t] = math.sqrt(squared_error)
        unused_index = find_unused_component(state, h, squared_error, squared_norm)
        if options.reinitialize_unused and unused_index >= 0:
            _reinitialize_component(state, unused_index, y, h)
            squared_norm, b = project_sample(W, y)
            update_code(state, None, b, lam, mu, h)
            squared_error = compute_squared_error(squared_norm, b, G, h)
        forgetting = compute_forgetting(options, _count_nonzeros(y, options.full_nnz))
        eta = update_totals(totals, forgetting, squared_norm, squared_error)
        if use_multiplicative is not None:
            _apply_positive_floor(state, b, h)

        old_h = np.zeros(rank)  # this sample's code that the statistics currently include
        for iteration in range(options.max_iter):
            if iteration:
                squared_norm, b = project_sample(W, y)
                previous_error = squared_error
                squared_error = compute_squared_error(squared_norm, b, G, h)
                error_change = abs(previous_error - squared_error)
                if iteration > 1 and error_change < options.tol * squared_error:
                    break
            if iteration or use_multiplicative is not None:
                update_code(state, use_multiplicative, b, lam, mu, h)
            # The statistics decay once per sample; later iterations only replace old_h with h.
            decay = 1.0 if iteration else 1.0 - eta
            for k in range(rank):
                step = h[k] - previous_h[k]
                old_step = old_h[k] - previous_h[k] if iteration else 0.0
                increment = eta * mu * (step * step - old_step * old_step)
                smoothness_penalty[k] = decay * smoothness_penalty[k] + increment
                l1_penalty[k] = decay * l1_penalty[k] + eta * lam * (h[k] - old_h[k])
            update_components(state, options, use_multiplicative, y, h, old_h, decay)
            old_h = h.copy()
            n_iter = max(n_iter, iteration + 1)

        for k in range(rank):
            previous_h[k] = h[k]
            codes[t, k] = h[k] * math.sqrt(G[k, k])
        renormalize_components(state)
    return n_iter


@jit_compile
def find_unused_component(
    state: OnlineState, h: Floats, squared_error: float, squared_norm: float
) -> int:
    """Return the first component to reinitialize from a sample with code h, or -1."""
    if squared_error > _EXACT_FIT_RTOL * squared_norm:
        min_energy = _UNUSED_FRACTION * state.totals[MEAN_SQUARED_ERROR]
        for k in range(h.size):
            if (state.S_hh[k, k] + h[k] * h[k]) * state.G[k, k] <= min_energy:
                return k
    return -1


@jit_compile
def compute_forgetting(options: UpdateOptions, nnz: int) -> float:
    """Return the forgetting factor of a sample with ``nnz`` non-zeros."""
    if nnz >= options.full_nnz:
        return options.forgetting
    return options.forgetting * nnz / options.full_nnz


@jit_compile
def _count_nonzeros(y: Floats32, limit: int) -> int:
    """Count the non-zeros of y, stopping at the first block that brings the count to ``limit``."""
    count = 0
    for block in range(len(y)):
        if count >= limit:
            break
        for i in range(y.shape[1]):
            count += y[block, i] != 0
    return count


@jit_compile
def update_totals(
    totals: Floats, forgetting: float, squared_norm: float, squared_error: float
) -> float:
    """Add a sample to ``OnlineState.totals``, and return its weight eta in the running means."""
    totals[WEIGHT_SUM] = (1.0 - forgetting) * totals[WEIGHT_SUM] + 1.0
    eta = 1.0 / float(totals[WEIGHT_SUM])
    totals[MEAN_SQUARED_NORM] += eta * (squared_norm - totals[MEAN_SQUARED_NORM])
    totals[MEAN_SQUARED_ERROR] += eta * (squared_error - totals[MEAN_SQUARED_ERROR])
    return eta


@jit_compile
def update_components(
    state: OnlineState,
    options: UpdateOptions,
    use_multiplicative: StaticFlag,
    y: Floats32,
    h: Floats,
    old_h: Floats,
    decay: float,
) -> None:
    """Replace (y, ``old_h``) with (y, ``h``) in S_yh and S_hh, then update W and G."""
    W, S_yh, S_hh, G, _, l1_penalty, smoothness_penalty, totals = state
    rank = h.size
    eta = 1.0 / totals[WEIGHT_SUM]
    tiny = np.float32(TINY)
    Q = np.empty((rank, rank), np.float32)
    active = np.empty(rank, np.bool_)
    for k in range(rank):
        n_larger = 0
        for j in range(rank):
            value = decay * S_hh[k, j] + eta * (h[k] * h[j] - old_h[k] * old_h[j])
            Q[k, j] = S_hh[k, j] = value if value > TINY else 0.0
            if h[j] > h[k] or (h[j] == h[k] and j < k):
                n_larger += 1
        Q[k, k] += smoothness_penalty[k] + l1_penalty[k] / math.sqrt(G[k, k] + TINY)
        active[k] = n_larger < options.max_active
    for block in range(len(W)):
        for k in range(rank):
            row = S_yh[block, k]
            gain = np.float32(eta * (h[k] - old_h[k]))
            for i in range(row.size):
                mean = np.float32(decay) * row[i] + gain * y[block, i]
                row[i] = mean if mean > tiny else np.float32(0)
        if use_multiplicative is not None:
            apply_multiplicative_update(W[block], S_yh[block], Q)
        else:
            apply_hals_sweep(W[block], S_yh[block], Q, active)
        for k in range(rank):
            for j in range(k + 1):
                if active[k] or active[j]:
                    partial_sum = G[k, j] if block else 0.0
                    G[j, k] = G[k, j] = partial_sum + dot(W[block, k], W[block, j])


@jit_compile
def renormalize_components(state: OnlineState) -> None:
    """Reset drifting component norms to 1. The objective is invariant to this rescaling."""
    for k in range(state.h.size):
        squared_norm = state.G[k, k]
        if squared_norm > TINY and not 1 / _MAX_SQUARED_NORM < squared_norm < _MAX_SQUARED_NORM:
            _rescale_component(state, k, 1 / math.sqrt(squared_norm), math.sqrt(squared_norm))


@jit_compile
def _rescale_component(state: OnlineState, k: int, w_scale: float, h_scale: float) -> None:
    """Multiply component k by ``w_scale``, and its code and code statistics by ``h_scale``."""
    W, S_yh, S_hh, G, h, l1_penalty, smoothness_penalty, _ = state
    h[k] *= h_scale
    l1_penalty[k] *= h_scale
    smoothness_penalty[k] *= h_scale**2
    for j in range(h.size):
        power = 2 if j == k else 1
        G[j, k] = G[k, j] = G[k, j] * w_scale**power
        S_hh[j, k] = S_hh[k, j] = S_hh[k, j] * h_scale**power
    for block, i in np.ndindex(len(W), W.shape[2]):
        W[block, k, i] *= w_scale
        S_yh[block, k, i] *= h_scale


@jit_compile
def _reinitialize_component(state: OnlineState, k: int, y: Floats32, h: Floats) -> None:
    """Set component k to the positive part of the residual of y, and clear its statistics.

    This also initializes the model, whose components all start at zero.
    """
    W = state.W
    G = state.G
    h[k] = 0.0
    _rescale_component(state, k, 0.0, 0.0)
    for block in range(len(W)):
        for i in range(W.shape[2]):
            W[block, k, i] = max(y[block, i] - dot(h, W[block, :, i]), 0)
        for j in range(h.size):
            G[j, k] = G[k, j] = G[k, j] + dot(W[block, k], W[block, j])


@jit_compile
def update_code(
    state: OnlineState, use_multiplicative: StaticFlag, Wy: Floats, lam: float, mu: float, h: Floats
) -> None:
    """Decrease the sample's objective ``h'Qh / 2 - b'h`` in place.

    The penalties are weighted by the component norms, so it is invariant to rescaling W and h.
    """
    G = state.G
    Q = G.copy()
    b = Wy.copy()
    for k in range(h.size):
        Q[k, k] *= 1.0 + mu
        b[k] += mu * G[k, k] * state.h[k] - lam * math.sqrt(G[k, k])
    if use_multiplicative is not None:
        apply_multiplicative_update(h.reshape(-1, 1), b.reshape(-1, 1), Q)
    else:
        solve_nnls(Q, b, h)


@jit_compile
def _apply_positive_floor(state: OnlineState, Wy: Floats, h: Floats) -> None:
    """Set h to the previous code and floor h and W: multiplicative updates cannot change a 0."""
    W = state.W
    G = state.G
    for k in range(h.size):
        h[k] = max(state.h[k], _RELATIVE_CODE_FLOOR * Wy[k] / (G[k, k] + TINY))
        floor = np.float32(_RELATIVE_COMPONENT_FLOOR * math.sqrt(G[k, k] / W[:, k].size))
        for block, i in np.ndindex(len(W), W.shape[2]):
            W[block, k, i] = max(W[block, k, i], floor)


@jit_compile
def project_sample(W: Floats32, y: Floats32) -> tuple[float, Floats]:
    """Return ``|y|^2`` and ``b = W y``."""
    squared_norm = 0.0
    b = np.zeros(W.shape[1])
    for block in range(len(W)):
        squared_norm += dot(y[block], y[block])
        for k in range(b.size):
            b[k] += dot(W[block, k], y[block])
    return squared_norm, b


@jit_compile
def compute_squared_error(squared_norm: float, b: Floats, G: Floats, h: Floats) -> float:
    """Return ``|y - W'h|^2`` from ``|y|^2``, ``b = W y`` and ``G = W W'``."""
    total = squared_norm
    for k in range(h.size):
        total += h[k] * (dot(G[k], h) - 2.0 * b[k])
    return max(total, 0.0)
