"""Noise estimation by frequency, channel and intensity, with a network trained on simulations."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._image import noise_features, noise_network
from sparsekit._image.channels import ChannelAxis, make_dct_basis, split_channels
from sparsekit._image.flat_regions import has_noisy_block
from sparsekit._shared.types import Floats, Floats32

_PIXELS_PER_BLOCK = 100  # bounds the estimator's fraction of the restoration time
_BLOCK_COUNT_LIMITS = (200, 1500)
_ZERO_LOG_VARIANCE = -1000.0  # its exponential is 0, and unlike -inf it can be interpolated


@dataclass(frozen=True)
class NoiseModel:
    """The result of ``measure_noise``, in the image's units.

    Attributes
    ----------
    sigma : float
        The standard deviation of a typical pixel's noise, over all channels.
    mixing : array (C, C)
        The channel decorrelation matrix. For RGB, its rows give luminance and two chrominances.
    spectrum : array (C, 16, 16)
        For each plane, the noise's standard deviation per DCT coefficient of a 16 x 16 block. White
        noise has sigma in all of them.
    jpeg : array (C,)
        The standard deviation of the JPEG quantization error, which ``spectrum`` includes.
    brightness, gain : arrays (C, 3)
        The variance is multiplied by ``np.interp(level, brightness[c], gain[c])``, where ``level``
        is the local mean of the channel, or for RGB of all three.

    Examples
    --------
    >>> measure_noise(np.random.default_rng(0).normal(size=(64, 64, 3))).spectrum.shape
    (3, 16, 16)
    """

    sigma: float
    mixing: Floats
    spectrum: Floats
    jpeg: Floats
    brightness: Floats
    gain: Floats


def estimate_noise(image: ArrayLike, *, channel_axis: ChannelAxis = "auto") -> float:
    """Estimate the standard deviation of an image's noise: ``measure_noise(image).sigma``.

    Parameters
    ----------
    image : array
        The image, on any scale.
    channel_axis : int, None or "auto"
        As in ``mrf.denoise``.

    Returns
    -------
    float
        In the image's units.

    Examples
    --------
    >>> ramp = np.add.outer(np.arange(128), np.arange(128))
    >>> round(estimate_noise(ramp + np.random.default_rng(0).normal(0, 5, ramp.shape)))
    5
    """
    return measure_noise(image, channel_axis=channel_axis).sigma


def measure_noise(image: ArrayLike, *, channel_axis: ChannelAxis = "auto") -> NoiseModel:
    """Estimate an image's noise spectrum and noise level function with a small neural network.

    Its inputs are quantiles of the DCT power of 16 x 16 blocks and smaller patches, by frequency
    band and by intensity. It is trained on photographs, text, drawings, textures and point sources
    with simulated white, correlated, Poisson, camera and JPEG noise.

    Parameters
    ----------
    image : array
        The image, on any scale.
    channel_axis : int, None or "auto"
        As in ``mrf.denoise``.

    Returns
    -------
    NoiseModel
        The spectrum of each colour plane, and the gain by brightness.

    References
    ----------
    The features follow Ponomarenko, Lukin, Zriakhov, Kaarna and Astola, 2007, whose estimator is
    taught in lesson 06b.

    Examples
    --------
    >>> counts = np.random.default_rng(0).poisson(np.linspace(10, 90, 200), (200, 200))
    >>> noise = measure_noise(counts)
    >>> variances = noise.sigma**2 * np.interp([25, 64], noise.brightness[0], noise.gain[0])
    >>> np.sqrt(variances).round()
    array([5., 8.])
    """
    return predict_noise(split_channels(image, channel_axis).values).model


class NoisePrediction(NamedTuple):
    """A noise model, with the network's intermediate results that the denoiser needs."""

    model: NoiseModel
    candidate_spectra: Floats  # (C, candidate, band): log variances, in units of ``unit`` squared
    embedding: Floats32  # (C, n): the input of ``noise_network.run_controller``
    unit: float  # the image's range


class _PlanePredictions(NamedTuple):
    log_variances: Floats
    candidate_spectra: Floats
    embedding: Floats32
    jpeg_fraction: Floats32
    knots: Floats
    gain: Floats


