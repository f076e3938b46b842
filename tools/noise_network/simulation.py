"""Simulated pairs of clean and noisy images, on a scale from 0 to 255."""

import io
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image
from scipy import ndimage

from sparsekit._image.channels import make_dct_basis
from sparsekit._shared.types import Floats32
from tools.noise_network import scenes
from tools.noise_network.scenes import sample_log_uniform, smooth_image

NOISE_KINDS = {"white": 0.54, "camera": 0.19, "correlated": 0.1, "poisson": 0.13, "jpeg": 0.04}
SCENE_KINDS = {"photograph": 0.49, "text": 0.28, "drawing": 0.06, "texture": 0.09, "points": 0.08}
_WHITE_SIGMA_RANGES = {(0.03, 0.6): 0.06, (0.6, 3): 0.38, (0.8, 14): 0.28, (5, 70): 0.28}
_OPPONENT_BASIS = make_dct_basis(3).astype(np.float32)
_LUMA_WEIGHTS = np.array([[0.299], [0.587], [0.114]], np.float32)


class ImagePair(NamedTuple):
    clean: Floats32
    noisy: Floats32
    jpeg_rmse: float
    noise_kind: str
    scene_kind: str


def simulate_pair(rng: Generator, photographs: list[Image.Image]) -> ImagePair:
    """Draw a scene, a noise model and a storage format."""
    noise_kind = _sample_key(rng, NOISE_KINDS)
    scene_kind = _sample_key(rng, SCENE_KINDS)
    if noise_kind in ("camera", "correlated", "jpeg") and rng.random() < 0.7:
        scene_kind = "photograph"
    if noise_kind == "camera" and rng.random() < 0.12:  # manufactured objects: smooth, with edges
        scene_kind = "drawing"
    if noise_kind == "poisson" and rng.random() < 0.4:
        scene_kind = "points"
    is_colour = rng.random() < (0.85 if noise_kind == "camera" else 0.35)
    is_small = rng.random() < 0.07
    side = int(rng.integers(8, 64) if is_small else rng.choice([96, 128, 128, 160, 192]))
    clean = _make_scene(rng, photographs, scene_kind, side, noise_kind == "camera")
    if not is_colour:
        clean = clean @ _LUMA_WEIGHTS
    if noise_kind != "jpeg" and rng.random() < (0.55 if scene_kind == "text" else 0.12):
        clean = scenes.blur_scene(rng, clean)
    elif noise_kind == "white" and scene_kind not in ("drawing", "text") and rng.random() < 0.55:
        clean = _add_reference_artefacts(rng, clean)
    if rng.random() < 0.15:  # underexposure or low contrast
        contrast = sample_log_uniform(rng, 0.2, 1)
        clean = contrast * clean + (1 - contrast) * rng.uniform(0, 150)

    noisy = _add_noise(rng, clean, noise_kind)
    jpeg_rmse = 0.0
    if noise_kind == "white" and rng.random() < 0.06:  # only the rounding error
        noisy = clean.round()
    elif rng.random() < {"jpeg": 1, "camera": 0.6}.get(noise_kind, 0.07):
        low, high = (15, 95) if noise_kind == "jpeg" else [(68, 82), (75, 99)][rng.choice(2)]
        compressed = _compress_jpeg(rng, noisy, int(rng.integers(low, high)))
        jpeg_rmse = float(np.std(compressed - noisy.clip(0, 255)))
        clean = clean.clip(0, 255)
        noisy = compressed
    elif noise_kind != "poisson" and rng.random() < (0.9 if noise_kind == "camera" else 0.3):
        clean = clean.clip(0, 255)
        noisy = noisy.round().clip(0, 255)
    pair = np.array([clean, noisy], np.float32)
    if rng.random() < 0.08 and not is_small:  # padding, or a circular field of view
        rows, columns = np.indices((side, side)) / side - 0.5
        distance = np.hypot(rows, columns) if rng.random() < 0.5 else np.abs(columns)
        pair[:, distance > rng.uniform(0.25, 0.5)] = rng.choice([0, 255, rng.uniform(0, 255)])
    if not is_colour and rng.random() < 0.03:  # grayscale stored as RGB
        pair = pair.repeat(3, axis=3)
    return ImagePair(pair[0], pair[1], jpeg_rmse, noise_kind, scene_kind)


