"""The exception and the warning that the table and bag readers report."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path


class _Diagnostic(Exception):
    """A message whose description of the file is separate from its hint about arguments."""

    def __init__(
        self,
        cause: str,
        parameter: str | None = None,
        hint: str | None = None,
        choices: Sequence[object] = (),
    ) -> None:
        super().__init__(cause)
        self.cause = cause
        self.parameter = parameter
        self.hint = hint
        self.choices = tuple(choices)
        self.path: Path | None = None

    def __str__(self) -> str:
        message = f"{self.cause}; {self.hint}" if self.hint else self.cause
        return f"{self.path}: {message}" if self.path else message


class TableError(_Diagnostic, ValueError):
    """Report a table or bag file that is invalid, or that has two interpretations.

    The parameters are also attributes, and ``path`` is the file. ``str(error)`` joins ``path``,
    ``cause`` and ``hint``. A graphical interface can show ``cause`` alone, and offer its own
    control for ``parameter``.

    Parameters
    ----------
    cause : str
        What is wrong, and in which row and column. It names no Python argument.
    parameter : str, optional
        The reader's parameter that can resolve the error. None if the file must be edited.
    hint : str, optional
        How to pass that parameter.
    choices : sequence
        Values of that parameter to offer, if they are known.

    Examples
    --------
    >>> error = TableError("'1,200' is ambiguous", "decimal", "pass decimal=", [".", ","])
    >>> error.cause, error.parameter, error.choices
    ("'1,200' is ambiguous", 'decimal', ('.', ','))
    """


class TableWarning(_Diagnostic, UserWarning):
    """Report a column that was kept, but possibly not in the role that the user expects.

    It has the attributes of `TableError`.

    Parameters
    ----------
    cause : str
        The column, and its other possible role. It names no Python argument.
    parameter : str, optional
        The reader's parameter that selects the other interpretation.
    hint : str, optional
        How to pass that parameter.
    choices : sequence
        Values of that parameter to offer.

    Examples
    --------
    >>> str(TableWarning("column 'day' is sorted", "names", "pass names='day'"))
    "column 'day' is sorted; pass names='day'"
    """


@contextmanager
def attach_path(path: Path) -> Iterator[None]:
    """Set ``path`` on any `TableError` that the block raises."""
    try:
        yield
    except TableError as error:
        error.path = path
        raise


def describe_cell(row: int, column: str | int, text: str | None, unit: str = "row") -> str:
    """Return the start of an error message: the location of a cell, and its truncated text."""
    column_label = repr(column) if isinstance(column, str) else f"{column} (from 0)"
    if text is None:
        content = "is empty or NA"
    elif text:
        content = f"holds {text[:64]!r}"
    else:
        content = "is empty"
    return f"{unit} {row}, column {column_label} {content}"
