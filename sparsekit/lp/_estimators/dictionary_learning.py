"""Online dictionary learning with the lp penalty."""

import math
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from sparsekit._shared.estimator_input import validate_estimator_input
from sparsekit._shared.flat_state import FlatState
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import as_count, as_floats, as_generator, as_number
from sparsekit.lp._estimators.encoding import encode_samples
from sparsekit.lp._thresholding import compute_penalty, convert_threshold_to_lam, gst_threshold
from sparsekit.storage import register_estimator

# Sample i of n has weight (i / n)^FORGETTING_EXPONENT in the sufficient statistics.
# tools/fit_dictionary_learning.py fits the exponent.
FORGETTING_EXPONENT = 4.0
_RELATIVE_THRESHOLD = 0.15  # of the RMS sample norm: Mairal's 1.2 / sqrt(m) for 8 x 8 patches
_TRAINING_TOL = 1e-3  # of the coefficients; far below the sampling noise of a mini-batch
_TRANSFORM_TOL = 1e-7
_MIN_RELATIVE_ENERGY = 1e-3  # relative to the median coefficient energy; lower atoms are replaced


@jit_compile
def _update_atoms(atoms: Floats, S_xx: Floats, S_xy: Floats) -> None:
    """Minimise the squared error over each unit-norm row of ``atoms`` in turn, in place."""
    direction = np.empty(atoms.shape[1])
    for j in range(len(atoms)):
        for feature in range(direction.size):
            direction[feature] = S_xy[j, feature]
        for other in range(len(atoms)):
            weight = S_xx[j, other]
            if other != j and weight != 0.0:
                for feature in range(direction.size):
                    direction[feature] -= weight * atoms[other, feature]
        squared_norm = 0.0
        for value in direction:
            squared_norm += (value / S_xx[j, j]) ** 2
        if squared_norm > 0.0:  # NaN for an unused atom
            for feature in range(direction.size):
                atoms[j, feature] = direction[feature] / S_xx[j, j] / math.sqrt(squared_norm)


