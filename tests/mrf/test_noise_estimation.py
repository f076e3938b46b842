import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

from sparsekit import mrf


def render_text(font_size=12):
    image = Image.new("L", (280, 200), 255)
    font = ImageFont.load_default(font_size)
    for top in range(0, 200, font_size + 3):
        line = f"{top:03d} while queue: total += weights[queue.pop({7 * top})] * scale"
        ImageDraw.Draw(image).text((4, top), line, fill=20, font=font)
    return np.asarray(image, float)


def make_star_field():
    rng = np.random.default_rng(5)
    flux = (rng.random((160, 160)) < 0.02) * rng.exponential(300, (160, 160))
    return 10 + ndimage.gaussian_filter(flux, 0.9)


def add_noise(clean, sigma):
    return clean + np.random.default_rng(2).normal(0, sigma, clean.shape)


def compute_gain_db(noisy, clean):
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((mrf.denoise(noisy) - clean) ** 2))


SCENES = {
    "small text": lambda: render_text(9),
    "text": render_text,
    "light text on dark": lambda: 255 - render_text(15),
    "scan": data.page,
    "grass": lambda: data.grass()[:200, :200],
    "brick": lambda: data.brick()[:200, :200],
    "stars": make_star_field,
    "checkerboard": data.checkerboard,
}


@pytest.mark.parametrize("sigma", [1, 3])
@pytest.mark.parametrize("name", SCENES)
def test_denoise_psnr_loss_is_below_half_db_on_low_noise_image(name, sigma):
    clean = SCENES[name]().astype(float)
    assert compute_gain_db(add_noise(clean, sigma), clean) > -0.5


@pytest.mark.parametrize("sigma", [1, 3, 10])
def test_estimate_noise_excludes_text(sigma):
    assert mrf.estimate_noise(add_noise(render_text(), sigma)) == pytest.approx(sigma, rel=0.3)


def test_denoise_removes_correlated_noise_from_textured_photograph():
    clean = 0.8 * data.chelsea()[:256, 100:356] + 25
    noise = ndimage.gaussian_filter(add_noise(0 * clean, 1), 1, axes=(0, 1))
    assert compute_gain_db(clean + 8 * noise / noise.std(), clean) > 1


@pytest.mark.parametrize(("scale", "offset"), [(1 / 255, 0), (257, -3000), (1e-9, 1e-6)])
def test_measure_noise_is_equivariant_to_scale_and_offset(scale, offset):
    noisy = add_noise(data.astronaut()[:96, 150:246], 6)
    expected = mrf.measure_noise(noisy)
    actual = mrf.measure_noise(scale * noisy + offset)
    assert_allclose(actual.spectrum, scale * expected.spectrum, rtol=1e-4)
    assert_allclose(actual.gain, expected.gain, rtol=1e-4)
    assert_allclose(actual.brightness, scale * expected.brightness + offset, rtol=1e-4)


@pytest.mark.parametrize("shape", [(12, 12), (24, 40), (300, 300), (64, 64, 3)])
def test_estimate_noise_recovers_sigma_of_pure_noise(shape):
    assert mrf.estimate_noise(add_noise(np.zeros(shape), 7)) == pytest.approx(7, rel=0.25)


def test_measure_noise_reports_jpeg_error_only_after_compression():
    noisy = add_noise(data.camera()[:200, 100:300], 3)
    file = io.BytesIO()
    Image.fromarray(np.uint8(noisy.clip(0, 255))).save(file, "JPEG", quality=60)
    compressed = np.asarray(Image.open(file))
    assert mrf.measure_noise(noisy).jpeg[0] < 0.5
    assert mrf.measure_noise(compressed).jpeg[0] == pytest.approx(
        np.std(compressed - noisy), rel=0.5
    )


def test_measure_noise_is_equivariant_to_negation():
    counts = np.random.default_rng(0).poisson(data.camera()[:128, 128:256] / 4)
    expected = mrf.measure_noise(counts)
    actual = mrf.measure_noise(-counts)
    assert_allclose(actual.spectrum, expected.spectrum, rtol=1e-5)
    assert_allclose(actual.gain[:, ::-1], expected.gain, rtol=1e-5)
    assert_allclose(-actual.brightness[:, ::-1], expected.brightness, atol=1e-4)


def test_denoise_strength_overrides_preservation_of_texture():
    noisy = add_noise(data.gravel()[:128, :128], 2)
    sigma = 3 * mrf.estimate_noise(noisy)
    expected = np.std(noisy - mrf.denoise(noisy, sigma=sigma))
    assert np.std(noisy - mrf.denoise(noisy, strength=3)) > 0.6 * expected


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("width", "peak"), [(1.2, 30), (1.6, 15)])
def test_denoise_removes_photon_noise_from_spots_on_zero_background(width, peak, seed):
    rng = np.random.default_rng(seed)
    impulses = (rng.random((256, 256)) < 1e-3) * 2 * np.pi * width**2 * peak
    clean = ndimage.gaussian_filter(impulses, width)
    assert compute_gain_db(1.0 * rng.poisson(clean), clean) > 3
