"""Lesson 16: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from scipy.special import expit

from sparsekit import mil


def compute_in_rank_order(scores, label, gamma):
    return (label - expit(mil.owa(scores, gamma))) * mil.owa_weights(len(scores), gamma)


def use_argsort_as_ranks(scores, label, gamma):
    weights = mil.owa_weights(len(scores), gamma)[np.argsort(-scores)]
    return (label - expit(weights @ scores)) * weights


WRONG_ANSWERS = {
    "emphasis": [((2, 0.5), "Swapped"), ((0.25, 4), "take a root")],
    "gradient": [
        (use_argsort_as_ranks, "rank of each instance"),
        (compute_in_rank_order, "in order of rank"),
        (
            lambda s, t, gamma: compute_in_rank_order(s, t, gamma)[np.argsort(-s)],
            "rank of each instance",
        ),
    ],
    "best_of_many": [(lambda n, k: 0.5, "one coin"), (lambda n, k: 57.4, "percentage")],
}
