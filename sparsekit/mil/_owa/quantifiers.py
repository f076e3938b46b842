"""Linguistic quantifiers, such as "few" and "most", and their OWA weights."""

import math
from collections.abc import Mapping
from types import MappingProxyType

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_floats, as_number

type Quantifier = str | float

#: The seven named quantifiers, and the exponent gamma of Q(t) = t^gamma that each stands for.
QUANTIFIERS: Mapping[str, float] = MappingProxyType(
    {
        "at least one": 0.0,
        "few": 0.1,
        "some": 0.5,
        "half": 1.0,
        "many": 2.0,
        "most": 10.0,
        "all": math.inf,
    }
)
_EXPONENTS_BY_NAME = {**QUANTIFIERS, "max": 0.0, "mean": 1.0, "min": math.inf}
_MAX_BAG_SIZE = 10**8


def quantify(share: ArrayLike, quantifier: Quantifier) -> Floats:
    """Evaluate the quantifier ``Q(t) = t^gamma`` at fractions t of a bag's instances.

    Parameters
    ----------
    share : array
        The fractions t, of any shape, in [0, 1].
    quantifier : str or float
        As for ``owa_weights``. Q(0) = 0 and Q(1) = 1 hold for every one of them.

    Returns
    -------
    array
        Shaped like ``share``.

    Examples
    --------
    >>> quantify([0, 0.25, 1], "some")
    array([0. , 0.5, 1. ])
    """
    fractions = as_floats(share, "share", non_negative=True)
    if fractions.max() > 1:
        raise ValueError(f"share must be in [0, 1]; got a maximum of {fractions.max():g}")
    return _evaluate_quantifier(fractions, as_exponent(quantifier))


def owa_weights(n: int, quantifier: Quantifier) -> Floats:
    """Compute the OWA weights for a bag of size ``n``: ``v_j = Q(j / n) - Q((j - 1) / n)``.

    Parameters
    ----------
    n : int
        The bag's size, from 1 to 10^8.
    quantifier : str or float
        The exponent gamma of ``Q(t) = t^gamma``, from 0 to infinity, or a name: "at least one" or
        "max" (0), "few" (0.1), "some" (0.5), "half" or "mean" (1), "many" (2), "most" (10), "all"
        or "min" (infinity). A smaller exponent puts more weight on the largest values.

    Returns
    -------
    (n,) array
        Non-negative and summing to 1. The first weight goes to the largest value.

    References
    ----------
    Yager, IEEE Transactions on Systems, Man and Cybernetics 18, 1988. Taught in lesson 15.

    Examples
    --------
    >>> owa_weights(4, "many")
    array([0.0625, 0.1875, 0.3125, 0.4375])
    """
    size = as_count(n, "n", high=_MAX_BAG_SIZE)
    return np.diff(_evaluate_quantifier(np.arange(size + 1) / size, as_exponent(quantifier)))


def orness(weights: ArrayLike | Quantifier, n: int | None = None) -> float:
    """Compute the orness of OWA weights: 1 for the maximum, and 0 for the minimum.

    ``orness = sum_j v_j (n - j) / (n - 1)``. For ``n = 1`` it is defined as 0.5.

    Parameters
    ----------
    weights : (n,) array, or a quantifier
        Weights of the ranks, largest value first. They are scaled to sum to 1.
    n : int, optional
        The bag size for a quantifier. Without it the result is the limit for large bags,
        ``1 / (1 + gamma)``.

    Returns
    -------
    float
        From 0 to 1.

    Examples
    --------
    >>> orness([0.5, 0.5, 0])
    0.75
    >>> round(orness("few"), 3), round(orness("few", n=4), 3)
    (0.909, 0.925)
    """
    if isinstance(weights, str | int | float | np.number):
        quantifier = weights if isinstance(weights, str) else float(weights)
        if n is None:
            return 1 / (1 + as_exponent(quantifier))
        weights = owa_weights(n, quantifier)
    v = as_floats(weights, "weights", ndim=1, non_negative=True)
    if n is not None and as_count(n, "n") != v.size:
        raise ValueError(f"n must equal the number of weights, {v.size}; got n={n}")
    if not v.any():
        raise ValueError(f"weights must have a positive sum; got {v.size} zeros")
    return float(np.average(np.linspace(1, 0, v.size), weights=v / v.max())) if v.size > 1 else 0.5


def exponent_for_orness(orness: float) -> float:
    """Compute the exponent ``gamma = 1 / orness - 1``, which has this orness for large bags.

    Parameters
    ----------
    orness : float
        From 0 to 1.

    Returns
    -------
    float
        The exponent, from infinity to 0.

    Examples
    --------
    >>> exponent_for_orness(0.8), exponent_for_orness(0)
    (0.25, inf)
    """
    validated_orness = as_number(orness, "orness", 0, 1)
    return 1 / validated_orness - 1 if validated_orness else math.inf


def as_exponent(
    quantifier: object, name: str = "quantifier", extra_options: tuple[str, ...] = ()
) -> float:
    """Convert a name or number to gamma. The error message also lists ``extra_options``."""
    if not isinstance(quantifier, str):
        is_infinite = isinstance(quantifier, float | np.floating) and quantifier == math.inf
        return math.inf if is_infinite else as_number(quantifier, name, 0)
    normalized_name = quantifier.lower().replace("_", " ").replace("-", " ")
    if normalized_name not in _EXPONENTS_BY_NAME:
        names = ", ".join(map(repr, (*extra_options, *_EXPONENTS_BY_NAME)))
        raise ValueError(f"{name} must be an exponent or one of {names}; got {quantifier!r}")
    return _EXPONENTS_BY_NAME[normalized_name]


def _evaluate_quantifier(fractions: Floats, gamma: float) -> Floats:
    return np.where(fractions > 0, fractions**gamma, 0.0)  # 0^0 must count as 0
