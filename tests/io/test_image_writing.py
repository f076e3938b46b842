"""write_image, with its output inspected by Pillow, libtiff and tifffile."""

import io
import os
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms
from PIL.ExifTags import IFD, Base
from PIL.PngImagePlugin import PngInfo

from sparsekit import datasets
from sparsekit._io.images import metadata
from tests.io.test_image_reading import GREY_STACK, STACK, make_exif

RGB = np.zeros((16, 32, 3), np.uint8)
RGB[:, :16] = (255, 0, 0)
RGB[:, 16:] = (0, 102, 255)
HYPERSTACK = np.moveaxis(STACK[:5], -1, 1)  # ZCYX
ADOBE_RGB = bytes(imagecodecs.cms_profile("adobergb"))
LINEAR_GREY = bytes(imagecodecs.cms_profile("gray", gamma=1.0))
SUFFIXES = ["png", "jpg", "tif", "webp", "bmp"]


def rewrite_image(path, name, dtype=float):
    """Process a file as the manual does: read it, compute floats, and write them with ``like``."""
    image = datasets.read_image(path)
    return datasets.write_image(path.with_name(name), image.astype(dtype), like=image)


def get_displayed_colour(path):
    """Return the first pixel in sRGB, as a colour-managed viewer displays it."""
    with Image.open(path) as image:
        if not (profile := image.info.get("icc_profile")):
            return image.convert("RGB").getpixel((0, 0))
        opaque = image.convert(Image.getmodebase(image.mode))
        srgb = ImageCms.createProfile("sRGB")
        converted = ImageCms.profileToProfile(opaque, io.BytesIO(profile), srgb, outputMode="RGB")
        return converted.getpixel((0, 0))


def read_calibration(path):
    with tifffile.TiffFile(path) as tiff:
        series = tiff.series[0]
        return series.kind, series.axes, series.coord_scales, series.coord_units


@pytest.fixture(params=["imagej", "ome"])
def hyperstack_path(request, tmp_path):
    """A ZCYX stack with voxels of 0.25 x 0.5 x 2 micrometres."""
    path = tmp_path / "stack.tif"
    if request.param == "imagej":
        description = {"axes": "ZCYX", "unit": "um", "spacing": 2, "Labels": list("abc") * 5}
        tifffile.imwrite(path, HYPERSTACK, imagej=True, resolution=(4, 2), metadata=description)
    else:
        sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2}
        description = {"axes": "ZCYX", "Channel": {"Name": list("abc")}, **sizes}
        tifffile.imwrite(path, HYPERSTACK, ome=True, photometric="minisblack", metadata=description)
    return path


