"""Small calls that compile every numba function in ``sparsekit.lp``."""

import numpy as np
import scipy.sparse

from sparsekit import lp


def warm_up() -> None:
    A = [[1.0, 0.0, 1.0], [0.0, 1.0, 1.0]]
    y = [2.0, 2.0]
    lp.gst([2.0], 1.0, 0.5)
    lp.sparse_code(A, y, 0.1)
    lp.sparse_code(A, np.eye(2), 0.1, 1)
    lp.omp(A, y, 1)
    lp.matching_pursuit(A, y, 1)
    lp.LpRegression("cv").fit(np.eye(3), [1, 2, 4])
    lp.DictionaryLearning(p=0.5, max_iter=1).fit(A).score(A)
    lp.LpRegression(0.1).fit(scipy.sparse.eye_array(3, 1000), [1, 2, 4])
    lp.recover(A, y)
    lp.reconstruct_image(A, y, (1, 3))
    lp.deconvolve(A, [[1.0]])
    lp.deconvolve([A], [[[1.0]]], channel_axis=None)
