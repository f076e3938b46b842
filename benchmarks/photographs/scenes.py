"""Generated scenes for the deblurring benchmarks and tests, with intensities in [0, 1]."""

import string

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from sparsekit._shared.types import Floats


def render_page(seed: int, font_size: int, side: int = 280) -> Floats:
    """Render lines of random words, dark on light."""
    rng = np.random.default_rng(seed)
    page = Image.new("L", (side, side), 245)
    font = ImageFont.load_default(font_size)
    letters = list(string.ascii_lowercase)
    for top in range(2, side, round(1.4 * font_size)):
        words = ["".join(rng.choice(letters, length)) for length in rng.integers(2, 9, 20)]
        ImageDraw.Draw(page).text((4, top), " ".join(words), fill=20, font=font)
    return np.asarray(page) / 255


def render_drawing(seed: int, line_width: int, side: int = 280) -> Floats:
    """Render random lines and the outlines of rectangles and ellipses."""
    rng = np.random.default_rng(seed)
    drawing = Image.new("L", (side, side), 255)
    canvas = ImageDraw.Draw(drawing)
    for _ in range(8):
        canvas.line(rng.integers(0, side, 4).tolist(), fill=0, width=line_width)
        for draw_outline in (canvas.rectangle, canvas.ellipse):
            box = np.sort(rng.integers(0, side, (2, 2)), axis=0).ravel().tolist()
            draw_outline(box, outline=0, width=line_width)
    return np.asarray(drawing) / 255


def render_star_field(seed: int, star_sigma: float, side: int = 280) -> Floats:
    """Render Gaussian spots with log-normal amplitudes."""
    rng = np.random.default_rng(seed)
    points = (rng.random((side, side)) < 0.003) * rng.lognormal(0, 0.7, (side, side))
    field = ndimage.gaussian_filter(points, star_sigma)
    return np.asarray(0.05 + 0.9 * field / field.max())


def render_volume(kind: str, seed: int, shape: tuple[int, int, int] = (40, 96, 96)) -> Floats:
    """Render "beads", "filaments", "membranes" or textured "nuclei" on a zero background."""
    rng = np.random.default_rng(seed)
    first_field, second_field = (
        ndimage.gaussian_filter(rng.normal(size=shape), 5, mode="wrap") for _ in "ab"
    )
    first_field /= first_field.std()
    second_field /= second_field.std()
    texture = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    volume = {
        "beads": ndimage.gaussian_filter(1.0 * (rng.random(shape) < 4e-4), 1),
        "filaments": np.exp(-((first_field - 1) ** 2 + second_field**2) / 0.04),
        "membranes": np.exp(-((first_field - 1) ** 2) / 0.04),
        "nuclei": (first_field > 1) * np.exp(0.2 * texture / texture.std()),
    }[kind]
    return np.asarray(volume / volume.max())
