"""One incremental NMF for each tile of the frame, in the notation of lesson 11.

A tile is a sample with one block per colour channel. Its rows are interleaved, so that its first
quarter samples it uniformly. In a downsampled frame, a "pixel" is a cell.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sparsekit._nmf_core.nnls import TINY, dot, solve_nnls
from sparsekit._nmf_core.online_updates import (
    WEIGHT_SUM,
    OnlineState,
    UpdateOptions,
    renormalize_components,
    update_components,
)
from sparsekit._shared.alignment import allocate_aligned
from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.simd import N_LANES, broadcast, load, prefetch, store, sum_lanes, where_less
from sparsekit._shared.types import Bools, Floats, Floats32
from sparsekit.video._background.planes import BAND_HEIGHT, f32, is_censored, u64

_TILE_SIZE = 32
_INITIAL_RIDGE = 0.01
_INITIAL_MODULATION = 0.7
_IRLS_SCALES = (f32(10), f32(1))  # multipliers of the outlier scale, one per iteration
_MAX_OUTLIER_FRACTION = 0.05  # with fewer outliers, the last iteration suffices


class RobustFitOptions(NamedTuple):
    """The weights of the IRLS fit of a tile's code."""

    outlier_scale: float  # the squared residual at which the weight of a pixel starts to decrease
    prior_weight: float  # of the predicted code, relative to the total weight of the pixels
    foreground_weight: float  # of a pixel that was foreground in the previous frame
    saturation: float


class Tiles(NamedTuple):
    """The NMF state of each tile (see ``OnlineState``), and the tile layout."""

    W: Floats32  # (n_tiles, 3, rank, n_pixels)
    S_yh: Floats32
    S_hh: Floats
    G: Floats
    h: Floats
    totals: Floats
    pixel_indices: NDArray[np.uint32]  # (n_tiles, n_rows, n_columns), into the flattened image


def make_tile_layout(height: int, width: int) -> NDArray[np.uint32]:
    """Return ``pixel_indices``. Border tiles overlap to fit."""
    tile_height, tile_width = min(_TILE_SIZE, height), min(_TILE_SIZE, width)
    tops = np.minimum(np.arange(0, height, tile_height), height - tile_height)
    lefts = np.minimum(np.arange(0, width, tile_width), width - tile_width)
    rows = np.minimum(
        np.arange(BAND_HEIGHT)[:, None] + np.arange(0, tile_height, BAND_HEIGHT), tile_height - 1
    )
    offsets = width * rows.reshape(-1, 1) + np.arange(tile_width)
    return np.asarray((width * tops[:, None] + lefts).reshape(-1, 1, 1) + offsets, np.uint32)


def create_tiles(planes: Floats32, rank: int, weight: float) -> Tiles:
    """Return tiles that reconstruct ``planes``, as if from ``weight`` frames."""
    pixel_indices = make_tile_layout(*planes.shape[1:])
    n_tiles = len(pixel_indices)
    coordinates = np.divmod(pixel_indices[0].ravel(), planes.shape[2])
    W, S_yh = allocate_aligned((2, n_tiles, 3, rank, pixel_indices[0].size), 0, f32)
    W[:] = _gather_tiles(planes, pixel_indices)[:, :, None] * _make_initial_weights(
        coordinates, rank
    )
    S_hh = np.tile(1 + _INITIAL_RIDGE * np.eye(rank), (n_tiles, 1, 1))
    S_yh[:] = S_hh[:, None].astype(np.float32) @ W
    h = np.ones((n_tiles, rank))
    return Tiles(W, S_yh, S_hh, _compute_gram(W), h, np.full((n_tiles, 1), weight), pixel_indices)


def scale_pixels(tiles: Tiles, factors: Floats32) -> Tiles:
    """Return a copy of ``tiles`` whose reconstruction is multiplied by the planes ``factors``."""
    W, S_yh = allocate_aligned((2, *tiles.W.shape), 0, f32)
    _multiply_tiles(tiles.W, factors, tiles.pixel_indices, W)
    _multiply_tiles(tiles.S_yh, factors, tiles.pixel_indices, S_yh)
    return tiles._replace(W=W, S_yh=S_yh, G=_compute_gram(W), h=tiles.h.copy())


