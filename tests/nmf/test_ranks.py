import dataclasses
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import silhouette_score

from sparsekit import datasets, metrics, nmf


@pytest.mark.slow
@pytest.mark.parametrize("rank", range(2, 9))
def test_survey_finds_true_rank(rank):
    X, labels = datasets.make_parts(rank, n_samples=48, n_features=100, random_state=50 + rank)
    survey = nmf.survey_ranks(X, range(2, 10), n_runs=4)
    assert survey.best_rank == rank
    assert metrics.clustering_error(labels, survey.reports[rank].labels) == 0


def test_survey_prefers_true_rank_to_stable_lower_rank():
    components = np.kron(np.diag([8.0, 6, 4.5, 3.5]), np.ones((1, 10)))
    components += np.kron(np.eye(2), np.full((2, 20), 4))  # two pairs of similar components
    X = components.repeat(6, axis=0) + 0.3 * np.random.default_rng(0).random((24, 40))
    survey = nmf.survey_ranks(X, range(2, 7), n_runs=6)
    assert survey.reports[2].dispersion == 1
    assert survey.best_rank == 4


def test_survey_recovers_leukaemia_diagnoses_regression():
    X, diagnosis = datasets.load_leukaemia()
    reports = nmf.survey_ranks(X, [2, 3], n_runs=10).reports
    assert round(38 * metrics.clustering_error(diagnosis == "AML", reports[2].labels)) == 2
    assert round(38 * metrics.clustering_error(diagnosis, reports[3].labels)) == 1
    assert reports[3].sparseness == pytest.approx(0.70, abs=0.01)
    assert reports[3].error == pytest.approx(
        nmf.NMF(3).fit(X).reconstruction_err_ / np.linalg.norm(X), rel=1e-3
    )


def test_survey_statistics_match_unstable_consensus_on_noise():
    report = nmf.survey_ranks(np.random.default_rng(0).random((40, 60)), [6]).reports[6]
    assert max(report.cophenetic, report.silhouette) < 0.97
    assert report.dispersion == pytest.approx(np.mean((2 * report.consensus - 1) ** 2))
    assert np.count_nonzero(np.diff(report.labels[report.order])) == report.labels.max()


@pytest.mark.slow
def test_survey_is_independent_of_n_jobs():
    X = np.random.default_rng(0).random((20, 15))
    serial, parallel = (nmf.survey_ranks(X, [3, 4], n_runs=3, n_jobs=n) for n in (1, 2))
    np.testing.assert_array_equal(serial.reports[4].consensus, parallel.reports[4].consensus)
    pd.testing.assert_frame_equal(serial.to_table(), parallel.to_table())


@pytest.mark.parametrize("missing", [0, 0.2])
def test_survey_finds_topic_count_under_kl(missing):
    counts, _ = datasets.make_topics(5, random_state=0)
    X = np.where(np.random.default_rng(0).random(counts.shape) < missing, np.nan, counts)
    assert nmf.survey_ranks(X, range(3, 8), n_runs=2, beta_loss="kullback-leibler").best_rank == 5


def test_survey_finds_rank_with_unequal_component_norms():
    rng = np.random.default_rng(0)
    components = rng.gamma(0.5, size=(6, 200)) * np.geomspace(10, 1.5, 6)[:, None]
    X = rng.poisson(rng.gamma(0.4, size=(100, 6)) @ components)
    assert nmf.survey_ranks(X, range(2, 9), n_runs=2, beta_loss="kullback-leibler").best_rank == 6


