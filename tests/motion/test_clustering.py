import tracemalloc

import numpy as np
import pytest
from skimage import data

from sparsekit import datasets, motion, video
from sparsekit.metrics import clustering_error
from sparsekit.motion._spectral import _approximate_leading_eigenpairs, _compute_leading_eigenpairs


@pytest.mark.parametrize("n_shapes", range(1, 7))
@pytest.mark.parametrize("noise", [0, 0.5])
def test_frame_clustering_recovers_labels_and_rank(n_shapes, noise):
    tracks, shapes = datasets.make_shape_tracks(n_shapes, noise=noise, random_state=n_shapes)
    result = motion.frame_clustering(tracks)
    np.testing.assert_array_equal(result.labels, shapes)
    assert result.rank == 3 * n_shapes == motion.factorize(tracks).rank


def test_published_affinities_cluster_noiseless_data_exactly():
    tracks, shapes = datasets.make_shape_tracks(3, noise=0, random_state=0)
    assert clustering_error(shapes, motion.cluster_frames(tracks, 3, method="side_by_side")) == 0
    tracks, bodies, _ = datasets.make_body_tracks([1, 1], noise=0, random_state=0)
    assert clustering_error(bodies, motion.cluster_points(tracks, 2, method="costeira_kanade")) == 0


@pytest.mark.parametrize("n_bodies", range(1, 5))
def test_cluster_points_estimates_body_count(n_bodies):
    tracks, bodies, _ = datasets.make_body_tracks([1] * n_bodies, n_frames=30, random_state=1)
    np.testing.assert_array_equal(motion.cluster_points(tracks), bodies)


def test_cluster_frames_finds_rare_shape_in_subquadratic_memory():
    tracks, shapes = datasets.make_shape_tracks(
        2, n_frames=12_000, n_points=40, noise=0.1, random_state=2
    )
    frame_indices = np.r_[np.flatnonzero(shapes == 0), np.flatnonzero(shapes == 1)[:15]]
    tracemalloc.start()
    labels = motion.cluster_frames(tracks[frame_indices], 2)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, shapes[frame_indices])
    assert peak_bytes < len(frame_indices) ** 2 * 8 / 4


def test_point_clustering_labels_out_of_sample_points():
    tracks, bodies, _ = datasets.make_body_tracks(
        [1, 1, 1], n_frames=20, n_points=1000, random_state=3
    )
    result = motion.point_clustering(tracks, 3)
    assert len(result.sample) < 500
    assert clustering_error(bodies, result.labels) < 0.002


def test_cluster_frames_keeps_identical_shapes_in_one_cluster():
    tracks, _ = datasets.make_shape_tracks(1, n_frames=1, random_state=0)
    assert not motion.cluster_frames(
        datasets.shake_camera(tracks.repeat(9, axis=0), random_state=0), 2
    ).any()


def test_cluster_frames_rejects_collinear_frame():
    tracks, _ = datasets.make_shape_tracks(2, random_state=0)
    tracks[7, :, 1] = 2 * tracks[7, :, 0]
    with pytest.raises(ValueError, match=r"collinear.*frame 7"):
        motion.cluster_frames(tracks)


def test_cluster_jointly_recovers_bodies_and_shapes():
    tracks, bodies, shapes = datasets.make_body_tracks([2, 3], random_state=4)
    result = motion.cluster_jointly(tracks)
    np.testing.assert_array_equal(result.bodies, bodies)
    assert [clustering_error(*pair) for pair in zip(shapes, result.shapes, strict=True)] == [0, 0]


def test_changed_points_separates_mouth_from_face_outline():
    tracks, expressions = datasets.make_face_tracks(noise=0.1, random_state=0)
    neutral, smile, _ = motion.changed_points(
        datasets.shake_camera(tracks, random_state=0), expressions
    )
    outline, mouth = slice(0, 28), slice(59, 73)
    assert neutral.max() < 0.2
    assert smile[outline].max() < 0.5 < 3.5 < smile[mouth].min()


def test_factorize_reconstructs_noiseless_tracks():
    tracks, _ = datasets.make_shape_tracks(1, noise=0, random_state=0)
    np.testing.assert_allclose(motion.factorize(tracks).reconstruct(), tracks, atol=1e-9)


def test_factorize_matches_exact_svd_on_large_matrix():
    tracks, _ = datasets.make_shape_tracks(2, n_frames=300, n_points=600, random_state=0)
    result = motion.factorize(tracks)
    centred = motion.correspondence_matrix(tracks - tracks.mean(axis=1, keepdims=True))
    values = np.linalg.svd(centred, compute_uv=False)
    assert (result.rank, len(result.singular_values)) == (6, 64)
    np.testing.assert_allclose(result.singular_values[:6], values[:6], rtol=1e-6)
    residual = np.linalg.norm(result.reconstruct() - tracks)
    assert residual == pytest.approx(np.linalg.norm(values[6:]))


