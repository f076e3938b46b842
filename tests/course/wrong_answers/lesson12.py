"""Lesson 12: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

WRONG_ANSWERS = {
    "paper_scores": [((0.864, 0.916), "Swapped")],
    "dc_image": [(lambda frame: frame[::8, ::8], "one pixel")],
    "progress": [(lambda y, a, b: np.linalg.norm(y - a) / np.linalg.norm(b - a), "Project")],
    "key_frame": [(lambda images: np.argmax(images @ images.mean(axis=0)), "brightest")],
    "best_total": [(lambda windows: 5.5, "greedy"), (lambda windows: 5.75, "may touch")],
}
