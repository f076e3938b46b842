import numpy as np
import pandas as pd
import pytest

from sparsekit import video
from tests.video.test_results import BLUE, RED, render_objects

VERTICAL_LINE = [(50, 0), (50, 100)]


def make_boxes(x, y=40, object_id=0):
    table = pd.DataFrame({"object": object_id, "frame": range(len(x)), "left": x, "top": y})
    table[["left", "top"]] -= 10
    return table.assign(
        time=table["frame"] / 10, right=table["left"] + 20, bottom=table["top"] + 20
    )


@pytest.mark.parametrize(
    ("x", "expected"),
    [
        ([20, 40, 60, 80], [(2, 1)]),
        ([80, 60, 40], [(2, -1)]),
        ([20, 50, 50, 80], [(3, 1)]),
        ([20, 50, 20], []),
        ([20, 49, 52, 48, 51, 49, 53, 80], [(6, 1)]),
        ([20, 49, 52, 48, 20], []),
        ([20, 80, 20], [(1, 1), (2, -1)]),
        ([20, 52], [(1, 1)]),
        ([50], []),
    ],
)
def test_count_crossings_reports_frame_and_direction(x, expected):
    crossings = video.count_crossings(make_boxes(x), VERTICAL_LINE)
    assert list(zip(crossings["frame"], crossings["direction"], strict=True)) == expected
    np.testing.assert_allclose(crossings["time"], crossings["frame"] / 10)


def test_count_crossings_ignores_track_beyond_end_point():
    assert video.count_crossings(make_boxes([20, 80], y=101), VERTICAL_LINE).empty


def test_count_crossings_negates_direction_for_reversed_oblique_line():
    boxes = make_boxes([0, 100], y=[40, 60])
    for line, direction in [([(0, 0), (90, 90)], 1), ([(90, 90), (0, 0)], -1)]:
        [row] = video.count_crossings(boxes, line).itertuples()
        assert (row.direction, row.x, row.y) == (direction, 50, 50)


def test_count_crossings_sorts_shuffled_rows_by_frame():
    boxes = pd.concat([make_boxes([0, 20, 40, 80]), make_boxes([90, 30], object_id=7)])
    crossings = video.count_crossings(boxes.sample(frac=1, random_state=0), VERTICAL_LINE)
    assert crossings[["object", "frame"]].to_numpy().tolist() == [[7, 1], [0, 3]]


def test_count_crossings_counts_tracked_objects_in_both_directions():
    objects = (BLUE, 20, range(-14, 150, 2)), (RED, 60, range(148, -16, -2))
    boxes = video.track_objects(render_objects(*objects, n_frames=125))
    assert list(video.count_crossings(boxes, VERTICAL_LINE)["direction"]) == [1, -1]
