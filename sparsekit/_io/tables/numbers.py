"""Numbers as spreadsheets format them: decimal separators, thousands separators and percentages."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from sparsekit._io.tables.errors import TableError
from sparsekit._shared.types import Floats

# The markers that pandas recognizes by default.
MISSING_MARKERS = frozenset(
    {"", "NA", "N/A", "n/a", "#N/A", "#N/A N/A", "#NA", "<NA>", "NULL", "null", "None"}
    | {"NaN", "nan", "-NaN", "-nan", "1.#IND", "-1.#IND", "1.#QNAN", "-1.#QNAN"}
)
_GROUP_SEPARATORS = " \u00a0\u202f\u2009'’"
_CURRENCY = r"[$€£¥]"


def _compile_number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    separator = f"[{thousands}{_GROUP_SEPARATORS}]"
    # The second form is the Indian grouping, as in 12,34,567.
    grouped = rf"[1-9]\d{{0,2}}(?:{separator}\d{{3}})+|[1-9]\d?(?:,\d\d)+{separator}\d{{3}}"
    return re.compile(
        rf"(?P<sign>[-+−]?)(?:{_CURRENCY}\s?)?(?=[{decimal}]?\d)"
        rf"(?:(?P<grouped>{grouped})|(?P<integer>\d*))(?:[{decimal}](?P<fraction>\d*))?"
        rf"(?:[eE](?P<exponent>[-+]?\d{{1,4}}))?(?:\s?(?:(?P<percent>%)|{_CURRENCY}))?"
    )


_NON_DIGIT = re.compile(r"\D")
_THOUSANDS_SEPARATORS = {".": ",", ",": "."}
_PATTERNS = {
    decimal: _compile_number_pattern(decimal, thousands)
    for decimal, thousands in _THOUSANDS_SEPARATORS.items()
}
_GROUPED_COLUMN_PATTERNS = {
    decimal: re.compile(
        rf"(?:(?:-?(?:[1-9][0-9]{{0,2}}+(?:[{thousands}][0-9]{{3}})++|[0-9]++)"
        rf"(?:[{decimal}][0-9]*+)?)?\n)*+"
    )
    for decimal, thousands in _THOUSANDS_SEPARATORS.items()
}
_EARLY_STOP_MARGIN = 16  # difference between the decimal separators' cell counts


def parse_number(text: str, decimal: str) -> float:
    """Return the value of ``text``, or NaN if it is invalid with the separator ``decimal``."""
    match = _PATTERNS[decimal].fullmatch(text)
    if match is None:
        return math.nan
    sign, grouped, integer, fraction, exponent, percent = match.groups("")
    if grouped:
        integer = _NON_DIGIT.sub("", grouped)
    # Shifting the exponent rounds once, whereas dividing by 100 would round twice.
    power = int(exponent or 0) - (2 if percent else 0)
    return float(f"{sign.replace('−', '-')}{integer}.{fraction}e{power}")


def parse_grouped_column(cells: list[str], decimal: str) -> Floats | None:
    """Parse a column of numbers with thousands separators in one pass, or return None.

    This is the fast path of `parse_number`. pandas' own option accepts 1,5 as 15.
    """
    text = "\n".join(cells) + "\n"
    if text.count("\n") != len(cells) or not _GROUPED_COLUMN_PATTERNS[decimal].fullmatch(text):
        return None
    lines = text.replace(_THOUSANDS_SEPARATORS[decimal], "").replace(decimal, ".").splitlines()
    return np.array([line or "nan" for line in lines], float)


def is_number(text: str) -> bool:
    """Return whether ``text`` is a number with either decimal separator."""
    return bool(_PATTERNS["."].fullmatch(text) or _PATTERNS[","].fullmatch(text))


def is_text(text: str) -> bool:
    """Return whether ``text`` is neither a number nor a missing-value marker."""
    return text not in MISSING_MARKERS and not is_number(text)


def is_numeric_column(cells: Iterable[str]) -> bool:
    """Return whether at least half of the non-missing ``cells`` are numbers."""
    numeric_minus_text_count = 0
    for text, count in Counter(cells).items():
        if text not in MISSING_MARKERS:
            numeric_minus_text_count += count if is_number(text) else -count
    return numeric_minus_text_count >= 0


def get_default_decimal(delimiter: str) -> str:
    """Return the decimal separator of the locales that use ``delimiter``."""
    return "," if delimiter == ";" else "."


def detect_decimal(columns: Iterable[Sequence[str]], delimiter: str) -> str | None:
    """Return the decimal separator that the numeric ``columns`` imply, or None if ambiguous.

    A cell such as 1,5 or 1.234.567 is valid with only one separator, and such cells are counted
    in a majority vote. A cell such as 1,234 is valid with both.
    """
    default_separator = get_default_decimal(delimiter)
    counts = {".": 0, ",": 0}
    has_fixed_format = False
    has_variable_format = False
    for cells in columns:
        has_ambiguous_cell = False
        default_separator_is_absent = False
        for text in set(cells):
            valid_separators = [
                separator for separator, pattern in _PATTERNS.items() if pattern.fullmatch(text)
            ]
            if len(valid_separators) == 1:
                counts[valid_separators[0]] += 1
            elif valid_separators:
                has_ambiguous_cell |= "." in text or "," in text
                default_separator_is_absent |= default_separator not in text
                if delimiter == "," and "." in text:
                    counts["."] += 1
        if abs(counts["."] - counts[","]) >= _EARLY_STOP_MARGIN:
            break
        has_fixed_format |= has_ambiguous_cell and not default_separator_is_absent
        has_variable_format |= has_ambiguous_cell and default_separator_is_absent
    if any(counts.values()):
        return max(
            counts, key=lambda separator: (counts[separator], separator == default_separator)
        )
    # Columns in which every number has the default separator and three decimals.
    return default_separator if has_fixed_format and not has_variable_format else None


def is_ambiguous_number(text: str) -> bool:
    """Return whether ``text`` is valid with both decimal separators, with different values."""
    return ("." in text or "," in text) and all(p.fullmatch(text) for p in _PATTERNS.values())


def make_decimal_error(cause: str) -> TableError:
    """Return an error that ``decimal`` can resolve."""
    return TableError(cause, "decimal", "pass decimal='.' or decimal=','", (".", ","))
