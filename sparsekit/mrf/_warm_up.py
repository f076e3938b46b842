"""Small calls that together compile every numba function of ``sparsekit.mrf``."""

import numpy as np

from sparsekit import mrf


def warm_up() -> None:
    noise = np.random.default_rng(0).random((16, 16, 3))
    mrf.belief_propagation(noise[0], [[0, 1]], np.eye(3))
    mrf.grid_belief_propagation(noise, mrf.Potts(0.5), tol=1e-9)  # both precisions
    mrf.grid_belief_propagation(noise, mrf.Gaussian(0.1))
    mrf.denoise(noise, sigma=0.1)
    mrf.denoise(noise, sigma=0.1, method="pairwise")
    mrf.grid_map(noise, mrf.Potts(0.5), tol=1)
    mrf.segment(noise, 2)
    mrf.inpaint(noise, np.tri(16))
    readings = np.where(np.eye(48, 3, -20), np.nan, noise[:3].reshape(48, 3))
    mrf.GaussianFieldImputer(np.eye(3, k=1)).fit(readings)
