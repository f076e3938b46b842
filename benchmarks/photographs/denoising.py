"""Denoising."""

import io
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

from benchmarks.harness import Row, format_against_goal, format_speedup, time_interleaved, time_once
from benchmarks.photographs import baselines
from sparsekit import datasets, mrf
from sparsekit._shared.types import Floats

# The PSNR of release 0.2.0 on the same images and noise, at sigma 3, 10, 20 and 40.
_RELEASED_PSNR = {"set12": (40.49, 33.56, 29.94, 26.61), "bsd68": (40.90, 33.12, 29.22, 25.99)}


def add_noise(
    clean: NDArray[Any], sigma: float, seed: int = 41, correlation_length: float = 0
) -> Floats:
    noise = np.random.default_rng(seed).normal(0, sigma, clean.shape)
    if correlation_length:
        noise = ndimage.gaussian_filter(noise, correlation_length, axes=(0, 1))
        noise *= sigma / noise.std()
    return np.asarray(clean + noise)


def compute_psnr(clean: NDArray[Any], image: NDArray[Any]) -> float:
    return float(10 * np.log10(255**2 / np.mean((image.clip(0, 255) - 1.0 * clean) ** 2)))


def load_camera_crops(name: str = "polyu") -> list[list[NDArray[Any]]]:
    pairs = datasets.fetch_real_noise(name)
    return [[np.ascontiguousarray(x[128:384, 128:384]) for x in pair] for pair in pairs]


def evaluate_camera_noise() -> Iterator[Row]:
    """Denoising: real camera noise.

    Mean PSNR in dB on the central 256×256 pixels. The networks are trained on simulated noise only.
    PolyU guided the design of the simulation; CC is the validation set. Each baseline gets its best
    strength for the set, selected with the ground truth.
    """
    for name, pairs, bm3d_sigmas in [
        ("CC, 15", load_camera_crops("cc"), (20, 25)),
        ("PolyU, 25", load_camera_crops(), (10, 15)),
    ]:

        def compute_mean_psnr(method: Any, *settings: float, pairs: Any = pairs) -> float:
            return float(np.mean([compute_psnr(x, method(y, *settings)) for y, x in pairs]))

        psnr = compute_mean_psnr(mrf.denoise)
        bm3d_psnr = max(compute_mean_psnr(baselines.denoise_bm3d_cached, s) for s in bm3d_sigmas)
        nl_means_psnr = max(
            compute_mean_psnr(baselines.denoise_opencv_nl_means, h) for h in (3, 5, 7)
        )
        yield {
            "Images": name,
            "Noisy": f"{compute_mean_psnr(np.asarray):.2f}",
            "sparsekit": format_against_goal(
                f"{psnr:.2f}", f"{bm3d_psnr - 0.5:.2f}", psnr >= bm3d_psnr - 0.5
            ),
            "BM3D": f"{bm3d_psnr:.2f}",
            "OpenCV NL-means": f"{nl_means_psnr:.2f}",
        }


def evaluate_white_noise() -> Iterator[Row]:
    """Denoising: white noise.

    Mean PSNR in dB. `mrf.denoise` runs with its defaults. Neither set is in its training data, but
    crops of both guided the design of the simulation. The goal is the score of release 0.2.0. The
    baselines are given sigma. BM3D is slow, so it and the adjacent column use only the first three
    images, at sigma 20.
    """
    for name, goals in _RELEASED_PSNR.items():
        images = datasets.fetch_grey_images(name)
        for sigma, goal in zip((3, 10, 20, 40), goals, strict=True):
            pairs = [(add_noise(x, sigma, seed), x) for seed, x in enumerate(images)]
            psnrs = [compute_psnr(x, mrf.denoise(y)) for y, x in pairs]
            nl_means = [
                compute_psnr(x, baselines.denoise_skimage_nl_means(y, sigma)) for y, x in pairs
            ]
            row = {
                "Set": name,
                "Sigma": str(sigma),
                "sparsekit": format_against_goal(
                    f"{np.mean(psnrs):.2f}", f"{goal:.2f}", np.mean(psnrs) >= goal
                ),
                "NL-means": f"{np.mean(nl_means):.2f}",
            }
            if sigma == 20:
                bm3d_psnr = [
                    compute_psnr(x, baselines.denoise_bm3d_cached(y, sigma)) for y, x in pairs[:3]
                ]
                row["sparsekit, three"] = f"{np.mean(psnrs[:3]):.2f}"
                row["BM3D, three"] = f"{np.mean(bm3d_psnr):.2f}"
            yield row


def _compress_jpeg(image: Floats, quality: int) -> NDArray[Any]:
    file = io.BytesIO()
    Image.fromarray(image.round().clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=quality)
    return np.array(Image.open(file))


def evaluate_other_noise() -> Iterator[Row]:
    """Denoising: other kinds of noise, and none.

    Mean PSNR in dB on Set12, with the minimum gain over its images. Its ground truth has grain of
    up to 4 grey levels, whose removal counts as error.
    """
    rng = np.random.default_rng(41)
    degradations: dict[str, Callable[..., np.ndarray]] = {
        "noise 10, correlation length 1 pixel": partial(add_noise, sigma=10, correlation_length=1),
        "noise 10, then JPEG 75": lambda x: _compress_jpeg(add_noise(x, 10), 75),
        "photons, 30 at white": lambda x: rng.poisson(x / 8.5) * 8.5,
        "no noise, JPEG 75": lambda x: _compress_jpeg(x, 75),
        "no noise, JPEG 20": lambda x: _compress_jpeg(x, 20),
        "noise 1": partial(add_noise, sigma=1),
    }
    for name, degrade in degradations.items():
        pairs = [(degrade(1.0 * x), x) for x in datasets.fetch_grey_images("set12")]
        input_psnr, output_psnr = np.transpose(
            [(compute_psnr(x, y), compute_psnr(x, mrf.denoise(y))) for y, x in pairs]
        )
        yield {
            "Input": name,
            "Before": f"{input_psnr.mean():.2f}",
            "After": f"{output_psnr.mean():.2f}",
            "Worst gain": f"{min(output_psnr - input_psnr):+.1f}",
        }


