"""Localization of object boundaries, by a perceptron on residual profiles across the contour.

Blur, chroma subsampling and cast shadows make a thresholded residual wider than the object, and low
contrast makes it narrower. Each horizontal or vertical edge of the mask has a profile along its
normal, from which the perceptron predicts the gain in F-measure of relabelling the nearest pixels.
The features are invariant to the scale and offset of the intensities.
``python -m tools.fit_background_model`` trains the perceptron.
"""

from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.simd import N_LANES, broadcast, load, sum_lanes, where_less
from sparsekit._shared.types import Bools, Floats32, Ints
from sparsekit.video._background.planes import f32, u64

NETWORK_PATH = Path(__file__).with_name("boundary_network.npz")
MAX_TRIM_DEPTH = 4
HIDDEN_UNIT_COUNT = 2 * N_LANES
_PROFILE_LENGTH = 8
_OUTER_LENGTH = 2  # pixels of a profile that are outside the mask
_MIN_THICKNESS = 16  # a thinner object has no unmixed interior to compare its contour with
_MAX_THICKNESS = 24
_LATERAL_OFFSET = 2  # distance to the two parallel lines whose labels show corners
_LATERAL_MASK, _SCORE, _MAHALANOBIS, _EUCLIDEAN, _GRADIENT, _BRIGHTNESS = range(6)
_CHANNEL_COUNT = _BRIGHTNESS + 1
_MIN_SQUARED_NORM = f32(1e-20)


class Profiles(NamedTuple):
    """The edges of a mask and their features."""

    edges: Ints  # (n_edges, 5): the inner pixel's row and column, the inward step, the thickness
    features: Floats32  # (n_features, n_edges)


class BoundaryNetwork(NamedTuple):
    """A perceptron with one hidden ReLU layer.

    Output 0 is the gain of adding the first outer pixel, and output k that of removing the k-th
    inner pixel.
    """

    hidden_weights: Floats32  # (n_features, HIDDEN_UNIT_COUNT)
    hidden_biases: Floats32
    output_weights: Floats32  # (1 + MAX_TRIM_DEPTH, HIDDEN_UNIT_COUNT)
    output_biases: Floats32

    @classmethod
    def load_weights(cls) -> Self:
        with np.load(NETWORK_PATH) as arrays:
            return cls(**arrays)


def extract_profiles(
    mask: Bools, y: Floats32, b: Floats32, z: Floats32, threshold: float
) -> Profiles:
    """Return the profiles of the residual y - b and its distance z at the thick parts of mask."""
    width = mask.shape[1]
    labels = mask.reshape(-1)
    differs_from_right = labels[:-1] != labels[1:]
    differs_from_right[width - 1 :: width] = False  # these pairs span two rows
    (horizontal_indices,) = differs_from_right.nonzero()
    (vertical_indices,) = (labels[:-width] != labels[width:]).nonzero()
    edges = np.empty((horizontal_indices.size + vertical_indices.size, 5), np.int64)
    edge_count = _select_thick_edges(mask, horizontal_indices, 0, edges)
    edge_count += _select_thick_edges(mask, vertical_indices, 1, edges[edge_count:])
    features = np.empty((_CHANNEL_COUNT * _PROFILE_LENGTH + 1, edge_count), f32)
    if edge_count:
        channels = features[:-1].reshape(_CHANNEL_COUNT, _PROFILE_LENGTH, edge_count)
        _gather_channels(mask, y, b, z, edges, channels)
        _normalize_channels(channels, f32(threshold))
        features[-1] = edges[:edge_count, -1] / _MAX_THICKNESS
    return Profiles(edges[:edge_count], features)


@jit_compile
def _select_thick_edges(mask: Bools, indices: Ints, row_step: int, edges: Ints) -> int:
    """Fill the first rows of ``edges``, and return their count.

    The label at each of the flat ``indices`` differs from the one below it if ``row_step`` is 1,
    and from the one to its right if it is 0. The thickness is the shorter of the inward chord and
    the chord across its midpoint.
    """
    edge_count = 0
    for index in indices:
        row, column = divmod(index, mask.shape[1])
        dv, du = row_step, 1 - row_step
        if mask[row, column]:
            dv, du = -dv, -du
        else:
            row, column = row + dv, column + du
        length = _measure_run(mask, row, column, dv, du, _MAX_THICKNESS)
        v, u = row + length // 2 * dv, column + length // 2 * du
        thickness = _measure_run(mask, v, u, du, dv, length)
        thickness += _measure_run(mask, v - du, u - dv, -du, -dv, length - thickness)
        if thickness >= _MIN_THICKNESS:
            for k, value in enumerate((row, column, dv, du, thickness)):
                edges[edge_count, k] = value
            edge_count += 1
    return edge_count


