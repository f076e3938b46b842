"""Validation and encoding of non-negative samples, in the rows of a dense or sparse matrix."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dgemm
from sklearn.utils import gen_batches
from sklearn.utils.extmath import row_norms

from sparsekit._nmf_core.nnls import solve_nnls
from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.normalization import floor_to_power_of_two
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_contiguous, as_number, as_numeric, require_finite

# A missing entry is treated as a zero with this weight. With weight 0, a weakly observed component
# could impute values that are 1000 times too large.
MISSING_WEIGHT = 1e-3
_COLUMN_BLOCK_SIZE = 1024
_MIN_UNSCALED_MAXIMUM = 1e-3
_MAX_UNSCALED_MAXIMUM = 1e30
_MAX_BATCH_OPERATIONS = 10**8  # so that KeyboardInterrupt is handled promptly
_MAX_BATCH_ENTRIES = 10**6
_OVERCOMPLETE_RIDGE = 1e-6


class Blocks(NamedTuple):
    """Blocks of a matrix, as (start, stop) pairs. Each row and column is in exactly one block."""

    rows: Ints  # (n_blocks, 2)
    columns: Ints  # (n_blocks, 2)

    def transpose(self) -> Blocks:
        return Blocks(self.columns, self.rows)

    def make_indicators(self) -> tuple[Floats, Floats]:
        """Return the indicators of each block's rows, (n_blocks, m), and columns, (n_blocks, n)."""
        row_indicators = np.zeros((len(self.rows), self.rows.max()))
        column_indicators = np.zeros((len(self.columns), self.columns.max()))
        for index, (rows, columns) in enumerate(self.list_slices()):
            row_indicators[index, rows] = 1
            column_indicators[index, columns] = 1
        return row_indicators, column_indicators

    def list_slices(self) -> list[tuple[slice, slice]]:
        pairs = zip(self.rows.tolist(), self.columns.tolist(), strict=True)
        return [(slice(*rows), slice(*columns)) for rows, columns in pairs]


@dataclass(frozen=True)
class Samples:
    """A validated matrix ``scale * values``, scaled so that squares cannot overflow."""

    values: Any  # (m, n) float64, dense or CSR, with 0 at missing entries
    scale: float
    missing: Any = None  # CSR indicator of the missing entries, if there are any
    held_out: Blocks | None = None  # further missing entries, which need no indicator

    @cached_property
    def norms(self) -> Floats:
        return compute_row_norms(self.values)

    def project_onto(self, W: Floats) -> Floats:
        """Return ``W @ values.T``, for W of shape (rank, n)."""
        Y = self.values
        if sparse.issparse(Y) or Y.shape[1] < 8 * _COLUMN_BLOCK_SIZE:
            return as_contiguous(W @ Y.T)
        # With many features and a low rank, BLAS is faster on cache-sized column blocks.
        blocks = [
            slice(start, start + _COLUMN_BLOCK_SIZE)
            for start in range(0, Y.shape[1], _COLUMN_BLOCK_SIZE)
        ]
        return as_contiguous(np.transpose(sum(Y[:, block] @ W[:, block].T for block in blocks)))


def as_samples(X: Any, *, allow_nan: bool = True) -> Samples:
    if sparse.issparse(X):
        if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "biuf":
            raise ValueError(
                f"X must be a real, non-empty 2-D matrix; got shape={X.shape}, dtype={X.dtype}"
            )
        values = as_canonical_csr(X)
    else:
        values = as_contiguous(as_numeric(X, "X", ndim=2))
    missing = None
    if allow_nan and np.isnan(get_stored_values(values).min(initial=0)):
        # Unlike np.isnan, this comparison keeps a sparse matrix sparse.
        missing = sparse.csr_array(values != values, dtype=np.float64)
        values = values.copy()
        get_stored_values(values)[np.isnan(get_stored_values(values))] = 0
    max_value = validate_and_get_max(values)
    if max_value == 0 or _MIN_UNSCALED_MAXIMUM < max_value < _MAX_UNSCALED_MAXIMUM:
        return Samples(values, 1.0, missing)
    scale = floor_to_power_of_two(max_value)
    return Samples(values / scale, scale, missing)


def as_canonical_csr(X: Any) -> sparse.csr_array:
    """Return X as float64 CSR with no duplicates or stored zeros. It may share memory with X."""
    values = sparse.csr_array(X, dtype=np.float64)
    if not (values.has_canonical_format and values.data.all()):
        values = values.copy()
        values.sum_duplicates()
        values.eliminate_zeros()
    return values


def get_csr_arrays(Y: sparse.csr_array) -> tuple[Ints, Ints, Floats]:
    """Return ``indptr``, ``indices`` and ``data``, in the types that compiled functions take."""
    return (
        as_contiguous(Y.indptr, np.int64),
        as_contiguous(Y.indices, np.int32),
        as_contiguous(Y.data),
    )


