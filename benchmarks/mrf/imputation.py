"""Inpainting and imputation, compared with scikit-image, scikit-learn and pandas."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage import data, draw, restoration
from sklearn.impute import KNNImputer

from benchmarks.harness import Row, format_against_goal, format_speedup, time_interleaved, time_once
from sparsekit import datasets, mrf
from sparsekit._shared.types import Bools, Floats


def _add_noise(clean: NDArray[Any], sigma: float, seed: int = 41) -> Floats:
    return np.asarray(clean + np.random.default_rng(seed).normal(0, sigma, clean.shape))


def _compute_psnr(clean: NDArray[Any], image: Floats) -> float:
    return float(10 * np.log10(255**2 / np.mean((np.clip(image, 0, 255) - clean) ** 2)))


def make_scratches(side: int, width: int, n_lines: int) -> Bools:
    """Return a square mask of straight lines between random points."""
    mask = np.zeros((side, side), bool)
    for end_points in np.random.default_rng(41).integers(side, size=(n_lines, 4)):
        mask[draw.line(*end_points)] = True
    return np.asarray(ndimage.maximum_filter(mask, width))


def _make_masks(side: int) -> dict[str, Bools]:
    text_mask = Image.new("1", (side, side))
    for top in range(0, side, 28):
        words = "Few edges, few parts, few shapes. " * 4
        ImageDraw.Draw(text_mask).text((4, top), words, 1, font_size=20, stroke_width=0.4)
    near_centre = np.abs(np.arange(side) - side / 2) < side / 6
    return {
        "80% at random": np.random.default_rng(41).random((side, side)) < 0.8,
        "text": np.array(text_mask) > 0,
        "scratches": make_scratches(side, 3, 4 + side // 64),
        "one hole": np.outer(near_centre, near_centre),
    }


def time_inpainting() -> Iterator[Row]:
    """Inpainting, compared with scikit-image's `inpaint_biharmonic`.

    The goal of 20x, within 0.05 dB, is for the random mask; for the others it is 2x.
    """
    grayscale = (data.chelsea()[20:276, 90:346, 1], data.retina()[300:1100, 300:1100, 1])
    cases = [(x, name, mask) for x in grayscale for name, mask in _make_masks(len(x)).items()]
    cases.append((data.camera(), "1-pixel scratches", make_scratches(512, 1, 8)))
    cases.append((data.astronaut(), "scratches", make_scratches(512, 3, 12)))
    noise = np.random.default_rng(41).normal(size=(48, 48, 48))
    volume = 127 + 127 * np.tanh(20 * ndimage.gaussian_filter(noise, 2))
    cases.append((volume, "one hole", np.pad(np.ones((12, 12, 12), bool), 18)))
    for clean, name, mask in cases:
        y = clean.astype(float)
        y[mask] = 0
        axis = -1 if y.ndim > mask.ndim else None
        run_sparsekit = partial(mrf.inpaint, y, mask, channel_axis=axis)
        run_baseline = partial(restoration.inpaint_biharmonic, y, mask, channel_axis=axis)
        if "random" in name:  # scikit-image takes too long to repeat
            restoration.inpaint_biharmonic(y[:32, :32], np.eye(32, dtype=bool))
            timing = time_interleaved({"sparsekit": run_sparsekit}, 0.2)["sparsekit"]
            baseline = time_once(run_baseline)
        else:
            timing, baseline = time_interleaved(
                {"sparsekit": run_sparsekit, "baseline": run_baseline}, 0.5
            ).values()
        yield {
            "Missing": f"{'×'.join(map(str, clean.shape))}, {name}",
            "sparsekit": f"{timing}, {_compute_psnr(clean, timing.result):.2f} dB",
            "scikit-image": f"{baseline}, {_compute_psnr(clean, baseline.result):.2f} dB",
            "Speed-up": format_speedup(timing, baseline, 20 if "random" in name else 2),
        }


def evaluate_inpainting() -> Iterator[Row]:
    """Inpainting: dB gained over `inpaint_biharmonic` on the missing pixels.

    The mean, and in brackets the minimum, over the central 96×96 pixels of every third image of
    BSD68. Both methods clip to the observed range. The result for one wide hole has a high variance
    between images.
    """
    images = [x[112:208, 112:208].astype(float) for x in datasets.fetch_grey_images("bsd68")[1::3]]
    test_sets = {
        "unmodified": images,
        "blurred": [ndimage.gaussian_filter(x, 3) for x in images],
        "noise 10": [_add_noise(x, 10) for x in images],
    }

    def compute_psnr_gain(clean: Floats, mask: Bools) -> float:
        y = np.where(mask, 0.0, clean)
        inpainted, baseline = mrf.inpaint(y, mask), restoration.inpaint_biharmonic(y, mask)
        return _compute_psnr(clean[mask], inpainted[mask]) - _compute_psnr(
            clean[mask], baseline[mask]
        )

    for kind, clean_images in test_sets.items():
        row = {"Images": kind}
        for name, mask in _make_masks(96).items():
            gains = [compute_psnr_gain(clean, mask) for clean in clean_images]
            row[name] = f"{np.mean(gains):+.2f} ({min(gains):+.1f})"
        yield row


def evaluate_small_networks() -> Iterator[Row]:
    """Imputation of 12 sensors with 20% missing: RMSE relative to linear interpolation in time.

    The mean, and in brackets the maximum, over 8 tables. The imputer is fitted to the incomplete
    table, with no adjacency. For independent random walks, linear interpolation is optimal.
    """
    rng = np.random.default_rng(41)
    speeds = datasets.fetch_los_loop().speeds[:, 100:]
    city = datasets.make_city(random_state=41).speeds
    subsets = [rng.permuted(np.arange(speeds.shape[1]))[:12] for _ in range(8)]
    noise = rng.normal(size=(8, 1000, 12))
    walks = noise.cumsum(axis=1)
    test_sets = {
        "Los-loop, a week": [speeds[:, subset] for subset in subsets],
        "Los-loop, a day": [speeds[240 * k : 240 * k + 288, subsets[k]] for k in range(8)],
        "generated city": [city[:, subset] for subset in subsets],
        "smooth series": list(ndimage.gaussian_filter1d(noise, 6, axis=1)),
        "a common trend in noise": list(walks[::-1, :, :1] + noise),
        "independent random walks": list(walks),
    }

    def compute_error_ratio(truth: Floats, run_length: int) -> float:
        is_run_centre = rng.random(truth.shape) < 1 - 0.8 ** (1 / run_length)
        incomplete = np.where(
            ndimage.maximum_filter1d(is_run_centre, run_length, axis=0), np.nan, truth
        )
        imputed = mrf.GaussianFieldImputer().fit_transform(incomplete)
        interpolated = pd.DataFrame(incomplete).interpolate(limit_direction="both").to_numpy()
        return float(np.linalg.norm(imputed - truth) / np.linalg.norm(interpolated - truth))

    for kind, tables in test_sets.items():
        row = {"Series": kind}
        for name, run_length in {"scattered": 1, "runs of 12": 12, "runs of 48": 48}.items():
            ratios = [compute_error_ratio(table, run_length) for table in tables]
            row[name] = f"{np.mean(ratios):.3f} ({max(ratios):.3f})"
        yield row


def time_traffic_imputation() -> Iterator[Row]:
    """Los-loop traffic, 80% missing.

    Five days for training and two for testing. The error is over the masked readings, and the time
    includes fitting and imputation.
    """
    speeds, adjacency, _ = datasets.fetch_los_loop()
    training = speeds[:1440]
    truth = speeds[1440:]
    missing = np.random.default_rng(41).random(truth.shape) < 0.8
    incomplete = np.where(missing, np.nan, truth)

    def make_imputation_call(imputer: Any) -> Any:
        return lambda: imputer.fit(training).transform(incomplete)

    make_imputer = partial(mrf.GaussianFieldImputer, adjacency)
    methods = {
        "`GaussianFieldImputer`": make_imputation_call(make_imputer()),
        "with `time_correlation=0`": make_imputation_call(make_imputer(time_correlation=0)),
        "the published model": make_imputation_call(
            make_imputer(method="published", time_correlation=0)
        ),
        "`KNNImputer`": make_imputation_call(KNNImputer()),
        "interpolation in time": lambda: pd.DataFrame(incomplete).interpolate(
            limit_direction="both"
        ),
    }
    for index, (name, call) in enumerate(methods.items()):
        timing = time_once(call)
        error = np.sqrt(np.mean((np.asarray(timing.result) - truth)[missing] ** 2))
        formatted = (
            f"{error:.2f}" if index else format_against_goal(f"{error:.2f}", "4.9", error <= 4.9)
        )
        yield {"Method": name, "RMSE, mph": formatted, "Time": str(timing)}
