"""An image artist that is fast enough to redraw on every slider event."""

from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from numpy.typing import ArrayLike, NDArray
from PIL import Image


class ImageArtist(Artist):
    """Fill an axes with a grayscale or RGB image, several times faster than ``imshow``.

    By default the axis is hidden and data coordinates are pixel indices. With ``extent``
    (left, right, bottom, top) the ticks stay visible and the image is stretched, as in a heat map.
    """

    def __init__(
        self,
        axes: Axes,
        shape: tuple[int, ...],
        *,
        vmin: float = 0.0,
        vmax: float = 1.0,
        cmap: Any = "gray",
        extent: tuple[float, float, float, float] | None = None,
    ) -> None:
        super().__init__()
        self.vmin, self.vmax = vmin, vmax
        self.image: NDArray[Any] = np.full(shape, vmin)
        self._lookup_table = mpl.colormaps.get_cmap(cmap)(np.linspace(0, 1, 256), bytes=True)
        self._bbox = axes.bbox
        self._preserves_aspect = extent is None
        if extent is None:
            extent = (-0.5, shape[1] - 0.5, shape[0] - 0.5, -0.5)
            axes.set_aspect("equal")
            axes.set_axis_off()
        axes.set(xlim=extent[:2], ylim=extent[2:])
        axes.add_artist(self)

    def set_data(self, image: ArrayLike) -> None:
        """Replace the image. Row 0 is at the top; NaN in a grayscale image is transparent."""
        self.image = np.asarray(image)

    def draw(self, renderer: RendererBase) -> None:
        if not self.get_visible():
            return
        scaled = (self.image.astype(np.float32) - self.vmin) * (255 / (self.vmax - self.vmin))
        levels = np.clip(np.nan_to_num(scaled) + 0.5, 0, 255).astype(np.uint8)
        if levels.ndim == 2:
            levels = self._lookup_table.take(levels, axis=0)
            levels[np.isnan(scaled), 3] = 0
        bbox = self._bbox
        if self._preserves_aspect:
            bbox = bbox.shrunk_to_aspect(len(levels) / levels.shape[1]).anchored("C", bbox)
        left, bottom, right, top = np.round(bbox.extents).astype(int)
        size = (max(right - left, 1), max(top - bottom, 1))
        # A box filter averages when downsampling and replicates pixels when upsampling.
        pixels = Image.fromarray(levels[::-1]).resize(size, Image.Resampling.BOX).convert("RGBA")
        renderer.draw_image(renderer.new_gc(), left, bottom, np.array(pixels))
