"""NMF against scikit-learn's."""

import warnings
from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from scipy import sparse
from scipy.optimize import nnls
from sklearn import decomposition
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import normalize

from benchmarks.harness import (
    Row,
    Timing,
    format_against_goal,
    format_speedup,
    measure_peak_allocation,
    run_in_new_process,
    time_interleaved,
    time_once,
)
from sparsekit import datasets, nmf, video
from sparsekit._shared.types import Floats

warnings.filterwarnings("ignore", category=ConvergenceWarning, module="sklearn")
_LOSSES: tuple[Any, ...] = ("frobenius", "kullback-leibler")


def _load_grey_frames(size: tuple[int, int], n_frames: int) -> Floats:
    frames = video.read_frames(datasets.clip_path(), size=size, start=400, stop=400 + n_frames)
    return np.array([frame.mean(axis=2).ravel() for frame in frames])


def _compute_nnls_error(components: Floats, X: Floats) -> float:
    """Return the relative error of the optimal coefficients, computed with SciPy's NNLS."""
    Q, R = np.linalg.qr(components.T)
    coefficients = np.array([nnls(R, projection)[0] for projection in X @ Q])
    return float(np.linalg.norm(X - coefficients @ components) / np.linalg.norm(X))


def _fit_in_batches(factory: Any, X: Any, batch_size: int) -> Any:
    model = factory()
    for start in range(0, X.shape[0], batch_size):
        model.partial_fit(X[start : start + batch_size])
    return model


def time_incremental_nmf() -> Iterator[Row]:
    """Incremental NMF.

    `partial_fit` at rank 5 on 120 greyscale frames of the bundled `square` clip, against
    `MiniBatchNMF`, both with their defaults. The error is the relative reconstruction error of all
    frames with the final components.
    """
    create_model = partial(nmf.IncrementalNMF, 5)
    for size in [(76, 101), (240, 320)]:
        X = _load_grey_frames(size, 120)
        for batch_size, goal in [(1, 30), (20, 5)]:
            # MiniBatchNMF's default init needs at least n_components samples in the first batch.
            baseline = partial(
                decomposition.MiniBatchNMF,
                5,
                init="random" if batch_size == 1 else None,
                random_state=0,
            )
            call = partial(_fit_in_batches, create_model, X, batch_size)
            timing = time_interleaved({"sparsekit": call}, 0.3)["sparsekit"]
            _fit_in_batches(baseline, X[:batch_size], batch_size)
            baseline_timing = time_once(partial(_fit_in_batches, baseline, X, batch_size))
            baseline_error = _compute_nnls_error(baseline_timing.result.components_, X)
            ratio = f"{baseline_timing.seconds / timing.seconds:.3g}x"
            yield {
                "Frame size": f"{size[1]}×{size[0]}",
                "Batch size": str(batch_size),
                "sparsekit, frames/s": f"{len(X) / timing.seconds:,.0f}",
                "scikit-learn, frames/s": f"{len(X) / baseline_timing.seconds:,.0f}",
                "Speed-up": format_speedup(timing, baseline_timing, goal)
                if size[0] == 240
                else ratio,
                "Error": f"{_compute_nnls_error(timing.result.components_, X):.4f}",
                "scikit-learn error": f"{baseline_error:.4f}",
                "Allocated": measure_peak_allocation(call),
            }


def _compute_held_out_error(components: Floats, X: Any, loss: Any) -> float:
    """Return the relative error, or the divergence per count, of the optimal codes for X."""
    model = nmf.NMF(len(components), beta_loss=loss)
    model.n_features_in_, model.n_iter_ = X.shape[1], 0
    if loss == "frobenius":
        model.components_ = normalize(components)
        explained = np.vdot(model.transform(X), X @ model.components_.T)
        return float(1 - explained / (X.data @ X.data)) ** 0.5
    model.components_ = 0.99 * normalize(components, "l1") + 0.01 / X.shape[1]
    row_indices, column_indices = X.nonzero()
    fitted = np.vecdot(model.transform(X)[row_indices], model.components_.T[column_indices])
    return float(X.data @ np.log(X.data / fitted) / X.data.sum())


