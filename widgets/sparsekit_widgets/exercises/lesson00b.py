"""Answer validators for the primer."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def shortest_solution(solve: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    square_matrix = np.array([[2.0, 1, 0], [0, 1, 3], [1, -1, 1]])
    y = np.array([1.0, 2, 4])
    U, s, Vt = np.linalg.svd(square_matrix)
    require_close(
        solve(square_matrix, y),
        np.linalg.solve(square_matrix, y),
        (square_matrix.T @ y, "That multiplies by s a second time. Divide by s."),
        (Vt @ (U.T @ y / s), "NumPy returns V transposed: the vectors v are its rows."),
        (Vt.T @ (U @ y / s), "To project y onto each column of U, multiply by U transposed."),
        case="For a 3 × 3 matrix",
    )
    require_close(
        solve(square_matrix[:2], y[:2]),
        np.linalg.pinv(square_matrix[:2]) @ y[:2],
        case="For a 2 × 3 matrix",
    )
    singular_matrix = np.array([[1.0, 2, 3], [4, 5, 6], [7, 8, 9]])
    for scale in (1.0, 1e-12):
        require_close(
            solve(scale * singular_matrix, y),
            np.linalg.lstsq(scale * singular_matrix, y, rcond=1e-10)[0],
            (np.zeros(3), "Use a relative tolerance: compare each s with the largest."),
            case="For dependent columns",
            hint="With dependent columns, one s is zero up to rounding error. Omit its term.",
        )
    return "Dividing by a tiny s amplifies noise, which is why lessons 01 to 04 add a penalty."


def convolve_by_fft(convolve: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    k = np.array([0.5, 0.3, 0.2])
    for entries in ([1.0, 0, 0, 2, 5, 3], [4.0, -3, 0, 0, 2]):
        x = np.array(entries)
        expected = np.convolve(x, k)
        fft_length = len(x) + 2
        circular_convolution = expected[:-2] + np.pad(expected[-2:], (0, len(x) - 2))
        correlation = np.fft.ifft(np.fft.fft(x, fft_length) * np.fft.fft(k, fft_length).conj()).real
        require_close(
            convolve(x, k),
            expected,
            (
                circular_convolution,
                "The end has wrapped around to the start. Pad both arrays with zeros.",
            ),
            (
                correlation,
                "The conjugate flips the kernel, which gives a correlation. Omit it.",
            ),
            (fft_length * np.roll(expected[::-1], 1), "Use the inverse FFT for the last step."),
            (np.abs(expected), "The absolute value loses the signs. Take the real part."),
            case=f"For x = {entries} and k = {k.tolist()}",
        )
    return "Lesson 03 shows what circular convolution does to a real photograph."


def reconcile(project: Callable[..., ArrayLike]) -> str:
    v = np.array([5.0, 2.5, 2.0, 1.0])
    w = np.array([1.0, 4.0, 0.5, 2.0])
    A = np.array([[1.0, -1, -1, 0], [0, 1, 0, 1]])
    y = np.array([0.0, 3.0])

    def compute_correction(scale: np.ndarray) -> np.ndarray:
        return np.asarray(scale * (np.linalg.pinv(A * scale) @ (y - A @ v)))

    require_close(
        project(v, w, A, y),
        v + compute_correction(w**-0.5),
        (
            v + compute_correction(np.ones(4)),
            "That meets the constraint, but weights all measurements equally.",
        ),
        (
            v + compute_correction(w**0.5),
            "The measurements with large w change the most. Divide by w.",
        ),
        (v + compute_correction(1 / w), "The weights enter once, and you have their squares."),
        (
            v - compute_correction(w**-0.5),
            "That moves away from the constraint. Check the sign of ν.",
        ),
        (compute_correction(w**-0.5), "That is the correction. Add it to v."),
        case="For four measurements and two constraints",
    )
    return "With equal weights this is the projection that lessons 02b and 04 call fit."


def poisson_round(em_step: Callable[..., ArrayLike]) -> str:
    y = np.array([0.0, 1, 1, 2, 3, 4, 6, 9])
    proportions = np.array([0.7, 0.3])
    rates = np.array([1.5, 5.0])
    likelihoods = rates ** y[:, None] * np.exp(-rates)

    def run_m_step(joint: np.ndarray) -> np.ndarray:
        responsibilities = joint / joint.sum(axis=1, keepdims=True)
        return np.array(
            [responsibilities.mean(axis=0), y @ responsibilities / responsibilities.sum(axis=0)]
        )

    joint = proportions * likelihoods
    expected = run_m_step(joint)
    require_close(
        em_step(y, proportions, rates),
        expected,
        (expected[::-1], "Return the mixing proportions first, and then the rates."),
        (
            run_m_step(likelihoods),
            "Bayes' rule needs the prior too: multiply by the mixing proportions.",
        ),
        (
            run_m_step(np.eye(2)[joint.argmax(axis=1)]),
            "That is a hard assignment. Use the responsibilities.",
        ),
        (
            [expected[0], expected.prod(axis=0)],
            "Divide each rate's sum by its own responsibilities.",
        ),
        (
            [len(y) * expected[0], expected[1]],
            "The rates are right. The proportions must sum to 1.",
        ),
        case="For eight counts and two sources (proportions in row 0, rates in row 1)",
    )
    return "Only the likelihood changed. Lesson 07 changes the E-step, and 13b the hidden variable."
