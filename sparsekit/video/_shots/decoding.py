"""Window classification, and selection of the best non-overlapping transitions."""

import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Literal, NamedTuple

import numpy as np

from sparsekit._shared.types import Floats, Floats32, Ints
from sparsekit.video._shots.features import Windows, extract_window_features

type Effect = Literal["cut", "dissolve", "fade", "wipe"]
_MAX_FADE_GAP_FRAMES = 25  # a fade-out and a fade-in within this gap are merged
_MIN_SCORE = 0.01
_MAX_CUT_SPAN = 2  # a cut may have one blended frame
_FADE_CONTRAST_RATIO = 3
_FADE_IN_CONTRAST_RATIO = 2
_TRIM_RTOL = 1 / 128  # of the distance between a window's end frames


@dataclass(frozen=True)
class Transition:
    """A shot boundary. ``pandas.DataFrame(transitions)`` converts a list of them to a table.

    Attributes
    ----------
    start, end : int
        The first and last frame that belong to neither shot, counted from 0. For a cut both are
        the first frame of the new shot.
    kind : "cut" or "gradual"
    start_time, end_time : float or None
        In seconds, if the source has timestamps or a frame rate was given.
    effect : "cut", "dissolve", "fade", "wipe" or None
        A heuristic classification of the editing effect.
    score : float in [0, 1]
        The classifier's probability.

    Examples
    --------
    >>> import pandas as pd
    >>> pd.DataFrame([Transition(40, 40, "cut")])[["start", "end", "kind"]]
       start  end kind
    0     40   40  cut
    """

    start: int
    end: int
    kind: Literal["cut", "gradual"]
    start_time: float | None = None
    end_time: float | None = None
    effect: Effect | None = None
    score: float = 1.0


class ScoredWindow(NamedTuple):
    s: int
    e: int
    effect: Effect
    score: float


def compute_log_odds(windows: Windows) -> Floats:
    """Return the log-odds that each window contains exactly one transition."""
    feature_names, layers = _load_network()
    activations = windows.stack_log_features(feature_names)
    for depth, (weights, biases) in enumerate(layers):
        activations = (np.maximum(activations, 0) if depth else activations) @ weights + biases
    return np.asarray(activations[:, 0], np.float64)


def select_windows(s: Ints, e: Ints, gains: Floats) -> list[int]:
    """Return the non-overlapping windows of largest total gain (weighted interval scheduling)."""
    order = np.argsort(e, kind="stable")
    n_compatible = np.searchsorted(e[order], s[order], side="right").tolist()
    optimum = [0.0]  # optimum[k] is the maximum gain of the first k windows, ordered by e
    for k, gain in enumerate(gains[order].tolist()):
        optimum.append(max(optimum[k], optimum[n_compatible[k]] + gain))
    selected = []
    k = len(order)
    while k:
        if optimum[k] > optimum[k - 1]:
            selected.append(int(order[k - 1]))
            k = n_compatible[k - 1]
        else:
            k -= 1
    return selected[::-1]


def decode_transitions(images: Floats32, first_frame: int) -> list[ScoredWindow]:
    """Return the non-overlapping transitions that start at or after ``first_frame``."""
    windows = extract_window_features(images)
    gains = np.logaddexp(0, compute_log_odds(windows))  # -log(1 - p): the loss of a rejection
    scores = -np.expm1(-gains)
    candidates = np.flatnonzero((scores > _MIN_SCORE) & (windows.s >= first_frame))
    selected = select_windows(windows.s[candidates], windows.e[candidates], gains[candidates])
    transitions: list[ScoredWindow] = []
    follows_fade_out = False
    for w in candidates[selected]:
        s, e = _trim_window(images, int(windows.s[w]), int(windows.e[w]))
        score = float(scores[w])
        old_contrast, new_contrast = (float(images[t].std(axis=(0, 1)).sum()) for t in (s, e))
        is_wipe = windows.features["wipe_residual"][w] < windows.features["dissolve_residual"][w]
        effect = _classify_effect(e - s, is_wipe, old_contrast, new_contrast)
        is_fade_in = _FADE_IN_CONTRAST_RATIO * old_contrast < new_contrast
        if follows_fade_out and is_fade_in and s - transitions[-1].e <= _MAX_FADE_GAP_FRAMES:
            fade_out = transitions.pop()
            s = fade_out.s
            effect = "fade"
            score = max(score, fade_out.score)
        transitions.append(ScoredWindow(s, e, effect, score))
        follows_fade_out = effect == "fade" and new_contrast < old_contrast
    return transitions


def _classify_effect(span: int, is_wipe: bool, old_contrast: float, new_contrast: float) -> Effect:
    if span <= _MAX_CUT_SPAN:
        return "cut"
    if is_wipe:
        return "wipe"
    low, high = sorted((old_contrast, new_contrast))
    return "fade" if _FADE_CONTRAST_RATIO * low < high else "dissolve"


def _trim_window(images: Floats32, s: int, e: int) -> tuple[int, int]:
    """Return (s, e) without the frames that equal an end frame. Spans are quantized."""
    distance_to_start, distance_to_end = np.abs(images[s : e + 1] - images[[s, e], None]).mean(
        axis=(2, 3, 4)
    )
    tolerance = _TRIM_RTOL * distance_to_start[-1]
    n_leading = int(np.argmax(distance_to_start > tolerance)) - 1
    n_trailing = int(np.argmax(distance_to_end[::-1] > tolerance)) - 1
    return s + n_leading, e - n_trailing


@cache
def _load_network() -> tuple[list[str], list[tuple[Floats32, Floats32]]]:
    """Return the input feature names, and each layer's weights and biases.

    ``python -m tools.shot_network`` trains the network.
    """
    text = files("sparsekit.video._shots").joinpath("network.json").read_text(encoding="utf-8")
    network = json.loads(text)
    input_weights = network["input_weights"]
    layers = [(list(input_weights.values()), network["input_biases"])]
    layers += [(layer["weights"], layer["biases"]) for layer in network["layers"]]
    arrays = [(np.array(w, np.float32), np.array(b, np.float32)) for w, b in layers]
    return list(input_weights), arrays
