import pickle
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score

from sparsekit import mil
from sparsekit.datasets import fetch_bags, load_musk1, make_bags

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


@pytest.fixture(params=[mil.MIRealBoost, mil.MILBoost, mil.OWABoost], ids=lambda c: c.__name__)
def model(request):
    return request.param(n_rounds=15)


@pytest.fixture(scope="module")
def separable_data():
    return make_bags(200, n_features=5, separation=6, random_state=0)


def compute_witness_hit_rate(scores, witness_masks):
    return np.mean(
        [mask[s.argmax()] for s, mask in zip(scores, witness_masks, strict=True) if mask.any()]
    )


@pytest.mark.parametrize("aggregator", mil.AGGREGATORS)
def test_mirealboost_bag_probability_aggregates_instance_probabilities(aggregator, separable_data):
    bags, y, _ = separable_data
    model = mil.MIRealBoost(aggregator, n_rounds=3, calibrate=False).fit(bags, y)
    p = [expit(scores) for scores in model.instance_scores(bags)]
    pooled = mil.noisy_or(p) if aggregator == "noisy-or" else mil.owa(p, aggregator)
    np.testing.assert_allclose(model.predict_proba(bags)[:, 1], pooled)


def test_milboost_selects_optimal_first_stump_and_decreases_loss():
    rng = np.random.default_rng(3)
    bags = list(rng.integers(0, 6, (40, 4, 3)))
    y = np.arange(40) % 2
    model = mil.MILBoost(n_rounds=20).fit(bags, y)
    x = np.vstack(bags)
    p = 1 / 5  # the initial instance probability for bags of 4
    bag_probability = 1 - (1 - p) ** 4
    gradient = np.repeat(p * (y - bag_probability) / bag_probability, 4)
    stumps = [
        s * np.sign(x[:, k] - threshold)
        for k in range(3)
        for threshold in np.arange(5) + 0.5
        for s in (1, -1)
    ]
    first_stage_scores = np.concatenate(next(model.staged_instance_scores(bags))) + np.log(4)
    np.testing.assert_array_equal(
        np.sign(first_stage_scores), max(stumps, key=lambda h: h @ gradient)
    )
    losses = [np.logaddexp(0, (1 - 2 * y) * s).sum() for s in model.staged_decision_function(bags)]
    assert (np.diff(losses) <= 1e-9).all()


def test_kernel_learner_matches_naive_implementation():
    bags, y, _ = make_bags(30, bag_size=4, n_features=3, random_state=2)
    x = np.vstack(bags)
    z = np.clip((x - x.mean(0)) / x.std(0), -3, 3)
    gram = np.exp(-2 * ((z[:, None] - z) ** 2).sum(2) / z.var(0).sum())
    instance_weights = np.full((30, 4), 0.25)
    scores = np.zeros((30, 4))
    bias = 0.0
    for _ in range(4):
        p = expit((instance_weights * scores).sum(1) + bias)
        bias += (y - p).sum() / (p @ (1 - p) + 1)
        p = expit((instance_weights * scores).sum(1) + bias)
        step = (gram @ (instance_weights * (y - p)[:, None]).ravel()).reshape(30, 4)
        bag_direction = (instance_weights * step).sum(1)
        scores += step * min(3, (y - p) @ bag_direction / (p * (1 - p) @ bag_direction**2))
        instance_weights = mil.owa_weights(4, "some")[np.argsort(np.argsort(-scores))]
    actual = mil.OWABoost(learners="kernel", n_rounds=4).fit(bags, y).instance_scores(bags)
    assert np.corrcoef(np.ravel(actual), scores.ravel())[0, 1] > 1 - 1e-8  # stacking rescales


@pytest.mark.parametrize("aggregator", ["some", "noisy-or"])
def test_mirealboost_keeps_accuracy_with_more_rounds_than_features(aggregator):
    bags, y, _ = make_bags(400, separation=5, random_state=0)
    models = [
        mil.MIRealBoost(aggregator, n_rounds=n, calibrate=False).fit(bags[:100], y[:100])
        for n in (2, 100)
    ]
    single_pass_accuracy, multi_pass_accuracy = (
        model.score(bags[100:], y[100:]) for model in models
    )
    assert multi_pass_accuracy >= max(single_pass_accuracy, 0.83)


