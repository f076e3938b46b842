"""Segmentation of images that violate the Gaussian noise model, and segmentation from markers."""

import numpy as np
import pytest
from scipy import ndimage
from skimage import data, filters

from sparsekit import datasets, mrf
from sparsekit.metrics import clustering_error

TRUTH = np.zeros((200, 200), int)
TRUTH[50:150, 30:170] = 1
TRUTH[80:190, 120:180] = 2


@pytest.mark.parametrize("rates", [(1, 5), (0.1, 1.5), (0, 2), (0.5, 4, 12)])
def test_segment_handles_poisson_counts(rates):
    truth = np.minimum(TRUTH, len(rates) - 1)
    counts = np.random.default_rng(0).poisson(np.array(rates)[truth]).astype(np.uint8)
    assert np.mean(mrf.segment(counts, len(rates)) != truth) < 0.006


@pytest.mark.parametrize(("levels", "sigma"), [((10, 13), 0.7), ((10, 11), 0.4), ((235, 260), 12)])
def test_segment_handles_quantized_and_clipped_values(levels, sigma):
    image = np.random.default_rng(0).normal(np.array(levels)[1 * (TRUTH > 0)], sigma)
    assert np.mean(mrf.segment(image.round().clip(0, 255), 2) != (TRUTH > 0)) < 0.008


@pytest.mark.parametrize(("side", "value"), [(2, 65535), (6, 65535), (3, -1e12)])
def test_segment_is_robust_to_hot_pixels(side, value):
    image = np.random.default_rng(0).normal(600 + 600 * TRUTH, 150)
    image[20 : 20 + side, 20 : 20 + side] = value
    assert np.mean(mrf.segment(image, 3) != TRUTH) < 0.003


@pytest.mark.parametrize("coarse_steps", [0, 8])
def test_segment_separates_cell_from_halo(coarse_steps):
    cell = data.cell()[::2, ::2]
    labels = mrf.segment(cell, 2, coarse_steps=coarse_steps)
    assert np.mean(labels != (cell > filters.threshold_otsu(cell))) < 0.002


@pytest.mark.parametrize("seed", range(3))
def test_segment_separates_nuclei_from_stain_and_stroma(seed):
    tissue = data.immunohistochemistry().astype(float)
    blue_minus_red = tissue[..., 2] - tissue[..., 0]
    labels = mrf.segment(tissue, 4, random_state=seed)
    stroma = (tissue.min(axis=2) > 205) & (blue_minus_red <= 15)
    stain = blue_minus_red < -40
    dominant_labels = [np.bincount(labels[part]).argmax() for part in (stroma, stain)]
    assert np.isin(labels[blue_minus_red > 15], dominant_labels).mean() < 0.04


@pytest.mark.research_data
def test_segment_from_markers_regression_iou_on_photographs():
    ious = []
    for photograph, markers, truth in datasets.fetch_cutouts():
        foreground = mrf.segment_from_markers(photograph, markers) == 2
        ious.append((foreground & truth).sum() / (foreground | truth).sum())
    assert np.median(ious) > 0.935


def test_segment_from_markers_preserves_marker_labels():
    label_values = np.array([9, 4, 200])
    markers = np.zeros_like(TRUTH)
    markers[10, 10:190], markers[100, 40:100], markers[100:180, 150] = label_values
    image = datasets.paint_regions(TRUTH, 20, random_state=1)
    assert np.mean(mrf.segment_from_markers(image, markers) != label_values[TRUTH]) < 0.01
    markers[120, 60] = 9  # contradicts the pixel's colour
    assert mrf.segment_from_markers(image, markers)[120, 60] == 9


def test_segment_from_markers_labels_unmarked_blobs_only_if_not_connected():
    blobs = np.kron(np.indices((5, 5)).prod(axis=0) % 2, np.ones((30, 30), int))
    image = blobs + np.random.default_rng(0).normal(0, 0.1, blobs.shape)
    markers = np.zeros_like(blobs)
    markers[10, 5:100] = 1
    markers[45, 35:55] = 2
    assert ndimage.label(mrf.segment_from_markers(image, markers) == 2)[1] == 1
    unconstrained = mrf.segment_from_markers(image, markers, connected=False, pull=0)
    assert clustering_error(blobs, unconstrained) < 0.002
