"""Test cases for the input contract, collected from each ``cases_*.py`` in this directory.

Such a file defines ``CASES``, and ``TAKES_NO_DATA``: the public names, such as result types, that
users never call with arrays or parameters.
"""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import sparsekit

PUBLIC = {
    f"{package}.{name}": getattr(module, name)
    for _, package, is_package in pkgutil.iter_modules(sparsekit.__path__)
    if is_package and not package.startswith("_")
    for module in [importlib.import_module(f"sparsekit.{package}")]
    for name in dir(module)
    if not name.startswith("_") and callable(getattr(module, name))
}


@dataclass(frozen=True)
class Case:
    """One valid call, and its invalid and degenerate variants.

    name: the public name, as "lp.gst". Several cases may share one.
    call: takes every argument by keyword; returns numbers (an array, or a tuple or list of them).
    arrays: float64 arrays, or lists of them, with integer values, so that every dtype is exact.
    options: the other arguments.
    invalid_arguments: (argument, value) pairs that must raise a ValueError naming the argument.
    degenerate: dicts of replacement arguments that must give a finite result.
    any_shape: arrays that may have any number of dimensions.
    allows_nan: arrays in which NaN marks a missing value.
    error_names: regular expression for an argument's name in error messages, if it differs.
    image: the array that is a greyscale image on the scale 0 to 255, or a list of such frames.
    returns_image: whether the result is an image on that scale; otherwise it is dimensionless.
    """

    name: str
    call: Callable
    arrays: dict = field(default_factory=dict)
    options: dict = field(default_factory=dict)
    invalid_arguments: list = field(default_factory=list)
    degenerate: list = field(default_factory=list)
    any_shape: tuple = ()
    allows_nan: tuple = ()
    error_names: dict = field(default_factory=dict)
    image: str | None = None
    returns_image: bool = False

    def __call__(self, **replacements):
        return self.call(**{**self.arrays, **self.options, **replacements})


def load_cases():
    """Return all cases, and the set of public names that take no data."""
    files = sorted(Path(__file__).parent.glob("cases_*.py"))
    modules = [importlib.import_module(f"tests.contract.{file.stem}") for file in files]
    cases = [case for module in modules for case in module.CASES]
    return cases, {name for module in modules for name in module.TAKES_NO_DATA}
