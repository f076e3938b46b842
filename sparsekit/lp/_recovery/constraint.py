"""The feasible set: all x with ``|A x - y| <= radius``."""

import math

import numpy as np

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Floats, Numbers
from sparsekit.lp._coding.linear_algebra import SVD, compute_thin_svd
from sparsekit.lp._coding.problem import zero_small_entries
from sparsekit.lp._complex import embed_matrix, view_as_complex, view_as_real
from sparsekit.lp._thresholding import compute_penalty

type Ellipsoid = tuple[Floats, Floats, Floats, float]  # V, singular values, centre, reduced radius
_EXACT_FIT_RTOL = 1e-11  # relative to |y|


class Constraint:
    """The ellipsoid ``|s (V x - centre)| <= reduced_radius``, where ``A = U diag(s) V``.

    The residual norm may exceed ``radius`` by ``atol``, to allow for rounding error in ``y``.
    If ``A`` and ``y`` are complex, ``ellipsoid`` holds their real embedding.
    """

    def __init__(self, A: Numbers, y: Numbers, radius: float, atol: float, svd: SVD | None) -> None:
        self.A = A
        self.y = y
        self.radius = radius
        self.atol = atol
        U, singular_values, V = svd or compute_thin_svd(A)
        self.rank = int(np.count_nonzero(singular_values > 1e-13 * singular_values[0]))
        U = U[:, : self.rank]
        self.singular_values = singular_values[: self.rank].copy()
        self.V = V[: self.rank].copy()
        projections = y @ U.conj()
        self.centre: Numbers = projections / self.singular_values
        self.min_residual_norm = float(np.linalg.norm(y - U @ projections))
        reduced_radius = math.sqrt(max(radius**2 - self.min_residual_norm**2, 0))
        self.ellipsoid = self.V, self.singular_values, self.centre, reduced_radius
        self.is_complex = A.dtype.kind == "c"
        if self.is_complex:
            embedded = np.ascontiguousarray(embed_matrix(self.V))
            repeated = self.singular_values.repeat(2)
            self.ellipsoid = embedded, repeated, view_as_real(self.centre), reduced_radius
        self.is_empty = self.min_residual_norm > radius + atol

    def replace_matrix(self, A: Floats) -> Constraint:
        """Return the constraint with the same ``y`` and ``radius`` for another matrix."""
        return Constraint(A, self.y, self.radius, self.atol, None)

    def project(self, x: Numbers) -> Numbers:
        if self.is_complex:
            return view_as_complex(project_onto_ellipsoid(self.ellipsoid, view_as_real(x)))
        return project_onto_ellipsoid(self.ellipsoid, x)

    def compute_min_norm_point(self) -> Numbers:
        return self.project(np.zeros(self.A.shape[1]))

    def refit_support(self, x: Floats, p: float) -> Floats:
        """Project ``x`` onto the set, restricted to its largest entries if the penalty is lower."""
        order = np.argsort(-np.abs(x), kind="stable")
        # One QR factorization gives the residual norm with the largest 0, 1, 2, ... entries.
        R = np.linalg.qr(np.column_stack([self.A[:, order[: self.rank]], self.y]), mode="r")
        residual_norms = np.sqrt(np.cumsum(np.abs(np.asarray(R)[::-1, -1]) ** 2))[::-1]
        min_support_size = int(np.count_nonzero(residual_norms > self.radius + self.atol))
        # If a larger support fits exactly, y is exact and the extra entries are true non-zeros.
        exact_fit_atol = _EXACT_FIT_RTOL * residual_norms[0]
        exact_support_size = int(np.count_nonzero(residual_norms > exact_fit_atol))
        if not self.radius and exact_support_size < self.rank:
            min_support_size = exact_support_size
        candidates = [self.project(x)]
        for size in {min_support_size, max(min_support_size, np.count_nonzero(x))} - {0, x.size}:
            support = order[:size]
            restricted = self.replace_matrix(self.A[:, support])
            if not restricted.is_empty:
                candidate = np.zeros_like(x)
                candidate[support] = restricted.project(x[support])
                candidates.append(candidate)
        pruned = [zero_small_entries(candidate, 1e-12) for candidate in candidates]
        return min(pruned, key=lambda candidate: compute_penalty(np.abs(candidate), p))


@jit_compile
def project_onto_ellipsoid(ellipsoid: Ellipsoid, x: Floats) -> Floats:
    """Return the Euclidean projection of ``x`` onto ``ellipsoid``."""
    V, singular_values, centre, reduced_radius = ellipsoid
    offsets = V @ x - centre
    if reduced_radius > 0:
        # Solve the secular equation by Newton's method: the reciprocal of the residual norm is
        # concave and nearly linear in the Lagrange multiplier.
        multiplier = 0.0
        eigenvalues = (singular_values / singular_values[0]) ** 2
        for _ in range(100):
            damping = 1 / (1 + multiplier * eigenvalues)
            squares = (singular_values * offsets * damping / reduced_radius) ** 2
            squared_norm = squares.sum()
            if squared_norm <= 1 + 1e-12:
                break
            multiplier += (
                (math.sqrt(squared_norm) - 1) * squared_norm / (squares @ (eigenvalues * damping))
            )
        offsets *= 1 - damping
    return np.asarray(x - offsets @ V)
