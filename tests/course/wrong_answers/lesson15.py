"""Lesson 15: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "many_by_hand": [(0.467, "sort the bag"), (0.6, "sorted ascending"), (0.4, "the mean")],
    "orness": [
        (lambda v: v @ np.linspace(0, 1, len(v)), "andness"),
        (lambda v: v @ np.arange(len(v))[::-1] / len(v), "n − 1"),
    ],
    "median_weights": [
        (lambda n: np.ones(n) / n, "give the mean"),
        (lambda n: np.eye(n)[n // 2], "two middle ranks"),
    ],
    "weights_by_instance": [
        (lambda values, v: v[np.argsort(np.argsort(-values))], "Equal values"),
        (lambda values, v: v[np.argsort(-values)], "the inverse"),
    ],
    "clutter_limit": [
        (lambda probability: np.ceil(0.5 / probability), "do not add"),
        (lambda probability: int(np.log(0.5) / np.log(1 - probability)), "Round up"),
        (lambda probability: np.ceil(np.log(0.5) / np.log(1 - probability)), "not above"),
    ],
}
