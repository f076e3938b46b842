"""Running solvers: objective histories, batches and convergence warnings."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

from sparsekit._shared.iteration import DEFAULT_HINT, get_last, report_progress, run_until_converged
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_n_jobs, as_number
from sparsekit.lp._coding.problem import Iterate, Iterates, SparseCode

type Steps = Iterator[SparseCode]
MAX_ITER_LIMIT = 10**8


def check_stopping(max_iter: int, tol: float) -> tuple[int, float]:
    return as_count(max_iter, "max_iter", high=MAX_ITER_LIMIT), as_number(tol, "tol", 0, 1)


def record_history(
    iterates: Iterates, objective: Callable[[Iterate], float], max_iter: int
) -> Steps:
    """Yield each iterate with its objective history, until convergence or ``max_iter``."""
    history = np.empty(max_iter)
    for n_iter, step in enumerate(islice(iterates, max_iter), start=1):
        history[n_iter - 1] = objective(step)
        yield SparseCode(step.x, n_iter, step.converged, history[:n_iter])
        if step.converged:
            return


class Solver(NamedTuple):
    """The solvers of a validated problem.

    ``make_steps(signal, index)`` iterates on one signal. The optional ``solve_block(Y, start)``
    solves up to ``block_size`` signals, in rows, and returns their coefficients in rows.
    """

    make_steps: Callable[[Floats, int], Steps]
    solve_block: Callable[[Floats, int], SparseCode] | None = None
    block_size: int = 1

    def solve_signal(self, signal: Floats, index: int) -> SparseCode:
        """Return the final step, as a block of one row."""
        result = get_last(self.make_steps(signal, index))
        history = result.history.copy()  # frees the max_iter buffer
        return replace(result, x=result.x[None], history=history)


def solve_signals(
    solver: Solver,
    signals: Floats,
    name: str,
    n_jobs: int | None,
    progress: bool,
    hint: str = DEFAULT_HINT,
) -> SparseCode:
    """Run ``solver`` to completion, for one signal or each column of a batch."""
    as_n_jobs(n_jobs)
    if signals.ndim == 1:
        steps = solver.make_steps(signals, 0)
        return run_until_converged(steps, name, hint=hint, progress=progress)

    def solve_block_at(start: int) -> SparseCode:
        Y = signals[:, start : start + solver.block_size].T.copy()
        if solver.solve_block is None:
            return solver.solve_signal(Y[0], start)
        return solver.solve_block(Y, start)

    block_offsets = range(0, signals.shape[1], solver.block_size)
    result_iterator = make_pool(n_jobs, prefer="threads")(
        map(delayed(solve_block_at), block_offsets)
    )
    results = list(report_progress(result_iterator, progress, name, len(block_offsets)))
    history = sum_histories([result.history for result in results])
    x = np.concatenate([result.x for result in results]).T
    converged = all(result.converged for result in results)
    return run_until_converged([SparseCode(x, history.size, converged, history)], name, hint=hint)


def sum_histories(histories: list[Floats]) -> Floats:
    """Sum objective histories of any lengths. A finished one contributes its final value."""
    total = np.zeros(max(map(len, histories)))
    for history in histories:
        total[: history.size] += history
        total[history.size :] += history[-1]
    return total


def make_pool(n_jobs: int | None, prefer: str | None = None) -> Parallel:
    """Return a joblib pool that yields results in order, falling back to threads if unsupported."""
    is_supported = get_active_backend(prefer)[0].supports_return_generator
    require = None if is_supported else "sharedmem"
    return Parallel(n_jobs, prefer=prefer, require=require, return_as="generator")
