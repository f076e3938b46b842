"""Uploads, drawing, Save and saved notebooks, with the image widgets in JupyterLab."""

import base64
import io
import re

import nbformat
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from playwright.sync_api import expect
from skimage import data

from sparsekit import datasets, lp, mrf
from sparsekit_widgets.explorers.deblur import simulate_blur
from tests import browser
from tests.course.lessons import LESSONS

pytestmark = pytest.mark.browser
PIXEL_RATIO = 2

# Block the main thread past anywidget's 2 s initialization timeout, once for each module it loads.
BLOCK_PAGE_ON_WIDGET_LOAD = """() => {
    const createObjectURL = URL.createObjectURL;
    window.blockCount = 0;
    URL.createObjectURL = blob => {
        if (blob.type == "text/javascript") {
            for (const end = performance.now() + 2200; performance.now() < end; );
            if (++window.blockCount == 2) URL.createObjectURL = createObjectURL;
        }
        return createObjectURL(blob);
    };
}"""


def draw_stroke(widget, brush, *points):
    """Drag through ``points``, which are (x, y) fractions of the image."""
    if brush:
        browser.get_control(widget, "brush").locator("select").select_option(label=brush)
        widget.page.wait_for_timeout(500)  # the pad gets the brush through the kernel
    pad = widget.get_by_label("Draw strokes here")
    pad.scroll_into_view_if_needed()
    box, mouse = pad.bounding_box(), widget.page.mouse
    for index, (x, y) in enumerate(points):
        mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
        if index == 0:
            mouse.down()
    mouse.up()


def click_button(widget, name):
    widget.get_by_role("button", name=name, exact=True).click()


def test_segmentation_upload_save_and_generated_code(lab, tmp_path):
    large_path, oversized_path = tmp_path / "large.tif", tmp_path / "oversized.tif"
    datasets.write_image(large_path, np.kron(data.camera()[::2, ::2], np.ones((5, 5))))
    assert large_path.stat().st_size > 11e6  # over the server's message limit
    with oversized_path.open("wb") as file:
        file.truncate(600_000_000)
    widget = lab.show_widget("SegmentationExplorer()")
    widget.locator("input[type=file]").set_input_files(oversized_path)
    expect(widget).to_contain_text("oversized.tif is over 500 MB")
    lab.upload(widget, large_path)
    assert (lab.directory / "uploads" / "large.tif").read_bytes() == large_path.read_bytes()

    files = lab.save(widget)
    labels = datasets.read_image(files["large-labels.png"])
    colors = datasets.read_image(files["large-segments.png"])
    assert labels.shape == (1280, 1280)
    assert len(np.unique(colors)) == len(np.unique(labels))
    assert np.ptp(colors) > 150
    expect(widget).to_contain_text("Step 25")
    expect(widget.locator("img")).to_have_js_property("naturalWidth", 1800)

    click_button(widget, "Show the code")
    component_count = re.search(r"(\d+) connected pieces", widget.inner_text())[1]
    lab.run_cell(widget.locator("pre").inner_text())
    output = lab.page.locator(".jp-OutputArea")
    expect(output).to_contain_text(f"component_count = {component_count}")


def test_saved_notebook_shows_latest_frame(lab):
    widget = lab.show_widget("ThresholdExplorer()")
    click_button(widget, "The tie")
    expect(widget).to_contain_text("A tie")
    expect(widget.locator("img")).to_have_js_property("naturalWidth", 1800)
    browser.execute_command(lab.page, "docmanager:save")
    image, text = nbformat.read(lab.directory / "test.ipynb", 4).cells[0].outputs
    assert image.data.keys() == {"text/plain", "image/jpeg"}
    assert re.match("A tie.*Run All Cells", text.text, re.DOTALL)
    saved = Image.open(io.BytesIO(base64.b64decode(image.data["image/jpeg"])))
    expected = lab.evaluate("__import__('numpy').asarray(explorer.canvas.render())[::4, ::4]")
    assert np.mean(np.abs(np.asarray(saved)[::4, ::4] - np.array(expected)) > 40) < 1e-3


