"""``read_column_names``, for every format that ``read_table`` and ``read_bags`` accept."""

from os import PathLike

from sparsekit._io.bags.arff import read_attribute_names
from sparsekit._io.bags.roles import match_default_name
from sparsekit._io.tables.errors import attach_path
from sparsekit._io.tables.layout import Column, Layout, detect_header, read_preview
from sparsekit._io.tables.source import load_source, validate_path
from sparsekit._shared.validation import as_option


def read_column_names(
    path: str | PathLike[str],
    *,
    header: bool | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> list[Column]:
    """List the columns of a table or an ARFF file, without validating its data rows.

    Parameters
    ----------
    path : str or Path
        A file for `read_table` or ``mil.read_bags``.
    header, sheet, encoding
        As in `read_table`.

    Returns
    -------
    list of str or int
        Unique values to pass as ``names``, ``ignore``, ``bag`` or ``label``, in the file's order.
        They are indices if no header is detected. A MATLAB or svmlight file has none.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "trees.csv")
    ...     _ = path.write_text("Survey of trees\\n\\nplot;height;notes\\nA;2,5;leaning\\n")
    ...     read_column_names(path)
    ['plot', 'height', 'notes']
    """
    path = validate_path(path)
    as_option(header, "header", (None, True, False))
    with attach_path(path):
        source = load_source(path, encoding, sheet)
        if source.format == "arff":
            return list(read_attribute_names(source.text))
        if not source.is_table:
            return []
        preview = read_preview(source)
    if header is None:
        header = detect_header(preview) or bool(match_default_name(preview.rows[0], "bag"))
    layout = Layout(preview, bool(header))
    return [layout.names[index] for index in layout.used_columns]