def _render_screenshot() -> NDArray[Any]:
    image = Image.new("L", (384, 288), 255)
    font = ImageFont.load_default(12)
    for index in range(18):
        line = f"{index:03d} def read_rows(path, size={index * 37}): return table[{index}] + offset"
        ImageDraw.Draw(image).text((6, 4 + 16 * index), line, fill=20, font=font)
    return np.asarray(image)


def evaluate_weak_noise() -> Iterator[Row]:
    """Denoising: nearly clean images.

    The minimum gain in dB over each group, under white noise of 1 and 3 grey levels, on crops of up
    to 384×384. The noise that a reference image already contains counts as signal.
    """
    groups = {
        "BSD68": datasets.fetch_grey_images("bsd68"),
        "Set12": datasets.fetch_grey_images("set12"),
        "Colour photographs": [data.astronaut(), data.chelsea(), data.coffee()],
        "Textures": [data.grass(), data.gravel(), data.brick(), data.immunohistochemistry()],
        "Screenshot and scans": [_render_screenshot(), data.page(), data.text()],
        "Star field": [data.hubble_deep_field()],
    }
    for name, images in groups.items():
        row = {"Images": name}
        for sigma in (1, 3):
            pairs = [(add_noise(x[:384, :384], sigma), x[:384, :384]) for x in images]
            gain = min(compute_psnr(x, mrf.denoise(y)) - compute_psnr(x, y) for y, x in pairs)
            row[f"Noise {sigma}"] = format_against_goal(f"{gain:+.1f}", "-1", gain >= -1)
        yield row


def time_threaded_denoising() -> Iterator[Row]:
    """Denoising: two threads.

    A 12-megapixel colour image with white noise of 10.
    """
    y = add_noise(np.tile(data.astronaut(), (6, 8, 1))[:3000, :4000], 10)
    mrf.denoise(y[:64, :64])
    serial, parallel = (time_once(partial(mrf.denoise, y, n_jobs=n_jobs)) for n_jobs in (1, 2))
    yield {
        "n_jobs=1": str(serial),
        "n_jobs=2": str(parallel),
        "Speed-up": format_speedup(parallel, serial, 1.7),
        "Maximum difference": f"{np.abs(serial.result - parallel.result).max():g}",
    }


def evaluate_fluorescence() -> Iterator[Row]:
    """Denoising: photon noise on sparse fluorescence.

    Generated spots, 256×256. The gain in dB over the best Gaussian blur, an oracle choice.
    """
    rng = np.random.default_rng(43)
    for spot_sigma in (1.2, 2.5):
        for background in (0, 0.2, 3):
            row = {"Spot's sigma, pixels": f"{spot_sigma}", "Background, photons": f"{background}"}
            for peak_photons in (5, 30, 200):
                impulses = (
                    (rng.random((256, 256)) < 1e-3) * 2 * np.pi * spot_sigma**2 * peak_photons
                )
                clean = background + ndimage.gaussian_filter(impulses, spot_sigma)
                counts = 1.0 * rng.poisson(clean)
                blurs = [ndimage.gaussian_filter(counts, w) for w in np.geomspace(0.25, 4, 20)]
                error, *blur_errors = (
                    np.mean((x - clean) ** 2) for x in (mrf.denoise(counts), *blurs)
                )
                gain = 10 * np.log10(min(blur_errors) / error)
                row[f"Peak {peak_photons}"] = format_against_goal(f"{gain:+.1f}", "0", gain > 0)
            yield row


def time_denoising() -> Iterator[Row]:
    """Denoising: time.

    White noise 20 against scikit-image's NL-means (patch 5, distance 6), and one PolyU crop against
    BM3D. The baselines are given sigma; `mrf.denoise` is not.
    """
    images = {
        "256×256 grey": data.moon()[:256, :256],
        "512×512 colour": data.immunohistochemistry(),
        "1000×872 grey": data.hubble_deep_field()[..., 1],
    }
    for name, clean in images.items():
        y = add_noise(clean, 20)
        calls = {
            "sparsekit": partial(mrf.denoise, y),
            "baseline": partial(baselines.denoise_skimage_nl_means, y, 20),
        }
        timing, baseline = time_interleaved(calls).values()
        yield {
            "Image": name,
            "sparsekit": f"{timing}, {compute_psnr(clean, timing.result):.2f} dB",
            "Baseline": f"NL-means, {baseline}, {compute_psnr(clean, baseline.result):.2f} dB",
            "Speed-up": format_speedup(timing, baseline, 1),
        }
    y, clean = load_camera_crops()[1]
    baselines.denoise_bm3d(y[:32, :32], 15)
    timing = time_interleaved({"": partial(mrf.denoise, y)})[""]
    baseline = time_once(partial(baselines.denoise_bm3d, y, 15))
    yield {
        "Image": "256×256 colour, camera noise",
        "sparsekit": f"{timing}, {compute_psnr(clean, timing.result):.2f} dB",
        "Baseline": f"BM3D, {baseline}, {compute_psnr(clean, baseline.result):.2f} dB",
        "Speed-up": format_speedup(timing, baseline, 20),
    }
