"""Answer validators for lesson 15b."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from sparsekit import mil
from sparsekit_widgets.checker import require_close


def vote_by_hand(answer: float) -> str:
    require_close(
        answer,
        np.log(4),
        (np.log(2), "That is the papers' half log-odds. Our scores are full log-odds."),
        (
            -np.log(4),
            "The sign is wrong: the positives have more weight, so the output is positive.",
        ),
        (np.log(2 / 3), "You counted the samples. Add up their weights."),
        (np.log10(4), "That is the logarithm to base 10. Take the natural one."),
        (4, "Those are the odds. Take their logarithm."),
        tolerance=2e-2,
        hint="Add up each class's weights, and put them into (4).",
    )
    return (
        "The sample weights decide the sign, not the counts: two positives "
        "outweigh three negatives."
    )


def realboost_round(boosting_round: Callable[..., ArrayLike]) -> str:
    bins = np.array([0, 0, 1, 1, 1, 2, 2, 0])
    s = np.array([1, -1, 1, 1, -1, -1, 1, -1])
    F = np.array([0.5, -1, 2, 0, 1.5, -0.5, 1, 0.3])

    def compute_log_odds(w: np.ndarray) -> np.ndarray:
        hist_pos, hist_neg = (np.bincount(bins, w * (s == label)) for label in (1, -1))
        return np.asarray(np.log(hist_pos / hist_neg)[bins])

    f = compute_log_odds(np.exp(-s * F / 2))
    require_close(
        boosting_round(F, bins, s),
        F + f,
        (f, "That is the weak learner. Add it to F."),
        (F + f / 2, "Our scores are full log-odds, so the output has no factor of one half."),
        (F + compute_log_odds(np.exp(-s * F)), "The weights are exp(−sF / 2): note the factor ½."),
        (
            F + compute_log_odds(np.exp(s * F / 2)),
            "The weights must be large for the misclassified samples.",
        ),
        (
            F + compute_log_odds(np.ones(8)),
            "Those histograms count samples. Weight each by exp(−sF / 2).",
        ),
        (F - f, "The positives' histogram is the numerator."),
    )
    return "Now both classes have equal weight in every bin, so refitting this feature gives 0."


def bag_weights(compute_weights: Callable[..., ArrayLike]) -> str:
    F = np.array([[2.0, -1, 0], [-3, 1, -2], [0.5, 0.5, -4]])
    y = np.array([1, 0, 1])
    for gamma in (0.5, 2.0):
        P = mil.owa(expit(F), gamma)
        odds_against = np.where(y, (1 - P) / P, P / (1 - P))
        require_close(
            compute_weights(F, y, gamma),
            np.sqrt(odds_against),
            (odds_against, "Those are the odds against the labels. Take their square root."),
            (odds_against**-0.5, "That is inverted: a misclassified bag must get more weight."),
            (
                np.sqrt((1 - P) / P),
                "For a negative bag the odds against its label are P / (1 − P).",
            ),
            (
                np.exp((0.5 - y) * mil.owa(F, gamma)),
                "MIRealBoost pools the probabilities expit(F), not the scores.",
            ),
            case=f"For three bags and γ = {gamma:g}",
        )
    return "Nothing here was differentiated, so any aggregator can be used."
