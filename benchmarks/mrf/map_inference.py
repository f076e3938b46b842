"""MAP inference for stereo and seeded segmentation, against PyMaxflow, OpenCV and scikit-image."""

import json
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from maxflow.fastmin import aexpansion_grid
from scipy import ndimage
from skimage import data, segmentation

from benchmarks.harness import Row, Timing, format_against_goal, format_speedup, time_once
from sparsekit import datasets, mrf
from sparsekit._shared.types import Floats, Ints

_LESSON = Path(__file__).parents[2] / "notebooks" / "05b-most-probable-labelling.ipynb"


@cache
def _load_lesson_functions() -> dict[str, Any]:
    """Execute the lesson's cells that are tagged "stereo", and return their namespace."""
    namespace = {"np": np, "pd": pd, "mrf": mrf, "ndimage": ndimage}
    namespace["sliding_window_view"] = np.lib.stride_tricks.sliding_window_view
    for cell in json.loads(_LESSON.read_text(encoding="utf-8"))["cells"]:
        if "stereo" in cell["metadata"].get("tags", []):
            exec("".join(cell["source"]), namespace)
    return namespace


def _load_stereo_pairs() -> Iterator[tuple[str, Any, Any, Floats, int]]:
    left, right, disparity = data.stereo_motorcycle()
    yield "motorcycle", left, right, disparity, 64
    yield "Tsukuba", *datasets.fetch_stereo_pair("tsukuba"), 16
    yield "Teddy", *datasets.fetch_stereo_pair("teddy"), 64


def _compute_matching_costs(left: Any, right: Any, q: int) -> dict[str, tuple[Floats, float]]:
    """Return three matching costs, each with a coupling that suits its scale."""
    matching_columns = np.maximum(np.arange(left.shape[1])[:, None] - np.arange(q), 0)
    colour_difference = np.abs(left.astype(np.int16)[:, :, None] - right[:, matching_columns]).mean(
        axis=3
    )
    census_xor = (
        _load_lesson_functions()["census"](left)[..., None]
        ^ _load_lesson_functions()["census"](right)[:, matching_columns]
    )
    return {
        "colour": (np.minimum(colour_difference, 20), 10),
        "census": (np.bitwise_count(census_xor).astype(float), 8),
        "squared colour": (np.minimum(colour_difference**2, 200), 100),
    }


def time_map_inference() -> Iterator[Row]:
    """MAP inference, against alpha-expansion.

    `grid_map` with its defaults and PyMaxflow's `aexpansion_grid`, on the same stereo costs under
    the Potts prior, each timed once after a warm-up. Teddy and the motorcycle are downsampled by 2,
    because the baseline is slow. The momentum was tuned on Tsukuba's census cost and Teddy's colour
    cost.
    """

    def compute_energy(costs: Floats, coupling: float, labels: Ints) -> float:
        boundary_length = sum(np.count_nonzero(np.diff(labels, axis=axis)) for axis in (0, 1))
        return float(
            np.take_along_axis(costs, labels[..., None], 2).sum() + coupling * boundary_length
        )

    mrf.grid_map(np.zeros((2, 2, 2)), mrf.Potts(1))
    aexpansion_grid(np.zeros((2, 2, 2)), 1 - np.eye(2))
    for name, left, right, _, n_labels in _load_stereo_pairs():
        step = 1 if name == "Tsukuba" else 2
        q = n_labels // step
        for kind, (costs, potts_coupling) in _compute_matching_costs(
            left[::step, ::step], right[::step, ::step], q
        ).items():
            contiguous = np.ascontiguousarray(costs)
            timing = time_once(partial(mrf.grid_map, -contiguous, mrf.Potts(potts_coupling)))
            baseline = time_once(
                partial(aexpansion_grid, contiguous, potts_coupling * (1 - np.eye(q)))
            )
            excess_energy = (
                compute_energy(costs, potts_coupling, timing.result.labels)
                / compute_energy(costs, potts_coupling, baseline.result)
                - 1
            )
            yield {
                "Pair": f"{name}, {q} labels",
                "Cost": kind,
                "sparsekit": str(timing),
                "PyMaxflow": str(baseline),
                "Speed-up": format_speedup(timing, baseline, 10),
                "Excess energy": format_against_goal(
                    f"{excess_energy:+.2%}", "0.5%", excess_energy <= 0.005
                ),
            }


