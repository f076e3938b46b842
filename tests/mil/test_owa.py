import math

import numpy as np
import pytest

from sparsekit import mil

VECTOR = [0.5, 0.9, 0.1, 0.6]
EXPECTED_OWA = [0.9, 0.8431, 0.6671, 0.525, 0.3687, 0.1226, 0.1]
EXPECTED_ORNESS = [1, 0.909, 0.667, 0.5, 0.333, 0.091, 0]


def test_owa_and_orness_match_published_values():
    assert [mil.owa(VECTOR, name) for name in mil.QUANTIFIERS] == pytest.approx(
        EXPECTED_OWA, abs=6e-5
    )
    assert [mil.orness(name) for name in mil.QUANTIFIERS] == pytest.approx(
        EXPECTED_ORNESS, abs=5e-4
    )
    assert mil.noisy_or(VECTOR) == pytest.approx(0.982)
    assert mil.orness(mil.owa_weights(4, 0.1)) == pytest.approx(0.925, abs=5e-4)


def test_owa_weights_are_exact_for_max_and_min():
    assert (
        mil.owa_weights(3, 0).tolist() == mil.owa_weights(3, "At_least_one").tolist() == [1, 0, 0]
    )
    assert mil.owa_weights(3, math.inf).tolist() == mil.owa_weights(3, "min").tolist() == [0, 0, 1]


def test_owa_matches_numpy_sort_for_all_bag_sizes():
    rng = np.random.default_rng(0)
    bags = [rng.integers(-20, 20, (35, n)) / 7 for n in [*range(1, 132), 1044]]
    expected = [np.sort(rows)[:, ::-1] @ mil.owa_weights(rows.shape[1], 0.3) for rows in bags]
    np.testing.assert_allclose([mil.owa(rows, 0.3) for rows in bags], expected, atol=1e-13)
    ragged = mil.owa([rows[0] for rows in bags], 0.3)
    np.testing.assert_allclose(ragged, np.array(expected)[:, 0], atol=1e-13)


def test_owa_preserves_shape_and_rejects_nan_in_last_chunk():
    values = np.random.default_rng(0).random((3, 9000, 5))
    np.testing.assert_allclose(mil.owa(values, "half"), values.mean(axis=-1))
    values[-1, -1, -1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        mil.owa(values, "half")


def test_noisy_or_is_accurate_for_extreme_probabilities():
    assert mil.noisy_or(np.full(1000, 1e-20)) == pytest.approx(1e-17, rel=1e-12, abs=0)
    assert mil.noisy_or([[1, 0.2], [0], [0.5, 0.5]]).tolist() == [1, 0, 0.75]
