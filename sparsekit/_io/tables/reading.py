"""``read_table``: a table of numbers, with names for its rows and columns."""

import re
import warnings
from collections.abc import Sequence
from os import PathLike
from typing import Literal

import numpy as np
import pandas as pd

from sparsekit._io.tables.cells import (
    Cells,
    find_blank_lines,
    read_cells,
    select_data_columns,
)
from sparsekit._io.tables.columns import find_column, list_columns
from sparsekit._io.tables.conversion import convert_numbers
from sparsekit._io.tables.errors import TableError, TableWarning, attach_path
from sparsekit._io.tables.escaping import unescape_formula
from sparsekit._io.tables.index import build_index, check_first_column, detect_index
from sparsekit._io.tables.layout import (
    Column,
    Layout,
    detect_header,
    make_header_error,
    read_preview,
)
from sparsekit._io.tables.numbers import MISSING_MARKERS, is_numeric_column
from sparsekit._io.tables.source import load_source, validate_path
from sparsekit._io.tables.summary_rows import SUMMARY_ROW_OPTIONS, SummaryRows, handle_summary_rows
from sparsekit._shared.validation import as_option

_QUANTITY = re.compile(r"[-+−]?\d[\d.,]*\s[^\d\s]\S{0,7}")


def read_table(
    path: str | PathLike[str],
    *,
    names: Column | Sequence[Column] | Literal[False] | None = None,
    ignore: Column | Sequence[Column] = (),
    header: bool | None = None,
    decimal: str | None = None,
    summary_rows: SummaryRows = "error",
    sheet: str | None = None,
    encoding: str | None = None,
) -> pd.DataFrame:
    """Read a CSV file or a worksheet as a table of numbers with named rows and columns.

    The delimiter (comma, semicolon, tab, pipe or space), a ``sep=`` line, title rows and the
    decimal separator are detected. Numbers may have thousands separators or a currency symbol, and
    12% is 0.12. An empty cell or ``NA`` is a missing value. The limit is 250,000 columns.

    Parameters
    ----------
    path : str or Path
        A delimited text file, or an ``.xlsx``, ``.xls`` or ``.ods`` workbook.
    names : str, int, a list of them or False, optional
        The columns that form the index, by name or by index from 0, or False for none. Their text
        is kept. The default is a column named "id", or else the first column if it holds text or
        zero-padded codes, has no name, has a name such as "sample_id", or is named "time" or "date"
        and is sorted. Any other numeric column is data.
    ignore : str, int or a list of them
        Columns to exclude. Their cells are not validated.
    header : bool, optional
        Whether the table has a header. Required only if its first row could also be data.
    decimal : "." or ",", optional
        The decimal separator. Required only if it is ambiguous in every cell, as in 1,234.
    summary_rows : {"error", "drop", "keep"}
        How to handle a row that is labelled Total, Average or similar.
    sheet : str, optional
        The worksheet's name. Required only if several visible sheets contain numbers.
    encoding : str, optional
        The text encoding. By default UTF-8, UTF-16 and Windows-1252 are detected.

    Returns
    -------
    pandas.DataFrame
        A column that is mostly text has a string dtype, and the others are float64. ``attrs`` holds
        the file's ``"delimiter"`` and ``"decimal"`` separator, for `write_table`.

    Raises
    ------
    TableError
        If the file is invalid or ambiguous. It gives the row, the column and the parameter to pass.

    Warns
    -----
    TableWarning
        If ``names`` is None and the first column, which is kept as data, may identify the rows;
        or if a column is text because its numbers have units.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "masses.csv")
    ...     _ = path.write_text("id;mass\\n017;2,5\\n004;\\n")
    ...     read_table(path)["mass"].to_dict()
    {'017': 2.5, '004': nan}
    """
    path = validate_path(path)
    as_option(header, "header", (None, True, False))
    as_option(decimal, "decimal", (None, ".", ","))
    as_option(summary_rows, "summary_rows", SUMMARY_ROW_OPTIONS)
    with attach_path(path):
        source = load_source(path, encoding, sheet, decimal)
        if source.format in ("arff", "matlab"):
            raise TableError("the file is not a delimited text file or a workbook")
        preview = read_preview(source)
        if header is None and not detect_header(preview):
            raise make_header_error(preview)
        layout = Layout(preview, has_header=header is None or bool(header))
        ignored = {find_column(layout.names, column, "ignore") for column in list_columns(ignore)}
        if names is None:
            index_columns = detect_index(layout, ignored)
        else:
            requested = [] if names is False else list_columns(names)
            index_columns = [find_column(layout.names, column, "names") for column in requested]
        cells = read_cells(layout, {*index_columns, *ignored}, decimal)
        first_column = layout.used_columns[0]
        handle_summary_rows(cells, {first_column, *index_columns}, summary_rows)
        _drop_empty_rows(cells, has_index=bool(index_columns))
        table = _build_table(cells, index_columns, ignored)
    diagnostics = [_check_units(cells, {*index_columns, *ignored})]
    if names is None and not index_columns:
        diagnostics.append(check_first_column(table))
    for warning in filter(None, diagnostics):
        warning.path = path
        warnings.warn(warning, stacklevel=2)
    return table


