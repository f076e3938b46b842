"""Lesson 03b: blind deconvolution, iteration by iteration."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import skimage

from sparsekit import datasets, lp, metrics
from sparsekit_widgets import controls
from sparsekit_widgets.base import Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import Array, ImageData, ImageExplorer, ImageSource, Scores
from sparsekit_widgets.explorers._image_export import (
    describe_difference,
    get_full_image,
    write_result_image,
)
from sparsekit_widgets.explorers._stages import get_step
from sparsekit_widgets.explorers.deblur import simulate_blur
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline

_KERNEL_SIZE = 23
_ITERATION_COUNT = 40  # for _KERNEL_SIZE; a larger kernel needs more
_MAX_DISPLAYED_PSNR = 99


def resize_to_full_scale(step: lp.KernelEstimate) -> Array:
    size = round(len(step.kernel) / step.scale)
    return np.asarray(skimage.transform.resize(step.kernel, (size, size), order=1))


def score_aligned(reference: Array, blurred: Array, restored: Array) -> Scores:
    """Compute the PSNR up to a translation, which blind deconvolution cannot determine."""
    return Scores(
        psnr_before=metrics.aligned_psnr(reference, blurred, 1, border=10),
        psnr_after=metrics.aligned_psnr(reference, restored, 1, border=10),
    )


@dataclass(frozen=True)
class BlindDeblurResult:
    simulated_kernel: Array | None
    blurred: Array
    step: lp.KernelEstimate
    step_count: int
    is_partial: bool
    kernel: Array
    restored: Array
    scores: Scores | None


class BlindDeblurExplorer(ImageExplorer[BlindDeblurResult]):
    """Blur an image with simulated shake, and step through ``lp.estimate_kernel``.

    Parameters
    ----------
    image : array or path, optional
        A blurred photograph, or a sharp one if ``damage`` is set.

    Examples
    --------
    >>> BlindDeblurExplorer().set(step=1).readout
    'Round 1, on a copy at 13% of full size...'
    """

    size = (9.0, 3.6)
    sample_name = "camera"
    sample_region = np.s_[60:252, 150:342]
    max_preview_side = 256
    min_preview_side = 2 * _KERNEL_SIZE
    crops_preview = True
    damage_controls = ("sigma", "length", "seed")
    view_only = ("step",)
    presets: ClassVar[Presets] = {
        "Total variation": {"p": 1.0},
        "No shake": {"damage": True, "length": 1},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            step=controls.Player("round", _ITERATION_COUNT, 1, _ITERATION_COUNT, interval=250),
            p=controls.make_slider("exponent p", 0, 0, 1, 0.1),
            damage=controls.make_checkbox("add shake and noise", True),
            sigma=controls.make_slider("noise σ", 0.005, 0, 0.05, 0.005),
            length=controls.make_int_slider("shake, pixels", 15, 1, 19, 2),
            seed=controls.make_int_slider("which shake", 5, 1, 20),
        )

    def build_figure(self, canvas: Canvas) -> None:
        axes = canvas.figure.subplot_mosaic(
            [
                ["simulated", "blurred", "latent", "restored"],
                ["estimated", "blurred", "latent", "restored"],
            ],
            width_ratios=[1, 2, 2, 2],
        )
        shape = self.preview.shape
        kernel_shape = (_KERNEL_SIZE, _KERNEL_SIZE)
        self.simulated_image = canvas.add_image(axes["simulated"], kernel_shape, "Added kernel")
        self.estimated_image = canvas.add_image(axes["estimated"], kernel_shape, "Found so far")
        self.blurred_image = canvas.add_image(axes["blurred"], shape, "What the camera saw")
        self.latent_image = canvas.add_image(axes["latent"], shape, "The cartoon")
        self.restored_image = canvas.add_image(axes["restored"], shape, "Restored with that kernel")

    def get_initial_values(self) -> dict[str, object]:
        return super().get_initial_values() | {"step": self.controls["step"].max}

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> BlindDeblurResult:
        image = data.preview
        simulated_kernel = None
        blurred = image
        source = data.original
        size = None
        if settings.damage:
            simulated_kernel = pipeline.call(
                "shake", datasets.make_shake_kernel, settings.length, random_state=settings.seed
            )
            blurred = pipeline.call(
                "blurred", simulate_blur, image, simulated_kernel, sigma=settings.sigma
            )
            source = blurred
            size = _KERNEL_SIZE
        steps = pipeline.collect(
            "steps", None, lp.estimate_kernel_steps, source, size=size, p=settings.p
        )
        step = pipeline.call("step", get_step, steps, settings.step)
        kernel = pipeline.call("kernel", resize_to_full_scale, step)
        restored = pipeline.call("restored", lp.deconvolve, blurred, kernel)
        scores = None
        if settings.damage:
            scores = pipeline.call("scores", score_aligned, image, blurred, restored)
        return BlindDeblurResult(
            simulated_kernel,
            blurred,
            step,
            len(steps),
            pipeline.is_partial,
            kernel,
            restored,
            scores,
        )

    def draw(self, settings: Settings, result: BlindDeblurResult) -> str:
        self._update_step_range(result)
        step = result.step
        if (simulated_kernel := result.simulated_kernel) is None:
            self.simulated_image.set_data([[np.nan]])
            self.latent_image.set_data(datasets.as_unit_image(step.cartoon.clip(0)))
        else:
            padding = (_KERNEL_SIZE - len(simulated_kernel)) // 2
            self.simulated_image.set_data(
                np.pad(simulated_kernel / simulated_kernel.max(), padding)
            )
            self.latent_image.set_data(step.cartoon)
        self.estimated_image.set_data(step.kernel / step.kernel.max())
        self.blurred_image.set_data(result.blurred)
        self.restored_image.set_data(result.restored)
        readout = f"Round {step.n_iter}, on a copy at {step.scale:.0%} of full size."
        if scores := result.scores:
            psnr_before = min(scores.psnr_before, _MAX_DISPLAYED_PSNR)
            psnr_after = min(scores.psnr_after, _MAX_DISPLAYED_PSNR)
            readout += f" Blurred {psnr_before:.1f} dB, restored {psnr_after:.1f} dB."
        if step.kernel.max() == 1:
            readout += " The kernel is a dot: no shake was found."
        return readout

    def _update_step_range(self, result: BlindDeblurResult) -> None:
        """Set the slider's ``max`` to the iteration count; a value equal to ``max`` tracks it."""
        player = self.controls["step"]
        step_count = max(result.step_count, player.max) if result.is_partial else result.step_count
        was_at_maximum = player.value == player.max
        player.max = self.controls.defaults["step"] = step_count
        if was_at_maximum:
            player.value = step_count

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: BlindDeblurResult,
    ) -> str:
        source = get_full_image(data.value, normalize=settings.damage)
        blurred = source
        if result.simulated_kernel is not None:
            blurred = simulate_blur(source, result.simulated_kernel, settings.sigma)
        restored = lp.deconvolve(blurred, result.kernel, progress=True)
        write_result_image(output, data, "restored", restored, like=source)
        preview_change = result.restored - data.value.preview
        cause = "the noise is estimated on the whole image"
        difference = describe_difference(data.value, source, restored, preview_change, cause)
        return f"The kernel is that of round {result.step.n_iter}. {difference}".strip()
