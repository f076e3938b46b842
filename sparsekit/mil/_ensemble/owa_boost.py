"""OWABoost: a stacked ensemble of boosted models."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Self

import numpy as np

from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import (
    as_count,
    as_generator,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.mil._bags import Bags
from sparsekit.mil._base import BagClassifier
from sparsekit.mil._distance import MIN_UNCLIPPED_DENSITY, InstanceScaler
from sparsekit.mil._ensemble.folds import Folds
from sparsekit.mil._ensemble.kernel_learner import KernelLearner
from sparsekit.mil._ensemble.linear_learner import LinearLearner
from sparsekit.mil._ensemble.prototype_learner import PrototypeLearner
from sparsekit.mil._ensemble.tree_learner import N_POOLED_STATISTICS, FeaturePooler, TreeLearner
from sparsekit.mil._feature_ranges import FeatureRanges
from sparsekit.mil._labels import compute_relevance
from sparsekit.mil._owa.quantifiers import Quantifier, as_exponent
from sparsekit.mil._sparse import compute_densities, count_dense_features, screen_features
from sparsekit.storage import register_estimator

type Learner = KernelLearner | PrototypeLearner | TreeLearner | LinearLearner
_LEARNER_CLASSES: dict[str, type[Learner]] = {
    "kernel": KernelLearner,
    "prototype": PrototypeLearner,
    "tree": TreeLearner,
    "linear": LinearLearner,
}

# The prior mean of the stacking weights.
_PRIOR_WEIGHTS = {"kernel": 0.15, "prototype": 0.2, "tree": 0.8, "linear": 1.0}
_MAX_SPARSE_DENSITY = 0.5  # a feature is sparse if it is 0 in most instances
_RELEVANCE_OFFSET = (
    6.0  # added to each feature's relevance, so that chance correlations have little effect
)
_MAX_ROUNDS = 10_000
_BYTES_PER_BAG = 1500
_BYTES_PER_BAG_FEATURE = 36


@dataclass(frozen=True)
class StackedEnsemble:
    """A weighted sum of the learners' log-odds."""

    learners: dict[str, Learner]
    weights: Floats
    intercept: float
    importances: Floats

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        return self._combine_scores(
            [learner.iterate_bag_scores(bags, rounds) for learner in self.learners.values()]
        )

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]:
        return self._combine_scores(
            [model.iterate_instance_scores(bags, rounds) for model in self.learners.values()]
        )

    def _combine_scores(self, scores: list[Iterator[Floats]]) -> Iterator[Floats]:
        return (self.weights @ stage + self.intercept for stage in zip(*scores, strict=True))

    def export_state(self) -> FlatState:
        state = {
            "learner_names": np.array(list(self.learners)),
            "weights": self.weights,
            "intercept": self.intercept,
            "importances": self.importances,
        }
        for name, learner in self.learners.items():
            state |= add_prefix(name, learner.export_state())
        return state

    @classmethod
    def from_state(cls, state: FlatState) -> Self:
        learners = {
            name: _LEARNER_CLASSES[name].from_state(select_prefix(name, state))
            for name in state["learner_names"].tolist()
        }
        return cls(learners, state["weights"], state["intercept"], state["importances"])


