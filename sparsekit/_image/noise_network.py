"""Inference with the two multilayer perceptrons that ``python -m tools.noise_network`` trains.

The estimator predicts the noise of a plane. The controller then selects the spectrum that the
denoiser assumes, and the weights with which it combines its passes.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sparsekit._image.noise_features import BAND_MATRIX, BLOCK_SIZE, compute_radial_frequencies
from sparsekit._shared.types import Floats, Floats32

type Weights = dict[str, Any]
type Array = Any  # a NumPy array, or a JAX array during training

WEIGHTS_PATH = Path(__file__).with_name("noise_network.npz")
N_BANDS = BAND_MATRIX.shape[1]
QUANTILES = (0.15, 0.5, 0.85)  # of the posterior distribution of each band's variance
MEDIAN = QUANTILES.index(0.5)
N_ESTIMATOR_OUTPUTS = len(QUANTILES) * N_BANDS + 4
# The controller interpolates between these spectra: an index into QUANTILES, and a log factor.
CANDIDATE_SPECTRA = ((0, -0.5), (1, 0.0), (2, 0.3), (2, 1.1))
_MAX_STANDARD_SCORE = 6  # limits extrapolation on images unlike the training set
_FREQUENCIES = compute_radial_frequencies(BLOCK_SIZE)
_BAND_CENTRES = _FREQUENCIES @ BAND_MATRIX


class Estimate(NamedTuple):
    """The estimator's outputs for P planes."""

    log_variances: Array  # (P, quantile, band), relative to the reference power
    log_gains: Array  # (P, 3), at the minimum, mean and maximum intensity
    jpeg_fraction: Array  # (P,): the JPEG error's standard deviation, divided by sigma
    embedding: Array  # (P, n): the controller's input


class Control(NamedTuple):
    """The controller's outputs for P planes."""

    candidate_weights: Array  # (P, candidate): linear interpolation between two neighbours
    pass_weights: Array  # (P, n): the coefficients of the denoiser's residual components


@cache
def load_weights() -> Weights:
    with np.load(WEIGHTS_PATH) as arrays:
        return {name: array.astype(np.float32) for name, array in arrays.items()}


def _run_perceptron(weights: Weights, prefix: str, features: Array) -> tuple[Array, Array]:
    """Return the outputs and the second hidden layer of the network named ``prefix``."""
    inputs = (features - weights[f"{prefix}.input_mean"]) / weights[f"{prefix}.input_std"]
    hidden = inputs = inputs.clip(-_MAX_STANDARD_SCORE, _MAX_STANDARD_SCORE)
    for layer in ("first", "second"):
        hidden = hidden @ weights[f"{prefix}.{layer}"] + weights[f"{prefix}.{layer}_bias"]
        hidden = hidden * (hidden > 0)
    outputs = hidden @ weights[f"{prefix}.output"] + inputs @ weights[f"{prefix}.skip"]
    return outputs + weights[f"{prefix}.output_bias"], hidden


def run_estimator(weights: Weights, features: Array) -> Estimate:
    outputs, hidden = _run_perceptron(weights, "estimator", features)
    log_variances = outputs[:, :-4].reshape(-1, len(QUANTILES), N_BANDS)
    uncertainty = log_variances[:, -1] - log_variances[:, 0]
    parts = [hidden, outputs, uncertainty, features]
    embedding = outputs.__array_namespace__().concat(parts, axis=1)
    return Estimate(log_variances, outputs[:, -4:-1], outputs[:, -1], embedding)


def run_controller(weights: Weights, embedding: Array) -> Control:
    outputs, _ = _run_perceptron(weights, "controller", embedding)
    indices = np.arange(len(CANDIDATE_SPECTRA), dtype=np.float32)
    position = indices[-1] * (1 + outputs.__array_namespace__().tanh(outputs[:, :1])) / 2
    candidate_weights = (1 - abs(position - indices)).clip(0)
    return Control(candidate_weights, outputs[:, 1:] + weights["white_pass_weights"])


def make_candidate_spectra(estimate: Estimate) -> Floats32:
    """Return the log variances (plane, candidate, band) that the controller chooses from."""
    spectra = [estimate.log_variances[:, i] + log_factor for i, log_factor in CANDIDATE_SPECTRA]
    return np.stack(spectra, axis=1)


def expand_bands(log_variances: Floats | Floats32) -> Floats:
    """Interpolate log variances (plane, band) to variances (plane, 16, 16)."""
    spectra = [np.interp(_FREQUENCIES, _BAND_CENTRES, bands) for bands in log_variances]
    return np.exp(spectra).reshape(-1, BLOCK_SIZE, BLOCK_SIZE)
