"""Means and covariances of a (time, sensor) table with missing values."""

import numpy as np
from scipy import sparse
from scipy.optimize import brentq

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Bools, Floats
from sparsekit.mrf._imputation.space_time import compute_conditional_mean

MAX_CORRELATION = 0.999
_FULL_WEIGHT_SAMPLE_SIZE = 32.0  # the effective sample size above which a sensor is not shrunk
_MIN_EDGE_WEIGHT = 1e-9  # connects an isolated sensor to all others
_LAG_QUANTILE = 0.1
_MIN_RELATIVE_STD = 1e-9
_MIN_EXPLAINED_VARIANCE = 1e-3
_MAX_SHRINKAGE = 0.15


def estimate_moments(readings: Floats, adjacency: Floats, rho: float) -> tuple[Floats, Floats]:
    """Return the mean and covariance. Sensors with few readings shrink towards their neighbours."""
    observed = ~np.isnan(readings)
    sample_sizes = _compute_effective_sample_sizes(observed, rho)
    has_observations = sample_sizes > 0
    self_weights = _compute_self_weights(sample_sizes)
    mixing = sparse.csr_array(_make_shrinkage_matrix(self_weights, adjacency)[:, has_observations])

    means = np.nanmean(readings[:, has_observations], axis=0)
    observed_covariance, imputed = _estimate_covariance(readings[:, has_observations] - means, rho)
    covariance = mixing @ (mixing @ observed_covariance).T
    unique_variance = (1 - self_weights) * (mixing @ np.diag(observed_covariance)) / 2
    # Correct each shrunk mean by the sensor's mean residual, weighted by its signal-to-noise ratio.
    residual_sum = np.nansum(readings - (mixing @ (means + imputed).T).T, axis=0)
    offset = np.where(self_weights < 1, residual_sum / np.maximum(observed.sum(axis=0), 1), 0.0)
    offset_variance = unique_variance / np.maximum(sample_sizes, 1)
    offset *= np.divide(
        offset**2, offset**2 + offset_variance, where=offset != 0, out=np.zeros_like(offset)
    )
    extra_variance = unique_variance + np.where(has_observations, offset_variance, 0.0)
    return mixing @ means + offset, covariance + np.diag(extra_variance)


def find_unshrunk_sensors(readings: Floats, rho: float) -> Bools:
    """Return a mask of the sensors whose moments ``estimate_moments`` does not shrink."""
    sample_sizes = _compute_effective_sample_sizes(~np.isnan(readings), rho)
    return np.equal(_compute_self_weights(sample_sizes), 1)


def _compute_effective_sample_sizes(observed: Bools, rho: float) -> Floats:
    """Return each sensor's effective sample size under AR(1) correlation ``rho``."""
    sensor, time = np.nonzero(observed.T)
    correlation = np.append(0, np.where(np.diff(sensor) == 0, rho ** np.abs(np.diff(time)), 0))
    weights = (1 - correlation) / (1 + correlation)
    return np.asarray(np.bincount(sensor, weights, observed.shape[1]), float)


def _compute_self_weights(sample_sizes: Floats) -> Floats:
    """Return the weight, from 0 to 1, of each sensor's own moments against its neighbours'."""
    has_observations = sample_sizes > 0
    degrees_of_freedom = sample_sizes - 1
    # Shrinkage helps only if the other sensors have many more readings.
    threshold = min(_FULL_WEIGHT_SAMPLE_SIZE, np.median(degrees_of_freedom[has_observations]) / 2)
    if not threshold:
        return has_observations.astype(np.float64)
    return np.asarray(np.clip(degrees_of_freedom / threshold, 0, 1))


def _make_shrinkage_matrix(self_weights: Floats, adjacency: Floats) -> Floats:
    """Solve ``M = diag(w) + (1 - w) P M``: w is ``self_weights``, P the random-walk matrix."""
    edge_weights = adjacency / (adjacency.max() or 1.0) + _MIN_EDGE_WEIGHT
    transition = (
        (1 - self_weights[:, None]) * edge_weights / edge_weights.sum(axis=1, keepdims=True)
    )
    matrix = np.diag(self_weights)
    is_shrunk = self_weights < 1
    matrix[is_shrunk] = np.linalg.solve(
        np.eye(is_shrunk.sum()) - transition[is_shrunk][:, is_shrunk],
        matrix[is_shrunk] + np.where(is_shrunk, 0.0, transition[is_shrunk]),
    )
    return matrix


def estimate_autocorrelation(readings: Floats) -> float:
    """Fit the AR(1) coefficient rho to consecutive readings, whose correlation is ``rho^lag``.

    Lag 1 may not occur, as when a sensor reports in every second row.
    """
    readings = readings[:, ~np.isnan(readings).all(axis=0)]
    deviations = readings - np.nanmean(readings, axis=0)
    sensor, time = np.nonzero(~np.isnan(deviations.T))
    z_scores = (deviations / np.maximum(np.nanstd(deviations, axis=0), 1e-300))[time, sensor]
    is_same_sensor = sensor[1:] == sensor[:-1]
    lags = np.diff(time)[is_same_sensor]
    if not lags.size:
        return 0.0
    is_short = lags <= np.quantile(lags, _LAG_QUANTILE)  # short lags are the most informative
    current = z_scores[1:][is_same_sensor][is_short]
    previous = z_scores[:-1][is_same_sensor][is_short]
    power = np.bincount(lags[is_short], (current**2 + previous**2) / 2)

    def compute_residual(rho: float) -> float:
        return float(power @ rho ** np.arange(len(power)) - current @ previous)

    if compute_residual(0.0) >= 0:
        return 0.0
    if compute_residual(MAX_CORRELATION) <= 0:
        return MAX_CORRELATION
    return float(brentq(compute_residual, 0, MAX_CORRELATION))


def _estimate_covariance(deviations: Floats, rho: float) -> tuple[Floats, Floats]:
    """Return a positive definite covariance, and ``deviations`` imputed along the time axis."""
    missing = np.isnan(deviations)
    n_sensors = missing.shape[1]
    std = np.nanstd(deviations, axis=0)
    std = np.maximum(std, _MIN_RELATIVE_STD * std.max()) if std.any() else np.ones(n_sensors)
    z_scores = compute_conditional_mean(deviations / std, missing, sparse.eye_array(n_sensors), rho)
    correlation = z_scores.T @ z_scores / len(z_scores)
    # Imputation attenuates the correlations, so divide by the fractions of variance explained.
    explained_variance = np.maximum(np.diag(correlation), _MIN_EXPLAINED_VARIANCE)
    correlation /= np.outer(explained_variance, explained_variance)
    np.fill_diagonal(correlation, 1.0)
    if missing.any():
        values, vectors = run_interruptibly(lambda: np.linalg.eigh(correlation), correlation.shape)
        correlation = vectors * np.maximum(values, max(-values[0], 0)) @ vectors.T
        correlation /= np.sqrt(np.outer(np.diag(correlation), np.diag(correlation)))
    # Shrink towards the identity, more strongly with fewer rows per sensor.
    shrinkage = min(n_sensors / (n_sensors + len(z_scores)), _MAX_SHRINKAGE)
    correlation = (1 - shrinkage) * correlation + shrinkage * np.eye(n_sensors)
    return correlation * np.outer(std, std), z_scores * std
