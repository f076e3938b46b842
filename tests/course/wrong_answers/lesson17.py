"""Lesson 17: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from scipy.optimize import linear_sum_assignment


def make_linker(assign, reference_index=-1):
    def link_detections(centroids):
        tracks = [centroids[0]]
        for blobs in centroids[1:]:
            tracks.append(
                blobs[assign(np.sum((tracks[reference_index][:, None] - blobs) ** 2, axis=2))]
            )
        return tracks

    return link_detections


WRONG_ANSWERS = {
    "link": [
        (make_linker(lambda costs: costs.argmin(axis=1)), "same blob"),
        (make_linker(lambda costs: linear_sum_assignment(costs.T)[1]), "rows of your cost matrix"),
        (
            make_linker(lambda costs: linear_sum_assignment(costs)[1], reference_index=0),
            "not with the first",
        ),
    ],
    "lonely_pixel": [(2, "minus 1")],
    "blob_centres": [(lambda b: [np.argwhere(b == n).mean(axis=0) for n in (1, 2)], "comes first")],
    "add_velocity": [
        (lambda t: np.r_[t.mean(axis=(0, 1)), (t[-1] - t[0]).mean(axis=0) / 5], "four steps"),
    ],
}
