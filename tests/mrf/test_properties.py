import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sparsekit import datasets, mrf

generators = st.integers(0, 2**32 - 1).map(np.random.default_rng)
side_lengths = st.integers(1, 20)
label_counts = st.integers(2, 9)
scales = st.floats(-6, 6).map(lambda power: 10**power)
offsets = st.floats(-100, 100)


@given(generators, st.integers(2, 6), st.integers(1, 4), scales)
def test_belief_propagation_is_exact_on_trees(rng, n, q, scale):
    edges = [(rng.integers(i), i) for i in range(1, n)]
    model = scale * rng.normal(size=(n, q)), edges, scale * rng.normal(size=(n - 1, q, q))
    result = mrf.belief_propagation(*model)
    expected = mrf.exact_marginals(*model)
    assert_allclose(result.marginals, expected.marginals, atol=1e-7)
    assert result.log_partition == pytest.approx(expected.log_partition)


@given(generators, side_lengths, side_lengths, label_counts, st.floats(-0.5, 0.6))
def test_grid_propagation_is_equivariant_to_transpose_permutation_and_offset(
    rng, height, width, q, coupling
):
    unary = rng.normal(size=(height, width, q))
    order = rng.permutation(q)
    original = mrf.grid_belief_propagation(unary, mrf.Potts(coupling))
    permuted = mrf.grid_belief_propagation(
        unary.swapaxes(0, 1)[..., order] + 3, mrf.Potts(coupling)
    )
    assert_allclose(original.marginals[..., order], permuted.marginals.swapaxes(0, 1), atol=1e-3)
    assert permuted.log_partition - original.log_partition == pytest.approx(
        3 * height * width, rel=1e-4
    )


@given(generators, side_lengths, side_lengths, scales, offsets)
def test_denoise_is_affine_equivariant(rng, height, width, scale, offset):
    y = 5 * np.tri(height, width) + rng.normal(size=(height, width))
    transformed = mrf.denoise(scale * (y + offset), sigma=scale)
    assert_allclose(transformed / scale - offset, mrf.denoise(y, sigma=1), atol=0.02)


@given(generators, side_lengths, side_lengths, scales, offsets)
def test_inpaint_is_linear(rng, height, width, scale, offset):
    a, b = rng.normal(size=(2, height, width))
    mask = rng.random(a.shape) < 0.8
    mask[0, 0] = False
    inpainted_a, inpainted_b, inpainted_sum = (
        mrf.inpaint(x, mask, tension=0.15, tol=1e-10) for x in (a, b, scale * (a + b + offset))
    )
    assert_allclose(inpainted_sum / scale - offset, inpainted_a + inpainted_b, atol=1e-6)


@given(generators, side_lengths, side_lengths, label_counts, st.integers(1, 5))
def test_segment_returns_valid_labels(rng, height, width, q, n_channels):
    image = rng.integers(0, 3, (2 * height - 1, 2 * width, n_channels))
    *_, final = mrf.segment_steps(image, q, channel_axis=-1, max_iter=5)
    assert final.labels.shape == image.shape[:2]
    assert 0 <= final.labels.min() <= final.labels.max() < len(final.means) <= q
    assert np.isfinite(final.covariances).all()


@given(st.floats(0.01, 20), label_counts, st.integers(0, 8))
def test_renormalize_inverts_inverse_renormalize(coupling, q, steps):
    fine_coupling = mrf.inverse_renormalize(coupling, q, steps)
    assert mrf.renormalize(fine_coupling, q, steps) == pytest.approx(coupling)


CITY = datasets.make_city(n_days=1, size=3, random_state=0)
SPEEDS = CITY.speeds[::3]


@given(generators, scales, offsets)
def test_imputer_is_equivariant_to_units_and_sensor_order(rng, scale, offset):
    incomplete = np.where(rng.random(SPEEDS.shape) < 0.5, np.nan, SPEEDS)
    order = rng.permutation(9)
    expected = mrf.GaussianFieldImputer(CITY.adjacency).fit_transform(incomplete)
    shuffled = mrf.GaussianFieldImputer(CITY.adjacency[np.ix_(order, order)])
    transformed = shuffled.fit_transform(scale * (incomplete[:, order] + offset))
    assert_allclose(transformed / scale - offset, expected[:, order], atol=0.01)
