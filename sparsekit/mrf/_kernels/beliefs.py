"""Node beliefs and edge normalizers, computed from a grid's messages."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats32
from sparsekit.mrf._propagation.model import Reals


@jit_compile
def fill_beliefs(phi: Reals, incoming: Reals, beliefs: Reals, normalizers: Reals) -> None:
    """Write the normalized beliefs to ``beliefs``, and add each Z_i to ``normalizers``."""
    height, q, width = phi.shape
    for i in range(height):
        above, below, left, right = incoming[i, 0], incoming[i, 1], incoming[i, 2], incoming[i, 3]
        for a in range(q):
            for j in range(width):
                belief = phi[i, a, j] * above[a, j] * below[a, j] * left[a, j] * right[a, j]
                beliefs[i, a, j] = belief
                normalizers[i, j] += belief
        for a in range(q):
            for j in range(width):
                beliefs[i, a, j] /= normalizers[i, j]


@jit_compile
def contract_cavities(
    axis: int, beliefs: Reals, incoming: Reals, table: Reals, potts_gains: Floats32
) -> Reals:
    """Return ``c_i (table + gain I) c_j`` for the vertical (axis 0) or horizontal (1) edges.

    The cavity distribution c is a pixel's belief divided by the message on that edge.
    """
    _, q, width = beliefs.shape
    cavity = np.empty_like(beliefs[0])
    out = np.zeros_like(beliefs[1 - axis :, 0, axis:])
    floor = np.float32(1e6) * np.finfo(beliefs.dtype).tiny  # denormals would slow the product
    for i in range(len(out)):
        for a in range(q):
            for j in range(width):
                cavity[a, j] = beliefs[i, a, j] / incoming[i, 2 * axis + 1, a, j] + floor
        product = np.dot(table.T, cavity)
        neighbour_row = i + 1 - axis
        gain = potts_gains[neighbour_row, axis, axis:]
        for a in range(q):
            belief = beliefs[neighbour_row, a, axis:]
            message = incoming[neighbour_row, 2 * axis, a, axis:]
            for j in range(width - axis):
                out[i, j] += (product[a, j] + gain[j] * cavity[a, j]) * (belief[j] / message[j])
    return out
