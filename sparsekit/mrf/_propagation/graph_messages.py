"""Sum-product messages on any graph, in the log domain to prevent overflow.

Edge e = (i, j) carries message 2e from i to j and message 2e + 1 back, so ``m ^ 1`` reverses m.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.special import logsumexp

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import require_memory
from sparsekit.mrf._propagation.model import INFEASIBLE_MESSAGE

_WORK_PER_CALL = 1e7  # table entries per compiled call; Ctrl-C is handled between calls
_UNDERFLOW_THRESHOLD = 1e-250


class _Graph(NamedTuple):
    """A model in CSR form, with the results of each node's last update."""

    log_unary: Floats  # (N, q)
    log_psi: Floats  # (1 or E, q, q), each with a maximum of 0
    psi: Floats
    indptr: Ints  # node i sends the messages outgoing[indptr[i] : indptr[i + 1]]
    outgoing: Ints
    log_beliefs: Floats  # (N, q)
    cavities: Floats  # (2 E, q): the sender's log-belief, without the receiver's message
    unnormalized: Floats  # (2 E, q): the log-messages computed from the cavities


class GraphMessages:
    """The messages of one model, whose nodes may lie along any leading axes of ``log_unary``."""

    def __init__(self, log_unary: Floats, edges: Ints, tables: Floats, max_memory: float) -> None:
        self.shape = log_unary.shape
        unary = log_unary.reshape(-1, log_unary.shape[-1])
        n_nodes, q = unary.shape
        senders = edges.ravel()
        n_bytes = 32.0 * (2 * unary.size + senders.size * (q + 2) + tables.size)
        require_memory(n_bytes, max_memory, "use fewer states or a smaller graph")
        maxima = tables.max(axis=(1, 2), keepdims=True)
        if np.isneginf(maxima).any():
            raise ValueError(INFEASIBLE_MESSAGE)
        log_psi = tables - maxima
        self.log_offset = np.resize(maxima, len(edges)).sum()
        self.degrees = np.bincount(senders, minlength=n_nodes)
        self.messages, cavities, unnormalized = np.zeros((3, len(senders), q))
        self.graph = _Graph(
            log_unary=unary,
            log_psi=log_psi,
            psi=np.exp(log_psi),
            indptr=np.append(0, np.cumsum(self.degrees)),
            outgoing=np.argsort(senders, kind="stable"),
            log_beliefs=unary.copy(),
            cavities=cavities,
            unnormalized=unnormalized,
        )
        self.order = _sort_breadth_first(edges, n_nodes)
        self.n_chunks = 1 + int(len(senders) * q * q / _WORK_PER_CALL)
        # With a forbidden pair, a log-message can diverge to -inf while the message converges.
        self.use_log_residual = bool(np.isfinite(tables).all())

    def sweep(self, damping: float, parallel: bool) -> float:
        """Update every message once, and return the largest change."""
        # Leaves to roots, then roots to leaves: on a forest two sweeps are exact.
        self.order = self.order[::-1].copy()
        return self._update_all_nodes(self.messages.copy() if parallel else self.messages, damping)

    def compute_marginals(self) -> tuple[Floats, float]:
        """Return the beliefs and Bethe's ``ln Z = sum ln Z_ij - sum (degree - 1) ln Z_i``."""
        self._update_all_nodes(self.messages, damping=1.0)  # which changes no message
        log_node_normalizers = logsumexp(self.graph.log_beliefs, axis=1)
        log_edge_normalizer_sum = logsumexp(
            self.graph.unnormalized[::2] + self.graph.cavities[1::2], axis=1
        ).sum()
        if log_edge_normalizer_sum == -np.inf or np.isneginf(log_node_normalizers).any():
            raise ValueError(INFEASIBLE_MESSAGE)
        beliefs = np.exp(self.graph.log_beliefs - log_node_normalizers[:, None]).reshape(self.shape)
        return beliefs, float(
            self.log_offset + log_edge_normalizer_sum - (self.degrees - 1) @ log_node_normalizers
        )

    def _update_all_nodes(self, incoming: Floats, damping: float) -> float:
        return max(
            _update_nodes(
                self.graph, nodes, incoming, self.messages, damping, self.use_log_residual
            )
            for nodes in np.array_split(self.order, self.n_chunks)
        )


def _sort_breadth_first(edges: Ints, n_nodes: int) -> Ints:
    """Return the nodes sorted by distance from the root of their connected component."""
    adjacency = sparse.csr_array((np.ones(len(edges)), tuple(edges.T)), shape=(n_nodes, n_nodes))
    _, component = csgraph.connected_components(adjacency, directed=False)
    roots = np.unique(component, return_index=True)[1]
    return np.argsort(csgraph.dijkstra(adjacency, directed=False, indices=roots, min_only=True))


@jit_compile
def _update_nodes(
    graph: _Graph,
    nodes: Ints,
    incoming: Floats,
    messages: Floats,
    damping: float,
    use_log_residual: bool,
) -> float:
    """Update the outgoing messages of ``nodes`` in order; return the largest undamped change."""
    log_unary, log_psi, psi, indptr, outgoing, log_beliefs, cavities, unnormalized = graph
    buffer = np.empty(log_unary.shape[1])
    residual = 0.0
    for node in nodes:
        node_messages = outgoing[indptr[node] : indptr[node + 1]]
        for a in range(len(buffer)):
            # Use prefix and suffix sums: subtracting from the total would give NaN for -inf.
            prefix = log_unary[node, a]
            for m in node_messages:
                cavities[m, a] = prefix
                prefix += incoming[m ^ 1, a]
            suffix = 0.0
            for m in node_messages[::-1]:
                cavities[m, a] += suffix
                suffix += incoming[m ^ 1, a]
            log_beliefs[node, a] = prefix
        for m in node_messages:
            e = min(m // 2, len(psi) - 1)
            _compute_message(cavities[m], log_psi[e], psi[e], m % 2 == 1, buffer, unnormalized[m])
            maximum = unnormalized[m].max()
            if maximum == -math.inf:
                raise ValueError(INFEASIBLE_MESSAGE)
            for b in range(len(buffer)):
                old_message = messages[m, b]
                new_message = unnormalized[m, b] - maximum
                residual = max(
                    residual,
                    abs(
                        new_message - old_message
                        if use_log_residual
                        else np.exp(new_message) - np.exp(old_message)
                    ),
                )
                if damping < 1:  # 0 times -inf would be NaN
                    messages[m, b] = (
                        damping * old_message + (1 - damping) * new_message
                        if damping
                        else new_message
                    )
    return residual


@jit_compile
def _compute_message(
    cavity: Floats,
    log_psi: Floats,
    psi: Floats,
    backwards: bool,
    buffer: Floats,
    unnormalized: Floats,
) -> None:
    """Compute ``unnormalized[b] = ln sum_a exp(cavity[a]) psi(a, b)``."""
    maximum = cavity.max()
    for a in range(len(cavity)):
        buffer[a] = math.exp(cavity[a] - maximum)
    for b in range(len(unnormalized)):
        total = 0.0
        for a in range(len(cavity)):
            total += buffer[a] * (psi[b, a] if backwards else psi[a, b])
        if total > _UNDERFLOW_THRESHOLD:
            unnormalized[b] = math.log(total) + maximum
        else:  # fall back to log-sum-exp
            terms = cavity + (log_psi[b] if backwards else log_psi[:, b])
            shift = max(terms.max(), -1e300)
            unnormalized[b] = shift + np.log(np.exp(terms - shift).sum())
