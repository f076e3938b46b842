from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Lasso, lasso_path, orthogonal_mp

from sparsekit import datasets, lp

L1_METHODS = ["ista", "fista", "admm", "homotopy", "interior_point"]
LP_METHODS = ["cd", "gisa", "itm", "table", "closed_form", "irls", "irl1"]
ALL_METHODS = [(m, 1) for m in L1_METHODS] + [(m, 0.5) for m in [*LP_METHODS, "mp", "omp"]]
A, Y, TRUTH = datasets.make_sparse_problem(40, 90, 5, sigma=0.01, random_state=0)


def compute_objective(A, y, x, lam, p):
    return np.sum((A @ x - y) ** 2) / 2 + lam * np.sum(np.abs(x[x != 0]) ** p)


def fit_sklearn_lasso(A, y, lam):
    return Lasso(lam / len(y), fit_intercept=False, tol=1e-13, max_iter=10**6).fit(A, y).coef_


def make_correlated_problem(m, n, rho, seed):
    rng = np.random.default_rng(seed)
    columns = rho**0.5 * rng.standard_normal((m, 1)) + (1 - rho) ** 0.5 * rng.standard_normal(
        (m, n)
    )
    return columns, columns[:, :5] @ rng.uniform(1, 2, 5) + 0.01 * rng.standard_normal(m)


@pytest.mark.parametrize("method", LP_METHODS)
def test_sparse_code_with_identity_matches_gst(method):
    result = lp.sparse_code(np.eye(2, dtype=int), [2, 0], 1, 0.5, method=method)
    assert result.x == pytest.approx([1.605378, 0], abs=1e-6)


@pytest.mark.parametrize("method", [*L1_METHODS, "cd", "gisa", "irls", "irl1"])
@pytest.mark.parametrize("shape", [(30, 60), (60, 20)])
def test_sparse_code_at_p_1_matches_sklearn_lasso(method, shape):
    A, y, _ = datasets.make_sparse_problem(*shape, 5, sigma=0.05, random_state=1)
    A = A * np.linspace(0.5, 2, shape[1])
    assert lp.sparse_code(A, y, 0.1, 1, method=method).x == pytest.approx(
        fit_sklearn_lasso(A, y, 0.1), abs=1e-4
    )


@pytest.mark.parametrize("method", [*L1_METHODS, "cd"])
def test_sparse_code_objective_is_invariant_to_duplicate_and_zero_columns(method):
    augmented = np.column_stack([A, A[:, TRUTH != 0], np.zeros(40)])
    objective = lp.sparse_code(augmented, Y, 0.05, 1, method=method).history[-1]
    assert objective == pytest.approx(
        compute_objective(A, Y, fit_sklearn_lasso(A, Y, 0.05), 0.05, 1), rel=1e-6
    )


@pytest.mark.parametrize(("method", "p"), ALL_METHODS)
def test_sparse_code_history_ends_at_final_objective(method, p):
    result = lp.sparse_code(A, Y, 0.02, p, method=method)
    assert result.history.shape == (result.n_iter,)
    assert result.history[-1] == pytest.approx(compute_objective(A, Y, result.x, 0.02, p))
    assert np.linalg.norm(result.x - TRUTH) < 0.25 * np.linalg.norm(TRUTH)


@pytest.mark.parametrize(("method", "p"), ALL_METHODS)
def test_sparse_code_returns_zeros_for_zero_input(method, p):
    assert not lp.sparse_code(A, np.zeros(40), 0, p, method=method).x.any()
    assert not lp.sparse_code(0 * A, Y, 0, p, method=method).x.any()


@pytest.mark.parametrize(("method", "p"), ALL_METHODS)
@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_sparse_code_is_scale_equivariant(method, p, scale):
    x = lp.sparse_code(A, Y, 0.02, p, method=method).x
    x_for_scaled_y = lp.sparse_code(A, scale * Y, 0.02 * scale ** (2 - p), p, method=method).x
    x_for_scaled_A = lp.sparse_code(scale * A, Y, 0.02 * scale**p, p, method=method).x
    assert x_for_scaled_y / scale == pytest.approx(x, abs=1e-5)
    assert x_for_scaled_A * scale == pytest.approx(x, abs=1e-5)


