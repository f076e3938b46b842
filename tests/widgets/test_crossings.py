import numpy as np
import pandas as pd
import pytest

from sparsekit_widgets import CrossingExplorer
from tests.video.test_results import BLUE, RED, render_objects
from tests.widgets.explorers import run_generated_code

VERTICAL_STROKE = [1, 6, 400, 0, 430, 500, 400, 1000]


@pytest.fixture
def explorer():
    objects = (BLUE, 20, range(-14, 150, 2)), (RED, 60, range(148, -16, -2))
    return CrossingExplorer(render_objects(*objects, n_frames=125))


def test_crossing_explorer_counts_and_saves_crossings_of_drawn_line(explorer):
    assert explorer.readout.startswith("Draw a line")
    explorer.set(strokes=[VERTICAL_STROKE])
    assert explorer.readout.endswith("1 in direction 1 and 1 in direction -1.")
    np.testing.assert_allclose(np.ravel(explorer.markers[1].get_data()), [59.5, 27.5], atol=1)
    run_generated_code(explorer)
    [path] = explorer.save()
    assert list(pd.read_csv(path)["direction"]) == [1, -1]


def test_crossing_explorer_ignores_click_and_tracks_below_min_confidence(explorer):
    explorer.set(strokes=[[1, 6, 9, 9, 9, 9], [1, 6, 400, 0, 400, 500]])
    assert explorer.result.crossing_count == 1
    assert explorer.set(min_confidence=1.0).result.crossing_count == 0
