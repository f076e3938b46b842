"""Seeded segmentation: Gaussian mixtures, a contrast-sensitive Potts prior and MAP inference."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage
from skimage import measure

from sparsekit._image.channels import ChannelAxis, split_channels
from sparsekit._shared.iteration import get_last
from sparsekit._shared.types import Bools, Floats, Floats32, Ints, Seed
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_generator,
    as_indices,
    as_number,
    as_numeric,
    require_finite,
    require_memory,
)
from sparsekit.mrf._priors.pairwise import Potts
from sparsekit.mrf._propagation.grid_map import grid_map_steps
from sparsekit.mrf._segmentation.gaussians import (
    GaussianComponents,
    RobustScaler,
    assign_to_kmeans_seeds,
    fit_labelled_gaussians,
)

_N_GAUSSIANS = 4
_N_REFITS = 2
MAP_MAX_ITER = 16
_COARSE_PIXELS = 10_000  # the colour models are refitted on a subsample of about this size
_MAX_COLOUR_COST = 4.0  # in nats; the mixtures are unreliable for colours far from all markers


def contrast_weights(image: ArrayLike) -> tuple[Floats, Floats]:
    """Compute contrast-sensitive edge weights, which align label boundaries with image edges.

    A weight is ``exp(-d^2 / (2 mean d^2))``, with d the distance between two neighbours' colours.

    Parameters
    ----------
    image : array (H, W) or (H, W, C), on any scale
        All channels contribute to the distance.

    Returns
    -------
    horizontal : array (H, W - 1)
        From 0 to 1. The pair is the ``weights`` of ``grid_map`` and ``grid_belief_propagation``.
    vertical : array (H - 1, W)
        The weights of the edges between rows.

    References
    ----------
    Boykov and Jolly, ICCV 2001; Rother, Kolmogorov and Blake, SIGGRAPH 2004. Lesson 05b.

    Examples
    --------
    >>> contrast_weights([[0, 0, 9, 9]])[0].round(2)
    array([[1.  , 0.22, 1.  ]])
    """
    pixels = np.atleast_3d(as_numeric(image, "image", ndim=(2, 3)))
    require_finite(pixels, "image")
    planes = np.moveaxis(pixels, 2, 0).astype(np.float64, "C")
    planes /= np.ptp(planes) or 1.0
    horizontal, vertical = (np.square(np.diff(planes, axis=axis)).sum(axis=0) for axis in (2, 1))
    mean_square = (horizontal.sum() + vertical.sum()) / max(
        horizontal.size + vertical.size, 1
    ) or 1.0
    return np.exp(horizontal / (-2 * mean_square)), np.exp(vertical / (-2 * mean_square))


def segment_from_markers(
    image: ArrayLike,
    markers: ArrayLike,
    *,
    coupling: float = 50.0,
    pull: float = 1.0,
    connected: bool = True,
    channel_axis: ChannelAxis = "auto",
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Ints:
    """Segment an image from markers, with a GrabCut-style energy minimized by TRW-S.

    The unary cost is the negative log-likelihood under the label's Gaussian mixture, plus a term
    for the distance to the label's markers. The pairwise cost is ``coupling`` times
    ``contrast_weights``. ``grid_map`` minimizes the energy, after the mixtures have been refitted
    to its labels on a subsampled image.

    Parameters
    ----------
    image : array (H, W), with or without channels, on any scale
        The image.
    markers : int array (H, W)
        0 where nothing is marked, and a positive label on each stroke. Mark the background too.
    coupling : float, at least 0
        Larger gives shorter, smoother boundaries.
    pull : float, at least 0
        The weight of the distance term, ``ln(1 + distance to the label's nearest marker)``.
    connected : bool
        Require a marker in every connected component. To mark one cell and find all of them, pass
        False and ``pull=0``.
    channel_axis : int, None or "auto"
        The channel axis. "auto" takes grayscale, RGB and RGBA images, and ignores alpha.
    random_state : int, Generator or None
        For the seeds of the mixtures.
    max_memory : float
        Bytes; about ``256 + 32 q`` for each pixel, with q labels.

    Returns
    -------
    integer array (H, W)
        A label from ``markers`` for each pixel. A marked pixel keeps its label.

    References
    ----------
    Rother, Kolmogorov and Blake, SIGGRAPH 2004 (GrabCut). Taught in lesson 05b.

    Examples
    --------
    >>> segment_from_markers([[10, 12, 11, 50, 52]], [[7, 0, 0, 0, 3]])
    array([[7, 7, 7, 3, 3]])
    """
    pixels = split_channels(image, channel_axis).values
    marker_labels = as_indices(markers, "markers", 2**32, ndim=2)
    if marker_labels.shape != pixels.shape[:-1]:
        raise ValueError(
            f"markers must have shape {pixels.shape[:-1]}; got shape={marker_labels.shape}"
        )
    label_values = np.unique(marker_labels[marker_labels > 0])
    if len(label_values) < 2:
        raise ValueError(
            f"markers must contain at least two labels above 0; got {label_values.tolist()}. "
            "Mark the background too"
        )
    coupling = as_number(coupling, "coupling", 0)
    pull = as_number(pull, "pull", 0)
    rng = as_generator(random_state)
    require_memory(
        marker_labels.size * (256.0 + 32 * len(label_values)), max_memory, "shrink the image"
    )

    stride = math.ceil(math.sqrt(marker_labels.size / _COARSE_PIXELS))
    features = RobustScaler(pixels[::stride, ::stride]).transform(pixels)
    coarse = features.swapaxes(1, 2)[::stride, ::stride]
    marker_indices = [np.nonzero(marker_labels == label) for label in label_values]
    coarse_marked = np.zeros((len(label_values), *coarse.shape[:2]), bool)
    for mask, (rows, columns) in zip(coarse_marked, marker_indices, strict=True):
        mask[rows // stride, columns // stride] = True
    marker_distances = [ndimage.distance_transform_edt(~mask) for mask in coarse_marked]
    distance_costs = pull * np.log1p(marker_distances)

    def solve_map(step: int, marked: Bools, distances: Floats, samples: list[Floats32]) -> Ints:
        """Return the MAP labels of every ``step``-th row and column."""
        costs = distances + compute_colour_costs(features[::step, :, ::step].copy(), samples, rng)
        costs[marked.any(axis=0) & ~marked] = np.inf
        # A coarse pixel represents step^2 pixels, but a coarse edge only step edges.
        prior = Potts(coupling / step)
        weights = contrast_weights(pixels[::step, ::step])
        log_unary = np.moveaxis(-costs, 0, 2)
        result = get_last(
            grid_map_steps(
                log_unary, prior, weights=weights, max_iter=MAP_MAX_ITER, max_memory=np.inf
            )
        )
        return _relabel_unmarked_components(result.labels, marked) if connected else result.labels

    samples = marked_samples = [features[rows, :, columns] for rows, columns in marker_indices]
    for _ in range(_N_REFITS):
        labels = solve_map(stride, coarse_marked, distance_costs, samples)
        samples = [
            np.vstack([sample[:: stride**2], coarse[labels == k]])
            for k, sample in enumerate(marked_samples)
        ]
    height, width = marker_labels.shape
    upsampled = distance_costs.repeat(stride, axis=1).repeat(stride, axis=2)[:, :height, :width]
    labels = solve_map(1, marker_labels == label_values[:, None, None], upsampled, samples)
    return np.asarray(label_values[labels])


def compute_colour_costs(
    features: Floats32, samples: list[Floats32], rng: np.random.Generator
) -> Floats32:
    """Return the costs (q, H, W): the negative log-density of each label's best component."""
    costs = []
    for sample in samples:
        row = np.ascontiguousarray(sample[:: 1 + len(sample) // _COARSE_PIXELS].T[None])
        mixture = fit_labelled_gaussians(row, assign_to_kmeans_seeds(row, _N_GAUSSIANS, rng))
        mixture = fit_labelled_gaussians(row, _compute_log_joint(mixture, row).argmax(axis=1))
        costs.append(-_compute_log_joint(mixture, features).max(axis=1))
    return np.asarray(np.minimum(costs - np.min(costs, axis=0), _MAX_COLOUR_COST))


def _compute_log_joint(mixture: GaussianComponents, features: Floats32) -> Floats32:
    log_densities = np.empty((len(features), len(mixture.counts), features.shape[2]), np.float32)
    _, log_det = np.linalg.slogdet(mixture.compute_tied_covariance())
    log_weights = np.log(mixture.counts / mixture.counts.sum()) - log_det / 2
    mixture.compute_log_densities(features, log_densities)
    return np.asarray(log_densities + log_weights[:, None].astype(np.float32))


def _relabel_unmarked_components(labels: Ints, marked: Bools) -> Ints:
    """Give connected components with no marker the label of the nearest marked component."""
    components = measure.label(labels + 1, connectivity=1)
    is_unmarked = ~np.isin(components, components[marked.any(axis=0)])
    nearest = ndimage.distance_transform_edt(
        is_unmarked, return_distances=False, return_indices=True
    )
    return np.asarray(labels[tuple(nearest)])
