"""The conditional mean of a Gaussian MRF on a grid, by preconditioned conjugate gradients.

The precision is ``Q = (1 - tension) A^T A + tension L``: a thin-plate spline with tension. L is the
grid's Laplacian, and A is a weighted sum of second differences, which by default equals L. Each
iteration visits only the missing pixels and their neighbours, in any number of dimensions.
The iteration runs in float32, with iterative refinement on float64 residuals.
"""

from collections.abc import Callable
from functools import cache
from itertools import combinations, product

import numpy as np
from numpy.typing import NDArray

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Floats32, Ints
from sparsekit.mrf._imputation.conjugate_gradients import MAX_ITER, warn_unconverged
from sparsekit.mrf._inpainting.grid_iteration import (
    make_hierarchy,
    make_stencil,
    run_conjugate_gradients,
)

_FLOAT32_TOLERANCE = 1e-5  # the smallest relative residual requested of one float32 solve
_TOLERANCE_MARGIN = 0.9  # for the float32 rounding error, which would force another solve
_MAX_REFINEMENTS = 20


class ThinPlateSolver:
    """The solver of ``Q_uu x_u = -Q_uo x_o`` for the ``missing`` pixels.

    ``compute_weights`` maps flat pixel indices to A's weights along ``make_directions``.
    """

    def __init__(
        self,
        missing: Bools,
        tension: float,
        compute_weights: Callable[[Ints], Floats32] | None = None,
    ) -> None:
        self.tension = tension
        self.unknown = np.flatnonzero(missing)
        self.support = np.flatnonzero(_dilate_mask(missing))
        self.border = self.support[~missing.take(self.support)]  # the adjacent observed pixels
        if compute_weights is None:
            self.weights = np.ones((len(self.support), missing.ndim), np.float32)
        else:
            self.weights = compute_weights(self.support)
        self.offsets = _make_offsets(missing.shape)
        self.border_codes = _make_border_codes(missing.shape)
        self.weights[self.border_codes[self.support] > 0, missing.ndim :] = 0
        directions = make_directions(missing.ndim)
        self.stencil = make_stencil(missing, self.support, self.weights, directions, tension)
        self.hierarchy = make_hierarchy(missing, tension)
        self.scratch = np.zeros(missing.size)

    def solve(self, x: Floats, tol: float) -> Floats:
        """Set the missing pixels of the flat image ``x`` to their conditional mean; return them."""
        residual = self._compute_residual(x)
        initial_norm = norm = float(np.linalg.norm(residual))
        n_iter = 0
        for _ in range(_MAX_REFINEMENTS):
            if norm <= tol * initial_norm:
                break
            rtol = max(_TOLERANCE_MARGIN * tol * initial_norm / norm, _FLOAT32_TOLERANCE)
            correction, n_inner_iter = run_conjugate_gradients(
                self.stencil, self.hierarchy, residual, rtol, MAX_ITER - n_iter
            )
            n_iter += n_inner_iter
            x[self.unknown] += correction
            residual = self._compute_residual(x)
            norm = float(np.linalg.norm(residual))
        if not norm <= tol * initial_norm:
            warn_unconverged(norm / initial_norm, f"raise tol, which is {tol:g}")
        return x[self.unknown]

    def _compute_residual(self, x: Floats) -> Floats:
        return -_apply_precision(
            x, self.unknown, self.support, self.weights, self.offsets, self.border_codes,
            self.tension, self.scratch,
        )  # fmt: skip


@cache
def make_directions(ndim: int) -> Ints:
    """Return the unit steps along the axes, then the two diagonal steps of each pair of axes."""
    axes = np.eye(ndim, dtype=np.int64)
    return np.array([*axes, *(a + sign * b for a, b in combinations(axes, 2) for sign in (1, -1))])


def _make_border_codes(shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """Return for each pixel a base-4 digit per axis: 1 at the first index, plus 2 at the last."""
    codes = np.zeros(shape, np.uint8)
    for axis in range(len(shape)):
        lines = codes.swapaxes(0, axis)
        lines[0] += 4 ** (len(shape) - 1 - axis)
        lines[-1] += 2 * 4 ** (len(shape) - 1 - axis)
    return codes.ravel()


def _make_offsets(shape: tuple[int, ...]) -> Ints:
    """Return the flat offsets (border code, direction, sign), clamped for Neumann boundaries."""
    digits = np.array(list(product(range(4), repeat=len(shape))))[:, None, None]
    steps = make_directions(len(shape))[:, None] * np.array([[1], [-1]])
    strides = np.cumprod((1, *shape[:0:-1]))[::-1]
    return np.asarray(np.clip(steps, digits % 2 - 1, 1 - digits // 2) @ strides)


def _dilate_mask(mask: Bools) -> Bools:
    """Dilate by a cube of side 3, with slices: ``ndimage`` is 20 times slower on sparse masks."""
    for axis in range(mask.ndim):
        source = mask.swapaxes(0, axis)
        mask = mask.copy()
        target = mask.swapaxes(0, axis)
        target[1:] |= source[:-1]
        target[:-1] |= source[1:]
    return mask


@jit_compile
def _apply_precision(
    x: Floats,
    unknown: Ints,
    support: Ints,
    weights: Floats32,
    offsets: Ints,
    border_codes: NDArray[np.uint8],
    tension: float,
    scratch: Floats,
) -> Floats:
    """Return the rows ``unknown`` of ``Q x``. ``scratch`` must be 0 there, and is reset to 0."""
    # Unsigned indices skip numba's wraparound of negative ones.
    for row in range(len(support)):
        i = support[row]
        code = border_codes[np.uint64(i)]
        twice_centre = 2 * x[np.uint64(i)]
        curvature = 0.0
        total_weight = 0.0
        for d in range(weights.shape[1]):
            neighbour_sum = (
                x[np.uint64(i + offsets[code, d, 0])] + x[np.uint64(i + offsets[code, d, 1])]
            )
            curvature += weights[row, d] * (twice_centre - neighbour_sum)
            total_weight += weights[row, d]
        curvature *= 1 - tension
        scratch[np.uint64(i)] += 2 * total_weight * curvature
        for d in range(weights.shape[1]):
            term = weights[row, d] * curvature
            scratch[np.uint64(i + offsets[code, d, 0])] -= term
            scratch[np.uint64(i + offsets[code, d, 1])] -= term
    ndim = round(np.sqrt(offsets.shape[1]))
    result = np.empty(len(unknown))
    for row in range(len(unknown)):
        i = unknown[row]
        code = border_codes[np.uint64(i)]
        laplacian = 2 * ndim * x[np.uint64(i)]
        for d in range(ndim):
            laplacian -= (
                x[np.uint64(i + offsets[code, d, 0])] + x[np.uint64(i + offsets[code, d, 1])]
            )
        result[row] = scratch[np.uint64(i)] + tension * laplacian
        scratch[np.uint64(i)] = 0.0
    return result