@register_estimator
class DictionaryLearning(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn unit-norm atoms of which each sample is a sparse combination.

    It minimises the mean over the samples y of ``|A x - y|^2 / 2 + lam sum |x|^p``, over the
    dictionary ``A = components_.T`` and each sample's coefficients x. Each iteration computes
    a mini-batch's coefficients, and updates the atoms from running sums, so the memory does
    not grow with the number of samples. There is no intercept: subtract each patch's mean first.

    Parameters
    ----------
    n_components : int, optional
        The number of atoms. The default is twice the number of features.
    lam : float above 0, or "auto"
        The regularization parameter of each sample, as in ``sparse_code``; at p = 1 it is the
        ``alpha`` of scikit-learn's ``DictionaryLearning``. "auto" sets the threshold to 0.15 times
        the RMS norm of the samples, in ``fit`` or in the first ``partial_fit``.
    p : float in [0, 1]
        The exponent of the penalty. A smaller p shrinks large coefficients less, but near 0 the
        atoms need more iterations.
    batch_size : int
        The number of samples in each iteration.
    max_iter : int
        The maximum number of mini-batches in ``fit``.
    tol : float
        ``fit`` stops when the RMS distance that the atoms move in one epoch is below this.
    progress : bool
        Show a progress bar in ``fit``.
    random_state : int or Generator, optional
        The seed of the initial atoms, which are samples, and of the order of the samples.

    Attributes
    ----------
    components_ : array (n_components, n_features)
        The atoms, in rows.
    lam_ : float
        The regularization parameter in use.
    n_iter_, n_samples_seen_ : int
        The mini-batches and the samples processed, with repetitions.

    References
    ----------
    Mairal, Bach, Ponce and Sapiro, JMLR 11, 2010. Taught in lesson 04b.

    Examples
    --------
    >>> X = [[3, 4], [-6, -8], [5, 0], [-2, 0]]
    >>> model = DictionaryLearning(2, lam=0.1, p=0, random_state=0).fit(X)
    >>> sorted(np.abs(model.components_).round(2).tolist())
    [[0.6, 0.8], [1.0, 0.0]]
    >>> model.inverse_transform(model.transform([[9, 12]])).round(2)
    array([[ 9., 12.]])
    """

    _private_attributes = ("_S_xx", "_S_xy")
    components_: Floats
    _S_xx: Floats
    _S_xy: Floats

    def __init__(
        self,
        n_components: int | None = None,
        *,
        lam: float | str = "auto",
        p: float = 1.0,
        batch_size: int = 256,
        max_iter: int = 300,
        tol: float = 1e-4,
        progress: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.n_components = n_components
        self.lam = lam
        self.p = p
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.tol = tol
        self.progress = progress
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Learn the atoms from the rows of ``X``.

        Parameters
        ----------
        X : array (n_samples, n_features)
            The samples.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted model.
        """
        self._check_parameters()
        samples = self._validate_samples(X, reset=True)
        rng = as_generator(self.random_state)
        self._initialize(samples, rng)
        max_squared_change = self.tol**2 * len(self.components_)
        batches: list[Any] = []
        for _ in report_progress(range(self.max_iter), self.progress, "DictionaryLearning"):
            if not batches:
                batches = self._split_batches(len(samples), rng)
                previous_epoch_atoms = self.components_
            self._learn_batch(samples[batches.pop()])
            if (
                not batches
                and np.sum((self.components_ - previous_epoch_atoms) ** 2) <= max_squared_change
            ):
                break
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Update the atoms with one pass over the rows of ``X``.

        Parameters
        ----------
        X : array (n_samples, n_features)
            The samples.
        y : None
            Ignored.

        Returns
        -------
        self
            The updated model.
        """
        self._check_parameters()
        is_fitted = hasattr(self, "components_")
        if is_fitted and self.n_components not in (None, len(self.components_)):
            raise ValueError(
                f"n_components changed from {len(self.components_)} to {self.n_components} "
                "between calls to partial_fit; call fit to reset the model"
            )
        samples = self._validate_samples(X, reset=not is_fitted)
        rng = as_generator(self.random_state)
        if not is_fitted or not self._S_xx.any():
            self._initialize(samples, rng)
        elif not isinstance(self.lam, str):
            self.lam_ = float(self.lam)
        for indices in self._split_batches(len(samples), rng):
            self._learn_batch(samples[indices])
        return self

    def transform(self, X: ArrayLike) -> Floats:
        """Compute the sparse coefficients of the rows of ``X``.

        Parameters
        ----------
        X : array (n_samples, n_features)
            The samples.

        Returns
        -------
        array (n_samples, n_components)
            The coefficients.
        """
        samples = self._validate_samples(X, reset=False)
        return self._encode(samples, _TRANSFORM_TOL)

    def inverse_transform(self, X: ArrayLike) -> Floats:
        """Combine the atoms with the coefficients ``X``.

        Parameters
        ----------
        X : array (n_samples, n_components)
            The coefficients.

        Returns
        -------
        array (n_samples, n_features)
            The approximated samples.
        """
        check_is_fitted(self)
        coefficients = as_floats(X, "X", ndim=2)
        if coefficients.shape[1] != len(self.components_):
            raise ValueError(
                f"X must have one column for each of the {len(self.components_)} atoms; "
                f"got shape={coefficients.shape}"
            )
        return coefficients @ self.components_

    def score(self, X: ArrayLike, y: Any = None) -> float:
        """Evaluate the dictionary on the rows of ``X``.

        Parameters
        ----------
        X : array (n_samples, n_features)
            The samples.
        y : None
            Ignored.

        Returns
        -------
        float
            The negative mean objective. Compare it only at equal ``lam`` and ``p``.
        """
        samples = self._validate_samples(X, reset=False)
        coefficients = self._encode(samples, _TRANSFORM_TOL)
        squared_error = float(np.sum((samples - coefficients @ self.components_) ** 2))
        penalty = compute_penalty(coefficients.ravel(), float(self.p))
        return -(squared_error / 2 + self.lam_ * penalty) / len(samples)

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _check_parameters(self) -> None:
        if self.n_components is not None:
            as_count(self.n_components, "n_components")
        if not (isinstance(self.lam, str) and self.lam == "auto"):
            as_number(self.lam, 'lam, unless "auto",', 0, exclude_low=True)
        as_number(self.p, "p", 0, 1)
        as_count(self.batch_size, "batch_size")
        as_count(self.max_iter, "max_iter")
        as_number(self.tol, "tol", 0)

    def _validate_samples(self, X: ArrayLike, reset: bool) -> Floats:
        return np.asarray(validate_estimator_input(self, X, reset=reset))

    def _encode(self, samples: Floats, tol: float) -> Floats:
        atoms = np.ascontiguousarray(self.components_)
        return encode_samples(atoms, samples, self.lam_, float(self.p), tol)

    def _split_batches(self, sample_count: int, rng: np.random.Generator) -> list[Any]:
        return np.array_split(
            rng.permutation(sample_count), math.ceil(sample_count / self.batch_size)
        )

    def _initialize(self, samples: Floats, rng: np.random.Generator) -> None:
        feature_count = samples.shape[1]
        atom_count = self.n_components or 2 * feature_count
        norms = np.sqrt(np.vecdot(samples, samples))
        if isinstance(self.lam, str):
            rms_norm = math.sqrt(np.mean(norms**2)) or 1.0
            self.lam_ = convert_threshold_to_lam(_RELATIVE_THRESHOLD * rms_norm, self.p)
        else:
            self.lam_ = float(self.lam)
        # A sample below the threshold has no non-zero coefficient, so it is a poor atom.
        indices = rng.permutation(np.flatnonzero(norms > gst_threshold(self.lam_, self.p)))[
            :atom_count
        ]
        # The noise separates duplicates, and fills the atoms for which there is no sample.
        atoms = rng.normal(0, 0.01 / math.sqrt(feature_count), (atom_count, feature_count))
        atoms[: len(indices)] += samples[indices] / norms[indices, None]
        self.components_ = atoms / np.linalg.norm(atoms, axis=1, keepdims=True)
        self._S_xx = np.zeros((atom_count, atom_count))
        self._S_xy = np.zeros((atom_count, feature_count))
        self.n_iter_ = 0
        self.n_samples_seen_ = 0

    def _learn_batch(self, Y: Floats) -> None:
        atoms = self.components_.copy()  # the caller may hold the previous array
        X = self._encode(Y, _TRAINING_TOL)
        decay = (self.n_samples_seen_ / (self.n_samples_seen_ + len(Y))) ** FORGETTING_EXPONENT
        self._S_xx = decay * self._S_xx + X.T @ X
        self._S_xy = decay * self._S_xy + X.T @ Y
        self.n_iter_ += 1
        self.n_samples_seen_ += len(Y)
        _update_atoms(atoms, self._S_xx, self._S_xy)
        self._replace_unused_atoms(atoms, X, Y)
        self.components_ = atoms

    def _replace_unused_atoms(self, atoms: Floats, X: Floats, Y: Floats) -> None:
        """Set unused atoms to the directions of the largest residuals, in place."""
        coefficient_energy = self._S_xx.diagonal()
        unused = np.flatnonzero(
            coefficient_energy <= _MIN_RELATIVE_ENERGY * np.median(coefficient_energy)
        )
        if unused.size == 0:
            return
        residuals = Y - X @ atoms
        norms = np.linalg.norm(residuals, axis=1)
        n_replaced = min(unused.size, np.count_nonzero(norms > gst_threshold(self.lam_, self.p)))
        sample_indices = np.argsort(-norms)[:n_replaced]
        replaced = unused[:n_replaced]
        atoms[replaced] = residuals[sample_indices] / norms[sample_indices, None]
        self._S_xx[replaced] = 0
        self._S_xx[:, replaced] = 0
        self._S_xy[replaced] = 0

    def _export_state(self) -> FlatState:
        return {"S_xx": self._S_xx, "S_xy": self._S_xy}

    def _import_state(self, state: FlatState) -> None:
        self._S_xx = state["S_xx"]
        self._S_xy = state["S_xy"]
