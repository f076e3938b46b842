"""Lesson 06: denoising by expectation-maximization, step by step."""

from dataclasses import dataclass

import numpy as np

from sparsekit import mrf
from sparsekit_widgets import controls
from sparsekit_widgets.base import Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._image import (
    Array,
    ImageData,
    ImageExplorer,
    ImageSource,
    compute_psnr,
)
from sparsekit_widgets.explorers._image_export import (
    describe_difference,
    get_color_channels,
    get_full_image,
    get_intensity_scale,
    write_result_image,
)
from sparsekit_widgets.explorers._stages import get_step
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREEN, GREY

_STEP_COUNT = 15
_MAX_GAIN_DB = 12
_USER_IMAGE_LEVELS = 64  # the default for a nearly clean image, 256, takes half a minute


def add_noise(image: Array, sigma: float) -> Array:
    """Add white Gaussian noise to an image in [0, 1]. ``sigma`` is in 8-bit gray levels."""
    return np.asarray(image + np.random.default_rng(0).normal(0, sigma / 255, image.shape))


def estimate_sigma(noisy: Array) -> float:
    """Estimate the noise level in 8-bit gray levels. A noise-free image gets 1."""
    return 255 * mrf.estimate_noise(noisy) or 1.0


def scale_to_gray_levels(image: Array) -> Array:
    return 255 * image


@dataclass(frozen=True)
class EMScores:
    noisy_psnr: float
    default_psnr: float
    step_psnrs: list[float]


def score_steps(
    image: Array, noisy: Array, denoised: Array, steps: list[mrf.Restoration]
) -> EMScores:
    step_psnrs = [compute_psnr(image, step.image / 255) for step in steps]
    return EMScores(compute_psnr(image, noisy), compute_psnr(image, denoised), step_psnrs)


@dataclass(frozen=True)
class DenoiseResult:
    noisy: Array
    sigma: float  # simulated or measured
    denoised: Array  # by mrf.denoise, for comparison
    step: mrf.Restoration
    scores: EMScores | None


