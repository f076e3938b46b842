"""The input contract: every public function passes its arguments through these checks.

Each check names the argument in its ``ValueError`` and returns one canonical type, so that numba
compiles one signature, whatever the caller passed.
"""

import math
import os
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from sparsekit._shared.types import Bools, Floats, Ints, Numbers, Seed

# JupyterHub and Binder set MEM_LIMIT to the memory limit, and kill a kernel that exceeds it.
DEFAULT_MAX_MEMORY = min(4e9, 0.7 * float(os.environ.get("MEM_LIMIT") or "inf"))
type Dimensions = int | tuple[int, ...] | None


def as_numeric(
    values: ArrayLike, name: str, *, ndim: Dimensions = None, allow_complex: bool = False
) -> NDArray[Any]:
    """Return a non-empty array with its dtype unchanged, so that large input is not copied."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked entries; fill them first")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} must be a dense, rectangular array of numbers; got {type(values).__name__}"
        ) from error
    if array.dtype.kind not in ("biufc" if allow_complex else "biuf"):
        kind = "real or complex" if allow_complex else "real"
        raise ValueError(f"{name} must contain {kind} numbers; got dtype={array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} must not be empty; got shape={array.shape}")
    allowed_ndims = (ndim,) if isinstance(ndim, int) else ndim
    if allowed_ndims is not None and array.ndim not in allowed_ndims:
        expected_ndim = " or ".join(f"{n}-D" for n in allowed_ndims)
        raise ValueError(f"{name} must be {expected_ndim}; got shape={array.shape}")
    return array


def as_contiguous(array: NDArray[Any], dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return ``array`` in the layout that compiled functions take, copying only if needed."""
    return np.require(array, dtype, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])


def require_finite(array: NDArray[Any], name: str, *, allow_nan: bool = False) -> None:
    """Raise ``ValueError`` for infinity, and for NaN unless ``allow_nan`` is true."""
    if array.dtype.kind not in "fc" or np.isfinite(array).all():
        return
    if np.isinf(array).any():
        raise ValueError(f"{name} must be finite; got infinity")
    if not allow_nan:
        raise ValueError(f"{name} must be finite; got NaN")


def as_floats(
    values: ArrayLike,
    name: str,
    *,
    ndim: Dimensions = None,
    non_negative: bool = False,
    allow_nan: bool = False,
) -> Floats:
    """Return a finite contiguous float64 array. It may alias ``values``: never write to it."""
    array = as_contiguous(as_numeric(values, name, ndim=ndim))
    require_finite(array, name, allow_nan=allow_nan)
    if non_negative and (array < 0).any():
        raise ValueError(f"{name} must be non-negative; got {np.nanmin(array):g}")
    return array


def as_real_or_complex(values: ArrayLike, name: str, *, ndim: Dimensions = None) -> Numbers:
    """Return a finite contiguous float64 or complex128 array. It may alias ``values``."""
    array = as_numeric(values, name, ndim=ndim, allow_complex=True)
    array = as_contiguous(array, np.complex128 if array.dtype.kind == "c" else np.float64)
    require_finite(array, name)
    return array


def as_indices(values: ArrayLike, name: str, size: int, *, ndim: Dimensions = None) -> Ints:
    """Return an int64 array of indices into a sequence of length ``size``."""
    array = as_floats(values, name, ndim=ndim)
    if (array != np.floor(array)).any() or array.min() < 0 or array.max() >= size:
        invalid = array[array != np.floor(array).clip(0, size - 1)]
        raise ValueError(f"{name} must contain integers from 0 to {size - 1}; got {invalid[0]:g}")
    return array.astype(np.int64)


def as_mask(values: ArrayLike, name: str, shape: tuple[int, ...]) -> Bools:
    """Return a boolean array of the given shape, true where ``values`` is not zero."""
    array = as_numeric(values, name)
    require_finite(array, name)
    if array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}; got shape={array.shape}")
    return as_contiguous(array, np.bool_)


