"""The data rows of a table, parsed by pandas into numeric and text columns."""

import csv
import io
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from sparsekit._io.tables.errors import TableError, describe_cell
from sparsekit._io.tables.layout import Layout
from sparsekit._io.tables.numbers import (
    detect_decimal,
    is_numeric_column,
    parse_grouped_column,
)
from sparsekit._shared.types import Bools, Floats, Ints

# While the decimal separator is unknown, this sentinel makes pandas leave 1.234 and 1,234 as text.
_SENTINEL_DECIMAL = "\x01"
_TOO_MANY_FIELDS = re.compile(r"fields in line (\d+), saw")


@dataclass
class Cells:
    """The data rows. A column is either in ``text``, as stripped strings, or in ``values``."""

    layout: Layout
    row_numbers: Ints
    values: Floats  # (n_rows, n_columns); NaN in the text columns
    text: dict[int, list[str]]
    decimal: str | None

    def select_rows(self, mask: Bools) -> None:
        """Keep the rows where ``mask`` is true."""
        if mask.all():
            return
        indices = np.flatnonzero(mask).tolist()
        self.row_numbers = self.row_numbers[mask]
        self.values = self.values[mask]
        self.text = {key: [cells[i] for i in indices] for key, cells in self.text.items()}

    def find_empty_rows(self) -> Bools:
        """Return a mask of the rows with no value in any column."""
        is_empty: Bools = np.asarray(np.isnan(self.values).all(axis=1))
        for row in np.flatnonzero(is_empty).tolist():
            is_empty[row] = not any(cells[row] for cells in self.text.values())
        return is_empty

    def find_populated_columns(self) -> Bools:
        """Return a mask of the columns with a value in any row."""
        is_populated: Bools = np.asarray(~np.isnan(self.values).all(axis=0))
        for column, cells in self.text.items():
            is_populated[column] = any(cells)
        return is_populated

    def describe_cell(self, row: int, column: int) -> str:
        """Return the location and content of a cell, for an error message."""
        content: str | None
        if column in self.text:
            content = self.text[column][row]
        else:
            value = self.values[row, column]
            content = None if np.isnan(value) else f"{value:g}"
        return describe_cell(self.row_numbers[row], self.layout.names[column], content)

    def make_cell_error(self, row: int, column: int, problem: str) -> TableError:
        """Return an error for a cell, which excluding its column resolves."""
        name = self.layout.names[column]
        hint = f"correct the cell, or pass ignore={name!r}"
        return TableError(f"{self.describe_cell(row, column)}, {problem}", "ignore", hint, [name])


def guess_decimal(layout: Layout, text_columns: Collection[int] = ()) -> str | None:
    """Return the decimal separator that the preview implies, or None if it implies neither."""
    preview = layout.preview
    if preview.is_workbook:
        return "."
    columns = [index for index in range(len(layout.header)) if index not in text_columns]
    samples = filter(is_numeric_column, layout.iter_samples(columns))
    decimal = detect_decimal(samples, preview.delimiter)
    return "." if decimal is None and preview.delimiter == "," else decimal


def read_cells(layout: Layout, text_columns: Collection[int], decimal: str | None) -> Cells:
    """Parse the data rows, keeping ``text_columns`` as text even if they hold numbers."""
    decimal = decimal or guess_decimal(layout, text_columns)
    preview = layout.preview
    body = preview.text[preview.offsets[int(layout.has_header)] :].encode()
    if not body or body.isspace():
        raise TableError("the table has a header, but no data rows")
    # A dtype for some columns would make pandas several times slower on a wide table.
    converters = dict.fromkeys(text_columns, str)
    frame = _parse_body(body, layout, converters=converters, decimal=decimal or _SENTINEL_DECIMAL)
    numeric = frame.select_dtypes("number")
    values = np.full(frame.shape, np.nan, order="F")
    values[:, numeric.columns] = numeric.to_numpy(float)
    text = _extract_text(frame.select_dtypes(exclude="number"), text_columns, body, layout)
    for column in set(text) - set(text_columns):
        if decimal and (numbers := parse_grouped_column(text[column], decimal)) is not None:
            values[:, column] = numbers
            del text[column]
    row_numbers = np.arange(len(frame)) + layout.first_data_row_number
    column_count = len(layout.header)
    overflow = text.pop(column_count, None)
    has_overflow = (
        ~np.isnan(values[:, column_count]) if overflow is None else np.array(overflow) != ""
    )
    if has_overflow.any():
        raise _make_width_error(row_numbers[has_overflow.argmax()])
    cells = Cells(layout, row_numbers, values[:, :column_count], text, decimal)
    _check_last_row(cells)
    return cells


