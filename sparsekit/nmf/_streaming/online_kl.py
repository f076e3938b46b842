"""Incremental NMF under the KL divergence, by online EM (Cappé and Moulines, 2009).

A sample's code divides each of its counts among the components, and a component is the normalized,
exponentially weighted sum of the counts that it received. The decay is deferred as one factor, so a
sample costs only its non-zeros. Each component also holds a fraction of the mean sample as
pseudo-counts: a multiplicative update cannot change a zero probability.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from sparsekit._nmf_core.online_updates import UpdateOptions, compute_forgetting
from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.normalization import floor_to_power_of_two, replace_zeros_with_one
from sparsekit._shared.types import Floats, Ints
from sparsekit.nmf._kl_codes import (
    RowBuffers,
    allocate_row_buffers,
    compute_ratios,
    sum_log_ratios,
    update_kl_code,
)
from sparsekit.nmf._samples import iterate_csr_batches
from sparsekit.nmf._simd import N_LANES, pad_to_lanes

# Indices into CountState.totals.
_DECAY, _N_SAMPLES, _NNZ, _COUNT_SUM, _WEIGHT_SUM, _MEAN_DIVERGENCE, _PRIOR_WEIGHT = range(7)
_MIN_DEFERRED_DECAY = 1e-100
_UNUSED_FRACTION = 1e-3  # of the mean component's counts; one with fewer is reinitialized
_MAX_PRIOR_FRACTION = 0.05  # of the mean component's counts in a full window


class CountState(NamedTuple):
    """The sufficient statistics. True counts are the stored ones times ``totals[_DECAY]``."""

    counts: Floats  # (n_features, rank padded to a multiple of N_LANES)
    component_sums: Floats  # (rank,), the column sums of ``counts``
    feature_sums: Floats  # (n_features,), the sum of all samples, with no forgetting
    totals: Floats


class OnlineKL:
    """The state of online EM. Samples are divided by ``scale``, so that sums cannot overflow."""

    def __init__(self, n_features: int, rank: int, scale: float) -> None:
        self.scale = scale
        counts = np.zeros((n_features, pad_to_lanes(rank)))
        self.state = CountState(counts, np.zeros(rank), np.zeros(n_features), np.zeros(7))
        self.state.totals[_DECAY] = 1.0

    @property
    def rank(self) -> int:
        return self.state.component_sums.size

    def rescale_for_peak(self, peak: float) -> None:
        """Set ``scale`` from the first positive ``peak``."""
        if peak and not self.scale:
            self.scale = floor_to_power_of_two(peak)

    def partial_fit(self, Y: Any, options: UpdateOptions) -> tuple[Floats, Floats, int]:
        """Fit the rows of Y. Return codes, pre-update errors and the largest iteration count."""
        codes = np.zeros((Y.shape[0], self.rank))
        divergences = np.zeros(Y.shape[0])
        n_iter = 0
        row_cost = self.rank * options.max_iter
        for rows, batch in iterate_csr_batches(Y, self.scale or 1.0, row_cost, row_cost):
            row = allocate_row_buffers(batch[0], self.rank)
            batch_n_iter = _fit_rows(
                self.state, options, batch, row, codes[rows], divergences[rows]
            )
            n_iter = max(n_iter, batch_n_iter)
        return codes * self.scale, np.sqrt(2 * self.scale * divergences), n_iter

    def compute_components(self) -> Floats:
        counts, _, feature_sums, totals = self.state
        W = np.ascontiguousarray(totals[_DECAY] * counts[:, : self.rank].T)
        W += totals[_PRIOR_WEIGHT] * feature_sums
        return np.asarray(W / replace_zeros_with_one(W.sum(axis=1, keepdims=True)))

    def compute_objective(self) -> float:
        return float(self.state.totals[_MEAN_DIVERGENCE]) * self.scale

    def export_state(self) -> FlatState:
        return {"scale": self.scale, **self.state._asdict()}

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.scale = state["scale"]
        self.state = CountState(*(state[key] for key in CountState._fields))
        return self


@jit_compile
def _fit_rows(
    state: CountState,
    options: UpdateOptions,
    Y: tuple[Ints, Ints, Floats],
    row: RowBuffers,
    codes: Floats,
    divergences: Floats,
) -> int:
    """Update ``state`` with each CSR row. Return the largest iteration count of any code."""
    counts, component_sums, feature_sums, totals = state
    indptr, indices, data = Y
    rank = component_sums.size
    padded_rank = counts.shape[1]
    W_T = np.zeros((row.y.size, padded_rank))  # the components at the sample's non-zeros
    unit_scales = np.ones(padded_rank)
    inverse_sums = np.zeros(padded_rank)
    h = np.zeros(padded_rank)
    n_iter = 0
    for t in range(len(codes)):
        features = indices[indptr[t] : indptr[t + 1]]
        values = data[indptr[t] : indptr[t + 1]]
        nnz = features.size
        total_count = 0.0
        for i in range(nnz):
            total_count += values[i]
            feature_sums[features[i]] += values[i]
        if total_count == 0.0:  # a zero sample must not decay the statistics
            continue
        totals[_N_SAMPLES] += 1.0
        totals[_COUNT_SUM] += total_count
        totals[_NNZ] += nnz
        forgetting = compute_forgetting(options, nnz)
        prior_weight = totals[_PRIOR_WEIGHT] = _compute_prior_weight(state, forgetting)
        decay = totals[_DECAY]

        # E step, on the sample divided by its total count.
        for k in range(rank):
            inverse_sums[k] = 1.0 / (decay * component_sums[k] + prior_weight * totals[_COUNT_SUM])
            h[k] = 1.0 / rank
        for i in range(nnz):
            j = np.uint64(features[i])
            row.y[i] = values[i] / total_count
            row.offsets[i] = i * padded_rank
            for k in range(rank):
                W_T[i, k] = (decay * counts[j, k] + prior_weight * feature_sums[j]) * inverse_sums[
                    k
                ]
        for i in range(nnz, nnz + -nnz % N_LANES):
            row.y[i] = 0.0
        n_iter = max(
            n_iter, update_kl_code(row, nnz, W_T, unit_scales, h, options.max_iter, options.tol)
        )
        compute_ratios(row, nnz, W_T, h)
        divergences[t] = total_count * max(sum_log_ratios(row, nnz) + 1.0, 0.0)
        unused_index = _find_unused_component(component_sums)
        if unused_index >= 0:
            for k in range(rank):
                h[k] = 1.0 if k == unused_index else 0.0
            compute_ratios(row, nnz, W_T, h)

        # M step.
        weight = total_count / _advance_decay(state, forgetting)
        for i in range(nnz):
            j = np.uint64(features[i])
            for k in range(rank):
                increment = weight * row.ratios[i] * W_T[i, k] * h[k]
                counts[j, k] += increment
                component_sums[k] += increment
        for k in range(rank):
            codes[t, k] = total_count * h[k]
        totals[_WEIGHT_SUM] = (1.0 - forgetting) * totals[_WEIGHT_SUM] + 1.0
        change = divergences[t] - totals[_MEAN_DIVERGENCE]
        totals[_MEAN_DIVERGENCE] += change / totals[_WEIGHT_SUM]
    return n_iter


@jit_compile
def _compute_prior_weight(state: CountState, forgetting: float) -> float:
    """Return the multiple of ``feature_sums`` that each component gets as pseudo-counts.

    They amount to one mean sample, or less if the window is short or the samples have few zeros.
    """
    n_samples = state.totals[_N_SAMPLES]
    density = state.totals[_NNZ] / (n_samples * (state.feature_sums.size + 1))  # less than 1
    window_limit = _MAX_PRIOR_FRACTION / (forgetting * state.component_sums.size)
    return float((1.0 - density) * min(1.0, window_limit) / n_samples)


@jit_compile
def _find_unused_component(component_sums: Floats) -> int:
    """Return the first component with almost no counts, or -1. Initially all are unused."""
    total = 0.0
    for value in component_sums:
        total += value
    for k in range(component_sums.size):
        if component_sums[k] * component_sums.size <= _UNUSED_FRACTION * total:
            return k
    return -1


@jit_compile
def _advance_decay(state: CountState, forgetting: float) -> float:
    """Decay the counts by one sample, and return the deferred factor."""
    decay = state.totals[_DECAY] * (1.0 - forgetting)
    if decay < _MIN_DEFERRED_DECAY:
        for k in range(state.component_sums.size):
            state.component_sums[k] *= decay
        counts = state.counts.reshape(-1)
        for i in range(counts.size):
            counts[i] *= decay
        decay = 1.0
    state.totals[_DECAY] = decay
    return float(decay)