def _run_sgbm(left: Any, right: Any, q: int, block_size: int) -> Floats:
    smoothness = {
        "P1": 8 * 3 * block_size**2,
        "P2": 32 * 3 * block_size**2,
        "mode": cv2.STEREO_SGBM_MODE_HH,
    }
    validation_options = {
        "disp12MaxDiff": 1,
        "uniquenessRatio": 10,
        "speckleWindowSize": 100,
        "speckleRange": 2,
    }
    matcher = cv2.StereoSGBM.create(0, q, block_size, **smoothness, **validation_options)
    # Without padding, SGBM returns no disparity for the first q columns.
    padded = (np.pad(view, ((0, 0), (q, 0), (0, 0)), mode="edge") for view in (left, right))
    disparity = matcher.compute(*padded)[:, q:] / 16
    return np.asarray(_load_lesson_functions()["fill_from_behind"](disparity, disparity >= 0))


def evaluate_stereo_matching() -> Iterator[Row]:
    """Stereo matching, as implemented in lesson 05b.

    The fraction of pixels with a known disparity whose error exceeds 1. OpenCV's SGBM uses eight
    directions, a padded border, the better of the block sizes 3 and 5 on each pair, and the
    lesson's occlusion filling. The lesson's settings were chosen on Tsukuba and Teddy.
    """
    cv2.setNumThreads(1)
    for name, left, right, truth, q in _load_stereo_pairs():
        has_ground_truth = np.isfinite(truth)
        _load_lesson_functions()["stereo"](left[:32, :64], right[:32, :64], 4)
        runs = [time_once(partial(_load_lesson_functions()["stereo"], left, right, q))]
        runs += [time_once(partial(_run_sgbm, left, right, q, block)) for block in (3, 5)]
        error_rate, *baseline_error_rates = (
            float(np.mean(np.abs(run.result - truth)[has_ground_truth] > 1)) for run in runs
        )
        error_reduction = 1 - error_rate / min(baseline_error_rates)
        yield {
            "Pair": name,
            "sparsekit": f"{error_rate:.1%} in {runs[0]}",
            "SGBM": f"{min(baseline_error_rates):.1%} in {runs[-1]}",
            "Reduction in bad pixels": format_against_goal(
                f"{error_reduction:.0%}", "25%", error_reduction >= 0.25
            ),
        }


def _run_grabcut(photograph: Any, markers: Ints) -> Ints:
    mask = np.array([cv2.GC_PR_BGD, cv2.GC_BGD, cv2.GC_FGD], np.uint8)[markers]
    models = np.zeros((2, 1, 65))
    cv2.grabCut(photograph, mask, (0, 0, 0, 0), models[0], models[1], 5, cv2.GC_INIT_WITH_MASK)
    return 1 + (mask & 1)


def evaluate_marker_segmentation() -> Iterator[Row]:
    """Segmentation from markers.

    Intersection over union on six GrabCut images, from the same scribbles, and the mean time.
    `grabCut` runs five iterations. sparsekit's settings were tuned on regions of BSDS500, but the
    constraint that every connected component contains a marker was added after inspecting these
    six.
    """
    cv2.setNumThreads(1)
    methods: dict[str, Any] = {
        "`segment_from_markers`": mrf.segment_from_markers,
        "OpenCV's `grabCut`": _run_grabcut,
        "`random_walker`": partial(segmentation.random_walker, mode="bf", channel_axis=-1),
    }
    cutouts = datasets.fetch_cutouts()
    mean_timings = []
    for name, method in methods.items():
        method(cutouts[0][0][::4, ::4].copy(), cutouts[0][1][::4, ::4])
        runs = [
            time_once(partial(method, photograph, markers)) for photograph, markers, _ in cutouts
        ]
        ious = [
            np.sum((run.result == 2) & truth) / np.sum((run.result == 2) | truth)
            for run, (*_, truth) in zip(runs, cutouts, strict=True)
        ]
        mean_timings.append(Timing(None, float(np.mean([run.seconds for run in runs]))))
        median = float(np.median(ious))
        is_sparsekit = len(mean_timings) == 1
        yield {
            "Method": name,
            "Median": format_against_goal(f"{median:.3f}", "0.92", median >= 0.92)
            if is_sparsekit
            else f"{median:.3f}",
            "Worst": f"{min(ious):.3f}",
            "Time": str(mean_timings[-1]),
            "Speed-up of sparsekit": format_speedup(mean_timings[0], mean_timings[-1], 4)
            if "grabCut" in name
            else "",
        }
