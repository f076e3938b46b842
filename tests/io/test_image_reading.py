"""read_image on files that Pillow, libtiff, libpng and tifffile wrote."""

import io
import pickle
import struct
import tracemalloc

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps
from PIL.PngImagePlugin import putchunk
from skimage.color import rgb2lab

from sparsekit import datasets

ORIENTATION_TAG = 274
RGB = np.zeros((16, 32, 3), np.uint8)
RGB[:, :16] = (200, 40, 30)
RGB[:, 16:] = (60, 102, 220)
STACK = np.random.default_rng(0).integers(4096, size=(9, 12, 14, 3), dtype=np.uint16)
GREY_STACK = STACK[..., 0]


def assert_reads_as(path, expected, **options):
    np.testing.assert_array_equal(datasets.read_image(path, **options), expected, strict=True)


def make_exif(orientation):
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = orientation
    return exif


def orient_with_pillow(pixels, orientation):
    """Permute (H, W, ...) pixels as Pillow permutes an image of their indices."""
    height, width = pixels.shape[:2]
    image = Image.fromarray(np.arange(height * width, dtype=np.int32).reshape(height, width))
    image.getexif()[ORIENTATION_TAG] = orientation
    return pixels.reshape(-1, *pixels.shape[2:])[np.asarray(ImageOps.exif_transpose(image))]


@pytest.fixture
def tiff_path(tmp_path):
    return tmp_path / "image.tif"


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [
        ("RGB", "webp"),
        ("RGB", "bmp"),
        ("RGBA", "png"),
        ("RGBA", "tif"),
        ("P", "png"),
        ("P", "gif"),
        ("P", "bmp"),
        ("P", "tif"),
        ("CMYK", "tif"),
        ("CMYK", "jpg"),
    ],
)
def test_read_image_converts_colour_modes_to_rgb(tmp_path, mode, suffix):
    path = tmp_path / f"image.{suffix}"
    options = {} if suffix == "tif" else {"quality": 100, "lossless": True}
    Image.fromarray(RGB).convert(mode, palette=Image.Palette.ADAPTIVE).save(path, **options)
    actual = datasets.as_unit_image(datasets.read_image(path))
    np.testing.assert_allclose(actual, RGB / 255, atol=0.02)


def test_read_image_returns_plain_writable_array(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "image.png", dpi=(300, 300))
    image = datasets.read_image(tmp_path / "image.png")
    assert type(image) is np.ndarray
    assert image.flags.writeable
    assert image.flags.c_contiguous
    assert b"sparsekit" not in pickle.dumps(image)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", ["png", "webp", "tif"])
def test_read_image_applies_orientation(tmp_path, suffix, orientation):
    pixels = (STACK[0] >> 4).astype(np.uint8)
    path = tmp_path / f"image.{suffix}"
    Image.fromarray(pixels).save(path, exif=make_exif(orientation), lossless=True)
    assert_reads_as(path, orient_with_pillow(pixels, orientation))


def test_read_image_applies_jpeg_orientation(tmp_path):
    path = tmp_path / "phone.jpg"
    Image.fromarray(np.rot90(RGB)).save(path, exif=make_exif(6), subsampling=0, quality=100)
    np.testing.assert_allclose(datasets.read_image(path).astype(int), RGB, atol=5)


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("chunk_offset", [33, -12], ids=["before_pixels", "after_pixels"])
@pytest.mark.parametrize("pixels", [STACK[0], GREY_STACK[0]], ids=["rgb", "grey"])
def test_read_image_orients_16_bit_png(tmp_path, pixels, chunk_offset, orientation):
    content = bytes(imagecodecs.png_encode(pixels.copy()))
    chunk = io.BytesIO()
    putchunk(chunk, b"eXIf", make_exif(orientation).tobytes().removeprefix(b"Exif\0\0"))
    path = tmp_path / "image.png"
    path.write_bytes(content[:chunk_offset] + chunk.getvalue() + content[chunk_offset:])
    assert_reads_as(path, orient_with_pillow(pixels, orientation))


@pytest.mark.parametrize("value", [np.uint32(3e9), np.int8(-72), np.float64(0.1), np.uint16(6e4)])
def test_read_image_orients_tiff_of_any_dtype(tiff_path, value):
    stack = value * (STACK > 2000)
    tifffile.imwrite(tiff_path, stack, photometric="rgb", extratags=[(274, "H", 1, 8, False)])
    assert_reads_as(tiff_path, np.rot90(stack, axes=(1, 2)))


def test_read_image_orients_each_tiff_page(tiff_path):
    with tifffile.TiffWriter(tiff_path) as writer:
        for page, orientation in [(GREY_STACK[0], 1), (np.rot90(GREY_STACK[1]), 6)]:
            writer.write(page, metadata=None, extratags=[(274, "H", 1, orientation, False)])
    assert_reads_as(tiff_path, GREY_STACK[:2])


