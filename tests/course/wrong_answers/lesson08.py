"""Lesson 08: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def compute_with_extra_edge(n, coupling, q):
    chain_transfer_matrix = np.linalg.matrix_power(np.exp(coupling * np.eye(q)), n + 1)
    return np.log(chain_transfer_matrix[0, 0] / chain_transfer_matrix[0, 1])


WRONG_ANSWERS = {
    "coupling_from": [
        (lambda n, coupling, q: n * coupling, "do not divide"),
        (lambda n, coupling, q: compute_with_extra_edge(n - 1, coupling, q), "n-th root"),
        (
            lambda n, coupling, q: 2 * np.arctanh(np.tanh(coupling / 2) ** (1 / n)),
            "two labels only",
        ),
    ],
    "star_weight": [
        (lambda neighbor_labels, k, q: np.exp(k * np.bincount(neighbor_labels)).sum(), "none has")
    ],
    "step_by_hand": [((18, 36), "unequal ends"), ((2, 2), "two such paths")],
    "coupling_at": [
        (lambda n, coupling, q: n * coupling, "matrix power"),
        (compute_with_extra_edge, "too many"),
    ],
    "noise_found": [(lambda sigma, side: sigma / side**2, "variance that falls")],
}
