import gc
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from sparsekit import mrf


def make_random_forest(rng, n=7, q=3, scale=1.0):
    node_ids = rng.permutation(n)
    edges = [
        (node_ids[rng.integers(i)], node_ids[i])[:: rng.choice([1, -1])] for i in range(1, n - 1)
    ]
    return scale * rng.normal(size=(n, q)), edges, scale * rng.normal(size=(len(edges), q, q))


def assert_beliefs_close(result, expected, atol=1e-10):
    assert_allclose(
        result.marginals.reshape(expected.marginals.shape), expected.marginals, atol=atol
    )
    assert result.log_partition == pytest.approx(expected.log_partition, rel=atol, abs=atol)


@pytest.mark.parametrize("scale", [1, 1e4])
@pytest.mark.parametrize("options", [{}, {"schedule": "parallel"}, {"damping": 0.5, "tol": 1e-11}])
@pytest.mark.parametrize("seed", range(3))
def test_belief_propagation_is_exact_on_forests(seed, options, scale):
    model = make_random_forest(np.random.default_rng(seed), scale=scale)
    assert_beliefs_close(
        mrf.belief_propagation(*model, **options), mrf.exact_marginals(*model), 1e-9
    )


@pytest.mark.parametrize("seed", range(5))
def test_belief_propagation_is_exact_with_forbidden_states_and_pairs(seed):
    rng = np.random.default_rng(seed)
    unary, edges, tables = make_random_forest(rng)
    unary[:, 1:][rng.random((7, 2)) < 0.3] = -np.inf
    tables[rng.random(tables.shape) < 0.4] = -np.inf
    tables[:, 0, 0] = 0
    model = unary, edges, tables
    assert_beliefs_close(mrf.belief_propagation(*model), mrf.exact_marginals(*model))


def test_inference_rejects_infeasible_model():
    equality_constraint = [[0, -np.inf], [-np.inf, 0]]
    for solve in (mrf.belief_propagation, mrf.exact_marginals):
        with pytest.raises(ValueError, match="forbid every"):
            solve(equality_constraint, [[0, 1]], equality_constraint)
    with pytest.raises(ValueError, match="forbid every"):
        mrf.grid_belief_propagation(np.full((2, 2, 2), -np.inf), mrf.Potts(1))


def test_inference_matches_known_values_on_3x3_grid():
    unary = np.zeros((3, 3, 3))
    unary[0, 0, 0] = unary[2, 2, 1] = np.log(4)
    model = unary.reshape(9, 3), mrf.grid_edges(3, 3), np.eye(3)
    grid_beliefs = mrf.grid_belief_propagation(unary, mrf.Potts(1), tol=1e-9)
    for result in (mrf.belief_propagation(*model), grid_beliefs):
        centre = result.marginals.reshape(9, 3)[4]
        assert_allclose(centre, [0.380503, 0.380503, 0.238993], atol=1e-6)
        assert result.log_partition == pytest.approx(16.705163, abs=1e-6)
    exact = mrf.exact_marginals(*model)
    assert_allclose(exact.marginals[4], [0.377891, 0.377891, 0.244218], atol=1e-6)
    assert exact.log_partition == pytest.approx(16.836698, abs=1e-6)


def test_belief_propagation_on_chain_takes_three_sweeps_and_linear_memory():
    n = 10_000
    unary = np.zeros((n, 2))
    edges = mrf.grid_edges(1, n)
    unary[0, 1] = -np.inf
    mrf.belief_propagation(unary[:2], edges[:1], np.eye(2))
    tracemalloc.start()
    result = mrf.belief_propagation(unary, edges, 10 * np.eye(2))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_iter == 3
    assert peak_bytes < 500 * n
    assert_allclose(result.marginals[:, 0], (1 + np.tanh(5) ** np.arange(n)) / 2, atol=1e-9)


def test_belief_propagation_ignores_edge_with_zero_coupling():
    rng = np.random.default_rng(0)
    unary = rng.normal(size=(4, 3))
    tables = rng.normal(size=(4, 3, 3))
    tables[3] = 0
    cycle_edges = [[0, 1], [1, 2], [2, 3], [3, 0]]
    chain = mrf.exact_marginals(unary, cycle_edges[:3], tables[:3])
    assert_beliefs_close(mrf.belief_propagation(unary, cycle_edges, tables), chain, 1e-8)


