"""Sparse representation-based classification (SRC)."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets

from sparsekit._shared.estimator_input import validate_estimator_input
from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.normalization import normalize_rows, replace_zeros_with_one
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_number, require_memory
from sparsekit.lp._coding.sparse_code import sparse_code
from sparsekit.lp._estimators.robust_coding import RobustCoder
from sparsekit.lp._thresholding import convert_threshold_to_lam
from sparsekit.storage import register_estimator

_BATCH_SIZE = 128


@dataclass(frozen=True)
class Representation:
    """The result of ``SparseRepresentationClassifier.explain`` for N samples, in their units.

    Attributes
    ----------
    labels : array (N,)
        The class with the least residual.
    x : array (N, n_train)
        The coefficients of the normalized training samples.
    reconstruction : array (N, n_features)
        Their weighted sum, ``A x``.
    error : array (N, n_features)
        The sparse error e; zero without an error term.
    residuals : array (N, n_classes)
        The reconstruction error from each class's atoms, relative to the sample's norm.

    Examples
    --------
    >>> model = SparseRepresentationClassifier(q=None).fit([[1, 0], [0, 1]], ["a", "b"])
    >>> model.explain([[0, 5]]).residuals.round(1)
    array([[1., 0.]])
    """

    labels: NDArray[Any]
    x: Floats
    reconstruction: Floats
    error: Floats
    residuals: Floats


@register_estimator
@dataclass(eq=False, repr=False)
class SparseRepresentationClassifier(ClassifierMixin, BaseEstimator):
    """Classify by sparse coding over the training samples and minimum class residual (SRC).

    The normalized training samples are the columns of A, and a sample y is normalized too.

    SRC-p,q minimises ``sum |x|^p + sum |e|^q`` subject to ``A x + e = y``, by ADMM with decreasing
    thresholds, and picks the class k with the least ``sum |y - A_k x_k|^q``.
    SRC-p (``q=None``) has no error term: it runs ``sparse_code``, and picks the least
    ``|y - A_k x_k|``.

    It ignores each sample's scale, so it suits images and spectra, not low-dimensional data.

    Parameters
    ----------
    p : float in [0, 1]
        The exponent for the coefficients.
    q : float in [0, 1], or None
        The exponent for the error. Below 1, the fit is more robust to gross outliers.
    threshold : float in (0, 1)
        For SRC-p: the correlation with the residual at which an atom enters the support.
    max_iter : int
        For SRC-p,q: the number of ADMM iterations. There is no early stopping.
    progress : bool
        Show a progress bar.
    max_memory : float
        The memory limit in bytes, for ``fit`` or one call of ``explain``.

    Attributes
    ----------
    classes_ : array (n_classes,)
        The labels, sorted.
    dictionary_ : array (n_train, n_features)
        The training samples, normalized.
    n_iter_ : int
        Passes that ``fit`` made over the samples: 1. The solver runs at prediction time.

    References
    ----------
    Wright, Yang, Ganesh, Sastry and Ma, IEEE TPAMI 31, 2009; Zuo, Meng, Zhang, Feng and Zhang,
    ICCV 2013. Taught in lesson 04.

    Examples
    --------
    >>> rising, falling = np.arange(1.0, 13), np.arange(12.0, 0, -1)
    >>> model = SparseRepresentationClassifier().fit([rising, falling], ["up", "down"])
    >>> rising[0] = 60  # an outlier, which makes it closer to the falling sample
    >>> model.predict([rising])
    array(['up'], dtype='<U4')
    """

    p: float = 1.0
    q: float | None = 0.5
    _: KW_ONLY
    threshold: float = 0.01
    max_iter: int = 100
    progress: bool = False
    max_memory: float = DEFAULT_MAX_MEMORY

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Store the normalized samples as the dictionary, with their labels.

        Parameters
        ----------
        X : array (N, n_features)
            One sample per row.
        y : array (N,)
            Their labels.

        Returns
        -------
        self
            This model.
        """
        _, q, _, _ = self._validate_parameters()
        samples, labels = validate_estimator_input(self, X, y, reset=True)
        check_classification_targets(labels)
        n_bytes = 8 * (4 * samples.size + 3 * min(samples.shape) ** 2)
        require_memory(n_bytes, self.max_memory, "use fewer samples or features")
        self.classes_, self._atom_classes = np.unique(labels, return_inverse=True)
        self.dictionary_ = _split_direction_and_norm(samples)[0]
        self._coder = None if q is None else RobustCoder(self.dictionary_)
        self.n_iter_ = 1
        return self

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class of each row of X.

        Parameters
        ----------
        X : array (N, n_features)
            One sample per row.

        Returns
        -------
        array (N,)
            The labels.
        """
        return np.concatenate([batch.labels for batch in self._represent_batches(X)])

    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the negative class residuals; for two classes, the first minus the second.

        Parameters
        ----------
        X : array (N, n_features)
            One sample per row.

        Returns
        -------
        array (N, n_classes), or (N,) for two classes
            The scores; a higher score indicates a more probable class.
        """
        residuals = np.vstack([batch.residuals for batch in self._represent_batches(X)])
        return residuals[:, 0] - residuals[:, 1] if len(self.classes_) == 2 else -residuals

    def explain(self, X: ArrayLike) -> Representation:
        """Return the coefficients, sparse error and class residuals used by ``predict``.

        Parameters
        ----------
        X : array (N, n_features)
            One sample per row.

        Returns
        -------
        Representation
            The labels, coefficients, reconstructions, sparse errors and class residuals.
        """
        samples = validate_estimator_input(self, X, reset=False)
        n_bytes = 16 * len(samples) * (len(self.dictionary_) + 2 * samples.shape[1])
        require_memory(n_bytes, self.max_memory, "explain fewer samples at once")
        batches = [vars(batch).values() for batch in self._represent_batches(X)]
        return Representation(*map(np.concatenate, zip(*batches, strict=True)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on scikit-learn's two-feature blobs
        return tags

    def _validate_parameters(self) -> tuple[float, float | None, float, int]:
        return (
            as_number(self.p, "p", 0, 1),
            None if self.q is None else as_number(self.q, "q", 0, 1),
            as_number(self.threshold, "threshold", 0, 1, exclude_low=True, exclude_high=True),
            as_count(self.max_iter, "max_iter", high=10**6),
        )

    def _represent_batches(self, X: ArrayLike) -> Iterator[Representation]:
        samples = validate_estimator_input(self, X, reset=False)
        for start in report_progress(
            range(0, len(samples), _BATCH_SIZE), self.progress, "recognising"
        ):
            yield self._represent_batch(samples[start : start + _BATCH_SIZE])

    def _represent_batch(self, samples: Floats) -> Representation:
        p, q, threshold, n_steps = self._validate_parameters()
        Y, norms = _split_direction_and_norm(samples)
        if q is None:
            lam = convert_threshold_to_lam(threshold, p)
            x = sparse_code(self.dictionary_.T, Y.T, lam, p, tol=1e-9).x.T
            error = np.zeros(Y.shape)
        else:
            coder = self._coder or RobustCoder(self.dictionary_)  # q may be set after fitting
            x, error = coder.encode(Y, p, q, n_steps)
        # Use the error term's exponent, but at least 1/2: near 0 all classes would tie.
        power = 2.0 if q is None else max(q, 0.5)
        class_errors = [
            np.sum(np.abs(Y - x[:, in_class] @ self.dictionary_[in_class]) ** power, axis=1)
            for in_class in self._atom_classes == np.arange(len(self.classes_))[:, None]
        ]
        total = np.sum(np.abs(Y) ** power, axis=1, keepdims=True)
        residuals = (np.column_stack(class_errors) / np.where(total > 0, total, 1)) ** (1 / power)
        x = x * norms
        labels = self.classes_[residuals.argmin(axis=1)]
        return Representation(labels, x, x @ self.dictionary_, error * norms, residuals)

    _private_attributes = ("_atom_classes", "_coder")

    def _export_state(self) -> FlatState:
        coder_state = self._coder.export_state() if self._coder else {}
        return {"atom_classes": self._atom_classes, **add_prefix("robust", coder_state)}

    def _import_state(self, state: FlatState) -> None:
        self._atom_classes = state["atom_classes"]
        coder_state = select_prefix("robust", state)
        self._coder = RobustCoder.from_state(coder_state) if coder_state else None


def _split_direction_and_norm(rows: Floats) -> tuple[Floats, Floats]:
    """Return the rows scaled to unit norm (zero rows unchanged), and their norms as a column."""
    max_magnitudes = np.abs(rows).max(axis=1, keepdims=True)
    # Dividing by the maximum prevents overflow and underflow.
    directions = normalize_rows(rows / replace_zeros_with_one(max_magnitudes))
    return directions, np.vecdot(directions, rows)[:, None]
