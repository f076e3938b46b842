import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, LassoCV
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.pipeline import make_pipeline

from sparsekit import datasets, lp

parametrize_selection = pytest.mark.parametrize("lam", [None, "auto"])


def make_problem(m, n, k=4, noise=0.3, density=1.0, seed=0):
    """Return X with non-zero column means, y, and the true coefficients."""
    rng = np.random.default_rng(seed)
    X = rng.normal(0.5, 1, (m, n)) * (rng.random((m, n)) < density)
    truth = np.pad(rng.choice([-1, 1], k) * rng.uniform(1, 2, k), (0, n - k))
    return X, X @ truth + 5 + rng.normal(0, noise, m), truth


def test_lp_regression_at_p_1_matches_sklearn_lasso():
    X, y, _ = datasets.make_sparse_problem(50, 20, 4, sigma=0.05, random_state=0)
    model = lp.LpRegression(0.1, 1).fit(X + 3, y - 7)
    reference = Lasso(0.1 / 50, tol=1e-12).fit(X + 3, y - 7)
    assert model.coef_ == pytest.approx(reference.coef_, abs=1e-6)
    assert model.intercept_ == pytest.approx(reference.intercept_, abs=1e-5)


@parametrize_selection
@pytest.mark.parametrize("shape", [(100, 400), (400, 50)])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_lp_regression_recovers_support(lam, shape, scale):
    X, y, truth = datasets.make_sparse_problem(
        *shape, 10, sigma=0.1, values="signs", random_state=1
    )
    model = lp.LpRegression(lam).fit(5 * X + 1, scale * (y + 2))
    assert (model.coef_[truth != 0] != 0).all()
    assert np.count_nonzero(model.coef_) <= 12


def test_lp_regression_auto_lam_selects_few_features_for_noise():
    rng = np.random.default_rng(0)
    models = [
        lp.LpRegression("auto").fit(rng.normal(size=(60, 300)), rng.normal(size=60))
        for _ in range(8)
    ]
    assert max(np.count_nonzero(model.coef_) for model in models) <= 3


@parametrize_selection
def test_lp_regression_is_invariant_to_feature_scale(lam):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 8))
    feature_scales = np.logspace(-4, 4, 8)
    y = X[:, 0] - X[:, 5] + rng.normal(0, 0.3, 80)
    unscaled = lp.LpRegression(lam).fit(X, y)
    rescaled = lp.LpRegression(lam).fit(X * feature_scales, y)
    assert np.flatnonzero(unscaled.coef_).tolist() == [0, 5]
    assert rescaled.coef_ * feature_scales == pytest.approx(unscaled.coef_)


@parametrize_selection
@pytest.mark.parametrize("shape", [(5, 3), (20, 12), (45, 30)])
def test_lp_regression_recovers_dense_coefficients(lam, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape)
    y = X.sum(axis=1) + rng.normal(0, 0.01, len(X))
    assert lp.LpRegression(lam).fit(X, y).coef_ == pytest.approx(np.ones(shape[1]), abs=0.1)


@parametrize_selection
def test_lp_regression_selects_jointly_predictive_features(lam):
    rng = np.random.default_rng(0)
    years = rng.uniform(1990, 2020, 300)
    X = np.column_stack([years, years**2])
    y = (years - 2005) ** 2 + rng.standard_normal(300)
    assert lp.LpRegression(lam).fit(X, y).score(X, y) > 0.99


@parametrize_selection
@pytest.mark.parametrize("n_samples", [60, 400])
def test_lp_regression_recovers_small_coefficient_beside_large_one(lam, n_samples):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_samples, 100))
    y = X[:, :2] @ [1e6, 1] + rng.normal(0, 0.01, n_samples)
    assert lp.LpRegression(lam).fit(X, y).coef_[1] == pytest.approx(1, abs=0.05)


