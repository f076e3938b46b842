"""Image reconstruction from linear measurements."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import sigpy.mri
import skimage
from scipy import fft

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_speedup,
    measure_peak_allocation,
    time_interleaved,
)
from benchmarks.inverse_problems import (
    Array,
    add_smooth_phase,
    compute_psnr,
    make_fourier_operator,
    make_operators,
    simulate_measurements,
)
from sparsekit import datasets, lp

_SIGPY_LAMS = (0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1)


def _simulate_scan(image: Array, mask: Array, sigma: float) -> tuple[Array, Array]:
    """Return the complex ground truth and its noisy samples."""
    truth = add_smooth_phase(image / image.max())
    noise = np.random.default_rng(1).normal(0, sigma, (mask.sum(), 2)) @ [1, 1j]
    return truth, (fft.fft2(truth, norm="ortho")[mask] + noise).astype(np.complex64)


def _run_sigpy(y: Array, mask: Array, lam: float) -> Array:
    kspace = np.zeros(mask.shape, y.dtype)
    kspace[mask] = y
    kspace[1::2] *= -1  # SigPy's origin is at the centre of the image
    kspace[:, 1::2] *= -1
    kspace = fft.fftshift(kspace)[None]
    return sigpy.mri.app.L1WaveletRecon(kspace, np.ones_like(kspace), lam, show_pbar=False).run()


def evaluate_mri() -> Iterator[Row]:
    """Compressed-sensing MRI: accuracy.

    Mean PSNR of the magnitude of ten brain slices with a simulated smooth phase, from a quarter of
    k-space. `lp.reconstruct_image` has its defaults, which were fitted on other images. SigPy's
    `L1WaveletRecon` has the best of seven λ on the ground truth of these slices.
    """
    for pattern, sigma in [
        ("variable_density", 0.005),
        ("variable_density", 0.03),
        ("lines", 0.005),
    ]:
        mask = datasets.make_kspace_mask((256, 256), 0.25, pattern, random_state=1)
        operator = make_fourier_operator(mask)
        scores = []
        for image in datasets.fetch_brain_mri():
            truth, y = _simulate_scan(image, mask, sigma)
            estimates = [
                operator.rmatvec(y).reshape(mask.shape),
                lp.reconstruct_image(operator, y, mask.shape),
                *(_run_sigpy(y, mask, lam) for lam in _SIGPY_LAMS),
            ]
            scores.append([compute_psnr(np.abs(truth), np.abs(estimate)) for estimate in estimates])
        zero_filled_psnr, psnr, *sigpy_psnrs = np.mean(scores, axis=0)
        gain = psnr - max(sigpy_psnrs)
        yield {
            "Sampling": pattern.replace("_", " "),
            "Noise": f"{sigma}",
            "Zero filling": f"{zero_filled_psnr:.1f} dB",
            "SigPy": f"{max(sigpy_psnrs):.1f} dB at λ = {_SIGPY_LAMS[np.argmax(sigpy_psnrs)]}",
            "sparsekit": f"{psnr:.1f} dB",
            "Gain": format_against_goal(f"{gain:.1f} dB", "2 dB", gain >= 2),
        }


def time_mri() -> Iterator[Row]:
    """Compressed-sensing MRI: speed.

    One brain slice from a quarter of k-space, in complex64. The time of `lp.reconstruct_image`
    includes its selection of λ. SigPy's `L1WaveletRecon` runs its default 100 iterations at one λ.
    """
    for side in (256, 768):
        image = skimage.transform.resize(datasets.fetch_brain_mri()[0], (side, side), order=3)
        mask = datasets.make_kspace_mask(image.shape, 0.25, random_state=1)
        _, y = _simulate_scan(image, mask, 0.005)
        call = partial(lp.reconstruct_image, make_fourier_operator(mask), y, mask.shape)
        calls = {"sparsekit": call, "SigPy": partial(_run_sigpy, y, mask, 0.002)}
        timing, baseline_timing = time_interleaved(calls, 4).values()
        yield {
            "Image": f"{side} × {side}",
            "sparsekit": str(timing),
            "SigPy": str(baseline_timing),
            "Speed-up": format_speedup(timing, baseline_timing, 5),
            "Allocated": measure_peak_allocation(call),
        }


def evaluate_lam_selection() -> Iterator[Row]:
    """Reconstruction: the selected λ against the best λ.

    Mean PSNR on 128 × 128 crops of three images of Set12, with defaults and, in brackets, with the
    best `strength` from 1/4 to 4 for each image's ground truth. Columns give the measurements' SNR.
    """
    images = [image[64:192, 64:192] / 255 for image in datasets.fetch_grey_images()[1:4]]
    for name, operator in make_operators((128, 128)).items():
        row = {"Operator": name}
        for snr_db in (10, 25, 40):
            scores = []
            for image in images:
                truth, y = simulate_measurements(operator, image, snr_db)
                reconstruct = partial(lp.reconstruct_image, operator, y, image.shape)
                strengths = (1, 0.25, 0.5, 2, 4)
                scores.append([compute_psnr(truth, reconstruct(strength=s)) for s in strengths])
            best_psnr = np.max(scores, axis=1).mean()
            row[f"{snr_db} dB"] = f"{np.mean(scores, axis=0)[0]:.1f} ({best_psnr:.1f})"
        yield row
