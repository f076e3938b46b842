"""Synthetic multiple-instance data with instance labels."""

import numpy as np

from sparsekit._shared.types import Bools, Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_number,
    require_memory,
)

_BAG_OVERHEAD_BYTES = 300


def make_bags(
    n_bags: int = 100,
    *,
    bag_size: int | tuple[int, int] = (5, 15),
    n_features: int = 2,
    n_informative: int = 2,
    share: float = 0.0,
    separation: float = 3.0,
    spread: float = 0.5,
    positive_bags: float = 0.5,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[list[Floats], Ints, list[Bools]]:
    """Generate bags of standard normal instances, with a Gaussian cluster of positive instances.

    Parameters
    ----------
    n_bags : int
        The number of bags, at least 2.
    bag_size : int, or (smallest, largest)
        The number of instances per bag.
    n_features, n_informative : int
        Positive instances differ from negatives only in the first ``n_informative`` features.
    share : float in [0, 1]
        The witness rate: the fraction of positive instances in a positive bag (at least one).
    separation, spread : float
        The positive cluster's distance from the origin (on the diagonal) and standard deviation.
    positive_bags : float in (0, 1)
        The fraction of positive bags; each class gets at least one.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit for the result, in bytes.

    Returns
    -------
    bags : list of (n_i, n_features) arrays
        The instances.
    y : (n_bags,) array
        The bag labels, 1 and 0, in random order.
    planted : list of (n_i,) boolean arrays
        The instance labels: true for positive instances.

    Examples
    --------
    >>> bags, y, planted = make_bags(4, bag_size=10, share=0.3, random_state=0)
    >>> bags[0].shape, sorted(int(mask.sum()) for mask in planted)
    ((10, 2), [0, 0, 3, 3])
    """
    n_bags = as_count(n_bags, "n_bags", 2)
    n_features = as_count(n_features, "n_features")
    n_informative = min(as_count(n_informative, "n_informative"), n_features)
    size_range = [as_count(size, "bag_size") for size in np.ravel(bag_size).tolist()]
    if len(size_range) not in (1, 2) or size_range[0] > size_range[-1]:
        raise ValueError(f"bag_size must be an integer or (smallest, largest); got {bag_size!r}")
    witness_rate = as_number(share, "share", 0, 1)
    spread = as_number(spread, "spread", 0)
    offset = as_number(separation, "separation", 0) / np.sqrt(n_informative)
    positive_fraction = as_number(
        positive_bags, "positive_bags", 0, 1, exclude_low=True, exclude_high=True
    )
    bytes_per_bag = 8 * size_range[-1] * n_features + _BAG_OVERHEAD_BYTES
    require_memory(n_bags * bytes_per_bag, max_memory, "lower n_bags")
    rng = as_generator(random_state)

    n_positive_bags = np.clip(round(positive_fraction * n_bags), 1, n_bags - 1)
    y = (rng.permutation(n_bags) < n_positive_bags).astype(np.int64)
    bags = []
    instance_labels = []
    for label, size in zip(y, rng.integers(size_range[0], size_range[-1] + 1, n_bags), strict=True):
        bag = rng.normal(size=(size, n_features))
        n_positive = max(1, round(witness_rate * size)) if label else 0
        is_positive = rng.permutation(size) < n_positive
        bag[is_positive, :n_informative] = offset + spread * bag[is_positive, :n_informative]
        bags.append(bag)
        instance_labels.append(is_positive)
    return bags, y, instance_labels
