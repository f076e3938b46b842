"""Export of masks, bounding boxes and shots as video files."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from sparsekit._io.atomic import write_atomically
from sparsekit._io.video.audio import AudioReader
from sparsekit._io.video.decoding import Frame, open_video
from sparsekit._io.video.frames import FrameSource, open_frame_source
from sparsekit._io.video.reading import PathLike, get_video_path
from sparsekit._io.video.writing import (
    assign_durations,
    convert_to_uint8,
    encode_video,
    get_output_properties,
    validate_video_path,
)
from sparsekit.video._background.model import BackgroundModel
from sparsekit.video._results.objects import BOX_COLUMNS, clone_model, select_columns

_FRAME_HEIGHT_PER_LINE_WIDTH = 512  # outlines and labels grow with the height of the frame


def write_masks(
    source: FrameSource,
    path: PathLike,
    *,
    model: BackgroundModel | None = None,
    frame_rate: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Write each frame's foreground mask to a video, white on black.

    Parameters
    ----------
    source : path or iterable of arrays
        Video from a fixed camera.
    path : str or Path
        A ``.mkv`` file is lossless. ``.mp4`` and ``.mov`` are lossy H.264, which any player
        decodes, and an odd height or width is padded by one pixel.
    model : BackgroundModel, optional
        Its parameters are used; it is not modified.
    frame_rate : float, optional
        Frames per second. By default, the source's timestamps are kept; 25 if it has none.
    overwrite : bool
        Whether to replace an existing file instead of raising ``FileExistsError``.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_masks(np.ones((5, 16, 16)), f"{directory}/masks.mkv").name
    'masks.mkv'
    """
    output_path = validate_video_path(path, overwrite=overwrite)
    model = clone_model(model)
    frames = open_frame_source(source, frame_rate, progress, non_negative=True)
    properties = get_output_properties(source, frame_rate)
    masks = (frame._replace(pixels=model.apply(frame.pixels) * np.uint8(255)) for frame in frames)
    with write_atomically(output_path, overwrite=overwrite) as file:
        encode_video(file, output_path.suffix, assign_durations(masks), properties)
    return output_path


