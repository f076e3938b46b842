"""The Extended Yale Face Database B."""

import numpy as np
from scipy.io import loadmat

from sparsekit._shared.types import Bytes, Ints
from sparsekit.datasets._download import locate_file, make_github_url

_FILE = "YaleB_32x32.mat"
_ORIGIN = "jicongfan/Automated-Spectral-Clustering", "c7656c25387003c5f80c18d51c71c94088970a26"
_SHA256 = "3fbbda4eb781b9bb28025189677b6727706e114eb0215bbfd718f1f4fcb54b99"


def fetch_yale_faces() -> tuple[Bytes, Ints]:
    """Load face images of 38 subjects, each under about 64 illumination conditions.

    Free for research, but not to be redistributed. Name the Extended Yale Face Database B, and cite
    Georghiades, Belhumeur and Kriegman, IEEE TPAMI 2001, and Lee, Ho and Kriegman, IEEE TPAMI 2005.
    Deng Cai downsampled the images to 32 x 32.

    Returns
    -------
    images : array (2414, 32, 32)
        The faces.
    labels : array (2414,)
        The subject index of each image.

    Examples
    --------
    >>> faces, people = fetch_yale_faces()
    >>> faces.shape, len(set(people))
    ((2414, 32, 32), 38)
    """
    contents = loadmat(
        locate_file(f"extended-yale-b/{_FILE}", make_github_url(*_ORIGIN, _FILE), _SHA256)
    )
    faces = contents["fea"].reshape(-1, 32, 32).transpose(0, 2, 1)
    return np.ascontiguousarray(faces), contents["gnd"].ravel().astype(np.int64) - 1
