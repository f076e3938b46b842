import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import kl_div
from sklearn.decomposition import MiniBatchNMF
from sklearn.metrics import adjusted_rand_score

from sparsekit import datasets, nmf

KL = "kullback-leibler"
LOSSES = ["frobenius", KL]
COUNTS, TOPICS = datasets.make_topics(4, n_documents=600, n_words=1500, length=40, random_state=0)
SPARSE_COUNTS = sparse.csr_array(COUNTS)


def compute_error(model, X):
    return np.linalg.norm(X - model.inverse_transform(model.transform(X)))


@pytest.mark.parametrize(
    "options",
    [{}, {"forgetting": 0}, {"forgetting": 0.005}, {"sparseness": 0.1, "smoothness": 0.3}],
)
def test_sparse_stream_approximates_dense_stream(options):
    initial_model = nmf.IncrementalNMF(4, **options).fit(
        COUNTS
    )  # so that both share a local minimum
    actual, expected = (
        copy.deepcopy(initial_model).partial_fit(X[:100]) for X in (SPARSE_COUNTS, COUNTS)
    )
    assert compute_error(actual, COUNTS) == pytest.approx(compute_error(expected, COUNTS), rel=0.01)
    assert actual.cost_ == pytest.approx(expected.cost_, rel=0.02)
    assert np.median(np.abs(actual.errors_ - expected.errors_)) < 0.01 * np.median(expected.errors_)
    assert actual.kkt_residual_ < 0.05


def test_sparse_stream_errors_equal_residuals_of_previous_components():
    model = nmf.IncrementalNMF(4, forgetting=0.1).fit(SPARSE_COUNTS[:100])
    for t in range(100, 200):
        expected = compute_error(model, COUNTS[t : t + 1])
        actual = model.partial_fit(SPARSE_COUNTS[t : t + 1]).errors_[0]
        assert actual == pytest.approx(expected, abs=1e-3 * np.linalg.norm(COUNTS[t]))


@pytest.mark.parametrize("loss", LOSSES)
def test_sparse_stream_is_unaffected_by_batching_pickling_and_attribute_access(loss):
    model = nmf.IncrementalNMF(4, beta_loss=loss).fit(SPARSE_COUNTS[:7])
    expected = copy.deepcopy(model).partial_fit(SPARSE_COUNTS[7:])
    for start in range(7, 600, 37):
        model = pickle.loads(pickle.dumps(model.partial_fit(SPARSE_COUNTS[start : start + 37])))
        assert model.cost_ > 0
    np.testing.assert_array_equal(model.components_, expected.components_)


def test_dense_rows_continue_sparse_stream():
    model = nmf.IncrementalNMF(4, forgetting=0.1).fit(SPARSE_COUNTS[:110])
    expected = compute_error(model, COUNTS[110:111])
    assert model.partial_fit(COUNTS[110:111]).errors_[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("loss", LOSSES)
def test_sparse_partial_fit_allocates_no_array_of_length_n_features(loss):
    X = sparse.csr_array(SPARSE_COUNTS, dtype=float, copy=True)
    X.resize(600, 500_000)
    model = nmf.IncrementalNMF(2, beta_loss=loss).fit(X[:500])
    tracemalloc.start()
    model.partial_fit(X[500:])
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 500_000


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("forgetting", [0.1, 0.5])
def test_sparse_stream_adapts_after_distribution_shift(loss, forgetting):
    old_components, new_components = np.eye(4000)[:2], np.eye(4000)[2:4]
    X = sparse.vstack(
        [sparse.csr_array(rows) for rows in (0 * old_components, old_components, new_components)]
    ).tocsr()
    model = nmf.IncrementalNMF(2, beta_loss=loss, forgetting=forgetting)
    model.fit(X[[0, 1, *[2, 3] * 500, *[4, 5] * 500]])
    assert compute_error(model, new_components) < 0.15


def test_default_forgetting_is_proportional_to_density_of_sparse_rows():
    rng = np.random.default_rng(0)
    for nnz, forgetting in [(5, 0.0025), (20, 0.01), (200, 0.01)]:
        X = rng.permuted(np.tile(np.arange(320) < nnz, (200, 1)), axis=1) * rng.random((200, 320))
        for loss in LOSSES:
            default, explicit = (
                nmf.IncrementalNMF(2, beta_loss=loss, forgetting=value).fit(X).components_
                for value in (None, forgetting)
            )
            np.testing.assert_allclose(default, explicit, atol=1e-6)


def test_kl_stream_matches_numpy_online_em():
    X = COUNTS[COUNTS.any(axis=1)][:60, :200]
    model = nmf.IncrementalNMF(3, beta_loss=KL, forgetting=0.05, max_iter=7, tol=0).fit(X)
    counts = np.zeros((3, 200))
    divergences = []
    for t, y in enumerate(X):
        density = np.count_nonzero(X[: t + 1]) / ((t + 1) * 201)
        prior = (1 - density) / 3 * X[: t + 1].mean(axis=0)
        W = (counts + prior) / (counts + prior).sum(axis=1, keepdims=True)
        h = np.ones(3)
        for _ in range(7):
            h *= W @ (y / (h @ W + 1e-300))
        divergences.append(kl_div(y, h @ W).sum())
        if t < 3:
            h = np.eye(3)[t] * y.sum()
        counts = 0.95 * counts + h[:, None] * W * y / (h @ W + 1e-300)
    expected = (counts + prior) / (counts + prior).sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.components_, expected, atol=1e-12)
    np.testing.assert_allclose(model.codes_[-1], h)
    np.testing.assert_allclose(model.errors_**2 / 2, divergences, atol=1e-9)
    assert model.cost_ == pytest.approx(np.average(divergences, weights=0.95 ** -np.arange(60)))


def test_kl_stream_matches_on_sparse_dense_and_rescaled_input():
    expected = nmf.IncrementalNMF(4, beta_loss=KL).fit(SPARSE_COUNTS)
    for scale in (1, 2.0**-600, 2.0**600):
        model = nmf.IncrementalNMF(4, beta_loss=KL).fit(scale * COUNTS)
        np.testing.assert_array_equal(model.components_, expected.components_)
        np.testing.assert_array_equal(model.codes_, scale * expected.codes_)


def test_kl_stream_recovers_topics_better_than_minibatch_nmf():
    baseline = MiniBatchNMF(4, beta_loss=KL, random_state=0)
    for start in range(0, 600, 100):
        baseline.partial_fit(SPARSE_COUNTS[start : start + 100])
    baseline_codes = baseline.transform(SPARSE_COUNTS) * baseline.components_.sum(axis=1)
    codes = nmf.IncrementalNMF(4, beta_loss=KL).fit_transform(SPARSE_COUNTS)
    score, baseline_score = (
        adjusted_rand_score(TOPICS, H.argmax(1)) for H in (codes, baseline_codes)
    )
    assert score > max(baseline_score, 0.5)


def test_kl_stream_rejects_change_of_loss_and_has_no_kkt_residual():
    model = nmf.IncrementalNMF(2, beta_loss=KL).fit(COUNTS[:10])
    assert not hasattr(model, "kkt_residual_")
    with pytest.raises(ValueError, match="beta_loss changed"):
        copy.deepcopy(model).set_params(beta_loss="frobenius").partial_fit(COUNTS[:1])
