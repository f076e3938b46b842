"""Train the noise networks: ``python -m tools.noise_network PHOTOGRAPH_DIRECTORY``.

Writes ``sparsekit/_image/noise_network.npz`` in about 20 minutes, and requires the ``training``
dependencies. The shipped weights used 120 photographs of ``BSDS500/data/images/train``, from
100075.jpg to 26031.jpg. All noise is simulated.
"""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from sparsekit._image.noise_network import WEIGHTS_PATH
from tools.noise_network.control_examples import fit_white_pass_weights, make_control_example
from tools.noise_network.examples import (
    Examples,
    concatenate_examples,
    generate_examples,
    make_estimation_example,
)
from tools.noise_network.scenes import crop_photograph
from tools.noise_network.simulation import ImagePair
from tools.noise_network.training import round_to_float16, train_controller, train_estimator

_N_PHOTOGRAPHS = 120
_IMAGES_PER_SEED = 500
_ESTIMATOR_SEEDS = range(90)
# Disjoint seeds, so that the controller is trained on the estimator's out-of-sample errors.
_CONTROLLER_SEEDS = range(1000, 1025)
_WHITE_NOISE_ZOOMS = (0.7, 1, 2)
_WHITE_NOISE_SIDE = 192


def collect_examples(
    make_example: Callable[[ImagePair], Examples],
    photographs: list[Image.Image],
    seeds: range,
    cache_directory: Path | None,
) -> Examples:
    """Generate the examples of each seed, or load them from ``cache_directory``."""
    parts = []
    for seed in seeds:
        path = cache_directory / f"examples-{seed}.npz" if cache_directory else None
        if path and path.exists():
            with np.load(path) as arrays:
                parts.append(dict(arrays))
            continue
        parts.append(generate_examples(make_example, photographs, _IMAGES_PER_SEED, seed))
        if path:
            np.savez(path, allow_pickle=False, **parts[-1])
    return concatenate_examples(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photograph_directory", type=Path)
    parser.add_argument(
        "--cache-directory", type=Path, help="stores the examples; empty it after a code change"
    )
    arguments = parser.parse_args()
    paths = sorted(arguments.photograph_directory.glob("*.jpg"))[:_N_PHOTOGRAPHS]
    if not paths:
        parser.error(f"no .jpg files in photograph_directory={arguments.photograph_directory}")
    photographs = [Image.open(path).convert("RGB") for path in paths]
    cache_directory = arguments.cache_directory

    weights = train_estimator(
        collect_examples(make_estimation_example, photographs, _ESTIMATOR_SEEDS, cache_directory)
    )
    rng = np.random.default_rng(0)
    crops = [
        crop_photograph(rng, photograph, _WHITE_NOISE_SIDE, zoom).mean(axis=2)
        for photograph in photographs
        for zoom in _WHITE_NOISE_ZOOMS
    ]
    white_pass_weights = round_to_float16(fit_white_pass_weights(crops, seed=0))
    make_example = partial(make_control_example, weights)
    examples = collect_examples(make_example, photographs, _CONTROLLER_SEEDS, cache_directory)
    weights |= train_controller(examples, white_pass_weights)
    arrays = {name: array.astype(np.float16) for name, array in weights.items()}
    np.savez_compressed(WEIGHTS_PATH, allow_pickle=False, **arrays)


if __name__ == "__main__":
    main()
