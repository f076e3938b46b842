"""PSNR between two images that are misaligned by a small translation."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage, optimize, signal

from sparsekit._shared.types import Floats
from sparsekit._shared.validation import as_count, as_floats, as_number


def aligned_psnr(
    truth: ArrayLike,
    image: ArrayLike,
    data_range: float,
    *,
    max_shift: int = 7,
    border: int = 25,
    subpixel: bool = False,
) -> float:
    """Return ``10 log10(data_range^2 / mean squared error)``, maximized over translations.

    Parameters
    ----------
    truth : array (H, W) or (H, W, C)
        The reference image.
    image : array
        The estimate, of the same shape.
    data_range : float
        The intensity range, such as 255 or 1.
    max_shift : int
        The largest shift searched along each axis, at most ``border``.
    border : int
        Pixels excluded on every side.
    subpixel : bool
        Refine the shift to subpixel precision, by cubic interpolation. Blind deconvolution
        determines the kernel only up to such a shift.

    Returns
    -------
    float
        The PSNR in decibels.

    Examples
    --------
    >>> truth = np.random.default_rng(0).random((20, 20))
    >>> round(aligned_psnr(truth, np.roll(truth, 2, 0) + 0.01, 1, max_shift=3, border=3), 6)
    40.0
    """
    reference = as_floats(truth, "truth", ndim=(2, 3))
    estimate = as_floats(image, "image")
    if estimate.shape != reference.shape:
        raise ValueError(f"image must have shape {reference.shape}; got shape {estimate.shape}")
    data_range = as_number(data_range, "data_range", 0, exclude_low=True)
    height, width = reference.shape[:2]
    border = as_count(border, "border", 0, (min(height, width) - 1) // 2)
    max_shift = as_count(max_shift, "max_shift", 0, border)
    template = reference[border : height - border, border : width - border]
    margin = border - max_shift
    search_region = estimate[margin : height - margin, margin : width - margin]
    i, j = _find_best_offset(np.atleast_3d(template), np.atleast_3d(search_region))
    mse = np.mean(
        np.square(search_region[i : i + len(template), j : j + template.shape[1]] - template)
    )
    if subpixel and mse:
        splines = [
            ndimage.spline_filter(channel) for channel in np.moveaxis(np.atleast_3d(estimate), 2, 0)
        ]

        def compute_residuals(offset: Floats) -> Floats:
            shifted = [
                ndimage.affine_transform(
                    spline, [1, 1], offset, template.shape[:2], prefilter=False
                )
                for spline in splines
            ]
            return np.ravel(np.dstack(shifted) - np.atleast_3d(template)) / math.sqrt(mse)

        fit = optimize.least_squares(
            compute_residuals, [margin + i, margin + j], xtol=1e-4, ftol=1e-4
        )
        mse *= np.mean(fit.fun**2)
    return 10 * math.log10(data_range**2 / mse) if mse else math.inf


def _find_best_offset(template: Floats, search_region: Floats) -> tuple[int, int]:
    """Return the (row, column) of ``template`` in ``search_region`` with least squared error."""
    mean_intensity = template.mean()  # subtracted to avoid catastrophic cancellation
    template = template - mean_intensity
    search_region = search_region - mean_intensity
    # |a - b|^2 = |a|^2 - 2 a.b + |b|^2, and the last term is the same at every shift.
    energy = signal.correlate(search_region**2, np.ones_like(template), "valid", "fft")
    errors = (energy - 2 * signal.correlate(search_region, template, "valid", "fft"))[..., 0]
    i, j = np.unravel_index(errors.argmin(), errors.shape)
    return int(i), int(j)
