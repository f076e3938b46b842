"""The solver registry of ``sparse_code``, and validation of its arguments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.interruption import iterate_interruptibly
from sparsekit._shared.types import Floats, Numbers
from sparsekit._shared.validation import as_floats, as_option, as_real_or_complex, require_memory
from sparsekit.lp._alternative_thresholding import gst_by_table, gst_closed_form, itm
from sparsekit.lp._coding import l1_solvers, reweighting
from sparsekit.lp._coding.driver import Solver, Steps, check_stopping, record_history, sum_histories
from sparsekit.lp._coding.gisa import iterate_shrinkage
from sparsekit.lp._coding.greedy import iterate_pursuit
from sparsekit.lp._coding.problem import Iterates, Problem, SparseCode
from sparsekit.lp._coding.reduction import absorb_weights, eliminate_unpenalized
from sparsekit.lp._complex import view_as_complex, view_as_real
from sparsekit.lp._descent import batch
from sparsekit.lp._descent.coordinate_descent import iterate_coordinate_descent
from sparsekit.lp._dictionary import Dictionary
from sparsekit.lp._penalty import Penalty, as_penalty


class _Method(NamedTuple):
    solver: Callable[[Problem], Iterates]
    options: tuple[str, ...] = ()  # which of x0, momentum and continuation it takes
    l1_only: bool = False
    copies_of_A: int = 0  # peak memory in multiples of A; 0 for a matrix-free solver
    unsupported: tuple[str, ...] = ()  # the features of a problem that it cannot handle


def _make_uniform_lasso_method(solver: Callable[[Problem], Iterates], copies_of_A: int) -> _Method:
    """Register a solver that needs one ``lam`` and a piecewise linear penalty."""
    reduced = partial(eliminate_unpenalized, partial(absorb_weights, solver))
    return _Method(reduced, (), True, copies_of_A, (_GROUPS, _COMPLEX, _POSITIVE_UNPENALIZED))


_COMPLEX = "complex A or y"
_GROUPS = "groups"
_POSITIVE = "positive=True"
_POSITIVE_UNPENALIZED = "positive=True with a zero in lam"
_BLOCK_SIZE = 64  # signals per call of the compiled batch solver
_ALL_OPTIONS = ("x0", "momentum", "continuation")
_METHODS = {
    "cd": _Method(iterate_coordinate_descent, ("x0", "continuation"), copies_of_A=2),
    "gisa": _Method(iterate_shrinkage, _ALL_OPTIONS),
    "itm": _Method(partial(iterate_shrinkage, operator=itm), _ALL_OPTIONS),
    "table": _Method(partial(iterate_shrinkage, operator=gst_by_table), _ALL_OPTIONS),
    "closed_form": _Method(partial(iterate_shrinkage, operator=gst_closed_form), _ALL_OPTIONS),
    "irls": _Method(
        partial(eliminate_unpenalized, reweighting.iterate_irls),
        ("x0",),
        copies_of_A=3,
        unsupported=(_POSITIVE,),
    ),
    "irl1": _Method(reweighting.iterate_irl1, ("x0",), copies_of_A=3),
    "ista": _Method(iterate_shrinkage, _ALL_OPTIONS, l1_only=True),
    "fista": _Method(iterate_shrinkage, _ALL_OPTIONS, l1_only=True),
    "admm": _Method(l1_solvers.iterate_admm, ("x0",), l1_only=True, copies_of_A=5),
    "homotopy": _make_uniform_lasso_method(l1_solvers.iterate_homotopy, copies_of_A=3),
    "interior_point": _make_uniform_lasso_method(l1_solvers.iterate_interior_point, copies_of_A=4),
    "mp": _Method(
        partial(iterate_pursuit, orthogonal=False),
        ("x0",),
        copies_of_A=1,
        unsupported=(_GROUPS, _POSITIVE),
    ),
    "omp": _Method(
        partial(iterate_pursuit, orthogonal=True), copies_of_A=2, unsupported=(_GROUPS, _POSITIVE)
    ),
}


def make_solver(
    dictionary: Dictionary,
    signals: Numbers,
    lam: ArrayLike,
    p: float,
    positive: bool,
    groups: ArrayLike | None,
    method: str,
    x0: ArrayLike | None,
    momentum: bool | None,
    continuation: bool | None,
    max_iter: int,
    tol: float,
    max_memory: float,
) -> Solver:
    """Validate the arguments of ``sparse_code``, and return its solver."""
    m, n = dictionary.shape
    penalty = as_penalty(lam, p, positive, groups, n)
    is_complex = dictionary.is_complex or signals.dtype.kind == "c"
    max_iter, tol = check_stopping(max_iter, tol)
    is_auto = as_option(method, "method", ["auto", *_METHODS]) == "auto"
    if is_auto:
        method = "cd" if dictionary.is_dense else "gisa"
    spec = _METHODS[method]
    _check_support(method, dictionary, penalty, is_complex)
    is_warm_start = x0 is not None
    for name, is_set in zip(_ALL_OPTIONS, (is_warm_start, momentum, continuation), strict=True):
        if is_set and name not in spec.options:
            raise ValueError(
                f'{name} is not supported by method="{method}"; omit it or use method="gisa"'
            )
    if momentum is None:
        momentum = is_auto or method == "fista"
    if continuation is None:
        continuation = (is_auto or method == "cd") and not is_warm_start

    shape = (n, *signals.shape[1:])
    convert = as_real_or_complex if is_complex else as_floats
    initial_values = np.zeros(shape) if x0 is None else penalty.project(convert(x0, "x0"))
    if initial_values.shape != shape:
        raise ValueError(f"x0 must have shape {shape}; got shape={initial_values.shape}")
    # The interior point solves m equations. A warm start's non-zeros, the unpenalized columns and
    # whole groups enter cd's Gram matrix.
    n_initial = np.count_nonzero(initial_values, axis=0).max() if is_warm_start else 0
    if penalty.weights is not None:
        n_initial += n - np.count_nonzero(penalty.weights)
    if penalty.groups is not None:
        n_initial += np.bincount(penalty.groups).max()
    system_size = {"interior_point": m, "cd": min(n_initial, n)}.get(method, 0)
    n_bytes = 8 * spec.copies_of_A * m * n + 16 * system_size**2
    if is_complex:  # the real embedding of A has four times as many entries
        n_bytes = 4 * (n_bytes + (8 * m * n if dictionary.is_dense else 0))
    require_memory(n_bytes, max_memory, 'use method="gisa"')

    X0 = initial_values.reshape(n, -1).T
    is_embedded = is_complex and method not in ("mp", "omp")
    if is_embedded:
        penalty = penalty.embed_complex(n)
        dictionary.real_embedding.n_signals = dictionary.n_signals
        dictionary = dictionary.real_embedding
        X0 = view_as_real(X0)
    elif is_complex:
        dictionary, X0 = dictionary.match_dtype(X0.astype(complex))
    if method == "cd" and penalty.groups is not None and not (is_complex and groups is None):
        dictionary = dictionary.share_group_norms(penalty.groups)

    def make_steps(y: Numbers, index: int) -> Steps:
        signal = view_as_real(y) if is_embedded else y
        signal_x0 = X0[index].copy()
        problem = Problem(dictionary, signal, penalty, signal_x0, tol, momentum, continuation)
        iterates = spec.solver(problem)
        if spec.copies_of_A > 2:  # these solvers call LAPACK, which blocks KeyboardInterrupt
            iterates = iterate_interruptibly(iterates, dictionary.shape)
        steps = record_history(iterates, problem.compute_objective, max_iter)
        if is_embedded:
            return (replace(step, x=view_as_complex(step.x)) for step in steps)
        return steps

    def solve_block(Y: Floats, start: int) -> SparseCode:
        block_x0 = X0[start : start + len(Y)]
        problem = Problem(dictionary, Y, penalty, block_x0, tol, momentum, continuation)
        X, objectives, converged = batch.solve_block(problem)
        histories = [objectives[converged].sum(keepdims=True)]
        for row in np.flatnonzero(~converged).tolist():
            result = Solver(make_steps).solve_signal(Y[row], start + row)
            X[row] = result.x[0]
            converged[row] = result.converged
            histories.append(result.history)
        history = sum_histories(histories)
        return SparseCode(X, history.size, bool(converged.all()), history)

    if method == "cd" and p == 1 and penalty.groups is None and dictionary.has_shared_gram:
        return Solver(make_steps, solve_block, _BLOCK_SIZE)
    return Solver(make_steps)


def _check_support(method: str, dictionary: Dictionary, penalty: Penalty, is_complex: bool) -> None:
    """Raise ``ValueError`` if ``method`` cannot solve the problem."""
    spec = _METHODS[method]
    p = penalty.p
    if spec.l1_only and p != 1:
        raise ValueError(f'p must be 1 for method="{method}"; got p={p:g}')
    if method in ("irls", "irl1") and p == 0:
        raise ValueError(f'p must be above 0 for method="{method}"; got p={p:g}')
    if spec.copies_of_A:
        dictionary.require_dense(f'method="{method}"', 'method="gisa"')
    penalty.require_real_if_positive(is_complex)
    features = {
        _COMPLEX: is_complex,
        _GROUPS: penalty.groups is not None,
        _POSITIVE: penalty.positive,
        _POSITIVE_UNPENALIZED: penalty.positive and not np.all(penalty.lams),
    }
    for feature in spec.unsupported:
        if features[feature]:
            raise ValueError(f'method="{method}" does not support {feature}; use method="auto"')
