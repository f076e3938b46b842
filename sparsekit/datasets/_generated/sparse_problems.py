"""Compressed-sensing problems with ground truth."""

from typing import NamedTuple

import numpy as np

from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_number,
    as_option,
    require_memory,
)


class SparseProblem(NamedTuple):
    """Measurements ``y = A x + noise`` of a sparse ``x``.

    Attributes
    ----------
    A : array (m, n)
        The measurement matrix.
    y : array (m,)
        The measurements.
    x : array (n,)
        The ground-truth signal.

    Examples
    --------
    >>> make_sparse_problem(4, 8, 2).A.shape
    (4, 8)
    """

    A: Floats
    y: Floats
    x: Floats


def make_sparse_problem(
    m: int,
    n: int,
    n_nonzero: int,
    *,
    sigma: float = 0.0,
    values: str = "gaussian",
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> SparseProblem:
    """Generate a Gaussian matrix A with unit-norm columns, a sparse x, and ``y = A x + noise``.

    Parameters
    ----------
    m : int
        The number of measurements.
    n : int
        The number of unknowns.
    n_nonzero : int
        The number of non-zero entries of x.
    sigma : float
        Standard deviation of the noise.
    values : "gaussian" or "signs"
        The non-zeros are standard normal, or +1 and -1.
    random_state : int, Generator or None
        Seed or random number generator.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    SparseProblem
        The named tuple ``(A, y, x)``.

    Examples
    --------
    >>> A, y, x = make_sparse_problem(20, 50, 3, random_state=0)
    >>> int(np.count_nonzero(x)), np.allclose(A @ x, y)
    (3, True)
    """
    m = as_count(m, "m")
    n = as_count(n, "n")
    n_nonzero = as_count(n_nonzero, "n_nonzero", 0, n)
    sigma = as_number(sigma, "sigma", 0)
    signs_only = as_option(values, "values", ["gaussian", "signs"]) == "signs"
    require_memory(16 * (m + 1) * n, max_memory, "lower m or n")
    rng = as_generator(random_state)
    A = rng.standard_normal((n, m)).T  # Fortran order, since the solvers access columns
    A /= np.linalg.norm(A, axis=0)
    x = np.zeros(n)
    amplitudes = rng.standard_normal(n_nonzero)
    x[rng.choice(n, n_nonzero, replace=False)] = np.sign(amplitudes) if signs_only else amplitudes
    return SparseProblem(A, A @ x + sigma * rng.standard_normal(m), x)
