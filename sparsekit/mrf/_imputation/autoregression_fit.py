"""Variational EM for the vector autoregression, from series with missing values.

The coefficients have a Minnesota prior (Litterman, 1986), which is centred on independent random
walks. Their conditional mean is linear interpolation in time, so the fitted model departs from
linear interpolation only as far as the data support it.
"""

import numpy as np
from scipy import sparse

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit.mrf._imputation.autoregression import Autoregression, Posterior, apply_filters
from sparsekit.mrf._imputation.precision import fit_covariance_selection

ORDER = 6  # the number of lags
_MAX_PARENTS = 8  # other nodes in each node's regression
_N_EM_STEPS = 4
_E_STEP_TOLERANCE = 0.03
_N_EVIDENCE_STEPS = 8
_MIN_INNOVATION_VARIANCE = 1e-10  # relative to the node's variance
_MIN_SHRINKAGE = 1e-3
# Levels of integrated series appear more significant than they are: under a unit root, the squared
# t statistic has a mean of about 3 (the Dickey-Fuller distribution with a fitted mean), not 1.
_SPURIOUS_REGRESSION_FACTOR = 3.0


def fit_autoregression(
    series: Floats, missing: Bools, initial: Autoregression, adjacency: Floats
) -> Autoregression:
    """Fit ``series`` (N, T), whose nodes have unit variance and whose missing entries are 0."""
    parents, is_parent = _select_parents(initial.marginal_precision, adjacency)
    observed_fractions = 1 - missing.mean(axis=1)
    model = initial
    n_steps = _N_EM_STEPS if missing[:, ORDER:].any() else 1
    for _ in range(n_steps):
        posterior = Posterior(model, missing)
        series = posterior.compute_mean(series, _E_STEP_TOLERANCE)
        lag_covariances = posterior.sum_lag_covariances()
        filters, coupling = _fit_coefficients(
            series, lag_covariances, parents, is_parent, observed_fractions
        )
        covariance = _estimate_innovation_covariance(
            series, lag_covariances, filters, coupling, model.innovation_precision
        )
        precision = sparse.csr_array(fit_covariance_selection(covariance, adjacency))
        model = model._replace(filters=filters, coupling=coupling, innovation_precision=precision)
    return model


def _select_parents(precision: sparse.csr_array, adjacency: Floats) -> tuple[Ints, Bools]:
    """Return each node's neighbours of largest partial correlation, and which entries are valid."""
    strengths = np.abs(precision.toarray()) / np.sqrt(precision.diagonal()) * (adjacency > 0)
    n_parents = min(_MAX_PARENTS, np.count_nonzero(adjacency, axis=1).max())
    parents = np.argsort(-strengths, axis=1)[:, :n_parents]
    return parents, np.take_along_axis(strengths, parents, axis=1) > 0


def _fit_coefficients(
    series: Floats,
    lag_covariances: Floats,
    parents: Ints,
    is_parent: Bools,
    observed_fractions: Floats,
) -> tuple[Floats, sparse.csr_array]:
    """Regress each node's increment on its level, its past increments and its parents' levels."""
    n_nodes, n_times = series.shape
    n_parents = parents.shape[1]
    size = ORDER + 1 + n_parents
    moments = np.empty((n_nodes, size, size))
    for node in range(n_nodes):
        lags = [series[node, ORDER - k : n_times - k] for k in range(ORDER + 1)]
        variables = np.vstack([*lags, series[parents[node], ORDER - 1 : -1]])
        moments[node] = variables @ variables.T
    moments[:, : ORDER + 1, : ORDER + 1] += lag_covariances
    parent_rows = np.arange(ORDER + 1, size)
    moments[:, parent_rows, parent_rows] += lag_covariances[parents, 1, 1]

    # The variables become: the increment, the level, ORDER - 1 past increments, the parents.
    basis = np.eye(size)
    differences = basis[:ORDER] - basis[1 : ORDER + 1]
    basis = np.vstack([differences[0], basis[1], differences[1:], basis[ORDER + 1 :]])
    is_used = np.hstack([np.ones((n_nodes, ORDER + 1), bool), is_parent])
    moments = basis @ moments @ basis.T * is_used[:, None] * is_used[:, :, None]
    # The last increment has a group of its own, since it usually dominates the earlier ones.
    groups = np.repeat([0, 1, 2, 3], [1, 1, ORDER - 2, n_parents])
    coefficients = _fit_ridge_by_evidence(
        moments * observed_fractions[:, None, None],
        (n_times - ORDER) * observed_fractions,
        groups,
        np.where(groups == 3, _SPURIOUS_REGRESSION_FACTOR, 1.0),
    )
    weights = basis[0] - coefficients @ basis[1:]
    coupling = sparse.csr_array(
        (-weights[:, ORDER + 1 :][is_parent], (np.nonzero(is_parent)[0], parents[is_parent])),
        shape=(n_nodes, n_nodes),
    )
    return weights[:, : ORDER + 1].copy(), coupling


