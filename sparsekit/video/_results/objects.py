"""Multi-object tracking of the connected components of foreground masks."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import clone

from sparsekit._io.video.frames import FrameSource, iterate_frames
from sparsekit.video._background.model import BackgroundModel, sample_background
from sparsekit.video._results.detections import extract_detections
from sparsekit.video._results.tracks import (
    Track,
    Trajectory,
    associate_detections,
    merge_fragment_tracks,
)

BOX_COLUMNS = ["left", "top", "right", "bottom"]


def track_objects(
    source: FrameSource,
    *,
    model: BackgroundModel | None = None,
    frame_rate: float | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Track the moving objects in video from a fixed camera, and return their bounding boxes.

    Connected components of the foreground mask are assigned to constant-velocity tracks by IoU and
    colour (Hungarian algorithm). Tracks that share a component are extrapolated, and a stopped
    object is re-identified when it moves. Adjacent fragments that move together are merged. Ghosts,
    displaced static edges, components under 1/2048 of the frame, short tracks, and tracks that move
    less than their own width are discarded.

    Parameters
    ----------
    source : path or iterable of arrays
        A path for ``read_frames``, or frames.
    model : BackgroundModel, optional
        A clone of it computes the masks.
    frame_rate : float, optional
        Frames per second, for the times. The default uses the file's timestamps.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each ``object``, numbered from 0, in each ``frame`` that shows it: the ``time``
        (NaN without timestamps), the box ``frame[top:bottom, left:right]``, and the track's
        ``confidence``. That is a score from 0 to 1, not a calibrated probability, which grows with
        the number of detections, the displacement and the difference from static edges.

    See Also
    --------
    object_table : One row for each object, for counting.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> frames, _ = datasets.make_crossing(3, random_state=0)
    >>> boxes = track_objects(frames)
    >>> boxes["object"].nunique(), list(boxes)
    (3, ['object', 'frame', 'time', 'left', 'top', 'right', 'bottom', 'confidence'])
    """
    model = clone_model(model)
    frames = iterate_frames(source, frame_rate, progress, non_negative=True)
    tracks: list[Track] = []
    finished: list[Trajectory] = []
    for frame_index, (pixels, seconds) in enumerate(frames):
        mask = model.apply(pixels)
        detections = extract_detections(mask, pixels, partial(sample_background, model))
        tracks += associate_detections(tracks, detections)
        for track in tracks.copy():
            if not track.n_missed:
                track.rows.append((frame_index, np.nan if seconds is None else seconds, *track.box))
            elif track.is_expired(mask.shape):
                tracks.remove(track)
                if track.is_confirmed:
                    finished.append(track.finish_trajectory())
    finished += [track.finish_trajectory() for track in tracks if track.is_confirmed]
    finished = merge_fragment_tracks(finished)
    rows = [track.rows for track in finished]
    columns = ["frame", "time", *BOX_COLUMNS]
    table = pd.DataFrame(np.vstack([np.empty((0, len(columns))), *rows]), columns=columns)
    table[BOX_COLUMNS] = table[BOX_COLUMNS].round().clip(0, list(mask.shape[::-1] * 2), axis=1)
    table.insert(0, "object", np.arange(len(rows)).repeat(list(map(len, rows))))
    table["confidence"] = np.array([track.confidence for track in finished])[table["object"]]
    return table.astype(dict.fromkeys(["frame", *BOX_COLUMNS], np.int64))


def object_table(boxes: pd.DataFrame) -> pd.DataFrame:
    """Summarize each track in one row, so that ``len`` gives the object count.

    Parameters
    ----------
    boxes : pandas.DataFrame
        From ``track_objects``.

    Returns
    -------
    pandas.DataFrame
        For each ``object``: its ``first_frame`` and ``last_frame``, ``start_time`` and
        ``end_time``; a ``key_frame`` in which it has its median size, and its box there; its
        displacement in pixels, ``dx`` to the right and ``dy`` down; and its ``confidence``, if
        ``boxes`` has that column.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> frames, _ = datasets.make_crossing(3, random_state=0)
    >>> len(object_table(track_objects(frames)))
    3
    """
    select_columns(boxes, "boxes", ["object", "frame", "time", *BOX_COLUMNS])
    boxes = boxes.sort_values("frame")
    left, top, right, bottom = (boxes[side] for side in BOX_COLUMNS)
    boxes = boxes.assign(dx=(left + right) / 2, dy=(top + bottom) / 2)
    boxes["area"] = (right - left) * (bottom - top)
    groups = boxes.groupby("object")
    boxes["area_deviation"] = (boxes["area"] - groups["area"].transform("median")).abs()
    by_deviation = boxes.sort_values("area_deviation", kind="stable")
    key_boxes = by_deviation.groupby("object")[["frame", *BOX_COLUMNS]].first()
    spans = groups[["frame", "time"]].agg(["min", "max"])
    spans.columns = ["first_frame", "last_frame", "start_time", "end_time"]
    displacements = groups[["dx", "dy"]].last() - groups[["dx", "dy"]].first()
    table = spans.join([key_boxes.rename(columns={"frame": "key_frame"}), displacements])
    return table.join(groups["confidence"].first()) if "confidence" in boxes else table


def clone_model(model: BackgroundModel | None) -> BackgroundModel:
    """Return an unfitted copy of ``model``, or a default model for None."""
    if not isinstance(model, BackgroundModel | None):
        raise ValueError(f"model must be a BackgroundModel or None; got {type(model).__name__}")
    return BackgroundModel() if model is None else clone(model)


def select_columns(table: pd.DataFrame, name: str, columns: list[str]) -> pd.DataFrame:
    """Return ``table[columns]``. ``name`` is the parameter name for the error message."""
    if not isinstance(table, pd.DataFrame) or not set(columns) <= set(table):
        received = list(table) if isinstance(table, pd.DataFrame) else type(table).__name__
        raise ValueError(f"{name} must be a DataFrame with the columns {columns}; got {received}")
    return table[columns]
