import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparsekit import mil
from sparsekit.datasets import make_bags

probability_bags = st.lists(st.floats(0, 1), min_size=1, max_size=40)
exponents = st.floats(0, 50) | st.just(np.inf)
seeds = st.integers(0, 10**6)
models = st.sampled_from([mil.MIRealBoost, mil.MILBoost, mil.OWABoost])


@given(probability_bags, exponents, exponents)
def test_owa_is_bounded_and_decreasing_in_exponent(bag, a, b):
    ascending = [
        min(bag),
        mil.owa(bag, max(a, b)),
        mil.owa(bag, min(a, b)),
        max(bag),
        mil.noisy_or(bag),
    ]
    assert (np.diff(ascending) > -1e-12).all()


@given(probability_bags, exponents, seeds)
def test_owa_is_permutation_and_replication_invariant_and_affine_equivariant(bag, gamma, seed):
    transformed = 7 * np.random.default_rng(seed).permutation(bag * 3) - 2
    assert mil.owa(transformed, gamma) == pytest.approx(7 * mil.owa(bag, gamma) - 2, abs=1e-9)


@given(models, seeds, st.integers(-200, 200))
def test_fit_is_invariant_to_feature_scale(model, seed, exponent):
    bags, y, _ = make_bags(24, bag_size=(1, 6), n_features=3, random_state=seed)
    rescaled = [bag * 2.0 ** np.array([exponent, 0, -exponent]) for bag in bags]
    a, b = (model(n_rounds=4).fit(X, y).decision_function(X) for X in (bags, rescaled))
    np.testing.assert_allclose(a, b, atol=1e-4)


@given(models, seeds)
def test_decision_function_is_independent_of_instance_order_and_other_bags(model, seed):
    bags, y, _ = make_bags(24, bag_size=(1, 80), n_features=3, random_state=seed)
    fitted = model(n_rounds=4).fit(bags, y)
    individual_scores = [fitted.decision_function([bag[::-1]])[0] for bag in bags[:4]]
    np.testing.assert_allclose(individual_scores, fitted.decision_function(bags)[:4], atol=1e-3)