def predict_noise(
    values: NDArray[Any], weights: noise_network.Weights | None = None
) -> NoisePrediction:
    """Predict the noise of a validated, channels-last image or volume."""
    weights = weights or noise_network.load_weights()
    max_blocks = int(np.clip(values[..., 0].size // _PIXELS_PER_BLOCK, *_BLOCK_COUNT_LIMITS))
    blocks = noise_features.sample_blocks(values, max_blocks)
    unit = float(blocks.max()) - float(blocks.min()) or 1.0
    mixing = select_channel_mixing(blocks)
    is_rgb = np.count_nonzero(mixing[0]) == 3
    groups = [slice(0, 3)] if is_rgb else [slice(c, c + 1) for c in range(len(blocks))]
    predictions = [_predict_planes(blocks[x], values[..., x], unit, weights) for x in groups]
    planes = _PlanePredictions(*map(np.concatenate, zip(*predictions, strict=True)))
    variances = noise_network.expand_bands(planes.log_variances)
    model = NoiseModel(
        sigma=unit * math.sqrt(variances.mean()),
        mixing=mixing,
        spectrum=unit * np.sqrt(variances),
        jpeg=unit * np.sqrt(variances.mean(axis=(1, 2))) * planes.jpeg_fraction,
        brightness=planes.knots,
        gain=planes.gain,
    )
    return NoisePrediction(model, planes.candidate_spectra, planes.embedding, unit)


def select_channel_mixing(blocks: NDArray[Any]) -> Floats:
    """Return the opponent colour basis for three similarly noisy channels, else the identity.

    The channels of an RGB image have similar noise levels. Three fluorescence channels may not.
    """
    if len(blocks) == 3:
        top_rows = blocks[:, :, 0].astype(float)
        curvature = np.abs(np.diff(top_rows, 2)).mean(axis=(1, 2))
        if curvature.max() <= 2 * curvature.min():
            return make_dct_basis(3)
    return np.eye(len(blocks))


def _predict_planes(
    blocks: NDArray[Any], values: NDArray[Any], unit: float, weights: noise_network.Weights
) -> _PlanePredictions:
    """Run the estimator on one channel or an RGB triple."""
    n_planes = len(blocks)
    sample = noise_features.normalize_blocks(blocks)
    if not has_noisy_block(sample.planes[0]):
        return _make_noiseless_predictions(n_planes, weights)
    blockiness = noise_features.measure_blockiness(values)
    statistics = noise_features.compute_block_statistics(sample, blockiness)
    estimate = noise_network.run_estimator(weights, statistics.features)
    log_reference = statistics.log_reference[:, None] + 2 * math.log(abs(sample.scale) / unit)
    gain = np.exp(estimate.log_gains, dtype=float)
    for row in gain:
        row /= np.interp(statistics.patch_intensity, statistics.knots, row).mean()
    knots = np.tile(sample.offset + sample.scale * statistics.knots, (n_planes, 1))
    ascending = np.s_[:, :: 1 if sample.scale > 0 else -1]
    return _PlanePredictions(
        log_variances=estimate.log_variances[:, noise_network.MEDIAN] + log_reference,
        candidate_spectra=noise_network.make_candidate_spectra(estimate) + log_reference[:, None],
        embedding=estimate.embedding,
        jpeg_fraction=estimate.jpeg_fraction.clip(0, 1),
        knots=knots[ascending],
        gain=gain[ascending],
    )


def _make_noiseless_predictions(n_planes: int, weights: noise_network.Weights) -> _PlanePredictions:
    features = np.tile(weights["estimator.input_mean"], (n_planes, 1))
    estimate = noise_network.run_estimator(weights, features)
    candidate_spectra = noise_network.make_candidate_spectra(estimate)
    return _PlanePredictions(
        log_variances=np.full((n_planes, noise_network.N_BANDS), _ZERO_LOG_VARIANCE),
        candidate_spectra=np.full(candidate_spectra.shape, _ZERO_LOG_VARIANCE),
        embedding=estimate.embedding,
        jpeg_fraction=np.zeros(n_planes, np.float32),
        knots=np.ones((n_planes, 3)),
        gain=np.ones((n_planes, 3)),
    )
