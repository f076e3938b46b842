"""Lesson 04b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import lp

WRONG_ANSWERS = {
    "atom_by_hand": [([5, 12], "Divide by the norm"), ([1, 0], "negative")],
    "update_dictionary": [
        (lambda Y, X: Y @ np.linalg.pinv(X), "normalize each column"),
        (lambda Y, X: Y @ X.T / np.linalg.norm(Y @ X.T, axis=0), "ignores C"),
    ],
    "complete_patch": [
        (lambda A, y, is_known, k: A @ lp.omp(A, y, k).x, "as zeros"),
        (lambda A, y, is_known, k: lp.omp(A[is_known], y[is_known], k).x, "coefficients"),
    ],
}