def test_leading_eigenpairs_include_repeated_eigenvalues():
    for size in range(60, 100):
        values, _ = _compute_leading_eigenpairs(np.eye(size) + 1 / size, 9)
        np.testing.assert_allclose(values, [2] + [1] * 8)


@pytest.mark.slow
@pytest.mark.research_data
def test_cluster_points_regression_on_hopkins_training_set():
    """Regression test: the penalties were fitted to these sequences."""
    sequences = datasets.fetch_hopkins155().values()
    errors = [
        clustering_error(s, motion.cluster_points(tracks, s.max() + 1)) for tracks, s in sequences
    ]
    assert len(errors) == 27
    assert np.mean(errors) < 0.008


def test_cluster_frames_finds_one_shape_under_camera_pan():
    image = data.astronaut()
    tracks = motion.track_points([image[:160, 100 + t : 300 + t] for t in range(40)])
    assert not motion.cluster_frames(tracks).any()


@pytest.mark.parametrize("noise", [0, 0.2])
@pytest.mark.parametrize("seed", range(4))
def test_cluster_points_separates_planar_bodies(noise, seed):
    rng = np.random.default_rng(seed)
    planar_bodies = [np.tile(rng.normal(0, 30, (40, 2)), (30, 1, 1)) for _ in range(2)]
    tracks = np.hstack(
        [datasets.shake_camera(body, 0.3, random_state=rng) for body in planar_bodies]
    )
    labels = motion.cluster_points(tracks + rng.normal(0, noise, tracks.shape))
    assert labels.tolist() == [0] * 40 + [1] * 40


def test_cluster_jointly_samples_both_frames_and_points():
    tracks, bodies, shapes = datasets.make_body_tracks(
        [2, 3], n_frames=300, n_points=540, random_state=6
    )
    result = motion.cluster_jointly(tracks)
    np.testing.assert_array_equal(result.bodies, bodies)
    assert [clustering_error(*pair) for pair in zip(shapes, result.shapes, strict=True)] == [0, 0]


@pytest.mark.parametrize("fraction", [0.002, 0.01])
@pytest.mark.parametrize("size", [60, 1000])
def test_cluster_frames_is_robust_to_gross_outliers(fraction, size):
    tracks, shapes = datasets.make_shape_tracks(3, random_state=7)
    rng = np.random.default_rng(0)
    outliers = rng.random(tracks.shape[:2]) < fraction
    tracks[outliers] += rng.normal(0, size, (outliers.sum(), 2))
    np.testing.assert_array_equal(motion.cluster_frames(tracks), shapes)


@pytest.mark.parametrize("step", [0.02, 0.1, 0.5])
def test_cluster_frames_finds_one_shape_under_tracker_drift(step):
    face = datasets.make_face_tracks(noise=0, random_state=0)[0][0]
    drift = np.random.default_rng(1).normal(0, step, (100, *face.shape)).cumsum(axis=0)
    assert not motion.cluster_frames(face + drift).any()


@pytest.mark.parametrize("start", [0, 500])
def test_cluster_frames_ignores_pedestrians_in_static_scene(start):
    frames = video.read_frames(datasets.clip_path(), start=start, stop=start + 20)
    assert not motion.cluster_frames(motion.track_points(frames)).any()


@pytest.fixture(scope="module")
def highway():
    return datasets.fetch_foreground("highway")[0]


@pytest.mark.research_data
@pytest.mark.parametrize("find_new", [False, True])
@pytest.mark.parametrize("start", [381, 200, 450])
def test_cluster_points_regression_on_highway_clip(highway, start, find_new):
    """Regression test: the penalties were fitted to segments of this clip."""
    frames = highway[start : start + 25]
    tracks = motion.track_points(frames, find_new=find_new)
    displacement = np.hypot(*(np.nanmax(tracks, axis=0) - np.nanmin(tracks, axis=0)).T)
    labels = motion.cluster_points(tracks)
    is_background = labels == np.bincount(labels[displacement < 1]).argmax()
    assert is_background[displacement < 1].mean() > 0.99
    assert is_background[displacement > 5].mean() < 0.03


def test_approximate_eigenpairs_resolve_disconnected_low_rank_graph():
    matrix = np.kron(np.eye(6), np.ones((50, 50)))
    values, vectors = _approximate_leading_eigenpairs(matrix, np.full(300, 50**-0.5), 9)
    np.testing.assert_allclose(values, [1] * 6 + [0] * 3, atol=1e-6)
    np.testing.assert_allclose(matrix @ vectors / 50, vectors * values, atol=1e-6)
