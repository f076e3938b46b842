"""The stages of the boosting widget: its data, and the models that it fits."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from sparsekit import datasets, mil
from sparsekit_widgets.explorers._stages import track_progress

ROUND_COUNT = 15
ORNESS_GRID = np.linspace(0, 1, 11)
_MAX_FOLDS = 5


class UnlabelledBag(NamedTuple):
    instances: NDArray[Any]
    name: str
    file_name: str


class BagFile(NamedTuple):
    path: str
    options: dict[str, Any]
    columns: list[Any]


@dataclass(frozen=True)
class BagData:
    bags: list[NDArray[Any]]  # the labelled bags
    y: NDArray[Any]
    names: NDArray[Any]
    train: NDArray[Any]  # indices into ``bags``
    test: NDArray[Any]
    train_bags: list[NDArray[Any]]
    unlabelled: list[UnlabelledBag] = field(default_factory=list)
    is_planted: NDArray[Any] | None = None  # for each training instance, if known
    source: BagFile | None = None


@dataclass(frozen=True)
class BoostingHistory:
    train_accuracy: NDArray[Any]  # in percent, for each round
    test_accuracy: NDArray[Any]
    grid_scores: NDArray[Any]  # (round, grid point)
    witnesses: NDArray[Any]  # (round, positive bag): the index of its top training instance
    is_in_positive_bag: NDArray[Any]  # for each training instance
    pos_label: Any


def compute_separation(witness_rate: float) -> float:
    """Return a separation that decreases with ``witness_rate``, to keep the difficulty similar."""
    return round(3.3 * float(np.exp(-2.3 * witness_rate)), 2)


def make_planted_bags(witness_rate: float) -> BagData:
    separation = compute_separation(witness_rate)
    bags, y, is_planted = datasets.make_bags(
        360, bag_size=10, share=witness_rate, separation=separation, random_state=0
    )
    indices = np.arange(len(y))
    train, test = indices[:60], indices[60:]
    is_planted_in_train = np.concatenate(is_planted[:60])
    return BagData(bags, y, indices, train, test, bags[:60], is_planted=is_planted_in_train)


def fit_booster(
    data: BagData, indices: NDArray[Any], learner: str, orness: float, n_rounds: int = ROUND_COUNT
) -> mil.MIRealBoost | mil.OWABoost:
    gamma = mil.exponent_for_orness(orness)
    bags = [data.bags[index] for index in indices]
    if learner == "MIRealBoost":
        return mil.MIRealBoost(gamma, n_rounds=n_rounds, calibrate=False).fit(bags, data.y[indices])
    return mil.OWABoost(gamma, learners="kernel", n_rounds=n_rounds).fit(bags, data.y[indices])


def score_rounds(
    model: mil.MIRealBoost | mil.OWABoost, data: BagData, indices: NDArray[Any]
) -> NDArray[Any]:
    """Return the accuracy after each round, in percent."""
    rounds = model.staged_predict([data.bags[index] for index in indices])
    return np.array([100 * np.mean(predicted == data.y[indices]) for predicted in rounds])


def sweep_orness(data: BagData, learner: str) -> NDArray[Any]:
    """Return the test accuracy for each orness in ``ORNESS_GRID`` and each round."""
    models = (fit_booster(data, data.train, learner, x) for x in track_progress(ORNESS_GRID))
    return np.array([score_rounds(model, data, data.test) for model in models])


def record_rounds(
    data: BagData, learner: str, orness: float, grid: NDArray[Any]
) -> BoostingHistory:
    """Fit the training bags, and score them and the points of ``grid`` after each round."""
    model = fit_booster(data, data.train, learner, orness)
    stages = model.staged_instance_scores([grid, np.vstack(data.train_bags)])
    grid_scores, scores = map(np.array, zip(*stages, strict=True))
    sizes = [len(bag) for bag in data.train_bags]
    offsets = np.cumsum([0, *sizes])
    is_positive = data.y[data.train] == model.pos_label_
    witnesses = [
        offsets[index] + scores[:, offsets[index] : offsets[index + 1]].argmax(axis=1)
        for index in np.flatnonzero(is_positive)
    ]
    return BoostingHistory(
        score_rounds(model, data, data.train),
        score_rounds(model, data, data.test),
        grid_scores,
        np.transpose(witnesses),
        np.repeat(is_positive, sizes),
        model.pos_label_,
    )


def predict_unlabelled(data: BagData, learner: str, orness: float) -> NDArray[Any]:
    """Fit all labelled bags, and return the (round, bag) predictions for the unlabelled bags."""
    if not data.unlabelled:
        return np.empty((ROUND_COUNT, 0))
    model = fit_booster(data, np.arange(len(data.y)), learner, orness)
    return np.array(list(model.staged_predict([bag.instances for bag in data.unlabelled])))


def get_test_accuracy(history: BoostingHistory, round_number: int) -> float:
    return float(history.test_accuracy[round_number - 1])


def cross_validate(data: BagData, learner: str, orness: float, n_rounds: int) -> NDArray[Any]:
    """Return the out-of-fold prediction for each labelled bag."""
    fold_count = min(_MAX_FOLDS, *np.unique(data.y, return_counts=True)[1])
    folds = StratifiedKFold(fold_count, shuffle=True, random_state=0).split(data.y, data.y)
    predicted = data.y.copy()
    for train, test in track_progress(folds, fold_count):
        model = fit_booster(data, train, learner, orness, n_rounds)
        predicted[test] = model.predict([data.bags[index] for index in test])
    return predicted
