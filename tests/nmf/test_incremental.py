import copy
import pickle

import numpy as np
import pytest
from scipy.optimize import nnls
from sklearn.datasets import load_digits
from sklearn.decomposition import MiniBatchNMF
from sklearn.metrics import adjusted_rand_score, homogeneity_score

from sparsekit import datasets, nmf

X, LABELS = datasets.make_parts(3, n_samples=90, n_features=700, random_state=0)


def compute_error(model, X):
    return np.linalg.norm(X - model.inverse_transform(model.transform(X)))


def get_statistics(model):
    """Return W, S_yh and S_hh in row layout, in the model's internal scale."""
    online_model = model._online_model
    return (
        online_model._to_rows(online_model.state.W),
        online_model._to_rows(online_model.state.S_yh),
        online_model.state.S_hh.copy(),
    )


def test_incremental_hals_matches_numpy():
    model = nmf.IncrementalNMF(3, forgetting=0.1).fit(X[:30])
    W, S_yh, S_hh = get_statistics(model)
    for t in range(30, 90):
        y = X[t] / model._online_model.scale
        eta = 0.1 / (1 - 0.9 ** (t + 1))
        h, expected_error = nnls(W.T, y)
        S_yh = S_yh + eta * (np.outer(h, y) - S_yh)
        S_hh = S_hh + eta * (np.outer(h, h) - S_hh)
        for k in range(3):
            W[k] = np.maximum(0, W[k] + (S_yh[k] - S_hh[k] @ W) / S_hh[k, k])
    model.partial_fit(X[30:])
    norms = np.linalg.norm(W, axis=1)
    np.testing.assert_allclose(model.components_, W / norms[:, None], atol=1e-5)
    np.testing.assert_allclose(model.codes_[-1], h * norms * model._online_model.scale, rtol=1e-3)
    assert model.errors_[-1] == pytest.approx(expected_error * model._online_model.scale, rel=1e-3)


def test_incremental_multiplicative_matches_reference():
    model = nmf.IncrementalNMF(3, forgetting=0.1, method="multiplicative", max_iter=1000, tol=1e-4)
    W, S_yh, S_hh = get_statistics(model.fit(X[:30]))
    h = model._online_model.state.h.copy()
    y = X[30] / model._online_model.scale
    eta = 0.1 / (1 - 0.9**31)
    h = np.maximum(h, 1e-2 * (W @ y) / np.sum(W**2, axis=1))
    W, *_ = nmf.reference.incremental_update(y, W.T, h, S_yh.T, S_hh, eta)
    expected = (W / np.linalg.norm(W, axis=0)).T
    np.testing.assert_allclose(model.partial_fit(X[30:31]).components_, expected, atol=1e-4)


def test_incremental_cost_equals_weighted_mean_objective():
    model = nmf.IncrementalNMF(1, forgetting=0.05, sparseness=0.1, smoothness=0.5)
    codes = (
        np.array([model.partial_fit([y])._online_model.state.h[0] for y in X])
        * model._online_model.scale
    )
    w = get_statistics(model)[0][0]
    scaled_codes = codes * np.linalg.norm(w)
    costs = np.sum((X - np.outer(codes, w)) ** 2, axis=1) / 2
    costs += (
        0.1 * np.linalg.norm(X, axis=1) * scaled_codes
        + 0.25 * np.diff(scaled_codes, prepend=scaled_codes[0]) ** 2
    )
    assert model.cost_ == pytest.approx(
        np.average(costs, weights=0.95 ** np.arange(90)[::-1]), 1e-4
    )


@pytest.mark.parametrize("method", ["hals", "multiplicative"])
@pytest.mark.parametrize("penalties", [{}, {"sparseness": 0.1, "smoothness": 0.5}])
def test_incremental_iterations_decrease_cost_and_kkt_residual(method, penalties):
    initial_model = nmf.IncrementalNMF(3, forgetting=0.3, method=method, **penalties).fit(X[:20])
    updated_models = [
        copy.deepcopy(initial_model).set_params(max_iter=max_iter, tol=0).partial_fit(X[20:21])
        for max_iter in [*range(1, 12), 300]
    ]
    costs = np.array([model.cost_ for model in updated_models])
    assert (np.diff(costs) <= 1e-5 * costs[0]).all()
    assert costs[-1] < costs[0]
    assert updated_models[-1].kkt_residual_ < updated_models[0].kkt_residual_ / 10


def test_incremental_error_is_at_most_minibatch_nmf_error():
    baseline = MiniBatchNMF(3, random_state=0)
    for start in range(0, 90, 10):
        baseline.partial_fit(X[start : start + 10])
    assert compute_error(nmf.IncrementalNMF(3).fit(X), X) <= compute_error(baseline, X)


