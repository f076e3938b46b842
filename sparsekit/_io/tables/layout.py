"""The delimiter, header row and column names of a table, detected from its first rows."""

import csv
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np

from sparsekit._io.tables.errors import TableError
from sparsekit._io.tables.escaping import unescape_formula
from sparsekit._io.tables.numbers import is_number, is_numeric_column, is_text, parse_number
from sparsekit._io.tables.source import Source

type Column = str | int
type Row = list[str]

MAX_COLUMNS = 250_000
# In order of precedence. The comma is last because it also occurs inside numbers.
_DELIMITERS = "\t;|,"
_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_SAMPLE_ROWS = 128
_SAMPLE_COLUMNS = 64
_SAMPLE_LENGTH = 16_384  # characters
_MIN_LONG_ROWS = 3  # rows sampled beyond _SAMPLE_LENGTH, for wide tables
_MIN_NUMERIC_NAMES = 3  # fewer numbers match a pattern by chance


@dataclass(frozen=True)
class Preview:
    """The first rows of a table, from the first row below any title rows.

    ``offsets[i]`` is the index in ``text`` at which ``rows[i]`` starts, and ``first_row_number`` is
    the number that a spreadsheet shows for ``rows[0]``.
    """

    text: str
    delimiter: str
    rows: list[Row]
    offsets: list[int]
    first_row_number: int
    is_workbook: bool


@dataclass(frozen=True)
class Layout:
    """A preview, and whether its first row is the header."""

    preview: Preview
    has_header: bool

    @cached_property
    def data_rows(self) -> list[Row]:
        return self.preview.rows[int(self.has_header) :]

    @property
    def first_data_row_number(self) -> int:
        return self.preview.first_row_number + self.has_header

    @cached_property
    def header(self) -> Row:
        """The header's cell for each column, which is empty if there is none."""
        cells = self.preview.rows[0] if self.has_header else []
        width = max(map(len, self.preview.rows))
        return [*map(unescape_formula, cells), *[""] * (width - len(cells))]

    @cached_property
    def names(self) -> list[Column]:
        """A unique name for each column, as pandas assigns them."""
        if not self.has_header:
            return list(range(len(self.header)))
        names: list[Column] = []
        used_names = set(self.header)
        last_suffixes: dict[str, int] = {}
        for index, cell in enumerate(self.header):
            name = base = cell or f"Unnamed: {index}"
            if base in last_suffixes or (not cell and base in used_names):
                while name in used_names:
                    last_suffixes[base] = last_suffixes.get(base, 0) + 1
                    name = f"{base}.{last_suffixes[base]}"
            last_suffixes.setdefault(base, 0)
            used_names.add(name)
            names.append(name)
        return names

    @cached_property
    def used_columns(self) -> list[int]:
        """The indices of the columns that have a name, or a value in the preview."""
        return [
            index for index, cell in enumerate(self.header) if cell or any(self.get_sample(index))
        ]

    def get_sample(self, index: int) -> list[str]:
        """Return the preview's data cells in column ``index``."""
        return [row[index] for row in self.data_rows if index < len(row)]

    def iter_samples(self, columns: list[int]) -> Iterator[list[str]]:
        """Yield the preview's data cells for the first of ``columns``."""
        return map(self.get_sample, columns[:_SAMPLE_COLUMNS])


def read_preview(source: Source) -> Preview:
    """Detect the delimiter of ``source``, and skip its ``sep=`` line and title rows."""
    text = source.text
    start = 0
    if source.format == "workbook":
        delimiter = ","
    elif declaration := _SEP_LINE.match(text):
        delimiter = declaration[1]
        start = declaration.end()
    else:
        delimiter = _detect_delimiter(text)
    try:
        rows, offsets = _split_rows(text, start, delimiter)
    except (csv.Error, ValueError) as error:
        raise TableError(f"the file is not a delimited table ({error})") from error
    if not any(map(any, rows)):
        raise TableError("the table is empty")
    column_count = max(map(len, rows))
    if column_count > MAX_COLUMNS:
        raise TableError(
            f"the table has {column_count:,} columns, and the limit is {MAX_COLUMNS:,}"
        )
    first_index = _find_first_row(rows)
    row_number = first_index + (2 if start else 1)
    is_workbook = source.format == "workbook"
    return Preview(
        text, delimiter, rows[first_index:], offsets[first_index:], row_number, is_workbook
    )


def _split_rows(text: str, start: int, delimiter: str) -> tuple[list[Row], list[int]]:
    """Return the first rows as stripped cells, and the offset of each and of the next row."""
    position = start

    def iter_lines() -> Iterator[str]:
        nonlocal position
        while position < len(text):
            line_start = position
            position = text.find("\n", position) + 1 or len(text)
            yield text[line_start:position]

    rows = []
    offsets = [start]
    reader = csv.reader(iter_lines(), delimiter=delimiter, skipinitialspace=True)
    for row in islice(reader, _SAMPLE_ROWS):
        rows.append(list(map(str.strip, row)))
        offsets.append(position)
        if len(rows) >= _MIN_LONG_ROWS and offsets[-_MIN_LONG_ROWS] > _SAMPLE_LENGTH:
            break
    return rows, offsets


