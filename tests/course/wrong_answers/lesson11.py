"""Lesson 11: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "sinking_time": [(27, "Round up"), (15, "what is left")],
    "robust_gain": [
        (lambda y, w: y @ w / (w @ w), "least squares"),
        (lambda y, w: np.mean(y / w), "their mean"),
    ],
    "f_measure": [(lambda truth, predicted: np.mean(truth == predicted), "accuracy")],
    "robust_scatter": [(lambda e, nu: e.T @ e / len(e), "Reweight")],
}
