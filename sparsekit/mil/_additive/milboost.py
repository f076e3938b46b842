"""MILBoost: gradient boosting of decision stumps under the noisy-OR likelihood."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import expit

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_number
from sparsekit.mil._additive.binned import (
    N_BINS,
    AdditiveModel,
    StepFunction,
    compute_histograms,
    find_bins,
)
from sparsekit.mil._bags import Bags
from sparsekit.mil._base import BagClassifier
from sparsekit.mil._feature_ranges import FeatureRanges
from sparsekit.mil._owa.pooling import Pooling, compute_log_loss
from sparsekit.mil._sparse import take_columns
from sparsekit.storage import register_estimator

_STEP_BOUNDS = (0, 4)
_STEP_TOL = 1e-3
_QUANTILE_SAMPLE_SIZE = 20_000  # instances


@register_estimator
@dataclass(eq=False, repr=False, kw_only=True)
class MILBoost(BagClassifier):
    """Gradient boosting of stumps under noisy-OR: ``P_i = 1 - prod_j (1 - expit(F(z_ij)))``.

    Each round selects the stump most correlated with the gradient ``pi_ij (y_i - P_i) / P_i`` of
    the bag log-likelihood, and finds its weight by a line search.

    Parameters
    ----------
    n_rounds, class_weight, pos_label, progress, max_memory
        See ``BagClassifier``, which also documents the methods. Each round adds one stump.
    learning_rate : float in (0, 1]
        Shrinkage factor for the line search's step. The paper uses 1.

    References
    ----------
    Viola, Platt and Zhang, NIPS 2005. Taught in lesson 15b.

    Examples
    --------
    >>> bags = [[[0], [9]], [[1], [0]], [[8], [1], [0]], [[0]]]
    >>> MILBoost().fit(bags, [1, 0, 1, 0]).predict([[[1], [7]], [[1], [1]]])
    array([1, 0])
    """

    learning_rate: float = 1.0

    def _fit_binary(self, bags: Bags, positive: Floats, weights: Floats) -> AdditiveModel:
        learning_rate = as_number(self.learning_rate, "learning_rate", 0, 1, exclude_low=True)
        # Under noisy-OR this intercept gives a bag of median size a probability of 0.5 to 0.63.
        intercept = -float(np.log(bags.compute_median_size()))
        stumps = self._run_rounds(
            _generate_stumps(bags, positive, weights, intercept, learning_rate)
        )
        return AdditiveModel(intercept, stumps, None)

    _model_class = AdditiveModel


def _generate_stumps(
    bags: Bags, positive: Floats, weights: Floats, intercept: float, learning_rate: float
) -> Iterator[StepFunction]:
    """Yield one stump per boosting round, indefinitely."""
    features = FeatureRanges.estimate(bags, positive).features
    edges = _compute_thresholds(
        take_columns(bags.instances[bags.sample_rows(_QUANTILE_SAMPLE_SIZE)], features)
    )
    bins = find_bins(bags.instances, features, edges)
    pooling = Pooling(bags.starts, None)
    scores = np.full(bags.n_instances, intercept)
    groups = np.zeros(scores.size, np.int64)

    def compute_line_loss(step: float, direction: Floats) -> float:
        return compute_log_loss(pooling.pool_log_odds(scores + step * direction), positive, weights)

    while True:
        # dL/dF_ij = pi_ij (y_i - P_i) / P_i, where (1 - P) / P = exp(-log_odds).
        bag_gradient = np.where(positive, np.exp(-pooling.pool_log_odds(scores)), -1.0)
        gradient = bags.repeat_per_instance(weights * bag_gradient) * expit(scores)
        cumulative = compute_histograms(bins, features.size, gradient, groups)[:, 0, :-1].cumsum(
            axis=1
        )
        correlation = gradient.sum() - 2 * cumulative
        k, split_index = divmod(int(np.abs(correlation).argmax()), N_BINS - 1)
        leaf_values = np.sign(correlation[k, split_index]) * np.array([-1.0, 1.0])
        stump = np.where(bins[:, k] > split_index, leaf_values[1], leaf_values[0])
        search = minimize_scalar(
            compute_line_loss, bounds=_STEP_BOUNDS, args=(stump,), options={"xatol": _STEP_TOL}
        )
        step = learning_rate * search.x if search.fun < compute_line_loss(0, stump) else 0.0
        yield StepFunction(
            int(features[k]), edges[k, split_index : split_index + 1], step * leaf_values
        )
        scores += step * stump


def _compute_thresholds(instances: Floats) -> Floats:
    """Return quantiles of each feature, moved to the midpoint between adjacent distinct values."""
    edges = np.empty((instances.shape[1], N_BINS - 1))
    quantile_indices = np.arange(1, N_BINS) * len(instances) // N_BINS
    for k, column in enumerate(np.sort(instances.T)):
        upper = np.minimum(column.searchsorted(column[quantile_indices], "right"), column.size - 1)
        lower = np.maximum(column.searchsorted(column[upper]) - 1, 0)
        edges[k] = column[lower] / 2 + column[upper] / 2
    return edges
