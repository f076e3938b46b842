"""Baseline denoisers, for images in the range 0 to 255."""

import tempfile
from pathlib import Path
from typing import Any

import bm3d
import cv2
import numpy as np
from joblib import Memory
from numpy.typing import NDArray
from skimage import restoration

from sparsekit._shared.types import Floats


def denoise_bm3d(noisy: NDArray[Any], sigma: float) -> Floats:
    profile = bm3d.BM3DProfile()
    profile.num_threads = 1
    method = bm3d.bm3d_rgb if noisy.ndim == 3 else bm3d.bm3d
    return np.asarray(255 * method(noisy / 255, sigma / 255, profile))


# BM3D takes seconds per image, so the quality benchmarks cache its results on disk.
denoise_bm3d_cached = Memory(Path(tempfile.gettempdir(), "sparsekit-baselines"), verbose=0).cache(
    denoise_bm3d
)


def denoise_opencv_nl_means(noisy: NDArray[Any], strength: float) -> NDArray[Any]:
    cv2.setNumThreads(1)
    bgr = np.ascontiguousarray(noisy[..., ::-1])
    return cv2.fastNlMeansDenoisingColored(bgr, None, strength, strength)[..., ::-1]


def denoise_skimage_nl_means(noisy: Floats, sigma: float) -> Floats:
    channel_axis = -1 if noisy.ndim == 3 else None
    strength = sigma * (0.8 if sigma < 30 and channel_axis is None else 0.6)
    return np.asarray(
        restoration.denoise_nl_means(noisy, 5, 6, strength, sigma=sigma, channel_axis=channel_axis)
    )
