"""Upload and Save in the video widgets, in JupyterLab."""

import numpy as np
import pandas as pd
import pytest
from skimage import data

from sparsekit import datasets, metrics, video
from tests import browser
from tests.io.video_files import encode_video

pytestmark = pytest.mark.browser


def test_factorization_explorer_saves_the_clusters_of_a_panning_clip(lab, tmp_path):
    scene = data.coffee()
    frames = [scene[100:220, left : left + 160] for left in range(0, 440, 2)]
    widget = lab.show_widget("FactorizationExplorer()")
    lab.upload(widget, encode_video(tmp_path / "pan.mp4", frames))
    saved = pd.read_csv(lab.save(widget)["pan-frames.csv"])
    assert 20 < len(saved) < len(frames)  # the first frame's corners leave the view
    assert list(saved["cluster"]) == lab.evaluate("explorer.labels.image[1]")
    assert f"the first {len(saved)} frames" in widget.inner_text()


def test_background_explorer_saves_masks_and_objects_of_a_portrait_clip(lab, tmp_path):
    frames = datasets.make_crossing(3, shape=(180, 320), random_state=0)[0].swapaxes(1, 2).copy()
    widget = lab.show_widget("BackgroundExplorer()")
    path = encode_video(tmp_path / "portrait.mp4", frames)
    lab.upload(widget, path)
    files = lab.save(widget)
    expected_objects = video.object_table(video.track_objects(path))
    saved_objects = pd.read_csv(files["portrait-objects.csv"])
    assert len(saved_objects) >= 3
    assert list(saved_objects["first_frame"]) == list(expected_objects["first_frame"])
    masks = np.array(list(video.read_frames(files["portrait-masks.mkv"], size=160)))[..., 0] > 127
    index = int(masks[:200].sum(axis=(1, 2)).argmax())  # the preview has 200 frames
    previous_image = browser.get_displayed_image(widget)
    browser.set_slider(widget, "frame", index)
    while browser.get_displayed_image(widget) == previous_image:
        lab.page.wait_for_timeout(50)
    preview = lab.evaluate("explorer.result.mask")
    assert metrics.score_masks(masks[index], preview).f_measure > 0.98
