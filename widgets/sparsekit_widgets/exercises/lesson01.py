"""Answer validators for lesson 01."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import lp
from sparsekit_widgets.checker import require_close


def threshold_by_hand(answer: tuple[float, float]) -> str:
    x_star, tau = answer
    require_close(
        x_star,
        4,
        (6, "That is τ. Give the jump x* first."),
        (8, "8 is 2λ(1 − p). It still has to be raised to the power 1/(2 − p) = 2/3."),
        tolerance=1e-3,
        hint="Your x* is incorrect. Start from x* = (2λ(1 − p))^(1/(2 − p)).",
    )
    require_close(
        tau,
        lp.gst_threshold(8, 0.5),
        (4, "x* is right, but τ is larger: an input at the threshold is shrunk by λp·x*^(p−1)."),
        (8, "x* is right. The shrinkage is λp·x*^(p−1): is the factor p there?"),
        (12, "x* is right. In the shrinkage the power of x* is p − 1 = −1/2, not +1/2."),
        tolerance=1e-3,
        hint="x* is right, but τ is not. Add the shrinkage λp·x*^(p−1) to x*.",
    )
    return "Eight times λ gives only four times the threshold: τ grows like λ^(2/3)."


def soft_threshold(soft: Callable[[ArrayLike, float], ArrayLike]) -> str:
    y = np.array([-3.0, -0.5, 0.0, 0.9, 1.5, 2.5])
    for lam in (1.0, 2.0):
        expected = lp.gst(y, lam, 1)
        require_close(
            soft(y, lam),
            expected,
            (
                np.abs(expected),
                "The magnitudes are right, but negative inputs have lost their sign.",
            ),
            (
                np.maximum(expected, 0),
                "Negative inputs come out as 0. Shrink |y|, then add the sign.",
            ),
            (
                y * (expected != 0),
                "That is hard thresholding. The non-zeros must also shrink by λ.",
            ),
            (y - lam * np.sign(y), "Small inputs change sign. They should become zero."),
            case=f"For y = {y.tolist()} and λ = {lam:g}",
        )
    return "This one line is the inner step of most lasso solvers."


def group_threshold(shrink: Callable[[ArrayLike, float, float], ArrayLike]) -> str:
    for entries in ([1.2, -1.6], [3.0, 0.3, 4.0], [0.6, 0.8], [0.0, 0.0]):
        y = np.array(entries)
        norm = float(np.linalg.norm(y))
        require_close(
            shrink(y, 1.0, 0.5),
            y * lp.gst(norm, 1, 0.5) / (norm or 1),
            (lp.gst(y, 1, 0.5), "That treats each entry alone. Threshold the vector's norm."),
            (lp.gst(norm, 1, 0.5), "That is the new norm. Now give it the direction of y."),
            (y * lp.gst(norm, 1, 0.5), "Divide by the old norm: the direction is a unit vector."),
            case=f"For y = {entries}, λ = 1 and p = 0.5",
        )
    return (
        "The entries are now all zero or all kept, as suits the three colour channels of one edge."
    )


def rescale(rescale_lam: Callable[[float, float, float], float]) -> str:
    for lam, p, b in [(2.0, 0.5, 4.0), (0.1, 0.2, 255.0)]:
        require_close(
            rescale_lam(lam, p, b),
            lam * b ** (2 - p),
            (
                lam * b,
                "That is right for p = 1 only. The penalty grows by b^p, the data term by b².",
            ),
            (lam * b**2, "The data term grows by b², but the penalty has already grown by b^p."),
            (lam * b**p, "b^p is the growth of the penalty. With λ it must grow by b²."),
            (lam * b ** (p - 2), "That is inverted: larger values need a larger λ."),
            hint="Put bx and by into the objective, and ask that both terms grow alike.",
        )
    return "λ depends on the units of the data. Remember this when you copy λ from a paper."


def capped_threshold(shrink: Callable[[ArrayLike, float, float], ArrayLike]) -> str:
    y = np.array([-4.0, -2.3, -0.6, 0.0, 0.9, 1.3, 1.45, 1.9, 2.2, 2.7, 3.3])
    for lam, a in [(1.0, 2.0), (2.0, 0.5)]:
        soft_thresholded = lp.gst(y, lam, 1)
        # The capped penalty is min(|x|, a), so compare the minima of the two branches.
        expected = np.where(
            (soft_thresholded - y) ** 2 / 2 + lam * np.abs(soft_thresholded) <= lam * a,
            soft_thresholded,
            y,
        )
        require_close(
            shrink(y, lam, a),
            expected,
            (
                np.abs(expected),
                "The magnitudes are right, but negative inputs have lost their sign.",
            ),
            (
                soft_thresholded,
                "That is soft thresholding. Beyond a, a larger x costs no more penalty.",
            ),
            (
                np.where(np.abs(y) > a, y, soft_thresholded),
                "Just above a, x = y is only a local minimum. Compare the costs of both minima.",
            ),
            (
                np.where(np.abs(soft_thresholded) > a, y, soft_thresholded),
                "You keep the inner minimum until it vanishes. The outer one is lower before that.",
            ),
            (
                np.where(np.abs(y) > a + lam / 2, y, soft_thresholded),
                "a + λ/2 is the threshold only if the inner minimum is not at zero. "
                "Compare the costs.",
            ),
            case=f"For y = {y.tolist()}, λ = {lam:g} and a = {a:g}",
        )
    return (
        "It shrinks small values and keeps large ones, with a discontinuity between, as GST does."
    )