@pytest.mark.parametrize("p", [0, 0.5, 0.9, 1])
@pytest.mark.parametrize("rho", [0.9, 0.999, 0.99999])
@pytest.mark.parametrize("lam_fraction", [0.1, 1e-5])
def test_sparse_code_converges_with_correlated_columns(p, rho, lam_fraction):
    A, y = make_correlated_problem(60, 200, rho, 0)
    lam = lam_fraction * lp.max_lam(A, y, p)
    result = lp.sparse_code(A, y, lam, p)
    assert result.n_iter < 300
    if p == 1:
        exact = lp.sparse_code(A, y, lam, 1, method="homotopy")
        assert result.history[-1] == pytest.approx(exact.history[-1], rel=1e-6)


@pytest.mark.parametrize("p", [0.5, 1])
def test_sparse_code_with_zero_lam_is_least_squares(p):
    tall_matrix = A[:, :20]
    assert lp.sparse_code(tall_matrix, Y, 0, p).x == pytest.approx(
        np.linalg.lstsq(tall_matrix, Y)[0], abs=1e-5
    )
    assert A @ lp.sparse_code(A, Y, 0, p).x == pytest.approx(Y, abs=1e-5)


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("collinearity", [None, 0, 1e-6])
@pytest.mark.parametrize("p", [0.5, 1])
def test_sparse_code_on_tall_matrix_is_stationary_with_exact_objective(noise, collinearity, p):
    rng = np.random.default_rng(0)
    tall_matrix = rng.normal(size=(6000, 12)) * np.geomspace(0.01, 100, 12)
    tall_matrix[:, 11] = 0
    if collinearity is not None:
        tall_matrix[:, 4] = tall_matrix[:, 5] + collinearity * rng.normal(size=6000)
    y = tall_matrix[:, 5:8].sum(axis=1) + rng.normal(0, noise, 6000)
    result = lp.sparse_code(tall_matrix, y, 1e-3, p)
    x = result.x[result.x != 0]
    correlations = (y - tall_matrix @ result.x) @ tall_matrix[:, result.x != 0]
    assert correlations == pytest.approx(1e-3 * p * np.abs(x) ** p / x, abs=1e-4)
    assert result.history[-1] == pytest.approx(
        compute_objective(tall_matrix, y, result.x, 1e-3, p), 1e-9
    )
    assert result.x[11] == 0


def test_gisa_matches_published_iteration():
    x = np.zeros(90)
    t = 1 / np.linalg.norm(A, 2) ** 2
    for step in lp.sparse_code_steps(A, Y, 0.02, 0.7, method="gisa", max_iter=30):
        x = lp.gst(x - t * A.T @ (A @ x - Y), t * 0.02, 0.7)
        assert step.x == pytest.approx(x, abs=1e-12)


def test_gisa_error_is_lower_with_continuation_and_momentum():
    A, y, truth = datasets.make_sparse_problem(128, 512, 20, sigma=0.01, random_state=0)
    published, accelerated = (
        lp.sparse_code(A, y, 0.002, method="gisa", momentum=enabled, continuation=enabled)
        for enabled in (False, True)
    )
    assert np.linalg.norm(accelerated.x - truth) < 0.25 * np.linalg.norm(published.x - truth)


@pytest.mark.parametrize(
    "convert", [scipy.sparse.coo_matrix, scipy.sparse.csc_array, aslinearoperator]
)
def test_gisa_accepts_sparse_matrices_and_operators(convert):
    dense = lp.sparse_code(A, Y, 0.02, method="gisa", momentum=True, continuation=True)
    assert lp.sparse_code(convert(A), Y, 0.02).x == pytest.approx(dense.x, abs=1e-5)
    assert lp.sparse_code(convert(np.ones((2, 1))), [3, 3], 2, 1).x == pytest.approx([2])
    with pytest.raises(ValueError, match="dense array"):
        lp.sparse_code(convert(A), Y, 0.02, method="cd")
    with pytest.raises(ValueError, match="A must be finite"):
        lp.sparse_code(convert(np.full((2, 2), np.nan)), [1, 1], 0.02)


