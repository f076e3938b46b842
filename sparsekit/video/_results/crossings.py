"""Crossings of a counting line by tracked objects."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_floats
from sparsekit.video._results.objects import BOX_COLUMNS, select_columns

_HYSTERESIS = 0.25  # of the box's extent across the line


def count_crossings(boxes: pd.DataFrame, line: ArrayLike) -> pd.DataFrame:
    """List each crossing of a line segment by the centre of a box, so that ``len`` is the count.

    A track changes side once its centre is a quarter of its box beyond the line, or when it ends
    there. This hysteresis counts an object that stops on the line once.

    Parameters
    ----------
    boxes : pandas.DataFrame
        From ``track_objects``.
    line : array (2, 2)
        The end points ``[(x0, y0), (x1, y1)]`` in pixels, with x to the right and y down.

    Returns
    -------
    pandas.DataFrame
        One row per crossing, in time order: the ``object``, the first ``frame`` on the new side
        and its ``time``, the ``direction``, and the intersection ``x``, ``y``. ``direction`` is 1
        if the object passes with the first end point on its left, and otherwise -1: for a line
        from top to bottom, 1 is to the right; for one from left to right, 1 is up.

    Examples
    --------
    >>> boxes = pd.DataFrame({"object": 0, "frame": range(4), "left": [0, 20, 40, 60], "top": 10})
    >>> boxes = boxes.assign(time=boxes["frame"] / 10, right=boxes["left"] + 10, bottom=20)
    >>> count_crossings(boxes, [(30, 0), (30, 50)])
       object  frame  time  direction     x     y
    0       0      2   0.2          1  30.0  15.0
    """
    boxes = select_columns(boxes, "boxes", ["object", "frame", "time", *BOX_COLUMNS])
    end_points = as_floats(line, "line")
    if end_points.shape != (2, 2) or (end_points[0] == end_points[1]).all():
        raise ValueError(f"line must be two distinct points [(x0, y0), (x1, y1)]; got {line!r}")
    boxes = boxes.sort_values("frame", kind="stable")
    corners = boxes[BOX_COLUMNS].to_numpy(np.float64)
    if not np.isfinite(corners).all():
        raise ValueError(f"boxes must have finite values in {BOX_COLUMNS}; got NaN or infinity")
    crossings = [
        (row_indices[index], direction, *point)
        for row_indices in boxes.groupby("object").indices.values()
        for index, direction, point in _find_crossings(corners[row_indices], end_points)
    ]
    crossing_rows, directions, x, y = np.reshape(sorted(crossings), (-1, 4)).T
    table = boxes.iloc[crossing_rows.astype(np.int64)][["object", "frame", "time"]]
    return table.assign(direction=directions.astype(np.int64), x=x, y=y).reset_index(drop=True)


def _find_crossings(corners: Floats, end_points: Floats) -> Iterator[tuple[int, int, Floats]]:
    """Yield the row index, direction and intersection of each crossing of one track."""
    tangent = end_points[1] - end_points[0]
    normal = np.array([tangent[1], -tangent[0]])
    centres = (corners[:, :2] + corners[:, 2:]) / 2
    distances = (centres - end_points[0]) @ normal
    margins = _HYSTERESIS * (corners[:, 2:] - corners[:, :2]) @ np.abs(normal)
    margins[[0, -1]] = 0
    for start, stop in pairwise(np.flatnonzero(np.abs(distances) > margins)):
        direction = int(np.sign(distances[stop]))
        if direction * distances[start] > 0:
            continue
        index_before = int(start + np.flatnonzero(direction * distances[start:stop] <= 0)[-1])
        fraction = distances[index_before] / (distances[index_before] - distances[index_before + 1])
        point = centres[index_before] + fraction * (
            centres[index_before + 1] - centres[index_before]
        )
        if 0 <= (point - end_points[0]) @ tangent <= tangent @ tangent:
            yield index_before + 1, direction, point
