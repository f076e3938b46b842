"""Debounced callbacks on the kernel's event loop."""

import asyncio
from collections.abc import Callable


def get_event_loop() -> asyncio.AbstractEventLoop | None:
    """Return the running loop, or None outside a kernel.

    Do not cache the result: JupyterLab can deliver widget messages on a subshell's thread.
    """
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


class Debouncer:
    """Call ``callback`` once, ``delay_seconds`` after the most recent ``schedule``."""

    def __init__(self, delay_seconds: float, callback: Callable[[], None]) -> None:
        self._delay_seconds = delay_seconds
        self._callback = callback
        self._timer: asyncio.TimerHandle | None = None

    def schedule(self) -> None:
        """Restart the timer, or call the callback immediately if no event loop is running."""
        self.cancel()
        if loop := get_event_loop():
            self._timer = loop.call_later(self._delay_seconds, self._callback)
        else:
            self._callback()

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
