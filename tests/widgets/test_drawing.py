"""Tests of the widgets that accept brush strokes as input."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import sparsekit_widgets as widgets
from tests.widgets.explorers import run_generated_code

STROKE = [1, 100, 500, 500, 500, 500]


def test_cutout_updates_on_new_stroke_and_undo_reverts_it():
    explorer = widgets.CutoutExplorer()
    initial_labels = explorer.result.labels
    assert (initial_labels[100, 144], initial_labels[20, 280]) == (2, 1)
    explorer.pad.value = [*explorer.pad.value, [3, 16, 560, 700, 640, 740]]
    markers, labels = explorer.result.markers, explorer.result.labels
    assert markers[144, 180] == 3
    assert np.sum(labels == 3) > 2 * np.sum(markers == 3)
    run_generated_code(explorer)
    explorer.buttons["Undo"].click()
    assert_array_equal(explorer.result.labels, initial_labels)
    explorer.buttons["Undo"].click()
    assert len(explorer.pad.value) == 2


@pytest.mark.parametrize("name", ["CutoutExplorer", "InpaintingExplorer"])
def test_presets_keep_strokes_and_undo_reverts_clear_and_reset(name):
    explorer = getattr(widgets, name)(np.tri(40)).set(strokes=[STROKE])
    for label in ["Reset", *explorer.presets]:
        explorer.buttons[label].click()
        if label in ("Reset", "Clear"):
            assert explorer.pad.value == []
            explorer.buttons["Undo"].click()
        assert explorer.pad.value == [STROKE], label


def test_cutout_save_requires_two_brushes():
    with pytest.raises(ValueError, match="two brushes"):
        widgets.CutoutExplorer().set(strokes=[STROKE]).save()


def test_inpainting_mask_scales_with_image_shape():
    explorer = widgets.InpaintingExplorer().set(missing=0, strokes=[STROKE])
    assert explorer.result.mask.mean() == pytest.approx(np.pi / 400, rel=0.15)
    assert explorer.painted((900, 900)).mean() == pytest.approx(np.pi / 400, rel=0.05)


def test_inpainting_preserves_observed_pixels():
    explorer = widgets.InpaintingExplorer().set(missing=0.6)
    mask = explorer.result.mask
    assert mask.mean() == pytest.approx(0.6, abs=0.01)
    assert_array_equal(explorer.inpainted_image.image[~mask], explorer.preview[~mask])
    assert 0 < explorer.error_image.image[mask].mean() < 0.03
