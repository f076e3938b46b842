"""The palette, the style and the plots that lessons and widgets share."""

from collections.abc import Mapping
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from numpy.typing import ArrayLike

# Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW, BLACK = "#CC79A7", "#56B4E9", "#F0E442", "#000000"
GREY = "#8C8C8C"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK)
LABEL_COLOURS = ListedColormap(PALETTE, "labels")

STYLE: dict[Any, Any] = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 100,
    "figure.figsize": (7.0, 3.2),
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "lines.linewidth": 1.8,
}


def use_style() -> None:
    """Apply the course's style to all subsequent figures."""
    # Loading the notebook's backend resets some of the style, so load it first.
    mpl.get_backend()
    mpl.rcParams.update(STYLE)


def show_images(
    images: Mapping[str, ArrayLike],
    *,
    vmin: float = 0.0,
    vmax: float = 1.0,
    cmap: Any = "gray",
    columns: int | None = None,
    width: float = 9.0,
) -> None:
    """Show a grid of titled grayscale or RGB images, on the scale ``vmin`` to ``vmax``."""
    import matplotlib.pyplot as plt  # the widgets, which share this module, never need pyplot

    columns = columns or len(images)
    row_count = -(-len(images) // columns)
    aspect_ratio = max(np.shape(image)[0] / np.shape(image)[1] for image in images.values())
    height = row_count * (min(width / columns * aspect_ratio, 4.0) + 0.4)
    _, axes_grid = plt.subplots(row_count, columns, figsize=(width, height), squeeze=False)
    for axes in axes_grid.flat:
        axes.set_axis_off()
    for axes, (title, image) in zip(axes_grid.flat, images.items(), strict=False):
        scaled = np.clip((np.asarray(image, dtype=float) - vmin) / (vmax - vmin), 0, 1)
        axes.imshow(scaled, cmap=cmap, vmin=0, vmax=1)
        axes.set_title(title)
    plt.show()


def legend_below(axes: Axes, columns: int = 3) -> None:
    """Position the legend below ``axes``, where animated artists cannot overlap it."""
    anchor_transform = mpl.transforms.offset_copy(
        axes.transAxes, axes.get_figure(root=True), y=-32, units="points"
    )
    axes.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=anchor_transform,
        ncols=columns,
        columnspacing=1.2,
    )
