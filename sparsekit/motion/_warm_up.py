"""Minimal calls that compile every numba function of this package."""

import numpy as np

from sparsekit import motion


def warm_up() -> None:
    motion.track_points(np.zeros((2, 64, 64)), points=[[32, 32]])
    motion.cluster_points(np.random.default_rng(0).random((8, 12, 2)))
