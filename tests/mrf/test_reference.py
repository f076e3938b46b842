"""Comparison of the optimized functions with the reference implementations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sparsekit import datasets, metrics, mrf
from sparsekit.mrf import reference


def test_belief_propagation_matches_reference_on_loopy_grid():
    phi = np.random.default_rng(0).random((3, 4, 3))
    psi = np.exp(0.6 * np.eye(3))
    edges = [tuple(edge) for edge in mrf.grid_edges(3, 4)]
    expected = reference.sum_product(phi.reshape(12, 3), edges, psi)
    graph_result = mrf.belief_propagation(np.log(phi).reshape(12, 3), edges, np.log(psi), tol=1e-10)
    grid_result = mrf.grid_belief_propagation(np.log(phi), mrf.Potts(0.6), tol=1e-10)
    for beliefs in (
        graph_result.marginals,
        grid_result.marginals,
        reference.grid_sum_product(phi, psi, 50)[0],
    ):
        assert_allclose(beliefs.reshape(12, 3), expected, atol=1e-8)


@pytest.mark.parametrize("shape", [(1, 2, 3), (2, 1, 3)])
def test_reference_pair_belief_equals_joint_distribution_on_single_edge(shape):
    phi = np.random.default_rng(0).random(shape)
    psi = np.exp(np.eye(3))
    joint = np.outer(*phi.reshape(2, 3)) * psi
    assert_allclose(reference.grid_sum_product(phi, psi, 1)[1], joint / joint.sum())


def test_denoise_em_matches_reference():
    clean = 60 + 40 * datasets.make_regions(4, height=48, width=48, random_state=0)
    y = clean + np.random.default_rng(0).normal(0, 15, clean.shape)
    x, _, sigma = reference.em_denoise(y, np.linspace(0, 255, 32), 0.5, 0.3, 25, n_steps=40)
    optimized = mrf.denoise_em(y)
    assert sigma == pytest.approx(optimized.sigma, rel=0.1)
    assert np.std(x - optimized.image) < 0.25 * np.std(y - optimized.image)


def test_segment_matches_reference():
    truth = datasets.make_regions(3, height=48, width=64, random_state=0)
    y = np.eye(3)[truth] + np.random.default_rng(0).normal(0, 0.5, (48, 64, 3))
    labels = reference.em_segment(y, y.argmax(axis=2), 1.5, n_steps=8)
    assert metrics.clustering_error(labels, mrf.segment(y, 3, coarse_steps=0)) < 0.008


@pytest.mark.parametrize(("K", "q"), [(0.3, 2), (1.3, 8), (4, 5)])
def test_renormalization_matches_reference(K, q):
    assert mrf.renormalize(K, q) == pytest.approx(reference.lattice_step(K, q))
    assert mrf.inverse_renormalize(K, q) == pytest.approx(reference.inverse_step(K, q))
