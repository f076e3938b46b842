"""Compile all numba functions ahead of time: ``python -m sparsekit.precompile``."""

import importlib
import time

FAMILIES = ("lp", "mrf", "nmf", "video", "motion", "mil")


def precompile() -> None:
    """Run each subpackage on small inputs to populate numba's on-disk cache."""
    for family in FAMILIES:
        start = time.perf_counter()
        importlib.import_module(f"sparsekit.{family}._warm_up").warm_up()
        print(f"sparsekit.{family}: ready in {time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    precompile()
