"""Lesson 03: non-blind deconvolution."""

from collections import deque
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import skimage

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
    score_restoration,
)
from sparsekit_widgets.explorers._image_export import (
    describe_difference,
    get_full_image,
    write_result_image,
)
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

_BORDERS = [("refilled", "refill"), ("smooth margin", "extend"), ("wrap around", "periodic")]
_KERNELS = [("a made-up shake", "shake"), ("out of focus", "disc"), ("estimate it", "estimated")]
_MAX_KERNEL_SIZE = 41


def make_kernel(is_disk: bool, size: int, seed: int) -> Array:
    """Return a defocus disk, or a random camera-shake kernel."""
    if is_disk:
        return np.asarray(skimage.morphology.disk(size // 2), float)
    return datasets.make_shake_kernel(size, random_state=seed)


def simulate_blur(image: Array, kernel: Array, sigma: float) -> Array:
    """Blur ``image`` and add noise. Symmetric padding replaces the scene outside the frame."""
    padding = [(len(kernel) // 2,) * 2] * 2 + [(0, 0)] * (image.ndim - 2)
    padded = np.pad(image, padding, "symmetric")
    blurred, _ = datasets.blur_image(padded, kernel, sigma=sigma, random_state=0)
    return blurred


@dataclass(frozen=True)
class Deconvolution:
    image: Array
    sigma: float
    lam: float


def run_deconvolution(blurred: Array, kernel: Array, **options: Any) -> Deconvolution:
    step = deque(lp.deconvolve_steps(blurred, kernel, **options), maxlen=1).pop()
    return Deconvolution(step.image, step.sigma, step.lam)


@dataclass(frozen=True)
class DeblurResult:
    simulated_kernel: Array
    kernel: Array  # the one used for the deconvolution
    blurred: Array
    deconvolution: Deconvolution
    scores: Scores | None


class DeblurExplorer(ImageExplorer[DeblurResult]):
    """Blur an image with simulated shake and noise, and restore it with ``lp.deconvolve``.

    Parameters
    ----------
    image : array or path, optional
        Its own blur is estimated and removed, unless ``damage`` is set.

    Examples
    --------
    >>> DeblurExplorer().set(borders="periodic").readout
    'Blurred ... dB, restored ... dB, ... The ripples come in from the borders.'
    """

    size = (9.0, 3.8)
    sample_name = "camera"
    sample_region = np.s_[50:306, 130:386]
    max_preview_side = 320
    crops_preview = True
    damage_controls = ("sigma",)
    presets: ClassVar[Presets] = {
        "Hardly any prior": {"strength": 0.03},
        "Cartoon": {"strength": 20.0, "p": 0.3},
        "Ignore the borders": {"borders": "periodic"},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            strength=controls.make_log_slider("weight ×", 1, 0.01, 100),
            p=controls.make_slider("exponent p", 0.7, 0, 1, 0.05),
            borders=controls.make_dropdown("borders", _BORDERS),
            kernel=controls.make_dropdown("kernel", _KERNELS),
            size=controls.make_int_slider("its width", 21, 3, _MAX_KERNEL_SIZE, 2),
            seed=controls.make_int_slider("which shake", 4, 1, 20),
            damage=controls.make_checkbox("add blur and noise", True),
            sigma=controls.make_slider("noise σ", 0.01, 0, 0.05, 0.001),
        )

    def get_initial_values(self) -> dict[str, Any]:
        return {"damage": False, "kernel": "estimated"} if self.data.is_user_data else {}

    def build_figure(self, canvas: Canvas) -> None:
        axes = canvas.figure.subplot_mosaic(
            [["kernel", "blurred", "restored"], ["original", "blurred", "restored"]],
            width_ratios=[1, 2.4, 2.4],
        )
        shape = self.preview.shape
        self.kernel_image = canvas.add_image(axes["kernel"], (_MAX_KERNEL_SIZE,) * 2, "The kernel")
        self.blurred_image = canvas.add_image(axes["blurred"], shape, "What the camera saw")
        self.restored_image = canvas.add_image(axes["restored"], shape, "Restored")
        canvas.add_image(axes["original"], shape, "The original").set_data(self.preview)

    def run_stages(self, pipeline: Pipeline, data: ImageData, settings: Settings) -> DeblurResult:
        image = data.preview
        size = min(settings.size, (min(image.shape[:2]) - 1) | 1)
        simulated_kernel = pipeline.call(
            "kernel", make_kernel, is_disk=settings.kernel == "disc", size=size, seed=settings.seed
        )
        kernel = simulated_kernel
        blurred = image
        if settings.damage:
            blurred = pipeline.call("blurred", simulate_blur, image, kernel, sigma=settings.sigma)
        if settings.kernel == "estimated":
            source = blurred if settings.damage else data.original
            kernel = pipeline.call("estimated_kernel", lp.estimate_kernel, source, progress=True)
        restored = pipeline.call(
            "restored", run_deconvolution, blurred, kernel, **_get_options(settings)
        )
        scores = None
        if settings.damage:
            scores = pipeline.call("scores", score_restoration, image, blurred, restored.image)
        return DeblurResult(simulated_kernel, kernel, blurred, restored, scores)

    def draw(self, settings: Settings, result: DeblurResult) -> str:
        kernel = result.kernel / result.kernel.max()
        self.kernel_image.set_data(np.pad(kernel, max(_MAX_KERNEL_SIZE - len(kernel), 0) // 2))
        self.blurred_image.set_data(result.blurred)
        self.restored_image.set_data(result.deconvolution.image)
        summary = "Restored as it is"
        if scores := result.scores:
            summary = f"Blurred {scores.psnr_before:.1f} dB, restored {scores.psnr_after:.1f} dB"
        return (
            f"{summary}, with the noise estimated at {result.deconvolution.sigma:.3f} and "
            f"λ = {result.deconvolution.lam:.2g}. {_get_hint(settings, kernel)}"
        ).strip()

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: DeblurResult,
    ) -> str:
        source = get_full_image(data.value, normalize=settings.damage)
        blurred = source
        if settings.damage:
            blurred = simulate_blur(source, result.simulated_kernel, settings.sigma)
        restored = lp.deconvolve(blurred, result.kernel, progress=True, **_get_options(settings))
        write_result_image(output, data, "restored", restored, like=source)
        preview_change = result.deconvolution.image - data.value.preview
        cause = "the noise and λ are estimated on the whole image"
        return describe_difference(data.value, source, restored, preview_change, cause)


def _get_options(settings: Settings) -> dict[str, Any]:
    return {"p": settings.p, "strength": settings.strength, "borders": settings.borders}


def _get_hint(settings: Settings, kernel: Array) -> str:
    if settings.kernel == "estimated" and np.count_nonzero(kernel) == 1:
        return "No shake was found. If it is soft, try “out of focus”."
    if settings.borders == "periodic":
        return "The ripples come in from the borders."
    if settings.strength < 0.4 and settings.sigma > 0:
        return "Too little prior: the noise is amplified."
    if settings.strength > 4:
        return "Too much prior: texture turns into flat patches."
    return ""