def write_boxes(
    source: FrameSource,
    boxes: pd.DataFrame,
    path: PathLike,
    *,
    frame_rate: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> Path:
    """Write a video, without audio, with each object's bounding box and identifier drawn on it.

    Parameters
    ----------
    source : path or iterable of arrays
        The video in which the boxes were detected.
    boxes : pandas.DataFrame
        The result of ``track_objects``, or a subset of its rows.
    path : str or Path
        It ends in ``.mp4``, ``.mov`` or ``.mkv``. An odd height or width is padded by one pixel.
    frame_rate : float, optional
        Frames per second. By default, the source's timestamps are kept; 25 if it has none.
    overwrite : bool
        Whether to replace an existing file instead of raising ``FileExistsError``.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    Path
        The file that was written.

    Examples
    --------
    >>> import tempfile
    >>> from sparsekit import datasets, video
    >>> frames, _ = datasets.make_crossing(1, random_state=0)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_boxes(frames, video.track_objects(frames), f"{directory}/boxes.mp4").name
    'boxes.mp4'
    """
    output_path = validate_video_path(path, overwrite=overwrite)
    table = select_columns(boxes, "boxes", ["frame", "object", *BOX_COLUMNS]).sort_values("frame")
    frames = open_frame_source(source, frame_rate, progress)
    properties = get_output_properties(source, frame_rate)
    annotated = _draw_boxes(convert_to_uint8(frames, properties), table)
    with write_atomically(output_path, overwrite=overwrite) as file:
        encode_video(file, output_path.suffix, assign_durations(annotated), properties)
    return output_path


def _draw_boxes(frames: Iterator[Frame], table: pd.DataFrame) -> Iterator[Frame]:
    frame_indices = table["frame"].to_numpy()
    rows = table[["object", *BOX_COLUMNS]].to_numpy()
    for index, frame in enumerate(frames):
        image = Image.fromarray(frame.pixels)
        draw = ImageDraw.Draw(image)
        line_width = 1 + image.height // _FRAME_HEIGHT_PER_LINE_WIDTH
        start, stop = frame_indices.searchsorted([index, index + 1])
        for label, left, top, right, bottom in rows[start:stop]:
            draw.rectangle((left, top, right - 1, bottom - 1), outline="yellow", width=line_width)
            draw.text((left + 2 * line_width, top), str(label), "yellow", font_size=10 * line_width)
        yield frame._replace(pixels=np.array(image))


def write_shots(
    source: FrameSource,
    shots: pd.DataFrame,
    folder: PathLike,
    *,
    frame_rate: float | None = None,
    overwrite: bool = False,
    progress: bool = False,
) -> list[Path]:
    """Write each shot as a separate clip, cut at the exact frame, with its audio.

    If any shot cannot be encoded, no clip is written. An odd height or width is padded by one
    pixel.

    Parameters
    ----------
    source : path or iterable of arrays
        The video. A file's first audio stream is kept, in stereo.
    shots : pandas.DataFrame
        The result of ``shot_table``, or a subset of its rows. Shot 7 becomes ``shot-0007.mp4``.
    folder : str or Path
        The output directory, which is created if it does not exist.
    frame_rate : float, optional
        Frames per second for a source without timestamps; 25 by default.
    overwrite : bool
        Whether to replace existing clips instead of raising ``FileExistsError``.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    list of Path
        The clips, in temporal order.

    Raises
    ------
    ValueError
        If shots overlap, or one extends past the last frame of ``source``.

    Examples
    --------
    >>> import tempfile
    >>> from sparsekit import datasets, video
    >>> frames, _ = datasets.make_edit(2, effects=["cut"], random_state=0)
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [clip.name for clip in write_shots(frames, video.shot_table(frames), directory)]
    ['shot-0000.mp4', 'shot-0001.mp4']
    """
    spans = _validate_shots(shots)
    paths = [
        validate_video_path(Path(folder, f"shot-{label:0>4}.mp4"), overwrite=overwrite)
        for label in spans.index
    ]
    video_path = get_video_path(source)
    if video_path and frame_rate is not None:
        raise ValueError(
            "frame_rate must be None when source is a video file, which has timestamps; "
            f"got frame_rate={frame_rate}"
        )
    frames = open_frame_source(source, frame_rate, progress)
    properties = get_output_properties(source, frame_rate)
    indexed_frames = enumerate(assign_durations(convert_to_uint8(frames, properties)))
    with ExitStack() as stack:  # the clips replace their destinations when this block succeeds
        audio = None
        if video_path:
            container, stream = stack.enter_context(open_video(video_path))
            audio = AudioReader(container, stream) if container.streams.audio else None
        for path, (first, last) in zip(paths, spans.to_numpy(np.int64).tolist(), strict=True):
            with stack.enter_context(write_atomically(path, overwrite=overwrite)) as file:
                shot = _select_frames(indexed_frames, first, last)
                encode_video(file, path.suffix, shot, properties, audio)
    return paths


def _validate_shots(shots: pd.DataFrame) -> pd.DataFrame:
    spans = select_columns(shots, "shots", ["first_frame", "last_frame"]).sort_values("first_frame")
    if not spans.index.is_unique:
        duplicate = spans.index[spans.index.duplicated()][0]
        raise ValueError(f"shots must have a unique index; got {duplicate} more than once")
    previous_last = -1
    for first, last in spans.to_numpy(np.int64).tolist():
        if not previous_last < first <= last:
            raise ValueError(
                "shots must not overlap, be empty or start before frame 0; "
                f"got first_frame={first}, last_frame={last}"
            )
        previous_last = last
    return spans


def _select_frames[Item](
    indexed_frames: Iterator[tuple[int, Item]], first: int, last: int
) -> Iterator[Item]:
    """Advance ``indexed_frames`` to index ``last``, yielding the frames from index ``first``."""
    index = None
    for index, frame in indexed_frames:
        if index >= first:
            yield frame
        if index == last:
            return
    final_frame = "the previous shot" if index is None else f"frame {index}"
    raise ValueError(f"shots has last_frame={last}, but source ends with {final_frame}")
