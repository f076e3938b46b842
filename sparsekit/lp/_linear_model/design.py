"""The design matrix of a regression: weighted and centred features, dense or sparse."""

from functools import cached_property

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Floats, Ints
from sparsekit.lp._complex import Matrix
from sparsekit.lp._descent.compression import Compression, is_compression_faster
from sparsekit.lp._dictionary import Dictionary

_MAX_SMALL_GRAM_SIZE = 512  # up to this many features, the Gram matrix of all of them is cheap
_CONSTANT_RTOL = 1e-14  # of a sparse column's sum of squares, below which its variance is zero


class Design:
    """The matrix ``A = row_scales[:, None] * (X - means)``, with ``row_scales^2`` as weights.

    A sparse X is not centred, which would densify it: ``A = matrix - outer(row_scales, offsets)``.
    For a dense X, ``matrix`` is A and ``offsets`` is zero.
    """

    def __init__(self, X: Matrix, sample_weight: Floats, fit_intercept: bool) -> None:
        self.shape: tuple[int, int] = X.shape
        self.fit_intercept = fit_intercept
        self.sample_weight = sample_weight
        self.row_scales = np.sqrt(sample_weight)
        # Integer weights count repeated samples. Other weights are relative precisions.
        are_counts = (sample_weight == np.rint(sample_weight)).all()
        self.n_samples = float(
            sample_weight.sum() if are_counts else np.count_nonzero(sample_weight)
        )
        self.is_sparse = scipy.sparse.issparse(X)
        if self.is_sparse:
            self.matrix = scipy.sparse.csc_array(scipy.sparse.diags_array(self.row_scales) @ X)
            self.matrix.eliminate_zeros()
            with np.errstate(over="ignore", invalid="ignore"):
                self.means, sums_of_squares = centre_sparse(
                    self.matrix, self.row_scales, fit_intercept
                )
            if not np.isfinite(sums_of_squares).all():
                raise ValueError("X must have column norms whose squares fit in float64. Rescale X")
            self.column_norms: Floats = np.sqrt(np.where(sums_of_squares > 0, sums_of_squares, 1.0))
            # A column with no implicit zeros is centred in place, as its mean may be large.
            nonzero_counts = np.diff(self.matrix.indptr)
            is_dense_column = nonzero_counts >= np.count_nonzero(sample_weight)
            shifts = np.repeat(self.means * is_dense_column, nonzero_counts)
            self.matrix.data -= shifts * self.row_scales[self.matrix.indices]
            self.matrix.data[np.repeat(sums_of_squares == 0, nonzero_counts)] = 0
            self.offsets = np.where(is_dense_column | (sums_of_squares == 0), 0.0, self.means)
        else:
            self.matrix, self.means = self.centre(X)
            self.offsets = np.zeros(X.shape[1])
            # For a very tall X every later step reuses the Gram matrix, including the column norms.
            with np.errstate(over="ignore", invalid="ignore"):  # Dictionary reports an overflow
                is_tall = is_compression_faster(self.shape, self.shape[1] // 6)
                gram = self.matrix.T @ self.matrix if is_tall else None
            self.dictionary = Dictionary(self.matrix, gram)
            self.column_norms = self.dictionary.column_norms

    def centre(self, columns: Floats) -> tuple[Floats, Floats]:
        """Return dense ``columns`` centred and weighted like X, and their means."""
        is_weighted = (self.sample_weight != 1).any()
        if not self.fit_intercept:
            centred = columns * self.row_scales[:, None] if is_weighted else columns
            return centred, np.zeros(columns.shape[1])
        total_weight = self.sample_weight.sum()
        means = self.sample_weight @ columns / total_weight
        # A constant column must become exactly zero, but its mean has rounding error.
        reference_row = columns[self.sample_weight.argmax()]
        near_constant = np.flatnonzero(
            np.abs(means - reference_row) <= 1e-8 * np.abs(reference_row)
        )
        means[near_constant] = (
            reference_row[near_constant]
            + self.sample_weight
            @ (columns[:, near_constant] - reference_row[near_constant])
            / total_weight
        )
        centred = columns - means
        if is_weighted:
            centred *= self.row_scales[:, None]
        return centred, means

    def multiply(self, x: Floats) -> Floats:
        """Return ``A x``."""
        return np.asarray(self.matrix @ x - self.row_scales * (self.offsets @ x))

    def correlate(self, y: Floats) -> Floats:
        """Return ``A'y``."""
        return np.asarray(y @ self.matrix - self.offsets * (self.row_scales @ y))

    def correlate_rows(self, vectors: Floats, rows: Ints) -> Floats:
        """Return ``vectors[:, rows] @ A[rows]``."""
        part = vectors[:, rows]
        offsets = np.outer(part @ self.row_scales[rows], self.offsets)
        return np.asarray(part @ self.matrix[rows] - offsets)

    def make_operator(self, column_scales: Floats) -> LinearOperator:
        """Return ``A * column_scales``."""
        return LinearOperator(
            self.shape,
            lambda x: self.multiply(x.ravel() * column_scales),
            lambda y: self.correlate(y.ravel()) * column_scales,
            dtype=float,
        )

    @property
    def has_small_gram(self) -> bool:
        return self.shape[1] <= _MAX_SMALL_GRAM_SIZE

    @cached_property
    def normalized_gram(self) -> Floats:
        """The Gram matrix of the normalized columns of A."""
        if self.is_sparse:
            return self.compute_gram(np.arange(self.shape[0]))
        return run_interruptibly(lambda: self.dictionary.normalized_gram, self.shape)

    @cached_property
    def columns(self) -> Floats:
        """The columns of a dense A, as contiguous rows."""
        return np.ascontiguousarray(self.matrix.T)

    @cached_property
    def compression(self) -> Compression:
        return Compression(self.normalized_gram, self.column_norms)

    def compute_gram(self, rows: Ints) -> Floats:
        """Return the Gram matrix of the given ``rows`` of the normalized columns of A."""
        block = self.matrix[rows]
        gram = block.T @ block
        if self.is_sparse:
            scales = self.row_scales[rows]
            cross_terms = np.outer(
                scales @ block - (scales @ scales) / 2 * self.offsets, self.offsets
            )
            gram = gram.toarray() - cross_terms - cross_terms.T
        return np.ascontiguousarray(gram / self.column_norms / self.column_norms[:, None])


def centre_sparse(matrix: Matrix, row_scales: Floats, fit_intercept: bool) -> tuple[Floats, Floats]:
    """Return each CSC column's coefficient on ``row_scales``, and its residual sum of squares."""
    n = matrix.shape[1]
    total_weight = row_scales @ row_scales
    means = row_scales @ matrix / total_weight if fit_intercept else np.zeros(n)
    columns = np.repeat(np.arange(n), np.diff(matrix.indptr))
    scales = row_scales[matrix.indices]
    is_dense_column = np.bincount(columns, scales > 0, n) == np.count_nonzero(row_scales)
    implicit_weights = np.where(
        is_dense_column, 0, total_weight - np.bincount(columns, scales**2, n)
    )
    sums_of_squares = np.bincount(columns, (matrix.data - means[columns] * scales) ** 2, n)
    sums_of_squares = sums_of_squares + implicit_weights * means**2
    return means, np.where(
        sums_of_squares <= _CONSTANT_RTOL * total_weight * means**2, 0.0, sums_of_squares
    )
