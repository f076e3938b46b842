"""Lesson 06b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from scipy import fft


def denoise_without_overlap(y, threshold):
    coefficients = fft.dct(y.reshape(-1, 4), norm="ortho")
    coefficients[:, 1:] *= np.abs(coefficients[:, 1:]) > threshold
    return fft.idct(coefficients, norm="ortho").ravel()


def threshold_signed_values(y, threshold):
    total, count = np.zeros((2, len(y)))
    for start in range(len(y) - 3):
        coefficients = fft.dct(y[start : start + 4], norm="ortho")
        coefficients[1:] *= coefficients[1:] > threshold
        total[start : start + 4] += fft.idct(coefficients, norm="ortho")
        count[start : start + 4] += 1
    return total / count


def shrink_except_dc(block, pilot, sigmas):
    power = fft.dctn(pilot, norm="ortho") ** 2
    gains = power / (power + sigmas**2)
    gains[0, 0] = 1
    return fft.idctn(gains * fft.dctn(block, norm="ortho"), norm="ortho")


WRONG_ANSWERS = {
    "smeared_pair": [(8, "halves it"), (16, "independent"), (28, "subtracted"), (10, "twice")],
    "wiener_block": [
        (lambda y, x, s: x**2 / (x**2 + s**2) * y, "not on pixels"),
        (shrink_except_dc, "(DC) coefficient"),
    ],
    "sliding_denoiser": [
        (denoise_without_overlap, "do not overlap"),
        (threshold_signed_values, "absolute values"),
    ],
}
