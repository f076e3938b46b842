"""Comparison of the optimized implementations with the reference implementations."""

import numpy as np

from sparsekit import datasets, motion
from sparsekit.metrics import clustering_error
from sparsekit.motion import reference

RNG = np.random.default_rng(0)
LABELS = RNG.integers(2, size=40)
CAMERAS, SHAPES = RNG.normal(size=(2, 40, 3, 2)), RNG.normal(size=(2, 40, 3))


def test_spatial_affinity_separates_two_bodies():
    tracks = np.stack([SHAPES[0, n] @ CAMERAS[body] for n, body in enumerate(LABELS)], axis=1)
    C = reference.spatial_affinity(tracks, 6)
    assert C[LABELS[:, None] != LABELS].max() < 1e-9
    assert clustering_error(LABELS, reference.spectral_clusters(C, 2)) == 0
    assert clustering_error(LABELS, motion.cluster_points(tracks, 2)) == 0


def test_temporal_affinity_separates_two_shapes():
    tracks = SHAPES[LABELS] @ CAMERAS[0] + RNG.normal(size=(40, 1, 2))
    C = reference.temporal_affinity(tracks, 12)
    assert C[LABELS[:, None] != LABELS].max() < 1e-9
    assert clustering_error(LABELS, reference.spectral_clusters(C, 2)) == 0
    assert clustering_error(LABELS, motion.cluster_frames(tracks, 2)) == 0


def test_frame_clustering_matches_reference_plane_affinity():
    tracks, _ = datasets.make_shape_tracks(2, n_frames=30, random_state=0)[:2]
    actual = motion.frame_clustering(tracks, 2, rank=6).affinity
    np.testing.assert_allclose(actual, reference.plane_affinity(tracks, 6), atol=1e-10)
