"""Every public call at two sizes. Each subpackage has a module here that lists its ``CALLS``."""

import importlib
from collections.abc import Callable, Iterator

from benchmarks.calls.timing import Call
from benchmarks.harness import Row

PACKAGES = ("lp", "mrf", "photographs", "nmf", "video", "motion", "mil", "datasets", "metrics")


def list_calls(package: str) -> list[Call]:
    calls: list[Call] = importlib.import_module(f"benchmarks.calls.{package}").CALLS
    return calls


def _make_section(package: str) -> Callable[[], Iterator[Row]]:
    def measure_calls() -> Iterator[Row]:
        return (call.measure_scaling() for call in list_calls(package))

    title = "Denoising and deblurring" if package == "photographs" else f"`sparsekit.{package}`"
    measure_calls.__name__ = package
    measure_calls.__doc__ = title
    return measure_calls


TIMED = [_make_section(package) for package in PACKAGES]
UNTIMED: list[Callable[[], Iterator[Row]]] = []