def test_lp_regression_auto_lam_does_not_overfit_high_dimensional_noise():
    rng = np.random.default_rng(0)
    models = [
        lp.LpRegression("auto").fit(rng.normal(size=(50, 1000)), rng.normal(size=50))
        for _ in range(12)
    ]
    assert max(np.count_nonzero(model.coef_) for model in models) <= 2


@pytest.mark.parametrize("lam", [None, "auto", "cv"])
@pytest.mark.parametrize("p", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(80, 8), (40, 60)])
def test_lp_regression_refit_with_selected_lam_is_identical(lam, p, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape)
    Y = X[:, :2] - X[:, 5:7] + rng.normal(0, 0.3, (len(X), 2))
    X *= np.logspace(-3, 3, shape[1])
    for y in (Y, Y[:, 0]):
        fitted = lp.LpRegression(lam, p).fit(X, y)
        assert fitted.score(X, y) > 0.8
        np.testing.assert_array_equal(lp.LpRegression(fitted.lam_, p).fit(X, y).coef_, fitted.coef_)


@pytest.mark.parametrize("shape", [(200, 20), (60, 100)])
def test_lp_regression_cv_errors_at_p_1_match_lasso_cv(shape):
    X, y, _ = datasets.make_sparse_problem(*shape, 5, sigma=0.1, random_state=0)
    X = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    lams, errors = lp.LpRegression("cv", 1, cv=5).fit(X, y).cv_paths_[0]
    reference = LassoCV(alphas=lams / len(X), cv=5, tol=1e-6, max_iter=10**5).fit(X, y)
    np.testing.assert_allclose(errors.mean(axis=1), reference.mse_path_.mean(axis=1), rtol=0.05)


@parametrize_selection
def test_lp_regression_recovers_equal_magnitude_coefficients(lam):
    true_positive_counts = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(50, 200))
        y = X[:, :10] @ rng.choice([-1, 1], 10) + rng.normal(0, 0.3, 50)
        true_positive_counts.append(np.count_nonzero(lp.LpRegression(lam).fit(X, y).coef_[:10]))
    assert (
        sum(count == 10 for count in true_positive_counts) >= 8
    )  # no lam recovers the support for every seed at this size


def test_lp_regression_rejects_masked_target():
    with pytest.raises(ValueError, match="y has masked entries"):
        lp.LpRegression().fit(np.eye(3), np.ma.masked_equal([1, 2, -9999], -9999))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("m", "n", "k", "noise", "min_gain"),
    [(40, 100, 12, 1.7, -0.03), (60, 40, 40, 4, -0.03), (100, 200, 12, 1.7, 0.01)],
)
def test_lp_regression_default_predicts_as_well_as_lasso_cv(m, n, k, noise, min_gain):
    gains = []
    for seed in range(12):
        X, y, _ = make_problem(m + 1000, n, k, noise, seed=seed)
        score, baseline_score = (
            model.fit(X[:m], y[:m]).score(X[m:], y[m:])
            for model in (lp.LpRegression(), LassoCV(eps=0.01, alphas=30, max_iter=10**5))
        )
        gains.append(score - baseline_score)
    assert np.mean(gains) > min_gain


def test_lp_regression_default_selects_exponent_by_sparsity():
    X, y, _ = make_problem(100, 200)
    model = lp.LpRegression().fit(X, y)
    assert model.p_ == 0.5
    np.testing.assert_array_equal(lp.LpRegression(model.lam_, 0.5).fit(X, y).coef_, model.coef_)
    assert lp.LpRegression().fit(*make_problem(100, 200, 200)[:2]).p_ == 1
    assert lp.LpRegression("cv").fit(X, y).p_ == 0.5
    assert lp.LpRegression(method="closed_form").fit(*make_problem(30, 10, 10, 4)[:2]).p_ == 0.5