def _sample_key[Key](rng: Generator, probabilities: dict[Key, float]) -> Key:
    return list(probabilities)[rng.choice(len(probabilities), p=list(probabilities.values()))]


def _make_scene(
    rng: Generator, photographs: list[Image.Image], kind: str, side: int, is_magnified: bool
) -> Floats32:
    match kind:
        case "photograph":
            # A modern sensor oversamples its lens, unlike the downscaled training photographs.
            zoom = sample_log_uniform(rng, *((1.3, 8) if is_magnified else (0.5, 2)))
            if not is_magnified and rng.random() < 0.5:
                zoom = 1
            if rng.random() < 0.12:  # sky, a wall or a defocused background
                zoom = sample_log_uniform(rng, 3, 40)
            photograph = photographs[rng.integers(len(photographs))]
            image = scenes.crop_photograph(rng, photograph, side, zoom)
        case "text":
            background = scenes.make_drawing(rng, side) if rng.random() < 0.2 else None
            image = scenes.make_text(rng, side, background)
        case "drawing":
            image = scenes.make_drawing(rng, side)
        case "texture":
            image = scenes.make_texture(rng, side)
        case _:
            image = scenes.make_point_sources(rng, side)
    if is_magnified and (kind != "photograph" or rng.random() < 0.6):  # lens blur
        image = smooth_image(image, rng.uniform(0.6, 1.8))
    if rng.random() < 0.3:
        image = image[..., rng.permutation(3)]
    return np.rot90(image, int(rng.integers(4)))


def _add_reference_artefacts(rng: Generator, clean: Floats32) -> Floats32:
    """Add the grain or JPEG error of a real reference image, which counts as signal."""
    kind = rng.choice(["grain", "camera", "jpeg"], p=[0.45, 0.35, 0.2])
    if kind == "grain":
        grain = _make_correlated_noise(rng, (*clean.shape[:2], 1), rng.uniform(0.2, 0.7))
        return clean + sample_log_uniform(rng, 0.9, 4.5) * grain
    if kind == "camera":
        clean = clean + rng.uniform(0.3, 0.9) * _make_camera_noise(rng, clean)
    if kind == "jpeg" or rng.random() < 0.7:
        clean = _compress_jpeg(rng, clean, int(rng.integers(70, 98)))
    return clean


def _add_noise(rng: Generator, clean: Floats32, kind: str) -> Floats32:
    match kind:
        case "white":
            sigma = sample_log_uniform(rng, *_sample_key(rng, _WHITE_SIGMA_RANGES))
            return clean + sigma * rng.standard_normal(clean.shape, np.float32)
        case "correlated":
            noise = _make_correlated_noise(rng, clean.shape, rng.uniform(0.4, 1.6))
            return clean + sample_log_uniform(rng, 4, 22) * noise
        case "poisson":
            gain = 255 / sample_log_uniform(rng, 3, 2000)
            counts = rng.poisson(clean.clip(0) / gain).astype(np.float32)
            if rng.random() < 0.4:  # read noise
                counts += rng.uniform(0, 2) * rng.standard_normal(clean.shape, np.float32)
            return np.asarray(gain * counts, np.float32)
        case "camera":
            return clean + _make_camera_noise(rng, clean)
        case _:
            return clean


def _make_correlated_noise(rng: Generator, shape: tuple[int, ...], length: float) -> Floats32:
    noise = smooth_image(rng.standard_normal(shape, np.float32), length)
    return np.asarray(noise / noise.std())