def split_image(image: ArrayLike, name: str = "image") -> tuple[NDArray[Any], NDArray[Any]]:
    """Return views of an image's colour channels (H, W, 1 or 3) and alpha (H, W, 0 or 1).

    The dtype is kept, so that a large image can be converted a channel or a tile at a time.
    """
    array = np.atleast_3d(as_numeric(image, name, ndim=(2, 3)))
    if array.shape[2] > 4:
        raise ValueError(
            f"{name} must be grey (H, W), RGB (H, W, 3) or RGBA (H, W, 4); got shape={array.shape}"
        )
    require_finite(array, name)
    n_colours = 3 if array.shape[2] >= 3 else 1
    return array[..., :n_colours], array[..., n_colours:]


def as_blur_kernel(kernel: ArrayLike, image_shape: tuple[int, ...]) -> Floats:
    """Return a blur kernel of sum 1 that fits in a channels-last image or volume."""
    spatial_shape = image_shape[:-1]
    weights = as_floats(kernel, "kernel", ndim=len(spatial_shape))
    if np.greater(weights.shape, spatial_shape).any():
        raise ValueError(
            f"kernel must not be larger than the image, of shape {spatial_shape}; "
            f"got shape={weights.shape}"
        )
    if abs(weights.sum()) <= 1e-6 * np.abs(weights).sum():
        raise ValueError(
            f"kernel must have a nonzero sum, or the mean intensity is lost; got {weights.sum():g}"
        )
    return weights / float(weights.sum())


def as_number(
    value: object,
    name: str,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    exclude_low: bool = False,
    exclude_high: bool = False,
) -> float:
    """Return a finite float from ``low`` to ``high``."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    number = float(value) if isinstance(value, Real) else math.nan
    exclude_low |= math.isinf(low)
    exclude_high |= math.isinf(high)
    meets_lower_bound = number > low if exclude_low else number >= low
    meets_upper_bound = number < high if exclude_high else number <= high
    if not (meets_lower_bound and meets_upper_bound):
        bounds = f"{'(' if exclude_low else '['}{low:g}, {high:g}{')' if exclude_high else ']'}"
        raise ValueError(f"{name} must be a number in {bounds}; got {value!r}")
    return number


def as_count(value: object, name: str, low: int = 1, high: int | None = None) -> int:
    """Return an integer from ``low`` to ``high``."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= low and (high is None or count <= high):
            return count
    bounds = f"of at least {low}" if high is None else f"from {low} to {high}"
    raise ValueError(f"{name} must be an integer {bounds}; got {value!r}")


def as_option[Option](value: Option, name: str, options: Collection[Option]) -> Option:
    """Return ``value`` if it is one of ``options``."""
    if np.ndim(value) != 0 or value not in list(options):  # type: ignore[arg-type]
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}")
    return value


def as_generator(random_state: Seed) -> np.random.Generator:
    """Return the NumPy generator for ``random_state``."""
    if isinstance(random_state, np.random.RandomState):  # what scikit-learn users pass
        random_state = random_state.randint(2**31)
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"random_state must be None, a non-negative integer or a Generator; "
            f"got {random_state!r}"
        ) from error


def as_n_jobs(n_jobs: int | None) -> int | None:
    """Return a valid joblib worker count: -1 means one per core."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a non-zero integer; got {n_jobs!r}")
    return n_jobs


def require_memory(n_bytes: float, max_memory: float, hint: str) -> None:
    """Raise ``ValueError`` if ``n_bytes`` exceeds ``max_memory``. ``hint`` suggests a fix."""
    if max_memory == math.inf:
        return
    if n_bytes > as_number(max_memory, "max_memory", 0, exclude_low=True):
        raise ValueError(
            f"this call needs about {n_bytes / 1e9:.3g} GB, but max_memory allows "
            f"{max_memory / 1e9:.3g} GB: {hint}, or raise max_memory"
        )
