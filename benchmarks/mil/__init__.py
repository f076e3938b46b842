"""Benchmarks of ordered weighted averaging and the bag classifiers against baselines."""

from benchmarks.mil.quality import (
    evaluate_aggregators,
    evaluate_classic_benchmarks,
    evaluate_generated_problems,
    evaluate_held_out_problems,
    evaluate_rare_positives,
    evaluate_sparse_problems,
)
from benchmarks.mil.speed import (
    time_large_bags,
    time_mirealboost,
    time_owaboost,
    time_pooling,
    time_reading,
    time_scaling,
)

TIMED = [time_pooling, time_mirealboost, time_owaboost, time_large_bags, time_scaling, time_reading]
UNTIMED = [
    evaluate_held_out_problems,
    evaluate_classic_benchmarks,
    evaluate_sparse_problems,
    evaluate_rare_positives,
    evaluate_aggregators,
    evaluate_generated_problems,
]
