"""Reductions of a problem with a ``lam`` per coefficient, for solvers that need a simpler one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sparsekit.lp._coding.problem import Iterate, Iterates, Problem
from sparsekit.lp._dictionary import Dictionary

_RANK_RTOL = 1e-12


def eliminate_unpenalized(solver: Callable[[Problem], Iterates], problem: Problem) -> Iterates:
    """Run ``solver`` on the penalized columns, after projecting out the unpenalized ones."""
    weights = problem.penalty.weights
    if weights is None or weights.all():
        yield from solver(problem)
        return
    penalized = np.flatnonzero(weights)
    unpenalized = np.flatnonzero(weights == 0)
    norms = problem.dictionary.column_norms
    basis = problem.A[:, unpenalized] / norms[unpenalized]
    pseudoinverse = np.linalg.pinv(basis, _RANK_RTOL)
    columns = problem.A[:, penalized]
    column_coefficients = pseudoinverse @ columns
    signal_coefficients = pseudoinverse @ problem.y
    columns -= basis @ column_coefficients
    columns[:, np.linalg.norm(columns, axis=0) <= _RANK_RTOL * norms[penalized]] = 0
    reduced = replace(
        problem,
        dictionary=Dictionary(columns),
        y=problem.y - basis @ signal_coefficients,
        penalty=problem.penalty.select(penalized),
        x0=problem.x0[penalized],
    )
    for step in solver(reduced):
        x = np.empty(weights.size)
        x[penalized] = step.x
        x[unpenalized] = (signal_coefficients - column_coefficients @ step.x) / norms[unpenalized]
        yield Iterate(x, step.converged)


def absorb_weights(solver: Callable[[Problem], Iterates], problem: Problem) -> Iterates:
    """Run a lasso ``solver`` that takes one ``lam``, on columns divided by positive weights."""
    weights = problem.penalty.weights
    if weights is None:
        return solver(problem)
    scaled = replace(
        problem,
        dictionary=Dictionary(problem.A / weights),
        penalty=replace(problem.penalty, weights=None),
        x0=problem.x0 * weights,
    )
    return (step._replace(x=step.x / weights) for step in solver(scaled))
