"""Denoising under one pairwise prior, by belief propagation over gray levels.

The likelihood is negligible more than a few sigma from the observed value. So if the prior depends
only on differences, each pixel's states are a window of 16 levels around its value, on a common
grid of levels. The cost is then independent of the noise level and the bit depth.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.mrf._denoising.gray_levels import (
    MAX_LEVELS,
    clip_log_table,
    compute_posterior_moments,
    make_gray_levels,
)
from sparsekit.mrf._priors.pairwise import DifferencePrior, GeneralizedSparse, Prior

_WINDOW = 16
LEVEL_STEP_SIGMAS = 0.45  # a window extends 3.4 sigma to either side
_TILE_STATES = 4e6  # pixels times levels
_SUBLEVELS = 8  # per bin, over which psi is averaged
# The default prior, fitted to photographs at sigma = 20 / 255. Alpha is in units of sigma^-p.
_DEFAULT_ALPHA = 2.7
_DEFAULT_EXPONENT = 0.3


class PairwiseField(NamedTuple):
    """The model of an image whose values lie from ``low`` to ``high``."""

    sigma: float
    low: float
    high: float
    prior: Prior | None
    n_levels: int | None
    n_sweeps: int

    def compute_tile_side(self) -> int:
        is_windowed = self.prior is None or isinstance(self.prior, DifferencePrior)
        n_states = self.n_levels or (_WINDOW if is_windowed else MAX_LEVELS)
        return int(math.sqrt(_TILE_STATES / n_states))

    def solve(self, y: NDArray[Any]) -> tuple[Floats, Floats]:
        """Return the posterior mean and standard deviation of a tile (Z, H, W, C)."""
        results = [
            [self._solve_plane(plane) for plane in np.moveaxis(image_slice, 2, 0)]
            for image_slice in y.astype(float)
        ]
        mean, std = np.transpose(results, (2, 0, 3, 4, 1))
        return mean, std

    def _solve_plane(self, y: Floats) -> tuple[Floats, Floats]:
        prior = self.prior
        if prior is None:
            alpha = _DEFAULT_ALPHA / self.sigma**_DEFAULT_EXPONENT
            prior = GeneralizedSparse(alpha, _DEFAULT_EXPONENT)
        if self.n_levels or not isinstance(prior, DifferencePrior):
            levels = make_gray_levels(self.low, self.high, self.n_levels, prior)
            return compute_posterior_moments(y, self.sigma, prior, levels, self.n_sweeps)
        step = LEVEL_STEP_SIGMAS * self.sigma
        psi = _tabulate_potential(prior, step)
        mean, variance = compute_windowed_posterior((y - self.low) / step, psi, self.n_sweeps)
        return self.low + step * mean, step * np.sqrt(variance)


def _tabulate_potential(prior: DifferencePrior, step: float) -> Floats32:
    """Return the bin-averaged psi, with minimum 1, for differences of -256 to 256 steps."""
    offsets = np.arange(-_SUBLEVELS, _SUBLEVELS)
    differences = np.arange(-MAX_LEVELS, MAX_LEVELS + 1)[:, None] + offsets / _SUBLEVELS
    energy = prior.energy(differences * step)
    triangular_window = _SUBLEVELS - np.abs(offsets)
    log_psi = clip_log_table(np.log(np.exp(energy.min() - energy) @ triangular_window + 1e-300))
    return np.asarray(np.exp(log_psi - log_psi.min()), np.float32)


def compute_windowed_posterior(y: Floats, psi: Floats32, n_sweeps: int) -> tuple[Floats, Floats]:
    """Return the posterior mean and variance in level steps; ``psi`` is indexed by difference."""
    window_start = np.floor(y + 1 - _WINDOW / 2)
    offsets = np.arange(_WINDOW, dtype=np.float32)
    phi = np.exp(
        -((LEVEL_STEP_SIGMAS * ((y - window_start).astype(np.float32)[..., None] - offsets)) ** 2)
        / 2
    )
    messages = np.ones((*y.shape, 4, _WINDOW), np.float32)
    levels = window_start.astype(np.int64, order="C")
    psi = np.pad(psi, 2 * _WINDOW, "edge")
    for half_sweep in range(2 * n_sweeps):
        _update_checkerboard(half_sweep % 2, np.ascontiguousarray(phi), levels, psi, messages)
    beliefs = phi * messages.prod(axis=2)
    beliefs /= beliefs.sum(axis=2, keepdims=True)
    mean = (beliefs @ offsets).astype(float)
    return window_start + mean, np.sum(beliefs * (offsets - mean[..., None]) ** 2, axis=2)


@jit_compile
def _update_checkerboard(
    parity: int, phi: Floats32, levels: Ints, psi: Floats32, messages: Floats32
) -> None:
    """Update the outgoing messages of the pixels with ``(i + j) % 2 == parity``."""
    height, width = levels.shape
    centre = len(psi) // 2
    cavity = np.empty(_WINDOW, np.float32)
    for i in range(height):
        for j in range((i + parity) % 2, width, 2):
            for side, (m, n) in enumerate(((i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1))):
                if not (0 <= m < height and 0 <= n < width):
                    continue
                incoming = messages[i, j]
                total = np.float32(0)
                for a in range(_WINDOW):
                    message_product = (
                        incoming[side ^ 1, a] * incoming[side ^ 2, a] * incoming[side ^ 3, a]
                    )
                    cavity[a] = phi[i, j, a] * message_product
                    total += cavity[a]
                shift = min(max(levels[i, j] - levels[m, n], _WINDOW - centre), centre - _WINDOW)
                for b in range(_WINDOW):
                    message = np.float32(0)
                    start = np.uint64(centre + shift - b)
                    for a in range(_WINDOW):
                        message += cavity[a] * psi[start + np.uint64(a)]
                    messages[m, n, side ^ 1, b] = message / total
