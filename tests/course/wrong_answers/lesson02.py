"""Lesson 02: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import lp


def make_coordinate_descent(step_power, weight_power):
    def solve(A, y, lams, p):
        x = np.zeros(A.shape[1])
        norms = np.linalg.norm(A, axis=0)
        for lam in lams:
            for j, norm in enumerate(norms):
                increment = A[:, j] @ (y - A @ x) / norm**step_power
                x[j] = lp.gst(x[j] + increment, lam / norm**weight_power, p)
        return x

    return solve


WRONG_ANSWERS = {
    "descend": [
        (make_coordinate_descent(0, 0), "unit columns"),
        (make_coordinate_descent(2, 0), "λ too"),
        (make_coordinate_descent(1, 1), "squared norm"),
        (lambda A, y, lams, p: make_coordinate_descent(2, 2)(A, y, lams[-1:], p), "last one's x"),
    ],
    "tipping_point": [(1 / 3, "two entries"), (0.9, "Write down")],
    "coherence": [
        (lambda A: np.abs(np.triu(A.T @ A, 1)).max(), "unit norm"),
        (lambda A: 1.0, "diagonal"),
    ],
    "sweep": [(lambda A, y, x, lam, p: lp.gst(x + A.T @ (y - A @ x), lam, p), "first residual")],
    "debias": [(lambda A, y, x: np.linalg.lstsq(A[:, x != 0], y)[0], "among the zeros")],
}
