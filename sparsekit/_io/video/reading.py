"""Frames from a video file, a TIFF stack, or a directory of numbered images."""

import itertools
import os
import re
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sparsekit._io.images.reading import iterate_tiff_frames, read_image
from sparsekit._io.video.decoding import Frame, FrameSize, fit_shape, read_video_frames
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, split_image

type PathLike = str | os.PathLike[str]

_IMAGE_SUFFIX = re.compile(r"\.(bmp|gif|jpe?g|p[gp]m|png|tiff?|webp)", re.IGNORECASE)
_MAX_SIDE_LENGTH = 16384
_ALL_FRAMES = slice(0, None, 1)


def read_frames(
    path: PathLike,
    *,
    size: FrameSize = None,
    start: int = 0,
    stop: int | None = None,
    step: int = 1,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Iterator[NDArray[Any]]:
    """Read a video one frame at a time, applying its rotation and mirroring.

    Parameters
    ----------
    path : str or Path
        A local video file, a multi-page TIFF, or a directory of images. Images are sorted by the
        numbers in their names: ``2.png`` before ``10.png``, and ``0.15.png`` before ``0.2.png``.
        URLs and the files that a playlist refers to are never opened.
    size : int or (height, width), optional
        A pair gives frames of exactly that shape. An integer is the maximum length of the longer
        side: larger frames are downscaled in proportion, and smaller ones are unchanged.
    start, stop, step : int
        The frames to return, as in ``frames[start:stop:step]``.
    max_memory : float
        The limit in bytes for one image or TIFF page, checked before decoding it.

    Returns
    -------
    iterator of (H, W, 3) RGB arrays
        They are uint8, except that 16-bit or float images and 16-bit video keep their values.

    Raises
    ------
    FileNotFoundError, ValueError
        With the file's name. A missing, empty or non-video file and a truncated TIFF raise at the
        call. A truncated or corrupt video raises when decoding reaches the error, so ``stop`` can
        recover the frames before it.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> frames = list(read_frames(datasets.clip_path("square"), size=64, stop=10, step=2))
    >>> len(frames), frames[0].shape
    (5, (48, 64, 3))
    """
    start = as_count(start, "start", 0)
    stop = None if stop is None else as_count(stop, "stop", start + 1)
    frame_slice = slice(start, stop, as_count(step, "step"))
    frames = read_timed_frames(path, _validate_size(size), frame_slice, max_memory)
    return (frame.pixels for frame in frames)


def read_timed_frames(
    path: PathLike,
    size: FrameSize = None,
    frame_slice: slice = _ALL_FRAMES,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Iterator[Frame]:
    """Read frames as ``read_frames`` does, with their timestamps if ``path`` is a video file."""
    if not isinstance(path, str | os.PathLike) or not os.fspath(path):
        raise ValueError(f"path must name a video file or a directory of images; got {path!r:.60}")
    local_path = Path(path).expanduser()
    if not (local_path.is_dir() or local_path.is_file()):
        raise FileNotFoundError(f"{path} is not a local file or directory")
    if get_video_path(local_path):
        frames = read_video_frames(local_path, size, frame_slice)
    else:
        frames = _read_image_frames(local_path, size, frame_slice, max_memory)
    # Decode eagerly, so that an invalid file raises here and not in the caller's loop.
    first_frame = next(frames, None)
    if first_frame is None:
        condition = f" from start={frame_slice.start} on" if frame_slice.start else ""
        raise ValueError(f"{path} has no frames{condition}")
    return itertools.chain([first_frame], frames)


def get_video_path(source: object) -> Path | None:
    """Return the path if ``source`` names a video file, and None for any other frame source."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    return path if path.is_file() and path.suffix.lower() not in (".tif", ".tiff") else None


def _validate_size(size: FrameSize) -> FrameSize:
    if not isinstance(size, tuple | list):
        return None if size is None else as_count(size, "size")
    if len(size) != 2:
        raise ValueError(f"size must be an integer or (height, width); got {size!r}")
    height, width = (as_count(length, "size", high=_MAX_SIDE_LENGTH) for length in size)
    return height, width


def _read_image_frames(
    path: Path, size: FrameSize, frame_slice: slice, max_memory: float
) -> Iterator[Frame]:
    """Yield the images of a directory, or the pages of a TIFF."""
    if path.is_dir():
        files = _list_images_naturally(path)[frame_slice]
        images = ((file, read_image(file, max_memory=max_memory)) for file in files)
    else:
        images = ((path, page) for page in iterate_tiff_frames(path, frame_slice, max_memory))
    first_shape = None
    for file, image in images:
        colour, _ = split_image(image, str(file))
        shape = (colour.shape[0], colour.shape[1])
        first_shape = first_shape or shape
        if shape != first_shape:
            raise ValueError(f"{file} has shape {shape}, but earlier frames have {first_shape}")
        colour = _resize_image(colour, fit_shape(shape, size))
        yield Frame(expand_to_rgb(colour))


def expand_to_rgb(colour: NDArray[Any]) -> NDArray[Any]:
    """Return a contiguous (H, W, 3) copy of (H, W, 1) or (H, W, 3) pixels."""
    return colour.copy() if colour.shape[2] == 3 else np.dstack([colour] * 3)


def _list_images_naturally(directory: Path) -> list[Path]:
    """Sort in natural order, parsing numbers as decimals unless keys collide (1.1 and 1.10)."""
    files = [file for file in directory.glob("[!.]*") if _IMAGE_SUFFIX.fullmatch(file.suffix)]
    for number_pattern in (r"(\d+(?:\.\d+)?)", r"(\d+)"):
        keys = [_make_sort_key(file.stem, number_pattern) for file in files]
        if len(set(keys)) == len(keys):
            break
    return [file for _, file in sorted(zip(keys, files, strict=True))]


def _make_sort_key(name: str, number_pattern: str) -> tuple[str | Fraction, ...]:
    tokens = re.split(number_pattern, name.lower())
    return tuple(Fraction(token) if index % 2 else token for index, token in enumerate(tokens))


def _resize_image(pixels: NDArray[Any], shape: tuple[int, int]) -> NDArray[Any]:
    if pixels.shape[:2] == shape:
        return pixels
    channels = map(Image.fromarray, np.moveaxis(pixels, 2, 0).astype(np.float32))
    resized = np.dstack(
        [np.asarray(channel.resize(shape[::-1], Image.Resampling.BOX)) for channel in channels]
    )
    return (resized if pixels.dtype.kind == "f" else resized.round()).astype(pixels.dtype)
