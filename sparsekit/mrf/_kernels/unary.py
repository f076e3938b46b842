"""Unary log-potentials on a grid, shifted to a maximum of 0 per pixel to prevent overflow."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats
from sparsekit.mrf._propagation.model import Reals


@jit_compile
def transpose_log_unary(log_unary: Floats, out: Reals) -> float:
    """Write ``log_unary`` (H, W, q), minus its maxima, to ``out`` (H, q, W); return their sum.

    The subtraction is in float64, so that large log-potentials keep their precision.
    """
    height, width, q = log_unary.shape
    offset = 0.0
    for i in range(height):
        for j in range(width):
            maximum = log_unary[i, j, 0]
            for a in range(1, q):
                maximum = max(maximum, log_unary[i, j, a])
            offset += maximum
            for a in range(q):
                out[i, a, j] = log_unary[i, j, a] - maximum
    return offset


@jit_compile
def subtract_maxima(log_phi: Reals, cutoff: float) -> Reals:
    """Subtract and return each pixel's maximum, in place. Values below ``cutoff`` become -inf."""
    height, q, width = log_phi.shape
    maxima = log_phi[:, 0].copy()
    for i in range(height):
        for a in range(1, q):
            for j in range(width):
                maxima[i, j] = max(maxima[i, j], log_phi[i, a, j])
        for a in range(q):
            for j in range(width):
                value = log_phi[i, a, j] - maxima[i, j]
                log_phi[i, a, j] = value if value > cutoff else np.float32(-np.inf)
    return maxima
