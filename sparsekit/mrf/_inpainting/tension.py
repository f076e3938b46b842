"""Maximum composite likelihood estimation of the tension of the inpainting prior.

Under the prior, the second difference ``x[-h] - 2 x[0] + x[h]`` is Gaussian. In 2-D its variance
grows as ``h^2`` at tension 0 and as ``ln h`` at tension 1. Observed pixels near the mask provide
samples of it, at lags h up to the radius of the holes.
"""

from functools import cache, reduce
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from sparsekit._shared.types import Bools, Floats, Ints

_TENSIONS = np.append(0, 2.0 ** np.arange(-10, 1))
_MAX_LINES = 128
_N_FREQUENCIES = {2: 256, 3: 48}
_MAX_LAG = 128
_N_FITTED_LAGS = 3  # the largest ones: smaller lags measure noise and texture, not the hole's scale
# tools/tune_inpainting.py scores these two constants.
SHRINKAGE_EXPONENT = 0.5
SMOOTH_EXPONENT = 3.5  # the variance grows as h^4 for a differentiable image


class Smoothness(NamedTuple):
    tension: float
    roughness: float  # 0 for a differentiable image, rising to 1 for one with sharp contours


def estimate_hole_width(missing: Bools) -> float:
    """Return the mean length of the runs of missing pixels, along the axis where it is least."""
    n_transitions = max(
        np.count_nonzero(np.diff(missing, axis=axis)) for axis in range(missing.ndim)
    )
    return 2 * int(np.count_nonzero(missing)) / int(n_transitions)


def shrink_tension(tension: float, hole_width: float) -> float:
    """Lower the ``tension`` for a wide hole, where an overestimate discards the border's slopes."""
    return float(tension * min(2 / hole_width, 1) ** SHRINKAGE_EXPONENT)


def estimate_smoothness(image: Floats, missing: Bools, hole_width: float) -> Smoothness:
    """Maximize the composite likelihood over the tension, with the scale profiled out."""
    max_lag = min(max(hole_width / 2, 2), _MAX_LAG)
    lags = 2 ** np.arange(int(np.log2(max_lag)) + 1)
    differences = _sample_second_differences(image, missing, lags)
    counts = np.array([difference.size for difference in differences])
    scale = max(np.abs(difference).max(initial=0.0) for difference in differences)
    if scale == 0:
        return Smoothness(0.0, 0.0)
    sums_of_squares = np.array(
        [np.sum(np.square(difference / scale)) for difference in differences]
    )
    mean_squares = np.maximum(sums_of_squares / np.maximum(counts, 1), np.finfo(float).eps)
    exponent = np.log2(mean_squares[1] / mean_squares[0])
    roughness = float(np.clip(SMOOTH_EXPONENT - exponent, 0, 1))
    fitted_indices = np.flatnonzero(sums_of_squares)[-_N_FITTED_LAGS:]
    lags, counts, sums_of_squares = (
        lags[fitted_indices],
        counts[fitted_indices],
        sums_of_squares[fitted_indices],
    )

    frequency, spectra = _compute_line_spectra(max(missing.ndim, 2))
    variances = spectra @ (2 - 2 * np.cos(np.outer(frequency, lags))) ** 2
    negative_log_likelihoods = np.log(variances) @ counts + counts.sum() * np.log(
        np.sum(sums_of_squares / variances, axis=1)
    )
    return Smoothness(float(_TENSIONS[negative_log_likelihoods.argmin()]), roughness)


@cache
def _compute_line_spectra(ndim: int) -> tuple[Floats, Floats]:
    """Return the frequencies, and for each tension the prior's power spectrum along one axis."""
    n_frequencies = _N_FREQUENCIES[ndim]
    frequency = np.pi * (np.arange(n_frequencies) + 0.5) / n_frequencies
    laplacian = reduce(np.add.outer, [2 - 2 * np.cos(frequency)] * ndim).reshape(-1, n_frequencies)
    spectra = [np.mean(1 / (laplacian * (laplacian + t * (1 - laplacian))), 0) for t in _TENSIONS]
    return frequency, np.array(spectra)


def _sample_second_differences(image: Floats, missing: Bools, lags: Ints) -> list[Floats]:
    """Return for each lag the observed second differences near the mask, on sampled lines."""
    samples: list[list[Floats]] = [[] for _ in lags]
    for axis in range(missing.ndim):
        line_missing = np.moveaxis(missing, axis, -1)[None]
        indices = np.nonzero(line_missing.any(axis=-1))
        indices = tuple(index[:: 1 + len(index) // _MAX_LINES] for index in indices)
        values = np.moveaxis(image, axis, -2)[None][indices].reshape(-1, image.shape[-1])
        line_missing = line_missing[indices]
        usable = ndimage.maximum_filter1d(line_missing, 8 * lags[-1] + 1) & ~line_missing
        for lag, lag_samples in zip(lags, samples, strict=True):
            is_centre = np.zeros_like(usable)
            is_centre[:, lag:-lag] = (
                usable[:, : -2 * lag] & usable[:, lag:-lag] & usable[:, 2 * lag :]
            )
            centres = np.flatnonzero(is_centre)
            before, centre, after = (values.take(centres + step, 0) for step in (-lag, 0, lag))
            lag_samples.append(before - 2 * centre + after)
    return [np.concatenate(lag_samples) for lag_samples in samples]
