"""``read_bags``: dispatch on the file format, then group the instances into bags."""

import math
from collections.abc import Sequence
from os import PathLike
from typing import Any

from sparsekit._io.bags.arff import read_arff
from sparsekit._io.bags.grouping import group_instances
from sparsekit._io.bags.matlab import read_matlab
from sparsekit._io.bags.memory import check_memory
from sparsekit._io.bags.roles import ColumnRoles
from sparsekit._io.bags.svmlight import read_svmlight
from sparsekit._io.bags.table import read_instance_table
from sparsekit._io.tables.columns import list_columns
from sparsekit._io.tables.errors import attach_path
from sparsekit._io.tables.layout import Column
from sparsekit._io.tables.source import load_source, validate_path
from sparsekit._io.tables.summary_rows import SUMMARY_ROW_OPTIONS, SummaryRows
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_number, as_option

_MEMORY_PER_FILE_BYTE = 12


def read_bags(
    path: str | PathLike[str],
    *,
    bag: Column | Sequence[Column] | None = None,
    label: Column | None = None,
    ignore: Column | Sequence[Column] = (),
    labelled: bool | None = True,
    return_names: bool = False,
    header: bool | None = None,
    decimal: str | None = None,
    summary_rows: SummaryRows = "error",
    sheet: str | None = None,
    encoding: str | None = None,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> tuple[Any, ...]:
    """Read bags from a table, or from a UCI, Weka, MATLAB or svmlight file.

    Table (CSV, TSV, UCI ``.data``, workbook)
        One instance in each row, in any order, in any form that ``datasets.read_table`` reads.
        Columns named bag and label, in any case, are found. The others are features, except
        identifiers: a saved pandas index, a column named id or instance that holds text or
        integers, and one named index that holds row numbers. Without a header, exactly one of these
        column orders must fit: label, bag, features; bag, label, features; bag, [instance name,]
        features, label.
    ``.arff``
        Flat or with one relational attribute, dense or sparse. The bag id is the first attribute
        and the class is the last, unless others have those names. A nominal feature is one-hot
        encoded.
    ``.mat``
        ``features``, ``bag_ids`` and ``labels``; or a cell array ``bags`` and ``labels``.
    svmlight
        Lines of ``instance:bag:label 1:value 2:value ...``.

    MATLAB and svmlight files may label instances: a bag then takes the maximum of its labels.
    A label or bag id that is empty, ``NA`` or ``?`` is missing, which by default is an error.

    Parameters
    ----------
    path : str or Path
        The file.
    bag : str, int or a list of them, optional
        The name, or the index from 0, of the column (or MATLAB variable) of bag ids. Several
        columns, such as patient and slide, identify a bag together.
    label : str or int, optional
        The name or index of the column (or MATLAB variable) of labels.
    ignore : str, int or a list of them
        Columns of a table or an ARFF file that are not features.
    labelled : bool or None
        False reads bags for prediction, and excludes any label column. None reads a file in which
        only some bags have a label.
    return_names : bool
        Whether to return the bags' names too.
    header : bool, optional
        Whether a table has a header. Required only if its first row could also be data.
    decimal : "." or ",", optional
        The decimal separator. Required only if it is ambiguous in every cell, as in 1,234.
    summary_rows : {"error", "drop", "keep"}
        How to handle a table row that is labelled Total, Average or similar.
    sheet : str, optional
        The worksheet's name. Required only if several visible sheets contain numbers.
    encoding : str, optional
        The text encoding. By default UTF-8, UTF-16 and Windows-1252 are detected.
    max_memory : float
        The memory limit in bytes. A text file needs about 12 times its size.

    Returns
    -------
    bags : list of (n_i, d) float arrays
        In order of first appearance.
    y : (n_bags,) array, or None with ``labelled=False``
        The file's labels, as numbers if all are numeric. With ``labelled=None`` it is an object
        array, and holds None for a bag without a label.
    names : (n_bags,) array of str
        Only with ``return_names``. The unnormalized bag ids, joined with " / " if ``bag``
        has several columns.

    Raises
    ------
    datasets.TableError
        If the file is invalid or ambiguous. It gives the row, the column and the parameter to pass.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "slides.csv")
    ...     _ = path.write_text("Bag;Label;size\\na;ill;1,5\\nb;well;2\\na;ill;3\\n")
    ...     bags, y = read_bags(path)
    >>> bags[0].tolist(), y.tolist()
    ([[1.5], [3.0]], ['ill', 'well'])
    """
    path = validate_path(path)
    as_option(header, "header", (None, True, False))
    as_option(decimal, "decimal", (None, ".", ","))
    as_option(summary_rows, "summary_rows", SUMMARY_ROW_OPTIONS)
    if max_memory != math.inf:
        as_number(max_memory, "max_memory", 0, exclude_low=True)
    roles = ColumnRoles(
        list_columns(bag), label, list_columns(ignore), labelled is None or bool(labelled)
    )
    with attach_path(path):
        check_memory(_MEMORY_PER_FILE_BYTE * path.stat().st_size, max_memory)
        source = load_source(path, encoding, sheet, decimal)
        check_memory(_MEMORY_PER_FILE_BYTE * len(source.text), max_memory)  # workbooks are zipped
        match source.format:
            case "matlab":
                instances = read_matlab(path, roles, max_memory)
            case "arff":
                instances = read_arff(source.text, roles)
            case "svmlight":
                instances = read_svmlight(source.text, roles.labelled, max_memory)
            case _:
                instances = read_instance_table(source, roles, header, decimal, summary_rows)
        bags, y, names = group_instances(instances, allow_missing_labels=labelled is None)
    return (bags, y, names) if return_names else (bags, y)
