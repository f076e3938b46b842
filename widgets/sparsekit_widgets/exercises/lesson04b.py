"""Answer validators for lesson 04b."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit import lp
from sparsekit_widgets.checker import require_close


def atom_by_hand(atom: ArrayLike) -> str:
    require_close(
        atom,
        [5 / 13, 12 / 13],
        ([5, 12], "The direction is right. Divide by the norm."),
        ([0.5, 1.2], "That is the least-squares atom without the constraint. Divide by its norm."),
        ([1, 0], "The second coefficient is negative, so subtract the second sample."),
        tolerance=1e-2,
        hint="Multiply each sample by its coefficient, add the results, and normalize the sum.",
    )
    return "A negative coefficient reverses its sample, so opposite samples support the same atom."


def update_dictionary(update: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    rng = np.random.default_rng(0)
    Y = rng.normal(size=(3, 12))
    X = rng.normal(size=(4, 12))
    A = Y @ np.linalg.pinv(X)
    B = Y @ X.T
    require_close(
        update(Y, X),
        A / np.linalg.norm(A, axis=0),
        (A, "That is the least-squares solution. Now normalize each column."),
        (A / np.linalg.norm(A, axis=1, keepdims=True), "Normalize the columns, not the rows."),
        (B / np.linalg.norm(B, axis=0), "That ignores C: a sample can use several atoms."),
        case="For 12 samples of 3 values, and 4 atoms",
    )
    return "This needs a linear solve, which fails if an atom is unused. Update (2) needs none."


def complete_patch(complete: Callable[[ArrayLike, ArrayLike, ArrayLike, int], ArrayLike]) -> str:
    A = np.random.default_rng(0).normal(size=(24, 30))
    patch = 2 * A[:, 3] - A[:, 17]
    is_known = np.arange(24) % 3 > 0
    y = patch * is_known
    code = lp.omp(A[is_known], y[is_known], 2)
    require_close(
        complete(A, y, is_known, 2),
        A @ code.x,
        (A @ lp.omp(A, y, 2).x, "That fits the missing pixels as zeros. Remove their rows."),
        (code.x, "Those are the coefficients. Multiply them by the dictionary."),
        (A[is_known] @ code.x, "Those are the known pixels. Use all the rows of A at the end."),
        case="For a patch of 24 pixels, of which 16 are known",
    )
    return "This is compressed sensing, with the known pixels as the measurements."
