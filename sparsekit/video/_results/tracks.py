"""Constant-velocity tracks: association of detections, and merging of an object's fragments."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from sparsekit._shared.types import Bools, Floats
from sparsekit.video._results.detections import Detections

_MIN_HITS = 6  # unshared detections needed to confirm a track
_MAX_AGE_FRAMES = 1500  # timeout of the track of a stopped object, without detections
_MAX_MISSED_FRAMES = 2  # timeout of any other track
_VELOCITY_GAIN = 0.3
_COLOUR_GAIN = _VELOCITY_GAIN / 4
_VELOCITY_DAMPING = _VELOCITY_GAIN / 4  # per frame without a detection
_INACTIVE_TRACK_COST = 0.5
_GATED_COST = 1e3
_MIN_RESUME_DISPLACEMENT = 0.5  # in widths of the box
_MAX_FRAGMENT_GAP = 0.2  # relative to the square root of the area of the union box
_MIN_ADJACENT_FRACTION = 0.8  # of the shorter track's frames, for two tracks to be merged


class Trajectory(NamedTuple):
    """A finished track."""

    rows: Floats  # frame, time, left, top, right, bottom
    confidence: float


@dataclass(eq=False)
class Track:
    """The state of one object."""

    box: Floats
    colour: Floats
    initial_box: Floats
    objectness: float  # the mean over the unshared detections
    velocity: Floats = field(default_factory=lambda: np.zeros(2))
    rows: list[tuple[float, ...]] = field(default_factory=list)
    n_hits: int = 1  # frames with an unshared detection
    n_missed: int = 0  # frames since the last detection
    max_displacement: float = 0.0  # the largest displacement so far, in widths of the box
    is_finished: bool = False
    predecessor: Track | None = None  # the dormant track at whose position this one started

    @property
    def is_confirmed(self) -> bool:
        return self.max_displacement > 1 and self.n_hits >= _MIN_HITS

    @property
    def object_colour(self) -> Floats:
        """The colour for association. A departing object's detections include its ghost."""
        return (self.predecessor or self).colour

    def finish_trajectory(self) -> Trajectory:
        """Finish the track. Both confidence factors are 1/2 at the confirmation thresholds."""
        self.is_finished = True
        hit_factor = 1 - 0.5 ** (self.n_hits / _MIN_HITS)
        displacement_factor = 1 - 0.5**self.max_displacement
        return Trajectory(np.array(self.rows), self.objectness * hit_factor * displacement_factor)

    def is_expired(self, shape: tuple[int, ...]) -> bool:
        """Test for expiry. A confirmed track lost away from the border may have stopped."""
        is_inside = (self.box[:2] > 0).all() and (self.box[2:] < shape[::-1]).all()
        max_age = _MAX_AGE_FRAMES if is_inside and self.is_confirmed else _MAX_MISSED_FRAMES
        return self.n_missed > max_age

    def predict(self) -> None:
        """Advance the box by one frame."""
        if self.n_missed:
            self.velocity = self.velocity * (1 - _VELOCITY_DAMPING)
        self.box = self.box + np.tile(self.velocity, 2)
        self.n_missed += 1

    def update(self, box: Floats, colour: Floats, objectness: float) -> None:
        """Correct the predicted state with an unshared detection."""
        # A merge or split displaces one side of the box, so use the side with the smaller error.
        errors = (box - self.box).reshape(2, 2)
        error = np.where(np.abs(errors[0]) < np.abs(errors[1]), errors[0], errors[1])
        error = errors.mean(axis=0) if self.n_hits < _MIN_HITS else error
        self.velocity = self.velocity + max(_VELOCITY_GAIN, 1 / self.n_hits) * error
        self.colour = self.colour + max(_COLOUR_GAIN, 1 / self.n_hits) * (colour - self.colour)
        self.box = box
        self.n_hits += 1
        self.objectness += (objectness - self.objectness) / self.n_hits
        self.n_missed = 0
        displacement = np.abs((box - self.initial_box).reshape(2, 2)).min(axis=0)
        self.max_displacement = max(
            self.max_displacement, displacement.max() / (box[2:] - box[:2]).min()
        )

    def resume_predecessor(self) -> None:
        """Inherit the history of ``predecessor`` once this track has displacement.

        A static detection therefore never continues the track of a stopped object.
        """
        previous = self.predecessor
        if previous is None or self.max_displacement < _MIN_RESUME_DISPLACEMENT:
            return
        self.predecessor = None
        if previous.is_confirmed and not previous.is_finished:
            self.rows = previous.rows + self.rows
            weight = previous.n_hits / (previous.n_hits + self.n_hits)
            self.objectness += weight * (previous.objectness - self.objectness)
            self.colour = previous.colour
            self.n_hits += previous.n_hits
            self.max_displacement = max(self.max_displacement, previous.max_displacement)
            previous.n_hits = 0  # unconfirmed, so it expires

    def update_occluded(self, box: Floats) -> None:
        """Keep the prediction, clipped to a detection ``box`` shared with other tracks."""
        size = np.minimum(self.box[2:] - self.box[:2], box[2:] - box[:2])
        corner = np.clip(self.box[:2], box[:2], box[2:] - size)
        self.box = np.append(corner, corner + size)
        self.n_missed = 0


def _compute_areas(boxes: Floats) -> Floats:
    return np.asarray((boxes[..., 2:] - boxes[..., :2]).prod(axis=-1))


