"""Normalization for answers that are defined up to a scale factor."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def normalize_sum(weights: ArrayLike) -> NDArray[np.float64]:
    """Return ``weights`` divided by their sum."""
    values = np.asarray(weights, dtype=float)
    return np.asarray(values / values.sum())
