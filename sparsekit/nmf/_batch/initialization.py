"""Initial factors for batch NMF: random, or from the singular vectors (NNDSVD)."""

from typing import Any, Literal, get_args

import numpy as np
from scipy import linalg

from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_option
from sparsekit.nmf._samples import Samples

type Initialization = Literal["svd", "random"]
SINGULAR_VALUE_RTOL = 1e-6
_RANDOM_FILL_SCALE = 1e-3
_N_OVERSAMPLES = 3
_N_POWER_ITERATIONS = 2


def initialize_factors(
    samples: Samples,
    rank: int,
    init: Initialization,
    rng: np.random.Generator,
    imputed: Any = None,
) -> tuple[Floats, Floats]:
    """Return H and W. NNDSVD keeps the larger of u+ v+' and u- v-' for each singular pair u v'.

    ``imputed`` is a linear operator to decompose instead of ``samples.values``.
    """
    n_samples, n_features = samples.values.shape
    H = rng.random((rank, n_samples)) * samples.norms * (2 / rank)
    W = normalize_rows(rng.random((rank, n_features)))
    if as_option(init, "init", get_args(Initialization.__value__)) == "random":
        return H, W
    H *= _RANDOM_FILL_SCALE  # random values remain only beyond the numerical rank of X
    A = samples.values if imputed is None else imputed
    Ut, s, Vt = _compute_randomized_svd(A, rank, int(rng.integers(2**31)))
    for k in np.flatnonzero(s[:rank] > SINGULAR_VALUE_RTOL * s[0]):
        parts = [(np.maximum(sign * Ut[k], 0), np.maximum(sign * Vt[k], 0)) for sign in (1, -1)]
        u, v = max(parts, key=lambda part: float(np.linalg.norm(part[0]) * np.linalg.norm(part[1])))
        if u.any() and v.any():
            H[k] = s[k] * np.linalg.norm(v) * u
            W[k] = v / np.linalg.norm(v)
    return H, W


def _compute_randomized_svd(A: Any, rank: int, seed: int) -> tuple[Floats, Floats, Floats]:
    """Return U', s and V' (Halko et al., 2011). scikit-learn's version takes no linear operator."""
    if A.shape[0] < A.shape[1]:
        Vt, s, Ut = _compute_randomized_svd(A.T, rank, seed)
        return Ut, s, Vt
    sketch = np.random.RandomState(seed).normal(size=(A.shape[1], rank + _N_OVERSAMPLES)).T
    for _ in range(_N_POWER_ITERATIONS):
        sketch = (sketch @ A.T) @ A
    basis = linalg.qr((sketch @ A.T).T, mode="economic", overwrite_a=True, check_finite=False)[0]
    U, s, Vt = linalg.svd(basis.T @ A, full_matrices=False, check_finite=False)
    return U.T @ basis.T, s, Vt
