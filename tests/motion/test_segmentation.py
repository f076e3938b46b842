import numpy as np
import pytest
from scipy import fft

from sparsekit import motion
from sparsekit.metrics import clustering_error
from sparsekit.motion._segmentation.features import compute_features, estimate_noise_spectrum
from sparsekit.motion._segmentation.mixture import Mixture
from sparsekit.motion._segmentation.model_selection import compute_overlap
from sparsekit.motion._tracks import as_matrix


def make_smooth_scene(sizes, seed):
    """Return noisy tracks of rigid bodies under slowly changing cameras, and their labels."""
    rng = np.random.default_rng(seed)
    time = np.linspace(0, 1, 25)[:, None, None]
    bodies = [
        rng.uniform(-60, 60, (size, 3)) @ (np.eye(3, 2) + time * rng.normal(0, 0.15, (3, 2)))
        + rng.uniform(100, 400, 2)
        + time * rng.uniform(-30, 30, 2)
        for size in sizes
    ]
    tracks = np.hstack(bodies)
    return tracks + rng.normal(0, 0.5, tracks.shape), np.repeat(range(len(sizes)), sizes)


@pytest.mark.parametrize("sizes", [[10, 10], [10, 10, 10], [120, 10], [20]])
def test_cluster_points_estimates_count_of_small_bodies(sizes):
    scenes = [make_smooth_scene(sizes, seed) for seed in range(10)]
    errors = [clustering_error(truth, motion.cluster_points(tracks)) for tracks, truth in scenes]
    assert np.sum(np.less(errors, 0.05)) >= 8


def test_cluster_points_returns_requested_count_of_undersized_bodies():
    tracks, _ = make_smooth_scene([4, 4, 4], 0)
    assert motion.cluster_points(tracks, 3).max() == 2


@pytest.mark.parametrize(("has_drift", "low", "high"), [(False, 1, 10), (True, 100, np.inf)])
def test_estimate_noise_spectrum_distinguishes_drift_from_white_noise(has_drift, low, high):
    noise = np.random.default_rng(0).normal(size=(30, 200, 2))
    coefficients = fft.dct(noise.cumsum(axis=0) if has_drift else noise, axis=0, norm="ortho")
    spectrum = estimate_noise_spectrum(as_matrix(coefficients).T)
    assert low < spectrum[1] / spectrum[-1] < high


def test_compute_features_finds_rigid_rank_and_has_unit_noise():
    X, signal_rank = compute_features(make_smooth_scene([300], 0)[0])
    assert signal_rank == 3
    assert 1 < X[:, 3].std() < 1.6  # the leading component of noise in a 300 x 50 matrix


def test_refine_labels_moves_misassigned_point_out_of_small_body():
    tracks, truth = make_smooth_scene([8, 40], 0)
    labels = truth.copy()
    labels[-1] = 0
    refined, _ = Mixture(compute_features(tracks).X).refine_labels(labels)
    np.testing.assert_array_equal(refined, truth)


def test_compute_overlap_ranges_from_zero_to_label_entropy():
    labels = np.array([0, 1, 1, 1])
    disjoint = np.where(labels == np.arange(2)[:, None], 0, -1e4)
    assert compute_overlap(disjoint, labels) == 0
    assert compute_overlap(np.zeros((2, 4)), labels) == pytest.approx(-np.log(0.25 * 0.75**3))
