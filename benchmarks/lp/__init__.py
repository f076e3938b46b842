"""Benchmarks of lp sparse coding against other libraries."""

from benchmarks.lp.dictionaries import time_dictionary_learning
from benchmarks.lp.recognition import evaluate_face_recognition
from benchmarks.lp.reconstruction import evaluate_lam_selection, evaluate_mri, time_mri
from benchmarks.lp.regression import (
    evaluate_regression_defaults,
    evaluate_regression_prediction,
    time_cross_validation,
    time_regression_defaults,
    time_tall_lasso,
)
from benchmarks.lp.solvers import evaluate_recovery, time_batch_coding, time_sparse_coding
from benchmarks.lp.thresholds import time_thresholding

TIMED = [
    time_thresholding,
    time_sparse_coding,
    time_batch_coding,
    time_tall_lasso,
    time_regression_defaults,
    time_cross_validation,
    time_mri,
    time_dictionary_learning,
]
UNTIMED = [
    evaluate_recovery,
    evaluate_face_recognition,
    evaluate_regression_defaults,
    evaluate_mri,
    evaluate_lam_selection,
    evaluate_regression_prediction,
]
