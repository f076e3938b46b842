import re
from functools import reduce
from itertools import product

import numpy as np
import pylops
import pytest
import scipy.sparse
import skimage
from scipy import fft, ndimage

from benchmarks.inverse_problems import (
    compute_psnr,
    make_fourier_operator,
    make_operator,
    make_operators,
    simulate_measurements,
)
from sparsekit import datasets, lp
from sparsekit.lp._reconstruction.wavelet_shrinkage import FILTER_BANKS, WaveletShrinkage
from tests.course.lessons import ROOT

SHAPE = (48, 48)
IMAGE = skimage.transform.resize(skimage.data.coffee()[:, 100:500, 0], SHAPE)
OPERATORS = make_operators(SHAPE)
FOURIER = OPERATORS["Fourier points"]
TRUTH, SAMPLES = simulate_measurements(FOURIER, IMAGE, 30)


def shrink_by_convolution(image, wavelet, tau, p):
    result = np.zeros_like(image)
    for index, filters in enumerate(product(FILTER_BANKS[wavelet], repeat=image.ndim)):
        kernel = reduce(np.multiply.outer, filters)
        band = ndimage.convolve(image, kernel[(np.s_[::-1],) * image.ndim], mode="wrap")
        if index > 0:
            lam = (tau * np.linalg.norm(kernel) / lp.gst_threshold(1, p)) ** (2 - p)
            band = np.sign(band) * lp.gst(np.abs(band), lam, p)
        result += ndimage.convolve(band, kernel, mode="wrap")
    return result


@pytest.mark.parametrize("shape", [(37, 29), (5, 11, 12), (1, 7)])
@pytest.mark.parametrize("wavelet", FILTER_BANKS)
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_wavelet_shrinkage_matches_convolution_and_gst(shape, wavelet, dtype):
    is_complex = dtype == np.complex64
    real, imaginary = np.random.default_rng(0).normal(size=(2, *shape))
    image = real + 1j * imaginary if is_complex else real
    shrinkage = WaveletShrinkage(shape, is_complex, wavelet)
    for p, atol in [(0, 1e-5), (0.5, 1e-3), (0.7, 3e-3), (1, 1e-5)]:
        actual = shrinkage.apply(image.astype(dtype).ravel(), 0.8, p).reshape(shape)
        np.testing.assert_allclose(actual, shrink_by_convolution(image, wavelet, 0.8, p), atol=atol)


@pytest.mark.parametrize("name", OPERATORS)
@pytest.mark.parametrize(("snr_db", "min_psnr", "max_loss"), [(15, 17, 2), (30, 22, 1)])
def test_reconstruct_image_selects_near_optimal_lam(name, snr_db, min_psnr, max_loss):
    truth, y = simulate_measurements(OPERATORS[name], IMAGE, snr_db)
    default_psnr, *other_psnrs = (
        compute_psnr(truth, lp.reconstruct_image(OPERATORS[name], y, SHAPE, strength=strength))
        for strength in (1, 0.25, 4)
    )
    assert default_psnr > max(min_psnr, max(other_psnrs) - max_loss)


def test_reconstruct_image_recovers_details_below_initial_threshold():
    image = ndimage.gaussian_filter(np.kron(IMAGE, np.ones((3, 3))), 6, mode="wrap")
    image[70:74, 70:74] += 0.05
    operator = make_fourier_operator(datasets.make_kspace_mask(image.shape, random_state=0))
    estimate = lp.reconstruct_image(operator, operator @ image.ravel(), image.shape)
    assert np.abs(estimate - image).max() < 0.005


@pytest.mark.parametrize(("gain", "scale"), [(1e-12, 1), (1e9, 1e-20), (1, 1e60)])
def test_reconstruct_image_is_invariant_to_operator_and_data_scale(gain, scale):
    estimate = lp.reconstruct_image(gain * FOURIER, gain * scale * SAMPLES, SHAPE)
    assert compute_psnr(lp.reconstruct_image(FOURIER, SAMPLES, SHAPE), estimate / scale) > 55