def test_survey_consensus_sample_keeps_statistics_of_all_rows():
    X, _ = datasets.make_parts(4, n_samples=150, n_features=30, noise=1.5, random_state=0)
    full, sampled = (
        nmf.survey_ranks(X, [6], n_runs=5, max_consensus_rows=limit).reports[6]
        for limit in (150, 60)
    )
    rows = sampled.consensus_rows
    np.testing.assert_array_equal(full.consensus_rows, np.arange(150))
    np.testing.assert_array_equal(sampled.consensus, full.consensus[np.ix_(rows, rows)])
    assert sorted(sampled.order) == list(range(60))
    assert sampled.dispersion == pytest.approx(np.mean((2 * full.consensus - 1) ** 2))
    assert sampled.dispersion < 0.95
    assert (sampled.held_out, sampled.error) == (full.held_out, full.error)
    for report in (full, sampled):
        expected = silhouette_score(1 - full.consensus, report.labels, metric="precomputed")
        assert report.silhouette == pytest.approx(expected)
    out_of_sample_rows = np.setdiff1d(np.arange(150), rows)
    mean_consensus = np.column_stack(
        [
            full.consensus[np.ix_(out_of_sample_rows, rows[sampled.labels[rows] == label])].mean(
                axis=1
            )
            for label in range(sampled.labels.max() + 1)
        ]
    )
    np.testing.assert_allclose(
        mean_consensus[np.arange(90), sampled.labels[out_of_sample_rows]],
        mean_consensus.max(axis=1),
    )


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["frobenius", "kullback-leibler"])
def test_survey_memory_is_linear_in_nonzeros(loss):
    rng = np.random.default_rng(0)
    classes = np.arange(21_000) % 3
    columns = 1000 * classes[:, None] + (1000 * rng.random((21_000, 12)) ** 4).astype(int)
    X = sparse.csr_array((np.ones(columns.size), columns.ravel(), 12 * np.arange(21_001)))
    nmf.survey_ranks(np.eye(3), [2], n_runs=2, beta_loss=loss)
    tracemalloc.start()
    survey = nmf.survey_ranks(X, [2, 3], n_runs=3, beta_loss=loss, max_consensus_rows=300)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 50e6  # a dense copy of X takes 500 MB
    assert survey.best_rank == 3
    assert metrics.clustering_error(classes, survey.reports[3].labels) < 0.01


@pytest.mark.parametrize("transpose", [False, True])
def test_survey_held_out_error_is_bounded_with_dominant_genes(transpose):
    rng = np.random.default_rng(0)
    profiles = rng.lognormal(0, 1.5, 200) * rng.lognormal(0, 0.8, (4, 200))
    rates = profiles[np.arange(300) % 4] * rng.lognormal(0, 0.5, (300, 1))
    counts = rng.poisson(rates * rng.gamma(3, 1 / 3, rates.shape))
    survey = nmf.survey_ranks(counts.T if transpose else counts, [2, 4, 8, 16], n_runs=2)
    errors = survey.to_table()["held_out"]
    assert survey.best_rank == 4
    assert errors[4] < errors[8] < errors[16] < 1.25 * errors[4]


def test_survey_finds_rank_of_low_noise_data_with_dominant_features():
    rng = np.random.default_rng(0)
    X = rng.gamma(0.7, size=(100, 4)) @ rng.gamma(0.5, size=(4, 16))
    survey = nmf.survey_ranks(X * rng.lognormal(0, 0.01, X.shape), range(2, 7), n_runs=2)
    assert survey.best_rank == 4
    assert survey.reports[4].held_out < 0.05


@pytest.mark.slow
def test_survey_best_rank_of_leukaemia_is_stable_over_seeds_regression():
    X, _ = datasets.load_leukaemia()
    surveys = (nmf.survey_ranks(X, range(2, 8), n_runs=2, random_state=seed) for seed in range(10))
    assert np.bincount([survey.best_rank for survey in surveys]).max() >= 8


def test_survey_best_rank_is_smallest_within_paired_standard_error():
    X, _ = datasets.make_parts(3, random_state=0)
    reports = nmf.survey_ranks(X, [2, 3, 4], n_runs=2).reports
    assert reports[3].excess_se == 0 < reports[4].excess_se < reports[4].held_out_se
    excess = reports[2].held_out - reports[3].held_out
    for factor, expected in [(0.99, 3), (1.01, 2)]:
        changed = dataclasses.replace(reports[2], excess_se=factor * excess)
        assert nmf.RankSurvey(reports | {2: changed}).best_rank == expected
