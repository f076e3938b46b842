"""Lesson 09: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def iterate_with_wrong_sign(x, missing, precision):
    for _ in range(200):
        for i in np.flatnonzero(missing):
            x[i] = precision[i] @ x / precision[i, i] - x[i]
    return x


WRONG_ANSWERS = {
    "fill_by_hand": [((130 / 3, 0.25), "unweighted mean"), ((37.5, 4), "its inverse")],
    "variances": [(lambda q, missing: 1 / np.diag(q)[missing], "other missing values as known")],
    "relax": [
        (lambda x, missing, q: 0 * x, "must stay"),
        (iterate_with_wrong_sign, "Check the sign"),
    ],
}
