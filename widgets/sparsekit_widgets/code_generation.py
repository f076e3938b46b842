"""Generate the self-contained cell that "Show the code" displays."""

import ast
import inspect
import numbers
import symtable
import sys
import textwrap
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from weakref import WeakKeyDictionary

import joblib
import numpy as np

import sparsekit
from sparsekit_widgets.files import new_file
from sparsekit_widgets.pipeline import Call, Pipeline, get_fields

_MAX_LINE_LENGTH = 96
_MAX_PRINTED_LENGTH = 10
_INDENT = "    "

_input_paths: WeakKeyDictionary[Call, Path] = WeakKeyDictionary()


def generate_code(pipeline: Pipeline) -> str:
    """Return a cell that repeats the calls of ``pipeline``, and prints their short results.

    The cell runs in an empty kernel, and defines only ``widget_code`` and ``on_screen``.
    """
    definitions = _Definitions()
    calls = pipeline.calls.values()
    statements = [_format_call(call, definitions) for call in calls]
    if shadowed_names := pipeline.calls.keys() & definitions.names:
        raise ValueError(f"result names must not shadow the stages' globals; got {shadowed_names}")
    printed_expressions = [
        expression for call in calls for expression in _find_printable_values(call)
    ]
    print_statements = [f'print(f"{{{expression} = !s}}")' for expression in printed_expressions]
    blocks = [
        "\n".join(sorted(definitions.imports, key=lambda line: (line.startswith("from"), line))),
        *definitions.sources,
        "\n".join(statements),
        "\n".join([*print_statements, "return locals()"]),
    ]
    body = textwrap.indent("\n\n".join(filter(None, blocks)), _INDENT)
    return f"def widget_code():\n{body}\n\n\non_screen = widget_code()  # its variables, by name"


def _format_call(call: Call, definitions: _Definitions) -> str:
    if call.function is None:
        definitions.add_import("joblib", "import joblib")
        return f"{call.name} = joblib.load({_store_input(call).as_posix()!r})"
    call_prefix = f"{definitions.add_function(call.function)}("
    call_suffix = ")"
    if call.kind == "collect":
        call_prefix, call_suffix = f"list({call_prefix}", "))"
    elif call.kind == "iterate":
        definitions.add_import("deque", "from collections import deque")
        call_prefix, call_suffix = f"deque({call_prefix}", "), maxlen=1).pop()"
    line = f"{call.name} = {call_prefix}{', '.join(call.arguments)}{call_suffix}"
    if len(line) <= _MAX_LINE_LENGTH:
        return line
    arguments = "".join(f"{_INDENT}{argument},\n" for argument in call.arguments)
    return f"{call.name} = {call_prefix}\n{arguments}{call_suffix}"


def _store_input(call: Call) -> Path:
    """Write an in-memory input to ``uploads/`` once, and return its path."""
    if call not in _input_paths:
        path = new_file(f"widget-{call.name}.joblib", "uploads")
        joblib.dump(call.value, path)
        _input_paths[call] = path
    return _input_paths[call]


def _find_printable_values(call: Call) -> list[str]:
    fields = {f"{call.name}.{name}": value for name, value in get_fields(call.value).items()}
    values = fields or {call.name: call.value}
    return [name for name, value in values.items() if _is_short(value)]


def _is_short(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 1 and value.size <= _MAX_PRINTED_LENGTH
    return isinstance(value, numbers.Number | str)


class _Definitions:
    """The imports and the source of the stage functions and of every global that they use."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.sources: list[str] = []
        self._statements: dict[str, str] = {}

    @property
    def names(self) -> set[str]:
        return set(self._statements)

    def add_function(self, function: Callable[..., Any]) -> str:
        """Make ``function`` available to the generated code, and return its qualified name."""
        name = function.__name__
        if _is_inlined(function.__module__):
            self._add_global(sys.modules[function.__module__], name)
            return name
        for subpackage in dir(sparsekit):
            module = sys.modules.get(f"sparsekit.{subpackage}")
            if getattr(module, name, None) is function:
                self.add_import(subpackage, f"from sparsekit import {subpackage}")
                return f"{subpackage}.{name}"
        self.add_import(name, f"from {function.__module__} import {name}")
        return name

    def add_import(self, name: str, statement: str) -> None:
        self._bind(name, statement)
        self.imports.add(statement)

    def _bind(self, name: str, statement: str) -> bool:
        """Bind ``name`` to the statement that defines it, and return whether it is new."""
        is_new = name not in self._statements
        if self._statements.setdefault(name, statement) != statement:
            raise ValueError(f"the stages use two different definitions of {name!r}; rename one")
        return is_new

    def _add_global(self, module: ModuleType, name: str) -> None:
        node, source = _index_globals(module)[name]
        if isinstance(node, ast.ImportFrom) and node.module and _is_inlined(node.module):
            self._add_global(sys.modules[node.module], name)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            self.add_import(name, source)
        elif self._bind(name, source):
            for dependency in _find_global_names(source):
                if dependency in _index_globals(module):
                    self._add_global(module, dependency)
            if source not in self.sources:  # one assignment can bind several names
                self.sources.append(source)


def _is_inlined(module_name: str) -> bool:
    """Return whether the module's definitions are copied into the cell instead of imported."""
    return module_name.startswith("sparsekit_widgets.explorers.")


@cache
def _index_globals(module: ModuleType) -> dict[str, tuple[ast.stmt, str]]:
    """Map each global name of ``module`` to the statement that binds it, and to its source."""
    module_source = inspect.getsource(module)
    lines = module_source.splitlines()
    index: dict[str, tuple[ast.stmt, str]] = {}
    for node in ast.parse(module_source).body:
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                name = (alias.asname or alias.name).partition(".")[0]
                index[name] = node, f"{prefix}import {ast.unparse(alias)}"
            continue
        first_line = min(part.lineno for part in [node, *getattr(node, "decorator_list", [])])
        source = "\n".join(lines[first_line - 1 : node.end_lineno])
        for symbol in symtable.symtable(source, module.__name__, "exec").get_symbols():
            if symbol.is_assigned() and not symbol.is_comp_iter():
                index[symbol.get_name()] = node, source
    return index


@cache
def _find_global_names(source: str) -> list[str]:
    def walk_scopes(scope: symtable.SymbolTable) -> Iterator[str]:
        for symbol in scope.get_symbols():
            if symbol.is_global() and symbol.is_referenced():
                yield symbol.get_name()
        for child in scope.get_children():
            yield from walk_scopes(child)

    return list(walk_scopes(symtable.symtable(source, "<stage>", "exec")))
