"""Low-dimensional features of trajectories, in which the tracking noise is white."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from sparsekit._shared.types import Floats
from sparsekit.motion._tracks import as_matrix, compute_leading_svd, estimate_rank

RIGID_RANK = 3  # of a rigid body's centred trajectories, under an affine camera
_MAX_FEATURES = 8
_NOISE_RATIOS = np.array([0, 0.25, 1, 4, 16, 64, 256])  # white variance / random-walk step variance
_NOISE_SAMPLE_SIZE = 400
_MIN_POWER = 1e-30
_MIN_NOISE_VARIANCE = 1e-12


class Features(NamedTuple):
    """Principal components ``X`` with one row per point, and the number that exceed the noise.

    The unit of ``X`` is the standard deviation of the noise, averaged over all points.
    """

    X: Floats
    signal_rank: int


def compute_features(tracks: Floats) -> Features:
    """Whiten the noise of (F, N, 2) ``tracks`` over time, and keep the leading components."""
    coefficients = as_matrix(fft.dct(tracks, axis=0, norm="ortho")).T
    coefficients = coefficients - coefficients.mean(axis=0)
    spectrum = estimate_noise_spectrum(coefficients)
    U, singular_values, _ = compute_leading_svd(coefficients / np.sqrt(np.repeat(spectrum, 2)))
    n_points, n_coefficients = coefficients.shape
    singular_values = singular_values[: n_points - 1]  # centring removes one degree of freedom
    rank = _MAX_FEATURES
    # With fewer singular values, too few remain to estimate the noise.
    if len(singular_values) >= 2 * _MAX_FEATURES:
        rank = estimate_rank(singular_values, (n_points - 1, n_coefficients), _MAX_FEATURES)
    X = np.zeros((n_points, max(rank, RIGID_RANK + 1)))
    n_components = min(X.shape[1], len(singular_values))
    X[:, :n_components] = U[:, :n_components] * singular_values[:n_components]
    n_residuals = max((n_points - 1 - n_components) * (n_coefficients - n_components), 1)
    noise_variance = (singular_values[n_components:] ** 2).sum() / n_residuals
    return Features(X / np.sqrt(max(noise_variance, _MIN_NOISE_VARIANCE)), rank)


def estimate_noise_spectrum(coefficients: Floats) -> Floats:
    """Return the relative noise variance at each frequency of the (N, 2F) DCT ``coefficients``.

    The noise is a random walk (tracker drift) plus white noise, and the DCT diagonalizes both.
    Their ratio maximizes the likelihood of the high-frequency residual of a low-rank fit.
    """
    sample = coefficients[:: 1 + len(coefficients) // _NOISE_SAMPLE_SIZE]
    n_frames = sample.shape[1] // 2
    # A random walk does not constrain frequency 0, which is given the variance of frequency 1.
    frequencies = np.pi * np.maximum(np.arange(n_frames), 1) / n_frames
    spectra = 1 / (2 - 2 * np.cos(frequencies)) + _NOISE_RATIOS[:, None]
    rank = min(_MAX_FEATURES, len(sample) // RIGID_RANK, n_frames // 2)
    U = compute_leading_svd(sample)[0][:, :rank]
    residual = sample - U @ (U.T @ sample)
    power = (residual**2).sum(axis=0).reshape(n_frames, 2).sum(axis=1)[rank:] + _MIN_POWER
    deviances = np.log((power / spectra[:, rank:]).mean(axis=1))
    deviances += np.log(spectra[:, rank:]).mean(axis=1)
    return np.asarray(spectra[deviances.argmin()])
