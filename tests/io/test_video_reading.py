"""read_frames and iterate_frames on files that FFmpeg's muxers, Pillow and tifffile wrote."""

import socket
import struct
import tracemalloc
import wave

import numpy as np
import pytest
import tifffile
from PIL import Image

from sparsekit import video
from sparsekit._io.video.frames import iterate_frames
from tests.io.video_files import encode_video, get_ramp_indices, make_ramp


def assert_is_complete_ramp(path):
    frames, times = zip(*iterate_frames(path), strict=True)
    np.testing.assert_allclose(times, np.arange(40) / 25, atol=2e-3)
    assert {(frame.shape, frame.dtype.name) for frame in frames} == {((48, 64, 3), "uint8")}
    np.testing.assert_allclose(get_ramp_indices(frames), range(40), atol=1)


@pytest.mark.parametrize(
    ("name", "codec", "pix_fmt"),
    [
        ("a.mp4", "libx264", "yuv420p"),
        ("ten bits.mkv", "libx264", "yuv420p10le"),
        ("100%d: été.MOV", "mjpeg", "yuvj420p"),
        ("a.avi", "mpeg4", "yuv420p"),
        ("B-frames.avi", "libx264", "yuv420p"),
        ("a.webm", "libvpx", "yuv420p"),
        ("a.ts", "libx264", "yuv420p"),
        ("a.flv", "libx264", "yuv420p"),
        ("a.mpg", "mpeg2video", "yuv420p"),
        ("a.wmv", "wmv2", "yuv420p"),
        ("a.h264", "libx264", "yuv420p"),
        ("grey.mkv", "ffv1", "gray"),
    ],
)
def test_iterate_frames_reads_common_formats(tmp_path, name, codec, pix_fmt):
    assert_is_complete_ramp(encode_video(tmp_path / name, make_ramp(), codec, pix_fmt))


@pytest.mark.parametrize(("suffix", "codec"), [("ts", "libx264"), ("mpg", "mpeg2video")])
def test_iterate_frames_reads_concatenated_streams(tmp_path, suffix, codec):
    path = tmp_path / f"video.{suffix}"
    parts = [encode_video(path, part, codec).read_bytes() for part in np.split(make_ramp(), 2)]
    path.write_bytes(b"".join(parts))
    assert_is_complete_ramp(path)


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "avi"])
def test_iterate_frames_accepts_non_utf8_metadata(tmp_path, suffix):
    path = encode_video(tmp_path / f"video.{suffix}", make_ramp(), title="placeholder")
    content = path.read_bytes()
    assert b"placeholder" in content
    path.write_bytes(content.replace(b"placeholder", "été à Nîmes".encode("latin-1")))
    assert_is_complete_ramp(path)


def test_read_frames_reads_gif(tmp_path):
    frames = make_ramp(5)
    first, *others = (Image.fromarray(frame[..., 0]) for frame in frames)
    first.save(tmp_path / "video.gif", save_all=True, append_images=others, duration=40)
    np.testing.assert_array_equal(list(video.read_frames(tmp_path / "video.gif")), frames)


def test_read_frames_keeps_odd_size(tmp_path):
    frames = make_ramp(3, 33, 47)
    path = encode_video(tmp_path / "odd.mkv", frames, "ffv1", "bgr0")
    np.testing.assert_array_equal(list(video.read_frames(path)), frames)


@pytest.mark.parametrize("degrees", [90, 180, -90])
def test_read_frames_rotates_before_resizing(tmp_path, degrees):
    path = encode_video(tmp_path / "phone.mp4", make_ramp(2), rotation=degrees)
    rotated_frame = np.rot90(make_ramp(2)[0], degrees // 90)
    np.testing.assert_array_equal(next(video.read_frames(path)) > 128, rotated_frame > 128)
    assert next(video.read_frames(path, size=(10, 20))).shape == (10, 20, 3)
    assert next(video.read_frames(path, size=32)).shape == rotated_frame[::2, ::2].shape


@pytest.mark.parametrize(
    ("matrix", "transform"),
    [
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda frame: frame.swapaxes(0, 1)),
    ],
)
def test_read_frames_applies_mirroring(tmp_path, matrix, transform):
    frames = np.roll(make_ramp(2), 16, axis=2)
    path = encode_video(tmp_path / "selfie.mp4", frames)
    content = bytearray(path.read_bytes())
    a, b, c, d = (entry << 16 for entry in matrix)
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, a, b, 0, c, d, 0, 0, 0, 1 << 30)
    path.write_bytes(content)
    np.testing.assert_array_equal(next(video.read_frames(path)) > 128, transform(frames[0]) > 128)


