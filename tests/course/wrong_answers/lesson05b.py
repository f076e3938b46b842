"""Lesson 05b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit.mrf.reference import viterbi


def run_forward_pass(h, alpha, cap):
    for b in range(1, len(h)):
        h[b] = min(h[b], h[b - 1] + alpha)
    return np.minimum(h, h.min() + alpha * cap)


def compute_untruncated(h, alpha, cap):
    return np.min(h + alpha * np.abs(np.arange(len(h)) - np.arange(len(h))[:, None]), axis=1)


def propagate_one_label(h, alpha, cap):
    padded = np.pad(h, 1, constant_values=np.inf)
    return np.min([h, padded[2:] + alpha, padded[:-2] + alpha], axis=0).clip(
        max=h.min() + alpha * cap
    )


def skip_first_label(h, alpha, cap):
    m = run_forward_pass(h, alpha, cap)
    for b in range(len(m) - 2, 0, -1):
        m[b] = min(m[b], m[b + 1] + alpha)
    return m


def sum_with_full_data_costs(D, V):
    return sum(viterbi(chain, V)[1] for chain in [*D, *D.swapaxes(0, 1)])


WRONG_ANSWERS = {
    "viterbi_by_hand": [
        (((3, 7), (0, 0, 0)), "never changed"),
        (((3, 5), (0, 1, 0)), "per-pixel minima"),
        ((3, (0, 0, 0)), "two entries"),
    ],
    "linear_message": [
        (run_forward_pass, "one direction"),
        (compute_untruncated, "more than"),
        (propagate_one_label, "already updated"),
        (skip_first_label, "at index 0"),
    ],
    "first_bound": [
        (sum_with_full_data_costs, "twice"),
        (lambda D, V: sum_with_full_data_costs(D, V) / 2, "do not halve"),
    ],
}
