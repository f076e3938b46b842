"""Alternating minimization with adaptive extrapolation, for either loss."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sparsekit._shared.types import Floats
from sparsekit.nmf._batch.divergence import KLDivergenceLoss
from sparsekit.nmf._batch.extrapolation import extrapolate_factor
from sparsekit.nmf._batch.squared_error import FrobeniusLoss
from sparsekit.nmf._samples import Samples

_SMALL_LOSS = 0.01  # below this the tolerance is relative to the loss, so exact fits converge fully
_MIN_TOL_FACTOR = 1e-7
_CONVERGENCE_WINDOW = 4  # iterations averaged, since a rejected step does not decrease the loss
_RELATIVE_INIT_FLOOR = 0.1
# The adaptive extrapolation schedule of Ang and Gillis.
_INITIAL_MOMENTUM = 0.5
_MOMENTUM_GROWTH = 1.1
_MAX_MOMENTUM_GROWTH = 1.05
_MOMENTUM_BACKOFF = 1.5


class Iterate(NamedTuple):
    """The unnormalized factors after an iteration: ``samples.values ≈ H.T @ W``."""

    loss: FrobeniusLoss | KLDivergenceLoss
    H: Floats  # (rank, m)
    W: Floats  # (rank, n)
    n_iter: int
    converged: bool
    history: tuple[float, ...]


def alternate_updates(
    samples: Samples,
    H: Floats,
    W: Floats,
    *,
    use_kl: bool,
    use_multiplicative: bool,
    sparseness: float,
    max_iter: int,
    tol: float,
) -> Iterator[Iterate]:
    """Update W and H alternately from the given initial values, which are not modified."""
    if use_multiplicative or use_kl:  # multiplicative updates cannot change a zero
        H = np.maximum(H, _RELATIVE_INIT_FLOOR * H.mean())
        W = np.maximum(W, _RELATIVE_INIT_FLOOR * W.mean())
    loss = (
        KLDivergenceLoss(samples, use_multiplicative)
        if use_kl
        else FrobeniusLoss(samples, use_multiplicative, sparseness)
    )
    momentum = 0.0 if use_multiplicative else _INITIAL_MOMENTUM
    max_momentum = 1.0
    objective = np.inf
    history: tuple[float, ...] = ()
    H_extrapolated = H
    W_previous = W  # the last update of W, before extrapolation
    for n_iter in range(1, max_iter + 1):
        W_momentum = 0.0 if W_previous is W else momentum
        W_next, W_extrapolated, H_next, new_objective = loss.update_factors(
            H_extrapolated, W, W_previous, W_momentum
        )
        if new_objective <= objective:
            H_extrapolated = extrapolate_factor(H_next, H, momentum, loss.extrapolation_floor)
            H = H_next
            W = W_extrapolated
            W_previous = W_next
            objective = max(new_objective, 0.0)
            momentum = min(max_momentum, _MOMENTUM_GROWTH * momentum)
            max_momentum = min(1.0, _MAX_MOMENTUM_GROWTH * max_momentum)
        else:  # reject the step and restart without extrapolation, which is monotone
            H_extrapolated = H
            W_previous = W
            max_momentum = momentum
            momentum /= _MOMENTUM_BACKOFF
        history += (objective,)
        converged = _has_converged(history, tol)
        yield Iterate(loss, H, W, n_iter, converged, history)
        if converged:
            return


def _has_converged(history: tuple[float, ...], tol: float) -> bool:
    if len(history) <= _CONVERGENCE_WINDOW:
        return False
    objective = history[-1]
    mean_decrease = (history[-1 - _CONVERGENCE_WINDOW] - objective) / _CONVERGENCE_WINDOW
    tol_factor = min(max(objective, 1.0), objective / _SMALL_LOSS + _MIN_TOL_FACTOR)
    return bool(mean_decrease <= tol * tol_factor)
