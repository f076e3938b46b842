"""Lesson 02b: exercise name -> [(incorrect answer, expected feedback substring)]."""

import numpy as np

from sparsekit import lp


def make_admm_solver(weight, dual_step):
    def solve(A, y, lam, rho):
        inverse = np.linalg.inv(A.T @ A + rho * np.eye(A.shape[1]))
        z = u = np.zeros(A.shape[1])
        for _ in range(500):
            x = inverse @ (A.T @ y + rho * (z - u))
            z = lp.gst(x + u, weight(lam, rho), 1)
            u = u + dual_step * (x - z)
        return z

    return solve


def make_violation_function(rule):
    return lambda A, y, x, lam: np.max(rule(A.T @ (y - A @ x), x, lam))


WRONG_ANSWERS = {
    "next_event": [((5.6, 2.4), "It falls"), ((2, 8), "least-squares"), ((6, 2), "λ first")],
    "violation": [
        (make_violation_function(lambda c, x, lam: abs(c - lam * np.sign(x))), "need not vanish"),
        (make_violation_function(lambda c, x, lam: np.maximum(abs(c) - lam, 0)), "exactly λ"),
        (make_violation_function(lambda c, x, lam: abs(c - lam * np.sign(x))[x != 0]), "zeros too"),
        (
            make_violation_function(lambda c, x, lam: np.where(x, abs(abs(c) - lam), abs(c) - lam)),
            "sign",
        ),
    ],
    "lasso_by_admm": [
        (make_admm_solver(lambda lam, rho: lam, 1), "weight λ/ρ"),
        (make_admm_solver(lambda lam, rho: lam * rho, 1), "not times"),
        (make_admm_solver(lambda lam, rho: lam / rho, 0), "Add x − z"),
    ],
}
