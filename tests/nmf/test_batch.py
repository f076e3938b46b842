import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from scipy.special import kl_div
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsekit import datasets, nmf

DIGITS = load_digits().data[:400]
KL = "kullback-leibler"


@pytest.mark.filterwarnings("ignore:the rows of X form no clear clusters")
@parametrize_with_checks(
    [
        nmf.NMF(),
        nmf.NMF(beta_loss=KL),
        nmf.IncrementalNMF(),
        nmf.IncrementalNMF(beta_loss=KL),
        nmf.CompetitiveNMF(),
    ]
)
def test_estimators_pass_sklearn_checks(estimator, check):
    if "array_api" not in check.func.__name__:  # scikit-learn skips the array API check
        check(estimator)


@pytest.mark.parametrize(("X", "rank"), [(DIGITS, 8), (datasets.load_leukaemia()[0], 3)])
def test_nmf_error_is_at_most_sklearn_error(X, rank):
    baseline = decomposition.NMF(rank, max_iter=2000, random_state=0).fit(X)
    assert nmf.NMF(rank).fit(X).reconstruction_err_ <= 1.001 * baseline.reconstruction_err_


@pytest.mark.parametrize("method", ["hals", "multiplicative"])
@pytest.mark.parametrize("sparseness", [0, 0.2])
def test_factorize_history_equals_objective_and_is_monotone(method, sparseness):
    result = nmf.factorize(DIGITS, 5, method=method, sparseness=sparseness)
    loss = np.sum((DIGITS - result.codes @ result.components) ** 2) / 2
    penalty = sparseness * np.linalg.norm(DIGITS, axis=1) @ result.codes.sum(axis=1)
    assert result.history[-1] == pytest.approx((loss + penalty) / (np.sum(DIGITS**2) / 2))
    assert (np.diff(result.history) <= 0).all()
    assert result.history[-1] < 0.95 * result.history[0]
    np.testing.assert_allclose(np.linalg.norm(result.components, axis=1), 1)


def test_nmf_sparseness_gives_sparser_codes_consistent_with_transform():
    scores = []
    for sparseness in (0, 0.3):
        model = nmf.NMF(8, sparseness=sparseness)
        codes = model.fit_transform(DIGITS)
        np.testing.assert_array_equal(codes, model.transform(DIGITS))
        residual = DIGITS - model.inverse_transform(codes)
        assert model.reconstruction_err_ == pytest.approx(np.linalg.norm(residual))
        scores.append(nmf.hoyer_sparseness(codes).mean())
    assert scores[1] > scores[0] + 0.1


def test_nmf_recovers_exact_product():
    rng = np.random.default_rng(0)
    X = rng.random((60, 4)) @ rng.random((4, 50))
    assert nmf.NMF(4).fit(X).reconstruction_err_ < 1e-3 * np.linalg.norm(X)


@pytest.mark.parametrize("model", [nmf.NMF(4), nmf.IncrementalNMF(4), nmf.CompetitiveNMF()])
def test_estimators_match_on_sparse_and_dense_input(model):
    expected = model.fit_transform(DIGITS[:40])
    for container in (sparse.csr_matrix, sparse.coo_array, sparse.csc_array):
        np.testing.assert_allclose(model.fit_transform(container(DIGITS[:40])), expected, atol=1e-6)


def test_estimators_sum_duplicate_csr_entries():
    duplicated = sparse.csr_array(([1.0, 2, 4, 6, 8], [0, 0, 1, 0, 1], [0, 3, 5]))
    for model in nmf.NMF(1), nmf.IncrementalNMF(1):
        np.testing.assert_allclose(model.fit_transform(duplicated), [[5], [10]], rtol=1e-5)


def test_nmf_does_not_densify_sparse_input():
    X = sparse.random_array((20_000, 20_000), density=1e-4, rng=0)
    nmf.NMF(2).fit(DIGITS)
    tracemalloc.start()
    nmf.NMF(2, tol=1e-2).fit_transform(X)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 30e6


