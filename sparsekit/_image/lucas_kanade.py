"""Lucas-Kanade estimation of translation, for windows around points and for whole images.

Both solve ``G d = b``, where ``G = sum grad(I) grad(I)'`` is the structure tensor and ``b`` is the
sum of the gradient times the temporal difference.

A window is processed in vertical strips of 16 columns, so each row of a strip is one SIMD vector.
"""

import math
from typing import Any

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.simd import N_LANES, Vector, broadcast, load, store, sum_lanes, where_less
from sparsekit._shared.types import Floats, Floats32

PADDING = N_LANES + 4  # columns; holds one vector and its interpolation and derivative stencils
_TEMPLATE_ROW_SIZE = 3 * N_LANES
_MAX_ITER = 30
_STEP_TOL_PIXELS = 0.01
_MIN_EIGENVALUE = 1e-7  # of the structure tensor per pixel, for intensities in [0, 1]
_REGULARIZATION = 1e-4  # added to the whole-image sums of squares
_MIN_DETERMINANT = 1e-8


@jit_inline
def _solve_normal_equations(
    xx: Any, xy: Any, yy: Any, xt: Any, yt: Any, determinant: float
) -> tuple[float, float]:
    """Solve ``[[xx, xy], [xy, yy]] d = [xt, yt]`` by Cramer's rule."""
    return (yy * xt - xy * yt) / determinant, (xx * yt - xy * xt) / determinant


@jit_inline
def _get_row_start(image: Floats32, row: int, column: int) -> int:
    """Return the flat index of a vector in a padded image, with the border replicated."""
    height, stride = image.shape
    padded_column = min(max(column + PADDING, 1), stride - N_LANES - 2)
    return int(min(max(row, 0), height - 1) * stride + padded_column)


@jit_inline
def _interpolate(first: Vector, second: Vector, weight: Vector) -> Vector:
    return first + weight * (second - first)


@jit_inline
def _sample_row(image: Floats32, start: int, x_weight: Vector) -> Vector:
    return _interpolate(load(image, start), load(image, start + 1), x_weight)


@jit_inline
def _sample_template(
    image: Floats32, x: float, y: float, window: int, lanes: Vector, template: Floats32
) -> tuple[float, float, float]:
    """Fill ``template`` from the window with top left corner (x, y), and return its ``G``.

    For each strip and row, ``template`` holds the intensity and its x and y derivatives. The
    derivatives are 0 outside the window, and wherever their stencil leaves the image.
    """
    height, width = image.shape[0], image.shape[1] - 2 * PADDING
    left, top = math.floor(x), math.floor(y)
    x_weight, y_weight = broadcast(np.float32(x - left)), broadcast(np.float32(y - top))
    zero = broadcast(np.float32(0))
    xx = xy = yy = zero
    index = 0
    for offset in range(0, window, N_LANES):
        column = left + offset
        stop_lane = broadcast(np.float32(min(window - offset, width - 2 - column)))
        stencil_weight = where_less(lanes, stop_lane, broadcast(np.float32(0.5)), zero)
        stencil_weight = where_less(lanes, broadcast(np.float32(1 - column)), zero, stencil_weight)
        start = _get_row_start(image, top, column)
        upper = _sample_row(image, start, x_weight)
        upper_dx = _sample_row(image, start + 1, x_weight) - _sample_row(image, start - 1, x_weight)
        above = _sample_row(image, _get_row_start(image, top - 1, column), x_weight)
        north = _interpolate(above, upper, y_weight)
        start = _get_row_start(image, top + 1, column)
        lower = _sample_row(image, start, x_weight)
        centre = _interpolate(upper, lower, y_weight)
        for row in range(top, top + window):
            east = _sample_row(image, start + 1, x_weight)
            lower_dx = east - _sample_row(image, start - 1, x_weight)
            start = _get_row_start(image, row + 2, column)
            below = _sample_row(image, start, x_weight)
            south = _interpolate(lower, below, y_weight)
            weight = stencil_weight if 1 <= row < height - 2 else zero
            gx = weight * _interpolate(upper_dx, lower_dx, y_weight)
            gy = weight * (south - north)
            store(template, index, centre)
            store(template, index + N_LANES, gx)
            store(template, index + 2 * N_LANES, gy)
            index += _TEMPLATE_ROW_SIZE
            xx = xx + gx * gx
            xy = xy + gx * gy
            yy = yy + gy * gy
            north, centre = centre, south
            lower, upper_dx = below, lower_dx
    return np.float64(sum_lanes(xx)), np.float64(sum_lanes(xy)), np.float64(sum_lanes(yy))


