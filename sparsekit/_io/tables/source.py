"""The text and format of an input file. A worksheet is converted to CSV text."""

import codecs
import csv
import io
import math
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from sparsekit._io.tables.errors import TableError
from sparsekit._io.tables.numbers import is_number

type FileFormat = Literal["delimited", "workbook", "arff", "matlab", "svmlight"]

FORMATS_BY_SUFFIX: dict[str, FileFormat] = {
    ".xlsx": "workbook",
    ".xlsm": "workbook",
    ".xlsb": "workbook",
    ".xls": "workbook",
    ".ods": "workbook",
    ".arff": "arff",
    ".mat": "matlab",
    ".svm": "svmlight",
    ".svmlight": "svmlight",
}
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Cyrillic, Greek or Hebrew bytes are valid Windows-1252, but decode to runs of accented letters.
_MISDECODED_WORD = re.compile("[À-ÿ]{4}")
_SVMLIGHT_LINE = re.compile(r"^[ \t]*[^\s:,;#]+:[^\s:]+:[^\s,;|]+[ \t]+\d+:", re.MULTILINE)
_SVMLIGHT_SEARCH_LENGTH = 10_000


@dataclass(frozen=True)
class Source:
    """A decoded file. ``text`` is empty for a MATLAB file, which SciPy reads by path."""

    text: str
    format: FileFormat

    @property
    def is_table(self) -> bool:
        return self.format in ("delimited", "workbook")


def validate_path(path: object) -> Path:
    """Return ``path`` as a ``Path``."""
    if not isinstance(path, str | PathLike):
        raise ValueError(f"path must be a str or a Path; got {type(path).__name__}")
    return Path(path)


def load_source(
    path: Path, encoding: str | None = None, sheet: str | None = None, decimal: str | None = None
) -> Source:
    """Read ``path``. The numbers of a worksheet are formatted with the ``decimal`` separator."""
    file_format = FORMATS_BY_SUFFIX.get(path.suffix.lower(), "delimited")
    if file_format == "workbook":
        return Source(_convert_worksheet(path, sheet, decimal or "."), file_format)
    if sheet is not None:
        raise ValueError(f"sheet must be None unless path is a workbook; got sheet={sheet!r}")
    if file_format == "matlab":
        return Source("", file_format)
    text = _decode_text(path.read_bytes(), encoding)
    if file_format == "delimited" and _SVMLIGHT_LINE.search(text, 0, _SVMLIGHT_SEARCH_LENGTH):
        file_format = "svmlight"
    return Source(text, file_format)


def _decode_text(data: bytes, encoding: str | None) -> str:
    text: str | None
    if encoding is None:
        # charset_normalizer's score is tuned for natural language, so it must not reject or outrank
        # valid UTF-8 that consists mostly of symbols.
        matches = from_bytes(
            data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
        )
        match = max(matches, key=lambda m: "utf_8" in m.could_be_from_charset, default=None)
        text = None if match is None else str(match)
        if match and match.encoding == "cp1252" and _MISDECODED_WORD.search(str(match)):
            text = None
    else:
        try:
            text = codecs.decode(data, encoding)
        except LookupError:
            raise ValueError(f"encoding must name a codec; got {encoding!r}") from None
        except UnicodeError:
            text = None
    if text is None or "\0" in text:
        cause = f"the file is not {encoding or 'UTF-8, UTF-16 or Windows-1252'} text"
        raise TableError(cause, "encoding", "pass the file's encoding=, or save it as UTF-8")
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.removeprefix("\ufeff")
    if not text or text.isspace():
        raise TableError("the file is empty")
    return text


def _convert_worksheet(path: Path, sheet: str | None, decimal: str) -> str:
    with path.open("rb") as file:
        try:
            workbook = CalamineWorkbook.from_filelike(file)
            rows = _read_worksheet(workbook, sheet)
        except CalamineError as error:
            raise TableError(f"the file is not a readable workbook ({error})") from error
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    writer.writerows([_format_cell(value, decimal) for value in row] for row in rows)
    return output.getvalue()


def _read_worksheet(workbook: CalamineWorkbook, sheet: str | None) -> list[list[Any]]:
    """Return the rows of ``sheet``, or else of the only visible sheet that contains numbers."""
    worksheets = [item for item in workbook.sheets_metadata if item.typ == SheetTypeEnum.WorkSheet]
    names = [item.name for item in worksheets]
    hint = "pass sheet= with the name of one"
    if sheet is None:
        names = [item.name for item in worksheets if item.visible == SheetVisibleEnum.Visible]
    elif sheet in names:
        names = [sheet]
    else:
        raise TableError(f"there is no sheet {sheet!r} among {names}", "sheet", hint, names)
    tables = {}
    for name in names:
        worksheet = workbook.get_sheet_by_name(name, load_merged_cells=False)
        rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
        if any(is_number(str(value)) for row in rows for value in row):
            tables[name] = rows
    if not tables:
        raise TableError(f"there are no numbers in the sheets {names}")
    if len(tables) > 1:
        cause = f"the sheets {list(tables)} all contain numbers"
        raise TableError(cause, "sheet", hint, list(tables))
    return next(iter(tables.values()))


def _format_cell(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0").replace(".", decimal)
    return str(getattr(value, "value", value))  # an error cell has its text in .value
