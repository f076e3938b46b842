"""Video encoding that preserves the source's frame times, aspect ratio and colour tags."""

import itertools
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter
from numpy.typing import NDArray

from sparsekit._image.scaling import scale_to_uint8
from sparsekit._io.atomic import check_output_path
from sparsekit._io.video.audio import SAMPLE_RATE, AudioReader
from sparsekit._io.video.decoding import (
    DEFAULT_FRAME_RATE,
    Frame,
    VideoProperties,
    read_video_properties,
)
from sparsekit._io.video.frames import FrameSource
from sparsekit._io.video.reading import PathLike, expand_to_rgb, get_video_path

_CONTAINER_FORMATS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_TIME_BASE = Fraction(1, 90_000)
_H264_OPTIONS = {"crf": "18", "preset": "veryfast"}
# Matrix coefficients by their ITU-T H.273 code. Any other source is encoded as BT.601.
_BT601 = 6
_COLOUR_MATRICES = {1: Colorspace.ITU709, _BT601: Colorspace.ITU601, 9: Colorspace.BT2020}
# The units of the mastering display message in H.264.
_CHROMATICITY_SCALE = 50_000
_LUMINANCE_SCALE = 10_000


def validate_video_path(path: PathLike, *, overwrite: bool) -> Path:
    """Return ``path`` if it has a supported suffix and may be written."""
    if (
        not isinstance(path, str | os.PathLike)
        or Path(path).suffix.lower() not in _CONTAINER_FORMATS
    ):
        raise ValueError(f"path must end in {', '.join(_CONTAINER_FORMATS)}; got {path!r}")
    output_path = Path(path).expanduser()
    check_output_path(output_path, overwrite=overwrite)
    return output_path


def get_output_properties(source: FrameSource, frame_rate: float | None) -> VideoProperties:
    """Return the properties of ``source`` if it is a video file, and otherwise the defaults."""
    path = get_video_path(source)
    properties = read_video_properties(path) if path else VideoProperties()
    if frame_rate is None:
        return properties
    frame_period = Fraction(1 / float(frame_rate)).limit_denominator(_TIME_BASE.denominator)
    return replace(
        properties, frame_rate=1 / max(frame_period, _TIME_BASE), has_variable_frame_rate=False
    )


def convert_to_uint8(frames: Iterable[Frame], properties: VideoProperties) -> Iterator[Frame]:
    """Yield 8-bit RGB copies, scaling any other dtype by the range of its values so far."""
    # An HDR transfer function is defined on the full range of code values.
    black, white = (0.0, 65535.0) if properties.is_hdr else (np.inf, -np.inf)
    for frame in frames:
        pixels = frame.pixels
        if pixels.dtype != np.uint8:
            black = min(black, float(pixels.min()))
            white = max(white, float(pixels.max()))
            pixels = scale_to_uint8(pixels, black, white)
        yield frame._replace(pixels=expand_to_rgb(pixels))


def assign_durations(frames: Iterable[Frame]) -> Iterator[tuple[NDArray[Any], float, float]]:
    """Yield the pixels, start time and end time of each frame, which ends when the next starts."""
    frame_period = 1 / DEFAULT_FRAME_RATE
    pairs = itertools.pairwise(itertools.chain(frames, [None]))
    for index, (frame, next_frame) in enumerate(pairs):
        assert frame is not None
        start_time = index * frame_period if frame.time is None else frame.time
        if next_frame is None or next_frame.time is None:
            yield frame.pixels, start_time, start_time + (frame.duration or frame_period)
        else:
            yield frame.pixels, start_time, next_frame.time


def encode_video(
    file: BinaryIO,
    suffix: str,
    frames: Iterator[tuple[NDArray[Any], float, float]],
    properties: VideoProperties,
    audio: AudioReader | None = None,
) -> None:
    """Encode uint8 frames from ``assign_durations`` as H.264, or (H, W) frames in .mkv as FFV1."""
    first_frame = next(frames)
    first_pixels, time_origin, _ = first_frame
    container_format = _CONTAINER_FORMATS[suffix.lower()]
    is_lossless = first_pixels.ndim == 2 and container_format == "matroska"
    with av.open(file, "w", format=container_format) as container:
        encoder = _VideoEncoder(container, first_pixels, properties, is_lossless=is_lossless)
        if audio:
            audio_stream = container.add_stream("aac", SAMPLE_RATE, layout="stereo")
            audio.skip_until(time_origin)
        sample_count = 0
        for pixels, start_time, end_time in itertools.chain([first_frame], frames):
            container.mux(
                encoder.encode_frame(pixels, start_time - time_origin, end_time - time_origin)
            )
            for samples in audio.read_until(end_time) if audio else ():
                chunk = av.AudioFrame.from_ndarray(samples.copy(), "fltp", "stereo")
                chunk.sample_rate = SAMPLE_RATE
                chunk.pts = sample_count
                sample_count += chunk.samples
                container.mux(audio_stream.encode(chunk))
        container.mux(encoder.flush_packets())
        if audio:
            container.mux(audio_stream.encode())


