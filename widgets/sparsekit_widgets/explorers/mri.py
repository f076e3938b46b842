"""Lesson 02c: compressed-sensing MRI."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import traitlets
from scipy import fft
from scipy.sparse.linalg import LinearOperator

from sparsekit import datasets, lp
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageExplorer,
    ImageSource,
    Scores,
    extract_preview,
    score_restoration,
)
from sparsekit_widgets.explorers._image_export import write_result_image
from sparsekit_widgets.explorers._stages import track_progress
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

_PATTERNS = [
    ("variable density", "variable_density"),
    ("random lines", "lines"),
    ("uniform random", "uniform"),
    ("regular lines", "regular"),
    ("low frequencies", "low_pass"),
]
_TRANSFORMS = [
    ("Haar, orthogonal", "orthogonal"),
    ("Haar, cycle spinning", "cycle_spinning"),
    ("library, automatic τ", "library"),
]
_ITERATION_COUNT = 40
_INITIAL_THRESHOLD = 0.3
_ERROR_GAIN = 5


def simulate_scan(image: Array, mask: Array, sigma: float) -> Array:
    """Return k-space with complex Gaussian noise, and zeros where it is not measured."""
    noise = np.random.default_rng(0).normal(0, sigma, (*image.shape, 2)) @ [1, 1j]
    return np.asarray(mask * (fft.fft2(image, norm="ortho") + noise))


def invert_zero_filled(kspace: Array) -> Array:
    return np.asarray(np.abs(fft.ifft2(kspace, norm="ortho")))


def reconstruct_with_haar(
    kspace: Array, mask: Array, threshold: float, p: float, cycle_spinning: bool
) -> Array:
    """Run FISTA while the threshold falls to ``threshold``, and return the magnitude."""
    rng = np.random.default_rng(0)

    def shrink(x: Array, lam: float) -> Array:
        shift = rng.integers(8 if cycle_spinning else 1, size=2)
        shrunk = lp.reference.shrink_haar(np.roll(x, shift, (0, 1)), lam, p)
        return np.roll(shrunk, -shift, (0, 1))

    thresholds = np.geomspace(_INITIAL_THRESHOLD, threshold, _ITERATION_COUNT)
    lams = track_progress((thresholds / lp.gst_threshold(1, p)) ** (2 - p), _ITERATION_COUNT)
    return np.asarray(np.abs(lp.reference.sparse_mri(kspace[mask], mask, lams, shrink)))


def reconstruct_with_library(kspace: Array, mask: Array, p: float) -> Array:
    def apply_forward(x: Array) -> Array:
        return np.asarray(fft.fft2(x.reshape(mask.shape), norm="ortho")[mask])

    def apply_adjoint(samples: Array) -> Array:
        filled = np.zeros(mask.shape, samples.dtype)
        filled[mask] = samples
        return np.asarray(fft.ifft2(filled, norm="ortho").ravel())

    operator = LinearOperator((mask.sum(), mask.size), apply_forward, apply_adjoint, dtype=complex)
    image = lp.reconstruct_image(operator, kspace[mask], mask.shape, p=p, progress=True)
    return np.asarray(np.abs(image))


@dataclass(frozen=True)
class MRIResult:
    kspace: Array
    zero_filled: Array
    reconstruction: Array
    scores: Scores


class MRIExplorer(ImageExplorer[MRIResult]):
    """Measure part of an image's k-space, and reconstruct the image with a wavelet prior.

    Parameters
    ----------
    image : array or path, optional
        The ground truth, converted to grayscale; by default the Shepp-Logan phantom. The scan is
        always simulated.

    Examples
    --------
    >>> MRIExplorer().set(pattern="regular").readout
    'Acceleration 4.0×. PSNR: zero filling ... dB, reconstruction ... dB. The aliasing is...'
    """

    size = (9.0, 2.6)
    sample_name = "shepp_logan_phantom"
    sample_region = np.s_[8:392:3, 8:392:3]
    max_preview_side = 256
    min_preview_side = 16
    crops_preview = True
    is_grayscale = True
    presets: ClassVar[Presets] = {
        "Coherent aliasing": {"pattern": "regular"},
        "Blocking artefacts": {"fraction": 0.12, "threshold": 0.1},
        "Library defaults": {"transform": "library", "p": 0.7},
    }

    def __init__(self, image: ImageSource = None) -> None:
        transform = controls.make_dropdown("transform", _TRANSFORMS)
        threshold = controls.make_log_slider("threshold τ", 0.01, 0.001, _INITIAL_THRESHOLD)
        traitlets.dlink((transform, "value"), (threshold, "disabled"), "library".__eq__)
        super().__init__(
            image,
            fraction=controls.make_slider("fraction", 0.25, 0.05, 0.8, 0.01),
            pattern=controls.make_dropdown("sampling", _PATTERNS),
            transform=transform,
            p=controls.make_slider("exponent p", 1, 0, 1, 0.05),
            threshold=threshold,
            sigma=controls.make_slider("noise σ", 0.005, 0, 0.05, 0.001),
        )

    def build_figure(self, canvas: Canvas) -> None:
        titles = ["Measured k-space", "Zero filling", "Reconstruction", f"Error × {_ERROR_GAIN}"]
        self.panels = [
            canvas.add_image(axes, self.preview.shape, title)
            for axes, title in zip(canvas.figure.subplots(1, 4), titles, strict=True)
        ]

    def run_stages(self, pipeline: Pipeline, data: ImageData, settings: Settings) -> MRIResult:
        return _run_scan(pipeline, data.preview, settings)

    def draw(self, settings: Settings, result: MRIResult) -> str:
        magnitude = np.abs(fft.fftshift(result.kspace))
        # A logarithmic scale with an offset, so that the weakest samples are visible.
        kspace = np.where(magnitude > 0, 0.8 + np.log10(magnitude + 1e-3) / 6, 0)
        error = _ERROR_GAIN * np.abs(result.reconstruction - self.preview)
        images = (kspace, result.zero_filled, result.reconstruction, error)
        for panel, image in zip(self.panels, images, strict=True):
            panel.set_data(image)
        return (
            f"Acceleration {1 / settings.fraction:.1f}×. "
            f"PSNR: zero filling {result.scores.psnr_before:.1f} dB, "
            f"reconstruction {result.scores.psnr_after:.1f} dB. {_get_hint(settings)}"
        ).strip()

    def export(
        self, output: OutputFiles, data: InputData[ImageData], settings: Settings, result: MRIResult
    ) -> str:
        image = extract_preview(data.value.original, np.s_[:, :], grayscale=True)
        if data.value.is_reduced:
            pipeline = Pipeline()
            result = _run_scan(pipeline, pipeline.add_input("image", image), settings)
        write_result_image(output, data, "reconstructed", result.reconstruction, like=image)
        return "The file is from a scan of the whole image." if data.value.is_reduced else ""


def _run_scan(pipeline: Pipeline, image: Array, settings: Settings) -> MRIResult:
    mask = pipeline.call(
        "mask",
        datasets.make_kspace_mask,
        image.shape,
        settings.fraction,
        settings.pattern,
        random_state=0,
    )
    kspace = pipeline.call("kspace", simulate_scan, image, mask, sigma=settings.sigma)
    zero_filled = pipeline.call("zero_filled", invert_zero_filled, kspace)
    if settings.transform == "library":
        estimate = pipeline.call("estimate", reconstruct_with_library, kspace, mask, p=settings.p)
    else:
        estimate = pipeline.call(
            "estimate",
            reconstruct_with_haar,
            kspace,
            mask,
            threshold=settings.threshold,
            p=settings.p,
            cycle_spinning=settings.transform == "cycle_spinning",
        )
    scores = pipeline.call("scores", score_restoration, image, zero_filled, estimate)
    return MRIResult(kspace, zero_filled, estimate, scores)


def _get_hint(settings: Settings) -> str:
    if settings.pattern == "regular":
        return "The aliasing is coherent: each copy is as sparse as the image."
    if settings.pattern == "uniform":
        return "Most low frequencies are missing, and the image is not sparse at coarse scales."
    if settings.transform == "orthogonal" and settings.threshold > 0.05:
        return "The blocks follow the fixed grid of the orthogonal transform."
    return ""
