"""One multivariate Gaussian per label. Images here have the layout (row, channel, column)."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints

_RIDGE = 1e-4  # added to the covariance diagonal, in standardized units
_MAX_Z_SCORE = 1e4  # standardized values are clipped here, so that their squares keep precision


class GaussianComponents(NamedTuple):
    """The pixel count, mean and covariance of each label."""

    counts: Floats  # (q,)
    means: Floats  # (q, C)
    covariances: Floats  # (q, C, C)

    def pool_moments(self, other: GaussianComponents) -> GaussianComponents:
        """Pool the moments with those of ``other``. Leading axes broadcast."""
        counts = self.counts + other.counts
        fraction = (other.counts / np.maximum(counts, 1e-10))[..., None]
        difference = other.means - self.means
        between_covariance = (fraction * difference)[..., :, None] * ((1 - fraction) * difference)[
            ..., None, :
        ]
        within_covariance = self.covariances + fraction[..., None] * (
            other.covariances - self.covariances
        )
        return GaussianComponents(
            counts, self.means + fraction * difference, within_covariance + between_covariance
        )

    def take(self, labels: NDArray[Any] | int) -> GaussianComponents:
        return GaussianComponents(*(part[labels] for part in self))

    def append_components(self, other: GaussianComponents) -> GaussianComponents:
        return GaussianComponents(*map(np.concatenate, zip(self, other, strict=True)))

    def compute_tied_covariance(self) -> Floats:
        """Return the pooled within-label covariance, plus the ridge."""
        within = np.einsum("k,kce->ce", self.counts / self.counts.sum(), self.covariances)
        return np.asarray(within + _RIDGE * np.eye(len(within)))

    def compute_shrunk_covariances(self) -> Floats:
        """Return the model's covariances: the mean of each label's own and the tied covariance.

        The shrinkage prevents singular components, and limits the effect of unequal variances.
        """
        return (self.covariances + self.compute_tied_covariance()) / 2

    def compute_log_densities(self, features: Floats32, out: Floats32) -> Floats32:
        """Write the log-densities to ``out``, relative to the mode of the tied Gaussian."""
        variances, eigenvectors = np.linalg.eigh(self.compute_shrunk_covariances())
        variances = np.maximum(variances, _RIDGE / 2)
        whitening = np.linalg.qr(eigenvectors.mT / np.sqrt(2 * variances)[:, :, None]).R
        log_normalizers = (
            np.linalg.slogdet(self.compute_tied_covariance())[1] - np.log(variances).sum(axis=1)
        ) / 2
        parts = (whitening, np.einsum("kce,ke->kc", whitening, self.means), log_normalizers)
        whiten32, centres32, log_normalizers32 = (part.astype(np.float32, "C") for part in parts)
        _evaluate_log_densities(features, whiten32, centres32, log_normalizers32, out)
        return out


class RobustScaler:
    """Per-channel standardization by the median and the median absolute deviation."""

    def __init__(self, sample: NDArray[Any]) -> None:
        planes = sample.reshape(-1, sample.shape[-1]).T.astype(np.float64, "C")
        self.centre = np.median(planes, axis=1)
        deviations = np.abs(planes - self.centre[:, None])
        self.scale = np.array(
            [
                np.median(difference[difference > 0]) if difference.any() else 1.0
                for difference in deviations
            ]
        )
        for channel, plane in enumerate(planes):
            # The ridge must be at least the quantization variance, step^2 / 12.
            if len(steps := np.diff(np.unique(plane))) > 1:
                self.scale[channel] = max(self.scale[channel], steps.min() / np.sqrt(12 * _RIDGE))

    def transform(self, pixels: NDArray[Any]) -> Floats32:
        """Standardize ``pixels`` (..., W, C), and transpose them to (..., C, W)."""
        z_scores = np.subtract(pixels.swapaxes(-1, -2), self.centre[:, None], order="C")
        z_scores /= self.scale[:, None]
        return np.asarray(z_scores.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE, out=z_scores), np.float32)


def fit_weighted_gaussians(features: Floats32, beliefs: Floats32) -> GaussianComponents:
    """Fit one Gaussian per label, with ``beliefs`` (row, label, column) as sample weights."""
    sums = _accumulate_moments(features, beliefs)
    moments = sums / np.maximum(sums[:, -1:, -1:], 1e-10)
    means = moments[:, -1, :-1]
    return GaussianComponents(
        sums[:, -1, -1], means, moments[:, :-1, :-1] - means[..., None] * means[:, None]
    )


def fit_labelled_gaussians(features: Floats32, labels: Ints) -> GaussianComponents:
    """Fit one Gaussian per label that occurs. Pixels with a negative label are excluded."""
    one_hot = labels[:, None] == np.unique(labels[labels >= 0])[:, None]
    return fit_weighted_gaussians(features, one_hot.astype(np.float32))


def assign_to_kmeans_seeds(features: Floats32, n_seeds: int, rng: np.random.Generator) -> Ints:
    """Label each pixel by its nearest k-means++ seed, faster than ``sklearn.cluster`` does."""
    points = features.swapaxes(0, 1).reshape(features.shape[1], -1)
    nearest = np.zeros(points.shape[1], np.int64)
    distances = np.full(points.shape[1], np.inf, np.float32)  # squared, to the nearest seed
    cumulative_weights = np.arange(1.0, len(nearest) + 1)
    for label in range(n_seeds):
        seed = points[
            :, np.searchsorted(cumulative_weights, rng.uniform(0, cumulative_weights[-1]))
        ]
        seed_distances = np.square(points - seed[:, None]).sum(axis=0)
        nearest[seed_distances < distances] = label
        distances = np.minimum(distances, seed_distances)
        cumulative_weights = np.cumsum(distances, dtype=float)
    return nearest.reshape(features.shape[::2])


@jit_compile
def _evaluate_log_densities(
    features: Floats32,
    whitening: Floats32,
    centres: Floats32,
    log_normalizers: Floats32,
    out: Floats32,
) -> None:
    """Write ``log_normalizer - |W y - centre|^2`` per label; W (``whitening``) is triangular."""
    height, n_channels, width = features.shape
    whitened = np.empty(width, np.float32)
    for i, k in np.ndindex(height, len(log_normalizers)):
        for c in range(n_channels):
            for e in range(c, n_channels):
                weight = whitening[k, c, e]
                bias = -centres[k, c]
                for j in range(width):
                    whitened[j] = weight * features[i, e, j] + (bias if e == c else whitened[j])
            for j in range(width):
                out[i, k, j] = (out[i, k, j] if c else log_normalizers[k]) - whitened[j] * whitened[
                    j
                ]


@jit_compile
def _accumulate_moments(features: Floats32, beliefs: Floats32) -> Floats:
    """Return for each label the sum over pixels of ``belief v v^T``, with ``v = (features, 1)``."""
    n = features.shape[1] + 1
    width = features.shape[2]
    v = np.ones((n, width))
    products = np.empty((n * n, width))
    sums = np.zeros((beliefs.shape[1], n * n))
    for i in range(len(features)):
        for c, j in np.ndindex(n - 1, width):
            v[c, j] = features[i, c, j]
        for c, e in np.ndindex(n, n):
            for j in range(width):
                products[n * c + e, j] = v[c, j] * v[e, j]
        sums += np.dot(beliefs[i].astype(np.float64), products.T)
    return sums.reshape(-1, n, n)
