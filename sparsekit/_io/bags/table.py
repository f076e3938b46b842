"""Instances from a delimited text file or a worksheet."""

from dataclasses import replace

import numpy as np
import pandas as pd

from sparsekit._io.bags.grouping import Instances
from sparsekit._io.bags.roles import (
    ColumnRoles,
    has_identifier_name,
    is_identifier,
    match_default_name,
)
from sparsekit._io.tables.cells import (
    Cells,
    read_cells,
    select_data_columns,
)
from sparsekit._io.tables.columns import find_column, match_name
from sparsekit._io.tables.conversion import convert_numbers
from sparsekit._io.tables.errors import TableError
from sparsekit._io.tables.escaping import unescape_formula
from sparsekit._io.tables.layout import Layout, Preview, make_header_error, read_preview
from sparsekit._io.tables.numbers import is_number, is_numeric_column, parse_number
from sparsekit._io.tables.source import Source
from sparsekit._io.tables.summary_rows import SummaryRows, handle_summary_rows

_BOOLEANS = {"true": 1.0, "false": 0.0}


def read_instance_table(
    source: Source,
    roles: ColumnRoles,
    header: bool | None,
    decimal: str | None,
    summary_rows: SummaryRows,
) -> Instances:
    """Read one instance from each row."""
    preview = read_preview(source)
    layout = Layout(preview, _has_header(preview, roles) if header is None else bool(header))
    if not layout.has_header:
        roles = _infer_roles(_read_rows(layout, set(), decimal), roles, header)
    indices = roles.resolve_indices(layout.names, layout.header)
    cells = _read_rows(layout, indices.all, decimal)
    first_column = layout.used_columns[0]
    handle_summary_rows(cells, {first_column, *indices.bag} - {indices.label}, summary_rows)
    if not len(cells.values):
        raise TableError("the table has a header, but no data rows")
    bag_ids = pd.concat([_get_column(cells, column) for column in indices.bag], axis=1)
    excluded = indices.all
    if layout.has_header and not layout.header[first_column]:  # a saved row index
        excluded.add(first_column)
    features = [
        column
        for column in select_data_columns(cells, excluded)
        if not _is_identifier_column(cells, column, bag_ids)
    ]
    if not features:
        raise TableError(f"the table has no feature column among its {len(layout.names)} columns")
    convert_numbers(cells, features, _BOOLEANS)
    values = cells.values[:, features]
    if (is_missing := np.isnan(values)).any():
        row, feature = np.argwhere(is_missing)[0]
        raise cells.make_cell_error(row, features[feature], "so a feature value is missing")
    labels = None
    if roles.labelled and indices.label is not None:
        labels = _get_column(cells, indices.label)
    return Instances(values, bag_ids, labels)


def _read_rows(layout: Layout, text_columns: set[int], decimal: str | None) -> Cells:
    cells = read_cells(layout, text_columns, decimal)
    cells.select_rows(~cells.find_empty_rows())
    return cells


def _get_column(cells: Cells, column: int) -> pd.Series:
    index = pd.Index(cells.row_numbers, name="row")
    name = cells.layout.names[column]
    if column in cells.text:
        return pd.Series(list(map(unescape_formula, cells.text[column])), index, object, name)
    return pd.Series(cells.values[:, column], index, name=name)


def _is_identifier_column(cells: Cells, column: int, bag_ids: pd.DataFrame) -> bool:
    name = cells.layout.names[column]
    if not has_identifier_name(name):
        return False
    values = cells.values[:, column]
    if column in cells.text:
        if not is_numeric_column(cells.text[column]):
            return True
        values = np.array([parse_number(text, cells.decimal or ".") for text in cells.text[column]])
    return is_identifier(name, values, bag_ids)


def _has_header(preview: Preview, roles: ColumnRoles) -> bool:
    """Return whether the first row names the bag column, or contains no number."""
    row = preview.rows[0]
    requested = [column for column in roles.bag if isinstance(column, str)]
    if any(match_name(row, name) for name in requested):
        return True
    return (not roles.bag and bool(match_default_name(row, "bag"))) or not any(map(is_number, row))


def _infer_roles(cells: Cells, roles: ColumnRoles, header: bool | None) -> ColumnRoles:
    """Find the only standard column order that gives each bag one label."""
    names = cells.layout.names
    populated = np.flatnonzero(cells.find_populated_columns()).tolist()
    if header is None and any(isinstance(column, str) for column in [*roles.bag, roles.label]):
        raise make_header_error(cells.layout.preview)
    bag = [find_column(names, column, "bag") for column in roles.bag]
    label = None if roles.label is None else find_column(names, roles.label, "label")
    if not bag or (label is None and roles.labelled):
        orders = [(1, 0), (0, 1), (0, populated[-1])]
        candidates = [
            (bag_column, label_column)
            for bag_column, label_column in dict.fromkeys(orders)
            if bag in ([], [bag_column])
            and label in (None, label_column)
            and {bag_column, label_column} <= set(populated)
            and _are_bags_and_labels(
                _get_column(cells, bag_column), _get_column(cells, label_column)
            )
        ]
        if len(candidates) != 1:
            problem = "no standard column order fits"
            if candidates:
                problem = f"the (bag, label) columns {candidates} all fit"
            cause = f"no header names the bag column, and {problem}"
            raise TableError(cause, "bag", "pass bag=, label= and header=", names)
        bag = [candidates[0][0]]
        label = candidates[0][1]
    if header is None:
        bag_ids = pd.concat([_get_column(cells, column) for column in bag], axis=1)
        first_bag_has_one_row = not bag_ids.duplicated(keep=False).iloc[0]
        has_default_names = cells.layout.preview.rows[0] == list(map(str, names))
        if first_bag_has_one_row or has_default_names:
            raise make_header_error(cells.layout.preview)
    # UCI files name each instance in their second column.
    second_column = cells.text.get(1, [])
    has_instance_names = len(set(second_column)) == len(cells.values) and not is_numeric_column(
        second_column
    )
    ignore = [*roles.ignore, 1] if has_instance_names else roles.ignore
    return replace(roles, bag=list(bag), label=label, ignore=ignore)


def _are_bags_and_labels(bag_ids: pd.Series, labels: pd.Series) -> bool:
    """Return whether ``bag_ids`` repeat, each has one label, and neither holds non-integers."""
    pairs = pd.DataFrame({"bag": bag_ids, "label": labels}).replace("", np.nan).dropna()
    distinct = pairs.drop_duplicates()
    text = distinct.stack().astype(str).str.replace(",", ".")
    has_non_integers = (pd.to_numeric(text, errors="coerce") % 1 > 0).any()
    bag_count, label_count = pairs.nunique()
    return bool(label_count < bag_count == len(distinct) < len(pairs) and not has_non_integers)
