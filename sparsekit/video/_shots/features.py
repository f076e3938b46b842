"""Features of candidate windows, for classifying shot transitions.

A window runs from frame s, the last of the old shot, to frame e, the first of the new one. For a
cut, e = s + 1. Each row of X is a flattened, standardized DC image.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsekit._image.lucas_kanade import compute_translation_residual
from sparsekit._nmf_core.online_nmf import OnlineNMF
from sparsekit._nmf_core.online_updates import UpdateOptions
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32, Ints

WINDOW_SPANS = np.unique(np.round((4 / 3) ** np.arange(16)).astype(np.int64))  # e - s: 1 to 75
FAST_FORGETTING = 1 / 2
SLOW_FORGETTING = 1 / 16
_NOISE_FLOOR = 0.01  # relative to the intensity range
_STARTS_PER_SPAN = 8  # windows of one span start every span / 8 frames
_CONTEXT_FRAMES = 4  # longer than a camera flash
_N_NEARBY_STEPS = 3  # on each side of a window
_MAX_SHIFT_CELLS = 3

type Features = dict[str, NDArray[Any]]  # by name; non-negative, with one value per window


class Windows(NamedTuple):
    s: Ints
    e: Ints
    features: Features

    def stack_log_features(self, names: Iterable[str]) -> Floats32:
        """Return the classifier's input: the log of each feature in ``names``, in columns."""
        values = np.array([self.features[name] for name in names], np.float32).T
        return np.asarray(np.log(values + np.float32(_NOISE_FLOOR)))


def compute_nmf_errors(X: Floats32, forgetting: float) -> Floats:
    """Return each frame's RMS error under a rank-1 incremental NMF of the previous frames."""
    X = X.reshape(len(X), -1)
    # NMF is scale invariant. A constant extra feature makes it sensitive to brightness.
    augmented = np.column_stack([X, np.full(len(X), X.shape[1] ** 0.5, np.float32)])
    model = OnlineNMF(augmented.shape[1], rank=1, scale=1.0)
    _, errors, _ = model.partial_fit(augmented, UpdateOptions(forgetting))
    errors[0] = 0.0  # the first frame has no predecessor
    return np.asarray(errors / X.shape[1] ** 0.5)


def extract_window_features(images: Floats32) -> Windows:
    """Return the candidate windows of (F, h, w, channels) ``images``, with their features."""
    planes = np.moveaxis(images, 3, 1).copy().reshape(len(images), images.shape[3], -1)
    X = planes.reshape(len(images), -1)
    s, e, change = _select_windows(X)
    features = {
        "span": e - s,
        "change": change,
        **_compute_pattern_features(planes, s, e),
        **_compute_nmf_features(X, s, e, change),
        **_compute_context_features(X, s, e, change),
        **_compute_step_features(images, X, s, e, change),
        **_compute_interior_features(X, s, e, change),
    }
    return Windows(s, e, features)


