"""ADMM deconvolution of one channel, alternating an FFT solve with thresholding."""

from collections.abc import Iterator
from functools import lru_cache, reduce
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, cg

from sparsekit._shared.jit import jit_compile
from sparsekit._shared.types import Bools, Floats, Floats32, Ints
from sparsekit.lp._thresholding import convert_threshold_to_lam, gst, gst_threshold

_N_GAINS = 1024
_CHUNK_SIZE = 1024  # elements; a chunk's arrays fit in the L1 cache
_DUAL_DAMPING = 0.7  # for p < 1, undamped duals make small gradients oscillate around the threshold
_REFILL_STEP = 1.8
_REFILL_MOMENTUM = 0.6


class AdmmSettings(NamedTuple):
    """The solver parameters for one channel, normalized to unit contrast."""

    lam: float
    p: float
    rho_schedule: Floats  # the ADMM penalty parameter at each iteration
    second_order_weight: float  # relative to the first differences
    borders: str


def iterate_deblurring(
    observed: Floats32, is_flat_region: Bools, kernel: Floats, settings: AdmmSettings
) -> Iterator[Floats32]:
    """Run ADMM on ``|k * x - y|^2 / 2 + lam sum |D x|^p``, yielding x after each iteration.

    Flat regions and the padding around the image are treated as unobserved pixels of y.
    """
    crop = tuple(map(slice, observed.shape))
    y = observed if settings.borders == "periodic" else pad_periodically(observed, kernel.shape)
    shape = y.shape
    rho_schedule = settings.rho_schedule.tolist()
    k_hat = compute_transfer_function(kernel, shape)
    k_hat_conjugate = k_hat.conj()
    blur_power = np.abs(k_hat) ** 2
    prior_spectrum = compute_laplacian_spectrum(shape)
    prior_spectrum += settings.second_order_weight * prior_spectrum**2
    is_unobserved = np.ones(shape, bool)
    is_unobserved[crop] = is_flat_region
    unobserved = np.flatnonzero(is_unobserved)
    pixels = y.reshape(-1)
    if settings.borders == "refill":
        regularizer = rho_schedule[-1] * prior_spectrum
        precision = regularizer / (blur_power + regularizer)
        solve_unobserved(y, unobserved, precision, n_steps=2 + len(rho_schedule) // 4)

    data_term = k_hat_conjugate * fft.rfftn(y)
    x_hat = data_term * (1 / (blur_power + rho_schedule[0] * prior_spectrum))
    x = fft.irfftn(x_hat, shape)
    yield x[crop]
    n_second_differences = y.ndim * (y.ndim + 1) // 2 if settings.second_order_weight else 0
    duals = np.zeros((y.ndim + n_second_differences, *shape), np.float32)
    velocity = np.zeros(len(unobserved), np.float32)
    for previous_rho, rho in pairwise(rho_schedule):
        if settings.borders == "refill":  # move the unobserved pixels towards k * x
            residual = fft.irfftn(k_hat * x_hat, shape).take(unobserved) - pixels[unobserved]
            velocity = _REFILL_MOMENTUM * velocity + _REFILL_STEP * residual
            pixels[unobserved] += velocity
            data_term = k_hat_conjugate * fft.rfftn(y)
        x_hat = fft.rfftn(update_prior_term(x, duals, previous_rho, rho, settings))
        x_hat *= rho
        x_hat += data_term
        x_hat *= 1 / (blur_power + rho * prior_spectrum)
        x = fft.irfftn(x_hat, shape)
        yield x[crop]


def compute_laplacian_spectrum(shape: tuple[int, ...]) -> Floats32:
    """Return ``|D|^2`` at each frequency of a real FFT."""
    frequencies = [*map(fft.fftfreq, shape[:-1]), fft.rfftfreq(shape[-1])]
    terms = [(4 * np.sin(np.pi * frequency) ** 2).astype(np.float32) for frequency in frequencies]
    return np.asarray(reduce(np.add.outer, terms))


def update_prior_term(
    x: Floats32, duals: Floats32, previous_rho: float, rho: float, settings: AdmmSettings
) -> Floats32:
    """Return ``D'(d - u)``, where ``d = GST(D x + u)``, and update the duals u in place."""
    dual_scale = _DUAL_DAMPING * previous_rho / rho
    tau = gst_threshold(settings.lam / rho, settings.p)
    gains = _make_gain_table(settings.p)

    def threshold_term(differences: Floats32, term_index: int, scale: float = 1.0) -> None:
        dual = duals[term_index].ravel()
        _threshold_in_place(differences.ravel(), dual, dual_scale, tau / scale, gains)

    gradient = [_apply_difference(x, axis) for axis in range(x.ndim)]
    pairs = combinations_with_replacement(range(x.ndim), 2) if settings.second_order_weight else ()
    hessian = [(i, j, _apply_difference(gradient[i], j)) for i, j in pairs]
    for axis, differences in enumerate(gradient):
        threshold_term(differences, axis)
    for term_index, (i, j, differences) in enumerate(hessian, start=x.ndim):
        multiplicity = 1 if i == j else 2  # a mixed difference counts as xy and as yx
        threshold_term(differences, term_index, scale=multiplicity**0.5)
        differences *= multiplicity * settings.second_order_weight
        _add_adjoint(differences, j, gradient[i])
    prior_term = np.zeros_like(x)
    for axis, differences in enumerate(gradient):
        _add_adjoint(differences, axis, prior_term)
    return prior_term


def _apply_difference(x: Floats32, axis: int) -> Floats32:
    """Return the periodic forward difference along ``axis``."""
    result = np.empty_like(x)
    source = x.swapaxes(0, axis)
    target = result.swapaxes(0, axis)
    np.subtract(source[1:], source[:-1], out=target[:-1])
    target[-1] = source[0] - source[-1]
    return result


def _add_adjoint(x: Floats32, axis: int, total: Floats32) -> None:
    """Add the adjoint of ``_apply_difference``, applied to ``x``, to ``total`` in place."""
    total -= x
    source = x.swapaxes(0, axis)
    target = total.swapaxes(0, axis)
    target[1:] += source[:-1]
    target[0] += source[-1]


@lru_cache(maxsize=8)
def _make_gain_table(p: float) -> Floats32:
    """Tabulate ``GST(v) / v`` against ``threshold / |v|``, in which it is continuous below 1."""
    v = _N_GAINS / (np.arange(_N_GAINS + 1) + 0.5)
    return (gst(v, convert_threshold_to_lam(1.0, p), p) / v).astype(np.float32)


@jit_compile
def _threshold_in_place(
    differences: Floats32, dual: Floats32, dual_scale: float, tau: float, gains: Floats32
) -> None:
    """Set u to ``v - d`` and D x to ``d - u``, for ``v = D x + dual_scale u``, ``d = GST(v)``."""
    threshold = np.float32(max(tau, 1e-30))
    dual_scale32 = np.float32(dual_scale)
    indices = np.empty(_CHUNK_SIZE, np.uint32)
    # The table lookup has its own loop, so that the loop with the division is vectorized.
    for start in range(0, differences.size, _CHUNK_SIZE):
        values = differences[start : start + _CHUNK_SIZE]
        dual_values = dual[start : start + _CHUNK_SIZE]
        for i in range(values.size):
            v = values[i] + dual_scale32 * dual_values[i]
            ratio = threshold / abs(v) if abs(v) > threshold else np.float32(1)
            indices[i] = np.int32(np.float32(_N_GAINS) * ratio)
            values[i] = v
        for i in range(values.size):
            v = values[i]
            d = v * gains[indices[i]]
            dual_values[i] = v - d
            values[i] = d + d - v


def pad_periodically(channel: Floats32, kernel_shape: tuple[int, ...]) -> Floats32:
    """Pad ``channel`` with linear ramps from the last index of each axis to the first."""
    for axis, kernel_length in enumerate(kernel_shape):
        length = channel.shape[axis]
        margin = fft.next_fast_len(length + 2 * max(kernel_length, 4), real=True) - length
        ramp = np.linspace(channel.take(-1, axis), channel.take(0, axis), margin + 2)[1:-1]
        channel = np.concatenate([channel, np.moveaxis(ramp, 0, axis)], axis, dtype=np.float32)
    return np.ascontiguousarray(channel)


def solve_unobserved(y: Floats32, unobserved: Ints, precision: Floats32, n_steps: int) -> None:
    """Estimate the ``unobserved`` pixels of ``y`` in place, by conjugate gradients.

    ``precision`` is the inverse power spectrum of the blurred image under a Gaussian prior.
    """
    perturbation = np.zeros_like(y)

    def compute_objective_gradient(image: Floats32) -> Floats32:
        return np.asarray(fft.irfftn(precision * fft.rfftn(image), y.shape).take(unobserved))

    def apply_hessian(values: Floats32) -> Floats32:
        perturbation.reshape(-1)[unobserved] = values
        return compute_objective_gradient(perturbation)

    operator = LinearOperator((len(unobserved),) * 2, apply_hessian, dtype=np.float32)
    y.reshape(-1)[unobserved] += cg(
        operator, -compute_objective_gradient(y), atol=1e-6, maxiter=n_steps
    )[0]


def compute_transfer_function(kernel: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the FFT of ``kernel``, zero-padded to ``shape`` and centred on the origin."""
    wrapped = np.zeros(shape, np.float32)
    wrapped[np.ix_(*(np.arange(side) - side // 2 for side in kernel.shape))] = kernel
    return np.asarray(fft.rfftn(wrapped))
