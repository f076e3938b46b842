"""Compare the optimized functions with the reference implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from sparsekit import datasets, lp
from sparsekit.lp import reference


@pytest.mark.parametrize("p", [0, 0.1, 0.5, 2 / 3, 0.9, 1])
def test_gst_matches_reference(p):
    y = np.random.default_rng(0).normal(0, 2, 1000)
    assert_allclose(lp.gst(y, 0.7, p), reference.gst(y, 0.7, p), atol=1e-10)


@pytest.mark.parametrize("p", [0.5, 1])
def test_sparse_code_gisa_matches_reference(p):
    A, y, _ = datasets.make_sparse_problem(40, 90, 5, sigma=0.01, random_state=0)
    result = lp.sparse_code(A, y, 0.05, p, method="gisa")
    assert result.x.any()
    assert_allclose(result.x, reference.gisa(A, y, [0.05] * result.n_iter, p), atol=1e-9)


def test_half_quadratic_deblur_reduces_error():
    sharp = datasets.make_regions(4, height=64, width=64, random_state=0) / 3
    kernel = np.ones((1, 7))
    impulse = np.zeros(sharp.shape)
    impulse[0, 0] = 1
    y, psf = (ndimage.convolve(x, kernel / 7, mode="wrap") for x in (sharp, impulse))
    y += np.random.default_rng(0).normal(0, 0.01, y.shape)
    _, x = reference.half_quadratic_deblur(y, np.fft.fft2(psf), 5e-4, 0.7)[-1]
    assert np.std(x - sharp) < np.std(y - sharp) / 4
