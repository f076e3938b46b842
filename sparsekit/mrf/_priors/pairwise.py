"""Pairwise potentials on the values of neighbouring pixels."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_floats, as_number
from sparsekit.mrf._propagation.model import as_log_potentials


class Prior(ABC):
    """A potential ``psi(a, b)`` on the values of two neighbouring pixels.

    Examples
    --------
    >>> isinstance(Potts(1.0), Prior)
    True
    """

    @abstractmethod
    def log_table(self, values: ArrayLike) -> Floats:
        """Compute ``ln psi(a, b)`` for every pair of the given values.

        Parameters
        ----------
        values : array (q,)
            The value of each state.

        Returns
        -------
        array (q, q)
            Rows are for the left or upper pixel.
        """


class DifferencePrior(Prior):
    """A prior that depends only on ``d = a - b``. Subclasses implement ``energy``.

    ``psi = exp(-energy(d))``, with ``d`` in the units of the image that it is used on.

    Examples
    --------
    >>> class Cauchy(DifferencePrior):
    ...     def energy(self, d):
    ...         return np.log1p(np.square(d))
    >>> np.exp(Cauchy().log_table([0, 1]))
    array([[1. , 0.5],
           [0.5, 1. ]])
    """

    @abstractmethod
    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """

    def log_table(self, values: ArrayLike) -> Floats:
        """Compute ``ln psi(a, b)`` for every pair of the given values.

        Parameters
        ----------
        values : array (q,)
            The value of each state.

        Returns
        -------
        array (q, q)
            Rows are for the left or upper pixel.
        """
        levels = as_floats(values, "values", ndim=1)
        return 0.0 - self.energy(levels[:, None] - levels)


@dataclass(frozen=True)
class Potts(DifferencePrior):
    """The Potts prior: ``psi = exp(coupling)`` for equal labels, and 1 otherwise.

    Parameters
    ----------
    coupling : float
        K in the lessons. 0 makes pixels independent, and a negative value favours unequal labels.

    Examples
    --------
    >>> Potts(1.5).log_table([0, 1])
    array([[1.5, 0. ],
           [0. , 1.5]])
    """

    coupling: float

    def __post_init__(self) -> None:
        as_number(self.coupling, "coupling")

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        return np.where(as_floats(d, "d") == 0, -float(self.coupling), 0.0)


@dataclass(frozen=True)
class _ScaledPrior(DifferencePrior):
    alpha: float

    def __post_init__(self) -> None:
        as_number(self.alpha, "alpha", 0)


@dataclass(frozen=True)
class _ThresholdedPrior(_ScaledPrior):
    threshold: float

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.threshold, "threshold", 0, exclude_low=True)


@dataclass(frozen=True)
class Gaussian(_ScaledPrior):
    """The quadratic prior ``psi = exp(-alpha d^2)``, which blurs edges.

    Parameters
    ----------
    alpha : float
        The strength, at least 0.

    Examples
    --------
    >>> Gaussian(alpha=0.5).energy([0, 1, 4])
    array([0. , 0.5, 8. ])
    """

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        return self.alpha * as_floats(d, "d") ** 2


@dataclass(frozen=True)
class Huber(_ThresholdedPrior):
    """Gaussian up to ``|d| = T``, and ``exp(-alpha (2 T |d| - T^2))`` beyond; T is ``threshold``.

    Parameters
    ----------
    alpha : float
        The strength, at least 0.
    threshold : float
        The difference at which the energy changes its form; above 0.

    Examples
    --------
    >>> Huber(alpha=0.5, threshold=2).energy([0, 1, 4])
    array([0. , 0.5, 6. ])
    """

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        magnitude = np.abs(as_floats(d, "d"))
        capped = np.minimum(magnitude, self.threshold)
        return np.asarray(self.alpha * capped * (2 * magnitude - capped))


@dataclass(frozen=True)
class SaturatedQuadratic(_ThresholdedPrior):
    """The truncated quadratic prior ``psi = exp(-alpha min(d^2, threshold^2))``.

    Parameters
    ----------
    alpha : float
        The strength, at least 0.
    threshold : float
        The difference at which the energy changes its form; above 0.

    Examples
    --------
    >>> SaturatedQuadratic(alpha=0.5, threshold=2).energy([0, 1, 4])
    array([0. , 0.5, 2. ])
    """

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        return np.asarray(self.alpha * np.minimum(np.abs(as_floats(d, "d")), self.threshold) ** 2)


