"""Key frame extraction: one representative frame per visual cluster, or per shot."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from sparsekit._io.video.frames import FrameSource
from sparsekit._shared.normalization import normalize_rows
from sparsekit._shared.types import Bools, Floats
from sparsekit._shared.validation import as_count
from sparsekit.nmf import CompetitiveNMF
from sparsekit.video._shots.decoding import Transition
from sparsekit.video._shots.detection import FrameChunk, iterate_chunks

_MIN_CLUSTER_SIZE = 5
_MIN_CONTRAST = 0.004  # a frame with less RMS contrast, relative to the intensity range, is blank
_CHROMA_WEIGHT = 0.05  # weight of a frame's mean chroma in its pattern
_SIMILARITY_DECIMALS = 4  # similarities that agree to this precision are tied


@dataclass(frozen=True)
class KeyFrame:
    """A representative frame. It can be used as an index: ``frames[key]``.

    Parameters
    ----------
    frame : int
        Counted from 0.
    time : float or None
        In seconds, if the source has timestamps.
    n_frames : int
        The number of frames that it represents.

    Examples
    --------
    >>> "abc"[KeyFrame(1, None, 3)]
    'b'
    """

    frame: int
    time: float | None
    n_frames: int

    def __index__(self) -> int:
        return self.frame


def key_frames(
    source: FrameSource, *, max_error: float = 0.4, max_frames: int = 100, progress: bool = False
) -> list[KeyFrame]:
    """Extract one key frame per visual cluster, in a single pass and constant memory.

    Competitive incremental NMF (``nmf.CompetitiveNMF`` with ``max_error``) clusters the
    mean-subtracted, letterbox-cropped DC images, so a recurring view joins its earlier cluster.
    Each cluster keeps the frame with the highest cosine similarity to its running mean. Gradual
    transitions, blank frames and clusters of fewer than five frames, such as a flash, are
    excluded. An entirely blank video gives its first frame.

    Parameters
    ----------
    source : path or iterable of arrays
        As for ``detect_shots``.
    max_error : float in (0, 1]
        The threshold on the relative reconstruction error. Smaller values give more key frames.
    max_frames : int
        The maximum number of clusters; later frames join the nearest. Raise it for a long video.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    list of KeyFrame
        In order of time.

    References
    ----------
    Taught in lesson 12.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).random((2, 12, 16))
    >>> [(key.frame, key.n_frames) for key in key_frames([first] * 20 + [second] * 9 + [first] * 7)]
    [(0, 27), (20, 9)]
    """
    model = CompetitiveNMF(max_error=max_error, max_components=as_count(max_frames, "max_frames"))
    clusters: dict[int, _KeyFrameSelector] = defaultdict(_KeyFrameSelector)
    for chunk, patterns, is_valid in _extract_patterns(iterate_chunks(source, progress=progress)):
        if chunk.first_frame == 0:
            start_time = chunk.times[0]
        if is_valid.any():
            # NMF requires non-negative input, so concatenate the positive and negative parts.
            rectified = np.maximum(np.hstack([patterns[is_valid], -patterns[is_valid]]), 0)
            labels = np.full(len(is_valid), -1)
            labels[is_valid] = model.partial_fit(rectified).labels_
            for label in np.unique(labels[is_valid]):
                clusters[label].add_frames(chunk, patterns, labels == label)
    if not clusters:
        return [KeyFrame(0, start_time, chunk.first_frame + len(is_valid))]
    keys = _merge_small_clusters(sorted((cluster.key for cluster in clusters.values()), key=int))
    min_size = min(_MIN_CLUSTER_SIZE, max(key.n_frames for key in keys))
    return [key for key in keys if key.n_frames >= min_size]


def shot_table(
    source: FrameSource,
    *,
    threshold: float = 0.5,
    frame_rate: float | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Partition a video into shots, and select a key frame for each.

    A gradual transition is split between its two shots at its midpoint.

    Parameters
    ----------
    source : path or iterable of arrays
        As for ``detect_shots``.
    threshold : float in (0, 1)
        The minimum score of a transition.
    frame_rate : float, optional
        Frames per second, for the times. The default uses the file's timestamps.
    progress : bool
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each ``shot``, from 0: ``first_frame`` and ``last_frame``; ``start_time`` and
        ``end_time``, which is the next shot's start; a representative frame, ``key_frame``, and its
        ``key_time``; and its opening effect, ``opens_with``. Times are NaN without timestamps.

    Examples
    --------
    >>> first, second = np.random.default_rng(0).random((2, 12, 16))
    >>> shots = shot_table([first] * 50 + [second] * 25, frame_rate=25)
    >>> shots[["first_frame", "last_frame", "end_time", "opens_with"]]
          first_frame  last_frame  end_time opens_with
    shot...
    0               0          49       2.0      start
    1              50          74       3.0        cut
    """
    start_frames = [0]
    effects = ["start"]
    start_times = []
    shots: dict[int, _KeyFrameSelector] = defaultdict(_KeyFrameSelector)
    chunks = iterate_chunks(source, threshold, frame_rate, progress)
    for chunk, patterns, is_valid in _extract_patterns(chunks):
        start_frames += [
            (transition.start + transition.end + 1) // 2 for transition in chunk.transitions
        ]
        effects += [str(transition.effect) for transition in chunk.transitions]
        frame_indices = chunk.first_frame + np.arange(len(is_valid))
        times = np.array(chunk.times, float)
        start_times += list(times[np.isin(frame_indices, start_frames)])
        labels = np.searchsorted(start_frames, frame_indices, side="right") - 1
        # Invalid frames get a zero pattern, so one is selected only if its shot has no other.
        patterns[~is_valid] = 0
        for label in np.unique(labels):
            shots[label].add_frames(chunk, patterns, labels == label)
    end_time = times[-1] + (times[-1] - times[-2] if len(times) > 1 else 0)
    table = {
        "first_frame": start_frames,
        "last_frame": np.append(start_frames[1:], frame_indices[-1] + 1).astype(int) - 1,
        "start_time": start_times,
        "end_time": [*start_times[1:], end_time],
        "key_frame": [shot.key.frame for shot in shots.values()],
        "key_time": np.array([shot.key.time for shot in shots.values()], float),
        "opens_with": effects,
    }
    return pd.DataFrame(table).rename_axis("shot")


