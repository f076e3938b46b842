"""Sparse coding: one interface to every solver of ``|A x - y|^2 / 2 + lam sum |x|^p``."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import ArrayLike

from sparsekit._shared.iteration import copy_signature
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY
from sparsekit.lp._coding.driver import solve_signals
from sparsekit.lp._coding.methods import make_solver
from sparsekit.lp._coding.problem import SparseCode
from sparsekit.lp._complex import Matrix
from sparsekit.lp._dictionary import as_dictionary


def sparse_code(
    A: Matrix,
    y: ArrayLike,
    lam: ArrayLike,
    p: float = 0.5,
    *,
    positive: bool = False,
    groups: ArrayLike | None = None,
    method: str = "auto",
    x0: ArrayLike | None = None,
    momentum: bool | None = None,
    continuation: bool | None = None,
    max_iter: int = 10_000,
    tol: float = 1e-7,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseCode:
    """Find sparse coefficients x that minimise ``|A x - y|^2 / 2 + lam sum |x|^p``.

    The default solver for a dense ``A`` is working-set coordinate descent with continuation.
    ``method="gisa"`` runs the published generalized iterated shrinkage algorithm. For p < 1 the
    problem is non-convex, and the result is a local minimum.

    Parameters
    ----------
    A : array, SciPy sparse matrix or LinearOperator (m, n)
        The dictionary, with an atom in each column. If ``A`` or ``y`` is complex, so is x.
    y : array (m,) or (m, k)
        One signal, or a batch in columns.
    lam : float or array (n,), at least 0
        The regularization parameter. A larger value gives fewer non-zeros, and none from
        ``max_lam`` on. scikit-learn's ``alpha`` is ``lam / m``. An array gives each coefficient
        its own, and 0 leaves one unpenalized.
    p : float in [0, 1]
        1 is the lasso. A smaller p shrinks large coefficients less; 0 counts the non-zeros.
    positive : bool
        Constrain x to be non-negative. It requires real ``A`` and ``y``.
    groups : array (n,), optional
        A label for each coefficient. The penalty becomes ``sum lam |x_g|^p`` over the groups g,
        with the Euclidean norm, so a group is zero as a whole. ``lam`` must be equal within one.
    method : str
        "auto": "cd" for an array, otherwise "gisa" with momentum and continuation.
        "cd": coordinate descent on a working set, the fastest.
        "gisa": a gradient step, then ``gst``, as published. "itm", "table" and "closed_form" use
        ``itm``, ``gst_by_table`` and ``gst_closed_form`` instead.
        "irls", "irl1": reweighted least squares and reweighted lasso, for p > 0.
        "ista", "fista", "admm" (augmented Lagrangian), "homotopy", "interior_point": for p = 1.
        "mp", "omp": greedy selection while a correlation exceeds the threshold, without shrinkage.
        Only "gisa", its three variants, "ista" and "fista" take a matrix that is not an array.
        "homotopy" and "interior_point" take neither groups nor complex values, "mp" and "omp"
        neither groups nor ``positive``, and "irls" not ``positive``.
    x0 : array shaped like the result's ``x``, optional
        A warm start.
    momentum : bool, optional
        Use Nesterov acceleration, in "gisa", its variants, "ista" and "fista". The default is true
        only for "fista" and "auto".
    continuation : bool, optional
        Decrease the regularization parameter from ``max_lam`` to ``lam``, which avoids most poor
        local minima. The default is true for "auto" and "cd" without ``x0``.
    max_iter : int
        The maximum number of iterations.
    tol : float
        Stop when the relative change in x is below this tolerance.
    n_jobs : int, optional
        Workers for a batch, as in joblib.
    progress : bool
        Show a progress bar.
    max_memory : float
        The memory limit in bytes, excluding the input.

    Returns
    -------
    SparseCode
        With ``x`` of shape (n,) or (n, k).

    References
    ----------
    Zuo, Meng, Zhang, Feng and Zhang, ICCV 2013. Taught in lesson 02.

    Examples
    --------
    >>> sparse_code([[1, 0], [0, 1]], [2, 0], lam=1, p=0.5).x.round(6)
    array([1.605378, 0.      ])
    >>> import numpy as np
    >>> sparse_code(np.eye(3), [3, 4, 1], lam=2.5, p=1, groups=["a", "a", "b"]).x.round(6)
    array([1.5, 2. , 0. ])
    """
    dictionary = as_dictionary(A)
    signals = dictionary.validate_batch(y, max_memory)
    solver = make_solver(
        dictionary,
        signals,
        lam,
        p,
        positive,
        groups,
        method,
        x0,
        momentum,
        continuation,
        max_iter,
        tol,
        max_memory,
    )
    return solve_signals(solver, signals, "sparse_code", n_jobs, progress)


@copy_signature(sparse_code, exclude=("n_jobs", "progress"))
def sparse_code_steps(A: Matrix, y: ArrayLike, **options: Any) -> Iterator[SparseCode]:
    """Run ``sparse_code`` on one signal (m,), yielding the result after every iteration.

    Parameters
    ----------
    A, y, lam, p, positive, groups, method, x0, momentum, continuation, max_iter, tol, max_memory
        As in ``sparse_code``.

    Returns
    -------
    iterator of SparseCode
        The last is the result of ``sparse_code``.

    Examples
    --------
    >>> steps = sparse_code_steps([[1, 0], [0, 1]], [2, 3], lam=0.1, method="omp")
    >>> next(steps).x, next(steps).x
    (array([0., 3.]), array([2., 3.]))
    """
    dictionary = as_dictionary(A)
    signal = dictionary.validate_signals(y, ndim=(1,))
    return make_solver(dictionary, signal, **options).make_steps(signal, 0)
