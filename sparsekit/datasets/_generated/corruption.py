"""Random pixel corruption and block occlusion of images."""

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Bools, Floats, Seed
from sparsekit._shared.validation import (
    as_floats,
    as_generator,
    as_number,
    as_option,
)


def damage_images(
    images: ArrayLike, share: float, *, kind: str = "pixels", random_state: Seed = None
) -> Floats:
    """Corrupt a fraction of each image with uniform noise over the range of ``images``.

    Parameters
    ----------
    images : array (N, H, W)
        The images.
    share : float in [0, 1]
        The fraction of each image's pixels to replace.
    kind : "pixels" or "block"
        Random pixel corruption, or occlusion by one randomly located rectangle of about that area.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    array (N, H, W)
        The corrupted copies.

    Examples
    --------
    >>> images = np.arange(200.0).reshape(2, 10, 10)
    >>> (damage_images(images, 0.3, random_state=0) != images).sum(axis=(1, 2))
    array([30, 30])
    """
    corrupted = as_floats(images, "images", ndim=3).copy()
    fraction = as_number(share, "share", 0, 1)
    kind = as_option(kind, "kind", ["pixels", "block"])
    rng = as_generator(random_state)
    noise = rng.uniform(corrupted.min(), corrupted.max(), corrupted.shape)
    sample_mask = _sample_pixel_mask if kind == "pixels" else _sample_block_mask
    mask = sample_mask(corrupted.shape, fraction, rng)
    corrupted[mask] = noise[mask]
    return corrupted


def _sample_pixel_mask(shape: tuple[int, ...], fraction: float, rng: np.random.Generator) -> Bools:
    n_images, height, width = shape
    ranks = rng.random((n_images, height * width)).argsort(axis=1).reshape(shape)
    return ranks < round(fraction * height * width)


def _sample_block_mask(shape: tuple[int, ...], fraction: float, rng: np.random.Generator) -> Bools:
    n_images, height, width = shape
    block_height = round(height * fraction**0.5)
    block_width = min(round(fraction * height * width / max(block_height, 1)), width)
    row_offsets = np.arange(height) - np.floor(
        rng.random((n_images, 1)) * (height - block_height + 1)
    )
    column_offsets = np.arange(width) - np.floor(
        rng.random((n_images, 1)) * (width - block_width + 1)
    )
    in_rows = (row_offsets >= 0) & (row_offsets < block_height)
    in_columns = (column_offsets >= 0) & (column_offsets < block_width)
    return np.asarray(in_rows[:, :, None] & in_columns[:, None, :])
