"""Sparse features, and sparse storage of the bags."""

import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from sparsekit import mil
from sparsekit.datasets import make_bags


@pytest.fixture(params=[mil.MIRealBoost, mil.MILBoost, mil.OWABoost], ids=lambda c: c.__name__)
def model(request):
    return request.param(n_rounds=8)


def make_documents(n_bags, n_words, n_keywords, seed=0):
    """Return CSR bags of 6 documents, and labels. Document 0 of a positive bag has 3 keywords."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_bags) % 2
    words = rng.integers(n_words, size=(n_bags, 6, 8))
    words[y == 1, 0, :3] = n_words - 1 - rng.integers(n_keywords, size=(y.sum(), 3))
    row_indices = np.repeat(np.arange(6), 8)
    return [
        sparse.csr_array((np.ones(48), (row_indices, w.ravel())), (6, n_words)) for w in words
    ], y


@pytest.mark.parametrize("n_words", [40, 2500], ids=["all features", "screened"])
def test_sparse_bags_give_the_dense_result(model, n_words):
    bags, y = make_documents(30, n_words, 3)
    bags = [bag.multiply(np.resize([1, -2, 0], n_words)).tocsr() for bag in bags]  # stored zeros
    dense = [bag.toarray() for bag in bags]
    formats = [sparse.csc_matrix, sparse.coo_array, sparse.lil_array, lambda bag: bag.toarray()]
    mixed_format_bags = [formats[i % 4](bag.astype(np.int8)) for i, bag in enumerate(bags)]
    labels = np.array(["no", "yes"])[y]
    expected = clone(model).fit(dense, labels)
    for X in (bags, mixed_format_bags):
        actual = pickle.loads(pickle.dumps(model.fit(X, labels)))
        np.testing.assert_allclose(actual.decision_function(X), expected.decision_function(dense))
        np.testing.assert_allclose(actual.instance_scores(X), expected.instance_scores(dense))
    assert bags[0].nnz > bags[0].count_nonzero()  # the input is unchanged


def test_fit_finds_keywords_among_many_features_without_densifying(model):
    bags, y = make_documents(120, 200_000, 3)  # 1.1 GB if dense
    clone(model).fit(bags[:4], y[:4]).predict(bags[:4])  # compiles outside the measurement
    tracemalloc.start()
    accuracy = model.fit(bags[:80], y[:80]).score(bags[80:], y[80:])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9
    assert peak_bytes < 60e6


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("pos_label", [1, 0])
def test_owaboost_matches_logistic_regression_on_many_weak_features(sign, pos_label):
    bags, y = make_documents(700, 300, 25)
    pooled_features = np.array([bag.toarray().max(axis=0) for bag in bags])
    baseline = (
        LogisticRegression()
        .fit(pooled_features[:300], y[:300])
        .decision_function(pooled_features[300:])
    )
    bags = [sign * bag for bag in bags]
    model = mil.OWABoost(pos_label=pos_label).fit(bags[:300], y[:300])
    auc = roc_auc_score(y[300:], model.decision_function(bags[300:]))
    assert auc > roc_auc_score(y[300:], baseline) - 0.03


def test_linear_learner_ranks_witness_first_and_stages_end_at_final_model():
    bags, y = make_documents(200, 300, 6)
    model = mil.OWABoost(learners="linear").fit(bags[:100], y[:100])
    assert np.mean(np.argmax(model.instance_scores(bags[101::2]), axis=1) == 0) > 0.95
    first_stage, *_, last_stage = model.staged_decision_function(bags)
    assert not np.allclose(first_stage, last_stage)
    np.testing.assert_allclose(last_stage, model.decision_function(bags))


def test_owaboost_omits_linear_learner_without_sparse_features():
    bags, y, _ = make_bags(60, separation=6, random_state=0)
    assert list(mil.OWABoost().fit(bags, y).learner_weights_) == ["kernel", "prototype", "tree"]
    assert mil.OWABoost(learners="linear").fit(bags, y).score(bags, y) > 0.95


@pytest.mark.parametrize("scale", [0, 1e-290, 1e300])
@pytest.mark.parametrize("n_words", [40, 2500])
@pytest.mark.parametrize("n_bags", [2, 9])
def test_degenerate_sparse_bags_give_finite_scores(model, scale, n_words, n_bags):
    bags, y = make_documents(n_bags, n_words, 3)
    bags = [scale * bag for bag in bags]
    assert np.isfinite(model.fit(bags, y).decision_function([*bags, 0 * bags[0]])).all()


@pytest.mark.parametrize(
    "bag", [[[np.nan, 0]], [[np.inf, 0]], [[1j, 0]], np.zeros((0, 2)), np.ones(2)], ids=str
)
def test_fit_rejects_invalid_sparse_bag(bag):
    with pytest.raises(ValueError, match="bag 1 of X"):
        mil.MILBoost().fit([sparse.eye_array(2), sparse.coo_array(np.array(bag))], [0, 1])
