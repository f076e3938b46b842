"""Sparse coding and recovery."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import celer
import numpy as np
from skglm.datafits import Quadratic
from skglm.penalties import L0_5, L1
from skglm.solvers import AndersonCD
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso, orthogonal_mp

from benchmarks.harness import (
    Row,
    Timing,
    format_against_goal,
    format_speedup,
    measure_peak_allocation,
    time_interleaved,
)
from sparsekit import datasets, lp
from sparsekit._shared.types import Floats

_SEEDS = range(700, 705)
_OBJECTIVE_RTOL = 1e-9
Solver = Callable[[Floats, Floats, float, float], Floats]


def _compute_objective(A: Floats, y: Floats, x: Floats, lam: float, p: float) -> float:
    return float(np.sum((A @ x - y) ** 2) / 2 + lam * np.sum(np.abs(x) ** p))


def _solve_skglm_l_half(A: Floats, y: Floats, lam: float, tol: float) -> Floats:
    solver = AndersonCD(tol=tol, fit_intercept=False, ws_strategy="fixpoint")
    return np.asarray(solver.solve(A, y, Quadratic(), L0_5(lam / len(y)))[0])


def _solve_skglm_lasso(A: Floats, y: Floats, lam: float, tol: float) -> Floats:
    solver = AndersonCD(tol=tol, fit_intercept=False)
    return np.asarray(solver.solve(A, y, Quadratic(), L1(lam / len(y)))[0])


def _solve_celer_lasso(A: Floats, y: Floats, lam: float, tol: float) -> Floats:
    return np.asarray(celer.Lasso(lam / len(y), fit_intercept=False, tol=tol).fit(A, y).coef_)


def _solve_sklearn_lasso(A: Floats, y: Floats, lam: float, tol: float) -> Floats:
    model = Lasso(lam / len(y), fit_intercept=False, tol=tol, copy_X=False, max_iter=10**5)
    return np.asarray(model.fit(A, y).coef_)


_BASELINES: dict[float, dict[str, Solver]] = {
    0.5: {"skglm": _solve_skglm_l_half},
    1: {
        "skglm": _solve_skglm_lasso,
        "celer": _solve_celer_lasso,
        "scikit-learn": _solve_sklearn_lasso,
    },
}


def _find_loosest_tol(baseline: Solver, A: Floats, y: Floats, lam: float, p: float) -> float:
    """Return the loosest tolerance at which the baseline reaches its own best objective."""
    tols = np.logspace(-3, -9, 7)
    target_objective = _compute_objective(A, y, baseline(A, y, lam, tols[-1]), lam, p) * (
        1 + _OBJECTIVE_RTOL
    )
    return float(
        next(
            t
            for t in tols
            if _compute_objective(A, y, baseline(A, y, lam, t), lam, p) <= target_objective
        )
    )


def _solve_column_major(baseline: Solver, A: Floats, y: Floats, lam: float, tol: float) -> Floats:
    return baseline(np.asfortranarray(A), y, lam, tol)


def time_sparse_coding() -> Iterator[Row]:
    """Sparse coding.

    `lp.sparse_code` with its defaults, on Gaussian problems with noise 0.01; λ is 0.005 at p = 1/2
    and 0.02 at p = 1. Every solver gets the same array, in row-major (NumPy's default) or
    column-major order. The baselines need column-major order, so their row-major time includes the
    copy that their estimators make. For each problem, each baseline uses the loosest tolerance that
    comes within 1e-9 of its own best objective. Times are means over five problems. "Objective" is
    the largest ratio of sparsekit's objective to the fastest baseline's.
    """
    for (m, n, k), goal in [((256, 1024, 40), 3), ((1000, 5000, 150), 2)]:
        for p, lam in [(0.5, 0.005), (1, 0.02)]:
            seconds: dict[str, float] = defaultdict(float)
            objectives: dict[str, list[float]] = defaultdict(list)
            for seed in _SEEDS:
                A, y, _ = datasets.make_sparse_problem(m, n, k, sigma=0.01, random_state=seed)
                layouts = {"row-major": np.ascontiguousarray(A), "column-major": A}
                calls = {}
                tols = {
                    name: _find_loosest_tol(baseline, A, y, lam, p)
                    for name, baseline in _BASELINES[p].items()
                }
                for order, array in layouts.items():
                    calls[f"sparsekit by {order}"] = partial(_solve_sparsekit, array, y, lam, p)
                    for name, baseline in _BASELINES[p].items():
                        call = partial(_solve_column_major, baseline, array, y, lam, tols[name])
                        calls[f"{name} by {order}"] = call
                for name, timing in time_interleaved(calls, 0.5).items():
                    seconds[name] += timing.seconds / len(_SEEDS)
                    objectives[name].append(_compute_objective(A, y, timing.result, lam, p))
            for order in layouts:
                names = "sparsekit", *_BASELINES[p]
                times = {name: Timing(None, seconds[f"{name} by {order}"]) for name in names}
                fastest_baseline = min((times[name].seconds, name) for name in _BASELINES[p])[1]
                sparsekit_objectives, baseline_objectives = (
                    objectives[f"{name} by {order}"] for name in ("sparsekit", fastest_baseline)
                )
                objective_ratio = np.divide(sparsekit_objectives, baseline_objectives).max()
                yield {
                    "Problem": f"{m} × {n}, {k} non-zeros",
                    "p": f"{p:g}",
                    "Memory order": order,
                    **{name: str(times.get(name, "")) for name in ("sparsekit", *_BASELINES[1])},
                    "Speed-up": format_speedup(
                        times["sparsekit"], times[fastest_baseline], goal if p < 1 else 2
                    ),
                    "Objective": f"{objective_ratio:.6f}",
                    "Allocated": measure_peak_allocation(calls[f"sparsekit by {order}"]),
                }


def _solve_sparsekit(A: Floats, y: Floats, lam: float, p: float) -> Floats:
    return lp.sparse_code(A, y, lam, p).x


def time_batch_coding() -> Iterator[Row]:
    """Batch sparse coding with one dictionary.

    A 64 × 256 Gaussian dictionary, and signals with about 8 non-zeros and noise 0.01, against
    scikit-learn's `sparse_encode` with its defaults. The lasso is at λ = 0.03.
    """
    rng = np.random.default_rng(71)
    A = datasets.make_sparse_problem(64, 256, 0, random_state=rng).A
    for n_signals in (100, 1000):
        coefficients = rng.standard_normal((256, n_signals)) * (
            rng.random((256, n_signals)) < 1 / 32
        )
        Y = A @ coefficients + rng.normal(0, 0.01, (64, n_signals))
        encode = partial(sparse_encode, Y.T, A.T)
        jobs = {
            "lasso": (
                partial(lp.sparse_code, A, Y, 0.03, 1),
                {"algorithm": "lasso_cd", "alpha": 0.03},
                6,
            ),
            "OMP, 8 atoms": (
                partial(lp.omp, A, Y, 8),
                {"algorithm": "omp", "n_nonzero_coefs": 8},
                20,
            ),
        }
        for name, (call, options, goal) in jobs.items():
            timing, baseline_timing = time_interleaved(
                {"sparsekit": call, "baseline": partial(encode, **options)}, 0.5
            ).values()
            max_difference = np.abs(timing.result.x.T - baseline_timing.result).max()
            yield {
                "Signals": str(n_signals),
                "Method": name,
                "sparsekit": str(timing),
                "scikit-learn": str(baseline_timing),
                "Speed-up": format_speedup(timing, baseline_timing, goal),
                "Largest difference": f"{max_difference:.0e}",
            }


def evaluate_recovery() -> Iterator[Row]:
    """Noiseless recovery.

    The fraction of 100 Gaussian 100 × 256 problems recovered with a relative error below 1%.
    `lp.recover` uses its defaults. scikit-learn's OMP is given the number of non-zeros, k; `lp.omp`
    selects atoms until the residual is zero.
    """
    solvers: dict[str, Callable[[Floats, Floats, int], Floats]] = {
        "p = 1/2": lambda A, y, k: lp.recover(A, y).x,
        "p = 1": lambda A, y, k: lp.recover(A, y, 1).x,
        "OMP, k atoms": lambda A, y, k: orthogonal_mp(A, y, n_nonzero_coefs=k),
        "OMP, to zero residual": lambda A, y, k: lp.omp(A, y, len(y)).x,
    }
    for values, k in [("gaussian", 40), ("gaussian", 50), ("gaussian", 55), ("signs", 35)]:
        problems = [
            datasets.make_sparse_problem(100, 256, k, values=values, random_state=seed)
            for seed in range(7000, 7100)
        ]
        row = {"Non-zeros": f"{k}, {'Gaussian' if values == 'gaussian' else '±1'}"}
        for name, solve in solvers.items():
            errors = [
                np.linalg.norm(solve(A, y, k) - x) / np.linalg.norm(x) for A, y, x in problems
            ]
            rate = float(np.mean(np.less(errors, 0.01)))
            has_goal = (name, k) == ("p = 1/2", 50)
            row[name] = (
                format_against_goal(f"{rate:.0%}", "75%", rate >= 0.75)
                if has_goal
                else f"{rate:.0%}"
            )
        yield row