@pytest.mark.parametrize(
    ("original", "suffix"),
    [
        (RGB, "png"),
        (RGB, "bmp"),
        (STACK[0], "png"),
        (STACK[0] // 99, "png"),
        (GREY_STACK[:3], "tif"),
    ],
)
def test_write_image_rounds_and_clips_to_dtype_of_like(tmp_path, original, suffix):
    result = np.where(original == 0, -9, original + 0.3)
    path = datasets.write_image(tmp_path / f"image.{suffix}", result, like=original)
    np.testing.assert_array_equal(
        imagecodecs.imread(path), original[0] if suffix == "tif" else original, strict=True
    )
    np.testing.assert_array_equal(datasets.read_image(path), original, strict=True)


@pytest.mark.parametrize("image", [RGB / 255, RGB + 0.2, RGB.astype(int)])
def test_write_image_infers_white_level_without_like(tmp_path, image):
    with Image.open(datasets.write_image(tmp_path / "image.png", image)) as written:
        np.testing.assert_array_equal(written, RGB, strict=True)


@pytest.mark.parametrize("max_value", [0.001, 3, 20])
@pytest.mark.parametrize("suffix", ["png", "jpg"])
def test_write_image_rejects_floats_that_round_to_black(tmp_path, suffix, max_value):
    image = np.linspace(0, max_value, 4096, dtype=np.float32).reshape(64, 64)
    with pytest.raises(ValueError, match=f"up to {max_value}.*black"):
        datasets.write_image(tmp_path / f"image.{suffix}", image, like=image)
    path = datasets.write_image(tmp_path / "image.tif", image, like=image)
    np.testing.assert_array_equal(datasets.read_image(path), image, strict=True)


@pytest.mark.parametrize("labels", [[[0.0, 1], [2, 3]], [[0.0, 0], [0, 0]]])
def test_write_image_keeps_integer_valued_floats(tmp_path, labels):
    path = datasets.write_image(tmp_path / "labels.png", labels)
    assert datasets.read_image(path).tolist() == labels


@pytest.mark.parametrize(
    ("image", "name"),
    [(STACK, "a.png"), (STACK[0], "a.jpg"), (RGB - 99.0, "a.png"), (RGB, "a.doc"), (RGB, "a")],
)
def test_write_image_rejects_format_that_loses_data(tmp_path, image, name):
    with pytest.raises(ValueError, match=r"\.(tif|png)"):
        datasets.write_image(tmp_path / name, image)
    assert not list(tmp_path.iterdir())


def test_write_image_replaces_file_only_with_overwrite(tmp_path):
    path = datasets.write_image(tmp_path / "image.png", RGB)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        datasets.write_image(path, 0 * RGB)
    assert datasets.read_image(path).any()
    assert not datasets.read_image(datasets.write_image(path, 0 * RGB, overwrite=True)).any()


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_write_image_keeps_original_when_disk_is_full(tmp_path, monkeypatch, suffix):
    path = datasets.write_image(tmp_path / f"image.{suffix}", RGB)
    original = path.read_bytes()

    def raise_disk_full(descriptor):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", raise_disk_full)
    with pytest.raises(OSError, match="No space"):
        datasets.write_image(path, 255 - RGB, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [original]


def test_write_image_stores_grey_and_alpha_as_one_tiff_page(tmp_path):
    pixels = RGB[..., 1:]
    with Image.open(datasets.write_image(tmp_path / "image.tif", pixels)) as written:
        assert (written.mode, written.n_frames) == ("LA", 1)
        np.testing.assert_array_equal(written, pixels)


@pytest.mark.parametrize("output_suffix", SUFFIXES)
@pytest.mark.parametrize("input_suffix", ["png", "jpg", "tif", "webp"])
def test_write_image_keeps_displayed_colour(tmp_path, input_suffix, output_suffix):
    source = tmp_path / f"source.{input_suffix}"
    Image.new("RGB", (16, 16), (100, 160, 80)).save(source, icc_profile=ADOBE_RGB)
    expected = get_displayed_colour(source)
    assert expected[0] < 70
    actual = get_displayed_colour(rewrite_image(source, f"output.{output_suffix}"))
    np.testing.assert_allclose(actual, expected, atol=4)


@pytest.mark.parametrize(
    ("mode", "suffix"), [*(("L", suffix) for suffix in SUFFIXES), ("LA", "png"), ("LA", "tif")]
)
def test_write_image_keeps_displayed_grey_level(tmp_path, mode, suffix):
    source = tmp_path / "source.png"
    Image.new("L", (16, 16), 60).convert(mode).save(source, icc_profile=LINEAR_GREY)
    actual = get_displayed_colour(rewrite_image(source, f"output.{suffix}"))
    np.testing.assert_allclose(actual, [133] * 3, atol=2)


def test_write_image_embeds_adobe_rgb_declared_in_exif(tmp_path):
    exif = Image.Exif()
    exif[IFD.Exif] = {Base.ColorSpace: 0xFFFF, IFD.Interop: {Base.InteropIndex: "R03"}}
    Image.new("RGB", (16, 16), (100, 160, 80)).save(tmp_path / "camera.jpg", exif=exif)
    assert get_displayed_colour(rewrite_image(tmp_path / "camera.jpg", "output.png"))[0] < 70


def test_write_image_omits_profile_of_other_colour_space(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "source.png", icc_profile=ADOBE_RGB)
    image = datasets.read_image(tmp_path / "source.png")
    path = datasets.write_image(tmp_path / "grey.png", image.mean(axis=2), like=image)
    with Image.open(path) as written:
        assert "icc_profile" not in written.info


def test_write_image_keeps_png_gamma(tmp_path):
    chunks = PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(GREY_STACK[0]).save(tmp_path / "source.png", pnginfo=chunks)
    with Image.open(rewrite_image(tmp_path / "source.png", "output.png")) as written:
        assert written.info["gamma"] == 1
        np.testing.assert_array_equal(written, GREY_STACK[0])


@pytest.mark.parametrize("output_suffix", SUFFIXES)
@pytest.mark.parametrize("input_suffix", ["png", "jpg", "tif"])
def test_write_image_keeps_resolution_through_rotation(tmp_path, input_suffix, output_suffix):
    source = tmp_path / f"source.{input_suffix}"
    Image.fromarray(RGB).save(source, dpi=(300, 150), exif=make_exif(6))
    output = rewrite_image(source, f"output.{output_suffix}")
    if output_suffix == "webp":  # Pillow does not report the EXIF resolution of a WebP as dpi
        output = rewrite_image(output, "output.png")
    with Image.open(output) as written:
        assert written.size == (16, 32)
        np.testing.assert_allclose(np.array(written.info["dpi"], float), (150, 300), rtol=1e-3)


def test_write_image_keeps_hyperstack_calibration(hyperstack_path):
    output = rewrite_image(hyperstack_path, "output.tif")
    assert read_calibration(output) == read_calibration(hyperstack_path)
    with tifffile.TiffFile(output) as tiff:
        assert tiff.series[0].coords["C"].tolist() == list("abc")
        np.testing.assert_array_equal(tiff.asarray(), HYPERSTACK, strict=True)


def test_write_image_keeps_calibration_of_one_channel(hyperstack_path):
    channel = datasets.read_image(hyperstack_path)[:, 1, 2:10]
    path = datasets.write_image(hyperstack_path.with_stem("output"), channel + 0.1, like=channel)
    _, axes, scales, units = read_calibration(path)
    assert (axes, set(units.values())) == ("ZYX", {"micrometer"})
    assert scales == pytest.approx({"X": 0.25, "Y": 0.5, "Z": 2})


def test_write_image_keeps_pixel_size_of_projection(hyperstack_path):
    stack = datasets.read_image(hyperstack_path)
    path = datasets.write_image(hyperstack_path.with_stem("output"), stack.max(axis=0), like=stack)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.series[0].shape == (3, 12, 14)
        assert tiff.pages.first.get_resolution("micrometer") == pytest.approx((4, 2))


def test_write_image_omits_pixel_size_of_resampled_image(hyperstack_path):
    stack = datasets.read_image(hyperstack_path)
    subsampled = stack[..., ::2, ::2]
    for like in (stack, subsampled):
        path = datasets.write_image(
            hyperstack_path.with_stem("a"), subsampled, like=like, overwrite=True
        )
        assert "micrometer" not in read_calibration(path)[3].values()


def test_write_image_uses_ome_for_dtype_unsupported_by_imagej(tmp_path):
    source = tmp_path / "source.tif"
    description = {"axes": "TYX", "unit": "um", "finterval": 0.5}
    stack = GREY_STACK.astype(np.float32)
    tifffile.imwrite(source, stack, imagej=True, resolution=(4, 4), metadata=description)
    kind, axes, scales, _ = read_calibration(rewrite_image(source, "output.tif", np.float64))
    assert (kind, axes) == ("ome", "TYX")
    assert scales == pytest.approx({"T": 0.5, "X": 0.25, "Y": 0.25})


def test_metadata_is_released_with_its_array(hyperstack_path):
    view = datasets.read_image(hyperstack_path)[0]
    record_count = len(metadata._records)
    del view
    assert len(metadata._records) == record_count - 1
