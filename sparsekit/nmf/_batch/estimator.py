"""Batch NMF as a scikit-learn estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY
from sparsekit.nmf._batch.divergence import encode_counts
from sparsekit.nmf._batch.factorize import Method, factorize
from sparsekit.nmf._batch.initialization import Initialization
from sparsekit.nmf._estimator import BaseNMF
from sparsekit.nmf._options import Loss, is_kl_loss
from sparsekit.nmf._samples import as_samples, encode_samples
from sparsekit.storage import register_estimator


@register_estimator
@dataclass(eq=False, repr=False)
class NMF(BaseNMF):
    """Batch non-negative matrix factorization, by default with extrapolated HALS.

    ``X ≈ transform(X) @ components_``. X, (m, n), may be a SciPy sparse matrix. NaN is a missing
    entry, and ``inverse_transform(transform(X))`` imputes it.

    Parameters
    ----------
    n_components : int
        The rank.
    beta_loss : "frobenius" or "kullback-leibler"
        Squared error, or the Kullback-Leibler (KL) divergence for count data.
    method, init, sparseness, max_iter, tol, random_state, progress, max_memory
        As in ``factorize``.

    Attributes
    ----------
    components_ : (n_components, n) array
        Rows of unit l2 norm (of sum 1 under KL), so the codes carry the scale of the data.
    reconstruction_err_ : float
        The Frobenius norm of the residual, or ``sqrt(2 KL)``, as in scikit-learn.
    history_, n_iter_, converged_
        As in ``Factorization``.

    Examples
    --------
    >>> model = NMF(1)
    >>> model.fit_transform([[3, 4], [6, 8]]).round(3)
    array([[ 5.],
           [10.]])
    >>> model.components_.round(3)
    array([[0.6, 0.8]])
    """

    n_components: int = 2
    _: KW_ONLY
    beta_loss: Loss = "frobenius"
    method: Method = "auto"
    init: Initialization = "svd"
    sparseness: float = 0.0
    max_iter: int = 2000
    tol: float = 3e-5
    random_state: Seed = 0
    progress: bool = False
    max_memory: float = DEFAULT_MAX_MEMORY

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Fit the components.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples, with NaN for missing entries.
        y : None
            Ignored.

        Returns
        -------
        NMF
            This model.
        """
        self.fit_transform(X)
        return self

    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        """Fit the components, and return the same codes as ``transform``.

        Parameters
        ----------
        X, y
            As in ``fit``.

        Returns
        -------
        (m, n_components) array
            The codes.
        """
        samples = as_samples(self._validate_input(X, reset=True))
        result = factorize(samples, **self.get_params())
        self.components_ = result.components
        self.history_ = result.history
        self.n_iter_ = result.n_iter
        self.converged_ = result.converged
        if is_kl_loss(self.beta_loss):
            divergence = result.history[-1] * samples.values.sum() * samples.scale
            self.reconstruction_err_ = float(2 * divergence) ** 0.5
            return encode_counts(samples, self.components_)
        projections = samples.project_onto(self.components_)
        codes = encode_samples(samples, self.components_, self.sparseness, projections)
        # At the optimum h'(W'y) = |Wh|^2 + lam sum(h), which gives the error without forming Wh.
        H = codes.T / samples.scale
        norms = samples.norms
        explained = np.vdot(H, projections + self.sparseness * norms)
        self.reconstruction_err_ = max(float(norms @ norms - explained), 0.0) ** 0.5 * samples.scale
        return codes

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
