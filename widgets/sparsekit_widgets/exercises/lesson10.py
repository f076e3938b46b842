"""Answer validators for lesson 10."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def one_update(answer: ArrayLike) -> str:
    require_close(
        answer,
        [1, 4 / 3],
        ([1, 3 / 4], "That is inverted: Wᵀy is the numerator, and WᵀWh the denominator."),
        ([3, 4], "That is Wᵀy. It still has to be divided by WᵀWh."),
        ([2 / 3, 5 / 3], "That is the exact minimum. One update only goes part of the way."),
        tolerance=1e-2,
        hint="Work out Wᵀy and WᵀWh first. Each is a pair of integers.",
    )
    return "The exact minimum is (2/3, 5/3): the update never increases the cost, but it is slow."


def half_life(compute_half_life: Callable[[float], float]) -> str:
    for eta in (0.5, 0.1, 0.01):
        expected = np.log(0.5) / np.log(1 - eta)
        require_close(
            compute_half_life(eta),
            expected,
            (1 / eta, "1/η is the effective window length. Solve (1 − η)^t = 1/2."),
            (np.log(2) / eta, "0.69/η is close only for a small η. Solve (1 − η)^t = 1/2."),
            (-expected, "The sign is wrong: the logarithm of 1 − η is negative."),
            case=f"For η = {eta}",
            tolerance=1e-3,
        )
    return "For a small η that is close to 0.69/η."


def cost_from_summary(compute_cost: Callable[..., float]) -> str:
    rng = np.random.default_rng(0)
    Y = rng.random((5, 7))
    W = rng.random((5, 2))
    H = rng.random((2, 7))
    S_yh = Y @ H.T / 7
    S_hh = H @ H.T / 7
    S_yy = float(np.sum(Y**2) / 7)
    expected = np.sum((Y - W @ H) ** 2) / 14
    require_close(
        compute_cost(W, S_yh, S_hh, S_yy),
        expected,
        (2 * expected, "The cost has a factor of one half."),
        (expected + np.sum(W * S_yh) / 2, "The cross term of a square comes twice."),
        hint="Expand |y − Wh|² into three terms, and take the weighted mean of each.",
    )
    return "The sufficient statistics give the cost of all past frames without storing them."


def kkt(compute_violation: Callable[..., ArrayLike]) -> str:
    Q = np.array([[2.0, 1], [1, 2]])
    b = np.array([3.0, 4])
    for entries in ([0.5, 0.0], [2 / 3, 5 / 3], [1.0, 4.0]):
        x = np.array(entries)
        g = Q @ x - b
        expected = np.abs(np.minimum(x, g)).max()
        require_close(
            1 + np.asarray(compute_violation(x, Q, b)),
            1 + expected,
            (1 + np.abs(x * g).max(), "x·g is zero at a locked zero too. Use min(x, g)."),
            (
                1 + np.abs(g).max(),
                "That is the gradient's magnitude. Compare each entry with x first.",
            ),
            (
                1 + np.minimum(x, g).max(),
                "A negative entry is a violation too: take absolute values.",
            ),
            hint=f"For x = {x.round(2).tolist()} it should be {expected:.3g}.",
        )
    return "Unlike a test on the step size, the KKT residual detects a locked zero."


def hals_sweep(sweep: Callable[..., ArrayLike]) -> str:
    Q = np.array([[2.0, 1, 1], [1, 3, 1], [1, 1, 4]])
    b = np.array([5.0, 1, 6])
    x_init = np.array([0.0, 2, 1])
    require_close(
        sweep(x_init, Q, b),
        [1, 0, 1.25],
        (
            np.maximum(x_init - (Q @ x_init - b) / Q.diagonal(), 0),
            "You updated all entries at once, which can overshoot. Update them in sequence.",
        ),
        ([1, -1 / 3, 4 / 3], "Clip negative entries to zero."),
        ([1, 0, 4 / 3], "Clip each entry at zero before you update the next."),
        (x_init * b / (Q @ x_init), "That is rule (2), and the first entry is still locked."),
        case=f"From x = {x_init.tolist()}",
    )
    return "The first entry became non-zero, which rule (2) could never have done."
