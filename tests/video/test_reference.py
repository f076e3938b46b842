"""Comparison of the optimized implementations with the reference implementations."""

import numpy as np

from sparsekit import datasets, video
from sparsekit.video import reference


def test_plain_background_matches_reference():
    frames, _ = datasets.make_scene("still", n_frames=90, random_state=0)
    frames = frames[:, ::4, ::4]
    *_, expected_background = reference.inmf_backgrounds(frames, 1, eta=0.1)
    model = video.BackgroundModel(1, method="plain", forgetting=0.1)
    for frame in frames:
        model.apply(frame)
    # The library computes the code before the component update; the paper computes it after.
    np.testing.assert_allclose(model.background_, expected_background, rtol=0.005)


def test_detect_shots_matches_reference_on_cuts():
    shots = [datasets.make_scene("still", n_frames=30, random_state=s)[0] for s in range(3)]
    frames = np.concatenate(shots)
    assert reference.inmf_scene_changes(frames, 1, eta=0.1, threshold=8).tolist() == [30, 60]
    assert [cut.start for cut in video.detect_shots(frames)] == [30, 60]
