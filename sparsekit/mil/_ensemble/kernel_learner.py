"""Kernel boosting: each round adds the functional gradient, smoothed by an RBF kernel."""

from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.mil._bags import Bags, compute_starts
from sparsekit.mil._distance import (
    InstanceScaler,
    apply_rbf,
    compute_negative_sqdist,
    generate_instance_slices,
    get_max_prototypes,
)
from sparsekit.mil._ensemble.folds import Folds
from sparsekit.mil._owa.pooling import Pooling

_RBF_GAMMA = 2.0
_MAX_CENTRES_PER_BAG = 32
_MAX_CENTRES = 1500  # the Gram matrix is quadratic in the number of centres
_MAX_STEP = 3.0


class KernelLearner:
    """Instance scores ``F(z) = b + sum_c a_c k(z, c)``; a bag's score is their OWA."""

    def __init__(self, scaler: InstanceScaler, gamma: float) -> None:
        self.scaler = scaler
        self.gamma = gamma

    def fit(self, bags: Bags, folds: Folds, n_rounds: int, rng: np.random.Generator) -> Floats:
        """Fit the model, and return each bag's out-of-fold score."""
        limits = _allocate_centres(bags, folds.positive, rng)
        sample = bags.subsample(limits, rng)
        is_sampled = limits > 0
        self.centres = self.scaler.transform(sample.instances)
        gram = apply_rbf(compute_negative_sqdist(self.centres, self.centres), _RBF_GAMMA)
        sample_folds = Folds(
            folds.positive[is_sampled], folds.fold_indices[is_sampled], folds.weights[:, is_sampled]
        )
        out_of_fold = np.empty(len(bags))
        sample_scores = self._run_boosting(gram, sample.sizes, sample_folds, n_rounds)
        out_of_fold[is_sampled] = sample_folds.select_out_of_fold(sample_scores)
        if get_max_prototypes(bags) < len(gram):
            self._reduce_centres(gram, get_max_prototypes(bags))
        if not is_sampled.all():
            remaining_bags = bags.subsample(np.where(is_sampled, 0, _MAX_CENTRES_PER_BAG), rng)
            out_of_fold[~is_sampled] = next(self.iterate_bag_scores(remaining_bags, [n_rounds]))
        return out_of_fold

    def _run_boosting(self, gram: Floats32, sizes: Ints, folds: Folds, n_rounds: int) -> Floats:
        # All folds' models are trained together, each on its own copy of the bag offsets.
        n_models = len(folds.weights)
        pooling = Pooling(compute_starts(np.tile(sizes, n_models)), self.gamma)
        scores = np.zeros((n_models, len(gram)))
        intercepts = np.full((n_models, 1), folds.prior)
        self.coefficients = np.empty((n_rounds, len(gram)))
        self.intercepts = np.empty(n_rounds)

        def pool_values(values: Floats) -> Floats:
            return pooling.sum_by_bag((instance_weights * values).ravel()).reshape(n_models, -1)

        for round_index in range(n_rounds):
            instance_weights = pooling.compute_weights(scores.ravel()).reshape(scores.shape)
            pooled_scores = pool_values(scores)
            bag_gradient, hessian = folds.compute_derivatives(pooled_scores + intercepts)
            intercepts[:, 0] += bag_gradient.sum(axis=1) / (hessian.sum(axis=1) + 1)
            bag_gradient, hessian = folds.compute_derivatives(pooled_scores + intercepts)
            gradient = instance_weights * np.repeat(bag_gradient, sizes, axis=1)
            gradient[np.abs(gradient) < 1e-20] = 0  # subnormal products are slow
            direction = _multiply_gram(gram, gradient.astype(np.float32))
            bag_direction = pool_values(direction)
            newton_step = np.vecdot(bag_gradient, bag_direction) / (
                np.vecdot(hessian, bag_direction**2) + 1e-12
            )
            step = newton_step.clip(0, _MAX_STEP)[:, None]
            scores += step * direction
            self.coefficients[round_index] = step[-1] * gradient[-1]
            self.intercepts[round_index] = intercepts[-1, 0]
        self.coefficients = self.coefficients.cumsum(axis=0)
        return np.asarray(pooling.compute_owa(scores.ravel()).reshape(n_models, -1) + intercepts)

    def _reduce_centres(self, gram: Floats32, n_kept: int) -> None:
        """Refit each round's scores by least squares on the ``n_kept`` largest-weight centres."""
        kept = np.argsort(-np.abs(self.coefficients[-1]))[:n_kept]
        solution = np.linalg.lstsq(gram[:, kept], gram @ self.coefficients.T, rcond=1e-4)[0]
        self.centres = self.centres[kept]
        self.coefficients = solution.T.astype(float)

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        stages = np.asarray(rounds) - 1
        coefficients = self.coefficients[stages].astype(np.float32)
        scores = np.empty((len(stages), bags.n_instances))
        for rows in generate_instance_slices(bags, self.centres):
            points = self.scaler.transform(bags.instances[rows])
            similarity = apply_rbf(compute_negative_sqdist(self.centres, points), _RBF_GAMMA)
            scores[:, rows] = coefficients @ similarity + self.intercepts[stages, None]
        return iter(scores)

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        return map(
            Pooling(bags.starts, self.gamma).compute_owa, self.iterate_instance_scores(bags, rounds)
        )

    def export_state(self) -> FlatState:
        return {
            "centres": self.centres,
            "gamma": self.gamma,
            "coefficients": self.coefficients,
            "intercepts": self.intercepts,
            **add_prefix("scaler", self.scaler.export_state()),
        }

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        self = cls.__new__(cls)
        self.centres = state["centres"]
        self.gamma = state["gamma"]
        self.coefficients = state["coefficients"]
        self.intercepts = state["intercepts"]
        self.scaler = InstanceScaler.from_state(select_prefix("scaler", state))
        return self


def _allocate_centres(bags: Bags, positive: Floats, rng: np.random.Generator) -> Ints:
    """Return the number of centres per bag, alternating between classes if not all bags fit."""
    rank_in_class = np.empty(len(bags), np.int64)
    for label in (0, 1):
        rank_in_class[positive == label] = rng.permutation(np.count_nonzero(positive == label))
    limits = np.minimum(bags.sizes, _MAX_CENTRES_PER_BAG)
    order = np.argsort(rank_in_class, kind="stable")
    if limits.sum() > _MAX_CENTRES:
        limits = np.minimum(limits, _MAX_CENTRES_PER_BAG // 2)
    limits[order[limits[order].cumsum() > _MAX_CENTRES]] = 0
    return limits


@jit_compile
def _multiply_gram(gram: Floats32, gradient: Floats32) -> Floats:
    """Return ``gradient @ gram`` for the N_FOLDS + 1 = 5 models, in one pass over ``gram``."""
    out = np.empty(gradient.shape)
    for i in range(len(gram)):
        a = b = c = d = e = np.float32(0)
        for j in range(len(gram)):
            a += gram[i, j] * gradient[0, j]
            b += gram[i, j] * gradient[1, j]
            c += gram[i, j] * gradient[2, j]
            d += gram[i, j] * gradient[3, j]
            e += gram[i, j] * gradient[4, j]
        out[0, i], out[1, i], out[2, i], out[3, i], out[4, i] = a, b, c, d, e
    return out
