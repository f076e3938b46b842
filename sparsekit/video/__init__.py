"""Background subtraction, object tracking, shot boundary detection and key frame extraction."""

from sparsekit._io.video.reading import read_frames
from sparsekit.video import reference
from sparsekit.video._background.model import BackgroundModel
from sparsekit.video._results.crossings import count_crossings
from sparsekit.video._results.export import write_boxes, write_masks, write_shots
from sparsekit.video._results.objects import object_table, track_objects
from sparsekit.video._shots.dc_images import dc_images
from sparsekit.video._shots.decoding import Transition
from sparsekit.video._shots.detection import detect_shots, reconstruction_errors
from sparsekit.video._shots.key_frames import KeyFrame, key_frames, shot_table

__all__ = [
    "BackgroundModel",
    "KeyFrame",
    "Transition",
    "count_crossings",
    "dc_images",
    "detect_shots",
    "key_frames",
    "object_table",
    "read_frames",
    "reconstruction_errors",
    "reference",
    "shot_table",
    "track_objects",
    "write_boxes",
    "write_masks",
    "write_shots",
]
