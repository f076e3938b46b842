"""Timing benchmarks of pooling, fitting, prediction and reading."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_speedup,
    measure_peak_allocation,
    run_in_new_process,
    time_interleaved,
    time_once,
)
from benchmarks.mil.baselines import Array, PooledExtraTrees, fit_numpy_mirealboost
from sparsekit import mil
from sparsekit.datasets import BAG_BENCHMARKS, fetch_bags, make_bags


def time_pooling() -> Iterator[Row]:
    """Ordered weighted averages.

    `mil.owa(values, "some")` on uniform values, with validation, against NumPy's sort and dot.
    Bags of over 32 also use NumPy's sort, in chunks that fit in the cache.
    """
    for n_bags, size in [(100_000, 10), (1_000_000, 10), (100_000, 100)]:
        values = np.random.default_rng(71).random((n_bags, size))
        ascending_weights = mil.owa_weights(size, "some")[::-1].copy()
        call = partial(mil.owa, values, "some")
        baseline = partial(lambda rows, v: np.sort(rows) @ v, values, ascending_weights)
        timing, baseline_timing = time_interleaved(
            {"sparsekit": call, "numpy": baseline}, 0.5
        ).values()
        yield {
            "Bags": f"{n_bags:,} of {size}",
            "sparsekit": str(timing),
            "NumPy": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 2 if size == 10 else 1),
            "Largest difference": f"{np.abs(timing.result - baseline_timing.result).max():.0e}",
            "Allocated": measure_peak_allocation(call),
        }


def _generate_timing_data() -> Iterator[tuple[str, list[Array], Array]]:
    for n_bags in (200, 2000):
        bags, y, _ = make_bags(
            n_bags, bag_size=(2, 8), n_features=110, n_informative=5, random_state=72
        )
        yield f"{n_bags:,} generated bags", bags, y
    for name in BAG_BENCHMARKS:
        yield (name.capitalize(), *fetch_bags(name))


def time_mirealboost() -> Iterator[Row]:
    """MIRealBoost: time to fit.

    The default, 100 rounds of "some", against the same algorithm in vectorised NumPy.
    """
    for name, bags, y in _generate_timing_data():
        call = partial(mil.MIRealBoost().fit, bags, y)
        baseline = partial(fit_numpy_mirealboost, bags, y, 0.5, 100)
        timing, baseline_timing = time_interleaved(
            {"sparsekit": call, "numpy": baseline}, 0.7
        ).values()
        scores = np.concatenate(timing.result.instance_scores(bags))
        correlation = np.corrcoef(scores, baseline_timing.result[-1])[0, 1]
        yield {
            "Data": name,
            "sparsekit": str(timing),
            "NumPy": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 2 if name == "Musk2" else 5),
            "Correlation of the scores": f"{correlation:.4f}",
            "Allocated": measure_peak_allocation(call),
        }


def _fit_and_predict(model: Any, bags: list[Array], y: Array) -> Array:
    training_mask = np.arange(y.size) % 10 > 0
    model.fit(
        [bag for bag, is_training in zip(bags, training_mask, strict=True) if is_training],
        y[training_mask],
    )
    return np.asarray(model.predict(bags[::10]))


def time_owaboost() -> Iterator[Row]:
    """OWABoost: time to fit nine tenths of the bags and predict the rest.

    The baseline is 200 ExtraTrees on each bag's minimum, maximum and mean.
    """
    for name, bags, y in _generate_timing_data():
        call = partial(_fit_and_predict, mil.OWABoost(), bags, y)
        baseline = partial(_fit_and_predict, PooledExtraTrees(), bags, y)
        timing, baseline_timing = time_interleaved(
            {"sparsekit": call, "trees": baseline}, 0.7
        ).values()
        yield {
            "Data": name,
            "sparsekit": str(timing),
            "ExtraTrees": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 2),
            "Allocated": measure_peak_allocation(call),
        }


def time_large_bags() -> Iterator[Row]:
    """OWABoost: time to predict large bags.

    300 test bags with 30 features and a witness rate of 5%, after training on 200.
    """
    for size in (100, 1000):
        bags, y, _ = make_bags(500, bag_size=size, n_features=30, share=0.05, random_state=75)
        models: dict[str, Any] = {"sparsekit": mil.OWABoost(), "trees": PooledExtraTrees()}
        calls = {
            k: partial(m.fit(bags[:200], y[:200]).score, bags[200:], y[200:])
            for k, m in models.items()
        }
        timing, baseline_timing = time_interleaved(calls).values()
        yield {
            "Bag size": f"{size:,}",
            "sparsekit": str(timing),
            "ExtraTrees": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 1),
            "Accuracy": f"{timing.result:.1%}",
            "ExtraTrees accuracy": f"{baseline_timing.result:.1%}",
        }


def _time_at_two_sizes(name: str) -> list[float]:
    bags, y, _ = make_bags(12_000, bag_size=10, n_features=100, n_informative=5, random_state=73)
    model = getattr(mil, name)()
    _fit_and_predict(model, bags[:50], y[:50])
    return [
        time_once(partial(_fit_and_predict, model, bags[:n], y[:n])).seconds for n in (1200, 12_000)
    ]


def time_scaling() -> Iterator[Row]:
    """Bag classifiers on many instances.

    Fit and predict on bags of 10 with 100 features. The memory is the peak of the whole process.
    """
    for name in ("OWABoost", "MIRealBoost", "MILBoost"):
        (small_seconds, large_seconds), peak_memory = run_in_new_process(_time_at_two_sizes, name)
        yield {
            "Model": name,
            "12,000 instances": f"{small_seconds:.2f} s",
            "120,000 instances": f"{large_seconds:.2f} s",
            "Ratio": f"{large_seconds / small_seconds:.1f}",
            "Peak memory": format_against_goal(peak_memory, "1 GB", peak_memory.endswith("MB")),
        }


def time_reading() -> Iterator[Row]:
    """Reading bags from CSV.

    `mil.read_bags` on 100 features, against `pandas.read_csv` and `groupby` with no validation.
    Both use pandas' parser.
    """

    def read_with_pandas(path: Path) -> list[Array]:
        return [rows.to_numpy()[:, 2:] for _, rows in pd.read_csv(path).groupby("bag")]

    for n in (3000, 30_000):
        table = pd.DataFrame(np.random.default_rng(74).normal(size=(n, 100)).round(5))
        table.insert(0, "bag", np.arange(n) // 10)
        table.insert(1, "label", table["bag"] % 2)
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "bags.csv")
            table.to_csv(path, index=False)
            times = time_interleaved(
                {
                    "sparsekit": partial(mil.read_bags, path),
                    "pandas": partial(read_with_pandas, path),
                }
            )
        yield {"Rows": f"{n:,}", **{name: str(time) for name, time in times.items()}}