def test_read_frames_keeps_16_bit_video_values(tmp_path):
    frames_uint16 = 7000 + make_ramp(1)[..., 0].astype(np.uint16)
    path = encode_video(
        tmp_path / "a.mkv", frames_uint16, "ffv1", "gray16le", input_format="gray16le"
    )
    np.testing.assert_array_equal(next(video.read_frames(path)), np.dstack([frames_uint16[0]] * 3))


def test_read_frames_rejects_unsupported_colour_matrix(tmp_path):
    options = {"x264-params": "colormatrix=ICtCp"}
    path = encode_video(tmp_path / "ictcp.mp4", make_ramp(1), codec_options=options)
    with pytest.raises(ValueError, match=r"ictcp\.mp4 has a colour matrix"):
        video.read_frames(path)


def test_read_frames_applies_start_stop_and_step(tmp_path):
    path = encode_video(tmp_path / "video.mkv", make_ramp(), "ffv1", "bgr0")
    assert get_ramp_indices(video.read_frames(path, start=3, stop=12, step=4)) == [3, 7, 11]
    assert next(video.read_frames(path, size=1000)).shape == (48, 64, 3)
    with pytest.raises(ValueError, match="no frames from start=40"):
        video.read_frames(path, start=40)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_read_frames_accepts_audio_longer_than_video(tmp_path, name):
    path = encode_video(tmp_path / name, make_ramp(), audio=np.zeros(4 * 8000))
    assert len(list(video.read_frames(path))) == 40


@pytest.mark.parametrize(("frame_rate", "sample_rate"), [(25, 8000), (120, 44100), (240, 48000)])
def test_read_frames_accounts_for_matroska_codec_delay(tmp_path, frame_rate, sample_rate):
    frames = np.zeros((frame_rate, 16, 16, 3), np.uint8)
    options = {"frame_rate": frame_rate, "sample_rate": sample_rate}
    path = encode_video(tmp_path / "video.mkv", frames, audio=np.zeros(sample_rate), **options)
    assert len(list(video.read_frames(path))) == frame_rate


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mp4", "libx264", {}),
        ("a.mp4", "libx264", {"container_options": {"movflags": "faststart"}}),
        ("a.mkv", "libx264", {}),
        ("a.mkv", "libx264", {"audio": np.zeros(12_800)}),
        ("a.avi", "mpeg4", {}),
    ],
)
@pytest.mark.parametrize("fraction", [0.1, 0.5, 0.7])
def test_read_frames_rejects_truncated_video(tmp_path, name, codec, options, fraction):
    path = encode_video(tmp_path / name, make_ramp(), codec, **options)
    path.write_bytes(path.read_bytes()[: int(fraction * path.stat().st_size)])
    with pytest.raises(ValueError, match=f"{name}.* is truncated"):
        list(video.read_frames(path))


def test_read_frames_rejects_non_video_before_iteration(tmp_path):
    (tmp_path / "empty.mp4").touch()
    for name in ("notes.txt", "notes.mp4"):
        (tmp_path / name).write_text("This is plain text, not a video.\n" * 500)
    with wave.open(str(tmp_path / "audio.wav"), "wb") as audio:
        audio.setparams((1, 2, 8000, 0, "NONE", ""))
        audio.writeframes(bytes(1600))
    (tmp_path / "directory").mkdir()
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match=path.name):
            video.read_frames(path)
    with pytest.raises(FileNotFoundError, match=r"missing\.mp4"):
        video.read_frames(tmp_path / "missing.mp4")