class _VideoEncoder:
    """One video stream, whose packets carry the duration of their frames."""

    def __init__(
        self,
        container: OutputContainer,
        first_pixels: NDArray[Any],
        properties: VideoProperties,
        *,
        is_lossless: bool,
    ) -> None:
        height, width = first_pixels.shape[:2]
        # H.264 with 4:2:0 chroma, the only kind that every player decodes, has even dimensions.
        self._padding = (0, 0) if is_lossless else (height % 2, width % 2)
        self._durations: dict[int, int] = {}
        self._reformatter = VideoReformatter()
        self._conversion: dict[str, Any] = {}
        if first_pixels.ndim == 2:  # a mask has its source's timing and geometry, not its colours
            properties = VideoProperties(
                properties.frame_rate,
                properties.has_variable_frame_rate,
                properties.sample_aspect_ratio,
            )
        options = {} if is_lossless else _H264_OPTIONS | _format_hdr_options(properties)
        codec = "ffv1" if is_lossless else "libx264"
        self._stream: Any = container.add_stream(codec, properties.frame_rate, options)
        context: Any = self._stream.codec_context
        context.height = height + self._padding[0]
        context.width = width + self._padding[1]
        context.time_base = _TIME_BASE
        if properties.has_variable_frame_rate:
            # MP4 stores durations in decoding order, so B-frames would misstate the clip's length.
            context.max_b_frames = 0
        context.sample_aspect_ratio = properties.sample_aspect_ratio
        context.pix_fmt = "gray" if is_lossless else "yuv420p"
        if not is_lossless:
            matrix = (
                properties.colour_matrix if properties.colour_matrix in _COLOUR_MATRICES else _BT601
            )
            context.colorspace = matrix
            context.color_range = ColorRange.MPEG
            context.color_primaries = properties.colour_primaries
            context.color_trc = properties.transfer_function
            self._conversion = {
                "format": "yuv420p",
                "dst_colorspace": _COLOUR_MATRICES[matrix],
                "dst_color_range": ColorRange.MPEG,
            }

    def encode_frame(self, pixels: NDArray[Any], start_time: float, end_time: float) -> list[Any]:
        """Submit one frame and return the packets that are ready."""
        if any(self._padding):
            padding = [(0, length) for length in (*self._padding, 0)[: pixels.ndim]]
            pixels = np.pad(pixels, padding, "edge")
        frame = av.VideoFrame.from_ndarray(pixels, "gray" if pixels.ndim == 2 else "rgb24")
        frame = self._reformatter.reformat(frame, **self._conversion)
        frame.pts = timestamp = round(start_time / _TIME_BASE)
        frame.time_base = _TIME_BASE
        self._durations[timestamp] = round(end_time / _TIME_BASE) - timestamp
        return self._set_durations(self._stream.encode(frame))

    def flush_packets(self) -> list[Any]:
        """Return the packets that the encoder still buffers."""
        return self._set_durations(self._stream.encode())

    def _set_durations(self, packets: list[Any]) -> list[Any]:
        for packet in packets:
            packet.duration = self._durations.pop(packet.pts, 0)
        return packets


def _format_hdr_options(properties: VideoProperties) -> dict[str, str]:
    """Translate HDR10 static metadata from FFmpeg's structures to x264's parameters."""
    parameters = []
    if properties.mastering_display:
        *rationals, has_primaries, has_luminance = struct.unpack_from(
            "22i", properties.mastering_display
        )
        if has_primaries and has_luminance:
            values = [Fraction(*pair) for pair in itertools.batched(rationals, 2, strict=True)]
            coordinates = [round(value * _CHROMATICITY_SCALE) for value in values[:8]]
            red, green, blue, white = (
                f"({x},{y})" for x, y in itertools.batched(coordinates, 2, strict=True)
            )
            minimum, maximum = (round(value * _LUMINANCE_SCALE) for value in values[8:])
            parameters.append(
                f"mastering-display=G{green}B{blue}R{red}WP{white}L({maximum},{minimum})"
            )
    if properties.content_light_level:
        max_content, max_average = struct.unpack_from("2I", properties.content_light_level)
        parameters.append(f"cll={max_content},{max_average}")
    return {"x264-params": ":".join(parameters)} if parameters else {}
