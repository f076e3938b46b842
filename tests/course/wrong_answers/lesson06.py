"""Lesson 06: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def make_em_step(precision=2, variance_weight=1):
    def run_em_step(y, eigenvalues, alpha, sigma):
        variance = 1 / (precision * alpha * eigenvalues + sigma**-2)
        mean = variance * y / sigma**2
        variance = variance_weight * variance
        prior_energy = np.mean(eigenvalues * (mean**2 + variance))
        return 0.5 / prior_energy, np.mean((y - mean) ** 2 + variance) ** 0.5

    return run_em_step


WRONG_ANSWERS = {
    "gaussian_em_step": [
        (make_em_step(variance_weight=0), "plugged in"),
        (make_em_step(precision=1), "2αf"),
    ],
    "alpha_by_hand": [(1.25, "That is u*"), (0.4, "zeros included"), (1.6, "single row")],
    "new_sigma": [(lambda y, a, b: np.sqrt(np.mean((y - b @ a) ** 2)), "omits its variance")],
    "psi_from_pairs": [
        (lambda pairs, _: pairs / np.outer(pairs.sum(0), pairs.sum(0)) ** 0.75, "four neighbours")
    ],
}
