"""Reconstruction of an image from any linear measurements."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sparsekit._shared.iteration import copy_signature, run_until_converged
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count, as_number, as_option
from sparsekit.lp._reconstruction.problem import Problem
from sparsekit.lp._reconstruction.solver import Iterate, Settings, Solver
from sparsekit.lp._reconstruction.wavelet_shrinkage import FILTER_BANKS


@dataclass(frozen=True)
class Reconstruction:
    """One iterate of ``reconstruct_image_steps``.

    Attributes
    ----------
    image : real or complex array
    lam, p : float
        The regularization parameter and the exponent of this iteration. The continuation runs at
        p = 1. The last ``lam`` can be passed to ``reconstruct_image`` for similar measurements.
    n_iter : int
    converged : bool

    Examples
    --------
    >>> *_, last = reconstruct_image_steps(np.eye(4), [2, 2, 2, 2], (2, 2))
    >>> last.image.shape, last.converged
    ((2, 2), True)
    """

    image: NDArray[Any]
    lam: float
    p: float
    n_iter: int
    converged: bool


def reconstruct_image(
    operator: Any,
    y: ArrayLike,
    shape: tuple[int, ...],
    *,
    p: float = 0.7,
    lam: float | None = None,
    strength: float = 1.0,
    wavelet: str = "spline",
    real: bool = False,
    max_iter: int = 5000,
    tol: float = 0.05,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> NDArray[Any]:
    """Reconstruct an image x from the measurements ``y = A x + noise``, with a sparse prior.

    It iterates ``x <- W^T gst(W (x + t A^H (y - A x)), t lam)`` with momentum, where
    ``t = 1 / ||A||^2`` and ``W`` is one level of an undecimated (shift-invariant) wavelet frame
    with periodic boundaries. That minimises a smoothed form of
    ``|A x - y|^2 / 2 + lam sum |W x|^p``, with subband thresholds in proportion to filter norms.

    Parameters
    ----------
    operator : LinearOperator, PyLops operator, sparse matrix or array (m, n)
        The real or complex map A from the image, flattened in C order, to the measurements. It
        receives single-precision vectors. ``rmatvec`` must be the adjoint, which is tested.
    y : array of m values, of any shape
        The measurements, with independent noise of equal variance.
    shape : tuple of 2 or 3 ints
        The shape of the image or volume, with n pixels.
    p : float in [0, 1]
        The exponent of the penalty. A smaller p favours sharp edges and uniform regions.
    lam : float, optional
        The regularization parameter. By default it is selected by generalized cross-validation,
        so the units and the noise level need not be known.
    strength : float, above 0
        A factor on ``lam``. A larger value gives a smoother image.
    wavelet : "spline" or "haar"
        The piecewise linear B-spline framelet, or the Haar wavelet.
    real : bool
        Constrain the image to be real, although the measurements are complex.
    max_iter : int
        The maximum number of iterations, including those that select ``lam``.
    tol : float
        Stop when a step is shorter than this fraction of the change made by thresholding.
    progress : bool
        Show a progress bar.
    max_memory : float
        The memory limit in bytes, excluding the operator's own use.

    Returns
    -------
    array of shape ``shape``
        It is complex if ``rmatvec`` returns complex values or a real operator has complex ``y``,
        unless ``real`` is true.

    References
    ----------
    Lustig, Donoho and Pauly, Magnetic Resonance in Medicine 58, 2007. Ron and Shen, Journal of
    Functional Analysis 148, 1997, for the frame. Taught in lesson 02c.

    Examples
    --------
    >>> image = np.zeros((16, 16))
    >>> image[4:12, 6:10] = 1
    >>> A = np.random.default_rng(0).normal(size=(160, 256))
    >>> estimate = reconstruct_image(A, A @ image.ravel(), image.shape)
    >>> bool(np.abs(estimate - image).max() < 0.01)
    True
    """
    steps = reconstruct_image_steps(
        operator,
        y,
        shape,
        p=p,
        lam=lam,
        strength=strength,
        wavelet=wavelet,
        real=real,
        max_iter=max_iter,
        tol=tol,
        max_memory=max_memory,
    )
    return run_until_converged(steps, "reconstruct_image", progress=progress).image


@copy_signature(reconstruct_image)
def reconstruct_image_steps(
    *,
    operator: Any,
    y: ArrayLike,
    shape: tuple[int, ...],
    p: float,
    lam: float | None,
    strength: float,
    wavelet: str,
    real: bool,
    max_iter: int,
    tol: float,
    max_memory: float,
) -> Iterator[Reconstruction]:
    """Run ``reconstruct_image``, yielding the result after every iteration.

    Parameters
    ----------
    operator, y, shape, p, lam, strength, wavelet, real, max_iter, tol, max_memory
        As in ``reconstruct_image``.

    Returns
    -------
    iterator of Reconstruction
        The last holds the result of ``reconstruct_image``.

    Examples
    --------
    >>> y = np.random.default_rng(0).normal(size=64)
    >>> steps = list(reconstruct_image_steps(np.eye(64), y, (8, 8), lam=0.5))
    >>> steps[0].p, steps[-1].p, round(steps[-1].lam, 6)
    (1.0, 0.7, 0.5)
    """
    p = as_number(p, "p", 0, 1)
    lam = None if lam is None else as_number(lam, "lam", 0, exclude_low=True)
    strength = as_number(strength, "strength", 0, exclude_low=True)
    wavelet = as_option(wavelet, "wavelet", FILTER_BANKS)
    max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", 0, 1)
    problem = Problem(operator, y, shape, bool(real), max_memory)
    if problem.is_constant:
        iterates = iter([Iterate(np.zeros(problem.size, problem.dtype), 0.0, p, converged=True)])
    else:
        scaled_lam = None if lam is None else lam / problem.get_lam_scale(p)
        iterates = Solver(problem, wavelet, Settings()).iterate(scaled_lam, p, strength, tol)
    return (
        Reconstruction(
            problem.restore_image(iterate.x),
            iterate.lam * problem.get_lam_scale(iterate.p),
            iterate.p,
            n_iter,
            iterate.converged,
        )
        for n_iter, iterate in enumerate(islice(iterates, max_iter), start=1)
    )