def _parse_body(body: bytes, layout: Layout, **options: Any) -> pd.DataFrame:
    try:
        return pd.read_csv(
            io.BytesIO(body),
            sep=layout.preview.delimiter,
            names=range(len(layout.header) + 1),  # one extra column for a trailing delimiter
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            **options,
        )
    except pd.errors.ParserError as error:
        raise _translate_parser_error(error, layout.first_data_row_number) from error


def _extract_text(
    frame: pd.DataFrame, text_columns: Collection[int], body: bytes, layout: Layout
) -> dict[int, list[str]]:
    """Return the stripped source text of the columns of ``frame`` and of ``text_columns``."""
    arrays = dict(zip(frame.columns.tolist(), frame.to_numpy(object).T, strict=True))
    # Where pandas has converted markers such as NA, or booleans, the text must be parsed again.
    converted = [
        column
        for column in {*arrays, *text_columns}
        if column not in arrays or infer_dtype(arrays[column], skipna=False) != "string"
    ]
    if converted:
        # A full-width padding row lets usecols select a column that is absent from every row.
        padding = layout.preview.delimiter.join("0" * (len(layout.header) + 1)) + "\n"
        options = {"usecols": converted, "dtype": object, "na_filter": False}
        raw = _parse_body(padding.encode() + body, layout, **options)
        arrays.update(zip(raw.columns.tolist(), raw.to_numpy(object)[1:].T, strict=True))
    return {column: list(map(str.strip, array.tolist())) for column, array in arrays.items()}


def _check_last_row(cells: Cells) -> None:
    """Reject a last row that is shorter than the others, which pandas would pad with NaN."""
    preview = cells.layout.preview
    text = preview.text.rstrip("\n ")
    last_line = text[text.rfind("\n") + 1 :]
    column_count = min([len(row) for row in preview.rows if any(row)][:-1], default=0)
    column_count = min(column_count, cells.layout.used_columns[-1] + 1)
    # A quoted delimiter only raises the count, but a quoted line break would lower it.
    is_short = last_line.count(preview.delimiter) + 1 < column_count and '"' not in last_line
    if is_short and last_line.strip(preview.delimiter):
        row_number = cells.row_numbers[~cells.find_empty_rows()].max(initial=0)
        raise TableError(
            f"row {row_number} has fewer cells than the rows above it, "
            f"so it is a footnote or the file is truncated: {last_line[:64]!r}"
        )


def _translate_parser_error(error: Exception, first_row_number: int) -> TableError:
    if match := _TOO_MANY_FIELDS.search(str(error)):
        return _make_width_error(first_row_number + int(match[1]) - 1)
    if match := re.search(r"EOF inside string starting at row (\d+)", str(error)):
        return TableError(f"row {first_row_number + int(match[1])} has an unclosed quote")
    return TableError(f"the file is not a delimited table ({str(error).strip()})")


def _make_width_error(row_number: int) -> TableError:
    return TableError(f"row {row_number} has more cells than the first row of the table")


def find_blank_lines(cells: Cells) -> Bools:
    """Return a mask of the rows that are blank lines, as opposed to delimited empty cells."""
    preview = cells.layout.preview
    lines = io.StringIO(preview.text[preview.offsets[0] :])
    reader = csv.reader(lines, delimiter=preview.delimiter, skipinitialspace=True)
    blank_row_numbers = [
        n for n, row in enumerate(reader, preview.first_row_number) if row in ([], [""])
    ]
    return np.isin(cells.row_numbers, blank_row_numbers)


def select_data_columns(cells: Cells, excluded: Collection[int]) -> list[int]:
    """Return the columns other than ``excluded`` and the empty margins of a spreadsheet."""
    layout = cells.layout
    is_populated = cells.find_populated_columns().tolist()
    columns = []
    for index, name in enumerate(layout.header):
        if index in excluded or not (name or is_populated[index]):
            continue
        if layout.has_header and not name:
            is_filled = cells.text.get(index) or ~np.isnan(cells.values[:, index])
            row = next(row for row, cell in enumerate(is_filled) if cell)
            if index >= len(layout.preview.rows[0]):
                raise _make_width_error(cells.row_numbers[row])
            raise cells.make_cell_error(row, index, "but the header has no name for that column")
        columns.append(index)
    return columns
