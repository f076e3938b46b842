"""`BackgroundModel` against OpenCV's MOG2 and KNN."""

import math
import pickle
from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import Any

import cv2
import numpy as np

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_bytes,
    format_speedup,
    measure_peak_allocation,
    time_interleaved,
)
from sparsekit import datasets, metrics, video
from sparsekit._shared.types import Bools, Bytes
from tools import camera_effects
from tools.fit_background_model.training_clips import TRAINING_FRAME_COUNTS

cv2.setNumThreads(1)
_MOG2, _KNN = cv2.createBackgroundSubtractorMOG2, cv2.createBackgroundSubtractorKNN
_BASELINES = _MOG2, _KNN
_GOALS = {"highway": 0.89, "campus": 0.74, "canoe": 0.88}


def _run_sparsekit(frames: Bytes, **options: Any) -> list[Bools]:
    model = video.BackgroundModel(**options)
    return [model.apply(frame) for frame in frames]


def _run_opencv(create_model: Callable[[], Any], frames: Bytes) -> list[Bools]:
    """Return masks with shadows as background, after a 5×5 median filter and a 5×5 closing."""
    cv2.setRNGSeed(0)
    model = create_model()
    structuring_element = np.ones((5, 5), np.uint8)
    raw_masks = ((model.apply(frame) == 255).view(np.uint8) for frame in frames)
    return [
        cv2.morphologyEx(cv2.medianBlur(m, 5), cv2.MORPH_CLOSE, structuring_element).view(bool)
        for m in raw_masks
    ]


def _compute_f_measure(truth: Bools, predicted: list[Bools]) -> float:
    return metrics.score_masks(truth, predicted[-len(truth) :]).f_measure


def _score_baselines(frames: Bytes, truth: Bools) -> Row:
    return {
        "Plain model": f"{_compute_f_measure(truth, _run_sparsekit(frames, method='plain')):.3f}",
        "MOG2": f"{_compute_f_measure(truth, _run_opencv(_MOG2, frames)):.3f}",
        "KNN": f"{_compute_f_measure(truth, _run_opencv(_KNN, frames)):.3f}",
    }


def _select_validation_masks(name: str, frames: Bytes, truth: Bools) -> Bools:
    return truth[TRAINING_FRAME_COUNTS.get(name, 0) - len(frames) :]


def evaluate_foreground() -> Iterator[Row]:
    """Foreground F-measure on real video.

    Pooled over pixels, with the default settings. `tools/fit_background_model` trains on the
    first frames of highway and canoe, and "Held out" scores only the other frames, for sparsekit
    and for the better of MOG2 and KNN. The fit does not use campus, but the design was checked
    against all three clips, so that score is optimistic. The labels of highway and canoe exclude an
    object's blurred contour, which the fit learns. OpenCV's masks get a 5×5 median and closing.
    """
    for name, goal in _GOALS.items():
        frames, truth = datasets.fetch_foreground(name)
        predicted = _run_sparsekit(frames)
        score = _compute_f_measure(truth, predicted)
        held_out = _select_validation_masks(name, frames, truth)
        baseline_score = max(
            _compute_f_measure(held_out, _run_opencv(p, frames)) for p in _BASELINES
        )
        yield {
            "Clip": name,
            "sparsekit": format_against_goal(f"{score:.3f}", f"{goal}", score >= goal),
            **_score_baselines(frames, truth),
            "Held out": f"{_compute_f_measure(held_out, predicted):.3f} and {baseline_score:.3f}",
        }


def evaluate_vibration() -> Iterator[Row]:
    """Foreground F-measure under simulated vibration.

    Translation of the given RMS amplitude, with rotation and rolling shutter, from
    `tools/camera_effects.py`. The fit used other amplitudes and seeds. "Held out" scores only the
    frames that it did not use, for sparsekit and for the better of MOG2 and KNN.
    """
    for name, amplitude in product(_GOALS, (0.5, 2, 5)):
        frames, truth = camera_effects.add_vibration(
            datasets.fetch_foreground(name), amplitude, 320
        )
        masks = [
            _run_sparsekit(frames),
            *(_run_opencv(baseline, frames) for baseline in _BASELINES),
        ]
        score, mog2_score, knn_score = (_compute_f_measure(truth, predicted) for predicted in masks)
        held_out = _select_validation_masks(name, frames, truth)
        held_out_score, *baseline_scores = (_compute_f_measure(held_out, m) for m in masks)
        margin = score - max(mog2_score, knn_score)
        yield {
            "Clip": name,
            "Pixels": f"{amplitude}",
            "sparsekit": f"{score:.3f}",
            "MOG2": f"{mog2_score:.3f}",
            "KNN": f"{knn_score:.3f}",
            "Margin": format_against_goal(f"{margin:+.3f}", "+0.03", margin >= 0.03),
            "Held out": f"{held_out_score:.3f} and {max(baseline_scores):.3f}",
        }


