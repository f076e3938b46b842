"""Minimal calls that compile every numba function of this package."""

import numpy as np

from sparsekit import mil


def warm_up() -> None:
    bags = np.random.default_rng(0).normal(size=(8, 3, 2))
    y = np.arange(8) % 2
    mil.owa(bags, "some")
    for model in (mil.MIRealBoost(n_rounds=1), mil.MILBoost(n_rounds=1), mil.OWABoost(n_rounds=1)):
        model.fit(bags, y).instance_scores(bags)
