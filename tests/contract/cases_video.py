import tempfile

import numpy as np
import pandas as pd

from sparsekit import datasets, metrics, video
from tests.contract.table import Case

FIRST_FRAME, SECOND_FRAME = (
    np.random.default_rng(0).integers(20, 200, (2, 6, 9)).repeat(5, 1).repeat(5, 2) * 1.0
)
FRAME_WITH_OBJECT = np.where(np.arange(45) < 10, 255, FIRST_FRAME)
DEGENERATE_SOURCES = [
    [FIRST_FRAME],
    [0 * FIRST_FRAME] * 3,
    [0 * FIRST_FRAME + 9] * 3,
    [[[5]], [[0]], [[7]]],
]


def make_source_case(name, call, *invalid_arguments, signed=False):
    return Case(
        name,
        call,
        arrays={"source": [FIRST_FRAME] * 8 + [SECOND_FRAME] * 8},
        invalid_arguments=[
            ("source", invalid)
            for invalid in ([], 3, [FIRST_FRAME, FIRST_FRAME[1:]], *[[-FIRST_FRAME]] * (not signed))
        ]
        + list(invalid_arguments),
        degenerate=[{"source": frames} for frames in DEGENERATE_SOURCES],
        image=None if signed else "source",
    )


def compute_last_mask(frames, **options):
    model = video.BackgroundModel(**options)
    return [model.apply(frame) for frame in frames][-1], model.surprise_ > 1


def make_frame_counter(write, name, **fixed_arguments):
    """Wrap ``write`` to return the frame count of each file it writes to a temporary directory."""

    def count_written_frames(source, **options):
        with tempfile.TemporaryDirectory() as directory:
            destination = {"path": f"{directory}/{name}"} if name else {"folder": directory}
            files = write(source, **(destination | fixed_arguments | options))
            return [len(list(video.read_frames(file))) for file in np.ravel(files)]

    return count_written_frames


def run_tracker(**arguments):
    boxes = video.track_objects(**arguments)
    return len(boxes), boxes.drop(columns="time").to_numpy()


BOXES = pd.DataFrame(
    {"object": [0], "frame": 0, "time": 0.0, "left": 0, "top": 0, "right": 5, "bottom": 5}
)
SHOTS = pd.DataFrame({"first_frame": [0], "last_frame": 0})

