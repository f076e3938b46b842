"""The estimators whose pickles are recorded for each release, and the outputs to compare."""

import numpy as np
import pandas as pd

from sparsekit import datasets, lp, mil, mrf, nmf, video

METHODS = ("predict", "predict_proba", "decision_function", "transform", "variance")
STREAM_ATTRIBUTES = ("components_", "errors_", "labels_", "n_samples_seen_")


def fit_estimators():
    """Yield (name, fitted estimator, held-out input)."""
    yield from _fit_matrix_estimators()
    yield from _fit_bag_classifiers()
    yield from _fit_background_models()


def _fit_matrix_estimators():
    rng = np.random.default_rng(0)
    X, classes = datasets.make_parts(3, n_samples=120, n_features=12, random_state=0)
    table = pd.DataFrame(X, columns=list("abcdefghijkl"))
    readings = np.cumsum(rng.normal(size=(120, 1)), axis=0) + rng.normal(size=(120, 5))
    readings[rng.random(readings.shape) < 0.2] = np.nan
    chain_adjacency = np.eye(5, k=1) + np.eye(5, k=-1)
    response = 3 * X[:90, 1] + rng.normal(0, 0.01, 90)
    incomplete = np.where(rng.random(X.shape) < 0.1, np.nan, X)
    estimators = {
        "LpRegression": (lp.LpRegression(), table, response),
        "LpRegression-cv": (lp.LpRegression(lam="cv"), X, response),
        "SRC": (lp.SparseRepresentationClassifier(), X, classes[:90]),
        "SRC-robust": (lp.SparseRepresentationClassifier(p=1, q=0.5), X, classes[:90]),
        "DictionaryLearning": (lp.DictionaryLearning(6, random_state=0), X, None),
        "GaussianFieldImputer": (mrf.GaussianFieldImputer(chain_adjacency), readings, None),
        "GaussianFieldImputer-published": (
            mrf.GaussianFieldImputer(chain_adjacency, method="published", time_correlation=0),
            readings,
            None,
        ),
        "NMF": (nmf.NMF(3), X, None),
        "NMF-kullback-leibler": (nmf.NMF(3, beta_loss="kullback-leibler"), incomplete, None),
        "IncrementalNMF": (nmf.IncrementalNMF(3), X, None),
        "IncrementalNMF-multiplicative": (nmf.IncrementalNMF(3, method="multiplicative"), X, None),
        "IncrementalNMF-kullback-leibler": (
            nmf.IncrementalNMF(3, beta_loss="kullback-leibler"),
            X,
            None,
        ),
        "CompetitiveNMF": (nmf.CompetitiveNMF(), X, None),
        "CompetitiveNMF-max-error": (nmf.CompetitiveNMF(max_error=0.3), X, None),
    }
    for name, (model, data, targets) in estimators.items():
        yield name, model.fit(data[:90], targets), data[90:]
    yield "CompetitiveNMF-young", nmf.CompetitiveNMF().partial_fit(X[:20]), X[90:]


def _fit_bag_classifiers():
    bags, y, _ = datasets.make_bags(30, random_state=0)
    bags = [bag[:5] for bag in bags]
    text_labels = np.array(["no", "yes"])[y]
    classifiers = {
        "MIRealBoost": (mil.MIRealBoost(n_rounds=5), text_labels),
        "MILBoost": (mil.MILBoost(n_rounds=5), y),
        "OWABoost": (mil.OWABoost(n_rounds=5), text_labels),
        "OWABoost-3-classes": (mil.OWABoost(n_rounds=3), np.arange(30) % 3),
    }
    for name, (model, labels) in classifiers.items():
        yield name, model.fit(bags[:24], labels[:24]), bags[24:]
    yield "unfitted", mil.OWABoost("most", n_rounds=7), None


def make_object_masks():
    """Return the ground-truth masks of the moving and of the stationary object."""
    masks = np.zeros((2, 46, 24, 40), bool)
    for index in range(25, masks.shape[1]):
        masks[0, index, 2:10, index - 24 : index - 16] = True
        masks[1, index, 14:22, 24:34] = True
    return masks


def _fit_background_models():
    """Stop each stream while one object is moving and another has become stationary."""
    rng = np.random.default_rng(0)
    frames = rng.uniform(60, 140, (24, 40, 3)) + rng.normal(0, 2, (46, 24, 40, 3))
    moving, stationary = make_object_masks()
    frames[moving] = (240, 30, 30)
    frames[stationary] = (20, 230, 230)
    frames = frames.astype(np.uint8)
    streams = {
        "BackgroundModel": (video.BackgroundModel(patience=10), frames),
        "BackgroundModel-cells": (video.BackgroundModel(cell_size=2), frames[..., 0] / 255),
        "BackgroundModel-plain": (video.BackgroundModel(method="plain"), frames[..., 1]),
    }
    for name, (model, stream) in streams.items():
        for frame in stream[:32]:
            model.apply(frame)
        yield name, model, stream[32:]


def get_fitted_attributes(model):
    """Return the public fitted attributes, properties included."""
    names = [name for name in dir(model) if name.endswith("_") and not name.startswith("_")]
    return {name: getattr(model, name) for name in names if hasattr(model, name)}


def compute_outputs(model, X):
    """Return the model's outputs on X. A streaming model is then updated with X in place."""
    outputs = {"parameters": repr(model)}
    if X is None:
        return outputs
    for name, value in get_fitted_attributes(model).items():
        if isinstance(value, np.ndarray | np.number | int | float):
            outputs[f"attribute {name}"] = np.copy(value)
    outputs |= {method: getattr(model, method)(X) for method in METHODS if hasattr(model, method)}
    if hasattr(model, "instance_scores"):
        outputs["instance_scores"] = np.concatenate(model.instance_scores(X))
        outputs["staged"] = np.array(list(model.staged_decision_function(X)))
    if hasattr(model, "partial_fit"):
        model.partial_fit(X)
        for name in STREAM_ATTRIBUTES:
            if hasattr(model, name):
                outputs[f"later {name}"] = getattr(model, name)
    if hasattr(model, "apply"):
        outputs["masks"] = np.array([model.apply(frame) for frame in X])
        outputs["later background_"] = model.background_
    return outputs
