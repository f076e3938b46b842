import io

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from scipy import fft, ndimage
from scipy.sparse import coo_array, csgraph
from skimage import data
from skimage.restoration import denoise_tv_chambolle

from sparsekit import datasets, mrf
from sparsekit.mrf._denoising.blocks import shrink_blocks
from sparsekit.mrf._denoising.pairwise import LEVEL_STEP_SIGMAS, compute_windowed_posterior

CLEAN = data.camera()[60:188, 180:308].astype(float)


def add_noise(clean, sigma):
    return clean + np.random.default_rng(1).normal(0, sigma, clean.shape)


def compute_rmse(image, clean=CLEAN):
    return np.sqrt(np.mean((image - clean) ** 2))


@pytest.mark.research_data
@pytest.mark.parametrize("sigma", [3, 6, 10, 20, 40])
def test_denoise_outperforms_tuned_total_variation(sigma):
    ratios = []
    for clean in datasets.fetch_grey_images("set12")[:3]:
        clean = clean[56:184, 56:184].astype(float)
        y = add_noise(clean, sigma)
        best_tv_error = min(
            compute_rmse(denoise_tv_chambolle(y, weight=w * sigma), clean)
            for w in (0.3, 0.5, 0.7, 0.9)
        )
        ratios.append(compute_rmse(mrf.denoise(y), clean) / best_tv_error)
    assert np.mean(ratios) < 1


def test_denoise_reduces_weak_noise_on_texture():
    grass = data.grass()[:128, :128].astype(float)
    y = add_noise(grass, 4)
    assert compute_rmse(mrf.denoise(y, sigma=4), grass) < compute_rmse(y, grass)


def load_texture(name):
    return np.float64(getattr(data, name)()[:160, :160])


def compute_set12_error_ratios():
    crops = [np.float64(x[:160, :160]) for x in datasets.fetch_grey_images("set12")]
    return [compute_error_ratio(add_noise(x, 1), x) for x in crops]


def compute_error_ratio(y, clean):
    return compute_rmse(mrf.denoise(y), clean) / compute_rmse(y, clean)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(
            "gravel",
            marks=pytest.mark.xfail(
                reason="the noise estimate includes texture", raises=AssertionError, strict=True
            ),
        ),
        "immunohistochemistry",
        "chelsea",
    ],
)
def test_denoise_improves_low_noise_texture(name):
    clean = load_texture(name)
    assert compute_error_ratio(add_noise(clean, 1), clean) < 1


def test_denoise_regression_error_on_low_noise_gravel():
    clean = load_texture("gravel")
    assert compute_error_ratio(add_noise(clean, 1), clean) < 1.09


@pytest.mark.parametrize("name", ["gravel", "immunohistochemistry", "chelsea"])
def test_denoise_improves_jpeg_compressed_texture(name):
    clean = load_texture(name)[3:, 3:]
    buffer = io.BytesIO()
    Image.fromarray(np.uint8(clean)).save(buffer, "JPEG", quality=85)
    assert compute_error_ratio(np.array(Image.open(buffer)), clean) < 1


@pytest.mark.research_data
def test_denoise_regression_error_on_low_noise_photographs():
    # The two highest ratios are for ground truth with noise of 2 and 4 gray levels.
    *others, second_highest, highest = sorted(compute_set12_error_ratios())
    assert np.median(others) < 0.99
    assert max(others) < 1.2
    assert second_highest < 1.7
    assert highest < 3.9


@pytest.mark.research_data
@pytest.mark.xfail(reason="the noise estimate includes texture", raises=AssertionError, strict=True)
def test_denoise_improves_low_noise_photographs():
    assert max(compute_set12_error_ratios()) < 1


def test_windowed_posterior_matches_propagation_on_all_levels():
    y = add_noise(np.tri(5, 6) * 4, 1)
    psi = np.exp(-0.3 * np.sqrt(np.abs(np.arange(-60, 61))))
    mean, variance = compute_windowed_posterior(
        y / LEVEL_STEP_SIGMAS, np.float32(psi / psi.min()), 40
    )
    mean, variance = LEVEL_STEP_SIGMAS * mean, LEVEL_STEP_SIGMAS**2 * variance
    levels = LEVEL_STEP_SIGMAS * np.arange(-20, 30)
    residuals = y[..., None] - levels
    log_unary = np.where(np.abs(residuals) < 8 * LEVEL_STEP_SIGMAS, -(residuals**2) / 2, -np.inf)
    beliefs = mrf.grid_belief_propagation(log_unary, mrf.GeneralizedSparse(0.3, 0.5)).marginals
    assert_allclose(mean, beliefs @ levels, atol=1e-3)
    assert_allclose(variance, beliefs @ levels**2 - (beliefs @ levels) ** 2, atol=1e-3)


