"""Video fixtures, encoded directly with PyAV."""

from fractions import Fraction

import av
import numpy as np


def make_ramp(frame_count=40, height=48, width=64):
    """Return frames of level ``5 * index`` plus noise, with a white top left corner."""
    noise = np.random.default_rng(0).integers(0, 20, (frame_count, height, width, 1))
    levels = 5 * np.arange(frame_count).reshape(-1, 1, 1, 1)
    frames = (levels + noise + np.zeros(3)).astype(np.uint8)
    frames[:, :8, :8] = 255
    return frames


def get_ramp_indices(frames):
    """Recover the index that each frame had in ``make_ramp``."""
    return [round((np.median(frame) - 9.5) / 5) for frame in frames]


def encode_video(
    path,
    frames,
    codec="libx264",
    pix_fmt="yuv420p",
    *,
    frame_rate=25,
    timestamps_ms=None,
    input_format="rgb24",
    rotation=0,
    audio=None,
    sample_rate=8000,
    audio_delay=0,
    codec_options=None,
    container_options=None,
    title=None,
    **codec_attributes,
):
    """Encode ``frames``, and the mono samples ``audio`` from ``audio_delay`` seconds on."""
    time_base = Fraction(1, 1000) if timestamps_ms else Fraction(1, frame_rate)
    frames = [av.VideoFrame.from_ndarray(pixels, input_format) for pixels in frames]
    with av.open(str(path), "w", options=container_options) as container:
        stream = container.add_stream(codec, frame_rate, codec_options)
        size = {"width": frames[0].width, "height": frames[0].height}
        for name, value in dict(
            size, pix_fmt=pix_fmt, time_base=time_base, **codec_attributes
        ).items():
            setattr(stream.codec_context, name, value)
        if rotation:
            stream.set_display_rotation(rotation)
        if title:
            container.metadata["title"] = stream.metadata["title"] = title
        packets = []
        if audio is not None:
            audio_stream = container.add_stream("aac", sample_rate, layout="mono")
            samples = av.AudioFrame.from_ndarray(np.float32([audio]), "fltp", "mono")
            samples.sample_rate = sample_rate
            samples.pts = round(sample_rate * audio_delay)
            packets = audio_stream.encode(samples) + audio_stream.encode()
        for index, frame in enumerate(frames):
            frame.pts = timestamps_ms[index] if timestamps_ms else index
            frame.time_base = time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode() + packets)
    return path
