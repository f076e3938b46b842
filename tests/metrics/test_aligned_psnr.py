from itertools import product

import numpy as np
import pytest

from sparsekit import metrics


@pytest.mark.parametrize("shape", [(21, 26), (21, 26, 3)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_aligned_psnr_matches_exhaustive_shift_search(shape, offset):
    truth, image = np.random.default_rng(0).random((2, *shape)) + offset
    errors = [
        np.mean((np.roll(image, shift, (0, 1)) - truth)[5:-5, 5:-5] ** 2)
        for shift in product(range(-3, 4), repeat=2)
    ]
    psnr = metrics.aligned_psnr(truth, image, 1, max_shift=3, border=5)
    assert psnr == pytest.approx(-10 * np.log10(min(errors)))


def test_aligned_psnr_is_infinite_for_shifted_copy():
    truth = np.random.default_rng(0).random((70, 70))
    assert metrics.aligned_psnr(truth, np.roll(truth, (7, -4), (0, 1)), 1) == np.inf


@pytest.mark.parametrize("channels", [(), (3,)])
def test_aligned_psnr_recovers_subpixel_shift(channels):
    def make_sinusoid(dy, dx):
        i, j = np.indices((80, 80, *channels))[:2]
        return np.sin((i + dy) / 2) + np.cos((j + dx) / 3)

    image = make_sinusoid(2.4, -0.3) + 0.01
    assert metrics.aligned_psnr(make_sinusoid(0, 0), image, 1, max_shift=4) < 20
    psnr = metrics.aligned_psnr(make_sinusoid(0, 0), image, 1, max_shift=4, subpixel=True)
    assert psnr == pytest.approx(40, abs=0.3)
