"""Validation and normalization of tracks, and the SVD and rank of their matrix."""

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.extmath import randomized_svd

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_floats, require_memory

_PEAK_COPIES = 8  # peak memory of an SVD, as a multiple of the input size
_MAX_EXACT_SVD_SIZE = (
    4_000_000  # entries; a larger exact SVD can take seconds and cannot be interrupted
)
_MIN_SVD_COMPONENTS = 64
_GAVISH_DONOHO_POLYNOMIAL = (0.56, -0.95, 1.82, 1.43)  # in the aspect ratio of the matrix
_MIN_GAP_RATIO = 2  # between consecutive singular values
RANK_RTOL = 1e-6  # a singular value below this fraction of the largest may be float32 rounding


def as_tracks(tracks: ArrayLike, max_memory: float = np.inf) -> Floats:
    """Return a validated (F, N, 2) array, with both coordinates NaN wherever either one is."""
    array = as_floats(tracks, "tracks", ndim=3, allow_nan=True)
    if array.shape[2] != 2:
        raise ValueError(f"tracks must have shape (frames, points, 2); got shape={array.shape}")
    require_memory(_PEAK_COPIES * array.nbytes, max_memory, "take every second frame or point")
    missing = np.isnan(array)
    return np.where(missing.any(axis=2, keepdims=True), np.nan, array) if missing.any() else array


def as_matrix(tracks: Floats) -> Floats:
    """Return the (2F, N) correspondence matrix, with frame f in rows 2f and 2f + 1."""
    return tracks.transpose(0, 2, 1).reshape(-1, tracks.shape[1])


def compute_origin_and_scale(tracks: Floats) -> tuple[Floats, float]:
    """Return the mean of (..., 2) positions and their maximum absolute deviation from it."""
    coordinates = np.ascontiguousarray(tracks.reshape(-1, 2).T)
    origin = coordinates.mean(axis=1)
    return origin, float(np.abs(coordinates - origin[:, None]).max()) or 1.0


def normalize_tracks(tracks: Floats) -> Floats:
    """Return the tracks centred and scaled to [-1, 1]."""
    origin, scale = compute_origin_and_scale(tracks)
    return (tracks - origin) / scale


def compute_leading_svd(Y: Floats, min_components: int = 0) -> tuple[Floats, Floats, Floats]:
    """Return the thin SVD, or a randomized truncated SVD if ``Y`` is large.

    All ``min(Y.shape)`` singular values are returned. Those not computed are set to a common value
    that accounts for the remaining Frobenius norm.
    """
    n_components = max(min_components, _MIN_SVD_COMPONENTS)
    min_reduction_factor = 8 if Y.size < _MAX_EXACT_SVD_SIZE else 2
    if min(Y.shape) < min_reduction_factor * n_components:
        return np.linalg.svd(Y, full_matrices=False)
    U, values, Vt = randomized_svd(Y, n_components, n_iter=3, random_state=0)
    n_remaining = min(Y.shape) - n_components
    remaining_value = np.sqrt(max(np.vdot(Y, Y) - values @ values, 0) / n_remaining)
    return U, np.append(values, np.full(n_remaining, min(remaining_value, values[-1]))), Vt


def estimate_rank(singular_values: Floats, shape: tuple[int, ...], max_rank: int) -> int:
    """Count the singular values above the noise threshold, up to ``max_rank``.

    The threshold is Gavish and Donoho's (2014) multiple of the median of the remaining values.
    """
    rank = int((singular_values[:max_rank] > RANK_RTOL * singular_values[0]).sum())
    while (noise_values := singular_values[rank:]).size:
        factor = np.polyval(_GAVISH_DONOHO_POLYNOMIAL, noise_values.size / max(shape))
        if rank == 0 or singular_values[rank - 1] > factor * np.median(noise_values):
            break
        rank -= 1
    return rank


def find_rank_by_gap(singular_values: Floats, shape: tuple[int, ...], max_rank: int) -> int | None:
    """Return the estimated rank if the singular values have a gap there, and otherwise None."""
    rank = estimate_rank(singular_values, shape, max_rank)
    last_signal_value, first_noise_value = np.append(singular_values, np.inf)[[rank - 1, rank]]
    return rank if rank > 0 and last_signal_value > _MIN_GAP_RATIO * first_noise_value else None
