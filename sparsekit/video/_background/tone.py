"""Global changes of tone and colour: exposure, gamma, white balance or an infrared mode.

Each output channel is a cubic polynomial in the same channel of the background and in its luma,
plus a linear mixture of the channels. Saturated pixels are censored observations.
"""

from typing import NamedTuple

import numpy as np

from sparsekit._nmf_core.nnls import dot
from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Floats32
from sparsekit.video._background.planes import INTENSITY_OFFSET, f32, get_grid_step

_SAMPLE_COUNT = 600
_MIN_SAMPLE_COUNT = 64
_GAIN_TRIM_FRACTION = 0.4  # at each end
_VARIANCE_BIN_COUNT = 6  # intensity bins of the error variance
_BIAS_BIN_COUNT = 12
_MIN_BIN_SIZE = 16
_MAX_BIAS = 0.6  # of a bin's mean clipped residual, in standard deviations
_MAX_LOSS_RATIO = 0.7  # the curve must reduce the robust loss to this fraction to be accepted
_IRLS_ITERATIONS = 5
_RIDGE = 1e-4
# The error variance of a curve is a high quantile, since a curve cannot restore lost colours. It is
# at most the mean squared correction beyond this many noise standard deviations, so that a small
# change does not reduce sensitivity.
_ERROR_QUANTILE = 0.95
_MIN_CORRECTION = 3


class ToneCurve(NamedTuple):
    """A fitted map from background colours to frame colours."""

    coefficients: Floats32  # (3, 8), for the features of ``_make_features``
    low: float  # the polynomials are constant outside the sampled range, from low to high
    high: float
    error_variances: (
        Floats32  # (_VARIANCE_BIN_COUNT,): of each channel's residual, by background luma
    )


