import numpy as np
import pytest
from scipy import sparse
from scipy.special import kl_div

from sparsekit._shared.iteration import get_last
from sparsekit.nmf._batch.alternation import alternate_updates
from sparsekit.nmf._samples import MISSING_WEIGHT, as_samples
from sparsekit.nmf._survey import cross_validation
from sparsekit.nmf._survey.folds import N_FOLDS, FoldSplitter

CONTAINERS = [np.array, sparse.csr_array]


def make_splitter(X, use_kl=False):
    return FoldSplitter(as_samples(X), use_kl, np.random.default_rng(0))


def make_counts(n_columns, missing_fraction):
    rng = np.random.default_rng(1)
    X = rng.poisson(rng.gamma(1, size=(33, 2)) @ rng.gamma(1, size=(2, n_columns))).astype(float)
    return np.where(rng.random(X.shape) < missing_fraction, np.nan, X)


def to_dense(X):
    return X.toarray() if sparse.issparse(X) else X


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("shape", [(23, 31), (3, 4)])
def test_folds_hold_out_each_entry_once(container, shape):
    X = 1.0 + np.arange(np.prod(shape)).reshape(shape)
    splitter = make_splitter(container(X))
    held_out = []
    for fold in map(splitter.make_fold, range(N_FOLDS)):
        test = np.concatenate([to_dense(block).ravel() for block in fold.test_values])
        training = to_dense(fold.training.values)
        assert sorted([*test, *training[training > 0]]) == X.ravel().tolist()
        held_out += test.tolist()
    assert sorted(held_out) == X.ravel().tolist()


@pytest.mark.parametrize("use_kl", [False, True])
@pytest.mark.parametrize(("n_columns", "missing_fraction"), [(25, 0), (25, 0.2), (2601, 0)])
def test_fold_objective_equals_weighted_loss(use_kl, n_columns, missing_fraction):
    training = make_splitter(make_counts(n_columns, missing_fraction)).make_fold(3).training
    rng = np.random.default_rng(0)
    options = {"use_multiplicative": False, "sparseness": 0.0, "max_iter": 6, "tol": 0.0}
    H, W = rng.random((2, 33)), rng.random((2, n_columns))
    fit = get_last(alternate_updates(training, H, W, use_kl=use_kl, **options))
    X = training.values
    weights = np.ones_like(X)
    if missing_fraction:
        weights[training.missing.nonzero()] = MISSING_WEIGHT
    for block in training.held_out.list_slices():
        weights[block] = MISSING_WEIGHT
    fitted = fit.H.T @ fit.W
    losses = kl_div(X, fitted) / X.sum() if use_kl else (X - fitted) ** 2 / np.sum(X**2)
    assert fit.history[-1] == pytest.approx(np.sum(weights * losses))


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("use_kl", [False, True])
def test_score_fold_equals_loss_on_observed_held_out_entries(container, use_kl, monkeypatch):
    X = make_counts(25, 0.2)
    rng = np.random.default_rng(0)
    H, W = rng.random((2, 33)), rng.random((2, 25))
    monkeypatch.setattr(cross_validation, "_shrink_extrapolations", lambda *_: (H, W))
    splitter = make_splitter(container(X), use_kl)
    losses, normalizers = cross_validation.score_fold(splitter, 4, [2], use_kl, 0.0, 0)
    fold = splitter.make_fold(4)
    for index, (rows, columns) in enumerate(fold.blocks.list_slices()):
        Y = np.where(fold.test_missing[index].toarray(), np.nan, to_dense(fold.test_values[index]))
        predicted = H[:, rows].T @ W[:, columns]
        expected = kl_div(Y, predicted + np.nanmean(X) / 100) if use_kl else (Y - predicted) ** 2
        np.testing.assert_allclose(losses[0, rows], np.nansum(expected, axis=1), atol=1e-9)
        np.testing.assert_allclose(normalizers[rows], np.nansum(Y if use_kl else Y**2, axis=1))


def test_standard_errors_match_bootstrap_over_rows():
    rng = np.random.default_rng(0)
    normalizers = rng.gamma(3, size=400)
    losses = normalizers * rng.gamma(4, 0.1, 400) * rng.lognormal([[0], [0.1]], 0.1, (2, 400))
    _, standard_errors, excess_ses = cross_validation.estimate_errors(losses, normalizers)
    rows = rng.integers(400, size=(2000, 400))
    resampled = np.sqrt(losses[:, rows].sum(axis=2) / normalizers[rows].sum(axis=1))
    np.testing.assert_allclose(standard_errors, resampled.std(axis=1), rtol=0.06)
    np.testing.assert_allclose(excess_ses, (resampled - resampled[0]).std(axis=1), rtol=0.06)
