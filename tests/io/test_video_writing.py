"""write_masks, write_boxes and write_shots, with their output decoded directly by PyAV."""

from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from skimage import data

from sparsekit import video
from tests.io.video_files import encode_video, make_ramp

BACKGROUND = data.coffee()[::4, ::4]
IMAGES = np.array(
    [image[::6, ::6][:48, :64] for image in (data.coffee(), data.astronaut(), data.chelsea())]
)
BOXES = pd.DataFrame({"object": [0], "frame": 1, "left": 20, "top": 30, "right": 60, "bottom": 80})
WRITERS = ["masks.mkv", "masks.mp4", "boxes.mov", "boxes.mkv", "shots"]
BT709 = 1
BT2020 = 9
PQ = 16
HLG = 18


def make_shots(*spans):
    return pd.DataFrame(spans, columns=["first_frame", "last_frame"])


def export_video(writer, source, directory):
    """Write every frame of ``source`` with the function and suffix that ``writer`` names."""
    if writer.startswith("masks"):
        return video.write_masks(source, directory / writer)
    if writer.startswith("boxes"):
        return video.write_boxes(source, BOXES[:0], directory / writer)
    frame_count = len(source if isinstance(source, np.ndarray) else list(video.read_frames(source)))
    return video.write_shots(source, make_shots((0, frame_count - 1)), directory)[0]


def decode_frames(path):
    with av.open(str(path)) as container:
        return list(container.decode(video=0))


def decode_audio(path):
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray()[0] for frame in container.decode(audio=0)])


def get_video_duration(path):
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        return (
            float(stream.duration * stream.time_base)
            if stream.duration
            else container.duration / 1e6
        )


def test_write_masks_is_lossless_in_mkv(tmp_path):
    noise = np.random.default_rng(0).normal(0, 2, (50, 99, 149, 3))
    frames = (BACKGROUND[:99, :149] + noise).clip(0, 255).astype(np.uint8)
    for index, frame in enumerate(frames[30:]):
        frame[40:56, 2 * index : 2 * index + 16] = (20, 90, 240)
    model = video.BackgroundModel(threshold=2)
    path = video.write_masks(frames, tmp_path / "masks.mkv", model=model, frame_rate=10)
    assert model.n_frames_ == 0
    expected = 255 * np.array([model.apply(frame) for frame in frames])
    assert expected.any()
    np.testing.assert_array_equal(np.array(list(video.read_frames(path)))[..., 0], expected)
    assert get_video_duration(path) == pytest.approx(5)
    lossy_path = video.write_masks(frames, tmp_path / "masks.mp4", model=model)
    np.testing.assert_allclose(
        np.array(list(video.read_frames(lossy_path)))[:, :99, :149, 0], expected, atol=100
    )


