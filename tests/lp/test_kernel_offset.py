import numpy as np
import pytest
from scipy import ndimage, special
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from sparsekit import datasets, lp
from sparsekit.lp._deblurring.kernel_offset import remove_kernel_offset

RADIUS = np.hypot(*np.mgrid[-15:16, -15:16])
GAUSSIAN = np.exp(-(RADIUS**2) / 8)
KERNELS = {
    "gaussian": GAUSSIAN,
    "tight crop": GAUSSIAN[8:-8, 8:-8],
    "disk": 1.0 * (RADIUS < 4),
    "shake": datasets.make_shake_kernel(21, random_state=1),
    "volume": ndimage.gaussian_filter(np.pad([[[1.0]]], 10), (2.5, 1.3, 1.3)),
}


@pytest.mark.parametrize("name", KERNELS)
@pytest.mark.parametrize(("peak", "offset"), [(3000, 100), (3000, 10), (20_000, 2000)])
def test_remove_kernel_offset_recovers_kernel_from_photon_counts(name, peak, offset):
    kernel = KERNELS[name]
    counts = np.random.default_rng(0).poisson(peak * kernel / kernel.max() + offset)
    corrected = remove_kernel_offset(counts / counts.sum())
    assert np.abs(corrected - kernel / kernel.sum()).sum() < 0.1


@pytest.mark.parametrize("offset", [-0.002, 0.01, 3])
def test_remove_kernel_offset_is_exact_without_noise(offset):
    shifted = GAUSSIAN + offset
    corrected = remove_kernel_offset(shifted / shifted.sum())
    assert corrected == pytest.approx(GAUSSIAN / GAUSSIAN.sum(), abs=1e-7)


@pytest.mark.parametrize(
    "kernel",
    [
        *KERNELS.values(),
        np.ones((9, 9)),
        np.ones((1, 41)),
        np.eye(15),
        np.exp(-(RADIUS[11:-11, 11:-11] ** 2) / 50),
        1 / (1 + RADIUS**2 / 4),
        (1 + RADIUS**2 / 9) ** -2.5,
        (special.j1(RADIUS + 1e-9) / (RADIUS + 1e-9)) ** 2,
        np.random.default_rng(0).random((9, 9)),
        np.random.default_rng(0).random((9, 9)) ** 4,
        np.pad([[5.0]], 1, constant_values=1),
    ],
)
def test_remove_kernel_offset_preserves_kernel_without_offset(kernel):
    normalized = kernel / kernel.sum()
    np.testing.assert_array_equal(remove_kernel_offset(normalized), normalized)


def test_deconvolve_with_offset_kernel_matches_exact_kernel():
    scene = data.camera()[100:300, 100:300]
    blurred, sharp = datasets.blur_image(scene, GAUSSIAN, sigma=1, random_state=0)
    measured = np.random.default_rng(0).poisson(3000 * GAUSSIAN + 100)
    exact_psnr, measured_psnr = (
        peak_signal_noise_ratio(sharp, lp.deconvolve(blurred, kernel), data_range=255)
        for kernel in (GAUSSIAN, measured)
    )
    assert measured_psnr > exact_psnr - 0.2
