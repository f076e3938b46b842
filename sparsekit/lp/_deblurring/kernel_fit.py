"""Least-squares estimation of the blur kernel from a sharp and a blurred image's gradients."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from sparsekit._shared.types import Floats, Floats32
from sparsekit.lp._deblurring.splitting import compute_laplacian_spectrum, compute_transfer_function

# Relative to the kernel's maximum for a pixel, and to its sum for a connected component.
_PRUNING_FRACTION = 0.02
_N_STEPS = 20
# tools/calibrate_blind_deblurring.py evaluates these constants.
_RIDGE = 0.01
_SPARSITY_WEIGHT = 0.03  # relative to the peak of the cross-correlation
_SUPPORT_LEVEL = 0.015  # the fraction of the kernel's peak at which that weight is halved
_TRAJECTORY_VARIANCE = 0.55  # across a camera's trajectory, in squared pixels
_MAX_SCENE_SIGMA = 0.8  # pixels


def compute_gradient(image: NDArray[Any]) -> NDArray[Any]:
    """Return the forward differences along both axes as (2, H, W), zero at the last index."""
    return np.array([np.diff(image, axis=i, append=image.take([-1], i)) for i in (0, 1)])


def fit_kernel(
    x: Floats32, y: Floats32, kernel: Floats32, noise: float, whitening_floor: float = 1.0
) -> Floats32:
    """Minimise a weighted ``|k * Dx - Dy|^2`` over sparse, non-negative k, starting at ``kernel``.

    The residual is mostly the texture that x lacks, blurred by the kernel. Generalized least
    squares therefore weights each frequency by the inverse of the blur's power plus
    ``whitening_floor``.
    """
    side = len(kernel)
    height, width = y.shape
    shape = tuple(fft.next_fast_len(length + side // 2, real=True) for length in y.shape)
    x_gradient = compute_gradient(x)
    energy = np.vdot(x_gradient, x_gradient)
    x_gradient_hat = fft.rfft2(x_gradient, shape)
    if energy < 1e-9:
        return kernel
    # Near the border y depends on pixels outside the image, so use the current prediction there.
    k_hat = compute_transfer_function(kernel, shape)
    target = fft.irfft2(x_gradient_hat * k_hat, shape)
    interior = np.s_[:, side // 3 : height - side // 3, side // 3 : width - side // 3]
    target[interior] = compute_gradient(y)[interior]

    # The normal equations need the two correlations only at lags within the kernel's support.
    gram_shape = (fft.next_fast_len(2 * side, real=True),) * 2
    lags = np.arange(side) - side // 2
    gram_lags = fft.ifftshift(np.arange(gram_shape[0]) - gram_shape[0] // 2)
    weighted_hat = x_gradient_hat.conj() * (
        whitening_floor / (whitening_floor + np.abs(k_hat) ** 2)
    )
    cross_correlation = fft.irfft2((weighted_hat * fft.rfft2(target)).sum(axis=0), shape)
    autocorrelation = fft.irfft2((weighted_hat * x_gradient_hat).real.sum(axis=0), shape)
    rhs = cross_correlation[np.ix_(lags, lags)]
    # A reweighted l1 penalty removes isolated values, but not the low weights of a trajectory.
    support = ndimage.uniform_filter(kernel, 3) / (_SUPPORT_LEVEL * kernel.max())
    rhs -= _SPARSITY_WEIGHT * rhs.max() / (1 + support**2)
    gram = fft.rfft2(autocorrelation[np.ix_(gram_lags % shape[0], gram_lags % shape[1])]).real
    # x is uncertain at frequencies attenuated below the noise level. Add its posterior variance to
    # the Gram matrix, as in EM; otherwise the kernel overfits the noise and fragments.
    variance = noise**2 * compute_laplacian_spectrum(gram_shape)
    blur_power = np.abs(fft.rfft2(kernel, gram_shape)) ** 2
    uncertainty = _RIDGE + variance / (variance + blur_power) / 2
    gram += energy * uncertainty * whitening_floor / (whitening_floor + blur_power)

    fitted = extrapolated = kernel
    for n in range(_N_STEPS):  # projected gradient descent with momentum
        objective_gradient = (
            fft.irfft2(gram * fft.rfft2(extrapolated, gram_shape), gram_shape)[:side, :side] - rhs
        )
        previous = fitted
        fitted = np.maximum(extrapolated - objective_gradient / gram.max(), 0)
        extrapolated = fitted + n / (n + 3) * (fitted - previous)
    return fitted / fitted.sum() if fitted.any() else kernel


def remove_scene_blur(kernel: Floats) -> Floats:
    """Divide out of ``kernel`` the Gaussian blur that belongs to the scene and the lens.

    The latent image has step edges, so the kernel absorbs the blur of the scene's edges. Camera
    shake is a thin curve, so that blur is measured as the excess width of the kernel's ridges.
    """
    padded = np.pad(kernel, 1)
    d_rows = np.diff(padded, 2, axis=0)[:, 1:-1]
    d_columns = np.diff(padded, 2, axis=1)[1:-1]
    d_mixed = (padded[2:, 2:] + padded[:-2, :-2] - padded[2:, :-2] - padded[:-2, 2:]) / 4
    # The Hessian's most negative eigenvalue is the curvature across the ridge.
    curvature = np.hypot((d_rows - d_columns) / 2, d_mixed) - (d_rows + d_columns) / 2
    relative_curvature = np.vdot(curvature.clip(0), kernel) / np.vdot(kernel, kernel)
    # At the centre of a Gaussian ridge of variance v, that ratio is 2 - 2 exp(-1 / (2 v)).
    ridge_variance = -0.5 / np.log1p(-np.clip(relative_curvature / 2, 0.01, 0.99))
    sigma = np.sqrt(np.clip(ridge_variance - _TRAJECTORY_VARIANCE, 0, _MAX_SCENE_SIGMA**2))
    blur = partial(ndimage.gaussian_filter, sigma=sigma, mode="constant")
    sharpened = kernel.copy()
    for _ in range(_N_STEPS):  # Richardson-Lucy, which preserves non-negativity
        sharpened *= blur(kernel / (blur(sharpened) + 1e-12))
    return sharpened / float(sharpened.sum())


def prune_kernel(kernel: NDArray[Any]) -> Floats:
    """Remove small values and small connected components, then recentre and normalize."""
    labels, _ = ndimage.label(kernel > _PRUNING_FRACTION * kernel.max(), np.ones((3, 3)))
    masses = np.bincount(labels.ravel(), kernel.ravel())
    masses[0] = 0
    pruned = kernel * (masses >= min(_PRUNING_FRACTION * masses.sum(), masses.max()))[labels]
    shift = np.round(len(kernel) // 2 - np.array(ndimage.center_of_mass(pruned)))
    centred: Floats = ndimage.shift(pruned.astype(float), shift, order=0)
    return centred / float(centred.sum())
