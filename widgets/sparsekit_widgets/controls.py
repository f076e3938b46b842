"""Factories for sliders, dropdowns and buttons with a common style."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import ipywidgets as ipw
import traitlets

from sparsekit_widgets.debounce import Debouncer

_DEBOUNCE_SECONDS = 0.2


def _get_style(label: str, width: str = "278px") -> dict[str, Any]:
    return {
        "description": label,
        "style": {"description_width": "92px"},
        "layout": {"width": width},
    }


def make_slider(label: str, value: float, low: float, high: float, step: float) -> ipw.FloatSlider:
    decimals = max(0, math.ceil(-math.log10(step)))
    return ipw.FloatSlider(
        value, min=low, max=high, step=step, readout_format=f".{decimals}f", **_get_style(label)
    )


class _LogSlider(ipw.FloatLogSlider):
    def set_state(self, sync_data: dict[str, Any]) -> None:
        # The browser echoes a new value with rounding error, which must not fire observers.
        if not math.isclose(sync_data.get("value", math.nan), self.value, rel_tol=1e-6):
            super().set_state(sync_data)


def make_log_slider(label: str, value: float, low: float, high: float) -> ipw.FloatLogSlider:
    exponents = {"min": math.log10(low), "max": math.log10(high)}
    # With a step, the browser would snap a preset's 0.5 to 0.501.
    slider = _LogSlider(value, **exponents, step=None, readout_format=".3g", **_get_style(label))
    return slider.add_class("sparsekit-log")


def make_int_slider(label: str, value: int, low: int, high: int, step: int = 1) -> ipw.IntSlider:
    return ipw.IntSlider(value, min=low, max=high, step=step, **_get_style(label))


def make_dropdown(label: str, options: Iterable[Any], value: Any = None) -> ipw.Dropdown:
    """Create a dropdown of values or (text, value) pairs. ``value`` defaults to the first."""
    selection = {} if value is None else {"value": value}
    return ipw.Dropdown(options=list(options), **selection, **_get_style(label))


def make_checkbox(label: str, value: bool) -> ipw.Checkbox:
    return ipw.Checkbox(value, **_get_style(label))


def make_text_input(label: str, value: str) -> ipw.Text:
    """Create a text input that commits its value on Enter or on loss of focus."""
    return ipw.Text(value, continuous_update=False, **_get_style(label, "560px"))


def make_button(label: str, on_click: Callable[[], object]) -> ipw.Button:
    button = ipw.Button(description=label, layout={"width": "auto"})
    button.on_click(lambda _: on_click())
    return button


class ProgressBar(ipw.FloatProgress):
    """A progress bar that is hidden at 100%."""

    def __init__(self) -> None:
        # With a flex basis of 0 it shrinks in a full toolbar, instead of wrapping to a new row.
        flex_layout = {"flex": "1 1 0px", "min_width": "0", "max_width": "60px"}
        super().__init__(max=1, layout={**flex_layout, "visibility": "hidden"})

    def set_fraction(self, fraction: float) -> None:
        self.value = fraction
        self.layout.visibility = "visible" if fraction < 1 else "hidden"


class Player(ipw.IntSlider):
    """A slider with playback buttons."""

    def __init__(self, label: str, value: int, low: int, high: int, *, interval: int = 100) -> None:
        super().__init__(value, min=low, max=high, **_get_style(label, "406px"))
        self.buttons = ipw.Play(value=value, min=low, max=high, interval=interval)
        for bound in ("max", "min"):
            traitlets.dlink((self, bound), (self.buttons, bound))
        # A bidirectional link would send two messages per slider event and delay the redraw.
        ipw.jsdlink((self.buttons, "value"), (self, "value"))
        debouncer = Debouncer(_DEBOUNCE_SECONDS, self._sync_playback_position)
        self.observe(lambda _: debouncer.schedule(), "value")

    def _sync_playback_position(self) -> None:
        if not self.buttons.playing:
            self.buttons.value = self.value
