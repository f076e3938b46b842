"""Answer validators for lesson 09."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close

_PRECISION = np.array([[3.0, -2, 0, 0], [-2, 4, -1.5, 0], [0, -1.5, 3, -1], [0, 0, -1, 2]])
_MISSING = np.array([False, True, True, False])
_MISSING_BLOCK = _PRECISION[_MISSING][:, _MISSING]


def fill_by_hand(answer: tuple[float, float]) -> str:
    mean, variance = answer
    require_close(
        mean,
        37.5,
        (130 / 3, "That is the unweighted mean. One edge has twice the weight (stiffness)."),
        (50, "Divide by the sum of the edge weights, not by the number of neighbours."),
        tolerance=1e-3,
        hint="The mean is the neighbours' average, weighted by stiffness.",
    )
    require_close(
        variance,
        0.25,
        (4, "The mean is right. 4 is the precision, and the variance is its inverse."),
        (0.5, "The mean is right. That is the standard deviation."),
        tolerance=1e-3,
        hint="The mean is right. The variance is 1/Q_uu, whatever the neighbours' values.",
    )
    return "The conditional variance does not depend on the observed values, even if they disagree."


def variances(compute_variances: Callable[[ArrayLike, ArrayLike], ArrayLike]) -> str:
    marginal_variances = np.diag(np.linalg.inv(_PRECISION))[_MISSING]
    require_close(
        compute_variances(_PRECISION, _MISSING),
        np.diag(np.linalg.inv(_MISSING_BLOCK)),
        (
            1 / np.diag(_MISSING_BLOCK),
            "That treats the other missing values as known. Invert the block.",
        ),
        (
            marginal_variances,
            "That is the unconditional variance. Select the block first, then invert.",
        ),
        (np.linalg.inv(_MISSING_BLOCK), "That is the whole covariance. Return its diagonal."),
        case="For a chain of four with the middle two missing",
    )
    return "A missing value has a larger variance when its neighbours are missing too."


def relax(mean_field: Callable[[ArrayLike, ArrayLike, ArrayLike], ArrayLike]) -> str:
    x = np.array([10.0, 0, 0, 40])
    imputed = x.copy()
    imputed[_MISSING] = np.linalg.solve(_MISSING_BLOCK, -_PRECISION[_MISSING] @ x)
    imputed_with_sign_error = x.copy()
    imputed_with_sign_error[_MISSING] = np.linalg.solve(
        np.abs(_MISSING_BLOCK), _PRECISION[_MISSING] @ x
    )
    require_close(
        mean_field(x, _MISSING, _PRECISION),
        imputed,
        (np.zeros(4), "All values have become zero: the observed values must stay fixed."),
        ([10, 5, 47.5 / 3, 40], "That is one iteration. Repeat it until convergence."),
        (
            imputed_with_sign_error,
            "Check the sign: the other terms of row i move to the right side.",
        ),
        (imputed[_MISSING], "Those are the imputed values. Return the whole vector."),
        case="For x = [10, ?, ?, 40]",
        tolerance=1e-4,
    )
    return "The means are exact. Mean field's variances, 1/Q_ii, are too small."
