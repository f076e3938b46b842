import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import brentq
from scipy.special import entr
from scipy.stats import multivariate_normal

from sparsekit import datasets, mrf
from sparsekit.metrics import clustering_error
from sparsekit.mrf._segmentation.gaussians import fit_weighted_gaussians
from sparsekit.mrf._segmentation.potts_mixture import PottsMixture

TRUTH = datasets.make_regions(5, random_state=0)
IMAGE = datasets.paint_regions(TRUTH, 20, random_state=0)


@pytest.mark.research_data
def test_segment_regression_error_on_synthetic_colours_in_bsds_regions():
    errors = []
    for seed, (_, annotations) in enumerate(datasets.fetch_bsds()):
        truth = annotations[-1][:200, 100:400] % 6
        image = datasets.paint_regions(truth, random_state=seed)
        errors.append(clustering_error(truth, mrf.segment(image, 6)))
    assert np.median(errors) < 0.004


@pytest.mark.parametrize("coarse_steps", [0, 3, 8, 64])
def test_segment_recovers_regions_and_gaussians(coarse_steps):
    *_, final = mrf.segment_steps(IMAGE, 5, coarse_steps=coarse_steps)
    assert clustering_error(TRUTH, final.labels) < 0.002
    assert final.coarse_steps == min(coarse_steps // 2 * 2, 6)
    for label, (mean, covariance) in enumerate(zip(final.means, final.covariances, strict=True)):
        assert_allclose(mean, IMAGE[final.labels == label].mean(axis=0), atol=2)
        assert_allclose(covariance, 400 * np.eye(3), atol=60)


@pytest.mark.parametrize("coupling", [1.5, 3])
def test_segment_recovers_regions_with_fixed_coupling(coupling):
    *_, final = mrf.segment_steps(IMAGE, 5, coupling=coupling)
    assert final.coupling == coupling
    assert clustering_error(TRUTH, final.labels) < 0.002


def test_segment_recovers_small_region():
    truth = np.zeros((200, 300), int)
    truth[:, 170:] = 1
    truth[50:68, 60:78] = 2
    image = np.array([[90, 90, 90], [150, 150, 150], [150, 90, 60]])[truth]
    labels = mrf.segment(image + np.random.default_rng(0).normal(0, 30, image.shape), 3)
    assert clustering_error(truth, labels) < 0.002


@pytest.mark.parametrize(
    "truth",
    [
        np.indices((60, 60)).sum(axis=0) % 2,
        np.indices((200, 200))[0] % 20 == 0,
        np.random.default_rng(0).integers(0, 2, (80, 80)),
    ],
    ids=["chessboard", "thin lines", "i.i.d. labels"],
)
def test_segment_recovers_patterns_finer_than_the_stride(truth):
    image = truth + np.random.default_rng(0).normal(0, 0.05, truth.shape)
    assert clustering_error(truth, mrf.segment(image, 2)) < 0.001


def test_segment_separates_regions_by_variance():
    truth = np.tri(120, dtype=int)
    image = np.random.default_rng(0).normal(0, 1 + 3 * truth)
    assert clustering_error(truth, mrf.segment(image, 2)) < 0.008


@pytest.mark.parametrize("sigma", [0, 10])
def test_segment_handles_more_labels_than_colours(sigma):
    image = datasets.paint_regions(TRUTH, sigma, random_state=0)
    assert clustering_error(TRUTH, mrf.segment(image, 12)) < 0.001


def test_segment_handles_constant_grayscale_and_multichannel_images():
    assert not mrf.segment(np.full((30, 30, 3), 5)).any()
    grey = IMAGE[..., 0]
    assert_array_equal(mrf.segment(np.dstack([grey] * 3), 4), mrf.segment(grey, 4))
    bands = np.dstack([datasets.paint_regions(TRUTH, 60, random_state=s) for s in range(3)])
    assert (
        clustering_error(TRUTH, mrf.segment(bands * 10.0 ** np.arange(9), 5, channel_axis=-1))
        < 0.02
    )


def test_segment_is_independent_of_tile_size(monkeypatch):
    large_image = datasets.paint_regions(np.kron(TRUTH, np.ones((3, 3))), random_state=0)
    untiled = mrf.segment(large_image, 5)
    monkeypatch.setattr("sparsekit.mrf._segmentation.segment._TILE_BYTES", 1e7)
    assert np.mean(mrf.segment(large_image, 5) != untiled) < 1e-4


def test_gaussian_components_match_scipy_and_numpy():
    rng = np.random.default_rng(0)
    colours = rng.normal(size=(6, 3, 11)).astype(np.float32)
    weights = rng.random((6, 2, 11)).astype(np.float32)
    pixels = colours.transpose(0, 2, 1).reshape(-1, 3)
    components = fit_weighted_gaussians(colours, weights)
    for k in range(2):
        covariance = np.cov(pixels.T, aweights=weights[:, k].ravel(), bias=True)
        assert_allclose(components.covariances[k], covariance, atol=1e-5)
    mixture = PottsMixture(colours[None], 2)
    mixture.update_posterior(components, 0.0, 1)
    gaussians = map(
        multivariate_normal, components.means, components.compute_shrunk_covariances(), strict=True
    )
    first_density, second_density = (gaussian.pdf(pixels) for gaussian in gaussians)
    assert_allclose(
        mixture.posterior[:, 0].ravel(), first_density / (first_density + second_density), atol=1e-5
    )


@pytest.mark.parametrize("q", [2, 5, 8])
@pytest.mark.parametrize("coupling", [0.3, 1.35, 2.5])
def test_potts_closed_forms_match_message_iteration(coupling, q):
    psi, message = np.exp(coupling * np.eye(q)), np.eye(q)[0]
    for _ in range(500):
        message = psi @ (message / message.max()) ** 3
    pair_beliefs = psi * np.outer(message, message) ** 3
    agreement = np.trace(pair_beliefs) / pair_beliefs.sum()
    assert mrf.potts_agreement(coupling, q) == pytest.approx(agreement)
    assert mrf.potts_coupling(agreement, q) == pytest.approx(coupling)


def test_renormalize_matches_exact_marginalization():
    cycle_edges = [[0, 1], [1, 2], [2, 3], [3, 0]]

    def compute_log_weight(a, b):
        unary = np.zeros((4, 5))
        unary[[0, 2]] = np.where(np.eye(5)[[a, b]], 0, -np.inf)
        return mrf.exact_marginals(unary, cycle_edges, 1.3 * np.eye(5)).log_partition

    assert mrf.renormalize(1.3, 5) == pytest.approx(
        compute_log_weight(0, 0) - compute_log_weight(0, 1)
    )
    assert mrf.inverse_renormalize(2.5288 / 2, 8, 8) * 2 == pytest.approx(3.6766, abs=1e-4)


@pytest.mark.parametrize(
    ("side", "width", "contrast"), [(200, 1, 40), (900, 3, 40), (900, 3, -500)]
)
def test_segment_labels_sparse_spots_on_uniform_background(side, width, contrast):
    rng = np.random.default_rng(1)
    spots = np.zeros((side, side), bool)
    for row, column in rng.integers(5, side - 9, (20, 2)):
        spots[row : row + width, column : column + width] = True
    labels = mrf.segment(contrast * spots + rng.normal(size=spots.shape), 2)
    assert_array_equal(labels == (contrast > 0), spots)


@pytest.mark.parametrize("q", [2, 3, 8, 20])
def test_potts_coupling_selects_maximum_entropy_state(q):
    def compute_entropy(coupling, tilt):
        cavity = np.append(tilt**3, np.ones(q - 1))
        pair_beliefs = np.exp(coupling * np.eye(q)) * np.outer(cavity, cavity)
        pair_beliefs /= pair_beliefs.sum()
        return 2 * entr(pair_beliefs).sum() - 3 * entr(pair_beliefs.sum(axis=0)).sum()

    def compute_residual(tilt, agreement):
        return mrf.potts_ordered_state(tilt, q)[1] - agreement

    tilts = np.geomspace(1, 50, 100)
    for a in [*np.linspace(0.25, 0.9, 27), 0.396, 0.41, 0.416, 0.417]:
        sign_change_indices = np.flatnonzero(
            np.diff([compute_residual(tilt, a) > 0 for tilt in tilts])
        )
        roots = [
            brentq(compute_residual, tilts[i], tilts[i + 1], args=(a,)) for i in sign_change_indices
        ]
        states = [(mrf.potts_ordered_state(tilt, q)[0], tilt) for tilt in roots]
        max_entropy_state = max(
            [*states, (np.log(a * (q - 1) / (1 - a)), 1)], key=lambda s: compute_entropy(*s)
        )
        assert mrf.potts_coupling(a, q) == pytest.approx(max_entropy_state[0], abs=1e-6)


def make_label_volume(shape):
    z, i, j = np.indices(shape)
    return ((z - 12) ** 2 + (i - 24) ** 2 + (j - 25) ** 2 < 170) + 2 * (j > 55 + z / 3)


@pytest.mark.parametrize("coarse_steps", [0, 8])
def test_segment_volume_outperforms_2d_segmentation(coarse_steps):
    truth = make_label_volume((24, 48, 72))
    volume = truth + np.random.default_rng(0).normal(0, 0.8, truth.shape)
    labels = mrf.segment(volume, 3, channel_axis=None, coarse_steps=coarse_steps)
    stacked_labels = mrf.segment(np.concatenate(volume), 3).reshape(truth.shape)
    assert np.mean(labels != truth) < min(0.007, 0.8 * np.mean(stacked_labels != truth))


def test_segment_volume_supports_channels_and_tiles(monkeypatch):
    truth = make_label_volume((24, 48, 72))
    volume = np.stack([truth, -truth]) + np.random.default_rng(0).normal(0, 0.7, (2, *truth.shape))
    untiled = mrf.segment(volume, 3, channel_axis=0)
    assert clustering_error(truth, untiled) < 0.004
    monkeypatch.setattr("sparsekit.mrf._segmentation.segment._TILE_BYTES", 5e6)
    assert np.mean(mrf.segment(volume, 3, channel_axis=0) != untiled) < 1e-3
    with pytest.raises(ValueError, match="channel_axis"):
        mrf.segment(volume[0], 3)


@pytest.mark.parametrize("shape", [(150, 170), (20, 60, 70)])
def test_segment_is_invariant_to_n_jobs(shape, monkeypatch):
    monkeypatch.setattr("sparsekit.mrf._segmentation.segment._TILE_BYTES", 4e5)
    truth = np.indices(shape).sum(axis=0) // 40 % 3
    noisy = truth + np.random.default_rng(0).normal(0, 0.3, shape)
    expected = mrf.segment(noisy, 3, channel_axis=None)
    assert np.mean(expected == truth) > 0.95
    assert np.array_equal(mrf.segment(noisy, 3, channel_axis=None, n_jobs=2), expected)
    with pytest.raises(ValueError, match="n_jobs"):
        mrf.segment(noisy, 3, channel_axis=None, n_jobs=0)
