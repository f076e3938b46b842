"""Benchmark inputs for each public function of ``sparsekit.metrics``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from benchmarks.calls.timing import Call, compute_side_length
from sparsekit import metrics

rng = np.random.default_rng(2027)


def _prepare_aligned_psnr(n_pixels: int) -> Callable[[], Any]:
    truth, image = rng.random((2, compute_side_length(n_pixels), compute_side_length(n_pixels)))
    return partial(metrics.aligned_psnr, truth, image, 1)


def _prepare_label_metric(
    metric: Callable[..., Any], n_labels: int, n_items: int
) -> Callable[[], Any]:
    return partial(metric, *rng.integers(n_labels, size=(2, n_items)))


def _prepare_score_transitions(n_transitions: int) -> Callable[[], Any]:
    truth, detected = np.cumsum(rng.integers(1, 100, (2, n_transitions)), axis=1).tolist()
    return partial(metrics.score_transitions, truth, detected)


CALLS = [
    Call("metrics.aligned_psnr", "{} pixels", 65_000, _prepare_aligned_psnr),
    Call(
        "metrics.clustering_error",
        "{} items in 8 clusters",
        100_000,
        partial(_prepare_label_metric, metrics.clustering_error, 8),
    ),
    Call(
        "metrics.score_masks",
        "{} pixels",
        1_000_000,
        partial(_prepare_label_metric, metrics.score_masks, 2),
    ),
    Call("metrics.score_transitions", "{} transitions", 1000, _prepare_score_transitions),
]