def test_reconstruct_image_is_invariant_to_intensity_offset():
    estimate = lp.reconstruct_image(FOURIER, SAMPLES + FOURIER @ np.full(IMAGE.size, 1e6), SHAPE)
    assert compute_psnr(lp.reconstruct_image(FOURIER, SAMPLES, SHAPE), estimate - 1e6) > 55


def test_reconstruct_image_with_selected_lam_gives_same_image():
    *_, final_step = lp.reconstruct_image_steps(3 * FOURIER, 100 * SAMPLES, SHAPE, p=1, tol=0.01)
    estimate = lp.reconstruct_image(
        3 * FOURIER, 100 * SAMPLES, SHAPE, p=1, lam=final_step.lam, tol=0.01
    )
    np.testing.assert_allclose(0.03 * estimate, 0.03 * final_step.image, atol=0.01)


def test_reconstruct_image_returns_fixed_point_of_documented_iteration():
    y = 2 * SAMPLES
    x = lp.reconstruct_image(2 * FOURIER, y, SHAPE, p=1, lam=0.08, tol=1e-3)
    gradient_iterate = x + 2 * FOURIER.rmatvec(y - 2 * FOURIER @ x.ravel()).reshape(SHAPE) / 4
    np.testing.assert_allclose(
        shrink_by_convolution(gradient_iterate, "spline", 0.02, 1), x, atol=2e-4
    )


def test_reconstruct_image_with_real_constraint_is_more_accurate():
    y = FOURIER @ IMAGE.ravel()
    estimate = lp.reconstruct_image(FOURIER, y, SHAPE, real=True)
    assert estimate.dtype == np.float64
    assert (
        compute_psnr(IMAGE, estimate)
        > compute_psnr(IMAGE, lp.reconstruct_image(FOURIER, y, SHAPE)) + 1
    )
    real_adjoint = make_operator(
        SHAPE, lambda x: FOURIER @ x.ravel(), lambda v: FOURIER.rmatvec(v).real
    )
    np.testing.assert_allclose(lp.reconstruct_image(real_adjoint, y, SHAPE), estimate, atol=1e-3)


def test_reconstruct_image_accepts_pylops_operators():
    indices = np.flatnonzero(datasets.make_kspace_mask(SHAPE, random_state=0))
    restriction = pylops.Restriction(IMAGE.size, indices, dtype=complex)
    operator = restriction @ pylops.signalprocessing.FFT2D(SHAPE)
    estimate = lp.reconstruct_image(operator, SAMPLES, SHAPE)
    assert compute_psnr(lp.reconstruct_image(FOURIER, SAMPLES, SHAPE), estimate) > 55

    blur = pylops.signalprocessing.Convolve2D(SHAPE, np.tri(3) / 6, offset=(1, 1))
    blurred = blur @ TRUTH.real + 1j * (blur @ TRUTH.imag)
    blurred += np.random.default_rng(0).normal(0, 0.003, SHAPE)
    estimate = lp.reconstruct_image(blur, blurred, SHAPE)
    assert compute_psnr(TRUTH, estimate) > compute_psnr(TRUTH, blurred) + 6


def test_reconstruct_image_recovers_volume():
    volume = np.zeros((12, 20, 16))
    volume[3:9, 4:15, 5:11] = 1
    mask = datasets.make_kspace_mask(volume.shape, 0.15, random_state=0)
    operator = make_fourier_operator(mask)
    estimate = lp.reconstruct_image(operator, operator @ volume.ravel(), volume.shape)
    assert compute_psnr(volume, estimate) > 45


def test_reconstruct_image_converges_quickly_for_binary_patterns():
    image = IMAGE[::2, ::2]
    patterns = np.random.default_rng(0).random((300, image.size)) < 0.5
    *_, final_step = lp.reconstruct_image_steps(patterns, patterns @ image.ravel(), image.shape)
    assert final_step.n_iter < 400
    assert compute_psnr(image, final_step.image) > 24


