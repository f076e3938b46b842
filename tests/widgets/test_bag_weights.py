import numpy as np

from sparsekit_widgets import BagWeightsExplorer


def test_instance_weights_vary_within_bag_only_for_milboost():
    explorer = BagWeightsExplorer()
    assert np.ptp(explorer.result[0].weights, axis=2).max() == 0
    history = explorer.set(booster="MILBoost (noisy-or)").result[0]
    max_weight_indices, max_score_indices = (
        history.weights[-1].argmax(axis=1),
        history.scores[-1].argmax(axis=1),
    )
    np.testing.assert_array_equal(max_weight_indices, max_score_indices)
