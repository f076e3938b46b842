"""Compression of a tall least-squares problem to one with about as many rows as columns."""

from collections.abc import Callable

import numpy as np

from sparsekit._shared.types import Floats

_NULL_EIGENVALUE = 1e-14  # relative to the largest; the rounding error of a Gram matrix
_MIN_ACCURATE_EIGENVALUE = 1e-9
_MIN_RESIDUAL_FRACTION = 1e-6  # of |y|^2; a smaller difference of squares loses over six digits


def is_compression_faster(shape: tuple[int, int], n_candidates: int) -> bool:
    """Compare estimated costs, in nanoseconds, with a working set of ``n_candidates`` columns."""
    m, n = shape
    working_set_cost = m * (10 * n_candidates + n)  # copies of columns, and passes over A
    compression_cost = m * n**2 / 28 + 4e5 + n**3  # the Gram matrix, and its eigenvectors
    return compression_cost < working_set_cost


class Compression:
    """A small matrix R and signals z with ``|R x - z| = |A x - y|`` for every x.

    R is a square root of ``A'A``, followed by a zero row for the part of y that A cannot fit.
    """

    def __init__(self, normalized_gram: Floats, column_norms: Floats) -> None:
        eigenvalues, eigenvectors = np.linalg.eigh(normalized_gram)
        is_kept = eigenvalues > _NULL_EIGENVALUE * eigenvalues[-1]
        self.is_accurate = bool(
            (eigenvalues[is_kept] > _MIN_ACCURATE_EIGENVALUE * eigenvalues[-1]).all()
        )
        roots = np.sqrt(eigenvalues[is_kept, None])
        basis = eigenvectors.T[is_kept] * (normalized_gram.diagonal() > 0)
        self.matrix: Floats = np.pad(roots * basis * column_norms, ((0, 1), (0, 0)))
        self._inverse = basis / roots / column_norms

    def compress_signal(
        self, y: Floats, correlations: Floats, multiply: Callable[[Floats], Floats]
    ) -> Floats:
        """Return z, given ``correlations = A'y`` and ``multiply(x) = A x``."""
        z = self._inverse @ correlations
        squared_residual = y @ y - z @ z
        if squared_residual < _MIN_RESIDUAL_FRACTION * (y @ y):
            residual = y - multiply(z @ self._inverse)
            squared_residual = residual @ residual
        return np.append(z, np.sqrt(squared_residual))