def test_read_frames_never_opens_url(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        with pytest.raises(FileNotFoundError, match="not a local file"):
            video.read_frames(url)
        playlist = tmp_path / "list.m3u8"
        playlist.write_text(
            f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n"
        )
        with pytest.raises(ValueError, match=r"list\.m3u8"):
            video.read_frames(playlist)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize("channels", [0, slice(3)])
@pytest.mark.parametrize("page_count", [1, 3, 12])
def test_read_frames_yields_every_tiff_page(tmp_path, page_count, channels):
    frames = make_ramp(page_count)
    first, *others = (Image.fromarray(frame[..., channels]) for frame in frames)
    first.save(tmp_path / "stack.TIF", save_all=True, append_images=others)
    np.testing.assert_array_equal(list(video.read_frames(tmp_path / "stack.TIF")), frames)


@pytest.mark.parametrize(
    "options",
    [
        {"imagej": True},
        {"imagej": True, "truncate": True, "byteorder": ">"},
        {"ome": True},
        {"compression": "zlib"},
        {"volumetric": True, "tile": (16, 16)},
    ],
    ids=str,
)
def test_read_frames_slices_tiff_stack(tmp_path, options):
    frames = make_ramp(12) * np.uint16(200)
    tifffile.imwrite(tmp_path / "stack.tif", frames[..., 0], **options)
    actual = np.array(list(video.read_frames(tmp_path / "stack.tif", start=1, step=5)))
    np.testing.assert_array_equal(actual, frames[1::5], strict=True)


def test_read_frames_decodes_only_requested_tiff_pages(tmp_path):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, np.zeros((200, 256, 256), np.uint8), compression="zlib")
    tracemalloc.start()
    try:
        assert len(list(video.read_frames(path, stop=2, max_memory=1e6))) == 2
        assert tracemalloc.get_traced_memory()[1] < 2e6  # the stack has 13 MB
    finally:
        tracemalloc.stop()
    with pytest.raises(ValueError, match="max_memory"):
        video.read_frames(path, max_memory=1e4)


def test_read_frames_rejects_truncated_tiff(tmp_path):
    path = tmp_path / "stack.tif"
    tifffile.imwrite(path, make_ramp(), imagej=True)
    path.write_bytes(path.read_bytes()[:100_000])
    with pytest.raises(ValueError, match=r"stack\.tif.* truncated"):
        video.read_frames(path)


def test_read_frames_rejects_hyperstack(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 2, 8, 8), np.uint8), imagej=True)
    with pytest.raises(ValueError, match=r"one stack axis.*\(5, 2\)"):
        video.read_frames(tmp_path / "stack.tif")


def test_read_frames_sorts_directory_naturally(tmp_path):
    for index, frame in enumerate(make_ramp(12)):
        Image.fromarray(frame[..., 0] if index % 2 else frame).save(tmp_path / f"Shot {index}.PNG")
    (tmp_path / "._Shot 1.PNG").write_bytes(b"AppleDouble metadata")
    (tmp_path / "notes.txt").write_text("not a frame")
    np.testing.assert_array_equal(list(video.read_frames(tmp_path)), make_ramp(12))
    assert get_ramp_indices(video.read_frames(tmp_path, size=32, start=9)) == [9, 10, 11]
    Image.new("L", (5, 5)).save(tmp_path / "Shot 12.png")
    with pytest.raises(ValueError, match=r"Shot 12\.png has shape"):
        list(video.read_frames(tmp_path))


@pytest.mark.parametrize(
    "format_name", [lambda index: f"at {index / 20} s", lambda index: f"camera2.{index}"]
)
def test_read_frames_distinguishes_decimal_point_from_separator(tmp_path, format_name):
    for index, frame in enumerate(make_ramp(25)):
        Image.fromarray(frame).save(tmp_path / f"{format_name(index)}.png")
    assert get_ramp_indices(video.read_frames(tmp_path)) == list(range(25))


def test_read_frames_keeps_16_bit_image_values(tmp_path):
    Image.fromarray(np.full((4, 4), 3000, np.uint16)).save(tmp_path / "0.png")
    frame = next(video.read_frames(tmp_path, size=2))
    np.testing.assert_array_equal(frame, np.full((2, 2, 3), 3000))


@pytest.mark.parametrize(("shape", "expected"), [((5, 6), (5, 6, 1)), ((5, 6, 4), (5, 6, 3))])
def test_iterate_frames_returns_colour_channels(shape, expected):
    assert [pixels.shape for pixels, _ in iterate_frames(np.zeros((2, *shape)))] == [expected] * 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ([], "empty"),
        (3, "path or frames"),
        (np.zeros((20, 20, 3)), "single image"),
        ([np.zeros((2, 2)), np.zeros((2, 3))], "frame 1 of source must have the shape"),
        ([np.full((2, 2), np.nan)], "NaN"),
    ],
)
def test_iterate_frames_rejects_invalid_source(source, message):
    with pytest.raises(ValueError, match=message):
        list(iterate_frames(source))