def compute_exact_gaussian_posterior(y, alpha, sigma):
    edges = mrf.grid_edges(*y.shape)
    graph = coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(y.size, y.size)).toarray()
    precision = np.eye(y.size) / sigma**2 + 2 * alpha * csgraph.laplacian(graph + graph.T)
    covariance = np.linalg.inv(precision)
    mean, std = covariance @ y.ravel() / sigma**2, np.sqrt(np.diag(covariance))
    return mean.reshape(y.shape), std.reshape(y.shape)


def test_gaussian_prior_matches_exact_posterior():
    y = add_noise(CLEAN[40:52, 30:45], 15)
    *_, previous, final = mrf.denoise_em_steps(y, sigma=15, method="gaussian")
    mean, std = compute_exact_gaussian_posterior(y, previous.alpha, 15)
    assert_allclose(final.image, mean, atol=1e-8)
    assert_allclose(final.std, std, atol=1e-8)
    for levels in (None, 128):
        options = {"sigma": 15, "prior": mrf.Gaussian(previous.alpha), "n_sweeps": 20}
        assert compute_rmse(mrf.denoise(y, n_levels=levels, **options), mean) < 0.15


def test_denoise_with_32_bins_is_close_to_256_levels():
    clean = CLEAN[:48, 30:78]
    y = add_noise(clean, 20)
    errors = [compute_rmse(mrf.denoise(y, sigma=20, n_levels=n), clean) for n in (32, 256)]
    assert errors[0] < 1.03 * errors[1] < 9.3


def test_denoise_em_underestimates_sigma_and_improves_with_known_sigma():
    clean = CLEAN[:80, :80]
    y = add_noise(clean, 20)
    estimated = mrf.denoise_em(y)
    assert estimated.converged
    assert 14.5 < estimated.sigma < 16.5
    assert (
        compute_rmse(mrf.denoise_em(y, sigma=20).image, clean)
        < compute_rmse(estimated.image, clean)
        < 12
    )


def test_denoise_std_correlates_with_error():
    mean, std = mrf.denoise(add_noise(CLEAN, 20), return_std=True)
    is_uncertain = std > np.median(std)
    assert np.std((mean - CLEAN)[is_uncertain]) > 1.8 * np.std((mean - CLEAN)[~is_uncertain])


@pytest.mark.parametrize("options", [{}, {"n_levels": 16}])
def test_denoise_is_independent_of_tile_size(monkeypatch, options):
    y = add_noise(CLEAN, 20)
    untiled = mrf.denoise(y, **options)
    monkeypatch.setattr("sparsekit.mrf._denoising.pairwise._TILE_STATES", 4e4)
    monkeypatch.setattr("sparsekit.mrf._denoising.denoise._TILE_PIXELS", 64**2)
    assert np.abs(mrf.denoise(y, **options) - untiled).max() < 0.15


@pytest.mark.parametrize("options", [{}, {"n_levels": 16}])
def test_denoise_is_independent_of_n_jobs(monkeypatch, options):
    monkeypatch.setattr("sparsekit.mrf._denoising.pairwise._TILE_STATES", 4e4)
    monkeypatch.setattr("sparsekit.mrf._denoising.denoise._TILE_PIXELS", 48**2)
    y = add_noise(CLEAN, 20)
    expected = mrf.denoise(y, return_std=True, **options)
    np.testing.assert_array_equal(mrf.denoise(y, return_std=True, n_jobs=2, **options), expected)


def test_denoise_exploits_channel_correlation():
    clean = data.astronaut()[50:150, 170:270].astype(float)
    y = add_noise(clean, 20)
    per_channel = np.dstack([mrf.denoise(y[..., c]) for c in range(3)])
    assert compute_rmse(mrf.denoise(y), clean) < 0.84 * compute_rmse(per_channel, clean)
    assert_allclose(
        mrf.denoise(y[..., [0, 0, 0]], sigma=20)[..., 2], mrf.denoise(y[..., 0], sigma=20)
    )


@pytest.mark.parametrize("image", [np.full((30, 30), 9.0), datasets.make_regions(random_state=0)])
def test_denoise_preserves_noise_free_piecewise_constant_image(image):
    assert_allclose(mrf.denoise(image), image, atol=1e-12)


def test_estimate_noise_is_robust_to_texture_and_black_border():
    y = add_noise(np.hstack([CLEAN, data.grass()[:128, :128]]), 10)
    assert mrf.estimate_noise(y) == pytest.approx(10, rel=0.1)
    assert mrf.estimate_noise(np.pad(y.clip(0), 100)) == pytest.approx(10, rel=0.15)


