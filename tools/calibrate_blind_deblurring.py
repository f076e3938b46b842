"""Evaluate the constants of kernel estimation: ``python -m tools.calibrate_blind_deblurring``.

Prints the mean PSNR in dB with each constant halved, unchanged and doubled, on eight of Levin's
photographs, and on blurred and sharp pages and textures. Arguments select constants by name; each
takes about half a minute. Requires the ``benchmark`` dependencies.
"""

import sys
from unittest.mock import patch

import numpy as np
from skimage import data

from benchmarks.photographs.scenes import render_page
from sparsekit import datasets, lp, metrics
from sparsekit._shared.types import Floats
from sparsekit.lp._deblurring import blind, kernel_fit, kernel_score
from tools.calibrate_deblurring import print_row

_LEVIN_TUNING_INDICES = (0, 3, 9, 13, 18, 23, 28, 30)
_FACTORS = (0.5, 1, 2)
_CONSTANTS = {
    blind: ["_FIRST_LAM", "_LAST_LAM", "_MIN_FINAL_LAM", "_MIN_WHITENING_FLOOR"],
    kernel_fit: [
        "_RIDGE",
        "_SPARSITY_WEIGHT",
        "_SUPPORT_LEVEL",
        "_TRAJECTORY_VARIANCE",
    ],
    kernel_score: ["_KERNEL_COST", "_PERIMETER_COST", "_SPARSITY_LOSS_WEIGHT", "_MIN_EDGE_GAIN"],
}


def make_tuning_pairs() -> list[tuple[Floats, Floats]]:
    levin = datasets.fetch_levin_photographs()
    pairs = [(levin[i][0] / 255, levin[i][2] / 255) for i in _LEVIN_TUNING_INDICES]
    images = [data.page() / 255, data.text() / 255, data.brick()[:280, :280] / 255]
    for seed, image in enumerate([*images, render_page(2, 28), render_page(3, 11)]):
        for kernel in (datasets.make_shake_kernel(15, random_state=seed), np.ones((1, 1))):
            pairs.append(datasets.blur_image(image, kernel, sigma=0.006, random_state=seed))
    return pairs


def compute_mean_psnr(pairs: list[tuple[Floats, Floats]]) -> float:
    scores = [
        metrics.aligned_psnr(sharp, lp.deconvolve(y, lp.estimate_kernel(y)), 1, subpixel=True)
        for y, sharp in pairs
    ]
    return float(np.mean(scores))


def main(selected: list[str]) -> None:
    pairs = make_tuning_pairs()
    print_row("factor", list(_FACTORS))
    for module, names in _CONSTANTS.items():
        for name in names:
            if selected and name not in selected:
                continue
            value = getattr(module, name)
            scores = []
            for factor in _FACTORS:
                with patch.object(module, name, factor * value):
                    scores.append(compute_mean_psnr(pairs))
            print_row(f"{name} = {value:g}", scores)


if __name__ == "__main__":
    main(sys.argv[1:])
