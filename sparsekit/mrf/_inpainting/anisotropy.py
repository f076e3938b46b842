"""Anisotropy of the inpainting prior, from the structure tensor of the observed pixels.

The Laplacian ``trace(Hessian)`` becomes ``trace(D Hessian)``, with D reduced along the dominant
gradient. Contours then continue through a gap instead of being blurred.
"""

import math
from collections.abc import Callable

import numpy as np
from scipy import ndimage

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Floats32, Ints

# tools/tune_inpainting.py scores these two constants.
MAX_STRENGTH = 0.7  # the reduction of D across a straight contour
MIN_SIGMA = 6.0
_HOLE_WIDTH_IN_SIGMAS = 4  # so the window reaches the centre of a hole at 2 sigma
_PRIOR_COUNT = 20  # shrinks D towards I where the window holds few observed gradients
_CELLS_PER_SIGMA = 1.5  # the tensor is accumulated and smoothed on a coarse grid
_RADIUS_CELLS = 4
_WINDOW_CELLS = {ndim: (4 * math.pi * _CELLS_PER_SIGMA**2) ** (ndim / 2) for ndim in (2, 3)}
_MIN_MEAN_COUNT = 2  # gradients per window; with fewer, D is too close to I to be worth its cost


def compute_window_sigma(hole_width: float) -> float:
    """Return the standard deviation, in pixels, of the structure tensor's Gaussian window."""
    return max(MIN_SIGMA, hole_width / _HOLE_WIDTH_IN_SIGMAS)


def estimate_anisotropy(
    image: Floats, missing: Bools, sigma: float, roughness: float
) -> Callable[[Ints], Floats32] | None:
    """Return the map from flat pixel indices to ``ThinPlateSolver``'s weights; None if isotropic.

    ``image`` is channels-last, with the spatial shape of ``missing``.
    """
    ndim = missing.ndim
    if ndim == 1 or roughness == 0:
        return None
    cell_side = round(sigma / _CELLS_PER_SIGMA)
    volume_shape = (1,) * (3 - ndim) + missing.shape
    sums = _sum_gradient_products(
        np.ascontiguousarray(image).reshape(*volume_shape, -1),
        np.ascontiguousarray(missing).reshape(volume_shape),
        cell_side,
        1 / max(image.max(), -image.min()),
    )
    if sums[0].mean() * _WINDOW_CELLS[ndim] < _MIN_MEAN_COUNT:
        return None
    sums = ndimage.gaussian_filter(
        sums, _CELLS_PER_SIGMA, mode="constant", radius=_RADIUS_CELLS, axes=range(4 - ndim, 4)
    ).reshape(len(sums), -1)
    counts = sums[0] * _WINDOW_CELLS[ndim]
    trace = sums[1 : ndim + 1].sum(axis=0)
    tensor = sums[1:] / np.maximum(trace, np.finfo(np.float32).tiny)
    # The deviatoric part, scaled to a largest eigenvalue of 1 for a straight contour.
    diagonal = (ndim * tensor[:ndim] - tensor[:ndim].sum(axis=0)) / (ndim - 1)
    mixed = ndim * tensor[ndim:] / (ndim - 1)
    coherence = np.sqrt(((diagonal**2).sum(axis=0) + 2 * (mixed**2).sum(axis=0)) * (1 - 1 / ndim))
    strength = MAX_STRENGTH * roughness * coherence * counts / (counts + _PRIOR_COUNT)
    # Twice a mixed derivative is half the difference of the two diagonal second differences.
    diagonal_steps = [sign * strength * entry / 2 for entry in mixed for sign in (-1, 1)]
    cell_weights = np.stack([*(1 - strength * diagonal), *diagonal_steps], axis=1, dtype=np.float32)

    def get_weights(indices: Ints) -> Floats32:
        cells = [coordinate // cell_side for coordinate in np.unravel_index(indices, missing.shape)]
        grid_shape = [math.ceil(length / cell_side) for length in missing.shape]
        return cell_weights.take(np.ravel_multi_index(cells, grid_shape), axis=0)

    return get_weights


@jit_compile
def _sum_gradient_products(volume: Floats, missing: Bools, side: int, scale: float) -> Floats32:
    """Return for each cell the count of observed gradients, their squares and their products."""
    depth, height, width, n_channels = volume.shape
    dz = int(depth > 1)
    shape = (7 if dz else 4, -(-depth // side), -(-height // side), -(-width // side))
    sums = np.zeros(shape, np.float32)
    for z, i in np.ndindex(depth - 2 * dz, max(height - 2, 0)):
        z += dz
        i += 1
        cells = sums[:, z // side, i // side]
        for cell in range(shape[3]):
            count = zz = yy = xx = zy = zx = yx = 0.0
            for j in range(max(cell * side, 1), min((cell + 1) * side, width - 1)):
                if (
                    missing[z, i, j - 1] | missing[z, i, j + 1] | missing[z, i - 1, j]
                    | missing[z, i + 1, j] | missing[z - dz, i, j] | missing[z + dz, i, j]
                ):  # fmt: skip
                    continue
                count += 1
                for c in range(n_channels):
                    gz = scale * (volume[z + dz, i, j, c] - volume[z - dz, i, j, c])
                    gy = scale * (volume[z, i + 1, j, c] - volume[z, i - 1, j, c])
                    gx = scale * (volume[z, i, j + 1, c] - volume[z, i, j - 1, c])
                    zz += gz * gz
                    yy += gy * gy
                    xx += gx * gx
                    zy += gz * gy
                    zx += gz * gx
                    yx += gy * gx
            if dz:
                for entry, value in enumerate((count, zz, yy, xx, zy, zx, yx)):
                    cells[entry, cell] += value
            else:
                for entry, value in enumerate((count, yy, xx, yx)):
                    cells[entry, cell] += value
    return sums
