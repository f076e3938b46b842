"""The rows, the style sheet and the status text of a widget."""

import html
from collections.abc import Iterable
from pathlib import Path

import ipywidgets as ipw

from sparsekit_widgets.controls import Player

_STYLE_SHEET = Path(__file__).with_name("explorer.css").read_text(encoding="utf-8")
_LINE_TEMPLATE = "<div style='line-height:1.5;{}'>{}</div>"


def wrap_control(control: ipw.ValueWidget) -> ipw.Widget:
    """Return the widget that displays ``control``, including a player's buttons."""
    if isinstance(control, Player):
        return ipw.HBox([control, control.buttons]).add_class("sparsekit-player")
    return control


def make_row(children: Iterable[ipw.Widget], max_width: str) -> ipw.HBox:
    return ipw.HBox(list(children), layout={"flex_flow": "row wrap", "max_width": max_width})


def make_style_sheet() -> ipw.HTML:
    return ipw.HTML(f"<style>{_STYLE_SHEET}</style>", layout={"display": "none"})


def format_status(readout: str, error: str, note: str, code: str) -> str:
    """Return the HTML below the figure. ``error`` replaces ``readout``; all text is escaped."""
    if error:
        markup = _LINE_TEMPLATE.format("color:var(--jp-error-color1)", html.escape(error))
    else:
        markup = _LINE_TEMPLATE.format("font-weight:600", html.escape(readout))
    if note:
        markup += _LINE_TEMPLATE.format("opacity:0.7", html.escape(note))
    if code:
        markup += f"<pre style='line-height:1.4;overflow-x:auto'>{html.escape(code)}</pre>"
    return markup
