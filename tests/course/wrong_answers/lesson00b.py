"""Lesson 00b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from numpy.fft import fft, ifft


def make_svd_solver(solve_from_svd):
    return lambda A, y: solve_from_svd(*np.linalg.svd(A, full_matrices=False), y)


def make_projection(power, sign=1):
    def solve(v, w, A, y):
        weighted_rows = A * w**power
        return v - sign * weighted_rows.T @ np.linalg.solve(weighted_rows @ A.T, A @ v - y)

    return solve


def make_em_step(responsibilities, compute_normalizer=lambda b: b.sum(axis=0)):
    def run_em_step(y, proportions, rates):
        b = responsibilities(proportions, rates ** y[:, None] * np.exp(-rates))
        b = b / b.sum(axis=1, keepdims=True)
        return b.mean(axis=0), y @ b / compute_normalizer(b)

    return run_em_step


WRONG_ANSWERS = {
    "shortest_solution": [
        (make_svd_solver(lambda U, s, Vt, y: Vt.T @ (U.T @ y * s)), "Divide by s"),
        (make_svd_solver(lambda U, s, Vt, y: Vt @ (U.T @ y / s)), "V transposed"),
        (make_svd_solver(lambda U, s, Vt, y: Vt.T @ (U.T @ y / s)), "dependent columns"),
        (
            make_svd_solver(lambda U, s, Vt, y: Vt.T @ (U.T @ y / np.where(s > 1e-10, s, np.inf))),
            "largest",
        ),
    ],
    "convolve_by_fft": [
        (lambda x, k: ifft(fft(x) * fft(k, len(x))).real, "wrapped around"),
        (lambda x, k: fft(x, len(x) + 2) * fft(k, len(x) + 2), "complex numbers"),
        (lambda x, k: ifft(fft(x, len(x) + 2) * fft(k, len(x) + 2).conj()).real, "correlation"),
        (lambda x, k: abs(ifft(fft(x, len(x) + 2) * fft(k, len(x) + 2))), "loses the signs"),
    ],
    "reconcile": [
        (make_projection(0), "equally"),
        (make_projection(1), "Divide by w"),
        (make_projection(-2), "squares"),
        (make_projection(-1, sign=-1), "sign"),
    ],
    "poisson_round": [
        (make_em_step(lambda proportions, likelihoods: likelihoods), "the prior too"),
        (
            make_em_step(lambda s, likelihoods: np.eye(2)[(s * likelihoods).argmax(1)]),
            "hard assignment",
        ),
        (make_em_step(np.multiply, compute_normalizer=len), "its own responsibilities"),
    ],
}
