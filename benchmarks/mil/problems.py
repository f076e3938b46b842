"""Diverse multiple-instance problems, in addition to the five classic benchmarks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_breast_cancer, load_diabetes, load_digits, load_iris, load_wine

from benchmarks.mil.baselines import Array
from sparsekit.datasets import make_bags

Problem = tuple[list[Array], Array]
ProblemGenerator = Callable[[int, int], Problem]


def _make_witness_generator(**options: Any) -> ProblemGenerator:
    return lambda n_bags, seed: make_bags(n_bags, random_state=seed, **options)[:2]


def _make_rule_generator(
    sample_instances: Callable[[Any, int], Array], label_bag: Callable[[Array], Any]
) -> ProblemGenerator:
    def generate_problem(n_bags: int, seed: int) -> Problem:
        rng = np.random.default_rng(seed)
        bags = [sample_instances(rng, size) for size in rng.integers(3, 13, n_bags)]
        mislabelled = rng.random(n_bags) < 0.03
        return bags, np.array([bool(label_bag(bag)) for bag in bags]) ^ mislabelled

    return generate_problem


def _generate_digit_bags(n_bags: int, seed: int) -> Problem:
    """Generate bags of 7 digits, positive if one is a 9. The last 1,500 use disjoint images."""
    images, digits = load_digits(return_X_y=True)
    rng = np.random.default_rng(seed)
    splits = np.array_split(rng.permutation(digits.size), 2)
    bag_image_indices = [rng.choice(splits[i >= n_bags - 1500], 7) for i in range(n_bags)]
    return [images[indices] for indices in bag_image_indices], np.array(
        [9 in digits[indices] for indices in bag_image_indices]
    )


def _draw_normal_instances(rng: Any, size: int) -> Any:
    return rng.normal(size=(size, 8))


#: Each problem's generator and number of training bags.
PROBLEMS: dict[str, tuple[ProblemGenerator, int]] = {
    "One feature": (_make_witness_generator(n_features=1, separation=2.5), 150),
    "Three features": (_make_witness_generator(n_features=3, n_informative=3), 150),
    "Discrete features": (
        _make_rule_generator(
            lambda rng, n: rng.integers(0, 3, (n, 6)), lambda b: (b[:, :2] == 2).all(1).any()
        ),
        200,
    ),
    "Sparse counts": (
        _make_rule_generator(
            lambda rng, n: rng.poisson(0.08, (n, 60)), lambda b: b[:, :2].sum() > 1
        ),
        200,
    ),
    "148 irrelevant features": (_make_witness_generator(n_features=150, separation=4), 200),
    "10% positive bags": (_make_witness_generator(n_features=12, positive_bags=0.1), 400),
    "Heavy tails": (
        _make_rule_generator(
            lambda rng, n: rng.standard_cauchy((n, 10)), lambda b: b[:, 0].max() > 3
        ),
        200,
    ),
    "A rule on bag statistics": (
        _make_rule_generator(
            _draw_normal_instances, lambda b: np.ptp(b[:, 0]) > 2.7 + b[:, 1].mean()
        ),
        300,
    ),
    "Handwritten digits": (_generate_digit_bags, 200),
    "Thousands of bags": (_make_witness_generator(n_features=20, n_informative=4), 4000),
    "Thousands of bags, a rule on bag statistics": (
        _make_rule_generator(
            _draw_normal_instances, lambda b: (b[:, 0].min() < -1.3) == (b[:, 1].max() > 1.3)
        ),
        4000,
    ),
}


def _make_record_generator(
    load: Callable[..., Any], is_witness: Callable[[Array], Array]
) -> ProblemGenerator:
    """Build bags of real records, half with one witness. The last 2/3 use disjoint records."""

    def generate_problem(n_bags: int, seed: int) -> Problem:
        records, targets = load(return_X_y=True)
        rng = np.random.default_rng(seed)
        witness_mask = is_witness(targets)
        splits = np.array_split(rng.permutation(targets.size), 2)
        y = np.arange(n_bags) % 2
        bags = []
        for i, size in enumerate(rng.integers(4, 17, n_bags)):
            candidates = splits[3 * i >= n_bags]
            record_indices = rng.choice(candidates[~witness_mask[candidates]], size)
            record_indices[: y[i]] = rng.choice(candidates[witness_mask[candidates]])
            bags.append(records[record_indices])
        return bags, y

    return generate_problem


HELD_OUT_PROBLEMS: dict[str, ProblemGenerator] = {
    "Breast biopsies: malignant": _make_record_generator(load_breast_cancer, lambda t: t == 0),
    "Wines: the second cultivar": _make_record_generator(load_wine, lambda t: t == 1),
    "Irises: versicolor": _make_record_generator(load_iris, lambda t: t == 1),
    "Diabetes: fast progression": _make_record_generator(load_diabetes, lambda t: t > 220),
    "Digits: a 5": _make_record_generator(load_digits, lambda t: t == 5),
}
