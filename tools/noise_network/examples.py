"""Training examples, with one row per image plane: its features and the network's targets."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sparsekit._image import noise_features
from sparsekit._image.noise_features import BAND_MATRIX, N_INTENSITY_BINS, PATCH_SIZE
from tools.noise_network.simulation import NOISE_KINDS, SCENE_KINDS, ImagePair, simulate_pair

type Examples = dict[str, NDArray[Any]]

MAX_BLOCKS = 400
_MIN_RELATIVE_POWER = 1e-3  # of a band or an intensity bin, relative to the plane's variance


def generate_examples(
    make_example: Callable[[ImagePair], Examples],
    photographs: list[Image.Image],
    n_images: int,
    seed: int,
) -> Examples:
    """Simulate ``n_images`` pairs, and concatenate the rows that ``make_example`` returns."""
    rng = np.random.default_rng(seed)
    examples = []
    for _ in range(n_images):
        pair = simulate_pair(rng, photographs)
        if example := make_example(pair):
            n_planes = pair.noisy.shape[2]
            example["n_planes"] = np.full(n_planes, n_planes)
            example["noise_kind"] = np.full(n_planes, list(NOISE_KINDS).index(pair.noise_kind))
            example["scene_kind"] = np.full(n_planes, list(SCENE_KINDS).index(pair.scene_kind))
            examples.append({key: array.astype(np.float32) for key, array in example.items()})
    return concatenate_examples(examples)


def concatenate_examples(parts: list[Examples]) -> Examples:
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def make_estimation_example(pair: ImagePair) -> Examples:
    """Return the true noise power by band and by intensity, or {} for a noise-free pair."""
    sample = noise_features.normalize_blocks(noise_features.sample_blocks(pair.noisy, MAX_BLOCKS))
    errors = noise_features.sample_blocks((pair.noisy - pair.clean) / sample.scale, MAX_BLOCKS)
    noise = noise_features.decorrelate_channels(errors[:, sample.is_selected])
    if not noise.any():
        return {}
    blockiness = noise_features.measure_blockiness(pair.noisy)
    statistics = noise_features.compute_block_statistics(sample, blockiness)
    variance = np.mean(noise**2, axis=(1, 2, 3))
    variance += _MIN_RELATIVE_POWER * variance.max()
    floor = _MIN_RELATIVE_POWER * variance[:, None]
    band_power = np.mean(noise_features.compute_block_dct(noise) ** 2, axis=1) @ BAND_MATRIX + floor

    intensity = statistics.patch_intensity
    bins = noise_features.assign_intensity_bins(intensity)
    membership = bins == np.arange(N_INTENSITY_BINS)[:, None]
    bin_sizes = membership.sum(axis=1)
    averaging = membership / np.maximum(bin_sizes, 1)[:, None]
    patch_power = np.mean(noise_features.extract_patches(noise, PATCH_SIZE) ** 2, axis=2)
    bin_power = patch_power @ averaging.T + floor
    hat_functions = [np.interp(intensity, statistics.knots, row) for row in np.eye(3)]
    knot_weights = averaging @ np.transpose(hat_functions)
    knot_weights[bin_sizes == 0, 1] = 1

    n_planes = len(noise)
    jpeg_fraction = min(pair.jpeg_rmse / (abs(sample.scale) * np.sqrt(variance.mean())), 1)
    return {
        "features": statistics.features,
        "log_band_power": np.log(band_power) - statistics.log_reference[:, None],
        "bin_gains": bin_power / variance[:, None],
        "bin_fractions": np.tile(bin_sizes / bin_sizes.sum(), (n_planes, 1)),
        "knot_weights": np.tile(knot_weights, (n_planes, 1, 1)),
        "jpeg_fraction": np.full(n_planes, jpeg_fraction),
    }
