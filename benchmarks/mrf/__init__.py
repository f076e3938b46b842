"""Benchmarks of ``sparsekit.mrf``, with one module per task."""

from benchmarks.mrf.imputation import (
    evaluate_inpainting,
    evaluate_small_networks,
    time_inpainting,
    time_traffic_imputation,
)
from benchmarks.mrf.map_inference import (
    evaluate_marker_segmentation,
    evaluate_stereo_matching,
    time_map_inference,
)
from benchmarks.mrf.propagation import time_grid_propagation
from benchmarks.mrf.segmentation import (
    evaluate_segmentation,
    time_large_images,
    time_segmentation,
    time_threaded_segmentation,
)

TIMED = (
    time_grid_propagation,
    time_map_inference,
    evaluate_stereo_matching,
    evaluate_marker_segmentation,
    time_segmentation,
    time_large_images,
    time_threaded_segmentation,
    time_inpainting,
    time_traffic_imputation,
)
UNTIMED = (evaluate_segmentation, evaluate_inpainting, evaluate_small_networks)
