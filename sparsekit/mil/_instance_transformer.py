"""A scikit-learn transformer applied to the instances of bags."""

from collections.abc import Iterable
from itertools import chain, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.utils.validation import check_is_fitted

from sparsekit._shared.types import Ints
from sparsekit.mil._bags import compute_starts, get_column_names, require_bag_list
from sparsekit.storage import register_estimator


@register_estimator
class InstanceTransformer(TransformerMixin, BaseEstimator):
    """Apply a scikit-learn transformer to the instances of all bags, as a ``Pipeline`` step.

    The bags are concatenated, transformed, and split again. A bag is an array, a sparse matrix, a
    data frame, or a list of any input type of the transformer, such as strings.

    Parameters
    ----------
    transformer : scikit-learn transformer
        It is cloned before fitting. If it is supervised, each instance has its bag's label.

    Attributes
    ----------
    transformer_ : scikit-learn transformer
        The fitted clone.

    Examples
    --------
    >>> from sklearn.feature_extraction.text import TfidfVectorizer
    >>> from sklearn.pipeline import make_pipeline
    >>> from sparsekit.mil import MILBoost
    >>> threads = [["hello", "cheap pills"], ["hello", "lunch today"], ["pills"], ["cheap lunch"]]
    >>> model = make_pipeline(InstanceTransformer(TfidfVectorizer()), MILBoost())
    >>> model.fit(threads, [1, 0, 1, 0]).predict([["lunch", "buy pills"], ["hello"]])
    array([1, 0])
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def fit(self, X: Iterable[Any], y: ArrayLike | None = None) -> Self:
        """Fit the transformer to the instances of all bags.

        Parameters
        ----------
        X : list of bags
            Each has one row or item per instance.
        y : (n_bags,) array, optional
            One label per bag.

        Returns
        -------
        self
            The fitted estimator.
        """
        instances, offsets = _concatenate_bags(X)
        self.transformer_ = self._clone_transformer().fit(instances, _repeat_labels(y, offsets))
        return self

    def fit_transform(self, X: Iterable[Any], y: ArrayLike | None = None) -> list[Any]:
        """Call the transformer's own ``fit_transform`` on the instances of all bags.

        Parameters
        ----------
        X, y
            As in ``fit``.

        Returns
        -------
        list of bags
            As from ``transform``.
        """
        instances, offsets = _concatenate_bags(X)
        transformer = self._clone_transformer()
        transformed = transformer.fit_transform(instances, _repeat_labels(y, offsets))
        self.transformer_ = transformer
        return _split_bags(transformed, offsets)

    def transform(self, X: Iterable[Any]) -> list[Any]:
        """Transform the instances of each bag.

        Parameters
        ----------
        X : list of bags
            Each has one row or item per instance.

        Returns
        -------
        list of bags
            Arrays, CSR matrices or data frames, according to the transformer's output.
        """
        check_is_fitted(self)
        instances, offsets = _concatenate_bags(X)
        return _split_bags(self.transformer_.transform(instances), offsets)

    def _clone_transformer(self) -> Any:
        if not hasattr(self.transformer, "fit_transform"):
            raise ValueError(
                f"transformer must be a scikit-learn transformer; got {self.transformer!r}"
            )
        return clone(self.transformer)


def _concatenate_bags(X: Iterable[Any]) -> tuple[Any, Ints]:
    """Return all instances in the container type of the bags, and the offset of each bag."""
    require_bag_list(X)
    bags = list(X)
    if not bags:
        raise ValueError("X must not be empty; got 0 bags")
    for i, bag in enumerate(bags):
        if isinstance(bag, str | bytes) or not np.iterable(bag):
            raise ValueError(f"bag {i} of X must be a list of instances; got {type(bag).__name__}")
    offsets = compute_starts([bag.shape[0] if sparse.issparse(bag) else len(bag) for bag in bags])
    if all(hasattr(bag, "iloc") for bag in bags):
        import pandas as pd  # deferred, to keep this package's import fast

        get_column_names(bags)
        return pd.concat(bags, ignore_index=True), offsets
    if not any(hasattr(bag, "shape") for bag in bags):
        return list(chain.from_iterable(bags)), offsets
    try:
        if any(map(sparse.issparse, bags)):
            return sparse.vstack(list(map(sparse.csr_array, bags)), format="csr"), offsets
        return np.concatenate(bags), offsets
    except ValueError as error:
        raise ValueError(f"X must have the same features in every bag; {error}") from error


def _repeat_labels(y: ArrayLike | None, offsets: Ints) -> Any:
    if y is None:
        return None
    if np.shape(y)[:1] != (offsets.size - 1,):
        raise ValueError(
            f"y must have one label for each of {offsets.size - 1} bags; got {np.shape(y)}"
        )
    return np.repeat(np.asarray(y), np.diff(offsets), axis=0)


def _split_bags(instances: Any, offsets: Ints) -> list[Any]:
    rows = instances.tocsr() if sparse.issparse(instances) else instances
    return [rows[start:stop] for start, stop in pairwise(offsets)]
