"""Oversized arguments raise ``ValueError`` before anything is allocated."""

import numpy as np
import pytest

from sparsekit import datasets, metrics, mrf, nmf

OVERSIZED_COUNT = 10**12


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (nmf.survey_ranks, {"X": np.ones((50, 40)), "ranks": range(2, OVERSIZED_COUNT)}, "ranks"),
        (mrf.grid_edges, {"height": OVERSIZED_COUNT, "width": 2}, "height"),
        (metrics.clustering_error, dict.fromkeys(["truth", "labels"], range(10**5)), "labels"),
        (datasets.make_sparse_problem, {"m": OVERSIZED_COUNT, "n": 9, "n_nonzero": 5}, "m or n"),
        (datasets.make_lit_faces, {"n_lights": OVERSIZED_COUNT}, "n_lights"),
        (datasets.make_shape_tracks, {"n_points": OVERSIZED_COUNT}, "n_points"),
        (datasets.make_body_tracks, {"n_shapes": [1, 2], "n_frames": OVERSIZED_COUNT}, "n_frames"),
        (datasets.make_face_tracks, {"n_frames": OVERSIZED_COUNT}, "n_frames"),
        (datasets.make_smiling_clip, {"n_frames": OVERSIZED_COUNT}, "n_frames"),
        (datasets.make_parts, {"n_features": OVERSIZED_COUNT}, "n_features"),
        (datasets.make_topics, {"n_words": OVERSIZED_COUNT}, "n_words"),
    ],
)
def test_oversized_argument_raises_value_error(function, arguments, name):
    with pytest.raises(ValueError, match=name):
        function(**arguments)