def _select_windows(X: Floats32) -> tuple[Ints, Ints, Floats32]:
    """Return s, e and the distance between those frames, where that exceeds the noise."""
    frames = np.arange(len(X))[:, None]
    strides = np.maximum(WINDOW_SPANS // _STARTS_PER_SPAN, 1)
    s, span_indices = np.nonzero((frames % strides == 0) & (frames + WINDOW_SPANS < len(X)))
    s = s.copy()  # contiguous, for the compiled functions
    e = s + WINDOW_SPANS[span_indices]
    change = _compute_distances(X, s, e)
    has_change = change > 2 * _NOISE_FLOOR
    return s[has_change], e[has_change], change[has_change]


def _compute_pattern_features(planes: Floats32, s: Ints, e: Ints) -> Features:
    """Return the contrasts, and distances that are invariant to brightness and contrast."""
    patterns = (planes - planes.mean(axis=2, keepdims=True)).reshape(len(planes), -1)
    contrast = np.sqrt(np.vecdot(patterns, patterns) / patterns.shape[1])
    patterns /= contrast[:, None] + np.float32(_NOISE_FLOOR)
    gradients = patterns - np.roll(patterns, 1, axis=1)  # robust to non-uniform illumination
    gradients /= np.abs(gradients).mean(axis=1, keepdims=True) + np.float32(_NOISE_FLOOR)
    widened_changes = [
        _compute_distances(patterns, np.maximum(s - i, 0), np.minimum(e + j, len(planes) - 1))
        for i, j in ((_CONTEXT_FRAMES, 0), (0, _CONTEXT_FRAMES), (1, 1))
    ]
    midpoint_contrast = contrast[(s + e) // 2] + _NOISE_FLOOR
    return {
        "pattern_change": _compute_distances(patterns, s, e),
        "persistent_pattern_change": np.min(widened_changes, axis=0),
        "edge_change": _compute_distances(gradients, s, e),
        "min_contrast": np.minimum(contrast[s], contrast[e]),
        "max_contrast": np.maximum(contrast[s], contrast[e]),
        "midpoint_contrast": midpoint_contrast / (contrast[s] + contrast[e] + 2 * _NOISE_FLOOR),
    }


def _compute_nmf_features(X: Floats32, s: Ints, e: Ints, change: Floats32) -> Features:
    """Return the incremental NMF errors around each window, relative to ``change``."""
    fast_errors = compute_nmf_errors(X, FAST_FORGETTING)
    slow_errors = compute_nmf_errors(X, SLOW_FORGETTING)
    return {
        "fast_error_start": fast_errors[s] / change,
        "fast_error_end": fast_errors[e] / change,
        "fast_error_after": fast_errors[np.minimum(e + _CONTEXT_FRAMES, len(X) - 1)] / change,
        "slow_error_start": slow_errors[s] / change,
        "slow_error_end": slow_errors[e] / change,
    }


def _compute_context_features(X: Floats32, s: Ints, e: Ints, change: Floats32) -> Features:
    """Return the change just outside and inside the ends of each window, relative to ``change``."""
    last_index = len(X) - 1
    span = e - s
    margin = np.maximum(span // 4, 1)
    change_before = _compute_distances(X, np.maximum(s - 2 * margin, 0), s)
    change_after = _compute_distances(X, e, np.minimum(e + 2 * margin, last_index))
    # At either end of the video, use the context on the other side.
    change_before, change_after = (
        np.where(s < margin, change_after, change_before),
        np.where(e + margin > last_index, change_before, change_after),
    )
    start_change = _compute_distances(X, s, s + margin)
    end_change = _compute_distances(X, e - margin, e)
    return {
        "min_context_change": np.minimum(change_before, change_after) / change,
        "max_context_change": np.maximum(change_before, change_after) / change,
        "min_endpoint_rate": np.minimum(start_change, end_change) * span / margin / change,
    }


def _compute_step_features(
    images: Floats32, X: Floats32, s: Ints, e: Ints, change: Floats32
) -> Features:
    """Return statistics of the steps, which are the distances between consecutive frames."""
    frames = np.arange(len(X))
    span = e - s
    steps = _compute_distances(X, frames, np.minimum(frames + 1, len(X) - 1))

    def sum_over_windows(values: Floats32) -> Floats:
        sums = np.append(0, np.cumsum(values, dtype=np.float64))
        return np.asarray(sums[e] - sums[s])

    n = _N_NEARBY_STEPS
    padded = np.pad(steps[:-1], (n, n + 1), constant_values=np.median(steps))
    adjacent_steps = np.sort([padded[t + n] for k in range(n) for t in (s - 1 - k, e + k)], axis=0)
    rows = np.ascontiguousarray(images).reshape(*images.shape[:2], -1)
    residual_steps = steps * _compute_motion_residuals(rows, images.shape[3])
    path_length = sum_over_windows(steps)
    return {
        "largest_nearby_step": adjacent_steps[-1] * span / change,
        "third_largest_nearby_step": adjacent_steps[-3] * span / change,
        "path_length": path_length / change,
        "step_dispersion": sum_over_windows(steps**2) * span / path_length**2,
        "translation_residual": sum_over_windows(residual_steps) / path_length,
    }


def _compute_interior_features(X: Floats32, s: Ints, e: Ints, change: Floats32) -> Features:
    """Return how well a dissolve and a wipe predict the interior of each window."""
    dissolve_error, wipe_error, progress_error, changed_fraction = _fit_transition_models(X, s, e)
    return {
        "dissolve_residual": dissolve_error / change,
        "wipe_residual": wipe_error / change,
        "progress_error": progress_error,
        "changed_fraction": changed_fraction,
    }


@jit_compile
def _compute_distances(X: Floats32, first: Ints, second: Ints) -> Floats32:
    """Return the mean absolute difference between each pair of rows ``first[k]``, ``second[k]``."""
    out = np.empty(first.size, np.float32)
    for pair in range(first.size):
        a, b = X[first[pair]], X[second[pair]]
        total = np.float32(0)
        for i in range(a.size):
            total += abs(a[i] - b[i])
        out[pair] = total / a.size
    return out


@jit_compile
def _fit_transition_models(X: Floats32, s: Ints, e: Ints) -> Floats32:
    """Compare the frames at 1/3 and 2/3 of each window with its end frames a and b.

    A dissolve interpolates each cell linearly from a to b; in a wipe each cell equals a or b. The
    rows returned are the errors of those two models, the deviation from linear progress, and the
    effective fraction of changed cells.
    """
    out = np.zeros((4, s.size), np.float32)
    for w in range(s.size):
        a, b = X[s[w]], X[e[w]]
        span = e[w] - s[w]
        for third in range(1, min(span, 2) + 1):
            offset = (span * third + 1) // 3
            x = X[s[w] + offset]
            progress = np.float32(offset / span)
            distance_a = distance_b = dissolve_error = wipe_error = np.float32(0)
            l1_change = squared_change = np.float32(0)
            for i in range(x.size):
                distance_a += abs(x[i] - a[i])
                distance_b += abs(x[i] - b[i])
                dissolve_error += abs(x[i] - a[i] - progress * (b[i] - a[i]))
                wipe_error += min(abs(x[i] - a[i]), abs(x[i] - b[i]))
                l1_change += abs(b[i] - a[i])
                squared_change += (b[i] - a[i]) * (b[i] - a[i])
            out[0, w] += dissolve_error / (2 * x.size)
            out[1, w] += wipe_error / (2 * x.size)
            out[2, w] += abs(distance_a / (distance_a + distance_b) - progress) / 2
            out[3, w] = l1_change * l1_change / (squared_change * x.size)
    return out


@jit_compile
def _compute_motion_residuals(rows: Floats32, n_channels: int) -> Floats32:
    """Return the fraction of each squared frame difference left after the best pan or tilt."""
    out = np.ones(len(rows), np.float32)
    for t in range(len(rows) - 1):
        zero = 0 * t  # a literal 0 would compile extra specializations
        total, residual = compute_translation_residual(rows[t], rows[t + 1], zero, zero, n_channels)
        # A difference at the noise level cannot come from a shift by whole cells.
        max_shift = _MAX_SHIFT_CELLS if total > 4 * _NOISE_FLOOR**2 else 0
        for shift in range(1, max_shift + 1):
            for a, b in ((rows[t], rows[t + 1]), (rows[t + 1], rows[t])):
                for row_shift, column_shift in ((shift, zero), (zero, shift * n_channels)):
                    _, shifted_residual = compute_translation_residual(
                        a, b, row_shift, column_shift, n_channels
                    )
                    residual = min(residual, shifted_residual)
        out[t] = residual / total
    return out
