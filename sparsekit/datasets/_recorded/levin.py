"""The deblurring benchmark of Levin, Weiss, Durand and Freeman."""

import numpy as np

from sparsekit._io.images.reading import read_image
from sparsekit._shared.types import Bytes, Floats
from sparsekit.datasets._download import (
    BUNDLED_DATA_DIRECTORY,
    DataUnavailableError,
    locate_file,
    make_github_url,
)

_KERNEL_SOURCE = "cszn/KAIR", "fc1732f4a4514e42ce15e5b3a1e18c828af47a1e", "kernels/Levin09.mat"
_KERNELS_SHA256 = "377ce2fa5c95784cf454eb1c6e286038dc2ace76fb94a15ba6383a8f7b48aa1d"
_IMAGE_SOURCE = "csdwren/SelfDeblur", "e1c79ee528eb333416b032e4bc002337c2d5c0f3"


def fetch_levin_kernels() -> list[Floats]:
    """Load eight measured camera shake kernels, 13 to 27 pixels wide, each of sum 1.

    Published for research: cite Levin, Weiss, Durand and Freeman, "Understanding and Evaluating
    Blind Deconvolution Algorithms", CVPR 2009.

    Returns
    -------
    list of array
        The kernels.

    Examples
    --------
    >>> [len(kernel) for kernel in fetch_levin_kernels()]
    [19, 17, 15, 27, 13, 21, 23, 23]
    """
    try:
        import h5py
    except ImportError as error:
        raise DataUnavailableError("Levin's kernels are in an HDF5 file: install h5py") from error
    with h5py.File(
        locate_file("levin09/Levin09.mat", make_github_url(*_KERNEL_SOURCE), _KERNELS_SHA256)
    ) as file:
        return [np.array(file[cell]).T.astype(float) for cell in np.ravel(file["kernels"])]


def fetch_levin_photographs() -> list[tuple[Bytes, Floats, Bytes]]:
    """Load 32 triples ``(blurred, kernel, sharp)``: four greyscale images times eight kernels.

    The images are 255 x 255 and uint8. Each kernel is oriented as ``lp.deconvolve`` expects.
    The two images are misaligned by a few pixels: compare them with ``metrics.aligned_psnr``.
    Credit and terms are those of ``fetch_levin_kernels``.

    Returns
    -------
    list of tuple
        The triples, ordered by image and then by kernel.

    Examples
    --------
    >>> len(fetch_levin_photographs())
    32
    """
    lines = (BUNDLED_DATA_DIRECTORY / "levin09-sha256.txt").read_text().splitlines()
    checksums = dict(line.split() for line in lines)

    def fetch_image(name: str) -> Bytes:
        url = make_github_url(*_IMAGE_SOURCE, f"datasets/levin/{name}")
        return read_image(locate_file(f"levin09/photos/{name}", url, checksums[f"photos/{name}"]))

    kernels = fetch_levin_kernels()
    return [
        (fetch_image(f"im{i}_kernel{k}_img.png"), kernel[::-1, ::-1], fetch_image(f"gt/im{i}.png"))
        for i in range(1, 5)
        for k, kernel in enumerate(kernels, start=1)
    ]
