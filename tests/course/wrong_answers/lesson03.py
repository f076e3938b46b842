"""Lesson 03: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "staircase": [(1 / 3, "There are nine"), (9, "square roots")],
    "transpose": [
        (lambda d: np.roll(d, -1) - d, "D itself"),
        (lambda d: d - np.roll(d, 1), "sign"),
        (lambda d: d - np.roll(d, -1), "entry before"),
    ],
    "quadratic": [(lambda y, k, rho: np.fft.ifft(np.fft.fft(y) / np.fft.fft(k)), "inverse filter")],
}
