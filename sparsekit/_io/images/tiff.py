"""TIFF files: series selection, truncation checks, and decoding on demand with tifffile."""

import math
import struct
import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from sparsekit._io.images import colour
from sparsekit._io.images.metadata import ImageMetadata
from sparsekit._io.orientation import UPRIGHT, Orientation, parse_exif_orientation
from sparsekit._shared.validation import as_count, require_memory

_JPEG_COMPRESSIONS = (6, 7, 33007, 34892)  # tifffile converts YCbCr to RGB only for these
_MICROMETRES_PER_INCH = 25_400
_UNITS_PER_INCH = {
    RESUNIT.INCH: 1,
    RESUNIT.CENTIMETER: 2.54,
    RESUNIT.MILLIMETER: 25.4,
    RESUNIT.MICROMETER: _MICROMETRES_PER_INCH,
}
_OME_UNITS = {"micrometer": "µm", "millisecond": "ms", "second": "s", "minute": "min", "hour": "h"}
_IMAGEJ_LAYOUT_KEYS = {"ImageJ", "images", "channels", "slices", "frames", "hyperstack", "order"}
_UNDESCRIBED_KINDS = ("generic", "uniform")  # series that tifffile groups by page layout alone
_MAX_PADDING_BYTES = 16


class _Series:
    """Pages that share one set of tags, decoded to (frames, H, W, channels)."""

    def __init__(self, pages: TiffPageSeries) -> None:
        self.pages = pages
        self.keyframe = page = pages.keyframe
        self.orientation = _get_orientation(page)
        self.size = self.orientation.reorder_axes(page.imagelength, page.imagewidth)
        self.page_count = pages.size // page.size
        self.stack_shape, self.stack_axes = _get_stack_layout(pages)
        samples = np.zeros((1, 1, 1, page.samplesperpixel), pages.dtype)
        pixel = colour.convert_tiff_samples(samples, page)
        self.channel_count = pixel.shape[-1]
        self.dtype = pixel.dtype
        self.is_converted = not np.shares_memory(pixel, samples) or self.orientation != UPRIGHT

    @cached_property
    def page_nbytes(self) -> int:
        """Peak memory for decoding one page: its samples, and the converted copies."""
        pixel_count = self.keyframe.size // self.keyframe.samplesperpixel
        converted_nbytes = pixel_count * self.channel_count * self.dtype.itemsize
        is_copied = self.is_converted or self.keyframe.shaped[0] > 1
        return self.keyframe.nbytes + (2 * converted_nbytes if is_copied else 0)

    def read_all_pages(self) -> NDArray[Any]:
        """Decode every page, in one read if the data are contiguous."""
        if self.page_count == 1 and self.pages.transform is None:
            return self.read_page(0)
        if self.is_converted or self._needs_libtiff():
            shape = (self.page_count, self.keyframe.imagedepth, *self.size, self.channel_count)
            frames = np.empty(shape, self.dtype)
            for index in range(self.page_count):
                frames[index] = self.read_page(index)
            return frames
        return self._convert_samples(self.pages.asarray())

    def read_page(self, index: int) -> NDArray[Any]:
        """Decode one page, which holds several frames only if it is volumetric."""
        tiff = self.keyframe.parent
        if self._needs_libtiff():
            with Image.open(tiff.filehandle.path) as image:
                image.seek(self.keyframe.index + index)
                return np.array(image.convert("RGB"))[None]  # Pillow applies the orientation
        # Contiguous pages need no directory entry, and ImageJ may store one for only the first.
        if self.pages.dataoffset is not None and not self.pages.is_multifile:
            offset = self.pages.dataoffset + index * self.keyframe.nbytes
            typecode = tiff.byteorder + self.pages.dtype.char
            samples = tiff.filehandle.read_array(typecode, self.keyframe.size, offset)
        else:
            samples = tiff.asarray(index, series=self.pages)
        if self.pages.transform is not None:
            samples = self.pages.transform(samples)
        return self._convert_samples(samples)

    def _needs_libtiff(self) -> bool:
        is_jpeg = self.keyframe.compression in _JPEG_COMPRESSIONS
        return self.keyframe.photometric == PHOTOMETRIC.YCBCR and not is_jpeg

    def _convert_samples(self, samples: NDArray[Any]) -> NDArray[Any]:
        page = self.keyframe
        samples = np.moveaxis(samples.reshape(-1, *page.shaped), 1, -1)  # planes become samples
        samples = samples.reshape(-1, page.imagelength, page.imagewidth, page.samplesperpixel)
        return colour.convert_tiff_samples(self.orientation.apply(samples), page)


