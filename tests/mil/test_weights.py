"""Sample weights, class weights and calibration."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import log_loss, recall_score

from sparsekit import mil
from sparsekit.datasets import make_bags

MODELS = [mil.MIRealBoost(n_rounds=20), mil.MILBoost(n_rounds=20), mil.OWABoost(n_rounds=20)]


@pytest.mark.parametrize("class_weight", [None, "balanced"])
@pytest.mark.parametrize("model", [*MODELS[:2], mil.MIRealBoost("noisy-or", n_rounds=9)], ids=repr)
def test_integer_sample_weight_equals_repeating_bags(model, class_weight):
    bags, y, _ = make_bags(90, bag_size=(1, 25), n_features=6, random_state=0)
    bags[3][0, 2] = -9999
    counts = np.random.default_rng(0).integers(4, size=90)
    model = clone(model).set_params(class_weight=class_weight)
    repeated_indices = np.repeat(np.arange(90), counts)
    expected = model.fit(
        [bags[i] for i in repeated_indices], y[repeated_indices]
    ).decision_function(bags)
    actual = model.fit(bags, y, sample_weight=counts).decision_function(bags)
    np.testing.assert_allclose(actual, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("model", [*MODELS, mil.MIRealBoost("auto", n_rounds=2)], ids=repr)
def test_sample_weight_resolves_conflicting_labels(model):
    bags, y, _ = make_bags(160, separation=6, random_state=0)
    weights = np.repeat([1, 0.01], [40, 80])
    labels = np.append(y[:40], 1 - y[40:120])
    model = clone(model).set_params(pos_label=1).fit(bags[:120], labels, sample_weight=weights)
    assert model.score(bags[120:], y[120:]) > 0.9


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_zero_weight_removes_bag_and_normalized_weights_equal_none(model):
    bags, y, _ = make_bags(41, random_state=0)
    expected = clone(model).fit(bags[:40], y[:40]).decision_function(bags)
    model = clone(model).fit(bags, [*y[:40], 2], sample_weight=[1 / 64] * 40 + [0])
    np.testing.assert_allclose(model.decision_function(bags), expected, atol=1e-4)


@pytest.mark.parametrize("model", [*MODELS, mil.MIRealBoost("half"), mil.MIRealBoost()], ids=repr)
def test_rare_positive_bags_are_predicted_with_calibrated_probabilities(model):
    bags, y, _ = make_bags(
        1000, bag_size=(5, 30), n_features=8, separation=5, positive_bags=0.05, random_state=1
    )
    probabilities = clone(model).fit(bags[:400], y[:400]).predict_proba(bags[400:])[:, 1]
    assert recall_score(y[400:], probabilities > 0.5) > 0.3
    assert probabilities.mean() == pytest.approx(y.mean(), abs=0.02)
    assert log_loss(y[400:], probabilities) < 0.7 * log_loss(y[400:], np.full(600, 0.05))


def test_calibration_preserves_ranking_and_is_not_overconfident_on_noise():
    rng = np.random.default_rng(0)
    bags = rng.normal(size=(400, 4, 60))
    y = np.arange(400) % 2
    calibrated, uncalibrated = (
        mil.MIRealBoost(calibrate=calibrate).fit(bags[:80], y[:80]).predict_proba(bags[80:])[:, 1]
        for calibrate in (True, False)
    )
    np.testing.assert_array_equal(calibrated.argsort(), uncalibrated.argsort())
    assert log_loss(y[80:], calibrated) < min(0.75, log_loss(y[80:], uncalibrated))


def test_calibrated_stage_equals_model_with_fewer_rounds():
    bags, y, _ = make_bags(100, n_features=12, positive_bags=0.1, random_state=0)
    stages = list(mil.MIRealBoost(n_rounds=12).fit(bags, y).staged_decision_function(bags))
    expected = mil.MIRealBoost(n_rounds=4).fit(bags, y).decision_function(bags)
    np.testing.assert_allclose(stages[3], expected, atol=1e-2)
