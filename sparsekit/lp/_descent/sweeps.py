"""The inner loop of coordinate descent, on the Gram matrix of a working set."""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.lp._thresholding import MIN_RELATIVE_THRESHOLD, refine_gst

FLOAT32_RTOL = 1e-5  # float32 accumulation error, relative to the largest update
_THRESHOLD_DECAY = 0.85
_MAX_SWEEPS = 80
_HYSTERESIS = 1e-6  # prevents rounding error from toggling a coefficient at the threshold


@jit_compile
def run_sweeps(
    gram: Floats32,
    correlations: Floats,
    u: Floats,
    threshold_scales: Floats,
    members: Ints,
    group_bounds: Ints,
    positive: bool,
    tau_start: float,
    tau_end: float,
    jump_fraction: float,
    p: float,
    rtol: float,
    atol: float,
) -> float:
    """Update ``u`` in place by cyclic sweeps, as the threshold decays to ``tau_end``.

    Stop when the largest update is below ``atol``, or ``rtol`` times that of the first sweep at
    ``tau_end``. Return an estimate of the remaining error, or infinity at the sweep limit.
    Group g is ``members[group_bounds[g] : group_bounds[g + 1]]``. Both are empty without groups.
    """
    n = u.size
    scale = 1e-300  # keeps the float32 sums in range, whatever the scale of y
    for j in range(n):
        scale = max(scale, abs(correlations[j]), abs(u[j]))
    gram_product = np.zeros(n, np.float32)
    targets = np.empty(members.size)
    tau = tau_start
    first_change = -1.0
    n_sweeps = 0
    while n_sweeps < _MAX_SWEEPS:
        tau *= _THRESHOLD_DECAY
        if tau <= max(tau_end, MIN_RELATIVE_THRESHOLD * tau_start):
            tau = tau_end
        max_change = 0.0
        for j in range(0 if members.size else n):
            target = u[j] + (correlations[j] - scale * gram_product[j])
            if positive:
                target = max(target, 0.0)
            delta = _shrink(target, u[j], tau * threshold_scales[j], jump_fraction, p) - u[j]
            if delta != 0.0:
                u[j] += delta
                max_change = max(max_change, abs(delta))
                _add_row(gram, j, delta / scale, gram_product)
        for group in range(group_bounds.size - 1):
            start, stop = group_bounds[group], group_bounds[group + 1]
            squared_target = squared_norm = 0.0
            for k in range(start, stop):
                j = members[k]
                target = u[j] + (correlations[j] - scale * gram_product[j])
                targets[k] = max(target, 0.0) if positive else target
                squared_target += targets[k] ** 2
                squared_norm += u[j] ** 2
            magnitude = math.sqrt(squared_target)
            threshold = tau * threshold_scales[members[start]]
            shrunk = _shrink(magnitude, math.sqrt(squared_norm), threshold, jump_fraction, p)
            gain = shrunk / magnitude if shrunk else 0.0
            for k in range(start, stop):
                j = members[k]
                delta = gain * targets[k] - u[j]
                if delta != 0.0:
                    u[j] += delta
                    max_change = max(max_change, abs(delta))
                    _add_row(gram, j, delta / scale, gram_product)
        if tau == tau_end:
            n_sweeps += 1
            if first_change < 0:
                first_change = max_change
            if max_change <= max(rtol * first_change, atol):
                return max(max_change, FLOAT32_RTOL * first_change)
    return math.inf


@jit_inline
def _shrink(target: float, value: float, threshold: float, jump_fraction: float, p: float) -> float:
    """Return the next ``value`` of a coefficient or a group's norm."""
    jump = jump_fraction * threshold
    if value == 0.0 and abs(target) <= threshold + _HYSTERESIS * jump:
        return 0.0
    return refine_gst(target, value, jump, threshold - jump, p)


@jit_inline
def _add_row(gram: Floats32, row: int, factor: float, total: Floats32) -> None:
    factor32 = np.float32(factor)
    for i in range(total.size):
        total[i] += factor32 * gram[row, i]
