"""Measurement operators and image patches for tests, calibration and benchmarks."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray
from scipy import fft
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.feature_extraction.image import extract_patches_2d

from sparsekit import datasets

type Array = NDArray[Any]
type Shape = tuple[int, ...]


def make_operator(
    shape: Shape, forward: Callable[[Array], Array], adjoint: Callable[[Array], Array]
) -> LinearOperator:
    """Wrap two functions on arrays as an operator on flat vectors."""
    output = forward(np.zeros(shape))
    return LinearOperator(
        (output.size, int(np.prod(shape))),
        lambda x: forward(x.reshape(shape)).ravel(),
        lambda y: adjoint(y.reshape(output.shape)).ravel(),
        dtype=output.dtype,
    )


def add_smooth_phase(image: Array) -> Array:
    row_coordinates, column_coordinates = np.meshgrid(
        *(np.linspace(-1, 1, n) for n in image.shape), indexing="ij"
    )
    return image * np.exp(
        1j
        * (
            1.5 * row_coordinates
            + column_coordinates**2
            - 0.5 * row_coordinates * column_coordinates
        )
    )


def make_fourier_operator(mask: Array) -> LinearOperator:
    indices = np.flatnonzero(mask)

    def apply_adjoint(samples: Array) -> Array:
        kspace = np.zeros(mask.size, samples.dtype)
        kspace[indices] = samples
        return fft.ifftn(kspace.reshape(mask.shape), norm="ortho", overwrite_x=True)

    return make_operator(
        mask.shape, lambda x: fft.fftn(x, norm="ortho").ravel()[indices], apply_adjoint
    )


def make_multicoil_operator(mask: Array, coil_count: int = 4) -> LinearOperator:
    row_coordinates, column_coordinates = np.meshgrid(
        *(np.linspace(-1, 1, n) for n in mask.shape), indexing="ij"
    )
    coil_centres = 1.3 * np.exp(2j * np.pi * np.arange(coil_count) / coil_count)
    sensitivity_maps = (
        1 / (column_coordinates + 1j * row_coordinates - 1.3 * coil_centres[:, None, None])
    ).astype(np.complex64)

    def apply_adjoint(samples: Array) -> Array:
        kspace = np.zeros(sensitivity_maps.shape, samples.dtype)
        kspace[:, mask] = samples
        return (sensitivity_maps.conj() * fft.ifft2(kspace, norm="ortho")).sum(axis=0)

    return make_operator(
        mask.shape, lambda x: fft.fft2(sensitivity_maps * x, norm="ortho")[:, mask], apply_adjoint
    )


def make_blur_operator(shape: Shape, kernel: Array) -> LinearOperator:
    """Return the circular convolution with ``kernel``."""
    transfer_function = fft.rfftn(kernel / kernel.sum(), shape).astype(np.complex64)
    return make_operator(
        shape,
        lambda x: fft.irfftn(fft.rfftn(x) * transfer_function, shape),
        lambda y: fft.irfftn(fft.rfftn(y) * transfer_function.conj(), shape),
    )


def make_mask_operator(shape: Shape, fraction: float) -> LinearOperator:
    is_observed = np.random.default_rng(0).random(shape).ravel() < fraction
    identity = scipy.sparse.eye_array(is_observed.size, format="csr", dtype=np.float32)
    return aslinearoperator(identity[is_observed])


def make_radon_operator(shape: Shape, angle_count: int) -> LinearOperator:
    """Return parallel projections, with each pixel split linearly between two detector bins."""
    row_coordinates, column_coordinates = (axis.ravel() - axis.mean() for axis in np.indices(shape))
    bin_count = int(np.linalg.norm(shape)) + 3
    angles = np.pi * np.arange(angle_count)[:, None] / angle_count
    positions = (
        column_coordinates * np.cos(angles) + row_coordinates * np.sin(angles) + (bin_count - 1) / 2
    )
    weights, bins = np.modf(positions + bin_count * np.arange(angle_count)[:, None])
    pixels = np.tile(np.arange(row_coordinates.size), 2 * angle_count)
    matrix = scipy.sparse.csr_array(
        (np.append(1 - weights, weights), (np.append(bins, bins + 1).astype(int), pixels)),
        shape=(angle_count * bin_count, row_coordinates.size),
        dtype=np.float32,
    )
    return aslinearoperator(matrix)


def make_projection_operator(shape: Shape, fraction: float) -> LinearOperator:
    """Return fast random projections: random signs, a DCT, and a random subset of its output."""
    rng = np.random.default_rng(0)
    signs = rng.choice(np.array([-1, 1], np.float32), shape)
    transform = make_operator(
        shape,
        lambda x: fft.dctn(signs * x, norm="ortho"),
        lambda y: signs * fft.idctn(y, norm="ortho"),
    )
    return make_mask_operator(shape, fraction) @ transform


def make_operators(shape: Shape) -> dict[str, LinearOperator]:
    """Return one operator of each kind, for 2-D images of ``shape``."""
    make_mask = partial(datasets.make_kspace_mask, shape, random_state=0)
    gaussian = np.exp(-(np.arange(-6, 7) ** 2) / (2 * 1.5**2))
    return {
        "Fourier points": make_fourier_operator(make_mask(0.25)),
        "Fourier lines": make_fourier_operator(make_mask(0.35, "lines")),
        "four coils": make_multicoil_operator(make_mask(0.25, "lines")),
        "Gaussian blur": make_blur_operator(shape, np.outer(gaussian, gaussian)),
        "motion blur": make_blur_operator(shape, datasets.make_shake_kernel(13, random_state=0)),
        "pixel mask": make_mask_operator(shape, 0.4),
        "identity": make_mask_operator(shape, 1.0),
        "Radon": make_radon_operator(shape, shape[0] // 4),
        "random projections": make_projection_operator(shape, 0.3),
    }


def simulate_measurements(
    operator: LinearOperator, image: Array, snr_db: float, seed: int = 0
) -> tuple[Array, Array]:
    """Return the ground truth, with a phase if ``operator`` is complex, and noisy measurements."""
    is_complex = operator.dtype.kind == "c"
    truth = add_smooth_phase(image) if is_complex else image
    y = operator @ truth.ravel()
    noise = np.random.default_rng(seed).normal(size=(2, y.size))
    noise = (noise[0] + 1j * noise[1]) / np.sqrt(2) if is_complex else noise[0]
    return truth, y + y.std() * 10 ** (-snr_db / 20) * noise


def sample_patches(images: list[Array], count: int) -> Array:
    """Return shuffled 8 x 8 patches of 8-bit images in rows, on the scale 0 to 1, with mean 0."""
    extract = partial(extract_patches_2d, max_patches=count // len(images), random_state=0)
    patches = np.concatenate([extract(image / 255, (8, 8)) for image in images]).reshape(-1, 64)
    return np.random.default_rng(0).permutation(patches - patches.mean(axis=1, keepdims=True))


def compute_psnr(truth: Array, estimate: Array) -> float:
    """Return the PSNR in dB for a peak of 1. The error of a complex image includes its phase."""
    return float(-10 * np.log10(np.mean(np.abs(estimate - truth) ** 2)))
