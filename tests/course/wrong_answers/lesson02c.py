"""Lesson 02c: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "aliasing_by_hand": [([0, 6, 0, 6, 0, 6], "their sum is 6"), ([2, 0] * 3, "true index")],
    "complex_threshold": [((1, 2), "separately"), ((3, 4), "hard thresholding")],
    "average_over_shifts": [
        (lambda f, x, n: np.mean([f(np.roll(x, s)) for s in range(n)], axis=0), "back"),
        (lambda f, x, n: sum(np.roll(f(np.roll(x, s)), -s) for s in range(n)), "the sum"),
    ],
    "adjoint_error": [(lambda f, g, u, v: abs(v @ f(u) - g(v) @ u), "Conjugate")],
}
