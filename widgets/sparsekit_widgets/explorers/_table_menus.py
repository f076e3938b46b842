"""The menus that set a table reader's options: column roles and file format options."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import ipywidgets as ipw

type Column = str | int
type ReadOptions = dict[str, Any]

_MAX_MENU_COLUMNS = 100  # a wider table lists its first and last columns
_MULTI_COLUMN_OPTIONS = ("names", "bag", "ignore")
_NO_COLUMN = ()  # represents False, which a menu cannot distinguish from the column index 0
_FORMAT_LABELS = {
    "sheet": "sheet",
    "header": "first row is",
    "decimal": "decimal mark",
    "summary_rows": "total rows",
    "encoding": "encoding",
}
_CHOICE_LABELS: dict[str, dict[object, str]] = {
    "header": {True: "the header", False: "data"},
    "decimal": {".": "point (1,234.5)", ",": "comma (1.234,5)"},
}
_ENCODINGS = ("utf-8", "utf-16", "cp1250", "cp1251", "cp1252", "shift_jis", "gb18030", "cp949")


class TableMenus(dict[str, ipw.ValueWidget]):
    """Menus by option name. ``on_change(name, value)`` receives None for the reader's default.

    ``column_labels`` maps each option that takes columns to the label of its menu.
    """

    def __init__(
        self, column_labels: Mapping[str, str], on_change: Callable[[str, Any], None]
    ) -> None:
        labels = {**column_labels, "ignore": "exclude", **_FORMAT_LABELS}
        super().__init__({name: _make_menu(name, label) for name, label in labels.items()})
        self.row = ipw.HBox([], layout={"flex_flow": "row wrap", "max_width": "900px"})
        self._on_change = on_change
        self._is_updating = False
        self._format_choices: dict[str, Sequence[object]] = {}
        for name, menu in self.items():
            menu.observe(partial(self._notify, name), "value")

    def clear_choices(self) -> None:
        """Remove the format menus that the previous file required."""
        self._format_choices = {}

    def add_choices(self, name: str, choices: Sequence[object]) -> None:
        """Offer ``choices`` for a format option, from the next call to ``show_options``."""
        if name in _FORMAT_LABELS:
            self._format_choices.setdefault(name, _ENCODINGS if name == "encoding" else choices)

    def show_options(
        self, options: ReadOptions, columns: Sequence[Column], required: Sequence[object] = ()
    ) -> None:
        """Display ``options``. The ``required`` columns are listed even if the table is wide."""
        columns_per_end = _MAX_MENU_COLUMNS // 2
        listed_columns = {*columns[:columns_per_end], *columns[-columns_per_end:], *required}
        columns = [column for column in columns if column in listed_columns]
        visible_menus = []
        self._is_updating = True
        try:
            for name, menu in self.items():
                if name in self._format_choices:
                    _fill_format_menu(menu, name, self._format_choices[name], options.get(name))
                    visible_menus.append(menu)
                elif columns and name not in _FORMAT_LABELS:
                    _fill_column_menu(menu, name, columns, options.get(name))
                    visible_menus.append(menu)
        finally:
            self._is_updating = False
        self.row.children = visible_menus

    def _notify(self, name: str, change: Any) -> None:
        if self._is_updating:
            return
        value = change.new
        if name in _MULTI_COLUMN_OPTIONS:
            columns = [column for column in value if column not in (None, _NO_COLUMN)]
            value = columns or (_NO_COLUMN if _NO_COLUMN in value else None)
        self._on_change(name, False if value == _NO_COLUMN else value)


def list_columns(option: Any) -> list[Column]:
    """Return the columns in an option, which is None, False, a column or a sequence of columns."""
    if option is None or option is False:
        return []
    return [option] if isinstance(option, str | int) else list(option)


def _make_menu(name: str, label: str) -> ipw.ValueWidget:
    style = {
        "description": label,
        "style": {"description_width": "92px"},
        "layout": {"width": "278px"},
    }
    if name in _MULTI_COLUMN_OPTIONS:
        return ipw.SelectMultiple(rows=3, tooltip="Ctrl-click or ⌘-click for several", **style)
    return ipw.Dropdown(**style)


def _fill_format_menu(
    menu: ipw.Dropdown, name: str, choices: Sequence[object], value: object
) -> None:
    labels = _CHOICE_LABELS.get(name, {})
    values = dict.fromkeys([None, *choices, value])
    entries = [
        ("(select)" if item is None else labels.get(item, str(item)), item) for item in values
    ]
    _set_entries(menu, entries, list(values).index(value))


def _fill_column_menu(
    menu: ipw.ValueWidget, name: str, columns: Sequence[Column], option: Any
) -> None:
    labels: dict[object, str] = {None: "(no column)" if name == "ignore" else "(automatic)"}
    if name not in ("ignore", "bag"):
        labels[_NO_COLUMN] = "(no column)"
    for column in [*columns, *list_columns(option)]:
        labels[column] = column if isinstance(column, str) else f"column {column} (from 0)"
    selected: Sequence[object] = list_columns(option) or [_NO_COLUMN if option is False else None]
    indices = tuple(list(labels).index(value) for value in selected)
    entries = [(label, value) for value, label in labels.items()]
    _set_entries(menu, entries, indices if name in _MULTI_COLUMN_OPTIONS else indices[0])


def _set_entries(
    menu: ipw.ValueWidget, entries: Sequence[tuple[str, object]], index: int | tuple[int, ...]
) -> None:
    if list(menu.options) != entries:  # assigning them resets the scroll position
        menu.options = entries
    menu.index = index
