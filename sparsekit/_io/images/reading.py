"""Image reading: TIFF through tifffile, 16-bit PNG through libpng, the rest through Pillow."""

import math
import os
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError
from PIL.ExifTags import IFD, Base

from sparsekit._io.images.colour import convert_cmyk_to_rgb, get_profile_space
from sparsekit._io.images.metadata import ImageMetadata, register_metadata
from sparsekit._io.images.tiff import TiffStack
from sparsekit._io.orientation import parse_exif_orientation
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, require_memory

_PNG_SIGNATURE_SIZE = 8
_PNG_BIT_DEPTH_OFFSET = 24
_PNG_METADATA_CHUNKS = {b"cICP", b"sRGB", b"gAMA", b"cHRM", b"eXIf"}
_EXIF_UNCALIBRATED = 0xFFFF
_EXIF_UNITS_PER_INCH = {2: 1, 3: 2.54}
_PILLOW_BYTES_PER_PIXEL = 12  # a decoded frame, its converted copy and the exported bytes


def read_image(
    path: str | Path, *, series: int | None = None, max_memory: float = DEFAULT_MAX_MEMORY
) -> NDArray[Any]:
    """Read an image file with all its pages, at its full bit depth.

    The orientation tag is applied. Palette, CMYK, YCbCr and Lab images become RGB, 0 is black, and
    alpha is not premultiplied. Pass the returned array, or a slice of it, as ``like`` to
    ``write_image`` to keep the file's colour profile and calibration.

    Parameters
    ----------
    path : str or Path
        A PNG, JPEG, TIFF, WebP, GIF or BMP file.
    series : int, optional
        The index of the series to read from a TIFF that holds several. By default, thumbnails are
        skipped, series of equal shape are stacked, and otherwise the largest is read with a
        warning.
    max_memory : float
        The limit in bytes, checked before decoding.

    Returns
    -------
    array (H, W), (H, W, 3) or (H, W, 4)
        Grey, RGB or RGBA, in the file's dtype. Several pages lie along a first axis, and a
        hyperstack keeps its own axis order, such as (Z, C, H, W).

    Raises
    ------
    ValueError
        If the file is not an image, is truncated or corrupt, or exceeds ``max_memory``.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> read_image(datasets.get_image_path("coffee.png")).shape
    (400, 600, 3)
    """
    with Path(path).expanduser().open("rb") as file, _report_errors(path):
        if _has_tiff_signature(file):
            with tifffile.TiffFile(file) as tiff:
                pixels, metadata = TiffStack(tiff, series, max_memory).read_array()
        else:
            as_count(series or 0, "series", 0, 0)
            pixels, metadata = _read_with_pillow(file, max_memory)
    register_metadata(pixels, metadata)
    return pixels


def iterate_tiff_frames(
    path: Path, frame_slice: slice, max_memory: float
) -> Iterator[NDArray[Any]]:
    """Yield the frames of a TIFF stack that are in ``frame_slice``, one page at a time."""
    with _report_errors(path), tifffile.TiffFile(path) as tiff:
        stack = TiffStack(tiff, None, max_memory)
        if sum(length > 1 for length in stack.stack_shape) > 1:
            raise ValueError(
                f"a sequence of frames has one stack axis, but this has shape {stack.stack_shape}; "
                "use datasets.read_image and select a channel or a slice"
            )
        yield from stack.iterate_frames(frame_slice)


def _has_tiff_signature(file: Any) -> bool:
    return file.peek(2)[:2] in (b"II", b"MM")


@contextmanager
def _report_errors(path: str | Path) -> Iterator[None]:
    """Convert each decoder's own exceptions to a ``ValueError`` that names ``path``."""
    try:
        yield
    except UnidentifiedImageError as error:
        raise ValueError(f"{path} is not a PNG, JPEG, TIFF, WebP, GIF or BMP image") from error
    except MemoryError, Warning:
        raise
    except Exception as error:
        raise ValueError(f"{path} cannot be read: {error}") from error