def test_cutout_recovers_from_initialization_timeout_and_saves_displayed_outline(lab, tmp_path):
    path = tmp_path / "cat.png"
    image = np.asarray(Image.fromarray(data.chelsea()).resize((1500, 1000)))
    datasets.write_image(path, image)
    lab.page.evaluate(BLOCK_PAGE_ON_WIDGET_LOAD)
    with lab.page.expect_event("pageerror", lambda error: "Failed to initialize" in error.message):
        widget = lab.show_widget("CutoutExplorer()")
    assert lab.page.evaluate("blockCount") == 2
    lab.upload(widget, path)
    expect(widget).to_contain_text("Draw with two brushes")
    draw_stroke(widget, None, (0.3, 0.4), (0.7, 0.45))
    draw_stroke(widget, "background (blue)", (0.97, 0.1), (0.97, 0.9))
    expect(widget).to_contain_text("2 strokes mark")
    strokes = lab.evaluate("explorer.pad.value")
    assert strokes[0] == pytest.approx([2, 16, 300, 400, 300, 400, 700, 450], abs=5)
    pad = widget.get_by_label("Draw strokes here").bounding_box()
    figure = widget.locator("img").bounding_box()
    assert pad["width"] / pad["height"] == pytest.approx(1.5, abs=0.02)
    assert figure["x"] < pad["x"] < pad["x"] + pad["width"] < figure["x"] + figure["width"] / 2

    click_button(widget, "Colour alone")
    lab.wait_until("explorer.settings.coupling == 0")
    assert lab.evaluate("explorer.pad.value") == strokes
    click_button(widget, "Reset")
    expect(widget).to_contain_text("Draw with two brushes")
    click_button(widget, "Undo")
    expect(widget).to_contain_text("2 strokes mark")

    files = lab.save(widget)
    cutout = datasets.read_image(files["cat-cutout.png"])
    labels = datasets.read_image(files["cat-labels.png"])
    assert_array_equal(cutout[..., 3], 255 * (labels == 2))
    assert_array_equal(cutout[labels == 2, :3], image[labels == 2])
    displayed = np.array(lab.evaluate("explorer.result.labels")) == 2
    saved = labels[::4, ::4] == 2
    assert np.sum(saved & displayed) / np.sum(saved | displayed) > 0.98

    # The lesson's cell below the widget must use the upload too.
    (lesson,) = (path for path in LESSONS if path.name.startswith("05b"))
    source = next(c.source for c in nbformat.read(lesson, 4).cells if "cutter.original" in c.source)
    setup = "import numpy as np\nfrom sparsekit import datasets, mrf\ncutter = explorer"
    lab.run_cell(f"{setup}\n{source}")
    assert_array_equal(lab.evaluate("labels[::4, ::4]"), labels[::4, ::4])


def test_blind_deblur_save_waits_for_last_iteration(lab, tmp_path):
    path = tmp_path / "shaken.png"
    kernel = datasets.make_shake_kernel(15, random_state=5)
    blurred = simulate_blur(data.camera()[30:290, 100:400] / 255, kernel, 0.005)
    datasets.write_image(path, 255 * blurred, like=data.camera())
    widget = lab.show_widget("BlindDeblurExplorer()")
    lab.upload(widget, path)
    saved = datasets.read_image(lab.save(widget)["shaken-restored.png"])
    image = datasets.read_image(path)
    *_, final_step = lp.estimate_kernel_steps(image)
    assert final_step.n_iter > 40  # the slider's initial maximum
    expect(widget).to_contain_text(f"The kernel is that of round {final_step.n_iter}.")
    assert_allclose(saved, lp.deconvolve(image, final_step.kernel).clip(0, 255), atol=0.51)


def test_denoise_saves_result_of_displayed_settings(lab, tmp_path):
    path = tmp_path / "noisy.png"
    noise = np.random.default_rng(0).normal(0, 15, (100, 120))
    datasets.write_image(path, data.camera()[100:200, 200:320] + noise, like=data.camera())
    widget = lab.show_widget("DenoiseExplorer()")
    lab.upload(widget, path)
    browser.set_slider(widget, "exponent p", 2)
    browser.set_slider(widget, "EM step", 5)
    lab.wait_until("(explorer.settings.p, explorer.settings.step) == (2, 5)")
    saved = datasets.read_image(lab.save(widget)["noisy-restored.png"])
    expect(widget).to_contain_text("posterior mean for p = 2")
    assert_allclose(saved, 255 * np.array(lab.evaluate("explorer.mean_image.image")), atol=0.51)


def test_camera_noise_reports_jpeg_term_and_applies_strength(lab, tmp_path):
    path = tmp_path / "phone.jpg"
    Image.fromarray(data.camera()[:288, :288]).save(path, quality=50)
    widget = lab.show_widget("CameraNoiseExplorer()")
    lab.upload(widget, path)
    expect(widget).to_contain_text("with a JPEG error")
    browser.set_slider(widget, "strength", np.log10(2))
    lab.wait_until("explorer.settings.strength > 1.9")
    saved = datasets.read_image(lab.save(widget)["phone-restored.png"])
    strength = lab.evaluate("explorer.settings.strength")
    expected = mrf.denoise(datasets.read_image(path), strength=strength)
    assert_allclose(saved, expected.clip(0, 255), atol=0.51)


def test_inpainting_preset_keeps_strokes(lab):
    widget = lab.show_widget("InpaintingExplorer()")
    draw_stroke(widget, None, (0.2, 0.5), (0.2, 0.7))
    lab.wait_until("len(explorer.pad.value) == 1")
    click_button(widget, "Film")
    expect(widget).to_contain_text("From 5% of the pixels")
    assert lab.evaluate("len(explorer.pad.value)") == 1
