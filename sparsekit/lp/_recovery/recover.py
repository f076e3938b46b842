"""Compressed sensing: the sparsest x that fits the measurements."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.interruption import iterate_interruptibly
from sparsekit._shared.iteration import copy_signature
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_number, as_option, require_memory
from sparsekit.lp._coding.driver import Solver, check_stopping, record_history, solve_signals
from sparsekit.lp._coding.l1_solvers import iterate_central_path
from sparsekit.lp._coding.problem import Iterate, Iterates, SparseCode
from sparsekit.lp._complex import Matrix
from sparsekit.lp._dictionary import as_dictionary
from sparsekit.lp._recovery import solvers
from sparsekit.lp._recovery.constraint import Constraint
from sparsekit.lp._thresholding import compute_penalty

METHODS = ("auto", "admm", "irls", "primal_dual", "interior_point")
_COPIES_OF_A = 7  # peak memory for a dense A


def recover(
    A: Matrix,
    y: ArrayLike,
    p: float = 0.5,
    *,
    radius: float = 0.0,
    method: str = "auto",
    max_iter: int = 10_000,
    tol: float = 1e-7,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseCode:
    """Minimise ``sum |x|^p`` subject to ``|A x - y| <= radius``.

    The default solver is ADMM with generalized soft-thresholding and continuation.
    ``method="irls"`` runs the reweighted least squares of Chartrand and Yin.

    For p < 1 the problem is non-convex, and the result is a local minimum. Any feasible y can be
    fitted with ``rank(A)`` columns, so a result with that many non-zeros is a failed recovery:
    ``converged`` is then false, with a warning.

    Parameters
    ----------
    A : array, SciPy sparse matrix or LinearOperator (m, n)
        The dictionary, with an atom in each column. If ``A`` or ``y`` is complex, so is x.
    y : array (m,) or (m, k)
        One signal, or a batch in columns.
    p : float in [0, 1]
        1 is basis pursuit. A smaller p recovers more non-zeros, especially if magnitudes vary.
    radius : float, at least 0
        The norm of the noise in ``y``: about ``sigma sqrt(m)``.
    method : str
        "admm"; "irls", smoothed reweighted least squares; "interior_point", for real values, p = 1
        and radius 0; or "primal_dual", the only one for a matrix that is not an array. "auto"
        takes "interior_point" or "primal_dual" in those two cases, and otherwise "admm".
    max_iter : int
        A step of "admm" or "primal_dual" is 20 of its iterations.
    tol : float
        As in ``sparse_code``. The residual may exceed ``radius`` by ``10 tol |y|``. The default
        allows for measurements that were rounded to float32.
    n_jobs, progress, max_memory
        As in ``sparse_code``.

    Returns
    -------
    SparseCode
        Its history holds ``sum |x|^p``. Only the last step is guaranteed to be feasible.

    References
    ----------
    Chartrand and Yin, ICASSP 2008; Chambolle and Pock, JMIV 40, 2011. Taught in lesson 02.

    Examples
    --------
    >>> recover([[1, 0, 1], [0, 1, 1]], [2, 2]).x.round(9)
    array([0., 0., 2.])
    """
    dictionary = as_dictionary(A)
    dictionary, signals = dictionary.match_dtype(dictionary.validate_batch(y, max_memory))

    def make_steps(signal: Floats, _index: int) -> Iterator[SparseCode]:
        return _make_recovery_steps(
            dictionary, signal, p, radius, method, max_iter, tol, max_memory
        )

    hint = "the signal may have too many non-zeros for these measurements; if not, raise max_iter"
    return solve_signals(Solver(make_steps), signals, "recover", n_jobs, progress, hint)


@copy_signature(recover, exclude=("n_jobs", "progress"))
def recover_steps(**arguments: Any) -> Iterator[SparseCode]:
    """Run ``recover`` on one signal (m,), yielding the result after every step.

    Parameters
    ----------
    A, y, p, radius, method, max_iter, tol, max_memory
        As in ``recover``.

    Returns
    -------
    iterator of SparseCode
        The last is the result of ``recover``.

    Examples
    --------
    >>> [step.converged for step in recover_steps([[1, 0, 1], [0, 1, 1]], [2, 2])][-2:]
    [False, True]
    """
    return _make_recovery_steps(**arguments)


def _make_recovery_steps(
    A: Matrix,
    y: ArrayLike,
    p: float,
    radius: float,
    method: str,
    max_iter: int,
    tol: float,
    max_memory: float,
) -> Iterator[SparseCode]:
    dictionary = as_dictionary(A)
    m, n = dictionary.shape
    dictionary, signal = dictionary.match_dtype(dictionary.validate_signals(y, ndim=(1,)))
    p = as_number(p, "p", 0, 1)
    radius = as_number(radius, "radius", 0)
    max_iter, tol = check_stopping(max_iter, tol)
    is_linear_program = p == 1 and radius == 0 and not dictionary.is_complex
    if as_option(method, "method", METHODS) == "auto":
        dense_method = "interior_point" if is_linear_program else "admm"
        method = dense_method if dictionary.is_dense else "primal_dual"
    if method == "interior_point" and dictionary.is_complex:
        raise ValueError(
            'method="interior_point" does not support complex A or y; use method="auto"'
        )
    if method == "interior_point" and not is_linear_program:
        raise ValueError(
            f'p must be 1 and radius 0 for method="interior_point"; got {p=:g}, {radius=:g}'
        )
    if method != "primal_dual":
        dictionary.require_dense(f'method="{method}"', 'method="primal_dual"')
    n_bytes = (
        8 * _COPIES_OF_A * m * n * (4 if dictionary.is_complex else 1) if dictionary.is_dense else 0
    )
    require_memory(n_bytes, max_memory, "pass A as a LinearOperator")

    iterates = solvers.iterate_primal_dual(dictionary, signal, radius, p, tol)
    if np.linalg.norm(signal) <= radius:
        iterates = iter([Iterate(np.zeros(n, signal.dtype), True)])
    elif dictionary.is_dense:
        atol = max(10 * tol, 1e-9) * float(np.linalg.norm(signal))
        constraint = Constraint(dictionary.A, signal, radius, atol, dictionary.svd)
        if constraint.is_empty:
            raise ValueError(
                "radius must be at least the minimum residual norm |A x - y| = "
                f"{constraint.min_residual_norm:.3g}; got radius={radius:g}. "
                "Increase it, or use sparse_code"
            )
        if method == "admm":
            iterates = (
                solvers.iterate_lp_admm(constraint, p)
                if p < 1
                else solvers.iterate_l1_admm(constraint, tol)
            )
        elif method == "irls":
            iterates = solvers.iterate_smoothed_irls(constraint, p, tol)
        elif method == "interior_point":
            iterates = iterate_central_path(constraint.V, constraint.centre, 0.0, tol)
        iterates = iterate_interruptibly(_polish_solution(iterates, constraint, p), (m, n))
    return record_history(iterates, lambda step: compute_penalty(np.abs(step.x), p), max_iter)


def _polish_solution(iterates: Iterates, constraint: Constraint, p: float) -> Iterates:
    """Yield ``iterates``, refitting the last to be sparse and feasible and testing its sparsity."""
    for step in iterates:
        if step.converged:
            x = constraint.refit_support(step.x, p)
            rank = constraint.rank
            # Any y is fitted by `rank` columns, and by chance one fewer may fit within `atol`.
            is_sparse = bool(np.count_nonzero(x) <= max(rank - 2, 1))
            yield Iterate(x, is_sparse or p == 1 or rank == x.size)
            return
        yield step