def evaluate_empty_scenes() -> Iterator[Row]:
    """False positives in an empty scene.

    200 frames under each simulated effect, with strengths and seeds that the fit did not use. A
    frame after the first 40 is flagged if over 5% of it is foreground.
    """
    clip = camera_effects.make_background_only_clip(200, 240, seed=330)
    effects = {
        "Vibration of 5 pixels": partial(camera_effects.add_vibration, clip, 5),
        "Exposure changes of up to 1.5 stops": partial(
            camera_effects.add_exposure_changes, clip, 1.5
        ),
        "Infrared mode, on and off": partial(camera_effects.add_infrared_switch, clip, 70, 140),
        "Night noise of 10 grey levels": partial(camera_effects.add_low_light, clip, 0.01, 10),
    }
    for name, apply_effect in effects.items():
        frames, _ = apply_effect(seed=331)
        object_count = video.track_objects(frames)["object"].nunique()
        flagged_count, mog2_flagged_count = (
            int(np.count_nonzero(np.mean(masks[40:], axis=(1, 2)) > 0.05))
            for masks in (_run_sparsekit(frames), _run_opencv(_MOG2, frames))
        )
        yield {
            "Effect": name,
            "Objects": format_against_goal(str(object_count), "0", object_count == 0),
            "Flagged frames": format_against_goal(str(flagged_count), "5", flagged_count <= 5),
            "Flagged by MOG2": str(mog2_flagged_count),
        }


def evaluate_sudden_dimming() -> Iterator[Row]:
    """Foreground F-measure under a sudden drop in brightness.

    The highway, with frames 200 to 299 multiplied by 0.55.
    """
    frames, truth = datasets.fetch_foreground("highway")
    undimmed_score = _compute_f_measure(truth, _run_sparsekit(frames))
    frames[200:300] = frames[200:300] * 0.55
    dimmed_score = _compute_f_measure(truth, _run_sparsekit(frames))
    yield {
        "sparsekit": format_against_goal(
            f"{dimmed_score:.3f}", "a loss under 0.03", undimmed_score - dimmed_score < 0.03
        ),
        "MOG2": f"{_compute_f_measure(truth, _run_opencv(_MOG2, frames)):.3f}",
        "KNN": f"{_compute_f_measure(truth, _run_opencv(_KNN, frames)):.3f}",
    }


def evaluate_counting() -> Iterator[Row]:
    """Counting objects that cross and stop.

    Five scenes of `make_crossing` for each row, on seeds that nothing was tuned on. The error is
    the sum of the scenes' absolute errors, so that errors cancel only within a scene.
    """
    for n_objects in (5, 15):
        scenes = (datasets.make_crossing(n_objects, random_state=s)[0] for s in range(310, 315))
        counts = np.array([video.track_objects(frames)["object"].nunique() for frames in scenes])
        error = np.abs(counts - n_objects).mean() / n_objects
        yield {
            "Objects in a scene": str(n_objects),
            "Counted": ", ".join(map(str, counts)),
            "Error": format_against_goal(f"{error:.1%}", "10%", error <= 0.1),
        }


def evaluate_dynamic_backgrounds() -> Iterator[Row]:
    """Foreground F-measure on generated scenes.

    The last 100 of 150 frames of `make_scene`, averaged over three seeds that nothing was tuned on.
    """
    for kind in ("still", "clouds", "water", "leaves"):
        rows = []
        for seed in (301, 302, 303):
            frames, truth = datasets.make_scene(kind, n_frames=150, random_state=seed)
            scores = {"sparsekit": f"{_compute_f_measure(truth[50:], _run_sparsekit(frames)):.3f}"}
            rows.append(scores | _score_baselines(frames, truth[50:]))
        means = {name: np.mean([float(row[name]) for row in rows]) for name in rows[0]}
        row = {"Scene": kind} | {name: f"{mean:.3f}" for name, mean in means.items()}
        if kind == "leaves":
            row["sparsekit"] = format_against_goal(
                row["sparsekit"], "0.94", means["sparsekit"] >= 0.94
            )
        yield row


