"""Complex values, positivity, groups and a lam per coefficient, against optimality conditions."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator, aslinearoperator

from sparsekit import lp

MATRIX_FREE_METHODS = ["gisa", "itm", "table", "ista", "fista"]
LASSO_METHODS = ["cd", *MATRIX_FREE_METHODS, "irls", "irl1", "admm", "homotopy", "interior_point"]
FEATURES = ["complex", "positive", "groups", "weights", "unpenalized"]
COMBINATIONS = [
    *([feature] for feature in FEATURES),
    ["complex", "groups", "unpenalized"],
    ["positive", "groups", "weights"],
    ["positive", "unpenalized"],
]
UNSUPPORTED = {
    "irls": [{"positive"}],
    "homotopy": [{"groups"}, {"complex"}, {"positive", "unpenalized"}],
    "interior_point": [{"groups"}, {"complex"}, {"positive", "unpenalized"}],
    "mp": [{"groups"}, {"positive"}],
    "omp": [{"groups"}, {"positive"}],
}
parametrize_features = pytest.mark.parametrize("features", COMBINATIONS, ids="+".join)


def draw_normal(rng, shape, is_complex):
    return rng.normal(size=shape) + (1j * rng.normal(size=shape) if is_complex else 0)


def make_problem(features, m=20, n=30, rho=0.0, lam=0.1, seed=0):
    """Return A, y and the penalty arguments. Groups have unequal sizes, and are not contiguous."""
    rng = np.random.default_rng(seed)
    is_complex = "complex" in features
    A = (1 - rho) ** 0.5 * draw_normal(rng, (m, n), is_complex)
    A += rho**0.5 * draw_normal(rng, (m, 1), is_complex)
    A *= rng.uniform(0.7, 1.4, n) / np.linalg.norm(A, axis=0)
    labels = rng.integers(n // 2, size=n) if "groups" in features else np.arange(n)
    y = A[:, :4] @ draw_normal(rng, 4, is_complex) + 0.05 * draw_normal(rng, m, is_complex)
    weights = np.ones(n)
    if {"weights", "unpenalized"} & set(features):
        weights = rng.uniform(0.3, 3, n)
    if "unpenalized" in features:
        weights[labels[[2, -1]]] = 0
    groups = labels if "groups" in features else None
    return (
        A,
        y,
        {"lam": lam * weights[labels], "positive": "positive" in features, "groups": groups},
    )


def list_groups(groups, n):
    labels = np.arange(n) if groups is None else groups
    return [np.flatnonzero(labels == label) for label in np.unique(labels)]


def compute_objective(A, y, x, p, lam, positive, groups):
    assert not positive or x.min() >= 0
    terms = [
        lam[g[0]] * np.linalg.norm(x[g]) ** p for g in list_groups(groups, x.size) if x[g].any()
    ]
    return np.linalg.norm(A @ x - y) ** 2 / 2 + sum(terms)


def compute_kkt_error(A, y, x, p, lam, positive, groups):
    """Return the largest violation of stationarity; at p = 1 that is the distance to optimality."""
    assert not positive or x.min() >= 0
    correlations = A.conj().T @ (y - A @ x)
    if positive:
        correlations = np.where(x > 0, correlations, np.maximum(correlations, 0))
    errors = [0]
    for g in list_groups(groups, x.size):
        if norm := np.linalg.norm(x[g]):
            errors.append(np.linalg.norm(correlations[g] - lam[g] * p * norm ** (p - 2) * x[g]))
        elif p == 1 or not lam[g[0]]:
            errors.append(np.linalg.norm(correlations[g]) - lam[g[0]])
    return max(errors)


def is_unsupported(method, features):
    return any(combination <= set(features) for combination in UNSUPPORTED.get(method, []))


def assert_rejected(method, A, y, options):
    with pytest.raises(ValueError, match=f'"{method}" does not support (complex|positive|groups)'):
        lp.sparse_code(A, y, p=1, method=method, **options)


@pytest.mark.parametrize("p", [0, 0.3, 0.8, 1])
def test_gst_of_complex_values_is_no_worse_than_grid_search(p):
    y = np.append(1.2 * draw_normal(np.random.default_rng(0), 20, True), 0)
    axis = np.arange(-150, 151) / 40
    grid = (axis + 1j * axis[:, None]).reshape(-1, 1)

    def compute_objective_values(x):
        return np.abs(x - y) ** 2 / 2 + 0.7 * np.abs(x) ** p * (x != 0)

    assert (
        compute_objective_values(lp.gst(y, 0.7, p))
        <= compute_objective_values(grid).min(axis=0) + 1e-12
    ).all()
    assert lp.gst(1e300j, 1, p) == pytest.approx(1e300j)


@parametrize_features
@pytest.mark.parametrize("method", LASSO_METHODS)
def test_sparse_code_at_p_1_satisfies_kkt_conditions_or_rejects_method(method, features):
    A, y, options = make_problem(features)
    if is_unsupported(method, features):
        assert_rejected(method, A, y, options)
        return
    result = lp.sparse_code(A, y, p=1, method=method, **options)
    assert result.history[-1] == pytest.approx(compute_objective(A, y, result.x, 1, **options))
    x = np.where(np.abs(result.x) > 1e-5, result.x, 0)  # irls approaches zero asymptotically
    assert compute_kkt_error(A, y, x, 1, **options) < 1e-4


@parametrize_features
@pytest.mark.parametrize("method", ["cd", "gisa", "itm", "table", "closed_form", "irls", "irl1"])
def test_sparse_code_below_p_1_is_stationary(method, features):
    A, y, options = make_problem(features, m=40, lam=0.03)
    if is_unsupported(method, features):
        assert_rejected(method, A, y, options)
        return
    result = lp.sparse_code(A, y, method=method, **options)
    assert result.x.any()
    assert result.history[-1] == pytest.approx(compute_objective(A, y, result.x, 0.5, **options))
    # The table interpolates across the discontinuity, which gives spurious small coefficients.
    tolerance = 1e-2 if method == "table" else 1e-4
    assert compute_kkt_error(A, y, result.x, 0.5, **options) < tolerance


@parametrize_features
@pytest.mark.parametrize("method", ["mp", "omp"])
def test_greedy_method_stops_below_each_threshold_or_rejects_penalty(method, features):
    A, y, options = make_problem(features)
    if is_unsupported(method, features):
        assert_rejected(method, A, y, options)
        return
    x = lp.sparse_code(A, y, p=1, method=method, **options).x
    assert 0 < np.count_nonzero(x) < 15
    assert (np.abs(A.conj().T @ (y - A @ x)) <= options["lam"] + 1e-6).all()


@parametrize_features
@pytest.mark.parametrize("method", ["cd", "gisa"])
def test_sparse_code_at_p_0_matches_exhaustive_search(method, features):
    A, y, options = make_problem(features, m=200, n=7, lam=0.08)
    groups = list_groups(options["groups"], 7)
    if method == "gisa":  # its common step size finds the global minimum only if A'A = I
        A = np.linalg.qr(A)[0]
    objectives = [np.linalg.norm(y) ** 2 / 2]
    for flags in list(product([False, True], repeat=len(groups)))[1:]:
        support = np.concatenate([g for g, flag in zip(groups, flags, strict=True) if flag])
        x = np.zeros(7, A.dtype)
        x[support] = (nnls if options["positive"] else np.linalg.lstsq)(A[:, support], y)[0]
        objectives.append(compute_objective(A, y, x, 0, **options))
    result = lp.sparse_code(A, y, p=0, method=method, **options)
    assert result.history[-1] == pytest.approx(min(objectives))


@parametrize_features
@pytest.mark.parametrize("p", [0.5, 1])
@pytest.mark.parametrize(("rho", "lam"), [(0, 0.05), (0.99, 1e-3), (0.9999, 1e-4)])
def test_sparse_code_converges_on_wide_correlated_problems(features, p, rho, lam):
    A, y, options = make_problem(features, 30, 200, rho, lam)
    result = lp.sparse_code(A, y, p=p, **options)
    assert result.n_iter < 300
    assert compute_kkt_error(A, y, result.x, p, **options) < 1e-5


@parametrize_features
@pytest.mark.parametrize("p", [0.5, 1])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csc_array, aslinearoperator])
def test_sparse_code_batch_satisfies_kkt_conditions_for_any_matrix_type(features, p, convert):
    A, y, options = make_problem(features, lam=0.05)
    Y = np.column_stack([y, -y, 0 * y, y[::-1], A[:, 5]])
    result = lp.sparse_code(convert(A), Y, p=p, **options)
    pairs = list(zip(Y.T, result.x.T, strict=True))
    assert max(compute_kkt_error(A, y, x, p, **options) for y, x in pairs) < 1e-4
    total_objective = sum(compute_objective(A, y, x, p, **options) for y, x in pairs)
    assert result.history[-1] == pytest.approx(total_objective)


@parametrize_features
def test_steps_path_and_warm_start_match_sparse_code(features):
    A, y, options = make_problem(features)
    x = lp.sparse_code(A, y, p=1, **options).x
    np.testing.assert_array_equal([*lp.sparse_code_steps(A, y, p=1, **options)][-1].x, x)
    assert lp.sparse_code(A, y, p=1, x0=x, **options).n_iter <= 2
    lam = options.pop("lam")
    assert lp.sparse_code_path(A, y, [lam, 3 * lam], 1, **options).x[0] == pytest.approx(
        x, abs=1e-5
    )


@pytest.mark.parametrize("features", [["complex"], ["positive"], ["complex", "groups"]])
@pytest.mark.parametrize("p", [0.5, 1])
@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csr_array])
def test_max_lam_is_smallest_lam_with_zero_solution(features, p, convert):
    A, y, options = make_problem(features)
    del options["lam"]
    lam = lp.max_lam(convert(A), y, p, **options)
    assert not lp.sparse_code(convert(A), y, 1.001 * lam, p, **options).x.any()
    assert lp.sparse_code(convert(A), y, 0.999 * lam, p, **options).x.any()


def test_real_operator_is_applied_to_real_and_imaginary_parts():
    A = make_problem([])[0]
    operator = LinearOperator(A.shape, lambda x: A @ x.real, lambda y: A.T @ y.real, dtype=float)
    truth = np.pad([1 + 2j, -1j], (0, 28))
    y = A @ truth
    expected = lp.sparse_code(A.astype(complex), y, 0.1, 1).x
    for matrix in (A, operator):
        assert lp.sparse_code(matrix, y, 0.1, 1).x == pytest.approx(expected, abs=1e-5)
        assert lp.recover(matrix, y).x == pytest.approx(truth, abs=1e-4)
    assert lp.omp(A, y, 2).x == pytest.approx(truth)
    assert lp.sparse_code(A, y, 0.01, method="omp").x == pytest.approx(truth)


@pytest.mark.parametrize("pursuit", [lp.omp, lp.matching_pursuit])
def test_complex_pursuit_matches_naive_implementation(pursuit):
    A, y, _ = make_problem(["complex"], rho=0.5)
    norms = np.linalg.norm(A, axis=0)
    x = np.zeros(30, complex)
    for _ in range(8):
        correlations = A.conj().T @ (y - A @ x) / norms
        atom_index = np.abs(correlations).argmax()
        x[atom_index] += correlations[atom_index] / norms[atom_index]
        if pursuit is lp.omp:
            x[x != 0] = np.linalg.lstsq(A[:, x != 0], y)[0]
    assert pursuit(A, y, 8).x == pytest.approx(x)
    assert pursuit(A, np.outer(y, [1j, 0]), 8).x == pytest.approx(np.outer(x, [1j, 0]))


def make_fourier_problem():
    rng = np.random.default_rng(1)
    A = np.fft.fft(np.eye(61), norm="ortho")[rng.choice(61, 28, replace=False)]
    truth = rng.permutation(np.pad(draw_normal(rng, 6, True), (0, 55)))
    return A, A @ truth, truth


@pytest.mark.parametrize("p", [0.5, 1])
@pytest.mark.parametrize(
    ("method", "convert"),
    [
        *((method, np.asarray) for method in ["auto", "admm", "irls", "primal_dual"]),
        ("auto", scipy.sparse.csr_array),
        ("auto", aslinearoperator),
    ],
)
def test_recover_finds_complex_signal_from_partial_fourier_data(method, convert, p):
    A, y, truth = make_fourier_problem()
    result = lp.recover(convert(A), np.outer(y, [1, 0]), p, method=method)
    assert result.x == pytest.approx(np.outer(truth, [1, 0]), abs=1e-4)
    assert result.history[-1] == pytest.approx(np.sum(np.abs(result.x) ** p))


@pytest.mark.parametrize("method", ["admm", "irls", "primal_dual"])
def test_complex_recover_with_radius_matches_lasso(method):
    A, y, options = make_problem(["complex"])
    expected = lp.sparse_code(A, y, p=1, **options).x
    radius = np.linalg.norm(A @ expected - y)
    assert lp.recover(A, y, 1, radius=radius, method=method).x == pytest.approx(expected, abs=1e-3)


def test_recover_rejects_interior_point_for_complex_values():
    with pytest.raises(ValueError, match="does not support complex"):
        lp.recover(*make_fourier_problem()[:2], 1, method="interior_point")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lam": [1, 2]}, "lam must be a number or have one entry per column"),
        ({"lam": [1, -1, 1]}, "lam must be non-negative"),
        ({"lam": [1, 2, 3], "groups": [0, 0, 1]}, "lam must be equal within"),
        ({"groups": [[0, 1], [2]]}, "groups must have one label per column"),
        ({"groups": [[0], [1, 2], [3]]}, "groups must contain numbers or strings"),
        ({"groups": [0, np.nan, 1]}, "groups must contain numbers or strings"),
        ({"positive": "yes"}, "positive must be one of"),
        ({"positive": True, "y": [1j, 0, 0]}, "positive=True requires real"),
        ({"y": [1j * np.inf, 0, 0]}, "y must be finite"),
        ({"x0": [1j, 0, 0]}, "x0 must contain real"),
    ],
)
def test_sparse_code_rejects_invalid_penalty(options, message):
    with pytest.raises(ValueError, match=message):
        lp.sparse_code(np.eye(3), **({"y": [1, 2, 3], "lam": 1} | options))
