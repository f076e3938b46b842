import numpy as np
import pytest

from sparsekit.video._background.tiled_model import TiledModel
from sparsekit.video._masks.boundary import extract_profiles, move_edges
from tools.fit_background_model.__main__ import INITIAL_HYPERPARAMETERS, search_coordinates

SHAPE = 50, 60


def make_mask(*regions):
    mask = np.zeros(SHAPE, bool)
    for region in regions:
        mask[region] = True
    return mask


def extract_random_profiles(mask, scale=1, offset=0):
    y, b, z = np.random.default_rng(0).random((3, 3, *SHAPE), np.float32)
    return extract_profiles(mask, scale * y + offset, scale * b + offset, z[0], 0.5)


def make_constant_network(gains):
    network = TiledModel.boundary_network
    return network._replace(
        output_weights=0 * network.output_weights, output_biases=np.float32(gains)
    )


@pytest.mark.parametrize(
    ("gains", "expected_regions"),
    [
        ([-1, -1, -1, -1, -1], [np.s_[10:30, 20:50]]),
        ([-1, 1, 1, -1, -1], [np.s_[12:28, 22:48]]),
        ([1, -1, -1, 4, -1], [np.s_[13:27, 23:47]]),
        ([2, 1, -1, -1, -1], [np.s_[9:31, 20:50], np.s_[10:30, 19:51]]),
    ],
)
def test_move_edges_maximizes_total_gain(gains, expected_regions):
    mask = make_mask(np.s_[10:30, 20:50])
    move_edges(make_constant_network(gains), extract_random_profiles(mask), mask)
    np.testing.assert_array_equal(mask, make_mask(*expected_regions))


def test_move_edges_skips_thin_objects_and_image_border():
    thin_object = np.s_[:45, 5:20]
    mask = make_mask(thin_object, np.s_[30:, 40:])
    move_edges(make_constant_network([0, 1, 1, 1, 1]), extract_random_profiles(mask), mask)
    np.testing.assert_array_equal(mask, make_mask(thin_object, np.s_[34:, 44:]))


def test_extract_profiles_is_invariant_to_intensity_scale_and_offset():
    mask = make_mask(np.s_[1:30, 20:59])
    expected = extract_random_profiles(mask).features
    assert expected.shape[1] == 2 * (29 + 39)
    np.testing.assert_allclose(extract_random_profiles(mask, 0.1, 2).features, expected, atol=1e-4)


def test_search_coordinates_finds_maximum_within_coupling_limit():
    optimum = INITIAL_HYPERPARAMETERS._replace(threshold=20, noise_std=0.01, spatial_coupling=9)
    result = search_coordinates(
        lambda values, cutoff: -np.abs(np.log(np.divide(values, optimum))).sum(),
        INITIAL_HYPERPARAMETERS,
    )
    np.testing.assert_allclose(result, optimum._replace(spatial_coupling=4), rtol=0.23)
