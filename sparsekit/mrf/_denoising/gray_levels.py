"""An MRF whose states are quantized gray levels, the same at every pixel."""

import numpy as np
from scipy.special import logsumexp

from sparsekit._shared.types import Floats
from sparsekit.mrf._priors.pairwise import Prior, Tabulated
from sparsekit.mrf._propagation.grid_messages import FLOAT32_LOG_RANGE, GridMessages
from sparsekit.mrf._propagation.model import Reals

MAX_LEVELS = 256
_DEFAULT_BINS = 64
_MAX_PRECISION = 1e12  # prevents float32 overflow


def make_gray_levels(
    low: float, high: float, n_levels: int | None, prior: Prior | None = None
) -> Floats:
    """Return gray levels from ``low`` to ``high``, as an array (bins, levels per bin)."""
    if n_levels is None and isinstance(prior, Tabulated):
        return prior.values[:, None]
    n_bins = n_levels or _DEFAULT_BINS
    levels_per_bin = -(-MAX_LEVELS // n_bins)
    return np.linspace(low, high, n_bins * levels_per_bin).reshape(n_bins, levels_per_bin)


def bin_log_table(log_table: Floats, n_bins: int) -> Floats:
    """Return the logarithm of the mean of ``psi`` over each pair of bins.

    Sampling psi at the bins' centres instead would overweight a sparse prior's cusp at zero.
    """
    levels_per_bin = len(log_table) // n_bins
    blocks = log_table.reshape(n_bins, levels_per_bin, n_bins, levels_per_bin)
    return np.asarray(logsumexp(blocks, axis=(1, 3)) - 2 * np.log(levels_per_bin))


def clip_log_table(log_table: Floats) -> Floats:
    """Clip the range of ``log_table`` to 16 nats, so that messages fit in float32."""
    if log_table.max() == -np.inf:
        raise ValueError("prior must allow some pair of gray levels; got ln psi = -inf for all")
    return np.asarray(np.maximum(log_table - log_table.max(), -FLOAT32_LOG_RANGE))


class GrayLevelField(GridMessages):
    """The MRF of one image plane, whose states are the centres of gray-level bins."""

    def __init__(self, shape: tuple[int, ...], levels: Floats) -> None:
        super().__init__(shape[0], shape[1], len(levels))
        self.centres = levels.mean(axis=1)
        self.offset = self.centres.mean()
        self.scale = float(np.ptp(self.centres)) or 1.0
        self._scaled = ((self.centres - self.offset) / self.scale).astype(np.float32)

    def set_observations(self, y: Floats, sigma: float, weight: Reals | None = None) -> None:
        """Set the unary potentials to ``exp(-weight (y - level)^2 / 2 sigma^2)``."""
        observed = ((y - self.offset) / self.scale).astype(np.float32)
        np.subtract(observed[:, None], self._scaled[:, None], out=self.phi)
        self.phi *= self.phi
        self.phi *= -min((self.scale / sigma) ** 2 / 2, _MAX_PRECISION)
        if weight is not None:
            self.phi *= weight[:, None]
        self.exponentiate_unary()

    def compute_moments(self, beliefs: Reals) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation of each pixel's belief."""
        mean = self._scaled @ beliefs
        deviations = self._scaled[:, None] - mean[:, None]
        variance = np.einsum("iaj,iaj,iaj->ij", beliefs, deviations, deviations)
        std = np.sqrt(variance, dtype=np.float64)
        return self.offset + self.scale * mean.astype(np.float64), self.scale * std


def compute_posterior_moments(
    y: Floats,
    sigma: float,
    prior: Prior,
    levels: Floats,
    n_sweeps: int,
    weight: Reals | None = None,
) -> tuple[Floats, Floats]:
    """Return the posterior mean and standard deviation of each pixel of one plane."""
    field = GrayLevelField(y.shape, levels)
    field.set_observations(y, sigma, weight)
    field.set_prior(clip_log_table(bin_log_table(prior.log_table(levels.ravel()), len(levels))))
    for _ in range(n_sweeps):
        field.sweep()
    return field.compute_moments(field.compute_beliefs()[0])
