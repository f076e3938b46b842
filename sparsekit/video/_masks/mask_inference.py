"""Inference of the mask from the residual, by mean field under a Potts prior."""

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats32
from sparsekit.video._background.planes import f32

# Mean field runs in 16-bit fixed point, which doubles the number of pixels per instruction.
i16 = np.int16
_UNIT = 3200
MAX_SPATIAL_COUPLING = 4.49  # a larger one overflows
_MEAN_FIELD_SWEEPS = 6


@jit_compile
def smooth_mask(
    z: Floats32,
    threshold: float,
    max_background_evidence: float,
    spatial_coupling: float,
    temporal_coupling: float,
    force_threshold: float,
    field: Floats32,
) -> None:
    """Update ``field``, from -1 (background) to 1 (foreground), by mean field under a Potts prior.

    The unary term is 0 at z = ``threshold``, and exceeds all pairwise terms above
    ``force_threshold``. One sweep of belief propagation would take longer than the whole model.
    """
    width = z.shape[1]
    distance = z.ravel()
    values = field.ravel()
    midpoint = f32(threshold)
    force_distance = f32(force_threshold)
    max_evidence = f32(max_background_evidence)
    temporal = f32(temporal_coupling)
    one = f32(1)
    unary = np.empty(z.size, i16)
    current = np.empty(z.size, i16)
    updated = np.empty(z.size, i16)
    column_sums = np.empty(z.size, i16)
    for i in range(z.size):
        evidence = max((distance[i] - midpoint) / (distance[i] + midpoint), -max_evidence)
        evidence += temporal * values[i]
        evidence = f32(1 + spatial_coupling) if distance[i] > force_distance else evidence
        unary[i] = np.int32(np.ceil(f32(_UNIT) * evidence))  # offsets the shift, which rounds down
        current[i] = np.int32(f32(_UNIT) * min(max(evidence * (one / max_evidence), -one), one))
    # The image is swept as a flat array, so the left and right borders wrap around.
    first_inner = width + 1
    n_inner = z.size - 2 * first_inner
    coupling = i16(2**16 * spatial_coupling / 3**2)
    for _ in range(_MEAN_FIELD_SWEEPS if n_inner > width else 0):
        middle = current[width:]
        below = current[2 * width :]
        inner_unary = unary[first_inner:]
        out = updated[first_inner:]
        for i in range(n_inner + 2):
            column_sums[i] = i16(current[i] + middle[i] + below[i])
        for i in range(n_inner):
            total = i16(column_sums[i] + column_sums[i + 1] + column_sums[i + 2])
            value = i16(inner_unary[i] + i16((total * coupling) >> 16))
            out[i] = min(max(value, i16(-_UNIT)), i16(_UNIT))
        updated[width] = out[0]
        updated[first_inner + n_inner] = out[n_inner - 1]
        for i in range(width):
            updated[i] = updated[width + i]
            updated[-1 - i] = updated[-first_inner - i]
        current, updated = updated, current
    for i in range(z.size):
        values[i] = f32(current[i]) / f32(_UNIT)
