"""Benchmarks of factorization and tracking against scikit-learn and OpenCV."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
from skimage import color, data, transform
from sklearn.cluster import KMeans, SpectralClustering

from benchmarks.harness import (
    Row,
    format_against_goal,
    format_speedup,
    measure_peak_allocation,
    time_interleaved,
)
from sparsekit import datasets, lp, motion
from sparsekit._shared.types import Bytes, Floats, Ints
from sparsekit.metrics import clustering_error


def _cluster_with_sklearn(samples: Floats, n_clusters: int) -> Ints:
    model = SpectralClustering(n_clusters, affinity="nearest_neighbors", random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # disconnected graph
        return model.fit_predict(samples.reshape(len(samples), -1))


def time_clustering() -> Iterator[Row]:
    """Clustering many frames, and many points.

    Three generated shapes or bodies, `n_clusters` given, against scikit-learn's
    `SpectralClustering` on nearest neighbours (its default, a dense kernel, is slower).
    """
    for n in (1_000, 10_000):
        frames, shapes = datasets.make_shape_tracks(3, n_frames=n, n_points=100, random_state=71)
        points, bodies, _ = datasets.make_body_tracks(
            [1, 1, 1], n_frames=30, n_points=n // 3 + 1, random_state=72
        )
        points, bodies = points[:, :n], bodies[:n]
        cases = [
            (
                f"{n:,} frames of 100 points",
                partial(motion.cluster_frames, frames, 3),
                frames,
                shapes,
            ),
            (
                f"{n:,} points in 30 frames",
                partial(motion.cluster_points, points, 3),
                points.swapaxes(0, 1),
                bodies,
            ),
        ]
        for name, call, samples, truth in cases:
            timing, baseline_timing = time_interleaved(
                {"sparsekit": call, "baseline": partial(_cluster_with_sklearn, samples, 3)}
            ).values()
            baseline_error = clustering_error(truth, baseline_timing.result)
            yield {
                "Input": name,
                "sparsekit": f"{timing}, {clustering_error(truth, timing.result):.1%} error",
                "scikit-learn": f"{baseline_timing}, {baseline_error:.1%} error",
                "Speed-up": format_speedup(timing, baseline_timing, 2)
                if n > 1000
                else f"{baseline_timing.seconds / timing.seconds:.2g}x",
                "Allocated": measure_peak_allocation(call),
            }


def _track_with_opencv(frames: list[Bytes], points: Floats) -> Floats:
    options: dict[str, Any] = {"winSize": (15, 15), "maxLevel": 4}
    tracks = [points.astype(np.float32)]
    for previous, current in pairwise(frames):
        forward, _, _ = cv2.calcOpticalFlowPyrLK(previous, current, tracks[-1], None, **options)
        backward, _, _ = cv2.calcOpticalFlowPyrLK(current, previous, forward, None, **options)
        forward[np.hypot(*(backward - tracks[-1]).T) > 1] = -1000
        tracks.append(forward)
    return np.where(np.array(tracks) < 0, np.nan, tracks)


def time_tracking() -> Iterator[Row]:
    """Tracking.

    A 640x480 photograph that translates by up to 9 pixels, rotates by 0.1° and scales by 0.1% per
    frame, for 11 frames. Both trackers use the same corners, a window of 15, five pyramid levels
    and a forward-backward check. The error is per frame pair, averaged over points and frames.
    """
    cv2.setNumThreads(1)
    image = transform.resize(color.rgb2gray(data.coffee()), (600, 800))
    rng = np.random.default_rng(73)
    shifts = 60 + rng.uniform(-6.3, 6.3, (11, 2)).cumsum(axis=0)
    warps = [
        transform.SimilarityTransform(
            scale=1.001**t, rotation=np.radians(0.1 * t), translation=shift
        )
        for t, shift in enumerate(shifts)
    ]
    frames = [
        np.rint(255 * transform.warp(image, warp, output_shape=(480, 640), order=3)).astype(
            np.uint8
        )
        for warp in warps
    ]

    def format_accuracy(tracks: Floats) -> str:
        steps = zip(pairwise(tracks), pairwise(warps), strict=True)
        errors = [
            np.hypot(*(b - current_warp.inverse(previous_warp(a))).T)
            for (a, b), (previous_warp, current_warp) in steps
        ]
        tracked_fraction = np.isfinite(tracks[-1, :, 0]).mean()
        return f"mean error {np.nanmean(errors):.3f} px, {tracked_fraction:.0%} kept"

    for n, min_distance in [(300, 5), (3000, 1)]:
        corners = motion.track_points(frames[:1], n_points=n, min_distance=min_distance)[0]
        call = partial(motion.track_points, frames, points=corners, keep_lost=True)
        timing, baseline_timing = time_interleaved(
            {"sparsekit": call, "baseline": partial(_track_with_opencv, frames, corners)}
        ).values()
        yield {
            "Points": f"{len(corners):,}",
            "sparsekit": f"{timing}, {format_accuracy(timing.result)}",
            "OpenCV": f"{baseline_timing}, {format_accuracy(baseline_timing.result)}",
            "Speed-up": format_speedup(timing, baseline_timing, 2),
            "Allocated": measure_peak_allocation(call),
        }


def evaluate_hopkins() -> Iterator[Row]:
    """Motion segmentation on Hopkins155.

    Mean clustering error. The score was selected and fitted on 27 training sequences. Earlier
    designs were compared on the other 44, chiefly on the even-numbered half. The odd-numbered half
    is the test set, though some of its sequences are pairs of bodies from the same videos. The
    strongest baseline that we can run is our implementation of sparse subspace clustering, with
    the better of two regularization parameters for each column. On all 155 sequences, the code of
    Ji, Salzmann and Li reports 0.79% with the number of motions given.
    """
    held_out = list(datasets.fetch_hopkins155(more=True).values())
    training = list(datasets.fetch_hopkins155().values())
    costeira_kanade = partial(motion.cluster_points, method="costeira_kanade")
    methods: list[tuple[str, list[Callable[[Floats, int], Ints]], float | None]] = [
        ("`cluster_points`, count given", [motion.cluster_points], 0.01),
        ("`cluster_points`, count not given", [lambda t, _: motion.cluster_points(t)], 0.02),
        (
            "Sparse subspace clustering",
            [partial(_cluster_sparse_subspaces, alpha) for alpha in (800, 20_000)],
            None,
        ),
        ("Costeira-Kanade", [costeira_kanade], None),
    ]
    for name, variants, goal in methods:
        errors = np.array(
            [
                [clustering_error(s, f(t, int(s.max()) + 1)) for t, s in held_out + training]
                for f in variants
            ]
        )
        errors_by_split = (errors[:, 1:44:2], errors[:, :44], errors[:, 44:])
        test_error, held_out_error, training_error = (
            split_errors.mean(axis=1).min() for split_errors in errors_by_split
        )
        formatted = f"{held_out_error:.2%}"
        yield {
            "Method": name,
            "Test (22)": f"{test_error:.2%}",
            "All 44": format_against_goal(formatted, f"{goal:.0%}", held_out_error <= goal)
            if goal
            else formatted,
            "Training (27)": f"{training_error:.2%}",
        }


def evaluate_small_bodies() -> Iterator[Row]:
    """Motion segmentation with ten points per body.

    Five random subsets of each of the 44 Hopkins155 sequences outside the training set, with the
    number of bodies estimated. A sequence is merged if too few bodies are found, and split if too
    many. Counts are means over the subsets, with their range.
    """
    sequences = datasets.fetch_hopkins155(more=True).values()
    rng = np.random.default_rng(0)
    errors = np.empty((5, len(sequences)))
    count_errors = np.empty(errors.shape, int)
    for repeat, (index, (tracks, truth)) in product(range(len(errors)), enumerate(sequences)):
        bodies = [np.flatnonzero(truth == body) for body in np.unique(truth)]
        subset = np.concatenate([rng.permutation(body)[:10] for body in bodies])
        labels = motion.cluster_points(tracks[:, subset])
        errors[repeat, index] = clustering_error(truth[subset], labels)
        count_errors[repeat, index] = labels.max() + 1 - len(bodies)
    merged_counts = (count_errors < 0).sum(axis=1)
    split_counts = (count_errors > 0).sum(axis=1)
    yield {
        "Mean error": f"{errors.mean():.2%}",
        "Merged, of 44": format_against_goal(
            f"{merged_counts.mean():.1f} ({merged_counts.min()} to {merged_counts.max()})",
            "2",
            merged_counts.mean() <= 2,
        ),
        "Split, of 44": f"{split_counts.mean():.1f} ({split_counts.min()} to {split_counts.max()})",
    }


def _cluster_sparse_subspaces(alpha: float, tracks: Floats, n_clusters: int) -> Ints:
    """Run sparse subspace clustering (Elhamifar and Vidal) with the affine constraint, by ADMM."""
    Y = motion.correspondence_matrix(tracks - tracks.mean(axis=(0, 1)))
    G = Y.T @ Y
    G *= alpha / np.abs(G - np.diag(G.diagonal())).max(axis=0).min()
    inverse = np.linalg.inv(G + alpha * (np.eye(len(G)) + 1))
    C = np.zeros(G.shape)
    U = np.zeros(G.shape)  # dual variable of Z = C
    u = np.zeros(len(G))  # dual variable of the affine constraint
    for _ in range(100):
        Z = inverse @ (G + alpha * (C - U + 1 - u))
        C = lp.gst(Z + U, 1 / alpha, 1)
        np.fill_diagonal(C, 0)
        U = U + Z - C
        u = u + Z.sum(axis=0) - 1
    C = np.abs(C) / np.abs(C).max(axis=0)
    model = SpectralClustering(n_clusters, affinity="precomputed", random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # disconnected graph
        return model.fit_predict(C + C.T)


def evaluate_frame_clustering() -> Iterator[Row]:
    """Frames by shape.

    Clustering error. Generated shapes: 20 draws for each of 2 to 6 shapes, in random poses, noise
    0.5, `n_clusters` estimated (k-means is given it). Faces: four recordings of grammatical facial
    expressions, two clusters, as recorded and with a random similarity transform of every frame.
    """
    generated = [
        datasets.make_shape_tracks(2 + seed % 5, random_state=seed) for seed in range(500, 600)
    ]
    faces = list(datasets.fetch_face_landmarks().values())
    jittered = [(datasets.shake_camera(tracks, random_state=74), truth) for tracks, truth in faces]
    for name, recordings, n_clusters, goal in [
        ("Generated shapes", generated, None, 0.01),
        ("Faces", faces, 2, 0.15),
        ("Faces with camera jitter", jittered, 2, 0.15),
    ]:
        errors = [
            [
                clustering_error(truth, labels)
                for labels in (
                    motion.cluster_frames(tracks, n_clusters),
                    motion.cluster_frames(tracks, int(truth.max()) + 1, method="side_by_side"),
                    KMeans(truth.max() + 1, n_init=4, random_state=0).fit_predict(
                        tracks.reshape(len(tracks), -1)
                    ),
                )
            ]
            for tracks, truth in recordings
        ]
        error, side_by_side_error, k_means_error = np.mean(errors, axis=0)
        yield {
            "Data": name,
            "`cluster_frames`": format_against_goal(f"{error:.1%}", f"{goal:.0%}", error <= goal),
            "Rows side by side": f"{side_by_side_error:.1%}",
            "k-means": f"{k_means_error:.1%}",
        }


TIMED = [time_clustering, time_tracking]
UNTIMED = [evaluate_hopkins, evaluate_small_bodies, evaluate_frame_clustering]
