"""Pooling of instance scores into bag scores, for repeated calls on the same bags."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Ints
from sparsekit.mil._owa.quantifiers import owa_weights

_MAX_INSERTION_SORT_SIZE = 64
_MAX_LOG_ODDS = 600.0  # exp(600) and exp(-600) are normal float64 values


class Pooling:
    """OWA with exponent ``gamma``, or noisy-OR if that is None, over the bags at ``starts``."""

    def __init__(self, starts: Ints, gamma: float | None) -> None:
        self.starts = starts
        self.gamma = gamma
        self.rank_weights = np.empty(0)
        if gamma is not None:
            sizes = np.diff(starts).tolist()
            by_size = {n: owa_weights(n, gamma) for n in set(sizes)}
            self.rank_weights = np.concatenate([by_size[n] for n in sizes])
        self._order = np.arange(starts[-1])

    def sum_by_bag(self, values: Floats) -> Floats:
        """Sum ``values`` over each bag."""
        return np.add.reduceat(values, self.starts[:-1])

    def compute_weights(self, values: Floats) -> Floats:
        """Return the OWA weight of each value in its bag."""
        return _assign_rank_weights(values, self.starts, self.rank_weights, self._order)

    def compute_owa(self, values: Floats) -> Floats:
        """Return the OWA of each bag."""
        return self.sum_by_bag(self.compute_weights(values) * values)

    def pool_log_odds(self, scores: Floats) -> Floats:
        """Pool the probabilities whose log-odds are ``scores``, and return the bags' log-odds.

        P and 1 - P are computed separately, to avoid cancellation when either is near 1.
        """
        odds = np.exp(np.minimum(np.maximum(scores, -_MAX_LOG_ODDS), _MAX_LOG_ODDS))
        if self.gamma is None:
            negative_log_complement = self.sum_by_bag(np.log1p(odds))  # -ln(1 - P)
            return np.asarray(np.log(-np.expm1(-negative_log_complement)) + negative_log_complement)
        weights = self.compute_weights(scores)
        complement = 1 / (1 + odds)
        p_positive = self.sum_by_bag(weights * (odds * complement))
        p_negative = self.sum_by_bag(weights * complement)
        return np.asarray(np.log(p_positive) - np.log(p_negative))


@jit_compile
def _assign_rank_weights(values: Floats, starts: Ints, rank_weights: Floats, order: Ints) -> Floats:
    """Return each value's weight by its rank in its bag. Tied values get their mean weight.

    ``order`` persists between calls: ranks change little per round, so insertion sort is fast.
    """
    weights = np.empty(values.size)
    for bag in range(starts.size - 1):
        start, stop = starts[bag], starts[bag + 1]
        if stop - start > _MAX_INSERTION_SORT_SIZE:
            order[start:stop] = start + np.argsort(-values[start:stop], kind="mergesort")
        for i in range(start, stop):
            while i > start and values[order[i - 1]] < values[order[i]]:
                order[i - 1], order[i] = order[i], order[i - 1]
                i -= 1
        for end in range(start + 1, stop + 1):
            if end == stop or values[order[end]] < values[order[start]]:
                weights[order[start:end]] = rank_weights[start:end].mean()
                start = end
    return weights


def compute_log_loss(log_odds: Floats, positive: Floats, weights: Floats) -> float:
    """Return the weighted negative log-likelihood of binary labels."""
    return float(weights @ np.logaddexp(0, (1 - 2 * positive) * log_odds))
