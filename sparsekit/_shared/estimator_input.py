"""scikit-learn's validation of an estimator's X and y, with errors that name the argument."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data


def validate_estimator_input(
    model: BaseEstimator, X: Any, *y: Any, reset: bool, dtype: Any = np.float64, **checks: Any
) -> Any:
    """Return X, or X and y, from ``validate_data``.

    ``reset`` is true when fitting, and otherwise X must have the columns that were fitted.
    """
    if not reset:
        check_is_fitted(model)
    for name, values in zip("Xy", (X, *y), strict=False):
        if np.ma.is_masked(values):  # scikit-learn would use the values under the mask
            raise ValueError(f"{name} has masked entries; fill them first")
    try:
        return validate_data(model, X, *y, reset=reset, dtype=dtype, **checks)
    except ValueError as error:
        requirement = "one row, and y one entry," if y else "one row of numbers"
        raise ValueError(f"X must have {requirement} per sample. {error}") from error
