"""`detect_shots` against PySceneDetect."""

import os
import tempfile
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import av
import cv2
import numpy as np
from scenedetect import AdaptiveDetector, ContentDetector, FrameTimecode, HistogramDetector

from benchmarks.harness import Row, format_against_goal, format_speedup, time_interleaved
from sparsekit import datasets, metrics, video
from sparsekit._shared.types import Bytes, Floats, Floats32
from sparsekit.video._shots import features

cv2.setNumThreads(1)
LabelledVideo = tuple[Bytes, list[video.Transition]]
_BASELINES = {
    "content": ContentDetector,
    "adaptive": AdaptiveDetector,
    "histogram": HistogramDetector,
}


def _run_scenedetect(create_detector: Any, frames_in_bgr: Bytes) -> list[int]:
    detector = create_detector()
    cuts = []
    for frame_index, frame in enumerate(frames_in_bgr):
        cuts += detector.process_frame(FrameTimecode(frame_index, 25.0), frame)
    cuts += detector.post_process(FrameTimecode(frame_index, 25.0))
    return [cut.frame_num for cut in cuts]


def _decode_frames(path: Path, **options: Any) -> Bytes:
    return np.array(list(video.read_frames(path, **options)))


def _split_shots(frames: Bytes, truth: list[video.Transition]) -> list[Bytes]:
    boundaries = [0, *(end for t in truth for end in (t.start - 2, t.end + 3)), len(frames)]
    return [
        frames[a:b] for a, b in zip(boundaries[::2], boundaries[1::2], strict=True) if b - a > 24
    ]


def evaluate_shot_detection() -> Iterator[Row]:
    """Shot detection: F-measure (recall / precision).

    Detections are matched one to one with the ground truth, within two frames. sparsekit's
    classifier was trained only on synthetic videos, from a different generator than these test
    videos. However, its features were selected with knowledge of the three real videos, which
    contain only 27 transitions. Three quarters of the generated transitions are gradual, 8 to 60
    frames long, and some are adjacent. PySceneDetect's detectors use their defaults.
    """
    real_videos = {}
    for name in ("news", "climate", "bikes"):
        path, truth = datasets.fetch_shots(name)
        real_videos[name] = _decode_frames(path, size=320), truth
    clips = [
        shot[:150]
        for labelled_video in real_videos.values()
        for shot in _split_shots(*labelled_video)
    ]
    groups: dict[str, Any] = {
        name: [labelled_video] for name, labelled_video in real_videos.items()
    }
    groups["generated from those videos' shots"] = (
        datasets.make_edit(20, clips=clips, random_state=seed) for seed in range(400, 405)
    )
    groups["generated from sample images"] = (
        datasets.make_edit(20, random_state=seed) for seed in range(405, 410)
    )
    pooled = dict.fromkeys(["sparsekit", *_BASELINES], metrics.Detections())
    for group, labelled_videos in groups.items():
        scores = dict.fromkeys(pooled, metrics.Detections())
        for frames, truth in labelled_videos:
            scores["sparsekit"] += metrics.score_transitions(truth, video.detect_shots(frames))
            bgr = frames[..., ::-1].copy()
            for name, create_detector in _BASELINES.items():
                scores[name] += metrics.score_transitions(
                    truth, _run_scenedetect(create_detector, bgr)
                )
        pooled = {name: pooled[name] + scores[name] for name in pooled}
        yield _format_row(group, scores)
        if group == "bikes":
            row = _format_row("**all real videos**", pooled)
            is_goal_met = pooled["sparsekit"].f_measure >= 0.92
            yield row | {"sparsekit": format_against_goal(row["sparsekit"], "0.92", is_goal_met)}


def _compute_frame_differences(X: Floats32, forgetting: float) -> Floats:
    """Return the RMS difference of consecutive frames, in place of ``compute_nmf_errors``."""
    return np.append(0, np.sqrt(np.mean(np.diff(X, axis=0) ** 2, axis=1)))


def evaluate_nmf_ablation() -> Iterator[Row]:
    """Shot detection without incremental NMF: F-measure (recall / precision).

    Both incremental NMF errors are replaced by the RMS difference of consecutive frames. The
    network is not retrained, which favours the NMF errors.
    """
    videos = map(datasets.fetch_shots, ("news", "climate", "bikes"))
    groups = {
        "real videos": ((_decode_frames(path, size=320), truth) for path, truth in videos),
        "generated from sample images": (
            datasets.make_edit(20, random_state=seed) for seed in range(405, 410)
        ),
    }
    for group, labelled_videos in groups.items():
        default = ablated = metrics.Detections()
        for frames, truth in labelled_videos:
            default += metrics.score_transitions(truth, video.detect_shots(frames))
            with patch.object(features, "compute_nmf_errors", _compute_frame_differences):
                ablated += metrics.score_transitions(truth, video.detect_shots(frames))
        yield _format_row(group, {"sparsekit": default, "Frame differences": ablated})


def _format_row(clips: str, scores: dict[str, metrics.Detections]) -> Row:
    n_true = scores["sparsekit"].hits + scores["sparsekit"].misses
    cells = {
        name: f"{s.f_measure:.2f} ({s.recall:.2f} / {s.precision:.2f})"
        for name, s in scores.items()
    }
    return {"Video": clips, "Transitions": str(n_true), **cells}


def _encode_video(frames: Bytes, path: Path) -> None:
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=25, options={"preset": "veryfast"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode())


@contextmanager
def _pin_to_one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def time_shot_detection() -> Iterator[Row]:
    """Shot detection, frames per second.

    A synthetic video, first as decoded frames against PySceneDetect's content detector, then as an
    H.264 file against `read_frames` alone. FFmpeg starts a thread for each available core, so the
    process is pinned to one core (on Linux).
    """
    for shape, n_shots in [((240, 320), 12), ((720, 1080), 3)]:
        frames, _ = datasets.make_edit(n_shots, shape=shape, random_state=410)
        with tempfile.TemporaryDirectory() as directory, _pin_to_one_core():
            path = Path(directory, "edit.mp4")
            _encode_video(frames, path)
            timing, baseline, file_timing, decoding_timing = time_interleaved(
                {
                    "sparsekit": partial(video.detect_shots, frames),
                    "content": partial(_run_scenedetect, ContentDetector, frames),
                    "file": partial(video.detect_shots, path),
                    "decoding": partial(_decode_and_discard_frames, path),
                },
                3,
            ).values()
        ratio = file_timing.seconds / decoding_timing.seconds
        yield {
            "Frame size": f"{shape[1]}×{shape[0]}",
            "sparsekit": f"{len(frames) / timing.seconds:,.0f}",
            "PySceneDetect": f"{len(frames) / baseline.seconds:,.0f}",
            "Speed-up": format_speedup(timing, baseline, 4),
            "From the file": f"{len(frames) / file_timing.seconds:,.0f}",
            "Time relative to decoding": format_against_goal(f"{ratio:.2f}x", "1.3x", ratio <= 1.3),
        }


def _decode_and_discard_frames(path: Path) -> None:
    deque(video.read_frames(path), maxlen=0)
