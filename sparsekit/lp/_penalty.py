"""The penalty ``sum lam_g |x_g|^p`` over groups g of coefficients, optionally with ``x >= 0``."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Floats, Ints
from sparsekit._shared.validation import as_floats, as_number, as_option
from sparsekit.lp._thresholding import compute_penalty, gst, shrink_magnitudes

type ThresholdOperator = Callable[[Floats, float, float], Floats]


@dataclass(frozen=True)
class Penalty:
    """A validated penalty on real coefficients.

    Coefficient j has the regularization parameter ``lam * weights[j]``, and belongs to the group
    ``groups[j]``. None stands for unit weights, and for one group per coefficient.
    """

    lam: float
    p: float
    weights: Floats | None = None
    positive: bool = False
    groups: Ints | None = None

    @cached_property
    def threshold_scales(self) -> Floats | float:
        """Each coefficient's threshold, relative to the threshold at ``lam``."""
        return 1.0 if self.weights is None else self.weights ** (1 / (2 - self.p))

    @property
    def lams(self) -> Floats | float:
        return self.lam if self.weights is None else self.lam * self.weights

    def project(self, x: Floats) -> Floats:
        """Return the nearest point that satisfies the sign constraint."""
        return np.maximum(x, 0.0) if self.positive else x

    def compute_magnitudes(self, x: Floats) -> Floats:
        """Return, for each coefficient, the Euclidean norm of its group."""
        if self.groups is None:
            return np.abs(x)
        return np.sqrt(np.bincount(self.groups, x * x))[self.groups]

    def compute_scores(self, x: Floats) -> Floats:
        """Return the thresholds at ``lam`` from which ``shrink`` gives zero; 0 if unpenalized."""
        return self._divide_by_scales(self.compute_magnitudes(self.project(x)))

    def shrink(self, x: Floats, lam: float, operator: ThresholdOperator = gst) -> Floats:
        """Apply the proximal operator, with ``lam`` in place of the penalty's own."""
        x = self.project(x)
        if self.weights is None and self.groups is None:
            return operator(x, lam, self.p)
        shrunk = shrink_magnitudes(x, self.compute_scores(x), lambda s: operator(s, lam, self.p))
        return shrunk if self.weights is None else np.where(self.weights > 0, shrunk, x)

    def evaluate(self, x: Floats) -> float:
        if not self.lam:
            return 0.0
        if self.weights is None and self.groups is None:
            return self.lam * compute_penalty(np.abs(x), self.p)
        terms = self.lams * self.compute_magnitudes(x) ** self.p * (x != 0)
        if self.groups is not None:  # the non-zeros of a group share one term
            terms /= np.maximum(np.bincount(self.groups, x != 0), 1)[self.groups]
        return float(terms.sum())

    def select(self, indices: Ints) -> Penalty:
        """Return the penalty on ``x[indices]``."""
        weights = None if self.weights is None else self.weights[indices]
        groups = None if self.groups is None else self.groups[indices]
        return Penalty(self.lam, self.p, weights, self.positive, groups)

    def rescale(self, scales: Floats) -> Penalty:
        """Return the penalty on ``scales * x``, for scales that are constant in each group."""
        weights = scales**-self.p if self.weights is None else self.weights * scales**-self.p
        return Penalty(self.lam, self.p, weights, self.positive, self.groups)

    def require_real_if_positive(self, is_complex: bool) -> None:
        if is_complex and self.positive:
            raise ValueError("positive=True requires real A and y; got complex values")

    def embed_complex(self, n: int) -> Penalty:
        """Return the penalty on the interleaved real and imaginary parts of n coefficients."""
        grouped = replace(self, groups=np.arange(n)) if self.groups is None else self
        return grouped.select(np.arange(2 * n) // 2)

    def _divide_by_scales(self, magnitudes: Floats) -> Floats:
        if self.weights is None:
            return magnitudes
        return magnitudes / np.where(self.weights > 0, self.threshold_scales, np.inf)


def as_penalty(
    lam: ArrayLike, p: float, positive: bool, groups: ArrayLike | None, n: int
) -> Penalty:
    """Validate the penalty arguments of ``sparse_code``, for n coefficients."""
    p = as_number(p, "p", 0, 1)
    positive = positive is not False and bool(as_option(positive, "positive", [True, False]))
    group_indices = None if groups is None else _as_group_indices(groups, n)
    if np.isscalar(lam) or getattr(lam, "ndim", None) == 0:
        return Penalty(as_number(lam, "lam", 0), p, None, positive, group_indices)
    lams = as_floats(lam, "lam", non_negative=True)
    if lams.shape != (n,):
        raise ValueError(
            f"lam must be a number or have one entry per column of A ({n}); got shape={lams.shape}"
        )
    if group_indices is not None:
        group_lams = np.empty(n)
        group_lams[group_indices] = lams
        if (mismatches := np.flatnonzero(group_lams[group_indices] != lams)).size:
            j = mismatches[0]
            raise ValueError(
                f"lam must be equal within each of the groups; got {lams[j]:g} at index {j}, "
                f"and {group_lams[group_indices[j]]:g} in the same group"
            )
    max_lam = float(lams.max())
    weights = None if lams.min() == max_lam else lams / max_lam
    return Penalty(max_lam, p, weights, positive, group_indices)


def _as_group_indices(groups: ArrayLike, n: int) -> Ints | None:
    """Return each coefficient's group index, or None if no two coefficients share a group."""
    labels = np.asarray(groups, dtype=object)
    if labels.shape != (n,):
        raise ValueError(
            f"groups must have one label per column of A ({n}); got shape={labels.shape}"
        )
    indices: dict[object, int] = {}
    for label in labels:
        if not np.isscalar(label) or label != label:
            raise ValueError(f"groups must contain numbers or strings as labels; got {label!r}")
        indices.setdefault(label, len(indices))
    return None if len(indices) == n else np.array([indices[label] for label in labels])
