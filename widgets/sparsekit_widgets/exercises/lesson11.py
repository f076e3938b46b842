"""Answer validators for lesson 11."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit import metrics
from sparsekit_widgets.checker import require_close


def sinking_time(answer: float) -> str:
    require_close(
        answer,
        28,
        (27, "After 27 frames the difference is still a little above 25. Round up."),
        (27.03, "Right, but the frame count is an integer. Round up."),
        (15, "The difference does not lose 5 a frame. It loses 5% of what is left."),
        (14, "That is one half-life. The difference must halve twice."),
        tolerance=2e-4,
        hint="Find the first whole t at which 100 × 0.95^t is below 25.",
    )
    return (
        "At 25 frames a second, someone who stops to read a sign is absorbed "
        "into the background in about a second."
    )


def robust_gain(estimate_gain: Callable[..., float]) -> str:
    w = np.random.default_rng(0).uniform(50, 150, 100)
    for true_gain, n_occluded in [(0.6, 30), (1.1, 45)]:
        y = np.where(np.arange(100) < n_occluded, 250, true_gain * w)
        require_close(
            estimate_gain(y, w),
            true_gain,
            (y @ w / (w @ w), "That is least squares, which the object biases upwards."),
            (np.mean(y / w), "Ratios are the right idea, but their mean is biased by the object."),
            (np.median(y) / np.median(w), "Take each pixel's ratio first, and the median after."),
            (1 / true_gain, "That is inverted: the frame is h times the background."),
            case=f"With a bright object on {n_occluded}% of the pixels",
            tolerance=1e-3,
        )
    return "The median is robust until the object covers half of the image."


def f_measure(score: Callable[..., float]) -> str:
    truth, predicted = np.zeros((2, 10, 10), bool)
    truth[2:6, 2:6] = True
    predicted[3:8, 3:8] = True
    expected = metrics.score_masks(truth, predicted)
    require_close(
        score(truth, predicted),
        expected.f_measure,
        (np.mean(truth == predicted), "That is accuracy, which rewards an empty mask."),
        (expected.precision, "That is precision alone."),
        (expected.recall, "That is recall alone."),
        (
            expected.hits / sum(expected),
            "That is intersection over union. F counts hits (TP) twice.",
        ),
        (
            (expected.precision + expected.recall) / 2,
            "Take the harmonic mean, not the arithmetic mean.",
        ),
        case="For two overlapping squares",
    )
    return "True negatives do not enter it, so an empty mask scores 0."


def robust_scatter(estimate_scatter: Callable[..., ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    for nu, d in [(4, 3), (10, 2)]:
        e = rng.standard_normal((200, d)) @ np.triu(np.ones((d, d)))
        e[:8] += 40
        require_close(
            estimate_scatter(e.copy(), nu),
            _estimate_scatter(e, nu, nu + d),
            (
                e.T @ e / len(e),
                "That is the sample covariance, which the outliers inflate. Reweight.",
            ),
            (
                _estimate_scatter(e, nu, nu + d, 1),
                "That is one iteration. Repeat until C converges.",
            ),
            (
                _estimate_scatter(e, nu, nu + 1),
                "The weights have ν + d as numerator, for d columns.",
            ),
            (_estimate_scatter(e, nu, nu + 3), "Take d from the shape of e: it is not always 3."),
            (
                _estimate_scatter(e - e.mean(axis=0), nu, nu + d),
                "The mean is zero: do not subtract it.",
            ),
            case=f"With ν = {nu}, {d} columns and 4% of outliers",
            tolerance=1e-2,
        )
    return "A residual's weight falls as 1/z, so the influence of an outlier is bounded."


def _estimate_scatter(
    e: NDArray[np.float64], nu: float, numerator: float, n_iterations: int = 200
) -> ArrayLike:
    C = e.T @ e / len(e)
    for _ in range(n_iterations):
        C = numerator / (nu + np.sum(e @ np.linalg.inv(C) * e, axis=1)) * e.T @ e / len(e)
    return C
