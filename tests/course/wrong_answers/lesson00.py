"""Lesson 00: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "count_edges": [
        (lambda row: np.sum(np.diff(row) > 0), "increases only"),
        (lambda row: len(set(row)) - 1, "distinct"),
    ]
}
