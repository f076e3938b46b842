"""Synchronization of lesson cells with the source of the ``reference`` modules."""

import ast
import inspect
from collections.abc import Callable
from typing import Any

import sparsekit

FAMILIES = ("lp", "mrf", "nmf", "video", "motion", "mil")
REFERENCES: dict[str, Callable[..., Any]] = {
    name: function
    for module in (getattr(sparsekit, family).reference for family in FAMILIES)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__
}


def get_lesson_source(function: Callable[..., Any]) -> list[str]:
    """Return the source lines of ``function``, with the docstring truncated to its summary."""
    source = inspect.getsource(function)
    definition = ast.parse(source).body[0]
    assert isinstance(definition, ast.FunctionDef | ast.ClassDef)
    docstring = definition.body[0]
    lines = source.splitlines()
    summary = lines[docstring.lineno - 1] + '"""'
    return [*lines[: docstring.lineno - 1], summary, *lines[docstring.end_lineno :]]


def sync_reference_functions(cell: str) -> str:
    """Return ``cell`` with each function named in ``REFERENCES`` replaced by its source."""
    lines = cell.split("\n")
    for node in reversed(ast.parse(cell).body):
        if isinstance(node, ast.FunctionDef) and node.name in REFERENCES:
            lines[node.lineno - 1 : node.end_lineno] = get_lesson_source(REFERENCES[node.name])
    return "\n".join(lines)
