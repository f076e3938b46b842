"""Precision and recall, of masks and of transitions."""

from bisect import bisect_left
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.validation import as_count, as_floats, as_mask, as_numeric


class Detections(NamedTuple):
    """Confusion counts of a detector. Adding two instances sums their counts.

    ``precision`` is TP / (TP + FP), ``recall`` is TP / (TP + FN), and ``f_measure`` is their
    harmonic mean (F1). A ratio 0 / 0 is defined as 1.

    Attributes
    ----------
    hits, false_alarms, misses : int
        True positives (TP), false positives (FP) and false negatives (FN).

    Examples
    --------
    >>> pooled = Detections(hits=3, false_alarms=1, misses=0) + Detections(3, 1, 2)
    >>> pooled.precision, pooled.recall, pooled.f_measure
    (0.75, 0.75, 0.75)
    """

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    @property
    def precision(self) -> float:
        return _compute_rate(self.hits, self.false_alarms)

    @property
    def recall(self) -> float:
        return _compute_rate(self.hits, self.misses)

    @property
    def f_measure(self) -> float:
        return _compute_rate(2 * self.hits, self.false_alarms + self.misses)

    def __add__(self, other: Any) -> Detections:
        return Detections(*(left + right for left, right in zip(self, other, strict=True)))


def _compute_rate(n_correct: int, n_errors: int) -> float:
    return n_correct / (n_correct + n_errors) if n_errors else 1.0


def score_masks(truth: ArrayLike, found: ArrayLike) -> Detections:
    """Compare two masks of one shape, or two stacks of them, pixel by pixel.

    Parameters
    ----------
    truth : bool array
        The ground-truth mask.
    found : bool array
        The predicted mask.

    Returns
    -------
    Detections
        Counts of pixels.

    Examples
    --------
    >>> score_masks([1, 1, 0, 0], [1, 0, 1, 1])
    Detections(hits=1, false_alarms=2, misses=1)
    """
    shape = as_numeric(truth, "truth").shape
    true_mask = as_mask(truth, "truth", shape)
    predicted_mask = as_mask(found, "found", shape)
    n_true_positives = int(np.count_nonzero(true_mask & predicted_mask))
    n_predicted = int(np.count_nonzero(predicted_mask))
    n_true = int(np.count_nonzero(true_mask))
    return Detections(n_true_positives, n_predicted - n_true_positives, n_true - n_true_positives)


def score_transitions(truth: Iterable[Any], found: Iterable[Any], *, slack: int = 2) -> Detections:
    """Score detected transitions by a maximum one-to-one matching with the ground truth.

    A detection can match if its *midpoint* is within ``slack`` frames of the true interval, so a
    longer detection has no advantage. The ``kind`` of a transition is ignored.

    Parameters
    ----------
    truth : list
        The ground truth, as ``Transition``, (start, end) or frame indices. It may be empty.
    found : list
        The detections, in any of the same forms.
    slack : int
        The matching tolerance, in frames.

    Returns
    -------
    Detections
        Counts of transitions.

    Examples
    --------
    >>> score_transitions([10, (40, 60), 90], [11, (42, 50), (52, 58)])
    Detections(hits=2, false_alarms=1, misses=1)
    """
    slack = as_count(slack, "slack", 0)
    intervals = sorted(_as_intervals(truth, "truth"), key=lambda interval: interval[1])
    midpoints = sorted((start + end) / 2 for start, end in _as_intervals(found, "found"))
    n_true_positives = 0
    # Greedy matching is optimal: in order of interval end, take the earliest feasible midpoint.
    for start, end in intervals:
        index = bisect_left(midpoints, start - slack)
        if index < len(midpoints) and midpoints[index] <= end + slack:
            del midpoints[index]
            n_true_positives += 1
    return Detections(n_true_positives, len(midpoints), len(intervals) - n_true_positives)


def _as_intervals(transitions: Iterable[Any], name: str) -> list[tuple[float, float]]:
    if not isinstance(transitions, Iterable):
        raise ValueError(f"{name} must be a list of transitions; got {transitions!r}")
    intervals = []
    for item in transitions:
        bounds = as_floats((item.start, item.end) if hasattr(item, "end") else item, name).ravel()
        if bounds.size > 2 or bounds[0] > bounds[-1]:
            raise ValueError(
                f"{name} must contain frame indices or (start, end) pairs; got {item!r}"
            )
        intervals.append((float(bounds[0]), float(bounds[-1])))
    return intervals