class DenoiseExplorer(ImageExplorer[DenoiseResult]):
    """Add noise to an image, and step through its removal by EM.

    Parameters
    ----------
    image : array or path, optional
        Its own noise is removed, unless ``damage`` is set. Save writes the posterior mean under
        the p, alpha and sigma of the step on screen.

    Examples
    --------
    >>> DenoiseExplorer().set(learn_sigma=False).readout
    'Step ... σ is held at the true 20...'
    """

    size = (9.0, 4.2)
    sample_name = "camera"
    sample_region = np.s_[60:284:2, 130:418:2]
    max_preview_side = 144
    crops_preview = True
    damage_controls = ("sigma",)
    view_only = ("step",)

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            step=controls.Player("EM step", _STEP_COUNT, 1, _STEP_COUNT, interval=300),
            p=controls.make_slider("exponent p", 0.5, 0.2, 2, 0.1),
            learn_sigma=controls.make_checkbox("learn σ too", True),
            damage=controls.make_checkbox("add noise", True),
            sigma=controls.make_int_slider("added σ", 20, 10, 50),
        )

    def build_figure(self, canvas: Canvas) -> None:
        top, bottom = canvas.figure.subfigures(2, 1, squeeze=False).flat
        shape = self.preview.shape
        noisy_axes, mean_axes, std_axes, default_axes = top.subplots(1, 4)
        self.noisy_image = canvas.add_image(noisy_axes, shape, "Noisy")
        self.mean_image = canvas.add_image(mean_axes, shape, "EM's posterior mean")
        self.std_image = canvas.add_image(std_axes, shape, "Its uncertainty, 0 to σ", cmap="magma")
        self.default_image = canvas.add_image(default_axes, shape, "mrf.denoise")
        self._sigma_axes, self._gain_axes = bottom.subplots(1, 2)
        self._sigma_axes.axhline(1, color=GREY, linestyle=":")
        self._sigma_axes.set_ylim(0.3, 1.2)
        self.sigma_line = canvas.add_line(self._sigma_axes, ".-", color=BLUE)
        self.gain_line = canvas.add_line(self._gain_axes, ".-", color=BLUE, label="EM")
        self.default_line = canvas.add_line(self._gain_axes, "--", color=GREEN, label="mrf.denoise")
        self._gain_axes.set(ylabel="PSNR gain (dB)", ylim=(0, _MAX_GAIN_DB))
        self._gain_axes.legend(loc="upper right", ncols=2, borderaxespad=0)
        for axes in (self._sigma_axes, self._gain_axes):
            axes.set(xlabel="EM step", xlim=(0, _STEP_COUNT + 1), xticks=[1, 5, 10, 15])

    def run_stages(self, pipeline: Pipeline, data: ImageData, settings: Settings) -> DenoiseResult:
        image = data.preview
        if settings.damage:
            sigma = settings.sigma
            noisy = pipeline.call("noisy", add_noise, image, sigma=sigma)
        else:
            noisy = image
            sigma = pipeline.call("sigma", estimate_sigma, noisy)
        denoised = pipeline.call("denoised", mrf.denoise, noisy)
        steps = pipeline.collect(
            "steps",
            _STEP_COUNT,
            mrf.denoise_em_steps,
            pipeline.call("y", scale_to_gray_levels, noisy),
            sigma=None if settings.learn_sigma else sigma,
            p=settings.p,
            max_iter=_STEP_COUNT,
            n_levels=None if settings.damage else _USER_IMAGE_LEVELS,
        )
        step = pipeline.call("step", get_step, steps, settings.step)
        scores = None
        if settings.damage:
            scores = pipeline.call("scores", score_steps, image, noisy, denoised, steps)
        return DenoiseResult(noisy, sigma, denoised, step, scores)

    def draw(self, settings: Settings, result: DenoiseResult) -> str:
        step = result.step
        step_numbers = np.arange(1, step.n_iter + 1)
        self.noisy_image.set_data(result.noisy)
        self.mean_image.set_data(step.image / 255)
        self.std_image.set_data(np.atleast_3d(step.std).mean(axis=2) / result.sigma)
        self.default_image.set_data(result.denoised)
        self.sigma_line.set_data(step_numbers, step.history[:, 1] / result.sigma)
        sigma_source = "true" if settings.damage else "measured"
        self.canvas.update_axes(self._sigma_axes, ylabel=f"EM's σ ÷ {sigma_source} σ")
        # PSNR needs the ground truth.
        self.canvas.update_axes(self._gain_axes, visible=settings.damage)
        self.gain_line.set_visible(settings.damage)
        self.default_line.set_visible(settings.damage)
        summary = f"σ is held at the {sigma_source} {result.sigma:.3g}"
        if settings.learn_sigma:
            summary = (
                f"EM believes σ = {step.sigma:.1f}, and the {sigma_source} σ is {result.sigma:.3g}"
            )
        readout = f"Step {step.n_iter}: {summary}; α = {step.alpha:.3g}."
        if (scores := result.scores) is None:
            return readout
        psnrs = np.array([scores.default_psnr, *scores.step_psnrs[: step.n_iter]])
        gains = np.minimum(psnrs - scores.noisy_psnr, _MAX_GAIN_DB - 0.1)
        self.default_line.set_data([1, _STEP_COUNT], [gains[0]] * 2)
        self.gain_line.set_data(step_numbers, gains[1:])
        return f"{readout} PSNR has gone from {scores.noisy_psnr:.1f} to {psnrs[-1]:.1f} dB."

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: DenoiseResult,
    ) -> str:
        step = result.step
        source = get_full_image(data.value, normalize=settings.damage)
        scale = get_intensity_scale(source)
        preview_change = step.image / 255 - data.value.preview
        if data.value.is_reduced:
            # EM needs 2 kB for each pixel. Use the tiled solver with fixed hyperparameters.
            intensity_per_gray_level = scale / 255
            restored = mrf.denoise(
                add_noise(source, settings.sigma) if settings.damage else source,
                sigma=step.sigma * intensity_per_gray_level,
                prior=mrf.GeneralizedSparse(
                    step.alpha / intensity_per_gray_level**settings.p, settings.p
                ),
                progress=True,
            )
        else:
            restored = source.astype(float)
            get_color_channels(restored)[:] += scale * np.atleast_3d(preview_change)
        write_result_image(output, data, "restored", restored, like=source)
        cause = "the whole image is solved in tiles with these values held"
        difference = describe_difference(data.value, source, restored, preview_change, cause)
        return (
            f"It is the posterior mean for p = {settings.p:g}, α = {step.alpha:.3g} and "
            f"σ = {step.sigma:.1f}. {difference}"
        ).strip()