def iterate_csr_batches(
    Y: Any, scale: float, entry_cost: int, row_cost: int
) -> Iterator[tuple[slice, tuple[Ints, Ints, Floats]]]:
    """Yield row slices of a dense or sparse Y, each with the CSR arrays of ``Y[rows] / scale``.

    The costs are operation counts, which bound the duration of a batch.
    """
    entry_cost = max(entry_cost, _MAX_BATCH_OPERATIONS // _MAX_BATCH_ENTRIES)
    if sparse.issparse(Y):
        indptr, indices, data = get_csr_arrays(as_canonical_csr(Y))
    else:
        indptr = Y.shape[1] * np.arange(len(Y) + 1)
    costs = float(entry_cost) * indptr + float(row_cost) * np.arange(len(indptr))
    start = 0
    while start < Y.shape[0]:
        limit = costs[start] + _MAX_BATCH_OPERATIONS
        stop = max(int(costs.searchsorted(limit, "right")) - 1, start + 1)
        if sparse.issparse(Y):
            entries = slice(indptr[start], indptr[stop])
            batch = indptr[start : stop + 1] - indptr[start], indices[entries], data[entries]
        else:
            batch = get_csr_arrays(sparse.csr_array(as_contiguous(Y[start:stop])))
        yield slice(start, stop), (batch[0], batch[1], batch[2] / scale)
        start = stop


def copy_aligned(X: Floats) -> Floats:
    """Return a cache-line-aligned copy of a dense X, on which an iteration is about 20% faster."""
    aligned = allocate_aligned(X.shape, 0.0, np.float64)
    aligned[:] = X
    return aligned


def get_stored_values(Y: Any) -> Any:
    """Return the explicitly stored values of a dense or sparse matrix."""
    return Y.data if sparse.issparse(Y) else Y


def validate_and_get_max(Y: Any) -> float:
    """Return the largest entry of Y. Raise ``ValueError`` if any is negative or not finite."""
    values = get_stored_values(Y)
    minimum = float(values.min(initial=0))
    max_value = float(values.max(initial=0))
    if not math.isfinite(max_value - minimum):
        require_finite(values, "X")
    if minimum < 0:  # scikit-learn's checks look for the first four words
        raise ValueError(f"Negative values in data: X must be non-negative; got {minimum:g}")
    return max_value


def compute_row_norms(rows: Any) -> Floats:
    return (
        as_contiguous(row_norms(rows)) if sparse.issparse(rows) else np.sqrt(np.vecdot(rows, rows))
    )


def as_sparseness(sparseness: float) -> float:
    return as_number(sparseness, "sparseness", 0, 1, exclude_high=True)


def compute_gram(rows: Floats, missing: Any) -> Floats:
    """Return ``rows @ rows.T``, or with ``missing`` one weighted Gram matrix per sample."""
    # NumPy would dispatch to SYRK, which is slower than GEMM for few rows.
    gram = np.asarray(dgemm(1.0, rows.T, rows.T, trans_a=True).T)
    if missing is None:
        return gram
    outer_products = np.einsum("ki,ji->ikj", rows, (MISSING_WEIGHT - 1) * rows, order="C")
    return np.asarray(
        gram + (missing @ outer_products.reshape(len(outer_products), -1)).reshape(-1, *gram.shape)
    )


def solve_nnls_rows(Q: Floats, targets: Floats, codes: Floats) -> Floats:
    """Solve one NNLS problem per row of ``codes``, in place. Q is shared, or one matrix per row."""
    batch_size = 1 + _MAX_BATCH_OPERATIONS // (codes.shape[1] + 8) ** 3
    for rows in gen_batches(len(codes), batch_size):
        _solve_rows(Q[None] if Q.ndim == 2 else Q[rows], targets[rows], codes[rows])
    return codes


@jit_compile
def _solve_rows(Q: Floats, targets: Floats, codes: Floats) -> None:
    for t in range(len(codes)):
        solve_nnls(Q[t % len(Q)], targets[t], codes[t])


def encode_samples(
    samples: Samples, components: Floats, sparseness: float, projections: Floats | None = None
) -> Floats:
    """Return the optimal codes, (m, rank), for unit-norm ``components``.

    ``projections`` is ``samples.project_onto(components)``, if the caller has it.
    """
    gram = compute_gram(components, samples.missing)
    if len(components) > components.shape[1]:  # underdetermined: select the minimum-norm code
        gram += _OVERCOMPLETE_RIDGE * np.eye(len(components))
    if projections is None:
        projections = samples.project_onto(components)
    targets = as_contiguous(projections.T - sparseness * samples.norms[:, None])
    return np.asarray(solve_nnls_rows(gram, targets, np.zeros_like(targets)) * samples.scale)
