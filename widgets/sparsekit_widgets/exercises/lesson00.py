"""Answer validators for lesson 00."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit_widgets.checker import require_close


def count_edges(count: Callable[[ArrayLike], int]) -> str:
    row = np.array([5, 5, 5, 9, 9, 2, 2, 2, 2, 0])
    require_close(
        count(row),
        3,
        (np.count_nonzero(row), "That counts the values that are not zero. Count the changes."),
        (1, "That counts the increases only. A decrease is an edge too."),
        (4, "That is the number of constant runs. Between four runs there are three edges."),
        case=f"For {row.tolist()}",
    )
    require_close(
        count(np.array([1, 1, 4, 1, 4, 4])),
        3,
        (1, "That counts the distinct values. A value can recur, and adds an edge each time."),
        case="For [1, 1, 4, 1, 4, 4]",
    )
    require_close(count(np.full(4, 7)), 0, case="For a constant row")
    return "Ten numbers, three edges. You have just measured the sparsity of a signal's gradient."
