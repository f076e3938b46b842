"""GST, GISA, sparse MRI and half-quadratic deblurring, as published and in plain NumPy.

These are for reading, with the letters of lessons 01 to 03. They check no input, and each names the
optimized function that solves the same problem.
"""

from collections.abc import Callable, Iterable

import numpy as np


def gst(y: np.ndarray, lam: float, p: float, n_steps: int = 50) -> np.ndarray:
    """Apply generalized soft-thresholding: minimise (x - y)^2 / 2 + lam |x|^p elementwise.

    Parameters
    ----------
    y : array
        The measurements.
    lam : float
        The regularization parameter, above 0.
    p : float
        The exponent, from 0 to 1.
    n_steps : int
        Fixed-point steps. Each at least halves the error.

    Returns
    -------
    array
        The minimisers, in the shape of y.

    See Also
    --------
    sparsekit.lp.gst : The same in one vectorised pass, with no iteration.

    References
    ----------
    Zuo, Meng, Zhang, Feng and Zhang, ICCV 2013. Lesson 01 derives it.

    Examples
    --------
    >>> gst(np.array([1.3, 2.0]), lam=1, p=0.5).round(3)
    array([0.   , 1.605])
    """
    jump = (2 * lam * (1 - p)) ** (1 / (2 - p))
    tau = jump + lam * p * jump ** (p - 1)  # equation (2)
    x = magnitude = np.maximum(np.abs(y), tau)  # below tau there may be no root to find
    for _ in range(n_steps):
        x = magnitude - lam * p * x ** (p - 1)  # equation (1)
    return np.where(np.abs(y) > tau, np.sign(y) * x, 0)


def gisa(A: np.ndarray, y: np.ndarray, lams: list[float], p: float) -> np.ndarray:
    """Minimise |A x - y|^2 / 2 + lam sum |x|^p by generalized iterated shrinkage, from x = 0.

    Parameters
    ----------
    A : array (m, n)
        The dictionary.
    y : array (m,)
        The measurements.
    lams : list of float
        The regularization parameter per iteration: constant in the paper, or decreasing.
    p : float
        The exponent, from 0 to 1.

    Returns
    -------
    array (n,)
        The coefficients x after the last step.

    See Also
    --------
    sparsekit.lp.sparse_code : This as ``method="gisa"``, and faster solvers.

    References
    ----------
    Zuo, Meng, Zhang, Feng and Zhang, ICCV 2013. Lesson 02 derives it.

    Examples
    --------
    >>> gisa(np.eye(2), np.array([3.0, 0.5]), [1.0] * 5, p=1)
    array([2., 0.])
    """
    t = 1 / np.linalg.norm(A, 2) ** 2
    x = np.zeros(A.shape[1])
    for lam in lams:
        x = gst(x + t * A.T @ (y - A @ x), float(t * lam), p)  # equation (2)
    return x


