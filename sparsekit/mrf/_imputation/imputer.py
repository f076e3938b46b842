"""Imputation of missing readings in a sensor network."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin

from sparsekit._shared.estimator_input import validate_estimator_input
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_floats,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.mrf._imputation.dynamics import Dynamics, fit_dynamics
from sparsekit.mrf._imputation.missing_data_moments import (
    MAX_CORRELATION,
    estimate_autocorrelation,
    estimate_moments,
)
from sparsekit.mrf._imputation.precision import fit_covariance_selection, fit_laplacian_precision
from sparsekit.mrf._imputation.space_time import (
    compute_conditional_mean,
    compute_conditional_variance,
    compute_leave_one_out,
    estimate_excess_variance,
)
from sparsekit.storage import State, register_estimator

_NEIGHBOURHOOD_SIZE = 64


@register_estimator
class GaussianFieldImputer(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Impute NaN in a (time, sensor) table with a spatio-temporal Gaussian MRF.

    The default learns a sparse vector autoregression (VAR) on the graph. Its prior is centred on
    linear interpolation in time. ``method="published", time_correlation=0`` is the published model.

    Each row is a Gaussian field ``exp(-(x - mean)^T Q (x - mean) / 2)`` whose precision Q is zero
    between sensors that share no edge. In the separable model, rows n apart have the correlation
    ``rho^n``. In the VAR, each sensor is regressed on its own last 6 values and on the last value
    of up to 8 neighbours, and the innovations have a sparse precision of their own. A missing value
    is replaced by its conditional mean, ``x_u = mean_u - Q_uu^-1 Q_uo (x_o - mean_o)``, with Q the
    joint precision over all rows. A solver that does not converge gives a ``ConvergenceWarning``.

    Parameters
    ----------
    adjacency : array or sparse matrix (N, N), optional
        Non-negative; non-zero where two sensors are neighbours, in either direction. The diagonal
        is ignored. By default every pair is an edge. If it and X are data frames, they are matched
        by their names, which may be numbers. A table with default labels is matched by position.
    method : "learnt" or "published"
        Learn a weight for each edge; or ``Q = eps I + J L``, with L the weighted Laplacian of
        ``adjacency``, and only eps and J learnt. The published model is separable.
    time_correlation : float in [0, 0.999], optional
        Use the separable model with this rho; 0 imputes each row independently, as in the paper.
        By default the dependence in time is learnt, so rows must be evenly spaced and in order.
        The separable model then imputes single rows, and sensors with few readings or none.
    max_memory : float
        The memory limit in bytes. ``fit`` needs about ``100 N^2``, and ``variance`` at most 64 kB
        per row.

    Attributes
    ----------
    mean_ : array (N,)
        The mean and variance of a sensor with few readings are shrunk towards its neighbours'.
    precision_ : sparse array (N, N)
        Q, the precision of one row.
    time_correlation_ : float
        The rho of the separable model.
    district_size_ : int or None
        The neighbourhood size: ``variance`` conditions on this many of the most correlated sensors,
        in time linear in N. Set it to None for the exact variance, in cubic time.
    unexplained_variance_ : array (N,)
        The excess of the leave-one-out squared error over the model's conditional variance, such
        as a sensor's measurement noise. ``variance`` adds this.

    References
    ----------
    Kataoka, Yasuda, Furtlehner and Tanaka, Inverse Problems 30, 025003, 2014. Lesson 09.

    Examples
    --------
    >>> past = np.add.outer(np.arange(50.0), [0, 10])
    >>> imputer = GaussianFieldImputer([[0, 1], [1, 0]]).fit(past)
    >>> imputer.transform([[26, np.nan]]).round()
    array([[26., 36.]])
    """

    _private_attributes = ("_dynamics",)
    _dynamics: Dynamics | None = None  # None selects the separable model for every sensor

    def __init__(
        self,
        adjacency: Any = None,
        *,
        method: str = "learnt",
        time_correlation: float | None = None,
        max_memory: float = DEFAULT_MAX_MEMORY,
    ) -> None:
        self.adjacency = adjacency
        self.method = method
        self.time_correlation = time_correlation
        self.max_memory = max_memory

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the model to past readings, which may have missing values.

        Parameters
        ----------
        X : array (T, N)
            A row for each time. NaN marks a missing value.
        y : None
            Ignored.

        Returns
        -------
        GaussianFieldImputer
            The fitted estimator.
        """
        readings = self._validate_readings(X, reset=True)
        learn_edges = as_option(self.method, "method", ("learnt", "published")) == "learnt"
        n_sensors = readings.shape[1]
        require_memory(100.0 * n_sensors**2, self.max_memory, "fit fewer sensors at a time")
        adjacency = self._make_symmetric_adjacency(n_sensors, getattr(X, "columns", []))
        missing = np.isnan(readings)
        if missing.all():
            raise ValueError(f"X must contain at least one reading; got {missing.size} NaN values")
        rho = (
            estimate_autocorrelation(readings)
            if self.time_correlation is None
            else self.time_correlation
        )
        self.time_correlation_ = as_number(rho, "time_correlation", 0, MAX_CORRELATION)
        self.district_size_: int | None = _NEIGHBOURHOOD_SIZE
        self.mean_, covariance = estimate_moments(readings, adjacency, self.time_correlation_)
        fit_precision = fit_covariance_selection if learn_edges else fit_laplacian_precision
        self.precision_ = sparse.csr_array(fit_precision(covariance, adjacency))
        deviations = readings - self.mean_
        self._dynamics = None
        if learn_edges and self.time_correlation is None:
            self._dynamics = fit_dynamics(
                deviations, self.precision_.toarray(), self.time_correlation_, adjacency
            )
        self.unexplained_variance_ = self._estimate_unexplained_variance(deviations)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Replace every NaN by its conditional mean.

        Parameters
        ----------
        X : array (T, N)
            A row for each time. NaN marks a missing value.

        Returns
        -------
        array (T, N)
            ``X`` with every NaN filled and every reading kept.
        """
        readings = self._validate_readings(X, reset=False)
        require_memory(200.0 * readings.size, self.max_memory, "pass fewer rows at a time")
        missing = np.isnan(readings)
        scale, precision = self._standardize_precision()
        deviations = readings - self.mean_
        if dynamics := self._get_dynamics(len(readings)):
            deviations[:, dynamics.sensors] = dynamics.impute(deviations)
        scores = compute_conditional_mean(
            deviations / scale, np.isnan(deviations), precision, self.time_correlation_
        )
        return np.where(missing, self.mean_ + scores * scale, readings)

    def variance(self, X: ArrayLike) -> Floats:
        """Compute the predictive variance of each value that ``transform`` imputes.

        Parameters
        ----------
        X : array (T, N)
            A row for each time. NaN marks a missing value.

        Returns
        -------
        array (T, N)
            The variance of each imputed value; 0 for an observed one.
        """
        missing = np.isnan(self._validate_readings(X, reset=False))
        n_missing = np.minimum(missing.sum(axis=1), self.district_size_ or np.inf)
        n_bytes = 16.0 * np.sum(n_missing**2) + 32 * missing.shape[1] ** 2
        require_memory(n_bytes, self.max_memory, "pass fewer rows at a time")
        scale, precision = self._standardize_precision()
        model_variance = compute_conditional_variance(
            missing, precision.toarray(), self.time_correlation_, self.district_size_
        )
        if dynamics := self._get_dynamics(len(missing)):
            # An exact smoother for the VAR would cost 36 times as much: the square of its order.
            model_variance[:, dynamics.sensors] *= dynamics.compute_variance_ratios(missing)
        return np.asarray(
            scale**2 * model_variance + np.where(missing, self.unexplained_variance_, 0)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _export_state(self) -> State:
        return self._dynamics.export_state() if self._dynamics else {}

    def _import_state(self, state: State) -> None:
        self._dynamics = Dynamics.import_state(state)

    def _get_dynamics(self, n_rows: int) -> Dynamics | None:
        """Return the VAR, or None for a single row, whose distribution is ``precision_``."""
        return self._dynamics if n_rows > 1 else None

    def _estimate_unexplained_variance(self, deviations: Floats) -> Floats:
        """Return each sensor's excess variance under the model that imputes it."""
        dynamics = self._dynamics
        excess = np.zeros(deviations.shape[1])
        if dynamics is None or len(dynamics.sensors) < len(excess):
            missing = np.isnan(deviations)
            scale, precision = self._standardize_precision()
            errors, variances = compute_leave_one_out(
                deviations / scale, missing, precision, self.time_correlation_
            )
            excess = scale**2 * estimate_excess_variance(errors, variances, missing)
        if dynamics:
            excess[dynamics.sensors] = dynamics.estimate_excess_variance(deviations)
        return excess

    def _standardize_precision(self) -> tuple[Floats, sparse.csr_array]:
        """Return each sensor's conditional standard deviation, and the unit-diagonal precision."""
        scale = self.precision_.diagonal() ** -0.5
        return scale, sparse.diags_array(scale) @ self.precision_ @ sparse.diags_array(scale)

    def _validate_readings(self, X: ArrayLike, reset: bool) -> Floats:
        return np.asarray(
            validate_estimator_input(self, X, reset=reset, ensure_all_finite="allow-nan")
        )

    def _make_symmetric_adjacency(self, n_sensors: int, names: Any) -> Floats:
        adjacency = self.adjacency.toarray() if sparse.issparse(self.adjacency) else self.adjacency
        if _has_custom_labels(names) and _has_custom_labels(getattr(adjacency, "columns", [])):
            # A CSV reader parses an id as a string in the header, and as a number in the index.
            rows = adjacency.index if _has_custom_labels(adjacency.index) else adjacency.columns
            adjacency = adjacency.set_axis(rows.map(str)).rename(columns=str)
            names = list(map(str, names))
            if unmatched := set(names) - (set(adjacency.index) & set(adjacency.columns)):
                raise ValueError(
                    "adjacency must have a row and a column for each column of X; "
                    f"got none for sensor {min(unmatched)!r}"
                )
            adjacency = adjacency.loc[names, names]
        adjacency = np.ones((n_sensors, n_sensors)) if adjacency is None else adjacency
        weights = as_floats(adjacency, "adjacency", ndim=2, non_negative=True)
        if weights.shape != (n_sensors, n_sensors):
            raise ValueError(
                f"adjacency must have shape {(n_sensors, n_sensors)}, as X has {n_sensors} "
                f"columns; got shape={weights.shape}"
            )
        weights = np.maximum(weights, weights.T)
        np.fill_diagonal(weights, 0)
        return weights


def _has_custom_labels(labels: Any) -> bool:
    """Return whether ``labels`` differ from the default 0, 1, 2, ..."""
    return list(labels) != list(range(len(labels)))
