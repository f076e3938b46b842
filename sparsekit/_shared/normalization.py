"""Row normalization and exact rescaling."""

import math

import numpy as np

from sparsekit._shared.types import Floats

_MIN_EXPONENT = -1000  # keeps the reciprocal of the scale finite


def normalize_rows(rows: Floats) -> Floats:
    """Scale each vector along the last axis to unit l2 norm. Zero vectors are unchanged.

    The squares of the entries must not overflow or underflow.
    """
    norms = np.sqrt(np.vecdot(rows, rows))
    return np.asarray(rows / replace_zeros_with_one(norms)[..., None])


def replace_zeros_with_one(norms: Floats) -> Floats:
    """Return non-negative ``norms`` as safe divisors."""
    return np.where(norms > 0, norms, 1.0)


def floor_to_power_of_two(value: float) -> float:
    """Return the largest power of two up to ``value``. Division by it has no rounding error."""
    return math.ldexp(0.5, max(math.frexp(value)[1], _MIN_EXPONENT))