class TiffStack:
    """The main image of an open TIFF file, or the series with index ``series``."""

    def __init__(self, tiff: TiffFile, series: int | None, max_memory: float) -> None:
        _check_complete(tiff)
        self._tiff = tiff
        self._max_memory = max_memory
        self._parts = _select_series(tiff, series)
        self._first = first = self._parts[0]
        self.stack_shape = first.stack_shape
        self._stack_axes = first.stack_axes
        if len(self._parts) > 1:
            self.stack_shape = (len(self._parts), *first.stack_shape)
            self._stack_axes = "Q" + first.stack_axes
        if ignored_count := colour.count_ignored_samples(first.keyframe):
            warnings.warn(
                f"{tiff.filename} has {ignored_count} extra samples per pixel that are neither "
                "colour nor alpha, and they are not returned; tifffile.imread reads every sample",
                stacklevel=2,
            )

    def read_array(self) -> tuple[NDArray[Any], ImageMetadata]:
        """Decode the whole stack, and return it with its metadata."""
        first = self._first
        shape = (*self.stack_shape, *first.size, first.channel_count)
        byte_count = math.prod(shape) * first.dtype.itemsize
        if len(self._parts) > 1 or first.keyframe.shaped[0] > 1:
            byte_count += first.pages.nbytes
        if first.is_converted:
            byte_count += first.page_nbytes
        require_memory(byte_count, self._max_memory, "read a stack with video.read_frames")
        if len(self._parts) == 1:
            pixels = first.read_all_pages().reshape(shape)
        else:
            pixels = np.empty(shape, first.dtype)
            for index, part in enumerate(self._parts):
                pixels[index] = part.read_all_pages().reshape(shape[1:])
        axes = self._stack_axes + "YXS"
        if first.channel_count == 1:
            unit_axis_count = max(first.pages.ndim - len(first.stack_shape) - 2, 0)
            pixels = pixels.reshape(shape[:-1] + (1,) * unit_axis_count)
            axes = self._stack_axes + "YX" + "S" * unit_axis_count
        elif first.channel_count in (2, 4) and colour.is_multiband(first.keyframe):
            pixels = np.moveaxis(pixels, -1, -3)  # as the last axis, its last band would be alpha
            axes = self._stack_axes + "CYX"
        return np.ascontiguousarray(pixels), self._get_metadata(axes)

    def iterate_frames(self, frame_slice: slice) -> Iterator[NDArray[Any]]:
        """Yield the (H, W, channels) frames in ``frame_slice``, decoding only their pages."""
        require_memory(self._first.page_nbytes, self._max_memory, "split the pages into tiles")
        frames_per_part = math.prod(self._first.stack_shape)
        decoded_key = None
        for index in range(math.prod(self.stack_shape))[frame_slice]:
            part_index, frame_index = divmod(index, frames_per_part)
            part = self._parts[part_index]
            page_index, depth_index = divmod(frame_index, part.keyframe.imagedepth)
            if decoded_key != (part_index, page_index):
                decoded_key = (part_index, page_index)
                frames = part.read_page(page_index)
            yield frames[depth_index]

    def _get_metadata(self, axes: str) -> ImageMetadata:
        pages = self._first.pages
        page = self._first.keyframe
        reorder_axes = self._first.orientation.reorder_axes
        resolution = dpi = imagej = ome = None
        if "XResolution" in page.tags and min(page.resolution) > 0:
            x, y = reorder_axes(*page.resolution)
            if factor := _UNITS_PER_INCH.get(page.resolutionunit):  # type: ignore[call-overload]
                dpi = (x * factor, y * factor)
            resolution = (x, y) if dpi is None or pages.kind == "imagej" else None
        if pages.kind not in (*_UNDESCRIBED_KINDS, "shaped", None):
            ome = _get_ome_metadata(pages, reorder_axes("X", "Y"))
            if pages.mpp and min(pages.mpp) > 0:
                x, y = reorder_axes(*pages.mpp)
                dpi = (_MICROMETRES_PER_INCH / x, _MICROMETRES_PER_INCH / y)
        if pages.kind == "imagej":
            entries = (self._tiff.imagej_metadata or {}).items()
            imagej = {key: value for key, value in entries if key not in _IMAGEJ_LAYOUT_KEYS}
            axes = axes.replace("I", "Z") if axes.startswith("IY") else axes  # as ImageJ opens it
        return ImageMetadata(page.iccprofile, {}, axes, dpi, resolution, imagej, ome)


def _get_ome_metadata(pages: TiffPageSeries, plane_axes: tuple[str, str]) -> dict[str, Any]:
    """Express the calibration and channel names of any microscopy format as OME attributes."""
    attributes: dict[str, Any] = {}
    names = ("PhysicalSizeX", "PhysicalSizeY", "PhysicalSizeZ", "TimeIncrement")
    for axis, name in zip((*plane_axes, "Z", "T"), names, strict=True):
        unit = _OME_UNITS.get(pages.coord_units.get(axis, ""))
        if unit and pages.coord_scales.get(axis):
            attributes |= {name: abs(pages.coord_scales[axis]), f"{name}Unit": unit}
    if (
        "C" in pages.axes
        and (labels := pages.coords.get("C")) is not None
        and labels.dtype.kind == "U"
    ):
        attributes["Channel"] = {"Name": labels.tolist()}
    return attributes


