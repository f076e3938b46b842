"""Score the constants of ``mrf.inpaint``: ``python -m tools.tune_inpainting``.

Each constant is varied around its default. Each entry is the mean and, in brackets, the minimum
gain in dB over biharmonic interpolation. The shipped values trade the mean against the minimum.
The crops come from images of BSD68 that the benchmarks do not use.
"""

from unittest.mock import patch

import numpy as np
from scipy import ndimage
from skimage.restoration import inpaint_biharmonic

from benchmarks.mrf.imputation import make_scratches
from sparsekit import datasets, mrf
from sparsekit._shared.types import Bools, Floats
from sparsekit.mrf._inpainting import anisotropy, tension

_SIDE = 128
_CANDIDATES = (
    (anisotropy, "MAX_STRENGTH", (0.5, 0.7, 0.9)),
    (anisotropy, "MIN_SIGMA", (4.5, 6.0, 9.0)),
    (tension, "SHRINKAGE_EXPONENT", (0.0, 0.5, 1.0)),
    (tension, "SMOOTH_EXPONENT", (3.0, 3.5, 4.0)),
)


def make_crops() -> list[Floats]:
    """Return random crops, of which some are blurred and some are noisy."""
    rng = np.random.default_rng(0)
    crops = []
    for image in datasets.fetch_grey_images("bsd68")[::3] * 2:
        top, left = rng.integers(np.subtract(image.shape, _SIDE))
        crops.append(image[top : top + _SIDE, left : left + _SIDE].astype(float))
    blurred = [ndimage.gaussian_filter(crops[k], sigma) for k, sigma in enumerate((1, 1, 2, 3, 5))]
    return crops + blurred + [crop + rng.normal(0, 10, crop.shape) for crop in crops[5:10]]


def compute_mse_db(clean: Floats, inpainted: Floats, mask: Bools) -> float:
    return float(10 * np.log10(np.mean((inpainted - clean)[mask] ** 2) + 1e-9))


def main() -> None:
    crops = make_crops()
    masks = {f"scratches of {width}": make_scratches(_SIDE, width, 5) for width in (2, 5)}
    for width in (16, 44):
        masks[f"hole of {width}"] = np.pad(np.ones((width, width), bool), (_SIDE - width) // 2)
    baselines = {
        name: np.array([compute_mse_db(x, inpaint_biharmonic(x, mask), mask) for x in crops])
        for name, mask in masks.items()
    }
    print(f"{'':26}", *(f"{name:>16}" for name in masks))
    for module, constant, values in _CANDIDATES:
        for value in values:
            cells = []
            with patch.object(module, constant, value):
                for name, mask in masks.items():
                    mse_db = [compute_mse_db(x, mrf.inpaint(x, mask), mask) for x in crops]
                    gains = baselines[name] - mse_db
                    cells.append(f"{gains.mean():+.2f} ({gains.min():+.1f})".rjust(16))
            print(f"{constant} = {value}".ljust(26), *cells)


if __name__ == "__main__":
    main()
