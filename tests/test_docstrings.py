"""Every public name has a docstring that numpydoc's validator passes."""

import dataclasses
import importlib
import inspect

import pytest
from numpydoc.docscrape import NumpyDocString
from numpydoc.validate import validate

from tests.contract.table import PUBLIC

FAMILIES = ("lp", "mrf", "nmf", "video", "motion", "mil")
IGNORED_CHECKS = {
    "GL01",  # the summary starts on the line of the quotes, as in PEP 257
    "GL02",  # and a docstring of one line ends there
    "ES01",  # an extended summary, and See Also, are optional
    "SA01",
    "EX01",  # the contract test requires an example, except for methods
    "PR04",  # "As in ..." entries leave the type to the annotation
}


def iter_documented_objects():
    for name, obj in PUBLIC.items():
        yield name, obj
        if inspect.isclass(obj):
            sparsekit_bases = [
                base for base in obj.__mro__ if base.__module__.startswith("sparsekit")
            ]
            for key, member in {
                k: v for base in sparsekit_bases[::-1] for k, v in vars(base).items()
            }.items():
                is_defined_in_sparsekit = getattr(member, "__module__", "").startswith("sparsekit")
                if (
                    is_defined_in_sparsekit
                    and inspect.isfunction(member)
                    and not key.startswith("_")
                ):
                    yield f"{name}.{key}", member
    for family in FAMILIES:
        module = importlib.import_module(f"sparsekit.{family}.reference")
        for name, function in inspect.getmembers(module, inspect.isfunction):
            if function.__module__ == module.__name__:
                yield f"{family}.reference.{name}", function


DOCUMENTED = dict(iter_documented_objects())


@pytest.mark.parametrize("name", DOCUMENTED)
def test_docstring_passes_numpydoc_validation(name):
    obj = DOCUMENTED[name]
    ignored_checks = IGNORED_CHECKS
    sections = NumpyDocString(inspect.getdoc(obj) or "")
    has_fields = dataclasses.is_dataclass(obj) or hasattr(obj, "_fields")
    if sections["Attributes"] and has_fields and not hasattr(obj, "get_params"):
        # Users do not construct result types, so their fields are listed under Attributes.
        ignored_checks = IGNORED_CHECKS | {"PR01"}
        documented_fields = {n for entry in sections["Attributes"] for n in entry.name.split(", ")}
        documented_fields |= {entry.name for entry in sections["Parameters"]}
        assert {
            field for field in inspect.signature(obj).parameters if field[0] != "_"
        } <= documented_fields
    errors = validate(f"sparsekit.{name}")["errors"]
    assert [error for error in errors if error[0] not in ignored_checks] == []