@pytest.mark.parametrize("pixels", [STACK, STACK >> 4], ids=["16_bit", "8_bit"])
def test_read_image_keeps_animated_png_frames(tmp_path, pixels):
    pixels = pixels.astype(np.min_scalar_type(pixels.max()))
    (tmp_path / "image.png").write_bytes(imagecodecs.apng_encode(pixels))
    assert_reads_as(tmp_path / "image.png", pixels)


@pytest.mark.parametrize(
    "pixels", [STACK, STACK[0], GREY_STACK, STACK[0] / np.float32(7), STACK[0, ..., :1]]
)
@pytest.mark.parametrize("options", [{}, {"compression": "lzw"}, {"byteorder": ">"}])
def test_read_image_keeps_tiff_pages_and_dtype(tiff_path, pixels, options):
    photometric = "rgb" if pixels.shape[-1] == 3 else "minisblack"
    tifffile.imwrite(tiff_path, pixels, photometric=photometric, **options)
    assert_reads_as(tiff_path, pixels)


@pytest.mark.parametrize("pixels", [STACK, GREY_STACK, GREY_STACK[0].astype(np.float32)])
def test_read_image_reads_libtiff_output(tiff_path, pixels):
    tiff_path.write_bytes(imagecodecs.tiff_encode(pixels.copy(), compression="lzw"))
    assert_reads_as(tiff_path, pixels)


@pytest.mark.parametrize("metadata", [{}, None])
def test_read_image_stacks_appended_pages_in_file_order(tiff_path, metadata):
    with tifffile.TiffWriter(tiff_path) as writer:
        for index, page in enumerate(GREY_STACK):
            writer.write(page, metadata=metadata, compression="zlib" if index % 2 else None)
    assert_reads_as(tiff_path, GREY_STACK)


def test_read_image_moves_colour_planes_last(tiff_path):
    planes = np.moveaxis(STACK, -1, 1)
    tifffile.imwrite(tiff_path, planes, photometric="rgb", planarconfig="separate")
    assert_reads_as(tiff_path, STACK)


@pytest.mark.parametrize(
    ("dtype", "bits", "stored", "expected"),
    [
        (bool, 1, [0, 1], np.uint8([255, 0])),
        (np.uint8, 4, [0, 14], np.uint8([255, 17])),
        (np.uint8, 8, [0, 200], np.uint8([255, 55])),
        (np.uint16, 12, [0, 95], np.uint16([4095, 4000])),
        (np.uint16, 16, [0, 535], np.uint16([65535, 65000])),
        (np.int16, 16, [-32768, 0], np.int16([32767, -1])),
        (np.float32, 32, [0, 0.75], np.float32([1, 0.25])),
    ],
)
def test_read_image_inverts_min_is_white(tiff_path, dtype, bits, stored, expected):
    pixels = np.array([stored] * 2, dtype)
    tifffile.imwrite(tiff_path, pixels, photometric="miniswhite", bitspersample=bits)
    assert_reads_as(tiff_path, np.array([expected] * 2))


@pytest.mark.parametrize("compression", [None, "group4"])
def test_read_image_scales_bilevel_tiff_to_255(tiff_path, compression):
    mask = GREY_STACK[0] > 2000
    Image.fromarray(mask).save(tiff_path, compression=compression)
    assert_reads_as(tiff_path, mask * np.uint8(255))


@pytest.mark.parametrize("white_level", [np.uint8(255), np.uint16(65535), np.float32(1)])
@pytest.mark.parametrize("photometric", ["rgb", "minisblack"])
def test_read_image_unpremultiplies_associated_alpha(tiff_path, photometric, white_level):
    colour = [0.2, 0, 0.4] if photometric == "rgb" else [0.2]
    stored = (np.array([[[*colour, 0.4], [0] * (len(colour) + 1)]] * 2) * white_level).astype(
        white_level.dtype
    )
    tifffile.imwrite(tiff_path, stored, photometric=photometric, extrasamples=["assocalpha"])
    actual = datasets.read_image(tiff_path)
    assert actual.dtype == white_level.dtype
    np.testing.assert_allclose(
        actual[0, 0] / white_level, [*np.divide(colour, 0.4), 0.4], atol=0.003
    )
    assert not actual[0, 1].any()


@pytest.mark.parametrize("extra_samples", [["unspecified"], ["unspecified", "unassalpha"]])
def test_read_image_skips_unspecified_samples_of_rgb(tiff_path, extra_samples):
    stored = np.dstack([STACK[0], *GREY_STACK[1 : 1 + len(extra_samples)]])
    tifffile.imwrite(tiff_path, stored, photometric="rgb", extrasamples=extra_samples)
    with pytest.warns(UserWarning, match="1 extra samples"):
        assert_reads_as(tiff_path, np.delete(stored, 3, axis=2))


