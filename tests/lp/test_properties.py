import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsekit import datasets, lp

seeds = st.integers(0, 2**32 - 1)
exponents = st.sampled_from([0.0, 1.0]) | st.floats(0.01, 0.99)
lam_fractions = st.floats(1e-4, 1.2)


@st.composite
def draw_system(draw):
    """Draw A and y of any shape, with unequal column norms and optionally correlated columns."""
    m = draw(st.integers(1, 40))
    n = draw(st.integers(1, 150))
    rng = np.random.default_rng(draw(seeds))
    A = rng.standard_normal((m, n)) + draw(st.sampled_from([0, 3])) * rng.standard_normal((m, 1))
    return A * rng.lognormal(size=n), rng.standard_normal(m)


@given(draw_system(), lam_fractions, exponents)
def test_sparse_code_returns_coordinatewise_minimum(system, fraction, p):
    A, y = system
    lam = fraction * lp.max_lam(A, y, p)
    x = lp.sparse_code(A, y, lam, p).x
    squared_norms = np.sum(A**2, axis=0)
    gst_inputs = x + A.T @ (y - A @ x) / squared_norms
    coordinate_minimizers = np.array(
        [lp.gst(t, lam / s, p) for t, s in zip(gst_inputs, squared_norms, strict=True)]
    )
    assert np.abs((coordinate_minimizers - x) * squared_norms**0.5).max() <= 1e-5 * np.linalg.norm(
        y
    )


@given(draw_system(), lam_fractions, exponents, st.sampled_from(["gisa", "cd"]))
def test_sparse_code_objective_is_monotone_without_continuation(system, fraction, p, method):
    A, y = system
    lam = fraction * lp.max_lam(A, y, p)
    *_, result = lp.sparse_code_steps(A, y, lam, p, method=method, continuation=False, max_iter=50)
    assert (np.diff(np.r_[y @ y / 2, result.history]) <= 1e-9 * (y @ y)).all()


@given(draw_system(), lam_fractions, st.sampled_from(["homotopy", "interior_point"]))
def test_sparse_code_lasso_solvers_agree_under_column_permutation(system, fraction, method):
    A, y = system
    lam = fraction * lp.max_lam(A, y, 1)
    permuted_result = lp.sparse_code(A[:, ::-1], y, lam, 1, method=method)
    assert lp.sparse_code(A, y, lam, 1).history[-1] == pytest.approx(
        permuted_result.history[-1], rel=1e-5
    )


@given(draw_system(), exponents, st.sampled_from([0, 0.01, 0.5]))
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # y is not sparse
def test_recover_returns_feasible_point(system, p, fraction):
    A, y = system
    y = A @ np.resize(y, A.shape[1])
    radius = fraction * np.linalg.norm(y)
    x = lp.recover(A, y, p, radius=radius).x
    assert np.linalg.norm(A @ x - y) <= radius + 1.01e-6 * np.linalg.norm(y)


@given(seeds, st.integers(8, 40), st.integers(8, 40), st.integers(1, 8), st.floats(-1e3, 1e3))
def test_deconvolve_is_equivariant_to_offset_and_negation(seed, height, width, size, offset):
    image = np.random.default_rng(seed).random((height, width))
    kernel = datasets.make_shake_kernel(size, random_state=seed)
    restored = lp.deconvolve(image, kernel)
    assert lp.deconvolve(offset - image, kernel) == pytest.approx(offset - restored, abs=1e-2)
