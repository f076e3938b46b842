"""Sparse coding as a scikit-learn regressor."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import cache
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.model_selection import GroupKFold, KFold, check_cv
from sklearn.utils import Tags

from sparsekit._shared.estimator_input import validate_estimator_input
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_floats,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.lp._complex import Matrix
from sparsekit.lp._linear_model import selection
from sparsekit.lp._linear_model.cross_validation import (
    THRESHOLD_FLOOR,
    Split,
    cross_validate_paths,
)
from sparsekit.lp._linear_model.design import Design
from sparsekit.lp._linear_model.fitting import fit_least_squares, fit_target
from sparsekit.lp._thresholding import convert_threshold_to_lam
from sparsekit.storage import register_estimator

_DEFAULT_EXPONENT = 0.5
_STEPS_PER_DECADE = 16  # of the threshold
_SPARSE_FORMATS = ("csr", "csc")


@register_estimator
@dataclass(eq=False, repr=False)
class LpRegression(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """Sparse linear regression: ``|X w + b - y|^2 / 2 + sum lam |w|^p``.

    By default both ``lam`` and ``p`` are chosen by cross-validation.

    Parameters
    ----------
    lam : float, array (n_features,), "cv", "auto" or None
        The regularization parameter. A number, or one per feature, applies to the unscaled
        features; at p = 1 this is ``Lasso(alpha=lam / n_samples)``, and 0 leaves a feature
        unpenalized. The other values normalize the features, so the fit is invariant to their
        units. None averages over the values with a low cross-validated error, which is more stable
        than "cv", the minimum. "auto" keeps fewer features: it uses about the universal threshold
        ``sigma sqrt(2 ln(2 n_features))``, with sigma from least squares. With at most two samples
        per feature, sigma comes from the cross-validated error instead if that is lower.
    p : float in [0, 1], or None
        The exponent of the penalty. None chooses between 1 and 1/2 by cross-validation if ``lam``
        is None too and ``method`` is "auto" or "cd", and is otherwise 1/2.
    penalty_factor : array (n_features,), optional
        A multiplier of ``lam`` for each feature. A feature with 0 is unpenalized.
    cv : int, splitter or iterable of (train, test)
        The folds, as in scikit-learn.
    fit_intercept : bool
        Whether to fit b.
    method, max_iter, tol, max_memory
        As in ``sparse_code``, for the final fit.

    Attributes
    ----------
    coef_ : array (n_features,), or (n_targets, n_features)
        The coefficients w.
    intercept_ : float, or array (n_targets,)
        The intercept b.
    lam_ : float, or array shaped like ``coef_``
        The regularization parameter for the unscaled features: ``lam=lam_, p=p_`` gives the same
        model. If it was chosen, it has one entry per feature, because their norms differ.
    p_ : float
        The exponent, which all targets share.
    cv_paths_ : list of (lams, errors)
        For each target that was cross-validated: the lams tried at ``p_``, for normalized
        features, and the mean squared error of each fold, (n_lams, n_folds).
    n_iter_ : int
        Iterations of the final fit.

    References
    ----------
    Taught in lesson 02.

    Examples
    --------
    >>> X = np.random.default_rng(0).standard_normal((30, 6))
    >>> model = LpRegression().fit(X, 3 * X[:, 1] + 10)
    >>> model.coef_.round(2), round(model.intercept_, 2)
    (array([0., 3., 0., 0., 0., 0.]), 10.0)
    """

    lam: ArrayLike | str | None = None
    p: float | None = None
    _: KW_ONLY
    penalty_factor: ArrayLike | None = None
    cv: Any = 10
    fit_intercept: bool = True
    method: str = "auto"
    max_iter: int = 10_000
    tol: float = 1e-7
    max_memory: float = DEFAULT_MAX_MEMORY

    def fit(
        self,
        X: Matrix,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Learn the coefficients.

        Parameters
        ----------
        X : array or SciPy sparse matrix (N, n_features)
            One sample per row.
        y : array (N,) or (N, n_targets)
            The targets.
        sample_weight : array (N,), optional
            Multipliers of the squared errors. An integer weight acts like that many copies.
        groups : array (N,), optional
            The group of each sample, for ``cv``. If that is a number, no fold splits a group.

        Returns
        -------
        self
            This model.
        """
        features, targets = validate_estimator_input(
            self, X, y, reset=True, y_numeric=True, multi_output=True, accept_sparse=_SPARSE_FORMATS
        )
        m, n = features.shape
        fit_intercept = as_option(self.fit_intercept, "fit_intercept", [True, False])
        factors = _as_weights(self.penalty_factor, "penalty_factor", n)
        weights = _as_weights(sample_weight, "sample_weight", m)
        if not weights.any():
            raise ValueError("sample_weight must have a non-zero entry; got all weights zero")
        if groups is not None and np.shape(groups) != (m,):
            raise ValueError(f"groups must have shape ({m},); got shape={np.shape(groups)}")
        design = Design(features, weights, fit_intercept)
        columns, target_means = design.centre(as_floats(targets, "y").reshape(m, -1))
        signals = np.ascontiguousarray(columns.T)
        shape = (len(signals), n)
        p = _DEFAULT_EXPONENT if self.p is None else as_number(self.p, "p", 0, 1)
        self.cv_paths_: list[tuple[Floats, Floats]] = []
        is_selected = self.lam is None or isinstance(self.lam, str)
        if is_selected:
            get_splits = cache(lambda: self._make_splits(design, features, targets, groups))
            if self.lam is None:
                selected, p = self._select_by_averaging(design, signals, p, factors, get_splits)
            else:
                selected = [self._select_lam(design, y, p, factors, get_splits) for y in signals]
            lams = np.outer(selected, design.column_norms**p).reshape(*targets.shape[1:], -1)
        elif np.shape(self.lam) in ((), shape[1:], shape):  # type: ignore[arg-type]
            lams = as_floats(self.lam, "lam", non_negative=True)  # type: ignore[arg-type]
        else:
            raise ValueError(
                f"lam must be a number or have one entry per feature ({n}); "
                f"got shape={np.shape(self.lam)}"  # type: ignore[arg-type]
            )
        options = {key: vars(self)[key] for key in ("method", "max_iter", "tol", "max_memory")}
        fits = [
            fit_target(design, signal, target_lams * factors, p, options)
            for signal, target_lams in zip(signals, np.broadcast_to(lams, shape), strict=True)
        ]
        self.coef_ = np.reshape([w for w, _ in fits], (*targets.shape[1:], -1))
        intercept = target_means - self.coef_ @ design.means
        self.intercept_ = intercept.item() if targets.ndim == 1 else intercept
        self.lam_ = lams.copy() if lams.ndim else lams.item()
        self.p_ = p
        self.n_iter_ = max(n_iter for _, n_iter in fits)
        return self

    def predict(self, X: Matrix) -> Floats:
        """Predict ``X w + b``.

        Parameters
        ----------
        X : array or SciPy sparse matrix (N, n_features)
            One sample per row.

        Returns
        -------
        array (N,) or (N, n_targets)
            The predictions.
        """
        features = validate_estimator_input(self, X, reset=False, accept_sparse=_SPARSE_FORMATS)
        return np.asarray(features @ self.coef_.T + self.intercept_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _make_splits(
        self, design: Design, X: Matrix, y: Floats, groups: ArrayLike | None
    ) -> list[Split]:
        """Return the splits with positive train and test weights. ``cv`` is iterated only once."""
        rows = np.flatnonzero(design.sample_weight)
        if rows.size < 2:
            return []
        if isinstance(self.cv, Integral):
            n_folds = as_count(self.cv, "cv", 2)
            if groups is None:
                pairs = KFold(min(n_folds, rows.size)).split(rows)
            else:
                labels = np.asarray(groups)[rows]
                n_groups = as_count(np.unique(labels).size, "the number of groups", 2)
                pairs = GroupKFold(min(n_folds, n_groups)).split(rows, groups=labels)
        else:
            rows = np.arange(len(y))
            pairs = check_cv(self.cv).split(X, y, groups)
        splits = [(rows[train], rows[test]) for train, test in pairs]
        splits = [pair for pair in splits if all(design.sample_weight[part].any() for part in pair)]
        if not splits:
            raise ValueError(
                "cv must give a split with a positive sample_weight on both sides; got none. "
                "A generator is exhausted after one fit"
            )
        m, n = design.shape
        # Each fold has a copy of a sparse matrix, or a Gram matrix and its factor.
        fold_bytes = 20 * design.matrix.nnz if design.is_sparse else 16 * min(m, n) ** 2
        hint = "use fewer folds in cv, or give lam"
        require_memory(len(splits) * fold_bytes, self.max_memory, hint)
        return splits

    def _select_by_averaging(
        self,
        design: Design,
        signals: Floats,
        p: float,
        factors: Floats,
        get_splits: Callable[[], list[Split]],
    ) -> tuple[list[float], float]:
        """Return each target's lam for normalized columns, and the exponent."""
        is_p_selected = self.p is None and self.method in ("auto", "cd")
        exponents = selection.EXPONENTS if is_p_selected else (p,)
        all_paths = [
            cross_validate_paths(
                design, y, exponents, factors, get_splits(), selection.STEPS_PER_DECADE
            )
            for y in signals
        ]
        validated = [paths for paths in all_paths if paths]
        if is_p_selected:
            ratios = [selection.compare_exponents(paths, design.n_samples) for paths in validated]
            p = exponents[-1] if sum(ratios) < 0 else exponents[0]
        index = exponents.index(p)
        self.cv_paths_ = [(paths[index].lams, paths[index].errors) for paths in validated]
        return [
            selection.average_path(paths[index], p, design.n_samples)[0] if paths else 0.0
            for paths in all_paths
        ], p

    def _select_lam(
        self,
        design: Design,
        y: Floats,
        p: float,
        factors: Floats,
        get_splits: Callable[[], list[Split]],
    ) -> float:
        """Return the regularization parameter of "auto" or "cv", for normalized columns."""
        is_auto = as_option(self.lam, "lam", ["auto", "cv", None]) == "auto"
        m, n = design.n_samples, design.shape[1]
        thresholds = []
        if is_auto and (least_squares := fit_least_squares(design, y)) is not None:
            residual = y - design.multiply(least_squares)
            thresholds.append(selection.estimate_noise_threshold(residual, m, n))
        if not thresholds or m <= 2 * n:
            paths = cross_validate_paths(design, y, [p], factors, get_splits(), _STEPS_PER_DECADE)
            if not paths:
                return 0.0
            lams, errors = paths[0]
            self.cv_paths_.append((lams, errors))
            best_index = errors.mean(axis=1).argmin()
            if not is_auto:
                return float(lams[best_index])
            # The median is robust to folds that miss the true support.
            variance = np.median(errors[best_index]) * design.sample_weight.sum() / m
            thresholds.append(selection.compute_universal_threshold(n) * variance**0.5)
        min_threshold = THRESHOLD_FLOOR * float(y @ y) ** 0.5
        return convert_threshold_to_lam(max(min(thresholds), min_threshold), p)


def _as_weights(values: ArrayLike | None, name: str, size: int) -> Floats:
    """Return ``size`` non-negative weights; ones for None."""
    if values is None:
        return np.ones(size)
    weights = as_floats(values, name, non_negative=True)
    if weights.shape not in ((), (size,)):
        raise ValueError(f"{name} must have shape ({size},); got shape={weights.shape}")
    return weights * np.ones(size)
