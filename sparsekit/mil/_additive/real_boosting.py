"""MIRealBoost's iteration: RealBoost weak learners, selected by bag likelihood."""

import math
from collections.abc import Iterator
from itertools import cycle
from typing import NamedTuple

import numpy as np
from scipy.linalg import toeplitz

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Bytes, Floats, Floats32, Ints
from sparsekit._shared.vector_math import log2
from sparsekit.mil._additive.binned import N_BINS, StepFunction, compute_histograms, find_bins
from sparsekit.mil._additive.calibration import fit_platt_scaling, update_held_out_odds
from sparsekit.mil._bags import Bags
from sparsekit.mil._feature_ranges import FeatureRanges
from sparsekit.mil._owa.pooling import Pooling
from sparsekit.mil._owa.sorting import LANES, allocate_sort_buffer, sort_columns

_PSEUDOCOUNT = np.float32(1e-3 / N_BINS)  # added to every bin, which bounds the odds ratios
_MAX_NEGATIVE_MARGIN = math.log(1e12)  # bounds the sample weight of a large negative bag
_MAX_LOG_ODDS = 60.0  # the odds times an odds ratio must not overflow float32
_EDGE_OFFSET = 1e-6  # in bins, so that rounding cannot change the bin of a value on an edge
_SILVERMAN_FACTOR = 1.06
_NOISY_OR_CHUNK_SIZE = 8  # instances whose product of probabilities cannot underflow


class BoostingRound(NamedTuple):
    """A weak learner in log-odds (twice RealBoost's f), with the state it was fitted in."""

    learner: StepFunction
    error: float  # the weighted training error after this round
    bag_weights: Floats  # the histogram weight of each instance of a bag
    densities: Floats32  # (2, N_BINS)
    kde_kernel: Floats32
    bins: Bytes  # of each instance


def generate_rounds(
    bags: Bags, positive: Floats, weights: Floats, gamma: float | None
) -> Iterator[BoostingRound]:
    """Yield one boosting round at a time, indefinitely."""
    ranges = FeatureRanges.estimate(bags, positive)
    unit_edges = (np.arange(1, N_BINS) - _EDGE_OFFSET) / N_BINS
    edges = ranges.low[:, None] + ranges.span[:, None] * unit_edges
    kde_kernels = _make_kde_kernels(ranges.std, bags.n_weighted_instances)
    bins = find_bins(bags.instances, ranges.features, edges)
    order = np.arange(len(edges))
    pooling = Pooling(bags.starts, gamma)
    block = allocate_sort_buffer(int(bags.sizes.max()), np.float32)
    labels = bags.repeat_per_instance(positive.astype(np.int64))
    negative_sign = 1 - 2 * positive

    scores = np.zeros(bags.n_instances)
    sample_weight = weights
    for n_unused in cycle(range(len(edges), 0, -1)):
        bag_weights = sample_weight / (sample_weight @ bags.sizes)
        instance_weights = bags.repeat_per_instance(bag_weights)
        counts = compute_histograms(bins, n_unused, instance_weights, labels)
        # The densities are not normalized per class, so the class prior acts as the intercept.
        densities = np.add(counts, 1e-20, dtype=np.float32) @ kde_kernels[:n_unused] + _PSEUDOCOUNT
        odds_ratios = densities[:, 0] / densities[:, 1]  # negative over positive, in each bin
        odds = np.exp(
            -np.minimum(np.maximum(scores, -_MAX_LOG_ODDS), _MAX_LOG_ODDS), dtype=np.float32
        )
        losses = _compute_candidate_losses(
            bins, odds_ratios, odds, bags.starts, pooling.rank_weights, positive, weights, block
        )
        best_index = int(losses.argmin())
        k = order[best_index]
        values = -np.log(odds_ratios[best_index], dtype=np.float64)
        best_bins = bins[:, best_index].copy()
        scores += values.take(best_bins)
        negative_margin = np.minimum(
            negative_sign * pooling.pool_log_odds(scores), _MAX_NEGATIVE_MARGIN
        )
        error = float(weights @ (negative_margin >= 0))
        learner = StepFunction(int(ranges.features[k]), edges[k], values)
        yield BoostingRound(
            learner,
            error,
            bag_weights,
            densities[best_index].copy(),
            kde_kernels[best_index].copy(),
            best_bins,
        )
        sample_weight = weights * np.exp((negative_margin - negative_margin.max()) / 2)
        last_index = n_unused - 1
        # Swap the selected feature out of the first n_unused rows.
        for array in (order, kde_kernels, bins.T):
            array[best_index], array[last_index] = array[last_index], array[best_index].copy()


def truncate_extra_rounds(rounds: list[BoostingRound]) -> list[BoostingRound]:
    """Keep the first pass over the features, and later rounds up to the minimum training error.

    Further passes correct noisy-OR's initial bias towards the positive class. Under most
    quantifiers they only overfit the instances to their inherited, noisy labels.
    """
    n_first_pass = len({step.learner.feature for step in rounds})
    errors = [step.error for step in rounds[n_first_pass - 1 :]]
    return rounds[: n_first_pass + int(np.argmin(np.round(errors, 9)))]