@pytest.mark.parametrize(
    "model", [nmf.IncrementalNMF(3, smoothness=0.2), nmf.CompetitiveNMF(max_error=0.5)]
)
def test_partial_fit_is_unaffected_by_pickling_batching_and_invalid_input(model):
    single_call = copy.deepcopy(model).fit(X).components_
    model = pickle.loads(pickle.dumps(model.fit(X[:7])))
    for invalid, message in [(X[:2, :5], "features"), (np.vstack([X[0], -X[1]]), "non-negative")]:
        with pytest.raises(ValueError, match=message):
            model.partial_fit(invalid)
    for start in range(7, 90, 9):
        model.partial_fit(X[start : start + 9])
    np.testing.assert_array_equal(model.components_, single_call)


def test_incremental_penalties_give_smoother_and_sparser_codes():
    unpenalized, smooth, sparse = (
        nmf.IncrementalNMF(3, **penalties).fit(X).codes_[30:]
        for penalties in ({}, {"smoothness": 3}, {"sparseness": 0.3})
    )
    assert np.abs(np.diff(smooth, axis=0)).mean() < np.abs(np.diff(unpenalized, axis=0)).mean() / 2
    assert nmf.hoyer_sparseness(sparse).mean() > nmf.hoyer_sparseness(unpenalized).mean() + 0.05


@pytest.mark.parametrize("method", ["hals", "multiplicative"])
def test_incremental_adapts_after_zero_samples_and_distribution_shift(method):
    old_components, new_components = np.eye(6)[:2], np.eye(6)[4:]
    samples = np.vstack(
        [
            np.zeros((5, 6)),
            *[old_components] * 50,
            np.zeros((500, 6)),
            *[1e6 * new_components] * 100,
        ]
    )
    assert (
        compute_error(
            nmf.IncrementalNMF(2, forgetting=0.1, method=method).fit(samples), new_components
        )
        < 0.01
    )


def test_incremental_error_and_state_size_are_stable():
    samples = datasets.make_parts(3, n_samples=1000, n_features=30, random_state=0)[0]
    model = nmf.IncrementalNMF(3).fit(samples).partial_fit(samples)
    initial_error = compute_error(model, samples)
    pickle_bytes = len(pickle.dumps(model))
    for _ in range(100):
        model.partial_fit(samples)
    assert compute_error(model, samples) == pytest.approx(initial_error, rel=0.01)
    assert len(pickle.dumps(model)) < pickle_bytes + 10


def test_competitive_is_invariant_to_batch_size():
    digits, digit_labels = load_digits(n_class=2, return_X_y=True)
    single_call = nmf.CompetitiveNMF().fit(digits)
    batched = nmf.CompetitiveNMF()
    assert single_call.n_components_ < 6
    assert homogeneity_score(digit_labels, single_call.labels_) > 0.95
    for rows in np.split(digits, [*range(1, 40), 100]):
        batched.partial_fit(rows)
    np.testing.assert_array_equal(batched.components_, single_call.components_)


@pytest.mark.parametrize("n_parts", [2, 7, 13, 20])
def test_competitive_finds_cluster_count_in_any_sample_order(n_parts):
    Y, labels = datasets.make_parts(n_parts, n_samples=300, random_state=n_parts)
    for order in (np.arange(300), np.argsort(labels), np.arange(150).repeat(4)):
        model = nmf.CompetitiveNMF().fit(Y[order])
        assert model.n_components_ == n_parts
        assert adjusted_rand_score(labels[order], model.labels_) > 0.95


def test_competitive_clusters_zero_rows_and_duplicates():
    assert nmf.CompetitiveNMF().fit(np.vstack([0 * X[:56], X])).n_components_ == 4
    assert nmf.CompetitiveNMF().fit_predict(np.tile(np.eye(3), (2, 1))).tolist() == [0, 1, 2] * 2


def test_competitive_warns_on_unclustered_data():
    with pytest.warns(UserWarning, match="no clear clusters"):
        model = nmf.CompetitiveNMF().fit(np.random.default_rng(0).poisson(0.05, (400, 500)))
    assert model.n_components_ < 10


def test_incremental_n_iter_counts_iterations():
    assert nmf.IncrementalNMF(3).fit(X).n_iter_ == 1
    assert 1 < nmf.IncrementalNMF(3, max_iter=999, tol=1e-2).fit(X).partial_fit(X).n_iter_ < 999


def test_competitive_rank_grows_to_the_number_of_clusters():
    Y, labels = datasets.make_parts(5, mixing=0.05, noise=0.1, random_state=1)
    model = nmf.CompetitiveNMF().fit(Y)
    assert model.n_components_ == len(model.components_) == 5
    assert adjusted_rand_score(labels, model.labels_) == 1
    np.testing.assert_array_equal(model.predict(3 * Y), model.labels_)
    assert nmf.CompetitiveNMF(max_components=2).fit(Y).counts_.shape == (2,)


def test_competitive_separates_many_initial_singletons():
    rng = np.random.default_rng(0)
    truth = np.arange(300) % 60
    X = (rng.random((60, 50)) ** 3)[truth] * rng.lognormal(0, 0.05, (300, 50))
    assert np.array_equal(nmf.CompetitiveNMF().fit_predict(X), truth)
