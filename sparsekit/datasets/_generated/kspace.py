"""Sampling patterns for simulated magnetic resonance imaging."""

import math

import numpy as np

from sparsekit._shared.types import Bools, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_number,
    as_option,
    require_memory,
)

_PATTERNS = ("variable_density", "lines", "uniform", "regular", "low_pass")


def make_kspace_mask(
    shape: tuple[int, ...],
    fraction: float = 0.25,
    pattern: str = "variable_density",
    *,
    random_state: Seed = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Bools:
    """Select the Fourier coefficients that a simulated scan measures.

    Parameters
    ----------
    shape : tuple of ints
        The shape of the image or volume.
    fraction : float in (0, 1]
        The fraction of the coefficients, or of the rows, to select.
    pattern : str
        "variable_density": random points, with probability ``min(1, c / |frequency|^2)``.
        "lines": random rows, with that probability in the vertical frequency.
        "uniform": random points, with equal probability. "regular": evenly spaced rows.
        "low_pass": the lowest frequencies.
    random_state : int or Generator, optional
        The seed.
    max_memory : float
        Memory limit in bytes.

    Returns
    -------
    bool array of shape ``shape``
        In the order of ``np.fft.fftn``: the zero frequency is first, and is always selected.

    Examples
    --------
    >>> make_kspace_mask((8, 4), 0.25, "regular")[:, 0].astype(int)
    array([1, 0, 0, 0, 1, 0, 0, 0])
    """
    if np.ndim(shape) != 1 or len(shape) == 0:
        raise ValueError(f"shape must be a non-empty tuple of lengths; got {shape!r}")
    shape = tuple(as_count(length, "each length in shape") for length in shape)
    fraction = as_number(fraction, "fraction", 0, 1, exclude_low=True)
    pattern = as_option(pattern, "pattern", _PATTERNS)
    require_memory(24 * (len(shape) + 1) * math.prod(shape), max_memory, "reduce shape")
    rng = as_generator(random_state)

    sampled_shape = shape[:1] if pattern in ("lines", "regular") else shape
    frequencies = np.meshgrid(*map(np.fft.fftfreq, sampled_shape), indexing="ij")
    squared_radius = np.square(frequencies).sum(axis=0).ravel()
    n_selected = max(round(fraction * squared_radius.size), 1)
    if pattern == "regular":
        indices = np.arange(n_selected) * shape[0] // n_selected
    else:
        sort_keys = squared_radius > 0 if pattern == "uniform" else squared_radius
        if pattern != "low_pass":
            sort_keys = sort_keys * rng.random(sort_keys.size)
        indices = np.argsort(sort_keys, kind="stable")[:n_selected]
    mask = np.zeros(shape, bool)
    mask.reshape(squared_radius.size, -1)[indices] = True
    return mask
