"""Proximal gradient descent: GISA, ISTA, FISTA and their variants."""

import math

from sparsekit.lp._coding.problem import Iterate, Iterates, Problem, has_converged
from sparsekit.lp._penalty import ThresholdOperator
from sparsekit.lp._thresholding import (
    MIN_RELATIVE_THRESHOLD,
    convert_threshold_to_lam,
    gst,
    gst_threshold,
)

_THRESHOLD_DECAY = 0.99
_THRESHOLD_DECAY_WITH_MOMENTUM = 0.97


def iterate_shrinkage(problem: Problem, operator: ThresholdOperator = gst) -> Iterates:
    """Iterate ``x <- operator(x + s A'(y - A x); s lam, p)``, with ``s = 1 / ||A||^2``."""
    A, y, p = problem.A, problem.y, problem.p
    At = A.T
    step_size = 1 / problem.dictionary.lipschitz
    x = extrapolated = problem.x0
    residual = extrapolated_residual = y - A @ x
    tau = gst_threshold(step_size * problem.lam, p)
    max_threshold = step_size * float(problem.penalty.compute_scores(At @ residual).max())
    threshold = max_threshold if problem.continuation else tau
    t = 1.0

    while True:
        threshold *= _THRESHOLD_DECAY_WITH_MOMENTUM if problem.momentum else _THRESHOLD_DECAY
        is_final_threshold = threshold <= max(tau, MIN_RELATIVE_THRESHOLD * max_threshold)
        step_lam = (
            step_size * problem.lam
            if is_final_threshold
            else convert_threshold_to_lam(threshold, p)
        )
        previous = x
        previous_residual = residual
        x = problem.penalty.shrink(
            extrapolated + step_size * (At @ extrapolated_residual), step_lam, operator
        )
        residual = y - A @ x
        yield Iterate(
            x, is_final_threshold and has_converged(x, extrapolated, problem.tol), residual
        )

        if not problem.momentum or (extrapolated - x) @ (x - previous) > 0:  # adaptive restart
            t = 1.0
        previous_t = t
        t = (1 + math.sqrt(1 + 4 * t**2)) / 2
        momentum = (previous_t - 1) / t
        extrapolated = x + momentum * (x - previous)
        extrapolated_residual = residual + momentum * (residual - previous_residual)
