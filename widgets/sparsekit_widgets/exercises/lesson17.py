"""Answer validators for lesson 17."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def lonely_pixel(score: float) -> str:
    require_close(
        score,
        3,
        (
            2,
            "The four neighbours cost 2, and the evidence is the foreground score "
            "(surprise) minus 1.",
        ),
        (1.5, "That accounts for one neighbour. There are four."),
        (5, "That is for a coupling of 1. Here it is 0.5."),
        hint="Set the evidence, s − 1, equal to what the disagreeing neighbours cost.",
    )
    return (
        "At coupling 1 it would take 5, and scores are clipped at 4: isolated pixels are removed."
    )


def blob_centres(compute_centroids: Callable[[ArrayLike], ArrayLike]) -> str:
    blobs = np.zeros((6, 9), int)
    blobs[0:2, 4:7] = 1
    blobs[3:6, 1] = 2
    blobs[5, 2] = 2
    centroids = np.array([[5, 0.5], [1.25, 4.25]])
    require_close(
        compute_centroids(blobs),
        centroids,
        (centroids[:, ::-1], "Those are (row, column). The column, u, comes first."),
        (centroids[:1], "The last blob is missing: range excludes its end."),
        ([[5, 0.5], [1.5, 4]], "That is the middle of each bounding box. Average the pixels."),
        case="For two blobs",
    )
    require_close(
        compute_centroids(np.diag([1, 2, 3])), [[0, 0], [1, 1], [2, 2]], case="For three blobs"
    )
    return "It is simpler than tracking, but two balls that touch become one object."


def add_velocity(compute_features: Callable[[ArrayLike], ArrayLike]) -> str:
    tracks = np.array([[10.0, 40], [14, 44], [12, 48]]) + np.arange(5)[:, None, None] * [2, -1]
    require_close(
        compute_features(tracks),
        [16, 42, 2, -1],
        ([16, 42, 8, -4], "That is the whole displacement. Divide by the number of steps."),
        ([16, 42, 1.6, -0.8], "Five frames have only four steps between them."),
        ([12, 44, 2, -1], "That position is the first frame's. Average over the frames too."),
        ([16, 42, -2, 1], "The velocity points backwards: take later minus earlier."),
        case="For three points that move by (2, −1) a frame",
    )
    return "With these instances the learner could also find a one-way street."


def link(link_detections: Callable[[ArrayLike], ArrayLike]) -> str:
    # Each of three objects moves most of the way to the next one's previous position.
    tracks = np.array([[0.0, 0], [10, 1], [20, 2]]) + np.arange(4)[:, None, None] * [6, 0]
    shuffled = np.array([np.roll(frame, t, axis=0) for t, frame in enumerate(tracks)])
    nearest_neighbor_tracks = [tracks[0]]
    for frame in tracks[1:]:
        nearest_neighbor_tracks.append(
            frame[
                np.linalg.norm(nearest_neighbor_tracks[-1][:, None] - frame, axis=2).argmin(axis=1)
            ]
        )
    require_close(
        link_detections(shuffled),
        tracks,
        (shuffled, "Nothing has been reordered."),
        (
            nearest_neighbor_tracks,
            "Two objects are assigned the same blob. Match them all at once, one to one.",
        ),
        (tracks[1:], "Keep the first frame too."),
        case="For three objects in four frames",
        hint="The objects are swapped. Match each frame with the last one as you reordered "
        "it, and check that the objects are the rows of your cost matrix.",
    )
    angles = np.arange(5)[:, None] * np.pi / 4 + [0, np.pi]
    circular_tracks = np.stack([np.cos(angles), np.sin(angles)], axis=2)
    require_close(
        link_detections(circular_tracks),
        circular_tracks,
        hint="Two objects that circle each other get swapped. Compare each frame with the one "
        "before, and not with the first.",
    )
    return (
        "These are tracks without corner detection. Each object's column is ready for exercise 3."
    )