@pytest.mark.parametrize("n_signals", [2, 12])
@pytest.mark.parametrize("p", [0.5, 1])
def test_sparse_code_batch_matches_individual_calls(n_signals, p):
    rng = np.random.default_rng(2)
    signals = A @ (rng.standard_normal((90, n_signals)) * (rng.random((90, n_signals)) < 0.04))
    batch = lp.sparse_code(A, signals, 0.01, p)
    individual = [lp.sparse_code(A, y, 0.01, p) for y in signals.T]
    assert pytest.approx(np.array([result.x for result in individual]), abs=1e-5) == batch.x.T
    assert batch.history[-1] == pytest.approx(sum(result.history[-1] for result in individual))
    np.testing.assert_array_equal(lp.sparse_code(A, signals, 0.01, p, n_jobs=2).x, batch.x)


def test_sparse_code_warm_start_at_solution_takes_one_iteration():
    cold_start = lp.sparse_code(A, Y, 0.002, tol=1e-9)
    warm_start = lp.sparse_code(A, Y, 0.002, x0=cold_start.x)
    assert warm_start.n_iter == 1
    assert warm_start.x == pytest.approx(cold_start.x, abs=1e-6)


def test_sparse_code_path_matches_lasso_path_in_input_order():
    lams = np.array([0.01, 0.5, 0.1])
    _, expected, _ = lasso_path(A, Y, alphas=lams / 40, tol=1e-13, max_iter=10**6)
    assert lp.sparse_code_path(A, Y, lams, p=1).x[[1, 2, 0]] == pytest.approx(expected.T, abs=1e-5)


@pytest.mark.parametrize("p", [0, 0.5, 1])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_max_lam_is_smallest_lam_with_zero_solution(p, convert):
    matrix = convert(A * np.linspace(0.1, 9, 90))
    max_lam = lp.max_lam(matrix, Y, p)
    assert lp.sparse_code(matrix, Y, max_lam, p).converged  # no oscillation at the tie
    assert not lp.sparse_code(matrix, Y, 1.001 * max_lam, p).x.any()
    assert lp.sparse_code(matrix, Y, 0.999 * max_lam, p).x.any()


def test_omp_agrees_with_scikit_learn():
    assert lp.omp(A, Y, 12).x == pytest.approx(orthogonal_mp(A, Y, n_nonzero_coefs=12))
    assert lp.omp(A, 1e-9 * Y, 12).x * 1e9 == pytest.approx(lp.omp(A, Y, 12).x)


def test_matching_pursuit_matches_naive_implementation():
    x = np.zeros(90)
    for _ in range(25):
        correlations = A.T @ (Y - A @ x)
        atom_index = np.abs(correlations).argmax()
        x[atom_index] += correlations[atom_index]
    assert lp.matching_pursuit(A, Y, 25).x == pytest.approx(x)


@pytest.mark.parametrize("p", [1 / 2, 2 / 3])
def test_gst_closed_form_matches_gst(p):
    y = np.geomspace(1e-3, 1e9, 500) * (-1) ** np.arange(500)
    assert lp.gst_closed_form(y, 0.7, p) == pytest.approx(lp.gst(y, 0.7, p), rel=1e-10)


def test_gst_by_table_is_inaccurate_only_at_discontinuity():
    y = np.linspace(-20, 20, 200_001)
    is_inaccurate = np.abs(lp.gst_by_table(y, 1, 0.5) - lp.gst(y, 1, 0.5)) > 1e-5
    assert is_inaccurate.any()
    assert np.abs(y[is_inaccurate]) == pytest.approx(1.5, abs=0.003)


def test_sparse_code_warns_at_max_iter():
    with pytest.warns(ConvergenceWarning, match="raise max_iter"):
        assert not lp.sparse_code(A, Y, 0.02, method="gisa", max_iter=3).converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "fista"}, "p must be 1"),
        ({"method": "closed_form", "p": 0.3}, "1/2 or 2/3"),
        ({"method": "irls", "p": 0}, "above 0"),
        ({"method": "omp", "x0": TRUTH}, "x0 is not supported"),
    ],
)
def test_sparse_code_rejects_options_unsupported_by_method(options, message):
    with pytest.raises(ValueError, match=message):
        lp.sparse_code(A, Y, 0.02, **options)


def test_sparse_code_is_thread_safe():
    with ThreadPoolExecutor(2) as pool:
        solutions = list(pool.map(lambda _: lp.sparse_code(A, Y, 0.001).x, range(20)))
    assert all(np.array_equal(x, solutions[0]) for x in solutions)


