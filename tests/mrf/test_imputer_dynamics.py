"""The imputer's vector autoregression, and the convergence warnings of its solvers."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, ndimage, sparse
from sklearn.exceptions import ConvergenceWarning

from sparsekit import datasets, mrf
from sparsekit.mrf._imputation import conjugate_gradients, precision
from sparsekit.mrf._imputation.autoregression import Autoregression, Posterior

CITY = datasets.make_city(n_days=2, size=4, random_state=0)


def make_series(kind):
    rng = np.random.default_rng(7)
    noise = rng.normal(size=(1500, 12))
    random_walks = noise.cumsum(axis=0)
    sinusoids = 20 * np.sin(np.arange(1500)[:, None] / rng.uniform(5, 40, 4))
    return {
        "random walks": random_walks,
        "smooth": ndimage.gaussian_filter1d(noise, 6, axis=0),
        "common trend": random_walks[:, :1] * rng.uniform(0.5, 2, 12)
        + rng.normal(size=noise.shape),
        "mixed": np.hstack([noise[:, :4], random_walks[:, 4:8], sinusoids]),
        "city": CITY.speeds[:, :12],
    }[kind]


def remove_runs(truth, run_length):
    """Replace about 20% of the entries by NaN, in runs."""
    is_run_start = np.random.default_rng(8).random(truth.shape) < 1 - 0.8 ** (1 / run_length)
    return np.where(ndimage.maximum_filter1d(is_run_start, run_length, axis=0), np.nan, truth)


def compute_error_relative_to_interpolation(truth, run_length):
    incomplete = remove_runs(truth, run_length)
    imputed = mrf.GaussianFieldImputer().fit_transform(incomplete)
    interpolated = pd.DataFrame(incomplete).interpolate(limit_direction="both").to_numpy()
    return np.linalg.norm(imputed - truth) / np.linalg.norm(interpolated - truth)


@pytest.mark.parametrize("run_length", [1, 12])
@pytest.mark.parametrize("kind", ["smooth", "common trend", "mixed", "city"])
def test_imputer_outperforms_interpolation(kind, run_length):
    assert compute_error_relative_to_interpolation(make_series(kind), run_length) < 0.95


@pytest.mark.parametrize("run_length", [1, 12])
def test_imputer_matches_interpolation_where_it_is_optimal(run_length):
    assert compute_error_relative_to_interpolation(make_series("random walks"), run_length) < 1.02


@pytest.mark.research_data
@pytest.mark.parametrize("run_length", [1, 12, 48])
def test_imputer_outperforms_interpolation_on_twelve_traffic_sensors(run_length):
    speeds = datasets.fetch_los_loop().speeds
    for start in (110, 150, 190):
        subset = speeds[:, start : start + 12]
        assert compute_error_relative_to_interpolation(subset, run_length) < 1


@pytest.mark.parametrize("run_length", [1, 12])
@pytest.mark.parametrize("kind", ["random walks", "common trend", "city"])
def test_imputer_variance_is_calibrated(kind, run_length):
    truth = make_series(kind)
    incomplete = remove_runs(truth, run_length)
    imputer = mrf.GaussianFieldImputer().fit(incomplete)
    missing = np.isnan(incomplete)
    squared_errors = (imputer.transform(incomplete) - truth)[missing] ** 2
    assert 0.8 < np.sqrt(np.mean(squared_errors / imputer.variance(incomplete)[missing])) < 1.2


def test_posterior_matches_dense_computation():
    rng = np.random.default_rng(0)
    n_nodes, n_times, order = 3, 15, 3
    filters = np.hstack([np.ones((n_nodes, 1)), rng.normal(0, 0.3, (n_nodes, order))])
    coupling = rng.normal(0, 0.3, (n_nodes, n_nodes)) * (1 - np.eye(n_nodes))
    innovation, marginal = (np.cov(rng.normal(size=(n_nodes, 9))) for _ in range(2))
    model = Autoregression(filters, *map(sparse.csr_array, (coupling, innovation, marginal)), 0.6)
    shifts = [np.eye(n_times, k=-lag)[order:] for lag in range(order + 1)]
    operator = sum(np.kron(np.diag(filters[:, lag]), shift) for lag, shift in enumerate(shifts))
    operator -= np.kron(coupling, shifts[1])
    initial_precision = np.pad(
        linalg.inv(linalg.toeplitz(0.6 ** np.arange(order))), (0, n_times - order)
    )
    joint_precision = operator.T @ np.kron(innovation, np.eye(n_times - order)) @ operator
    joint_precision += np.kron(marginal, initial_precision)
    series = rng.normal(size=(n_nodes, n_times))
    missing = rng.random(series.shape) < 0.5
    rows = joint_precision[missing.ravel()]
    block = rows[:, missing.ravel()]
    nodes = np.nonzero(missing)[0]

    posterior = Posterior(model, missing)
    expected_mean = -linalg.solve(block, rows[:, ~missing.ravel()] @ series[~missing])
    assert_allclose(posterior.compute_mean(series, 1e-12)[missing], expected_mean, atol=1e-8)
    expected_variances = np.diag(linalg.inv(block * (nodes[:, None] == nodes)))
    assert_allclose(posterior.compute_variances()[missing], expected_variances)
    _, variances = posterior.compute_leave_one_out(series)
    assert_allclose(1 / variances, np.diag(joint_precision).reshape(series.shape)[:, order:])


def test_imputer_pickle_preserves_autoregression():
    incomplete = remove_runs(CITY.speeds, 5)
    imputer = mrf.GaussianFieldImputer(CITY.adjacency).fit(incomplete)
    restored = pickle.loads(pickle.dumps(imputer))
    assert_array_equal(restored.transform(incomplete), imputer.transform(incomplete))


@pytest.mark.parametrize("time_correlation", [None, 0.9])
def test_imputer_warns_at_conjugate_gradient_limit(time_correlation, monkeypatch):
    imputer = mrf.GaussianFieldImputer(time_correlation=time_correlation).fit(CITY.speeds)
    monkeypatch.setattr(conjugate_gradients, "MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="conjugate gradients"):
        imputer.transform(remove_runs(CITY.speeds, 5))


def test_imputer_warns_at_covariance_selection_limit(monkeypatch):
    monkeypatch.setattr(precision, "_MAX_ITER", 1)
    with pytest.warns(ConvergenceWarning, match="covariance selection"):
        mrf.GaussianFieldImputer(CITY.adjacency).fit(CITY.speeds)
