import numpy as np
import pytest
from skimage import data

from sparsekit import datasets, mrf
from sparsekit.metrics import clustering_error


@pytest.mark.parametrize(("n_labels", "seed"), [(3, 0), (3, 1), (8, 2)])
def test_segment_separates_small_objects_of_distinct_colours(n_labels, seed):
    image = np.full((600, 600, 3), 255.0)
    image[50:70, 50:70] = (255, 0, 0)
    image[200:220, 100:120] = (0, 0, 255)
    labels = mrf.segment(image + np.random.default_rng(seed).normal(0, 10, image.shape), n_labels)
    assert len({labels[0, 0], labels[60, 60], labels[210, 110]}) == 3


@pytest.mark.parametrize("border_value", [0, 16])
def test_estimate_noise_ignores_constant_borders(border_value):
    noisy = data.camera()[100:356, 100:356] + np.random.default_rng(0).normal(0, 20, (256, 256))
    padded = np.pad(noisy, ((0, 0), (140, 140)), constant_values=border_value)
    assert mrf.estimate_noise(padded) == pytest.approx(20, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("sigma", [0, 3])
@pytest.mark.parametrize(("side", "n_copies"), [(24, 1), (64, 1), (30, 7)])
@pytest.mark.parametrize("seed", [3, 7])
def test_segment_recovers_regions_narrower_than_the_stride(seed, side, n_copies, sigma):
    regions = datasets.make_regions(5, height=side, width=side + seed % 3, random_state=seed)
    truth = np.tile(regions, (n_copies, n_copies))
    labels = mrf.segment(datasets.paint_regions(truth, sigma, random_state=seed), 5)
    assert clustering_error(truth, labels) < 0.005


def test_segment_treats_hot_pixels_as_outliers():
    truth = datasets.make_regions(4, random_state=1)
    image = datasets.paint_regions(truth, 15, random_state=1)
    image[3, 3] = image[80, 50] = 65535
    assert clustering_error(truth, mrf.segment(image, 4)) < 0.005


@pytest.mark.parametrize("sigma", [0, 1])
def test_segment_labels_small_high_contrast_object(sigma):
    truth = np.zeros((400, 400), int)
    truth[100:107, 200:207] = 1
    image = 5000 * truth + np.random.default_rng(0).normal(0, sigma, truth.shape)
    assert clustering_error(truth, mrf.segment(image, 2)) == 0


def test_denoise_em_resolves_weak_noise_or_raises():
    clean = data.camera()[100:140, 160:200].astype(float)
    noisy = clean + np.random.default_rng(0).normal(0, 2, clean.shape)
    assert np.std(mrf.denoise_em(noisy, sigma=2).image - clean) < 1.8
    noisy[5, 5] = 65535
    with pytest.raises(ValueError, match="cannot resolve"):
        mrf.denoise_em(noisy, sigma=2)
