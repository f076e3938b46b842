"""The memory limit of ``read_bags``."""

from typing import Any

from scipy import sparse

from sparsekit._io.tables.errors import TableError

_BYTES_PER_DENSE_ENTRY = 16  # float64, before and after the rows are grouped


def check_memory(byte_count: float, max_memory: float) -> None:
    """Raise a `TableError` if ``byte_count`` exceeds ``max_memory``."""
    if byte_count > max_memory:
        cause = (
            f"reading the file needs about {byte_count / 1e9:.3g} GB of memory, "
            f"and the limit is {max_memory / 1e9:.3g} GB"
        )
        raise TableError(cause, "max_memory", "split the file, or increase max_memory")


def densify_matrix(matrix: Any, max_memory: float) -> Any:
    """Return a sparse ``matrix`` as a dense array, and any other value unchanged."""
    if not sparse.issparse(matrix):
        return matrix
    check_memory(_BYTES_PER_DENSE_ENTRY * matrix.shape[0] * matrix.shape[1], max_memory)
    return matrix.toarray()
