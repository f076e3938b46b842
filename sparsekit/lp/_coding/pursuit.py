"""Matching pursuit and OMP with a fixed number of atom selections."""

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.iteration import get_last
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, require_memory
from sparsekit.lp._coding.driver import MAX_ITER_LIMIT, Solver, Steps, record_history, solve_signals
from sparsekit.lp._coding.greedy import iterate_block_pursuit
from sparsekit.lp._coding.problem import Iterate, SparseCode
from sparsekit.lp._dictionary import Dictionary

_MAX_BLOCK_SIZE = 64  # signals per matrix product
_MAX_BLOCK_BYTES = 2**23


def omp(
    A: ArrayLike,
    y: ArrayLike,
    n_nonzero: int,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseCode:
    """Run orthogonal matching pursuit: select ``n_nonzero`` atoms, refitting by least squares.

    Each iteration selects the atom that maximises ``|a_j'e| / |a_j|``, for the residual e. It stops
    early if e is orthogonal to all atoms. The history holds ``|e|^2 / 2``.

    Parameters
    ----------
    A : array (m, n)
        The real or complex dictionary, with an atom in each column.
    y : array (m,) or (m, k)
        One signal, or a batch in columns.
    n_nonzero : int from 1 to n
        The maximum number of non-zero coefficients.
    n_jobs, progress, max_memory
        As in ``sparse_code``.

    Returns
    -------
    SparseCode
        One iteration per selection. ``converged`` means only that the selection finished.

    References
    ----------
    Pati, Rezaiifar and Krishnaprasad, Asilomar 1993. Taught in lesson 02.

    Examples
    --------
    >>> omp([[1, 0, 1], [0, 1, 1]], [2, 2], n_nonzero=1).x
    array([0., 0., 2.])
    """
    dictionary = Dictionary(A)
    max_selections = min(
        as_count(n_nonzero, "n_nonzero", high=dictionary.shape[1]), dictionary.shape[0]
    )
    dictionary, signals = dictionary.match_dtype(dictionary.validate_batch(y, max_memory))
    n_parts = 2 if dictionary.is_complex else 1
    n_bytes = 8 * n_parts**2 * max_selections * (max_selections + dictionary.shape[0])
    require_memory(n_bytes, max_memory, "reduce n_nonzero")
    block_size = int(np.clip(min(_MAX_BLOCK_BYTES, max_memory) / n_bytes, 1, _MAX_BLOCK_SIZE))
    solver = _make_pursuit_solver(dictionary, True, max_selections, block_size)
    return solve_signals(solver, signals, "omp", n_jobs, progress)


def matching_pursuit(
    A: ArrayLike,
    y: ArrayLike,
    n_picks: int,
    *,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseCode:
    """Run matching pursuit: ``x_j += a_j'e / |a_j|^2`` for the most correlated atom, repeatedly.

    Earlier coefficients are not refitted, so an atom may be selected again. The history holds
    ``|A x - y|^2 / 2``.

    Parameters
    ----------
    A : array (m, n)
        The real or complex dictionary, with an atom in each column.
    y : array (m,) or (m, k)
        One signal, or a batch in columns.
    n_picks : int, at least 1
        The maximum number of iterations (atom selections).
    n_jobs, progress, max_memory
        As in ``sparse_code``.

    Returns
    -------
    SparseCode
        One iteration per selection. ``converged`` means only that the selection finished.

    References
    ----------
    Mallat and Zhang, IEEE Transactions on Signal Processing 41, 1993. Taught in lesson 02.

    Examples
    --------
    >>> matching_pursuit([[1, 0], [0, 1]], [2, 3], n_picks=1).x
    array([0., 3.])
    """
    dictionary = Dictionary(A)
    max_selections = as_count(n_picks, "n_picks", high=MAX_ITER_LIMIT)
    dictionary, signals = dictionary.match_dtype(dictionary.validate_batch(y, max_memory))
    solver = _make_pursuit_solver(dictionary, False, max_selections, _MAX_BLOCK_SIZE)
    return solve_signals(solver, signals, "pursuit", n_jobs, progress)


def _make_pursuit_solver(
    dictionary: Dictionary, orthogonal: bool, max_selections: int, block_size: int
) -> Solver:
    dictionary.require_dense("matching pursuit", "sparse_code")
    n = dictionary.shape[1]

    def make_steps(y: Floats, _index: int) -> Steps:
        """Yield the steps for one signal or a block. They share one array of coefficients."""
        x = np.zeros((*y.shape[:-1], n), y.dtype)
        residual = y.copy()
        Y, X, E = np.atleast_2d(y, x, residual)
        is_final_flags = iterate_block_pursuit(
            dictionary, Y, X, E, np.zeros(n), orthogonal, max_selections
        )
        iterates = (Iterate(x, is_final) for is_final in is_final_flags)
        return record_history(
            iterates, lambda _: np.vdot(residual, residual).real / 2, max_selections
        )

    return Solver(make_steps, lambda Y, start: get_last(make_steps(Y, start)), block_size)
