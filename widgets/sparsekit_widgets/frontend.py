"""The kernel side of frontend.js: chunked uploads, and properties of the browser."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import anywidget
import ipywidgets as ipw
import traitlets

MAX_UPLOAD_BYTES = 500_000_000


class ScriptView(anywidget.AnyWidget):
    """Run a JavaScript module whose state and messages belong to a plain widget model.

    If the page is blocked for 2 s while an anywidget model initializes, that model drops every
    later message from the kernel. A plain model has no such timeout, so nothing may be sent to
    this view after its construction.
    """

    state_reference = traitlets.Unicode().tag(sync=True)

    def __init__(self, script: Path, state: ipw.Widget) -> None:
        self._esm = script.read_text(encoding="utf-8")
        super().__init__(state_reference=f"anywidget:{state.model_id}")


class Frontend(ipw.Widget):
    """The state of frontend.js, whose ``view`` is the upload button.

    The script also sets ``alt`` as the alternative text of the widget's figure.
    """

    accept = traitlets.Unicode().tag(sync=True)
    alt = traitlets.Unicode().tag(sync=True)
    pixel_ratio = traitlets.Float(1).tag(sync=True)

    def __init__(
        self,
        on_upload: Callable[[str, bytes | bytearray], None],
        on_error: Callable[[str], None],
        on_view_removed: Callable[[], None],
        **traits: str,
    ) -> None:
        super().__init__(**traits)
        self.view = ScriptView(Path(__file__).with_name("frontend.js"), self)
        self._on_upload = on_upload
        self._on_error = on_error
        self._on_view_removed = on_view_removed
        self._file_name = ""
        self._file_size = 0
        self._content = bytearray()
        self._sync_callback: Callable[[], None] | None = None
        self._sync_id = 0
        self.on_msg(self._handle_message)

    def call_after_sync(self, callback: Callable[[], None]) -> None:
        """Call ``callback`` when all events that the browser has buffered have arrived."""
        self._sync_callback = callback
        self._sync_id += 1
        self.send({"echo": self._sync_id})

    def _handle_message(
        self, _widget: object, message: dict[str, Any], buffers: list[bytes]
    ) -> None:
        if "removed" in message:
            self._on_view_removed()
        elif "echo" not in message:
            self._handle_chunk(message, buffers)
        elif message["echo"] == self._sync_id and (callback := self._sync_callback):
            self._sync_callback = None  # each view of the widget sends its own echo
            callback()

    def _handle_chunk(self, message: dict[str, Any], buffers: list[bytes]) -> None:
        if "name" in message:
            self._file_name, self._file_size = message["name"], message["size"]
            self._content = bytearray()
        elif message["start"] == len(self._content):
            self._content += buffers[0]
        else:  # a stale chunk of a superseded upload
            return
        if len(self._content) < self._file_size <= MAX_UPLOAD_BYTES:
            self.send({"start": len(self._content)})
            return
        self.send({"start": None})
        content = self._content
        self._content = bytearray()
        if self._file_size <= MAX_UPLOAD_BYTES:
            self._on_upload(self._file_name, content)
        else:
            self._on_error(
                f"{self._file_name} is over {MAX_UPLOAD_BYTES / 1e6:.0f} MB; drag it into "
                "JupyterLab's file list instead, and pass its path to the widget"
            )
