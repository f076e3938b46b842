"""Conversion of a file's samples to grey or RGB with unassociated alpha."""

from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from sparsekit._image.scaling import quantize_pixels

_GREYSCALE = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)
_ALPHA_TYPES = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_COLOUR_SAMPLE_COUNTS = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.PALETTE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}


def get_profile_space(profile: bytes | None) -> str:
    """Return the colour space in an ICC profile's header, such as "rgb", "gray" or "cmyk"."""
    return (profile or b"")[16:20].decode("latin-1").strip().lower()


def convert_to_srgb(pixels: NDArray[Any], profile: bytes, colour_space: str) -> NDArray[Any]:
    """Apply an ICC profile to (..., channels) pixels, keeping their dtype."""
    converted = imagecodecs.cms_transform(
        np.ascontiguousarray(pixels).reshape(-1, 1, pixels.shape[-1]),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=colour_space,
        planar=False,
        outcolorspace="rgb",
    )
    return np.reshape(converted, (*pixels.shape[:-1], 3))


def convert_cmyk_to_rgb(inks: NDArray[Any], profile: bytes | None) -> NDArray[Any]:
    """Convert (..., 4) ink values through ``profile``, or as ideal inks if there is none."""
    if profile and get_profile_space(profile) == "cmyk":
        percent = 100 if inks.dtype.kind == "f" else 1  # Little CMS takes float inks from 0 to 100
        return convert_to_srgb(percent * inks, profile, "cmyk")
    if inks.dtype == np.uint8:  # Pillow evaluates the formula below several times faster
        image = Image.fromarray(inks.reshape(-1, *inks.shape[-2:]), "CMYK")
        return np.array(image.convert("RGB")).reshape(*inks.shape[:-1], 3)
    white = _get_full_scale(inks.dtype, 8 * inks.itemsize)
    return _cast_to_dtype((white - inks[..., :3]) * (1 - inks[..., 3:] / white), inks.dtype)


def is_multiband(page: TiffPage) -> bool:
    """Return whether ``page`` is greyscale with extra samples that are not only alpha."""
    is_grey_alpha = page.samplesperpixel == 2 and _find_alpha_index(page) is not None
    return page.photometric in _GREYSCALE and page.samplesperpixel > 1 and not is_grey_alpha


def count_ignored_samples(page: TiffPage) -> int:
    """Count the extra samples of a colour page that ``convert_tiff_samples`` does not return."""
    if page.photometric in _GREYSCALE:
        return 0
    return len(page.extrasamples) - (_find_alpha_index(page) is not None)


def convert_tiff_samples(samples: NDArray[Any], page: TiffPage) -> NDArray[Any]:
    """Interpret (..., H, W, samples) by the tags of ``page``. YCbCr must be decoded to RGB."""
    colour_count = _COLOUR_SAMPLE_COUNTS.get(page.photometric)  # type: ignore[call-overload]
    has_other_inks = page.tags.valueof("InkSet", 1) != 1
    if colour_count is None or colour_count > page.samplesperpixel or has_other_inks:
        name = getattr(page.photometric, "name", page.photometric)
        raise ValueError(
            "the photometric interpretation must be greyscale, palette, RGB, YCbCr, CMYK or Lab; "
            f"got {name} with {page.samplesperpixel} samples per pixel"
        )
    if samples.dtype == bool:
        samples = samples.view(np.uint8)
    # A tuple of depths, as in RGB565, has already been expanded to the dtype's range.
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * samples.itemsize
    full_scale = _get_full_scale(samples.dtype, bits)
    alpha_index = _find_alpha_index(page)
    if is_multiband(page):
        return _convert_colour(samples, page, full_scale)
    colour = samples[..., :colour_count]
    if alpha_index is None:
        return _convert_colour(colour, page, full_scale)
    alpha = samples[..., colour_count + alpha_index, None]
    if page.extrasamples[alpha_index] == EXTRASAMPLE.ASSOCALPHA:
        gain = np.divide(full_scale, alpha, out=np.zeros(alpha.shape), where=alpha > 0)
        colour = colour * gain
        colour = _cast_to_dtype(
            colour if samples.dtype.kind == "f" else colour.clip(max=full_scale), samples.dtype
        )
    elif page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4 and bits >= 8:
        return samples
    colour = _convert_colour(colour, page, full_scale)
    if bits < 8 or colour.dtype != alpha.dtype:
        alpha = quantize_pixels(alpha, colour.dtype, gain=np.iinfo(colour.dtype).max / full_scale)
    return np.concatenate([colour, alpha], axis=-1)


