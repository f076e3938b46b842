"""Fit the penalties of `cluster_points` by grid search: ``python -m tools.fit_motion_penalties``.

The training set has the first 27 Hopkins155 sequences and subsets of their points and frames,
segments of the highway clip, and generated scenes. The first line printed is the fitted value.
"""

from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from sparsekit import datasets, motion
from sparsekit._shared.types import Floats, Ints
from sparsekit.metrics import clustering_error
from sparsekit.motion._points import build_graphs
from sparsekit.motion._segmentation.features import compute_features
from sparsekit.motion._segmentation.model_selection import Penalties, generate_partitions
from sparsekit.motion._tracks import normalize_tracks

type Scene = tuple[str, Floats, Ints]  # kind, tracks and true labels

GRID = (range(10, 32, 2), range(-60, 20, 10), range(7))  # one axis per field of Penalties
KIND_WEIGHTS = {
    "whole": 3.0,
    "10 per body": 1.0,
    "one small body": 1.0,
    "single": 1.0,
    "small single": 1.0,
    "short": 0.5,
    "highway": 0.5,
    "rigid": 0.5,
    "deforming": 0.5,
}
SMALL_BODY_POINTS = 10
MIN_CAR_DISPLACEMENT_PIXELS = 3
MIN_CAR_POINTS = 8


def subsample_bodies(
    tracks: Floats, truth: Ints, sizes: Ints | int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Keep at most ``sizes[k]`` random points of the k-th body."""
    bodies = np.unique(truth)
    indices = np.concatenate(
        [
            rng.permutation(np.flatnonzero(truth == body))[:size]
            for body, size in zip(bodies, np.broadcast_to(sizes, len(bodies)), strict=True)
        ]
    )
    return tracks[:, indices], truth[indices]


def generate_hopkins_scenes(rng: np.random.Generator) -> Iterator[Scene]:
    for all_tracks, all_truth in datasets.fetch_hopkins155().values():
        yield "short", all_tracks[: rng.integers(8, 15)], all_truth
        for omitted_label in range(-1, 3 if all_truth.max() == 2 else 0):
            tracks = all_tracks[:, all_truth != omitted_label]
            truth = all_truth[all_truth != omitted_label]
            yield "whole", tracks, truth
            for _ in range(3):
                yield "10 per body", *subsample_bodies(tracks, truth, SMALL_BODY_POINTS, rng)
            sizes = np.unique_counts(truth).counts
            sizes[rng.choice(sizes.argsort()[:-1])] = SMALL_BODY_POINTS
            yield "one small body", *subsample_bodies(tracks, truth, sizes, rng)
        for body in np.unique(all_truth):
            single_body = all_tracks[:, all_truth == body], all_truth[all_truth == body]
            yield "single", *single_body
            yield "small single", *subsample_bodies(*single_body, int(rng.integers(16, 32)), rng)


def generate_highway_scenes() -> Iterator[Scene]:
    """Yield tracks of 20 frames, in which a point that moves is labelled as a car."""
    frames, _ = datasets.fetch_foreground("highway")
    for start, find_new in product(range(60, 360, 20), [False, True]):
        tracks = motion.track_points(frames[start : start + 20], find_new=find_new)
        tracks = motion.complete_tracks(tracks)
        displacement = np.hypot(*(tracks[-1] - tracks[0]).T)
        yield "highway", tracks, (displacement > MIN_CAR_DISPLACEMENT_PIXELS).astype(np.int64)


def generate_synthetic_scenes(rng: np.random.Generator) -> Iterator[Scene]:
    """Yield non-rigid bodies, and rigid ones with smooth motion and white or drifting noise."""
    for n_shapes, n_points in product([[2], [3], [4], [2, 2], [1, 3], [2, 1, 2]], [30, 60, 90]):
        tracks, truth, _ = datasets.make_body_tracks(n_shapes, n_points=n_points, random_state=rng)
        yield "deforming", tracks, truth
    time = np.linspace(0, 1, 25)[:, None, None]
    for n_bodies, n_points, has_drift, _ in product([1, 2, 3], [10, 20, 50], [0, 1], range(5)):
        bodies = []
        for _ in range(n_bodies):
            shape = rng.normal(0, 35, (n_points, 3))
            if rng.random() < 0.5:  # two separate patches of one body
                shape[::2, :2] += rng.normal(0, 100, 2)
            cameras = np.eye(3, 2) + time * rng.normal(0, rng.uniform(0, 0.2), (3, 2))
            offsets = rng.normal(0, 80, 2) + time * rng.normal(0, 20, 2)
            bodies.append(shape @ cameras + offsets)
        tracks = np.hstack(bodies)
        noise = rng.normal(0, 0.5, tracks.shape)
        noise = noise.cumsum(axis=0) / 5 if has_drift else noise
        yield "rigid", tracks + noise, np.repeat(range(n_bodies), n_points)


def compute_error(kind: str, truth: Ints, labels: Ints) -> float:
    """Return the clustering error, with equal weight per body if one body has few points."""
    if kind == "highway":
        is_background = labels == np.bincount(labels[truth == 0]).argmax()
        miss_rate = is_background[truth == 1].mean() if truth.sum() >= MIN_CAR_POINTS else 0
        return float(1 - is_background[truth == 0].mean() + miss_rate) / 2
    if kind == "one small body":
        repeats = len(truth) // np.bincount(truth)[truth]
        return clustering_error(truth.repeat(repeats), labels.repeat(repeats))
    return clustering_error(truth, labels)


def main() -> None:
    rng = np.random.default_rng(0)
    scenes = [
        *generate_hopkins_scenes(rng),
        *generate_highway_scenes(),
        *generate_synthetic_scenes(rng),
    ]
    grid = pd.MultiIndex.from_product(GRID, names=Penalties._fields)
    penalties = Penalties(*grid.to_frame().to_numpy(float).T)
    errors: dict[str, list[Floats]] = {kind: [] for kind in KIND_WEIGHTS}
    for kind, raw_tracks, truth in scenes:
        tracks = normalize_tracks(raw_tracks)
        features = compute_features(tracks)
        graphs = build_graphs(tracks, None, None, False, 0)
        partitions = list(generate_partitions(tracks, features, graphs, None))
        scores = [p.compute_score(features.signal_rank, penalties) for p in partitions]
        partition_errors = [
            compute_error(kind, truth[p.graph.sample], p.labels) for p in partitions
        ]
        errors[kind].append(np.take(partition_errors, np.argmax(scores, axis=0)))
    table = pd.DataFrame({kind: np.mean(rows, axis=0) for kind, rows in errors.items()}, grid)
    table["weighted mean"] = np.average(table, axis=1, weights=list(KIND_WEIGHTS.values()))
    print(table.nsmallest(12, "weighted mean").to_string(float_format="{:.2%}".format))


if __name__ == "__main__":
    main()