def time_sparse_stream() -> Iterator[Row]:
    """Streaming sparse text.

    One pass of `partial_fit` over 1,800 shuffled news articles in batches of 100, against
    `MiniBatchNMF`, both with their defaults. The error is that of the other 425 articles: relative,
    or the divergence per word after both models' topics are mixed with 1% of the uniform
    distribution. Each figure is the mean over three shuffles.
    """
    counts = datasets.fetch_news_counts()[0].astype(float)
    for loss, rank in product(_LOSSES, (5, 10, 20)):
        factories = {
            "sparsekit": partial(nmf.IncrementalNMF, rank, beta_loss=loss),
            "baseline": partial(decomposition.MiniBatchNMF, rank, beta_loss=loss, random_state=0),
        }
        results = np.zeros((3, 2, 2))  # shuffle, library, (seconds, error)
        for seed, (index, factory) in product(range(3), enumerate(factories.values())):
            X = counts[np.random.default_rng(seed).permutation(counts.shape[0])]
            _fit_in_batches(factory, X[:100], 100)
            run = time_once(partial(_fit_in_batches, factory, X[:1800], 100))
            error = _compute_held_out_error(run.result.components_, X[1800:], loss)
            results[seed, index] = run.seconds, error
        (seconds, error), (baseline_seconds, baseline_error) = results.mean(axis=0)
        timing, baseline_timing = Timing(None, seconds), Timing(None, baseline_seconds)
        yield {
            "Loss": loss,
            "Rank": str(rank),
            "sparsekit": str(timing),
            "scikit-learn": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 3),
            "Error": format_against_goal(f"{error:.4f}", "no higher", error <= baseline_error),
            "scikit-learn error": f"{baseline_error:.4f}",
        }


def time_batch_nmf() -> Iterator[Row]:
    """Batch NMF.

    `fit_transform` against scikit-learn's `NMF`, both with their defaults, so each uses its own
    stopping criterion. The error ratio is sparsekit's reconstruction error divided by
    scikit-learn's.
    """
    problems = {
        "120 frames of 101×76": (_load_grey_frames((76, 101), 120), 5),
        "120 frames of 320×240": (_load_grey_frames((240, 320), 120), 5),
        "digits, 1797×64": (load_digits().data, 12),
        "synthetic, 2000×1000": (
            datasets.make_parts(10, n_samples=2000, n_features=1000, random_state=31)[0],
            10,
        ),
        "sparse, 10,000×5,000": (sparse.random_array((10_000, 5000), density=0.005, rng=31), 10),
    }
    for name, (X, rank) in problems.items():
        model = nmf.NMF(rank)
        baseline = decomposition.NMF(rank, random_state=0)
        call = partial(model.fit_transform, X)
        timing, baseline_timing = time_interleaved(
            {"sparsekit": call, "baseline": partial(baseline.fit_transform, X)}
        ).values()
        yield {
            "Data": name,
            "Rank": str(rank),
            "sparsekit": str(timing),
            "scikit-learn": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 2),
            "Error ratio": f"{model.reconstruction_err_ / baseline.reconstruction_err_:.4f}",
            "Allocated": measure_peak_allocation(call),
        }


def _fit_sklearn_restarts(X: Floats) -> list[float]:
    """Return the minimum relative error of ten random restarts at each rank."""
    return [
        min(
            decomposition.NMF(rank, init="random", random_state=seed).fit(X).reconstruction_err_
            for seed in range(10)
        )
        / float(np.linalg.norm(X))
        for rank in range(2, 6)
    ]


def time_rank_survey() -> Iterator[Row]:
    """Rank survey.

    `survey_ranks` over ranks 2 to 5 with 10 random restarts, including its held-out fits, against
    only those 40 restarts in scikit-learn. The error ratio compares each library's best restart,
    and is the maximum over the ranks.
    """
    synthetic_matrix = datasets.make_parts(5, n_samples=190, n_features=10_000, random_state=31)[0]
    for name, X in {
        "ALL/AML, 38×5000": datasets.load_leukaemia()[0],
        "synthetic, 190×10,000": synthetic_matrix,
    }.items():
        call = partial(nmf.survey_ranks, X, range(2, 6), n_runs=10, random_state=31)
        timing = time_interleaved({"sparsekit": call})["sparsekit"]
        baseline_timing = time_once(partial(_fit_sklearn_restarts, X))
        yield {
            "Data": name,
            "sparsekit": str(timing),
            "scikit-learn": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 4),
            "Error ratio": f"{max(timing.result.to_table()['error'] / baseline_timing.result):.4f}",
        }


