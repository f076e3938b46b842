"""Minimal calls that trigger compilation of every JIT function in ``video``."""

import numpy as np

from sparsekit import video


def warm_up() -> None:
    video.BackgroundModel(cell_size=2).apply(np.eye(4))
    # A change of gamma triggers the tone curve, and a translation triggers the resampling.
    scene = np.random.default_rng(0).uniform(0.1, 1, (16, 16)).repeat(3, axis=0).repeat(3, axis=1)
    model = video.BackgroundModel()
    with_object = scene + 2 * np.pad(np.ones((24, 24)), 12)  # thick enough to have its edges moved
    for frame in [scene] * 40 + [np.roll(scene, 1, axis=0), scene, with_object, scene, scene**3]:
        model.apply(frame)
    video.key_frames([np.eye(4), 1 - np.eye(4)])
