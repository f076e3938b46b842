import numpy as np
import pytest

from sparsekit_widgets import ThresholdExplorer


def test_threshold_explorer_marks_global_and_local_minimum():
    explorer = ThresholdExplorer()
    explorer.buttons["The trap: p = 0.5, λ = 1, y = 1.3"].click()
    assert explorer.global_marker.get_xdata() == [0]
    assert explorer.local_marker.get_xdata() == pytest.approx([0.704149], abs=1e-6)
    assert explorer.readout.startswith("A trap")


@pytest.mark.parametrize(("p", "line"), [(0, "hard_line"), (1, "soft_line")])
def test_gst_line_equals_hard_or_soft_thresholding_at_limits_of_p(p, line):
    explorer = ThresholdExplorer().set(p=p)
    expected = getattr(explorer, line).get_ydata()
    np.testing.assert_array_equal(explorer.gst_line.get_ydata(), expected)


@pytest.mark.parametrize("y", [0, 1.2, 1.6, 3])
def test_global_marker_is_at_minimum_of_objective(y):
    explorer = ThresholdExplorer().set(y=y)
    expected = min(explorer.objective_line.get_ydata())
    assert explorer.global_marker.get_ydata()[0] == pytest.approx(expected, 1e-3)


def test_rescaled_objective_matches_its_tick_label():
    explorer = ThresholdExplorer().set(y=3, lam=0)
    (height,) = explorer.global_marker.get_ydata()
    assert height * float(explorer.top_tick.get_text()) == pytest.approx(-4.5)
    assert height >= -1
