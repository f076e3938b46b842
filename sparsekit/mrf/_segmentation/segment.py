"""Unsupervised segmentation with a hidden Potts MRF, fitted by EM."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike, NDArray

from sparsekit._image.channels import ChannelAxis, split_channels
from sparsekit._image.tiles import Tile, make_tiles
from sparsekit._shared.iteration import copy_signature, run_until_converged
from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_generator,
    as_n_jobs,
    as_number,
    as_option,
    require_memory,
)
from sparsekit.mrf._priors.renormalization import MAX_STEPS, inverse_renormalize, subsample
from sparsekit.mrf._segmentation.gaussians import GaussianComponents, RobustScaler
from sparsekit.mrf._segmentation.initialization import (
    initialize_by_merging,
    initialize_from_seeds,
    subsample_to_size,
)
from sparsekit.mrf._segmentation.potts_mixture import N_SWEEPS, PottsMixture, iterate_em

_MAX_COUPLING = 12.0  # the product of six messages fits in float32
_MIN_COARSE_PIXELS = 500
# The minimum size of the subsample for initialization and the final refit.
_SUBSAMPLE_PIXELS = 50_000
_TILE_BYTES = 1e8
_INITIALIZERS = {"merged": initialize_by_merging, "plain": initialize_from_seeds}


@dataclass(frozen=True)
class Segmentation:
    """One step of ``segment_steps``.

    Attributes
    ----------
    labels : integer array
        Each pixel's MPM label: on the coarse lattice during EM, and full-size in the last step.
    n_iter, converged : int, bool
    history : array (n_iter, 2) of the coupling and the agreement during EM
    means, covariances : arrays (q, C) and (q, C, C)
        Each label's Gaussian, in the image's units. q is less than ``n_labels`` if the image
        has fewer colours.
    coupling : float
        K on the lattice of ``labels``.
    agreement : float
        The expected fraction of neighbours with equal labels, in the last step of EM.
    coarse_steps : int
        The number of renormalization steps used.

    Examples
    --------
    >>> *_, final = segment_steps(np.tri(20), 2)
    >>> final.means.round(3) + 0
    array([[0.],
           [1.]])
    """

    labels: Ints
    n_iter: int
    converged: bool
    history: Floats
    means: Floats
    covariances: Floats
    coupling: float
    agreement: float
    coarse_steps: int


def segment(
    image: ArrayLike,
    n_labels: int = 8,
    *,
    channel_axis: ChannelAxis = "auto",
    coarse_steps: int = 8,
    coupling: float | None = None,
    start: str = "merged",
    max_iter: int = 300,
    tol: float = 2e-3,
    random_state: Seed = 0,
    n_jobs: int | None = None,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Ints:
    """Segment an image or volume by EM on a Gaussian mixture with a Potts prior.

    By default, EM runs on a subsample and K is recovered by inverse renormalization, as in the 2015
    paper. ``coarse_steps=0, start="plain"`` is closest to the full-size EM of the 2014 paper.

    The model is ``prod_i N(y_i; mean[x_i], covariance[x_i]) prod_ij exp(K [x_i = x_j])``. EM learns
    the Gaussians and K, with belief propagation as its E-step. Each covariance is the mean of the
    label's own and the tied covariance. A pixel over 14 standard deviations from every label is an
    outlier: it is labelled, but excluded from the M-step. A label is a colour class, which need not
    be one connected component.

    Parameters
    ----------
    image : array (H, W) or (Z, H, W), with or without channels, on any scale
        The image or the volume.
    n_labels : int from 1 to 64
        The maximum number of labels.
    channel_axis : int, None or "auto"
        The channel axis; None for a grayscale image or volume. "auto" takes grayscale, RGB and RGBA
        images, and ignores alpha.
    coarse_steps : int
        Run EM on ``coarse_grain(image, coarse_steps)``, map K back by ``inverse_renormalize``,
        refit the Gaussians once, and label the full image. 0 runs EM at full size. It is reduced
        to an even number that leaves at least 500 pixels.
    coupling : float in [0, 12], optional
        A fixed full-size K. Larger gives fewer, smoother regions. In a volume, K
        is learnt within the slices and used on all six edges of a voxel.
    start : "merged" or "plain"
        The initialization: over-segment and merge, or k-means++ seeds, which often miss a region.
    max_iter, tol : int, float
        Stop EM after this many steps, or once no mean moves by more than ``tol`` of the image's
        median absolute deviation and the agreement by no more than ``tol``.
    random_state : int, Generator or None
        For the k-means++ seeds.
    n_jobs : int, optional
        The number of threads that label the tiles of a large image after coarse EM; -1 is one per
        core. Each needs about 100 MB. The result does not depend on it.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        Bytes. EM needs about ``48 n_labels`` for each of its pixels; labelling is tiled.

    Returns
    -------
    integer array (H, W) or (Z, H, W)
        Labels from 0, roughly from dark to bright.

    References
    ----------
    Tanaka and co-workers, J. Phys. Soc. Jpn. 83, 124002, 2014 and 84, 045001, 2015. Taught in
    lessons 07 and 08.

    Examples
    --------
    >>> truth = np.tri(64, dtype=int)
    >>> noisy = truth + np.random.default_rng(0).normal(0, 0.5, truth.shape)
    >>> bool(np.mean(segment(noisy, 2) != truth) < 0.02)
    True
    """
    results = _start_em(
        image, n_labels, channel_axis, coarse_steps, coupling, start, max_iter, tol, random_state,
        n_jobs, max_memory,
    )  # fmt: skip
    return run_until_converged(results, "EM", progress=progress).labels


@copy_signature(segment)
def segment_steps(**arguments: Any) -> Iterator[Segmentation]:
    """Run ``segment``, and yield every EM step and, after coarse EM, the full-size result.

    Parameters
    ----------
    image, n_labels, channel_axis, coarse_steps, coupling, start
        As for ``segment``.
    max_iter, tol, random_state, n_jobs, max_memory
        As for ``segment``. Stopping at ``max_iter`` gives no warning here.

    Returns
    -------
    iterator of Segmentation
        The labels and the estimated parameters.

    Examples
    --------
    >>> steps = list(segment_steps(np.tri(64), 2, coarse_steps=2))
    >>> steps[0].labels.shape, steps[-1].labels.shape
    ((32, 32), (64, 64))
    """
    return _start_em(**arguments)


def _start_em(
    image: ArrayLike,
    n_labels: int,
    channel_axis: ChannelAxis,
    coarse_steps: int,
    coupling: float | None,
    start: str,
    max_iter: int,
    tol: float,
    random_state: Seed,
    n_jobs: int | None,
    max_memory: float,
) -> Iterator[Segmentation]:
    """Validate the arguments, and return the iterator of EM steps."""
    values = split_channels(image, channel_axis).values
    pixels = values if values.ndim == 4 else values[None]  # an image is a volume of one slice
    n_labels = as_count(n_labels, "n_labels", 1, 64)
    n_steps = as_count(coarse_steps, "coarse_steps", 0, MAX_STEPS) // 2 * 2
    fixed_coupling = None if coupling is None else as_number(coupling, "coupling", 0, _MAX_COUPLING)
    initialize = _INITIALIZERS[as_option(start, "start", _INITIALIZERS)]
    max_iter = as_count(max_iter, "max_iter")
    tol = as_number(tol, "tol", 0)
    rng = as_generator(random_state)
    n_jobs = as_n_jobs(n_jobs)
    while n_steps and subsample(pixels, 2 ** (n_steps // 2))[..., 0].size < _MIN_COARSE_PIXELS:
        n_steps -= 2
    coarse = subsample(pixels, 2 ** (n_steps // 2))
    n_bytes = 2 * PottsMixture.estimate_bytes(coarse[..., 0].size, n_labels) + 16 * coarse.size
    n_bytes += 8 * pixels[..., 0].size + 256 * ((n_labels + 8) * pixels.shape[3]) ** 2
    require_memory(n_bytes, max_memory, "raise coarse_steps, or use fewer labels or channels")

    def iterate_steps() -> Iterator[Segmentation]:
        sample = subsample_to_size(pixels, _SUBSAMPLE_PIXELS)
        scaler = RobustScaler(subsample_to_size(sample, _SUBSAMPLE_PIXELS // 10))
        features = scaler.transform(sample)
        gaussians = initialize(features, n_labels, rng)
        gaussians = gaussians.take(np.argsort(gaussians.means.sum(axis=1), kind="stable"))
        q = len(gaussians.counts)
        history: list[tuple[float, float]] = []

        def make_result(
            labels: Ints, gaussians: GaussianComponents, coupling: float
        ) -> Segmentation:
            with np.errstate(over="ignore"):
                covariances = (
                    gaussians.compute_shrunk_covariances() * scaler.scale * scaler.scale[:, None]
                )
            return Segmentation(
                labels=labels.reshape(labels.shape[4 - values.ndim :]),
                n_iter=len(history),
                converged=fit.change <= tol,
                history=np.array(history),
                means=scaler.centre + gaussians.means * scaler.scale,
                covariances=covariances,
                coupling=coupling,
                agreement=fit.agreement,
                coarse_steps=n_steps,
            )

        # A fixed K would renormalize to 0 or diverge, so coarse EM always estimates its own.
        field = PottsMixture(scaler.transform(coarse), q)
        em_steps = iterate_em(field, gaussians, None if n_steps else fixed_coupling)
        for fit in islice(em_steps, max_iter):
            history.append((fit.coupling, fit.agreement))
            yield make_result(field.compute_labels(), fit.gaussians, fit.coupling)
            if fit.change <= tol:
                break
        if n_steps:
            if fixed_coupling is None:
                fine_coupling = inverse_renormalize(fit.coupling, max(q, 2), n_steps)
            else:
                fine_coupling = fixed_coupling
            # Estimates from a few hundred pixels are noisy, so refit on the larger subsample.
            field = PottsMixture(features, q)
            field.update_posterior(fit.gaussians, fine_coupling, N_SWEEPS // 2)
            gaussians = field.refit_gaussians(fit.gaussians)
            labels = _label_tiles(pixels, scaler, gaussians, fine_coupling, n_jobs)
            yield make_result(labels, gaussians, fine_coupling)

    return iterate_steps()


def _label_tiles(
    pixels: NDArray[Any],
    scaler: RobustScaler,
    gaussians: GaussianComponents,
    coupling: float,
    n_jobs: int | None,
) -> Ints:
    labels = np.empty(pixels.shape[:3], np.int64)
    q = len(gaussians.counts)
    n_dimensions = 2 if len(pixels) == 1 else 3
    tile_size = (_TILE_BYTES / PottsMixture.estimate_bytes(1, q)) ** (1 / n_dimensions)

    def label_tile(tile: Tile) -> None:
        field = PottsMixture(scaler.transform(pixels[tile.outer]), q)
        field.update_posterior(gaussians, coupling, N_SWEEPS)
        labels[tile.inner] = field.compute_labels()[tile.crop]

    tiles = make_tiles(labels.shape, math.ceil(tile_size), margin=N_SWEEPS)
    Parallel(n_jobs, require="sharedmem")(map(delayed(label_tile), tiles))
    return labels
