"""The working set: the columns of A that coordinate descent currently optimizes."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints


class WorkingSet:
    """Selected columns of A, normalized and stored as rows, and their Gram matrix.

    The Gram matrix is float32, which halves the time to build and to sweep it. No accuracy is
    lost, because every outer iteration starts from a recomputed float64 residual.
    """

    def __init__(self, A: Floats, column_norms: Floats, indices: Ints) -> None:
        self._A = A
        self._column_norms = column_norms
        self.indices = indices[:0]
        self._columns = np.empty((0, len(A)))
        self._columns32 = np.empty((0, len(A)), np.float32)
        self.gram = np.empty((0, 0), np.float32)  # only its leading submatrix is in use
        if indices.size:
            self.add_columns(indices, free_slots=indices[:0])

    @property
    def columns(self) -> Floats:
        return self._columns[: self.indices.size]

    def add_columns(self, new_indices: Ints, free_slots: Ints) -> None:
        """Store the columns ``new_indices``, overwriting ``free_slots`` before appending."""
        old_size = self.indices.size
        new_size = old_size + max(new_indices.size - free_slots.size, 0)
        if new_size > len(self.gram):
            self._grow_buffers(
                min(max(2 * new_size, min(len(self._A), 1000)), self._column_norms.size)
            )
        # Gathering in ascending order improves cache locality for a row-major A.
        order = new_indices.argsort()
        unnormalized = np.ascontiguousarray(self._A.T[new_indices[order]])
        buffers = self._columns, self._columns32[:new_size], self.gram
        self.indices = _store_columns(
            unnormalized, order, new_indices, free_slots, self.indices, self._column_norms, *buffers
        )

    def _grow_buffers(self, capacity: int) -> None:
        size = self.indices.size
        columns, columns32, gram = self._columns, self._columns32, self.gram
        self._columns = np.empty((capacity, len(self._A)))
        self._columns32 = np.empty(self._columns.shape, np.float32)
        self.gram = np.empty((capacity, capacity), np.float32)
        self._columns[:size] = columns[:size]
        self._columns32[:size] = columns32[:size]
        self.gram[:size, :size] = gram[:size, :size]


@jit_compile
def _store_columns(
    unnormalized: Floats,
    order: Ints,
    new_indices: Ints,
    free_slots: Ints,
    old_indices: Ints,
    column_norms: Floats,
    columns64: Floats,
    columns32: Floats32,
    gram: Floats32,
) -> Ints:
    """Store the columns ``new_indices[order]``, which ``unnormalized`` holds, and update ``gram``.

    They are normalized, and stored in both precisions. Return the index of each slot's column.
    """
    indices = np.empty(len(columns32), np.int64)
    for i in range(old_indices.size):
        indices[i] = old_indices[i]
    slots = np.empty(order.size, np.int64)
    normalized = np.empty(unnormalized.shape, np.float32)
    for k, rank in enumerate(order):
        n_appended = rank - free_slots.size
        slot = slots[k] = free_slots[rank] if n_appended < 0 else old_indices.size + n_appended
        indices[slot] = new_indices[rank]
        scale = 1 / column_norms[new_indices[rank]]
        for i in range(unnormalized.shape[1]):
            columns64[slot, i] = scale * unnormalized[k, i]
        for i in range(unnormalized.shape[1]):
            columns32[slot, i] = normalized[k, i] = columns64[slot, i]
    products = normalized @ columns32.T
    for k, slot in enumerate(slots):
        for i in range(len(columns32)):
            gram[slot, i] = products[k, i]
    for i in range(len(columns32)):
        for k, slot in enumerate(slots):
            gram[i, slot] = products[k, i]
    return indices