def _get_stack_layout(pages: TiffPageSeries) -> tuple[tuple[int, ...], str]:
    """Return the shape and the axis codes of the dimensions that precede a frame's rows."""
    page = pages.keyframe
    axis_count = max(pages.ndim - page.ndim, 0)
    while (
        axis_count and pages.shape[-1] == 1 and pages.shape[axis_count:][: page.ndim] != page.shape
    ):
        axis_count -= 1  # the series has trailing axes of length 1, which its pages omit
    shape = pages.shape[:axis_count]
    axes = pages.axes[:axis_count]
    return ((*shape, page.imagedepth), axes + "Z") if page.imagedepth > 1 else (shape, axes)


def _select_series(tiff: TiffFile, series: int | None) -> list[_Series]:
    """Return equally shaped parts: those of ``series``, or the group with the most pixels."""
    if series is None:
        candidates = [pages for pages in tiff.series if not _is_auxiliary(pages.keyframe)]
    else:
        candidates = [tiff.series[as_count(series, "series", 0, len(tiff.series) - 1)]]
    groups: dict[tuple[Any, ...], list[_Series]] = {}
    for pages in _split_by_tags(candidates or tiff.series[:1]):
        part = _Series(pages)
        key = (part.stack_shape, part.size, part.channel_count, part.dtype)
        groups.setdefault(key, []).append(part)
    selected, *others = sorted(groups.values(), key=_count_pixels, reverse=True)
    if others:
        layouts = ", ".join(
            f"series={index} is {pages.shape} {pages.dtype}"
            for index, pages in enumerate(tiff.series)
        )
        message = f"{tiff.filename} holds images of different shapes or dtypes ({layouts})"
        if any(sorted(group[0].size) == sorted(selected[0].size) for group in others):
            raise ValueError(f"{message}; select one with read_image(path, series=...)")
        warnings.warn(f"{message}; reading the largest, since series is not given", stacklevel=2)
    return selected


def _get_orientation(page: TiffPage) -> Orientation:
    return parse_exif_orientation(page.tags.valueof(Base.Orientation))


def _is_auxiliary(page: TiffPage) -> bool:
    return page.is_reduced or page.is_mask


def _count_pixels(group: list[_Series]) -> int:
    return len(group) * math.prod((*group[0].stack_shape, *group[0].size))


def _split_by_tags(candidates: list[TiffPageSeries]) -> list[TiffPageSeries]:
    """Split series into single pages, in file order, if palettes or orientations may differ."""
    first = candidates[0]
    page = first.keyframe
    is_grey_or_rgb = (
        page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and page.dtype != bool
    )
    is_uniform_stack = (
        first.kind == "uniform" and is_grey_or_rgb and _get_orientation(page) == UPRIGHT
    )
    if first.kind not in _UNDESCRIBED_KINDS or is_uniform_stack:
        return candidates
    pages = [page.aspage() for series in candidates for page in series if page is not None]
    return [TiffPageSeries([page]) for page in sorted(pages, key=lambda page: page.treeindex)]


def _check_complete(tiff: TiffFile) -> None:
    """Raise ``ValueError`` for missing data, which tifffile would skip or fill with zeros."""
    file = tiff.filehandle
    page_count = len(tiff.pages)
    file.seek(tiff.pages.next_page_offset or 0)
    is_terminated = file.read(tiff.tiff.offsetsize) == bytes(tiff.tiff.offsetsize)
    # ScanImage leaves the chain of pages unterminated.
    if not page_count or not (is_terminated or tiff.is_scanimage):
        raise ValueError(f"the file is truncated: its page directory ends after {page_count} pages")
    if _has_truncated_description(tiff):
        raise ValueError("the file is truncated: the description of its axes is incomplete")
    if page_count == 1 and tiff.is_imagej and tiff.series[0].kind != "imagej":
        # An ImageJ stack may list only its first page. Bytes after that page distinguish a
        # truncated stack from one extracted page that still has the stack's description.
        page = tiff.pages.first
        tags_end = max(tag.valueoffset + tag.valuebytecount for tag in page.tags)
        if file.size > max(tags_end, _get_data_end(page)) + _MAX_PADDING_BYTES:
            raise ValueError(
                f"the file is truncated: its {file.size} bytes do not hold the stack "
                "in its ImageJ description"
            )
    for pages in tiff.series:
        if pages.dataoffset is not None and not pages.is_multifile:
            is_complete = pages.dataoffset + pages.nbytes <= file.size
        else:
            is_complete = all(
                page is not None and _get_data_end(page) <= page.parent.filehandle.size
                for page in pages
            )
        if not is_complete:
            raise ValueError(f"the file is truncated: a series of shape {pages.shape} lacks data")


def _has_truncated_description(tiff: TiffFile) -> bool:
    """Return whether tifffile dropped ImageDescription, which OME stores at the end of the file."""
    page = tiff.pages.first
    if Base.ImageDescription in page.tags:
        return False
    layout = tiff.tiff
    tiff.filehandle.seek(page.offset)
    (tag_count,) = struct.unpack(layout.tagnoformat, tiff.filehandle.read(layout.tagnosize))
    entries = tiff.filehandle.read(tag_count * layout.tagsize)
    codes = np.frombuffer(entries, f"{tiff.byteorder}u2")[:: layout.tagsize // 2]
    return Base.ImageDescription in codes


def _get_data_end(page: TiffPage | tifffile.TiffFrame) -> int:
    return max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)), default=0)
