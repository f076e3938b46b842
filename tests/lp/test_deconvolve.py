import numpy as np
import pytest
from scipy import fft, ndimage
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

from sparsekit import datasets, lp, metrics
from sparsekit.lp._deblurring import deconvolve as _deconvolve
from sparsekit.lp._deblurring import splitting as _splitting

KERNEL = datasets.make_shake_kernel(15, random_state=3)
SCENE = data.camera()[60:260, 150:380] / 255
BLURRED, SHARP = datasets.blur_image(SCENE, KERNEL, sigma=0.01, random_state=0)


def compute_psnr(image, truth=SHARP):
    return peak_signal_noise_ratio(truth, image, data_range=1)


@pytest.mark.parametrize("quality", ["fast", "best"])
@pytest.mark.parametrize("level", [0.5, 100])
@pytest.mark.parametrize("channels", [(), (3,)])
def test_deconvolve_preserves_constant_image(quality, level, channels):
    restored = lp.deconvolve(np.full((40, 31, *channels), level), KERNEL, quality=quality)
    np.testing.assert_allclose(restored, level, rtol=1e-12)


def test_deconvolve_psnr_increases_with_quality():
    fast, best = (compute_psnr(lp.deconvolve(BLURRED, KERNEL, quality=q)) for q in ("fast", "best"))
    assert compute_psnr(BLURRED) + 7.8 < fast < best - 0.7


def test_deconvolve_psnr_is_highest_with_refill_borders():
    refill, extend, periodic = (
        compute_psnr(lp.deconvolve(BLURRED, KERNEL, borders=borders))
        for borders in ("refill", "extend", "periodic")
    )
    assert periodic + 15 < extend < refill - 0.4


@pytest.mark.parametrize("shape", [(4, 6), (1, 8), (7, 2), (9, 9)])
def test_deconvolve_kernel_origin_matches_scipy(shape):
    kernel = np.random.default_rng(1).random(shape) ** 4
    scene = np.pad(SCENE[:80, :80], 12)
    blurred = ndimage.convolve(scene, kernel / kernel.sum())
    assert compute_psnr(lp.deconvolve(blurred, kernel, sigma=1e-4), scene) > 40
    cropped, sharp = datasets.blur_image(scene, kernel)
    assert compute_psnr(lp.deconvolve(cropped, kernel, sigma=1e-4), sharp) > 40


@pytest.mark.parametrize("sigma", [0.003, 0.01, 0.03])
def test_deconvolve_sets_lam_from_estimated_noise(sigma):
    blurred, _ = datasets.blur_image(SCENE, KERNEL, sigma=sigma, random_state=1)
    assert lp.estimate_blur_noise(blurred, KERNEL) == pytest.approx(sigma, rel=0.12)
    scores = [compute_psnr(lp.deconvolve(blurred, KERNEL, strength=s)) for s in (1, 1 / 3, 3)]
    assert scores[0] == max(scores)


def test_deconvolve_steps_ends_at_deconvolve_result_and_reports_lam():
    *_, final = lp.deconvolve_steps(BLURRED, KERNEL)
    assert not final.converged
    assert list(lp.deconvolve_steps(BLURRED, KERNEL, max_iter=40))[-1].converged
    np.testing.assert_array_equal(final.image, lp.deconvolve(BLURRED, KERNEL))
    assert lp.deconvolve(BLURRED, KERNEL, lam=final.lam) == pytest.approx(final.image, abs=1e-4)
    with pytest.raises(ValueError, match="not both"):
        lp.deconvolve(BLURRED, KERNEL, lam=1, sigma=1)