def associate_detections(tracks: list[Track], detections: Detections) -> list[Track]:
    """Update ``tracks`` with this frame's detections. Return new tracks for unmatched ones."""
    boxes, colours, objectness = detections
    for track in tracks:
        track.predict()
    predicted = np.reshape([track.box for track in tracks], (-1, 1, 4))
    track_colours = np.reshape([track.object_colour for track in tracks], (-1, 1, colours.shape[1]))
    overlaps = np.minimum(predicted, boxes)[..., 2:] - np.maximum(predicted, boxes)[..., :2]
    intersections = np.maximum(overlaps, 0).prod(axis=2)
    track_areas = _compute_areas(predicted)
    detection_areas = _compute_areas(boxes)
    in_gate = (overlaps > -np.sqrt(track_areas)[..., None] / 2).all(axis=2)
    is_active = np.array(
        [track.n_missed <= _MAX_MISSED_FRAMES and track.n_hits >= _MIN_HITS for track in tracks],
        np.bool_,
    )
    iou = intersections / (track_areas + detection_areas - intersections)
    costs = np.abs(track_colours - colours).mean(axis=2) - iou
    costs[~is_active] += _INACTIVE_TRACK_COST
    is_dormant = np.array([track.n_missed > _MAX_MISSED_FRAMES + 1 for track in tracks], np.bool_)
    resume_costs = np.where(in_gate & is_dormant[:, None], costs, np.inf)
    in_gate[is_dormant] = False
    pairs = zip(*linear_sum_assignment(np.where(in_gate, costs, _GATED_COST)), strict=True)
    assignment = {i: detection for i, detection in pairs if in_gate[i, detection]}
    # An unassigned active track that is mostly inside a detection is occluded, and shares it.
    for i in np.flatnonzero(is_active & (2 * intersections > track_areas).any(axis=1)):
        assignment.setdefault(i, intersections[i].argmax())
    track_counts = np.bincount(list(assignment.values()), minlength=len(boxes))
    is_unmatched = track_counts == 0
    is_inside = 2 * intersections > detection_areas
    for i, detection in assignment.items():
        if track_counts[detection] > 1:
            tracks[i].update_occluded(boxes[detection])
            continue
        # Unmatched detections in the predicted box that adjoin the matched one are fragments.
        box = boxes[detection]
        for fragment in np.flatnonzero(is_inside[i] & is_unmatched):
            if _are_adjacent(box, boxes[fragment]):
                box = _compute_union_box(box, boxes[fragment])
                is_unmatched[fragment] = False
        tracks[i].update(box, colours[detection], objectness[detection])
        tracks[i].resume_predecessor()
    # A small detection that is mostly inside a track's box starts no track.
    is_covered = is_inside[list(assignment)].any(axis=0)
    is_fragment = is_covered & (4 * detection_areas < track_areas.max(initial=0))
    unmatched = np.flatnonzero(is_unmatched & ~is_fragment)
    new_tracks = [Track(boxes[i], colours[i], boxes[i], objectness[i]) for i in unmatched]
    for track, track_costs in zip(new_tracks, resume_costs.T[unmatched], strict=True):
        if np.isfinite(track_costs).any():
            track.predecessor = tracks[track_costs.argmin()]
    return new_tracks


def _compute_union_box(first: Floats, second: Floats) -> Floats:
    return np.concatenate(
        [np.minimum(first, second)[..., :2], np.maximum(first, second)[..., 2:]], -1
    )


def _are_adjacent(first: Floats, second: Floats) -> Bools:
    gaps = np.maximum(first, second)[..., :2] - np.minimum(first, second)[..., 2:]
    size = np.sqrt(_compute_areas(_compute_union_box(first, second)))
    return np.asarray(gaps.max(axis=-1) <= _MAX_FRAGMENT_GAP * size)


def merge_fragment_tracks(tracks: list[Trajectory]) -> list[Trajectory]:
    """Merge tracks that are adjacent and move rigidly together. Sort the result by first frame."""
    merged: list[Trajectory] = []
    open_indices: list[int] = []  # of the merged tracks that later ones can overlap in time
    for track in sorted(tracks, key=lambda track: track.rows[0, 0]):
        open_indices = [i for i in open_indices if merged[i].rows[-1, 0] >= track.rows[0, 0]]
        for index in open_indices:
            if (merged_track := _merge_pair(merged[index], track)) is not None:
                merged[index] = merged_track
                break
        else:
            open_indices.append(len(merged))
            merged.append(track)
    return merged


def _merge_pair(first: Trajectory, second: Trajectory) -> Trajectory | None:
    _, i, j = np.intersect1d(first.rows[:, 0], second.rows[:, 0], True, return_indices=True)
    boxes, other_boxes = first.rows[i, 2:], second.rows[j, 2:]
    min_count = _MIN_ADJACENT_FRACTION * min(len(first.rows), len(second.rows))
    if _are_adjacent(boxes, other_boxes).sum() < min_count:
        return None
    union_boxes = _compute_union_box(boxes, other_boxes)
    offsets = (boxes - other_boxes).reshape(-1, 2, 2).mean(axis=1)
    if offsets.std(axis=0).max() > _MAX_FRAGMENT_GAP * np.sqrt(_compute_areas(union_boxes).mean()):
        return None
    rows = np.vstack([first.rows, np.delete(second.rows, j, axis=0)])
    rows[i, 2:] = union_boxes
    return Trajectory(rows[rows[:, 0].argsort()], max(first.confidence, second.confidence))
