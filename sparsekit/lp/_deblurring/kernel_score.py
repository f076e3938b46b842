"""Model comparison between an estimated blur kernel and the delta kernel.

For an invertible filter h, the change of variables gives the exact likelihood
``log p(y) = log p(x) - log |det h|`` with ``x = h^-1 y``. The model of a sharp image x is a smooth
power spectrum of its own, so that optical blur and texture need no kernel, times a local variance
that makes its gradients sparse. The log-likelihood ratio then has a Gaussian and a non-Gaussian
term. A scene with repeated structure can imitate the first, so a kernel must be supported by both,
and deconvolution with it must make the edges sharper.
"""

from itertools import product

import numpy as np
from scipy import fft, ndimage, signal

from sparsekit._shared.iteration import get_last
from sparsekit._shared.types import Floats, Floats32
from sparsekit.lp._deblurring.kernel_fit import compute_gradient
from sparsekit.lp._deblurring.splitting import (
    AdmmSettings,
    compute_laplacian_spectrum,
    compute_transfer_function,
    iterate_deblurring,
    pad_periodically,
    solve_unobserved,
)

_NOISE_TO_SIGNAL = 0.03  # regularizes the inverse filter
_MAX_CEPSTRUM_LAG = 2  # pixels; longer correlations are left for the kernel to explain
_VARIANCE_FLOOR = 0.1  # of the local variance, relative to its mean
# tools/calibrate_blind_deblurring.py evaluates these constants, which are in nats per pixel.
_KERNEL_COST = 0.003  # the gain from fitting a kernel to a sharp image
_PERIMETER_COST = 0.0018  # times the squared perimeter of the support, in kernel side lengths
_SPARSITY_LOSS_WEIGHT = 8.0
_SPARSITY_TOLERANCE = 0.003  # the loss that a good estimate can cause by ringing
# The linear inverse rings at the spectral zeros of even an exact kernel, such as a straight line.
_MAX_SPARSITY_PENALTY = 0.065
_MIN_EDGE_GAIN = 0.145  # at log odds of 0
_MAX_LOG_ODDS_CREDIT = 0.04  # the repeated strokes of sharp text give large log odds
_MIN_KERNEL_SIDE = 35
_MAX_IN_FOCUS_VARIANCE = 3.75  # squared pixels; a smaller kernel is an in-focus lens's blur
_EDGE_SETTINGS = AdmmSettings(0.01, 0.7, np.geomspace(0.0025, 0.16, 5), 0, "refill")


