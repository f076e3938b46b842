"""Low-rank matrix completion of tracks, and outlier removal."""

from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from sparsekit._shared.types import Bools, Floats
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, require_memory
from sparsekit.motion._tracks import RANK_RTOL, as_matrix, as_tracks, compute_origin_and_scale

_MAX_RANK = 24
_MIN_FRAMES_PER_POINT = 4
_MIN_POINTS_PER_FRAME = 8
_MIN_OBSERVED_FRACTION = 0.5
OUTLIER_FRACTION = 0.1  # of the points or frames, trimmed by robust statistics
_OUTLIER_THRESHOLD = 4  # in multiples of the trimmed maximum residual
_CLIP_THRESHOLD = 2  # in multiples of the trimmed maximum residual
_MAX_ITER = 60
_TOL = 0.01  # RMS change of the imputed values, relative to the noise standard deviation
_ANNEALING_FACTOR = 0.6  # applied to the noise variance in each iteration
_MIN_PRIOR_VARIANCE = 0.3  # relative to the noise variance


def complete_tracks(
    tracks: ArrayLike, *, rank: int | None = None, max_memory: float = DEFAULT_MAX_MEMORY
) -> Floats:
    """Impute each NaN from a low-rank fit ``Y = M S`` to the observed positions.

    M and S are fitted by alternating ridge regression. The ridge penalty is annealed to the noise
    level, which shrinks unneeded dimensions to zero. The other functions of ``motion`` impute
    missing positions in the same way.

    Parameters
    ----------
    tracks : (F, N, 2) array, NaN where a point is missing
        Each point must be observed in 4 frames, each frame must have 8 observed points, and at
        least half of all positions must be observed.
    rank : int, optional
        The maximum rank. The default allows up to 24.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    (F, N, 2) array
        The completed tracks. Observed positions are unchanged.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> tracks, _ = datasets.make_shape_tracks(1, noise=0, random_state=0)
    >>> incomplete = tracks.copy()
    >>> incomplete[60:, 0] = np.nan
    >>> bool(np.abs(complete_tracks(incomplete) - tracks).max() < 0.1)
    True
    """
    rank = None if rank is None else as_count(rank, "rank")
    return impute_missing(tracks, max_memory, rank).copy()


def impute_missing(tracks: ArrayLike, max_memory: float, rank: int | None = None) -> Floats:
    """Validate and complete ``tracks``. The result may share memory with the input."""
    array = as_tracks(tracks, max_memory)
    _check_no_sentinel(array)
    observed = ~np.isnan(array[..., 0])
    if observed.all():
        return array
    _check_observed_pattern(observed)
    n_frames, n_points = observed.shape
    # The model must have far fewer parameters than there are observed values.
    identifiable_rank = max(int(observed.sum() / (2 * n_frames + n_points)), 2)
    rank = min(rank or min(_MAX_RANK, identifiable_rank), 2 * n_frames, n_points)
    require_memory(24 * (2 * n_frames + n_points) * rank**2, max_memory, "lower the rank")
    origin, scale = compute_origin_and_scale(array[observed])
    fit = _fit_low_rank(as_matrix((array - origin) / scale), observed, rank)
    filled = origin + scale * fit.reshape(n_frames, 2, n_points).transpose(0, 2, 1)
    return np.where(observed[..., None], array, filled)