CASES = [
    make_source_case("video.track_objects", run_tracker, ("model", 3), ("frame_rate", 0)),
    Case(
        "video.object_table",
        lambda boxes: video.object_table(boxes).to_numpy(),
        options={"boxes": BOXES},
        invalid_arguments=[("boxes", 3), ("boxes", SHOTS)],
        degenerate=[{"boxes": BOXES}, {"boxes": BOXES[:0]}],
    ),
    Case(
        "video.count_crossings",
        lambda **arguments: video.count_crossings(**arguments).to_numpy(),
        options={"boxes": BOXES, "line": [(3, 0), (3, 9)]},
        invalid_arguments=[
            ("boxes", SHOTS),
            ("boxes", BOXES.assign(left=np.nan)),
            ("line", [1, 2, 3]),
            ("line", [(1, 2), (1, 2)]),
            ("line", [(1, 2), (np.nan, 2)]),
        ],
        degenerate=[{"boxes": BOXES}, {"boxes": BOXES[:0]}],
    ),
    make_source_case(
        "video.shot_table",
        lambda **arguments: video.shot_table(**arguments)[["last_frame", "key_frame"]].to_numpy(),
        ("threshold", 1),
    ),
    make_source_case(
        "video.write_masks", make_frame_counter(video.write_masks, "a.mkv"), ("path", "a.txt")
    ),
    make_source_case(
        "video.write_boxes",
        make_frame_counter(video.write_boxes, "a.mp4", boxes=BOXES),
        ("boxes", SHOTS),
        signed=True,
    ),
    make_source_case(
        "video.write_shots",
        make_frame_counter(video.write_shots, None, shots=SHOTS),
        ("shots", BOXES),
        ("shots", SHOTS.assign(last_frame=16)),
        ("shots", pd.concat([SHOTS, SHOTS], ignore_index=True)),
        signed=True,
    ),
    Case(
        "datasets.make_crossing",
        datasets.make_crossing,
        invalid_arguments=[("n_objects", 0), ("shape", 9), ("max_memory", 10)],
        degenerate=[{"n_objects": 1, "shape": (8, 8)}],
    ),
    *[
        Case(
            "video.BackgroundModel",
            compute_last_mask,
            arrays={"frames": [FIRST_FRAME] * 15 + [FRAME_WITH_OBJECT]},
            options=options,
            invalid_arguments=[
                ("frames", [-FIRST_FRAME]),
                ("n_components", 0),
                ("method", "best"),
                ("forgetting", 2),
                ("threshold", 0),
                ("patience", 0),
                ("cell_size", 0),
                ("max_memory", 10),
            ],
            degenerate=[{"frames": frames} for frames in DEGENERATE_SOURCES],
            error_names={"frames": "frame"},
            image="frames",
        )
        for options in ({}, {"cell_size": 2}, {"method": "plain"})
    ],
    make_source_case(
        "video.detect_shots",
        lambda **arguments: [(t.start, t.score) for t in video.detect_shots(**arguments)],
        ("threshold", 0),
        ("frame_rate", 0),
    ),
    make_source_case(
        "video.key_frames",
        lambda **arguments: [(key.frame, key.n_frames) for key in video.key_frames(**arguments)],
        ("max_error", 0),
        ("max_frames", 0),
    ),
    make_source_case("video.reconstruction_errors", video.reconstruction_errors, ("forgetting", 2)),
    make_source_case("video.dc_images", lambda source: list(video.dc_images(source)), signed=True),
    Case(
        "video.read_frames",
        video.read_frames,
        options={"path": datasets.clip_path()},
        invalid_arguments=[
            ("path", 3),
            ("size", 0),
            ("size", (1, 2, 3)),
            ("start", -1),
            ("stop", 0),
            ("step", 0),
        ],
    ),
    Case(
        "metrics.score_masks",
        metrics.score_masks,
        arrays={"truth": np.eye(3), "found": np.ones((3, 3))},
        invalid_arguments=[("found", [1])],
        degenerate=[{"truth": [0], "found": [0]}],
        any_shape=("truth",),
    ),
    Case(
        "metrics.score_transitions",
        metrics.score_transitions,
        options={"truth": [5], "found": [(4, 6)]},
        invalid_arguments=[("truth", 5), ("truth", [np.nan]), ("found", [(6, 4)]), ("slack", -1)],
        degenerate=[{"truth": [], "found": []}],
    ),
    Case(
        "datasets.make_scene",
        datasets.make_scene,
        invalid_arguments=[("kind", "fog"), ("n_frames", 0), ("shape", 9), ("max_memory", 10)],
        degenerate=[{"n_frames": 1, "shape": (8, 8)}],
    ),
    Case(
        "datasets.make_edit",
        lambda **arguments: datasets.make_edit(**arguments)[0],
        invalid_arguments=[
            ("n_shots", 0),
            ("effects", []),
            ("effects", ["x"]),
            ("clips", [FIRST_FRAME]),
            ("shape", (1, 9)),
        ],
        degenerate=[{"n_shots": 1, "shape": (8, 8)}, {"n_shots": 2, "shape": (8, 8)}],
    ),
    *[
        Case(f"datasets.{function.__name__}", function, invalid_arguments=[("name", "nothing")])
        for function in (
            datasets.clip_path,
            datasets.get_image_path,
            datasets.fetch_foreground,
            datasets.fetch_shots,
        )
    ],
]
TAKES_NO_DATA = {"video.Transition", "video.KeyFrame", "metrics.Detections"}
