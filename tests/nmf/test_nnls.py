import numpy as np
import pytest
from scipy.optimize import nnls

from sparsekit._nmf_core.nnls import BLOCK_SIZE, apply_hals_sweep, apply_multiplicative_update
from sparsekit.nmf._samples import solve_nnls_rows


def make_problem(rank, n):
    rng = np.random.default_rng(rank)
    H = rng.random((rank, 30))
    return rng.random((rank, n)), H @ rng.random((30, n)), H @ H.T


@pytest.mark.parametrize(("rank", "n"), [(1, 3), (4, BLOCK_SIZE), (11, 2 * BLOCK_SIZE + 7)])
def test_hals_and_multiplicative_updates_match_numpy(rank, n):
    X, P, Q = make_problem(rank, n)
    expected, hals_result, multiplicative_result = X.copy(), X.copy(), X.copy()
    for k in range(rank):
        expected[k] = np.maximum(0, expected[k] + (P[k] - Q[k] @ expected) / Q[k, k])
    apply_hals_sweep(hals_result, P, Q, np.ones(rank, bool))
    apply_multiplicative_update(multiplicative_result, P, Q)
    np.testing.assert_allclose(hals_result, expected, atol=1e-12)
    np.testing.assert_allclose(multiplicative_result, X * P / (Q @ X))


@pytest.mark.parametrize("spread", [1, 1e-3, 0])
@pytest.mark.parametrize("rank", [1, 3, 12, 25])
def test_solve_nnls_matches_scipy_on_nearly_collinear_components(rank, spread):
    rng = np.random.default_rng(0)
    W = 1 + spread * rng.uniform(-1, 1, (rank, 20))
    Y = np.vstack([rng.random((20, 20)), rng.random((20, rank)) ** 4 @ W])
    codes = solve_nnls_rows(W @ W.T, Y @ W.T, np.zeros((40, rank)))
    assert codes.min() >= 0
    expected_errors = [nnls(W.T, y)[1] for y in Y]
    np.testing.assert_allclose(np.linalg.norm(Y - codes @ W, axis=1), expected_errors, atol=1e-5)
