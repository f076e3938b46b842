"""A persistent figure that is redrawn by blitting."""

import io
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from sparsekit_widgets.image_artist import ImageArtist
from sparsekit_widgets.plots import STYLE


class Canvas:
    """A figure split into a cached background and animated artists, drawn on every render."""

    def __init__(self, size: tuple[float, float], build_figure: Callable[[Canvas], None]) -> None:
        self._animated_artists: list[Artist] = []
        self._backgrounds: dict[float, Any] = {}  # keyed by device pixel ratio
        with mpl.rc_context(STYLE):
            self.figure = Figure(figsize=size)
            self._agg = FigureCanvasAgg(self.figure)
            build_figure(self)

    def add_artist[ArtistT: Artist](self, artist: ArtistT) -> ArtistT:
        """Register ``artist`` as animated. Artists are drawn in order of registration."""
        artist.set_animated(True)
        self._animated_artists.append(artist)
        return artist

    def add_line(self, axes: Axes, *style: str, **options: Any) -> Line2D:
        """Add an empty animated line; ``style`` and ``options`` are passed to ``Axes.plot``."""
        return self.add_artist(axes.plot([], [], *style, **options)[0])

    def add_image(
        self, axes: Axes, shape: tuple[int, ...], title: str, **options: Any
    ) -> ImageArtist:
        """Add a blank animated image with a static title."""
        axes.set_title(title)
        return self.add_artist(ImageArtist(axes, shape, **options))

    def update_axes(self, axes: Axes, **properties: Any) -> None:
        """Set static properties of ``axes``, invalidating the background only if one changes."""
        for name, value in properties.items():
            if not np.array_equal(getattr(axes, f"get_{name}")(), value):
                axes.set(**{name: value})
                self._backgrounds.clear()

    def render(self, pixel_ratio: float = 1) -> Image.Image:
        """Render the figure with ``pixel_ratio`` device pixels per CSS pixel."""
        self.figure.set_dpi(pixel_ratio * STYLE["figure.dpi"])
        if pixel_ratio not in self._backgrounds:
            with mpl.rc_context(STYLE):
                self._agg.draw()
            self.figure.set_layout_engine("none")  # freeze the axes positions after the first draw
            self._backgrounds[pixel_ratio] = self._agg.copy_from_bbox(self.figure.bbox)
        self._agg.renderer = self._agg.get_renderer()  # its buffer size depends on the dpi
        self._agg.restore_region(self._backgrounds[pixel_ratio])
        for artist in self._animated_artists:
            self.figure.draw_artist(artist)
        return Image.fromarray(np.asarray(self._agg.buffer_rgba())).convert("RGB")

    def encode(self, image_format: str, pixel_ratio: float = 1, **options: int) -> bytes:
        """Render the figure and encode it in ``image_format``."""
        buffer = io.BytesIO()
        self.render(pixel_ratio).save(buffer, image_format, **options)
        return buffer.getvalue()
