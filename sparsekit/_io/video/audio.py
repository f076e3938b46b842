"""Sequential reading of a video file's audio, aligned with its frame times."""

from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from sparsekit._io.video.decoding import is_discontinuity

SAMPLE_RATE = 48_000
_MAX_JITTER_SECONDS = 0.01  # smaller gaps between audio frames come from rounded timestamps


class AudioReader:
    """The first audio stream as stereo samples, with time 0 at the first video frame."""

    def __init__(self, container: InputContainer, video_stream: av.VideoStream) -> None:
        start_time = float((video_stream.start_time or 0) * (video_stream.time_base or 0))
        self._chunks = _decode_audio(container, start_time)
        self._buffer = _make_silence(0)
        self._position = 0

    def read_until(self, time: float) -> Iterator[NDArray[Any]]:
        """Yield (2, n) chunks up to ``time`` in seconds, with silence after the stream's end."""
        while (sample_count := round(time * SAMPLE_RATE) - self._position) > 0:
            while not self._buffer.size:
                self._buffer = next(self._chunks, _make_silence(sample_count))
            chunk = self._buffer[:, : min(sample_count, SAMPLE_RATE)]
            self._buffer = self._buffer[:, chunk.shape[1] :]
            self._position += chunk.shape[1]
            yield chunk

    def skip_until(self, time: float) -> None:
        """Discard the samples before ``time``."""
        for _ in self.read_until(time):
            pass


def _make_silence(sample_count: int) -> NDArray[Any]:
    return np.broadcast_to(np.float32(0), (2, sample_count))


def _decode_audio(container: InputContainer, start_time: float) -> Iterator[NDArray[Any]]:
    """Yield resampled chunks from ``start_time`` on, zero-filling an initial delay and dropouts."""
    resampler = av.AudioResampler("fltp", "stereo", SAMPLE_RATE)
    expected_time = start_time
    skip_count = 0
    for index, frame in enumerate(container.decode(audio=0)):
        gap = 0.0 if frame.time is None else frame.time - expected_time
        expected_time += gap + frame.samples / frame.sample_rate
        if index == 0 and gap < 0:
            skip_count = round(-gap * SAMPLE_RATE)
        elif index == 0 or (gap > _MAX_JITTER_SECONDS and not is_discontinuity(container, gap)):
            yield _make_silence(round(gap * SAMPLE_RATE))
        frame.pts = None
        for resampled in resampler.resample(frame):
            yield resampled.to_ndarray()[:, skip_count:]
            skip_count = max(skip_count - resampled.samples, 0)
