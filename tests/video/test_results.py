import numpy as np
import pytest
from scipy import ndimage
from skimage import data, draw

from sparsekit import datasets, video
from sparsekit.video._results.detections import extract_detections
from tests.video.test_shots import A, B, C, make_dissolve
from tools.camera_effects import add_vibration

SCENE = data.coffee()[::4, ::4]
RED, BLUE = (250, 30, 160), (20, 90, 240)


def render_objects(*objects, n_frames):
    """Render each object, given as (colour, top row, left column per frame), from frame 30 on."""
    frames = SCENE + np.random.default_rng(0).normal(0, 2, (n_frames, *SCENE.shape))
    for colour, top, left_columns in objects:
        for frame, left in zip(frames[30:], left_columns, strict=False):
            frame[top : top + 16, max(left, 0) : max(left + 16, 0)] = colour
    return frames.clip(0, 255).astype(np.uint8)


def test_track_objects_reports_box_frames_and_times():
    frames = render_objects((BLUE, 40, range(-14, 150, 2)), n_frames=125)
    boxes = video.track_objects(frames, frame_rate=10)
    box_at_frame_70 = boxes.set_index("frame").loc[70]
    np.testing.assert_allclose(
        box_at_frame_70[["left", "top", "right", "bottom"]], [66, 40, 82, 56], atol=1
    )
    [row] = video.object_table(boxes).itertuples()
    np.testing.assert_allclose([row.first_frame, row.last_frame], [30, 111], atol=3)
    assert (row.start_time, row.end_time) == (row.first_frame / 10, row.last_frame / 10)
    assert row.dx > 130 > 3 > abs(row.dy)


@pytest.mark.parametrize("other_colour", [RED, BLUE])
def test_track_objects_keeps_identities_through_occlusion(other_colour):
    objects = (BLUE, 40, range(-14, 150, 2)), (other_colour, 44, range(148, -16, -2))
    table = video.object_table(video.track_objects(render_objects(*objects, n_frames=125)))
    assert sorted(np.round(table["dx"] / 140)) == [-1, 1]


@pytest.mark.parametrize("n_stationary_frames", [20, 150])
def test_track_objects_reidentifies_stopped_object(n_stationary_frames):
    left_columns = [*range(-14, 60, 2), *[60] * n_stationary_frames, *range(60, 150, 2)]
    table = video.object_table(
        video.track_objects(
            render_objects((BLUE, 40, left_columns), n_frames=n_stationary_frames + 120)
        )
    )
    assert len(table) == 1
    assert table["dx"][0] > 130


@pytest.mark.parametrize("frames", [SCENE[None], render_objects(n_frames=60)])
def test_track_objects_returns_empty_table_for_empty_scene(frames, tmp_path):
    boxes = video.track_objects(frames)
    assert len(boxes) == len(video.object_table(boxes)) == 0
    assert video.write_boxes(frames, boxes, tmp_path / "boxes.mp4").exists()


@pytest.mark.slow
def test_track_objects_counts_generated_crossings():
    scenes = (datasets.make_crossing(8, random_state=seed)[0] for seed in (71, 72))
    assert abs(sum(video.track_objects(frames)["object"].nunique() for frames in scenes) - 16) <= 1


@pytest.mark.parametrize("is_portrait", [False, True])
def test_track_objects_does_not_resume_stopped_track_on_ghost(is_portrait):
    frames, _ = datasets.make_crossing(3, shape=(60, 80), random_state=0)
    boxes = video.track_objects(frames.swapaxes(1, 2) if is_portrait else frames)
    assert boxes["object"].nunique() == 3


@pytest.mark.parametrize(("row_gap", "expected_count"), [(3, 1), (24, 2)])
def test_track_objects_merges_only_adjacent_fragments(row_gap, expected_count):
    left_columns = range(-14, 150, 2)
    frames = render_objects(
        (BLUE, 20, left_columns), (RED, 36 + row_gap, left_columns), n_frames=125
    )
    table = video.object_table(video.track_objects(frames))
    assert len(table) == expected_count
    assert (table["top"].min(), table["bottom"].max()) == pytest.approx((20, 52 + row_gap), abs=1)


def test_track_objects_confidence_grows_with_track_length():
    objects = (BLUE, 10, range(-14, 150, 2)), (RED, 60, range(40, 64, 3))
    table = video.object_table(video.track_objects(render_objects(*objects, n_frames=125)))
    short_track_confidence, long_track_confidence = table.sort_values("last_frame")["confidence"]
    assert 0 < short_track_confidence < 0.5 < 0.8 < long_track_confidence <= 1


def test_extract_detections_discards_displaced_edge_and_ghost():
    background = np.full((60, 90, 1), 100.0)
    background[10:50, 20] = background[20:36, 40:56] = 200
    frame = np.full_like(background, 100)
    frame[10:50, 21] = frame[20:36, 65:81] = 200
    mask = (frame != background)[..., 0]
    detections = extract_detections(mask, frame, background.reshape(-1, 1).__getitem__)
    assert detections.boxes.tolist() == [[65, 20, 81, 36]]


def test_track_objects_ignores_edges_under_non_rigid_vibration():
    background = np.full((120, 240), 90.0)
    for column in range(30, 200, 30):
        rows, columns, coverage = draw.line_aa(55, column, 15, column + 35)
        background[rows, columns] += 150 * coverage
    background = ndimage.gaussian_filter(background, 0.6)
    rows, columns = np.indices(background.shape)
    rng = np.random.default_rng(0)
    frames = []
    for index in range(90):
        displacement = 1.5 * np.sin(index / 3 + rows / 12 + columns / 25) * (index > 20)
        frame = ndimage.map_coordinates(
            background, [rows, columns + displacement], order=1, mode="nearest"
        )
        if index >= 50:
            frame[85:105, 5 * (index - 50) : 5 * (index - 44)] = 220
        frames.append(frame + rng.normal(0, 0.5, frame.shape))
    boxes = video.track_objects(frames)
    assert boxes["object"].nunique() == 1
    assert boxes["top"].min() > 80


@pytest.mark.slow
@pytest.mark.parametrize("amplitude", [1, 3])
def test_track_objects_counts_crossings_under_vibration(amplitude):
    frames, labels = datasets.make_crossing(4, random_state=73)
    frames, _ = add_vibration((frames, labels > 0), amplitude, seed=74)
    assert video.track_objects(frames)["object"].nunique() == 4


@pytest.mark.parametrize("first_length", [40, 1015])
def test_shot_table_partitions_frames(first_length):
    frames = [A] * first_length + make_dissolve(A, B, 20) + [B] * 40 + [C] * 30
    shots = video.shot_table(iter(frames), frame_rate=10)
    expected_first_frames = [0, first_length + 10, first_length + 60]
    np.testing.assert_allclose(shots["first_frame"], expected_first_frames, atol=2)
    assert list(shots["last_frame"] + 1) == [*shots["first_frame"][1:], len(frames)]
    np.testing.assert_allclose(shots["start_time"], shots["first_frame"] / 10)
    np.testing.assert_allclose(shots["end_time"], (shots["last_frame"] + 1) / 10)
    assert list(shots["opens_with"]) == ["start", "dissolve", "cut"]
    for key_frame_index, image in zip(shots["key_frame"], [A, B, C], strict=True):
        assert np.abs(frames[key_frame_index] - image).mean() < 2


def test_shot_table_has_one_row_for_single_frame():
    assert video.shot_table([A])[["first_frame", "last_frame", "key_frame"]].values.tolist() == [
        [0] * 3
    ]