def is_better_than_delta(y: Floats32, kernel: Floats) -> bool:
    """Return whether ``kernel`` explains ``y``, of unit contrast, better than no blur does."""
    squared_radii = np.sum((np.indices(kernel.shape) - len(kernel) // 2) ** 2, axis=0)
    if np.vdot(kernel, squared_radii) <= _MAX_IN_FOCUS_VARIANCE:
        return False
    log_odds = compute_log_odds(y, kernel)
    min_edge_gain = _MIN_EDGE_GAIN - min(log_odds, _MAX_LOG_ODDS_CREDIT)
    return log_odds > 0 and _compute_edge_gain(y, kernel) > min_edge_gain


def compute_log_odds(y: Floats32, kernel: Floats) -> float:
    """Return the penalized log-likelihood ratio of ``kernel`` to the delta kernel, per pixel."""
    spectral_gain, sparsity_gain = compute_likelihood_gains(y, kernel)
    # The prior on kernels: a trajectory or a disk has a short perimeter, a failed fit a long one.
    support = kernel > 0
    perimeter = np.count_nonzero(support & ~ndimage.binary_erosion(support))
    cost = _KERNEL_COST + _PERIMETER_COST * (perimeter / max(len(kernel), _MIN_KERNEL_SIDE)) ** 2
    sparsity_loss = max(-sparsity_gain - _SPARSITY_TOLERANCE, 0)
    sparsity_penalty = min(_SPARSITY_LOSS_WEIGHT * sparsity_loss, _MAX_SPARSITY_PENALTY)
    return float(spectral_gain - sparsity_penalty - cost)


def _compute_edge_gain(y: Floats32, kernel: Floats) -> float:
    """Return the gain in the sparsity of the restored gradient, relative to the delta kernel."""

    def compute_restored_sparsity(weights: Floats) -> float:
        x = get_last(iterate_deblurring(y, np.zeros(y.shape, bool), weights, _EDGE_SETTINGS))
        return _compute_sparsity(compute_gradient(x), window=1)

    return compute_restored_sparsity(kernel) - compute_restored_sparsity(np.ones((1, 1)))


def _compute_sparsity(gradient: Floats32, window: int) -> float:
    """Return the log-likelihood gain of a local variance over a constant one, per pixel."""
    height, width = gradient.shape[1:]
    margin = min(10, height // 4, width // 4)
    power = np.sum(gradient[:, margin : height - margin, margin : width - margin] ** 2, axis=0)
    variance = ndimage.uniform_filter(power, window)
    return float(-np.log(variance / (variance.mean() or 1) + _VARIANCE_FLOOR).mean() / 2)


def compute_likelihood_gains(y: Floats32, kernel: Floats) -> tuple[float, float]:
    """Return the Gaussian and non-Gaussian terms of the log-likelihood ratio, per pixel."""
    x, log_determinant = _invert_blur(y, kernel)
    gaussian, non_gaussian = np.subtract(_compute_log_likelihood(x), _compute_log_likelihood(y))
    return float(gaussian - log_determinant), float(non_gaussian)


def _invert_blur(y: Floats32, kernel: Floats) -> tuple[Floats32, float]:
    """Return ``h^-1 y`` and ``log |det h|`` per pixel, where h is the regularized ``kernel``."""
    crop = np.s_[: y.shape[0], : y.shape[1]]
    padded = pad_periodically(y, kernel.shape)
    k_hat = compute_transfer_function(kernel, padded.shape)
    noise_power = _NOISE_TO_SIGNAL * compute_laplacian_spectrum(padded.shape)
    power = np.abs(k_hat) ** 2 + noise_power
    is_unobserved = np.ones(padded.shape, bool)
    is_unobserved[crop] = False
    solve_unobserved(padded, np.flatnonzero(is_unobserved), noise_power / power, n_steps=6)
    magnitude = np.sqrt(power / (1 + noise_power))
    x_hat = fft.rfft2(padded) * np.exp(-1j * np.angle(k_hat)) / magnitude
    return fft.irfft2(x_hat, padded.shape)[crop], float(np.log(magnitude).mean())


def _compute_log_likelihood(x: Floats32) -> tuple[float, float]:
    """Return the Whittle log-likelihood of the gradient of x, and the gain of a local variance."""
    gradient = compute_gradient(x)
    window = np.outer(*(signal.windows.tukey(length, 0.25) for length in x.shape))
    periodogram = np.sum(np.abs(fft.rfft2(gradient * window.astype(np.float32))) ** 2, axis=0)
    periodogram += 1e-9
    log_spectrum = _fit_log_spectrum(periodogram, x.shape)
    gaussian = -np.mean(log_spectrum + periodogram * np.exp(-log_spectrum)) / 2

    whitened = fft.irfft2(fft.rfft2(gradient) * np.exp(-log_spectrum / 2), x.shape)
    return float(gaussian), _compute_sparsity(whitened, window=3)


def _fit_log_spectrum(periodogram: Floats32, shape: tuple[int, ...]) -> Floats32:
    """Fit a log spectrum with a short cepstrum, by Fisher scoring of the Whittle likelihood."""
    lags = range(-_MAX_CEPSTRUM_LAG, _MAX_CEPSTRUM_LAG + 1)
    row_frequencies, column_frequencies = np.ix_(fft.fftfreq(shape[0]), fft.rfftfreq(shape[1]))
    phases = [
        i * row_frequencies + j * column_frequencies
        for i, j in product(lags, lags)
        if (i, j) >= (0, 0)
    ]
    basis = np.cos(2 * np.pi * np.array(phases, np.float32)).reshape(len(phases), -1)
    projection = np.linalg.pinv(basis @ basis.T, 1e-5) @ basis
    power = periodogram.ravel()
    log_spectrum = projection @ np.log(power) @ basis
    for _ in range(6):  # damped and clipped, since a periodogram has outliers
        residual = np.minimum(power * np.exp(-log_spectrum) - 1, 30)
        log_spectrum += 0.7 * projection @ residual @ basis
    return np.asarray(log_spectrum.reshape(periodogram.shape))
