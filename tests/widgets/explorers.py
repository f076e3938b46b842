"""Helpers for the tests that apply to every widget."""

import ipywidgets as ipw
import numpy as np

import sparsekit_widgets
from sparsekit_widgets.pipeline import get_fields

NAMES = [name for name in sparsekit_widgets.__all__ if name.endswith("Explorer")]
NAMES.remove("Explorer")


def get_extreme_values(control):
    if isinstance(control, ipw.FloatLogSlider):
        return [control.base**control.min, control.base**control.max]
    if isinstance(control, ipw.IntSlider | ipw.FloatSlider):
        return [control.min, control.max]
    if isinstance(control, ipw.Dropdown):
        return [option[1] if isinstance(option, tuple) else option for option in control.options]
    return [not control.value] if isinstance(control, ipw.Checkbox) else []


def run_generated_code(explorer):
    """Run the generated code in an empty namespace, and compare it with the widget's values."""
    namespace = {}
    exec(explorer.get_code(), namespace)
    assert namespace.keys() == {"__builtins__", "widget_code", "on_screen"}
    actual = namespace["on_screen"]
    expected = {name: call.value for name, call in explorer.pipeline.calls.items()}
    assert sum(_compare_numbers(actual[name], value, name) for name, value in expected.items())
    return actual


_NUMERIC = float | np.number | np.ndarray


def _compare_numbers(actual, expected, path):
    """Assert that all arrays and floats are equal, except timings, and return their count."""
    if isinstance(expected, _NUMERIC):
        np.testing.assert_array_equal(actual, expected, err_msg=path)
        return 1
    if get_fields(expected):
        actual, expected = get_fields(actual), get_fields(expected)
    elif isinstance(expected, list | tuple):
        actual, expected = dict(enumerate(actual)), dict(enumerate(expected))
    if not isinstance(expected, dict):
        return 0
    assert actual.keys() == expected.keys(), path
    keys = [key for key in expected if key != "seconds"]
    return sum(_compare_numbers(actual[key], expected[key], f"{path}.{key}") for key in keys)
