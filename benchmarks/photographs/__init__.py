"""Denoising and deblurring against other libraries."""

from benchmarks.photographs.deblurring import (
    evaluate_blind_deblurring,
    evaluate_blind_robustness,
    evaluate_camera_shake,
    evaluate_deblurring,
    evaluate_text_deblurring,
    evaluate_volume_deblurring,
    time_blind_deblurring,
    time_deblurring,
    time_large_images,
    time_threaded_deblurring,
    time_volume_deblurring,
)
from benchmarks.photographs.denoising import (
    evaluate_camera_noise,
    evaluate_fluorescence,
    evaluate_other_noise,
    evaluate_weak_noise,
    evaluate_white_noise,
    time_denoising,
    time_threaded_denoising,
)

TIMED = [
    time_denoising,
    time_threaded_denoising,
    time_deblurring,
    time_blind_deblurring,
    time_volume_deblurring,
    time_threaded_deblurring,
    time_large_images,
]
UNTIMED = [
    evaluate_camera_noise,
    evaluate_white_noise,
    evaluate_other_noise,
    evaluate_weak_noise,
    evaluate_fluorescence,
    evaluate_deblurring,
    evaluate_camera_shake,
    evaluate_text_deblurring,
    evaluate_blind_deblurring,
    evaluate_blind_robustness,
    evaluate_volume_deblurring,
]