def _drop_empty_rows(cells: Cells, has_index: bool) -> None:
    """Drop the empty rows, except missing observations in a table whose rows have no names."""
    is_empty = cells.find_empty_rows()
    if not has_index:
        is_trailing = np.logical_and.accumulate(is_empty[::-1])[::-1]
        if (is_empty & ~is_trailing).any() and len(cells.layout.used_columns) > 1:
            is_trailing |= find_blank_lines(cells)
        is_empty = is_trailing
    cells.select_rows(~is_empty)


def _build_table(cells: Cells, index_columns: list[int], ignored: set[int]) -> pd.DataFrame:
    layout = cells.layout
    first_column = layout.used_columns[0]
    # The first column may lack a name, since that is how a row index is saved.
    is_unnamed = layout.has_header and not layout.header[first_column]
    excluded = {*index_columns, *ignored}
    columns = select_data_columns(cells, excluded | {first_column} if is_unnamed else excluded)
    if is_unnamed and first_column not in excluded:
        columns.insert(0, first_column)
    text_columns = {i for i in columns if i in cells.text and not is_numeric_column(cells.text[i])}
    numeric_columns = [column for column in columns if column not in text_columns]
    if not numeric_columns or not len(cells.values):
        raise TableError("the table has no numeric column below its header")
    convert_numbers(cells, numeric_columns)
    index = build_index(cells, index_columns)
    names = [layout.names[column] for column in numeric_columns]
    table = pd.DataFrame(cells.values[:, numeric_columns], index, names, copy=False)
    if text_columns:
        text = {layout.names[i]: _mark_missing(cells.text[i]) for i in text_columns}
        table = pd.concat([table, pd.DataFrame(text, index, dtype="string")], axis=1)
        table = table[[layout.names[column] for column in columns]]
    delimiter = layout.preview.delimiter
    if len(layout.header) == 1:  # there is no delimiter to preserve
        delimiter = ";" if cells.decimal == "," else ","
    table.attrs = {"delimiter": delimiter, "decimal": cells.decimal}
    return table


def _mark_missing(cells: list[str]) -> list[str | None]:
    # "None" is a missing-value marker in a numeric column, but a valid label in a text column.
    markers = MISSING_MARKERS - {"None"}
    return [None if text in markers else unescape_formula(text) for text in cells]


def _check_units(cells: Cells, excluded: set[int]) -> TableWarning | None:
    """Return a warning if a text column holds only numbers with a unit, such as 1.5 kg."""
    for column, texts in cells.text.items():
        non_missing = (text for text in texts if text not in MISSING_MARKERS)
        if column not in excluded and any(texts) and all(map(_QUANTITY.fullmatch, non_missing)):
            name = cells.layout.names[column]
            cause = f"column {name!r} is read as text, because its numbers have units"
            hint = f"move the unit to the header, or pass ignore={name!r}"
            return TableWarning(cause, "ignore", hint, [name])
    return None