def test_belief_propagation_handles_isolated_and_high_degree_nodes():
    isolated = mrf.belief_propagation(np.log([[1, 3]]), [], np.eye(2))
    assert_allclose(isolated.marginals, [[0.25, 0.75]])
    star_edges = [(0, k) for k in range(1, 3001)]
    star_beliefs = mrf.belief_propagation(np.tile([1.0, 0.0], (3001, 1)), star_edges, np.eye(2))
    assert_allclose(star_beliefs.marginals[0], [1, 0], atol=1e-12)


@pytest.mark.parametrize("shape", [(5, 19), (1, 6), (6, 1), (1, 1), (2, 2)])
@pytest.mark.parametrize(
    "prior",
    [
        mrf.Potts(0.7),
        mrf.Potts(0),
        mrf.Potts(-0.8),
        mrf.Huber(0.2, 1),
        mrf.Gaussian(0.3),
        mrf.Tabulated(np.random.default_rng(0).normal(size=(4, 4)) / 2),
        mrf.Tabulated(np.where(np.eye(4, k=3), -np.inf, 0)),
    ],
    ids=repr,
)
def test_grid_propagation_matches_graph_propagation(prior, shape):
    unary = 2 * np.random.default_rng(1).normal(size=(*shape, 4)) + 1e4
    unary[0, 0, 2] = -np.inf
    model = unary.reshape(-1, 4), mrf.grid_edges(*shape), prior.log_table(range(4))
    expected = mrf.belief_propagation(*model, tol=1e-10)
    assert_beliefs_close(mrf.grid_belief_propagation(unary, prior, tol=1e-11), expected, 1e-8)
    assert_beliefs_close(mrf.grid_belief_propagation(unary, prior, damping=0.2), expected, 2e-3)
    assert_beliefs_close(
        mrf.grid_belief_propagation(unary, prior, schedule="parallel"), expected, 2e-3
    )


@pytest.mark.parametrize("coupling", [15, 100, 1e4])
def test_grid_propagation_handles_large_coupling(coupling):
    unary = np.zeros((4, 5, 3))
    unary[0, 0, :2] = -1e6
    result = mrf.grid_belief_propagation(unary, mrf.Potts(coupling))
    assert_allclose(result.marginals[..., 2], 1, atol=1e-5)
    assert result.log_partition == pytest.approx(31 * coupling, rel=1e-5)


def test_grid_propagation_converges_with_damping():
    unary = np.zeros((6, 6, 2))
    unary[..., 0] = 0.2
    with pytest.warns(ConvergenceWarning, match="damping"):
        undamped = mrf.grid_belief_propagation(unary, mrf.Potts(-1.5), schedule="parallel")
    damped = mrf.grid_belief_propagation(unary, mrf.Potts(-1.5), schedule="parallel", damping=0.5)
    assert undamped.history[-1] > 0.1
    assert damped.converged


def test_grid_propagation_steps_end_at_final_result():
    unary = np.random.default_rng(0).normal(size=(6, 7, 3))
    steps = list(mrf.grid_belief_propagation_steps(unary, mrf.Potts(0.5)))
    assert [len(step.history) for step in steps] == list(range(1, len(steps) + 1))
    assert_beliefs_close(steps[-1], mrf.grid_belief_propagation(unary, mrf.Potts(0.5)), 1e-15)


def test_propagation_is_independent_of_chunk_size(monkeypatch):
    unary = np.random.default_rng(0).normal(size=(9, 7, 3))
    model = unary.reshape(-1, 3), mrf.grid_edges(9, 7), np.eye(3)
    unchunked = mrf.grid_belief_propagation(unary, mrf.Potts(1)), mrf.belief_propagation(*model)
    monkeypatch.setattr("sparsekit.mrf._propagation.grid_messages._WORK_PER_CALL", 3000)
    monkeypatch.setattr("sparsekit.mrf._propagation.graph_messages._WORK_PER_CALL", 500)
    assert_beliefs_close(mrf.grid_belief_propagation(unary, mrf.Potts(1)), unchunked[0])
    assert_beliefs_close(mrf.belief_propagation(*model), unchunked[1])


@pytest.mark.slow
def test_propagation_does_not_leak_memory():
    unary = np.zeros((4, 4, 2))

    def measure_memory_after(n_calls):
        for _ in range(n_calls):
            mrf.grid_belief_propagation(unary, mrf.Potts(0.3))
            mrf.belief_propagation(unary[0], [[0, 1]], np.eye(2))
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    measure_memory_after(2)
    tracemalloc.start()
    initial_bytes = measure_memory_after(50)
    final_bytes = measure_memory_after(1000)
    tracemalloc.stop()
    assert final_bytes - initial_bytes < 100_000
