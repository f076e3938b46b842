import threading

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import aslinearoperator
from sklearn.exceptions import ConvergenceWarning

from sparsekit import datasets, lp
from sparsekit._shared import interruption as _interruption
from sparsekit.lp._coding import linear_algebra as _linear_algebra

METHODS = ["admm", "irls", "primal_dual"]
A, Y, TRUTH = datasets.make_sparse_problem(30, 60, 6, random_state=0)
NOISY = Y + 0.01 * np.random.default_rng(0).standard_normal(30)


@pytest.mark.parametrize("method", [*METHODS, "interior_point"])
def test_recover_at_p_1_matches_linprog(method):
    A, y, _ = datasets.make_sparse_problem(12, 30, 9, random_state=3)  # too dense to be recovered
    split_solution = linprog(np.ones(60), A_eq=np.hstack([A, -A]), b_eq=y).x
    assert lp.recover(A, y, 1, method=method).x == pytest.approx(
        split_solution[:30] - split_solution[30:], abs=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("p", [0, 0.5])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_recover_is_exact_for_sparse_signal(method, p, scale):
    x = lp.recover(A, scale * Y, p, method=method).x
    assert x / scale == pytest.approx(TRUTH, abs=1e-9)
    assert np.count_nonzero(x) == 6


@pytest.mark.parametrize("method", METHODS)
def test_recover_at_p_1_matches_lasso_with_same_residual_norm(method):
    lasso = lp.sparse_code(A, NOISY, 0.03, 1).x
    radius = np.linalg.norm(A @ lasso - NOISY)
    assert lp.recover(A, NOISY, 1, radius=radius, method=method).x == pytest.approx(lasso, abs=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_recover_with_radius_is_feasible_and_sparse(method):
    x = lp.recover(A, NOISY, radius=0.07, method=method).x
    assert np.linalg.norm(A @ x - NOISY) <= 0.07 * (1 + 1e-6)
    assert np.sum(np.abs(x) ** 0.5) <= np.sum(np.abs(TRUTH) ** 0.5)
    assert np.linalg.norm(x - TRUTH) < 0.15


def test_recover_accepts_linear_operator():
    assert lp.recover(aslinearoperator(A), Y).x == pytest.approx(TRUTH, abs=1e-4)


def test_recover_accepts_duplicate_rows_and_rejects_inconsistent_rows():
    duplicated_rows = np.vstack([A, A])
    assert lp.recover(duplicated_rows, np.r_[Y, Y]).x == pytest.approx(TRUTH, abs=1e-9)
    with pytest.raises(ValueError, match="minimum residual norm"):
        lp.recover(duplicated_rows, np.r_[Y, NOISY])
    with pytest.raises(ValueError, match="minimum residual norm"):
        lp.recover(0 * A, Y)


def test_recover_batch_solves_each_signal():
    assert (
        pytest.approx(np.array([TRUTH, 0 * TRUTH, -TRUTH]), abs=1e-9)
        == lp.recover(A, np.column_stack([Y, 0 * Y, -Y])).x.T
    )


def test_recover_at_p_half_succeeds_beyond_l1_phase_transition():
    def compute_success_rate(p, n_trials):
        return lp.phase_diagram(256, [100], [50], p, n_trials=n_trials, random_state=5).success

    assert compute_success_rate(0.5, 40) >= 0.75
    assert compute_success_rate(1, 10) == 0


def test_phase_diagram_success_is_one_and_zero_at_extremes():
    success = lp.phase_diagram(24, [6, 12, 18], [2, 5, 8], n_trials=3, random_state=1).success
    assert success[0, -1] == 1
    assert success[-1, 0] == 0


@pytest.mark.parametrize("m", [30, 90])
def test_recover_finds_support_from_float32_measurements(m):
    matrix = np.random.default_rng(1).standard_normal((m, 60), np.float32)
    x = lp.recover(matrix, matrix @ TRUTH.astype(np.float32)).x
    np.testing.assert_array_equal(x != 0, TRUTH != 0)


def test_recover_handles_high_dynamic_range():
    truth = TRUTH.copy()
    truth[TRUTH != 0] = np.logspace(0, -4, 6)
    assert lp.recover(A, A @ truth).x == pytest.approx(truth, abs=1e-9)


def test_recover_handles_unequal_column_norms():
    matrix = A * np.logspace(-1.5, 1.5, 60)
    assert lp.recover(matrix, matrix @ TRUTH).x == pytest.approx(TRUTH, abs=1e-9)


def test_recover_accepts_sparse_binary_matrix():
    rng = np.random.default_rng(0)
    matrix = scipy.sparse.csr_array(rng.integers(0, 2, (80, 300)))
    truth = np.zeros(300)
    truth[:12] = rng.standard_normal(12)
    assert lp.recover(matrix, matrix @ truth).x == pytest.approx(truth, abs=1e-3)


@pytest.mark.parametrize("shape", [(8, 20), (20, 8)])
@pytest.mark.parametrize("scale_range", [1, 1e9])
def test_compute_thin_svd_matches_numpy(shape, scale_range):
    rng = np.random.default_rng(0)
    matrix = (
        rng.standard_normal((shape[0], 8))
        * np.geomspace(1, scale_range, 8)
        @ rng.standard_normal((8, shape[1]))
    )
    U, s, V = _linear_algebra.compute_thin_svd(matrix)
    assert s == pytest.approx(np.linalg.svd(matrix, compute_uv=False), rel=1e-5)
    assert pytest.approx(matrix / s[0], abs=1e-10) == U * (s / s[0]) @ V
    assert pytest.approx(np.eye(8), abs=1e-9) == V @ V.T


def test_long_factorization_runs_in_worker_thread(monkeypatch):
    threads = set()
    eigh = np.linalg.eigh
    monkeypatch.setattr(_interruption, "_MIN_THREADED_MULTIPLICATIONS", 0)
    monkeypatch.setattr(
        np.linalg, "eigh", lambda gram: threads.add(threading.current_thread()) or eigh(gram)
    )
    assert lp.recover(A, Y).x == pytest.approx(TRUTH)
    assert lp.sparse_code(A, Y, 0.1, 1, method="admm").converged
    assert threads
    assert threading.main_thread() not in threads


def test_recover_keeps_entries_near_tolerance_for_exact_measurements():
    A = np.random.default_rng(0).normal(size=(40, 100))
    x = np.zeros(100)
    x[:6] = [1e6, 1, 2, -1, 3, 1]
    assert np.abs(lp.recover(A, A @ x).x - x).max() < 1e-6


@pytest.mark.parametrize(
    ("method", "sigma"), [("admm", 0), ("admm", 0.01), ("irls", 0), ("primal_dual", 0)]
)
def test_recover_warns_for_dense_signal(method, sigma):
    A, y, truth = datasets.make_sparse_problem(40, 256, 35, sigma=sigma, random_state=2)
    with pytest.warns(ConvergenceWarning, match="too many non-zeros"):
        result = lp.recover(A, y, radius=sigma * 40**0.5, method=method)
    assert np.linalg.norm(result.x - truth) > 0.5 * np.linalg.norm(truth)
    assert not result.converged


def test_recover_converges_when_restarts_agree():
    A, y, truth = datasets.make_sparse_problem(60, 128, 24, sigma=0.01, random_state=0)
    result = lp.recover(A, y, radius=0.01 * 60**0.5)
    assert result.converged
    assert np.linalg.norm(result.x - truth) < 0.05 * np.linalg.norm(truth)
