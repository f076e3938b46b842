"""The image element that displays a canvas."""

import ipywidgets as ipw

from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.debounce import Debouncer

_HIGH_RESOLUTION_DELAY_SECONDS = 0.5


class FigureView(ipw.Image):
    """Display each frame at 1x, and at the device pixel ratio after the last update."""

    def __init__(self, width: str) -> None:
        super().__init__(format="jpeg", layout={"width": width, "max_width": "100%"})
        self._canvas: Canvas | None = None
        self.frame = b""  # the latest JPEG at 1x
        self._pixel_ratio = 1.0
        self._high_resolution_timer = Debouncer(
            _HIGH_RESOLUTION_DELAY_SECONDS, lambda: self._send_frame(self._pixel_ratio)
        )

    def show_canvas(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._send_frame(1)
        self.frame = bytes(self.value)
        if self._pixel_ratio > 1:
            self._high_resolution_timer.schedule()

    def set_pixel_ratio(self, pixel_ratio: float) -> None:
        self._pixel_ratio = pixel_ratio
        self._high_resolution_timer.schedule()

    def _send_frame(self, pixel_ratio: float) -> None:
        if self._canvas is not None:
            self.value = self._canvas.encode("jpeg", pixel_ratio, quality=85, subsampling=0)
