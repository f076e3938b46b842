"""The momentum step of batch NMF."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats


@jit_compile
def extrapolate_factor(new: Floats, old: Floats, momentum: float, floor: float) -> Floats:
    """Extrapolate along ``new - old``, with the lower bound ``floor * new``."""
    result = np.empty_like(new)
    for k in range(len(new)):
        for i in range(new.shape[1]):
            value = new[k, i]
            result[k, i] = max(value + momentum * (value - old[k, i]), floor * value)
    return result
