"""The scalar thresholding operator."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numba import njit
from skglm.utils.prox_funcs import prox_05, prox_2_3

from benchmarks.harness import Row, format_speedup, measure_peak_allocation, time_interleaved
from sparsekit import lp
from sparsekit._shared.types import Floats


def _vectorize_prox(prox: Callable[[float, float], float]) -> Callable[[Floats, float], Floats]:
    @njit  # type: ignore[untyped-decorator]
    def apply_prox(y: Floats, lam: float) -> Floats:
        x = np.empty_like(y)
        for i in range(y.size):
            x[i] = prox(y[i], lam)
        return x

    return apply_prox


def time_thresholding() -> Iterator[Row]:
    """Generalized soft-thresholding.

    `lp.gst` at λ = 1 on normal values of standard deviation 3, against skglm's jitted closed forms
    in a jitted loop. skglm has only p = 1/2 and 2/3; other exponents are compared with the latter.
    """
    prox_half = _vectorize_prox(prox_05)
    prox_two_thirds = _vectorize_prox(prox_2_3)
    for n in (100_000, 1_000_000):
        y = np.random.default_rng(41).normal(scale=3, size=n)
        for p, baseline in [
            (0.5, prox_half),
            (2 / 3, prox_two_thirds),
            (0.2, prox_two_thirds),
            (0.9, prox_two_thirds),
        ]:
            call = partial(lp.gst, y, 1.0, p)
            timing, baseline_timing = time_interleaved(
                {"sparsekit": call, "skglm": partial(baseline, y, 1.0)}, 0.5
            ).values()
            max_difference = np.abs(timing.result - baseline_timing.result).max()
            yield {
                "Values": f"{n:,}",
                "p": f"{p:.2f}",
                "sparsekit": str(timing),
                "skglm": str(baseline_timing),
                "Speed-up": format_speedup(timing, baseline_timing, 3),
                "Largest difference": f"{max_difference:.0e}" if p in (0.5, 2 / 3) else "",
                "Allocated": measure_peak_allocation(call),
            }