@pytest.mark.parametrize("shape", [(60, 20), (60, 600), (30_000, 12)])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_matrix, scipy.sparse.coo_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_weighted_lp_regression_matches_sklearn_lasso(shape, convert, fit_intercept):
    X, y, _ = make_problem(*shape, density=0.3)
    X[:, 7] = 0
    X[:, 8] = 0.1 * fit_intercept
    X[:, 9] += 1000 * fit_intercept
    weights = np.random.default_rng(1).uniform(-0.5, 3, len(y)).clip(0)
    model = lp.LpRegression(2.0, 1, fit_intercept=fit_intercept).fit(convert(X), y, weights)
    reference = Lasso(2 / weights.sum(), fit_intercept=fit_intercept, tol=1e-13, max_iter=10**6)
    reference.fit(X, y, weights)
    assert model.coef_ == pytest.approx(reference.coef_, abs=1e-4)
    assert model.predict(convert(X)) == pytest.approx(reference.predict(X), abs=1e-3)


@pytest.mark.parametrize("lam", [None, "auto", "cv"])
@pytest.mark.parametrize("shape", [(120, 20), (150, 600)])
def test_lp_regression_selects_same_model_for_sparse_and_dense_input(lam, shape):
    X, y, _ = make_problem(*shape, density=0.3)
    dense, sparse = (lp.LpRegression(lam).fit(M, y) for M in (X, scipy.sparse.csc_array(X)))
    assert sparse.lam_ == pytest.approx(dense.lam_, rel=0.05)
    assert sparse.coef_ == pytest.approx(dense.coef_, abs=0.01)


@pytest.mark.parametrize("shape", [(60, 20), (60, 600)])
def test_sparse_lp_regression_is_invariant_to_large_feature_offset(shape):
    X, y, _ = make_problem(*shape)
    expected, shifted = (lp.LpRegression().fit(scipy.sparse.csr_array(M), y) for M in (X, X + 1e6))
    assert shifted.coef_ == pytest.approx(expected.coef_, abs=1e-3)


def test_lp_regression_passes_sparse_input_to_matrix_free_methods():
    X, y, _ = make_problem(60, 20, density=0.3)
    model = lp.LpRegression(np.arange(20), 1, method="fista").fit(scipy.sparse.csr_array(X), y)
    expected = lp.LpRegression(np.arange(20), 1, method="homotopy").fit(X, y)
    assert model.coef_ == pytest.approx(expected.coef_, abs=1e-5)


def test_lp_regression_warns_at_max_iter_on_wide_sparse_input():
    X, y, _ = make_problem(60, 600, density=0.3)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        lp.LpRegression(0.1, 1, max_iter=1).fit(scipy.sparse.csr_array(X), y)


@pytest.mark.slow
def test_lp_regression_does_not_densify_sparse_input():
    rng = np.random.default_rng(0)
    X = scipy.sparse.random_array((4000, 20_000), density=0.001, rng=rng, format="csr")
    X = scipy.sparse.hstack([rng.random((4000, 3)) < 0.1, X], format="csr")
    y = X @ np.pad([2, -1, 1], (0, 20_000)) + rng.normal(0, 0.1, 4000)
    lp.LpRegression().fit(X[:50, :600], y[:50])  # compile before tracing
    tracemalloc.start()
    model = lp.LpRegression().fit(X, y)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert model.coef_[:3] == pytest.approx([2, -1, 1], abs=0.03)
    assert peak_bytes < 8 * np.prod(X.shape) / 10


@pytest.mark.parametrize("lam", [None, "auto", "cv"])
@pytest.mark.parametrize("shape", [(80, 10), (60, 600)])
def test_lp_regression_ignores_zero_weight_rows_and_weight_scale(lam, shape):
    X, y, _ = make_problem(*shape)
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    expected = lp.LpRegression(lam).fit(X[9:], y[9:], weights[9:]).coef_
    weights[:9] = 0
    y[:9] = 1e6
    assert lp.LpRegression(lam).fit(X, y, weights / 77).coef_ == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("lam", [None, "auto", "cv", 20.0])
