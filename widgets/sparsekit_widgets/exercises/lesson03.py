"""Answer validators for lesson 03."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit_widgets.checker import require_close


def staircase(cost: float) -> str:
    require_close(
        cost,
        3,
        (1, "That is the cost at p = 1, or of the single step. Each small step costs √(1/9)."),
        (1 / 3, "That is one small step. There are nine."),
        (1 / 9, "That is the cost at p = 2."),
        tolerance=1e-3,
        hint="Nine differences of 1/9 each: add up their square roots.",
    )
    return "Three times the sharp edge. A ramp of n steps costs n^(1−p) times as much."


def transpose(d_transpose: Callable[[ArrayLike], ArrayLike]) -> str:
    d = np.array([1.0, 4.0, -2.0, 0.0, 7.0])
    expected = np.roll(d, 1) - d
    require_close(
        d_transpose(d),
        expected,
        (np.roll(d, -1) - d, "That is D itself. Its transpose shifts in the opposite direction."),
        (
            d - np.roll(d, -1),
            "That is −D. x[i] appears in d[i] and the entry before it, not after.",
        ),
        (-expected, "The sign is wrong: x[i] enters difference i with a minus."),
        case=f"For d = {d.tolist()}",
    )
    return "Whenever you code a transpose, test that (Dx)·d equals x·(Dᵀd) for random x and d."


def quadratic(solve: Callable[[ArrayLike, ArrayLike, float], ArrayLike]) -> str:
    y = np.array([0.0, 1, 5, 6, 6, 2, 0, 1])
    kernel = np.array([0.6, 0.3, 0.1, 0, 0, 0, 0, 0])
    k_hat = np.fft.fft(kernel)
    y_hat = np.fft.fft(y)
    laplacian_spectrum = 2 - 2 * np.cos(2 * np.pi * np.arange(8) / 8)

    def apply_filter(numerator: NDArray[Any], prior: NDArray[Any] | float) -> NDArray[Any]:
        return np.fft.ifft(numerator * y_hat / (np.abs(k_hat) ** 2 + prior)).real

    expected = apply_filter(k_hat.conj(), 0.1 * laplacian_spectrum)
    require_close(
        solve(y, kernel, 0.1),
        expected,
        (np.fft.fft(expected).real, "That is the transform of x. Apply the inverse FFT."),
        (
            apply_filter(k_hat, 0.1 * laplacian_spectrum),
            "The numerator needs the conjugate of k_hat.",
        ),
        (
            apply_filter(k_hat.conj(), 0.1),
            "That penalises x itself. Weight each frequency by |D|².",
        ),
        (apply_filter(k_hat.conj(), 0.0), "That is the inverse filter: the prior is missing."),
        case="For a signal of 8 values and ρ = 0.1",
    )
    return "This is a Wiener filter, and the first iteration of lp.deconvolve."
