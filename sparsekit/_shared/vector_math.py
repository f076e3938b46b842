"""Vectorizable logarithm and exponential.

A call to the C library's ``pow`` or ``exp`` prevents SIMD vectorization. These polynomial
approximations have no call and no branch. Both are accurate to a few ULPs.
"""

import math

import numpy as np

from sparsekit._shared.jit import jit_inline

_LN2 = math.log(2.0)
_MANTISSA_BITS = 52
_BITS_OF_SQRT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
# Series coefficients, highest power first.
_ATANH_SERIES = tuple(2.0 / ((2 * k + 1) * _LN2) for k in range(9, -1, -1))
_EXP2_SERIES = tuple(_LN2**k / math.factorial(k) for k in range(12, -1, -1))


@jit_inline
def log2(x: float) -> float:
    """Return the base-2 logarithm of a finite ``x`` of at least 2.3e-308."""
    # Split x = m 2^e with m within a factor sqrt(2) of 1; then ln m = 2 atanh((m - 1) / (m + 1)).
    bits = np.float64(x).view(np.int64)
    e = (bits - _BITS_OF_SQRT_HALF) >> _MANTISSA_BITS
    m = np.int64(bits - (e << _MANTISSA_BITS)).view(np.float64)
    s = (m - 1.0) / (m + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    return float(np.int32(e) + s * series)


@jit_inline
def exp2(x: float) -> float:
    """Return ``2**x`` for ``x`` in [-1022, 1023]."""
    exponent = np.floor(x + 0.5)
    series = 0.0
    for coefficient in _EXP2_SERIES:
        series = series * (x - exponent) + coefficient
    power_of_two = np.int64((np.int32(exponent) + 1023) << _MANTISSA_BITS).view(np.float64)
    return float(series * power_of_two)
