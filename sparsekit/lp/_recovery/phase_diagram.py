"""The phase transition of sparse recovery: success rate by measurement count and sparsity."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from joblib import delayed, effective_n_jobs
from numpy.typing import ArrayLike

from sparsekit._shared.iteration import copy_signature, get_last, report_progress
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_indices,
    as_n_jobs,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.datasets import make_sparse_problem
from sparsekit.lp._coding.driver import make_pool
from sparsekit.lp._coding.pursuit import omp
from sparsekit.lp._recovery.recover import METHODS, recover_steps

_SUCCESS_RTOL = 1e-2
_COPIES_OF_A = 8  # the problem, and recover's workspace


@dataclass(frozen=True)
class PhaseDiagram:
    """The result of ``phase_diagram``.

    Attributes
    ----------
    success : array (K, M)
        The success rate. In an intermediate result, NaN marks a cell with no trial yet.
    n_iter : int
        Trials run so far.
    converged : bool
        True once every trial has run.
    history : array (n_iter,)
        The relative error of each trial so far; infinite for a skipped trial (k > m).
    n_measurements : array (M,)
    n_nonzeros : array (K,)

    Examples
    --------
    >>> phase_diagram(20, [10, 15], [1, 2, 3], n_trials=1).success.shape
    (3, 2)
    """

    success: Floats
    n_iter: int
    converged: bool
    history: Floats
    n_measurements: Ints
    n_nonzeros: Ints


def phase_diagram(
    n: int,
    n_measurements: ArrayLike,
    n_nonzeros: ArrayLike,
    p: float = 0.5,
    *,
    method: str = "auto",
    values: str = "gaussian",
    n_trials: int = 10,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> PhaseDiagram:
    """Estimate the success rate of ``recover`` for k-sparse signals and m noiseless measurements.

    A trial draws a problem by ``datasets.make_sparse_problem``, and succeeds if
    ``|estimate - x| <= 0.01 |x|``. Trials with k > m are skipped and count as failures.

    Parameters
    ----------
    n : int
        The length of x.
    n_measurements : array (M,)
        The values of m, from 1 to n.
    n_nonzeros : array (K,)
        The values of k, from 0 to n.
    p : float in [0, 1]
        The exponent of the penalty.
    method : str
        One of ``recover``'s, or "omp", which may pick up to m columns.
    values : "gaussian" or "signs"
        The non-zeros are standard normal, or +1 and -1.
    n_trials : int
        Trials in each cell.
    random_state : int, Generator or None
        The seed, which alone determines the problems, so all methods get the same ones.
    n_jobs : int, optional
        Workers, as in joblib. The result does not depend on it.
    progress : bool
        Show a progress bar.
    max_memory : float
        The memory limit in bytes, for all workers together.

    Returns
    -------
    PhaseDiagram
        The success rate for each k and m.

    References
    ----------
    Donoho and Tanner, Philosophical Transactions of the Royal Society A 367, 2009. Lesson 02.

    Examples
    --------
    >>> phase_diagram(40, [4, 30], [2, 12], n_trials=4).success[:, 1]
    array([1., 1.])
    """
    steps = _make_trial_steps(
        n, n_measurements, n_nonzeros, p, method, values, n_trials, random_state, n_jobs, max_memory
    )
    total = n_trials * np.size(n_measurements) * np.size(n_nonzeros)
    return get_last(report_progress(steps, progress, "phase_diagram", total))


@copy_signature(phase_diagram)
def phase_diagram_steps(**arguments: Any) -> Iterator[PhaseDiagram]:
    """Run ``phase_diagram``, yielding after every trial, in round-robin order over the cells.

    Parameters
    ----------
    n, n_measurements, n_nonzeros, p, method, values, n_trials, random_state, n_jobs, max_memory
        As in ``phase_diagram``.

    Returns
    -------
    iterator of PhaseDiagram
        The last is the result of ``phase_diagram``.

    Examples
    --------
    >>> next(phase_diagram_steps(20, [15, 20], [1])).success
    array([[ 1., nan]])
    """
    return _make_trial_steps(**arguments)


def _make_trial_steps(
    n: int,
    n_measurements: ArrayLike,
    n_nonzeros: ArrayLike,
    p: float,
    method: str,
    values: str,
    n_trials: int,
    random_state: Seed,
    n_jobs: int | None,
    max_memory: float,
) -> Iterator[PhaseDiagram]:
    n = as_count(n, "n", high=10**9)
    n_trials = as_count(n_trials, "n_trials")
    m_values = as_indices(n_measurements, "n_measurements", n + 1, ndim=1)
    k_values = as_indices(n_nonzeros, "n_nonzeros", n + 1, ndim=1)
    if m_values.min() == 0:
        raise ValueError(f"n_measurements must contain integers from 1 to {n}; got 0")
    p = as_number(p, "p", 0, 1)
    method = as_option(method, "method", [*METHODS, "omp"])
    values = as_option(values, "values", ["gaussian", "signs"])
    n_jobs = as_n_jobs(n_jobs)
    n_bytes = 8 * _COPIES_OF_A * int(m_values.max()) * n * effective_n_jobs(n_jobs)
    require_memory(n_bytes, max_memory, "try a smaller n, or fewer jobs")
    entropy = int(as_generator(random_state).integers(2**63))

    def generate_steps() -> Iterator[PhaseDiagram]:
        shape = n_trials, k_values.size, m_values.size
        errors = make_pool(n_jobs)(
            delayed(_run_trial)(
                int(m_values[j]), n, int(k_values[i]), p, method, values, (entropy, trial)
            )
            for trial, i, j in np.ndindex(shape)
        )
        success_counts = np.zeros(shape[1:])
        success = np.full(shape[1:], np.nan)
        history = np.empty(n_trials * success_counts.size)
        for n_iter, error in enumerate(errors, start=1):
            trial, i, j = np.unravel_index(n_iter - 1, shape)
            history[n_iter - 1] = error
            success_counts[i, j] += error <= _SUCCESS_RTOL
            success[i, j] = success_counts[i, j] / (trial + 1)
            yield PhaseDiagram(
                success.copy(), n_iter, n_iter == history.size, history[:n_iter], m_values, k_values
            )

    return generate_steps()


def _run_trial(
    m: int, n: int, k: int, p: float, method: str, values: str, seed: tuple[int, int]
) -> float:
    """Return the relative recovery error on one random problem."""
    if k > m:
        return np.inf
    rng = np.random.default_rng([*seed, m, k])
    A, y, x = make_sparse_problem(m, n, k, values=values, random_state=rng, max_memory=np.inf)
    if method == "omp":
        result = omp(A, y, m, max_memory=np.inf)
    else:  # recover_steps does not warn: non-convergence is an expected outcome here
        result = get_last(recover_steps(A, y, p, method=method, max_memory=np.inf))
    return float(np.linalg.norm(result.x - x) / (np.linalg.norm(x) or 1))