def test_write_masks_keeps_existing_file_on_error(tmp_path):
    path = tmp_path / "masks.mp4"
    path.write_text("original")
    frames = [BACKGROUND] * 3
    with pytest.raises(FileExistsError, match="overwrite"):
        video.write_masks(frames, path)
    with pytest.raises(ValueError, match="frame 3"):
        video.write_masks([*frames, BACKGROUND[1:]], path, overwrite=True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["original"]
    assert len(decode_frames(video.write_masks(frames, path, overwrite=True))) == 3


@pytest.mark.parametrize("image", [BACKGROUND, BACKGROUND[:, :149, 0] / 255], ids=["rgb", "float"])
def test_write_boxes_draws_at_table_coordinates(tmp_path, image):
    path = video.write_boxes([image] * 3, BOXES, tmp_path / "new" / "boxes.mp4")
    unannotated, annotated, _ = np.array(list(video.read_frames(path)), float)
    rows, columns = np.nonzero(np.abs(annotated - unannotated).max(axis=2) > 70)
    box_bounds = columns.min(), rows.min(), columns.max(), rows.max()
    np.testing.assert_allclose(box_bounds, [20, 30, 59, 79], atol=1)


@pytest.mark.parametrize(("name", "delay"), [("a.mp4", 0), ("a.mkv", 0.5), ("a.ts", 0)])
def test_write_shots_cuts_frames_and_audio(tmp_path, name, delay):
    times = np.arange(round(16_000 * delay), 48_000) / 16_000
    tones = 0.5 * np.sin(2 * np.pi * 300 * (1 + times // 1) * times)  # 300, 600 and 900 Hz
    options = {"audio": tones, "sample_rate": 16_000, "audio_delay": delay}
    path = encode_video(tmp_path / name, np.repeat(IMAGES, 25, axis=0), **options)
    shots = video.shot_table(path)
    clips = video.write_shots(path, shots[1:], tmp_path / "clips")
    assert [clip.name for clip in clips] == ["shot-0001.mp4", "shot-0002.mp4"]
    for clip, image, frequency in zip(clips, IMAGES[1:], [600, 900], strict=True):
        frames = np.array(list(video.read_frames(clip)), float)
        assert len(frames) == 25
        assert np.abs(frames - image).mean(axis=(1, 2, 3)).max() < 8
        samples = decode_audio(clip)
        assert len(samples) == pytest.approx(48_000, abs=1024)
        for window in samples[480:2880], samples[45_120:47_520]:  # within a frame of each end
            assert 20 * np.abs(np.fft.rfft(window)).argmax() == frequency
    with pytest.raises(FileExistsError, match="shot-0001"):
        video.write_shots(path, shots, tmp_path / "clips")
    assert sorted((tmp_path / "clips").iterdir()) == clips


VARIABLE_TIMESTAMPS_MS = {
    "long_first_frame": [0, *range(1000, 4000, 40)],
    "long_frame_before_cut": [*range(0, 800, 40), *range(2000, 4000, 40)],
    "short_first_frame": [0, 1, *range(200, 2000, 200), *range(2000, 4000, 40)],
    "irregular": [0, 30, 700, 720, 1500, 1990, 2000, 2900, 2910, 3000, 3920, 3960],
}


@pytest.mark.parametrize("suffix", ["mkv", "mp4"])
@pytest.mark.parametrize("pattern", VARIABLE_TIMESTAMPS_MS)
def test_write_shots_synchronizes_variable_frame_rate(tmp_path, pattern, suffix):
    timestamps = VARIABLE_TIMESTAMPS_MS[pattern]
    audio = np.zeros(4 * 48_000)
    audio[96_960:97_400] = 0.8 * np.sin(np.arange(440) / 5)  # a pulse at 2.02 s
    frames = np.zeros((len(timestamps), 16, 16, 3), np.uint8)
    options = {"timestamps_ms": timestamps, "audio": audio, "sample_rate": 48_000}
    source = encode_video(tmp_path / f"source.{suffix}", frames, **options)
    cut_index = timestamps.index(2000)
    clips = video.write_shots(
        source, make_shots((0, cut_index - 1), (cut_index, len(frames) - 1)), tmp_path
    )
    assert get_video_duration(clips[0]) == pytest.approx(2, abs=0.002)
    assert len(list(video.read_frames(clips[0]))) == cut_index
    assert np.abs(decode_audio(clips[0])).max() < 0.05
    pulse_time = np.argmax(np.abs(decode_audio(clips[1])) > 0.2) / 48_000
    assert pulse_time == pytest.approx(0.02, abs=0.002)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize("pattern", VARIABLE_TIMESTAMPS_MS)
def test_writers_keep_frame_times(tmp_path, pattern, writer):
    timestamps = VARIABLE_TIMESTAMPS_MS[pattern]
    frames = np.zeros((len(timestamps), 16, 16, 3), np.uint8)
    source = encode_video(tmp_path / "source.mkv", frames, timestamps_ms=timestamps)
    path = export_video(writer, source, tmp_path)
    np.testing.assert_allclose(
        [1000 * frame.time for frame in decode_frames(path)], timestamps, atol=1
    )
    assert get_video_duration(path) == pytest.approx(4, abs=0.002)


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(("rotation", "expected"), [(0, (16, 9)), (90, (9, 16)), (180, (16, 9))])
def test_writers_keep_display_aspect_ratio(tmp_path, writer, rotation, expected):
    options = {"rotation": rotation, "sample_aspect_ratio": Fraction(4, 3)}
    source = encode_video(tmp_path / "source.mp4", make_ramp(3), **options)
    with av.open(str(export_video(writer, source, tmp_path))) as container:
        stream = container.streams.video[0]
        context = stream.codec_context
        assert stream.sample_aspect_ratio * Fraction(context.width, context.height) == Fraction(
            *expected
        )


@pytest.mark.parametrize("writer", WRITERS[2:])
@pytest.mark.parametrize(
    ("tags", "codec", "pix_fmt"),
    [
        ((BT709, BT709, BT709), "libx264", "yuv420p"),
        ((BT2020, BT2020, HLG), "libx264", "yuv420p10le"),
        ((BT2020, BT2020, PQ), "ffv1", "yuv420p12le"),
    ],
)
def test_writers_keep_colour_tags_and_code_values(tmp_path, writer, tags, codec, pix_fmt):
    yuv = np.repeat(np.uint8([120, 120, 120, 120, 100, 160]), 12 * 64).reshape(72, 64)
    options = dict(zip(("colorspace", "color_primaries", "color_trc"), tags, strict=True))
    source = tmp_path / "source.mkv"
    encode_video(source, [yuv] * 3, codec, pix_fmt, input_format="yuv420p", **options)
    frame = decode_frames(export_video(writer, source, tmp_path))[0]
    assert (frame.colorspace, frame.color_primaries, frame.color_trc) == tags
    np.testing.assert_allclose(frame.to_ndarray().astype(int), yuv, atol=2)


def test_write_shots_keeps_hdr10_static_metadata(tmp_path):
    mastering_display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    options = {"x264-params": f"mastering-display={mastering_display}:cll=1000,400"}
    source = encode_video(tmp_path / "a.mp4", make_ramp(3), codec_options=options, color_trc=PQ)
    expected = decode_frames(source)[0].side_data
    actual = decode_frames(export_video("shots", source, tmp_path))[0].side_data
    for name in ("MASTERING_DISPLAY_METADATA", "CONTENT_LIGHT_LEVEL"):
        assert bytes(actual.get(name)) == bytes(expected.get(name))


@pytest.mark.parametrize("writer", WRITERS[1:])
@pytest.mark.parametrize(("height", "width"), [(45, 80), (46, 79), (1, 1)])
def test_writers_pad_odd_size_to_420(tmp_path, writer, height, width):
    frames = np.full((3, height, width, 3), 200, np.uint8)
    frame = decode_frames(export_video(writer, frames, tmp_path))[0]
    assert frame.format.name == "yuv420p"
    assert (frame.height, frame.width) == (height + height % 2, width + width % 2)
    assert np.ptp(frame.to_ndarray(format="rgb24")) <= 2  # the padding replicates the border


@pytest.mark.parametrize(
    "spans", [[(0, 20)], [(0, 9), (10, 499)], [(0, 19), (20, 29)], [(0, 9), (30, 39)]]
)
def test_write_shots_rejects_shot_past_end_of_source(tmp_path, spans):
    existing_path = tmp_path / "shot-0000.mp4"
    existing_path.write_text("original")
    with pytest.raises(ValueError, match=f"last_frame={spans[-1][1]}"):
        video.write_shots(make_ramp(20), make_shots(*spans), tmp_path, overwrite=True)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"original"]
