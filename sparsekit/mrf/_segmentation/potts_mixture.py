"""A hidden Potts MRF with one Gaussian per label, and its EM iteration."""

import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from sparsekit._shared.types import Floats32, Ints
from sparsekit.mrf._priors.potts_lattice import potts_coupling
from sparsekit.mrf._propagation.grid_messages import GridMessages
from sparsekit.mrf._segmentation.gaussians import GaussianComponents, fit_weighted_gaussians

_INITIAL_COUPLING = 1.5  # in the ordered phase for up to 13 labels
N_SWEEPS = 8  # from uniform messages
_WARM_START_SWEEPS = 2
_MAX_AGREEMENT = 1 - 1e-6
OUTLIER_COST = 100.0  # the negative log-density of an outlier, in nats
_PRIOR_COUNT = 100.0  # in pixels; preserves a label that is absent from the subsampled image


class PottsMixture(GridMessages):
    """The posterior over the labels of ``features`` (Z, H, C, W).

    The slices are stacked vertically in one grid, with no edges across slice boundaries. The
    messages between slices are multiplied into the unary potentials.
    """

    def __init__(self, features: Floats32, q: int) -> None:
        depth, height, n_channels, width = features.shape
        super().__init__(depth * height, width, q)
        self.features = features.reshape(-1, n_channels, width)
        self.shape = depth, height, width
        self.has_vertical_edge = (np.arange(1, depth * height) % height > 0)[:, None]
        # The messages from the previous slice and from the next slice.
        self.slice_messages = np.ones((2, depth - 1, height, q, width), np.float32)

    def update_posterior(
        self, gaussians: GaussianComponents, coupling: float, n_sweeps: int
    ) -> None:
        """Run the E-step, which sets ``posterior`` (Z H, q, W) and the mask ``inliers``."""
        gaussians.compute_log_densities(self.features, self.phi)
        self.inliers = self.exponentiate_unary()[:, None] > -OUTLIER_COST
        self.set_prior(
            coupling * np.eye(len(gaussians.counts)), vertical=1.0 * self.has_vertical_edge
        )
        unary = self.phi.copy() if self.slice_messages.size else self.phi
        for _ in range(n_sweeps):
            if self.slice_messages.size:
                self._sweep_slices(unary, math.expm1(coupling))
            else:
                self.sweep()
        self.posterior = self.compute_beliefs()[0]

    def _sweep_slices(self, unary: Floats32, potts_gain: float) -> None:
        """Update the messages within the slices, and then those between them."""
        forwards, backwards = self.slice_messages
        evidence = self.phi.reshape(-1, *forwards.shape[1:])
        self.phi[:] = unary
        evidence[1:] *= forwards
        evidence[:-1] *= backwards
        self.sweep()
        beliefs = self.compute_beliefs()[0].reshape(evidence.shape)
        cavities = beliefs[:-1] / backwards, beliefs[1:] / forwards
        for message, cavity in zip(self.slice_messages, cavities, strict=True):
            message[:] = 1 + cavity * (potts_gain / cavity.sum(axis=2, keepdims=True))

    def compute_labels(self) -> Ints:
        """Return the label of maximum posterior marginal for each pixel (Z, H, W)."""
        # A maximum along a middle axis is several times faster than argmax.
        is_argmax = self.posterior == self.posterior.max(axis=1, keepdims=True)
        label_values = np.arange(is_argmax.shape[1], dtype=np.uint8)[:, None]
        return np.asarray((is_argmax * label_values).max(axis=1), np.int64).reshape(self.shape)

    def compute_agreement(self) -> float:
        """Return the expected fraction of edges within slices whose labels are equal."""
        equal_weight = self.contract_edges(self.posterior, np.diag(np.diag(self.table)))
        slice_boundaries = np.flatnonzero(np.repeat(~self.has_vertical_edge, self.shape[2]))
        probabilities = np.delete(
            equal_weight / self.contract_edges(self.posterior), slice_boundaries
        )
        return float(probabilities.mean(dtype=float)) if probabilities.size else 1.0

    def refit_gaussians(self, initial: GaussianComponents) -> GaussianComponents:
        """Run the M-step for the Gaussians, with ``initial`` as a weak conjugate prior."""
        fitted = fit_weighted_gaussians(self.features, self.posterior * self.inliers)
        return fitted.pool_moments(
            initial._replace(counts=np.minimum(initial.counts, _PRIOR_COUNT))
        )


class EMStep(NamedTuple):
    """One step of EM."""

    gaussians: GaussianComponents
    coupling: float
    agreement: float
    change: float  # the largest change of a mean or of the agreement


def iterate_em(
    field: PottsMixture, initial: GaussianComponents, fixed_coupling: float | None = None
) -> Iterator[EMStep]:
    """Yield EM steps indefinitely. The coupling is estimated unless ``fixed_coupling`` is given."""
    q = len(initial.counts)
    fit = EMStep(
        initial, _INITIAL_COUPLING if fixed_coupling is None else fixed_coupling, math.inf, math.inf
    )
    for step in count():
        # Unconverged messages bias K towards the phase transition, where EM stays trapped.
        field.update_posterior(
            fit.gaussians, fit.coupling, _WARM_START_SWEEPS if step else N_SWEEPS
        )
        gaussians = field.refit_gaussians(initial)
        agreement = field.compute_agreement()
        coupling = fit.coupling
        if fixed_coupling is None and q > 1:
            coupling = max(potts_coupling(min(max(agreement, 1 / q), _MAX_AGREEMENT), q), 0.0)
        mean_change = float(np.abs(gaussians.means - fit.gaussians.means).max())
        fit = EMStep(
            gaussians, coupling, agreement, max(mean_change, abs(agreement - fit.agreement))
        )
        yield fit
