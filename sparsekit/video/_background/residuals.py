"""The distribution of the residual e = y - b: a Student t with the scatter matrix C + floor.

C is a running estimate, shared by the pixels of one column of a band of rows. The floor describes
the current frame: sensor noise, local brightness, and position error along the background's edges.
"""

from typing import Any, NamedTuple

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats32
from sparsekit.video._background.planes import BAND_HEIGHT, CHANNEL_PAIRS, f32, u64

_MIN_SCATTER = f32(1e-20)  # prevents slow subnormal arithmetic


class CovarianceFloor(NamedTuple):
    """The term ``noise I + sensor + brightness u u' + position sum(d d') / 2`` added to C.

    u is b - black_level, and d is the difference of b to each of the four neighbours.
    """

    noise: float
    sensor: Floats32  # in the order of CHANNEL_PAIRS
    brightness: float
    position: float
    black_level: float


@jit_inline
def _add_outer_product(S: Any, weight: Any, r: Any, g: Any, b: Any) -> Any:
    """Return ``S + weight v v'`` for v = (r, g, b), in the order of ``CHANNEL_PAIRS``."""
    return (
        S[0] + weight * r * r,
        S[1] + weight * g * g,
        S[2] + weight * b * b,
        S[3] + weight * r * g,
        S[4] + weight * r * b,
        S[5] + weight * g * b,
    )


@jit_compile
def compute_mahalanobis(
    y: Floats32, b: Floats32, C: Floats32, floor: CovarianceFloor, z: Floats32
) -> None:
    """Set ``z = e' (C + floor)^-1 e``, by an unrolled 3x3 LDL' factorization."""
    height, width = z.shape
    noise = f32(floor.noise)
    sensor = floor.sensor
    N = sensor[0], sensor[1], sensor[2], sensor[3], sensor[4], sensor[5]
    brightness = f32(floor.brightness)
    position = f32(floor.position / 2)
    black = f32(floor.black_level)
    differences = np.empty((3, width + 1), f32)  # horizontal differences of b
    for c in range(3):
        differences[c, 0] = differences[c, width] = 0
    for row in range(height):
        v, band = u64(row), u64(row // BAND_HEIGHT)
        up, down = u64(max(row - 1, 0)), u64(min(row + 1, height - 1))
        for c in range(3):
            for i in range(width - 1):
                differences[c, i + 1] = b[c, v, i + 1] - b[c, v, i]
        for i in range(width):
            b_r, b_g, b_b = b[0, v, i], b[1, v, i], b[2, v, i]
            e_r, e_g, e_b = y[0, v, i] - b_r, y[1, v, i] - b_g, y[2, v, i] - b_b
            S = (
                C[0, band, i] + N[0] + noise,
                C[1, band, i] + N[1] + noise,
                C[2, band, i] + N[2] + noise,
                C[3, band, i] + N[3],
                C[4, band, i] + N[4],
                C[5, band, i] + N[5],
            )
            S = _add_outer_product(S, brightness, b_r - black, b_g - black, b_b - black)
            S = _add_outer_product(
                S, position, differences[0, i], differences[1, i], differences[2, i]
            )
            S = _add_outer_product(
                S, position, differences[0, i + 1], differences[1, i + 1], differences[2, i + 1]
            )
            S = _add_outer_product(
                S, position, b[0, up, i] - b_r, b[1, up, i] - b_g, b[2, up, i] - b_b
            )
            rr, gg, bb, rg, rb, gb = _add_outer_product(
                S, position, b[0, down, i] - b_r, b[1, down, i] - b_g, b[2, down, i] - b_b
            )
            # Eliminate red.
            inverse_r = f32(1) / rr
            e_g -= rg * inverse_r * e_r
            e_b -= rb * inverse_r * e_r
            gg -= rg * rg * inverse_r
            gb -= rg * rb * inverse_r
            bb -= rb * rb * inverse_r
            # Eliminate green. Rounding can make a pivot smaller than the noise variance.
            inverse_g = f32(1) / max(gg, noise)
            e_b -= gb * inverse_g * e_g
            bb -= gb * gb * inverse_g
            z[v, i] = e_r * e_r * inverse_r + e_g * e_g * inverse_g + e_b * e_b / max(bb, noise)


@jit_compile
def update_scatter(
    y: Floats32,
    b: Floats32,
    z: Floats32,
    field: Floats32,
    rows: tuple[int, int],
    learning_rate: float,
    foreground_rate: float,
    degrees_of_freedom: float,
    C: Floats32,
) -> None:
    """Apply one online EM step to C, from the rows with (start, step) ``rows``.

    At foreground pixels, ``learning_rate`` is multiplied by ``foreground_rate``.
    """
    height, width = z.shape
    rate = f32(learning_rate / BAND_HEIGHT)
    reduced_rate = rate * f32(foreground_rate)
    nu = f32(degrees_of_freedom)
    errors = np.empty((3, width), f32)
    decays = np.empty(width, f32)
    weights = np.empty(width, f32)
    for row in range(rows[0], height, rows[1]):
        v, band = u64(row), u64(row // BAND_HEIGHT)
        for i in range(width):
            pixel_rate = reduced_rate if field[v, i] > -1 else rate
            decays[i] = f32(1) - pixel_rate
            weights[i] = pixel_rate * (nu + f32(3)) / (nu + z[v, i])
        for c in range(3):
            for i in range(width):
                errors[c, i] = y[c, v, i] - b[c, v, i]
        for entry, (j, k) in enumerate(CHANNEL_PAIRS):
            for i in range(width):
                product = errors[u64(j), i] * errors[u64(k), i] + _MIN_SCATTER
                C[entry, band, i] = decays[i] * C[entry, band, i] + weights[i] * product
