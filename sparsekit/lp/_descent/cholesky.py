"""A Cholesky factor ``U'U`` of a Gram submatrix, updated as columns enter and leave it.

``U`` is upper triangular, and only its first ``size`` rows and columns are in use. Unsigned loop
indices have no wraparound test, so those loops are vectorized.
"""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats


@jit_compile
def solve_lower(U: Floats, size: int, vector: Floats) -> None:
    """Overwrite ``vector`` with the solution z of ``U'z = vector``."""
    for i in range(size):
        value = vector[i] * (1 / U[i, i])
        vector[i] = value
        for j in range(np.uint64(i + 1), np.uint64(size)):
            vector[j] -= value * U[i, j]


@jit_compile
def solve_upper(U: Floats, size: int, vector: Floats) -> None:
    """Overwrite ``vector`` with the solution z of ``U z = vector``."""
    for i in range(size - 1, -1, -1):
        total = 0.0
        for j in range(np.uint64(i + 1), np.uint64(size)):
            total += U[i, j] * vector[j]
        vector[i] = (vector[i] - total) * (1 / U[i, i])


@jit_compile
def delete_column(U: Floats, size: int, index: int) -> None:
    """Delete column ``index``, and restore the triangular form by Givens rotations."""
    for i in range(size):
        for j in range(np.uint64(max(index, i - 1)), np.uint64(size - 1)):
            U[i, j] = U[i, j + np.uint64(1)]
    for i in range(index, size - 1):
        norm = math.sqrt(U[i, i] ** 2 + U[i + 1, i] ** 2)
        cosine = U[i, i] / norm
        sine = U[i + 1, i] / norm
        for j in range(np.uint64(i), np.uint64(size - 1)):
            upper = U[i, j]
            lower = U[i + 1, j]
            U[i, j] = cosine * upper + sine * lower
            U[i + 1, j] = cosine * lower - sine * upper