def remove_outliers(tracks: ArrayLike, max_memory: float) -> Floats:
    """Validate and complete ``tracks``, treating gross outliers as missing.

    A shape change moves several points in a frame, or one point in many frames. An outlier's
    residual is far larger than most in both its frame and its trajectory. Rank-1 components are
    fitted one at a time to clipped residuals, so that no component fits a single outlier.
    """
    array = impute_missing(tracks, max_memory)
    if array.shape[1] < _MIN_POINTS_PER_FRAME:
        return array
    frame_bases = np.linalg.qr(array - array.mean(axis=1, keepdims=True)).Q  # affine-invariant
    E = as_matrix(frame_bases).astype(np.float32)
    for rank in range(min(_MAX_RANK, min(E.shape) // 2) + 1):
        errors = np.sqrt(E[::2] ** 2 + E[1::2] ** 2)
        compute_quantile = partial(
            np.quantile, errors, 1 - OUTLIER_FRACTION, method="lower", keepdims=True
        )
        errors /= np.maximum(compute_quantile(axis=0), compute_quantile(axis=1)) + RANK_RTOL
        clipped = E / np.maximum(errors / _CLIP_THRESHOLD, 1).repeat(2, axis=0)
        U, singular_value, Vt = randomized_svd(
            clipped, 1, n_iter=2, transpose=False, random_state=rank
        )
        # The largest singular value of a noise matrix of this norm (Marchenko-Pastur).
        max_noise_singular_value = np.linalg.norm(clipped) * (U.size**-0.5 + Vt.size**-0.5)
        if singular_value[0] ** 2 <= 2 * max_noise_singular_value**2:
            break
        E -= U * singular_value @ Vt
    if errors.max() <= _OUTLIER_THRESHOLD:
        return array
    masked = np.where(errors[..., None] > _OUTLIER_THRESHOLD, np.nan, as_tracks(tracks))
    return impute_missing(masked, max_memory, max(rank, 3))


def _check_no_sentinel(tracks: Floats) -> None:
    """Reject a sentinel such as (0, 0) or (-1, -1), which detectors write for a missing point."""
    x, y = tracks[..., 0], tracks[..., 1]
    for value in np.unique(x[(x == y) & (x <= 0)]):
        matches = (x == value) & (y == value)
        has_coincident_points = (matches.sum(axis=1) > 1).any()
        n_intermittent_points = (matches.any(axis=0) & ~matches.all(axis=0)).sum()
        if has_coincident_points and n_intermittent_points > 1:
            raise ValueError(
                f"tracks has {matches.sum()} positions at exactly ({value:g}, {value:g}); "
                "missing positions must be NaN, not a sentinel value"
            )


def _check_observed_pattern(observed: Bools) -> None:
    """Raise ``ValueError`` if the (F, N) mask ``observed`` does not determine a low-rank fit."""
    prefix = "tracks has too many missing values (NaN) to impute"
    n_frames, n_points = observed.shape
    if count := np.sum(observed.sum(axis=0) < min(_MIN_FRAMES_PER_POINT, n_frames)):
        raise ValueError(
            f"{prefix}: {count} points are observed in fewer than {_MIN_FRAMES_PER_POINT} frames; "
            "drop those points"
        )
    if count := np.sum(observed.sum(axis=1) < min(_MIN_POINTS_PER_FRAME, n_points)):
        raise ValueError(
            f"{prefix}: {count} frames have fewer than {_MIN_POINTS_PER_FRAME} observed points; "
            "drop those frames"
        )
    if observed.mean() < _MIN_OBSERVED_FRACTION:
        raise ValueError(
            f"{prefix}: {(~observed).sum()} of {observed.size} positions are missing, and at least "
            f"{_MIN_OBSERVED_FRACTION:.0%} must be observed; drop the shortest tracks, "
            "or use fewer frames"
        )
    edges = sparse.csr_array(observed)
    bipartite_graph = sparse.block_array([[None, edges], [edges.T, None]])
    n_components, _ = sparse.csgraph.connected_components(bipartite_graph)
    if n_components > 1:
        raise ValueError(
            f"{prefix}: the frames form {n_components} groups with no point in common; "
            "process each group separately"
        )


def _fit_low_rank(Y: Floats, observed: Bools, rank: int) -> Floats:
    """Fit a low-rank matrix to ``Y`` at the (F, N) positions in ``observed``."""
    missing = np.isnan(Y)
    weights = observed.astype(float)
    zero_filled = np.where(missing, 0, Y)
    fit = np.where(missing, np.nanmean(Y, axis=0), Y)
    noise_variance = max(float(np.var(fit)), 1e-12)
    M, singular_values, S = randomized_svd(fit, rank, random_state=0)
    for _ in range(_MAX_ITER):
        M = _solve_ridge(zero_filled, weights, S, singular_values, noise_variance)
        M, singular_values, _ = _compute_product_svd(M, S)
        S = _solve_ridge(
            zero_filled.T, weights.T.repeat(2, axis=1), M.T, singular_values, noise_variance
        ).T
        M, singular_values, S = _compute_product_svd(M, S)
        previous_fit = fit
        fit = (M * singular_values) @ S
        noise_floor = max(2 * np.mean((fit - zero_filled)[~missing] ** 2), 1e-14)
        annealed_variance = _ANNEALING_FACTOR * noise_variance
        if (
            noise_floor >= annealed_variance
            and np.mean((fit - previous_fit)[missing] ** 2) < _TOL**2 * noise_variance
        ):
            break
        noise_variance = max(annealed_variance, noise_floor)
    return fit


def _solve_ridge(
    zero_filled: Floats,
    weights: Floats,
    basis: Floats,
    singular_values: Floats,
    noise_variance: float,
) -> Floats:
    """Return each row's coefficients in ``basis``, by ridge regression on its observed entries.

    ``weights`` may have one row per two of ``zero_filled``: a frame's x and y rows share a mask.
    """
    rank = len(basis)
    # Prior variances follow the current singular values. The floor lets a near-zero one grow.
    ridge = noise_variance / (
        singular_values**2 / len(zero_filled) + _MIN_PRIOR_VARIANCE * noise_variance
    )
    products = (basis[:, None] * basis[None]).reshape(rank * rank, -1)
    grams = (weights @ products.T).reshape(-1, rank, rank)
    grams[:, range(rank), range(rank)] += ridge
    targets = (zero_filled @ basis.T).reshape(len(grams), -1, rank)
    return np.asarray(np.linalg.solve(grams, targets.mT).mT.reshape(-1, rank), dtype=float)


def _compute_product_svd(M: Floats, S: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the thin SVD of ``M @ S`` without forming the product."""
    Q_left, R_left = np.linalg.qr(M)
    Q_right, R_right = np.linalg.qr(S.T)
    U, singular_values, Vt = np.linalg.svd(R_left @ R_right.T)
    return Q_left @ U, singular_values, Vt @ Q_right.T
