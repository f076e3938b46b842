"""Standard benchmark images for denoising and segmentation."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from sparsekit._io.images.reading import read_image
from sparsekit._shared.types import Bytes, Ints
from sparsekit._shared.validation import as_option
from sparsekit.datasets._download import BUNDLED_DATA_DIRECTORY, locate_file, make_github_url

_DNCNN = ("cszn/DnCNN", "e93b27812d3ff523a3a79d19e5e50d233d7a8d0a")
_BSDS = ("BIDS/BSDS500", "a04b7c6c3a9f0ace74bf205c72a43d32e1c72722")
_POLYU = (
    "csjunxu/PolyU-Real-World-Noisy-Images-Dataset",
    "3af0f2646b267a00446fe4b7113a15e67bc80b4e",
)
_MCWNNM = ("csjunxu/MCWNNM-ICCV2017", "e6db69b01ff21e89461cc49893c89afb1a9a941c")
# The local directory, the repository and the directory in that repository.
_REAL_NOISE_SETS = {
    "polyu": ("real-noise/", _POLYU, "CroppedImages"),
    "cc": ("real-noise-cc/", _MCWNNM, "Real_ccnoise_denoised_part"),
}
_GREY_SETS = {"set12": "Set12", "bsd68": "BSD68"}


def fetch_grey_images(name: str = "set12") -> list[Bytes]:
    """Load greyscale test images: ``"set12"`` (11, without Lena) or the first 30 of ``"bsd68"``.

    Collected by K. Zhang and co-workers, IEEE TIP 26(7), 2017; BSD68 comes from Martin and
    co-workers, ICCV 2001, for non-commercial research and education.

    Parameters
    ----------
    name : "set12" or "bsd68"
        The collection.

    Returns
    -------
    list of uint8 array
        The images.

    Examples
    --------
    >>> fetch_grey_images("set12")[0].shape
    (256, 256)
    """
    directory = _GREY_SETS[as_option(name, "name", _GREY_SETS)]
    files = locate_listed_files(
        f"grey-images/{name}/",
        lambda file: make_github_url(*_DNCNN, f"testsets/{directory}/{file}"),
    )
    return [read_image(file) for file in files]


def fetch_real_noise(name: str = "polyu") -> list[tuple[Bytes, Bytes]]:
    """Load pairs ``(noisy, reference)``: a high-ISO image and the mean of many exposures.

    PolyU is by Xu, Li, Liang, Zhang and Zhang, "Real-world Noisy Image Denoising: A New Benchmark",
    2018. Copyright The Hong Kong Polytechnic University, for non-commercial use. CC is by Nam,
    Hwang, Matsushita and Kim, CVPR 2016, for research use.

    Parameters
    ----------
    name : "polyu" or "cc"
        The collection: 25 pairs of PolyU, or the 15 pairs of CC.

    Returns
    -------
    list of tuple
        Two uint8 arrays (512, 512, 3) in each.

    Examples
    --------
    >>> len(fetch_real_noise())
    25
    """
    directory, repository, source = _REAL_NOISE_SETS[as_option(name, "name", _REAL_NOISE_SETS)]
    files = locate_listed_files(
        directory, lambda file: make_github_url(*repository, f"{source}/{file}")
    )
    pairs = zip(files[::2], files[1::2], strict=True)
    return [(read_image(noisy), read_image(reference)) for reference, noisy in pairs]


def fetch_bsds() -> list[tuple[Bytes, Ints]]:
    """Load eight BSDS500 test images (H, W, 3), each with 5 or 6 segmentations (n, H, W).

    By Arbelaez, Maire, Fowlkes and Malik, IEEE TPAMI 33(5), 2011, for non-commercial research
    and education.

    Returns
    -------
    list of tuple
        Each image with its human-annotated segmentations.

    Examples
    --------
    >>> image, segmentations = fetch_bsds()[0]
    >>> image.shape, segmentations.shape[1:]
    ((321, 481, 3), (321, 481))
    """

    def make_url(file: str) -> str:
        kind = "images" if file.endswith(".jpg") else "groundTruth"
        return make_github_url(*_BSDS, f"BSDS500/data/{kind}/test/{file}")

    def read_segmentations(file: Path) -> Ints:
        annotations = loadmat(file)["groundTruth"][0]
        return (
            np.array([annotation["Segmentation"][0, 0] for annotation in annotations], np.int64) - 1
        )

    files = locate_listed_files("bsds500/", make_url)
    pairs = zip(files[::2], files[1::2], strict=True)
    return [(read_image(image), read_segmentations(annotation)) for image, annotation in pairs]


def locate_listed_files(directory: str, make_url: Callable[[str], str]) -> list[Path]:
    """Return the sorted paths of the checksum manifest's files under ``directory``."""
    lines = (
        (BUNDLED_DATA_DIRECTORY / "photographs-sha256.txt").read_text(encoding="ascii").splitlines()
    )
    checksums = {name: checksum for checksum, name in map(str.split, lines)}
    names = sorted(name for name in checksums if name.startswith(directory))
    return [
        locate_file(name, make_url(name.removeprefix(directory)), checksums[name]) for name in names
    ]