@pytest.mark.research_data
def test_learn_prior_regression_alphas_on_bsd68():
    histogram = mrf.pair_histogram(datasets.fetch_grey_images("bsd68"))
    for p, alpha in [(2, 0.00073), (1, 0.0524), (0.5, 0.404), (0.3, 0.939)]:
        assert mrf.learn_prior(histogram, p=p).alpha == pytest.approx(alpha, rel=0.01)


@pytest.mark.parametrize("p", [2, 1, 0.5])
def test_learn_prior_matches_moment_and_maximizes_likelihood(p):
    histogram = mrf.pair_histogram([CLEAN])
    prior = mrf.learn_prior(histogram, p=p)
    predicted, max_log_likelihood = mrf.prior_fit(prior, histogram)
    f = np.arange(len(histogram.values)) ** p
    assert predicted.differences @ f == pytest.approx(histogram.differences @ f, rel=1e-3)
    for factor in (0.9, 1.1):
        assert (
            mrf.prior_fit(mrf.GeneralizedSparse(factor * prior.alpha, p), histogram)[1]
            < max_log_likelihood
        )


def test_learn_prior_finds_sparse_exponent_on_photograph():
    assert 0.1 <= mrf.learn_prior([CLEAN]).p < 0.6
    assert 1 < mrf.learn_prior([CLEAN], p=0.1).alpha < 4


def test_histogram_prior_has_empirical_marginals_as_fixed_point():
    histogram = mrf.pair_histogram([CLEAN], n_levels=8)
    psi = np.exp(mrf.learn_prior(histogram, method="histogram").log_pairwise)
    message = histogram.shares.sum(axis=1) ** 0.25
    assert_allclose(psi @ message**3, message, rtol=0.02)
    assert_allclose(psi * np.outer(message, message) ** 3, histogram.shares, atol=1e-3)


def test_denoise_removes_poisson_noise():
    clean = np.tile(np.linspace(0, 60, 160), (160, 1))
    counts = np.random.default_rng(0).poisson(clean)
    assert np.std(mrf.denoise(counts) - clean) < 0.12 * np.std(counts - clean)


