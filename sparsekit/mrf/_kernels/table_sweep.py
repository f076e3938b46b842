"""Sum-product message updates for any pairwise potential, as one matrix product per row."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Ints
from sparsekit.mrf._propagation.model import Reals

_FROM_ABOVE, _FROM_BELOW, _FROM_LEFT, _FROM_RIGHT = range(4)  # side ^ 1 is the opposite side
_DENORMAL_GUARD = np.float32(1e-32)  # denormal operands would slow the matrix product


@jit_compile
def _compute_cavity(side: int, phi: Reals, incoming: Reals, cavity: Reals) -> None:
    """Write the normalized product of ``phi`` (q, W) and the messages not from ``side``."""
    q, width = phi.shape
    opposite, lateral_a, lateral_b = incoming[side ^ 1], incoming[side ^ 2], incoming[side ^ 3]
    sums = np.zeros(width, phi.dtype)
    for a in range(q):
        for j in range(width):
            cavity[a, j] = phi[a, j] * opposite[a, j] * lateral_a[a, j] * lateral_b[a, j]
            sums[j] += cavity[a, j]
    for a in range(q):
        for j in range(width):
            cavity[a, j] = cavity[a, j] / sums[j] + _DENORMAL_GUARD


@jit_compile
def run_table_sweep(
    rows: Ints, phi: Reals, incoming: Reals, messages: Reals, tables: Reals, damping_weights: Reals
) -> float:
    """Send every message from the pixels of ``rows``; return the largest relative change."""
    height, q, width = phi.shape
    cavity = np.empty_like(phi[0])
    product = np.empty_like(phi[0])
    old_weight, new_weight = damping_weights
    changes = np.zeros(width, phi.dtype)
    for i in rows:
        for side in range(4):
            row = i
            if side == _FROM_ABOVE:
                row -= 1
            elif side == _FROM_BELOW:
                row += 1
            if row < 0 or row == height:
                continue
            source_offset = int(side == _FROM_LEFT)
            target_offset = int(side == _FROM_RIGHT)
            n = width - source_offset - target_offset
            _compute_cavity(side, phi[i], incoming[i], cavity)
            np.dot(tables[side & 1], cavity, product)
            for a in range(q):
                source = product[a, source_offset:]
                target = messages[row, side ^ 1, a, target_offset:]
                for j in range(n):
                    old = target[j]
                    new = source[j]
                    changes[j] = max(changes[j], abs(new - old) / old)
                    target[j] = old_weight * old + new_weight * new
    return float(changes.max())
