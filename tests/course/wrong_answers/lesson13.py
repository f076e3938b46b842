"""Lesson 13: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from sklearn.metrics import silhouette_score

WRONG_ANSWERS = {
    "hoyer_by_hand": [(0.5, "fraction of zeros"), (1.4, "ratio")],
    "fair_labels": [
        (lambda H, W: H.argmax(axis=1), "five times"),
        (lambda H, W: (H * W.sum(axis=1)).argmax(axis=1), "sum"),
        (lambda H, W: (H * W.max(axis=1)).argmax(axis=1), "largest entry"),
    ],
    "silhouette": [(lambda D, labels: -silhouette_score(D, labels, metric="precomputed"), "sign")],
    "dispersion": [
        (lambda runs: np.mean(((runs[:, :, None] == runs[:, None]).mean(0) - 0.5) ** 2), "by 4"),
    ],
}