@jit_compile
def _multiply_tiles(
    values: Floats32, planes: Floats32, pixel_indices: NDArray[np.uint32], out: Floats32
) -> None:
    """Set ``out`` to ``values``, which has the shape of W, times the tiles of ``planes``."""
    n_tiles, n_rows, n_columns = pixel_indices.shape
    factors = np.empty(n_rows * n_columns, f32)
    flat_planes = planes.ravel()
    for t in range(n_tiles):
        for c in range(3):
            for row in range(n_rows):
                source = c * (planes.size // 3) + pixel_indices[t, row, 0]
                _copy_row(flat_planes, source, factors, row * n_columns, n_columns)
            for k in range(values.shape[2]):
                for i in range(factors.size):
                    out[t, c, k, i] = values[t, c, k, i] * factors[i]


@jit_inline
def _copy_row(source: Floats32, start: Any, target: Floats32, offset: int, count: int) -> None:
    """Copy ``count`` elements between flat arrays, from index ``start`` to index ``offset``."""
    if count == _TILE_SIZE:  # an auto-vectorized loop this short is dominated by its alias checks
        for i in range(0, _TILE_SIZE, N_LANES):
            store(target, offset + i, load(source, start + i))
    else:
        for i in range(count):
            target[u64(offset + i)] = source[u64(start + i)]


def absorb_pixels(tiles: Tiles, y: Floats32, absorbed: Bools) -> None:
    """Reset W and S_yh at the ``absorbed`` pixels so that they reconstruct the planes y."""
    W, S_yh, S_hh, G, h, _, pixel_indices = tiles
    indices = np.flatnonzero(absorbed.take(pixel_indices))
    tile, index = np.divmod(indices, W.shape[3])
    norms = np.sqrt(np.einsum("tkk->tk", G))
    weights = (norms / np.vecdot(norms, h)[:, None])[:, None]
    colours = y.reshape(3, -1).T[pixel_indices.take(indices), :, None]
    changed_tiles = np.unique(tile)
    W[tile, :, :, index] = colours * weights[tile]
    S_yh[tile, :, :, index] = colours * (weights @ S_hh)[tile]
    G[changed_tiles] = _compute_gram(W[changed_tiles])


def _gather_tiles(planes: Floats32, pixel_indices: NDArray[np.uint32]) -> Floats32:
    indices = pixel_indices.reshape(len(pixel_indices), -1)
    return np.ascontiguousarray(planes.reshape(3, -1).take(indices, axis=1).swapaxes(0, 1))


def _make_initial_weights(coordinates: tuple[Any, ...], rank: int) -> Floats32:
    """Return a smooth partition of unity over a tile, to break the symmetry of the components."""
    positions = [(values + 0.5) / (values.max() + 1) for values in coordinates]
    cosines = [np.cos(np.pi * (1 + k // 2) * positions[k % 2]) for k in range(rank)]
    weights = 1 + _INITIAL_MODULATION * np.array(cosines, np.float32)
    return np.asarray(weights / weights.sum(axis=0))


def _compute_gram(W: Floats32) -> Floats:
    return np.asarray(np.vecdot(W[:, :, None], W[:, :, :, None]).sum(axis=1, dtype=np.float64))


def fit_background(
    tiles: Tiles, y: Floats32, C: Floats32, field: Floats32, options: RobustFitOptions, b: Floats32
) -> None:
    """Fit each tile's code, set ``b = W h``, and impute the censored pixels of y."""
    _fit_tiles(tiles, y, C, field, options, b)
    width = y.shape[2]
    _impute_censored(y.reshape(-1, width), b.reshape(-1, width), f32(options.saturation))


@jit_compile
def _fit_tiles(
    tiles: Tiles, y: Floats32, C: Floats32, field: Floats32, options: RobustFitOptions, b: Floats32
) -> None:
    pixel_indices = tiles.pixel_indices
    n_tiles, n_rows, n_columns = pixel_indices.shape
    width = y.shape[2]
    observed, predicted, previous_field = y.ravel(), b.ravel(), field.ravel()
    scatter = C.ravel()
    m = n_rows // BAND_HEIGHT * n_columns
    samples = np.empty((3, m), f32)
    flat_samples = samples.ravel()
    scatter_samples = np.empty(3 * m, f32)
    variances = np.empty(m, f32)
    prior_weights = np.empty(m, f32)
    buffers = np.empty((6, m), f32)
    reconstruction = np.empty(n_rows * n_columns, f32)
    outlier_scale = f32(options.outlier_scale)
    foreground_weight = f32(options.foreground_weight)
    for tile in range(n_tiles):
        for row in range(n_rows // BAND_HEIGHT):
            source, target = np.int64(pixel_indices[tile, row, 0]), row * n_columns
            v, u = divmod(source, width)
            for c in range(3):
                scatter_offset = (c * C.shape[1] + v // BAND_HEIGHT) * width + u
                _copy_row(
                    observed, c * field.size + source, flat_samples, c * m + target, n_columns
                )
                _copy_row(scatter, scatter_offset, scatter_samples, c * m + target, n_columns)
                prefetch(observed, c * field.size + source + n_columns)  # for the next tile
                prefetch(observed, c * field.size + source + n_columns + N_LANES)
            _copy_row(previous_field, source, prior_weights, target, n_columns)
        for i in range(m):
            variance = outlier_scale + scatter_samples[i] + scatter_samples[u64(m + i)]
            variance += scatter_samples[u64(2 * m + i)]
            variances[i] = variance
            weight = foreground_weight if prior_weights[i] > 0 else f32(1)
            prior_weights[i] = weight * outlier_scale / variance
        W = tiles.W[tile]
        h = tiles.h[tile]
        _fit_code(W, samples, variances, prior_weights, options, tiles.G[tile], buffers, h)
        if h.size == 2 and n_columns == _TILE_SIZE:
            _reconstruct_rank_two_tile(W, h, pixel_indices[tile], b)
            continue
        for c in range(3):
            _reconstruct_channel(W[c], h, reconstruction)
            for row in range(n_rows):
                target = c * field.size + pixel_indices[tile, row, 0]
                _copy_row(reconstruction, row * n_columns, predicted, target, n_columns)


@jit_compile
def _reconstruct_rank_two_tile(
    W: Floats32, h: Floats, pixel_indices: NDArray[np.uint32], b: Floats32
) -> None:
    """Write ``W h`` to a full-width tile of b without a buffer, and prefetch the next tile's W."""
    h_0, h_1 = broadcast(f32(h[0])), broadcast(f32(h[1]))
    size, plane_size = pixel_indices.size, b.size // 3
    for c in range(3):
        for row in range(len(pixel_indices)):
            target = c * plane_size + pixel_indices[row, 0]
            for column in range(0, _TILE_SIZE, N_LANES):
                i = 2 * c * size + row * _TILE_SIZE + column
                store(b, target + column, h_0 * load(W, i) + h_1 * load(W, size + i))
                prefetch(W, W.size + i)
                prefetch(W, W.size + size + i)


@jit_compile
def _impute_censored(y: Floats32, b: Floats32, saturation: np.float32) -> None:
    """Copy b to y where y is censored. b is read only in rows with a missing or saturated pixel."""
    for row in range(len(y)):
        candidate_count = np.int32(0)
        for i in range(y.shape[1]):
            is_candidate = (y[row, i] < f32(0)) | (y[row, i] >= saturation)
            candidate_count = np.int32(candidate_count + is_candidate)
        for i in range(y.shape[1] if candidate_count else 0):
            value, fallback = y[row, i], b[row, i]
            y[row, i] = fallback if is_censored(value, fallback, saturation) else value


@jit_inline
def _reconstruct_channel(W: Floats32, h: Floats, out: Floats32) -> None:
    """Set ``out = h @ W[:, :out.size]``."""
    second = min(1, h.size - 1)  # one pass covers the default rank of 2
    first_weight, second_weight = f32(h[0]), f32(second * h[second])
    for i in range(out.size):
        out[i] = first_weight * W[0, i] + second_weight * W[second, i]
    for k in range(2, h.size):
        weight = f32(h[k])
        for i in range(out.size):
            out[i] += weight * W[k, i]


@jit_compile
def _fit_code(
    W: Floats32,
    y: Floats32,
    variances: Floats32,
    prior_weights: Floats32,
    options: RobustFitOptions,
    G: Floats,
    buffers: Floats32,
    h: Floats,
) -> None:
    """Update h in place by IRLS on 1/4 of the tile, down-weighting large residuals.

    A quadratic prior around the predicted code determines h when an object covers the tile.
    """
    rank = h.size
    m = prior_weights.size
    saturation = f32(options.saturation)
    predicted_h = np.empty(rank)
    for k in range(rank):
        predicted_h[k] = h[k]
    b, weights, weighted_row = buffers[0], buffers[1], buffers[2]
    imputed = buffers[3:]
    Q = np.empty((rank, rank))
    rhs = np.empty(rank)
    for irls_scale in _IRLS_SCALES:
        for i in range(m):
            weights[i] = 0  # holds the squared residuals first
        for c in range(3):
            _reconstruct_channel(W[c], h, b)
            for i in range(m):
                error = f32(0) if is_censored(y[c, i], b[i], saturation) else y[c, i] - b[i]
                imputed[c, i] = b[i] + error
                weights[i] += error * error
        outlier_count = 0
        for i in range(m):
            outlier_count += weights[i] > variances[i]
        has_outliers = outlier_count > _MAX_OUTLIER_FRACTION * m
        scale = irls_scale if has_outliers else _IRLS_SCALES[-1]
        for i in range(m):
            ratio = scale * variances[i] / (scale * variances[i] + weights[i])
            weights[i] = prior_weights[i] * ratio * ratio  # Geman-McClure
        for k in range(rank):
            for j in range(k):
                Q[k, j] = 0.0
            Q[k, k] = options.prior_weight * G[k, k] / BAND_HEIGHT
            rhs[k] = Q[k, k] * predicted_h[k]
            for c in range(3):
                for i in range(m):
                    weighted_row[i] = weights[i] * W[c, k, i]
                rhs[k] += dot(weighted_row, imputed[c])
                for j in range(k + 1):
                    Q[j, k] = Q[k, j] = Q[k, j] + dot(weighted_row, W[c, j])
        solve_nnls(Q, rhs, h)
        if not has_outliers:
            break


@jit_compile
def update_tiles(
    tiles: Tiles,
    selection: tuple[int, int],
    options: UpdateOptions,
    y: Floats32,
    b: Floats32,
    field: Floats32,
) -> None:
    """Update the tiles with (start, step) ``selection`` from y, with foreground replaced by b."""
    W, S_yh, S_hh, G, h, totals, pixel_indices = tiles
    n_tiles, n_rows, n_columns = pixel_indices.shape
    observed = y.reshape(3, -1)
    predicted = b.reshape(3, -1)
    labels = field.ravel()
    zeros = np.zeros(h.shape[1])
    inpainted = np.empty((3, n_rows * n_columns), f32)
    for t in range(selection[0], n_tiles, selection[1]):
        totals[t, WEIGHT_SUM] = (1.0 - options.forgetting) * totals[t, WEIGHT_SUM] + 1.0
        decay = 1 - 1 / totals[t, WEIGHT_SUM]
        state = OnlineState(W[t], S_yh[t], S_hh[t], G[t], h[t], zeros, zeros, totals[t])
        if h.shape[1] == 2 and n_columns == _TILE_SIZE:
            _update_rank_two_tile(state, pixel_indices[t], y, b, field, decay)
        else:
            for c in range(3):
                for row in range(n_rows):
                    source, target = u64(pixel_indices[t, row, 0]), u64(row * n_columns)
                    for i in range(u64(n_columns)):
                        value, fallback = observed[c, source + i], predicted[c, source + i]
                        inpainted[c, target + i] = fallback if labels[source + i] > -1 else value
            update_components(state, options, None, inpainted, h[t], zeros, decay)
        renormalize_components(state)


@jit_compile
def _update_rank_two_tile(
    state: OnlineState,
    pixel_indices: NDArray[np.uint32],
    y: Floats32,
    b: Floats32,
    field: Floats32,
    decay: float,
) -> None:
    """Fuse inpainting and ``update_components`` into one pass, for rank 2 and full-width tiles."""
    W, S_yh, S_hh, G, h, _, _, totals = state
    eta = 1.0 / totals[WEIGHT_SUM]
    for k in range(2):
        for j in range(2):
            mean = decay * S_hh[k, j] + eta * (h[k] * h[j])
            S_hh[k, j] = mean if mean > TINY else 0.0
    zero, tiny, background = broadcast(f32(0)), broadcast(f32(TINY)), broadcast(f32(-1))
    decays, coupling = broadcast(f32(decay)), broadcast(f32(S_hh[0, 1]))
    gain_0, gain_1 = broadcast(f32(eta * h[0])), broadcast(f32(eta * h[1]))
    step_0, step_1 = broadcast(f32(1 / f32(S_hh[0, 0]))), broadcast(f32(1 / f32(S_hh[1, 1])))
    G_00 = G_01 = G_11 = zero
    size = pixel_indices.size
    for c in range(3):
        for row in range(len(pixel_indices)):
            for column in range(0, _TILE_SIZE, N_LANES):
                pixel = pixel_indices[row, 0] + column
                source = c * field.size + pixel
                i = 2 * c * size + row * _TILE_SIZE + column
                value = where_less(background, load(field, pixel), load(b, source), load(y, source))
                S_0 = decays * load(S_yh, i) + gain_0 * value
                S_1 = decays * load(S_yh, size + i) + gain_1 * value
                S_0, S_1 = where_less(tiny, S_0, S_0, zero), where_less(tiny, S_1, S_1, zero)
                W_0, W_1 = load(W, i), load(W, size + i)
                if S_hh[0, 0] > TINY:
                    W_0 = (S_0 - coupling * W_1) * step_0
                    W_0 = where_less(zero, W_0, W_0, zero)
                if S_hh[1, 1] > TINY:
                    W_1 = (S_1 - coupling * W_0) * step_1
                    W_1 = where_less(zero, W_1, W_1, zero)
                store(S_yh, i, S_0)
                store(S_yh, size + i, S_1)
                store(W, i, W_0)
                store(W, size + i, W_1)
                G_00, G_01, G_11 = G_00 + W_0 * W_0, G_01 + W_0 * W_1, G_11 + W_1 * W_1
    G[0, 0], G[1, 1] = sum_lanes(G_00), sum_lanes(G_11)
    G[0, 1] = G[1, 0] = sum_lanes(G_01)
