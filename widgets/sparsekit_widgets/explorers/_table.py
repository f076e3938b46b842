"""The base class of the widgets that read a table, with menus for the reader's options."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import ipywidgets as ipw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sparsekit import datasets
from sparsekit_widgets.base import Explorer
from sparsekit_widgets.explorers._table_menus import Column, ReadOptions, TableMenus
from sparsekit_widgets.input_data import AmbiguousFileError, InputData

_MAX_LISTED_COLUMNS = 5


class TableExplorer[Data, Result](Explorer[Data, Result]):
    """A widget that reads its file again whenever one of the menus in ``pickers`` changes.

    A subclass implements ``read_file``. It passes ``__init__`` either its input data, or a path
    and the options for ``read_file``.
    """

    accepts = ".csv,.tsv,.txt,.xlsx,.xls,.ods"
    column_labels: ClassVar[dict[str, str]] = {"names": "row names in"}

    def __init__(
        self,
        source: InputData[Data] | str | Path,
        options: ReadOptions,
        /,
        **controls: ipw.ValueWidget,
    ) -> None:
        self.pickers = TableMenus(self.column_labels, self._on_option_change)
        self._previous_data: InputData[Data] | None = None  # in use before the latest upload
        if unknown_options := options.keys() - self.pickers.keys():
            raise TypeError(
                f"options must be among {list(self.pickers)}; got {min(unknown_options)!r}"
            )
        if not isinstance(source, InputData):
            source = self._read_argument(Path(source), options)
        elif options:
            raise TypeError(f"{min(options)} applies only to a file; got no path")
        super().__init__(source, **controls)
        self.children = [self.control_row, self.pickers.row, *self.children[1:]]

    def read_file(self, path: Path, options: ReadOptions) -> InputData[Data]:
        """Read ``path`` with ``options``, without modifying the widget."""
        raise NotImplementedError

    def get_initial_options(self, path: Path) -> ReadOptions:
        """Return the options for the first attempt to read an upload."""
        return {}

    def list_file_columns(self, path: Path, options: ReadOptions) -> list[Column]:
        """Return the columns to offer in the menus; none if the header cannot be read."""
        format_options = {
            name: options[name] for name in options.keys() & {"header", "sheet", "encoding"}
        }
        try:
            return datasets.read_column_names(path, **format_options)
        except datasets.TableError:
            return []

    def load_file(self, path: Path) -> InputData[Data]:
        """Read an upload, and bind the menus to it unless the read error is unrecoverable."""
        options = self.get_initial_options(path)
        previous_data = self._previous_data
        self._previous_data = self.data
        try:
            data = self._read_with_warnings(path, options)
        except ValueError as error:
            if isinstance(error, datasets.TableError):
                is_recoverable = error.parameter in self.pickers
            else:
                is_recoverable = bool(self.list_file_columns(path, options))
            if not is_recoverable:
                self._previous_data = previous_data
                raise ValueError(self._describe_error(path, error)) from error
            self.pickers.clear_choices()
            self._update_menus(path, options, error)
            raise AmbiguousFileError(self._describe_error(path, error)) from error
        self.pickers.clear_choices()
        self._update_menus(path, options)
        return data

    def _read_argument(self, path: Path, options: ReadOptions) -> InputData[Data]:
        try:
            data = self._read_with_warnings(path, options)
        except datasets.TableError as error:
            # The reader's own hint can name parameters that the constructor does not have.
            error.hint = None
            if error.parameter in self.pickers:
                examples = ", ".join(map(repr, error.choices[:_MAX_LISTED_COLUMNS]))
                error.hint = f"pass {error.parameter}= to {type(self).__name__}"
                error.hint += f" ({examples})" if examples else ""
            raise
        self._update_menus(path, options)
        return data

    def _on_option_change(self, name: str, value: Any) -> None:
        path = self._table_path
        options = self._options | {name: value}
        if value is None:
            del options[name]
        if name in ("header", "sheet", "encoding"):  # these change the column names
            options = {
                key: options[key] for key in options.keys() - {"ignore", *self.column_labels}
            }

        def load_data() -> InputData[Data]:
            try:
                data = self._read_with_warnings(path, options)
            except ValueError as error:
                self._update_menus(path, options, error)
                raise ValueError(self._describe_error(path, error)) from error
            self._update_menus(path, options)
            return data

        self.replace_data(load_data, path)

    def _read_with_warnings(self, path: Path, options: ReadOptions) -> InputData[Data]:
        """Call ``read_file``, and append each ``TableWarning`` to the note."""
        category = datasets.TableWarning
        with warnings.catch_warnings(record=True, action="always", category=category) as records:
            data = self.read_file(path, options)
        notes = [data.note]
        for record in records:
            if isinstance(warning := record.message, category):
                notes.append(f"Warning: {warning.cause}.{self._get_menu_hint(warning.parameter)}")
        return replace(data, note=" ".join(notes), stem=data.stem or path.stem, is_user_data=True)

    def _update_menus(
        self, path: Path, options: ReadOptions, error: Exception | None = None
    ) -> None:
        self._table_path = path
        self._options = options
        choices: tuple[object, ...] = ()
        if isinstance(error, datasets.TableError) and error.parameter:
            self.pickers.add_choices(error.parameter, error.choices)
            choices = error.choices[:_MAX_LISTED_COLUMNS]
        columns = self.list_file_columns(path, options)
        # Numeric column names may be a data row that was parsed as the header.
        if pd.to_numeric(pd.Series(columns), errors="coerce").count() > len(columns) / 2:
            self.pickers.add_choices("header", (True, False))
        self.pickers.show_options(options, columns, choices)

    def _describe_error(self, path: Path, error: ValueError) -> str:
        if isinstance(error, datasets.TableError):
            return f"{path}: {error.cause}.{self._get_menu_hint(error.parameter)}"
        return f"{path}: {error}."

    def _get_menu_hint(self, parameter: str | None) -> str:
        if parameter is None or parameter not in self.pickers:
            return ""
        prefix = "Correct the file, or use" if parameter == "ignore" else "Use"
        return f" {prefix} the “{self.pickers[parameter].description}” menu."


def sample_rows(row_count: int, max_count: int) -> NDArray[Any]:
    """Return the sorted indices of a seeded random sample of at most ``max_count`` rows."""
    return np.sort(np.random.default_rng(0).permutation(row_count)[:max_count])


def format_columns(columns: Any) -> str:
    """Return the quoted names of the first few ``columns``, and the count of the others."""
    names = [f"“{column}”" for column in columns]
    listed_names = ", ".join(names[:_MAX_LISTED_COLUMNS])
    remaining_count = len(names) - _MAX_LISTED_COLUMNS
    return f"{listed_names} and {remaining_count:,} more" if remaining_count > 0 else listed_names


def describe_table(index: pd.Index, column_count: int) -> str:
    """Return a sentence on the shape and the index of a table."""
    index_description = "with no names"
    if not isinstance(index, pd.RangeIndex):
        level_names = ("the first column" if name is None else name for name in index.names)
        index_description = f"named by {format_columns(level_names)}"
    return f"{len(index):,} rows, {index_description}, and {column_count:,} numeric columns."


def check_non_negative(table: pd.DataFrame) -> None:
    """Raise an error that locates the first negative value of a numeric ``table``."""
    row_indices, column_indices = (table.to_numpy() < 0).nonzero()
    if row_indices.size:
        column_name = table.columns[column_indices[0]]
        row_description = f"row “{table.index[row_indices[0]]}”"
        if isinstance(table.index, pd.RangeIndex):
            row_description = f"data row {row_indices[0] + 1}"
        value = table.iloc[row_indices[0], column_indices[0]]
        cause = (
            f"{row_description}, column “{column_name}” holds {value:g}, "
            "but NMF requires non-negative values"
        )
        raise datasets.TableError(cause, "ignore", f"pass ignore={column_name!r}", [column_name])
