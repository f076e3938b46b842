"""The base class of the bag classifiers: label encoding, one-vs-rest fitting and prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, ClassVar, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, require_memory
from sparsekit.mil._bags import BagList, Bags, get_column_names, pack_bags
from sparsekit.mil._labels import (
    ClassWeight,
    apply_sample_weight,
    compute_bag_weights,
    encode_labels,
    select_positive_class,
)
from sparsekit.mil._sparse import count_dense_features

_BYTES_PER_DENSE_VALUE = 24


class BinaryModel(Protocol):
    """A fitted model that yields positive-class log-odds after each of ascending ``rounds``."""

    def iterate_bag_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]: ...

    def iterate_instance_scores(self, bags: Bags, rounds: Sequence[int]) -> Iterator[Floats]: ...

    def export_state(self) -> FlatState: ...

    @classmethod
    def from_state(cls, state: FlatState) -> Self: ...


@dataclass(eq=False, repr=False, kw_only=True)
class BagClassifier(ClassifierMixin, BaseEstimator):
    """A scikit-learn classifier whose samples are bags: ``X`` is a list of (n_i, d) arrays.

    A bag may also be a SciPy sparse matrix, which gives the result of its dense form. Multiclass
    problems are fitted one-vs-rest. Every subclass has these parameters.

    Parameters
    ----------
    n_rounds : int
        Rounds of boosting. The ``staged_`` methods give the result after each of them.
    class_weight : "balanced" or dict, optional
        "balanced" gives each class the same total weight, which raises recall of a rare class.
    pos_label : label, optional
        For two classes, the positive class: the one whose bags contain witness instances. For
        numeric labels the default is the larger. For string labels it is inferred from the data,
        as the class that better fits the multiple-instance assumption.
    progress : bool
        Show a progress bar while fitting.
    max_memory : float
        Memory limit in bytes. A call needs about 24 bytes per value in ``X``; more for tiny bags.
        For sparse bags the requirement grows with the number of non-zeros.

    Attributes
    ----------
    classes_ : (n_classes,) array
        The labels, sorted.
    pos_label_ : label
        The class that high instance scores indicate; None if there are more than two classes.
    n_features_in_, n_rounds_ : int
        The numbers of features and of boosting rounds in ``fit``.

    Examples
    --------
    >>> from sparsekit import mil
    >>> bags = [[[0], [9]], [[1], [0]], [[8], [1], [0]], [[0]]]
    >>> model = mil.MILBoost().fit(bags, ["ill", "not ill", "ill", "not ill"])
    >>> isinstance(model, BagClassifier), str(model.pos_label_)
    (True, 'ill')
    >>> model.predict([[[1], [1], [9]]]).tolist()
    ['ill']
    >>> int(model.instance_scores([[[1], [1], [9]]])[0].argmax())
    2
    """

    n_rounds: int = 100
    class_weight: ClassWeight = None
    pos_label: Any = None
    progress: bool = False
    max_memory: float = DEFAULT_MAX_MEMORY
    models_: Sequence[BinaryModel] = field(init=False)

    def _tune_hyperparameters(
        self, bags: Bags, codes: Ints, weights: Floats, positive_code: int | None
    ) -> None:
        """Select hyperparameters that all one-vs-rest models share."""

    def _run_rounds[Item](self, steps: Iterator[Item]) -> list[Item]:
        rounds = islice(steps, self.n_rounds)
        return list(report_progress(rounds, self.progress, type(self).__name__, self.n_rounds))

    def _fit_binary(self, bags: Bags, positive: Floats, weights: Floats) -> BinaryModel:
        raise NotImplementedError

    def fit(self, X: BagList, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit the model to labelled bags.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.
        y : (n_bags,) array
            One label per bag.
        sample_weight : (n_bags,) array, optional
            The number of times that each bag counts; 0 removes it. If the mean of the positive
            weights is below 1, they are rescaled to mean 1. It multiplies ``class_weight``.

        Returns
        -------
        self
            The fitted estimator.
        """
        n_rounds = as_count(self.n_rounds, "n_rounds")
        bags = pack_bags(X, self.max_memory)
        feature_names = get_column_names(X)
        classes, codes = encode_labels(y, len(bags))
        if sample_weight is not None:
            bags, classes, codes = apply_sample_weight(sample_weight, bags, classes, codes)
        n_bytes = _BYTES_PER_DENSE_VALUE * bags.n_instances * count_dense_features(bags)
        require_memory(n_bytes, self.max_memory, "pass fewer bags in X")
        weights = compute_bag_weights(self.class_weight, classes, codes, bags.frequencies)
        positive_code = select_positive_class(self.pos_label, classes, codes, bags)
        self._tune_hyperparameters(bags, codes, weights, positive_code)
        self.models_ = [
            self._fit_binary(bags, (codes == code).astype(np.float64), weights)
            for code in (range(classes.size) if positive_code is None else [positive_code])
        ]
        self.classes_ = classes
        self.pos_label_ = None if positive_code is None else classes[positive_code]
        self.n_features_in_ = bags.instances.shape[1]
        self.n_rounds_ = n_rounds
        self._feature_names = feature_names
        return self

    def decision_function(self, X: BagList) -> Floats:
        """Compute the log-odds of each bag.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        (n_bags,) or (n_bags, n_classes) array
            Log-odds of ``classes_[1]``, or of each class if there are more than two.
        """
        return next(self._iterate_bag_scores(X, staged=False))

    def predict_proba(self, X: BagList) -> Floats:
        """Predict the probability of each class.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        (n_bags, n_classes) array
            In the order of ``classes_``.
        """
        return _compute_probabilities(self.decision_function(X))

    def predict(self, X: BagList) -> NDArray[Any]:
        """Predict the most probable label of each bag.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        (n_bags,) array
            The labels.
        """
        return self._decode_labels(self.decision_function(X))

    def instance_scores(self, X: BagList) -> list[Floats]:
        """Compute each instance's log-odds for ``pos_label_``.

        A score depends on its instance alone, so scores can be compared between bags.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        list of arrays
            One array per bag: (n_i,), or (n_i, n_classes) with more than two classes.
        """
        return next(self._iterate_instance_scores(X, staged=False))

    def staged_decision_function(self, X: BagList) -> Iterator[Floats]:
        """Iterate over ``decision_function`` after each boosting round.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        iterator
            One result per round.
        """
        return self._iterate_bag_scores(X, staged=True)

    def staged_predict_proba(self, X: BagList) -> Iterator[Floats]:
        """Iterate over ``predict_proba`` after each boosting round.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        iterator
            One result per round.
        """
        return map(_compute_probabilities, self.staged_decision_function(X))

    def staged_predict(self, X: BagList) -> Iterator[NDArray[Any]]:
        """Iterate over ``predict`` after each boosting round.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        iterator
            One result per round.
        """
        return map(self._decode_labels, self.staged_decision_function(X))

    def staged_instance_scores(self, X: BagList) -> Iterator[list[Floats]]:
        """Iterate over ``instance_scores`` after each boosting round.

        Parameters
        ----------
        X : list of (n_i, d) arrays
            The bags.

        Returns
        -------
        iterator
            One result per round.
        """
        return self._iterate_instance_scores(X, staged=True)

    def _iterate_bag_scores(self, X: BagList, *, staged: bool) -> Iterator[Floats]:
        bags, rounds = self._validate_predict_input(X, staged)
        sign = -1 if self.pos_label_ == self.classes_[0] else 1
        stages = zip(*(m.iterate_bag_scores(bags, rounds) for m in self.models_), strict=True)
        return (sign * _stack_scores(stage) for stage in stages)

    def _iterate_instance_scores(self, X: BagList, *, staged: bool) -> Iterator[list[Floats]]:
        bags, rounds = self._validate_predict_input(X, staged)
        stages = zip(*(m.iterate_instance_scores(bags, rounds) for m in self.models_), strict=True)
        return (bags.split(_stack_scores(stage)) for stage in stages)

    def _validate_predict_input(self, X: BagList, staged: bool) -> tuple[Bags, range]:
        check_is_fitted(self, "models_")
        bags = pack_bags(X, self.max_memory)
        if (n_features := bags.instances.shape[1]) != self.n_features_in_:
            raise ValueError(
                f"X has {n_features} features; the model was fitted on {self.n_features_in_}"
            )
        get_column_names(X, self._feature_names)
        return bags, range(1 if staged else self.n_rounds_, self.n_rounds_ + 1)

    def _decode_labels(self, scores: Floats) -> NDArray[Any]:
        codes = scores.argmax(axis=1) if scores.ndim == 2 else (scores > 0).astype(np.int64)
        return np.take(self.classes_, codes)

    _private_attributes = ("models_", "_feature_names")
    _model_class: ClassVar[type[BinaryModel]]

    def _export_state(self) -> FlatState:
        state: FlatState = {"n_models": len(self.models_)}
        if self._feature_names:
            state["feature_names"] = np.fromiter(self._feature_names, object)
        for index, model in enumerate(self.models_):
            state |= add_prefix(f"model_{index}", model.export_state())
        return state

    def _import_state(self, state: FlatState) -> None:
        self._feature_names = list(state.get("feature_names", ())) or None
        self.models_ = [
            self._model_class.from_state(select_prefix(f"model_{index}", state))
            for index in range(state["n_models"])
        ]


def _stack_scores(scores: Sequence[Floats]) -> Floats:
    return scores[0] if len(scores) == 1 else np.column_stack(scores)


def _compute_probabilities(scores: Floats) -> Floats:
    if scores.ndim == 1:
        return np.column_stack([expit(-scores), expit(scores)])
    return np.asarray(softmax(log_expit(scores), axis=1))
