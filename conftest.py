"""Configuration for every test, doctest and lesson that pytest runs."""

import doctest
import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from sparsekit.datasets import DataUnavailableError

# With SPARSEKIT_DATA set nothing downloads. An empty directory skips the research-data tests.
_EMPTY_DIRECTORY = tempfile.TemporaryDirectory()
_DATA_DIRECTORY = os.environ.setdefault("SPARSEKIT_DATA", _EMPTY_DIRECTORY.name)
os.environ["PYTHONSTARTUP"] = str(Path(__file__).parent / "tests" / "kernel_startup.py")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Mark the lessons and doctests, which cannot take a decorator."""
    for item in items:
        is_widget_doctest = item.path.parent.name == "explorers"
        if item.path.suffix == ".ipynb" or is_widget_doctest:
            item.add_marker("slow")
        examples = item.dtest.examples if isinstance(item, pytest.DoctestItem) else []
        if any("fetch_" in example.source for example in examples):
            item.add_marker("research_data")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Expose the research data only to lessons and marked tests, so a missing marker fails."""
    has_access = item.path.suffix == ".ipynb" or item.get_closest_marker("research_data")
    os.environ["SPARSEKIT_DATA"] = _DATA_DIRECTORY if has_access else _EMPTY_DIRECTORY.name


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """Skip a marked test whose data is missing. With SPARSEKIT_NO_SKIPS set, any skip fails."""
    report = yield
    error = call.excinfo and call.excinfo.value
    if isinstance(error, doctest.UnexpectedException):
        error = error.exc_info[1]
    if isinstance(error, DataUnavailableError) and item.get_closest_marker("research_data"):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), 1, f"Skipped: {error}")
    is_skipped = report.skipped and not hasattr(report, "wasxfail")
    if is_skipped and os.environ.get("SPARSEKIT_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"SPARSEKIT_NO_SKIPS is set, but the test skipped: {report.longrepr}"
    return report
