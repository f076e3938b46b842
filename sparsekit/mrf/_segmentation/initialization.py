"""Initialization of EM for segmentation, which determines the local optimum that it reaches.

k-means tends to split large clusters and to miss small ones, and EM does not recover from that. So
the default over-segments the colours, and merges them agglomeratively under the model's energy.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.mrf._priors.renormalization import subsample
from sparsekit.mrf._segmentation.gaussians import (
    GaussianComponents,
    assign_to_kmeans_seeds,
    fit_labelled_gaussians,
    fit_weighted_gaussians,
)
from sparsekit.mrf._segmentation.potts_mixture import OUTLIER_COST, PottsMixture

_SAMPLE_PIXELS = 10_000  # minimum pixel count of the subsample
_BOX_FILTER_SIZE = 5  # in pixels; the filter suppresses noise
_N_EXTRA_LABELS = 16
_N_STEPS = 4
_SWEEPS_PER_STEP = 2
_COUPLING = 2.5  # in the ordered phase for every supported number of labels
_BOUNDARY_COST = 0.25  # per edge; low, because neighbours in the subsample are far apart


def subsample_to_size(pixels: NDArray[Any], n_pixels: int) -> NDArray[Any]:
    """Subsample (Z, H, W, C) to at least ``n_pixels``. An even stride would alias period 2."""
    stride = 1
    while subsample(pixels, stride + 2)[..., 0].size > n_pixels:
        stride += 2
    return subsample(pixels, stride)


def initialize_from_seeds(
    features: Floats32, n_labels: int, rng: np.random.Generator
) -> GaussianComponents:
    """Fit Gaussians to the clusters of k-means++ seeds, ignoring pixel positions."""
    sample = np.concatenate(_subsample_features(features))
    return fit_labelled_gaussians(sample, assign_to_kmeans_seeds(sample, n_labels, rng))


def initialize_by_merging(
    features: Floats32, n_labels: int, rng: np.random.Generator
) -> GaussianComponents:
    """Fit at most ``n_labels`` Gaussians to (Z, H, C, W) by over-segmentation and merging."""
    local_means = _subsample_features(
        ndimage.uniform_filter(features, _BOX_FILTER_SIZE, axes=(1, 3))
    )
    sample = _subsample_features(features)
    # Local means suppress noise, and pixels resolve narrow regions. Scaling equalizes their noise.
    stacked = np.concatenate(np.concatenate([local_means, sample / _BOX_FILTER_SIZE], axis=2))
    seeds = assign_to_kmeans_seeds(stacked, n_labels + _N_EXTRA_LABELS, rng)
    gaussians = fit_labelled_gaussians(np.concatenate(sample), seeds)
    field = PottsMixture(sample, len(gaussians.counts))
    for _ in range(_N_STEPS):
        field.update_posterior(gaussians, _COUPLING, _SWEEPS_PER_STEP)
        gaussians = fit_weighted_gaussians(field.features, field.posterior)
    labels = field.compute_labels()
    gaussians = fit_labelled_gaussians(field.features, np.concatenate(labels))
    boundary_lengths = _count_boundary_edges(
        np.unique(labels, return_inverse=True)[1], len(gaussians.counts)
    )

    # Outliers that the subsample missed form one more candidate component.
    rows = features.reshape(-1, *features.shape[2:])
    log_densities = np.empty((len(rows), len(gaussians.counts), rows.shape[2]), np.float32)
    outliers = gaussians.compute_log_densities(rows, log_densities).max(axis=1) < -OUTLIER_COST
    if outliers.any():
        outlier_component = fit_labelled_gaussians(rows, outliers - 1)
        gaussians = gaussians.append_components(
            outlier_component._replace(counts=outlier_component.counts * sample.size / rows.size)
        )
        boundary_lengths = np.pad(boundary_lengths, (0, 1))
    return _merge_components(gaussians, boundary_lengths, n_labels)


def _merge_components(
    gaussians: GaussianComponents, boundary_lengths: Floats, n_labels: int
) -> GaussianComponents:
    """Greedily merge or remove components to ``n_labels``, then while the BIC score decreases."""
    n_channels = gaussians.means.shape[1]
    bic_penalty = n_channels * (n_channels + 3) / 4 * math.log(gaussians.counts.sum())
    while (q := len(gaussians.counts)) > 1:
        pooled_pairs = gaussians.take(np.arange(q)[:, None]).pool_moments(gaussians)
        tied_covariance = gaussians.compute_tied_covariance()
        single_costs = _compute_component_cost(gaussians, tied_covariance)
        costs = (
            _compute_component_cost(pooled_pairs, tied_covariance)
            - single_costs
            - single_costs[:, None]
            - _BOUNDARY_COST * boundary_lengths
        )
        np.fill_diagonal(costs, OUTLIER_COST * gaussians.counts)  # the cost of removing a label
        if q <= n_labels and costs.min() > bic_penalty:
            break
        target_label, removed_label = np.unravel_index(costs.argmin(), costs.shape)
        (
            gaussians.counts[target_label],
            gaussians.means[target_label],
            gaussians.covariances[target_label],
        ) = (part[target_label, removed_label] for part in pooled_pairs)
        boundary_lengths[target_label] += boundary_lengths[removed_label]
        boundary_lengths[:, target_label] += boundary_lengths[:, removed_label]
        is_retained = np.arange(q) != removed_label
        gaussians = gaussians.take(is_retained)
        boundary_lengths = boundary_lengths[is_retained][:, is_retained]
    return gaussians


def _compute_component_cost(gaussians: GaussianComponents, tied_covariance: Floats) -> Floats:
    """Return each label's negative log-likelihood, averaged over its own and the tied covariance.

    The first term separates labels by variance. The second prevents distant means from merging.
    """
    log_determinant = np.linalg.slogdet(gaussians.covariances + tied_covariance)[1]
    mahalanobis_term = (
        np.einsum("...ce,ce->...", gaussians.covariances, np.linalg.inv(tied_covariance)) / 2
    )
    return np.asarray(gaussians.counts * (log_determinant + mahalanobis_term) / 2)


def _count_boundary_edges(labels: Ints, q: int) -> Floats:
    """Return the number of edges (q, q) between each pair of labels, within slices."""
    pairs = [q * labels[..., 1:] + labels[..., :-1], q * labels[:, 1:] + labels[:, :-1]]
    counts = np.bincount(np.concatenate(pairs, axis=None), minlength=q * q).reshape(q, q)
    return np.asarray(counts + counts.T, float)


def _subsample_features(features: Floats32) -> Floats32:
    return np.ascontiguousarray(
        subsample_to_size(features.swapaxes(2, 3), _SAMPLE_PIXELS).swapaxes(2, 3)
    )
