import numpy as np
import pytest
from scipy import ndimage
from skimage import restoration
from skimage.metrics import peak_signal_noise_ratio

from sparsekit import lp
from sparsekit.lp._deblurring import deconvolve as _deconvolve

rng = np.random.default_rng(0)
KERNEL = ndimage.gaussian_filter(np.pad([[[1.0]]], [(6, 6), (4, 4), (4, 4)]), (2.2, 1.2, 1.2))
SEEDS = np.pad(rng.random((14, 36, 40)) < 1e-3, 6)
SPHERES = 1.0 * (ndimage.distance_transform_edt(~SEEDS) < 3.5)
BEADS = 15 * ndimage.gaussian_filter(1.0 * SEEDS, 1)


def blur_volume(volume, kernel=KERNEL, n_photons=500):
    return (
        np.random.default_rng(1).poisson(n_photons * ndimage.convolve(volume, kernel)) / n_photons
    )


def compute_psnr(truth, volume):
    return peak_signal_noise_ratio(truth, volume, data_range=1)


# Photon counts of isolated beads with no background match Richardson-Lucy's model exactly.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("sharp", "min_gain"), [(SPHERES, 1), (BEADS + 0.1, 1), (1 - 0.8 * SPHERES, 1), (BEADS, -1)]
)
def test_deconvolve_volume_psnr_relative_to_richardson_lucy(sharp, min_gain):
    blurred = blur_volume(sharp)
    interior = np.s_[5:-5, 5:-5, 5:-5]
    baseline = max(
        compute_psnr(
            sharp[interior], restoration.richardson_lucy(blurred, KERNEL, n, clip=False)[interior]
        )
        for n in (10, 30)
    )
    restored = lp.deconvolve(blurred, KERNEL)
    assert compute_psnr(sharp[interior], restored[interior]) > baseline + min_gain


def test_deconvolve_volume_preserves_depth_of_dark_objects():
    restored = lp.deconvolve(blur_volume(1 - 0.8 * SPHERES, n_photons=5000), KERNEL)
    assert restored[SEEDS].mean() == pytest.approx(0.2, abs=0.15)


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_deconvolve_volume_kernel_origin_matches_scipy(quality):
    kernel = np.random.default_rng(2).random((4, 3, 2)) ** 4
    blurred = ndimage.convolve(SPHERES, kernel / kernel.sum())
    assert compute_psnr(SPHERES, lp.deconvolve(blurred, kernel, sigma=1e-3, quality=quality)) > 40


def test_deconvolve_volume_is_equivariant_to_gain_and_offset():
    blurred = blur_volume(BEADS + 0.1)
    expected = 1000 * lp.deconvolve(blurred, KERNEL) + 100
    assert np.abs(lp.deconvolve(1000 * blurred + 100, KERNEL) - expected).max() < 2


def test_deconvolve_volume_restores_each_channel():
    channels = np.stack([blur_volume(BEADS), blur_volume(SPHERES)])
    restored = lp.deconvolve(channels, KERNEL, channel_axis=0)
    for actual, channel in zip(restored, channels, strict=True):
        np.testing.assert_allclose(actual, lp.deconvolve(channel, KERNEL), atol=0.02)


@pytest.mark.slow
def test_deconvolve_volume_tiled_matches_untiled(monkeypatch):
    sharp = np.tile(SPHERES, (1, 1, 2))
    blurred = blur_volume(sharp)
    *_, untiled = lp.deconvolve_steps(blurred, KERNEL)
    monkeypatch.setattr(_deconvolve, "_VOLUME_TILE_SIZE", 56)
    tiled = lp.deconvolve(blurred, KERNEL)
    assert 45 < compute_psnr(untiled.image, tiled) < 200
    np.testing.assert_array_equal(lp.deconvolve(blurred, KERNEL, n_jobs=2), tiled)


@pytest.mark.parametrize("shape", [(1, 1, 5), (4, 20, 20)])
def test_deconvolve_preserves_constant_volume(shape):
    assert lp.deconvolve(np.full(shape, 7), np.ones((1, 1, 3))) == pytest.approx(7)


@pytest.mark.parametrize("shape", [(20, 20), (20, 20, 3), (2, 20, 20, 20)])
def test_deconvolve_rejects_3d_kernel_for_ambiguous_shape(shape):
    with pytest.raises(ValueError, match="channel_axis"):
        lp.deconvolve(np.ones(shape), np.ones((3, 3, 3)))
