"""Timing, memory measurement and formatting for the benchmarks."""

import multiprocessing
import re
import time
import tracemalloc
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

type Row = dict[str, str]  # column heading to cell


@dataclass(frozen=True)
class Timing:
    result: Any
    seconds: float

    def __str__(self) -> str:
        return format_duration(self.seconds)


def time_interleaved(
    calls: Mapping[str, Callable[[], Any]], seconds: float = 1.0
) -> dict[str, Timing]:
    """Time the calls alternately for about ``seconds``, and keep the minimum time of each.

    At least two rounds run, which excludes the first call's compilation and imports.
    """
    best_timings: dict[str, Timing] = {}
    deadline = time.perf_counter() + seconds
    n_rounds = 0
    while n_rounds < 2 or time.perf_counter() < deadline:
        for name, call in calls.items():
            timing = time_once(call)
            if name not in best_timings or timing.seconds < best_timings[name].seconds:
                best_timings[name] = timing
        n_rounds += 1
    return best_timings


def time_once(call: Callable[[], Any]) -> Timing:
    """Time a single run of a slow ``call``. Warm it up on a small input first."""
    start = time.perf_counter()
    result = call()
    return Timing(result, time.perf_counter() - start)


def measure_peak_allocation(call: Callable[[], Any]) -> str:
    """Return the peak memory that NumPy and numba allocate during the call, formatted."""
    tracemalloc.start()
    call()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return format_bytes(peak_bytes)


def run_in_new_process(function: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    """Return a module-level function's result, and the peak memory of the process that ran it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_call_and_measure_memory, function, *arguments).result()


def _call_and_measure_memory(function: Callable[..., Any], *arguments: Any) -> tuple[Any, str]:
    return function(*arguments), format_bytes(read_peak_memory("self"))


def read_peak_memory(process: int | str) -> int:
    """Return a Linux process's peak resident bytes. getrusage would include its parent's."""
    status = Path(f"/proc/{process}/status").read_text()
    return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def format_duration(seconds: float) -> str:
    if seconds < 1e-3:
        return f"{seconds * 1e6:.0f} µs"
    return f"{seconds * 1e3:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def format_bytes(n_bytes: float) -> str:
    return f"{n_bytes / 1e6:.3g} MB" if n_bytes < 9.995e8 else f"{n_bytes / 1e9:.2f} GB"


def format_speedup(timing: Timing, baseline: Timing, goal: float) -> str:
    """Format the speed-up of ``timing`` over ``baseline``, with ``goal``."""
    ratio = baseline.seconds / timing.seconds
    return format_against_goal(
        f"{ratio:.3g}x" if ratio < 999 else f"{ratio:.0f}x", f"{goal:g}x", ratio >= goal
    )


def format_against_goal(measured: str, goal: str, met: bool | np.bool) -> str:
    return f"{measured} (goal {goal}{'' if met else ', **missed**'})"
