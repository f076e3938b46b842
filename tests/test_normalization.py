import numpy as np
import pytest

from sparsekit._shared.normalization import floor_to_power_of_two, normalize_rows


def test_normalize_rows_scales_last_axis_and_keeps_zero_rows():
    rows = np.array([[[3.0, -4.0], [0.0, 0.0]]])
    np.testing.assert_allclose(normalize_rows(rows), [[[0.6, -0.8], [0.0, 0.0]]])


@pytest.mark.parametrize(("value", "expected"), [(1.0, 1.0), (255.0, 128.0), (0.3, 0.25)])
def test_floor_to_power_of_two_rounds_down(value, expected):
    assert floor_to_power_of_two(value) == expected
