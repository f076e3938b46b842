"""Complex matrices as real ones, acting on interleaved real and imaginary parts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator

from sparsekit._shared.types import Floats, Numbers

type Matrix = Any  # an array, a SciPy sparse matrix or a LinearOperator
_IMAGINARY_UNIT = np.array([[0.0, -1.0], [1.0, 0.0]])


def view_as_real(values: Numbers) -> Floats:
    """Interleave the real and imaginary parts along the last axis; a view if contiguous."""
    return np.ascontiguousarray(values, np.complex128).view(np.float64)


def view_as_complex(parts: Floats) -> Numbers:
    """Invert ``view_as_real``."""
    return np.ascontiguousarray(parts, np.float64).view(np.complex128)


def convert_to_complex(A: Matrix) -> Matrix:
    """Return a real ``A`` in a form that can multiply complex vectors."""
    if not isinstance(A, LinearOperator):
        return A.astype(np.complex128)

    # The functions of a real operator may discard an imaginary part.
    def extend(multiply: Callable[[Floats], Floats]) -> Callable[[Numbers], Numbers]:
        return lambda x: multiply(x.real.copy()) + 1j * multiply(x.imag.copy())

    return LinearOperator(A.shape, extend(A.matvec), extend(A.rmatvec), dtype=np.complex128)


def embed_matrix(A: Matrix) -> Matrix:
    """Return the real matrix B with ``B @ view_as_real(x) == view_as_real(A @ x)``."""
    m, n = A.shape
    if scipy.sparse.issparse(A):
        real_part = scipy.sparse.kron(A.real, np.eye(2), "csr")
        return real_part + scipy.sparse.kron(A.imag, _IMAGINARY_UNIT, "csr")
    if isinstance(A, LinearOperator):

        def embed(multiply: Callable[[Numbers], Numbers]) -> Callable[[Floats], Floats]:
            return lambda x: view_as_real(multiply(view_as_complex(x.ravel())))

        return LinearOperator((2 * m, 2 * n), embed(A.matvec), embed(A.rmatvec), dtype=np.float64)
    columns = np.empty((n, 2, m), np.complex128)
    columns[:, 0] = A.T
    np.multiply(columns[:, 0], 1j, out=columns[:, 1])
    return view_as_real(columns).reshape(2 * n, 2 * m).T
