"""Lesson 01: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import lp

WRONG_ANSWERS = {
    "threshold_by_hand": [((4, 4), "τ is larger"), ((8, 10), "raised to the power")],
    "soft_threshold": [
        (lambda y, lam: np.maximum(y - lam, 0), "Negative inputs"),
        (lambda y, lam: y * (abs(y) > lam), "hard thresholding"),
        (lambda y, lam: max(y, lam), "whole array"),
    ],
    "group_threshold": [
        (lp.gst, "each entry alone"),
        (lambda y, lam, p: y / np.linalg.norm(y) * lp.gst(np.linalg.norm(y), lam, p), "0/0"),
    ],
    "capped_threshold": [
        (lambda y, lam, a: lp.gst(y, lam, 1), "soft thresholding"),
        (lambda y, lam, a: np.where(abs(y) > a, y, lp.gst(y, lam, 1)), "local minimum"),
        (lambda y, lam, a: np.where(abs(y) > a + lam, y, lp.gst(y, lam, 1)), "lower before that"),
        (lambda y, lam, a: np.where(abs(y) > a + lam / 2, y, lp.gst(y, lam, 1)), "not at zero"),
    ],
    "rescale": [
        (lambda lam, p, b: lam * b, "p = 1 only"),
        (lambda lam, p, b: lam * b**p, "must grow by b²"),
    ],
}