def _make_cell_counts(n_cells: int, depth: float, seed: int) -> sparse.csr_array:
    """Return overdispersed counts of 2,000 genes, of log-normal abundance, in eight cell types."""
    rng = np.random.default_rng(seed)
    is_marker = rng.random((8, 2000)) < 0.05
    profiles = rng.lognormal(0, 1.3, 2000) * rng.lognormal(1.5 * is_marker, 0.5)
    profiles /= profiles.sum(axis=1, keepdims=True)
    chunks = []
    for _ in range(n_cells // 1000):
        rates = profiles[rng.integers(8, size=1000)] * depth * rng.lognormal(0, 0.5, (1000, 1))
        chunks.append(sparse.csr_array(rng.poisson(rates * rng.gamma(5, 0.2, rates.shape))))
    return sparse.vstack(chunks, format="csr")


def _survey_saved_matrix(path: Path, loss: Any) -> Timing:
    X = sparse.load_npz(path)
    nmf.survey_ranks(X[:100], [2], n_runs=2, beta_loss=loss)
    return time_once(lambda: nmf.survey_ranks(X, [4, 8], n_runs=2, beta_loss=loss).best_rank)


def time_large_rank_survey() -> Iterator[Row]:
    """Rank survey of many sparse rows.

    `survey_ranks` at ranks 4 and 8 with 2 restarts, on generated single-cell counts of 2,000 genes
    in eight cell types. The memory is the peak of the whole process.
    """
    counts = _make_cell_counts(100_000, 60, 31)
    with TemporaryDirectory() as directory:
        path = Path(directory, "counts.npz")
        for n_rows, loss in [*product([10_000], _LOSSES), (100_000, "frobenius")]:
            X = counts[:n_rows]
            sparse.save_npz(path, X, compressed=False)
            timing, peak_memory = run_in_new_process(_survey_saved_matrix, path, loss)
            is_within_goal = "MB" in peak_memory or float(peak_memory.split()[0]) < 1.5
            yield {
                "Rows": f"{n_rows:,}",
                "Non-zeros": f"{X.nnz:,}",
                "Loss": loss,
                "Time": str(timing),
                "Per non-zero": f"{1e6 * timing.seconds / X.nnz:.1f} µs",
                "Peak memory": format_against_goal(peak_memory, "1.5 GB", is_within_goal),
                "`best_rank`": str(timing.result),
            }


def time_topic_modelling() -> Iterator[Row]:
    """Topic modelling of 2,225 news articles.

    `fit_transform` under the KL divergence against scikit-learn's, both with their defaults. The
    divergence ratio is sparsekit's divided by scikit-learn's. The adjusted Rand index (ARI)
    compares each article's dominant topic with its section.
    """
    counts, _, sections = datasets.fetch_news_counts()
    counts = counts.astype(float)
    for rank in (5, 20):
        model = nmf.NMF(rank, beta_loss="kullback-leibler")
        baseline = decomposition.NMF(
            rank, beta_loss="kullback-leibler", solver="mu", random_state=0
        )
        timing = time_interleaved({"sparsekit": partial(model.fit_transform, counts)})["sparsekit"]
        baseline_timing = time_once(partial(baseline.fit_transform, counts))
        divergence_ratio = (model.reconstruction_err_ / baseline.reconstruction_err_) ** 2
        baseline_coefficients = baseline_timing.result * baseline.components_.sum(axis=1)
        ari, baseline_ari = (
            adjusted_rand_score(sections, H.argmax(1))
            for H in (timing.result, baseline_coefficients)
        )
        yield {
            "Rank": str(rank),
            "sparsekit": str(timing),
            "scikit-learn": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 6),
            "Divergence ratio": f"{divergence_ratio:.4f}",
            "ARI": format_against_goal(f"{ari:.2f}", "0.88", ari >= 0.88)
            if rank == 5
            else f"{ari:.2f}",
            "scikit-learn ARI": f"{baseline_ari:.2f}",
        }


def _fit_large_count_matrix() -> None:
    rng = np.random.default_rng(31)
    X = sparse.random_array((20_000, 20_000), density=0.01, format="csr", rng=rng)
    X.data = np.ceil(4 * X.data)
    nmf.NMF(10, beta_loss="kullback-leibler", tol=1e-3).fit(X)


def evaluate_sparse_and_missing_data() -> Iterator[Row]:
    """Large sparse count matrices, and missing entries.

    The first row is the peak memory of a process that fits rank 10. The others are the maximum
    relative error on the missing entries of ten noiseless low-rank matrices, 200 × 100.
    """
    peak_memory = run_in_new_process(_fit_large_count_matrix)[1]
    yield {
        "Task": "20,000 × 20,000 counts, 1% non-zero",
        "Result": format_against_goal(peak_memory, "1 GB", "MB" in peak_memory),
    }
    for loss in ("frobenius", "kullback-leibler"):
        errors = []
        for rng in map(np.random.default_rng, range(700, 710)):
            X = rng.random((200, 4)) @ rng.random((4, 100))
            missing = rng.random((200, 100)) < 0.4
            model = nmf.NMF(4, beta_loss=loss)
            imputed = model.inverse_transform(model.fit_transform(np.where(missing, np.nan, X)))
            errors.append(np.linalg.norm((imputed - X)[missing]) / np.linalg.norm(X[missing]))
        result = format_against_goal(f"{max(errors):.2%}", "3%", bool(max(errors) <= 0.03))
        yield {"Task": f"Rank 4 with 40% missing, {loss}", "Result": result}


