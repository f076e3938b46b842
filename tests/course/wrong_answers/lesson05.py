"""Lesson 05: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import mrf


def run_with_linear_potentials(phi, self_transition):
    psi = [[self_transition, 1 - self_transition], [1 - self_transition, self_transition]]
    return mrf.belief_propagation(phi, mrf.grid_edges(1, len(phi)), psi).marginals


def compute_without_rescaling(phi, psi):
    cavity = phi[0]
    for evidence in phi[1:]:
        cavity = cavity @ psi * evidence
    return np.log(cavity.sum())


WRONG_ANSWERS = {
    "log_partition": [
        (compute_without_rescaling, "overflows"),
        (lambda phi, psi: np.log(phi.sum(axis=1)).sum(), "edges are missing"),
    ],
    "message_by_hand": [((13, 14), "cavity"), ((23, 17), "own evidence")],
    "potts_message": [(lambda cavity, k: 1 + np.exp(k) * cavity, "already counts")],
    "chain": [
        (run_with_linear_potentials, "logarithms"),
        (lambda phi, self_transition: phi, "independent"),
    ],
}
