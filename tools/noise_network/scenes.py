"""Clean training images: photograph crops and generated content, as (H, W, 3) from 0 to 255."""

import math
import string
from functools import cache
from pathlib import Path

import matplotlib as mpl
import numpy as np
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from scipy import fft, ndimage, signal

from sparsekit import datasets
from sparsekit._shared.types import Floats32

_PAGE_SIDE = 288
_N_PAGES = 80
_N_KERNELS = 40
_FONT_NAMES = ("DejaVuSans", "DejaVuSansMono", "DejaVuSerif", "DejaVuSans-Bold", "cmr10", "cmtt10")


def sample_log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def smooth_image(image: Floats32, sigma: float) -> Floats32:
    return np.asarray(ndimage.gaussian_filter(image, sigma, axes=(0, 1), truncate=3))


def crop_photograph(rng: Generator, photograph: Image.Image, side: int, zoom: float) -> Floats32:
    """Return a random crop of ``photograph``, magnified by ``zoom``."""
    extent = min(round(side / zoom), *photograph.size)
    left, top = (int(rng.integers(length - extent + 1)) for length in photograph.size)
    crop = photograph.crop((left, top, left + extent, top + extent))
    # Resampling in floating point adds no rounding error to the clean image.
    channels = [x.convert("F").resize((side, side), Image.Resampling.LANCZOS) for x in crop.split()]
    return np.dstack([np.asarray(channel) for channel in channels])


@cache
def _render_page(seed: int) -> Floats32:
    """Return the alpha mask, from 0 to 1, of a page of random text."""
    rng = np.random.default_rng(seed)
    size = round(sample_log_uniform(rng, 8, 26))
    font_path = Path(mpl.get_data_path(), "fonts", "ttf", f"{rng.choice(_FONT_NAMES)}.ttf")
    page = Image.new("L", (_PAGE_SIDE, _PAGE_SIDE))
    draw = ImageDraw.Draw(page)
    draw.fontmode = "1" if rng.random() < 0.15 else "L"
    font = ImageFont.truetype(font_path, size)
    alphabet = list(3 * string.ascii_lowercase + string.digits + "ABEHMST()=.," + 16 * " ")
    min_length = rng.choice([0.1, 1, 1])
    for top in range(0, _PAGE_SIDE, round(size * rng.uniform(1, 1.7))):
        length = int(2.2 * _PAGE_SIDE / size * rng.uniform(min_length, 1))
        draw.text((0, top), "".join(rng.choice(alphabet, length)), fill=255, font=font)
    return np.asarray(np.asarray(page, np.float32) / 255, np.float32)


def make_text(rng: Generator, side: int, background: Floats32 | None = None) -> Floats32:
    """Return a screenshot or a scanned page."""
    top, left = rng.integers(_PAGE_SIDE - side + 1, size=2)
    text_alpha = _render_page(int(rng.integers(_N_PAGES)))[
        top : top + side, left : left + side, None
    ]
    if rng.random() < 0.3:
        text_alpha = smooth_image(text_alpha, rng.uniform(0.4, 1.2))
    tint = rng.choice([0, 10, 60])
    colours = np.array([[rng.uniform(0, 70)], [min(rng.uniform(180, 290), 255)]])
    colours = np.clip(colours + tint * rng.normal(size=(2, 3)), 0, 255)
    foreground, background_colour = colours[::-1] if rng.random() < 0.25 else colours
    if background is not None:
        background_colour = background
    elif rng.random() < 0.3:
        background_colour = background_colour * (
            1 - rng.uniform(0, 0.5) * np.linspace(0, 1, side)[:, None, None]
        )
    if rng.random() < 0.15:  # subpixel antialiasing
        text_alpha = np.dstack(
            [(2 * text_alpha + np.roll(text_alpha, shift, axis=1)) / 3 for shift in (-1, 0, 1)]
        )
    return np.asarray(background_colour + text_alpha * (foreground - background_colour), np.float32)


