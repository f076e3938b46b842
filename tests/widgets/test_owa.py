import numpy as np
import pytest

from sparsekit_widgets import OWAExplorer


def test_owa_explorer_draws_weights_and_baselines():
    explorer = OWAExplorer([0.5, 0.9, 0.1, 0.6]).set(quantifier="many")
    assert explorer.settings.exponent == 2
    assert explorer.weight_bars.get_ydata()[1::3] == pytest.approx(np.array([1, 3, 5, 7]) / 16)
    assert list(explorer.probability_markers.get_ydata()) == [0.9, 0.6, 0.5, 0.1]
    assert explorer.owa_marker.get_ydata() == pytest.approx([0.36875])
    levels = {name: line.get_ydata()[0] for name, line in explorer.baseline_lines.items()}
    assert levels == pytest.approx({"max": 0.9, "mean": 0.525, "noisy-OR": 0.982})


@pytest.mark.parametrize(
    ("exponent", "name", "point"), [(0.01, "at least one", (1, 0.9)), (100, "all", (0, 0.1))]
)
def test_exponent_limits_give_max_and_min(exponent, name, point):
    explorer = OWAExplorer().set(exponent=exponent)
    assert explorer.settings.quantifier == name
    assert tuple(explorer.owa_marker.get_xydata()[0]) == point


def test_quantifier_name_is_kept_within_tolerance():
    explorer = OWAExplorer().set(quantifier="many").set(exponent=10**0.3)
    assert explorer.settings.quantifier == "many"
    assert explorer.owa_marker.get_ydata() == pytest.approx([0.36875])
    assert explorer.set(exponent=10**0.32).readout.startswith("γ = 2.09")


def test_noisy_or_exceeds_half_for_clutter_only_bag():
    explorer = OWAExplorer()
    explorer.buttons["Nothing but clutter"].click()
    assert len(explorer.probability_markers.get_ydata()) == 60
    assert "no instance does" in explorer.readout


def test_text_input_sets_bag_size_and_rejects_invalid_text():
    explorer = OWAExplorer()
    explorer.controls["probabilities"].value = "0.2 0.8; 0.1, 0.3, 1"
    assert list(explorer.probability_markers.get_ydata()) == [1, 0.8, 0.3, 0.2, 0.1]
    for invalid_text in ("", "9 2", "<b>nan"):
        explorer.controls["probabilities"].value = invalid_text
        assert "from 0 to 1" in explorer.error
        assert "<b>" not in explorer.text.value


def test_text_input_accepts_decimal_commas_and_reports_truncation():
    explorer = OWAExplorer()
    for text, values in {"0,1 0,1": [0.1, 0.1], "0,25; 1": [1, 0.25], "0,1,1": [1, 1, 0]}.items():
        explorer.controls["probabilities"].value = text
        assert list(explorer.probability_markers.get_ydata()) == values
    assert "excludes the last 2" in explorer.set(size=1).readout


def test_invalid_text_is_reported_while_code_is_displayed():
    explorer = OWAExplorer()
    explorer.code_button.value = True
    explorer.controls["probabilities"].value = "high"
    assert "probabilities must be" in explorer.text.value
    explorer.controls["probabilities"].value = "0.25"
    assert "aggregate_bag([0.25]" in explorer.text.value
