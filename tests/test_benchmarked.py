"""benchmarks/calls/ must have a benchmark for every public callable."""

import dataclasses

from benchmarks.calls import PACKAGES, list_calls
from tests.contract.table import PUBLIC

BASE_AND_EXCEPTION_CLASSES = {
    "mil.BagClassifier",
    "mrf.Prior",
    "mrf.DifferencePrior",
    "datasets.DataUnavailableError",
}
BASE_AND_EXCEPTION_CLASSES |= {"datasets.TableError", "datasets.TableWarning"}


def is_record_type(obj):
    return dataclasses.is_dataclass(obj) or hasattr(obj, "_fields")


def test_benchmarks_cover_every_public_callable():
    benchmarked_names = {
        ".".join(call.name.split(".")[:2]) for package in PACKAGES for call in list_calls(package)
    }
    callables = {
        name for name, obj in PUBLIC.items() if not is_record_type(obj)
    } - BASE_AND_EXCEPTION_CLASSES
    # Benchmarking a function also covers its `_steps` generator.
    assert {name.removesuffix("_steps") for name in callables} <= benchmarked_names <= PUBLIC.keys()
