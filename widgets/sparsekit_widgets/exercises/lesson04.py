"""Answer validators for lesson 04."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import lp
from sparsekit_widgets.checker import IncorrectAnswerError, is_close, require_close


def vote(answer: tuple[float, float, float]) -> str:
    mean, median, mode = answer
    require_close(mean, 6, tolerance=1e-3, hint="At q = 2 the best x is the mean of the values.")
    require_close(
        median,
        5,
        (6, "6 is the mean. At q = 1 only the number of values on each side counts."),
        hint="At q = 1 the best x has as many values above it as below.",
    )
    require_close(
        mode,
        1,
        (3, "3 is how often the best value occurs. Give the value."),
        hint="At q = 0 each value that differs from x costs 1. Which x leaves the fewest?",
    )
    return "Mean, median and mode. Only the mode is robust to a majority of one-sided outliers."


def class_residuals(compute_residuals: Callable[..., ArrayLike]) -> str:
    A = np.array([[1.0, 0, 2, 1], [0, 1, 1, 3], [2, 1, 0, 1]])
    x = np.array([1.0, 0.2, 0.5, 0])
    labels = np.array([0, 1, 0, 1])
    y = np.array([2.0, 1, 2])
    class_masks = [labels == k for k in (0, 1)]
    expected = np.array([np.linalg.norm(y - A @ (x * mask)) for mask in class_masks])
    require_close(
        compute_residuals(A, x, labels, y),
        expected,
        (expected**2, "Those are the squares. The ranking is the same, but take the root."),
        (
            [np.linalg.norm(y - A[:, columns] @ x[columns]) for columns in ([0, 1], [2, 3])],
            "A class's columns need not be adjacent. Select them by their labels.",
        ),
        (
            expected[::-1],
            "You have dropped each class's own columns. Keep them, and drop the rest.",
        ),
        case="For two classes of two columns each",
    )
    return "The class with the least residual reconstructs the image best."


def concentration(compute_sci: Callable[[ArrayLike, ArrayLike], float]) -> str:
    labels = np.array([0, 0, 1, 1, 2, 2])
    for entries in ([0.5, -0.3, 0.1, 0, 0, -0.1], [0, 0, 2.0, 1, 0, 0], [1.0, 0, 0, 1, -1, 0]):
        x = np.array(entries)
        max_fraction = np.bincount(labels, np.abs(x)).max() / np.abs(x).sum()
        max_signed_sum = np.bincount(labels, x).max()
        require_close(
            compute_sci(x, labels),
            (3 * max_fraction - 1) / 2,
            (max_fraction, "That is the largest class's fraction t. Now rescale it to [0, 1]."),
            ((6 * max_fraction - 1) / 5, "C is the number of classes, not of columns."),
            (
                (3 * max_signed_sum / x.sum() - 1) / 2,
                "Signs cancel in your sums. Use absolute values.",
            ),
            case=f"For x = {entries} and three classes of two",
        )
    return "Reject a sample when this index is low: it probably belongs to no known class."


def robust_fit(fit: Callable[..., ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    A = rng.normal(size=(40, 3))
    x_true = np.array([2.0, -1.0, 0.5])
    y = A @ x_true + np.where(np.arange(40) < 12, rng.uniform(2, 6, 40), 0)
    for q, lams in [(1.0, np.full(300, 0.5)), (0.5, np.geomspace(10, 0.1, 300))]:
        e = np.zeros(40)
        for lam in lams:
            x_without_dual = np.linalg.lstsq(A, y - e)[0]
            e = lp.gst(y - A @ x_without_dual, lam, q)
        require_close(
            fit(A, y, lams, q),
            x_true,
            (np.linalg.lstsq(A, y)[0], "That is least squares. Fit x to y with the error removed."),
            (
                x_without_dual,
                "Close, but the threshold's bias remains. Add y − Ax − e to u, and use u.",
            ),
            case=f"For 40 pixels of which 12 are corrupted, at q = {q:g}",
            tolerance=1e-3,
        )
    require_close(
        fit(np.ones((5, 1)), np.array([2.0, 5, 7, 8, 9]), np.full(300, 0.5), 1.0),
        [7],
        case="At q = 1 a constant's fit is the median. For the values 2, 5, 7, 8 and 9",
        tolerance=1e-3,
    )
    if is_close(fit(A, y, np.ones(3), 0.5), fit(A, y, np.ones(3), 1.0)):
        raise IncorrectAnswerError(
            "Your answer is the same for every q. Threshold e with the exponent q."
        )
    return "Fit every class like this, take the least Σ|e|^q, and you have a robust classifier."
