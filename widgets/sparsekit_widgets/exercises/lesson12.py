"""Answer validators for lesson 12."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def paper_scores(answer: tuple[float, float]) -> str:
    recall = 764 / 834
    precision = 764 / 884
    require_close(
        answer,
        (recall, precision),
        ((precision, recall), "Swapped: misses hurt recall, and false alarms hurt precision."),
        ((100 * recall, 100 * precision), "Give fractions between 0 and 1, not percentages."),
        tolerance=1e-2,
        hint="Divide the hits by the number of true transitions, then of detections.",
    )
    return "The 130,000 true negatives enter neither metric, which is why we use them."


def dc_image(downsample: Callable[..., ArrayLike]) -> str:
    frame = np.random.default_rng(0).random((16, 24))
    expected = frame.reshape(2, 8, 3, 8).mean(axis=(1, 3))
    require_close(
        downsample(frame),
        expected,
        (
            frame[::8, ::8],
            "That takes one pixel of each block, which keeps the noise. Take the mean.",
        ),
        (64 * expected, "Those are sums. Take means."),
        (frame.reshape(8, 2, 8, 3).mean(axis=(0, 2)), "The 8 must come second in each pair."),
        case="For a frame of 16 × 24",
    )
    return "Independent noise is eight times smaller in the mean of 64 pixels."


def progress(estimate_progress: Callable[..., float]) -> str:
    a, b, noise = np.random.default_rng(0).random((3, 50))
    noise -= (noise @ (b - a)) / np.sum((b - a) ** 2) * (b - a)
    for fraction in (0.3, 0.9):
        y = a + fraction * (b - a) + 0.2 * noise
        require_close(
            np.squeeze(estimate_progress(y, a, b)),  # lstsq gives an array of one number
            fraction,
            (1 - fraction, "That is the weight of the old shot. Return that of the new one."),
            (np.linalg.norm(y - a) / np.linalg.norm(b - a), "Noise inflates a norm. Project."),
            case=f"For a noisy frame {fraction:.0%} of the way through",
        )
    return "Plot it against time: a dissolve gives a straight ramp, and a cut gives a step."


def key_frame(select_key_frame: Callable[..., int]) -> str:
    images = np.array([[90.0, 10], [0.5, 0.52], [4, 6], [1, 9], [6, 4]])
    require_close(
        select_key_frame(images),
        1,
        (0, "That is the brightest frame. Scale each to unit norm first."),
        (4, "The bright frame dominates your mean. Scale each to unit norm before averaging."),
        (images[1], "That is the right frame. Return its index."),
        hint="Scale each row to unit norm, average them, and find the largest dot product.",
    )
    return "Unlike the mean itself, which is blurred, this is a frame that really occurred."


def best_total(compute_max_total: Callable[..., float]) -> str:
    windows = [(8, 12, 2.0), (0, 5, 3.0), (3, 9, 4.5), (5, 8, 2.5), (11, 20, 1.0), (13, 14, 0.75)]
    require_close(
        compute_max_total(list(windows)),
        8.25,
        (5.5, "That is the greedy answer. The best window may block two that are better together."),
        (5.75, "Windows may touch: one can start at the frame where another ends."),
        (13.75, "That is all of them. The chosen windows must not overlap."),
        case="For six windows, not in order",
        hint="Let best[t] be the maximum total of windows that end by frame t, and "
        "fill it in order.",
    )
    require_close(
        compute_max_total([(0, 9, 5.0), (1, 2, 2.0), (3, 4, 2.0)]),
        5.0,
        case="For one that contains two others",
    )
    return "One pass, and no set of windows does better. Exhaustive search would try 2^n sets."
