"""ADMM deconvolution of one channel of a volume, with priors on the intensity and the curvature.

A microscope's transfer function is zero over most of the 3-D spectrum. A gradient prior alone
cannot restore those frequencies, but the lower bound at the background level can.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32
from sparsekit.lp._deblurring.splitting import (
    AdmmSettings,
    compute_laplacian_spectrum,
    compute_transfer_function,
    pad_periodically,
    solve_unobserved,
    update_prior_term,
)

# At unit contrast. tools/calibrate_volumes.py evaluates these constants.
_CURVATURE_WEIGHT = 1.1  # times lam^1.25
_INTENSITY_WEIGHT = 35.0  # times lam
_INTENSITY_SCALE = 30.0  # the intensity at which the slope of the log penalty is halved
_BOUND_RHO = 0.35  # times lam^(2/3), which is proportional to the noise
_DARK_OBJECT_MARGIN = 20.0
_BACKGROUND_BLOCK_SIZE = 6  # voxels
_RELAXATION = 1.8


def estimate_lower_bounds(volume: NDArray[Any]) -> Floats:
    """Return a lower bound on the sharp intensities of each channel of ``volume`` (Z, H, W, C).

    For bright objects on a uniform background this is the background level. Blur reduces the
    contrast of dark objects, so the bound decreases with the ratio of dark to bright contrast.
    """
    local_means = volume
    for axis, length in enumerate(volume.shape[:3]):
        n_blocks = max(length // _BACKGROUND_BLOCK_SIZE, 1)
        blocks = np.array_split(local_means, n_blocks, axis)
        local_means = np.stack([block.mean(axis, dtype=float) for block in blocks], axis)
    minimum, background, maximum = np.quantile(local_means, [0, 0.1, 1], axis=(0, 1, 2))
    dark_excursion = background - minimum
    dark_fraction = dark_excursion / np.where(maximum > minimum, maximum - minimum, 1)
    bounds = background - dark_excursion * (0.5 + _DARK_OBJECT_MARGIN * dark_fraction)
    # Non-negative data is taken to be an intensity, which is also non-negative before the blur.
    return np.asarray(np.where(minimum >= 0, np.maximum(bounds, 0), bounds))


def iterate_volume_deblurring(
    observed: Floats32, kernel: Floats, settings: AdmmSettings
) -> Iterator[Floats32]:
    """Run ADMM on the objective of ``iterate_deblurring`` plus three terms, yielding each x.

    The terms are the constraint ``x >= 0``, a log penalty on x, and the squared Laplacian of x.
    Their weights are functions of ``settings.lam``.
    """
    crop = tuple(map(slice, observed.shape))
    y = observed
    if settings.borders != "periodic":
        y = pad_periodically(y, tuple(side // 2 for side in kernel.shape))
    shape = y.shape
    lam = max(float(settings.lam), 1e-7)
    bound_rho = _BOUND_RHO * lam ** (2 / 3)
    rho_schedule = settings.rho_schedule.tolist()
    k_hat = compute_transfer_function(kernel, shape)
    laplacian = compute_laplacian_spectrum(shape)
    prior_spectrum = laplacian + settings.second_order_weight * laplacian**2
    blur_power = np.abs(k_hat) ** 2
    quadratic_terms = blur_power + _CURVATURE_WEIGHT * lam**1.25 * laplacian**2
    is_unobserved = np.ones(shape, bool)
    is_unobserved[crop] = False
    unobserved = np.flatnonzero(is_unobserved)
    pixels = y.reshape(-1)
    if settings.borders == "refill":
        regularizer = laplacian / 100
        precision = regularizer / (blur_power + regularizer)
        solve_unobserved(y, unobserved, precision, n_steps=len(rho_schedule) // 2)

    data_term = k_hat.conj() * fft.rfftn(y)
    x_hat = data_term * (1 / (quadratic_terms + (rho_schedule[0] + bound_rho / 10) * laplacian))
    x = fft.irfftn(x_hat, shape)
    yield x[crop]
    quadratic_terms += bound_rho
    duals = np.zeros((9 if settings.second_order_weight else 3, *shape), np.float32)
    bound_dual = (1 - _RELAXATION) * x
    threshold = _INTENSITY_WEIGHT * lam / bound_rho
    for n_iter, (previous_rho, rho) in enumerate(pairwise(rho_schedule)):
        if settings.borders == "refill" and n_iter % 2:
            predicted = fft.irfftn(k_hat * x_hat, shape).take(unobserved)
            pixels[unobserved] += _RELAXATION * (predicted - pixels[unobserved])
            data_term = k_hat.conj() * fft.rfftn(y)
        prior = update_prior_term(x, duals, previous_rho, rho, settings)
        prior *= rho
        _add_intensity_term(
            x.ravel(), bound_dual.ravel(), prior.ravel(), bound_rho, threshold, _INTENSITY_SCALE
        )
        x_hat = fft.rfftn(prior)
        x_hat += data_term
        x_hat *= 1 / (quadratic_terms + rho * prior_spectrum)
        x = fft.irfftn(x_hat, shape)
        yield np.maximum(x[crop], 0)


@jit_compile
def _add_intensity_term(
    x: Floats32, dual: Floats32, total: Floats32, rho: float, threshold: float, scale: float
) -> None:
    """Add ``rho (z - u)`` to ``total``, where z is the thresholded, non-negative copy of x.

    The update is over-relaxed, so ``dual`` holds u plus the extrapolation term of the last z.
    """
    zero = np.float32(0)
    relaxation = np.float32(_RELAXATION)
    rho32 = np.float32(rho)
    scale32 = np.float32(scale)
    numerator = np.float32(threshold * scale)
    for i in range(x.size):
        v = relaxation * x[i] + dual[i]
        z = max(v - numerator / (scale32 + max(v, zero)), zero)
        dual[i] = v - relaxation * z
        total[i] += rho32 * (z + z - v)
