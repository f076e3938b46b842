import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import data

from sparsekit import datasets, lp, metrics
from sparsekit.lp._deblurring.kernel_fit import fit_kernel, remove_scene_blur
from sparsekit.lp._deblurring.kernel_score import compute_likelihood_gains

KERNEL = datasets.make_shake_kernel(15, random_state=5)


def compute_kernel_similarity(estimated):
    max_correlation = signal.correlate(estimated, KERNEL).max()
    return max_correlation / (np.linalg.norm(estimated) * np.linalg.norm(KERNEL))


def render_page(font_size):
    page = Image.new("L", (260, 240), 250)
    font = ImageFont.load_default(font_size)
    for top in range(2, 240, 3 * font_size // 2):
        line = f"{top * 7919} quick brown foxes jump over {top} lazy dogs, five boxing wizards"
        ImageDraw.Draw(page).text((4 - top % 17, top), line, fill=15, font=font)
    return np.asarray(page, float)


def render_star_field():
    points = np.random.default_rng(0).random((240, 240)) < 0.003
    return 10 + 1500 * ndimage.gaussian_filter(1.0 * points, 1.3)


def test_fit_kernel_recovers_kernel_from_sharp_image():
    blurred, sharp = np.float32(datasets.blur_image(data.camera()[50:250, 150:350], KERNEL))
    kernel = np.full((15, 15), 1 / 225, np.float32)
    for _ in range(3):
        kernel = fit_kernel(sharp, blurred, kernel, 1e-3)
    assert np.abs(kernel - KERNEL).sum() < 0.15


@pytest.mark.slow
def test_estimate_kernel_psnr_is_close_to_known_kernel():
    blurred, sharp = datasets.blur_image(
        data.astronaut()[:300, :300], KERNEL, sigma=2, random_state=0
    )
    estimated = lp.estimate_kernel(blurred)
    assert estimated.min() >= 0
    assert estimated.sum() == pytest.approx(1)
    blurred_psnr, blind_psnr, known_kernel_psnr = (
        metrics.aligned_psnr(sharp, x, 255, subpixel=True)
        for x in (blurred, lp.deconvolve(blurred, estimated), lp.deconvolve(blurred, KERNEL))
    )
    assert blind_psnr > max(blurred_psnr + 7, known_kernel_psnr - 2)


def test_estimate_kernel_crops_large_image_to_textured_region():
    scene = np.tile(np.linspace(100, 200, 1200), (900, 1))
    scene[550:850, 800:1100] = data.camera()[50:350, 100:400]
    blurred, _ = datasets.blur_image(scene, KERNEL, sigma=1, random_state=0)
    assert compute_kernel_similarity(lp.estimate_kernel(blurred, size=25)) > 0.9


@pytest.mark.parametrize("image", [data.camera()[:256, 100:356], data.coffee()[:256, 100:356]])
def test_estimate_kernel_returns_delta_for_sharp_image(image):
    assert lp.estimate_kernel(image).max() == 1


@pytest.mark.parametrize(
    "image",
    [
        data.brick()[:300, :300],
        data.gravel()[:200, :200],
        data.text(),
        data.checkerboard(),
        render_page(11),
        render_star_field(),
    ],
    ids=["brick", "gravel", "handwriting", "checkerboard", "page", "star field"],
)
def test_estimate_kernel_returns_delta_for_sharp_texture_or_text(image):
    noisy = np.random.default_rng(0).normal(image, 2)
    assert lp.estimate_kernel(noisy).max() == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("image", "min_gain"),
    [(data.page(), 4), (render_page(12), 0), (render_page(26), 0), (data.brick()[:280, :280], 0)],
    ids=["scan", "small font", "large font", "brick"],
)
def test_blind_deconvolution_does_not_degrade_blurred_text_or_texture(image, min_gain):
    kernel = datasets.make_shake_kernel(13, random_state=6)
    blurred, sharp = datasets.blur_image(image, kernel, sigma=1.5, random_state=0)
    restored = lp.deconvolve(blurred, lp.estimate_kernel(blurred), sigma=1.5)
    blurred_psnr, restored_psnr = (
        metrics.aligned_psnr(sharp, x, 255, subpixel=True) for x in (blurred, restored)
    )
    assert restored_psnr > blurred_psnr + min_gain - 0.05


def test_likelihood_gains_identify_orientation_of_kernel():
    blurred, _ = datasets.blur_image(
        data.camera()[50:300, 150:400], KERNEL, sigma=1, random_state=0
    )
    y = np.float32(blurred / 25)
    true_gains, flipped_gains = (
        compute_likelihood_gains(y, k) for k in (KERNEL, KERNEL[::-1, ::-1])
    )
    assert true_gains[0] > 0.01
    assert flipped_gains[0] == pytest.approx(
        true_gains[0], rel=0.2
    )  # both have the same power spectrum
    assert true_gains[1] > 0 > flipped_gains[1]
    assert compute_likelihood_gains(y, np.ones((1, 1))) == pytest.approx((0, 0), abs=1e-4)


def test_remove_scene_blur_narrows_only_blurred_kernel():
    thin_kernel = np.pad(KERNEL, 4)
    wide_kernel = ndimage.gaussian_filter(thin_kernel, 0.8)
    assert (
        np.abs(remove_scene_blur(wide_kernel) - thin_kernel).sum()
        < 0.6 * np.abs(wide_kernel - thin_kernel).sum()
    )
    assert remove_scene_blur(thin_kernel) == pytest.approx(thin_kernel, abs=1e-6)


@pytest.mark.slow
@pytest.mark.research_data
def test_estimate_kernel_regression_on_levin_images():
    psnr_losses = [
        metrics.aligned_psnr(sharp, lp.deconvolve(y, kernel), 255, subpixel=True)
        - metrics.aligned_psnr(sharp, lp.deconvolve(y, lp.estimate_kernel(y)), 255, subpixel=True)
        for y, kernel, sharp in datasets.fetch_levin_photographs()[1::7]
    ]
    assert np.mean(psnr_losses) < 1.5


@pytest.mark.parametrize(("size", "axis"), [((1, 13), 0), ((9, 1), 1)])
def test_estimate_kernel_recovers_linear_motion_blur_length(size, axis):
    blurred = ndimage.uniform_filter(data.astronaut()[:256, 100:356, 1], size)
    profile = lp.estimate_kernel(blurred).sum(axis=axis)
    assert abs(np.count_nonzero(profile > 0.05) - max(size)) <= 1