def _detect_delimiter(text: str) -> str:
    """Return the delimiter that maximizes the number of numeric rows of equal column count."""
    # All absent delimiters give one column, so only the first of them is scored.
    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    absent = [delimiter for delimiter in _DELIMITERS if delimiter not in present]
    scores = {delimiter: _score_delimiter(text, delimiter) for delimiter in present + absent[:1]}
    best_delimiter = max(scores, key=scores.__getitem__)
    # Spaces also occur inside names, so they delimit only if nothing else does.
    _, has_several_columns = scores[best_delimiter]
    if not has_several_columns and _score_delimiter(text, " ") > scores[best_delimiter]:
        return " "
    return best_delimiter if has_several_columns or "," in present else ","


def _score_delimiter(text: str, delimiter: str) -> tuple[int, bool]:
    """Count the rows that fit the most common width, and return whether that width exceeds 1."""
    try:
        rows = [row for row in _split_rows(text, 0, delimiter)[0] if any(row)]
    except csv.Error:  # a wide row exceeds the field size limit under the wrong delimiter
        return -1, False
    if delimiter == " ":
        rows = [row if row[-1] else row[:-1] for row in rows]
    data_rows = [row for row in rows if _has_number(row)]
    if not data_rows:
        return 0, bool(rows) and len(rows[-1]) > 1
    width, row_count = Counter(map(len, reversed(data_rows))).most_common(1)[0]
    has_header = any(len(row) == width and not _has_number(row) for row in rows)
    return row_count + has_header, width > 1


def _has_number(row: Row) -> bool:
    return any(map(is_number, row[:_SAMPLE_COLUMNS])) or any(map(is_number, row[-1:]))


def _find_first_row(rows: list[Row]) -> int:
    """Return the index of the header, or of the first data row if there is no header.

    A title row differs from both in that it does not span the columns that the data fill.
    """
    rows = [row[:_SAMPLE_COLUMNS] for row in rows]
    is_data = [_has_number(row) for row in rows]
    data_rows = [row for row, has_number in zip(rows, is_data, strict=True) if has_number] or rows
    fill_counts = [sum(map(bool, cells)) for cells in zip_longest(*data_rows, fillvalue="")]
    populated_columns = [index for index, count in enumerate(fill_counts) if count]
    dense_columns = [
        index for index in populated_columns if 2 * fill_counts[index] > len(data_rows)
    ]
    # An index column may have no name.
    required_columns = dense_columns[1:] or populated_columns[1:2] or populated_columns
    spanning_rows = [
        index
        for index, row in enumerate(rows)
        if any(row) and all(column < len(row) and row[column] for column in required_columns)
    ]
    first_index = (
        spanning_rows[0]
        if spanning_rows
        else next((i for i, row in enumerate(rows) if any(row)), 0)
    )
    if is_data[first_index]:
        # The rows directly above are a header or data with empty cells, and must not be lost.
        while first_index and sum(map(bool, rows[first_index - 1])) > 1:
            first_index -= 1
        return first_index
    # In a narrow table a title spans the columns too, but an empty row separates it.
    for index in spanning_rows[1:]:
        if any(is_data[first_index : index + 1]):
            break
        if not any(rows[index - 1]) and any(map(is_text, rows[index])):
            first_index = index
    return first_index


def detect_header(preview: Preview) -> bool:
    """Return whether the first row is a header, by comparing it with the data rows."""
    first_row = preview.rows[0][:_SAMPLE_COLUMNS]
    if not _has_number(first_row):
        return True
    layout = Layout(preview, has_header=True)
    names = []
    values: list[float] = []
    for index, cell in enumerate(first_row):
        sample = layout.get_sample(index)
        if not any(map(is_number, sample)) or not is_numeric_column(sample):
            if any(sample) and (not cell or cell.casefold() == "id"):
                return True
        elif is_text(cell) or (not cell and index == 0):
            return True
        elif is_number(cell):
            names.append(_parse_approximately(cell))
            values.extend(map(_parse_approximately, filter(is_number, sample)))
    return bool(names) and _are_numeric_names(np.array(names), np.array(values))


def _parse_approximately(text: str) -> float:
    """Parse ``text`` before the file's decimal separator is known."""
    value = parse_number(text, ".")
    return parse_number(text, ",") if np.isnan(value) else value


def _are_numeric_names(names: np.ndarray, values: np.ndarray) -> bool:
    """Return whether ``names`` are column labels, such as years, and not data like ``values``."""
    if len(np.unique(names)) < len(names):
        return False
    if (names % 1 == 0).all() and (values % 1 != 0).mean() > 0.5:
        return True
    if np.array_equal(names, np.arange(len(names))):  # pandas' default names
        return True
    is_out_of_range = (names > values.max()) | (names < values.min())
    steps = np.diff(names)
    is_evenly_spaced = len(names) >= _MIN_NUMERIC_NAMES and np.allclose(steps, steps[0])
    return bool(is_evenly_spaced or (len(names) > 1 and is_out_of_range.all()))


def make_header_error(preview: Preview) -> TableError:
    """Return the error for a first row that could be either the header or data."""
    cause = f"row {preview.first_row_number} contains numbers, and could be a header or data"
    return TableError(cause, "header", "pass header=True or header=False", (True, False))
