"""Generalized soft-thresholding (GST): the exact minimiser of (x - y)^2 / 2 + lam |x|^p."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.jit import jit_compile, jit_inline
from sparsekit._shared.types import Floats, Numbers
from sparsekit._shared.validation import as_count, as_number, as_real_or_complex
from sparsekit._shared.vector_math import exp2, log2

# Continuation skips to the final threshold once it is below this fraction of the initial one.
MIN_RELATIVE_THRESHOLD = 1e-6
_BLOCK_SIZE = 512  # values per block, so that the scratch buffers fit in the L1 cache
_N_BINOMIAL_TERMS = 22  # for a relative step up to 0.25, the remainder is below 1e-13


def gst(y: ArrayLike, lam: float, p: float, *, n_steps: int | None = None) -> Numbers:
    """Shrink each value of ``y`` to the global minimiser of ``(x - y)^2 / 2 + lam |x|^p``.

    The result is 0 where ``|y| <= gst_threshold(lam, p)``. Elsewhere it has the sign of ``y``, and
    its magnitude is the larger root of ``x + lam p x^(p-1) = |y|``. A complex phase is kept.

    Parameters
    ----------
    y : array of any shape
        The real or complex values to shrink.
    lam : float, at least 0
        The regularization parameter. A larger value sets more values to zero.
    p : float in [0, 1]
        1 gives soft thresholding and 0 hard thresholding. A smaller p shrinks large values less.
    n_steps : int, optional
        Run the paper's J iterations ``x <- |y| - lam p x^(p-1)`` from ``x = |y|`` instead of the
        exact root. Just above the threshold J = 2 has an error of 2% at p = 0.5, 23% at p = 0.9.

    Returns
    -------
    array shaped like ``y``
        The relative error is below 1e-12. For p > 0.999, cancellation near the threshold weakens
        the bound to an absolute error of ``1e-15 |y|``.

    References
    ----------
    Zuo, Meng, Zhang, Feng and Zhang, ICCV 2013. Taught in lesson 01.

    Examples
    --------
    >>> gst([-2.0, 1.3, 1.6], lam=1, p=0.5).round(6)
    array([-1.605378,  0.      ,  1.129545])
    >>> gst([3 + 4j], lam=2.5, p=1)
    array([1.5+2.j])
    """
    values = as_real_or_complex(y, "y")
    lam, p = check_penalty(lam, p)
    if values.dtype.kind == "c":
        return shrink_magnitudes(values, np.abs(values), lambda r: gst(r, lam, p, n_steps=n_steps))
    shrunk = np.empty(values.shape)
    apply_gst(values.ravel(), lam, p, shrunk.ravel())
    if n_steps is not None:
        x = magnitude = np.abs(values[shrunk != 0])
        for _ in range(as_count(n_steps, "n_steps", high=10_000)):
            x = magnitude - lam * p / x ** (1 - p)
        shrunk[shrunk != 0] = np.copysign(x, values[shrunk != 0])
    return shrunk


def gst_threshold(lam: float, p: float) -> float:
    """Return the largest ``|y|`` that ``gst`` sets to zero.

    ``tau = x* + lam p x*^(p-1)``, where ``x* = (2 lam (1 - p))^(1 / (2 - p))`` is the smallest
    non-zero output. That is ``lam`` at p = 1 and ``sqrt(2 lam)`` at p = 0.

    Parameters
    ----------
    lam : float, at least 0
        The regularization parameter.
    p : float in [0, 1]
        The exponent of the penalty.

    Returns
    -------
    float
        The threshold tau.

    Examples
    --------
    >>> gst_threshold(lam=1, p=0.5)
    1.5
    """
    return sum(compute_jump_and_shrinkage(*check_penalty(lam, p)))


def shrink_magnitudes(
    values: Numbers, magnitudes: Floats, shrink: Callable[[Floats], Floats]
) -> Numbers:
    """Shrink groups or complex numbers: apply ``shrink`` to the magnitude, keep the direction."""
    return np.asarray(values * (shrink(magnitudes) / np.where(magnitudes > 0, magnitudes, 1.0)))


def convert_threshold_to_lam(tau: float, p: float) -> float:
    """Return the ``lam`` whose threshold is ``tau``: the inverse of ``gst_threshold``."""
    return float((tau / sum(compute_jump_and_shrinkage(1.0, float(p)))) ** (2 - p))


@jit_compile
def compute_penalty(x: Floats, p: float) -> float:
    """Return ``sum |x|^p``, with ``0^0 = 0``."""
    total = 0.0
    for value in x:
        if value != 0.0:
            total += abs(value) if p == 1.0 else abs(value) ** p
    return total


def check_penalty(lam: float, p: float) -> tuple[float, float]:
    """Validate ``lam`` and ``p``, and return them as floats."""
    return as_number(lam, "lam", 0), as_number(p, "p", 0, 1)


@jit_compile
def compute_jump_and_shrinkage(lam: float, p: float) -> tuple[float, float]:
    """Return the jump x* (the smallest non-zero output) and the shrinkage ``tau - x*``."""
    if p == 1.0 or lam == 0.0:
        return 0.0, lam
    if p == 0.0:
        return math.sqrt(2.0 * lam), 0.0
    jump = (2.0 * lam * (1.0 - p)) ** (1.0 / (2.0 - p))
    return jump, lam * p * jump ** (p - 1.0)


@jit_inline
def _compute_penalty_derivative(x: float, jump: float, shrinkage: float, p: float) -> float:
    """Return ``lam p x^(p-1)``, which equals ``shrinkage`` at x = ``jump``."""
    return shrinkage * exp2((p - 1.0) * log2(min(x / jump, 1e300)))


@jit_inline
def _compute_householder_step(x: float, derivative: float, magnitude: float, p: float) -> float:
    """Return the relative Householder step (quartic convergence) on ``x + derivative = magnitude``.

    ``derivative`` is ``lam p x^(p-1)``.
    """
    inverse_slope = 1.0 / (x + (p - 1.0) * derivative)
    newton_step = (magnitude - x - derivative) * inverse_slope
    second_order_term = newton_step * (derivative * inverse_slope) * ((p - 1.0) * (p - 2.0) / 2.0)
    third_order_term = newton_step * second_order_term * ((p - 3.0) / 3.0)
    return (
        newton_step * (1.0 + second_order_term) / (1.0 + 2.0 * second_order_term + third_order_term)
    )


@jit_inline
def refine_gst(y: float, guess: float, jump: float, shrinkage: float, p: float) -> float:
    """Approximate GST of ``y`` by one Newton step from ``guess``; repeated calls converge."""
    magnitude = abs(y)
    if magnitude <= jump + shrinkage:
        return 0.0
    x = magnitude - shrinkage
    if jump > 0.0 and shrinkage > 0.0:
        x = min(max(abs(guess), x), magnitude)
        derivative = _compute_penalty_derivative(x, jump, shrinkage, p)
        x += x * ((magnitude - x - derivative) / (x + (p - 1.0) * derivative))
    return math.copysign(x, y)


@jit_compile
def apply_gst(y: Floats, lam: float, p: float, out: Floats) -> None:
    """Write GST of the 1-D array ``y`` to ``out``, which may alias ``y``."""
    jump, shrinkage = compute_jump_and_shrinkage(lam, p)
    tau = jump + shrinkage
    if jump == 0.0 or shrinkage == 0.0:  # soft or hard thresholding: constant shrinkage
        for i in range(y.size):
            out[i] = y[i] - math.copysign(shrinkage, y[i]) if abs(y[i]) > tau else 0.0
        return

    indices = np.empty(_BLOCK_SIZE, np.uint64)
    inputs = np.empty(_BLOCK_SIZE)
    x = np.empty(_BLOCK_SIZE)
    derivatives = np.empty(_BLOCK_SIZE)
    steps = np.empty(_BLOCK_SIZE)
    binomials = np.ones(_N_BINOMIAL_TERMS)  # the series of (1 + step)^(p-1)
    for k in range(1, binomials.size):
        binomials[k] = binomials[k - 1] * (p - k) / k
    for start in range(0, y.size, _BLOCK_SIZE):
        block = y[start : start + _BLOCK_SIZE]
        out_block = out[start : start + _BLOCK_SIZE]
        # Branchless compaction of the values above the threshold: only they need a root.
        n = 0
        for i in range(block.size):
            indices[n] = i
            inputs[n] = block[i]
            n += abs(block[i]) > tau
        # The initial value is exact at the threshold and within 19% elsewhere: two steps suffice.
        # Each loop has a short dependency chain, so that the CPU overlaps its iterations.
        for k in range(n):
            x[k] = max(abs(inputs[k]) - shrinkage, jump)
            derivatives[k] = log2(min(x[k] / jump, 1e300))
        for k in range(n):
            derivatives[k] = shrinkage * exp2((p - 1.0) * derivatives[k])
        for k in range(n):
            steps[k] = _compute_householder_step(x[k], derivatives[k], abs(inputs[k]), p)
        for k in range(n):
            square = steps[k] * steps[k]
            even = odd = 0.0
            for term in range(_N_BINOMIAL_TERMS - 2, -1, -2):
                even = even * square + binomials[term]
                odd = odd * square + binomials[term + 1]
            derivatives[k] *= even + odd * steps[k]
            x[k] += x[k] * steps[k]
        for k in range(n):
            x[k] += x[k] * _compute_householder_step(x[k], derivatives[k], abs(inputs[k]), p)
        out_block[:] = 0.0
        for k in range(n):
            out_block[indices[k]] = math.copysign(x[k], inputs[k])
