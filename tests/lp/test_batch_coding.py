import joblib
import numpy as np
import pytest
from sklearn.linear_model import orthogonal_mp

from sparsekit import lp


def make_batch(m, n, n_signals, rho=0.0):
    rng = np.random.default_rng(0)
    A = rho**0.5 * rng.normal(size=(m, 1)) + (1 - rho) ** 0.5 * rng.normal(size=(m, n))
    return A * np.geomspace(0.5, 2, n), rng.normal(size=(m, n_signals))


@pytest.mark.parametrize("shape", [(12, 40), (40, 12), (1, 3)])
@pytest.mark.parametrize("rho", [0, 0.9999])
@pytest.mark.parametrize("lam", [1e-3, 0.5, 100])
@pytest.mark.parametrize("is_warm_start", [False, True])
def test_batch_lasso_satisfies_kkt_conditions(shape, rho, lam, is_warm_start):
    A, Y = make_batch(*shape, 70, rho)
    A = np.column_stack([A, A[:, :2], np.zeros(len(A))])
    x0 = np.ones((A.shape[1], 70)) if is_warm_start else None
    result = lp.sparse_code(A, Y, lam, 1, x0=x0)
    residuals = Y - A @ result.x
    correlations = A.T @ residuals
    assert np.abs(correlations).max() <= lam + 1e-5
    support = result.x != 0
    np.testing.assert_allclose(correlations[support], lam * np.sign(result.x[support]), atol=1e-5)
    objective = np.sum(residuals**2) / 2 + lam * np.abs(result.x).sum()
    assert result.history[-1] == pytest.approx(objective)


def test_batch_omp_matches_sklearn_over_several_blocks():
    A, Y = make_batch(20, 50, 150, 0.9)
    A /= np.linalg.norm(A, axis=0)
    expected = orthogonal_mp(A, Y, n_nonzero_coefs=7)
    np.testing.assert_allclose(lp.omp(A, Y, 7).x, expected, atol=1e-9)


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_result_is_independent_of_joblib_backend(n_jobs):
    A, Y = make_batch(6, 8, 3)

    def compute_results():
        diagram = lp.phase_diagram(12, [6], [1, 2], n_trials=2, n_jobs=n_jobs)
        return [*lp.sparse_code(A, Y, 0.1, n_jobs=n_jobs).x.ravel(), *diagram.history]

    expected = compute_results()
    with joblib.parallel_config(backend="multiprocessing"):
        assert compute_results() == expected
