"""The validated dictionary matrix A of a sparse coding problem."""

import copy
from functools import cached_property

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator, svds

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.types import Floats, Ints, Numbers
from sparsekit._shared.validation import (
    as_numeric,
    as_real_or_complex,
    require_finite,
    require_memory,
)
from sparsekit.lp._adjoint import check_adjoint
from sparsekit.lp._coding.linear_algebra import SVD, compute_thin_svd
from sparsekit.lp._complex import Matrix, convert_to_complex, embed_matrix
from sparsekit.lp._descent.compression import Compression
from sparsekit.lp._descent.working_set import WorkingSet

_MAX_SHARED_GRAM_SIZE = 1024
_COLUMNS_PER_SIGNAL = 16  # each additional signal amortizes this many columns of the Gram matrix
_MAX_DENSE_EIGEN_SIZE = (
    300  # up to this order a dense eigensolver finds the spectral norm faster than svds
)
_MAX_MAGNITUDE = 1e150  # keeps sums of squares within float64


class Dictionary:
    """A validated matrix A, with cached quantities that all signals of a batch share."""

    def __init__(self, A: Matrix, gram: Floats | None = None) -> None:
        """``gram`` is ``A'A``, if the caller has it."""
        self.given_gram = gram
        self.n_signals = 1
        self.is_dense = not (scipy.sparse.issparse(A) or isinstance(A, LinearOperator))
        if self.is_dense:
            # The solvers accept C and Fortran order, so a contiguous array is not copied.
            A = as_numeric(A, "A", ndim=2, allow_complex=True)
            A = np.asarray(A, dtype=complex if A.dtype.kind == "c" else float)
            self.A = A if A.flags.forc else np.ascontiguousarray(A)
            squared_norms = _compute_squared_norms(self.A) if gram is None else gram.diagonal()
            # A zero column gets norm 1, to avoid division by zero.
            self.column_norms: Floats = np.sqrt(np.where(squared_norms == 0, 1.0, squared_norms))
            if not np.isfinite(squared_norms).all():
                require_finite(self.A, "A")
                raise ValueError(
                    f"A must have column norms whose squares fit in float64; "
                    f"got max |A|={np.abs(self.A).max():g}. Rescale A"
                )
        else:
            if len(A.shape) != 2 or 0 in A.shape or np.dtype(A.dtype).kind not in "biufc":
                raise ValueError(
                    f"A must be numeric, 2-D and non-empty; got dtype={A.dtype}, shape={A.shape}"
                )
            dtype = complex if np.dtype(A.dtype).kind == "c" else float
            self.A = A if isinstance(A, LinearOperator) else scipy.sparse.csr_array(A, dtype=dtype)
            require_finite(self.A @ np.ones(A.shape[1]), "A")
            if isinstance(A, LinearOperator):
                check_adjoint(A, "A")
        self.shape: tuple[int, int] = self.A.shape
        self.is_complex = np.dtype(self.A.dtype).kind == "c"

    @cached_property
    def adjoint(self) -> Matrix:
        """The conjugate transpose of A."""
        if not self.is_complex:
            return self.A.T
        return self.A.H if isinstance(self.A, LinearOperator) else self.A.T.conj()

    @cached_property
    def real_embedding(self) -> Dictionary:
        """The real dictionary that acts on interleaved real and imaginary parts."""
        return Dictionary(embed_matrix(self.A if self.is_complex else convert_to_complex(self.A)))

    def match_dtype(self, signals: Numbers) -> tuple[Dictionary, Numbers]:
        """Return the dictionary and ``signals``, both complex if either is."""
        if self.is_complex:
            return self, signals.astype(complex, copy=False)
        if signals.dtype.kind == "c":
            return Dictionary(convert_to_complex(self.A)), signals
        return self, signals

    def share_group_norms(self, groups: Ints | None) -> Dictionary:
        """Return a dictionary in which each column has the spectral norm of its group as norm."""
        if groups is None:
            return self
        grouped = copy.copy(self)
        for name in ("normalized_gram", "full_working_set", "compression"):
            vars(grouped).pop(name, None)
        grouped.column_norms = self.column_norms.copy()
        order = np.argsort(groups, kind="stable")
        sizes = np.bincount(groups)[groups[order]]
        for size in np.unique(sizes):
            members = order[sizes == size].reshape(-1, size)
            blocks = self.A.T[members]
            grams = blocks @ blocks.mT if size <= self.shape[0] else blocks.mT @ blocks
            squared_norms = np.linalg.eigvalsh(grams)[:, -1:]
            grouped.column_norms[members] = np.sqrt(np.where(squared_norms > 0, squared_norms, 1))
        return grouped

    @cached_property
    def lipschitz(self) -> float:
        """The Lipschitz constant ``||A||^2`` of the data term's gradient; 1 if A is zero."""
        if self.is_complex:
            return self.real_embedding.lipschitz
        tall = self.A if self.shape[0] >= self.shape[1] else self.A.T
        order = tall.shape[1]
        if self.is_dense and order <= _MAX_DENSE_EIGEN_SIZE:
            return float(np.linalg.eigvalsh(tall.T @ tall)[-1]) or 1.0
        v0 = np.random.default_rng(0).standard_normal(order)
        scale = float(np.abs(tall @ v0).max())
        if scale == 0 or order == 1:
            return float(np.sum((tall @ np.ones(order)) ** 2)) or 1.0
        norm = svds(tall / scale, 1, tol=1e-5, v0=v0, return_singular_vectors=False)[0]
        return float(norm * scale) ** 2

    @cached_property
    def svd(self) -> SVD:
        return run_interruptibly(lambda: compute_thin_svd(self.A), self.shape)

    @property
    def has_shared_gram(self) -> bool:
        """Whether the batch is large enough to amortize the Gram matrix of all the columns."""
        return self.shape[1] <= min(
            _MAX_SHARED_GRAM_SIZE, _COLUMNS_PER_SIGNAL * (self.n_signals - 1)
        )

    @cached_property
    def normalized_gram(self) -> Floats:
        """The Gram matrix of the normalized columns."""
        gram = self.A.T @ self.A if self.given_gram is None else self.given_gram
        return np.asarray(gram / self.column_norms / self.column_norms[:, None])

    @cached_property
    def compression(self) -> Compression:
        return Compression(self.normalized_gram, self.column_norms)

    @cached_property
    def full_working_set(self) -> WorkingSet | None:
        """A working set of all the columns, if ``has_shared_gram``."""
        if not self.has_shared_gram:
            return None
        return WorkingSet(self.A, self.column_norms, np.arange(self.shape[1]))

    def validate_batch(self, y: ArrayLike, max_memory: float) -> Numbers:
        """Validate ``y``, record the batch size, and check that the coefficients fit in memory."""
        signals = self.validate_signals(y)
        self.n_signals = signals[0].size
        itemsize = 16 if self.is_complex else signals.itemsize
        require_memory(
            2 * itemsize * self.shape[1] * self.n_signals, max_memory, "pass fewer signals"
        )
        return signals

    def require_dense(self, method: str, alternative: str) -> None:
        if not self.is_dense:
            raise ValueError(
                f"{method} requires A to be a dense array; got {type(self.A).__name__}. "
                f"Convert it, or use {alternative}"
            )

    def validate_signals(self, y: ArrayLike, ndim: tuple[int, ...] = (1, 2)) -> Numbers:
        """Return ``y`` as one signal (m,) or a batch (m, k)."""
        signals = as_real_or_complex(y, "y", ndim=ndim)
        if len(signals) != self.shape[0]:
            raise ValueError(f"y must have {self.shape[0]} rows, like A; got shape={signals.shape}")
        if (max_magnitude := np.abs(signals).max()) > _MAX_MAGNITUDE:
            raise ValueError(
                f"y must have magnitudes up to {_MAX_MAGNITUDE:g}; got {max_magnitude:g}. Rescale y"
            )
        return signals


def _compute_squared_norms(A: Numbers) -> Floats:
    """Return the squared norm of each column. They are not finite if A is not, or on overflow."""
    if A.dtype.kind == "c":
        return _compute_squared_norms(A.real) + _compute_squared_norms(A.imag)
    if not A.flags.f_contiguous:
        return np.asarray(np.einsum("ij,ij->j", A, A))
    with np.errstate(all="ignore"):
        return np.asarray(np.vecdot(A.T, A.T))


def as_dictionary(A: Matrix) -> Dictionary:
    """Wrap ``A`` unless it is already a ``Dictionary``, so that a path validates it once."""
    return A if isinstance(A, Dictionary) else Dictionary(A)
