"""Lesson 06b: the noise spectrum of a photograph, and its use in denoising."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import fft, ndimage

from sparsekit import mrf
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
from sparsekit_widgets.plots import BLUE, GREY

_BLOCK_SIZE = 16
_RADIAL_INDICES = np.rint(np.hypot(*np.indices((_BLOCK_SIZE, _BLOCK_SIZE)))).astype(int)
_FREQUENCIES = np.arange(1, 19)
_INTENSITIES = np.linspace(0, 1, 21)


def get_noise_std(intensity: Array, sigma: float, poisson_fraction: float) -> Array:
    """Return the noise level, which is ``sigma`` at intensity 0.5."""
    return np.asarray(sigma * np.sqrt(1 + poisson_fraction * (2 * intensity - 1)))


def add_camera_noise(
    image: Array, sigma: float, correlation_length: float, poisson_fraction: float
) -> Array:
    """Add correlated, signal-dependent noise. ``sigma`` is in 8-bit gray levels."""
    noise = np.random.default_rng(0).normal(size=image.shape)
    noise = ndimage.gaussian_filter(noise, correlation_length, axes=(0, 1))
    noise *= get_noise_std(image, sigma / 255, poisson_fraction) / noise.std()
    return np.asarray(image + noise)


def remove_noise(noisy: Array, assume_white: bool, strength: float) -> Array:
    sigma = mrf.measure_noise(noisy).spectrum[0, -1, -1] if assume_white else None
    return mrf.denoise(noisy, sigma=sigma, strength=strength, progress=True)


@dataclass(frozen=True)
class NoiseLevels:
    """Standard deviations in 8-bit gray levels."""

    measured: float
    jpeg: float  # the part of ``measured`` that is JPEG quantization error
    removed: float


def summarize_noise(noise: mrf.NoiseModel, noisy: Array, restored: Array) -> NoiseLevels:
    jpeg = float(np.sqrt(np.mean(noise.jpeg**2)))
    removed = float(np.std(noisy - restored))
    return NoiseLevels(255 * noise.sigma, 255 * jpeg, 255 * removed)


@dataclass(frozen=True)
class CameraNoiseResult:
    noisy: Array
    noise: mrf.NoiseModel
    restored: Array
    levels: NoiseLevels
    scores: Scores | None


class CameraNoiseExplorer(ImageExplorer[CameraNoiseResult]):
    """Simulate camera noise, estimate it with ``mrf.measure_noise``, and remove it.

    Parameters
    ----------
    image : array or path, optional
        Its own noise is measured and removed, unless ``damage`` is set.

    Examples
    --------
    >>> print(CameraNoiseExplorer().set(white=True).readout)
    Noisy ... dB, denoised ... dB. ... Only the finest cosine's level was used.
    """

    size = (9.0, 4.3)
    sample_name = "camera"
    sample_region = np.s_[20:212, 120:408]
    max_preview_side = 288
    min_preview_side = _BLOCK_SIZE
    crops_preview = True
    damage_controls = ("smear", "sigma", "photon")
    presets: ClassVar[Presets] = {
        "White": {"damage": True, "smear": 0.0},
        "Photons": {"damage": True, "smear": 0.0, "photon": 1.0, "sigma": 20},
    }

    def __init__(self, image: ImageSource = None) -> None:
        super().__init__(
            image,
            smear=controls.make_slider("smear, pixels", 0.8, 0, 2, 0.1),
            sigma=controls.make_int_slider("noise σ", 12, 0, 30),
            photon=controls.make_slider("photon share", 0, 0, 1, 0.1),
            damage=controls.make_checkbox("add noise", True),
            white=controls.make_checkbox("assume white", False),
            strength=controls.make_log_slider("strength", 1, 0.25, 4),
        )

    def build_figure(self, canvas: Canvas) -> None:
        top, bottom = canvas.figure.subfigures(2, 1, height_ratios=[1.2, 1], squeeze=False).flat
        noisy_axes, restored_axes = top.subplots(1, 2)
        self.noisy_image = canvas.add_image(noisy_axes, self.preview.shape, "Before")
        self.restored_image = canvas.add_image(restored_axes, self.preview.shape, "After")
        spectrum_axes, intensity_axes = bottom.subplots(1, 2)
        spectrum_axes.set(xlabel="half-waves across a block", ylabel="σ of a cosine", yscale="log")
        spectrum_axes.set(xlim=(0, 19), ylim=(0.3, 300), xticks=[1, 4, 8, 12, 16])
        intensity_axes.set(xlabel="brightness", ylabel="σ of a pixel", xlim=(0, 255), ylim=(0, 45))
        self.simulated_lines = []
        self.measured_lines = []
        for axes in (spectrum_axes, intensity_axes):
            self.simulated_lines.append(canvas.add_line(axes, "--", color=GREY, label="added"))
            self.measured_lines.append(canvas.add_line(axes, color=BLUE, label="measured"))
            axes.legend(loc="upper right", ncols=2)

    def run_stages(
        self, pipeline: Pipeline, data: ImageData, settings: Settings
    ) -> CameraNoiseResult:
        image = data.preview
        noisy = image
        if settings.damage:
            noisy = pipeline.call("noisy", add_camera_noise, image, **_get_noise_options(settings))
        noise = pipeline.call("noise", mrf.measure_noise, noisy)
        restored = pipeline.call(
            "restored", remove_noise, noisy, assume_white=settings.white, strength=settings.strength
        )
        levels = pipeline.call("levels", summarize_noise, noise, noisy, restored)
        scores = None
        if settings.damage:
            scores = pipeline.call("scores", score_restoration, image, noisy, restored)
        return CameraNoiseResult(noisy, noise, restored, levels, scores)

    def draw(self, settings: Settings, result: CameraNoiseResult) -> str:
        noise, levels = result.noise, result.levels
        self.noisy_image.set_data(result.noisy)
        self.restored_image.set_data(result.restored)
        variances = noise.spectrum[0] ** 2
        gains = np.interp(_INTENSITIES, noise.brightness[0], noise.gain[0])
        self.measured_lines[0].set_data(_FREQUENCIES, _average_radially(variances))
        self.measured_lines[1].set_data(255 * _INTENSITIES, levels.measured * np.sqrt(gains))
        for line in self.simulated_lines:
            line.set_visible(settings.damage)

        readout = f"The noise is measured as {levels.measured:.1f} grey levels"
        if levels.jpeg > levels.measured / 4:
            readout += f", with a JPEG error of {levels.jpeg:.1f}"
        readout += f"; {levels.removed:.1f} are removed."
        if settings.white:
            readout += " Only the finest cosine's level was used."
        if (scores := result.scores) is None:
            return readout
        power = _compute_block_power(np.atleast_3d(result.noisy - self.preview)[..., 0])
        stds = get_noise_std(_INTENSITIES, settings.sigma, settings.photon)
        self.simulated_lines[0].set_data(_FREQUENCIES, _average_radially(power))
        self.simulated_lines[1].set_data(255 * _INTENSITIES, stds)
        return f"Noisy {scores.psnr_before:.1f} dB, denoised {scores.psnr_after:.1f} dB. {readout}"

    def export(
        self,
        output: OutputFiles,
        data: InputData[ImageData],
        settings: Settings,
        result: CameraNoiseResult,
    ) -> str:
        source = get_full_image(data.value, normalize=settings.damage)
        noisy = source
        if settings.damage:
            noisy = add_camera_noise(source, **_get_noise_options(settings))
        restored = remove_noise(noisy, settings.white, settings.strength)
        write_result_image(output, data, "restored", restored, like=source)
        preview_change = result.restored - data.value.preview
        cause = "the noise is measured on the whole image"
        return describe_difference(data.value, source, restored, preview_change, cause)


def _get_noise_options(settings: Settings) -> dict[str, float]:
    return {
        "sigma": settings.sigma,
        "correlation_length": settings.smear,
        "poisson_fraction": settings.photon,
    }


def _compute_block_power(plane: Array) -> Array:
    """Return the mean square of each block DCT coefficient."""
    plane = np.pad(plane, [(0, -length % _BLOCK_SIZE) for length in plane.shape], "wrap")
    blocks = plane.reshape(len(plane) // _BLOCK_SIZE, _BLOCK_SIZE, -1, _BLOCK_SIZE)
    return np.asarray(np.mean(fft.dctn(blocks, axes=(1, 3), norm="ortho") ** 2, axis=(0, 2)))


def _average_radially(variances: Array) -> Array:
    """Return the standard deviation at each radial frequency, in 8-bit gray levels."""
    return np.asarray(255 * np.sqrt(ndimage.mean(variances, _RADIAL_INDICES, _FREQUENCIES)))
