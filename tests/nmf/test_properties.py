import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from sparsekit import nmf

matrices = arrays(
    float, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.integers(0, 9)
)
ranks = st.integers(1, 5)
methods = st.sampled_from(["hals", "multiplicative"])


@given(matrices, ranks, methods, st.sampled_from([0, 0.3, 0.9]))
def test_factorize_objective_is_monotone(X, rank, method, sparseness):
    *_, result = nmf.factorize_steps(X, rank, method=method, sparseness=sparseness, max_iter=30)
    assert (np.diff(result.history) <= 0).all()
    assert min(result.codes.min(), result.components.min()) >= 0
    assert np.sum((X - result.codes @ result.components) ** 2) <= np.sum(X**2) + 1e-9


@given(matrices, ranks, methods, st.sampled_from([-600, -40, 40, 600]))
def test_incremental_is_scale_equivariant(X, rank, method, power):
    original, scaled = (nmf.IncrementalNMF(rank, method=method).fit(X * s) for s in (1, 2.0**power))
    assert np.isfinite(original.codes_).all()
    np.testing.assert_array_equal(scaled.components_, original.components_)
    np.testing.assert_array_equal(scaled.codes_, original.codes_ * 2.0**power)


@given(st.integers(0, 99), st.sampled_from([1e-200, 1e-9, 255, 1e200]))
def test_nmf_is_scale_equivariant(seed, scale):
    X = np.random.default_rng(seed).random((12, 9))
    expected = nmf.NMF(3).fit_transform(X)
    np.testing.assert_allclose(nmf.NMF(3).fit_transform(scale * X) / scale, expected, atol=1e-6)


@given(st.integers(0, 99))
def test_incremental_is_equivariant_to_feature_permutation(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((15, 40))
    order = rng.permutation(40)
    original, permuted = (nmf.IncrementalNMF(3).fit(Y).components_ for Y in (X, X[:, order]))
    np.testing.assert_allclose(permuted, original[:, order], atol=1e-4)


@given(matrices)
def test_competitive_counts_each_sample_once(X):
    assert nmf.CompetitiveNMF().fit(X).counts_.sum() == len(X)
    model = nmf.CompetitiveNMF(max_error=0.2).fit(X)
    np.testing.assert_array_equal(np.bincount(model.labels_), model.counts_)
    np.testing.assert_allclose(model.centres_.sum(axis=1), 1)
