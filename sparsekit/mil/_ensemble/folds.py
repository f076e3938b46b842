"""Stratified cross-validation folds as sample weights, for out-of-fold scores and stacking."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from sparsekit._shared.types import Floats, Ints
from sparsekit.mil._owa.pooling import compute_log_loss

N_FOLDS = 4
_INTERCEPT_RIDGE = 0.01  # relative to the ridge penalty on the stacking weights
_MAX_WEIGHT_SHRINKAGE = 100  # a stacking weight is at least its prior mean divided by this


@dataclass(frozen=True)
class Folds:
    """Row f of ``weights`` is 0 for the bags of fold f. The last row trains on all bags."""

    positive: Floats  # (n_bags,), 1 or 0
    fold_indices: Ints  # (n_bags,)
    weights: Floats  # (N_FOLDS + 1, n_bags)

    @classmethod
    def make_stratified(cls, positive: Floats, weights: Floats, rng: np.random.Generator) -> Folds:
        """Assign the bags to ``N_FOLDS`` shuffled, stratified folds."""
        # scikit-learn's StratifiedKFold raises or warns if a class has fewer bags than folds.
        order = np.lexsort((rng.random(positive.size), positive))
        fold_indices = np.argsort(order) % N_FOLDS
        is_training = fold_indices != np.arange(N_FOLDS + 1)[:, None]
        return cls(positive, fold_indices, np.where(is_training, weights, 0.0))

    @property
    def prior(self) -> float:
        """The weighted prior log-odds of the positive class."""
        weights = self.weights[-1]
        return float(np.log((weights @ self.positive) / (weights @ (1 - self.positive))))

    def compute_derivatives(self, scores: Floats) -> tuple[Floats, Floats]:
        """Return the weighted gradient ``y - P`` and Hessian ``P (1 - P)`` for each model."""
        probability = expit(scores)
        weights = self.weights[: len(scores)]
        return weights * (self.positive - probability), weights * probability * (1 - probability)

    def select_out_of_fold(self, scores: Floats) -> Floats:
        """Select each bag's score from the row of the model that did not train on it."""
        return scores[self.fold_indices, np.arange(self.fold_indices.size)]

    def fit_stacking_weights(
        self, out_of_fold: Floats, prior_weights: Floats
    ) -> tuple[Floats, float]:
        """Fit logistic regression to ``out_of_fold``, with a ridge towards ``prior_weights``."""
        positive = self.positive
        weights = self.weights[-1]
        if min(positive.sum(), (1 - positive).sum()) < N_FOLDS:  # some fold lacks a class
            return prior_weights / prior_weights.sum(), self.prior
        design = np.vstack([out_of_fold, np.ones(positive.size)])
        prior_mean = np.append(prior_weights, self.prior)
        ridge = np.append(np.ones(prior_weights.size), _INTERCEPT_RIDGE)

        def compute_loss_and_gradient(w: Floats) -> tuple[float, Floats]:
            scores = w @ design
            value = compute_log_loss(scores, positive, weights) + ridge @ (w - prior_mean) ** 2 / 2
            return value, design @ (weights * (expit(scores) - positive)) + ridge * (w - prior_mean)

        bounds = [
            *((weight / _MAX_WEIGHT_SHRINKAGE, None) for weight in prior_weights),
            (None, None),
        ]
        solution = minimize(
            compute_loss_and_gradient, prior_mean, jac=True, method="L-BFGS-B", bounds=bounds
        ).x
        return solution[:-1], float(solution[-1])
