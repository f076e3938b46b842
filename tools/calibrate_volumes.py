"""Evaluate the constants of 3-D deconvolution: ``python -m tools.calibrate_volumes``.

Prints the mean PSNR in dB with each constant halved, unchanged and doubled, on generated volumes
that the benchmark does not use. Requires the ``benchmark`` dependencies.
"""

from functools import partial
from unittest.mock import patch

import numpy as np
from skimage.metrics import peak_signal_noise_ratio

from benchmarks.photographs.deblurring import BlurCase, make_volume_cases
from sparsekit import lp
from sparsekit.lp._deblurring import volumes
from tools.calibrate_deblurring import print_row

_FACTORS = (0.5, 1, 2)


def compute_mean_psnr(cases: list[BlurCase], strength: float = 1.0) -> float:
    restore = partial(lp.deconvolve, strength=strength)
    scores = [peak_signal_noise_ratio(x, restore(y, k), data_range=1) for y, k, x in cases]
    return float(np.mean(scores))


def main() -> None:
    cases = list(make_volume_cases(0, (46, 64, 64)).values())
    print_row("factor", list(_FACTORS))
    for name in ("_CURVATURE_WEIGHT", "_INTENSITY_WEIGHT", "_INTENSITY_SCALE", "_BOUND_RHO"):
        value = getattr(volumes, name)
        scores = []
        for factor in _FACTORS:
            with patch.object(volumes, name, factor * value):
                scores.append(compute_mean_psnr(cases))
        print_row(f"{name} = {value:g}", scores)
    print_row("lam", [compute_mean_psnr(cases, factor) for factor in _FACTORS])


if __name__ == "__main__":
    main()
