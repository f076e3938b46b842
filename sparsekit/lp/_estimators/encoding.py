"""Sparse coefficients of many small samples in a dictionary of unit-norm atoms."""

from typing import Any

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32
from sparsekit.lp._coding.sparse_code import sparse_code
from sparsekit.lp._descent.sweeps import run_sweeps
from sparsekit.lp._thresholding import compute_jump_and_shrinkage

_MAX_PASS_COUNT = 20
_BLOCK_SIZE = 1024  # samples between checks for Ctrl-C


def encode_samples(atoms: Floats, Y: Floats, lam: float, p: float, tol: float) -> Floats:
    """Return the coefficients (samples, atoms). ``atoms`` and ``Y`` have one vector per row."""
    if p == 1:
        return np.asarray(sparse_code(atoms.T, Y.T, lam, p, tol=tol).x.T)
    # At p < 1, sparse_code searches each signal's local minima in Python, which is far slower.
    gram = atoms @ atoms.T
    gram32 = gram.astype(np.float32)
    X = np.zeros((len(Y), len(atoms)))
    for start in range(0, len(Y), _BLOCK_SIZE):
        block = np.s_[start : start + _BLOCK_SIZE]
        _run_coordinate_descent(gram, gram32, Y[block] @ atoms.T, lam, p, tol, X[block])
    return X


@jit_compile
def _run_coordinate_descent(
    gram: Floats, gram32: Floats32, B: Floats, lam: float, p: float, tol: float, X: Floats
) -> None:
    """Run coordinate descent with continuation on each row of ``X``, given ``B = Y A``."""
    jump, shrinkage = compute_jump_and_shrinkage(lam, p)
    tau = jump + shrinkage
    scales = np.ones(len(gram))
    no_groups = np.empty(0, np.int64)
    positive: Any = np.bool_(False)  # a literal would compile run_sweeps again
    for row in range(len(B)):
        x = X[row]
        correlations = B[row].copy()
        max_correlation = tau
        for value in correlations:
            max_correlation = max(max_correlation, abs(value))
        tau_start = max_correlation
        atol = tol * max_correlation
        for _ in range(_MAX_PASS_COUNT):
            error = run_sweeps(
                gram32,
                correlations,
                x,
                scales,
                no_groups,
                no_groups,
                positive,
                tau_start,
                tau,
                jump / tau,
                p,
                0.0,
                atol,
            )
            if error <= atol:
                break
            tau_start = tau
            for j in range(x.size):  # in float64, which removes the sweeps' rounding error
                correlations[j] = B[row, j]
                for k in range(x.size):
                    correlations[j] -= gram[j, k] * x[k]
