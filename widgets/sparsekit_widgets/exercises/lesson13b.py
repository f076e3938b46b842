"""Answer validators for lesson 13b."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import kl_div

from sparsekit_widgets.checker import require_close


def update_by_hand(answer: ArrayLike) -> str:
    require_close(
        answer,
        [2, 6],
        ([0.5, 1.5], "Those are the factors. Multiply the old coefficients by them."),
        ([0, 8], "That is the exact minimum. One update goes only part of the way."),
        ([8 / 3, 16 / 3], "That is lesson 10's rule, for squared error. Use the ratios y / Wh."),
        tolerance=1e-2,
        hint="The expected counts are (2, 4, 2). Which topic can generate each word?",
    )
    return "The coefficients still sum to 8: every word is assigned to some topic."


def divergence(compute_divergence: Callable[..., float]) -> str:
    for y, mu in ([3.0, 1, 7], [1.0, 2, 4]), ([0.0, 5, 0], [2.0, 1, 0.5]):
        counts = np.array(y)
        expected_counts = np.array(mu)
        terms = kl_div(counts, expected_counts)
        is_nonzero = counts > 0
        require_close(
            compute_divergence(counts, expected_counts),
            terms.sum(),
            (
                np.sum(terms + counts - expected_counts),
                "Add μ − y: our μ need not sum to what y does.",
            ),
            (terms[is_nonzero].sum(), "A zero count contributes too: its term is μ."),
            (
                kl_div(expected_counts[is_nonzero], counts[is_nonzero]).sum(),
                "The two arguments are swapped.",
            ),
            (terms.mean(), "Add the terms up; that is their mean."),
            case=f"For y = {y} and μ = {mu}",
        )
    return "The logarithm is needed only at the non-zeros, which is what makes sparse counts fast."


def update_with_gaps(update: Callable[..., ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    W = rng.random((6, 2))
    H = rng.random((2, 5))
    counts = rng.poisson(3.0, (6, 5))
    observed = np.add.outer(np.arange(6), np.arange(5)) % 3 > 0
    counts[1, 0] = counts[2, 2] = 0  # observed zeros, distinct from missing entries
    numerator = W.T @ (observed * counts / (W @ H))
    column_sums = W.sum(axis=0)[:, None]
    require_close(
        update(np.where(observed, counts, np.nan), W, H),
        H * numerator / (W.T @ observed),
        (
            H * numerator / column_sums,
            "That treats missing entries as zeros. Mask the denominator too.",
        ),
        (
            H * numerator / (W.T @ (observed & (counts > 0))),
            "That leaves out the zeros too. A zero is observed: only NaN is missing.",
        ),
        (numerator / (W.T @ observed), "That is the factor. Multiply H by it."),
        (
            H * (numerator + W.T @ ~observed) / column_sums,
            "That imputes each NaN with its expected count: valid, but a shorter step.",
        ),
        (
            H * (W.T @ (observed * counts)) / (W.T @ (observed * (W @ H))),
            "That is for squared error.",
        ),
    )
    return "A missing entry now has no effect, while a zero lowers its expected count."