def test_reconstruct_image_is_stable_with_one_isolated_singular_value():
    weights = np.sqrt(np.random.default_rng(0).uniform(0.2, 1, IMAGE.size))
    weights[100] = 1.25
    operator = scipy.sparse.diags_array(weights)
    assert compute_psnr(IMAGE, lp.reconstruct_image(operator, weights * IMAGE.ravel(), SHAPE)) > 38


KERNEL = np.tri(3) / 6
PHASE = np.exp(1j * IMAGE)
INCORRECT_ADJOINTS = {
    "FFT scale": (fft.fft2, fft.ifft2),
    "inverse": (lambda x: 2 * x, lambda y: y / 2),
    "sign": (lambda x: x, lambda y: -y),
    "conjugate": (lambda x: PHASE * x, lambda y: PHASE * y),
    "kernel flip": (lambda x: ndimage.convolve(x, KERNEL, mode="wrap"),) * 2,
}
SOLVERS = {
    "reconstruct_image": lambda A, y: lp.reconstruct_image(A, y, SHAPE),
    "sparse_code": lambda A, y: lp.sparse_code(A, y, 0.1),
    "recover": lp.recover,
}


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("error", INCORRECT_ADJOINTS)
def test_solver_rejects_incorrect_adjoint(solver, error):
    operator = make_operator(SHAPE, *INCORRECT_ADJOINTS[error])
    with pytest.raises(ValueError, match="rmatvec must be the adjoint"):
        SOLVERS[solver](operator, operator @ IMAGE.ravel())


@pytest.mark.parametrize("solver", SOLVERS)
def test_solver_rejects_missing_adjoint(solver):
    operator = scipy.sparse.linalg.LinearOperator((IMAGE.size,) * 2, np.copy, dtype=float)
    with pytest.raises(ValueError, match="rmatvec"):
        SOLVERS[solver](operator, IMAGE.ravel())


@pytest.mark.parametrize("pattern", ["variable_density", "lines", "uniform", "regular", "low_pass"])
def test_make_kspace_mask_selects_fraction_and_zero_frequency(pattern):
    mask = datasets.make_kspace_mask((40, 30), 0.25, pattern, random_state=0)
    assert (mask.mean(), mask[0, 0]) == (0.25, True)
    assert (mask == mask[:, :1]).all() == (pattern in ("lines", "regular"))


@pytest.mark.slow
@pytest.mark.research_data
def test_multicoil_example_predicts_held_out_samples():
    """Aliasing would show as an error at frequencies that the reconstruction did not use."""
    page = (ROOT / "docs" / "reconstruction.md").read_text(encoding="utf-8")
    code = re.search(r"```py\n(.*?)```", page, re.DOTALL)[1]
    is_held_out = np.random.default_rng(0).random((230, 180)) < 0.05
    is_held_out[103:127, 78:102] = False
    namespace = {"is_held_out": is_held_out}
    exec(
        code.replace("fetch_multicoil_kspace()", "fetch_multicoil_kspace() * ~is_held_out"),
        namespace,
    )
    measured = datasets.fetch_multicoil_kspace()
    is_held_out &= measured[0] != 0
    x = lp.reconstruct_image(namespace["operator"], namespace["y"], namespace["shape"])
    np.testing.assert_allclose(fft.fftshift(np.abs(x)), namespace["image"])
    predicted = fft.fftshift(fft.fft2(namespace["maps"] * x, norm="ortho"), axes=(1, 2))
    error = np.linalg.norm((predicted - measured)[:, is_held_out])
    assert error < 0.45 * np.linalg.norm(measured[:, is_held_out])


def test_reconstruct_image_keeps_texture_of_fully_sampled_image():
    image = skimage.data.chelsea()[100:164, 100:164, 1] / 255
    operator = make_fourier_operator(np.ones(image.shape, bool))
    truth, y = simulate_measurements(operator, image, 55)
    inverse = operator.rmatvec(y).reshape(image.shape)
    estimate = lp.reconstruct_image(operator, y, image.shape)
    assert compute_psnr(truth, estimate) > compute_psnr(truth, inverse) - 1
