"""Inpainting by the posterior mean of an MRF, with no data term at the missing pixels."""

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._image.channels import ChannelAxis, move_channels_last
from sparsekit._shared.iteration import report_progress
from sparsekit._shared.types import Bools, Floats
from sparsekit._shared.validation import (
    DEFAULT_MAX_MEMORY,
    as_count,
    as_mask,
    as_number,
    as_numeric,
    require_finite,
    require_memory,
)
from sparsekit.mrf._denoising.gray_levels import compute_posterior_moments, make_gray_levels
from sparsekit.mrf._inpainting.anisotropy import compute_window_sigma, estimate_anisotropy
from sparsekit.mrf._inpainting.tension import (
    estimate_hole_width,
    estimate_smoothness,
    shrink_tension,
)
from sparsekit.mrf._inpainting.thin_plate import ThinPlateSolver
from sparsekit.mrf._priors.pairwise import Prior, check_prior

_STENCIL_RADIUS = 2  # of the squared Laplacian
_DEFAULT_SWEEPS = 20
_BYTES_PER_UNKNOWN = {2: 180, 3: 280}


def inpaint(
    image: ArrayLike,
    mask: ArrayLike,
    *,
    channel_axis: ChannelAxis = "auto",
    tension: float | None = None,
    prior: Prior | None = None,
    n_levels: int | None = None,
    n_sweeps: int | None = None,
    tol: float = 1e-4,
    progress: bool = False,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> Floats:
    """Inpaint an image or volume by the posterior mean of a Gaussian MRF.

    The prior is ``exp(-x^T Q x / 2)`` with ``Q = (1 - tension) A^T A + tension L``, a thin-plate
    spline with tension. L is the grid's Laplacian. A is L made anisotropic along the contours near
    the mask, or L itself if ``tension`` is given. The mean solves ``Q_uu x_u = -Q_uo x_o``, for u
    missing and o observed.

    Parameters
    ----------
    image : array (H, W) or (Z, H, W), with or without channels, on any scale
        Values under the mask are ignored, and may be NaN. Alpha is inpainted too.
    mask : array (H, W) or (Z, H, W)
        True or non-zero where a pixel is missing. At least one pixel must be observed.
    channel_axis : int, None or "auto"
        The channel axis; None for a grayscale image or volume. "auto" takes (H, W), and (H, W, C)
        with up to 4 channels.
    tension : float in [0, 1], optional
        0 is biharmonic interpolation, which overshoots in wide holes. 1 is harmonic interpolation,
        which has a cusp at each isolated pixel. By default it and the anisotropy are estimated
        from the pixels around the mask, and the result is clipped to the observed range.
    prior : Prior, optional
        Use belief propagation under this prior, in the image's units, instead of the Gaussian.
        Volumes are not supported.
    n_levels, n_sweeps : int, optional
        The number of gray levels (by default 64, or a table's own), and of sweeps (by default 20),
        which should exceed the width of the widest hole in pixels. Both require a ``prior``.
    tol : float in [1e-14, 1)
        The relative residual at which conjugate gradients stop. If they do not reach it, a
        ``ConvergenceWarning`` is given.
    progress : bool
        Whether to show a progress bar.
    max_memory : float
        The memory limit in bytes. A call needs about 36 per pixel of the mask's bounding box and
        180 per missing pixel, or 56 and 280 in a volume. With a prior, it needs
        ``100 + 28 n_levels`` per pixel of the bounding box.

    Returns
    -------
    float array shaped like ``image``
        Equal to it outside the mask.

    References
    ----------
    Taught in lesson 09.

    Examples
    --------
    >>> inpaint([[0, 1, np.nan, 3, 4]], [[0, 0, 1, 0, 0]])
    array([[0., 1., 2., 3., 4.]])
    """
    array = as_numeric(image, "image", ndim=(2, 3, 4))
    axis = _infer_channel_axis(array.shape) if channel_axis == "auto" else channel_axis
    pixels = move_channels_last(array, axis)
    missing = as_mask(mask, "mask", pixels.shape[:-1])
    tension = None if tension is None else as_number(tension, "tension", 0, 1)
    tol = as_number(tol, "tol", 1e-14, 1)
    if prior is None and (n_levels is not None or n_sweeps is not None):
        raise ValueError(
            f"n_levels and n_sweeps require a prior; got prior=None with {n_levels=}, {n_sweeps=}"
        )
    if prior is not None and missing.ndim == 3:
        raise ValueError(f"prior must be None for a volume; got image of shape={array.shape}")
    prior = None if prior is None else check_prior(prior)
    n_levels = None if n_levels is None else as_count(n_levels, "n_levels", 2, 256)
    n_sweeps = _DEFAULT_SWEEPS if n_sweeps is None else as_count(n_sweeps, "n_sweeps")
    n_missing = int(np.count_nonzero(missing))
    if n_missing == missing.size:
        raise ValueError(
            "mask must leave at least one pixel observed; "
            f"got True (missing) for all {missing.size} pixels"
        )
    box = _find_bounding_box(missing, _STENCIL_RADIUS)
    if prior is None:
        n_bytes = (20 + 4 * missing.ndim**2) * missing[box].size + _BYTES_PER_UNKNOWN[
            missing.ndim
        ] * n_missing
    else:
        n_bytes = missing[box].size * (100 + 28 * len(make_gray_levels(0, 1, n_levels, prior)))
    require_memory(8 * pixels.size + n_bytes, max_memory, "fill one part of the image at a time")
    filled = np.array(pixels, np.float64, order="C")
    filled.reshape(missing.size, -1)[np.flatnonzero(missing)] = 0.0
    require_finite(filled, "image")  # after zeroing, since missing pixels may be NaN
    if n_missing and prior is None:
        # Axes of length 1 have no edges, and would distort the estimates of the prior.
        squeezed = missing.squeeze()
        _fill_by_thin_plate(filled.reshape(*squeezed.shape, -1), squeezed, tension, tol, progress)
    elif n_missing and prior is not None:
        _fill_by_propagation(filled[box], missing[box], prior, n_levels, n_sweeps, progress)
    return filled[..., 0] if axis is None else np.moveaxis(filled, -1, axis)


def _infer_channel_axis(shape: tuple[int, ...]) -> int | None:
    if len(shape) == 2:
        return None
    if len(shape) == 3 and shape[2] <= 4:
        return -1
    raise ValueError(
        f"channel_axis='auto' needs an image with up to 4 channels; got shape={shape}. "
        "Set channel_axis to the index of the channel axis, or to None for a grayscale volume"
    )


def _fill_by_thin_plate(
    image: Floats, missing: Bools, tension: float | None, tol: float, progress: bool
) -> None:
    """Overwrite the missing pixels of the channels-last ``image`` under the Gaussian prior."""
    if tension is None:
        hole_width = estimate_hole_width(missing)
        smoothness = estimate_smoothness(image, missing, hole_width)
        sigma = compute_window_sigma(hole_width)
        box = _find_bounding_box(missing, round(2 * sigma))
        weights = estimate_anisotropy(image[box], missing[box], sigma, smoothness.roughness)
        fitted_tension = smoothness.tension
        if weights is not None:  # the thin-plate prior extrapolates the border's gradients
            fitted_tension = shrink_tension(fitted_tension, hole_width)
        solver = ThinPlateSolver(missing[box], fitted_tension, weights)
    else:
        box = _find_bounding_box(missing, _STENCIL_RADIUS)
        solver = ThinPlateSolver(missing[box], tension)
    coordinates = np.unravel_index(solver.unknown, missing[box].shape)
    border_coordinates = np.unravel_index(solver.border, missing[box].shape)
    for channel in report_progress(range(image.shape[-1]), progress, "inpainting"):
        plane = image[box][..., channel]
        border = plane[border_coordinates]
        border_mean = border.min() + np.mean(border - border.min())
        plane[coordinates] = border_mean
        initial = np.subtract(plane, border_mean, order="C")
        low = initial.min()
        high = initial.max()
        scale = max(high, -low) or 1.0
        initial /= scale
        deviations = scale * solver.solve(initial.ravel(), tol)
        estimate = border_mean + deviations
        # A thin plate can overshoot. Scan the whole image only if the box's range is exceeded.
        if tension is None and (deviations.min() < low or deviations.max() > high):
            estimate = estimate.clip(image[..., channel].min(), image[..., channel].max())
        plane[coordinates] = estimate


def _fill_by_propagation(
    image: Floats, missing: Bools, prior: Prior, n_levels: int | None, n_sweeps: int, progress: bool
) -> None:
    """Overwrite the missing pixels of the channels-last ``image`` by belief propagation."""
    for channel in report_progress(range(image.shape[-1]), progress, "inpainting"):
        plane = image[..., channel]
        observed = plane[~missing]
        low = observed.min()
        span = np.ptp(observed)
        if span == 0:
            plane[missing] = low
            continue
        levels = make_gray_levels(low, low + span, n_levels, prior)
        # A sigma of a third of a bin clamps each observed pixel to its level.
        sigma = np.ptp(levels.mean(axis=1)) / len(levels) / 3 or span
        mean, _ = compute_posterior_moments(plane, sigma, prior, levels, n_sweeps, weight=~missing)
        np.copyto(plane, mean, where=missing)


def _find_bounding_box(missing: Bools, margin: int) -> tuple[slice, ...]:
    """Return the bounding box of ``missing``, padded by ``margin``."""
    box = []
    for axis in range(missing.ndim):
        other_axes = tuple(other for other in range(missing.ndim) if other != axis)
        indices = np.flatnonzero(missing.any(axis=other_axes))
        if not indices.size:
            return (slice(0),) * missing.ndim
        box.append(slice(max(indices[0] - margin, 0), indices[-1] + margin + 1))
    return tuple(box)
