"""Fitting the precision matrix of a Gaussian field on a graph, by maximum likelihood."""

import warnings

import numpy as np
from scipy import sparse
from scipy.optimize import minimize_scalar
from scipy.sparse import csgraph
from sklearn.exceptions import ConvergenceWarning

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.mrf._imputation.banded import factorize_in_place, solve_lower, solve_upper

_MAX_LOG_RATIO = 15
_MAX_ITER = 500
_TOLERANCE = 1e-5
_NODES_PER_CALL = 64  # Ctrl-C is handled between compiled calls


def fit_laplacian_precision(covariance: Floats, adjacency: Floats) -> Floats:
    """Fit ``Q = eps I + J L``, with L the graph Laplacian.

    The field's components along L's eigenvectors are independent. Given the ratio J / eps, the
    maximum-likelihood eps has a closed form, which leaves a one-dimensional search.
    """
    laplacian = csgraph.laplacian(adjacency / (adjacency.max() or 1.0))
    eigenvalues, vectors = run_interruptibly(lambda: np.linalg.eigh(laplacian), laplacian.shape)
    variances = np.einsum("ik,ik->k", vectors, covariance @ vectors)

    def compute_profile_loss(log_ratio: float) -> float:
        spectrum = 1 + np.exp(log_ratio) * np.maximum(eigenvalues, 0)
        return float(np.log(np.mean(spectrum * variances)) - np.log(spectrum).mean())

    ratio = np.exp(
        minimize_scalar(compute_profile_loss, bounds=(-_MAX_LOG_RATIO, _MAX_LOG_RATIO)).x
    )
    eps = 1 / np.mean((1 + ratio * eigenvalues) * variances)
    return np.asarray(eps * (np.eye(len(laplacian)) + ratio * laplacian))


def fit_covariance_selection(covariance: Floats, adjacency: Floats) -> Floats:
    """Fit the Q that is zero off the graph, and whose inverse equals ``covariance`` on it.

    This is Dempster's covariance selection. Each node in turn is regressed on its neighbours, and
    its covariance with all other nodes is set to what that regression implies.
    """
    n_nodes = len(covariance)
    if np.count_nonzero(adjacency) == n_nodes * (n_nodes - 1):
        return np.asarray(run_interruptibly(lambda: np.linalg.inv(covariance), covariance.shape))
    std = np.sqrt(np.diag(covariance))
    sample_correlation = np.ascontiguousarray(covariance / std / std[:, None])
    model_correlation = sample_correlation.copy()
    precision = np.zeros_like(sample_correlation)
    graph = sparse.csr_array(adjacency)
    indptr = graph.indptr.astype(np.int64)
    neighbours = graph.indices.astype(np.int64)
    for _ in range(_MAX_ITER):
        max_change = max(
            _regress_nodes(
                nodes, indptr, neighbours, sample_correlation, model_correlation, precision
            )
            for nodes in np.array_split(np.arange(n_nodes), 1 + n_nodes // _NODES_PER_CALL)
        )
        if max_change < _TOLERANCE:
            break
    else:
        warnings.warn(
            f"covariance selection did not converge in {_MAX_ITER} iterations (a correlation "
            f"changed by {max_change:.2g}); remove sensors that duplicate others, or fit more rows",
            ConvergenceWarning,
            stacklevel=2,
        )
    return np.asarray((precision + precision.T) / 2 / std / std[:, None])


@jit_compile
def _regress_nodes(
    nodes: Ints,
    indptr: Ints,
    neighbours: Ints,
    sample_correlation: Floats,
    model_correlation: Floats,
    precision: Floats,
) -> float:
    """Update ``model_correlation`` and ``precision`` at ``nodes``; return the largest change."""
    max_change = 0.0
    row = np.empty(len(sample_correlation))
    for i in nodes:
        indices = neighbours[indptr[i] : indptr[i + 1]]
        degree = len(indices)
        band = np.empty((degree, degree))
        correlations = np.empty(degree)
        for a in range(degree):
            correlations[a] = sample_correlation[i, indices[a]]
            for b in range(a + 1):
                band[a, a - b] = model_correlation[indices[a], indices[b]]
        widths = np.arange(degree)
        factorize_in_place(band, widths)
        coefficients = solve_upper(band, widths, solve_lower(band, widths, correlations))
        residual_variance = 1.0
        row[:] = 0.0
        for a in range(degree):
            residual_variance -= coefficients[a] * correlations[a]
            source = model_correlation[indices[a]]
            coefficient = coefficients[a]
            for j in range(len(row)):
                row[j] += coefficient * source[j]
        precision[i, i] = 1 / residual_variance
        for a in range(degree):
            precision[i, indices[a]] = -coefficients[a] / residual_variance
        row[i] = 1.0
        for j in range(len(row)):
            max_change = max(max_change, abs(row[j] - model_correlation[i, j]))
            model_correlation[i, j] = row[j]
            model_correlation[j, i] = row[j]
    return max_change
