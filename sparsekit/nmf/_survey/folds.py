"""Entry-wise cross-validation folds that need no mask.

Rows and columns are each split into ``N_FOLDS`` random groups. Fold f holds out the entries of row
group g in column group ``g + f``, zeros included, so each entry is in exactly one fold (Wold's
diagonal pattern). The rows of a group share their held-out columns and hence their Gram matrix, so
a fit costs the same as one on complete data.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sparsekit._shared.types import Floats, Ints
from sparsekit.nmf._samples import Blocks, Samples, copy_aligned, get_stored_values

N_FOLDS = 10
_MIN_EFFECTIVE_ENTRIES = 10_000  # held out in total, for a relative standard error of about 1%
_MAX_ENTRIES_PER_NONZERO = 4  # further zeros add little information about a Poisson rate


class Fold(NamedTuple):
    """One split. Rows and columns are permuted so that each group is contiguous."""

    training: Samples  # zero in its ``held_out`` blocks
    blocks: Blocks
    indicators: tuple[Floats, Floats]  # of the rows and of the columns of each block
    test_values: list[Any]  # the entries of each block, dense or CSR
    test_missing: list[Any]  # the CSR indicator of the NaN entries of each block, or None


class FoldSplitter:
    """The folds of one random partition. Each is built on demand, since it copies the matrix."""

    def __init__(self, samples: Samples, use_kl: bool, rng: np.random.Generator) -> None:
        X = samples.values
        row_order, self._row_ranges = _draw_groups(samples.norms, rng)
        column_order, self._column_ranges = _draw_groups((X * X).sum(axis=0), rng)
        self._values = X[row_order][:, column_order]
        self._missing = None
        if samples.missing is not None:
            self._missing = samples.missing[row_order][:, column_order]
        if not sparse.issparse(X):
            self._values = np.ascontiguousarray(self._values)
        n_missing = 0 if samples.missing is None else samples.missing.nnz
        self.mean_value = float(X.sum()) / (math.prod(X.shape) - n_missing or 1)
        self.n_folds = _count_folds(X, use_kl)

    def make_fold(self, index: int) -> Fold:
        blocks = Blocks(self._row_ranges, np.roll(self._column_ranges, -index, axis=0))
        values, test_values = _split_matrix(self._values, blocks)
        missing = None
        test_missing: list[Any] = [None] * N_FOLDS
        if self._missing is not None:
            missing, test_missing = _split_matrix(self._missing, blocks)
        training = Samples(values, 1.0, missing, blocks)
        return Fold(training, blocks, blocks.make_indicators(), test_values, test_missing)


def _split_matrix(X: Any, blocks: Blocks) -> tuple[Any, list[Any]]:
    """Return a copy of X with zeros in ``blocks``, and the entries of each block."""
    test_blocks = [X[block] for block in blocks.list_slices()]
    if not sparse.issparse(X):
        training = copy_aligned(X)
        for block in blocks.list_slices():
            training[block] = 0
        return training, test_blocks
    training = X.copy()
    for rows, columns in blocks.list_slices():
        entries = slice(X.indptr[rows.start], X.indptr[rows.stop])
        indices = X.indices[entries]
        training.data[entries][(columns.start <= indices) & (indices < columns.stop)] = 0
    training.eliminate_zeros()
    return training, test_blocks


def _draw_groups(norms: Floats, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Return a permutation, and the (start, stop) of each group in it.

    Groups are stratified by norm, so that the largest rows or columns are not held out together.
    """
    n_strata = math.ceil(norms.size / N_FOLDS)
    strata = rng.permuted(np.tile(np.arange(N_FOLDS), (n_strata, 1)), axis=1)
    groups = np.empty(norms.size, np.int64)
    groups[np.argsort(-norms, kind="stable")] = strata.ravel()[: norms.size]
    order = np.argsort(groups, kind="stable")
    bounds = np.searchsorted(groups[order], np.arange(N_FOLDS + 1)).astype(np.int64)
    return order, np.column_stack([bounds[:-1], bounds[1:]])


def _count_folds(X: Any, use_kl: bool) -> int:
    """Return how many folds to evaluate: more if a few large entries dominate the loss."""
    values = get_stored_values(X)
    if not values.any():
        return 1
    if use_kl:  # the divergence of a Poisson count hardly grows with its mean
        effective_size = min(
            math.prod(X.shape), _MAX_ENTRIES_PER_NONZERO * np.count_nonzero(values)
        )
    else:  # Kish's effective sample size
        weights = np.square(values.ravel())
        effective_size = weights.sum() ** 2 / (weights @ weights)
    return min(N_FOLDS, math.ceil(N_FOLDS * _MIN_EFFECTIVE_ENTRIES / effective_size))
