import numpy as np
import pytest
import skimage
from sklearn.decomposition import sparse_encode
from sklearn.utils.estimator_checks import parametrize_with_checks

from benchmarks.inverse_problems import sample_patches
from sparsekit import lp

rng = np.random.default_rng(0)
ATOMS = rng.normal(size=(30, 20))
ATOMS /= np.linalg.norm(ATOMS, axis=1, keepdims=True)
COEFFICIENTS = rng.permuted(rng.normal(size=(2000, 30)) * (np.arange(30) < 3), axis=1)
SAMPLES = COEFFICIENTS @ ATOMS + rng.normal(0, 0.01, (2000, 20))
PATCHES = sample_patches([skimage.data.camera()], 1500)


def count_recovered_atoms(model):
    return np.sum(np.abs(ATOMS @ model.components_.T).max(axis=1) > 0.99)


@parametrize_with_checks(
    [lp.DictionaryLearning(max_iter=5), lp.DictionaryLearning(3, p=0.5, max_iter=5)]
)
def test_dictionary_learning_passes_estimator_check(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize(("p", "min_count"), [(1, 26), (0.5, 26), (0, 15)])
def test_fit_recovers_generating_atoms(p, min_count):
    model = lp.DictionaryLearning(30, p=p, random_state=0).fit(SAMPLES)
    assert count_recovered_atoms(model) >= min_count
    np.testing.assert_allclose(np.linalg.norm(model.components_, axis=1), 1)


def test_partial_fit_recovers_atoms_from_small_batches_after_all_zero_input():
    model = lp.DictionaryLearning(30, random_state=0).partial_fit(np.zeros((5, 20)))
    for batch in np.split(1e-6 * np.tile(SAMPLES, (4, 1)), 800):
        model.partial_fit(batch)
    assert model.n_samples_seen_ == 8000
    assert count_recovered_atoms(model) >= 24


def test_partial_fit_rejects_changed_n_components():
    model = lp.DictionaryLearning(4).partial_fit(SAMPLES[:20])
    with pytest.raises(ValueError, match="n_components changed from 4 to 5"):
        model.set_params(n_components=5).partial_fit(SAMPLES[:20])


def test_fit_replaces_unused_atoms():
    samples = np.vstack([np.tile(np.eye(4)[0], (500, 1)), np.eye(4)[1:]])
    model = lp.DictionaryLearning(4, lam=0.1, random_state=0).fit(samples)
    assert np.abs(model.components_).max(axis=0).min() > 0.99


def test_transform_matches_scikit_learn_at_p_1():
    model = lp.DictionaryLearning(80, lam=0.1, max_iter=10, random_state=0).fit(PATCHES)
    expected = sparse_encode(PATCHES[:50], model.components_, alpha=0.1)
    np.testing.assert_allclose(model.transform(PATCHES[:50]), expected, atol=1e-5)


@pytest.mark.parametrize("p", [0, 0.5, 0.9])
def test_transform_is_coordinatewise_minimum_close_to_sparse_code(p):
    model = lp.DictionaryLearning(80, p=p, max_iter=10, random_state=0).fit(PATCHES)
    Y = PATCHES[:100]
    X = model.transform(Y)
    gst_inputs = X + (Y - model.inverse_transform(X)) @ model.components_.T
    np.testing.assert_allclose(lp.gst(gst_inputs, model.lam_, p), X, atol=1e-4)
    objective = lp.sparse_code(model.components_.T, Y.T, model.lam_, p).history[-1] / len(Y)
    assert -model.score(Y) == pytest.approx(objective, rel=0.05)


@pytest.mark.parametrize("p", [1, 0.5])
def test_fit_is_invariant_to_input_scale(p):
    model = lp.DictionaryLearning(10, p=p, max_iter=3, random_state=0)
    expected = model.fit(SAMPLES).components_
    np.testing.assert_allclose(model.fit(1e-12 * SAMPLES).components_, expected, atol=1e-3)


def test_inverse_transform_rejects_wrong_column_count():
    model = lp.DictionaryLearning(4, max_iter=1).fit(SAMPLES)
    with pytest.raises(ValueError, match="each of the 4 atoms"):
        model.inverse_transform(SAMPLES)
