"""Lesson 07: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def compute_class_variances(y, beliefs):
    return np.array([np.cov(y, aweights=weights, bias=True) for weights in beliefs.T])


WRONG_ANSWERS = {
    "shrunk_variances": [
        (compute_class_variances, "Now shrink"),
        (
            lambda y, b: (compute_class_variances(y, b) + compute_class_variances(y, b).mean()) / 2,
            "by its size",
        ),
        (lambda y, b: (compute_class_variances(y, b) + y.var()) / 2, "between the means"),
    ],
    "coupling_by_hand": [(2, "That is w")],
    "agreement": [(lambda labels: (labels[1:] == labels[:-1]).mean(), "vertical edges only")],
    "smallest_side": [(lambda gain, coupling: coupling / gain, "four sides")],
}
