"""Registration of a frame to the background: a translation, and the position error that remains.

Block matching finds the integer shift and robust Lucas-Kanade iterations the subpixel shift, both
on a few hundred edge pixels of the background's green channel.
"""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.video._background.planes import BAND_HEIGHT, MISSING, f32, get_grid_step, u64

_POINT_COUNT = 300
_MIN_POINT_COUNT = 24
_MAX_SEARCH_RADIUS = 16  # pixels per frame; the total displacement is limited to twice the radius
_MAX_COST_RATIO = 0.75  # block matching must reduce the cost to this fraction to be accepted
_MATCHED_COST = 0.3  # below this normalized cost, block matching is skipped
_ITERATION_COUNT = 4
_INLIER_DISPLACEMENT = 0.3  # pixels; the scale of the Cauchy weights
# Shrinking the estimate avoids resampling a static camera's frames, and makes the model drift
# to the camera's median position.
_SHRINKAGE = 0.04  # pixels


def estimate_translation(
    frame: Floats32,
    background: Floats32,
    scatter: Floats32,
    field: Floats32,
    noise_variance: float,
    gain: float,
    shift: Floats,
) -> float:
    """Update ``shift`` (rows, columns) so that ``frame(x + shift)`` matches ``background(x)``.

    Return the variance of the remaining position error in squared pixels, which rotation,
    rolling shutter and motion blur cause.
    """
    radius = min(_MAX_SEARCH_RADIUS, min(frame.shape) // 6)
    points, variances = _select_edge_points(background, scatter, field, noise_variance)
    if len(points) < _MIN_POINT_COUNT or radius < 1:
        shift[:] = 0.0
        return 0.0
    _match_blocks(frame, background, points, variances, gain, radius, shift)
    position_variance = _refine_translation(frame, background, points, variances, gain, shift)
    for axis in range(2):
        shift[axis] = min(max(shift[axis], -2 * radius), 2 * radius)
    return position_variance


@jit_compile
def _select_edge_points(
    background: Floats32, scatter: Floats32, field: Floats32, noise_variance: float
) -> tuple[Ints, Floats]:
    """Return the pixel of maximum gradient on one line of each grid cell, and its variance.

    A point is (row, column, row step, column step). Lines alternate between the two axes.
    """
    height, width = background.shape
    step = max(3, get_grid_step(background.size, _POINT_COUNT))
    points = np.empty(((height // step + 1) * (width // step + 1), 4), np.int64)
    variances = np.empty(len(points))
    point_count = 0
    for top in range(1, height - step, step):
        for left in range(1, width - step, step):
            dv = (top // step + left // step) % 2
            du = 1 - dv
            max_gradient = f32(0)
            offset = 0
            for k in range(step):
                v, u = top + k * dv, left + k * du
                gradient = abs(background[v + dv, u + du] - background[v - dv, u - du])
                offset = k if gradient > max_gradient else offset
                max_gradient = max(gradient, max_gradient)
            v, u = top + offset * dv, left + offset * du
            if max_gradient > 0 and field[v, u] <= 0:
                points[point_count, 0], points[point_count, 1] = v, u
                points[point_count, 2], points[point_count, 3] = dv, du
                variances[point_count] = scatter[v // BAND_HEIGHT, u] + noise_variance
                point_count += 1
    return points[:point_count], variances[:point_count]


def _match_blocks(
    frame: Floats32,
    background: Floats32,
    points: Ints,
    variances: Floats,
    gain: float,
    radius: int,
    shift: Floats,
) -> None:
    """Set ``shift`` to the best integer shift in ``radius``, if it meets ``_MAX_COST_RATIO``."""
    row, column = round(shift[0]), round(shift[1])
    previous_cost = _compute_costs(frame, background, points, variances, gain, row, column, 0)[0, 0]
    if previous_cost < _MATCHED_COST:
        return
    costs = _compute_costs(frame, background, points, variances, gain, row, column, radius)
    max_cost = _MAX_COST_RATIO * costs[radius, radius]
    # The distance term resolves ties along straight edges and periodic textures.
    distances = np.abs(np.arange(-radius, radius + 1))
    costs += 1e-3 * (distances[:, None] + distances)
    v, u = divmod(int(costs.argmin()), len(costs))
    if costs[v, u] < max_cost:
        shift[:] = row + v - radius, column + u - radius


@jit_compile
def _compute_costs(
    frame: Floats32,
    background: Floats32,
    points: Ints,
    variances: Floats,
    gain: float,
    row: int,
    column: int,
    radius: int,
) -> Floats32:
    """Return the truncated L1 gradient error, from 0 to 1, for shifts within ``radius``."""
    size = 2 * radius + 1
    costs = np.empty((size, size), f32)
    for k in range(size):
        for i in range(size):
            costs[k, i] = 0
    values = frame.ravel()
    height, width = frame.shape
    normalizer = 1e-30
    for index in range(len(points)):
        v, u, dv, du = points[index, 0], points[index, 1], points[index, 2], points[index, 3]
        top, left = v + row - radius, u + column - radius
        if min(top, left) < 1 or top + size >= height or left + size >= width:
            continue
        gradient = f32(gain) * (background[v + dv, u + du] - background[v - dv, u - du])
        weight = f32(1 / math.sqrt(variances[index]))
        normalizer += weight * abs(gradient)
        for k in range(size):
            next_offset = u64((top + k + dv) * width + left + du)
            previous_offset = u64((top + k - dv) * width + left - du)
            for i in range(size):
                error = values[next_offset + u64(i)] - values[previous_offset + u64(i)] - gradient
                costs[k, i] += weight * min(abs(error), abs(gradient))
    for k in range(size):
        for i in range(size):
            costs[k, i] /= normalizer
    return costs


@jit_compile
def _refine_translation(
    frame: Floats32,
    background: Floats32,
    points: Ints,
    variances: Floats,
    gain: float,
    shift: Floats,
) -> float:
    """Refine ``shift`` by Gauss-Newton steps, with a gain and an offset as nuisance parameters."""
    height, width = frame.shape
    mean = 0.0
    for index in range(len(points)):
        mean += background[points[index, 0], points[index, 1]] / len(points)
    intensity_offset = gain * mean
    system = np.empty((4, 5))  # the Hessian, and the negative gradient in the last column
    position_variance = 0.0
    for _ in range(_ITERATION_COUNT):
        # The prior is a unit Gaussian: at 0 for the shift, and at the estimate otherwise.
        for j in range(4):
            for k in range(4):
                system[j, k] = j == k
            system[j, 4] = -shift[j] if j < 2 else 0.0
        excess_variance = 0.0
        normalizer = 1.0
        for index in range(len(points)):
            v, u = points[index, 0], points[index, 1]
            row, column = v + shift[0], u + shift[1]
            if not (0 <= row < height - 1 and 0 <= column < width - 1):
                continue
            row_gradient = gain * (background[v - 1, u] - background[v + 1, u]) / 2
            column_gradient = gain * (background[v, u - 1] - background[v, u + 1]) / 2
            centred = background[v, u] - mean
            error = _interpolate(frame, row, column) - gain * centred - intensity_offset
            squared_gradient = row_gradient * row_gradient + column_gradient * column_gradient
            variance = variances[index] + _INLIER_DISPLACEMENT**2 * squared_gradient
            weight = 1 / (variance + error**2 / 4)
            terms = row_gradient, column_gradient, centred, 1.0, error
            for j in range(4):
                for k in range(5):
                    system[j, k] += weight * terms[j] * terms[k]
            # Weighted regression of the unexplained squared error on the squared gradient.
            excess_variance += weight**2 * squared_gradient * (error**2 - variances[index])
            normalizer += (weight * squared_gradient) ** 2
        _solve_and_invert(system)
        shift[0] += system[0, 4]
        shift[1] += system[1, 4]
        gain += system[2, 4]
        intensity_offset += system[3, 4]
        position_variance = min(max(excess_variance / normalizer, 0.0), 1.0)
        if abs(system[0, 4]) + abs(system[1, 4]) < _SHRINKAGE:
            break
    for axis in range(2):
        shrinkage = _SHRINKAGE + math.sqrt(abs(system[axis, axis]))
        shift[axis] = math.copysign(max(abs(shift[axis]) - shrinkage, 0.0), shift[axis])
    return position_variance


@jit_inline
def _solve_and_invert(system: Floats) -> None:
    """Replace ``[A | r]`` by ``[inv(A) | inv(A) r]``, for a positive definite A.

    Gauss-Jordan elimination compiles much faster than ``np.linalg.inv``.
    """
    n_rows, n_columns = system.shape
    for pivot in range(n_rows):
        inverse = 1 / system[pivot, pivot]
        system[pivot, pivot] = 1.0
        for k in range(n_columns):
            system[pivot, k] *= inverse
        for j in range(n_rows):
            if j != pivot:
                factor = system[j, pivot]
                system[j, pivot] = 0.0
                for k in range(n_columns):
                    system[j, k] -= factor * system[pivot, k]


@jit_inline
def _interpolate(image: Floats32, row: float, column: float) -> float:
    v, u = int(row), int(column)
    upper = image[v, u] + (column - u) * (image[v, u + 1] - image[v, u])
    lower = image[v + 1, u] + (column - u) * (image[v + 1, u + 1] - image[v + 1, u])
    return float(upper + (row - v) * (lower - upper))


@jit_compile
def translate_planes(planes: Floats32, shift: Floats, out: Floats32) -> None:
    """Set ``out(x) = planes(x + shift)`` by bilinear interpolation, and ``MISSING`` outside."""
    _, height, width = planes.shape
    dv, du = math.floor(shift[0]), math.floor(shift[1])
    row_fraction, column_fraction = f32(shift[0] - dv), f32(shift[1] - du)
    next_row, next_column = int(row_fraction > 0), int(column_fraction > 0)
    start, stop = max(0, -du), min(width, width - du - next_column)
    for c in range(3):
        for v in range(height):
            target = out[c, v]
            is_inside = 0 <= v + dv < height - next_row
            for i in range(min(start, width) if is_inside else width):
                target[i] = MISSING
            if not is_inside:
                continue
            for i in range(max(stop, 0), width):
                target[i] = MISSING
            upper = planes[c, v + dv]
            lower = planes[c, v + dv + next_row]
            for i in range(stop - start):
                left = u64(start + du) + u64(i)
                right = left + u64(next_column)
                above = upper[left] + column_fraction * (upper[right] - upper[left])
                below = lower[left] + column_fraction * (lower[right] - lower[left])
                target[u64(start) + u64(i)] = above + row_fraction * (below - above)
