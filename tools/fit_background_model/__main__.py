"""Fit the background model: ``python -m tools.fit_background_model``, about two minutes.

The script overwrites ``hyperparameters.json`` and ``boundary_network.npz``, and its result depends
on neither. It trains the boundary network, runs a coordinate search over the hyperparameters from
``INITIAL_HYPERPARAMETERS``, and retrains the network.
"""

import json
from collections.abc import Callable
from functools import partial

import numpy as np

from sparsekit import metrics, video
from sparsekit._shared.types import Bytes
from sparsekit.video._background.tiled_model import (
    HYPERPARAMETERS_PATH,
    Hyperparameters,
    TiledModel,
)
from sparsekit.video._masks.boundary import NETWORK_PATH
from sparsekit.video._masks.mask_inference import MAX_SPATIAL_COUPLING
from tools.fit_background_model import training_clips
from tools.fit_background_model.boundary_training import train_boundary_network
from tools.fit_background_model.training_clips import LabelledClip

INITIAL_HYPERPARAMETERS = Hyperparameters(
    threshold=7.0,
    max_background_evidence=0.2,
    spatial_coupling=4.0,
    temporal_coupling=0.03,
    noise_std=0.02,
    noise_gain=2.0,
    brightness_std=0.04,
    position_std=0.4,
    position_gain=2.0,
    outlier_std=0.1,
    code_prior_weight=0.05,
    foreground_weight=0.05,
    degrees_of_freedom=20.0,
    min_foreground_rate=0.01,
)
STEP_FACTOR = 1.5
MIN_IMPROVEMENT = 0.002  # steps with smaller gains overfit: they lower F on validation clips
# The objective is the weighted mean F-measure minus these multiples of the three other errors.
FALSE_POSITIVE_COST = 2.0  # of the mean foreground fraction of the empty scenes
FALSE_OBJECT_COST = 0.01  # of the number of objects tracked in the empty scenes
COUNTING_COST = 0.03  # of the mean relative counting error


def compute_f_measure(clip: LabelledClip) -> float:
    masks = list(map(video.BackgroundModel().apply, clip.frames))
    return metrics.score_masks(clip.truth, masks[-len(clip.truth) :]).f_measure


def compute_foreground_fraction(frames: Bytes) -> float:
    return float(np.mean(list(map(video.BackgroundModel().apply, frames))))


def count_objects(frames: Bytes) -> int:
    return int(video.track_objects(frames)["object"].nunique())


def compute_objective(
    clips: list[LabelledClip],
    empty_scenes: list[Bytes],
    counting_scenes: list[tuple[Bytes, int]],
    hyperparameters: Hyperparameters,
    cutoff: float,
) -> float:
    """Install ``hyperparameters`` in the model, and return the objective to maximize.

    If the F-measure, an upper bound, is below ``cutoff``, return it without the penalties.
    """
    TiledModel.hyperparameters = hyperparameters
    weights = [clip.weight for clip in clips]
    f_measure = np.average(list(map(compute_f_measure, clips)), weights=weights)
    if f_measure < cutoff:
        print(f"pruned: F {f_measure:.4f}", tuple(hyperparameters), flush=True)
        return float(f_measure)
    false_positive_rate = np.mean(list(map(compute_foreground_fraction, empty_scenes)))
    false_object_count = sum(map(count_objects, empty_scenes))
    counting_error = np.mean([abs(count_objects(frames) / n - 1) for frames, n in counting_scenes])
    objective = (
        f_measure
        - FALSE_POSITIVE_COST * false_positive_rate
        - FALSE_OBJECT_COST * false_object_count
        - COUNTING_COST * counting_error
    )
    print(
        f"{objective:.4f}: F {f_measure:.4f}, false positives {false_positive_rate:.3%},",
        f"false objects {false_object_count}, counting error {counting_error:.1%}",
        tuple(hyperparameters),
        flush=True,
    )
    return float(objective)


def search_coordinates(
    objective: Callable[[Hyperparameters, float], float], initial: Hyperparameters
) -> Hyperparameters:
    """Divide or multiply each field in turn by ``STEP_FACTOR`` while ``objective`` rises."""
    best = initial
    best_value = objective(best, -np.inf)
    for field in Hyperparameters._fields:
        start = best
        for factor in (1 / STEP_FACTOR, STEP_FACTOR):
            while True:
                value = float(f"{getattr(best, field) * factor:.2g}")
                candidate = best._replace(**{field: value})
                if candidate.spatial_coupling > MAX_SPATIAL_COUPLING:
                    break
                cutoff = best_value + MIN_IMPROVEMENT
                if (candidate_value := objective(candidate, cutoff)) < cutoff:
                    break
                best, best_value = candidate, candidate_value
            if best != start:
                break
    return best


def main() -> None:
    clips = list(training_clips.generate_labelled_clips())
    objective = partial(
        compute_objective,
        clips,
        list(training_clips.generate_background_only_clips()),
        list(training_clips.generate_counting_scenes()),
    )
    TiledModel.hyperparameters = INITIAL_HYPERPARAMETERS
    TiledModel.boundary_network = train_boundary_network(clips)
    TiledModel.hyperparameters = best = search_coordinates(objective, INITIAL_HYPERPARAMETERS)
    if best != INITIAL_HYPERPARAMETERS:
        TiledModel.boundary_network = train_boundary_network(clips)
    HYPERPARAMETERS_PATH.write_text(json.dumps(best._asdict(), indent=2) + "\n")
    np.savez(NETWORK_PATH, **TiledModel.boundary_network._asdict())


if __name__ == "__main__":
    main()
