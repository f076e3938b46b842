"""Non-blind and blind deconvolution: quality and speed."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, signal
from skimage import color, data, restoration
from sporco.admm.tvl2 import TVL2Deconv

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_speedup,
    run_in_new_process,
    time_interleaved,
    time_once,
)
from benchmarks.photographs import scenes
from sparsekit import datasets, lp, metrics, mrf
from sparsekit._shared.types import Floats

BlurCase = tuple[Floats, Floats, Floats]  # blurred, kernel, sharp
Restorer = Callable[[Floats, Floats], Floats]
_SHAKE_KERNEL = datasets.make_shake_kernel(25, random_state=73)
_TV_WEIGHT = 1.5e-3  # near the best at noise 0.01


def _deconvolve_sporco_tv(blurred: Floats, kernel: Floats, lam: float) -> Floats:
    """Run sporco's TV deconvolution in float32, with ramp padding of twice the kernel size."""
    padded = blurred
    for axis, (length, kernel_length) in enumerate(zip(blurred.shape, kernel.shape, strict=True)):
        margin = fft.next_fast_len(length + 2 * kernel_length, real=True) - length
        ramp = np.linspace(padded.take(-1, axis), padded.take(0, axis), margin + 2, axis=axis)
        padded = np.concatenate([padded, ramp.take(range(1, margin + 1), axis)], axis)
    solver = TVL2Deconv(kernel.astype(np.float32), padded.astype(np.float32), lam)
    restored = np.roll(solver.solve(), [side // 2 for side in kernel.shape], (0, 1))
    return restored[: blurred.shape[0], : blurred.shape[1]].astype(float)


def _make_blur_case(scene: Floats, kernel: Floats, sigma: float) -> BlurCase:
    blurred, sharp = datasets.blur_image(scene, kernel, sigma=sigma, random_state=72)
    return blurred, kernel, sharp


def _compute_psnr(image: Floats, sharp: Floats) -> float:
    return float(-10 * np.log10(np.mean((image - sharp) ** 2)))


def _compute_mean_psnr(restore: Restorer, cases: list[BlurCase]) -> float:
    return float(np.mean([_compute_psnr(restore(y, kernel), sharp) for y, kernel, sharp in cases]))


def time_deblurring() -> Iterator[Row]:
    """Deblurring: speed.

    `lp.deconvolve` with its defaults, noise estimate included, against sporco's total variation in
    float32 with its default stopping rule, a tuned λ and a padded image. scikit-image's
    `camera` under Levin's first kernel, with noise 0.01.
    """
    kernel = datasets.fetch_levin_kernels()[0]
    for scene in (data.camera()[100:280, 180:360] / 255, data.camera() / 255):
        blurred, _, sharp = _make_blur_case(scene, kernel, 0.01)
        calls = {q: partial(lp.deconvolve, blurred, kernel, quality=q) for q in ("fast", "best")}
        times = time_interleaved(
            {**calls, "sporco": partial(_deconvolve_sporco_tv, blurred, kernel, _TV_WEIGHT)}, 2
        )
        yield {
            "Image": "{} × {}".format(*blurred.shape),
            **{name: f"{t}, {_compute_psnr(t.result, sharp):.1f} dB" for name, t in times.items()},
            "Speed-up of fast": format_speedup(times["fast"], times["sporco"], 20),
        }


def evaluate_deblurring() -> Iterator[Row]:
    """Deblurring: quality.

    Mean PSNR in dB over the whole frame, for Levin's eight kernels as 'valid' blur, in turn on
    `camera` and grey `astronaut`. Our constants were tuned on other images and other kernels.
    sporco gets the padded image and, at each noise level, the best of four λ values on the first
    two cases.
    """
    images = data.camera() / 255, color.rgb2gray(data.astronaut())
    kernels = datasets.fetch_levin_kernels()
    for sigma in (0.003, 0.01, 0.03):
        cases = [_make_blur_case(images[i % 2], kernel, sigma) for i, kernel in enumerate(kernels)]
        lams = _TV_WEIGHT * (sigma / 0.01) ** 1.4 * np.array([0.5, 0.7, 1, 1.4])
        baselines = [partial(_deconvolve_sporco_tv, lam=lam) for lam in lams]
        baseline_psnr = _compute_mean_psnr(
            max(baselines, key=partial(_compute_mean_psnr, cases=cases[:2])), cases
        )
        row = {"Noise": f"{sigma:g}", "Blurred": f"{_compute_mean_psnr(lambda y, _: y, cases):.2f}"}
        row["sporco TV"] = f"{baseline_psnr:.2f}"
        for quality, goal in (("fast", baseline_psnr), ("best", baseline_psnr + 0.5)):
            psnr = _compute_mean_psnr(partial(lp.deconvolve, quality=quality), cases)
            annotated = format_against_goal(f"{psnr:.2f}", f"{goal:.2f}", psnr >= goal)
            row[quality] = annotated if sigma == 0.01 else f"{psnr:.2f}"
        yield row


def evaluate_camera_shake() -> Iterator[Row]:
    """Deblurring: real camera shake.

    Levin's 32 photographs, scored by `metrics.aligned_psnr`. scikit-image's methods get an image
    padded by edge replication, and the best of several settings. Our floor on the estimated noise,
    which allows for errors in the kernel, was tuned on eight of these photographs.
    """
    cases = [(y / 255, k, x / 255) for y, k, x in datasets.fetch_levin_photographs()]

    def add_padding(method: Callable[..., Floats], setting: float) -> Restorer:
        return lambda y, k: method(np.pad(y, 30, "edge"), k, setting, clip=False)[30:-30, 30:-30]

    methods: dict[str, list[Restorer]] = {
        "Blurred": [lambda y, _: y],
        "Wiener": [add_padding(restoration.wiener, weight) for weight in (0.003, 0.01, 0.03, 0.1)],
        "Richardson-Lucy": [add_padding(restoration.richardson_lucy, n) for n in (20, 35, 50, 80)],
        "fast": [lp.deconvolve],
        "best": [partial(lp.deconvolve, quality="best")],
    }
    for name, settings in methods.items():
        score = max(
            np.mean([metrics.aligned_psnr(sharp, restore(y, k), 1) for y, k, sharp in cases])
            for restore in settings
        )
        yield {"Method": name, "Mean PSNR": f"{score:.2f} dB"}


def evaluate_blind_deblurring() -> Iterator[Row]:
    """Deblurring: blind deconvolution.

    Mean PSNR in dB after `lp.deconvolve`, aligned to a fraction of a pixel. The settings were
    chosen on eight of Levin's photographs and on other images, then adjusted after failures among
    the other 24 and eight of BSD68, so these rows are not held out. BSD68 is blurred by Levin's
    kernels in turn, with noise 0.01.
    """
    levin = [(y / 255, k, x / 255) for y, k, x in datasets.fetch_levin_photographs()]
    kernels = datasets.fetch_levin_kernels()
    bsd = datasets.fetch_grey_images("bsd68")[1::2]
    cases = levin + [_make_blur_case(x / 255, kernels[i % 8], 0.01) for i, x in enumerate(bsd)]
    compute_psnr = partial(metrics.aligned_psnr, data_range=1, subpixel=True)
    scores = np.array(
        [
            [
                compute_psnr(x, z)
                for z in (y, lp.deconvolve(y, lp.estimate_kernel(y)), lp.deconvolve(y, k))
            ]
            for y, k, x in cases
        ]
    )
    for name, case_indices in [
        ("Levin, 32", range(32)),
        ("BSD68, 15", range(32, len(cases))),
    ]:
        blurred_psnr, blind_psnr, non_blind_psnr = scores[case_indices].T
        goal = non_blind_psnr.mean() - 1.5
        yield {
            "Images": name,
            "Blurred": f"{blurred_psnr.mean():.2f}",
            "Blind": format_against_goal(
                f"{blind_psnr.mean():.2f}", f"{goal:.2f}", blind_psnr.mean() >= goal
            ),
            "Known kernel": f"{non_blind_psnr.mean():.2f}",
            "Median loss": f"{np.median(non_blind_psnr - blind_psnr):.1f}",
            "Worst gain": f"{min(blind_psnr - blurred_psnr):+.1f}",
        }


def evaluate_blind_robustness() -> Iterator[Row]:
    """Deblurring: blind deconvolution of sharp images, pages and textures.

    PSNR in dB after `lp.estimate_kernel` and `lp.deconvolve`, on images and seeds that were used
    to choose one constant. Sharp images have noise 0.004, and blurred ones 0.008.
    """
    generated = {
        "pages": [scenes.render_page(10 + i, size) for i, size in enumerate((10, 13, 16, 24, 32))],
        "drawings": [scenes.render_drawing(10 + width, width) for width in (1, 2, 4)],
        "star fields": [scenes.render_star_field(10, sigma) for sigma in (0.7, 1.2, 1.6)],
        "textures": [load()[-256:, -256:] / 255 for load in (data.brick, data.grass, data.gravel)],
    }
    photographs = [x[:256, :256] / 255 for x in datasets.fetch_grey_images("set12")]
    compute_psnr = partial(metrics.aligned_psnr, data_range=1, subpixel=True)
    for name, images in {"Set12": photographs, **generated}.items():
        sharp_scores = []
        gains = []
        for seed, image in enumerate(images, start=100):
            y, _, x = _make_blur_case(image, np.ones((1, 1)), 0.004)
            sharp_scores.append(_compute_psnr(lp.deconvolve(y, lp.estimate_kernel(y)), x))
            y, _, x = _make_blur_case(
                image, datasets.make_shake_kernel(17, random_state=seed), 0.008
            )
            restored = lp.deconvolve(y, lp.estimate_kernel(y))
            gains.append(round(compute_psnr(x, restored) - compute_psnr(x, y), 1) + 0.0)
        min_sharp_psnr = min(sharp_scores)
        yield {
            "Images": f"{len(images)}: {name}",
            "Sharp, worst": format_against_goal(
                f"{min_sharp_psnr:.1f}", "30", min_sharp_psnr >= 30
            ),
            "Blurred, median gain": f"{np.median(gains):+.1f}",
            "Blurred, worst gain": format_against_goal(f"{min(gains):+.1f}", "0", min(gains) >= 0),
        }


def evaluate_text_deblurring() -> Iterator[Row]:
    """Deblurring: text with the exact kernel.

    PSNR in dB with the estimated noise level and with the true `sigma`, on generated pages.
    """
    for seed, (font_size, noise) in enumerate([(11, 1), (12, 3), (16, 1), (24, 2)], start=20):
        kernel = datasets.make_shake_kernel(15, random_state=seed)
        y, _, x = _make_blur_case(scenes.render_page(seed, font_size), kernel, noise / 255)
        default_psnr, oracle_psnr = (
            _compute_psnr(lp.deconvolve(y, kernel, sigma=sigma), x) for sigma in (None, noise / 255)
        )
        yield {
            "Page": f"font size {font_size}, noise {noise}",
            "Default": format_against_goal(
                f"{default_psnr:.1f}", f"{oracle_psnr - 1:.1f}", default_psnr >= oracle_psnr - 1
            ),
            "Given sigma": f"{oracle_psnr:.1f}",
        }


def time_blind_deblurring() -> Iterator[Row]:
    """Deblurring: time for blind deconvolution."""
    for index in (1, 20):
        y = datasets.fetch_levin_photographs()[index][0]
        timing = time_interleaved({"": lambda y=y: lp.deconvolve(y, lp.estimate_kernel(y))})[""]
        annotated = format_against_goal(str(timing), "1 s", timing.seconds < 1)
        yield {"Image": f"Levin's number {index + 1}, 255×255", "Time": annotated}


def make_volume_cases(seed: int, shape: tuple[int, int, int]) -> dict[tuple[str, int], BlurCase]:
    """Return blurred volumes with photon noise, by structure and peak photon count."""
    rng = np.random.default_rng(seed)
    cases = {}
    for kind in ("beads", "filaments", "membranes", "nuclei"):
        for n_photons, background, sigma in [(100, 0.02, 1.2), (3000, 0, 1.6)]:
            kernel = ndimage.gaussian_filter(
                np.pad([[[1.0]]], [(8, 8), (5, 5), (5, 5)]), (2 * sigma, sigma, sigma)
            )
            scene = background + scenes.render_volume(kind, int(rng.integers(2**31)), shape)
            blurred = signal.fftconvolve(scene, kernel, "valid").clip(0)
            noisy = rng.poisson(n_photons * blurred) / n_photons
            cases[kind, n_photons] = noisy, kernel, scene[8:-8, 5:-5, 5:-5]
    return cases


def _deconvolve_richardson_lucy(blurred: Floats, kernel: Floats, n_iter: int) -> Floats:
    """Run scikit-image's Richardson-Lucy, padded by reflection to suppress border artefacts."""
    margins = [side // 2 for side in kernel.shape]
    padded = np.pad(blurred, np.transpose([margins, margins]), "symmetric")
    restored = restoration.richardson_lucy(padded, kernel, n_iter, clip=False)
    return np.asarray(restored[tuple(slice(margin, -margin) for margin in margins)])


def evaluate_volume_deblurring() -> Iterator[Row]:
    """Deblurring: volumes.

    PSNR in dB on generated 40×96×96 volumes, under a Gaussian kernel and photon noise. The
    constants were tuned on other seeds of the same generator. scikit-image's Richardson-Lucy gets
    the better of 10 and 30 iterations, with and without padding by reflection.
    """
    for (kind, n_photons), (y, kernel, sharp) in make_volume_cases(28, (56, 106, 106)).items():
        unpadded_psnr, padded_psnr = (
            max(_compute_psnr(restore(y, kernel, n_iter), sharp) for n_iter in (10, 30))
            for restore in (
                partial(restoration.richardson_lucy, clip=False),
                _deconvolve_richardson_lucy,
            )
        )
        fast_psnr, best_psnr = (
            _compute_psnr(lp.deconvolve(y, kernel, quality=q), sharp) for q in ("fast", "best")
        )
        goal = max(unpadded_psnr, padded_psnr) + 1
        yield {
            "Volume": f"{kind}, {n_photons} photons",
            "Blurred": f"{_compute_psnr(y, sharp):.1f}",
            "Richardson-Lucy": f"{unpadded_psnr:.1f}",
            "Padded": f"{padded_psnr:.1f}",
            "fast": format_against_goal(f"{fast_psnr:.1f}", f"{goal:.1f}", fast_psnr >= goal),
            "best": f"{best_psnr:.1f}",
        }


def time_volume_deblurring() -> Iterator[Row]:
    """Deblurring: time for a volume.

    Against 30 iterations of scikit-image's Richardson-Lucy, unpadded, with a 17×11×11 kernel.
    """
    for dtype in (np.float64, np.float32):
        y, kernel, _ = make_volume_cases(28, (56, 106, 106))["nuclei", 100]
        y = y.astype(dtype)
        baseline = partial(restoration.richardson_lucy, y, kernel, 30, clip=False)
        times = time_interleaved(
            {"fast": partial(lp.deconvolve, y, kernel), "Richardson-Lucy": baseline}, 2
        )
        yield {
            "Volume": f"40×96×96, {y.dtype}",
            **{name: str(timing) for name, timing in times.items()},
            "Speed-up": format_speedup(times["fast"], times["Richardson-Lucy"], 2),
        }


def time_threaded_deblurring() -> Iterator[Row]:
    """Deblurring: twelve megapixels on two threads."""
    photograph = _make_large_photograph()
    times = time_interleaved(
        {f"n_jobs={n}": partial(lp.deconvolve, photograph, _SHAKE_KERNEL, n_jobs=n) for n in (1, 2)}
    )
    serial, parallel = times.values()
    yield {
        **{name: str(timing) for name, timing in times.items()},
        "Speed-up": format_speedup(parallel, serial, 1.7),
        "Largest difference": f"{np.abs(serial.result - parallel.result).max():g}",
    }


def _make_large_photograph() -> NDArray[np.uint8]:
    patch, _ = datasets.blur_image(data.coffee(), _SHAKE_KERNEL, sigma=2, random_state=73)
    margin = [(0, 3000 - patch.shape[0]), (0, 4000 - patch.shape[1]), (0, 0)]
    return np.pad(patch.clip(0, 255).astype(np.uint8), margin, "wrap")


def _time_file_pipeline(task: str, source: Path) -> float:
    def restore(image: Floats) -> Floats:
        if task == "denoise":
            return mrf.denoise(image)
        return lp.deconvolve(image, lp.estimate_kernel(image) if task == "blind" else _SHAKE_KERNEL)

    def process_file() -> None:
        image = datasets.read_image(source)
        datasets.write_image(source.with_stem(task), restore(image), like=image)

    restore(data.coffee()[:64, :64])
    return time_once(process_file).seconds


def time_large_images() -> Iterator[Row]:
    """Twelve megapixels in colour, from one JPEG to another.

    The kernel is 25 pixels wide. The memory is the peak of the whole process; the goal is 1.5 GB.
    """
    with tempfile.TemporaryDirectory() as directory:
        source = datasets.write_image(Path(directory, "source.jpg"), _make_large_photograph())
        for task in ("denoise", "deconvolve", "blind"):
            seconds, peak_memory = run_in_new_process(_time_file_pipeline, task, source)
            yield {"Task": task, "Time": f"{seconds:.1f} s", "Peak memory": peak_memory}
