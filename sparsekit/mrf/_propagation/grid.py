"""Loopy belief propagation on the pixels of an image."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.iteration import copy_signature
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, require_memory
from sparsekit.mrf._priors.pairwise import Prior, make_state_table
from sparsekit.mrf._propagation.graph_messages import GraphMessages
from sparsekit.mrf._propagation.grid_messages import GridMessages, select_dtype
from sparsekit.mrf._propagation.model import Weights, as_log_potentials, as_weights, grid_edges
from sparsekit.mrf._propagation.sweeps import (
    MAX_SWEEPS,
    Beliefs,
    Messages,
    SweepOptions,
    SweepRunner,
    check_sweep_options,
)


def grid_belief_propagation(
    log_unary: ArrayLike,
    prior: Prior,
    *,
    weights: Weights | None = None,
    max_iter: int = MAX_SWEEPS,
    tol: float = 1e-4,
    damping: float = 0.0,
    schedule: str = "sequential",
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Beliefs:
    """Run sum-product belief propagation on the 4-connected grid of an image.

    The model is that of ``belief_propagation``, and this solver is many times faster.

    A Potts message is ``1 + (e^K - 1) cavity``, at a cost of q; any other prior costs q^2.
    Messages are single precision if the prior's range and ``tol`` allow.

    Parameters
    ----------
    log_unary : array (H, W, q)
        ``ln phi``; ``-inf`` forbids a state.
    prior : Prior
        ``Potts(coupling)`` or any other; the states have the values 0 to q - 1.
    weights : pair of arrays (H, W - 1) and (H - 1, W), optional
        The non-negative factor of ``ln psi`` on each horizontal and vertical edge.
        ``contrast_weights`` makes them from an image. Weights select the general solver, which
        needs ``64 H W q^2`` bytes, unless the prior is Potts with ``0 <= K * weight <= 16`` and
        ``tol`` is 0 or at least 1e-5.
    max_iter, tol : int, float
        Stop after this many sweeps, or once no message has a relative change above ``tol``.
    damping : float in [0, 1)
        The weight of the old message in each update.
    schedule : "sequential" or "parallel"
        Row by row, in alternating directions; or all messages synchronously.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        Bytes; the call needs about ``32 H W q``.

    Returns
    -------
    Beliefs
        The marginals, and Bethe's ``ln Z``.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> evidence = np.ones((3, 3, 3))
    >>> evidence[0, 0, 0] = evidence[2, 2, 1] = 4
    >>> grid_belief_propagation(np.log(evidence), Potts(1.0)).marginals[1, 1].round(2)
    array([0.38, 0.38, 0.24])
    """
    runner = _make_runner(log_unary, prior, weights, max_iter, tol, damping, schedule, max_memory)
    return runner.run(progress)


@copy_signature(grid_belief_propagation)
def grid_belief_propagation_steps(**arguments: Any) -> Iterator[Beliefs]:
    """Run ``grid_belief_propagation``, and yield the beliefs after every sweep.

    Reaching ``max_iter`` gives no warning here, so this also suits a fixed number of sweeps.

    Parameters
    ----------
    log_unary, prior, weights, max_iter, tol, damping, schedule, max_memory
        As for ``grid_belief_propagation``.

    Returns
    -------
    iterator of Beliefs
        After each sweep.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> log_unary = np.eye(4).reshape(2, 2, 4)
    >>> *_, beliefs = grid_belief_propagation_steps(log_unary, Potts(1), max_iter=2)
    >>> beliefs.n_iter
    2
    """
    return _make_runner(**arguments).iterate_beliefs()


def _make_runner(
    log_unary: ArrayLike,
    prior: Prior,
    weights: Weights | None,
    max_iter: int,
    tol: float,
    damping: float,
    schedule: str,
    max_memory: float,
) -> SweepRunner:
    options = check_sweep_options(max_iter, tol, damping, schedule)
    return SweepRunner(_make_messages(log_unary, prior, weights, options, max_memory), options)


def _make_messages(
    log_unary: ArrayLike,
    prior: Prior,
    weights: Weights | None,
    options: SweepOptions,
    max_memory: float,
) -> Messages:
    """Return the fastest message representation that supports the model and the tolerance."""
    unary = as_log_potentials(log_unary, "log_unary", ndim=3)
    height, width, q = unary.shape
    require_memory(64.0 * q * q, max_memory, "use fewer states")
    log_table = make_state_table(prior, q)
    horizontal, vertical = as_weights(weights, height, width)
    max_weight = (
        None if weights is None else max(horizontal.max(initial=0), vertical.max(initial=0))
    )
    dtype = select_dtype(log_table, max_weight, options.tol)
    if dtype is None or min(height, width) == 1:
        tables = log_table[None]
        if weights is not None:
            require_memory(64.0 * unary.size * q, max_memory, "use fewer states, or grid_map")
            edge_weights = np.concatenate([horizontal, vertical], axis=None)[:, None, None]
            tables = edge_weights * np.where(edge_weights > 0, log_table, 0)
        edges = grid_edges(height, width, max_memory=max_memory)
        return GraphMessages(unary, edges, tables, max_memory)
    n_bytes = GridMessages.estimate_bytes(height * width, q, dtype)
    if options.parallel:
        n_bytes *= 2
    require_memory(n_bytes + unary.nbytes, max_memory, "use fewer states, or tile the image")
    grid = GridMessages(height, width, q, dtype)
    grid.set_log_unary(unary)
    grid.set_prior(
        log_table, 1.0 if weights is None else horizontal, 1.0 if weights is None else vertical
    )
    grid.log_offset += log_table.min() * (horizontal.sum() + vertical.sum())
    return grid
