"""The base class of the widgets: it connects controls, stages, figure, upload and Save."""

import base64
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import ipywidgets as ipw

from sparsekit_widgets import layout
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.code_generation import generate_code
from sparsekit_widgets.control_group import ControlGroup
from sparsekit_widgets.control_group import Settings as Settings
from sparsekit_widgets.controls import ProgressBar, make_button
from sparsekit_widgets.debounce import Debouncer, get_event_loop
from sparsekit_widgets.export import Export, Exporter, OutputFiles
from sparsekit_widgets.figure_view import FigureView
from sparsekit_widgets.files import new_file
from sparsekit_widgets.frontend import Frontend
from sparsekit_widgets.input_data import AmbiguousFileError, InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.runner import StageRunner
from sparsekit_widgets.saving import write_snapshot

type Presets = Mapping[str, Mapping[str, Any]]

_TEXT_DELAY_SECONDS = 0.03  # lets the browser paint the image before it lays out the new text
_SNAPSHOT_DELAY_SECONDS = 0.2


class Explorer[Data, Result](ipw.VBox):
    """Base class of the course's widgets.

    A subclass passes its input data and its controls (the main slider first) to ``__init__``, and
    implements ``build_figure``, ``run_stages`` and ``draw``. To accept files it sets ``accepts``
    and implements ``load_file``. To get a Save button it implements ``export``.

    Attributes
    ----------
    controls : dict of str to control
    data : InputData
    result : object
        The displayed return value of ``run_stages``.
    readout, error : str
        The summary below the figure, and the error message that replaces it.
    """

    size: ClassVar[tuple[float, float]] = (9.0, 3.6)  # in units of 100 CSS pixels
    presets: ClassVar[Presets] = {}
    view_only: ClassVar[tuple[str, ...]] = ()  # controls that affect only fast, final stages
    accepts: ClassVar[str] = ""  # the upload button's file types

    result: Result

    def __init__(self, data: InputData[Data], /, **controls: ipw.ValueWidget) -> None:
        super().__init__()
        self.controls = ControlGroup(controls, self._on_control_change)
        self.readout = ""
        self.error = ""
        self._action_error = ""  # from an upload or Save; persists until a control changes
        self._save_status = ""
        self._text_timer = Debouncer(_TEXT_DELAY_SECONDS, self._update_text)
        self._snapshot_timer = Debouncer(_SNAPSHOT_DELAY_SECONDS, self._write_snapshot)
        self._is_displayed = False
        self._is_drawn = False
        self._exporter = Exporter(self._on_save_click, self._on_save_status)
        self._runner = StageRunner(self.run_stages, self._on_progress)
        self._set_data(data)
        self._build_layout()
        self.set()

    # Hooks for subclasses.

    def build_figure(self, canvas: Canvas) -> None:
        """Create the axes and the animated artists. Called once for each ``self.data``."""
        raise NotImplementedError

    def run_stages(self, pipeline: Pipeline, data: Data, settings: Settings) -> Result:
        """Compute everything that ``draw`` needs, by calling stage functions through ``pipeline``.

        This runs on a worker thread, and again with cached stages before each ``draw``. It must
        not modify the widget, and must do no slow work outside a stage.
        """
        raise NotImplementedError

    def draw(self, settings: Settings, result: Result) -> str:
        """Update the animated artists, and return the readout."""
        raise NotImplementedError

    def load_file(self, path: Path) -> InputData[Data]:
        """Read an uploaded file, without modifying the widget."""
        raise NotImplementedError

    def get_initial_values(self) -> dict[str, Any]:
        """Return the control defaults that depend on ``self.data``."""
        return {}

    def get_preset_values(self, label: str) -> dict[str, Any]:
        """Return the control values that the preset button ``label``, or Reset, assigns."""
        return self.controls.defaults | dict(self.presets.get(label, {}))

    def is_showing_input_data(self) -> bool:
        """Return False while a control selects a built-in data set instead of ``self.data``."""
        return True

    def export(
        self, output: OutputFiles, data: InputData[Data], settings: Settings, result: Result
    ) -> str:
        """Write the final ``result`` at full size. This runs on a worker thread.

        Return a note on how the output files differ from the preview, or "" if they match.
        """
        raise NotImplementedError

    # Public interface.

    @property
    def settings(self) -> Settings:
        """The current values of the controls."""
        return self.controls.get_settings()

    @property
    def note(self) -> str:
        """The text below the readout: the file's name, and how the data was reduced."""
        if not self.is_showing_input_data():
            return ""
        if self._path is None:
            return self.data.note
        parts = [f"{self._path.name}.", self.data.note, f"Kept as {self._path.as_posix()}."]
        return " ".join(filter(None, parts))

    def set(self, **values: Any) -> Self:
        """Set controls by name, and return when the final result has been drawn."""
        self.controls.set_values(values)
        self._action_error = ""
        self._runner.run(self.settings)
        return self

    def get_code(self) -> str:
        """Return a cell that reproduces the result on screen."""
        return generate_code(self.pipeline)

    def upload(self, name: str, content: bytes | bytearray) -> None:
        """Store a file in ``uploads/`` and load it, as the upload button does."""
        with self._display_errors():
            path = new_file(name, "uploads")
            path.write_bytes(content)
            try:
                data = self.load_file(path)
            except Exception as error:  # any reader error leaves the previous data in use
                if not isinstance(error, AmbiguousFileError):
                    path.unlink()
                self._show_action_error(str(error).replace(str(path), name))
            else:
                self.replace_data(lambda: data, path)

    def replace_data(self, load_data: Callable[[], InputData[Data]], path: Path | None) -> None:
        """Switch to ``load_data()``, read from ``path``. If it raises, display the error."""
        try:
            data = load_data()
        except Exception as error:
            self._show_action_error(_format_error(error))
            return
        self._action_error = ""
        self._save_status = ""
        self._set_data(data, path)
        self._recompute()

    def save(self) -> list[Path]:
        """Write the final result to ``results/``, as the Save button does, and return the paths."""
        if not self._runner.is_finished:
            self.set()
        return self._exporter.run(self._bind_export())

    def close(self) -> None:
        if hasattr(self, "_runner"):  # absent if a subclass raised before calling __init__
            self._runner.cancel()
            self._exporter.cancel()
            self._snapshot_timer.cancel()
            super().close()

    # Computation and drawing.

    def _set_data(self, data: InputData[Data], path: Path | None = None) -> None:
        self.data = data
        self._path = path
        self._runner.set_data(data)
        with self.controls.suppress_observers():
            self.canvas = Canvas(self.size, self.build_figure)
        self.controls.set_defaults(self.get_initial_values())

    def _on_control_change(self, name: str) -> None:
        self._action_error = ""
        if name not in self.view_only or self._runner.has_failed:
            self._recompute()
        elif self._runner.has_result:
            with self._display_errors():
                self._redraw()

    def _apply_preset(self, label: str) -> None:
        def apply_values() -> None:
            self._action_error = ""
            self.controls.set_values(self.get_preset_values(label))
            self._recompute()

        # While the kernel is busy the browser buffers slider events, which arrive after the click.
        self.frontend.call_after_sync(
            lambda: apply_values() if self.settings != applied_settings else None
        )
        self.controls.stop_players()
        apply_values()
        applied_settings = self.settings

    def _recompute(self) -> None:
        with self._display_errors():
            if loop := get_event_loop():
                self._runner.start(self.settings, loop, self._display_errors)
            else:
                self._runner.run(self.settings)

    def _on_progress(self, fraction: float, has_new_result: bool) -> None:
        self.progress_bar.set_fraction(fraction)
        try:
            if has_new_result:
                self._redraw()
        finally:
            if fraction == 1 and self._exporter.is_waiting:
                self._exporter.start(self._bind_export())

    def _get_view_values(self) -> dict[str, Any]:
        values = vars(self.settings)
        return {name: values[name] for name in self.view_only}

    def _redraw(self) -> None:
        self._is_drawn = False
        view_values = self._get_view_values()
        self.pipeline, self._drawn_settings, self.result = self._runner.replay(view_values)
        with self.controls.suppress_observers():
            self.readout = self.draw(self._drawn_settings, self.result)
        if self._get_view_values() != view_values:  # draw has adjusted a control to the result
            self._redraw()
            return
        self._is_drawn = True
        self.error = self._action_error
        self.image.show_canvas(self.canvas)
        self._text_timer.schedule()
        if self._is_displayed:
            self._snapshot_timer.schedule()

    def _write_snapshot(self) -> None:
        write_snapshot(self.model_id, self.image.frame, self.readout)

    # Save.

    def _on_save_click(self) -> None:
        self._action_error = ""
        if self._runner.is_finished or self._runner.has_failed:
            self._exporter.start(self._bind_export())
        else:
            self._exporter.wait_for_result()

    def _bind_export(self) -> Export:
        """Bind ``export`` to the result on screen, so that later control changes do not apply."""
        if self._runner.has_failed or not self._is_drawn:
            return _raise_no_result
        return partial(
            self.export, data=self.data, settings=self._drawn_settings, result=self.result
        )

    def _on_save_status(self, status: str | Exception) -> None:
        if isinstance(status, Exception):
            self._save_status = ""
            self._show_action_error(f"Saving failed: {status}")
        else:
            self._save_status = status
            if self.error.startswith("Saving failed"):
                self.error = ""
            self._update_text()

    # Layout and status text.

    def _build_layout(self) -> None:
        width = f"{self.size[0] * 100:.0f}px"
        self.image = FigureView(width)
        self.text = ipw.HTML(layout={"max_width": width})
        self.progress_bar = ProgressBar()
        self.save_button = self._exporter.button
        self.buttons = {
            label: make_button(label, partial(self._apply_preset, label))
            for label in ["Reset", *self.presets]
        }
        self.code_button = ipw.ToggleButton(description="Show the code", layout={"width": "auto"})
        self.code_button.observe(lambda _: self._update_text(), "value")
        self.frontend = Frontend(
            self.upload,
            self._show_action_error,
            self.controls.stop_players,
            accept=self.accepts,
            alt=self._get_alt_text(),
        )
        self.frontend.observe(lambda change: self.image.set_pixel_ratio(change.new), "pixel_ratio")
        toolbar_items = [*self.buttons.values(), self.code_button, self.frontend.view]
        if type(self).export is not Explorer.export:
            toolbar_items += [self.save_button, self._exporter.progress_bar]
        self.control_row = layout.make_row(map(layout.wrap_control, self.controls.values()), width)
        self.toolbar = layout.make_row([*toolbar_items, self.progress_bar], width)
        style_sheet = layout.make_style_sheet()
        self.children = [self.control_row, self.toolbar, self.image, self.text, style_sheet]
        self.add_class("sparsekit-explorer")

    def _get_alt_text(self) -> str:
        summary = (type(self).__doc__ or "").partition("\n")[0]
        titles = ", ".join(filter(None, (axes.get_title() for axes in self.canvas.figure.axes)))
        return f"{summary} Panels: {titles}. The line below says what they show."

    @contextmanager
    def _display_errors(self) -> Iterator[None]:
        """Display exceptions in the widget, because a callback has no output cell."""
        try:
            yield
        except Exception as error:
            self.error = _format_error(error)
            self._update_text()

    def _show_action_error(self, message: str) -> None:
        self.error = self._action_error = message
        self._update_text()

    def _update_text(self) -> None:
        has_code = self.code_button.value and self._is_drawn and not self._runner.has_failed
        note = f"{self.note} {self._save_status}".strip()
        code = self.get_code() if has_code else ""
        self.text.value = layout.format_status(self.readout, self.error, note, code)

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """Add a static image, for viewers that have no kernel."""
        self._is_displayed = True
        return {
            **super()._repr_mimebundle_(**options),
            "text/plain": f"<{type(self).__name__}: run this cell to use its controls>",
            "image/png": base64.b64encode(self.canvas.encode("png")).decode(),
        }


def _format_error(error: Exception) -> str:
    return str(error) if isinstance(error, ValueError) else f"{type(error).__name__}: {error}"


def _raise_no_result(_output: OutputFiles) -> str:
    raise ValueError("the current settings give no result")
