"""Answer validators for lesson 13."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def hoyer_by_hand(answer: float) -> str:
    require_close(
        answer,
        0.6,
        (1.4, "That is the ratio of the two norms. Now put it into the formula."),
        (
            0.5,
            "That is the fraction of zeros. "
            "Hoyer's measure also reflects that 3 and 4 are unequal.",
        ),
        (0.4, "That is reversed: a single non-zero entry must score 1."),
        tolerance=1e-3,
        hint="The entries add up to 7, the l2 norm is 5, and r is 4.",
    )
    return "The measure is invariant to the scale of the coefficients."


def fair_labels(assign_labels: Callable[..., ArrayLike]) -> str:
    H = np.array([[1.0, 3], [1, 4.5], [1, 6], [1, 8]])
    W = np.array([[3.0, 4, 0], [0, 0, 1]])
    require_close(
        assign_labels(H, W),
        [0, 0, 1, 1],
        (
            [1, 1, 1, 1],
            "The first component has five times the norm: scale its coefficients by it.",
        ),
        ([0, 0, 0, 1], "That scales by each component's sum. Use its norm."),
        ([0, 1, 1, 1], "That scales by each component's largest entry. Use its norm."),
        ([0, 0, 0, 0], "Scale by the norm itself, not by its square."),
        ([0, 3], "That picks a sample for each component. Take the largest along each row."),
        case=f"For coefficients {H.tolist()} and components {W.tolist()}",
    )
    return "sparsekit's components all have unit norm, so their coefficients are comparable."


def dispersion(score: Callable[..., float]) -> str:
    for label_lists in ([[0, 0, 0, 1], [1, 1, 1, 0]], [[0, 0, 1, 1], [0, 0, 0, 1], [2, 1, 1, 0]]):
        labels_by_run = np.array(label_lists)
        C = np.mean(labels_by_run[:, :, None] == labels_by_run[:, None, :], axis=0)
        expected = np.mean(4 * (C - 0.5) ** 2)
        require_close(
            score(labels_by_run),
            expected,
            (expected / 4, "Multiply by 4, so that perfect agreement scores 1."),
            (C.mean(), "That is the mean of C. We want its distance from one half."),
            (
                np.mean(labels_by_run == labels_by_run[0]),
                "Label values differ from run to run. Compare pairs of samples.",
            ),
            case=f"For the runs {label_lists}",
        )
    return "Note what it gives for a single run: always 1."


def silhouette(score: Callable[..., float]) -> str:
    points = np.array([0.0, 1, 3, 4, 6, 11, 12.5])
    labels = np.array([0, 0, 0, 1, 1, 2, 2])
    distances = np.abs(points[:, None] - points)
    one_hot = np.eye(3)[labels]
    distance_sums = distances @ one_hot
    cluster_sizes = one_hot.sum(axis=0)
    is_own_cluster = one_hot > 0
    a = distance_sums[is_own_cluster] / (cluster_sizes[labels] - 1)
    b = np.where(is_own_cluster, np.inf, distance_sums / cluster_sizes).min(axis=1)
    mean_distance_to_other_clusters = (
        distance_sums.sum(axis=1) - distance_sums[is_own_cluster]
    ) / (labels.size - cluster_sizes[labels])

    def compute_silhouette(a: np.ndarray, b: np.ndarray) -> float:
        return float(np.mean((b - a) / np.maximum(a, b)))

    require_close(
        score(distances, labels),
        compute_silhouette(a, b),
        (
            compute_silhouette(distance_sums[is_own_cluster] / cluster_sizes[labels], b),
            "Leave a sample's distance to itself out of a.",
        ),
        (
            compute_silhouette(a, mean_distance_to_other_clusters),
            "b is the mean distance to the nearest other cluster, not to all.",
        ),
        (np.mean((b - a) / b), "Divide by the larger of a and b: a misassigned sample has a > b."),
        (
            -compute_silhouette(a, b),
            "The sign is wrong: b − a is positive for a well-clustered sample.",
        ),
    )
    return "This is the score by which CompetitiveNMF decides how many clusters a stream has."
