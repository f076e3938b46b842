"""The vector autoregression of a sensor table: selection of sensors, scaling and stored state."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Bools, Floats, Ints
from sparsekit.mrf._imputation.autoregression import Autoregression, Posterior
from sparsekit.mrf._imputation.autoregression_fit import ORDER, fit_autoregression
from sparsekit.mrf._imputation.missing_data_moments import find_unshrunk_sensors
from sparsekit.mrf._imputation.space_time import estimate_excess_variance
from sparsekit.storage import State

_MIN_READINGS = 16  # more than the number of a sensor's regression coefficients
_LEAVE_ONE_OUT_TOLERANCE = 0.03
_SPARSE_FIELDS = ("coupling", "innovation_precision", "marginal_precision")
_CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True)
class Dynamics:
    """An autoregression over the columns ``sensors`` of a (T, N) table of deviations."""

    sensors: Ints
    std: Floats  # the model describes the deviations divided by this
    model: Autoregression

    def impute(self, deviations: Floats) -> Floats:
        """Return the conditional mean of the columns ``sensors``."""
        series, missing = _make_series(deviations[:, self.sensors] / self.std, self._order)
        return Posterior(self.model, missing).compute_mean(series)[:, self._order :].T * self.std

    def compute_variance_ratios(self, missing: Bools) -> Floats:
        """Return the mean-field variances of ``sensors``, divided by the separable field's."""
        _, padded = _make_series(np.where(missing[:, self.sensors], np.nan, 0.0), self._order)
        separable = Autoregression.from_separable(
            self.model.marginal_precision, self.model.rho, self._order
        )
        variances, separable_variances = (
            Posterior(model, padded).compute_variances() for model in (self.model, separable)
        )
        return (variances / np.where(padded, separable_variances, 1))[:, self._order :].T

    def estimate_excess_variance(self, deviations: Floats) -> Floats:
        """Return the leave-one-out squared error of ``sensors``, minus the model's variance."""
        z_scores = deviations[:, self.sensors] / self.std
        series, missing = _make_series(z_scores, self._order)
        posterior = Posterior(self.model, missing)
        mean = posterior.compute_mean(series, _LEAVE_ONE_OUT_TOLERANCE)
        errors, variances = posterior.compute_leave_one_out(mean)
        return self.std**2 * estimate_excess_variance(errors, variances, np.isnan(z_scores))

    def export_state(self) -> State:
        state = {"sensors": self.sensors, "std": self.std, "filters": self.model.filters}
        for name in _SPARSE_FIELDS:
            matrix = getattr(self.model, name)
            state |= {f"{name}/{part}": getattr(matrix, part) for part in _CSR_PARTS}
        return state | {"rho": self.model.rho}

    @classmethod
    def import_state(cls, state: State) -> Dynamics:
        shape = (len(state["sensors"]),) * 2
        matrices = {
            name: sparse.csr_array(tuple(state[f"{name}/{part}"] for part in _CSR_PARTS), shape)
            for name in _SPARSE_FIELDS
        }
        model = Autoregression(filters=state["filters"], rho=float(state["rho"]), **matrices)
        return cls(state["sensors"], state["std"], model)

    @property
    def _order(self) -> int:
        return len(self.model.filters[0]) - 1


def fit_dynamics(
    deviations: Floats, precision: Floats, rho: float, adjacency: Floats
) -> Dynamics | None:
    """Fit the non-constant sensors that have enough readings; return None if there are none.

    EM starts from the separable field with the given ``precision`` and ``rho``.
    """
    is_selected = np.count_nonzero(~np.isnan(deviations), axis=0) >= _MIN_READINGS
    is_selected &= np.fmax.reduce(deviations) > np.fmin.reduce(deviations)
    is_selected &= find_unshrunk_sensors(deviations, rho)
    if not is_selected.any():
        return None
    sensors = np.flatnonzero(is_selected)
    std = np.nanstd(deviations[:, sensors], axis=0)
    marginal = sparse.csr_array(_marginalize(precision, is_selected) * np.outer(std, std))
    model = fit_autoregression(
        *_make_series(deviations[:, sensors] / std, ORDER),
        Autoregression.from_separable(marginal, rho, ORDER),
        adjacency[np.ix_(sensors, sensors)],
    )
    return Dynamics(sensors, std, model)


def _marginalize(precision: Floats, is_kept: Bools) -> Floats:
    """Return the precision of the kept nodes' marginal distribution: a Schur complement."""
    removed = precision[~is_kept][:, ~is_kept]
    factor = run_interruptibly(lambda: np.linalg.cholesky(removed), removed.shape)
    whitened = linalg.solve_triangular(factor, precision[~is_kept][:, is_kept], lower=True)
    return np.asarray(precision[is_kept][:, is_kept] - whitened.T @ whitened)


def _make_series(z_scores: Floats, order: int) -> tuple[Floats, Bools]:
    """Transpose ``z_scores``, and return them with 0 for NaN, and the mask of missing entries.

    ``order`` missing time steps are prepended, so that every row follows the autoregression.
    """
    series = np.full((z_scores.shape[1], order + len(z_scores)), np.nan)
    series[:, order:] = z_scores.T
    missing = np.isnan(series)
    return np.where(missing, 0.0, series), missing
