import numpy as np
import pytest

from sparsekit.datasets import make_bags


def test_make_bags_witnesses_have_requested_distribution():
    bags, y, witness_masks = make_bags(
        400,
        bag_size=10,
        n_features=3,
        share=0.4,
        separation=8**0.5,
        positive_bags=0.25,
        random_state=0,
    )
    assert y.sum() == 100
    assert [mask.sum() for mask in witness_masks] == list(4 * y)
    x = np.vstack(bags)
    is_witness = np.concatenate(witness_masks)
    assert x[is_witness].mean(axis=0) == pytest.approx([2, 2, 0], abs=0.15)
    assert x[is_witness].std(axis=0) == pytest.approx([0.5, 0.5, 1], abs=0.1)
    assert x[~is_witness].mean(axis=0) == pytest.approx([0, 0, 0], abs=0.06)
