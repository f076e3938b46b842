"""Image writing: the choice of dtype, and one encoder for each format."""

import struct
import zlib
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from PIL.ExifTags import Base
from PIL.PngImagePlugin import putchunk

from sparsekit._image.scaling import quantize_pixels, scale_to_uint8
from sparsekit._io.atomic import write_atomically
from sparsekit._io.images.colour import convert_to_srgb, get_profile_space
from sparsekit._io.images.metadata import ImageMetadata, find_metadata
from sparsekit._shared.validation import as_numeric, require_finite

_TIFF_SUFFIXES = (".tif", ".tiff")
_PILLOW_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".bmp": "BMP"}
_MAX_OVERSHOOT = 1.25  # the 99th percentile of a restored image may exceed white by this factor
_MIN_PEAK_LEVEL = 32  # an 8-bit image whose maximum is below 1/8 of white displays as black
_PNG_HEADER_SIZE = 33  # the signature and the IHDR chunk
_INCHES_PER_METRE = 1 / 0.0254
_MAX_DPI = (2**31 - 1) / _INCHES_PER_METRE  # PNG and BMP store pixels per metre in 31 bits
_MAX_JFIF_DPI = 2**16 - 1


def write_image(
    path: str | Path, image: ArrayLike, *, like: ArrayLike | None = None, overwrite: bool = False
) -> Path:
    """Write an image, a stack or a label map, with the dtype and metadata of its input.

    The write is atomic: if it fails, an existing file is unchanged.

    Parameters
    ----------
    path : str or Path
        The suffix selects the format. TIFF holds any shape and dtype; PNG one image of 8 or 16
        bits; JPEG, WebP and BMP one image of 8 bits.
    image : array
        The pixels, on any scale.
    like : array, optional
        The input, as ``read_image`` returned it, or a slice of it. The file gets its colour
        profile and, if ``image`` has the same height and width, its resolution, axes and pixel
        size. If it holds integers, ``image`` is rounded and clipped to their dtype. Otherwise TIFF
        stores floats unchanged, and the other formats take white to be the least of 1, 255 and
        65535 that fits.
    overwrite : bool
        Whether to replace an existing file instead of raising ``FileExistsError``.

    Returns
    -------
    Path
        The file that was written.

    Raises
    ------
    ValueError
        If the format cannot hold the image, or if floats would be rounded to a black image.

    Examples
    --------
    >>> import tempfile
    >>> from sparsekit.datasets import read_image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = write_image(f"{directory}/a.png", [[-3.0, 99.6]], like=np.uint16([[0, 90]]))
    ...     read_image(path)
    array([[  0, 100]], dtype=uint16)
    """
    path = Path(path).expanduser()
    suffix = path.suffix.lower()
    if suffix not in (*_TIFF_SUFFIXES, ".png", *_PILLOW_FORMATS):
        raise ValueError(f"path must end in .png, .tif, .jpg, .webp or .bmp; got {path.name!r}")
    pixels = as_numeric(image, "image", ndim=(2, 3, 4, 5))
    require_finite(pixels, "image")
    reference = pixels if like is None else as_numeric(like, "like")
    metadata = find_metadata(reference, pixels.shape)
    if reference.dtype.kind in "iu":
        pixels = quantize_pixels(pixels, reference.dtype)
    if suffix not in _TIFF_SUFFIXES:
        if pixels.ndim > 3 or np.atleast_3d(pixels).shape[2] > 4:
            raise ValueError(f"image of shape {pixels.shape} is a stack, which requires .tif")
        pixels = np.atleast_3d(_convert_to_8_or_16_bits(pixels, reference))
    with write_atomically(path, overwrite=overwrite) as file:
        if suffix in _TIFF_SUFFIXES:
            _write_tiff(file, pixels, metadata, is_ome=path.stem.lower().endswith(".ome"))
        elif suffix == ".png":
            _write_png(file, pixels, metadata)
        else:
            _write_with_pillow(file, pixels, metadata, _PILLOW_FORMATS[suffix])
    return path


def _convert_to_8_or_16_bits(pixels: NDArray[Any], reference: NDArray[Any]) -> NDArray[Any]:
    if pixels.dtype in (np.uint8, np.uint16):
        return pixels
    if reference.dtype.kind in "iu":
        low = float(pixels.min())
        high = float(pixels.max())
    else:
        peak = float(reference.max())
        low, high = np.quantile(reference.astype(np.float32), [0.01, 0.99]) / _MAX_OVERSHOOT
        high = max(high, peak / 2)  # sparse values above twice white are signal, not overshoot
        if high <= 1 and low > 1 - _MAX_OVERSHOOT:
            if 0 < 255 * peak < 2 and reference.min() < peak:  # at most one level above black
                raise _make_scale_error(peak, white=1)
            return scale_to_uint8(pixels, 0, 1)
        low = min(low + (_MAX_OVERSHOOT - 1) * high, 0)
        if low == 0 and peak < _MIN_PEAK_LEVEL and (pixels % 1).any():  # integers may be labels
            raise _make_scale_error(peak, white=255)
    if low < 0 or high > np.iinfo(np.uint16).max:
        raise ValueError(
            f"image has values from {pixels.min():g} to {pixels.max():g}, and those outside "
            "0 to 65535 require .tif"
        )
    return quantize_pixels(pixels, np.uint8 if high <= 255 else np.uint16)


