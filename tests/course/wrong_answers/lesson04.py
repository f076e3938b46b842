"""Lesson 04: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import lp


def fit_without_dual(A, y, lams, q):
    e = np.zeros(len(y))
    for lam in lams:
        x = np.linalg.lstsq(A, y - e)[0]
        e = lp.gst(y - A @ x, lam, q)
    return x


def fit_ignoring_q(A, y, lams, q):
    e = u = np.zeros(len(y))
    for lam in lams:
        x = np.linalg.lstsq(A, y + u - e)[0]
        e = lp.gst(y + u - A @ x, lam, 1)
        u = u + y - A @ x - e
    return x


WRONG_ANSWERS = {
    "robust_fit": [
        (lambda A, y, lams, q: np.linalg.lstsq(A, y)[0], "least squares"),
        (fit_without_dual, "bias remains"),
        (fit_ignoring_q, "same for every q"),
    ],
    "vote": [((6, 6, 1), "is the mean"), ((6, 5, 3), "how often")],
    "class_residuals": [
        (lambda A, x, c, y: [np.sum((y - A @ (x * (c == k))) ** 2) for k in (0, 1)], "squares"),
    ],
    "concentration": [
        (lambda x, c: np.bincount(c, abs(x)).max() / abs(x).sum(), "rescale"),
        (lambda x, c: (6 * np.bincount(c, abs(x)).max() / abs(x).sum() - 1) / 5, "not of columns"),
    ],
}