def make_drawing(rng: Generator, side: int) -> Floats32:
    """Return random lines, rectangles and ellipses; many of them form a dead-leaves texture."""
    oversampling = int(rng.integers(1, 3))
    extent = side * oversampling
    canvas = Image.new("RGB", (extent, extent), tuple(rng.integers(256, size=3).tolist()))
    draw = ImageDraw.Draw(canvas)
    n_shapes = round(sample_log_uniform(rng, 2, 1500))
    centres = rng.uniform(0, extent, (n_shapes, 2))
    radii = extent * n_shapes**-0.4 * rng.uniform(0.05, 0.8, (n_shapes, 2))
    boxes = np.hstack([centres - radii, centres + radii]).tolist()
    saturation = rng.choice([0.1, 0.4, 1])
    colours = saturation * rng.random((n_shapes, 3)) + (1 - saturation) * rng.random((n_shapes, 1))
    kinds = rng.choice(3, n_shapes, p=rng.dirichlet(np.full(3, 0.5)))
    for box, colour, kind in zip(boxes, (255 * colours).astype(int).tolist(), kinds, strict=True):
        (draw.line, draw.rectangle, draw.ellipse)[kind](box, fill=tuple(colour))
    return np.asarray(canvas.reduce(oversampling), np.float32)


def make_texture(rng: Generator, side: int) -> Floats32:
    """Return a non-Gaussian random field, or a periodic pattern, that covers the whole image."""
    rows, columns = np.meshgrid(fft.fftfreq(side), fft.rfftfreq(side), indexing="ij")
    angle = rng.uniform(0, np.pi)
    parallel_frequency = rows * np.cos(angle) + columns * np.sin(angle)
    perpendicular_frequency = columns * np.cos(angle) - rows * np.sin(angle)
    radius = np.hypot(parallel_frequency * sample_log_uniform(rng, 1, 4), perpendicular_frequency)
    amplitude = (radius + sample_log_uniform(rng, 0.01, 0.15)) ** -rng.uniform(1, 2.5)
    white_noise = rng.standard_normal((2, side, side), np.float32)
    fields = fft.irfft2(fft.rfft2(white_noise) * amplitude.astype(np.float32), (side, side))
    fields -= fields.mean(axis=(1, 2), keepdims=True)
    field, modulation = fields / fields.std(axis=(1, 2), keepdims=True)
    match rng.integers(5):
        case 0:
            field = np.abs(field) ** rng.uniform(0.5, 1.5)
        case 1:
            field = np.tanh(rng.uniform(1, 5) * (field + rng.normal(0, 0.5)))
        case 2:
            field = field * np.exp(rng.uniform(0.2, 0.7) * modulation)
        case 3:
            phase = np.tensordot(rng.uniform(-2, 2, (2, 2)), np.indices((side, side)), 1)
            field = np.sin(phase + rng.uniform(0, 1) * field).sum(axis=0)
        case _:
            field = np.maximum(field, modulation)
    field = (field - field.mean()) / field.std() * rng.choice([-1, 1]) * rng.uniform(15, 55)
    colour = rng.uniform(80, 170) + rng.normal(0, 15, 3)
    image = colour + field[..., None] * rng.normal(1, 0.12, 3)
    image += modulation[..., None] * rng.normal(0, 2, 3)
    return np.asarray(image.clip(0, 255), np.float32)


def make_point_sources(rng: Generator, side: int) -> Floats32:
    """Return a star field or a fluorescence image of spots."""
    n_sources = math.ceil(side**2 * sample_log_uniform(rng, 3e-4, 0.1))
    flux = 1 + rng.pareto(rng.choice([1, 1.5, 3, 30]), (n_sources, 1))
    image = np.zeros((side, side, 3), np.float32)
    colours = rng.uniform(rng.uniform(0.4, 1), 1, (n_sources, 3))
    image[*rng.integers(side, size=(2, n_sources))] = flux * colours
    image = smooth_image(image, sample_log_uniform(rng, 0.5, 3))
    background = 0 if rng.random() < 0.2 else sample_log_uniform(rng, 0.3, 40)
    image = background + image * (sample_log_uniform(rng, 150, 600) / image.max())
    return np.asarray(image.clip(0, 255), np.float32)


@cache
def _make_kernel(seed: int) -> Floats32:
    return datasets.make_shake_kernel(7 + 2 * (seed % 10), random_state=100 + seed).astype("f4")


def blur_scene(rng: Generator, image: Floats32) -> Floats32:
    """Apply Gaussian blur or camera shake."""
    if rng.random() < 0.3:
        return smooth_image(image, rng.uniform(0.7, 3))
    kernel = _make_kernel(int(rng.integers(_N_KERNELS)))
    margin = len(kernel) // 2
    padded = np.pad(image, [(margin, margin), (margin, margin), (0, 0)], "symmetric")
    return np.asarray(signal.fftconvolve(padded, kernel[..., None], "valid", axes=(0, 1)))