def sample_colours(
    y: Floats32, b: Floats32, field: Floats32, saturation: float
) -> tuple[Floats32, float]:
    """Return (2, 3, n) colours of y and b on a grid, without foreground and missing pixels.

    Also return the gain: the trimmed mean of y / b, or 1 if few samples have a valid ratio.
    """
    height, width = field.shape
    step = get_grid_step(field.size, _SAMPLE_COUNT)
    ratios = np.empty((height // step + 1) * (width // step + 1), f32)
    samples = np.empty((2, 3, ratios.size), f32)
    count, ratio_count = _gather_samples(y, b, field, step, saturation, samples, ratios)
    gain = 1.0
    if 4 * ratio_count > count:
        # Unlike the median, the trimmed mean is stable when the ratios are bimodal.
        trimmed_count = int(_GAIN_TRIM_FRACTION * ratio_count)
        central = np.sort(ratios[:ratio_count])[trimmed_count : ratio_count - trimmed_count]
        gain = float(central.sum()) / central.size
    return samples[..., :count].copy(), gain


@jit_compile
def _gather_samples(
    y: Floats32,
    b: Floats32,
    field: Floats32,
    step: int,
    saturation: float,
    samples: Floats32,
    ratios: Floats32,
) -> tuple[int, int]:
    """Fill the start of ``samples`` and of the green channel's ``ratios``. Return both counts."""
    height, width = field.shape
    count = ratio_count = 0
    for v in range(min(step, height) // 2, height, step):
        for u in range(min(step, width) // 2, width, step):
            if field[v, u] > 0 or y[0, v, u] < 0:
                continue
            for c in range(3):
                samples[0, c, count] = y[c, v, u]
                samples[1, c, count] = b[c, v, u]
            count += 1
            if min(y[1, v, u], b[1, v, u]) > 2 * INTENSITY_OFFSET and y[1, v, u] < saturation:
                ratios[ratio_count] = y[1, v, u] / b[1, v, u]
                ratio_count += 1
    return count, ratio_count


@jit_compile
def has_tone_bias(samples: Floats32, gain: float, saturation: float, noise_std: float) -> bool:
    """Test whether the residual after ``gain`` is biased in any intensity bin of any channel."""
    y, b = samples[0], samples[1]
    if y.shape[1] < _MIN_SAMPLE_COUNT:
        return False
    sums = np.empty(_BIAS_BIN_COUNT)
    counts = np.empty(_BIAS_BIN_COUNT)
    for c in range(3):
        low = high = b[c, 0]
        for i in range(y.shape[1]):
            low, high = min(low, b[c, i]), max(high, b[c, i])
        bins_per_unit = (_BIAS_BIN_COUNT - 1e-3) / (high - low + INTENSITY_OFFSET)
        for bin_index in range(_BIAS_BIN_COUNT):
            sums[bin_index] = counts[bin_index] = 0.0
        for i in range(y.shape[1]):
            bin_index = int((b[c, i] - low) * bins_per_unit)
            residual = y[c, i] - min(gain * b[c, i], saturation)
            sums[bin_index] += min(max(residual / noise_std, -1.0), 1.0)
            counts[bin_index] += 1
        for bin_index in range(_BIAS_BIN_COUNT):
            if abs(sums[bin_index]) > _MAX_BIAS * max(counts[bin_index], _MIN_BIN_SIZE):
                return True
    return False


def fit_tone_curve(
    samples: Floats32, gain: float, saturation: float, noise_std: float
) -> ToneCurve | None:
    """Fit a curve by IRLS. Return None unless its loss is below that of ``gain`` by a margin."""
    y, b = samples.astype(np.float64)
    low, high = float(b.min()), float(b.max() + INTENSITY_OFFSET)
    features = _make_features(b, low, high)
    # The prior is the pure gain, which determines colours that the samples do not contain.
    prior = np.zeros(features.shape[:2])
    prior[:, 0] = gain * (high + low) / 2
    prior[:, 1:4] = gain * (high - low) / 2 * np.eye(3)
    black_level = y.min()
    is_unsaturated = y.min(axis=0) <= max(black_level, np.nextafter(saturation, 0))
    prediction = gain * b
    initial_errors = errors = _compute_errors(y, prediction, black_level, saturation)
    gain_residuals = y - prediction
    for _ in range(_IRLS_ITERATIONS):
        # Saturated samples fit any curve that exceeds the limit, so they do not set the scale.
        sorted_errors = np.sort(errors[is_unsaturated])
        scale = noise_std**2 + 4 * sorted_errors[sorted_errors.size // 2]
        weights = _compute_weights(y, prediction, errors, scale, black_level, saturation)
        gram, rhs = _compute_normal_equations(features, weights, gain_residuals)
        coefficients = prior + np.linalg.solve(gram, rhs)[..., 0]
        prediction = np.vecmat(coefficients, features)
        errors = _compute_errors(y, prediction, black_level, saturation)
    loss, initial_loss = (np.log1p(e / noise_std**2).sum() for e in (errors, initial_errors))
    if loss >= _MAX_LOSS_RATIO * initial_loss:
        return None
    bin_indices = ((b.mean(axis=0) - low) / (high - low) * _VARIANCE_BIN_COUNT).astype(np.int64)
    corrections = prediction.clip(black_level, saturation) - (gain * b).clip(
        black_level, saturation
    )
    max_variance = max(np.mean(corrections**2) - (_MIN_CORRECTION * noise_std) ** 2, 0.0)
    variances = np.zeros(_VARIANCE_BIN_COUNT, np.float32)
    for bin_index in np.flatnonzero(np.bincount(bin_indices) >= _MIN_BIN_SIZE // 2):
        bin_errors = np.sort(errors[bin_indices == bin_index])
        variances[bin_index] = min(bin_errors[int(_ERROR_QUANTILE * bin_errors.size)], max_variance)
    return ToneCurve(coefficients.astype(np.float32), low, high, variances)


@jit_compile
def _make_features(b: Floats, low: float, high: float) -> Floats:
    """Return (3, 8, n): 1, the three channels, and channel c and luma squared and cubed."""
    features = np.empty((3, 8, b.shape[1]))
    centre, inverse_radius = (high + low) / 2, 2 / (high - low)
    for c in range(3):
        for i in range(b.shape[1]):
            channel = (b[c, i] - centre) * inverse_radius
            luma = ((b[0, i] + b[1, i] + b[2, i]) / 3 - centre) * inverse_radius
            features[c, 0, i] = 1.0
            for k in range(3):
                features[c, 1 + k, i] = (b[k, i] - centre) * inverse_radius
            features[c, 4, i], features[c, 5, i] = channel * channel, channel * channel * channel
            features[c, 6, i], features[c, 7, i] = luma * luma, luma * luma * luma
    return features


@jit_compile
def _compute_errors(y: Floats, prediction: Floats, black_level: float, saturation: float) -> Floats:
    """Return each sample's mean squared error over the channels, after clipping ``prediction``."""
    errors = np.empty(y.shape[1])
    for i in range(errors.size):
        total = 0.0
        for c in range(3):
            total += (y[c, i] - min(max(prediction[c, i], black_level), saturation)) ** 2
        errors[i] = total / 3
    return errors


@jit_compile
def _compute_weights(
    y: Floats,
    prediction: Floats,
    errors: Floats,
    scale: float,
    black_level: float,
    saturation: float,
) -> Floats:
    """Return the Geman-McClure weight of each entry of y, or 0 where it is censored."""
    weights = np.empty(y.shape)
    for c in range(3):
        for i in range(errors.size):
            is_saturated = (y[c, i] >= saturation) & (prediction[c, i] > y[c, i])
            is_black = (y[c, i] <= black_level) & (prediction[c, i] < y[c, i])
            weight = (scale / (scale + errors[i])) ** 2
            weights[c, i] = 0.0 if is_saturated | is_black else weight
    return weights


@jit_compile
def _compute_normal_equations(
    features: Floats, weights: Floats, residuals: Floats
) -> tuple[Floats, Floats]:
    """Return each channel's Gram matrix and right-hand side for weighted ridge regression."""
    _, feature_count, sample_count = features.shape
    weighted = np.empty(sample_count)
    gram = np.empty((3, feature_count, feature_count))
    rhs = np.empty((3, feature_count, 1))
    for c in range(3):
        for k in range(feature_count):
            for i in range(sample_count):
                weighted[i] = weights[c, i] * features[c, k, i]
            rhs[c, k, 0] = dot(weighted, residuals[c])
            for j in range(k + 1):
                gram[c, j, k] = gram[c, k, j] = dot(weighted, features[c, j])
            gram[c, k, k] += _RIDGE * sample_count
    return gram, rhs


@jit_compile
def evaluate_tone_curve(curve: ToneCurve, b: Floats32) -> tuple[Floats32, Floats32]:
    """Return the planes ``curve(b) / b``, and the error variance of each pixel."""
    factors = np.empty(b.shape, f32)
    variances = np.empty((b.shape[1], b.shape[2]), f32)
    centre, inverse_radius = f32((curve.high + curve.low) / 2), f32(2 / (curve.high - curve.low))
    one = f32(1)
    x = np.empty((3, b.shape[2]), f32)
    luma = np.empty(b.shape[2], f32)
    for v in range(b.shape[1]):
        for c in range(3):
            for i in range(luma.size):
                x[c, i] = (b[c, v, i] - centre) * inverse_radius
        for i in range(luma.size):
            luma[i] = min(max((x[0, i] + x[1, i] + x[2, i]) / f32(3), -one), one)
        for c in range(3):
            a0, a1, a2, a3, a4, a5, a6, a7 = curve.coefficients[c]
            for i in range(luma.size):
                channel = min(max(x[c, i], -one), one)
                value = a0 + a1 * x[0, i] + a2 * x[1, i] + a3 * x[2, i]
                value += channel * channel * (a4 + a5 * channel) + luma[i] * luma[i] * (
                    a6 + a7 * luma[i]
                )
                factors[c, v, i] = max(value, INTENSITY_OFFSET) / max(b[c, v, i], INTENSITY_OFFSET)
        for i in range(luma.size):
            bin_index = min(
                int((luma[i] + one) * f32(_VARIANCE_BIN_COUNT / 2)), _VARIANCE_BIN_COUNT - 1
            )
            variances[v, i] = curve.error_variances[bin_index]
    return factors, variances
