"""Lesson 10: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "one_update": [([1, 0.75], "inverted"), ([3, 4], "divided")],
    "half_life": [(lambda eta: 1 / eta, "window length")],
    "cost_from_summary": [
        (
            lambda W, S_yh, S_hh, S_yy: S_yy - 2 * np.sum(W * S_yh) + np.sum(W.T @ W * S_hh),
            "one half",
        ),
    ],
    "hals_sweep": [
        (lambda x, Q, b: np.maximum(x - (Q @ x - b) / np.diag(Q), 0), "all entries at once")
    ],
    "kkt": [
        (lambda x, Q, b: np.abs(x * (Q @ x - b)).max(), "locked zero"),
        (lambda x, Q, b: np.abs(Q @ x - b).max(), "gradient's magnitude"),
        (lambda x, Q, b: np.minimum(x, Q @ x - b).max(), "absolute values"),
    ],
}