@register_estimator
@dataclass(eq=False, repr=False)
class OWABoost(BagClassifier):
    """A stacked ensemble of boosted RBF kernel, prototype, randomized tree and linear models.

    This is the recommended bag classifier, and is this library's own design. For the published
    OWA boosting algorithm (Hajimirsadeghi and Mori, 2012), use ``MIRealBoost``.

    The first three base models maximize the bag log-likelihood, each with its own weak learner:

    "kernel"
        Scores each instance by RBF kernels centred on training instances, and pools the scores:
        ``P_i = expit(sum_j v_j F_(j))``, with ``v = owa_weights(n_i, aggregator)``.
    "prototype"
        A linear model of each bag's maximum RBF similarity to training instances, as in MILES.
        The distance weights each feature by its correlation with the labels.
    "tree"
        Extremely randomized trees on each feature's maximum, mean and minimum over the bag, and
        on its OWA under ``aggregator`` in descending and in ascending order.
    "linear"
        A ridge regression on the sparse features, which are 0 in most instances, as in text. It is
        omitted if there are none, and replaces "prototype" if most features are over 90% zeros.

    Their log-odds are combined by logistic regression with non-negative weights, fitted to
    out-of-fold scores. (The prototype distance is fitted once, on all training bags.) Multiclass
    problems are fitted one-vs-rest.

    Parameters
    ----------
    aggregator : str or float
        The quantifier or exponent of the kernel and tree models, as for ``owa_weights``.
    n_rounds, class_weight, pos_label, progress, max_memory
        See ``BagClassifier``, which also documents the methods.
    learners : str or tuple of str
        The base models to include.
    kernel_width : float in [0.01, 100]
        Scale factor for all RBF bandwidths. At 1 they are near the instances' standard deviation.
    random_state : int, Generator or None
        Seeds the folds, the prototypes and the trees.

    Attributes
    ----------
    learner_weights_ : dict
        Each fitted model's weight times the standard deviation of its scores, normalized to sum 1.

    Notes
    -----
    The prototype and tree models score whole bags, so they score an instance by adding it to a
    typical negative bag. Taught in lesson 16.

    Examples
    --------
    >>> from sparsekit.datasets import make_bags
    >>> bags, y, planted = make_bags(200, separation=5, random_state=0)
    >>> model = OWABoost().fit(bags[:150], y[:150])
    >>> bool(model.score(bags[150:], y[150:]) > 0.9)
    True
    >>> positive = int(y.argmax())
    >>> bool(planted[positive][model.instance_scores(bags)[positive].argmax()])
    True
    """

    aggregator: Quantifier = "some"
    _: KW_ONLY
    n_rounds: int = 40
    learners: str | Sequence[str] = ("kernel", "prototype", "tree", "linear")
    kernel_width: float = 1.0
    random_state: Seed = 0
    models_: Sequence[StackedEnsemble] = field(init=False)

    @property
    def learner_weights_(self) -> dict[str, float]:
        importances = np.mean([model.importances for model in self.models_], axis=0)
        return dict(zip(self.models_[0].learners, importances.tolist(), strict=True))

    def _fit_binary(self, bags: Bags, positive: Floats, weights: Floats) -> StackedEnsemble:
        n_rounds = as_count(self.n_rounds, "n_rounds", high=_MAX_ROUNDS)
        rng = as_generator(self.random_state)
        n_features = count_dense_features(bags)
        table_bytes = len(bags) * (_BYTES_PER_BAG_FEATURE * n_features + _BYTES_PER_BAG)
        require_memory(
            16 * bags.n_instances * n_features + table_bytes,
            self.max_memory,
            "pass fewer bags in X",
        )
        learners = self._make_learners(bags, positive)
        folds = Folds.make_stratified(positive, weights, rng)
        progress_iterator = report_progress(
            learners.values(), self.progress, "OWABoost", len(learners)
        )
        out_of_fold = np.array(
            [learner.fit(bags, folds, n_rounds, rng) for learner in progress_iterator]
        )
        out_of_fold -= folds.prior
        prior_weights = np.array([_PRIOR_WEIGHTS[name] for name in learners])
        stacking_weights, intercept = folds.fit_stacking_weights(out_of_fold, prior_weights)
        contributions = stacking_weights * (out_of_fold.std(axis=1) + 1e-12)
        return StackedEnsemble(
            learners,
            stacking_weights,
            intercept - stacking_weights.sum() * folds.prior,
            contributions / contributions.sum(),
        )

    def _make_learners(self, bags: Bags, positive: Floats) -> dict[str, Learner]:
        gamma = as_exponent(self.aggregator, "aggregator")
        width = as_number(self.kernel_width, "kernel_width", 0.01, 100)
        requested = np.atleast_1d(self.learners).tolist() or [self.learners]
        names = {as_option(name, "learners", _PRIOR_WEIGHTS) for name in requested}
        # Selecting features by their labels would bias the out-of-fold scores.
        ranges = FeatureRanges.estimate(bags, positive, screen_features(bags, None))
        pooler = FeaturePooler(bags, ranges, gamma)
        pooled_features = pooler.transform(bags)
        densities = compute_densities(bags)
        sparse_features = np.flatnonzero((densities > 0) & (densities < _MAX_SPARSE_DENSITY))
        has_linear = "linear" in names and (sparse_features.size > 0 or len(names) == 1)
        # The relevance of rare features is mostly noise. The prototype distance would overfit it,
        # and the out-of-fold scores would not reveal that, since it uses all bags.
        if has_linear and np.median(densities[ranges.features]) < MIN_UNCLIPPED_DENSITY:
            names.discard("prototype")
        learners: dict[str, Learner] = {}
        if "kernel" in names:
            uniform_weights = np.ones(ranges.features.size)
            learners["kernel"] = KernelLearner(
                InstanceScaler(bags, ranges, uniform_weights, width), gamma
            )
        if "prototype" in names:
            max_relevance = (
                compute_relevance(pooled_features, positive)
                .reshape(N_POOLED_STATISTICS, -1)
                .max(axis=0)
            )
            feature_weights = np.sqrt(_RELEVANCE_OFFSET + max_relevance)
            learners["prototype"] = PrototypeLearner(
                InstanceScaler(bags, ranges, feature_weights, width)
            )
        if "tree" in names:
            learners["tree"] = TreeLearner(pooler, pooled_features)
        if has_linear:
            all_features = np.arange(densities.size)
            learners["linear"] = LinearLearner(
                sparse_features if sparse_features.size else all_features
            )
        return learners

    _model_class = StackedEnsemble
