"""Invariants of every widget. The figure of each is tested in a separate module."""

import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import sparsekit_widgets
from tests.widgets.explorers import NAMES, get_extreme_values, run_generated_code


@pytest.fixture(scope="module", params=NAMES)
def explorer_and_defaults(request):
    explorer = getattr(sparsekit_widgets, request.param)()
    yield explorer, vars(explorer.settings)
    explorer.close()


@pytest.fixture
def explorer(explorer_and_defaults):
    explorer, defaults = explorer_and_defaults
    if vars(explorer.settings) != defaults or explorer.error:
        explorer.buttons["Reset"].click()
    return explorer


def assert_renders(explorer):
    assert explorer.error == ""
    assert explorer.readout
    assert "nan" not in explorer.readout.lower().replace("%", " ").replace(".", " ").split()
    assert np.asarray(Image.open(io.BytesIO(explorer.image.value))).std() > 10


@pytest.mark.slow
def test_every_control_renders_at_extreme_values(explorer, subtests):
    for name, control in explorer.controls.items():
        with subtests.test(name):
            initial_value = control.value
            for value in get_extreme_values(control):
                control.value = value
                assert_renders(explorer)
            explorer.controls.set_values({name: initial_value})
    explorer.set()


@pytest.mark.slow
def test_presets_apply_and_reset_restores_defaults(explorer, explorer_and_defaults):
    _, defaults = explorer_and_defaults
    for label, values in explorer.presets.items():
        explorer.buttons[label].click()
        assert_renders(explorer)
        actual = vars(explorer.settings)
        expected = defaults | dict(values)
        for settings in (actual, expected):
            settings.pop("strokes", None)  # test_drawing.py covers these
        assert actual == pytest.approx(expected)
    first_control = next(iter(explorer.controls.values()))
    first_control.value = max(
        get_extreme_values(first_control), key=lambda limit: abs(limit - first_control.value)
    )
    explorer.buttons["Reset"].click()
    assert_renders(explorer)
    assert vars(explorer.settings) == defaults


def test_axes_with_ticks_have_labels(explorer):
    for axes in explorer.canvas.figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            if axes.axison and axis.get_visible() and len(axis.get_ticklocs()):
                is_categorical = any(
                    label.get_text()[:1].isalpha() for label in axis.get_ticklabels()
                )
                assert axis.get_label_text() or is_categorical, axes.get_title()


@pytest.mark.slow
def test_generated_code_reproduces_displayed_result(explorer, capsys):
    for label in list(explorer.presets)[-1:]:
        explorer.buttons[label].click()
    explorer.code_button.value = True
    assert "<pre" in explorer.text.value
    assert not capsys.readouterr().out
    run_generated_code(explorer)
    assert capsys.readouterr().out
    explorer.code_button.value = False


@pytest.mark.slow
def test_save_writes_files_and_reports_their_names(explorer):
    if explorer.save_button not in explorer.toolbar.children:
        assert not explorer.accepts
        return
    explorer.save_button.click()
    assert explorer.error == ""
    saved_paths = list(Path("results").iterdir())
    assert saved_paths
    assert all(path.stat().st_size and path.name in explorer.text.value for path in saved_paths)


def test_mime_bundle_includes_static_image(explorer):
    assert explorer._repr_mimebundle_()["image/png"].startswith("iVBOR")


def test_invalid_upload_shows_error_and_keeps_previous_data(explorer):
    if not explorer.accepts:
        assert not explorer.frontend.accept
        return
    for content in (b"", b"not an image"):
        explorer.upload("<b>mine<b>.png", content)
        assert "<b>mine<b>.png" in explorer.error
        assert "<b>" not in explorer.text.value
    explorer.buttons["Reset"].click()
    assert_renders(explorer)
