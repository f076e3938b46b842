"""Answer validators for lesson 05."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import mrf
from sparsekit_widgets.checker import IncorrectAnswerError, require_close
from sparsekit_widgets.exercises._normalization import normalize_sum


def message_by_hand(answer: ArrayLike) -> str:
    require_close(
        normalize_sum(answer),
        normalize_sum([53, 55]),
        (normalize_sum([13, 14]), "That is M's cavity distribution. Now multiply it by ψ."),
        (normalize_sum([46, 34]), "You passed on L's message, but left out M's own evidence."),
        (normalize_sum([5, 7]), "You used M's evidence, but left out the message from L to M."),
        tolerance=3e-3,  # accepts probabilities rounded to two decimals
        hint="Multiply (1, 2) by (13, 7) entry by entry, and then apply ψ = [[3, 1], [1, 3]].",
    )
    return "L's message and M's evidence nearly cancel, so the message to R is almost uniform."


def potts_message(compute_message: Callable[[ArrayLike, float], ArrayLike]) -> str:
    for entries, k in [([0.7, 0.2, 0.1], 1.5), ([0.1, 0.9], -0.5)]:
        cavity = np.array(entries)
        require_close(
            normalize_sum(compute_message(cavity, k)),
            normalize_sum(cavity @ np.exp(k * np.eye(len(cavity)))),
            (
                normalize_sum(1 + np.exp(k) * cavity),
                "The 1 already counts that pair: add only e^K − 1.",
            ),
            (normalize_sum(1 + (k - 1) * cavity), "Equal labels have weight e^K, not K."),
            (
                cavity,
                "That is the cavity again. Unequal labels contribute too, each with weight 1.",
            ),
            case=f"Scaled to sum to 1, for the cavity {entries} and K = {k}",
        )
    return "Every entry lies between 1 and e^K, so such messages never need normalising."


def chain(compute_marginals: Callable[[ArrayLike, float], ArrayLike]) -> str:
    phi = np.array([[0.9, 0.1], [0.8, 0.2], [0.3, 0.7], [0.9, 0.1], [0.1, 0.9]])
    edges = mrf.grid_edges(1, len(phi))
    for stay_probability in (0.9, 0.6):
        psi = np.array(
            [[stay_probability, 1 - stay_probability], [1 - stay_probability, stay_probability]]
        )
        non_log_potentials = [(phi, psi), (np.log(phi), psi), (phi, np.log(psi))]
        require_close(
            compute_marginals(phi, stay_probability),
            mrf.exact_marginals(np.log(phi), edges, np.log(psi)).marginals,
            *(
                (
                    mrf.exact_marginals(unary, edges, pairwise).marginals,
                    "Pass logarithms of both φ and ψ.",
                )
                for unary, pairwise in non_log_potentials
            ),
            (phi, "Your days are independent. Add an edge from day t to day t + 1."),
            case=f"For five days and stay = {stay_probability}",
            tolerance=1e-4,
        )
    return (
        "A chain is a tree, so this is exact. It is also known as the forward-backward algorithm."
    )


def log_partition(log_z: Callable[[ArrayLike, ArrayLike], float]) -> str:
    psi = np.array([[3.0, 1], [1, 3]])
    require_close(
        log_z(np.array([[4.0, 1], [1, 1], [1, 2]]), psi),
        np.log(114),
        (114, "That is Z. Return its logarithm."),
        (np.log(4 * 114), "One edge too many: a chain of n nodes has n − 1 edges."),
        (np.log(80), "The last node's evidence is missing."),
        (np.log(30), "The edges are missing: multiply each cavity distribution by ψ."),
        case="For the chain L – M – R of the lesson",
    )
    long_chain_result = log_z(np.ones((2000, 2)), psi)
    if not np.isfinite(long_chain_result):
        raise IncorrectAnswerError(
            "Right for a short chain, but a long one overflows. Rescale at every node."
        )
    require_close(
        long_chain_result, np.log(2) + 1999 * np.log(4), case="For 2000 nodes with uniform evidence"
    )
    return "This is how a hidden Markov model computes the likelihood of a sequence."
