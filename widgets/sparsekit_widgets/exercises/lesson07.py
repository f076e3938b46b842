"""Answer validators for lesson 07."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import mrf
from sparsekit_widgets.checker import require_close


def coupling_by_hand(coupling: float) -> str:
    require_close(
        coupling,
        mrf.potts_coupling(1 / 3, 5),
        (2, "That is w. The coupling is its logarithm."),
        (np.log(2.5), "Each label differs from q − 1 others, not from q."),
        (np.log10(2), "Use the natural logarithm."),
        tolerance=1e-2,
        hint="Solve w/(w + 4) = 1/3 for w first.",
    )
    return "By chance alone a fifth of the edges would agree, and that would give K = 0."


def agreement(compute_agreement: Callable[[ArrayLike], float]) -> str:
    labels = np.array([[0, 0, 0, 1, 1], [0, 2, 2, 2, 2]])
    vertical = labels[1:] == labels[:-1]
    horizontal = labels[:, 1:] == labels[:, :-1]
    expected = (vertical.sum() + horizontal.sum()) / (vertical.size + horizontal.size)
    require_close(
        compute_agreement(labels),
        expected,
        (vertical.mean(), "Those are the vertical edges only."),
        (horizontal.mean(), "Those are the horizontal edges only."),
        ((vertical.mean() + horizontal.mean()) / 2, "The two kinds of edge have different counts."),
        (1 - expected, "That is the fraction that differ."),
        case=f"For {labels.tolist()}",
    )
    return "Give this to mrf.potts_coupling, and you have learnt K from a labelled image."


def smallest_side(compute_side: Callable[[float, float], float]) -> str:
    for gain, coupling in [(0.5, 1.5), (3.0, 2.0)]:
        require_close(
            compute_side(gain, coupling),
            4 * coupling / gain,
            (coupling / gain, "A square has four sides."),
            (np.sqrt(4 * coupling / gain), "The boundary grows too: it has 4n edges."),
            (gain / (4 * coupling), "That is inverted: a stronger coupling erases larger squares."),
            hint="Set the evidence of n² pixels equal to the cost of the boundary's edges.",
        )
    return (
        "So the prior is a filter on size, and the lower a region's contrast, "
        "the larger it must be."
    )


def shrunk_variances(m_step: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    y = np.array([0.0, 0, 1, 0, 4, 9])
    first_belief = np.array([1, 1, 0.9, 1, 0.3, 0])
    beliefs = np.column_stack([first_belief, 1 - first_belief])
    class_variances = np.array([np.cov(y, aweights=weights, bias=True) for weights in beliefs.T])
    pooled_variance = class_variances @ beliefs.mean(axis=0)
    require_close(
        m_step(y, beliefs),
        (class_variances + pooled_variance) / 2,
        (class_variances, "Those are the labels' own variances. Now shrink them."),
        (
            (class_variances + class_variances.mean()) / 2,
            "The shared (pooled) variance weights each label by its size.",
        ),
        (
            (class_variances + y.var()) / 2,
            "The whole image's variance includes the distance between the means.",
        ),
        (np.sqrt((class_variances + pooled_variance) / 2), "Those are standard deviations."),
        case=f"For y = {y.tolist()}",
    )
    return "No variance can now fall below half the shared one, so no label can collapse."
