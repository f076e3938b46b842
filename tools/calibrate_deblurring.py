"""Evaluate the tuned deblurring constants: ``python -m tools.calibrate_deblurring``.

Prints the mean PSNR in dB with each constant scaled by 0.8, 1 and 1.25, on its tuning images: crops
of four scikit-image photographs. Requires the ``benchmark`` dependencies.
"""

from unittest.mock import patch

import numpy as np
from skimage import color, data

from benchmarks.photographs.denoising import compute_psnr
from sparsekit import datasets, lp
from sparsekit.lp._deblurring import problem

_FACTORS = (0.8, 1, 1.25)
_SIGMAS = (1, 3, 8)


def print_row(label: str, scores: list[float]) -> None:
    print(f"{label:<36}" + "".join(f"{score:8.2f}" for score in scores), flush=True)


def main() -> None:
    images = data.astronaut(), data.coffee(), data.chelsea(), data.immunohistochemistry()
    scenes = [255 * color.rgb2gray(image[:256, 100:356]) for image in images]
    kernel = datasets.make_shake_kernel(17, random_state=0)
    pairs = [
        datasets.blur_image(scene, kernel, sigma=sigma, random_state=0)
        for scene in scenes
        for sigma in _SIGMAS
    ]

    def compute_mean_psnr(strength: float = 1) -> float:
        scores = [compute_psnr(x, lp.deconvolve(y, kernel, strength=strength)) for y, x in pairs]
        return float(np.mean(scores))

    print_row("factor", list(_FACTORS))
    for name in ("_NOISE_EXPONENT", "_MIN_RELATIVE_NOISE"):
        value = getattr(problem, name)
        scores = []
        for factor in _FACTORS:
            with patch.object(problem, name, factor * value):
                scores.append(compute_mean_psnr())
        print_row(f"{name} = {value:g}", scores)
    print_row("lam", [compute_mean_psnr(factor) for factor in _FACTORS])


if __name__ == "__main__":
    main()