def evaluate_rank_selection() -> Iterator[Row]:
    """Rank selection on synthetic data.

    How often `best_rank` is the true rank, among the five ranks centred on it, with 4 restarts.
    True ranks are 2 to 8, with three seeds each. The last column selects the rank with the highest
    `score`: dispersion times the log of the gap.
    """
    generators: dict[str, Any] = {
        f"`make_parts`, noise {noise:g}": (partial(datasets.make_parts, noise=noise), "frobenius")
        for noise in (0.1, 0.3, 0.6, 1.0)
    }
    generators["`make_topics`, KL"] = datasets.make_topics, "kullback-leibler"
    for name, (factory, loss) in generators.items():
        n_correct = n_correct_by_score = 0
        for rank, seed in product(range(2, 9), range(3)):
            X, _ = factory(rank, random_state=800 + 3 * rank + seed)
            survey = nmf.survey_ranks(
                X, range(max(2, rank - 2), rank + 3), n_runs=4, beta_loss=loss
            )
            n_correct += survey.best_rank == rank
            n_correct_by_score += survey.to_table()["score"].idxmax() == rank
        correct_cell = (
            format_against_goal(f"{n_correct} of 21", "all", n_correct == 21)
            if "parts" in name
            else f"{n_correct} of 21"
        )
        yield {
            "Data": name,
            "By held-out error": correct_cell,
            "By `score`": f"{n_correct_by_score} of 21",
        }


def evaluate_rank_stability() -> Iterator[Row]:
    """Stability of `best_rank` over seeds.

    `survey_ranks` with `random_state` from 0 to 9. The generated single-cell counts have eight cell
    types. The held-out errors are those of seed 0, in the order of the ranks.
    """
    problems: dict[str, tuple[Any, list[int]]] = {
        "ALL/AML": (datasets.load_leukaemia()[0], list(range(2, 9))),
        "single-cell counts, 1,000×2,000": (_make_cell_counts(1000, 300, 32), [4, 8, 12, 20]),
    }
    for name, (X, ranks) in problems.items():
        surveys = [nmf.survey_ranks(X, ranks, n_runs=2, random_state=seed) for seed in range(10)]
        best_ranks = [survey.best_rank for survey in surveys]
        mode_count = np.bincount(best_ranks).max()
        yield {
            "Data": name,
            "Ranks": ", ".join(map(str, ranks)),
            "Held-out error": ", ".join(f"{r.held_out:.3f}" for r in surveys[0].reports.values()),
            "`best_rank`": ", ".join(map(str, best_ranks)),
            "Equal": format_against_goal(f"{mode_count} of 10", "8", mode_count >= 8),
        }


def evaluate_cluster_count() -> Iterator[Row]:
    """Estimated number of clusters in a stream.

    `CompetitiveNMF()` on 400 samples of `make_parts`, for each number of components from 2 to 20.
    """
    orders: dict[str, Any] = {
        "shuffled": lambda labels: np.random.default_rng(0).permutation(labels.size),
        "sorted by class": np.argsort,
        "each row four times": lambda labels: np.arange(labels.size).repeat(4),
    }
    for name, order in orders.items():
        relative_errors = []
        for n_parts in range(2, 21):
            X, labels = datasets.make_parts(n_parts, n_samples=400, random_state=700 + n_parts)
            relative_errors.append(
                abs(nmf.CompetitiveNMF().fit(X[order(labels)]).n_components_ / n_parts - 1)
            )
        max_error_cell = format_against_goal(
            f"{max(relative_errors):.0%}", "15%", max(relative_errors) <= 0.15
        )
        yield {
            "Order": name,
            "Exact": f"{relative_errors.count(0)} of 19",
            "Maximum relative error": max_error_cell,
        }


def evaluate_long_stream() -> Iterator[Row]:
    """100,000 samples.

    `IncrementalNMF(5)` on 250 greyscale frames of 80×60, for 400 epochs. The error is the relative
    reconstruction error of those frames; the allocation is the peak during a further 250 frames.
    """
    X = _load_grey_frames((60, 80), 250)
    model = nmf.IncrementalNMF(5)
    for epoch in range(1, 401):
        if epoch in (4, 40, 400):
            memory = measure_peak_allocation(partial(model.partial_fit, X))
            yield {
                "Samples": f"{model.n_samples_seen_:,}",
                "Error": f"{_compute_nnls_error(model.components_, X):.4f}",
                "Allocated": memory,
            }
        else:
            model.partial_fit(X)


TIMED = [
    time_incremental_nmf,
    time_sparse_stream,
    time_batch_nmf,
    time_rank_survey,
    time_large_rank_survey,
    time_topic_modelling,
]
UNTIMED = [
    evaluate_rank_selection,
    evaluate_rank_stability,
    evaluate_cluster_count,
    evaluate_sparse_and_missing_data,
    evaluate_long_stream,
]
