"""Cholesky factorization, triangular solves and selected inversion of a banded matrix.

A symmetric or lower triangular matrix M is stored by rows: ``band[i, k] = M[i, i - k]``.
``widths[i]`` is the number of subdiagonal entries in row i, and ``i - widths[i]`` never decreases.
The rows here are mostly shorter than the bandwidth, which LAPACK's routines cannot exploit.
"""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints

_MIN_RELATIVE_PIVOT = 1e-14


@jit_compile
def factorize_in_place(band: Floats, widths: Ints) -> None:
    """Overwrite ``band`` with its Cholesky factor L, whose diagonal is stored as reciprocals."""
    for i in range(len(band)):
        pivot = band[i, 0]
        for k in range(widths[i], 0, -1):
            value = band[i, k]
            for m in range(k + 1, widths[i] + 1):
                value -= band[i, m] * band[i - k, m - k]
            band[i, k] = value * band[i - k, 0]
            pivot -= band[i, k] ** 2
        band[i, 0] = 1 / np.sqrt(max(pivot, _MIN_RELATIVE_PIVOT * band[i, 0]))


@jit_compile
def solve_lower(factor: Floats, widths: Ints, right_side: Floats) -> Floats:
    """Return ``L^-1 right_side``."""
    x = np.empty_like(right_side)
    for i in range(len(x)):
        value = right_side[i]
        for k in range(widths[i], 0, -1):
            value -= factor[i, k] * x[i - k]
        x[i] = value * factor[i, 0]
    return x


@jit_compile
def solve_upper(factor: Floats, widths: Ints, right_side: Floats) -> Floats:
    """Return ``L^-T right_side``."""
    x = right_side.copy()
    for i in range(len(x) - 1, -1, -1):
        value = x[i] * factor[i, 0]
        x[i] = value
        for k in range(1, widths[i] + 1):
            x[i - k] -= factor[i, k] * value
    return x


@jit_compile
def invert_within_band(factor: Floats, widths: Ints) -> Floats:
    """Return the entries of ``(L L^T)^-1`` inside the band, by the Takahashi recurrence."""
    inverse = np.zeros_like(factor)
    for i in range(len(factor) - 1, -1, -1):
        height = 0
        while i + height + 1 < len(factor) and widths[i + height + 1] > height:
            height += 1
        diagonal = factor[i, 0]
        for k in range(1, height + 1):
            value = 0.0
            for m in range(1, height + 1):
                value -= factor[i + m, m] * inverse[i + max(k, m), abs(k - m)]
            inverse[i + k, k] = value * factor[i, 0]
            diagonal -= factor[i + k, k] * inverse[i + k, k]
        inverse[i, 0] = diagonal * factor[i, 0]
    return inverse
