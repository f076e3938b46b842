"""Every call of ``sparsekit.video``."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import cycle, islice
from typing import Any

from benchmarks.calls.timing import Call
from sparsekit import datasets, video
from sparsekit._shared.types import Bytes

_FRAMES_DESCRIPTION = "{} colour frames of 160×120"


@cache
def _make_multi_shot_video() -> Bytes:
    return datasets.make_edit(12, shape=(120, 160), random_state=2027)[0]


def _prepare_on_multi_shot_video(function: Callable[..., Any], n_frames: int) -> Callable[[], Any]:
    return partial(function, list(islice(cycle(_make_multi_shot_video()), n_frames)))


def _consume_iterator(frames: Iterable[Any]) -> None:
    deque(frames, maxlen=0)


def _prepare_read(n_frames: int) -> Callable[[], Any]:
    return lambda: _consume_iterator(video.read_frames(datasets.clip_path(), stop=n_frames))


def _prepare_apply(method: Any, n_pixels: int) -> Callable[[], Any]:
    height = round((n_pixels * 9 / 16) ** 0.5)
    shape = (height, n_pixels // height)
    frames = list(video.read_frames(datasets.clip_path(), size=shape, start=500, stop=520))
    return lambda: _consume_iterator(map(video.BackgroundModel(method=method).apply, frames))


@cache
def _make_scene() -> Bytes:
    return datasets.make_crossing(12, random_state=2027)[0]


def _prepare_on_scene(function: Callable[..., Any], n_frames: int) -> Callable[[], Any]:
    return partial(function, list(islice(cycle(_make_scene()), n_frames)))


def _prepare_object_table(n_frames: int) -> Callable[[], Any]:
    return partial(video.object_table, _prepare_on_scene(video.track_objects, n_frames)())


def _prepare_count_crossings(n_frames: int) -> Callable[[], Any]:
    boxes = _prepare_on_scene(video.track_objects, n_frames)()
    return partial(video.count_crossings, boxes, [(80, 0), (80, 120)])


def _prepare_write(name: str, n_frames: int) -> Callable[[], Any]:
    frames = list(
        islice(cycle(_make_multi_shot_video() if name == "shots" else _make_scene()), n_frames)
    )
    table_functions: dict[str, Any] = {"boxes": video.track_objects, "shots": video.shot_table}
    tables = [table_functions[name](frames)] if name in table_functions else []

    def write_video() -> None:
        with tempfile.TemporaryDirectory() as directory:
            getattr(video, f"write_{name}")(frames, *tables, f"{directory}/result.mp4")

    return write_video


CALLS = [
    Call("video.read_frames", "{} frames of H.264", 50, _prepare_read),
    *[
        Call("video.BackgroundModel.apply", description, n_pixels, partial(_prepare_apply, method))
        for method, description, n_pixels in (
            ("robust", "20 colour frames of {} pixels", 207_360),
            ("plain", "20 colour frames of {} pixels, plain method", 20_736),
        )
    ],
    Call(
        "video.dc_images",
        _FRAMES_DESCRIPTION,
        500,
        partial(
            _prepare_on_multi_shot_video, lambda frames: _consume_iterator(video.dc_images(frames))
        ),
    ),
    *[
        Call(
            f"video.{name}",
            _FRAMES_DESCRIPTION,
            500,
            partial(_prepare_on_multi_shot_video, getattr(video, name)),
        )
        for name in ("reconstruction_errors", "detect_shots", "key_frames", "shot_table")
    ],
    Call(
        "video.track_objects",
        _FRAMES_DESCRIPTION,
        100,
        partial(_prepare_on_scene, video.track_objects),
    ),
    Call("video.object_table", "the boxes of {} frames", 100, _prepare_object_table),
    Call("video.count_crossings", "the boxes of {} frames", 100, _prepare_count_crossings),
    *[
        Call(f"video.write_{name}", _FRAMES_DESCRIPTION, 50, partial(_prepare_write, name))
        for name in ("masks", "boxes", "shots")
    ],
]