def fit_calibration(
    rounds: list[BoostingRound], bags: Bags, positive: Floats, weights: Floats, gamma: float | None
) -> Floats:
    """Return the slope and intercept that calibrate the bag log-odds after each round.

    They are fitted after 1, 2, 4, ... rounds and after the last, and interpolated in between.
    """
    fitted_rounds = sorted({2**k for k in range(len(rounds).bit_length())} | {len(rounds)})
    pooling = Pooling(bags.starts, gamma)
    odds = np.ones(bags.n_instances)
    n_copies = np.maximum(bags.frequencies, 1)  # of a repeated bag, one copy is left out
    scores = []
    for n, step in enumerate(rounds, 1):
        update_held_out_odds(
            odds,
            step.bins,
            bags.starts,
            positive,
            step.bag_weights / n_copies,
            step.densities,
            step.kde_kernel,
            float(_PSEUDOCOUNT),
        )
        if n in fitted_rounds:
            scores.append(pooling.pool_log_odds(np.log(odds)))
    # Kish's effective sample size: class weights, unlike repeated bags, add no information.
    effective_weights = weights * weights.sum() / (weights @ (weights / n_copies))
    fitted = fit_platt_scaling(np.array(scores), positive, effective_weights)
    all_rounds = np.arange(1, len(rounds) + 1)
    return np.column_stack([np.interp(all_rounds, fitted_rounds, column) for column in fitted.T])


def _make_kde_kernels(stds: Floats, n_instances: float) -> Floats32:
    """Return, for each feature and bin, a normalized Gaussian kernel with Silverman's bandwidth."""
    bandwidths = _SILVERMAN_FACTOR * stds * (n_instances / 2) ** -0.2 * N_BINS
    profiles = np.exp(-0.5 * (np.arange(N_BINS) / bandwidths[:, None]) ** 2).astype(np.float32)
    profiles[profiles < 1e-12] = 0  # subnormal products are slow
    kde_kernels: Floats32 = profiles.take(toeplitz(range(N_BINS)), axis=1)
    kde_kernels /= kde_kernels.sum(axis=2, keepdims=True)
    return kde_kernels


@jit_compile
def _compute_candidate_losses(
    bins: Bytes,
    odds_ratios: Floats32,
    odds: Floats32,
    starts: Ints,
    rank_weights: Floats,
    positive: Floats,
    weights: Floats,
    block: Floats32,
) -> Floats:
    """Return the negative bag log-likelihood, in bits, after adding each feature's weak learner.

    Odds are multiplied instead of adding scores, which avoids exponentials. Empty ``rank_weights``
    select noisy-OR. ``block`` is a buffer with a row for each instance of the largest bag.
    """
    p_positive = np.empty(LANES)
    p_negative = np.empty(LANES)
    losses = np.zeros(len(odds_ratios))
    for first_feature in range(0, len(odds_ratios), LANES):
        table = odds_ratios[first_feature:].ravel()
        loss = losses[first_feature : first_feature + LANES]
        for bag, weight in enumerate(weights):
            # Under noisy-OR a negative bag's loss is a sum over chunks, which avoids underflow.
            chunk_size = len(block) if rank_weights.size or positive[bag] else _NOISY_OR_CHUNK_SIZE
            for start in range(starts[bag], starts[bag + 1], chunk_size):
                n = min(chunk_size, starts[bag + 1] - start)
                for j in range(n):
                    row = bins[start + j, first_feature:]
                    current_odds = odds[start + j]
                    for lane in range(loss.size):
                        block[j, lane] = current_odds * table[np.uint32(lane * N_BINS + row[lane])]
                _pool_columns(block, n, rank_weights[start : start + n], p_positive, p_negative)
                for lane in range(loss.size):
                    p_label = p_positive[lane] if positive[bag] else p_negative[lane]
                    loss[lane] += weight * log2((p_positive[lane] + p_negative[lane]) / p_label)
    return losses


@jit_inline
def _pool_columns(
    odds: Floats32, n: int, rank_weights: Floats, p_positive: Floats, p_negative: Floats
) -> None:
    """Pool each column of negative-class odds into P and 1 - P, by OWA or else by noisy-OR."""
    is_owa = rank_weights.size > 0
    if is_owa:
        sort_columns(odds, n)
    for lane in range(p_positive.size):
        p_positive[lane] = 0.0
        p_negative[lane] = 0.0 if is_owa else 1.0
    for j in range(n):
        weight = rank_weights[j] if is_owa else 0.0
        for lane in range(p_positive.size):
            probability = np.float32(1) / (np.float32(1) + odds[j, lane])
            if is_owa:
                p_positive[lane] += weight * probability
                p_negative[lane] += weight * (probability * odds[j, lane])
            else:
                p_positive[lane] += p_negative[lane] * probability
                p_negative[lane] *= probability * odds[j, lane]
