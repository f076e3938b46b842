"""Platt scaling of MIRealBoost's bag log-odds, on approximate leave-one-out scores."""

import numpy as np
from scipy.special import expit, logit

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Bytes, Floats, Floats32, Ints
from sparsekit.mil._additive.binned import N_BINS

_MAX_ODDS = 1e250
_MIN_SLOPE = 0.01  # per standard deviation; a positive slope preserves the ranking of the bags
_SLOPE_PRECISION = 1 / 2.5**2  # a weakly informative prior (Gelman et al., 2008)
_MAX_NEWTON_STEPS = 30
_STEP_TOL = 1e-3


@jit_compile
def update_held_out_odds(
    odds: Floats,
    bins: Bytes,
    starts: Ints,
    positive: Floats,
    instance_weights: Floats,
    densities: Floats32,
    kde_kernel: Floats32,
    pseudocount: float,
) -> None:
    """Multiply ``odds`` by the weak learner's odds ratio, with each instance's own bag left out.

    A histogram is a sum over bags, so a bag's term can be subtracted without refitting.
    ``instance_weights`` has one value per bag, and ``densities`` one row per class.
    """
    bag_density = np.empty(N_BINS, np.float32)
    masses = densities[0].sum(), densities[1].sum()
    for bag in range(positive.size):
        label = int(positive[bag])
        start, stop = np.uint64(starts[bag]), np.uint64(starts[bag + 1])
        bag_density[:] = 0
        for j in range(start, stop):
            source_bin = bins[j]
            for b in range(bag_density.size):
                bag_density[b] += kde_kernel[source_bin, b]
        # The class keeps its mass, as it would if boosting had reweighted the other bags.
        gain = masses[label] / max(
            masses[label] - instance_weights[bag] * (stop - start), pseudocount
        )
        for j in range(start, stop):
            own_class_density = (
                densities[label, bins[j]] - instance_weights[bag] * bag_density[bins[j]]
            )
            own_class_density = gain * max(own_class_density, pseudocount)
            other_class_density = densities[1 - label, bins[j]]
            ratio = (
                own_class_density / other_class_density
                if label
                else other_class_density / own_class_density
            )
            odds[j] = min(max(odds[j] * ratio, 1 / _MAX_ODDS), _MAX_ODDS)


def fit_platt_scaling(scores: Floats, positive: Floats, weights: Floats) -> Floats:
    """Return the slope and intercept of a logistic regression on each row of ``scores``.

    An estimated intercept adds variance to the decision threshold, so it is 0 unless the Bayesian
    information criterion favours it. ``weights`` must sum to the effective number of bags.
    """
    has_intercept = np.repeat([False, True], len(scores))
    scores = np.vstack([scores, scores])
    fits = _fit_logistic_regressions(scores, positive, weights, has_intercept)
    losses = np.logaddexp(0, (1 - 2 * positive) * (fits[:, :1] * scores + fits[:, 1:])) @ weights
    improvement = losses[~has_intercept] - losses[has_intercept]
    is_significant = 2 * improvement > np.log(weights.sum())
    return np.asarray(np.where(is_significant[:, None], fits[has_intercept], fits[~has_intercept]))


def _fit_logistic_regressions(
    scores: Floats, positive: Floats, weights: Floats, has_intercept: Bools
) -> Floats:
    """Run Newton's method on all rows at once.

    The slope on standardized scores has a normal prior of mean 1, which keeps it finite if the
    classes are separated.
    """
    total = weights.sum()
    mean = np.where(has_intercept, scores @ weights / total, 0)
    std = np.sqrt((scores - mean[:, None]) ** 2 @ weights / total) + 1e-6
    z = (scores - mean[:, None]) / std[:, None]
    slope = np.full(len(z), _MIN_SLOPE)
    prior = logit(np.clip(weights @ positive / total, 1e-12, 1 - 1e-12))
    intercept = np.where(has_intercept, prior, 0)
    for _ in range(_MAX_NEWTON_STEPS):
        probability = expit(slope[:, None] * z + intercept[:, None])
        residual = weights * (positive - probability)
        curvature = weights * probability * (1 - probability) + 1e-12
        intercept_variance = np.where(has_intercept, 1 / curvature.sum(axis=1), 0)
        # Centring z by the curvature makes the 2 x 2 Hessian diagonal.
        centre = np.vecdot(curvature, z) * intercept_variance
        centred = z - centre[:, None]
        gradient = np.vecdot(residual, centred) + _SLOPE_PRECISION * (1 - slope)
        step = gradient / (np.vecdot(curvature, centred**2) + _SLOPE_PRECISION)
        # Limiting the steps prevents divergence where the curvature is nearly 0.
        step = np.maximum(step.clip(-1, 1 + slope), _MIN_SLOPE - slope)
        shift = (residual.sum(axis=1) * intercept_variance).clip(-1, 1)
        slope += step
        intercept += shift - step * centre
        if max(np.abs(step).max(), np.abs(shift).max()) < _STEP_TOL:
            break
    return np.column_stack([slope / std, intercept - slope * mean / std])
