"""Answer validators for lesson 15."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import mil
from sparsekit_widgets.checker import require_close


def many_by_hand(answer: float) -> str:
    bag = np.array([0.0, 0.9, 0.3])
    weights = mil.owa_weights(3, "many")
    require_close(
        answer,
        mil.owa(bag, "many"),
        (weights @ bag, "The weights are right, but they belong to ranks: sort the bag first."),
        (
            weights @ np.sort(bag),
            "You sorted ascending. The first weight goes to the largest value.",
        ),
        (bag.mean(), "That is the mean, which is “half”. “Many” has Q(t) = t²."),
        (0.1 + 0.4 / 3, "You used Q(j/n) itself. A weight is the increment Q(j/n) − Q((j−1)/n)."),
        tolerance=5e-3,
        hint="Q is 0, 1/9, 4/9 and 1 at the four steps. Take its increments as the weights.",
    )
    return "The weights are 1/9, 3/9 and 5/9, so the smallest value has the largest weight."


def orness(compute_orness: Callable[[ArrayLike], float]) -> str:
    for weights in (np.array([0.7, 0.2, 0.1]), mil.owa_weights(6, "many")):
        expected = mil.orness(weights)
        n = weights.size
        require_close(
            compute_orness(weights),
            expected,
            (
                1 - expected,
                "That is the andness. The first weight, on the maximum, must count as 1.",
            ),
            (expected * (n - 1) / n, "Divide by n − 1, not n: the maximum must get exactly 1."),
            (expected + 1 / (n - 1), "The ranks j run from 1 to n, but NumPy counts from 0."),
            case=f"For the weights {weights.round(3).tolist()}",
        )
    return "It is the OWA of the evenly spaced bag 1, ..., 0."


def median_weights(compute_weights: Callable[[int], ArrayLike]) -> str:
    for n in (5, 4, 1, 10):
        expected = np.zeros(n)
        np.add.at(expected, [(n - 1) // 2, n // 2], 0.5)
        require_close(
            compute_weights(n),
            expected,
            (np.full(n, 1 / n), "Equal weights give the mean. The median ignores the outer ranks."),
            (np.eye(n)[n // 2], "An even bag has two middle ranks, which share the weight."),
            (np.eye(n)[(n - 1) // 2], "An even bag has two middle ranks, which share the weight."),
            ((expected > 0) / 2, "In an odd bag the middle rank must get both halves."),
            case=f"For n = {n}",
        )
    return "Its orness is ½, like the mean's: orness does not say how spread out the weights are."


def clutter_limit(compute_bag_size: Callable[[float], int]) -> str:
    for probability in (0.05, 0.01, 0.2, 1e-4):
        critical_bag_size = math.log(0.5) / math.log1p(-probability)
        expected = math.floor(critical_bag_size) + 1
        require_close(
            compute_bag_size(probability),
            expected,
            (expected - 1, "With that many, noisy-OR is still just under ½. Round up."),
            (critical_bag_size, "That is the crossing point. Round it up to a bag size."),
            (math.ceil(0.5 / probability), "Probabilities do not add here: multiply the 1 − p."),
            case=f"For a probability of {probability:g}",
        )
    require_close(
        compute_bag_size(0.5),
        2,
        (1, "One instance gives exactly ½, which is not above it."),
        case="At ½",
    )
    return "About 0.69 / p: ten times the bag size needs a tenth of the false positive rate."


def weights_by_instance(compute_instance_weights: Callable[..., ArrayLike]) -> str:
    for bag in ([0.2, 0.9, 0.5, 0.1], [0.5, 0.1, 0.9, 0.5]):
        values = np.array(bag)
        v = mil.owa_weights(4, 2)
        weights_without_tie_averaging = v[np.argsort(np.argsort(-values, kind="stable"))]
        is_tied = values[:, None] == values
        require_close(
            compute_instance_weights(values, v),
            is_tied @ weights_without_tie_averaging / is_tied.sum(axis=1),
            (v, "Those are in order of rank. Give each weight to the instance with that rank."),
            (
                v[np.argsort(-values)],
                "argsort gives the instance at each rank; you need the inverse.",
            ),
            (v[np.argsort(np.argsort(values))], "The first weight belongs to the largest value."),
            (
                weights_without_tie_averaging,
                "Equal values must share their ranks' weights equally.",
            ),
            (
                weights_without_tie_averaging[[3, 1, 2, 0]],
                "Equal values must share their ranks' weights equally.",
            ),
            case=f"For the values {bag}",
        )
    return "Away from ties this is the OWA's gradient, which lesson 16 learns with."