@pytest.mark.parametrize("shape", [(100, 20), (80, 600)])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_unpenalized_feature_is_uncorrelated_with_residual(lam, shape, convert):
    X, y, _ = make_problem(*shape)
    factors = np.ones(shape[1])
    factors[[0, -1]] = 0
    model = lp.LpRegression(lam, 0.5, penalty_factor=factors).fit(convert(X), y)
    assert model.coef_[-1] != 0
    assert np.count_nonzero(model.coef_) < 15
    assert (y - model.predict(X)) @ X[:, [0, -1]] == pytest.approx([0, 0], abs=1e-3)


def test_lp_regression_without_penalized_features_is_least_squares():
    X, y, _ = make_problem(50, 6)
    expected = np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    model = lp.LpRegression(penalty_factor=np.zeros(6)).fit(X, y)
    assert model.coef_ == pytest.approx(expected, abs=1e-5)


def test_lp_regression_reuses_cv_generator_for_every_target():
    X, y, _ = make_problem(30, 6)
    Y = np.column_stack([y, X[:, 5], np.ones(30)])
    model = lp.LpRegression(cv=KFold(3).split(X)).fit(X, Y)
    np.testing.assert_array_equal(model.coef_, lp.LpRegression(cv=3).fit(X, Y).coef_)
    with pytest.raises(ValueError, match="generator is exhausted"):
        model.fit(X, Y)


def test_lp_regression_passes_groups_to_splitter():
    X, y, _ = make_problem(30, 6)
    groups = np.array(list("abcde") * 6)
    expected = lp.LpRegression(cv=list(GroupKFold(3).split(X, y, groups))).fit(X, y).coef_
    for cv in (3, GroupKFold(3)):
        model = lp.LpRegression(cv=cv).fit(X, y, groups=groups)
        np.testing.assert_array_equal(model.coef_, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(lp.LpRegression(cv=GroupKFold(3)).set_fit_request(groups=True))
        np.testing.assert_array_equal(pipeline.fit(X, y, groups=groups)[0].coef_, expected)


@pytest.mark.parametrize("shape", [(90, 10), (90, 600)])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_lp_regression_cv_errors_match_refits_on_partial_and_repeated_rows(shape, convert):
    X, y, _ = make_problem(*shape, density=0.5)
    X /= np.linalg.norm(X - X.mean(axis=0), axis=0)
    splits = [*TimeSeriesSplit(2).split(X), (np.arange(100) % 70, np.arange(70, 90))]
    lams, errors = lp.LpRegression("cv", 1, cv=splits).fit(convert(X), y).cv_paths_[0]
    for (train, test), error in zip(splits, errors[12], strict=True):
        reference = Lasso(lams[12] / 90, tol=1e-10, max_iter=10**5).fit(X[train], y[train])
        assert error == pytest.approx(
            np.mean((reference.predict(X[test]) - y[test]) ** 2), rel=0.03
        )


@pytest.mark.parametrize(
    ("options", "arguments", "message"),
    [
        ({}, {"sample_weight": [1, -1, 1]}, "sample_weight must be non-negative"),
        ({}, {"sample_weight": [1, 1]}, "sample_weight must have shape"),
        ({}, {"groups": [1, 1]}, "groups must have shape"),
        ({}, {"groups": [1, 1, 1]}, "number of groups"),
        ({"penalty_factor": [1, 1]}, {}, "penalty_factor must have shape"),
        ({"cv": 1}, {}, "cv must be"),
    ],
)
def test_lp_regression_rejects_invalid_weights_and_folds(options, arguments, message):
    with pytest.raises(ValueError, match=message):
        lp.LpRegression(**options).fit(np.eye(3), [1, 2, 4], **arguments)


def test_auto_lam_does_not_interpolate_few_rows_with_large_integer_weights():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(30, 100))
    y = 3 * X[:, 0] + rng.normal(0, 0.5, 30)
    model = lp.LpRegression("auto").fit(X, y, sample_weight=np.full(30, 100))
    assert model.coef_[0] == pytest.approx(3, abs=0.4)
    assert np.count_nonzero(model.coef_) < 20  # an interpolating fit has 29 non-zeros
