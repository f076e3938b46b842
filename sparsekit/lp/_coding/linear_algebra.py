"""Linear solvers and factorizations shared by the sparse coding methods."""

import numpy as np
from scipy.linalg import lapack, lstsq

from sparsekit._shared.types import Floats

type SVD = tuple[Floats, Floats, Floats]
_MIN_EIGENVALUE_RATIO = 1e-5  # reciprocal condition number of A A' that preserves 11 digits


def solve_cholesky(matrix: Floats, rhs: Floats) -> Floats | None:
    """Solve a Hermitian system by Cholesky's method; None if it is not positive definite."""
    solve = lapack.zposv if matrix.dtype.kind == "c" else lapack.dposv
    _, solution, info = solve(matrix, rhs)
    return None if info else np.asarray(solution)


def solve_semidefinite(matrix: Floats, rhs: Floats) -> Floats:
    """Solve a positive semi-definite system; a singular one by least squares."""
    solution = solve_cholesky(matrix, rhs)
    return lstsq(matrix, rhs, lapack_driver="gelsy")[0] if solution is None else solution


def solve_ridge(A: Floats, y: Floats, lam: float) -> Floats:
    """Minimise ``|A x - y|^2 + lam |x|^2``, through the smaller of ``A A'`` and ``A'A``."""
    is_wide = A.shape[0] <= A.shape[1]
    adjoint = A.T.conj()
    gram = A @ adjoint if is_wide else adjoint @ A
    gram[np.diag_indices_from(gram)] += max(lam, 1e-15 * np.trace(gram).real)
    return (
        adjoint @ solve_semidefinite(gram, y) if is_wide else solve_semidefinite(gram, adjoint @ y)
    )


def compute_thin_svd(A: Floats) -> SVD:
    """Return ``U, s, V`` with ``A = U diag(s) V``, from ``eigh(A A')`` if well conditioned."""
    if A.shape[0] > A.shape[1]:
        V, s, U = compute_thin_svd(A.T)
        return U.T, s, V.T
    eigenvalues, U = np.linalg.eigh(A @ A.T.conj())
    if not eigenvalues[0] > _MIN_EIGENVALUE_RATIO * eigenvalues[-1] > 1e-250:
        return np.linalg.svd(A, full_matrices=False)
    U = U[:, ::-1].copy()
    s = np.sqrt(eigenvalues[::-1])
    return U, s, (U / s).T.conj() @ A
