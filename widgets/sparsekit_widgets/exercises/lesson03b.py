"""Answer validators for lesson 03b."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit_widgets.checker import require_close


def thin_line(ratio: float) -> str:
    require_close(
        ratio,
        0.5,
        (2, "That is sharp over blurred. Take the reciprocal."),
        (1, "That is the blurred line's cost. Divide it by the sharp one's."),
        (0.25, "That is the ratio at p = 1. Take the square root of each difference."),
        (1.25, "The blurred line is constant inside: only its two ends have a difference."),
        tolerance=1e-3,
        hint="The blurred line is 0, ¼, ¼, ¼, ¼, 0. Sum the square roots of its differences.",
    )
    return "Blur halves the cost of a thin line, and photographs are full of thin structures."


def kernel_step(solve: Callable[[ArrayLike, ArrayLike, float], ArrayLike]) -> str:
    x = np.array([0.0, 0, 4, 4, 4, 1, 1, 3])
    y = 0.5 * x + 0.3 * np.roll(x, 1) + 0.2 * np.roll(x, 2)

    def fit_kernel(
        a: ArrayLike, b: ArrayLike, gamma: float, *, conjugate: bool = True
    ) -> NDArray[Any]:
        a_hat = np.fft.fft(np.asarray(a))
        b_hat = np.fft.fft(np.asarray(b))
        numerator = (a_hat.conj() if conjugate else a_hat) * b_hat
        return np.fft.ifft(numerator / (np.abs(a_hat) ** 2 + gamma)).real

    dx = np.roll(x, -1) - x
    dy = np.roll(y, -1) - y
    for gamma in (3.0, 0.5):
        expected = fit_kernel(dx, dy, gamma)
        require_close(
            solve(x, y, gamma),
            expected,
            (
                fit_kernel(x, y, gamma),
                "That fits the pixels. Take the differences of both signals.",
            ),
            (
                fit_kernel(dx, dy, gamma, conjugate=False),
                "The numerator needs the conjugate of Dx's transform.",
            ),
            (
                np.roll(np.flip(expected), 1),
                "That is the kernel flipped. Conjugate Dx, and not Dy.",
            ),
            (np.fft.fft(expected).real, "That is the kernel's transform. Apply the inverse FFT."),
            (fit_kernel(dy, dx, gamma), "x and y are swapped: the kernel acts on Dx."),
            (fit_kernel(dx, dy, gamma**2), "γ enters as it is, not squared."),
            (
                fit_kernel(dx, dy, 2 * gamma),
                "Both terms' derivatives have a factor 2, so it cancels.",
            ),
            case=f"For a signal of 8 values and γ = {gamma:g}",
        )
    return "It is lesson 03's Wiener filter with the image and the kernel exchanged."


def spread(compute_ratio: Callable[[ArrayLike], float]) -> str:
    x = np.array([1.0, 1, 4, 4, 0, 2, 2])
    d = np.diff(x)
    expected = np.abs(d).sum() / np.linalg.norm(d)
    require_close(
        compute_ratio(x),
        expected,
        (np.abs(x).sum() / np.linalg.norm(x), "That measures x itself. Use its differences."),
        (np.abs(d).sum() / (d @ d), "The l2 norm is the root of the sum of squares."),
        (d.sum() / np.linalg.norm(d), "The l1 norm adds absolute values."),
        (1 / expected, "That is l2 over l1. Take the reciprocal."),
        case=f"For x = {x.tolist()}",
    )
    return "For n equal differences it is √n, whatever their size: the ratio is scale-invariant."
