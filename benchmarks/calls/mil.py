"""Timing cases for every public call of ``sparsekit.mil``."""

import tempfile
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import StandardScaler

from benchmarks.calls.timing import Call
from sparsekit import datasets, mil

rng = np.random.default_rng(2027)
_BAGS_LABEL = "{} bags of about 10 × 30"
_MODELS: dict[str, Callable[[], mil.BagClassifier]] = {
    "OWABoost": mil.OWABoost,
    "MIRealBoost": mil.MIRealBoost,
    "MILBoost": mil.MILBoost,
}


def _make_bags(n_bags: int, size: int | tuple[int, int] = (5, 15)) -> tuple[Any, Any]:
    return datasets.make_bags(n_bags, bag_size=size, n_features=30, random_state=rng)[:2]


def _prepare_dense_pooling(pool: Callable[..., Any], n_bags: int) -> Callable[[], Any]:
    return partial(pool, rng.random((n_bags, 20)))


def _prepare_ragged_pooling(pool: Callable[..., Any], n_bags: int) -> Callable[[], Any]:
    return partial(pool, [rng.random(size) for size in rng.integers(1, 40, n_bags)])


def _prepare_fit(make_model: Callable[[], mil.BagClassifier], n_bags: int) -> Callable[[], Any]:
    return partial(make_model().fit, *_make_bags(n_bags))


def _prepare_prediction(name: str, method: str, n_bags: int) -> Callable[[], Any]:
    predict = getattr(_MODELS[name]().fit(*_make_bags(200)), method)
    bags, _ = _make_bags(n_bags)
    if method.startswith("staged"):
        return lambda: deque(predict(bags), maxlen=1)
    return partial(predict, bags)


def _prepare_large_bag_prediction(size: int) -> Callable[[], Any]:
    return partial(mil.OWABoost().fit(*_make_bags(200)).predict, _make_bags(100, size)[0])


def _prepare_transform(n_bags: int) -> Callable[[], Any]:
    return partial(mil.InstanceTransformer(StandardScaler()).fit_transform, _make_bags(n_bags)[0])


def _prepare_read_bags(n_rows: int) -> Callable[[], Any]:
    table = pd.DataFrame(rng.normal(size=(n_rows, 30)).round(4))
    table.insert(0, "bag", np.arange(n_rows) // 10)
    table.insert(1, "label", table["bag"] % 2)
    directory = tempfile.TemporaryDirectory()  # the returned closure keeps it alive
    table.to_csv(Path(directory.name, "bags.csv"), index=False)
    return lambda: mil.read_bags(Path(directory.name, "bags.csv"))


_owa_some = partial(mil.owa, quantifier="some")
_PREDICTION_METHODS = [
    *((name, method) for name in _MODELS for method in ("predict", "instance_scores")),
    ("OWABoost", "predict_proba"),
    ("OWABoost", "decision_function"),
    ("OWABoost", "staged_predict"),
    ("OWABoost", "staged_instance_scores"),
]
CALLS = [
    Call("mil.owa", "{} bags of 20", 10_000, partial(_prepare_dense_pooling, _owa_some)),
    Call(
        "mil.owa", "a list of {} bags of 1 to 39", 3000, partial(_prepare_ragged_pooling, _owa_some)
    ),
    Call("mil.noisy_or", "{} bags of 20", 10_000, partial(_prepare_dense_pooling, mil.noisy_or)),
    Call(
        "mil.noisy_or",
        "a list of {} bags of 1 to 39",
        3000,
        partial(_prepare_ragged_pooling, mil.noisy_or),
    ),
    Call("mil.owa_weights", "{} ranks", 100_000, lambda n: partial(mil.owa_weights, n, "few")),
    Call(
        "mil.quantify", "{} fractions", 100_000, lambda n: partial(mil.quantify, rng.random(n), 3)
    ),
    Call("mil.orness", "{} weights", 100_000, lambda n: partial(mil.orness, rng.random(n))),
    Call(
        "mil.exponent_for_orness", "a number", None, lambda _: partial(mil.exponent_for_orness, 1)
    ),
    *(
        Call(f"mil.{name}.fit", _BAGS_LABEL, 200, partial(_prepare_fit, make_model))
        for name, make_model in _MODELS.items()
    ),
    Call(
        "mil.MIRealBoost.fit",
        _BAGS_LABEL + ', `"auto"`, 10 rounds',
        100,
        partial(_prepare_fit, partial(mil.MIRealBoost, "auto", n_rounds=10)),
    ),
    *(
        Call(f"mil.{name}.{method}", _BAGS_LABEL, 300, partial(_prepare_prediction, name, method))
        for name, method in _PREDICTION_METHODS
    ),
    Call("mil.OWABoost.predict", "100 bags of {} × 30", 100, _prepare_large_bag_prediction),
    Call("mil.InstanceTransformer.fit_transform", _BAGS_LABEL, 300, _prepare_transform),
    Call("mil.read_bags", "a CSV file of {} × 30", 5000, _prepare_read_bags),
]
