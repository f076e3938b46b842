"""A zero-mean Gaussian MRF over (time, node), conditioned on the observed entries.

Its precision is the Kronecker product of a first-order autoregression in time and Q in space.
"""

import numpy as np
from scipy import linalg, ndimage, sparse

from sparsekit._shared.types import Bools, Floats
from sparsekit.mrf._imputation.conjugate_gradients import solve_positive_definite

_CG_TOLERANCE = 1e-7


def compute_conditional_mean(
    x: Floats, missing: Bools, precision: sparse.csr_array, rho: float
) -> Floats:
    """Return ``x`` (T, N) with its missing entries at their conditional mean."""
    # In node-major order, each node's time series is a tridiagonal block: the preconditioner.
    unknown = np.ascontiguousarray(missing.T)
    observed_values = np.ascontiguousarray(np.where(unknown, 0.0, x.T))
    if not (unknown.any() and observed_values.any()):
        return observed_values.T
    diagonal, off_diagonal = _make_ar1_precision(len(x), rho)
    node_precision = precision.diagonal()[:, None]
    subdiagonal = node_precision * off_diagonal * (unknown[:, 1:] & unknown[:, :-1])
    subdiagonal = np.pad(subdiagonal, [(0, 0), (0, 1)]).ravel()[: max(x.size - 1, 1)]
    pivots, multipliers, _ = linalg.lapack.dpttrf((node_precision * diagonal).ravel(), subdiagonal)

    def apply_precision(flat: Floats) -> Floats:
        product = _apply_ar1_precision(
            precision @ flat.reshape(unknown.shape), diagonal, off_diagonal
        )
        return (unknown * product).ravel()

    def apply_preconditioner(flat: Floats) -> Floats:
        return np.asarray(linalg.lapack.dpttrs(pivots, multipliers, flat)[0])

    imputed = solve_positive_definite(
        apply_precision,
        -apply_precision(observed_values),
        apply_preconditioner,
        rtol=_CG_TOLERANCE,
        hint="remove sensors that duplicate others, or lower time_correlation",
    )
    return np.asarray(observed_values + imputed.reshape(unknown.shape)).T


def compute_conditional_variance(
    missing: Bools, precision: Floats, rho: float, size: int | None
) -> Floats:
    """Return each entry's variance, conditioned on the ``size`` most correlated nodes.

    This is an upper bound on the exact variance, and weakly correlated nodes change it little.
    """
    if size is None or len(precision) <= size:
        return _compute_smoother_variance(missing, precision, rho)
    covariance = linalg.inv(precision)
    std = np.sqrt(np.diag(covariance))
    abs_correlation = np.abs(covariance / std / std[:, None])
    variances = np.zeros(missing.shape)
    is_pending = np.asarray(missing.any(axis=0))
    while is_pending.any():
        # Half of a neighbourhood's nodes are targets. The others only provide observations.
        pending_nodes = np.flatnonzero(is_pending)
        targets = pending_nodes[
            np.argsort(-abs_correlation[pending_nodes[0], pending_nodes])[: size // 2]
        ]
        relevance = abs_correlation[targets].max(axis=0)
        relevance[targets] = np.inf
        neighbourhood = np.argsort(-relevance)[:size]
        local_precision = linalg.inv(covariance[np.ix_(neighbourhood, neighbourhood)])
        local_variances = _compute_smoother_variance(
            missing[:, neighbourhood], local_precision, rho
        )
        variances[:, neighbourhood[: len(targets)]] = local_variances[:, : len(targets)]
        is_pending[targets] = False
    return variances


def _compute_smoother_variance(missing: Bools, precision: Floats, rho: float) -> Floats:
    """Return each entry's exact variance, by the forward and backward pass of a Kalman smoother."""
    diagonal, off_diagonal = _make_ar1_precision(len(missing), rho)
    missing_indices = [np.flatnonzero(row) for row in missing]
    conditional_covariances: list[Floats] = []
    gains: list[Floats] = []
    for t, indices in enumerate(missing_indices):
        rows = precision[indices]
        block = diagonal[t] * rows[:, indices]
        if t:
            coupling = off_diagonal * rows[:, missing_indices[t - 1]]
            gains.append(coupling @ conditional_covariances[-1])
            block -= gains[-1] @ coupling.T
        conditional_covariances.append(np.linalg.inv(block))
    variances = np.zeros(missing.shape)
    covariance = conditional_covariances.pop()
    for t in reversed(range(len(missing))):
        variances[t, missing_indices[t]] = covariance.diagonal()
        if t:
            gain = gains.pop()
            covariance = conditional_covariances.pop() + gain.T @ covariance @ gain
    return variances


def compute_leave_one_out(
    x: Floats, missing: Bools, precision: sparse.csr_array, rho: float
) -> tuple[Floats, Floats]:
    """Return each entry's error and variance (N, T) when it is predicted from all other entries."""
    diagonal, off_diagonal = _make_ar1_precision(len(x), rho)
    node_precision = np.outer(precision.diagonal(), diagonal)
    spatial_product = precision @ compute_conditional_mean(x, missing, precision, rho).T
    errors = _apply_ar1_precision(spatial_product, diagonal, off_diagonal) / node_precision
    return errors, 1 / node_precision


def estimate_excess_variance(errors: Floats, variances: Floats, missing: Bools) -> Floats:
    """Return each node's mean leave-one-out squared error in excess of the model's variance."""
    # Exclude entries adjacent in time to an imputed value: their residuals are biased low.
    observed = np.pad(~missing.T, ((0, 0), (1, 1)), constant_values=True)
    is_unbiased = observed[:, 1:-1] & observed[:, 2:] & observed[:, :-2]
    excess = np.sum(errors**2 - variances, axis=1, where=is_unbiased)
    return np.asarray(np.maximum(excess, 0) / np.maximum(is_unbiased.sum(axis=1), 1))


def _make_ar1_precision(n_times: int, rho: float) -> tuple[Floats, float]:
    """Return the diagonal and the off-diagonal entry of the inverse of ``rho^|s - t|``."""
    diagonal = np.full(n_times, 1 + rho**2)
    diagonal[0] -= rho**2
    diagonal[-1] -= rho**2
    return diagonal / (1 - rho**2), -rho / (1 - rho**2)


def _apply_ar1_precision(series: Floats, diagonal: Floats, off_diagonal: float) -> Floats:
    """Multiply each row of ``series`` by the tridiagonal AR(1) precision matrix."""
    neighbour_terms = ndimage.correlate1d(series, [off_diagonal, 0, off_diagonal], mode="constant")
    return np.asarray(diagonal * series + neighbour_terms)