def _make_scale_error(peak: float, white: int) -> ValueError:
    return ValueError(
        f"image has floats up to {peak:g}, which would be black with white at {white}: write .tif "
        "to keep the values, divide image and like by the value of white, or pass an integer like"
    )


def _match_profile(
    pixels: NDArray[Any], profile: bytes | None
) -> tuple[NDArray[Any], bytes | None]:
    """Return (..., channels) pixels, and ``profile`` if it describes their colour space."""
    colour_space = get_profile_space(profile)
    channel_count = pixels.shape[-1]
    if colour_space == "gray" and channel_count == 4 and not np.ptp(pixels[..., :3], axis=-1).any():
        return pixels[..., [0, 3]], profile  # read_image expands 8-bit grey and alpha to RGBA
    return pixels, profile if colour_space == (
        "rgb" if channel_count in (3, 4) else "gray"
    ) else None


def _write_tiff(
    file: BinaryIO, pixels: NDArray[Any], metadata: ImageMetadata, *, is_ome: bool
) -> None:
    axes = metadata.axes
    has_samples = axes.endswith("S") if axes else pixels.ndim > 2 and pixels.shape[-1] in (2, 3, 4)
    samples, profile = _match_profile(
        pixels if has_samples else pixels[..., None], metadata.icc_profile
    )
    pixels = samples if has_samples else pixels
    sample_count = samples.shape[-1]
    options: dict[str, Any] = {
        "photometric": "rgb" if sample_count in (3, 4) else "minisblack",
        "planarconfig": "contig" if sample_count > 1 else None,
        "extrasamples": ["unassalpha"] if sample_count in (2, 4) else None,
        "iccprofile": profile,
    }
    if metadata.dpi and max(metadata.dpi) < 2**32:
        options |= {"resolution": metadata.dpi, "resolutionunit": "inch"}
    else:
        options |= {"resolution": metadata.unitless_resolution, "resolutionunit": "none"}

    description = {"axes": axes} if axes else {}
    if metadata.imagej is not None and not is_ome and _fits_imagej(pixels, axes, sample_count):
        options["imagej"] = True
        if "unit" in metadata.imagej:
            options |= {"resolution": metadata.unitless_resolution, "resolutionunit": "none"}
        description |= metadata.imagej
        is_ome = False
    else:
        description |= metadata.ome or {}
        is_ome = (is_ome or metadata.ome is not None) and _fits_ome(pixels, axes)
    tifffile.imwrite(file, pixels, ome=is_ome, metadata=description, **options)


def _fits_imagej(pixels: NDArray[Any], axes: str, sample_count: int) -> bool:
    is_ordered = axes == "".join(axis for axis in "TZCYXS" if axis in axes)
    if sample_count > 1:
        return is_ordered and sample_count == 3 and pixels.dtype == np.uint8
    return is_ordered and pixels.dtype in (np.uint8, np.uint16, np.int16, np.float32)


def _fits_ome(pixels: NDArray[Any], axes: str) -> bool:
    is_supported = pixels.dtype not in (np.int64, np.uint64, np.float16)
    return is_supported and set(axes) <= set("TZCYXS")


def _write_png(file: BinaryIO, pixels: NDArray[Any], metadata: ImageMetadata) -> None:
    """Encode with libpng, since Pillow has no 16-bit colour, and insert the metadata chunks."""
    pixels, profile = _match_profile(pixels, metadata.icc_profile)
    chunks = dict(metadata.png_colour_chunks)
    if profile:
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(profile)
    if metadata.dpi and max(metadata.dpi) < _MAX_DPI:
        x, y = (round(dpi * _INCHES_PER_METRE) for dpi in metadata.dpi)
        chunks[b"pHYs"] = struct.pack(">IIB", x, y, 1)
    encoded = memoryview(imagecodecs.png_encode(_squeeze_channels(pixels)))
    file.write(encoded[:_PNG_HEADER_SIZE])
    for name, data in chunks.items():
        putchunk(file, name, data)
    file.write(encoded[_PNG_HEADER_SIZE:])


def _write_with_pillow(
    file: BinaryIO, pixels: NDArray[Any], metadata: ImageMetadata, file_format: str
) -> None:
    if pixels.dtype != np.uint8 or (pixels.shape[2] in (2, 4) and file_format != "WEBP"):
        raise ValueError(
            f"{file_format} cannot hold an image of dtype {pixels.dtype} with {pixels.shape[2]} "
            "channels without losing its bit depth or alpha; write .png"
        )
    pixels, profile = _match_profile(pixels, metadata.icc_profile)
    colour_space = get_profile_space(profile)
    if profile and (file_format == "BMP" or (file_format == "WEBP" and colour_space == "gray")):
        colour, alpha = np.split(pixels, [1 if colour_space == "gray" else 3], axis=2)
        pixels = np.dstack([convert_to_srgb(colour, profile, colour_space), alpha])
        profile = None  # the format cannot embed it
    options: dict[str, Any] = {"quality": 95, "subsampling": 0, "icc_profile": profile}
    if metadata.dpi and max(metadata.dpi) < _MAX_DPI:
        exif = Image.Exif()
        exif[Base.XResolution], exif[Base.YResolution] = metadata.dpi
        exif[Base.ResolutionUnit] = 2  # inch
        options["exif"] = exif
        if file_format == "BMP" or max(metadata.dpi) <= _MAX_JFIF_DPI:
            options["dpi"] = metadata.dpi
    Image.fromarray(_squeeze_channels(pixels)).save(file, file_format, **options)


def _squeeze_channels(pixels: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
