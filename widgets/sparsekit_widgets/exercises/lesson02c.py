"""Answer validators for lesson 02c."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit_widgets.checker import require_close

type VectorFunction = Callable[[NDArray[Any]], NDArray[Any]]


def aliasing_by_hand(pixels: ArrayLike) -> str:
    require_close(
        pixels,
        [0, 2, 0, 2, 0, 2],
        (
            [0, 6, 0, 6, 0, 6],
            "The positions are right. The copies share the value: their sum is 6.",
        ),
        ([2, 0, 2, 0, 2, 0], "The spacing is right, but one copy must be at the true index, 1."),
        ([0, 3, 0, 0, 3, 0], "That is the result for k = 0, 2 and 4, an acceleration factor of 2."),
        hint="Add the contributions of k = 0 and k = 3 at each of the six pixels.",
    )
    return "Regular sampling with acceleration factor R gives R copies, n / R pixels apart."


def complex_threshold(answer: tuple[float, float]) -> str:
    require_close(
        answer,
        (1.8, 2.4),
        ((1, 2), "That thresholds the two parts separately, which changes the phase."),
        ((3, 4), "That is hard thresholding. Soft thresholding reduces the modulus by λ."),
        ((1.2, 1.6), "That is the part that is removed. Subtract it from 3 + 4i."),
        tolerance=1e-3,
        hint="Compute the modulus, reduce it by λ, and scale both parts by the same factor.",
    )
    return "The result does not depend on the scanner's arbitrary phase."


def _average_pairs(x: NDArray[Any]) -> NDArray[Any]:
    return np.repeat(x.reshape(-1, 2).mean(axis=1), 2)


def average_over_shifts(average: Callable[[VectorFunction, ArrayLike, int], ArrayLike]) -> str:
    x = np.array([0.0, 0, 0, 8, 8, 4, 0, 1])
    for shift_count in (2, 3):
        denoised_shifts = [_average_pairs(np.roll(x, shift)) for shift in range(shift_count)]
        expected = np.mean(
            [np.roll(denoised, -shift) for shift, denoised in enumerate(denoised_shifts)], axis=0
        )
        require_close(
            average(_average_pairs, x, shift_count),
            expected,
            (np.mean(denoised_shifts, axis=0), "Shift each result back before you average."),
            (shift_count * expected, "That is the sum. Divide it by shift_count."),
            case=f"For x = {x.tolist()}, {shift_count} shifts and a denoiser that averages pairs",
        )
    return "The average over all shifts of any denoiser is shift-invariant."


def adjoint_error(
    compute_error: Callable[[VectorFunction, VectorFunction, ArrayLike, ArrayLike], float],
) -> str:
    A = np.array([[1, 2j, 0], [1 - 1j, 3, 1j]])
    u = np.array([1, 1j, 2 - 1j])
    v = np.array([2 + 1j, -1j])
    for name, B in [("the transpose without conjugation", A.T), ("the true adjoint", A.conj().T)]:
        require_close(
            compute_error(A.dot, B.dot, u, v),
            round(abs(np.vdot(v, A @ u) - np.vdot(B @ v, u)), 12),
            (abs(v @ A @ u - (B @ v) @ u), "Conjugate the first vector of each inner product."),
            case=f"For a complex 2 × 3 matrix and {name}",
        )
    return "lp.reconstruct_image, lp.sparse_code and lp.recover run this test on every operator."
