"""A linear model of sparse features, such as words, fingerprint bits or counts.

The other learners assume that a feature varies around its mean. For a feature that is nearly always
0, every non-zero value has a clipped z-score, so its magnitude is lost; the distance between two
instances mostly counts their non-zeros; and a tree split isolates only a few bags. Such data has
weak evidence in many features, which a linear model sums.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.types import Floats, Ints
from sparsekit.mil._bags import Bags
from sparsekit.mil._ensemble.folds import Folds
from sparsekit.mil._sparse import compute_column_statistics, pool_maxima

_TOLERANCE = 1e-3
# tools/tune_linear_learner.py selects these two.
_RIDGE = 3.0  # relative to the total variance of the scaled columns
_PRIOR_WEIGHTS = np.array([1.0, 0.25])  # of the best instance's score and of the pooled score


class LinearLearner:
    """Bag scores ``b + a_1 max_j (w . z_j) + a_2 w . (max_j z_j)``.

    The first term requires the evidence to occur in one instance, and the second collects it from
    the whole bag. ``w`` is a ridge regression on the max-pooled features, with one conjugate
    gradient step per round. Positive and negative values of a feature are separate columns.
    """

    def __init__(self, features: Ints) -> None:
        self.features = features

    def fit(self, bags: Bags, folds: Folds, n_rounds: int, rng: np.random.Generator) -> Floats:
        """Fit the model, and return each bag's out-of-fold score."""
        entries = sparse.coo_array(bags.instances[:, self.features])
        columns = np.unique(2 * entries.col.astype(np.int64) + (entries.data < 0))
        self.features = self.features[columns // 2]
        # All columns share one scale, since a large count or tf-idf value is stronger evidence.
        self.scales = np.where(columns % 2, -1, 1) / np.abs(entries.data).max(initial=1e-300)
        instances = self._transform(bags)
        pooled_features = pool_maxima(instances, bags)
        paths = (_solve_ridge(pooled_features, folds.positive, w, n_rounds) for w in folds.weights)
        terms = []
        for path, weights in zip(paths, folds.weights, strict=True):
            fold_terms = _compute_terms(path[-1], instances, pooled_features, bags)
            means = fold_terms @ weights / weights.sum()
            terms.append(fold_terms - means[:, None])
        out_of_fold = np.array([folds.select_out_of_fold(term) for term in np.stack(terms, axis=1)])
        std = out_of_fold.std(axis=1) + 1e-12
        weights, intercept = folds.fit_stacking_weights(out_of_fold / std[:, None], _PRIOR_WEIGHTS)
        self.term_weights = weights / std
        self.coefficients = path.astype(np.float32)
        self.intercept = float(intercept - self.term_weights @ means)
        return np.asarray(self.term_weights @ out_of_fold + intercept)

    def _transform(self, bags: Bags) -> Any:
        instances = sparse.csr_array(bags.instances[:, self.features])
        instances.data = np.maximum(instances.data * self.scales[instances.indices], 0)
        instances.eliminate_zeros()
        return instances

    def _iterate_coefficients(self, rounds: Sequence[int]) -> Iterator[Floats]:
        return (self.coefficients[min(n, len(self.coefficients)) - 1] for n in rounds)

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        instances = self._transform(bags)
        pooled_features = pool_maxima(instances, bags)
        for w in self._iterate_coefficients(rounds):
            yield (
                self.term_weights @ _compute_terms(w, instances, pooled_features, bags)
                + self.intercept
            )

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        """Score each instance as a single-instance bag."""
        instances = self._transform(bags)
        for w in self._iterate_coefficients(rounds):
            yield self.term_weights.sum() * (instances @ w) + self.intercept

    def export_state(self) -> FlatState:
        return {
            "features": self.features,
            "scales": self.scales,
            "coefficients": self.coefficients,
            "term_weights": self.term_weights,
            "intercept": self.intercept,
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls(state["features"])
        self.scales = state["scales"]
        self.coefficients = state["coefficients"]
        self.term_weights = state["term_weights"]
        self.intercept = state["intercept"]
        return self


def _compute_terms(w: Floats, instances: Any, pooled_features: Any, bags: Bags) -> Floats:
    """Return each bag's highest instance score, and the score of its max-pooled features."""
    return np.array([bags.reduce_max(instances @ w), pooled_features @ w])


def _solve_ridge(pooled_features: Any, positive: Floats, weights: Floats, max_iter: int) -> Floats:
    """Return the coefficients after each conjugate gradient step, until they converge.

    A coefficient's prior variance is ``(1 + relevance) / std``. The numerator lets a few strong
    features dominate. The denominator (Pareto scaling) reduces the weight of frequent features
    without amplifying rare ones as much as z-scores do.
    """
    if not weights.any():
        return np.zeros((1, pooled_features.shape[1]))
    variance, relevance = compute_column_statistics(pooled_features, positive, weights)
    scales = np.sqrt((1 + relevance) / np.where(variance > 0, np.sqrt(variance), np.inf))
    ridge = _RIDGE * scales**2 @ variance
    transposed = pooled_features.T

    def correlate_columns(values: Floats) -> Floats:
        centred = values - weights @ values / weights.sum()
        return np.asarray(scales * (transposed @ (weights * centred)))

    normal_matrix = LinearOperator(
        (scales.size, scales.size),
        lambda u: correlate_columns(pooled_features @ (scales * u)) + ridge * u,
        dtype=float,
    )
    path: list[Floats] = []
    cg(
        normal_matrix,
        correlate_columns(positive),
        rtol=_TOLERANCE,
        maxiter=max_iter,
        callback=lambda u: path.append(scales * u),
    )
    return np.array(path or [np.zeros(scales.size)])
