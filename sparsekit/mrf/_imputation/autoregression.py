"""A sparse vector autoregression (VAR), conditioned on the observed entries of its series.

Series are (N, T) arrays with zero mean, and T > p. From time p on, the innovations

    e[:, t] = sum_k filters[:, k] x[:, t - k] - coupling @ x[:, t - 1],    k = 0, ..., p,

are independent over time, with a sparse precision. This is a Gaussian MRF over (node, time).
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit.mrf._imputation.banded import (
    factorize_in_place,
    invert_within_band,
    solve_lower,
    solve_upper,
)
from sparsekit.mrf._imputation.conjugate_gradients import solve_positive_definite

_TOLERANCE = 1e-4  # of the RMS residual, in conditional standard deviations
_MIN_DENSE_FRACTION = 0.1  # of non-zero entries, above which a dense product is faster


class Autoregression(NamedTuple):
    """The VAR parameters. The first p time steps follow AR(1) with the marginal precision."""

    filters: Floats  # (N, p + 1); the first column is 1
    coupling: sparse.csr_array  # (N, N), with a zero diagonal
    innovation_precision: sparse.csr_array
    marginal_precision: sparse.csr_array
    rho: float

    @classmethod
    def from_separable(cls, precision: sparse.csr_array, rho: float, order: int) -> Autoregression:
        """Express the field whose nodes all have the autocorrelation ``rho^lag``."""
        filters = np.zeros((precision.shape[0], order + 1))
        filters[:, :2] = 1, -rho
        coupling = sparse.csr_array(precision.shape)
        return cls(filters, coupling, precision / (1 - rho**2), precision, rho)


class Posterior:
    """The distribution of the entries in ``missing`` (N, T), given all the others.

    The mean is exact. The covariances are mean-field: those of each node's series given all other
    nodes. The same diagonal blocks of the precision matrix precondition the solve for the mean.
    """

    def __init__(self, model: Autoregression, missing: Bools) -> None:
        self.model = model
        self.shape = missing.shape
        self.indices = np.flatnonzero(missing)
        self.order = model.filters.shape[1] - 1
        self.initial_precision = _make_initial_precision(self.order, model.rho)
        self.lag_products = _compute_lag_products(model)
        self.factor, self.widths = _assemble_blocks(
            self.indices,
            self.shape[1],
            self.lag_products,
            np.array(model.marginal_precision.diagonal()),
            self.initial_precision,
        )
        factorize_in_place(self.factor, self.widths)
        self._coupling, self._coupling_transposed, self._innovation, self._marginal = (
            matrix.toarray() if matrix.nnz > _MIN_DENSE_FRACTION * len(missing) ** 2 else matrix
            for matrix in (
                model.coupling,
                model.coupling.T,
                model.innovation_precision,
                model.marginal_precision,
            )
        )

    def apply_precision(self, series: Floats) -> Floats:
        """Multiply ``series`` by the joint precision matrix."""
        innovations = apply_filters(series, self.model.filters, self._coupling @ series)
        weighted = self._innovation @ innovations
        product = _apply_transposed_filters(
            weighted, self.model.filters, self._coupling_transposed @ weighted
        )
        product[:, : self.order] += (
            self._marginal @ series[:, : self.order] @ self.initial_precision
        )
        return product

    def compute_mean(self, initial: Floats, tol: float = _TOLERANCE) -> Floats:
        """Return ``initial`` with the missing entries moved to their conditional mean."""
        series = np.array(initial, order="C")
        direction = np.zeros(self.shape)

        def compute_whitened_gradient(x: Floats) -> Floats:
            return solve_lower(self.factor, self.widths, self.apply_precision(x).take(self.indices))

        def apply_whitened_precision(vector: Floats) -> Floats:
            direction.ravel()[self.indices] = solve_upper(self.factor, self.widths, vector)
            return compute_whitened_gradient(direction)

        if self.indices.size:
            # Symmetric preconditioning makes the tolerance independent of each node's scale.
            step = solve_positive_definite(
                apply_whitened_precision,
                -compute_whitened_gradient(series),
                atol=tol * np.sqrt(self.indices.size),
                hint="remove sensors that duplicate others, or set time_correlation",
            )
            series.ravel()[self.indices] += solve_upper(self.factor, self.widths, step)
        return series

    def compute_variances(self) -> Floats:
        """Return the mean-field variance of each missing entry, and 0 for an observed one."""
        variances = np.zeros(self.shape)
        variances.ravel()[self.indices] = invert_within_band(self.factor, self.widths)[:, 0]
        return variances

    def compute_leave_one_out(self, mean: Floats) -> tuple[Floats, Floats]:
        """Return each entry's error and variance when it is predicted from all other entries.

        The first p time steps are omitted.
        """
        partial_sums = np.cumsum(np.diagonal(self.lag_products, axis1=1, axis2=2), axis=1)
        n_later_times = np.arange(self.shape[1] - self.order)[::-1]
        diagonal = partial_sums[:, np.minimum(n_later_times, self.order)]
        return self.apply_precision(mean)[:, self.order :] / diagonal, 1 / diagonal

    def sum_lag_covariances(self) -> Floats:
        """Return for each node the sum over ``t >= p`` of ``Cov(x[t - k], x[t - m])``."""
        covariances = invert_within_band(self.factor, self.widths)
        return _sum_lag_covariances(covariances, self.widths, self.indices, *self.shape)


def _make_initial_precision(n_times: int, rho: float) -> Floats:
    whitening = (np.eye(n_times) - rho * np.eye(n_times, k=-1)) / np.sqrt(1 - rho**2)
    whitening[0, 0] = 1
    return np.asarray(whitening.T @ whitening)


def _compute_lag_products(model: Autoregression) -> Floats:
    """Return for each node i the coefficient of ``x[i, t - k] x[i, t - m]`` in ``e^T Q e``."""
    filters, coupling, precision = model[:3]
    weighted = precision @ coupling
    products = precision.diagonal()[:, None, None] * filters[:, :, None] * filters[:, None]
    cross_terms = weighted.diagonal()[:, None] * filters
    products[:, 1] -= cross_terms
    products[:, :, 1] -= cross_terms
    products[:, 1, 1] += (coupling * weighted).sum(axis=0)
    return np.asarray(products)


@jit_compile
def apply_filters(series: Floats, filters: Floats, coupled: Floats) -> Floats:
    """Return the innovations, which are 0 before time p. ``coupled`` is ``coupling @ series``."""
    order = filters.shape[1] - 1
    innovations = np.zeros_like(series)
    for i in range(len(series)):
        output = innovations[i, order:]
        previous = coupled[i, order - 1 :]
        for t in range(len(output)):
            output[t] = -previous[t]
        for k in range(order + 1):
            lagged = series[i, order - k :]
            coefficient = filters[i, k]
            for t in range(len(output)):
                output[t] += coefficient * lagged[t]
    return innovations


@jit_compile
def _apply_transposed_filters(innovations: Floats, filters: Floats, coupled: Floats) -> Floats:
    order = filters.shape[1] - 1
    series = np.zeros_like(innovations)
    for i in range(len(series)):
        source = innovations[i, order:]
        following = coupled[i, 1:]
        for t in range(len(following)):
            series[i, t] = -following[t]
        for k in range(order + 1):
            lagged = series[i, order - k :]
            coefficient = filters[i, k]
            for t in range(len(source)):
                lagged[t] += coefficient * source[t]
    return series


@jit_compile
def _assemble_blocks(
    indices: Ints, n_times: int, lag_products: Floats, marginal: Floats, initial_precision: Floats
) -> tuple[Floats, Ints]:
    """Return the precision between the missing entries of the same node, as a banded matrix."""
    order = lag_products.shape[1] - 1
    band = np.zeros((len(indices), order + 1))
    widths = np.zeros(len(indices), np.int64)
    for row in range(len(indices)):
        node, time = divmod(indices[row], n_times)
        for k in range(min(order, row) + 1):
            lag = indices[row] - indices[row - k]
            if lag > min(order, time):
                break
            widths[row] = k
            value = marginal[node] * initial_precision[time, time - lag] if time < order else 0.0
            for m in range(max(order - time, 0), min(order - lag + 1, n_times - time)):
                value += lag_products[node, m, m + lag]
            band[row, k] = value
    return band, widths


@jit_compile
def _sum_lag_covariances(
    covariances: Floats, widths: Ints, indices: Ints, n_nodes: int, n_times: int
) -> Floats:
    order = covariances.shape[1] - 1
    sums = np.zeros((n_nodes, order + 1, order + 1))
    for row in range(len(indices)):
        node, time = divmod(indices[row], n_times)
        for k in range(widths[row] + 1):
            lag = indices[row] - indices[row - k]
            for m in range(max(order - time, 0), min(order - lag + 1, n_times - time)):
                sums[node, m, m + lag] += covariances[row, k]
                sums[node, m + lag, m] = sums[node, m, m + lag]
    return sums
