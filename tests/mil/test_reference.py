"""Comparison of the optimized implementations with the reference implementations."""

from functools import partial

import numpy as np
import pytest

from sparsekit import mil
from sparsekit.datasets import make_bags
from sparsekit.mil import reference


@pytest.mark.parametrize("gamma", [0, 0.1, 1, 2, np.inf])
def test_owa_matches_reference(gamma):
    bags = [np.random.default_rng(n).random(n) for n in (1, 2, 7, 100)]
    np.testing.assert_allclose(mil.owa(bags, gamma), [reference.owa(bag, gamma) for bag in bags])


@pytest.mark.parametrize("aggregator", [0.5, 10, "noisy-or"])
def test_mirealboost_matches_reference(aggregator):
    bags, y, _ = make_bags(40, bag_size=(1, 40), n_features=37, n_informative=9, random_state=1)
    model = mil.MIRealBoost(aggregator, n_rounds=12).fit(bags, y)
    actual = [np.concatenate(stage) for stage in model.staged_instance_scores(bags)]
    is_noisy_or = aggregator == "noisy-or"
    pool = (
        (lambda pi: 1 - np.prod(1 - pi))
        if is_noisy_or
        else partial(reference.owa, gamma=aggregator)
    )
    np.testing.assert_allclose(actual, list(reference.mirealboost(bags, y, pool, 12)), atol=2e-3)


def test_milboost_matches_reference():
    rng = np.random.default_rng(3)
    bags = list(rng.integers(5, size=(40, 6, 4)).astype(float))
    y = rng.integers(2, size=40)
    model = mil.MILBoost(n_rounds=5, learning_rate=1).fit(bags, y)
    actual = [np.concatenate(stage) for stage in model.staged_instance_scores(bags)]
    np.testing.assert_allclose(actual, list(reference.milboost(bags, y, 5)), atol=0.01)