def half_quadratic_deblur(
    y: np.ndarray, k_hat: np.ndarray, lam: float, p: float
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Minimise |k * x - y|^2 / 2 + lam sum |Dx|^p by half-quadratic splitting.

    Parameters
    ----------
    y : array (H, W)
        The blurred image, in the range 0 to 1. The boundary conditions are periodic.
    k_hat : complex array (H, W)
        The Fourier transform of the kernel, padded and with its centre at index (0, 0).
    lam : float
        The regularization parameter.
    p : float
        The exponent, from 0 to 1.

    Returns
    -------
    list of (array (2, H, W), array (H, W))
        The thresholded differences d and the image x, for each of seven iterations.

    See Also
    --------
    sparsekit.lp.deconvolve : With non-periodic borders, colour, and lam set from the noise.

    References
    ----------
    Krishnan and Fergus, NIPS 2009, with the GST step of Zuo and colleagues, ICCV 2013. The schedule
    for rho is ours. Lesson 03 derives it.

    Examples
    --------
    >>> _, x = half_quadratic_deblur(np.tri(8), np.ones((8, 8)), lam=1e-4, p=0.7)[-1]
    >>> bool(np.abs(x - np.tri(8)).max() < 0.01)
    True
    """
    impulse = np.zeros(y.shape)
    impulse[0, 0] = 1  # the kernel of D is its impulse response
    D_hat = np.fft.fft2([np.roll(impulse, -1, axis) - impulse for axis in (0, 1)])
    x = y
    iterates = []
    for rho in lam * 2.0 ** np.arange(2, 9):
        Dx = np.array([np.roll(x, -1, axis) - x for axis in (0, 1)])
        d = gst(Dx, lam / rho, p, n_steps=10)  # equation (2)
        prior_term = np.sum(D_hat.conj() * np.fft.fft2(d), axis=0)
        numerator = k_hat.conj() * np.fft.fft2(y) + rho * prior_term
        denominator = np.abs(k_hat) ** 2 + rho * np.sum(np.abs(D_hat) ** 2, axis=0)
        x = np.fft.ifft2(numerator / denominator).real  # equation (3)
        iterates.append((d, x))
    return iterates


def shrink_haar(x: np.ndarray, lam: float, p: float, n_levels: int = 3) -> np.ndarray:
    """Apply GST to the detail coefficients of the orthogonal Haar transform, and invert it.

    Parameters
    ----------
    x : real or complex array (H, W)
        The image. At each level, an odd last row or column is not changed.
    lam : float
        The regularization parameter, above 0.
    p : float
        The exponent, from 0 to 1.
    n_levels : int
        The number of scales.

    Returns
    -------
    array (H, W)
        The proximal operator of ``lam sum |Psi x|^p`` at x.

    See Also
    --------
    sparsekit.lp.reconstruct_image : Thresholds in a shift-invariant frame instead.

    References
    ----------
    Donoho and Johnstone, Biometrika 81, 1994. Lesson 02c derives it.

    Examples
    --------
    >>> shrink_haar(np.array([[5.0, 1], [5, 1]]), lam=2, p=1, n_levels=1)
    array([[4., 2.],
           [4., 2.]])
    """
    H = np.kron([[1, 1], [1, -1]], [[1, 1], [1, -1]]) / 2  # equation (2); its own inverse
    height, width = x.shape[0] // 2 * 2, x.shape[1] // 2 * 2
    corners = [np.s_[i:height:2, j:width:2] for i in (0, 1) for j in (0, 1)]
    bands = np.tensordot(H, [x[corner] for corner in corners], 1)
    bands[1:] = np.sign(bands[1:]) * gst(np.abs(bands[1:]), lam, p, n_steps=4)
    if n_levels > 1:
        bands[0] = shrink_haar(bands[0], lam, p, n_levels - 1)
    result = x.astype(bands.dtype)
    for corner, pixels in zip(corners, np.tensordot(H, bands, 1), strict=True):
        result[corner] = pixels
    return result


def sparse_mri(
    y: np.ndarray, mask: np.ndarray, lams: Iterable[float], shrink: Callable[..., np.ndarray]
) -> np.ndarray:
    """Reconstruct an image from the k-space samples y, by FISTA with step size 1.

    Parameters
    ----------
    y : complex array (m,)
        The samples ``np.fft.fft2(x, norm="ortho")[mask]``.
    mask : bool array (H, W)
        True at the m measured frequencies.
    lams : iterable of float
        The regularization parameter of each iteration.
    shrink : function (image, lam) -> image
        The proximal operator of the penalty.

    Returns
    -------
    complex array (H, W)
        The last iterate.

    See Also
    --------
    sparsekit.lp.reconstruct_image : Takes any operator, and selects lam.

    References
    ----------
    The problem of Lustig, Donoho and Pauly, 2007, and the solver of Beck and Teboulle, 2009.
    Lesson 02c derives it.

    Examples
    --------
    >>> mask = np.array([[True, False], [False, False]])
    >>> sparse_mri(np.array([6.0]), mask, [1], lambda x, lam: shrink_haar(x, lam, 1, 1)).real
    array([[3., 3.],
           [3., 3.]])
    """
    x = z = np.zeros(mask.shape, complex)
    for k, lam in enumerate(lams):
        kspace = np.fft.fft2(z, norm="ortho")
        kspace[mask] = y  # the gradient step, equation (4)
        previous = x
        x = shrink(np.fft.ifft2(kspace, norm="ortho"), lam)
        z = x + k / (k + 3) * (x - previous)
    return x
