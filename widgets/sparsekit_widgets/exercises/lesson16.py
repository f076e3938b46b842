"""Answer validators for lesson 16."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit
from scipy.stats import binom

from sparsekit import mil
from sparsekit_widgets.checker import require_close


def emphasis(answer: tuple[float, float]) -> str:
    require_close(
        answer,
        (0.5, 2),
        ((2, 0.5), "Swapped: the misclassified bag gets more weight."),
        ((0.25, 4), "Those are the odds against the true labels. Now take a root."),
        ((0.2, 0.8), "Those are the error probabilities. Turn each into odds first."),
        tolerance=5e-3,
        hint="The odds against the positive bag's label are 0.2 / 0.8. And the other's?",
    )
    return "The misclassified bag counts four times as much in the next round."


def gradient(compute_gradient: Callable[[ArrayLike, int, float], ArrayLike]) -> str:
    scores = np.array([-1.0, 2.0, 0.5, -2.5])
    for label, gamma in ((1, 0.5), (0, 2.0)):
        weights = mil.owa_weights(scores.size, gamma)
        ranks = np.argsort(np.argsort(-scores))
        residual = label - expit(mil.owa(scores, gamma))
        permuted_weights = weights[np.argsort(-scores)]
        argsort_feedback = (
            "argsort gives the instance at each rank. You need the rank of each instance."
        )
        require_close(
            compute_gradient(scores, label, gamma),
            residual * weights[ranks],
            (residual * weights, "Those are in order of rank. Give each back to its own instance."),
            (-residual * weights[ranks], "The sign is wrong: a positive bag increases its scores."),
            (residual * weights[::-1][ranks], "The first weight belongs to the largest score."),
            (residual * permuted_weights, argsort_feedback),
            ((label - expit(permuted_weights @ scores)) * permuted_weights, argsort_feedback),
            case=f"For scores {scores.tolist()}, label {label} and γ = {gamma:g}",
        )
    return "The quantifier decides how a bag's error is distributed over its instances."


def best_of_many(compute_best_accuracy: Callable[[int, int], float]) -> str:
    for n_bags, n_trials in ((92, 8), (20, 30), (500, 3)):
        cdf = binom.cdf(np.arange(n_bags), n_bags, 0.5)
        expected = np.sum(1 - cdf**n_trials) / n_bags
        require_close(
            compute_best_accuracy(n_bags, n_trials),
            expected,
            (0.5, "That is one coin's accuracy. Take the best of the tries, and average after."),
            (100 * expected, "Give a fraction from 0 to 1, not a percentage."),
            (n_bags * expected, "That is the number of bags. Divide it by n_bags."),
            case=f"For {n_bags} bags and {n_trials} tries",
            tolerance=0.012,
        )
    return (
        "The best of eight coins scores 57% on Musk1. Real settings are correlated, so their "
        "selection bias is smaller."
    )