def test_instance_scores_rank_witness_first(model, separable_data):
    bags, y, witness_masks = separable_data
    model.fit(bags[:100], y[:100])
    assert compute_witness_hit_rate(model.instance_scores(bags[100:]), witness_masks[100:]) > 0.97
    assert model.score(bags[100:], y[100:]) > 0.97


@pytest.mark.parametrize("learner", ["kernel", "prototype", "tree"])
def test_owaboost_single_learner_ranks_witness_first(learner, separable_data):
    bags, y, witness_masks = separable_data
    model = mil.OWABoost(learners=learner).fit(bags[:100], y[:100])
    assert compute_witness_hit_rate(model.instance_scores(bags[100:]), witness_masks[100:]) > 0.97
    assert model.score(bags[100:], y[100:]) > 0.97


def test_owaboost_downweights_kernel_learner_with_irrelevant_features():
    bags, y, witness_masks = make_bags(700, n_features=80, separation=4.5, random_state=4)
    model = mil.OWABoost().fit(bags[:200], y[:200])
    assert min(model.learner_weights_, key=model.learner_weights_.get) == "kernel"
    assert compute_witness_hit_rate(model.instance_scores(bags[200:]), witness_masks[200:]) > 0.98
    pooled_features = [np.hstack([bag.min(0), bag.max(0), bag.mean(0)]) for bag in bags]
    baseline = ExtraTreesClassifier(random_state=0).fit(pooled_features[:200], y[:200])
    assert model.score(bags[200:], y[200:]) >= baseline.score(pooled_features[200:], y[200:]) + 0.04


@pytest.mark.parametrize("fraction", [0.005, 0.1])
@pytest.mark.parametrize("model", [mil.MIRealBoost(), mil.OWABoost(learners="kernel")], ids=repr)
def test_fit_is_robust_to_missing_value_sentinel(model, fraction, separable_data):
    bags, y, _ = separable_data
    rng = np.random.default_rng(0)
    bags = [np.where(rng.random(bag.shape) < fraction, -9999, bag) for bag in bags]
    assert model.fit(bags[:100], y[:100]).score(bags[100:], y[100:]) > 0.94


def test_mirealboost_is_robust_to_two_sentinels_in_ordinal_features(separable_data):
    bags, y, _ = separable_data
    rng = np.random.default_rng(0)
    sentinels = [rng.choice([0, 99, 999], bag.shape, p=[0.98, 0.01, 0.01]) for bag in bags]
    bags = [np.where(c, c, bag.clip(-2, 4).round()) for bag, c in zip(bags, sentinels, strict=True)]
    assert mil.MIRealBoost().fit(bags[:100], y[:100]).score(bags[100:], y[100:]) > 0.93


@pytest.mark.parametrize(
    ("inlier_values", "witness_value"), [([0, 1e-6], 1), ([-9999, 0], 1), ([0, 1, 2], -9999)]
)
def test_fit_uses_outlier_value_that_determines_label(model, inlier_values, witness_value):
    bags = np.random.default_rng(0).choice(inlier_values, (80, 6, 1))
    y = np.arange(80) % 2
    bags[y == 1, 0] = witness_value
    assert model.fit(bags[:40], y[:40]).score(bags[40:], y[40:]) > 0.97


def test_balanced_class_weight_increases_minority_recall(model):
    bags, y, _ = make_bags(90, positive_bags=1 / 9, separation=3.2, random_state=5)
    new_bags, new_y, _ = make_bags(600, separation=3.2, random_state=6)
    assert y.sum() == 10
    unweighted_recall = recall_score(new_y, model.fit(bags, y).predict(new_bags))
    model.set_params(class_weight="balanced").fit(bags, y)
    assert recall_score(new_y, model.predict(new_bags)) > max(unweighted_recall, 0.87)
    assert model.score(new_bags, new_y) > 0.79


@pytest.mark.parametrize("model", [mil.MIRealBoost("noisy-or"), mil.MILBoost()], ids=repr)
def test_noisy_or_fits_large_negative_bag_without_underflow(model):
    bags, y, _ = make_bags(40, n_features=6, separation=5, random_state=7)
    large_bag = np.random.default_rng(0).normal(size=(1044, 6))
    large_bag[:, 5] += 3
    score_before = model.fit(bags, y).decision_function([large_bag])
    model.fit([*bags, large_bag], [*y, 0])
    assert np.isfinite(list(model.staged_decision_function([*bags, large_bag]))).all()
    assert model.decision_function([large_bag]) < min(0, score_before)


