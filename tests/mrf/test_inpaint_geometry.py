"""Inpainting of contours and volumes, parameter validation, and the convergence warning."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, sparse
from skimage import data
from skimage.restoration import inpaint_biharmonic
from sklearn.exceptions import ConvergenceWarning

from sparsekit import mrf
from sparsekit.mrf._inpainting import thin_plate

VOLUME = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(14, 17, 19)), 1)
VOLUME_MASK = np.zeros(VOLUME.shape, bool)
VOLUME_MASK[:7, 5:13, 10:] = VOLUME_MASK[10] = True


def compute_gain_in_decibels(clean, mask):
    masked = np.where(mask, 0.0, clean)
    actual = mrf.inpaint(masked, mask, channel_axis=None)
    baseline = inpaint_biharmonic(masked, mask)
    return 10 * np.log10(np.sum((baseline - clean) ** 2) / np.sum((actual - clean) ** 2))


@pytest.mark.parametrize("name", ["camera", "brick", "text", "coins", "grass", "moon"])
@pytest.mark.parametrize("width", [2, 5])
def test_inpaint_outperforms_biharmonic_on_scratches(name, width):
    clean = getattr(data, name)()[40:168, 150:278].astype(float)
    rows, columns = np.indices(clean.shape)
    mask = ((rows + columns // 3) % 37 < width) | ((columns - rows // 2) % 53 < width)
    assert compute_gain_in_decibels(clean, mask) > 0


@pytest.mark.parametrize("normal", [(1, 2), (1, 1), (-1, 1), (0.5, 1, -1), (1, -1, 0.3)])
def test_inpaint_continues_oblique_contour(normal):
    coordinates = np.indices((32,) * len(normal)) - 16
    clean = np.tanh(np.tensordot(normal, coordinates, 1))
    assert compute_gain_in_decibels(clean, (np.abs(coordinates) < 4).all(axis=0)) > 2


@pytest.mark.parametrize("tension", [0, 0.3, 1])
def test_inpaint_volume_matches_direct_solver(tension):
    laplacian = -sparse.linalg.LaplacianNd(VOLUME.shape).tosparse().tocsr().astype(float)
    missing = VOLUME_MASK.ravel()
    rows = ((1 - tension) * laplacian @ laplacian + tension * laplacian)[missing]
    expected = sparse.linalg.spsolve(rows[:, missing], -rows[:, ~missing] @ VOLUME[~VOLUME_MASK])
    masked = np.where(VOLUME_MASK, np.nan, VOLUME)
    actual = mrf.inpaint(masked, VOLUME_MASK, channel_axis=None, tension=tension, tol=1e-12)
    assert_allclose(actual[VOLUME_MASK], expected, atol=1e-8)
    assert_array_equal(actual[~VOLUME_MASK], VOLUME[~VOLUME_MASK])


@pytest.mark.parametrize("index", [np.s_[:], np.s_[3]])
def test_inpaint_is_invariant_to_channel_axis(index):
    channels = np.stack([VOLUME[index] ** power for power in range(1, 6)])
    channels_first = mrf.inpaint(channels, VOLUME_MASK[index], channel_axis=0)
    channels_last = mrf.inpaint(np.moveaxis(channels, 0, -1), VOLUME_MASK[index], channel_axis=-1)
    assert_array_equal(np.moveaxis(channels_first, 0, -1), channels_last)


def test_inpaint_treats_single_slice_as_image():
    actual = mrf.inpaint(VOLUME[:1], VOLUME_MASK[:1], channel_axis=None)
    assert_array_equal(actual[0], mrf.inpaint(VOLUME[0], VOLUME_MASK[0]))


def test_inpaint_volume_requires_channel_axis_and_no_prior():
    with pytest.raises(ValueError, match="Set channel_axis"):
        mrf.inpaint(VOLUME, VOLUME_MASK)
    with pytest.raises(ValueError, match="prior must be None for a volume"):
        mrf.inpaint(VOLUME, VOLUME_MASK, channel_axis=None, prior=mrf.Gaussian(1.0))


@pytest.mark.parametrize("name", ["n_levels", "n_sweeps"])
def test_inpaint_rejects_propagation_parameter_without_prior(name):
    with pytest.raises(ValueError, match=f"require a prior.*{name}=20"):
        mrf.inpaint(VOLUME[0], VOLUME_MASK[0], **{name: 20})


def test_inpaint_warns_at_iteration_limit(monkeypatch):
    monkeypatch.setattr(thin_plate, "MAX_ITER", 2)
    with pytest.warns(ConvergenceWarning, match="raise tol"):
        assert np.isfinite(mrf.inpaint(VOLUME[0], VOLUME_MASK[0])).all()
