"""Loopy belief propagation on any graph."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import ArrayLike

from sparsekit._shared.iteration import copy_signature
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY
from sparsekit.mrf._propagation.graph_messages import GraphMessages
from sparsekit.mrf._propagation.model import check_model
from sparsekit.mrf._propagation.sweeps import MAX_SWEEPS, Beliefs, SweepRunner, check_sweep_options


def belief_propagation(
    log_unary: ArrayLike,
    edges: ArrayLike,
    log_pairwise: ArrayLike,
    *,
    max_iter: int = MAX_SWEEPS,
    tol: float = 1e-8,
    damping: float = 0.0,
    schedule: str = "sequential",
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Beliefs:
    """Compute the marginals of a pairwise MRF on any graph by sum-product belief propagation.

    The model is ``P(x) = prod_i phi_i(x_i) prod_ij psi_ij(x_i, x_j) / Z``, and the update is
    ``m_ij(b) = sum_a psi_ij(a, b) phi_i(a) prod_(k != j) m_ki(a)``. The result is exact on a
    forest, after two sequential sweeps, and approximate on a graph with cycles.

    Parameters
    ----------
    log_unary : array (N, q)
        ``ln phi``. Here and in ``log_pairwise`` any magnitude is safe; ``-inf`` forbids a state.
    edges : int array (E, 2)
        Each edge once, in either direction.
    log_pairwise : array (q, q) or (E, q, q)
        ``ln psi``, shared or for each edge. Rows are the states of the edge's first node.
    max_iter, tol : int, float
        Stop after this many sweeps, or once no log-message changes by more than ``tol``.
    damping : float in [0, 1)
        The weight of the old log-message in each update. Damping suppresses oscillation.
    schedule : "sequential" or "parallel"
        Whether an updated message is used within the same sweep, or only in the next one.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        The memory limit in bytes; the call needs about ``64 E q``.

    Returns
    -------
    Beliefs
        The marginals, and Bethe's ``ln Z``.

    References
    ----------
    Pearl, 1988; Yedidia, Freeman and Weiss, 2005. Taught in lesson 05.

    Examples
    --------
    >>> import numpy as np
    >>> log_unary = np.log([[0.9, 0.1], [0.5, 0.5]])
    >>> belief_propagation(log_unary, [[0, 1]], np.log([[3, 1], [1, 3]])).marginals
    array([[0.9, 0.1],
           [0.7, 0.3]])
    """
    runner = _make_runner(
        log_unary, edges, log_pairwise, max_iter, tol, damping, schedule, max_memory
    )
    return runner.run(progress)


@copy_signature(belief_propagation)
def belief_propagation_steps(**arguments: Any) -> Iterator[Beliefs]:
    """Run ``belief_propagation``, and yield the beliefs after every sweep.

    Parameters
    ----------
    log_unary, edges, log_pairwise, max_iter, tol, damping, schedule, max_memory
        As for ``belief_propagation``. Stopping at ``max_iter`` gives no warning here.

    Returns
    -------
    iterator of Beliefs
        After each sweep.

    Examples
    --------
    >>> steps = belief_propagation_steps([[1, 0], [0, 0]], [[0, 1]], [[1, 0], [0, 1]])
    >>> [step.converged for step in steps]
    [False, True]
    """
    return _make_runner(**arguments).iterate_beliefs()


def _make_runner(
    log_unary: ArrayLike,
    edges: ArrayLike,
    log_pairwise: ArrayLike,
    max_iter: int,
    tol: float,
    damping: float,
    schedule: str,
    max_memory: float,
) -> SweepRunner:
    options = check_sweep_options(max_iter, tol, damping, schedule)
    messages = GraphMessages(*check_model(log_unary, edges, log_pairwise), max_memory)
    return SweepRunner(messages, options)
