import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sparsekit import datasets, motion
from sparsekit.metrics import clustering_error

SEEDS = st.integers(0, 10_000)


@given(SEEDS)
def test_frame_clustering_is_invariant_to_per_frame_affine_maps(seed):
    generator = np.random.default_rng(seed)
    tracks, _ = datasets.make_shape_tracks(3, n_frames=36, random_state=seed)
    mapped = tracks @ generator.normal(size=(36, 2, 2)) + generator.normal(
        scale=99, size=(36, 1, 2)
    )
    original_result, transformed_result = (
        motion.frame_clustering(tracks),
        motion.frame_clustering(mapped),
    )
    np.testing.assert_allclose(transformed_result.affinity, original_result.affinity, atol=1e-6)
    np.testing.assert_array_equal(transformed_result.labels, original_result.labels)


@settings(max_examples=10)
@given(SEEDS, st.floats(-100, 100), st.floats(-1e4, 1e4))
def test_cluster_points_is_invariant_to_scale_origin_and_order(seed, exponent, origin):
    tracks, _, _ = datasets.make_body_tracks([1, 1], n_frames=15, n_points=25, random_state=seed)
    order = np.random.default_rng(seed).permutation(50)
    transformed_labels = motion.cluster_points((tracks[:, order] + origin) * 10**exponent, 2)
    assert clustering_error(motion.cluster_points(tracks, 2)[order], transformed_labels) == 0


@given(SEEDS, st.integers(1, 70), st.integers(1, 70), st.sampled_from([3, 7, 15, 31]))
def test_track_points_gives_zero_displacement_for_identical_frames(seed, height, width, window):
    generator = np.random.default_rng(seed)
    frame, other_frame = generator.random((2, height, width))
    points = np.vstack([generator.random((8, 2)), [[0, 0], [1, 1]]]) * (width - 1, height - 1)
    tracks = motion.track_points(
        [frame, frame, other_frame], points=points, window=window, keep_lost=True
    )
    np.testing.assert_allclose(tracks[1], points, atol=1e-4)
