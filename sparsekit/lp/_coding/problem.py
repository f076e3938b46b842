"""The input and output types of the sparse coding solvers."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sparsekit._shared.types import Floats, Numbers
from sparsekit.lp._complex import Matrix
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._penalty import Penalty


@dataclass(frozen=True)
class SparseCode:
    """The result of ``sparse_code``, ``recover``, ``omp`` and ``matching_pursuit``.

    Attributes
    ----------
    x : array (n,), or (n, k) for a batch of k signals
        Complex if ``A`` or ``y`` is.
    n_iter : int
        The number of iterations; for a batch, the maximum over its signals.
    converged : bool
    history : array (n_iter,)
        The objective after each iteration, summed over a batch. The last entry belongs to ``x``.

    Examples
    --------
    >>> from sparsekit import lp
    >>> code = lp.sparse_code([[1, 0], [0, 1]], [3, 0.5], lam=1, p=1)
    >>> code.x, code.converged, float(code.history[-1])
    (array([2., 0.]), True, 2.625)
    """

    x: Numbers
    n_iter: int
    converged: bool
    history: Floats


class Iterate(NamedTuple):
    """One solver iterate, with ``y - A x`` if the solver has already computed it."""

    x: Floats
    converged: bool
    residual: Floats | None = None


type Iterates = Iterator[Iterate]


@dataclass(frozen=True)
class Problem:
    """Minimise ``|A x - y|^2 / 2 + penalty(x)``, starting from ``x0``."""

    dictionary: Dictionary
    y: Floats
    penalty: Penalty
    x0: Floats
    tol: float
    momentum: bool = False
    continuation: bool = False

    @property
    def A(self) -> Matrix:
        return self.dictionary.A

    @property
    def lam(self) -> float:
        return self.penalty.lam

    @property
    def p(self) -> float:
        return self.penalty.p

    def compute_objective(self, step: Iterate) -> float:
        residual = self.y - self.A @ step.x if step.residual is None else step.residual
        return float(np.vdot(residual, residual).real) / 2 + self.penalty.evaluate(step.x)


def has_converged(x: Floats, previous: Floats, tol: float) -> bool:
    """Test for a fixed point. A stationarity test is unusable: for p < 1, zero always passes."""
    return bool(np.abs(x - previous).max() <= tol * np.abs(x).max())


def zero_small_entries(x: Floats, rtol: float) -> Floats:
    """Return ``x`` with the entries up to ``rtol * max |x|`` set to zero."""
    return np.where(np.abs(x) > rtol * np.abs(x).max(), x, 0.0)
