"""Training examples for the controller: the denoiser's errors under each candidate spectrum."""

import numpy as np

from sparsekit._image import noise_network
from sparsekit._image.noise import predict_noise
from sparsekit._image.noise_features import BLOCK_SIZE
from sparsekit._shared.types import Floats, Floats32
from sparsekit.mrf._denoising.blocks import BlockDenoiser, compute_residuals
from tools.noise_network.examples import Examples
from tools.noise_network.simulation import ImagePair

_CROP_SIDE = 112  # the denoiser runs on a central crop, to limit the training time
_RIDGE = 1e-4


def make_control_example(weights: noise_network.Weights, pair: ImagePair) -> Examples:
    """Return the Gram matrices of the noise and the residual components, if there is noise."""
    start = max((len(pair.noisy) - _CROP_SIDE) // 2, 0)
    crop = np.s_[None, start : start + _CROP_SIDE, start : start + _CROP_SIDE]
    prediction = predict_noise(pair.noisy, weights)
    model = prediction.model
    if not model.sigma or np.array_equal(pair.noisy[crop], pair.clean[crop]):
        return {}
    denoiser = BlockDenoiser(
        0, prediction.unit, model.mixing, np.empty(0), np.empty(0, np.float32), model
    )
    planes = denoiser.split_planes(pair.noisy[crop])
    noise = planes - denoiser.split_planes(pair.clean[crop])
    gains = denoiser.compute_gains(planes)
    gram = np.array(
        [
            [
                _compute_gram(y, n, variance, gain)
                for variance in noise_network.expand_bands(spectra)
            ]
            for y, n, gain, spectra in zip(
                planes, noise, gains, prediction.candidate_spectra, strict=True
            )
        ]
    )
    gram /= gram[:, 0, 0, 0].sum()
    # The loss is the log of the whole image's error, so estimate the other planes' errors.
    error_changes = np.minimum(gram[..., 1, 1] - 2 * gram[..., 0, 1], 0).min(axis=1)
    return {
        "embedding": prediction.embedding,
        "gram": gram,
        "other_planes_change": error_changes.sum() - error_changes,
    }


def _compute_gram(y: Floats32, noise: Floats32, variance: Floats, gain: Floats32) -> Floats:
    residuals = compute_residuals(y, variance, gain)
    modulated = [residuals.activity * component for component in residuals.components]
    vectors = np.array([noise, *residuals.components, *modulated], float).reshape(-1, y.size)
    return np.asarray(vectors @ vectors.T)


def fit_white_pass_weights(images: list[Floats32], seed: int) -> Floats:
    """Return the least-squares weights of the passes, for white noise of a known level."""
    rng = np.random.default_rng(seed)
    normalized_grams = []
    for image in images:
        sigma = np.exp(rng.uniform(np.log(3), np.log(50)))
        noise = rng.normal(0, sigma, (1, *image.shape)).astype(np.float32)
        variance = np.full((BLOCK_SIZE, BLOCK_SIZE), sigma**2)
        gram = _compute_gram(image + noise, noise, variance, np.ones_like(noise))
        main_error = gram[0, 0] - 2 * gram[0, 1] + gram[1, 1]
        normalized_grams.append(gram / main_error)
    gram = np.mean(normalized_grams, axis=0)
    return np.asarray(np.linalg.solve(gram[1:, 1:] + _RIDGE * np.eye(len(gram) - 1), gram[1:, 0]))
