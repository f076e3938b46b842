import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, metrics, video
from sparsekit_widgets import BackgroundExplorer
from tests.widgets.explorers import run_generated_code


def test_background_explorer_dimming_raises_only_the_pca_error():
    frames, truth = datasets.make_scene(n_frames=60, shape=(60, 80), random_state=0)
    explorer = BackgroundExplorer(frames).set(light=0.4)
    np.testing.assert_allclose(explorer.frame.image, 0.4 * frames[-1].mean(axis=2))
    medians = {name: np.median(panel.image) for name, panel in explorer.residual_images.items()}
    assert medians["Incremental PCA"] > 5 * max(medians["Incremental NMF"], medians["Batch NMF"])
    illumination_gains, errors = explorer.error_lines["Incremental NMF"].get_data()
    np.testing.assert_allclose(errors / illumination_gains, errors[0] / illumination_gains[0])
    assert metrics.score_masks(truth[-1], explorer.mask.image).f_measure > 0.7
    assert "cannot dim its mean" in explorer.readout


def test_background_explorer_relights_the_selected_frame():
    explorer = BackgroundExplorer().set(frame=150, light=0.7)
    np.testing.assert_allclose(explorer.frame.image, 0.7 * explorer.frames[150].mean(axis=2))


def test_background_explorer_accepts_two_black_frames():
    assert BackgroundExplorer(np.zeros((2, 8, 8))).readout.startswith("PCA is off by 0")


@pytest.mark.slow
@pytest.mark.parametrize("index", [10, 120, 147])
def test_background_explorer_mask_equals_the_saved_mask(index):
    frames = datasets.make_crossing(3, shape=(60, 80), random_state=0)[0].swapaxes(1, 2)
    explorer = BackgroundExplorer(frames).set(frame=index)
    run_generated_code(explorer)
    masks_path, objects_path = explorer.save()
    saved_masks = list(video.read_frames(masks_path))
    assert len(saved_masks) == len(frames)
    np.testing.assert_array_equal(explorer.result.mask, saved_masks[index][..., 0] > 0)
    expected_objects = video.object_table(video.track_objects(frames))
    assert len(expected_objects) >= 3
    assert list(pd.read_csv(objects_path)["first_frame"]) == list(expected_objects["first_frame"])
    relit_mask = explorer.set(light=0.99).result.mask
    assert np.mean(relit_mask != (saved_masks[index][..., 0] > 0)) < 0.005
