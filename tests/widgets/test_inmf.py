import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, nmf
from sparsekit_widgets import INMFExplorer
from tests.widgets.explorers import run_generated_code

FRAMES = datasets.make_scene(n_frames=30, shape=(40, 50), random_state=0)[0]


def test_inmf_explorer_matches_incremental_nmf():
    explorer = INMFExplorer(FRAMES).set(frame=20, rank=3, forgetting=0.1)
    rows = FRAMES.mean(axis=3).reshape(30, -1)
    model = nmf.IncrementalNMF(3, forgetting=0.1).fit(rows[:21])
    reconstruction = (model.codes_[-1] @ model.components_).reshape(40, 50)
    np.testing.assert_allclose(explorer.frame.image.ravel(), rows[20])
    np.testing.assert_allclose(
        explorer.reconstruction.image, np.minimum(reconstruction, 255), atol=0.6
    )
    np.testing.assert_allclose(
        explorer.difference.image, abs(rows[20].reshape(40, 50) - reconstruction), atol=0.6
    )
    np.testing.assert_allclose(
        explorer.past_error_line.get_ydata()[1:], model.errors_[1:] / 2000**0.5, rtol=1e-3
    )
    assert np.isfinite(explorer.component_montage.image).sum() == 3 * 20 * 25


def test_inmf_explorer_uses_one_intensity_scale_for_all_frames():
    explorer = INMFExplorer([np.full((9, 9), 4000), np.full((9, 9), 1000)]).set(frame=1)
    assert explorer.frame.image.max() == pytest.approx(64)


def test_inmf_explorer_upload_replaces_the_video_and_notes_its_size():
    explorer = INMFExplorer(FRAMES)
    explorer.upload("mine.mp4", datasets.clip_path("bunny").read_bytes())
    assert explorer.error == ""
    assert explorer.note == "mine.mp4. All 132 frames, at 160×90. Kept as uploads/mine.mp4."
    assert explorer.frame.image.shape == (90, 160)
    assert explorer.controls["frame"].max == 131


def test_inmf_explorer_saves_displayed_errors_and_reconstruction():
    explorer = INMFExplorer(FRAMES).set(frame=20)
    run_generated_code(explorer)
    errors_path, image_path = explorer.save()
    np.testing.assert_allclose(pd.read_csv(errors_path).iloc[:, 1], explorer.result.rms_errors)
    expected = explorer.result.reconstructions[20].clip(0, 255)
    np.testing.assert_allclose(datasets.read_image(image_path), expected, atol=0.51)
    assert "differ" not in explorer.text.value


def test_inmf_explorer_save_reports_downsampled_preview():
    explorer = INMFExplorer(FRAMES[:5].repeat(5, axis=2))
    _, image_path = explorer.save()
    assert datasets.read_image(image_path).shape == (40, 250)
    assert "at full size" in explorer.text.value
