"""The regularization path of sparse coding."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.iteration import report_progress
from sparsekit._shared.types import Floats, Numbers
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_floats, as_number, require_memory
from sparsekit.lp._coding.sparse_code import sparse_code
from sparsekit.lp._complex import Matrix, view_as_real
from sparsekit.lp._dictionary import as_dictionary
from sparsekit.lp._penalty import as_penalty
from sparsekit.lp._thresholding import convert_threshold_to_lam


@dataclass(frozen=True)
class SparseCodePath:
    """The result of ``sparse_code_path``.

    Attributes
    ----------
    x : array (L, n)
        Row i holds the coefficients at ``lams[i]``.
    n_iter : int
        The total number of iterations.
    converged : bool
        Whether the solver converged at every ``lam``.
    history : array (L,)
        The objective value at each ``lam``.
    lams : array (L,) or (L, n)

    Examples
    --------
    >>> sparse_code_path([[1, 0], [0, 1]], [3, 1], [2, 0.5], p=1).history
    array([4.5 , 1.75])
    """

    x: Numbers
    n_iter: int
    converged: bool
    history: Floats
    lams: Floats


def max_lam(
    A: Matrix,
    y: ArrayLike,
    p: float = 0.5,
    *,
    positive: bool = False,
    groups: ArrayLike | None = None,
) -> float:
    """Return the smallest ``lam`` for which ``sparse_code`` returns all zeros.

    For columns of unit norm it is ``(max |A'y| / gst_threshold(1, p))^(2 - p)``.

    Parameters
    ----------
    A : array, SciPy sparse matrix or LinearOperator (m, n)
        The dictionary, with an atom in each column.
    y : array (m,) or (m, k)
        One signal, or a batch, over which the maximum is taken.
    p : float in [0, 1]
        The exponent of the penalty.
    positive, groups
        As in ``sparse_code``.

    Returns
    -------
    float
        The upper end of the regularization path.

    Examples
    --------
    >>> max_lam([[1, 0], [0, 1]], [1.5, 0.2], p=0.5)
    1.0
    """
    dictionary = as_dictionary(A)
    signals = dictionary.validate_signals(y)
    penalty = as_penalty(1.0, p, positive, groups, dictionary.shape[1])
    Y = np.atleast_2d(signals.T)
    if dictionary.is_complex or signals.dtype.kind == "c":
        penalty.require_real_if_positive(is_complex=True)
        penalty = penalty.embed_complex(dictionary.shape[1])
        dictionary = dictionary.real_embedding
        Y = view_as_real(Y)
    # Coordinate descent takes steps of 1 / |a_j|^2, and GISA of 1 / ||A||^2.
    lipschitz_constants = (
        dictionary.share_group_norms(penalty.groups).column_norms ** 2
        if dictionary.is_dense
        else dictionary.lipschitz
    )
    correlations = (dictionary.A.T @ Y.T).T
    if penalty.groups is None:
        magnitudes = penalty.compute_scores(correlations)
    else:
        magnitudes = np.array([penalty.compute_scores(row) for row in correlations])
    scores = magnitudes * lipschitz_constants ** ((penalty.p - 1) / (2 - penalty.p))
    return convert_threshold_to_lam(float(scores.max()), penalty.p)


def sparse_code_path(
    A: Matrix,
    y: ArrayLike,
    lams: ArrayLike | None = None,
    p: float = 0.5,
    *,
    positive: bool = False,
    groups: ArrayLike | None = None,
    method: str = "auto",
    max_iter: int = 10_000,
    tol: float = 1e-7,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseCodePath:
    """Compute the regularization path: ``sparse_code`` at decreasing ``lam``, with warm starts.

    Parameters
    ----------
    A : array, SciPy sparse matrix or LinearOperator (m, n)
        The dictionary, with an atom in each column.
    y : array (m,)
        The signal.
    lams : array (L,) or (L, n), optional
        In any order, which the result keeps. A row has a value for each coefficient. By default
        50 values from ``max_lam`` down, over which the threshold falls a hundredfold.
    p, positive, groups, method, max_iter, tol, progress, max_memory
        As in ``sparse_code``. The method must be one that takes a warm start.

    Returns
    -------
    SparseCodePath
        The coefficients at each ``lam``.

    Examples
    --------
    >>> sparse_code_path([[1, 0], [0, 1]], [3, 1], [2, 0.5], p=1).x
    array([[1. , 0. ],
           [2.5, 0.5]])
    """
    dictionary = as_dictionary(A)
    signal = dictionary.validate_signals(y, ndim=(1,))
    p = as_number(p, "p", 0, 1)
    if lams is None:
        largest_lam = max_lam(dictionary, signal, p, positive=positive, groups=groups)
        lams = largest_lam * (1 + 1e-12) * np.logspace(0, -2 * (2 - p), 50)
    lam_values = as_floats(lams, "lams", ndim=(1, 2), non_negative=True).copy()
    n = dictionary.shape[1]
    if lam_values.shape[1:] not in ((), (n,)):
        raise ValueError(f"lams must have shape (L,) or (L, {n}); got shape={lam_values.shape}")
    n_lams = len(lam_values)
    dtype = np.dtype(complex) if dictionary.is_complex else signal.dtype
    require_memory(dtype.itemsize * n_lams * n, max_memory, "pass fewer lams")
    # Continuation helps when consecutive lams are far apart, and has no cost otherwise.
    continuation = method in ("auto", "cd")
    solve = partial(
        sparse_code,
        positive=positive,
        groups=groups,
        method=method,
        continuation=continuation,
        max_memory=max_memory,
    )
    coefficients = np.empty((n_lams, n), dtype)
    history = np.empty(n_lams)
    x = np.zeros(n)
    n_iter = 0
    converged = True
    order = np.argsort(-lam_values.reshape(n_lams, -1).sum(axis=1))
    for i in report_progress(order, progress, "sparse_code_path"):
        result = solve(dictionary, signal, lam_values[i], p, x0=x, max_iter=max_iter, tol=tol)
        x = coefficients[i] = result.x
        history[i] = result.history[-1]
        n_iter += result.n_iter
        converged &= result.converged
    return SparseCodePath(coefficients, n_iter, converged, history, lam_values)
