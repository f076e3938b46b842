import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsekit import lp

EXPONENTS = [0.01, 0.1, 0.3, 0.5, 2 / 3, 0.8, 0.9, 0.99]


def compute_objective(x, y, lam, p):
    return (x - y) ** 2 / 2 + lam * np.abs(x) ** p * (x != 0)


@pytest.mark.parametrize("p", EXPONENTS)
@pytest.mark.parametrize("lam", [1e-6, 1.0, 300.0])
def test_gst_above_threshold_matches_fixed_point_iteration(lam, p):
    y = lp.gst_threshold(lam, p) * (1 + np.logspace(-10, 8, 3000))
    np.testing.assert_allclose(
        lp.gst(-y, lam, p), lp.reference.gst(-y, lam, p, n_steps=60), rtol=1e-12
    )


@pytest.mark.parametrize("p", [0, *EXPONENTS, 1])
def test_gst_is_no_worse_than_grid_search(p):
    y = np.linspace(-3, 3, 121)
    grid = np.arange(-3000, 3001)[:, None] / 1000
    best_on_grid = compute_objective(grid, y, 0.7, p).min(axis=0)
    assert (compute_objective(lp.gst(y, 0.7, p), y, 0.7, p) <= best_on_grid + 1e-12).all()


def test_gst_at_p_1_and_0_is_soft_and_hard_thresholding():
    y = np.random.default_rng(0).normal(scale=3, size=2500)
    np.testing.assert_array_equal(lp.gst(y, 2, 1), np.sign(y) * np.maximum(np.abs(y) - 2, 0))
    np.testing.assert_array_equal(lp.gst(y, 2, 0), np.where(np.abs(y) > 2, y, 0))
    np.testing.assert_array_equal(lp.gst(y, 0, 0.5), y)


@pytest.mark.parametrize(("p", "tau"), [(0.1, 1.4382521963), (0.5, 1.5), (0.9, 1.2733137029)])
def test_gst_threshold_is_largest_input_mapped_to_zero(p, tau):
    threshold = lp.gst_threshold(1, p)
    assert threshold == pytest.approx(tau, abs=1e-10)
    assert lp.gst(threshold, 1, p) == 0
    assert lp.gst(np.nextafter(threshold, 2), 1, p) == pytest.approx((2 - 2 * p) ** (1 / (2 - p)))


@pytest.mark.parametrize("n_steps", [1, 2, 5])
def test_gst_with_n_steps_matches_published_iteration(n_steps):
    x = y = np.linspace(1.6, 9, 50)
    for _ in range(n_steps):
        x = y - 0.7 * x**-0.3
    np.testing.assert_allclose(lp.gst(y, 1, 0.7, n_steps=n_steps), x, rtol=1e-13)


def test_itm_returns_local_minimum_between_thresholds():
    np.testing.assert_allclose(lp.itm([1.19, 1.3, -2], 1, 0.5), [0, 0.704149, -1.605378], atol=1e-6)


@given(st.floats(0, 1), st.floats(-30, 30), st.integers(0, 99))
def test_gst_is_scale_equivariant(p, power, seed):
    y = np.random.default_rng(seed).normal(scale=3, size=50)
    scale = 10**power
    scaled = lp.gst(scale * y, scale ** (2 - p), p)
    np.testing.assert_allclose(scaled / scale, lp.gst(y, 1, p), atol=1e-10)