def _fit_ridge_by_evidence(
    moments: Floats, n_samples: Floats, groups: Ints, inflation: Floats
) -> Floats:
    """Regress variable 0 on the others, for each matrix of summed products in ``moments``.

    Each group of coefficients has its own ridge penalty, from MacKay's fixed-point iteration for
    the maximum of the marginal likelihood. ``inflation`` multiplies the noise variance in it.
    """
    gram = moments[:, 1:, 1:]
    correlations = moments[:, 1:, 0]
    same_group = (groups[:, None] == groups).astype(float)
    min_penalties = _MIN_INNOVATION_VARIANCE * n_samples[:, None]
    penalties = np.broadcast_to(min_penalties, correlations.shape)
    for _ in range(_N_EVIDENCE_STEPS):
        inverse = np.linalg.inv(gram + penalties[:, None] * np.eye(len(groups)))
        coefficients = np.matvec(inverse, correlations)
        degrees_of_freedom = 1 - penalties * np.diagonal(inverse, axis1=1, axis2=2)
        explained_sum_of_squares = np.vecdot(
            coefficients, 2 * correlations - np.matvec(gram, coefficients)
        )
        residual_degrees_of_freedom = np.maximum(n_samples - degrees_of_freedom.sum(axis=1), 1)
        noise_variance = (moments[:, 0, 0] - explained_sum_of_squares) / residual_degrees_of_freedom
        prior_precisions = (degrees_of_freedom @ same_group) / (
            coefficients**2 @ same_group + 1e-30
        )
        penalties = np.clip(
            noise_variance[:, None] * inflation * prior_precisions, min_penalties, 1 / min_penalties
        )
    return np.asarray(coefficients)


def _estimate_innovation_covariance(
    series: Floats,
    lag_covariances: Floats,
    filters: Floats,
    coupling: sparse.csr_array,
    precision: sparse.csr_array,
) -> Floats:
    """Return the expected covariance, shrunk to its diagonal by the Ledoit-Wolf intensity."""
    innovations = apply_filters(series, filters, coupling @ series)[:, ORDER:]
    n_samples = innovations.shape[1]
    own_terms = np.vecdot(filters, np.matvec(lag_covariances, filters))
    parent_terms = coupling**2 @ lag_covariances[:, 1, 1]
    mean_field_variances = (own_terms + parent_terms) / n_samples
    covariance = innovations @ innovations.T / n_samples
    covariance += _approximate_posterior_covariance(precision.toarray(), mean_field_variances)
    std = np.sqrt(np.diag(covariance) + _MIN_INNOVATION_VARIANCE)
    z_scores = innovations / std[:, None]
    correlation = covariance / np.outer(std, std)
    np.fill_diagonal(correlation, 0)
    squares = z_scores**2
    squared_correlation_sum = np.sum(correlation**2)
    fourth_moments = (np.sum(squares.sum(axis=0) ** 2) - np.sum(squares**2)) / n_samples
    sampling_variance = (fourth_moments - squared_correlation_sum) / n_samples
    shrinkage = (
        np.clip(sampling_variance / squared_correlation_sum, _MIN_SHRINKAGE, 1)
        if squared_correlation_sum
        else 1.0
    )
    return np.asarray(((1 - shrinkage) * correlation + np.eye(len(std))) * np.outer(std, std))


def _approximate_posterior_covariance(precision: Floats, variances: Floats) -> Floats:
    """Return the time average of the innovations' posterior covariance.

    The mean-field ``variances`` alone would bias the correlations towards 0 in every EM step.
    Observations are treated as adding to the diagonal of ``precision``, up to ``1 / variances``.
    That is exact if each node is either always observed or always missing.
    """
    std = np.sqrt(np.minimum(variances, 1 / np.diag(precision)))
    scaled = precision * np.outer(std, std)
    np.fill_diagonal(scaled, 1)
    inverse = run_interruptibly(lambda: np.linalg.inv(scaled), scaled.shape)
    return np.asarray(inverse * np.outer(std, std) + np.diag(variances - std**2))
