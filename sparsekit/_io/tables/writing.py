"""``write_table``: CSV output that keeps the input's dialect and contains no formulas."""

import csv
import io
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from sparsekit._io.atomic import write_atomically
from sparsekit._io.tables.cells import guess_decimal
from sparsekit._io.tables.errors import attach_path
from sparsekit._io.tables.escaping import escape_formula
from sparsekit._io.tables.layout import Layout, detect_header, read_preview
from sparsekit._io.tables.numbers import get_default_decimal
from sparsekit._io.tables.source import FORMATS_BY_SUFFIX, load_source, validate_path

_CELLS_PER_CHUNK = 1 << 18  # bounds the memory that formatted text takes


def write_table(
    path: str | PathLike[str],
    table: pd.DataFrame | pd.Series,
    *,
    like: pd.DataFrame | str | PathLike[str] | None = None,
    index: bool | None = None,
    overwrite: bool = False,
) -> Path:
    """Write a table as a CSV file, atomically, in the dialect of the file that it came from.

    The file is UTF-8 with a byte order mark, which Excel needs to display accents. Text that starts
    with ``=``, ``+``, ``-`` or ``@``, other than a negative number, is prefixed with an apostrophe
    so that it is never evaluated as a formula; `read_table` removes the prefix.

    Parameters
    ----------
    path : str or Path
        The output file. Missing parent directories are created.
    table : pandas.DataFrame or pandas.Series
        The data. Floats are written at full precision, and missing values as empty cells.
    like : pandas.DataFrame, str or Path, optional
        A result of `read_table`, or the path of an input file, whose delimiter and decimal
        separator are used; a tab replaces a space. The default is the dialect in ``table.attrs``,
        or else a decimal point with commas (tabs for a ``.tsv`` file).
    index : bool, optional
        Whether to write the index. By default it is written unless it is an unnamed 0, 1, 2, ...
    overwrite : bool
        Whether an existing file may be replaced. If not, ``FileExistsError`` is raised.

    Returns
    -------
    Path
        The output file.

    Examples
    --------
    >>> import tempfile
    >>> table = pd.DataFrame({"mass": [2.5, 3.0]}, pd.Index(["007", "=A1"], name="id"))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_table(Path(directory, "masses.csv"), table).read_text("utf-8-sig").split()
    ['id,mass', '007,2.5', "'=A1,3"]
    """
    path = validate_path(path)
    if path.suffix.lower() in FORMATS_BY_SUFFIX:
        raise ValueError(f"path must name a text file such as .csv or .tsv; got {path.name!r}")
    if not isinstance(table, pd.DataFrame | pd.Series):
        raise TypeError(f"table must be a DataFrame or a Series; got {type(table).__name__}")
    delimiter, decimal = _get_dialect(table if like is None else like)
    if delimiter == " " or (like is None and path.suffix.lower() == ".tsv"):
        delimiter = "\t"  # spaces cannot delimit an empty cell
    frame = table.to_frame() if isinstance(table, pd.Series) else table
    if frame.columns.nlevels > 1:
        raise ValueError(f"table must have one level of columns; got {frame.columns.nlevels}")
    if index is None:
        index = frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame)))
    levels = [frame.index.get_level_values(i) for i in range(frame.index.nlevels)] if index else []
    header = [*(level.name for level in levels), *frame.columns]
    columns = [*levels, *(column for _, column in frame.items())]
    arrays = [_convert_to_array(column) for column in columns]
    chunk_rows = max(1, _CELLS_PER_CHUNK // max(1, len(arrays)))
    with (
        write_atomically(path, overwrite=overwrite) as file,
        io.TextIOWrapper(file, "utf-8-sig", newline="") as stream,
    ):
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerow(_format_cell(name, decimal) for name in header)
        for start in range(0, len(frame), chunk_rows):
            chunk = [_format_array(array[start : start + chunk_rows], decimal) for array in arrays]
            writer.writerows(zip(*chunk, strict=True))
    return path


def _get_dialect(like: object) -> tuple[str, str]:
    """Return the delimiter and the decimal separator of a table or of a file."""
    if isinstance(like, pd.DataFrame | pd.Series):
        return like.attrs.get("delimiter", ","), like.attrs.get("decimal", ".")
    if not isinstance(like, str | PathLike):
        raise TypeError(f"like must be a DataFrame or a path; got {type(like).__name__}")
    path = Path(like)
    if path.suffix.lower() in FORMATS_BY_SUFFIX:
        return ",", "."
    with attach_path(path):
        source = load_source(path)
        if not source.is_table:
            return ",", "."
        preview = read_preview(source)
    decimal = guess_decimal(Layout(preview, detect_header(preview)))
    return preview.delimiter, decimal or get_default_decimal(preview.delimiter)


def _convert_to_array(column: pd.Series | pd.Index) -> np.ndarray:
    is_float = isinstance(column.dtype, np.dtype) and column.dtype.kind == "f"
    return np.asarray(column if is_float else column.astype(object))


def _format_array(array: np.ndarray, decimal: str) -> list[str]:
    if array.dtype != np.float64:
        return [_format_cell(value, decimal) for value in array]
    # The common case, without a function call for each cell.
    texts = (text.removesuffix(".0").replace(".", decimal) for text in map(repr, array.tolist()))
    return ["" if text == "nan" else text for text in texts]


def _format_cell(value: object, decimal: str) -> str:
    if isinstance(value, str):
        return escape_formula(value)
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0").replace(".", decimal)
    return escape_formula(str(value))
