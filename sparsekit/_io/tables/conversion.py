"""Conversion of the formatted numbers that pandas leaves as text."""

import math
from collections.abc import Mapping

import numpy as np

from sparsekit._io.tables.cells import Cells
from sparsekit._io.tables.numbers import (
    MISSING_MARKERS,
    detect_decimal,
    get_default_decimal,
    is_ambiguous_number,
    is_number,
    make_decimal_error,
    parse_number,
)


def convert_numbers(
    cells: Cells, columns: list[int], constants: Mapping[str, float] | None = None
) -> None:
    """Move the text among ``columns`` to ``cells.values``, and set ``cells.decimal``.

    ``constants`` maps lower-case strings to numbers. Any other text is an error, and so is an
    infinite value.
    """
    text_columns = [column for column in columns if column in cells.text]
    decimal = cells.decimal = cells.decimal or _resolve_decimal(cells, text_columns)
    parsed = dict.fromkeys(MISSING_MARKERS, math.nan)
    for column in text_columns:
        for row, text in enumerate(cells.text[column]):
            if text in parsed:
                continue
            value = parse_number(text, decimal)
            if math.isnan(value) and constants:
                value = constants.get(text.casefold(), math.nan)
            if math.isnan(value) and is_number(text):
                problem = f"which is not a number with the decimal mark {decimal!r}"
                raise make_decimal_error(f"{cells.describe_cell(row, column)}, {problem}")
            if math.isnan(value):
                raise cells.make_cell_error(row, column, "which is not a number")
            parsed[text] = value
        cells.values[:, column] = [parsed[text] for text in cells.text.pop(column)]
    is_infinite = np.isinf(cells.values)
    for column in np.intersect1d(np.flatnonzero(is_infinite.any(axis=0)), columns).tolist():
        row = int(is_infinite[:, column].argmax())
        raise cells.make_cell_error(row, column, "which is not finite")


def _resolve_decimal(cells: Cells, text_columns: list[int]) -> str:
    """Detect the decimal separator from all rows, after the preview implied neither."""
    delimiter = cells.layout.preview.delimiter
    if decimal := detect_decimal((cells.text[column] for column in text_columns), delimiter):
        return decimal
    for column in text_columns:
        for row, text in enumerate(cells.text[column]):
            if is_ambiguous_number(text):
                problem = "which could have a decimal mark or a thousands separator"
                raise make_decimal_error(f"{cells.describe_cell(row, column)}, {problem}")
    return get_default_decimal(delimiter)
