"""The Save button, and the background job that writes the output files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from sparsekit_widgets.controls import ProgressBar, make_button
from sparsekit_widgets.debounce import get_event_loop
from sparsekit_widgets.files import new_file
from sparsekit_widgets.worker import Progress, Worker


class OutputFiles:
    """The paths that one export has allocated in ``results/``."""

    def __init__(self) -> None:
        self.paths: list[Path] = []

    def create_path(self, name: str) -> Path:
        """Return an unused path for ``name``. The file is deleted if the export fails."""
        self.paths.append(new_file(name))
        return self.paths[-1]


type Export = Callable[[OutputFiles], str]


def _run_export(export: Export) -> tuple[list[Path], str]:
    output = OutputFiles()
    try:
        note = export(output)
    except BaseException:
        for path in output.paths:
            path.unlink(missing_ok=True)
        raise
    return output.paths, note


class Exporter:
    """Run exports on a separate worker, so that a control change does not cancel them.

    ``on_status`` receives a status message, or the exception if the export fails.
    """

    def __init__(
        self, on_click: Callable[[], None], on_status: Callable[[str | Exception], None]
    ) -> None:
        self.button = make_button("Save", on_click)
        self.progress_bar = ProgressBar()
        self.is_waiting = False
        self._on_status = on_status
        self._worker = Worker()

    def wait_for_result(self) -> None:
        """Show that an export will start when the running computation has finished."""
        self.is_waiting = True
        self.button.disabled = True
        self._on_status("Save is waiting for the final result…")

    def run(self, export: Export) -> list[Path]:
        """Run ``export`` on the calling thread, and return the paths that it wrote."""
        paths, note = Worker().run(partial(_run_export, export))
        self._on_status(_format_status(paths, note))
        return paths

    def start(self, export: Export) -> None:
        """Run ``export`` in the background, or synchronously if no event loop is running."""
        self.is_waiting = False
        job = partial(_run_export, export)
        if loop := get_event_loop():
            self._worker.start(job, self._on_progress, loop)
            self._on_progress(Progress(0.0))
            return
        try:
            self._on_progress(Progress(1.0, self._worker.run(job)))
        except Exception as error:
            self._on_progress(error)

    def cancel(self) -> None:
        self._worker.cancel()

    def _on_progress(self, update: Progress | Exception) -> None:
        fraction = 1.0 if isinstance(update, Exception) else update.fraction
        self.progress_bar.set_fraction(fraction)
        self.button.disabled = fraction < 1
        if isinstance(update, Exception):
            self._on_status(update)
        elif fraction < 1:
            self._on_status("Saving at full size…")
        else:
            self._on_status(_format_status(*update.result))


def _format_status(paths: list[Path], note: str) -> str:
    return f"Saved {' and '.join(path.as_posix() for path in paths)}. {note}".strip()
