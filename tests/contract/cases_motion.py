from dataclasses import astuple
from functools import partial

import numpy as np
from skimage import data

from sparsekit import datasets, motion
from tests.contract.table import Case

SHAPES, LABELS = datasets.make_shape_tracks(2, n_frames=24, n_points=30, random_state=0)
SHAPES = np.rint(SHAPES)
BODIES = np.rint(datasets.make_body_tracks([1, 1], n_frames=12, n_points=15, random_state=0)[0])
FRAMES = [data.camera()[t : t + 64, 200:270].astype(float) for t in (120, 122, 123)]
INVALID_TRACKS = [("tracks", np.ones((5, 9, 3))), ("tracks", np.ones((5, 9)))]
INVALID_TRACKS_OR_MEMORY = [*INVALID_TRACKS, ("max_memory", 10)]
INVALID_OPTIONS = [
    ("n_clusters", 0),
    ("n_clusters", 99),
    ("rank", 0),
    ("rank", 999),
    ("method", "x"),
    ("random_state", -1),
]
CONSTANT_TRACKS = [{"tracks": np.zeros((4, 9, 2))}, {"tracks": [[[1, 2]]]}]
MINIMAL_TRACKS = [
    {"tracks": SHAPES[:1]},
    {"tracks": SHAPES[:, :3]},
    {"tracks": SHAPES[:2], "n_clusters": 2},
]


def make_tracks_case(function, tracks=SHAPES, get_output=lambda result: result, **case_options):
    return Case(
        f"{function.__module__.split('.')[1]}.{function.__name__}",
        lambda **arguments: get_output(function(**arguments)),
        arrays={"tracks": tracks, **case_options.pop("arrays", {})},
        allows_nan=("tracks",),
        **case_options,
    )


CASES = [
    *(
        make_tracks_case(
            function,
            tracks,
            get_output,
            invalid_arguments=INVALID_TRACKS_OR_MEMORY + INVALID_OPTIONS,
            degenerate=degenerate,
        )
        for function, tracks, get_output, degenerate in [
            (motion.cluster_frames, SHAPES, np.asarray, MINIMAL_TRACKS),
            (motion.frame_clustering, SHAPES, astuple, MINIMAL_TRACKS),
            (motion.cluster_points, BODIES, np.asarray, MINIMAL_TRACKS + CONSTANT_TRACKS),
            (motion.point_clustering, BODIES, astuple, MINIMAL_TRACKS + CONSTANT_TRACKS),
        ]
    ),
    make_tracks_case(
        motion.cluster_jointly,
        BODIES,
        astuple,
        invalid_arguments=[*INVALID_TRACKS_OR_MEMORY, ("n_bodies", 0), ("n_shapes", 99)],
    ),
    make_tracks_case(
        motion.changed_points,
        arrays={"labels": LABELS.astype(float)},
        invalid_arguments=[
            *INVALID_TRACKS_OR_MEMORY,
            ("labels", [0, 1]),
            ("labels", 2 * LABELS),
            ("reference", 2),
        ],
        degenerate=[{"tracks": 0 * SHAPES}],
    ),
    make_tracks_case(
        motion.factorize,
        get_output=astuple,
        invalid_arguments=[*INVALID_TRACKS_OR_MEMORY, ("rank", 99)],
        degenerate=CONSTANT_TRACKS,
    ),
    make_tracks_case(
        motion.correspondence_matrix, invalid_arguments=INVALID_TRACKS, degenerate=CONSTANT_TRACKS
    ),
    make_tracks_case(
        motion.complete_tracks,
        invalid_arguments=[*INVALID_TRACKS_OR_MEMORY, ("rank", 0), ("tracks", np.nan * SHAPES)],
        degenerate=[*CONSTANT_TRACKS, {"tracks": np.where(SHAPES.max() == SHAPES, np.nan, 0)}],
    ),
    make_tracks_case(
        datasets.shake_camera,
        options={"random_state": 0},
        invalid_arguments=[*INVALID_TRACKS, ("amount", -1)],
        degenerate=CONSTANT_TRACKS,
    ),
    Case(
        "motion.track_points",
        motion.track_points,
        arrays={"source": FRAMES},
        invalid_arguments=[
            ("window", 4),
            ("n_points", 0),
            ("region", [[1]]),
            ("points", [[999, 0]]),
            ("max_return_error", 0),
            ("source", []),
        ],
        degenerate=[{"source": FRAMES[:1]}, {"source": np.zeros((2, 30, 30))}],
        image="source",
    ),
    *(
        Case(
            f"datasets.{make.__name__}",
            partial(make, random_state=0),
            invalid_arguments=[("n_frames", 0), *invalid_arguments],
            degenerate=[{"n_frames": 3}],
        )
        for make, invalid_arguments in [
            (datasets.make_shape_tracks, [("n_shapes", 0), ("noise", -1), ("n_points", 0)]),
            (datasets.make_body_tracks, [("n_shapes", [0]), ("n_shapes", [])]),
            (datasets.make_face_tracks, [("noise", np.nan)]),
            (datasets.make_smiling_clip, []),
        ]
    ),
    Case(
        "datasets.make_watch_film",
        datasets.make_watch_film,
        invalid_arguments=[("n_clips", 2), ("random_state", -1)],
    ),
]
TAKES_NO_DATA = {
    "datasets.WatchFilm",
    "datasets.fetch_face_landmarks",
    "datasets.fetch_hopkins155",
    "datasets.load_carphone_tracks",
    "motion.BodiesInTime",
    "motion.Clustering",
    "motion.Factorization",
}
