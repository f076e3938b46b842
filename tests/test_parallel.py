"""Tests that results do not depend on ``n_jobs`` or the joblib backend."""

import joblib
import numpy as np
import pytest
from distributed import Client
from sklearn.model_selection import cross_val_predict

from sparsekit import datasets, lp, mil, nmf

BAGS, LABELS, _ = datasets.make_bags(40, random_state=0)
PARTS, _ = datasets.make_parts(3, n_samples=24, n_features=30, random_state=0)


def run_rank_survey(n_jobs):
    return nmf.survey_ranks(PARTS, [3, 5], n_runs=4, n_jobs=n_jobs).reports[5].consensus


def run_phase_diagram(n_jobs):
    return lp.phase_diagram(24, [6, 12], [3, 5], n_trials=4, random_state=1, n_jobs=n_jobs).success


def run_cross_validation(n_jobs):
    model = mil.OWABoost(n_rounds=5)
    return cross_val_predict(model, BAGS, LABELS, cv=2, method="decision_function", n_jobs=n_jobs)


def run_aggregator_selection(n_jobs):
    model = mil.MIRealBoost("auto", n_rounds=3, n_jobs=n_jobs).fit(BAGS, LABELS)
    return list(model.aggregator_scores_.values())


@pytest.fixture(scope="module")
def cluster():
    loopback = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(n_workers=2, threads_per_worker=1, **loopback) as client:
        yield client


@pytest.mark.slow
@pytest.mark.parametrize(
    "job", [run_rank_survey, run_phase_diagram, run_cross_validation, run_aggregator_selection]
)
def test_n_jobs_result_matches_serial_on_joblib_and_dask(job, cluster):
    serial_result = job(None)
    assert np.ptp(serial_result) > 0
    np.testing.assert_allclose(job(2), serial_result, rtol=1e-6)
    with joblib.parallel_config("dask"):
        np.testing.assert_allclose(job(2), serial_result, rtol=1e-6)
