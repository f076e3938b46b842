import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sparsekit import mrf

ROWS, COLUMNS = np.indices((301, 602))


def render_labels(labels):
    colors = np.array([[40, 60, 200], [200, 80, 40], [60, 190, 70]])
    return colors[labels] + np.random.default_rng(0).normal(0, 10, (*labels.shape, 3))


@pytest.mark.parametrize("stride", [3, 8, 16])
def test_upsample_labels_recovers_boundaries_across_tiles(stride):
    expected = (np.hypot(ROWS - 150, COLUMNS - 210) < 101).astype(int)
    expected[(COLUMNS > 450 + ROWS // 5) & (450 + ROWS // 5 + stride >= COLUMNS)] = 2
    actual = mrf.upsample_labels(render_labels(expected), 5 * expected[::stride, ::stride], stride)
    assert np.mean(actual != 5 * expected) < 1e-4


def test_upsample_labels_changes_labels_only_near_coarse_boundary():
    image = render_labels((COLUMNS >= 260).astype(int))
    coarse = (COLUMNS >= 300).astype(int)[::8, ::8]
    actual = mrf.upsample_labels(image, coarse, 8)
    assert not actual[:, : 300 - 16].any()
    assert actual[:, 300 + 16 :].all()


def test_upsample_labels_is_identity_at_stride_one():
    labels = np.random.default_rng(0).integers(3, size=(9, 9))
    assert_array_equal(mrf.upsample_labels(np.eye(9), labels, 1), labels)
