"""Image upload, and export of the displayed result at full resolution."""

import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageCms
from skimage import data

import sparsekit_widgets as widgets
from sparsekit import datasets, mrf
from tests.widgets.explorers import run_generated_code

CLEAN = data.rocket()[150:214, :640].repeat(2, axis=1)[:, :700]
NOISY = np.uint8(np.clip(CLEAN + np.random.default_rng(0).normal(0, 9, CLEAN.shape), 0, 255))
STROKES = [[1, 10, 20, 500, 100, 500], [2, 10, 900, 300, 920, 700]]
SETTINGS = {
    "DeblurExplorer": {"kernel": "disc", "size": 3},
    "BlindDeblurExplorer": {},
    "BeliefPropagationExplorer": {"sweep": 5},
    "CutoutExplorer": {"strokes": STROKES},
    "DenoiseExplorer": {},
    "CameraNoiseExplorer": {},
    "SegmentationExplorer": {"step": 3},
    "RenormalizationExplorer": {},
    "InpaintingExplorer": {"strokes": STROKES},
}


def encode_image(pixels, image_format="png", mode="RGB"):
    Image.fromarray(pixels).convert(mode).save(buffer := io.BytesIO(), image_format)
    return buffer.getvalue()


def compute_rms(difference):
    return np.sqrt(np.mean(np.square(difference, dtype=float)))


@pytest.mark.slow
@pytest.mark.parametrize("name", SETTINGS)
def test_upload_is_not_degraded_and_is_saved_at_full_size(name):
    explorer = getattr(widgets, name)(np.zeros((48, 50)))
    assert explorer.set(**SETTINGS[name]).save()  # a blank image is valid input
    explorer.upload("it's\nmine.png", encode_image(NOISY))
    explorer.buttons["Reset"].click()
    explorer.set(**SETTINGS[name])
    assert explorer.error == ""
    assert "700×64" in explorer.note
    variables = run_generated_code(explorer)
    assert not variables.keys() & {"noisy", "blurred"}
    if not explorer.is_grayscale:
        assert_allclose(255 * variables["image"], NOISY[explorer.data.value.region], atol=1e-4)
    for path in explorer.save():
        saved = datasets.read_image(path)
        assert saved.shape[:2] == NOISY.shape[:2]
        assert saved.std() > 0


@pytest.mark.slow
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("width", [100, 300])
def test_denoise_saves_posterior_mean_of_displayed_settings(dtype, width):
    gain = {np.uint8: 1, np.uint16: 200, np.float32: 0.01}[dtype]
    image = (NOISY[:, :width, 1] * float(gain)).astype(dtype)
    explorer = widgets.DenoiseExplorer(image)
    region = explorer.data.value.region
    to_gray_levels = NOISY[:, :width, 1][region].max() / explorer.preview.max()
    previews = []
    for settings in ({"p": 0.5, "step": 15}, {"p": 2.0, "step": 4}):
        previews.append(to_gray_levels * explorer.set(**settings).mean_image.image)
        saved = datasets.read_image(*explorer.save())
        assert saved.dtype == (np.float64 if dtype is np.float32 else dtype)
        errors = [compute_rms(saved[region] / gain - preview) for preview in previews]
        assert errors[-1] < (0.5 if width == 100 else 1.5)
    assert errors[-1] < errors[0] / 2


def test_denoise_measures_noise_of_upload():
    explorer = widgets.DenoiseExplorer(NOISY[..., 0])
    assert explorer.result.sigma == pytest.approx(9, rel=0.15)
    assert "true" not in explorer.readout
    assert "the true σ is 20" in explorer.set(damage=True).readout


def test_camera_noise_saves_denoise_result_and_reports_difference_from_preview():
    explorer = widgets.CameraNoiseExplorer(NOISY).set(strength=2)
    saved = datasets.read_image(*explorer.save())
    assert_allclose(saved, mrf.denoise(NOISY, strength=2).clip(0, 255), atol=0.501)
    difference = mrf.denoise(NOISY, strength=2)[explorer.data.value.region] / 255
    difference -= explorer.restored_image.image
    assert f"differs by {255 * compute_rms(difference):.1f} grey levels" in explorer.text.value


@pytest.mark.slow
def test_camera_noise_preserves_uint16_array():
    image = NOISY[:, :80, 0] * np.uint16(16)
    explorer = widgets.CameraNoiseExplorer(image)
    assert_array_equal(run_generated_code(explorer)["original"], image)
    saved = datasets.read_image(*explorer.save())
    assert saved.dtype == np.uint16
    assert saved.mean() == pytest.approx(image.mean(), rel=0.01)


def test_prior_saves_histograms_of_cmyk_jpeg():
    explorer = widgets.PriorExplorer()
    explorer.upload("rocket.jpg", encode_image(data.rocket(), "jpeg", "CMYK"))
    run_generated_code(explorer)
    assert pd.read_csv(*explorer.save(), index_col=0).sum().tolist() == pytest.approx([1, 1])


def test_segmentation_saves_displayed_labels_and_their_colors():
    explorer = widgets.SegmentationExplorer(data.coffee()[:200]).set(n_labels=3)
    colors, labels = map(datasets.read_image, explorer.save())
    segmentation = explorer.result.segmentation
    assert np.mean(labels[::2, ::2] == segmentation.labels) > 0.93
    assert_allclose(colors, 255 * segmentation.means[labels], atol=0.501)


@pytest.mark.slow
@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda image: image, id="rgb"),
        pytest.param(lambda image: image[..., 0], id="gray"),
        pytest.param(lambda image: image * np.uint16(257), id="uint16"),
        pytest.param(lambda image: image / 255, id="float"),
        pytest.param(lambda image: np.dstack([image, 0 * image[..., 0] + 255]), id="rgba"),
    ],
)
def test_cutout_saves_displayed_outline_with_transparency(convert):
    image = convert(data.coffee())
    strokes = [[1, 16, 50, 900, 50, 60, 950, 60, 950, 900], [2, 16, 480, 150, 480, 620, 300, 760]]
    explorer = widgets.CutoutExplorer(image).set(strokes=strokes)
    cutout, labels = map(datasets.read_image, explorer.save())
    saved, displayed = labels[::2, ::2] == 2, explorer.result.labels == 2
    assert np.sum(saved & displayed) / np.sum(saved | displayed) > 0.97
    max_value = np.iinfo(cutout.dtype).max
    assert_array_equal(cutout[..., 3], max_value * (labels == 2))
    assert_allclose(
        cutout[labels == 2, 0] / max_value, data.coffee()[labels == 2, 0] / 255, atol=1e-4
    )


@pytest.mark.parametrize("name", ["CutoutExplorer", "SegmentationExplorer", "CameraNoiseExplorer"])
def test_saved_image_keeps_color_profile(name):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(NOISY).save("input.png", icc_profile=profile)
    path = getattr(widgets, name)("input.png").set(**SETTINGS[name]).save()[0]
    with Image.open(path) as saved:
        assert saved.info["icc_profile"] == profile


def test_inpainting_saves_with_displayed_random_mask():
    explorer = widgets.InpaintingExplorer(NOISY).set(missing=0.3, block=3)
    is_changed = (datasets.read_image(*explorer.save()) != NOISY).any(axis=2)
    assert np.mean(is_changed[::2, ::2] == explorer.result.mask) > 0.99
