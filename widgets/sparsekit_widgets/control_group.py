"""A widget's named controls: their values, defaults and change notifications."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import Any

import ipywidgets as ipw

from sparsekit_widgets.controls import Player

Settings = SimpleNamespace  # one attribute per control


class ControlGroup(dict[str, ipw.ValueWidget]):
    """Controls by name. ``on_change(name)`` is called when one changes, unless suppressed."""

    def __init__(
        self, controls: Mapping[str, ipw.ValueWidget], on_change: Callable[[str], None]
    ) -> None:
        super().__init__(controls)
        self.defaults: dict[str, Any] = vars(self.get_settings())
        self.is_suppressed = False
        self._on_change = on_change
        for name, control in controls.items():
            control.observe(partial(self._notify, name), "value")

    def get_settings(self) -> Settings:
        """Return the current values, with floats rounded to 6 significant digits."""
        return Settings(**{name: _round_float(control.value) for name, control in self.items()})

    def set_values(self, values: Mapping[str, Any]) -> None:
        """Assign ``values`` without calling ``on_change``."""
        if unknown_names := values.keys() - self.keys():
            raise ValueError(f"no control named {min(unknown_names)}; try {', '.join(self)}")
        with self.suppress_observers():
            for name, value in values.items():
                self[name].value = value

    def set_defaults(self, values: Mapping[str, Any]) -> None:
        """Assign ``values``, and make them the values that Reset restores."""
        self.defaults |= values
        self.set_values(values)

    def stop_players(self) -> None:
        for control in self.values():
            if isinstance(control, Player):
                control.buttons.playing = False

    @contextmanager
    def suppress_observers(self) -> Iterator[None]:
        was_suppressed = self.is_suppressed
        self.is_suppressed = True
        try:
            yield
        finally:
            self.is_suppressed = was_suppressed

    def _notify(self, name: str, _change: object) -> None:
        if not self.is_suppressed:
            self._on_change(name)


def _round_float(value: Any) -> Any:
    return float(f"{value:.6g}") if isinstance(value, float) else value
