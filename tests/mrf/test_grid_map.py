import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from sparsekit import mrf
from sparsekit.mrf import reference

PRIORS = [
    mrf.Potts(0.8),
    mrf.Potts(-0.6),
    mrf.TruncatedLinear(0.5, 2.5),
    mrf.SaturatedQuadratic(0.3, 2),
    mrf.Gaussian(0.2),
    mrf.Tabulated(np.random.default_rng(0).normal(size=(4, 4))),
]


def make_model(shape, q=4, seed=0):
    rng = np.random.default_rng(seed)
    height, width = shape
    weights = 2 * rng.random((height, width - 1)), 2 * rng.random((height - 1, width))
    return rng.normal(size=(*shape, q)), weights


def compute_energies(labellings, log_unary, prior, weights):
    height, width, q = log_unary.shape
    table = prior.log_table(range(q))
    x = np.reshape(labellings, (-1, height * width))
    first, second = mrf.grid_edges(height, width).T
    pairwise_energies = (table.max() - table)[x[:, first], x[:, second]] @ np.concatenate(
        weights, axis=None
    )
    return pairwise_energies - log_unary.reshape(-1, q)[np.arange(x.shape[1]), x].sum(axis=1)


def run_grid_map(*arguments, **options):
    return list(mrf.grid_map_steps(*arguments, **options))[-1]


@pytest.mark.parametrize("shape", [(2, 3), (3, 2), (1, 6), (6, 1)])
@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_grid_map_finds_minimum_energy_with_valid_lower_bound(prior, shape):
    unary, weights = make_model(shape)
    min_energy = compute_energies(
        list(itertools.product(range(4), repeat=6)), unary, prior, weights
    ).min()
    result = run_grid_map(unary, prior, weights=weights, tol=1e-6)
    assert result.energy == pytest.approx(min_energy, abs=1e-5)
    assert result.history[:, 1].max() <= min_energy + 1e-5
    assert result.lower_bound > min_energy - 0.05


@pytest.mark.parametrize("shape", [(16, 16), (33, 50), (70, 5), (17, 1)])
@pytest.mark.parametrize("prior", PRIORS, ids=repr)
def test_grid_map_energy_matches_labels(prior, shape):
    unary, weights = make_model(shape)
    result = run_grid_map(unary, prior, weights=weights, max_iter=30)
    assert result.energy == pytest.approx(
        compute_energies(result.labels, unary, prior, weights)[0], abs=1e-2
    )
    transposed = mrf.grid_map_steps(
        unary.swapaxes(0, 1), prior, weights=(weights[1].T, weights[0].T)
    )
    assert next(transposed).lower_bound == pytest.approx(result.history[0, 1], abs=1e-2)
    assert (np.diff(result.history, axis=0) * [-1, 1] >= -1e-3).all()


def test_grid_map_is_scale_invariant_for_two_labels():
    unary, weights = make_model((40, 45), q=2)
    result = mrf.grid_map(unary, mrf.Potts(1), weights=weights, tol=1e-5)
    for scale in (1e-60, 1e60):
        scaled = mrf.grid_map(scale * unary, mrf.Potts(scale), weights=weights, tol=1e-5)
        assert_array_equal(scaled.labels, result.labels)


def test_grid_map_respects_forbidden_states_and_rejects_infeasible_model():
    unary = np.zeros((20, 30, 3))
    unary[:, 0, 1:] = unary[:, -1, :2] = -np.inf
    horizontal_weights = np.ones((20, 29))
    horizontal_weights[:, 11] = 0.1
    result = mrf.grid_map(unary, mrf.Potts(5), weights=(horizontal_weights, np.ones((19, 30))))
    assert_array_equal(result.labels, np.tile(2 * (np.arange(30) > 11), (20, 1)))
    unary[0, 0] = -np.inf
    with pytest.raises(ValueError, match="forbid every"):
        mrf.grid_map(unary, mrf.Potts(1))


def test_grid_map_warns_on_open_duality_gap():
    with pytest.warns(ConvergenceWarning):
        result = mrf.grid_map(make_model((30, 30))[0] / 10, PRIORS[-1], max_iter=3, tol=1e-6)
    assert result.energy > result.lower_bound


def test_grid_map_is_independent_of_chunk_size(monkeypatch):
    unary = make_model((20, 25))[0]
    unchunked = mrf.grid_map(unary, PRIORS[2])
    monkeypatch.setattr("sparsekit.mrf._propagation.grid_map._WORK_PER_CALL", 500)
    assert_allclose(mrf.grid_map(unary, PRIORS[2]).history, unchunked.history)


@pytest.mark.parametrize("shape", [(5, 19), (3, 16), (1, 6)])
@pytest.mark.parametrize("prior", [mrf.Tabulated(3 + np.eye(4) / 2), *PRIORS[:3]], ids=repr)
def test_weighted_grid_propagation_matches_graph_propagation(prior, shape):
    unary, weights = make_model(shape)
    tables = np.concatenate(weights, axis=None)[:, None, None] * prior.log_table(range(4))
    expected = mrf.belief_propagation(unary.reshape(-1, 4), mrf.grid_edges(*shape), tables)
    result = mrf.grid_belief_propagation(unary, prior, weights=weights)
    assert_allclose(result.marginals.reshape(-1, 4), expected.marginals, atol=1e-3)
    assert result.log_partition == pytest.approx(expected.log_partition, abs=1e-3)


@pytest.mark.parametrize("prior", PRIORS[2:5], ids=repr)
def test_grid_map_matches_reference_trws_and_viterbi(prior):
    unary = make_model((7, 9))[0]
    table = -prior.log_table(range(4))
    # grid_map starts with a backward pass.
    _, bound = reference.tree_reweighted(-unary[::-1, ::-1], table, 1)
    assert next(mrf.grid_map_steps(unary, prior)).lower_bound == pytest.approx(bound, abs=1e-4)
    labels, energy = reference.viterbi(-unary[0], table)
    result = run_grid_map(unary[:1], prior, tol=1e-6)
    assert_array_equal(result.labels[0], labels)
    assert result.energy == pytest.approx(energy, abs=1e-5)