@jit_inline
def _measure_run(mask: Bools, v: int, u: int, dv: int, du: int, max_length: int) -> int:
    """Count the consecutive foreground pixels from (v, u) in steps of (dv, du)."""
    height, width = u64(mask.shape[0]), u64(mask.shape[1])
    length = 0
    # A negative coordinate converts to a large unsigned one.
    while length < max_length and u64(v) < height and u64(u) < width and mask[u64(v), u64(u)]:
        v, u = v + dv, u + du
        length += 1
    return length


@jit_compile
def _gather_channels(
    mask: Bools, y: Floats32, b: Floats32, z: Floats32, edges: Ints, channels: Floats32
) -> None:
    """Fill ``channels`` with unnormalized values and squared norms. The border is replicated."""
    last_row, last_column = mask.shape[0] - 1, mask.shape[1] - 1
    for edge in range(channels.shape[2]):
        row, column, dv, du = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        row_offset, column_offset = _LATERAL_OFFSET * abs(du), _LATERAL_OFFSET * abs(dv)
        e_r = e_g = e_b = f32(0)
        for k in range(_PROFILE_LENGTH):
            v = min(max(row + (k - _OUTER_LENGTH) * dv, 0), last_row)
            u = min(max(column + (k - _OUTER_LENGTH) * du, 0), last_column)
            before = mask[u64(max(v - row_offset, 0)), u64(max(u - column_offset, 0))]
            after = mask[
                u64(min(v + row_offset, last_row)), u64(min(u + column_offset, last_column))
            ]
            i, j = u64(v), u64(u)
            d_r, d_g, d_b = e_r, e_g, e_b
            e_r = y[0, i, j] - b[0, i, j]
            e_g = y[1, i, j] - b[1, i, j]
            e_b = y[2, i, j] - b[2, i, j]
            d_r, d_g, d_b = d_r - e_r, d_g - e_g, d_b - e_b
            channels[_LATERAL_MASK, k, edge] = f32(0.5) * f32(before + after)
            channels[_MAHALANOBIS, k, edge] = z[i, j]
            channels[_EUCLIDEAN, k, edge] = e_r * e_r + e_g * e_g + e_b * e_b
            channels[_GRADIENT, k, edge] = d_r * d_r + d_g * d_g + d_b * d_b if k else f32(0)
            channels[_BRIGHTNESS, k, edge] = e_r + e_g + e_b


def _normalize_channels(channels: Floats32, threshold: np.float32) -> None:
    """Compute the score channel, and divide each norm by its maximum over the profile."""
    distances = channels[_MAHALANOBIS]
    np.divide(distances, distances + threshold, out=channels[_SCORE])
    norms = channels[_MAHALANOBIS : _GRADIENT + 1]
    maxima = norms.max(axis=1, keepdims=True, initial=_MIN_SQUARED_NORM)
    norms /= maxima
    np.sqrt(norms, out=norms)
    channels[_BRIGHTNESS] /= np.sqrt(3 * maxima[_EUCLIDEAN - _MAHALANOBIS])


@jit_compile
def move_edges(network: BoundaryNetwork, profiles: Profiles, mask: Bools) -> None:
    """Move each edge of ``mask``, in place, to the position with the largest predicted gain."""
    hidden_weights, hidden_biases, output_weights, output_biases = network
    edges, features = profiles
    zero = broadcast(f32(0))
    for edge in range(len(edges)):
        # The hidden layer is held in two vectors.
        hidden_low, hidden_high = load(hidden_biases, 0), load(hidden_biases, N_LANES)
        for k in range(len(features)):
            feature = broadcast(features[k, edge])
            hidden_low = hidden_low + feature * load(hidden_weights, k * HIDDEN_UNIT_COUNT)
            hidden_high = hidden_high + feature * load(
                hidden_weights, k * HIDDEN_UNIT_COUNT + N_LANES
            )
        hidden_low, hidden_high = (
            where_less(zero, hidden_low, hidden_low, zero),
            where_less(zero, hidden_high, hidden_high, zero),
        )
        total_gain = best_gain = f32(0)
        best_output = -1
        for k in range(len(output_biases)):
            products = hidden_low * load(output_weights, k * HIDDEN_UNIT_COUNT)
            products = products + hidden_high * load(
                output_weights, k * HIDDEN_UNIT_COUNT + N_LANES
            )
            gain = sum_lanes(products) + output_biases[k]
            total_gain = total_gain + gain if k > 1 else gain
            if total_gain > best_gain:
                best_gain, best_output = total_gain, k
        row, column, dv, du = edges[edge, 0], edges[edge, 1], edges[edge, 2], edges[edge, 3]
        if best_output == 0:
            mask[row - dv, column - du] = True
        for depth in range(best_output):
            mask[row + depth * dv, column + depth * du] = False