@pytest.mark.parametrize("p", [0.5, 0.9, 1])
@pytest.mark.parametrize("seed", range(2))
def test_sparse_code_converges_with_overlapping_gaussian_atoms(p, seed):
    atoms = np.exp(-(np.subtract.outer(np.linspace(0, 1, 40), np.linspace(0, 1, 160)) ** 2) / 0.02)
    y = np.random.default_rng(seed).standard_normal(40)
    assert lp.sparse_code(atoms, y, 1e-4 * lp.max_lam(atoms, y, p), p).n_iter < 500


def test_sparse_code_rejects_warm_start_exceeding_max_memory():
    with pytest.raises(ValueError, match="max_memory"):
        lp.sparse_code(np.ones((2, 50_000)), [1, 1], 0.1, x0=np.ones(50_000))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_sparse_code_and_omp_are_invariant_to_memory_order_and_scale(order, scale):
    def solve_rescaled(matrix, scale):
        results = lp.sparse_code(matrix, Y, 0.01 * scale, 1), lp.omp(matrix, Y, 12)
        return scale * np.array([result.x for result in results])

    unnormalized = A * np.geomspace(0.5, 2, 90)
    matrix = np.array(unnormalized * scale, order=order)
    assert solve_rescaled(matrix, scale) == pytest.approx(solve_rescaled(unnormalized, 1), abs=1e-5)
    matrix[2, 2] = np.nan
    with pytest.raises(ValueError, match="A must be finite"):
        solve_rescaled(matrix, scale)


@pytest.mark.parametrize("pursuit", [lp.omp, lp.matching_pursuit])
def test_pursuit_batch_matches_individual_calls(pursuit):
    signals = np.random.default_rng(3).standard_normal((40, 20))
    signals[:, 0] = 0  # stops before the first selection
    signals[:, 14] = 2 * A[:, -1]  # stops after one selection
    batch = pursuit(A, signals, 6)
    individual = [pursuit(A, y, 6) for y in signals.T]
    assert pytest.approx(np.array([result.x for result in individual])) == batch.x.T
    assert batch.history[-1] == pytest.approx(np.sum((A @ batch.x - signals) ** 2) / 2)
    np.testing.assert_array_equal(pursuit(A, signals, 6, n_jobs=2).x, batch.x)


@pytest.mark.parametrize("rho", [0, 0.99])
@pytest.mark.parametrize("tol", [1e-7, 1e-10])
def test_sparse_code_batch_matches_homotopy_when_ill_conditioned(rho, tol):
    matrix = make_correlated_problem(20, 30, rho, 1)[0] * np.geomspace(0.5, 2, 30)
    signals = np.random.default_rng(4).standard_normal((20, 16))
    signals[:, 5] = 0
    batch = lp.sparse_code(matrix, signals, 0.2, 1, tol=tol)
    exact = lp.sparse_code(matrix, signals, 0.2, 1, method="homotopy")
    assert batch.x == pytest.approx(exact.x, abs=1e-3)
    assert batch.history[-1] == pytest.approx(exact.history[-1])
    assert lp.sparse_code(matrix, signals, 0.2, 1, x0=exact.x).n_iter == 1


def test_sparse_code_avoids_poor_local_minima_in_spike_deconvolution():
    indices = np.arange(200)
    A = np.exp(-((indices - indices[:, None]) ** 2) / 18)
    objective_ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = np.zeros(200)
        truth[rng.choice(200, 6, replace=False)] = rng.uniform(1, 2, 6)
        y = A @ truth + rng.normal(0, 0.01, 200)
        true_objective = np.sum((A @ truth - y) ** 2) / 2 + 0.01 * np.sqrt(truth).sum()
        objective_ratios.append(lp.sparse_code(A, y, 0.01).history[-1] / true_objective)
    assert max(objective_ratios) < 1.1


@pytest.mark.parametrize(
    ("method", "momentum", "equivalent_method"), [("fista", False, "ista"), ("ista", True, "fista")]
)
def test_sparse_code_momentum_overrides_method_default(method, momentum, equivalent_method):
    history = lp.sparse_code(A, Y, 0.05, 1, method=method, momentum=momentum).history
    np.testing.assert_array_equal(
        history, lp.sparse_code(A, Y, 0.05, 1, method=equivalent_method).history
    )
    assert history.size != lp.sparse_code(A, Y, 0.05, 1, method=method).n_iter