def test_nmf_warns_at_max_iter():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert not nmf.NMF(5, max_iter=2).fit(DIGITS).converged_


def test_transform_matches_sparse_result_on_wide_input():
    X = datasets.make_parts(3, n_samples=9, n_features=9000, random_state=0)[0]
    model = nmf.NMF(3).fit(X)
    np.testing.assert_allclose(model.transform(X), model.transform(sparse.csr_array(X)), atol=1e-8)


@pytest.mark.parametrize("method", ["auto", "multiplicative"])
@pytest.mark.parametrize("missing_fraction", [0, 0.2])
def test_kl_history_equals_divergence_and_is_monotone(method, missing_fraction):
    X = np.where(np.random.default_rng(0).random(DIGITS.shape) < missing_fraction, np.nan, DIGITS)
    result = nmf.factorize(X, 5, beta_loss=KL, method=method)
    fitted = result.codes @ result.components
    divergence = np.nansum(kl_div(X, fitted)) + 1e-3 * fitted[np.isnan(X)].sum()
    assert result.history[-1] == pytest.approx(divergence / np.nansum(X), rel=1e-6)
    assert (np.diff(result.history) <= 0).all()
    np.testing.assert_allclose(result.components.sum(axis=1), 1)


def test_kl_error_matches_sklearn_error():
    baseline = decomposition.NMF(6, beta_loss=KL, solver="mu", max_iter=2000, random_state=0)
    model = nmf.NMF(6, beta_loss=KL).fit(sparse.csr_array(DIGITS))
    assert 0.9 < model.reconstruction_err_ / baseline.fit(DIGITS).reconstruction_err_ < 1.005


@pytest.mark.research_data
def test_kl_recovers_news_topics_regression():
    counts, _, topics = datasets.fetch_news_counts()
    codes = nmf.NMF(5, beta_loss=KL).fit_transform(counts)
    assert adjusted_rand_score(topics, codes.argmax(axis=1)) > 0.88


@pytest.mark.parametrize("loss", ["frobenius", KL])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_nmf_imputes_missing_entries(loss, container):
    rng = np.random.default_rng(1)
    X = rng.random((80, 4)) @ rng.random((4, 60))
    missing = rng.random((80, 60)) < 0.4
    incomplete = container(np.where(missing, np.nan, X))
    model = nmf.NMF(4, beta_loss=loss)
    imputed = model.inverse_transform(model.fit_transform(incomplete))
    assert np.linalg.norm((imputed - X)[missing]) < 0.03 * np.linalg.norm(X[missing])


@pytest.mark.parametrize("loss", ["frobenius", KL])
def test_nmf_imputes_zero_for_unobserved_row_or_column(loss):
    X = DIGITS[:50].copy()
    X[3] = X[:, 20] = np.nan
    model = nmf.NMF(3, beta_loss=loss)
    imputed = model.inverse_transform(model.fit_transform(X))
    assert max(imputed[3].max(), imputed[:, 20].max()) < 1e-3


def test_factorize_imputation_is_bounded_with_few_observations():
    missing = np.random.default_rng(0).random(DIGITS.shape) < 0.6
    result = nmf.factorize(np.where(missing, np.nan, DIGITS), 8)
    residual = (result.codes @ result.components - DIGITS)[missing]
    assert np.linalg.norm(residual) < 0.7 * np.linalg.norm(DIGITS[missing])


@pytest.mark.parametrize("n_rows", [1, 6, 7, 8])
def test_factorize_matches_on_wide_dense_and_sparse_input(n_rows):
    X = np.random.default_rng(0).random((n_rows, 1100))
    dense, expected = (
        nmf.factorize(Y, min(3, n_rows), sparseness=0.1) for Y in (X, sparse.csr_array(X))
    )
    np.testing.assert_allclose(dense.components, expected.components, atol=1e-8)
    np.testing.assert_allclose(dense.codes, expected.codes, atol=1e-6)