def _make_demosaiced_noise(rng: Generator, side: int) -> Floats32:
    """Return white noise on a Bayer array, after white balance and demosaicing."""
    bayer_channels = np.add.outer(np.arange(side) % 2, np.arange(side) % 2)
    masks = (bayer_channels[..., None] == np.arange(3)).astype(np.float32)
    white_balance = np.array([rng.uniform(1, 1.6), 1, rng.uniform(1, 1.8)], np.float32)
    mosaic = rng.standard_normal((side, side), np.float32) * white_balance[bayer_channels]
    green_kernel = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    bilinear_kernel = np.outer([1, 2, 1], [1, 2, 1]) / 4
    green = ndimage.convolve(mosaic * masks[..., 1], green_kernel, mode="mirror")
    # Interpolating colour differences (weight 1) correlates the channels; weight 0 is bilinear.
    guide = rng.choice([0, 0.6, 1, 1]).item() * green
    red, blue = (
        guide
        + ndimage.convolve((mosaic - guide) * masks[..., channel], bilinear_kernel, mode="mirror")
        for channel in (0, 2)
    )
    return np.dstack([red, green, blue])


def _make_camera_noise(rng: Generator, clean: Floats32) -> Floats32:
    """Return sensor noise after demosaicing, noise reduction, sharpening and a tone curve."""
    side = len(clean)
    if rng.random() < 0.7:
        noise = _make_demosaiced_noise(rng, side)
    else:
        noise = _make_correlated_noise(rng, (side, side, 3), rng.uniform(0.4, 1))
    planes: Floats32 = np.asarray(noise @ _OPPONENT_BASIS.T, np.float32)
    luminance = planes[..., :1]
    residual_fraction = sample_log_uniform(rng, 0.05, 1)
    smoothed = smooth_image(luminance, rng.uniform(0.5, 1.5))
    luminance = np.asarray(smoothed + residual_fraction * (luminance - smoothed), np.float32)
    if rng.random() < 0.4:  # unsharp masking
        luminance -= rng.uniform(0.2, 0.7) * smooth_image(luminance, rng.uniform(1, 2))
    luminance /= luminance.std()
    if rng.random() < 0.6:  # noise reduction leaves the lowest frequencies
        low_frequencies = smooth_image(planes[..., :1], rng.uniform(1.5, 3))
        luminance += rng.uniform(0, 0.5) / low_frequencies.std() * low_frequencies
    if rng.random() < 0.3:  # nonlinear noise reduction leaves heavy tails
        luminance *= np.abs(luminance) ** rng.uniform(0, 0.5)
    noise = luminance
    if clean.shape[2] == 3:
        chrominance = smooth_image(planes[..., 1:], sample_log_uniform(rng, 0.5, 3.5))
        chrominance += sample_log_uniform(rng, 0.01, 0.3) * planes[..., 1:]
        chrominance *= sample_log_uniform(rng, 0.25, 1.2) / chrominance.std()
        noise = np.dstack([luminance, chrominance]) @ _OPPONENT_BASIS
    level = clean if rng.random() < 0.5 else clean.mean(axis=2, keepdims=True)
    # Gamma encoding amplifies noise in the shadows, and the tone curve compresses both extremes.
    profile = np.exp(rng.normal([-0.2, 0.15, 0, -0.25, -0.6], 0.22) * rng.uniform(0, 1.6))
    noise = noise * np.interp(level, [0, 45, 110, 180, 255], profile).astype(np.float32)
    if rng.random() < 0.4:  # noise reduction is weaker near edges
        gradient_magnitude = smooth_image(np.hypot(*np.gradient(clean.mean(axis=2))), 1.5)[
            ..., None
        ]
        noise *= 1 + rng.uniform(0, 1) * gradient_magnitude / (gradient_magnitude + 4)
    return np.asarray(noise * (sample_log_uniform(rng, 1.5, 14) / noise.std()), np.float32)


def _compress_jpeg(rng: Generator, image: Floats32, quality: int) -> Floats32:
    file = io.BytesIO()
    pixels = image.round().clip(0, 255).astype(np.uint8).squeeze()
    subsampling = int(rng.choice([0, 1, 2, 2]))
    Image.fromarray(pixels).save(file, "JPEG", quality=quality, subsampling=subsampling)
    return np.asarray(Image.open(file), np.float32).reshape(image.shape)
