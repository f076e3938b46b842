"""Lesson 03b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def fit_to_intensities(x, y, gamma):
    x_hat = np.fft.fft(x)
    return np.fft.ifft(x_hat.conj() * np.fft.fft(y) / (np.abs(x_hat) ** 2 + gamma))


def compute_kernel_spectrum(x, y, gamma):
    a = np.fft.fft(np.roll(x, -1) - x)
    b = np.fft.fft(np.roll(y, -1) - y)
    return a.conj() * b / (np.abs(a) ** 2 + gamma)


WRONG_ANSWERS = {
    "thin_line": [(2, "reciprocal"), (0.25, "at p = 1")],
    "kernel_step": [
        (fit_to_intensities, "fits the pixels"),
        (compute_kernel_spectrum, "inverse FFT"),
        (lambda x, y, gamma: np.fft.ifft(compute_kernel_spectrum(x, y, gamma).conj()), "flipped"),
        (lambda x, y, gamma: np.fft.ifft(compute_kernel_spectrum(x, y, 2 * gamma)), "cancels"),
        (lambda x, y, gamma: np.fft.ifft(compute_kernel_spectrum(x, y, 3)), "γ = 0.5"),
    ],
    "spread": [
        (lambda x: np.abs(x).sum() / np.linalg.norm(x), "its differences"),
        (lambda x: np.abs(np.diff(x)).sum() / np.sum(np.diff(x) ** 2), "root of the sum"),
    ],
}
