"""Lesson 14: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np


def compute_eigengaps(matrix):
    return -np.diff(np.sort(np.linalg.eigvals(matrix).real)[::-1])


def assign_to_nearest_mean(X, labels):
    return np.argmin([np.linalg.norm(X - X[labels == k].mean(0), axis=1) for k in range(3)], axis=0)


def compute_unsquared_norm(a, b):
    basis_a, basis_b = (np.linalg.qr(frame - frame.mean(axis=0)).Q for frame in (a, b))
    return np.linalg.norm(basis_a.T @ basis_b) / 2


WRONG_ANSWERS = {
    "assign_tracks": [
        (assign_to_nearest_mean, "nearest mean"),
        (lambda X, labels: labels, "were given"),
    ],
    "ranks": [((16, 12), "before centring"), ((12, 12), "no depth")],
    "same_plane": [
        (lambda a, b: np.sum((np.linalg.qr(a)[0].T @ np.linalg.qr(b)[0]) ** 2) / 2, "Centre"),
        (compute_unsquared_norm, "Square the norm"),
    ],
    "count_rooms": [
        (lambda C: compute_eigengaps(C / C.sum(axis=1, keepdims=True)).argmax(), "One too few"),
        (lambda C: compute_eigengaps(C).argmax() + 1, "Divide each row"),
    ],
}
