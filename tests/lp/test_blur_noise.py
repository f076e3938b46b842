import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

from sparsekit import datasets, lp

KERNEL = datasets.make_shake_kernel(15, random_state=3)


def render_text(font_size):
    image = Image.new("L", (280, 200), 255)
    font = ImageFont.load_default(font_size)
    for top in range(0, 200, font_size + 3):
        line = f"{top:03d} while queue: total += weights[queue.pop({7 * top})] * scale"
        ImageDraw.Draw(image).text((4, top), line, fill=20, font=font)
    return np.asarray(image, float)


def blur_with_noise(clean, sigma):
    noise = np.random.default_rng(2).normal(0, sigma, clean.shape)
    return ndimage.convolve(clean.astype(float), KERNEL, axes=(0, 1)) + noise


@pytest.mark.parametrize("font_size", [9, 12, 16])
def test_deconvolve_restores_text_without_sigma(font_size):
    clean = render_text(font_size)
    blurred = blur_with_noise(clean, 1)
    default_error = np.std(lp.deconvolve(blurred, KERNEL) - clean)
    known_sigma_error = np.std(lp.deconvolve(blurred, KERNEL, sigma=1) - clean)
    assert 20 * np.log10(default_error / known_sigma_error) < 3


@pytest.mark.parametrize("sigma", [3, 10, 30])
def test_estimate_blur_noise_recovers_white_noise(sigma):
    blurred = blur_with_noise(data.camera()[100:300, 150:350], sigma)
    assert lp.estimate_blur_noise(blurred, KERNEL) == pytest.approx(sigma, rel=0.1)


def test_estimate_blur_noise_ignores_constant_borders():
    padded = np.pad(blur_with_noise(data.camera()[100:300, 150:350], 10), 80)
    assert lp.estimate_blur_noise(padded, KERNEL) == pytest.approx(10, rel=0.1)


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (257, -3000), (1e-9, 1e-6)])
def test_estimate_blur_noise_is_equivariant_to_scale_and_offset(scale, offset):
    blurred = blur_with_noise(data.astronaut()[:96, 150:246], 6)
    expected = scale * lp.estimate_blur_noise(blurred, KERNEL)
    actual = lp.estimate_blur_noise(scale * blurred + offset, KERNEL)
    assert actual == pytest.approx(expected, rel=1e-4, abs=0)
