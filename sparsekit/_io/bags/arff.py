"""Instances from Weka's ARFF format, flat or with one relational attribute."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sparsekit._io.bags.grouping import Instances, check_cells
from sparsekit._io.bags.roles import (
    ColumnRoles,
    has_identifier_name,
    is_identifier,
    match_default_name,
)
from sparsekit._io.tables.errors import TableError

type TokenizedLines = Iterator[tuple[int, list[str]]]

# A quoted value, a comment, a brace or a bare value. Commas and spaces are separators.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|%.*|[{}]|[^\s,{}%]+""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}


class Attribute(NamedTuple):
    name: str
    nominal_values: list[str] | None


@dataclass(frozen=True)
class Schema:
    """The attributes of a row, and those nested in the attribute at ``relational_index``.

    In a flat file ``nested`` is empty and ``relational_index`` is ``len(top_level)``.
    """

    top_level: list[Attribute]
    nested: list[Attribute]
    relational_index: int

    def flatten[Item](self, top_level: list[Item], nested: list[Item]) -> list[Item]:
        """Replace the relational item of ``top_level`` with the ``nested`` items."""
        return top_level[: self.relational_index] + nested + top_level[self.relational_index + 1 :]

    @property
    def attributes(self) -> list[Attribute]:
        return self.flatten(self.top_level, self.nested)


def read_attribute_names(text: str) -> list[str]:
    """Return the names of the flattened attributes."""
    return [attribute.name for attribute in _parse_schema(_tokenize_lines(text)).attributes]


def read_arff(text: str, roles: ColumnRoles) -> Instances:
    """Parse ``text``. A nominal feature is one-hot encoded."""
    lines = _tokenize_lines(text)
    schema = _parse_schema(lines)
    table = _parse_data(lines, schema)
    names = list(table.columns)
    attributes = schema.attributes
    # By Weka's convention the bag id is first and the class is last, unless they are named.
    if not roles.bag and not match_default_name(names, "bag"):
        roles = replace(roles, bag=[0])
    ends_with_relation = schema.relational_index == len(schema.top_level) - 1
    has_label = roles.label is not None or match_default_name(names, "label")
    if (
        not has_label
        and not ends_with_relation
        and (roles.labelled or attributes[-1].nominal_values)
    ):
        roles = replace(roles, label=-1)
    indices = roles.resolve_indices(names, names)
    bag_ids = table.iloc[:, indices.bag]
    features = []
    for index in sorted(set(range(len(names))) - indices.all):
        cells = table.iloc[:, index]
        if has_identifier_name(names[index]):
            values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
            if is_identifier(names[index], values, bag_ids):
                continue
        features.append(_encode_feature(cells, attributes[index].nominal_values))
    if not features:
        raise TableError(f"the file has no feature attribute among its {len(names)} attributes")
    labels = table.iloc[:, indices.label] if roles.labelled else None
    return Instances(np.column_stack(features), bag_ids, labels)


def _tokenize_lines(text: str) -> TokenizedLines:
    for line_number, line in enumerate(text.split("\n"), start=1):
        if tokens := _tokenize_line(line):
            yield line_number, tokens


def _tokenize_line(line: str) -> list[str]:
    tokens = [token for token in _TOKEN.findall(line) if token[0] != "%"]
    return [_unquote_token(token) if token[0] in "'\"" else token for token in tokens]


def _unquote_token(token: str) -> str:
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _parse_schema(lines: TokenizedLines) -> Schema:
    """Consume ``lines`` up to and including ``@data``."""
    top_level: list[Attribute] = []
    nested: list[Attribute] = []
    current_attributes = top_level
    relational_index = None
    for line_number, (keyword, *arguments) in lines:
        match keyword.lower(), arguments:
            case "@data", _:
                index = len(top_level) if relational_index is None else relational_index
                return Schema(top_level, nested, index)
            case "@end", _:
                current_attributes = top_level
            case "@attribute", [name, data_type, *values]:
                current_attributes.append(
                    Attribute(name, values[:-1] if data_type == "{" else None)
                )
                if data_type.lower() == "relational":
                    if relational_index is not None:
                        raise TableError(f"line {line_number} has a second relational attribute")
                    current_attributes = nested
                    relational_index = len(top_level) - 1
            case "@relation", _:
                pass
            case _:
                raise TableError(f"line {line_number} is not an ARFF declaration")
    raise TableError("the ARFF file has no @data line")


def _parse_data(lines: TokenizedLines, schema: Schema) -> pd.DataFrame:
    """Return one row of text for each instance, indexed by line number."""
    rows = []
    line_numbers = []
    for line_number, tokens in lines:
        row = _expand_row(tokens, schema.top_level, line_number)
        relation = row[schema.relational_index] if schema.nested else ""
        for instance in [_tokenize_line(line) for line in relation.split("\n") if line] or [[]]:
            rows.append(schema.flatten(row, _expand_row(instance, schema.nested, line_number)))
            line_numbers.append(line_number)
    if not rows:
        raise TableError("the ARFF file has no rows after @data")
    names = [attribute.name for attribute in schema.attributes]
    return pd.DataFrame(rows, pd.Index(line_numbers, name="line"), names)


def _expand_row(tokens: list[str], attributes: list[Attribute], line_number: int) -> list[str]:
    """Return one value for each attribute. A sparse row omits zeros and first nominal values."""
    if len(tokens) > 3 and tokens[-3] == "{":  # a trailing instance weight
        tokens = tokens[:-3]
    if tokens[:1] == ["{"]:
        entries = dict(zip(tokens[1:-1:2], tokens[2:-1:2], strict=False))
        defaults = [(attribute.nominal_values or ["0"])[0] for attribute in attributes]
        tokens = [entries.pop(str(index), default) for index, default in enumerate(defaults)]
        tokens += entries  # an index out of range fails the length check
    if len(tokens) != len(attributes):
        raise TableError(
            f"line {line_number} has {len(tokens)} values for {len(attributes)} attributes"
        )
    return tokens


def _encode_feature(cells: pd.Series, nominal_values: list[str] | None) -> Any:
    hint = f"correct the value, or pass ignore={cells.name!r}"
    if nominal_values:
        is_undeclared = ~cells.isin(nominal_values)
        check_cells(cells, is_undeclared, "which is not a declared value", "ignore", hint)
        return np.column_stack([cells == value for value in nominal_values])
    numbers = pd.to_numeric(cells, errors="coerce")
    check_cells(cells, ~np.isfinite(numbers), "which is not a finite number", "ignore", hint)
    return numbers
