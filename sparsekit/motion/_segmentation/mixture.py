"""A Student's t mixture over trajectory features, with one component per body.

A point's density under its own body is a leave-one-out density. The in-sample density is biased
upwards in a small body, so hard EM would never move a misassigned point out of it.
"""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit._shared.validation import as_contiguous
from sparsekit.motion._segmentation.features import RIGID_RANK
from sparsekit.motion._spectral import relabel_by_first_appearance

_EXACT_FIT_POINTS = RIGID_RANK + 1  # any four trajectories fit one rigid body
MIN_POINTS_PER_BODY = _EXACT_FIT_POINTS + 2
_DEGREES_OF_FREEDOM = 4  # heavy tails down-weight badly tracked points
_MAX_EM_ITER = 8
_N_IRLS_ITER = 3
_MIN_VARIANCE = 1.0  # the mean noise variance; stops static points from forming their own body
_MIN_DETERMINANT_RATIO = 1e-3  # of the covariance without and with one point


class Mixture:
    """Fit components to subsets of the rows of ``X``, with caches: most subsets recur."""

    def __init__(self, X: Floats) -> None:
        self.X = as_contiguous(X)
        self._densities: dict[bytes, Floats] = {}
        self._steps: dict[bytes, tuple[Ints, float]] = {}

    def compute_log_densities(self, labels: Ints) -> Floats:
        """Return the (n_bodies, N) log densities. Points with label -1 are in no body's fit."""
        return np.array([self._fit_body(labels == body) for body in range(labels.max() + 1)])

    def _fit_body(self, members: Bools) -> Floats:
        key = members.tobytes()
        if key not in self._densities:
            self._densities[key] = _fit_student_t(self.X, np.flatnonzero(members))
        return self._densities[key]

    def refine_labels(self, labels: Ints) -> tuple[Ints, float]:
        """Run hard EM, and return the labels with their joint log-likelihood.

        Bodies of ``labels`` with fewer than ``MIN_POINTS_PER_BODY`` points are removed. If all
        are that small, the log-likelihood is -inf.
        """
        best = labels, -math.inf
        for _ in range(_MAX_EM_ITER):
            new_labels, log_likelihood = self._run_em_step(labels)
            if log_likelihood > best[1]:
                best = labels, log_likelihood
            elif best[1] > -math.inf:  # converged; leave-one-out updates need not be monotonic
                break
            labels = new_labels
        return best

    def _run_em_step(self, labels: Ints) -> tuple[Ints, float]:
        key = labels.tobytes()
        if key not in self._steps:
            self._steps[key] = _assign_points(self.compute_log_densities(labels), labels)
        return self._steps[key]


@jit_compile
def _assign_points(log_densities: Floats, labels: Ints) -> tuple[Ints, float]:
    """Return each point's most probable body, and the joint log-likelihood of ``labels``."""
    n_bodies, n_points = log_densities.shape
    sizes = np.zeros(n_bodies)
    for label in labels:
        if label >= 0:
            sizes[label] += 1
    log_priors = np.log(sizes / sizes.sum())
    new_labels = np.zeros(n_points, np.int64)
    log_likelihood = 0.0
    for i, label in enumerate(labels):
        log_likelihood += log_densities[label, i] + log_priors[label] if label >= 0 else -np.inf
        best_score = -np.inf
        for body in range(n_bodies):
            score = log_densities[body, i] + log_priors[body]
            if score > best_score:
                best_score = score
                new_labels[i] = body
    return relabel_by_first_appearance(new_labels), log_likelihood


@jit_compile
def _fit_student_t(X: Floats, indices: Ints) -> Floats:
    """Fit a t distribution to ``X[indices]``; return each row's log density, up to a constant."""
    n_points, n_features = X.shape
    size = len(indices)
    if size < MIN_POINTS_PER_BODY:
        return np.full(n_points, -np.inf)
    points = X[indices]
    weights = np.full(size, 1 / size)
    scaled = np.empty((size, n_features))
    for iteration in range(_N_IRLS_ITER):
        mean = weights @ points
        for i in range(size):
            for j in range(n_features):
                scaled[i, j] = (points[i, j] - mean[j]) * math.sqrt(weights[i])
        variances, axes = np.linalg.eigh(scaled.T @ scaled)
        # The variance outside the rigid subspace is noise, corrected for the degrees of freedom.
        noise_variance = variances[:-RIGID_RANK].sum() / (n_features - RIGID_RANK)
        variances += max(noise_variance * size / (size - _EXACT_FIT_POINTS), _MIN_VARIANCE)
        if iteration < _N_IRLS_ITER - 1:
            distances = _compute_squared_distances(points, mean, axes, variances)
            weights = 1 / (_DEGREES_OF_FREEDOM + distances)
            weights /= weights.sum()
    distances = _compute_squared_distances(X, mean, axes, variances)
    log_density = np.full(n_points, -np.log(variances).sum() / 2)
    for i in range(size):  # remove each member from the fit, by the Sherman-Morrison formula
        index = indices[i]
        remaining_weight = 1 - weights[i]
        ratio = max(1 - weights[i] / remaining_weight * distances[index], _MIN_DETERMINANT_RATIO)
        distances[index] /= remaining_weight**2 * ratio
        log_density[index] -= math.log(ratio) / 2
    exponent = (_DEGREES_OF_FREEDOM + n_features) / 2
    for i in range(n_points):
        log_density[i] -= exponent * math.log(1 + distances[i] / _DEGREES_OF_FREEDOM)
    return log_density


@jit_compile
def _compute_squared_distances(X: Floats, mean: Floats, axes: Floats, variances: Floats) -> Floats:
    """Return the squared Mahalanobis distance of each row of ``X``."""
    projections = axes.T @ X.T
    centre = mean @ axes
    distances = np.zeros(len(X))
    for j in range(len(variances)):
        precision = 1 / variances[j]
        for i in range(len(X)):
            distances[i] += precision * (projections[j, i] - centre[j]) ** 2
    return distances
