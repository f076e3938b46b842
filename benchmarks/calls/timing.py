"""One public call, timed on a small input and on one ten times larger."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from benchmarks.harness import Row, measure_peak_allocation, time_interleaved
from sparsekit.datasets import DataUnavailableError


def compute_side_length(n_pixels: int) -> int:
    """Return the side length of a square with about ``n_pixels`` pixels."""
    return round(n_pixels**0.5)


@dataclass(frozen=True)
class Call:
    """``prepare(size)`` creates an input, and returns the callable to benchmark.

    name: the public name, as "lp.gst" or "lp.LpRegression.fit". Several rows may share one.
    input: a description of the input, with ``{}`` for the size, as "{} signals of 64 values".
    size: the smaller size, in a unit proportional to the input's byte count, such as the pixel
        count and not the side length. None for a call that takes only parameters.
    """

    name: str
    input: str
    size: int | None
    prepare: Callable[[int], Callable[[], Any]]

    def measure_scaling(self) -> Row:
        if self.size is None:
            return {"Call": f"`{self.name}`", "Input": self.input, "Time": self._time_fixed_size()}
        calls = {"small": self.prepare(self.size), "large": self.prepare(10 * self.size)}
        small_timing, large_timing = time_interleaved(calls, seconds=0.2).values()
        return {
            "Call": f"`{self.name}`",
            "Input": self.input.format(f"{self.size:,}"),
            "Time": str(small_timing),
            "Ten times larger": str(large_timing),
            "Growth": f"{large_timing.seconds / small_timing.seconds:.1f}x",
            "Allocated": measure_peak_allocation(calls["large"]),
        }

    def _time_fixed_size(self) -> str:
        try:
            return str(time_interleaved({"call": self.prepare(0)}, seconds=0.02)["call"])
        except DataUnavailableError:
            return "no data"
