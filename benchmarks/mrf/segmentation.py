"""Unsupervised segmentation, compared with scikit-learn, PyMaxflow and scikit-image."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from maxflow.fastmin import aexpansion_grid
from numpy.typing import NDArray
from PIL import Image
from skimage import data, segmentation
from sklearn.metrics import rand_score
from sklearn.mixture import GaussianMixture

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_speedup,
    run_in_new_process,
    time_interleaved,
    time_once,
)
from sparsekit import datasets, mrf
from sparsekit._shared.types import Ints
from sparsekit.metrics import clustering_error


def _run_mixture_and_graph_cuts(image: NDArray[Any], n_labels: int) -> Ints:
    colours = image.astype(float)
    mixture = GaussianMixture(n_labels, random_state=0).fit(colours[::4, ::4].reshape(-1, 3))
    costs = -mixture._estimate_log_prob(colours.reshape(-1, 3)).reshape(*image.shape[:2], -1)
    return np.asarray(aexpansion_grid(costs, 1.5 * (1 - np.eye(n_labels))))


def time_segmentation() -> Iterator[Row]:
    """Segmentation: time for 8 labels.

    The baseline is `GaussianMixture` on 1/16 of the pixels, then PyMaxflow's alpha-expansion.
    The three calls are interleaved twice, and the minimum time of each is reported.
    The paper reports that coarse estimation takes under a tenth of the time of full EM.
    """
    images = {
        "cat, 451×300": data.chelsea(),
        "coffee, 481×321": data.coffee()[:321, :481],
        "rocket, 481×321": data.rocket()[-321:, :481],
        "retina, 900×700": data.retina()[350:1050, 250:1150],
    }
    for name, image in images.items():
        calls = {
            "coarse": partial(mrf.segment, image, 8, coarse_steps=8),
            "full": partial(mrf.segment, image, 8, coarse_steps=0),
            "baseline": partial(_run_mixture_and_graph_cuts, image, 8),
        }
        coarse, full, baseline = time_interleaved(calls, 0).values()
        yield {
            "Image": name,
            "Baseline": str(baseline),
            "`coarse_steps=8`": f"{coarse}, {format_speedup(coarse, baseline, 10)}",
            "`coarse_steps=0`": f"{full}, {format_speedup(full, baseline, 1)}",
            "Time ratio": f"{coarse.seconds / full.seconds:.2f}",
        }


def evaluate_segmentation() -> Iterator[Row]:
    """Segmentation: quality on eight BSDS500 images.

    Synthetic: 5 and 8 random colours on one annotator's regions, noise 30, pixel error rate.
    The settings were chosen on another annotator's regions, with other colours and noise.
    Photographs: mean Rand index over all annotators, with 8 labels. `felzenszwalb` (scale 1000,
    sigma 0.8, min_size 300) finds connected regions, as annotators do; the others find colours.
    """
    methods: dict[str, Callable[..., Ints]] = {
        "`coarse_steps=8`": mrf.segment,
        "`coarse_steps=0`": partial(mrf.segment, coarse_steps=0),
        "GMM and graph cuts": _run_mixture_and_graph_cuts,
    }
    bsds = datasets.fetch_bsds()

    def format_rand_index(segmentations: list[Ints]) -> str:
        scores = [
            np.mean(
                [
                    rand_score(annotation[::3, ::3].ravel(), labels[::3, ::3].ravel())
                    for annotation in annotations
                ]
            )
            for labels, (_, annotations) in zip(segmentations, bsds, strict=True)
        ]
        return f"{np.mean(scores):.2f}"

    truths = [annotations[4] % q for _, annotations in bsds for q in (5, 8)]
    synthetic = [datasets.paint_regions(t, random_state=500 + i) for i, t in enumerate(truths)]
    for name, method in methods.items():
        errors = [
            clustering_error(truth, method(image, len(np.unique(truth))))
            for truth, image in zip(truths, synthetic, strict=True)
        ]
        median = float(np.median(errors))
        formatted = f"{median:.2%}"
        yield {
            "Method": name,
            "Synthetic, median": format_against_goal(formatted, "1%", median < 0.01)
            if "steps" in name
            else formatted,
            "Synthetic, worst": f"{max(errors):.1%}",
            "Photographs": format_rand_index([method(photograph, 8) for photograph, _ in bsds]),
        }
    segmentations = [
        segmentation.felzenszwalb(photograph, 1000, 0.8, 300) for photograph, _ in bsds
    ]
    yield {"Method": "`felzenszwalb`", "Photographs": format_rand_index(segmentations)}


def _time_large_input(shape: tuple[int, ...]) -> tuple[float, str]:
    rng = np.random.default_rng(41)
    if shape[-1] == 3:
        image = np.array(Image.fromarray(data.coffee()).resize((shape[1], shape[0]))) // 2
        image += rng.integers(0, 50, shape, np.uint8)
        mrf.segment(image[:64, :64])
        return time_once(partial(mrf.segment, image)).seconds, ""
    z, i, j = (
        np.sin(12 * axis / shape[0]).astype(np.float32) for axis in np.indices(shape, sparse=True)
    )
    truth = np.digitize(z + i + j, [-0.5, 1]).astype(np.uint8)
    volume = truth + 0.6 * rng.standard_normal(shape, np.float32)
    mrf.segment(volume[:16, :32, :32], 3, channel_axis=None)
    timing = time_once(partial(mrf.segment, volume, 3, channel_axis=None))
    return timing.seconds, f"{np.mean(timing.result != truth):.2%}"


def time_large_images() -> Iterator[Row]:
    """Segmentation: large photographs and volumes.

    Colour photographs get 8 labels. Grey volumes have three levels, one apart, in noise of 0.6.
    Memory is the peak of the whole process; the goal for the larger of each is 1.5 GB.
    """
    for shape in [(950, 1265, 3), (3000, 4000, 3), (128, 128, 128), (256, 256, 256)]:
        (seconds, error_rate), memory = run_in_new_process(_time_large_input, shape)
        n_pixels = np.prod(shape[:2] if shape[-1] == 3 else shape)
        yield {
            "Shape": "×".join(map(str, shape)),
            "Time": f"{seconds:.2f} s",
            "Time per megapixel": f"{seconds / (n_pixels / 1e6):.2f} s",
            "Memory": memory,
            "Error rate": error_rate,
        }


def time_threaded_segmentation() -> Iterator[Row]:
    """Segmentation of a 12-megapixel photograph on two threads."""
    image = np.tile(data.coffee(), (8, 7, 1))[:3000, :4000]
    timings = time_interleaved(
        {str(n_jobs): partial(mrf.segment, image, n_jobs=n_jobs) for n_jobs in (1, 2)}, 8.0
    )
    yield {
        "`n_jobs=1`": str(timings["1"]),
        "`n_jobs=2`": str(timings["2"]),
        "Speed-up": format_speedup(timings["2"], timings["1"], 1.7),
        "Equal labels": str(np.array_equal(timings["1"].result, timings["2"].result)),
    }
