import io

import numpy as np
import pandas as pd
from PIL import Image

from sparsekit import datasets
from sparsekit_widgets import FactorizationExplorer
from tests.io.video_files import encode_video
from tests.widgets.explorers import run_generated_code


def test_factorization_explorer_is_invariant_to_camera_motion_but_not_to_drift():
    explorer = FactorizationExplorer()
    unperturbed = explorer.affinity.image
    assert explorer.errors == {"shapes": 0, "k-means": 0}
    truth, shape_labels, kmeans_labels = explorer.set(shake=1).labels.image
    np.testing.assert_allclose(explorer.affinity.image, unperturbed, atol=1e-9)
    assert (shape_labels == truth).all()
    assert (kmeans_labels != truth).mean() > 0.4
    assert min(explorer.set(shake=0, drift=0.03).errors.values()) > 0.2


def test_factorization_explorer_sorted_affinity_is_block_diagonal():
    blocks = FactorizationExplorer().sorted_affinity.image
    assert blocks[:40, :40].mean() > 5 * blocks[:40, 40:].mean()


def test_factorization_explorer_subsamples_the_timeline_and_saves_every_frame():
    explorer = FactorizationExplorer(*datasets.make_shape_tracks(2, n_frames=600, random_state=0))
    assert explorer.errors["shapes"] == 0
    assert "one frame in 3" in explorer.note
    run_generated_code(explorer)
    saved = pd.read_csv(*explorer.save())["cluster"]
    assert len(saved) == 600
    np.testing.assert_array_equal(saved[::3], explorer.labels.image[1])


def test_factorization_explorer_clusters_points():
    explorer = FactorizationExplorer().set(data="two bodies", by="point", count=2, rank=8)
    assert explorer.errors["shapes"] == 0 < explorer.errors["k-means"]
    assert explorer.labels.image.shape == (3, 120)


def test_factorization_explorer_keeps_an_upload_until_a_preset_selects_a_sample():
    frames = datasets.make_smiling_clip(24, random_state=0)[0]
    first, *rest = (Image.fromarray(np.uint8(255 * frame)) for frame in frames)
    first.save(file := io.BytesIO(), "gif", save_all=True, append_images=rest, duration=40)
    explorer = FactorizationExplorer()
    explorer.upload("me.gif", file.getvalue())
    run_generated_code(explorer.set(count=2, rank=4))
    assert explorer.labels.image[1].tolist() == [0] * 12 + [1] * 12
    assert pd.read_csv(*explorer.save())["cluster"].tolist() == [0] * 12 + [1] * 12
    explorer.buttons["Wild camera"].click()
    assert explorer.settings.data == "your tracks"
    explorer.buttons["Carphone"].click()
    assert "me.gif" not in explorer.text.value


def test_factorization_explorer_saves_points_in_full_size_coordinates(tmp_path):
    frame = np.zeros((480, 640, 3), np.uint8)
    frame[320:, 440:] = (
        np.random.default_rng(0).integers(0, 255, (16, 20, 1)).repeat(10, 0).repeat(10, 1)
    )
    frames = [np.roll(frame, -shift, axis=0) for shift in range(8)]
    explorer = FactorizationExplorer(encode_video(tmp_path / "corner.mp4", frames))
    points = pd.read_csv(*explorer.set(by="point").save())
    assert points["x"].between(430, 640).all()
    assert points["y"].between(300, 480).all()