@dataclass(frozen=True)
class TruncatedLinear(_ThresholdedPrior):
    """The truncated linear prior ``psi = exp(-alpha min(|d|, threshold))``.

    Parameters
    ----------
    alpha : float
        The strength, at least 0.
    threshold : float
        The difference at which the energy changes its form; above 0.

    Examples
    --------
    >>> TruncatedLinear(alpha=0.5, threshold=2).energy([0, 1, 4])
    array([0. , 0.5, 1. ])
    """

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        return np.asarray(self.alpha * np.minimum(np.abs(as_floats(d, "d")), self.threshold))


@dataclass(frozen=True)
class GeneralizedSparse(_ScaledPrior):
    """``psi = exp(-alpha |d|^p)``: Gaussian at p = 2, total variation at 1 and Potts at 0.

    Parameters
    ----------
    alpha : float
        The strength, at least 0.
    p : float
        The exponent, from 0 to 2.

    Examples
    --------
    >>> GeneralizedSparse(alpha=0.5, p=0.5).energy([0, 1, 4])
    array([0. , 0.5, 1. ])
    """

    p: float

    def __post_init__(self) -> None:
        super().__post_init__()
        as_number(self.p, "p", 0, 2)

    def energy(self, d: ArrayLike) -> Floats:
        """Compute the energy ``-ln psi`` of each difference.

        Parameters
        ----------
        d : array
            Differences between neighbours.

        Returns
        -------
        array
            Shaped like ``d``.
        """
        magnitude = np.abs(as_floats(d, "d"))
        return np.where(magnitude > 0, self.alpha * magnitude**self.p, 0.0)  # NumPy's 0**0 is 1


@dataclass(frozen=True, eq=False, init=False)
class Tabulated(Prior):
    """Any potential, given as a table.

    Parameters
    ----------
    log_pairwise : array (q, q)
        ``ln psi(a, b)``, where a is the left or upper pixel. ``-inf`` forbids a pair.
    values : increasing array (q,), optional
        The gray level of each row; 0 to q - 1 by default. Other levels take the nearest row.

    Examples
    --------
    >>> Tabulated([[0, -1], [-2, 0]], values=[0, 255]).log_table([10, 250])
    array([[ 0., -1.],
           [-2.,  0.]])
    """

    log_pairwise: Floats = field(repr=False)
    values: Floats = field(repr=False)

    def __init__(self, log_pairwise: ArrayLike, values: ArrayLike | None = None) -> None:
        table = as_log_potentials(log_pairwise, "log_pairwise", ndim=2)
        levels = as_floats(range(len(table)) if values is None else values, "values", ndim=1)
        if table.shape[0] != table.shape[1]:
            raise ValueError(f"log_pairwise must be square; got shape={table.shape}")
        if len(levels) != len(table) or (np.diff(levels) <= 0).any():
            raise ValueError(f"values must be {len(table)} increasing numbers; got {levels}")
        object.__setattr__(self, "log_pairwise", table.copy())
        object.__setattr__(self, "values", levels.copy())

    def log_table(self, values: ArrayLike) -> Floats:
        """Compute ``ln psi(a, b)`` for every pair of the given values.

        Parameters
        ----------
        values : array (q,)
            The value of each state.

        Returns
        -------
        array (q, q)
            Rows are for the left or upper pixel.
        """
        bin_edges = (self.values[1:] + self.values[:-1]) / 2
        rows = np.searchsorted(bin_edges, as_floats(values, "values", ndim=1))
        return self.log_pairwise[np.ix_(rows, rows)]


def check_prior(prior: object) -> Prior:
    """Return ``prior`` after checking its type."""
    if not isinstance(prior, Prior):
        raise ValueError(f"prior must be a Prior, such as mrf.Potts(1.0); got {prior!r}")
    return prior


def make_state_table(prior: Prior, q: int) -> Floats:
    """Return ``ln psi`` (q, q) for the states 0 to q - 1."""
    if not isinstance(prior, Tabulated):
        return check_prior(prior).log_table(np.arange(q))
    if len(prior.values) != q:
        raise ValueError(f"prior must have {q} states, as log_unary has; got {len(prior.values)}")
    return prior.log_pairwise
