"""Sum-product on a grid, against NumPy."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from benchmarks.harness import (
    Row,
    Timing,
    format_speedup,
    measure_peak_allocation,
    time_interleaved,
)
from sparsekit import mrf
from sparsekit._shared.types import Floats, Floats32

COUPLING = 0.8
N_SWEEPS = 20


def _run_sparsekit_potts(log_unary: Floats, n_sweeps: int) -> mrf.Beliefs:
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return mrf.grid_belief_propagation(log_unary, mrf.Potts(COUPLING), max_iter=n_sweeps, tol=0)


def _run_numpy_potts(log_unary: Floats, n_sweeps: int) -> Floats32:
    planes = np.ascontiguousarray(log_unary.transpose(2, 0, 1), np.float32)
    phi = np.exp(planes - planes.max(axis=0))
    above, below, left, right = np.ones((4, *phi.shape), np.float32)
    potts_gain = np.float32(np.expm1(COUPLING))

    def compute_message(cavity: Floats32) -> Floats32:
        cavity *= potts_gain / cavity.sum(axis=0)
        cavity += 1
        return cavity

    for _ in range(n_sweeps):
        horizontal = phi * left * right
        vertical = phi * above * below
        above[:, 1:] = compute_message(horizontal * above)[:, :-1]
        below[:, :-1] = compute_message(horizontal * below)[:, 1:]
        left[:, :, 1:] = compute_message(vertical * left)[:, :, :-1]
        right[:, :, :-1] = compute_message(vertical * right)[:, :, 1:]
    beliefs = phi * above * below * left * right
    return np.asarray(beliefs / beliefs.sum(axis=0)).transpose(1, 2, 0)


def time_grid_propagation() -> Iterator[Row]:
    """Belief propagation on a grid.

    Twenty Potts sweeps with 8 labels, from log-potentials to marginals, against vectorised float32
    NumPy with the same O(q) message. sparsekit also computes residuals and the free energy. "One
    sweep" is the marginal time of a further sweep. A sweep is compute-bound, including its
    residual: rows that fit in the cache are only about 15% faster. The rest of a call is
    conversion, page faults for 40 MB, and ln Z.
    """
    for height, width in [(321, 481), (1015, 1521)]:
        log_unary = np.random.default_rng(41).normal(size=(height, width, 8))
        calls = {
            f"{solve.__name__} {n}": partial(solve, log_unary, n)
            for solve in (_run_sparsekit_potts, _run_numpy_potts)
            for n in (N_SWEEPS, 1)
        }
        timing, first_sweep, baseline, baseline_first_sweep = time_interleaved(calls, 2).values()
        marginal_sweep, baseline_marginal_sweep = (
            Timing(None, (total.seconds - first.seconds) / (N_SWEEPS - 1))
            for total, first in [(timing, first_sweep), (baseline, baseline_first_sweep)]
        )
        sweep_speedup = format_speedup(marginal_sweep, baseline_marginal_sweep, 5)
        yield {
            "Grid": f"{width}×{height}",
            "One sweep": f"{marginal_sweep} against {baseline_marginal_sweep}: {sweep_speedup}",
            "Whole call": f"{timing} against {baseline}: {format_speedup(timing, baseline, 5)}",
            "Largest difference": f"{np.abs(timing.result.marginals - baseline.result).max():.0e}",
            "Memory": measure_peak_allocation(partial(_run_sparsekit_potts, log_unary, 2)),
        }
