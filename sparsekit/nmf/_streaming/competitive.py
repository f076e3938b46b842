"""Online clustering, with one NMF component per cluster."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import cdist

from sparsekit._nmf_core.online_nmf import OnlineNMF
from sparsekit._nmf_core.online_updates import UpdateOptions
from sparsekit._shared.flat_state import FlatState, add_prefix, select_prefix
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_number
from sparsekit.nmf._estimator import BaseOnlineNMF
from sparsekit.nmf._samples import validate_and_get_max
from sparsekit.nmf._streaming.micro_clusters import MicroClusters
from sparsekit.storage import register_estimator

_PUBLISHED_OPTIONS = UpdateOptions(forgetting=0.0, max_active=4, reinitialize_unused=False)
_DEFAULT_MAX_DISTANCE = 0.5
_MIN_MICRO_CLUSTERS = 128
_MIN_SILHOUETTE = 0.1  # about twice the silhouette of Ward clustering on pure noise


@register_estimator
@dataclass(eq=False, repr=False, kw_only=True)
class CompetitiveNMF(BaseOnlineNMF):
    """Online clustering by BIRCH-style micro-clusters and Ward linkage, or by competitive NMF.

    The default runs no NMF update; ``CompetitiveNMF(max_error=...)`` runs the published competitive
    incremental NMF. Both normalize each sample and select the number of clusters.

    By default each call merges a fixed number of micro-clusters by Ward linkage and cuts the tree
    at the best silhouette. The components are the cluster means. Clusters can split and merge, so
    a call may renumber them.

    With ``max_error``, labels never change. A sample joins the cluster whose mean normalized code
    ``h / sum(h)`` is nearest to its own. If that distance or the reconstruction error is too large,
    the sample becomes a new component and cluster.

    Parameters
    ----------
    max_error : float in (0, 1], optional
        The threshold on ``|y - W h| / |y|``. Smaller values give more clusters.
    max_distance : float in (0, 1]
        With ``max_error``, the threshold on the Chebyshev distance between normalized codes.
    max_components : int
        The maximum number of clusters. Once it is reached, samples join the nearest cluster.
    max_memory : float
        Memory limit for the model, in bytes.

    Attributes
    ----------
    labels_ : (m,) array
        The cluster of each row of the last call. Labels are zero-based, in order of creation.
    n_components_ : int
        The number of clusters.
    components_ : (n_components_, n) array
        Rows of unit l2 norm.
    centres_ : (n_components_, n_components_) array
        The centroid of each cluster's normalized codes.
    counts_ : (n_components_,) array
        Each cluster's size.
    silhouette_ : float
        Without ``max_error``: the mean silhouette coefficient. Below 0.1 a warning is issued.
    max_error_ : float or None
        The error threshold in use.
    n_samples_seen_, n_iter_ : int
        The number of samples processed, and the number of passes over each, which is 1.

    References
    ----------
    Bucak and Gunsel, Signal, Image and Video Processing 2013. The default is ours, with the
    clustering features of BIRCH (Zhang, Ramakrishnan and Livny, 1996). Taught in lessons 12, 13.

    Examples
    --------
    >>> CompetitiveNMF().fit_predict([[9, 1, 0], [8, 1, 0], [0, 1, 9], [18, 2, 1]])
    array([0, 0, 1, 0])
    """

    max_error: float | None = None
    max_distance: float = _DEFAULT_MAX_DISTANCE
    max_components: int = 100
    max_memory: float = DEFAULT_MAX_MEMORY

    def fit_predict(self, X: ArrayLike, y: object = None) -> Ints:
        """Reset the model, fit it and return the cluster of each row of X.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples, in the order of their arrival.
        y : None
            Ignored.

        Returns
        -------
        (m,) array
            ``labels_``.
        """
        return self.fit(X).labels_

    def predict(self, X: ArrayLike) -> Ints:
        """Return the nearest cluster of each row, without updating the model.

        Parameters
        ----------
        X : (m, n) array or SciPy sparse matrix
            Non-negative samples.

        Returns
        -------
        (m,) array
            The clusters.
        """
        return self._assign_clusters(self.transform(X))

    def _assign_clusters(self, codes: Floats) -> Ints:
        # A zero code cannot be normalized, so substitute the code of a constant sample.
        codes[~codes.any(axis=1)] = self._encode_samples(np.ones((1, self.n_features_in_)))
        return np.asarray(self._compute_distances(codes).argmin(axis=1))

    def _fit_samples(self, X: ArrayLike, *, reset: bool) -> Self:
        if self.max_error is not None:
            as_number(self.max_error, "max_error", 0, 1, exclude_low=True)
        as_number(self.max_distance, "max_distance", 0, 1, exclude_low=True)
        max_components = as_count(self.max_components, "max_components")
        Y = self._validate_input(X, reset=reset)
        unit_rows = _iterate_unit_rows(Y)
        self._check_memory(max_components, "lower max_components")
        if reset:
            self.n_iter_ = 1
            self.centres_ = np.zeros((0, 0))
            self.counts_ = np.zeros(0, np.int64)
            self.max_error_ = self.max_error
            if self.max_error:
                self._online_model = OnlineNMF(Y.shape[1], rank=0, scale=1.0)
            else:
                self._online_model = MicroClusters(
                    Y.shape[1], max(2 * max_components, _MIN_MICRO_CLUSTERS)
                )
        if self.max_error_:
            self.max_error_ = self.max_error or self.max_error_
            self.labels_ = np.array([self._assign_and_update(y) for y in unit_rows])
        elif self.max_error:
            raise ValueError(
                f"max_error changed from None to {self.max_error} between calls to partial_fit; "
                "call fit to reset the model"
            )
        else:
            self._update_micro_clusters(unit_rows)
            self.labels_ = self._assign_clusters(self._encode_samples(Y))
        self.n_components_ = len(self.counts_)
        self.n_samples_seen_ = int(self.counts_.sum())
        return self

    def _update_micro_clusters(self, unit_rows: Iterator[Floats]) -> None:
        if self.max_distance != _DEFAULT_MAX_DISTANCE:
            warnings.warn("max_distance has no effect without max_error", stacklevel=4)
        for y in unit_rows:
            self._online_model.add_sample(y)
        self.counts_, self.silhouette_ = self._online_model.recluster(self.max_components)
        self.centres_ = np.eye(len(self.counts_))
        if self.silhouette_ < _MIN_SILHOUETTE and self.counts_.sum() > _MIN_MICRO_CLUSTERS // 2:
            hint = 'for word counts, use NMF(beta_loss="kullback-leibler")'
            warnings.warn(f"the rows of X form no clear clusters; {hint}", stacklevel=4)

    def _assign_and_update(self, y: Floats) -> int:
        """Assign y to the nearest cluster or a new one, update the NMF, and return the label."""
        label = n_clusters = len(self.counts_)
        if n_clusters:
            code, error = self._online_model.encode_sample(y)
            distances = self._compute_distances(code[None])[0]
            is_match = error <= self.max_error_ and distances.min() <= self.max_distance
            if is_match or n_clusters >= self.max_components:
                label = int(distances.argmin())
        if label == n_clusters:
            self._online_model.append_component(y)
            self.centres_ = np.pad(self.centres_, (0, 1))
            self.counts_ = np.pad(self.counts_, (0, 1))
        code = self._online_model.partial_fit(y[None], _PUBLISHED_OPTIONS)[0][0]
        self.counts_[label] += 1
        self.centres_[label] += (_normalize_codes(code) - self.centres_[label]) / self.counts_[
            label
        ]
        return label

    def _compute_distances(self, codes: Floats) -> Floats:
        return np.asarray(cdist(_normalize_codes(codes), self.centres_, "chebyshev"))

    def _export_state(self) -> FlatState:
        prefix = "stream" if isinstance(self._online_model, OnlineNMF) else "micro_clusters"
        return add_prefix(prefix, self._online_model.export_state())

    def _import_state(self, state: FlatState) -> None:
        if stream_state := select_prefix("stream", state):
            self._online_model = OnlineNMF.from_state(stream_state)
        else:
            self._online_model = MicroClusters.from_state(select_prefix("micro_clusters", state))


def _normalize_codes(codes: Floats) -> Floats:
    return np.asarray(codes / (codes.sum(axis=-1, keepdims=True) + np.finfo(float).tiny))


def _iterate_unit_rows(Y: Any) -> Iterator[Floats]:
    """Validate Y, then iterate over its unit-norm rows. A zero row is replaced by a constant."""
    validate_and_get_max(Y)

    def normalize_row(row: Any) -> Floats:
        y = (row.toarray() if sparse.issparse(row) else row).astype(np.float64).ravel()
        y = y / y.max() if y.any() else np.ones_like(y)
        return np.asarray(y / np.sqrt(y @ y))  # non-zero; normalize_rows costs more per call

    return (normalize_row(Y[t : t + 1]) for t in range(Y.shape[0]))