@pytest.mark.parametrize(("band_count", "band_axis"), [(2, 0), (3, 2), (4, 0), (6, 2)])
def test_read_image_keeps_bands_distinct_from_alpha(tiff_path, band_count, band_axis):
    bands = GREY_STACK[:band_count]
    options = {"planarconfig": "separate", "extrasamples": ["unspecified"] * (band_count - 1)}
    tifffile.imwrite(tiff_path, bands, photometric="minisblack", **options)
    assert_reads_as(tiff_path, np.moveaxis(bands, 0, band_axis))


@pytest.mark.parametrize("options", [{"imagej": True}, {}, {"metadata": None}])
@pytest.mark.parametrize("scale", [256, 257])
def test_read_image_applies_shared_palette_to_every_page(tiff_path, options, scale):
    palette = np.random.default_rng(1).integers(256, size=(256, 3), dtype=np.uint8)
    indices = (GREY_STACK >> 4).astype(np.uint8)
    tifffile.imwrite(tiff_path, indices, colormap=palette.T * np.uint16(scale), **options)
    assert_reads_as(tiff_path, palette[indices])


def test_read_image_keeps_16_bit_palette(tiff_path):
    palette = np.random.default_rng(1).integers(65536, size=(65536, 3), dtype=np.uint16)
    tifffile.imwrite(tiff_path, GREY_STACK[0], photometric="palette", colormap=palette.T)
    assert_reads_as(tiff_path, palette[GREY_STACK[0]])


def test_read_image_applies_each_pages_own_palette(tiff_path):
    pages = [Image.fromarray(RGB + 3 * index).quantize(2) for index in range(9)]
    pages[0].save(tiff_path, save_all=True, append_images=pages[1:])
    assert_reads_as(tiff_path, np.array([page.convert("RGB") for page in pages]))


def test_read_image_converts_16_bit_cmyk(tiff_path):
    cmyk = np.full((2, 2, 4), (0, 65535, 13107, 13107), np.uint16)
    tifffile.imwrite(tiff_path, cmyk, photometric="separated")
    assert_reads_as(tiff_path, np.full((2, 2, 3), (52428, 0, 41942), np.uint16))


def make_neutral_cmyk_profile(lightness):
    """Build an ICC profile that maps each solid ink to grey with L* = ``lightness`` / 2.55."""
    identity = bytes(range(256))
    matrix = struct.pack(">9i", *(65536 * np.eye(3, dtype=int)).flat)
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + matrix
    grid = b"".join(bytes([value, 128, 128]) for value in (255, *[lightness] * 14, 0))
    table += 4 * identity + grid + 3 * identity
    header = (
        struct.pack(">I4xI", 144 + len(table), 0x02100000) + b"prtrCMYKLab " + bytes(12) + b"acsp"
    )
    return header.ljust(128, b"\0") + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
def test_read_image_converts_cmyk_through_its_profile(tmp_path, suffix):
    path = tmp_path / f"image.{suffix}"
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(path, icc_profile=make_neutral_cmyk_profile(128))
    # L* = 50 is 119 in sRGB. Without the profile, the result would be cyan.
    np.testing.assert_allclose(
        datasets.read_image(path).astype(int), np.full((8, 8, 3), 119), atol=2
    )


@pytest.mark.parametrize("shape", [(1, 7, 9), (1, 7, 1), (6, 1, 1), (6, 7, 1, 1), (2, 6, 7, 1)])
def test_read_image_keeps_axes_of_length_one(tiff_path, shape):
    pixels = np.arange(np.prod(shape), dtype=np.uint8).reshape(shape)
    tifffile.imwrite(tiff_path, pixels, photometric="minisblack")
    assert_reads_as(tiff_path, pixels)


@pytest.mark.parametrize("bits", [8, 16])
def test_read_image_converts_cielab(tiff_path, bits):
    white_level = 2**bits - 1
    grey_and_red = np.array([[[0.5, 0.5, 0.5], [0.7, 0.4, 0.4]]] * 2)
    lab = rgb2lab(grey_and_red) * [white_level / 100, 2 ** (bits - 8), 2 ** (bits - 8)]
    stored = lab.round().astype(int).astype(f"uint{bits}")
    tifffile.imwrite(tiff_path, stored, photometric="cielab")
    # scikit-image's Lab is relative to D65 and TIFF's to D50, which shifts red by about 0.01.
    np.testing.assert_allclose(
        datasets.read_image(tiff_path) / white_level, grey_and_red, atol=0.02
    )


