"""Single-pass shot boundary detection, in overlapping chunks of frames."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np

from sparsekit._io.video.frames import FrameSource, iterate_frames
from sparsekit._shared.types import Floats, Floats32
from sparsekit._shared.validation import as_number
from sparsekit.video._shots.dc_images import compute_dc_image, standardize_images
from sparsekit.video._shots.decoding import ScoredWindow, Transition, decode_transitions
from sparsekit.video._shots.features import FAST_FORGETTING, WINDOW_SPANS, compute_nmf_errors

DEFAULT_THRESHOLD = 0.5
_CHUNK_FRAMES = 1024
_LOOKBACK_FRAMES = int(WINDOW_SPANS[-1])
_LOOKAHEAD_FRAMES = 3 * int(WINDOW_SPANS[-1])


def detect_shots(
    source: FrameSource,
    *,
    threshold: float = DEFAULT_THRESHOLD,
    frame_rate: float | None = None,
    progress: bool = False,
) -> list[Transition]:
    """Detect cuts, dissolves, fades and wipes with a pretrained MLP on frame-difference features.

    The MLP scores windows of up to 75 frames, and dynamic programming selects the best
    non-overlapping ones. Incremental NMF errors are 5 of its 25 features and add little accuracy.
    ``video.reference.inmf_scene_changes`` is the published detector, which thresholds that error.

    It makes one pass in constant memory. Raising ``threshold`` only removes transitions.

    Parameters
    ----------
    source : path or iterable of arrays
        A path for ``read_frames``, or non-negative grey, RGB or RGBA frames on any scale.
    threshold : float in (0, 1)
        The minimum score. Lower values increase recall and false positives.
    frame_rate : float, optional
        Frames per second, for the times. The default uses the file's timestamps.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    list of Transition
        In order of time.

    References
    ----------
    Bucak and Gunsel, ICIP 2007, for the incremental NMF error on DC images; the rest is ours.
    Taught in lesson 12.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).random((2, 12, 16))
    >>> transitions = detect_shots([first] * 50 + [second] * 9, frame_rate=25)
    >>> [(t.kind, t.start, t.start_time) for t in transitions]
    [('cut', 50, 2.0)]
    """
    chunks = iterate_chunks(source, threshold, frame_rate, progress)
    return [transition for chunk in chunks for transition in chunk.transitions]


def reconstruction_errors(source: FrameSource, *, forgetting: float = FAST_FORGETTING) -> Floats:
    """Compute each frame's incremental NMF error, which ``detect_shots`` uses as a feature.

    Parameters
    ----------
    source : path or iterable of arrays
        As for ``detect_shots``.
    forgetting : float in [0, 1]
        The forgetting factor. ``detect_shots`` uses 1/2, for which the error peaks at a cut, and
        1/16, for which it accumulates during a dissolve.

    Returns
    -------
    array (F,)
        The RMS error of a rank-1 incremental NMF of the DC images, before each update, relative to
        the range from black to white. It is 0 for the first frame.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).random((2, 12, 16))
    >>> int(reconstruction_errors([first] * 5 + [second] * 5).argmax())
    5
    """
    forgetting = as_number(forgetting, "forgetting", 0, 1)
    errors = [
        compute_nmf_errors(chunk.cropped_with_lookback, forgetting)[-len(chunk.times) :]
        for chunk in iterate_chunks(source)
    ]
    return np.hstack(errors)


class FrameChunk(NamedTuple):
    """Consecutive frames, and the transitions that start among them."""

    first_frame: int
    images: Floats32  # standardized DC images, (F, h, w, channels)
    crop: tuple[slice, slice]  # the rows and columns inside any letterbox
    times: list[float | None]
    transitions: list[Transition]
    cropped_with_lookback: Floats32  # the cropped images, preceded by the lookback frames


def iterate_chunks(
    source: FrameSource,
    threshold: float = DEFAULT_THRESHOLD,
    frame_rate: float | None = None,
    progress: bool = False,
) -> Iterator[FrameChunk]:
    """Yield chunks that partition the video, with transitions that score at least ``threshold``."""
    threshold = as_number(threshold, "threshold", 0, 1, exclude_low=True, exclude_high=True)
    frames = iterate_frames(source, frame_rate, progress, non_negative=True)
    images: list[Floats] = []
    times: list[float | None] = []
    offset = 0  # frame index of images[0]
    start = 0  # index in images at which the chunk starts
    previous_end = 0  # frame index at which the last transition ended
    while True:
        buffer_size = start + _CHUNK_FRAMES + _LOOKAHEAD_FRAMES
        for pixels, seconds in islice(frames, buffer_size - len(images)):
            images.append(compute_dc_image(pixels))
            times.append(seconds)
        is_last = len(images) < buffer_size
        stop = len(images) if is_last else start + _CHUNK_FRAMES
        X, crop = standardize_images(np.array(images))
        transitions = []
        for window in decode_transitions(X[:, *crop], max(previous_end - offset, start)):
            if window.s < stop:
                previous_end = offset + window.e
                if window.score >= threshold:
                    transitions.append(_make_transition(window, offset, times))
        yield FrameChunk(
            offset + start, X[start:stop], crop, times[start:stop], transitions, X[:stop, *crop]
        )
        if is_last:
            return
        n_dropped = stop - _LOOKBACK_FRAMES
        del images[:n_dropped], times[:n_dropped]
        offset += n_dropped
        start = _LOOKBACK_FRAMES


def _make_transition(window: ScoredWindow, offset: int, times: list[float | None]) -> Transition:
    """Convert a window in a buffer that starts at frame ``offset``."""
    start = window.s + 1
    end = max(window.e - 1, start)
    kind: Literal["cut", "gradual"] = "cut" if window.effect == "cut" else "gradual"
    return Transition(
        offset + start, offset + end, kind, times[start], times[end], window.effect, window.score
    )
