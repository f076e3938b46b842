"""Baselines for the multiple-instance benchmarks."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from sparsekit.mil._bags import Bags
from sparsekit.mil._feature_ranges import FeatureRanges

Array = NDArray[Any]
N_BINS = 32


class PooledExtraTrees(ClassifierMixin, BaseEstimator):
    """200 ExtraTrees on each bag's minimum, maximum and mean."""

    def fit(self, bags: list[Array], y: Array) -> Self:
        self.forest_ = ExtraTreesClassifier(200, random_state=0).fit(_pool_min_max_mean(bags), y)
        self.classes_ = self.forest_.classes_
        return self

    def predict(self, bags: list[Array]) -> Array:
        return np.asarray(self.forest_.predict(_pool_min_max_mean(bags)))


class SetKernel(ClassifierMixin, BaseEstimator):
    """An SVM on the normalised sum of Gaussian kernels between two bags (Gärtner et al., 2002)."""

    def fit(self, bags: list[Array], y: Array) -> Self:
        self.scaler_ = StandardScaler().fit(np.vstack(bags))
        self.bags_ = bags
        searches = {
            gamma: GridSearchCV(SVC(kernel="precomputed"), {"C": [1, 10, 100, 1000]}).fit(
                self._compute_kernel(bags, gamma), y
            )
            for gamma in np.array([0.1, 0.3, 1, 3]) / bags[0].shape[1]
        }
        self.gamma_, self.svm_ = max(searches.items(), key=lambda item: item[1].best_score_)
        self.classes_ = self.svm_.classes_
        return self

    def predict(self, bags: list[Array]) -> Array:
        return np.asarray(self.svm_.predict(self._compute_kernel(bags, self.gamma_)))

    def _compute_kernel(self, bags: list[Array], gamma: float) -> Array:
        operands = [
            (self.scaler_.transform(np.vstack(bag_list)), np.cumsum([0, *map(len, bag_list)])[:-1])
            for bag_list in (bags, self.bags_)
        ]
        kernel_sums = rbf_kernel(operands[0][0], operands[1][0], gamma=gamma)
        for axis, (z, bag_offsets) in enumerate(operands):
            self_similarities = [
                np.exp(-gamma * cdist(b, b, "sqeuclidean")).sum()
                for b in np.split(z, bag_offsets[1:])
            ]
            kernel_sums = np.add.reduceat(kernel_sums, bag_offsets, axis) / np.expand_dims(
                np.sqrt(self_similarities), 1 - axis
            )
        return np.asarray(kernel_sums)


def _pool_min_max_mean(bags: list[Array]) -> Array:
    return np.array([np.concatenate([bag.min(0), bag.max(0), bag.mean(0)]) for bag in bags])


def pool_max(bags: list[Any]) -> Array:
    """Return each sparse bag's maximum of each feature."""
    return np.array([bag.toarray().max(axis=0) for bag in bags])


def fit_numpy_mirealboost(bags: list[Array], y: Array, gamma: float | None, n_rounds: int) -> Array:
    """Run MIRealBoost in vectorised NumPy, and return the instances' log-odds after each round.

    ``gamma`` is an exponent above 0, or None for noisy-OR. All features are scored at once, and
    bags of one size are sorted in one call. There must be a feature for every round.
    """
    z = np.vstack(bags)
    sizes = np.array([len(bag) for bag in bags])
    # The library's ranges, so that both implementations have the same bins.
    ranges = FeatureRanges.estimate(Bags(z, np.append(0, sizes.cumsum())), y.astype(float))
    scaled = np.clip((z[:, ranges.features] - ranges.low) / ranges.span, 0, 1)
    n, d = scaled.shape
    bin_indices = (
        np.minimum((scaled * N_BINS + 1e-6).astype(int), N_BINS - 1).T
        + N_BINS * np.arange(d)[:, None]
    )
    bin_indices = np.ascontiguousarray(bin_indices)
    class_bin_indices = (bin_indices + d * N_BINS * np.repeat(y, sizes)).ravel()
    bandwidth = 1.06 * ranges.std * (n / 2) ** -0.2 * N_BINS
    distance = np.subtract.outer(np.arange(N_BINS), np.arange(N_BINS))
    kde = np.exp(-0.5 * (distance / bandwidth[:, None, None]) ** 2)
    kde[kde < 1e-12] = 0
    kde /= kde.sum(axis=1, keepdims=True)
    bag_offsets = sizes.cumsum() - sizes
    sign = 2 * y - 1
    groups = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    group_instance_indices = [
        bag_offsets[group, None] + np.arange(sizes[group[0]]) for group in groups
    ]

    def compute_bag_log_odds(negative_odds: Array) -> Array:
        pooled = np.empty((len(negative_odds), len(bags)))
        if gamma is None:
            negative_log_complement = np.add.reduceat(
                np.log1p(1 / negative_odds), bag_offsets, axis=1
            )
            return np.asarray(np.log(-np.expm1(-negative_log_complement)) + negative_log_complement)
        for group, instance_indices in zip(groups, group_instance_indices, strict=True):
            sorted_odds = np.sort(negative_odds.take(instance_indices, axis=1))
            v = np.diff(np.linspace(0, 1, instance_indices.shape[1] + 1) ** gamma)
            probabilities = 1 / (1 + sorted_odds)
            pooled[:, group] = np.log((probabilities @ v) / ((probabilities * sorted_odds) @ v))
        return pooled

    scores = np.zeros((n_rounds + 1, n))
    weights = np.ones(len(bags))
    is_used = np.zeros(d, bool)
    for round_index in range(n_rounds):
        instance_weights = np.repeat(weights / (weights @ sizes), sizes)
        histograms = np.bincount(
            class_bin_indices, np.tile(instance_weights, d), 2 * d * N_BINS
        ).reshape(2, d, N_BINS, 1)
        negative_density, positive_density = kde @ histograms + 1e-3 / N_BINS
        odds_ratios = (negative_density / positive_density).ravel()
        unused_features = np.flatnonzero(~is_used)
        candidate_log_odds = compute_bag_log_odds(
            odds_ratios.take(bin_indices[unused_features]) * np.exp(-scores[round_index])
        )
        best_candidate = np.logaddexp(0, -sign * candidate_log_odds).sum(axis=1).argmin()
        is_used[unused_features[best_candidate]] = True
        scores[round_index + 1] = scores[round_index] - np.log(
            odds_ratios[bin_indices[unused_features[best_candidate]]]
        )
        weights = np.exp(np.minimum(-sign * candidate_log_odds[best_candidate], np.log(1e12)) / 2)
    return scores[1:]
