"""Video file decoding with PyAV: frames, timestamps, stream properties and truncation checks."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorPrimaries, ColorTrc, VideoReformatter
from numpy.typing import NDArray

from sparsekit._io.orientation import parse_display_matrix

type FrameSize = int | tuple[int, int] | None

DEFAULT_FRAME_RATE = 25
_TEXT_FORMATS = {"tty", "bin", "xbin", "adf", "idf"}  # FFmpeg renders text files as video
_MAX_CONTINUOUS_GAP_SECONDS = 1  # a longer jump in an MPEG stream marks a concatenation
_DURATION_TOLERANCE_FRAMES = 2.5  # muxers round the duration, and may count reordering delay


class Frame(NamedTuple):
    """Pixels, with their time since the first frame and their duration in seconds, if known."""

    pixels: NDArray[Any]
    time: float | None = None
    duration: float | None = None


@dataclass(frozen=True)
class VideoProperties:
    """The stream properties that re-encoding preserves, after the orientation is applied."""

    frame_rate: Fraction = Fraction(DEFAULT_FRAME_RATE)
    has_variable_frame_rate: bool = False
    sample_aspect_ratio: Fraction = Fraction(1)
    colour_matrix: int | None = None
    colour_primaries: int = ColorPrimaries.UNSPECIFIED
    transfer_function: int = ColorTrc.UNSPECIFIED
    mastering_display: bytes = b""  # FFmpeg's AVMasteringDisplayMetadata
    content_light_level: bytes = b""  # FFmpeg's AVContentLightMetadata

    @property
    def is_hdr(self) -> bool:
        """Whether the transfer function is PQ or HLG."""
        return self.transfer_function in (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


@contextmanager
def open_video(path: Path) -> Iterator[tuple[InputContainer, av.VideoStream]]:
    """Open a video file and select its first video stream that is not cover art."""
    message = f"{path} is not a video, or is truncated before its index"
    with path.open("rb") as file:
        if not file.peek(1):
            raise ValueError(f"{path} is empty")
        try:
            # With no protocol allowed, FFmpeg cannot open anything that a playlist refers to.
            container = av.open(file, "r", container_options={"protocol_whitelist": "none"})
        except (av.FFmpegError, OSError) as error:
            raise ValueError(message) from error
        with container:
            cover_art = av.stream.Disposition.attached_pic
            streams = [
                stream for stream in container.streams.video if not stream.disposition & cover_art
            ]
            if not streams:
                raise ValueError(f"{path} has no video stream")
            if container.format.name in _TEXT_FORMATS:
                raise ValueError(message)
            yield container, streams[0]


def read_video_properties(path: Path) -> VideoProperties:
    """Decode the first frame, which carries the orientation and colour tags."""
    with open_video(path) as (container, stream):
        frame, *_ = next(_decode_frames(container, stream))
        orientation = parse_display_matrix(frame.side_data.get("DISPLAYMATRIX"))
        ratio = stream.sample_aspect_ratio or Fraction(1)
        return VideoProperties(
            frame_rate=_get_frame_rate(stream),
            has_variable_frame_rate=_has_variable_frame_rate(path),
            sample_aspect_ratio=Fraction(
                *orientation.reorder_axes(ratio.numerator, ratio.denominator)
            ),
            colour_matrix=frame.colorspace,
            colour_primaries=frame.color_primaries,
            transfer_function=frame.color_trc,
            mastering_display=bytes(frame.side_data.get("MASTERING_DISPLAY_METADATA", b"")),
            content_light_level=bytes(frame.side_data.get("CONTENT_LIGHT_LEVEL", b"")),
        )


def read_video_frames(path: Path, size: FrameSize, frame_slice: slice) -> Iterator[Frame]:
    """Yield the upright RGB frames in ``frame_slice``. The first frame sets the shape of all."""
    reformatter = VideoReformatter()
    with open_video(path) as (container, stream):
        decoded = itertools.islice(_decode_frames(container, stream), frame_slice.stop)
        for index, (frame, time, duration) in enumerate(decoded):
            if index == 0:
                orientation = parse_display_matrix(frame.side_data.get("DISPLAYMATRIX"))
                upright_shape = fit_shape(orientation.reorder_axes(frame.height, frame.width), size)
                height, width = orientation.reorder_axes(*upright_shape)
                pixel_format = _choose_pixel_format(frame.format)
            if index < frame_slice.start or (index - frame_slice.start) % frame_slice.step:
                continue
            try:
                converted = reformatter.reformat(
                    frame, width, height, pixel_format, interpolation="AREA"
                )
            except (av.FFmpegError, OSError) as error:
                raise ValueError(
                    f"{path} has a colour matrix (code {frame.colorspace}) that FFmpeg cannot "
                    "convert to RGB; re-encode it as BT.709"
                ) from error
            pixels: NDArray[Any] = converted.to_ndarray()
            if pixels.ndim == 2:
                pixels = np.dstack([pixels] * 3)
            yield Frame(np.ascontiguousarray(orientation.apply(pixels)), time, duration)


def fit_shape(shape: tuple[int, int], size: FrameSize) -> tuple[int, int]:
    """Return the (height, width) of ``shape`` after resizing to ``size``, as in ``read_frames``."""
    if isinstance(size, tuple):
        return size
    scale = 1.0 if size is None else min(1.0, size / max(shape))
    height, width = (max(1, round(length * scale)) for length in shape)
    return height, width


def is_discontinuity(container: InputContainer, gap_seconds: float | Fraction) -> bool:
    """Return whether a jump in timestamps marks concatenated files rather than a pause."""
    return gap_seconds > _MAX_CONTINUOUS_GAP_SECONDS and _allows_concatenation(container)


def _allows_concatenation(container: InputContainer) -> bool:
    return bool(container.format.flags & av.format.Flags.ts_discont.value)


def _get_frame_rate(stream: av.VideoStream) -> Fraction:
    rate = stream.guessed_rate or Fraction(DEFAULT_FRAME_RATE)
    return Fraction(rate.numerator, rate.denominator)


def _has_variable_frame_rate(path: Path) -> bool:
    """Compare the intervals between all packets, without decoding: headers do not state it."""
    with open_video(path) as (container, stream):
        timestamps = []
        end_timestamp = 0
        with suppress(av.FFmpegError):  # corruption is reported when decoding reaches it
            for packet in container.demux(stream):
                if packet.pts is not None:
                    timestamps.append(packet.pts)
                    end_timestamp = max(end_timestamp, packet.pts + (packet.duration or 0))
    intervals = np.diff(np.unique([*timestamps, end_timestamp]))
    return bool(intervals.size and np.ptp(intervals) > 1)  # rounding accounts for one tick


def _choose_pixel_format(source_format: av.VideoFormat) -> str:
    bits = source_format.components[0].bits
    if "gray" in source_format.name and bits > 8:
        return "gray16le"
    return "rgb48le" if bits > 10 else "rgb24"


def _decode_frames(
    container: InputContainer, stream: av.VideoStream
) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Yield each frame with its time and stored duration, and raise if the file ends early."""
    time_base = stream.time_base or Fraction(0)
    frame_period = 1 / _get_frame_rate(stream)
    # Continuity counters jump where MPEG streams are concatenated, which flags a packet as corrupt.
    rejects_corrupt_packets = not _allows_concatenation(container)
    is_avi = container.format.name == "avi"  # AVI stores timestamps only in decoding order
    # FFmpeg subtracts the codec delay from audio timestamps, but not from Matroska's duration.
    codec_delays = {
        audio.index: audio.codec_context.initial_padding / audio.codec_context.sample_rate
        for audio in container.streams.audio
        if audio.codec_context and audio.codec_context.sample_rate
    }
    frame_count = 0
    previous_timestamp = None
    time = -frame_period
    max_interval = frame_period  # a screen recording may pause for seconds
    end_time = 0.0  # over all streams, since the audio may be longer than the video

    def describe_corruption() -> str:
        return f"{container.name} is truncated or corrupt after {frame_count} frames"

    try:
        for packet in container.demux():
            timestamp = packet.dts if packet.pts is None else packet.pts
            if timestamp is not None:
                packet_end = (timestamp + (packet.duration or 0)) * float(packet.time_base)
                end_time = max(end_time, packet_end + codec_delays.get(packet.stream_index, 0))
            if packet.stream is not stream:
                continue
            frames = stream.decode(packet)
            if (packet.is_corrupt and rejects_corrupt_packets) or any(
                frame.is_corrupt for frame in frames
            ):
                raise ValueError(describe_corruption())
            for frame in frames:
                timestamp = frame.dts if is_avi else frame.pts
                interval = frame_period
                if timestamp is not None and previous_timestamp is not None:
                    gap = (timestamp - previous_timestamp) * time_base
                    if gap > 0 and not is_discontinuity(container, gap):
                        interval = gap
                previous_timestamp = timestamp
                frame_count += 1
                time += interval
                max_interval = max(max_interval, interval)
                yield frame, float(time), frame.duration * float(time_base) or float(frame_period)
    except av.FFmpegError as error:
        raise ValueError(f"{describe_corruption()} ({error.strerror})") from error
    tolerance = _DURATION_TOLERANCE_FRAMES * max_interval
    if end_time < _get_header_duration(container, stream) - tolerance:
        raise ValueError(describe_corruption())


def _get_header_duration(container: InputContainer, stream: av.VideoStream) -> float:
    """Return the duration in seconds, or 0 for formats in which FFmpeg only estimates it."""
    format_name = container.format.name.split(",")[0]
    if format_name == "avi":  # FFmpeg scales an AVI's duration down to the bytes that are present
        return stream.frames * float(stream.time_base or 0)
    if format_name in ("mov", "matroska", "flv"):
        return (container.duration or 0) / av.time_base
    return 0.0
