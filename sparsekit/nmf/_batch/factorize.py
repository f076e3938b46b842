"""Batch NMF by alternating minimization."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from sparsekit._shared.iteration import copy_signature, run_until_converged
from sparsekit._shared.normalization import replace_zeros_with_one
from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.nmf._batch.alternation import Iterate, alternate_updates
from sparsekit.nmf._batch.initialization import Initialization, initialize_factors
from sparsekit.nmf._options import Loss, check_kl_options, is_kl_loss
from sparsekit.nmf._samples import Samples, as_samples, as_sparseness

type Method = Literal["auto", "hals", "multiplicative"]


@dataclass(frozen=True)
class Factorization:
    """The factors of ``X ≈ codes @ components``.

    Attributes
    ----------
    codes : (m, rank) array
    components : (rank, n) array, each row of unit l2 norm (of sum 1 under KL), or zero if unused
    n_iter, converged
    history : the objective after each iteration, divided by ``|X|^2 / 2`` (under KL, ``sum(X)``)

    Examples
    --------
    >>> factorize([[3, 4], [6, 8]], 1).components.round(3)
    array([[0.6, 0.8]])
    """

    codes: Floats
    components: Floats
    n_iter: int
    converged: bool
    history: Floats


def factorize(
    X: Any,
    n_components: int,
    *,
    beta_loss: Loss = "frobenius",
    method: Method = "auto",
    init: Initialization = "svd",
    sparseness: float = 0.0,
    max_iter: int = 2000,
    tol: float = 3e-5,
    random_state: Seed = 0,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Factorization:
    """Factorize X as non-negative ``codes @ components``, by default with extrapolated HALS.

    Minimize ``sum_t |y_t - W h_t|^2 / 2 + sparseness |y_t| sum(h_t)`` over the codes h_t >= 0 of
    the rows y_t, and over non-negative unit-norm components (the columns of W). The alternative
    loss is the KL divergence ``sum y ln(y / Wh) - y + Wh``, with components of sum 1.

    Parameters
    ----------
    X : (m, n) array or SciPy sparse matrix, non-negative
        NaN is a missing entry, which the product imputes. A sparse matrix is never densified.
    n_components : int
        The rank.
    beta_loss : "frobenius" or "kullback-leibler"
        Squared error suits noise of constant variance; the KL divergence suits counts.
    method : "auto", "hals" or "multiplicative"
        "hals" updates one component at a time exactly, with momentum, and needs squared error.
        "multiplicative" is Lee and Seung's slower rule. "auto" is "hals", or under KL their rule
        with momentum.
    init : "svd" or "random"
        Initialize from the positive parts of the leading singular vectors (NNDSVD), or randomly.
    sparseness : float in [0, 1)
        The l1 penalty on the codes, relative to each sample's norm. Larger values give sparser
        codes. It requires ``beta_loss="frobenius"``.
    max_iter, tol : int, float
        Stop when the decrease per iteration is below both ``tol |X|^2 / 2`` and ``100 tol`` times
        the objective. Under KL the larger of ``sum(X)`` and the objective replaces ``|X|^2 / 2``.
    random_state : int, Generator or None
        Seeds the initialization.
    progress : bool
        Show a progress bar.
    max_memory : float
        Memory limit for the factors, in bytes.

    Returns
    -------
    Factorization
        The codes, the components and the history of the objective.

    References
    ----------
    Lee and Seung, NIPS 2000; Cichocki and Phan, IEICE 2009 (HALS); Ang and Gillis, Neural
    Computation 2019 (momentum); Boutsidis and Gallopoulos, 2008 (NNDSVD). Taught in lessons 10
    and 13b.

    Examples
    --------
    >>> X = np.array([[1, 0, 1], [0, 2, 2], [1, 2, 3]])
    >>> result = factorize(X, 2)
    >>> np.allclose(result.codes @ result.components, X, atol=1e-3)
    True
    """
    steps = _start_factorization(
        X,
        n_components,
        beta_loss=beta_loss,
        method=method,
        init=init,
        sparseness=sparseness,
        max_iter=max_iter,
        tol=tol,
        random_state=random_state,
        max_memory=max_memory,
    )
    return normalize_factors(run_until_converged(steps, "NMF", progress=progress))


@copy_signature(factorize)
def factorize_steps(**arguments: Any) -> Iterator[Factorization]:
    """Run ``factorize`` one iteration at a time.

    Parameters
    ----------
    X, n_components, beta_loss, method, init, sparseness, max_iter, tol, random_state, max_memory
        As in ``factorize``.

    Returns
    -------
    iterator of Factorization
        The factorization after each iteration.

    Examples
    --------
    >>> X = np.random.default_rng(0).random((20, 10))
    >>> costs = [step.history[-1] for step in factorize_steps(X, 3)]
    >>> costs == sorted(costs, reverse=True)
    True
    """
    return map(normalize_factors, _start_factorization(**arguments))


def _start_factorization(
    X: Any,
    n_components: int,
    *,
    beta_loss: Loss,
    method: Method,
    init: Initialization,
    sparseness: float,
    max_iter: int,
    tol: float,
    random_state: Seed,
    max_memory: float,
) -> Iterator[Iterate]:
    """Validate the arguments, initialize the factors and return the iteration's generator."""
    samples = X if isinstance(X, Samples) else as_samples(X)
    rank = as_count(n_components, "n_components")
    require_memory(estimate_fit_bytes(samples, rank), max_memory, "lower n_components")
    use_multiplicative = as_option(method, "method", get_args(Method.__value__)) == "multiplicative"
    sparseness = as_sparseness(sparseness)
    max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", 0)
    use_kl = is_kl_loss(beta_loss)
    if use_kl:
        check_kl_options(method, sparseness=sparseness)
    H, W = initialize_factors(samples, rank, init, as_generator(random_state))
    return alternate_updates(
        samples,
        H,
        W,
        use_kl=use_kl,
        use_multiplicative=use_multiplicative,
        sparseness=sparseness,
        max_iter=max_iter,
        tol=tol,
    )


def estimate_fit_bytes(samples: Samples, rank: int) -> int:
    """Return the memory that the factors of one fit need."""
    n_factor_copies = 7 + (0 if samples.missing is None else 2 * rank)
    return int(8 * rank * (n_factor_copies * sum(samples.values.shape) + 4 * rank))


def normalize_factors(iterate: Iterate) -> Factorization:
    """Return the factorization with components of norm 1, and codes in the units of X."""
    loss, H, W, n_iter, converged, history = iterate
    norms = loss.compute_component_norms(W)
    codes = H.T * (norms * loss.samples.scale)
    components = W * (1 / replace_zeros_with_one(norms))[:, None]
    return Factorization(codes, components, n_iter, converged, np.array(history))
