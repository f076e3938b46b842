"""Timing cases for every public call of ``sparsekit.motion``."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from skimage import data

from benchmarks.calls.timing import Call, compute_side_length
from sparsekit import datasets, motion

rng = np.random.default_rng(2027)
_FRAMES_LABEL = "{} frames of 80 points"
_POINTS_LABEL = "{} points in 40 frames"


def _make_shapes(n_frames: int) -> tuple[Any, Any]:
    return datasets.make_shape_tracks(3, n_frames=n_frames, n_points=80, random_state=rng)


def _prepare_shapes_call(function: Callable[..., Any], n_frames: int) -> Callable[[], Any]:
    return partial(function, _make_shapes(n_frames)[0])


def _prepare_bodies_call(function: Callable[..., Any], n_points: int) -> Callable[[], Any]:
    bodies = datasets.make_body_tracks(
        [1, 2], n_frames=40, n_points=n_points // 2, random_state=rng
    )
    return partial(function, bodies[0])


def _prepare_factorize_square(n_positions: int) -> Callable[[], Any]:
    side = compute_side_length(n_positions)
    tracks, _ = datasets.make_shape_tracks(n_frames=side, n_points=side, random_state=rng)
    return partial(motion.factorize, tracks)


def _prepare_complete_tracks(n_frames: int) -> Callable[[], Any]:
    tracks, _ = _make_shapes(n_frames)
    tracks[rng.random(tracks.shape[:2]) < 0.1] = np.nan
    return partial(motion.complete_tracks, tracks)


def _prepare_track_points(n_frames: int) -> Callable[[], Any]:
    image = data.astronaut()
    offsets = np.rint(40 + 30 * np.sin(np.arange(n_frames) / 9)).astype(int)
    return partial(motion.track_points, [image[k : k + 240, k : k + 320] for k in offsets])


CALLS = [
    Call("motion.track_points", "{} frames of 320×240", 20, _prepare_track_points),
    *(
        Call(
            f"motion.{function.__name__}",
            _FRAMES_LABEL,
            300,
            partial(_prepare_shapes_call, function),
        )
        for function in (
            motion.correspondence_matrix,
            motion.factorize,
            motion.cluster_frames,
            motion.frame_clustering,
        )
    ),
    Call(
        "motion.factorize",
        "{} positions, as many frames as points",
        200_000,
        _prepare_factorize_square,
    ),
    *(
        Call(
            f"motion.{function.__name__}",
            _POINTS_LABEL,
            300,
            partial(_prepare_bodies_call, function),
        )
        for function in (motion.cluster_points, motion.point_clustering, motion.cluster_jointly)
    ),
    Call(
        "motion.changed_points",
        _FRAMES_LABEL,
        300,
        lambda n: partial(motion.changed_points, *_make_shapes(n)),
    ),
    Call("motion.complete_tracks", _FRAMES_LABEL + ", 10% missing", 100, _prepare_complete_tracks),
]
