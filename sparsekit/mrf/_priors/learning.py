"""Maximum-likelihood estimation of a pairwise prior from clean images.

The prior is homogeneous, so on an infinite grid all messages are equal, and belief propagation
reduces to one fixed-point equation: ``m = psi m^3``, with an elementwise cube.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize_scalar

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_number, as_option, split_image
from sparsekit.mrf._priors.pairwise import GeneralizedSparse, Prior, Tabulated, check_prior

_MAX_LEVELS = 1024
_MAX_ITER = 300
_TOLERANCE = 1e-7
_PSEUDOCOUNT = 0.5  # gives unobserved pairs a nonzero probability
_MIN_LOG_PSI = -100.0


@dataclass(frozen=True)
class PairHistogram:
    """The co-occurrence matrix of the gray levels of neighbouring pixels.

    Attributes
    ----------
    shares : symmetric array (q, q) of relative frequencies, summing to 1
    values : array (q,), the gray levels
    n_edges : int

    Examples
    --------
    >>> pair_histogram([[[0, 0, 1]]]).differences
    array([0.5, 0.5])
    """

    shares: Floats
    values: Floats
    n_edges: int

    @property
    def differences(self) -> Floats:
        """The fraction of pairs that differ by 0, 1, 2, ... levels."""
        level = np.arange(len(self.values))
        distances = np.abs(level[:, None] - level)
        return np.bincount(distances.ravel(), self.shares.ravel()).astype(np.float64)


def pair_histogram(images: Iterable[ArrayLike], *, n_levels: int = 256) -> PairHistogram:
    """Compute the co-occurrence matrix of neighbouring pixels, a pairwise sufficient statistic.

    Parameters
    ----------
    images : list of images on one scale, or one grayscale image
        Each channel of a colour image counts as a grayscale one.
    n_levels : int
        Values are quantized to this many levels from the minimum to the maximum. Images that are
        already quantized to no more levels, as 8-bit images are, keep their levels.

    Returns
    -------
    PairHistogram
        The relative frequency of each pair of levels.

    Examples
    --------
    >>> pair_histogram([[[0, 0, 1]]]).shares
    array([[0.5 , 0.25],
           [0.25, 0.  ]])
    """
    image_list = _as_image_list(images)
    values = _make_common_levels(image_list, as_count(n_levels, "n_levels", 2, _MAX_LEVELS))
    q = len(values)
    counts = np.zeros(q * q)
    for image in image_list:
        for plane in np.moveaxis(image, 2, 0):
            x = np.rint((plane - values[0]) / (values[1] - values[0])).astype(np.int32)
            for pairs in (q * x[1:] + x[:-1], q * x[:, 1:] + x[:, :-1]):
                counts += np.bincount(pairs.ravel(), minlength=q * q)
    if not counts.any():
        shapes = [image.shape[:2] for image in image_list]
        raise ValueError(f"images must contain a pair of neighbouring pixels; got shapes {shapes}")
    frequencies = counts.reshape(q, q) / counts.sum()
    return PairHistogram((frequencies + frequencies.T) / 2, values, int(counts.sum()))


def learn_prior(
    images: Iterable[ArrayLike] | PairHistogram,
    *,
    method: str = "likelihood",
    p: float | None = None,
    n_levels: int = 256,
) -> Prior:
    """Fit a pairwise prior to clean images by maximum likelihood, in the Bethe approximation.

    Parameters
    ----------
    images : list of images on one scale, or their ``pair_histogram``
        The clean images.
    method : "likelihood" or "histogram"
        "likelihood" gives the ``GeneralizedSparse(alpha, p)`` whose mean of ``|d|^p`` is the
        data's. That mean is held fixed while alpha and the message are solved for (conditional
        maximisation of entropy), which also works at small p, across the phase transition.
        "histogram" gives the closed form ``psi(a, b) = P(a, b) / (P(a) P(b))^(3/4)``, as a
        ``Tabulated`` prior.
    p : float in (0, 2], optional
        A fixed exponent. By default, the maximum-likelihood value from 0.1 to 2.
    n_levels : int
        As for ``pair_histogram``.

    Returns
    -------
    Prior
        A ``GeneralizedSparse`` or a ``Tabulated`` prior.

    References
    ----------
    Tanaka and colleagues, J. Phys. Soc. Jpn. 81, 044801 and 114802, 2012. Taught in lesson 06.

    Examples
    --------
    >>> from skimage import data
    >>> round(learn_prior([data.camera()], p=1).alpha, 2)
    0.08
    """
    as_option(method, "method", ("likelihood", "histogram"))
    exponent = None if p is None else as_number(p, "p", 0, 2, exclude_low=True)
    histogram = (
        images if isinstance(images, PairHistogram) else pair_histogram(images, n_levels=n_levels)
    )
    min_frequency = _PSEUDOCOUNT / histogram.n_edges
    if method == "histogram":
        frequencies = histogram.shares + min_frequency
        log_marginal = np.log(frequencies.sum(axis=1))
        log_psi = np.log(frequencies) - 0.75 * (log_marginal[:, None] + log_marginal)
        return Tabulated(log_psi, histogram.values)

    differences = histogram.differences

    def fit_alpha(p: float) -> tuple[float, float]:
        """Return alpha and the negative log-likelihood per pixel."""
        mean = max(float(differences @ np.arange(len(differences)) ** p), min_frequency)
        alpha, log_partition = solve_moment_equation(mean, p, len(differences))
        return alpha, 2 * alpha * mean + log_partition

    if exponent is None:
        optimum = minimize_scalar(
            lambda p: fit_alpha(p)[1], bounds=(0.1, 2), options={"xatol": 1e-3}
        )
        exponent = round(float(optimum.x), 2)
    step = float(histogram.values[1] - histogram.values[0])
    return GeneralizedSparse(fit_alpha(exponent)[0] / step**exponent, exponent)


def prior_fit(prior: Prior, seen: PairHistogram) -> tuple[PairHistogram, float]:
    """Compute the pair marginal of ``prior``, and the log-likelihood of the histogram ``seen``.

    In Bethe's approximation, the pair marginal is ``c(a) psi(a, b) c(b)`` with ``c = m^3``, and
    the log-likelihood is ``2 mean(ln psi) - ln Z / N``. Where a disordered and an ordered solution
    both exist, the one with the lower free energy is taken. The prior must be symmetric.

    Parameters
    ----------
    prior : Prior
        The prior to evaluate.
    seen : PairHistogram
        The observed histogram, from ``pair_histogram``.

    Returns
    -------
    predicted : PairHistogram
        The pair marginal of the prior.
    log_likelihood : float
        In nats for each pixel.

    Examples
    --------
    >>> from sparsekit.mrf import Potts
    >>> predicted, log_likelihood = prior_fit(Potts(0), pair_histogram([[[0, 0, 1]]]))
    >>> predicted.differences, round(log_likelihood, 3)
    (array([0.5, 0.5]), -0.693)
    """
    if not isinstance(seen, PairHistogram):
        raise ValueError(f"seen must be a PairHistogram; got {type(seen).__name__}")
    log_psi = check_prior(prior).log_table(seen.values)
    if not np.allclose(log_psi, log_psi.T) or log_psi.max() == -np.inf:
        raise ValueError(f"prior must be symmetric and allow some pair of levels; got {prior!r}")
    log_psi = np.maximum(log_psi - log_psi.max(), _MIN_LOG_PSI)
    psi = np.exp(log_psi)
    branches = []
    for message in (np.ones(len(psi)), psi[len(psi) // 2]):
        for _ in range(_MAX_ITER):
            previous = message
            message = _normalize_message(psi @ message**3)
            if np.abs(message - previous).max() < _TOLERANCE:
                break
        branches.append((_compute_log_partition(message, psi @ message**3), message**3))
    log_partition, cavity = max(branches, key=lambda branch: branch[0])
    pairs = psi * np.outer(cavity, cavity)
    log_likelihood = 2 * float(np.sum(seen.shares * log_psi)) - log_partition
    return replace(seen, shares=pairs / pairs.sum()), log_likelihood


def solve_moment_equation(mean: float, p: float, q: int) -> tuple[float, float]:
    """Solve ``E |d|^p = mean`` on the levels 0 to q - 1; return alpha and ``ln Z / N``."""
    f = np.abs(np.arange(1.0 - q, q)) ** p
    uniform_mean = np.average(f, weights=q - np.abs(np.arange(1 - q, q)))
    if mean >= uniform_mean:
        return 0.0, math.log(q)
    alpha = min(1 / (2 * p * mean), 10 / mean**0.1)  # the first is exact for continuous levels
    message = np.exp(-alpha * np.abs(np.arange(q) - q // 2) ** p)
    for _ in range(_MAX_ITER):
        cavity = message**3
        weights = np.correlate(cavity, cavity, "full") * np.exp(-alpha * f)
        first_moment = weights @ f / weights.sum()
        second_moment = weights @ f**2 / weights.sum()
        newton_step = (
            first_moment
            * math.log(first_moment / mean)
            / max(second_moment - first_moment**2, 1e-300)
            if first_moment
            else -1e9
        )
        alpha += min(max(newton_step, -alpha / 2), alpha)
        updated = np.convolve(np.exp(-alpha * f), cavity, "valid")
        previous = message
        message = _normalize_message(updated)
        if abs(newton_step) < _TOLERANCE * alpha:
            break
    return float(alpha), _compute_log_partition(previous, updated)


def _normalize_message(message: Floats) -> Floats:
    return np.asarray(np.maximum(message / message.max(), 1e-30))


def _compute_log_partition(message: Floats, updated: Floats) -> float:
    """Return Bethe's ``ln Z`` per pixel, for two edges per pixel and degree 4."""
    return 2 * math.log(message**3 @ updated) - 3 * math.log(np.sum(message**4))


def _as_image_list(images: Iterable[ArrayLike]) -> list[NDArray[Any]]:
    if isinstance(images, np.ndarray) and (images.ndim == 2 or images.shape[2:] in ((3,), (4,))):
        images = [images]
    if not isinstance(images, Iterable) or not (images := list(images)):
        raise ValueError(f"images must be a non-empty list of images; got {images!r}")
    return [split_image(image, "images")[0] for image in images]


def _make_common_levels(image_list: list[NDArray[Any]], n_levels: int) -> Floats:
    unique_values = np.unique(np.concatenate([np.unique(image) for image in image_list])).astype(
        float
    )
    if len(unique_values) == 1:
        return float(unique_values[0]) + np.arange(2.0)
    n_intervals = round(min(np.ptp(unique_values) / np.diff(unique_values).min(), n_levels - 1))
    return np.linspace(unique_values[0], unique_values[-1], n_intervals + 1)