def _read_with_pillow(file: BinaryIO, max_memory: float) -> tuple[NDArray[Any], ImageMetadata]:
    header = file.read(_PNG_BIT_DEPTH_OFFSET + 1)
    chunks = _read_png_chunks(file) if header.startswith(b"\x89PNG") else {}
    image = Image.open(file)
    is_16_bit_png = image.format == "PNG" and header[_PNG_BIT_DEPTH_OFFSET] == 16
    # The secondary frames of an MPO file are previews and depth maps.
    frame_count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
    mode = _choose_mode(image)
    sample_size = 2 if is_16_bit_png else 4 if mode in ("I", "F") else 1
    pixel_size = frame_count * Image.getmodebands(mode) * sample_size
    pixel_size += pixel_size if is_16_bit_png or mode == "L" else _PILLOW_BYTES_PER_PIXEL
    require_memory(pixel_size * math.prod(image.size), max_memory, "crop or downscale the image")

    if b"eXIf" in chunks:
        image.info["exif"] = chunks.pop(b"eXIf")
    exif = Image.Image.getexif(image)  # the PNG override would decode the pixels to find the chunk
    orientation = parse_exif_orientation(exif.get(Base.Orientation))
    profile = image.info.get("icc_profile") or _get_exif_profile(exif)
    dpi = _get_dpi(image, exif)
    dpi = orientation.reorder_axes(*dpi) if dpi else None

    if is_16_bit_png:  # Pillow keeps only 8 bits of colour
        file.seek(0)
        decode = imagecodecs.png_decode if frame_count == 1 else imagecodecs.apng_decode
        pixels = np.reshape(decode(file.read()), (frame_count, image.height, image.width, -1))
        pixels = orientation.apply(pixels)
    elif frame_count == 1:
        ImageOps.exif_transpose(image, in_place=True)
        pixels = _convert_frame(image, mode, profile)[None]
    else:
        for index in range(frame_count):
            image.seek(index)
            frame = _convert_frame(ImageOps.exif_transpose(image), mode, profile)
            if index == 0:
                pixels = np.empty((frame_count, *frame.shape), frame.dtype)
            pixels[index] = frame
    unit_axes = tuple(axis for axis in (0, 3) if pixels.shape[axis] == 1)
    axes = "".join(code for axis, code in enumerate("TYXS") if axis not in unit_axes)
    pixels = np.ascontiguousarray(pixels.squeeze(unit_axes), pixels.dtype.newbyteorder("="))
    return pixels, ImageMetadata(profile, chunks, axes, dpi)


def _choose_mode(image: Image.Image) -> str:
    if image.mode.startswith(("I", "F")):
        return image.mode
    if image.has_transparency_data:
        return "RGBA"
    return "L" if image.mode in ("1", "L") else "RGB"


def _convert_frame(frame: Image.Image, mode: str, profile: bytes | None) -> NDArray[Any]:
    if frame.mode == "CMYK" and get_profile_space(profile) == "cmyk":
        return convert_cmyk_to_rgb(np.asarray(frame), profile)
    return np.atleast_3d(np.array(frame if frame.mode == mode else frame.convert(mode)))


def _read_png_chunks(file: BinaryIO) -> dict[bytes, bytes]:
    """Return the colour space and EXIF chunks; the latter may follow the pixel data."""
    file.seek(_PNG_SIGNATURE_SIZE)
    chunks = {}
    name = b""
    while name != b"IEND" and len(header := file.read(8)) == 8:
        length, name = struct.unpack(">I4s", header)
        if name in _PNG_METADATA_CHUNKS:
            chunks[name] = file.read(length)
            length = 0
        file.seek(length + 4, os.SEEK_CUR)  # skip any unread data and the CRC
    return chunks


def _get_exif_profile(exif: Image.Exif) -> bytes | None:
    """Return Adobe RGB if EXIF declares it, as cameras do instead of embedding the profile."""
    tags = exif.get_ifd(IFD.Exif)
    if tags.get(Base.ColorSpace) != _EXIF_UNCALIBRATED or IFD.Interop not in tags:
        return None
    is_adobe_rgb = exif.get_ifd(IFD.Interop).get(Base.InteropIndex) == "R03"
    return bytes(imagecodecs.cms_profile("adobergb")) if is_adobe_rgb else None


def _get_dpi(image: Image.Image, exif: Image.Exif) -> tuple[float, float] | None:
    dpi = image.info.get("dpi")
    # Without a JFIF density, Pillow reports EXIF's horizontal resolution, or 72, for both axes.
    if not dpi or (image.format in ("JPEG", "MPO") and not image.info.get("jfif_unit")):
        factor = _EXIF_UNITS_PER_INCH.get(exif.get(Base.ResolutionUnit, 2), 0)
        values = (exif.get(Base.XResolution), exif.get(Base.YResolution))
        dpi = [factor * value if isinstance(value, Real) else 0 for value in values]
    x, y = map(float, dpi)
    return (x, y) if x > 0 and y > 0 else None