def shrink_blocks_naively(y, pilot, side, spectrum, gain):
    frequencies = np.arange(side) * 16 // side
    stride = side // 4
    margins = (side // 2, 2 * side)
    padded, padded_gain = (np.pad(x, margins, "symmetric") for x in (y, gain))
    guide = padded if pilot is None else np.pad(pilot, margins, "symmetric")
    weighted_sum, weight_sum = np.zeros((2, *padded.shape))
    for i, j in stride * np.argwhere(np.ones((np.array(padded.shape) - side) // stride + 1)):
        block = np.s_[i : i + side, j : j + side]
        variance = spectrum[np.ix_(frequencies, frequencies)] * padded_gain[block].mean()
        power = fft.dctn(guide[block], norm="ortho") ** 2
        factors = power > 2.7**2 * variance if pilot is None else power / (power + variance)
        factors[0, 0] = 1
        weight = np.outer(np.kaiser(side, 2), np.kaiser(side, 2)) / np.sum(factors * variance)
        coefficients = factors * fft.dctn(padded[block], norm="ortho")
        weighted_sum[block] += weight * fft.idctn(coefficients, norm="ortho")
        weight_sum[block] += weight
    crop = np.s_[side // 2 : -2 * side, side // 2 : -2 * side]
    return weighted_sum[crop] / weight_sum[crop]


@pytest.mark.parametrize("shape", [(19, 45), (2, 3), (40, 5)])
@pytest.mark.parametrize(("side", "has_pilot"), [(8, False), (4, True), (16, True), (32, True)])
def test_shrink_blocks_matches_naive_implementation(side, has_pilot, shape):
    clean = CLEAN[32 : 32 + shape[0], 32 : 32 + shape[1]]
    y = add_noise(clean, 20)
    spectrum = 400 / (1 + np.add.outer(np.arange(16), 2 * np.arange(16)) / 9)
    gain = 0.5 + clean / 200
    expected = shrink_blocks_naively(y, clean if has_pilot else None, side, spectrum, gain)
    pilot = np.float32([clean]) if has_pilot else None
    actual, _ = shrink_blocks(np.float32([y]), pilot, side, spectrum, np.float32([gain]))
    assert_allclose(actual[0], expected, atol=0.02)


@pytest.mark.parametrize(("width", "max_rmse"), [(0.7, 5.7), (1.2, 8)])
def test_denoise_estimates_and_removes_correlated_noise(width, max_rmse):
    clean = data.camera()[:256, 100:356].astype(float)
    noise = ndimage.gaussian_filter(add_noise(0 * clean, 1), width)
    y = clean + 10 * noise / noise.std()
    assert mrf.estimate_noise(y) == pytest.approx(10, rel=0.35)
    assert compute_rmse(mrf.denoise(y), clean) < max_rmse


@pytest.mark.research_data
def test_denoise_regression_error_on_camera_noise():
    pairs = [np.float64(pair)[:, :256, :256] for pair in datasets.fetch_real_noise()[1::4]]
    ratios = [compute_error_ratio(y, x) for y, x in pairs]
    assert np.mean(ratios) < 0.8
    assert max(ratios) < 1


@pytest.mark.parametrize(("peak", "background"), [(5, 0.1), (30, 1), (300, 5)])
def test_denoise_outperforms_gaussian_filter_on_sparse_fluorescence(peak, background):
    rng = np.random.default_rng(3)
    clean = background + 14 * peak * ndimage.gaussian_filter(
        1.0 * (rng.random((200, 200)) < 1e-3), 1.5
    )
    counts = rng.poisson(clean).astype(float)
    filter_errors = [
        compute_rmse(ndimage.gaussian_filter(counts, w), clean) for w in np.geomspace(0.3, 3, 12)
    ]
    assert compute_rmse(mrf.denoise(counts), clean) < 0.86 * min(filter_errors)


@pytest.mark.parametrize("surround_value", [0, 128, 255])
def test_denoise_ignores_constant_border(surround_value):
    clean = data.camera().astype(float)
    is_inside = np.hypot(*np.indices(clean.shape) - 256) < 150
    y = np.where(is_inside, add_noise(clean, 20), surround_value)
    assert compute_rmse(mrf.denoise(y)[is_inside], clean[is_inside]) < 9.2


def test_denoise_volume_outperforms_slicewise_denoising():
    clean = 100.0 * (
        np.sum((np.indices((21, 48, 56)) - [[[[10]]], [[[24]]], [[[28]]]]) ** 2, 0) < 200
    )
    y = add_noise(clean, 30)
    mean, std = mrf.denoise(y, channel_axis=None, return_std=True)
    assert compute_rmse(mean, clean) < 0.9 * compute_rmse(
        [mrf.denoise(image_slice) for image_slice in y], clean
    )
    assert 0.65 < compute_rmse(std, 0) / compute_rmse(mean, clean) < 1.5
    with pytest.raises(ValueError, match="channel_axis"):
        mrf.denoise(y)


@pytest.mark.parametrize("n_channels", [2, 3, 4, 5])
def test_denoise_estimates_noise_per_fluorescence_channel(n_channels):
    sigmas = 30 / 3 ** (np.arange(n_channels)[:, None, None] % 2)
    clean = np.array([np.rot90(CLEAN, i) for i in range(n_channels)])
    y = add_noise(clean, sigmas)
    restored = mrf.denoise(y, channel_axis=0)
    assert compute_rmse(restored, [mrf.denoise(plane) for plane in y]) < 1e-3
    if n_channels != 3:
        with pytest.raises(ValueError, match="channel_axis"):
            mrf.denoise(np.moveaxis(y, 0, 2))


@pytest.mark.parametrize("alpha", [255, np.arange(128), 255 * np.tri(128)])
def test_denoise_preserves_alpha_channel(alpha):
    y = add_noise(np.dstack([CLEAN] * 4), 10)
    y[..., 3] = alpha
    np.testing.assert_array_equal(mrf.denoise(y)[..., 3], y[..., 3])


def test_denoise_pairwise_option_selects_pairwise_method():
    y = add_noise(CLEAN[:32, :32], 20)
    assert_allclose(mrf.denoise(y, n_sweeps=4), mrf.denoise(y, method="pairwise"))
    with pytest.raises(ValueError, match="pairwise"):
        mrf.denoise(y, method="blocks", n_sweeps=4)


@pytest.mark.parametrize("method", ["blocks", "pairwise"])
def test_denoise_strength_multiplies_noise_level(method):
    image = CLEAN + np.random.default_rng(1).normal(0, 10, CLEAN.shape)
    expected = mrf.denoise(image, sigma=20, method=method)
    assert_allclose(mrf.denoise(image, sigma=10, strength=2, method=method), expected)
    residual_stds = [
        np.std(mrf.denoise(image, strength=s, method=method) - image) for s in (0.5, 1, 2)
    ]
    assert residual_stds[0] < residual_stds[1] < residual_stds[2]
