"""Exact marginals by enumeration: the ground truth for small models."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logsumexp

from sparsekit.mrf._propagation.model import INFEASIBLE_MESSAGE, check_model
from sparsekit.mrf._propagation.sweeps import Beliefs

_MAX_BITS = 22


def exact_marginals(log_unary: ArrayLike, edges: ArrayLike, log_pairwise: ArrayLike) -> Beliefs:
    """Compute the exact marginals and ``ln Z`` of a model with at most 2^22 configurations.

    Time and memory grow as ``q^N``.

    Parameters
    ----------
    log_unary, edges, log_pairwise : arrays
        As for ``belief_propagation``.

    Returns
    -------
    Beliefs
        With ``n_iter`` 0.

    Examples
    --------
    >>> triangle = [[0, 1], [1, 2], [2, 0]]
    >>> exact_marginals([[1, 0], [0, 0], [0, 0]], triangle, np.eye(2)).marginals[1].round(4)
    array([0.6421, 0.3579])
    """
    unary, pairs, tables = check_model(log_unary, edges, log_pairwise)
    n_nodes, q = unary.shape
    if n_nodes * np.log2(max(q, 2)) > _MAX_BITS:
        raise ValueError(
            f"log_unary must describe at most 2^{_MAX_BITS} configurations; got {q}^{n_nodes}. "
            "Use belief_propagation"
        )
    states = np.indices((q,) * n_nodes, sparse=True)
    log_joint = np.zeros((q,) * n_nodes)
    for row, state in zip(unary, states, strict=True):
        log_joint += row[state]
    for table, (i, j) in zip(np.broadcast_to(tables, (len(pairs), q, q)), pairs, strict=True):
        log_joint += table[states[i], states[j]]
    log_partition = float(logsumexp(log_joint))
    if log_partition == -np.inf:
        raise ValueError(INFEASIBLE_MESSAGE)
    joint = np.exp(log_joint - log_partition)
    marginals = [joint.reshape(q**i, q, -1).sum(axis=(0, 2)) for i in range(n_nodes)]
    return Beliefs(np.array(marginals), 0, True, np.empty(0), log_partition)