@jit_inline
def _compute_mismatch(
    image: Floats32, x: float, y: float, window: int, template: Floats32
) -> tuple[float, float]:
    """Return ``b`` between ``template`` and the window with top left corner (x, y)."""
    left, top = math.floor(x), math.floor(y)
    x_weight, y_weight = broadcast(np.float32(x - left)), broadcast(np.float32(y - top))
    xt = yt = broadcast(np.float32(0))
    index = 0
    for column in range(left, left + window, N_LANES):
        upper = _sample_row(image, _get_row_start(image, top, column), x_weight)
        for row in range(top, top + window):
            lower = _sample_row(image, _get_row_start(image, row + 1, column), x_weight)
            difference = load(template, index) - _interpolate(upper, lower, y_weight)
            xt = xt + load(template, index + N_LANES) * difference
            yt = yt + load(template, index + 2 * N_LANES) * difference
            index += _TEMPLATE_ROW_SIZE
            upper = lower
    return sum_lanes(xt), sum_lanes(yt)


@jit_compile
def refine_displacements(
    previous: Floats32, current: Floats32, points: Floats, displacements: Floats, window: int
) -> None:
    """Refine in place the (N, 2) ``displacements`` of ``points`` from ``previous`` to ``current``.

    Both images have ``PADDING`` replicated columns on each side, which coordinates do not count.
    Each iteration is ``d += inv(G) sum grad(I) (I(u) - J(u + d))``. A point whose ``G`` is nearly
    singular keeps its initial displacement.
    """
    height, width = previous.shape[0], previous.shape[1] - 2 * PADDING
    radius = window // 2
    template = np.empty(-(-window // N_LANES) * window * _TEMPLATE_ROW_SIZE, np.float32)
    lanes = load(np.arange(N_LANES).astype(np.float32), 0)
    for n in range(len(points)):
        x, y = points[n, 0] - radius, points[n, 1] - radius
        xx, xy, yy = _sample_template(previous, x, y, window, lanes, template)
        determinant = xx * yy - xy * xy
        if determinant <= _MIN_EIGENVALUE * window * window * (xx + yy):
            continue

        u, v = x + displacements[n, 0], y + displacements[n, 1]
        previous_du = previous_dv = 0.0
        for _ in range(_MAX_ITER):
            if not (
                -window < u + radius < width + window and -window < v + radius < height + window
            ):
                break
            xt, yt = _compute_mismatch(current, u, v, window, template)
            du, dv = _solve_normal_equations(xx, xy, yy, xt, yt, determinant)
            if du * previous_du + dv * previous_dv < 0:  # damp oscillation on fine texture
                du, dv = du / 2, dv / 2
            u, v = u + du, v + dv
            previous_du, previous_dv = du, dv
            if du * du + dv * dv < _STEP_TOL_PIXELS**2:
                break
        displacements[n, 0], displacements[n, 1] = u - x, v - y


@jit_compile
def compute_translation_residual(
    previous: Floats32, current: Floats32, row_shift: int, column_shift: int, n_channels: int
) -> tuple[float, float]:
    """Return the mean squared difference before and after one whole-image Lucas-Kanade step.

    The images are (H, W * n_channels), with interleaved channels. ``current`` is first shifted by
    ``row_shift`` and ``column_shift`` array elements. An overlap under 2 x 2 pixels gives (1, 1).
    """
    n_rows = len(previous) - row_shift - 1
    n_columns = previous.shape[1] - column_shift - n_channels
    if n_rows < 2 or n_columns < 2 * n_channels:
        return 1.0, 1.0
    xx = yy = tt = np.float32(_REGULARIZATION)
    xy = xt = yt = np.float32(0)
    for row in range(n_rows):
        previous_row, current_row = previous[row], current[row + row_shift, column_shift:]
        previous_below, current_below = (
            previous[row + 1],
            current[row + row_shift + 1, column_shift:],
        )
        previous_right, current_right = previous_row[n_channels:], current_row[n_channels:]
        for i in range(n_columns):
            centre = previous_row[i] + current_row[i]
            gx = previous_right[i] + current_right[i] - centre
            gy = previous_below[i] + current_below[i] - centre
            gt = current_row[i] - previous_row[i]
            xx += gx * gx
            xy += gx * gy
            yy += gy * gy
            xt += gx * gt
            yt += gy * gt
            tt += gt * gt
    determinant = max(float(xx * yy - xy * xy), _MIN_DETERMINANT)
    du, dv = _solve_normal_equations(xx, xy, yy, xt, yt, determinant)
    residual = max(float(tt - (du * xt + dv * yt)), 0.0)
    return float(tt / (n_rows * n_columns)), residual / (n_rows * n_columns)
