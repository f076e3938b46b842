"""The options, iteration loop and result type of belief propagation on graphs and grids."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

import numpy as np

from sparsekit._shared.iteration import run_until_converged
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_number, as_option

MAX_SWEEPS = 200


@dataclass(frozen=True)
class Beliefs:
    """Marginal probabilities and the log partition function.

    Attributes
    ----------
    marginals : array shaped like ``log_unary``, summing to 1 over its last axis
    n_iter, converged : int, bool
    history : array (n_iter,)
        The residual of each sweep: the largest change of any message, before damping.
    log_partition : float
        Bethe's estimate of ``ln Z``, exact on a forest. ``free_energy`` is its negative.

    Examples
    --------
    >>> from sparsekit.mrf import belief_propagation
    >>> beliefs = belief_propagation([[0, 0], [0, 0]], [[0, 1]], np.zeros((2, 2)))
    >>> round(beliefs.free_energy, 4), beliefs.converged
    (-1.3863, True)
    """

    marginals: Floats
    n_iter: int
    converged: bool
    history: Floats
    log_partition: float

    @property
    def free_energy(self) -> float:
        return -self.log_partition


class Messages(Protocol):
    def sweep(self, damping: float, parallel: bool) -> float: ...

    def compute_marginals(self) -> tuple[Floats, float]: ...


class SweepOptions(NamedTuple):
    max_iter: int
    tol: float
    damping: float
    parallel: bool


def check_sweep_options(max_iter: int, tol: float, damping: float, schedule: str) -> SweepOptions:
    return SweepOptions(
        as_count(max_iter, "max_iter"),
        as_number(tol, "tol", 0),
        as_number(damping, "damping", 0, 1, exclude_high=True),
        as_option(schedule, "schedule", ("sequential", "parallel")) == "parallel",
    )


class SweepRunner:
    """The state of one run of belief propagation."""

    def __init__(self, messages: Messages, options: SweepOptions) -> None:
        self.messages = messages
        self.options = options
        self.n_iter = 0
        self.converged = False
        self.history = np.empty(0)

    def run(self, progress: bool) -> Beliefs:
        """Sweep until convergence, and compute the beliefs once: they cost as much as a sweep."""
        hint = "raise max_iter, or set damping=0.5 if the residuals do not decrease"
        run_until_converged(
            self._iterate_sweeps(), "belief propagation", hint=hint, progress=progress
        )
        return self._compute_beliefs()

    def iterate_beliefs(self) -> Iterator[Beliefs]:
        """Yield the beliefs after every sweep."""
        return (self._compute_beliefs() for _ in self._iterate_sweeps())

    def _iterate_sweeps(self) -> Iterator[Self]:
        max_iter, tol, damping, parallel = self.options
        while self.n_iter < max_iter and not self.converged:
            residual = self.messages.sweep(damping, parallel)
            self.n_iter += 1
            self.history = np.append(self.history, residual)
            self.converged = residual <= tol and self.n_iter >= min(2, max_iter)
            yield self

    def _compute_beliefs(self) -> Beliefs:
        marginals, log_partition = self.messages.compute_marginals()
        return Beliefs(marginals, self.n_iter, self.converged, self.history, log_partition)
