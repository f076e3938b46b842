"""Background modelling against OpenCV, and shot detection against PySceneDetect."""

from benchmarks.video.background import (
    evaluate_counting,
    evaluate_dynamic_backgrounds,
    evaluate_empty_scenes,
    evaluate_foreground,
    evaluate_large_frames,
    evaluate_sudden_dimming,
    evaluate_vibration,
    measure_long_video,
    time_background_model,
)
from benchmarks.video.shots import (
    evaluate_nmf_ablation,
    evaluate_shot_detection,
    time_shot_detection,
)

TIMED = [time_background_model, time_shot_detection]
UNTIMED = [
    evaluate_foreground,
    evaluate_vibration,
    evaluate_empty_scenes,
    evaluate_sudden_dimming,
    evaluate_dynamic_backgrounds,
    evaluate_large_frames,
    evaluate_counting,
    evaluate_shot_detection,
    evaluate_nmf_ablation,
    measure_long_video,
]