@pytest.mark.slow
def test_nested_selection_scores_at_chance_on_permuted_labels():
    bags, y = load_musk1()
    bags = [bag[:, ::8] for bag in bags]
    rng = np.random.default_rng(0)
    for model in (mil.MIRealBoost("auto", n_rounds=5), mil.OWABoost()):
        scores = [cross_val_score(model, bags, rng.permutation(y), cv=FOLDS) for _ in range(3)]
        assert abs(np.mean(scores) - 0.5) < 0.09


def test_auto_aggregator_matches_witness_rate():
    bags, y, _ = make_bags(200, bag_size=20, separation=4, random_state=0)
    assert mil.MIRealBoost("auto", n_rounds=4).fit(bags, y).aggregator_ in mil.AGGREGATORS[:3]
    bags, y, _ = make_bags(200, share=1, separation=0.6, spread=1, random_state=0)
    assert mil.MIRealBoost("auto", n_rounds=4).fit(bags, y).aggregator_ in mil.AGGREGATORS[3:7]


@pytest.mark.parametrize(
    "names", [(-1, 1), (False, True), ("no", "yes"), ("non-musk", "musk"), (0.5, 2.5)]
)
def test_fit_is_invariant_to_label_encoding(model, separable_data, names):
    bags, y, _ = separable_data
    relabelled_model = clone(model).fit(bags, np.take(names, y))
    model.fit(bags, y)
    assert relabelled_model.pos_label_ == names[1]
    np.testing.assert_array_equal(
        relabelled_model.predict(bags), np.take(names, model.predict(bags))
    )
    np.testing.assert_array_equal(
        relabelled_model.instance_scores(bags)[0], model.instance_scores(bags)[0]
    )


def test_pos_label_negates_decision_function(model, separable_data):
    bags, y, _ = separable_data
    expected = -clone(model).fit(bags, y).decision_function(bags)
    model.set_params(pos_label=0).fit(bags, 1 - y)
    np.testing.assert_array_equal(model.decision_function(bags), expected)


def test_fit_supports_multiclass_labels(model):
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    bags = rng.normal(size=(150, 5, 3))
    bags[np.arange(150), 0, y] += 7
    names = np.array(["ash", "elm", "oak"])[y]
    model.fit(bags[:90], names[:90])
    assert model.score(bags[90:], names[90:]) > 0.98
    np.testing.assert_allclose(model.predict_proba(bags).sum(axis=1), 1)
    assert model.instance_scores(bags)[4].shape == (5, 3)
    assert model.instance_scores(bags)[4][:, 1].argmax() == 0


def test_staged_predictions_end_at_final_model(model, separable_data):
    bags, y, _ = separable_data
    stages = list(model.fit(bags, y).staged_predict_proba(bags))
    assert len(stages) == 15
    assert not np.allclose(stages[0], stages[-1])
    np.testing.assert_allclose(stages[-1], model.predict_proba(bags), atol=1e-5)
    *_, last_stage = model.staged_instance_scores(bags)
    np.testing.assert_allclose(last_stage[3], model.instance_scores(bags)[3], atol=1e-4)


def test_fit_is_reproducible_across_threads_and_pickling(model, separable_data):
    bags, y, _ = separable_data
    with ThreadPoolExecutor(2) as pool:
        first_model, second_model = pool.map(lambda m: m.fit(bags, y), [model, clone(model)])
    restored = pickle.loads(pickle.dumps(second_model))
    np.testing.assert_array_equal(
        restored.decision_function(bags), first_model.decision_function(bags)
    )


@pytest.mark.slow
def test_grid_search_is_independent_of_n_jobs(separable_data):
    search = GridSearchCV(
        mil.OWABoost(n_rounds=5), {"aggregator": ["few", 2]}, cv=2, scoring="roc_auc"
    )
    scores = [search.set_params(n_jobs=n).fit(*separable_data[:2]).best_score_ for n in (1, 2)]
    assert scores[0] == scores[1] > 0.99


