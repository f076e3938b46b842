"""Magnetic resonance images and measured k-space data."""

import numpy as np
from numpy.typing import NDArray

from sparsekit._io.images.reading import read_image
from sparsekit._shared.types import Bytes
from sparsekit.datasets._download import locate_file, make_github_url
from sparsekit.datasets._recorded.image_benchmarks import locate_listed_files

_ISTA_NET = ("jianzhangcs/ISTA-Net-PyTorch", "f69904068fe1417d149992f8b5c10bc4e24c5feb")
_SIGPY_TUTORIAL = ("mikgroup/sigpy-mri-tutorial", "b21dcdcfac8557ebb4c2bda1e9faf2cb1e1b6a33")
_KSPACE_SHA256 = "bcfd07b767d26602bfccd08329321be57d500dc3f6b208cccddeb59162573045"


def fetch_brain_mri() -> list[Bytes]:
    """Load ten magnitude images of the brain, from the test set of ISTA-Net.

    Collected by J. Zhang and B. Ghanem, CVPR 2018. No licence is stated.

    Returns
    -------
    list of uint8 array (256, 256)
        The slices.

    Examples
    --------
    >>> fetch_brain_mri()[0].shape
    (256, 256)
    """
    files = locate_listed_files(
        "brain-mri/", lambda file: make_github_url(*_ISTA_NET, f"data/BrainImages_test/{file}")
    )
    return [read_image(file) for file in files]


def fetch_multicoil_kspace() -> NDArray[np.complex64]:
    """Load undersampled k-space of one brain slice, measured with eight coils.

    From SigPy's MRI tutorial, copyright 2019 mikgroup, BSD 3-Clause. There is no ground truth.

    Returns
    -------
    complex64 array (8, 230, 180)
        The zero frequency is at the centre. Samples that were not measured are zero.

    Examples
    --------
    >>> fetch_multicoil_kspace().shape
    (8, 230, 180)
    """
    url = make_github_url(*_SIGPY_TUTORIAL, "data/cartesian_ksp.npy")
    path = locate_file("multicoil-kspace/cartesian_ksp.npy", url, _KSPACE_SHA256)
    return np.asarray(np.load(path), np.complex64)
