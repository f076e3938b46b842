"""Lesson 13b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np
from scipy.special import kl_div, rel_entr

WRONG_ANSWERS = {
    "update_by_hand": [
        ([0.5, 1.5], "factors"),
        ([0, 8], "exact minimum"),
        ([2.67, 5.33], "squared error"),
    ],
    "divergence": [
        (lambda y, mu: rel_entr(y, mu).sum(), "Add μ − y"),
        (lambda y, mu: kl_div(y, mu)[y > 0].sum(), "contributes too"),
    ],
    "update_with_gaps": [
        (lambda Y, W, H: H * (W.T @ np.nan_to_num(Y / (W @ H))) / W.sum(0)[:, None], "as zeros"),
        (lambda Y, W, H: H * (W.T @ (Y / (W @ H))) / W.sum(0)[:, None], "NaN"),
        (lambda Y, W, H: H * (W.T @ np.nan_to_num(Y / (W @ H))) / (W.T @ (Y > 0)), "zeros too"),
    ],
}
