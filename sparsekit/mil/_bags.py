"""Ragged bags, packed into one matrix."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_numeric, require_finite, require_memory

type BagList = Iterable[ArrayLike | sparse.sparray | sparse.spmatrix]

_PEAK_COPIES = 3  # the packed instances, and up to two more copies inside a learner
_BYTES_PER_SPARSE_ITEM = 100  # the peak, for each non-zero and each feature


@dataclass(frozen=True)
class Bags:
    """Bag i holds the rows ``starts[i]:starts[i + 1]`` of ``instances``, an array or a CSR matrix.

    ``sample_weight`` is the number of times that each bag counts. Derived bags do not inherit it.
    """

    instances: Any
    starts: Ints
    sample_weight: Floats | None = None

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def sizes(self) -> Ints:
        return np.diff(self.starts)

    @property
    def n_instances(self) -> int:
        return int(self.starts[-1])

    @property
    def frequencies(self) -> Floats:
        """``sample_weight``, or ones if that is None."""
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @property
    def n_weighted_instances(self) -> float:
        """The number of instances if each bag were repeated ``sample_weight`` times."""
        return float(self.frequencies @ self.sizes)

    def compute_median_size(self) -> float:
        """Return the weighted median of the bag sizes."""
        order = np.argsort(self.sizes)
        cumulative = self.frequencies[order].cumsum()
        half = cumulative[-1] / 2
        middle = [cumulative.searchsorted(half, "left"), cumulative.searchsorted(half, "right")]
        return float(self.sizes[order[middle]].mean())

    def sample_rows(self, max_count: int) -> Ints:
        """Return up to ``max_count`` evenly spaced instance indices, with repetition by weight."""
        offsets = np.append(0, np.cumsum(self.frequencies * self.sizes))
        positions = np.arange(0, offsets[-1], 1 + offsets[-1] // max_count)
        bag = offsets[:-1].searchsorted(positions, "right") - 1
        within_bag_indices = (positions - offsets[bag]) % self.sizes[bag]
        return np.asarray(self.starts[bag] + within_bag_indices, np.int64)

    @property
    def bag_indices(self) -> Ints:
        """The bag index of each instance."""
        return self.repeat_per_instance(np.arange(len(self)))

    def repeat_per_instance(self, per_bag: NDArray[Any]) -> NDArray[Any]:
        """Repeat each bag's value for each of its instances."""
        return np.repeat(per_bag, self.sizes, axis=0)

    def split(self, per_instance: Any) -> list[Any]:
        """Split per-instance values into one array per bag."""
        return [per_instance[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def reduce_max(self, per_instance: Floats) -> Floats:
        """Return the maximum of ``per_instance`` over each bag."""
        return np.maximum.reduceat(per_instance, self.starts[:-1])

    def to_singletons(self) -> Bags:
        """Return one single-instance bag per instance."""
        return Bags(self.instances, np.arange(self.n_instances + 1))

    def subsample(self, limit: int | Ints, rng: np.random.Generator) -> Bags:
        """Sample at most ``limit`` instances from each bag. A limit of 0 drops the bag."""
        sizes = np.minimum(self.sizes, limit)
        if (sizes == self.sizes).all():
            return self
        shuffled = np.argsort(self.bag_indices + rng.random(self.starts[-1]) / 2)
        is_kept = np.arange(self.starts[-1]) < self.repeat_per_instance(self.starts[:-1] + sizes)
        return Bags(self.instances[shuffled[is_kept]], compute_starts(sizes[sizes > 0]))

    def iterate_batches(self, n_instances: int) -> Iterator[Bags]:
        """Yield batches of consecutive whole bags, with about ``n_instances`` in each."""
        first_bags = np.unique(self.starts[:-1] // n_instances, return_index=True)[1]
        for start_bag, stop_bag in zip(first_bags, [*first_bags[1:], len(self)], strict=True):
            offsets = self.starts[start_bag : stop_bag + 1]
            yield Bags(self.instances[offsets[0] : offsets[-1]], offsets - offsets[0])


def compute_starts(sizes: ArrayLike) -> Ints:
    """Return the offset of each bag, followed by the total number of instances."""
    return np.concatenate([[0], np.cumsum(sizes)], dtype=np.int64)


def require_bag_list(X: Any) -> None:
    """Raise ``ValueError`` if ``X`` is a single matrix, a string or not iterable."""
    if not np.iterable(X) or isinstance(X, str) or getattr(X, "ndim", None) == 2:
        received = f"{type(X).__name__} of shape {getattr(X, 'shape', ())}"
        raise ValueError(
            f"X must be a list of 2-D arrays, one per bag, as from mil.read_bags; got {received}"
        )


def pack_bags(X: BagList, max_memory: float) -> Bags:
    """Validate the bags and concatenate them into one finite float64 matrix.

    The matrix is sparse, with no duplicate entries or stored zeros, if any bag is sparse.
    """
    require_bag_list(X)
    bags = [_as_bag(bag, f"bag {i} of X") for i, bag in enumerate(X)]
    if not bags:
        raise ValueError("X must not be empty; got 0 bags")
    n_features = bags[0].shape[1]
    for i, bag in enumerate(bags):
        if bag.shape[1] != n_features:
            raise ValueError(
                "X must have the same number of features in every bag; "
                f"bag 0 has {n_features} and bag {i} has {bag.shape[1]}"
            )
    is_sparse = not all(isinstance(bag, np.ndarray) for bag in bags)
    n_bytes = _PEAK_COPIES * 8 * sum(bag.size for bag in bags)
    if is_sparse:
        n_bytes = _BYTES_PER_SPARSE_ITEM * (sum(bag.size for bag in bags) + n_features)
    require_memory(n_bytes, max_memory, "pass fewer bags or features in X")
    offsets = compute_starts([bag.shape[0] for bag in bags])
    if is_sparse:
        blocks = [sparse.csr_array(bag) if isinstance(bag, np.ndarray) else bag for bag in bags]
        instances = sparse.csr_array(sparse.vstack(blocks, format="csr"), dtype=float, copy=True)
        instances.sum_duplicates()
        instances.eliminate_zeros()
    else:
        instances = np.concatenate(bags, out=np.empty((offsets[-1], n_features)))
    if not np.isfinite(instances.data if is_sparse else instances).all():
        for i, (start, stop) in enumerate(pairwise(offsets)):
            rows = instances[start:stop]
            require_finite(rows.data if is_sparse else rows, f"bag {i} of X")
    return Bags(instances, offsets)


def _as_bag(bag: Any, name: str) -> Any:
    if isinstance(bag, np.ndarray) or not sparse.issparse(bag):
        return as_numeric(bag, name, ndim=2)
    if bag.ndim != 2 or 0 in bag.shape or bag.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a non-empty 2-D matrix of real numbers; "
            f"got shape={bag.shape} and dtype={bag.dtype}"
        )
    return bag.tocsr()


def get_column_names(X: BagList, expected: list[Any] | None = None) -> list[Any] | None:
    """Return the column names of data frame bags, which must match each other and ``expected``."""
    for i, bag in enumerate(X if isinstance(X, Collection) else ()):
        names = list(getattr(bag, "columns", expected or [])) or None
        if expected and names != expected:
            raise ValueError(f"bag {i} of X must have the columns {expected}; got {names}")
        expected = names
    return expected