def test_iterate_deblurring_matches_naive_admm_step():
    y = BLURRED[:48, :64].astype(np.float32)
    lam = 0.002
    p = 0.6
    initial_rho = 0.01
    rho = 0.05
    K = fft.fft2(np.roll(np.pad(KERNEL, [(0, 33), (0, 49)]), (-7, -7), (0, 1)))
    D = [fft.fft2(np.roll(np.pad([[1.0]], [(0, 47), (0, 63)]), -1, axis)) - 1 for axis in (0, 1)]
    laplacian_spectrum = sum(np.abs(d) ** 2 for d in D)
    X = K.conj() * fft.fft2(y) / (np.abs(K) ** 2 + initial_rho * laplacian_spectrum)
    gradients = [fft.ifft2(d * X).real for d in D]
    prior_term = sum(
        d.conj() * fft.fft2(2 * lp.gst(v, lam / rho, p) - v)
        for d, v in zip(D, gradients, strict=True)
    )
    expected = fft.ifft2(
        (K.conj() * fft.fft2(y) + rho * prior_term) / (np.abs(K) ** 2 + rho * laplacian_spectrum)
    )
    settings = _splitting.AdmmSettings(lam, p, np.array([initial_rho, rho]), 0.0, "periodic")
    *_, actual = _splitting.iterate_deblurring(y, np.zeros(y.shape, bool), KERNEL, settings)
    assert actual == pytest.approx(expected.real, abs=1e-3)


def test_deconvolve_tiled_matches_untiled(monkeypatch):
    blurred, sharp = datasets.blur_image(data.camera() / 255, KERNEL, sigma=0.01, random_state=0)
    untiled = lp.deconvolve(blurred, KERNEL)
    monkeypatch.setattr(_deconvolve, "_TILE_SIZE", 200)
    tiled = lp.deconvolve(blurred, KERNEL)
    assert 50 < compute_psnr(tiled, untiled) < 200
    assert compute_psnr(tiled, sharp) == pytest.approx(compute_psnr(untiled, sharp), abs=0.03)
    np.testing.assert_array_equal(lp.deconvolve(blurred, KERNEL, n_jobs=2), tiled)


def test_deconvolve_colour_outperforms_per_channel():
    scene = data.astronaut()[:200, 120:320] / 255
    blurred, sharp = datasets.blur_image(scene, KERNEL, sigma=0.01, random_state=0)
    per_channel = np.dstack([lp.deconvolve(blurred[..., c], KERNEL) for c in range(3)])
    assert (
        compute_psnr(lp.deconvolve(blurred, KERNEL), sharp) > compute_psnr(per_channel, sharp) + 1.2
    )


@pytest.mark.parametrize(
    ("kernel", "message"), [([[1, -1]], "nonzero sum"), (np.ones((300, 3)), "larger than")]
)
def test_deconvolve_rejects_invalid_kernel(kernel, message):
    with pytest.raises(ValueError, match=message):
        lp.deconvolve(BLURRED, kernel)


@pytest.mark.research_data
def test_deconvolve_regression_on_levin_images():
    """Regression test: the noise floor was tuned on eight of Levin's images."""
    gains = [
        metrics.aligned_psnr(sharp, lp.deconvolve(blurred, kernel), 255)
        - metrics.aligned_psnr(sharp, blurred, 255)
        for blurred, kernel, sharp in datasets.fetch_levin_photographs()[::5]
    ]
    assert min(gains) > 2.8
    assert np.mean(gains) > 8.5


@pytest.mark.parametrize("level", [0, 1])
@pytest.mark.parametrize("kind", ["one row", "bars", "corner", "caption"])
def test_deconvolve_ignores_and_preserves_flat_regions(kind, level):
    i, j = np.indices(BLURRED.shape)
    is_constant = {
        "one row": i == 0,
        "bars": abs(j - 108) > 80,
        "corner": i + j < 70,
        "caption": (abs(i - 150) < 8) & (abs(j - 100) < 40),
    }[kind]
    restored = lp.deconvolve(np.where(is_constant, level, BLURRED), KERNEL)
    is_outside_margin = ~ndimage.binary_dilation(is_constant, iterations=8)
    assert (
        compute_psnr(restored[is_outside_margin], SHARP[is_outside_margin])
        > compute_psnr(lp.deconvolve(BLURRED, KERNEL)[is_outside_margin], SHARP[is_outside_margin])
        - 1
    )
    assert np.mean(restored[is_constant] == level) > 0.9


@pytest.mark.parametrize("width", [0.7, 1, 1.5])
def test_deconvolve_does_not_amplify_correlated_noise(width):
    blurred, _ = datasets.blur_image(SCENE, KERNEL)
    noise = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=blurred.shape), width)
    blurred += 0.015 * noise / noise.std()
    assert compute_psnr(lp.deconvolve(blurred, KERNEL)) > compute_psnr(blurred) + 5
