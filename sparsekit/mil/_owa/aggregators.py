"""Aggregation operators: ordered weighted averages and noisy-OR."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import gen_batches

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_contiguous, as_floats, as_numeric, require_finite
from sparsekit.mil._bags import compute_starts
from sparsekit.mil._owa.pooling import Pooling
from sparsekit.mil._owa.quantifiers import Quantifier, as_exponent, owa_weights
from sparsekit.mil._owa.sorting import LANES, allocate_sort_buffer, sort_columns

_MAX_SORTING_NETWORK_SIZE = 32  # for larger bags np.sort is as fast
_CHUNK_SIZE = 2**16  # values converted at a time, so that the copy stays in the cache


def owa(values: ArrayLike | Sequence[ArrayLike], quantifier: Quantifier) -> Any:
    """Compute the ordered weighted average ``sum_j v_j pi_(j)``, for ``pi_(1) >= ... >= pi_(n)``.

    Parameters
    ----------
    values : (n,) array, (..., n) array, or list of 1-D arrays of any lengths
        One bag, or one bag per row. The values need not be probabilities.
    quantifier : str or float
        A name such as "some", or an exponent; it gives ``v = owa_weights(n, quantifier)``.

    Returns
    -------
    float or array
        A float for one bag, or else one value per bag.

    References
    ----------
    Yager, IEEE Transactions on Systems, Man and Cybernetics 18, 1988. Taught in lesson 15.

    Examples
    --------
    >>> round(owa([0.6, 0.9, 0.1, 0.5], "some"), 4)
    0.6671
    >>> owa([[0.2, 0.8], [0.4], [0.1, 0.3, 0.2]], "at least one")
    array([0.8, 0.4, 0.3])
    """
    gamma = as_exponent(quantifier)
    if ragged := _as_ragged(values, "values"):
        return Pooling(ragged[1], gamma).compute_owa(ragged[0])
    array = as_numeric(values, "values")  # type: ignore[arg-type]
    n = array.shape[-1] if array.ndim else 1
    rows = array.reshape(-1, n)
    ascending_weights = owa_weights(n, gamma)[::-1].copy()
    averages = np.zeros(len(rows))
    block = allocate_sort_buffer(min(n, _MAX_SORTING_NETWORK_SIZE), np.float64)
    for chunk in gen_batches(len(rows), 1 + _CHUNK_SIZE // n):
        if n <= _MAX_SORTING_NETWORK_SIZE:
            _accumulate_owa(as_contiguous(rows[chunk]), ascending_weights, block, averages[chunk])
        else:
            with np.errstate(invalid="ignore"):  # infinite input raises below
                averages[chunk] = np.sort(as_contiguous(rows[chunk])) @ ascending_weights
    if not np.isfinite(averages).all():
        require_finite(array, "values")
    return averages.reshape(array.shape[:-1]) if array.ndim > 1 else float(averages[0])


def noisy_or(probabilities: ArrayLike | Sequence[ArrayLike]) -> Any:
    """Compute the probability that any of independent events occurs: ``1 - prod_j (1 - pi_j)``.

    The product is computed in log space, so 1,000 probabilities of 1e-20 give 1e-17 and not 0.

    Parameters
    ----------
    probabilities : (n,) array, (..., n) array, or list of 1-D arrays of any lengths
        One bag, or one bag per row, with values in [0, 1].

    Returns
    -------
    float or array
        A float for one bag, or else one value per bag.

    References
    ----------
    Viola, Platt and Zhang, NIPS 2005. Taught in lesson 15.

    Examples
    --------
    >>> round(noisy_or([0.9, 0.6, 0.5, 0.1]), 3)
    0.982
    """
    ragged = _as_ragged(probabilities, "probabilities")
    flat_values: Any = ragged[0] if ragged else probabilities
    pi = as_floats(flat_values, "probabilities")
    if pi.min() < 0 or pi.max() > 1:
        raise ValueError(f"probabilities must be in [0, 1]; got [{pi.min():g}, {pi.max():g}]")
    with np.errstate(divide="ignore"):  # pi = 1 correctly gives ln(1 - pi) = -inf
        log_complements = np.log1p(-np.atleast_1d(pi))
    log_product = (
        np.add.reduceat(log_complements, ragged[1][:-1]) if ragged else log_complements.sum(axis=-1)
    )
    probability = np.abs(np.expm1(log_product))
    return probability if probability.ndim else float(probability)


def _as_ragged(values: Any, name: str) -> tuple[Floats, Ints] | None:
    """Return the concatenated values and offsets of ragged bags, or None for rectangular input."""
    is_object_array = getattr(values, "dtype", None) == np.dtype(object) and values.ndim == 1
    if not (isinstance(values, list | tuple) or is_object_array):
        return None
    first: Any = next(iter(values), None)
    if not hasattr(first, "__len__") or as_numeric(first, f"{name}[0]").ndim != 1:
        return None
    bags = [as_numeric(bag, f"{name}[{i}]", ndim=1) for i, bag in enumerate(values)]
    sizes = [bag.size for bag in bags]
    if min(sizes) == max(sizes) and not is_object_array:
        return None
    return as_floats(np.concatenate(bags), name), compute_starts(sizes)


@jit_compile
def _accumulate_owa(
    rows: Floats, ascending_weights: Floats, block: Floats, averages: Floats
) -> None:
    for start in range(0, len(rows), LANES):
        bags = rows[start : start + LANES]
        sums = averages[start : start + LANES]
        for lane in range(sums.size):
            for j in range(len(block)):
                block[j, lane] = bags[lane, j]
        for j in range(len(block)):
            for lane in range(sums.size):
                sums[lane] += 0 * block[j, lane]  # propagates NaN, which min and max would drop
        sort_columns(block, len(block))
        for j, weight in enumerate(ascending_weights):
            for lane in range(sums.size):
                sums[lane] += weight * block[j, lane]
