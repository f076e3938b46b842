"""The data term ``|A x - y|^2 / 2`` in single precision, scaled and without the image's mean."""

import math
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import eigvalsh_tridiagonal, norm
from scipy.sparse.linalg import aslinearoperator

from sparsekit._shared.validation import as_count, as_numeric, as_real_or_complex, require_memory
from sparsekit.lp._adjoint import check_adjoint
from sparsekit.lp._complex import convert_to_complex

type Vector = NDArray[Any]  # flat, real or complex
# Enough to find an isolated eigenvalue 4/3 times the others, above which FISTA diverges.
_LANCZOS_STEP_COUNT = 12
_RANK_TOLERANCE = 1e-5  # a smaller relative gain is single-precision rounding error
_BYTES_PER_ELEMENT = 160  # for each pixel and each measurement


def _validate_shape(shape: Any) -> tuple[int, ...]:
    if np.ndim(shape) != 1 or len(shape) not in (2, 3):
        raise ValueError(f"shape must be (height, width) or (depth, height, width); got {shape!r}")
    return tuple(as_count(length, "each length in shape") for length in shape)


def _validate_operator(operator: Any, shape: tuple[int, ...]) -> Any:
    if not hasattr(operator, "matvec"):
        if not scipy.sparse.issparse(operator):
            operator = as_numeric(operator, "operator", ndim=2, allow_complex=True)
        operator = aslinearoperator(operator)
    if operator.shape[1] != math.prod(shape):
        raise ValueError(
            f"operator must have one column for each of the {math.prod(shape)} pixels of "
            f"shape={shape}; got operator.shape={operator.shape}"
        )
    return operator


def _validate_measurements(y: ArrayLike, count: int) -> Vector:
    values = as_real_or_complex(y, "y")
    if values.size != count:
        raise ValueError(
            f"y must have {count} values, one for each row of operator; got shape={values.shape}"
        )
    return values.ravel()


class Problem:
    """The operator, scaled to spectral norm 1, and the measurements, scaled to RMS 1.

    The prior ignores a constant offset, so the least-squares offset is eliminated by projection.
    That also removes the dominant singular value of a non-negative operator, such as 0/1 patterns.
    """

    def __init__(
        self, operator: Any, y: ArrayLike, shape: Any, real: bool, max_memory: float
    ) -> None:
        self.shape = _validate_shape(shape)
        self._operator = _validate_operator(operator, self.shape)
        row_count, self.size = map(int, self._operator.shape)
        measurements = _validate_measurements(y, row_count)
        hint = "reconstruct one slice at a time"
        require_memory(_BYTES_PER_ELEMENT * (row_count + self.size), max_memory, hint)
        has_complex_domain = check_adjoint(self._operator, "operator")
        constant_response = np.ravel(self._operator.matvec(np.ones(self.size)))
        has_complex_range = np.iscomplexobj(constant_response)
        if real and not has_complex_range:
            measurements = measurements.real
        elif np.iscomplexobj(measurements) and not has_complex_range:
            self._operator = convert_to_complex(aslinearoperator(self._operator))
            has_complex_domain = True
            has_complex_range = True
        self.is_complex = has_complex_domain and not real
        self.dtype = np.complex64 if self.is_complex else np.float32
        self._range_dtype = np.complex64 if has_complex_range else np.float32

        initial_vector = np.random.default_rng(0).random(self.size, np.float32) - np.float32(0.5)
        initial_vector = (initial_vector / norm(initial_vector)).astype(self.dtype)
        self._gain = float(norm(self._call_operator("matvec", initial_vector))) or 1.0
        response_norm = float(norm(constant_response))
        if response_norm <= _RANK_TOLERANCE * self._gain * math.sqrt(self.size):
            response_norm = math.inf  # the mean is not measured, and is set to zero
        direction = constant_response / response_norm
        component = self._compute_inner_product(direction, measurements)
        measurements = measurements - component * direction
        self._direction = direction.astype(self._range_dtype)
        self._offset = component / response_norm
        offset_weights = self._call_operator("rmatvec", self._direction) / response_norm
        self._offset_weights = self._convert_to_domain(offset_weights)

        eigenvalue = self._estimate_largest_eigenvalue(initial_vector)
        self._y_scale = float(norm(measurements)) / math.sqrt(row_count)
        self.is_constant = self._y_scale == 0 or eigenvalue < _RANK_TOLERANCE**2
        if not self.is_constant:
            self._gain *= math.sqrt(eigenvalue)
        self.y: Vector = (measurements / (self._y_scale or 1)).astype(self._range_dtype)
        self._x_scale = self._y_scale / self._gain

    def apply_forward(self, x: Vector) -> Vector:
        output: Vector = self._call_operator("matvec", x) * (1 / self._gain)
        output = output.astype(self._range_dtype, copy=False)
        output -= self._compute_inner_product(self._direction, output) * self._direction
        return output

    def apply_adjoint(self, residual: Vector) -> Vector:
        """Return a new array. ``residual`` must be orthogonal to the response to a constant."""
        return self._convert_to_domain(self._call_operator("rmatvec", residual * (1 / self._gain)))

    def restore_image(self, x: Vector) -> NDArray[Any]:
        """Return ``x`` in the caller's units and in double precision, with its mean."""
        image = np.multiply(x, self._x_scale, dtype=complex if self.is_complex else float)
        image += self._offset - self._x_scale * self._compute_inner_product(self._offset_weights, x)
        return image.reshape(self.shape)

    def get_lam_scale(self, p: float) -> float:
        """Return the caller's ``lam`` that corresponds to 1 in the scaled problem."""
        with np.errstate(over="ignore"):
            return float(np.float64(self._y_scale) ** (2 - p) * self._gain**p)

    def _call_operator(self, method: str, vector: Vector) -> Vector:
        # The copy protects the iterate from an operator that overwrites its argument.
        return np.ravel(getattr(self._operator, method)(vector.copy()))

    def _convert_to_domain(self, vector: Vector) -> Vector:
        return np.ascontiguousarray(vector if self.is_complex else vector.real, self.dtype)

    def _compute_inner_product(self, first: Vector, second: Vector) -> complex:
        product = complex(np.vdot(first, second))
        return product if self.is_complex else product.real

    def _estimate_largest_eigenvalue(self, vector: Vector) -> float:
        """Run the Lanczos iteration on ``A^H A``. It ends after two steps for orthonormal rows."""
        diagonal: list[float] = []
        off_diagonal = [0.0]
        previous = vector
        for _ in range(_LANCZOS_STEP_COUNT):
            product = self.apply_adjoint(self.apply_forward(vector))
            diagonal.append(float(np.vdot(vector, product).real))
            product -= diagonal[-1] * vector + off_diagonal[-1] * previous
            off_diagonal.append(float(norm(product)))
            if off_diagonal[-1] <= 10 * _RANK_TOLERANCE * abs(max(diagonal)):
                break
            previous, vector = vector, product / off_diagonal[-1]
        return float(eigvalsh_tridiagonal(diagonal, off_diagonal[1:-1])[-1])