def _extract_patterns(chunks: Iterator[FrameChunk]) -> Iterator[tuple[FrameChunk, Floats, Bools]]:
    """Yield each chunk, its patterns, and a mask that excludes blank frames and transitions.

    A pattern is a flattened, mean-subtracted DC image of unit norm.
    """
    recent_transitions: list[Transition] = []
    for chunk in chunks:
        images = chunk.images[:, *chunk.crop]
        # Subtract the mean, which would dominate the cosine similarity of low-contrast frames.
        colour = images.mean(axis=(1, 2), keepdims=True, dtype=np.float64)
        chroma = colour - colour.mean(axis=3, keepdims=True)
        patterns: Floats = np.zeros(chunk.images.shape)
        patterns[:, *chunk.crop] = images - colour + _CHROMA_WEIGHT * chroma
        patterns = patterns.reshape(len(images), -1)
        norms = np.linalg.norm(patterns, axis=1)
        is_valid = norms > _MIN_CONTRAST * images[0].size ** 0.5
        recent_transitions = recent_transitions[-1:] + chunk.transitions
        frame_indices = chunk.first_frame + np.arange(len(images))
        for transition in recent_transitions:
            is_valid &= (
                (transition.kind == "cut")
                | (frame_indices < transition.start)
                | (frame_indices > transition.end)
            )
        yield chunk, normalize_rows(patterns), is_valid


def _merge_small_clusters(keys: list[KeyFrame]) -> list[KeyFrame]:
    """Merge each run of small clusters, as a fast pan produces, and keep its middle key frame."""
    is_small = np.array([key.n_frames < _MIN_CLUSTER_SIZE for key in keys])
    is_merged = (
        is_small[:-1]
        & is_small[1:]
        & (np.diff([key.frame for key in keys]) < 2 * _MIN_CLUSTER_SIZE)
    )
    runs = np.split(np.array(keys), np.flatnonzero(~is_merged) + 1)
    return [replace(run[len(run) // 2], n_frames=sum(key.n_frames for key in run)) for run in runs]


class _KeyFrameSelector:
    """A running sum of patterns, and the frame with the highest cosine similarity to it."""

    def __init__(self) -> None:
        self.key = KeyFrame(0, None, 0)
        self._pattern_sum = self._key_pattern = np.zeros(1)

    def add_frames(self, chunk: FrameChunk, patterns: Floats, is_member: Bools) -> None:
        member_patterns = patterns[is_member]
        frame_count = self.key.n_frames + len(member_patterns)
        self._pattern_sum = self._pattern_sum + member_patterns.sum(axis=0)
        # Rounding makes near-ties exact, so that the lowest index is selected.
        similarity = np.round(
            member_patterns @ self._pattern_sum / frame_count, _SIMILARITY_DECIMALS
        )
        tolerance = 10.0**-_SIMILARITY_DECIMALS
        if (
            not self.key.n_frames
            or similarity.max() > self._key_pattern @ self._pattern_sum / frame_count + tolerance
        ):
            index = int(np.flatnonzero(is_member)[similarity.argmax()])
            self._key_pattern = patterns[index].copy()
            self.key = KeyFrame(chunk.first_frame + index, chunk.times[index], 0)
        self.key = replace(self.key, n_frames=frame_count)