def evaluate_large_frames() -> Iterator[Row]:
    """Foreground F-measure at 1280×720.

    The last 30 of 80 frames of `make_scene`, on a seed that nothing was tuned on. The default cells
    are 3×3 pixels.
    """
    for kind in ("clouds", "leaves"):
        frames, truth = datasets.make_scene(kind, n_frames=80, shape=(720, 1280), random_state=305)
        full_resolution = _run_sparsekit(frames, cell_size=1)
        yield {
            "Scene": kind,
            "sparsekit": f"{_compute_f_measure(truth[50:], _run_sparsekit(frames)):.3f}",
            "`cell_size=1`": f"{_compute_f_measure(truth[50:], full_resolution):.3f}",
            "MOG2": f"{_compute_f_measure(truth[50:], _run_opencv(_MOG2, frames)):.3f}",
        }


def _run_downsampled_mog2(frames: Bytes) -> list[Bools]:
    """Run MOG2 at the resolution of `BackgroundModel`'s cells, and upsample its masks."""
    height, width = frames.shape[1:3]
    cell_size = math.ceil(math.sqrt(height * width / 2**17))
    if cell_size == 1:
        return _run_opencv(_MOG2, frames)
    downsampled_size = width // cell_size, height // cell_size
    downsampled: Any = (
        cv2.resize(frame, downsampled_size, interpolation=cv2.INTER_AREA) for frame in frames
    )
    masks = (mask.view(np.uint8) for mask in _run_opencv(_MOG2, downsampled))
    return [
        cv2.resize(m, (width, height), interpolation=cv2.INTER_NEAREST).view(bool) for m in masks
    ]


def _measure_speed(name: str, frames: Bytes) -> Row:
    calls = {
        "sparsekit": partial(_run_sparsekit, frames),
        "MOG2": partial(_run_downsampled_mog2, frames),
    }
    timing, baseline_timing = time_interleaved(calls, 3).values()
    cv2.setNumThreads(2)
    threaded, baseline_threaded = time_interleaved(calls, 1).values()
    cv2.setNumThreads(1)
    return {
        "Clip": f"{name}, {frames.shape[2]}×{frames.shape[1]}",
        "sparsekit": f"{len(frames) / timing.seconds:,.0f}",
        "MOG2": f"{len(frames) / baseline_timing.seconds:,.0f}",
        "Speed-up": format_speedup(timing, baseline_timing, 2),
        "Two threads: sparsekit and MOG2": " and ".join(
            f"{len(frames) / run.seconds:,.0f}" for run in (threaded, baseline_threaded)
        ),
        "Allocated": measure_peak_allocation(partial(_run_sparsekit, frames[:3])),
    }


def time_background_model() -> Iterator[Row]:
    """Background modelling, frames per second.

    Colour frames, with each library's mask post-processing included. Above 480×270 sparsekit
    downsamples to cells of several pixels, and MOG2 is given the same downsampling. MOG2's mask is
    then upsampled, while sparsekit's is refined at full resolution along its boundary. With two
    threads OpenCV divides each frame between them, while sparsekit still runs on one.
    """
    for name in ("highway", "campus"):
        yield _measure_speed(name, datasets.fetch_foreground(name)[0])
    for shape, n_frames in [((240, 320), 400), ((720, 1280), 100), ((1080, 1920), 50)]:
        frames = video.read_frames(datasets.clip_path(), size=shape, stop=n_frames)
        yield _measure_speed("square", np.array(list(frames)))


def measure_long_video() -> Iterator[Row]:
    """30,000 frames.

    One model processes a generated scene of 500 frames, 64×48, 60 times over. `shot_table` reads
    as many frames from an iterator.
    """
    frames, truth = datasets.make_scene("clouds", n_frames=500, shape=(48, 64), random_state=304)
    model = video.BackgroundModel()
    for epoch in range(1, 61):
        predicted = [model.apply(frame) for frame in frames]
        if epoch in (6, 60):
            replayed = (frames[t % 500] for t in range(model.n_frames_))
            yield {
                "Frames": f"{model.n_frames_:,}",
                "F-measure of the last 500": f"{_compute_f_measure(truth, predicted):.3f}",
                "Model size": format_bytes(len(pickle.dumps(model))),
                "`shot_table` allocates": measure_peak_allocation(
                    partial(video.shot_table, replayed)
                ),
            }
