"""Answer validators for lesson 05b."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import mrf
from sparsekit_widgets.checker import require_close


def viterbi_by_hand(answer: tuple[ArrayLike, ArrayLike]) -> str:
    last_column, labels = answer
    require_close(
        last_column,
        [3, 5],
        ([3, 3], "That is B₂. There is one more pixel."),
        ([3, 7], "You never changed label. Each entry takes the cheaper of staying and changing."),
        (3, "That is the least energy. B₃ has two entries, one for each label."),
        ([1, 3], "Every change of label costs K."),
        hint="Apply (2) twice, starting from B₁ = (0, 4).",
    )
    require_close(
        labels,
        [0, 0, 0],
        ([0, 1, 0], "B₃ is right. Those are the per-pixel minima: backtrack from B₃."),
        hint="B₃ is right. From its smaller entry, backtrack through the argmin of each step.",
    )
    return (
        "The middle pixel would lower its data cost by 2 by differing, but add "
        "a pairwise cost of 4."
    )


def linear_message(compute_message: Callable[[ArrayLike, float, float], ArrayLike]) -> str:
    h = np.array([9.0, 8, 7, 1, 6, 9, 9, 9, 2.5, 9])
    label_differences = np.arange(len(h)) - np.arange(len(h))[:, None]

    def compute_min_sum(pairwise: ArrayLike) -> np.ndarray:
        return np.asarray(np.min(h[:, None] + pairwise, axis=0))

    for alpha, truncation in [(1.5, 2.0), (0.5, 3.0), (0.5, 5.0)]:
        pairwise = alpha * np.minimum(np.abs(label_differences), truncation)
        directional_costs = [
            np.where(direction_mask, pairwise, alpha * truncation)
            for direction_mask in (label_differences >= 0, label_differences <= 0)
        ]
        require_close(
            compute_message(h, alpha, truncation),
            compute_min_sum(pairwise),
            (
                compute_min_sum(alpha * np.abs(label_differences)),
                "No label change may cost more than α T.",
            ),
            (
                compute_min_sum(np.minimum(alpha * np.abs(label_differences), truncation)),
                "The cost is truncated at α T, not T.",
            ),
            *(
                (compute_min_sum(directional_cost), "That is one direction. Add the opposite pass.")
                for directional_cost in directional_costs
            ),
            (
                compute_min_sum(
                    np.where(np.abs(label_differences) <= 1, pairwise, alpha * truncation)
                ),
                "Each label reaches only its neighbours. Use the entries already updated.",
            ),
            (compute_min_sum(pairwise) - h.min(), "Right, but do not subtract the minimum."),
            case=f"For h = {h.tolist()}, α = {alpha:g} and T = {truncation:g}",
        )
    return "This is a distance transform. With 64 labels it does a twentieth of the work."


def first_bound(compute_bound: Callable[[ArrayLike, ArrayLike], float]) -> str:
    costs = np.random.default_rng(0).integers(0, 9, (4, 6, 3)).astype(float)
    pairwise = 2 * (1 - np.eye(3))

    def sum_chain_energies(costs: np.ndarray, pairwise: np.ndarray) -> tuple[float, float]:
        row_energy, column_energy = (
            sum(mrf.reference.viterbi(chain, pairwise)[1] for chain in chains)
            for chains in (costs, costs.swapaxes(0, 1))
        )
        return row_energy, column_energy

    require_close(
        compute_bound(costs, pairwise),
        sum(sum_chain_energies(costs / 2, pairwise)),
        (
            sum(sum_chain_energies(costs, pairwise)),
            "Each data cost is counted twice. Give a chain half of it.",
        ),
        (
            sum(sum_chain_energies(costs, pairwise)) / 2,
            "A bound, but a weak one: do not halve V as well.",
        ),
        (sum_chain_energies(costs / 2, pairwise)[0], "Those are the rows. Add the columns."),
        (
            sum_chain_energies(costs, pairwise)[0],
            "A bound, but it ignores the vertical edges. Use the columns too.",
        ),
        case="For a grid of 4 by 6",
    )
    return "TRW-S starts from a split like this one, and improves it a pixel at a time."
