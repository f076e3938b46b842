import numpy as np
import pytest

from sparsekit import datasets, motion

TRACKS, SHAPES = datasets.make_shape_tracks(3, random_state=5)


def mask_tracks(index):
    tracks = TRACKS.copy()
    tracks[index] = np.nan
    return tracks


def test_complete_tracks_imputes_to_noise_level():
    missing = np.random.default_rng(0).random(TRACKS.shape[:2]) < 0.2
    completed = motion.complete_tracks(mask_tracks(missing))
    np.testing.assert_array_equal(completed[~missing], TRACKS[~missing])
    assert np.std((completed - TRACKS)[missing]) < 0.7
    np.testing.assert_array_equal(motion.cluster_frames(mask_tracks(missing)), SHAPES)


def test_cluster_points_labels_truncated_tracks():
    tracks, bodies, _ = datasets.make_body_tracks([1, 1], n_frames=30, random_state=0)
    tracks[15:, ::3] = np.nan
    np.testing.assert_array_equal(motion.cluster_points(tracks, 2), bodies)


@pytest.mark.parametrize(
    ("missing", "message"),
    [
        (np.s_[2:, :5], "5 points are observed in fewer than 4 frames; drop"),
        (np.s_[:3, 4:], "3 frames have fewer than 8 observed points; drop"),
        (np.s_[10:, 10:], "5500 of 7200 positions"),
        ((np.arange(120)[:, None] < 70) == (np.arange(60) < 20), "2 groups"),
    ],
)
def test_cluster_frames_rejects_too_few_observations(missing, message):
    with pytest.raises(ValueError, match=message):
        motion.cluster_frames(mask_tracks(missing))


@pytest.mark.parametrize("sentinel", [0, -1])
def test_cluster_frames_rejects_sentinel_positions(sentinel):
    tracks = TRACKS + 500
    tracks[np.random.default_rng(0).random(TRACKS.shape[:2]) < 0.01] = sentinel
    with pytest.raises(ValueError, match=rf"exactly \({sentinel}, {sentinel}\).*NaN"):
        motion.cluster_frames(tracks)


def test_factorize_accepts_one_point_per_frame_at_origin():
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    assert motion.factorize([np.roll(square, shift, axis=0) for shift in range(4)]).rank == 2


def test_cluster_frames_rejects_sentinel_among_negative_coordinates():
    tracks = TRACKS.copy()
    tracks[np.random.default_rng(0).random(TRACKS.shape[:2]) < 0.03] = 0
    with pytest.raises(ValueError, match=r"exactly \(0, 0\)"):
        motion.cluster_frames(tracks)
