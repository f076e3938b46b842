"""Answer validators for lesson 06b."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import fft

from sparsekit_widgets.checker import require_close


def smeared_pair(variance: float) -> str:
    require_close(
        variance,
        4,
        (8, "That is the variance of y₁ − y₂. Dividing by √2 halves it."),
        (16, "That would hold for independent pixels. Their covariance enters twice."),
        (28, "That is the sum's variance. In the difference the covariance is subtracted."),
        (10, "The covariance enters twice, as 2ab does in (a − b)²."),
        (2, "That is the standard deviation. Square it."),
        tolerance=1e-3,
        hint="Var(y₁ − y₂) = Var y₁ + Var y₂ − 2 Cov(y₁, y₂), and Cov = 0.75 × 16.",
    )
    return (
        "The pixels have σ = 4, but the high-frequency DCT coefficient has "
        "only 2, and the other √28 = 5.3."
    )


def wiener_block(shrink: Callable[[ArrayLike, ArrayLike, ArrayLike], ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    pilot = 3 * np.tri(4)
    block = pilot + rng.normal(size=(4, 4))
    sigmas = rng.uniform(0.5, 2, (4, 4))
    noisy_dct = fft.dctn(block, norm="ortho")
    pilot_dct = fft.dctn(pilot, norm="ortho")

    def apply_gain(gain: NDArray[Any], coefficients: NDArray[Any] = noisy_dct) -> ArrayLike:
        return np.asarray(fft.idctn(gain * coefficients, norm="ortho"))

    gain = pilot_dct**2 / (pilot_dct**2 + sigmas**2)
    unit_dc_gain = gain.copy()
    unit_dc_gain[0, 0] = 1
    require_close(
        shrink(block, pilot, sigmas),
        apply_gain(gain),
        (
            apply_gain(unit_dc_gain),
            "Here the first (DC) coefficient gets its gain from (2), like the others.",
        ),
        (gain * noisy_dct, "Those are DCT coefficients. Apply the inverse DCT."),
        (
            apply_gain(gain, pilot_dct),
            "The pilot only sets the gains. Apply them to the noisy block.",
        ),
        (
            apply_gain(noisy_dct**2 / (noisy_dct**2 + sigmas**2)),
            "Take the signal's power from the pilot.",
        ),
        (
            apply_gain(pilot_dct**2 / (pilot_dct**2 + sigmas)),
            "The gain needs the variance, sigmas squared.",
        ),
        (pilot**2 / (pilot**2 + sigmas**2) * block, "The gains act on the DCT, not on pixels."),
        case="For a 4 × 4 block",
    )
    return "Slide that over the image and average, and you have the library's second pass."


def sliding_denoiser(denoise: Callable[[ArrayLike, float], ArrayLike]) -> str:
    y = np.repeat([0.2, 6, 1], 4) + np.random.default_rng(0).normal(0, 0.6, 12)
    threshold = 1.5

    def denoise_windows(
        *, step: int = 1, keep_dc: bool = True, soft: bool = False, signed: bool = False
    ) -> NDArray[Any]:
        estimate_sums, window_counts = np.zeros((2, len(y)))
        for start in range(0, len(y) - 3, step):
            coefficients = fft.dct(y[start : start + 4], norm="ortho")
            magnitudes = coefficients if signed else np.abs(coefficients)
            thresholded = np.where(magnitudes > threshold, coefficients, 0)
            if soft:
                thresholded -= threshold * np.sign(thresholded)
            if keep_dc:
                thresholded[0] = coefficients[0]
            estimate_sums[start : start + 4] += fft.idct(thresholded, norm="ortho")
            window_counts[start : start + 4] += 1
        return np.array([estimate_sums / window_counts, estimate_sums, estimate_sums / 4])

    expected, summed, divided_by_four = denoise_windows()
    require_close(
        denoise(y, threshold),
        expected,
        (summed, "Divide each sample by the number of windows that cover it."),
        (divided_by_four, "Samples near the ends lie in fewer than four windows. Count them."),
        (denoise_windows(step=4)[0], "Those windows do not overlap. Move by one sample at a time."),
        (
            denoise_windows(keep_dc=False)[0],
            "Never threshold the first (DC) coefficient: it encodes the window's mean.",
        ),
        (
            denoise_windows(signed=True)[0],
            "A large negative coefficient must be kept too. Compare absolute values.",
        ),
        (
            denoise_windows(soft=True)[0],
            "That is soft thresholding. Do not shrink the coefficients that you keep.",
        ),
        case="For 12 samples and a threshold of 1.5",
    )
    return "Every sample is estimated up to four times, and the errors partly cancel."
