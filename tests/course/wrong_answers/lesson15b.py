"""Lesson 15b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from scipy.special import expit

from sparsekit import mil


def make_boosting_round(weight_function):
    def run_round(F, bins, s):
        hist_pos, hist_neg = (
            np.bincount(bins, weight_function(s * F) * (s == label)) for label in (1, -1)
        )
        return F + np.log(hist_pos / hist_neg)[bins]

    return run_round


WRONG_ANSWERS = {
    "vote_by_hand": [
        (0.693, "half log-odds"),
        (-0.405, "counted"),
        (4, "logarithm"),
        (0.6, "base 10"),
    ],
    "realboost_round": [
        (make_boosting_round(lambda margin: np.exp(-margin)), "factor ½"),
        (make_boosting_round(np.ones_like), "count samples"),
    ],
    "bag_weights": [
        (lambda F, y, gamma: np.exp((0.5 - y) * mil.owa(F, gamma)), "pools the probabilities"),
        (lambda F, y, gamma: np.sqrt(1 / mil.owa(expit(F), gamma) - 1), "negative bag"),
    ],
}
