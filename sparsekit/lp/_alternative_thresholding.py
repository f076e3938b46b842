"""Thresholding operators for the lp penalty that predate GST."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_floats
from sparsekit.lp._thresholding import check_penalty, convert_threshold_to_lam, gst, gst_threshold

_MAX_NEWTON_STEPS = 60  # at the ITM threshold the root is double, so a step only halves the error
_TABLE_RANGE = 16.0  # in multiples of the threshold


def itm(y: ArrayLike, lam: float, p: float) -> Floats:
    """Apply She's thresholding rule (ITM): the non-zero local minimum, wherever one exists.

    It takes the same root of ``x + lam p x^(p-1) = |y|`` as ``gst``, but from the lower threshold
    ``(2 - p) (lam p / (1 - p)^(1-p))^(1 / (2 - p))``. Between the two thresholds its result is not
    the global minimum. IRLS and IRL1, initialized at ``y``, converge to the same point.

    Parameters
    ----------
    y : array of any shape
        The values to shrink.
    lam : float, at least 0
        The regularization parameter.
    p : float in [0, 1]
        The exponent of the penalty.

    Returns
    -------
    array shaped like ``y``
        The shrunk values.

    References
    ----------
    She, Electronic Journal of Statistics 3, 2009. Taught in lesson 01.

    Examples
    --------
    >>> itm([1.0, 1.3], lam=1, p=0.5).round(6)
    array([0.      , 0.704149])
    """
    values = as_floats(y, "y")
    lam, p = check_penalty(lam, p)
    if p == 1:
        return gst(values, lam, p)
    is_nonzero = np.abs(values) > (2 - p) * (lam * p / (1 - p) ** (1 - p)) ** (1 / (2 - p))
    magnitudes = np.abs(values[is_nonzero])
    inflection = (lam * p * (1 - p)) ** (1 / (2 - p))  # a lower bound on the local minimum
    x = magnitudes
    for _ in range(_MAX_NEWTON_STEPS):
        shrinkage = lam * p * x ** (p - 1)
        derivative = np.maximum(1 + (p - 1) * shrinkage / x, 1e-9)
        previous = x
        x = np.clip(x - (x + shrinkage - magnitudes) / derivative, inflection, x)
        if (previous - x <= 1e-15 * x).all():
            break
    shrunk = np.zeros(values.shape)
    shrunk[is_nonzero] = np.copysign(x, values[is_nonzero])
    return shrunk


def gst_by_table(y: ArrayLike, lam: float, p: float, *, n_entries: int = 10_000) -> Floats:
    """Approximate ``gst`` by linear interpolation in a lookup table (Krishnan and Fergus).

    The table spans 16 thresholds; larger values shrink as much as its last entry. Within one entry
    of the threshold it interpolates across the discontinuity, so the maximum error does not fall
    with ``n_entries``.

    Parameters
    ----------
    y : array of any shape
        The values to shrink.
    lam : float, at least 0
        The regularization parameter.
    p : float in [0, 1]
        The exponent of the penalty.
    n_entries : int
        The length of the table.

    Returns
    -------
    array shaped like ``y``
        The shrunk values.

    References
    ----------
    Krishnan and Fergus, NIPS 2009. See lesson 01.

    Examples
    --------
    >>> gst_by_table([1.3, 2.0], lam=1, p=0.5).round(4)
    array([0.    , 1.6054])
    """
    values = as_floats(y, "y")
    tau = gst_threshold(lam, p)
    table = _make_shrinkage_table(float(p), as_count(n_entries, "n_entries", 2, 10**7))
    if tau == 0:
        return values.copy()
    magnitudes = np.abs(values)
    last_index = table.size - 1
    position = np.minimum(magnitudes, _TABLE_RANGE * tau) / (_TABLE_RANGE * tau) * last_index
    left_index = np.minimum(position.astype(int), last_index - 1)
    shrinkage = tau * (
        table[left_index] + (position - left_index) * (table[left_index + 1] - table[left_index])
    )
    return np.where(
        magnitudes - shrinkage > 1e-12 * magnitudes,
        np.copysign(magnitudes - shrinkage, values),
        0.0,
    )


@lru_cache(maxsize=4)
def _make_shrinkage_table(p: float, n_entries: int) -> Floats:
    """Tabulate ``y - gst(y)`` at threshold 1; other thresholds follow by scaling."""
    inputs = np.linspace(0, _TABLE_RANGE, n_entries)
    return inputs - gst(inputs, convert_threshold_to_lam(1.0, p), p)


def gst_closed_form(y: ArrayLike, lam: float, p: float) -> Floats:
    """Compute ``gst`` in closed form at p = 1/2 or 2/3, as a root of a cubic or a quartic.

    p = 1/2: ``|x| = (4/3) |y| cos^2(phi / 3)``, ``phi = arccos(-(3^1.5 / 4) lam |y|^-1.5)``.

    p = 2/3: ``|x| = ((a + sqrt(2 |y| / a - a^2)) / 2)^3``, where
    ``a^2 = (4/3) sqrt(2 lam) cosh(phi / 3)`` and ``phi = arccosh((27/16) y^2 (2 lam)^-1.5)``.

    Parameters
    ----------
    y : array of any shape
        The values to shrink.
    lam : float, at least 0
        The regularization parameter.
    p : 1/2 or 2/3
        The exponent of the penalty.

    Returns
    -------
    array shaped like ``y``
        The shrunk values.

    References
    ----------
    Xu, Chang, Xu and Zhang, IEEE TNNLS 2012; Cao, Sun and Xu, JVCIR 2013. See lesson 01.

    Examples
    --------
    >>> gst_closed_form([1.3, 2.0], lam=1, p=2 / 3).round(6)
    array([0.      , 1.404735])
    """
    values = as_floats(y, "y")
    lam, p = check_penalty(lam, p)
    if min(abs(p - 1 / 2), abs(p - 2 / 3)) > 1e-9:
        raise ValueError(f"p must be 1/2 or 2/3 for a closed form; got p={p:g}")
    is_nonzero = np.abs(values) > gst_threshold(lam, p)
    # Each formula is applied to |y| = 1, with lam scaled to match, so nothing overflows.
    scaled_lam = np.maximum((lam ** (1 / (2 - p)) / np.abs(values[is_nonzero])) ** (2 - p), 1e-30)
    if p < 0.6:
        gain = 4 / 3 * np.cos(np.arccos(-(3**1.5) / 4 * scaled_lam) / 3) ** 2
    else:
        phi = np.arccosh(27 / 16 * (2 * scaled_lam) ** -1.5)
        a = np.sqrt(4 / 3 * np.sqrt(2 * scaled_lam) * np.cosh(phi / 3))
        gain = ((a + np.sqrt(np.maximum(2 / a - a**2, 0))) / 2) ** 3
    shrunk = np.zeros(values.shape)
    shrunk[is_nonzero] = gain * values[is_nonzero]
    return shrunk