def _convert_colour(colour: NDArray[Any], page: TiffPage, full_scale: float) -> NDArray[Any]:
    match page.photometric:
        case PHOTOMETRIC.PALETTE:
            return _apply_palette(colour[..., 0], _get_palette(page))
        case PHOTOMETRIC.CIELAB | PHOTOMETRIC.ICCLAB:
            return _convert_lab_to_rgb(colour, is_signed=page.photometric == PHOTOMETRIC.CIELAB)
        case PHOTOMETRIC.MINISWHITE:
            colour = ~colour if colour.dtype.kind == "i" else full_scale - colour
    if colour.dtype == np.uint8 and full_scale < 255:  # white in uint8 is 255, as in a PNG
        if 255 % full_scale:
            colour = quantize_pixels(colour, np.uint8, gain=255 / full_scale)
        else:
            colour = colour * np.uint8(255 // full_scale)
    if page.photometric == PHOTOMETRIC.SEPARATED:
        return convert_cmyk_to_rgb(colour, page.iccprofile)
    return colour


def _apply_palette(indices: NDArray[Any], palette: NDArray[Any]) -> NDArray[Any]:
    if indices.dtype != np.uint8 or palette.dtype != np.uint8:
        return palette.take(indices, axis=0)
    image = Image.fromarray(indices.reshape(-1, indices.shape[-1]))  # faster than take
    image.putpalette(palette[:256].tobytes())
    return np.array(image.convert("RGB")).reshape(*indices.shape, 3)


def _get_palette(page: TiffPage) -> NDArray[Any]:
    """Return the (colours, 3) palette, as uint8 if its 16-bit entries hold only 8 bits."""
    if page.colormap is None:
        raise ValueError("a palette image must have a ColorMap tag")
    palette = page.colormap.T
    if palette.max() < 256:  # some writers do not scale the entries to 16 bits
        return palette.astype(np.uint8, order="C")
    if not (palette % 256).any() or not (palette % 257).any():
        return (palette >> 8).astype(np.uint8, order="C")
    return np.ascontiguousarray(palette)


def _convert_lab_to_rgb(lab: NDArray[Any], *, is_signed: bool) -> NDArray[Any]:
    if is_signed and lab.dtype.kind != "f":  # ICC stores a* and b* with an offset, not a sign
        lab = lab.view(f"u{lab.itemsize}")
        sign_bit = 1 << (8 * lab.itemsize - 1)
        lab = lab ^ np.array([0, sign_bit, sign_bit], lab.dtype)
    return convert_to_srgb(lab, imagecodecs.cms_profile("lab4"), "lab")


def _find_alpha_index(page: TiffPage) -> int | None:
    """Return the index of the first alpha among the extra samples."""
    return next((i for i, kind in enumerate(page.extrasamples) if kind in _ALPHA_TYPES), None)


def _get_full_scale(dtype: np.dtype[Any], bits: int) -> float:
    return 1.0 if dtype.kind in "fc" else (1 << (bits - (dtype.kind == "i"))) - 1


def _cast_to_dtype(values: NDArray[Any], dtype: np.dtype[Any]) -> NDArray[Any]:
    return values.astype(dtype) if dtype.kind == "f" else quantize_pixels(values, dtype)