@pytest.mark.parametrize("compression", [None, "tiff_lzw", "jpeg"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_read_image_converts_ycbcr(tiff_path, compression, orientation):
    image = Image.fromarray(RGB).convert("YCbCr")
    image.save(tiff_path, compression=compression, exif=make_exif(orientation))
    expected = orient_with_pillow(RGB, orientation)
    np.testing.assert_allclose(datasets.read_image(tiff_path).astype(int), expected, atol=4)


def test_read_image_reports_unsupported_photometric(tiff_path):
    tifffile.imwrite(tiff_path, GREY_STACK[0], photometric="cfa")
    with pytest.raises(ValueError, match="got CFA"):
        datasets.read_image(tiff_path)


@pytest.mark.parametrize("metadata", [{}, None])
def test_read_image_skips_leading_thumbnail(tiff_path, metadata):
    with tifffile.TiffWriter(tiff_path) as writer:
        writer.write(RGB[:5, :5], subfiletype=1, metadata=metadata)
        writer.write(GREY_STACK, metadata=metadata)
    assert_reads_as(tiff_path, GREY_STACK)


def test_read_image_selects_largest_or_requested_series(tmp_path):
    path = tmp_path / "image.ome.tif"
    with tifffile.TiffWriter(path) as writer:
        writer.write(GREY_STACK[0, :6, :6])
        writer.write(GREY_STACK)
    with pytest.warns(UserWarning, match=r"series=0 is \(6, 6\)"):
        assert_reads_as(path, GREY_STACK)
    assert_reads_as(path, GREY_STACK[0, :6, :6], series=0)
    with pytest.raises(ValueError, match="series must be an integer from 0 to 1"):
        datasets.read_image(path, series=2)


def test_read_image_rejects_ambiguous_series(tiff_path):
    tifffile.imwrite(tiff_path, GREY_STACK[0])
    tifffile.imwrite(tiff_path, STACK[0], photometric="rgb", append=True)
    with pytest.raises(ValueError, match="series="):
        datasets.read_image(tiff_path)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metadata": None},
        {"truncate": True},
        {"ome": True},
        {"imagej": True},
        {"imagej": True, "truncate": True},
        {"metadata": None, "compression": "zlib", "bigtiff": True},
    ],
    ids=str,
)
def test_read_image_rejects_truncated_stack(tiff_path, options):
    tifffile.imwrite(tiff_path, GREY_STACK, **options)
    assert_reads_as(tiff_path, GREY_STACK)
    content = tiff_path.read_bytes()
    for size in np.linspace(0.2 * len(content), 0.97 * len(content), 40, dtype=int):
        tiff_path.write_bytes(content[:size])
        with pytest.raises(ValueError, match=r"image\.tif"):
            datasets.read_image(tiff_path)


def test_read_image_accepts_page_extracted_from_imagej_stack(tiff_path):
    description = tifffile.imagej_description(GREY_STACK.shape, axes="ZYX")
    Image.fromarray(GREY_STACK[0]).save(tiff_path, description=description)
    assert_reads_as(tiff_path, GREY_STACK[0])


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "gif", "bmp", "webp"])
@pytest.mark.parametrize("size", [0, 5, 200])
def test_read_image_reports_path_of_empty_or_truncated_file(tmp_path, suffix, size):
    path = tmp_path / f"broken.{suffix}"
    Image.effect_noise((64, 64), 50).save(path)
    path.write_bytes(path.read_bytes()[:size])
    with pytest.raises(ValueError, match=f"broken.{suffix}"):
        datasets.read_image(path)


@pytest.mark.parametrize(
    ("suffix", "mode"), [("png", "L"), ("png", "I;16"), ("jpg", "RGB"), ("tif", "L"), ("tif", "1")]
)
def test_read_image_checks_max_memory_before_decoding(tmp_path, suffix, mode):
    path = tmp_path / f"large.{suffix}"
    Image.new(mode, (2000, 2000)).save(path)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="max_memory"):
            datasets.read_image(path, max_memory=3e6)
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()


def test_read_image_counts_animation_frames_against_max_memory(tmp_path):
    frames = [Image.new("RGB", (100, 100), (index, 0, 0)) for index in range(50)]
    frames[0].save(tmp_path / "image.gif", save_all=True, append_images=frames[1:])
    with pytest.raises(ValueError, match="max_memory"):
        datasets.read_image(tmp_path / "image.gif", max_memory=1e6)
    assert datasets.read_image(tmp_path / "image.gif", max_memory=2e6).shape == (50, 100, 100, 3)


def test_as_unit_image_composites_alpha_over_white():
    assert datasets.as_unit_image(np.zeros((1, 1, 4), np.uint8)).tolist() == [[[1, 1, 1]]]
