"""Answer validators for lesson 06."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close
from sparsekit_widgets.exercises._normalization import normalize_sum


def alpha_by_hand(alpha: float) -> str:
    require_close(
        alpha,
        0.8,
        (1.25, "That is u*, the mean of |d|^p. Now use α = 1/(2p·u*)."),
        (0.4, "Average over all four differences, zeros included, and note that 2p = 1."),
        (1.6, "That would suit a single row. In an image there are two edges for each pixel."),
        (3.25**-0.5, "Take the square root of each difference before you average."),
        tolerance=2e-3,
        hint="The differences are 0, 4, 0 and 9. Average their square roots to get u*.",
    )
    return "The smoother the data, the larger α."


def new_sigma(update_sigma: Callable[[ArrayLike, ArrayLike, ArrayLike], float]) -> str:
    y = np.array([1.0, 14.0, 26.0, 8.0])
    levels = np.array([0.0, 10.0, 20.0])
    beliefs = np.array([[0.7, 0.3, 0], [0.1, 0.5, 0.4], [0, 0.2, 0.8], [0.3, 0.6, 0.1]])
    variance = np.sum(beliefs * (y[:, None] - levels) ** 2) / len(y)
    plug_in_estimate = np.sqrt(np.mean((y - beliefs @ levels) ** 2))
    require_close(
        update_sigma(y, levels, beliefs),
        np.sqrt(variance),
        (variance, "That is σ². Take its square root."),
        (plug_in_estimate, "You plugged in each belief's mean, which omits its variance."),
        (np.sqrt(variance / 3), "Sum over the levels, and average only over the pixels."),
        case="For four pixels and three levels",
    )
    return "It is the squared distance to the posterior mean, plus the posterior variance."


def psi_from_pairs(closed_form: Callable[[ArrayLike, int], ArrayLike]) -> str:
    pair_marginal = np.array([[0.4, 0.08, 0.02], [0.08, 0.2, 0.05], [0.02, 0.05, 0.1]])
    product_of_marginals = np.outer(pair_marginal.sum(axis=1), pair_marginal.sum(axis=1))

    def compute_psi(power: float) -> ArrayLike:
        return normalize_sum(pair_marginal / product_of_marginals**power)

    for degree in (4, 6, 2):
        require_close(
            normalize_sum(closed_form(pair_marginal, degree)),
            compute_psi(1 - 1 / degree),
            (compute_psi(0.75), "The power 3/4 is right for four neighbours only."),
            (compute_psi(1), "That divides by whole beliefs. A cavity has one message fewer."),
            (compute_psi(1 / degree), "That is one message. A cavity has degree − 1."),
            case=f"Scaled to sum to 1, for degree {degree}",
        )
    return "No iteration is needed: the pair counts determine ψ in closed form."


def gaussian_em_step(step: Callable[..., ArrayLike]) -> str:
    y = np.array([9.0, -4.0, 2.5, 1.0, -2.0])
    eigenvalues = np.array([0.1, 0.5, 1.0, 2.0, 4.0])

    def update_parameters(precision: np.ndarray, variance_weight: float = 1.0) -> np.ndarray:
        variance = 1 / (precision + 1 / 2.0**2)
        mean = variance * y / 2.0**2
        prior_energy = np.mean(eigenvalues * (mean**2 + variance_weight * variance))
        return np.array(
            [0.5 / prior_energy, np.mean((y - mean) ** 2 + variance_weight * variance) ** 0.5]
        )

    alpha, sigma = expected = update_parameters(2 * 0.2 * eigenvalues)
    plug_in_estimate = update_parameters(2 * 0.2 * eigenvalues, variance_weight=0)
    require_close(
        step(y, eigenvalues, 0.2, 2.0),
        expected,
        (expected[::-1], "Return α first, and then σ."),
        (plug_in_estimate, "You plugged in the posterior means. Add the posterior variances."),
        (
            [plug_in_estimate[0], sigma],
            "σ is right. The mean of x² includes the posterior variance too.",
        ),
        (
            [alpha, plug_in_estimate[1]],
            "α is right. The mean of (y − x)² includes the variance too.",
        ),
        ([alpha, sigma**2], "α is right, and the second is σ². Take its root."),
        ([2 * alpha, sigma], "σ is right. In the M-step for α, the logarithm has a factor ½."),
        (
            update_parameters(0.2 * eigenvalues),
            "exp(−αf x²) is a Gaussian of precision 2αf, not αf.",
        ),
        case="For five DCT coefficients, α = 0.2 and σ = 2",
    )
    return "Repeat it on an image's DCT coefficients, and you have the exact EM of this lesson."
