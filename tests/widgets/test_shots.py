import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets, metrics, video
from sparsekit_widgets import ShotExplorer
from tests.io.video_files import encode_video
from tests.widgets.explorers import run_generated_code

FRAMES, TRUTH = datasets.make_edit(5, shape=(30, 40), random_state=1)


def test_shot_explorer_updates_bars_and_scores_on_threshold_change():
    explorer = ShotExplorer(FRAMES, TRUTH)
    np.testing.assert_allclose(
        explorer.errors.get_ydata(), np.minimum(video.reconstruction_errors(FRAMES), 0.3)
    )
    for threshold in (0.02, 0.5, 0.98):
        detections = video.detect_shots(FRAMES, threshold=threshold)
        score = metrics.score_transitions(TRUTH, detections)
        explorer.set(threshold=threshold, frame=7)
        midpoints = explorer.detection_bars.get_xdata().reshape(-1, 3)[:, :2].mean(axis=1)
        np.testing.assert_allclose(midpoints, [(t.start + t.end) / 2 for t in detections])
        np.testing.assert_allclose(
            explorer.operating_point.get_ydata(), [score.recall, score.precision]
        )
        assert len(explorer.false_positives.get_xdata()) == score.false_alarms
    np.testing.assert_array_equal(explorer.frame.image, FRAMES[7])


def test_shot_explorer_shows_only_counts_for_an_upload():
    explorer = ShotExplorer(FRAMES, TRUTH)
    explorer.upload("mine.mp4", datasets.clip_path("bunny").read_bytes())
    assert (explorer.error, explorer.readout) == ("", "Found 0 transitions.")
    assert len(explorer.curves) == 1


@pytest.mark.slow
@pytest.mark.parametrize("threshold", [0.02, 0.5])
def test_shot_explorer_saves_displayed_transitions(threshold, tmp_path):
    frames, truth = datasets.make_edit(6, shape=(180, 320), random_state=1)
    explorer = ShotExplorer(encode_video(tmp_path / "edit.mp4", frames)).set(threshold=threshold)
    transitions = run_generated_code(explorer)["transitions"]
    assert metrics.score_transitions(truth, transitions).recall == 1
    shots = pd.read_csv(*explorer.save())
    assert list(shots["first_frame"]) == [0, *((t.start + t.end + 1) // 2 for t in transitions)]
    assert shots["last_frame"].max() == len(frames) - 1
