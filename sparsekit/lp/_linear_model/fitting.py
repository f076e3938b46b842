"""The fit of one target at given regularization parameters, on all the rows of a design."""

from functools import partial
from typing import Any

import numpy as np

from sparsekit._shared.interruption import run_interruptibly
from sparsekit._shared.iteration import run_until_converged
from sparsekit._shared.types import Floats
from sparsekit.lp._coding.driver import check_stopping
from sparsekit.lp._coding.linear_algebra import solve_semidefinite
from sparsekit.lp._coding.problem import SparseCode
from sparsekit.lp._coding.sparse_code import sparse_code
from sparsekit.lp._descent.coordinate_descent import compute_atol
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._linear_model.cross_validation import LASSO_THRESHOLD_FRACTION
from sparsekit.lp._linear_model.design import Design
from sparsekit.lp._linear_model.sparse_solver import SparseSolver
from sparsekit.lp._thresholding import MIN_RELATIVE_THRESHOLD, gst_threshold

_MAX_LEAST_SQUARES_FEATURES = 1000  # above this, least squares is far slower than the sparse fit
_CONTINUATION_RTOL = 0.01  # relative to the threshold, which halves at each stage


def fit_least_squares(design: Design, y: Floats) -> Floats | None:
    """Return the least-squares coefficients, or None if they are not unique or not cheap."""
    n = design.shape[1]
    # Repeating a row, by an integer weight, does not raise the rank.
    if n > min(int(np.count_nonzero(design.sample_weight)) - 2, _MAX_LEAST_SQUARES_FEATURES):
        return None
    gram = design.normalized_gram + 1e-15 * n * np.eye(n)
    correlations = design.correlate(y) / design.column_norms
    solve = partial(solve_semidefinite, gram, correlations)
    return run_interruptibly(solve, gram.shape) / design.column_norms


def fit_target(
    design: Design, y: Floats, lams: Floats, p: float, options: dict[str, Any]
) -> tuple[Floats, int]:
    """Return the coefficients and the number of iterations; ``options`` go to ``sparse_code``."""
    if options["method"] not in ("auto", "cd"):
        # Where lams differ they follow the column norms, and normalizing improves the conditioning.
        norms = design.column_norms if np.ptp(lams) else np.ones(lams.size)
        A = design.make_operator(1 / norms) if design.is_sparse else design.matrix / norms
        result = sparse_code(A, y, lams / norms**p, p, **options)
        return result.x / norms, result.n_iter
    if design.is_sparse and not design.has_small_gram:
        return _fit_sparse(design, y, lams, p, options["max_iter"], options["tol"])

    if design.is_sparse:
        dictionary = Dictionary(design.compression.matrix)
        signal = design.compression.compress_signal(y, design.correlate(y), design.multiply)
    else:
        dictionary = design.dictionary
        signal = y
    solve = partial(sparse_code, dictionary, signal, lams, p, **options)
    results = [solve()]
    if p < 1 and (least_squares := fit_least_squares(design, y)) is not None:
        # Coordinate descent from zero misses features that are only jointly predictive, such as
        # a collinear pair. Initialization at least squares includes them.
        results.append(solve(x0=least_squares))
    best = min(results, key=lambda result: result.history[-1])
    return best.x, best.n_iter


def _fit_sparse(
    design: Design, y: Floats, lams: Floats, p: float, max_iter: int, tol: float
) -> tuple[Floats, int]:
    """Follow a lasso path on a sparse design, and start the fit from its end."""
    max_iter, tol = check_stopping(max_iter, tol)
    solver = SparseSolver(design, y, np.arange(y.size))
    lams = lams / design.column_norms**p
    thresholds = gst_threshold(1, p) * lams ** (1 / (2 - p))
    is_penalized = thresholds > 0
    min_threshold = float(thresholds[is_penalized].min()) if is_penalized.any() else 0.0
    scores = (
        np.abs(design.correlate(y) / design.column_norms)[is_penalized] / thresholds[is_penalized]
    )
    max_factor = np.clip(scores.max(initial=0), 1, 1 / MIN_RELATIVE_THRESHOLD)
    final_factor = 1.0 if p == 1 else LASSO_THRESHOLD_FRACTION
    for factor in final_factor * 2 ** np.arange(np.log2(max_factor / final_factor) // 1, -1, -1):
        solver.solve_lasso(factor * thresholds, _CONTINUATION_RTOL * factor * min_threshold)
    # With no Newton steps to finish, the last update can understate the error a hundredfold.
    atol = float(compute_atol(np.sqrt(y @ y), min_threshold, tol)) / 100
    n_iter, converged = solver.minimize(solver.x, lams, p, atol, max_iter)
    run_until_converged([SparseCode(solver.x, n_iter, converged, np.empty(0))], "LpRegression")
    return solver.x / design.column_norms, n_iter
