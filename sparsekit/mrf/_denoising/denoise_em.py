"""Denoising with EM estimation of the prior's strength and the noise level."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from sparsekit._image.noise import estimate_noise
from sparsekit._shared.iteration import copy_signature, run_until_converged
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_number,
    as_option,
    require_memory,
    split_image,
)
from sparsekit.mrf._denoising.gray_levels import (
    MAX_LEVELS,
    GrayLevelField,
    bin_log_table,
    clip_log_table,
    make_gray_levels,
)
from sparsekit.mrf._priors.learning import solve_moment_equation

_MIN_SIGMA = 1e-7  # relative to the image's range
_MIN_MEAN_PENALTY = 1e-3  # keeps alpha finite on a constant image
# The mean and standard deviation (C, H, W) of an E-step; the alpha and sigma of its M-step.
type _Update = tuple[Floats, Floats, float, float]


@dataclass(frozen=True)
class Restoration:
    """The result of ``denoise_em``, or one of its steps.

    Attributes
    ----------
    image : array shaped like the input
        The posterior mean of each pixel.
    n_iter, converged : int, bool
    history : array (n_iter, 2) of alpha and sigma
    std : array shaped like the input
        The posterior standard deviation of each pixel.
    alpha, sigma : float
        The prior's strength in ``exp(-alpha |d|^p)`` and the noise level, in the image's units.

    Examples
    --------
    >>> next(denoise_em_steps(np.eye(8), sigma=0.1)).history.shape
    (1, 2)
    """

    image: Floats
    n_iter: int
    converged: bool
    history: Floats
    std: Floats
    alpha: float
    sigma: float


def denoise_em(
    image: ArrayLike,
    *,
    sigma: float | None = None,
    method: str = "discrete",
    p: float = 0.5,
    n_levels: int | None = None,
    max_iter: int = 200,
    tol: float = 2e-3,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Restoration:
    """Denoise under a pairwise MRF, estimating alpha and sigma by expectation-maximisation (EM).

    The E-step finds the posterior under the current alpha and sigma. Then ``sigma^2`` becomes the
    posterior mean of ``(y - x)^2``, and alpha the value at which the prior's mean of ``|d|^p``
    equals the posterior's. On photographs EM underestimates sigma, so ``denoise`` is more accurate.

    Parameters
    ----------
    image : array (H, W), (H, W, 3) or (H, W, 4)
        The image, on any scale.
    sigma : float, optional
        A fixed noise level; only alpha is then estimated.
    method : "discrete" or "gaussian"
        One sweep of belief propagation per step, on ``n_levels`` gray levels with the exponent
        ``p``; or continuous values with p = 2, solved exactly in the DCT basis.
    p : float in (0, 2]
        The prior's exponent.
    n_levels : int from 2 to 256, optional
        By default at least 32, and enough for a bin to be no wider than sigma.
    max_iter, tol : int, float
        Stop after this many steps, or once neither parameter changes by more than this fraction.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        The memory limit in bytes; "discrete" needs about ``32 n_levels`` per pixel and channel.

    Returns
    -------
    Restoration
        The image, its uncertainty, and the learnt alpha and sigma.

    References
    ----------
    Tanaka and colleagues, J. Phys. Soc. Jpn. 81, 114802, 2012. Taught in lesson 06.

    Examples
    --------
    >>> noisy = np.tri(64) + np.random.default_rng(0).normal(0, 0.2, (64, 64))
    >>> round(denoise_em(noisy).sigma, 1)
    0.2
    """
    results = _start_em(image, sigma, method, p, n_levels, max_iter, tol, max_memory)
    hint = "give sigma, or raise max_iter"
    return run_until_converged(results, "EM", hint=hint, progress=progress)


@copy_signature(denoise_em)
def denoise_em_steps(**arguments: Any) -> Iterator[Restoration]:
    """Run ``denoise_em``, and yield the result of every iteration.

    Parameters
    ----------
    image, sigma, method, p, n_levels, max_iter, tol, max_memory
        As in ``denoise_em``.

    Returns
    -------
    iterator of Restoration
        The image and the parameters after a step.

    Examples
    --------
    >>> [step.n_iter for step in denoise_em_steps(np.eye(8), sigma=0.1, max_iter=2)]
    [1, 2]
    """
    return _start_em(**arguments)


def _start_em(
    image: ArrayLike,
    sigma: float | None,
    method: str,
    p: float,
    n_levels: int | None,
    max_iter: int,
    tol: float,
    max_memory: float,
) -> Iterator[Restoration]:
    """Validate the arguments, and return the iterator of EM steps."""
    pixels, alpha_channel = split_image(image)
    fixed_sigma = None if sigma is None else as_number(sigma, "sigma", 0)
    is_gaussian = as_option(method, "method", ("discrete", "gaussian")) == "gaussian"
    p = as_number(p, "p", 0, 2, exclude_low=True)
    n_levels = None if n_levels is None else as_count(n_levels, "n_levels", 2, MAX_LEVELS)
    max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", 0)

    low = float(pixels.min())
    span = float(pixels.max()) - low
    scale = span or 1.0
    initial_sigma = (estimate_noise(pixels) if fixed_sigma is None else fixed_sigma) / scale
    is_noiseless = initial_sigma < _MIN_SIGMA or span == 0 or pixels[..., 0].size == 1
    if is_gaussian or is_noiseless:
        n_levels = 0
    elif n_levels is None:
        n_levels = _select_level_count(initial_sigma)
    require_memory((32 * n_levels + 90) * pixels.size, max_memory, "use denoise, which is tiled")
    y = (np.moveaxis(pixels, 2, 0).astype(np.float64, order="C") - low) / scale
    updates: Iterator[_Update]
    if is_noiseless:  # the result is independent of alpha
        updates = iter([(y, np.zeros_like(y), 0.0, initial_sigma)] * 2)
    elif is_gaussian:
        updates = _iterate_gaussian_em(y, initial_sigma, fixed_sigma is None)
    else:
        updates = _iterate_discrete_em(y, initial_sigma, fixed_sigma is None, p, n_levels)

    def assemble_image(planes: Floats, alpha_plane: ArrayLike) -> Floats:
        return np.dstack([*planes, alpha_plane]).reshape(np.shape(image))

    def iterate_steps() -> Iterator[Restoration]:
        history: list[tuple[float, float]] = []
        for mean, std, alpha, noise_sigma in islice(updates, max_iter):
            history.append((alpha / scale ** (2 if is_gaussian else p), noise_sigma * scale))
            converged = len(history) > 1 and np.allclose(history[-2], history[-1], tol, atol=0)
            yield Restoration(
                assemble_image(low + span * mean, alpha_channel),
                len(history),
                converged,
                np.array(history),
                assemble_image(span * std, np.zeros(alpha_channel.shape)),
                *history[-1],
            )
            if converged:
                return

    return iterate_steps()


def _select_level_count(sigma: float) -> int:
    """Return a number of gray levels whose bins are at most ``sigma`` wide, on the range 0 to 1."""
    if sigma < 0.25 / MAX_LEVELS:
        raise ValueError(
            f"sigma must be at least 1/{4 * MAX_LEVELS} of the image's range; got {sigma:.1g}, "
            f"which {MAX_LEVELS} gray levels cannot resolve. Use denoise, or method='gaussian'"
        )
    return next((n for n in (32, 64, 128) if n * sigma >= 1), MAX_LEVELS)


def _iterate_discrete_em(
    y: Floats, sigma: float, learn_sigma: bool, p: float, n_levels: int
) -> Iterator[_Update]:
    levels = make_gray_levels(0, 1, n_levels)
    f = np.abs(levels.ravel()[:, None] - levels.ravel()) ** p
    unit_penalty = float(f[0, 1])  # |d|^p between two adjacent levels

    def fit_alpha(mean: float) -> float:
        mean_in_steps = max(mean / unit_penalty, _MIN_MEAN_PENALTY)
        return solve_moment_equation(mean_in_steps, p, levels.size)[0] / unit_penalty

    differences = np.concatenate([np.diff(y, axis=1), np.diff(y, axis=2)], axis=None)
    alpha = fit_alpha(np.mean(np.abs(differences) ** p))  # as if the noisy image were clean
    fields = [GrayLevelField(plane.shape, levels) for plane in y]
    while True:
        log_psi = bin_log_table(-alpha * f, n_levels)
        f_binned = np.exp(bin_log_table(np.log(f + 1e-300) - alpha * f, n_levels) - log_psi)
        moments = []
        expected_penalty = []
        for field, plane in zip(fields, y, strict=True):
            field.set_observations(plane, sigma)
            field.set_prior(clip_log_table(log_psi))
            field.sweep()
            beliefs = field.compute_beliefs()[0]
            weighted = field.table * f_binned
            expected_penalty.append(
                field.contract_edges(beliefs, weighted) / field.contract_edges(beliefs)
            )
            moments.append(field.compute_moments(beliefs))
        mean, std = np.stack(moments, axis=1)
        alpha = fit_alpha(np.mean(expected_penalty, dtype=float))
        if learn_sigma:
            sigma = max(math.sqrt(np.mean((y - mean) ** 2 + std**2)), _MIN_SIGMA)
        yield mean, std, alpha, sigma


def _iterate_gaussian_em(y: Floats, sigma: float, learn_sigma: bool) -> Iterator[_Update]:
    """Yield exact EM updates in the DCT basis, which diagonalizes the grid Laplacian."""
    height, width = y.shape[1:]
    vertical_eigenvalues, horizontal_eigenvalues = (
        2 - 2 * np.cos(np.pi * np.arange(n) / n) for n in (height, width)
    )
    eigenvalues = vertical_eigenvalues[:, None] + horizontal_eigenvalues
    coefficients = fft.dctn(y, axes=(1, 2), norm="ortho")
    alpha = 1 / (4 * sigma**2)
    while True:
        variance = 1 / (sigma**-2 + 2 * alpha * eigenvalues)
        mean = variance * coefficients / sigma**2
        expected_penalty = np.sum(eigenvalues * (mean**2 + variance)) / len(y)
        alpha = float((height * width - 1) / (2 * expected_penalty))
        if learn_sigma:
            sigma = math.sqrt(np.mean((coefficients - mean) ** 2 + variance))
        std = np.sqrt(_apply_squared_dct(_apply_squared_dct(variance).T).T)
        yield fft.idctn(mean, axes=(1, 2), norm="ortho"), np.tile(std, (len(y), 1, 1)), alpha, sigma


def _apply_squared_dct(variance: Floats) -> Floats:
    """Return ``sum_k variance[k] basis_k(i)^2`` for each row i, by ``2 cos^2 t = 1 + cos 2t``."""
    n = len(variance)
    phase = np.exp(-1j * np.pi * np.arange(n) / n)[:, None]
    oscillating = fft.fft(variance * phase, axis=0).real - variance[0]
    return np.asarray((variance.sum(axis=0) + oscillating) / n)
