"""Metadata that ``read_image`` records and ``write_image`` retrieves through ``like``.

It is held in a table keyed by the identity of the array that owns the pixel buffer. An ndarray
subclass would propagate into every result, pickle and numba signature.
"""

import weakref
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

# ImageJ and OME keys that remain valid for a crop, a slice or a projection.
_CALIBRATION_KEYS = ("unit", "yunit", "zunit", "tunit", "spacing", "finterval", "Physical", "Time")


@dataclass(frozen=True)
class ImageMetadata:
    """Colour space and geometry of an image file."""

    icc_profile: bytes | None = None
    png_colour_chunks: dict[bytes, bytes] = field(default_factory=dict)
    axes: str = ""  # tifffile's codes, one for each array axis: S is samples and Q is unknown
    dpi: tuple[float, float] | None = None  # x, y
    unitless_resolution: tuple[float, float] | None = None  # ImageJ names the unit separately
    imagej: dict[str, Any] | None = None
    ome: dict[str, Any] | None = None


@dataclass(frozen=True)
class _Record:
    metadata: ImageMetadata
    shape: tuple[int, ...]
    strides: tuple[int, ...]


_records: dict[int, _Record] = {}


def register_metadata(image: NDArray[Any], metadata: ImageMetadata) -> None:
    """Associate ``metadata`` with ``image`` and its views until the buffer is freed."""
    owner = _get_buffer_owner(image)
    _records[id(owner)] = _Record(metadata, image.shape, image.strides)
    weakref.finalize(owner, _records.pop, id(owner), None)


def find_metadata(reference: NDArray[Any], shape: tuple[int, ...]) -> ImageMetadata:
    """Return the metadata of ``reference`` that is valid for a result of the given ``shape``."""
    record = _records.get(id(_get_buffer_owner(reference)))
    if record is None:
        return ImageMetadata()
    metadata = record.metadata
    if shape == reference.shape == record.shape and reference.strides == record.strides:
        return metadata
    # An axis of a view has its original stride unless it was subsampled or reversed.
    original_axes = zip(record.strides, metadata.axes, record.shape, strict=True)
    axis_by_stride = {stride: axis for stride, axis, length in original_axes if length > 1}
    view_axes = "".join(axis_by_stride.get(stride, "Q") for stride in reference.strides)
    axes = _infer_axes(shape, reference.shape, view_axes)
    if not axes:
        return ImageMetadata(metadata.icc_profile, metadata.png_colour_chunks)
    imagej = _select_calibration(metadata.imagej)
    return replace(metadata, axes=axes, imagej=imagej, ome=_select_calibration(metadata.ome))


def _get_buffer_owner(array: NDArray[Any]) -> NDArray[Any]:
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


def _infer_axes(shape: tuple[int, ...], reference_shape: tuple[int, ...], axes: str) -> str:
    """Return the axes of ``shape``, or "" if its pixel grid is not that of the reference."""
    if "YX" not in axes:
        return ""
    row_axis = axes.index("Y")
    for trailing_axes in ("YX", "YXS"):
        stack_shape = shape[: -len(trailing_axes)]
        if shape[len(stack_shape) :][:2] == reference_shape[row_axis : row_axis + 2]:
            is_same_stack = stack_shape == reference_shape[:row_axis]
            return (axes[:row_axis] if is_same_stack else "Q" * len(stack_shape)) + trailing_axes
    return ""


def _select_calibration(entries: dict[str, Any] | None) -> dict[str, Any] | None:
    if entries is None:
        return None
    return {key: value for key, value in entries.items() if key.startswith(_CALIBRATION_KEYS)}
