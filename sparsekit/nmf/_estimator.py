"""Base classes of the NMF estimators: input validation, transform and inverse transform."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparsekit._shared.estimator_input import validate_estimator_input
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_floats, as_numeric, require_memory
from sparsekit.nmf._batch.divergence import encode_counts
from sparsekit.nmf._options import Loss, is_kl_loss
from sparsekit.nmf._samples import as_samples, as_sparseness, encode_samples


class BaseNMF(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Base of the estimators that hold ``components_``."""

    sparseness = 0.0
    beta_loss: Loss = "frobenius"

    def transform(self, X: ArrayLike) -> Floats:
        """Compute the optimal non-negative code of each row, with the components fixed.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples.

        Returns
        -------
        (m, rank) array
            The codes.
        """
        check_is_fitted(self)
        return self._encode_samples(self._validate_input(X, reset=False))

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Reconstruct samples from their codes.

        Parameters
        ----------
        X : (m, rank) array
            The codes.

        Returns
        -------
        (m, n) array
            ``X @ components_``.
        """
        check_is_fitted(self)
        codes = as_floats(X, "X", ndim=2)
        components = self.components_
        if codes.shape[1] != len(components):
            raise ValueError(f"X must have {len(components)} columns; got {codes.shape[1]}")
        return np.asarray(codes @ components)

    def _encode_samples(self, Y: Any) -> Floats:
        samples = as_samples(Y, allow_nan=self.__sklearn_tags__().input_tags.allow_nan)
        if is_kl_loss(self.beta_loss):
            return encode_counts(samples, self.components_)
        return encode_samples(samples, self.components_, as_sparseness(self.sparseness))

    def _validate_input(self, X: Any, *, reset: bool) -> Any:
        """Return X as a 2-D array or CSR matrix. The dtype is kept and values are not checked."""
        is_numeric_matrix = (
            type(X) in (np.ndarray, sparse.csr_array, sparse.csr_matrix)
            and X.ndim == 2
            and X.shape[0]
            and X.dtype.kind in "uif"
        )
        has_feature_names = hasattr(self, "feature_names_in_")
        if (
            is_numeric_matrix
            and not reset
            and not has_feature_names
            and X.shape[1] == self.n_features_in_
        ):
            return X  # scikit-learn's validation takes as long as the update for one frame
        Y = validate_estimator_input(
            self, X, reset=reset, dtype="numeric", accept_sparse="csr", ensure_all_finite=False
        )
        return Y if sparse.issparse(Y) else as_numeric(Y, "X")

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_is_fitted__(self) -> bool:
        return "n_iter_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.input_tags.sparse = True
        return tags


class BaseOnlineNMF(BaseNMF):
    """Base of the estimators that update after each sample."""

    _online_model: Any
    _private_attributes = ("_online_model",)

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Reset the model, and fit the rows of X in order.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples, in the order of their arrival.
        y : None
            Ignored.

        Returns
        -------
        self
            This model.
        """
        return self._fit_samples(X, reset=True)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Update the model with the rows of X in order. Invalid input leaves it unchanged.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples, in the order of their arrival.
        y : None
            Ignored.

        Returns
        -------
        self
            This model.
        """
        return self._fit_samples(X, reset=not self.__sklearn_is_fitted__())

    @property
    def components_(self) -> Floats:
        check_is_fitted(self)
        return np.asarray(self._online_model.compute_components())

    def _fit_samples(self, X: ArrayLike, *, reset: bool) -> Self:
        raise NotImplementedError

    def _check_memory(self, rank: int, hint: str) -> None:
        require_memory(16 * rank * (self.n_features_in_ + 2 * rank), self.max_memory, hint)