def test_fit_and_predict_report_invalid_input(model, separable_data):
    bags, y, _ = separable_data
    with pytest.raises(NotFittedError):
        model.predict(bags)
    for X, labels, message in [
        (bags[:2], [1, 1], "one class only"),
        ([bags[0], np.empty((0, 5))], [0, 1], "bag 1 of X must not be empty"),
        ([bags[0], bags[1][:, :4]], [0, 1], "bag 0 has 5 and bag 1 has 4"),
        (bags[:3], ["a", None, "b"], "no label missing"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(X, labels)
    with pytest.raises(ValueError, match="fitted on 5"):
        model.fit(bags, y).predict([np.ones((3, 2))])


def test_kernel_learner_is_accurate_above_centre_and_dimension_limits():
    bags, y, _ = make_bags(500, n_features=520, n_informative=200, separation=25, random_state=0)
    model = mil.OWABoost(learners="kernel", n_rounds=10).fit(bags[:400], y[:400])
    assert model.score(bags[400:], y[400:]) > 0.97


@pytest.mark.research_data
@pytest.mark.parametrize(
    ("name", "min_accuracies"), [("musk1", (0.84, 0.9)), ("tiger", (0.79, 0.86))]
)
def test_accuracy_regression_on_tuning_benchmarks(name, min_accuracies):
    """Regression test: the defaults were selected on these data sets."""
    for model, min_accuracy in zip(
        (mil.MIRealBoost(), mil.OWABoost()), min_accuracies, strict=True
    ):
        assert cross_val_score(model, *fetch_bags(name), cv=FOLDS).mean() > min_accuracy


def test_predict_rejects_reordered_data_frame_columns(model, separable_data):
    bags, y, _ = separable_data
    frames = [pd.DataFrame(bag, columns=list("abcde")) for bag in bags]
    model.fit(frames, y)
    np.testing.assert_array_equal(model.predict(frames), model.predict(bags))
    with pytest.raises(ValueError, match=r"bag 0 of X must have the columns \['a', 'b'"):
        model.predict([frames[0][list("edcba")]])


@pytest.mark.parametrize(
    "class_names", [("decoy", "active"), ("active", "decoy"), ("sain", "malade")]
)
def test_pos_label_is_inferred_from_witnesses(separable_data, class_names):
    noisy = make_bags(100, n_features=150, separation=4, random_state=0)
    for bags, y, *_ in (separable_data, noisy, load_musk1()):
        assert (
            mil.MILBoost(n_rounds=1).fit(bags, np.take(class_names, y)).pos_label_ == class_names[1]
        )


def test_tree_learner_depends_on_aggregator():
    # Both classes have the same extremes and mean; only the fraction of high values differs.
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    bags = rng.normal(size=(300, 20, 30))
    bags[..., 0] = np.where(y[:, None], np.resize([-1, 1], 20), 0) + 0.3 * bags[..., 0]
    bags[:, :2, 0] = [-3, 3]
    accuracy_some, accuracy_max = (
        mil.OWABoost(aggregator, learners="tree")
        .fit(bags[:150], y[:150])
        .score(bags[150:], y[150:])
        for aggregator in ("some", "at least one")
    )
    assert accuracy_some > 0.97
    assert accuracy_max < 0.6


def test_owaboost_limits_prototypes_for_large_bags():
    bags, y, _ = make_bags(200, bag_size=128, share=0.05, separation=4, random_state=0)
    model = mil.OWABoost(learners=["kernel", "prototype"]).fit(bags[:100], y[:100])
    kernel, prototype = model.models_[0].learners.values()
    assert max(len(kernel.centres), len(prototype.prototypes)) <= 64
    assert model.score(bags[100:], y[100:]) > 0.97


def test_owaboost_classifies_bags_larger_than_subsample():
    bags, y, _ = make_bags(140, bag_size=1000, n_features=12, share=0.05, random_state=0)
    assert mil.OWABoost().fit(bags[:60], y[:60]).score(bags[60:], y[60:]) > 0.97


def test_predict_accepts_read_only_memory_mapped_model(model, separable_data, tmp_path):
    bags, y, _ = separable_data
    joblib.dump(model.fit(bags, y), tmp_path / "model")
    mapped = joblib.load(tmp_path / "model", mmap_mode="r")
    np.testing.assert_array_equal(mapped.decision_function(bags), model.decision_function(bags))
    np.testing.assert_array_equal(mapped.instance_scores(bags)[0], model.instance_scores(bags)[0])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("model", [mil.MIRealBoost(), mil.OWABoost()], ids=repr)
def test_fit_uses_outlier_magnitude_that_predicts_label(model, sign):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    bags = rng.normal(size=(200, 41, 3))
    bags[:, 0, 0] = sign * rng.normal(100 + 200 * y, 10)
    assert (
        roc_auc_score(y[120:], model.fit(bags[:120], y[:120]).decision_function(bags[120:])) > 0.99
    )
