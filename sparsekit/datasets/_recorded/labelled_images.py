"""Stereo pairs with ground-truth disparity, and images with ground-truth object masks."""

import numpy as np
from scipy import ndimage
from skimage.morphology import skeletonize

from sparsekit._io.images.reading import read_image
from sparsekit._shared.types import Bools, Bytes, Floats, Ints
from sparsekit._shared.validation import as_option
from sparsekit.datasets._download import make_github_url
from sparsekit.datasets._recorded.image_benchmarks import locate_listed_files

_STEREO = ("Spheluo/Stereo-Matching", "1c2093611af36ab18961b0b68010ba576e0ca923")
_GRABCUT = ("eladsnd/grabCut", "7633bfef3772913657be442d034970ee271e3bbc")
_DISPARITY_SCALES = {"tsukuba": 16, "teddy": 4}
_SCRIBBLE_DISTANCE_FRACTION = 0.4


def fetch_stereo_pair(name: str = "tsukuba") -> tuple[Bytes, Bytes, Floats]:
    """Load a Middlebury stereo pair, by Scharstein and Szeliski (2002 and 2003).

    Parameters
    ----------
    name : "tsukuba" or "teddy"
        The first is from the University of Tsukuba. Disparities are below 16 and 60.

    Returns
    -------
    left, right : arrays (H, W, 3)
        Rectified: the left pixel in column j is in column ``j - disparity`` on the right.
    disparity : array (H, W)
        The ground truth, NaN where unknown.

    Examples
    --------
    >>> fetch_stereo_pair("tsukuba")[2].shape
    (288, 384)
    """
    scale = _DISPARITY_SCALES[as_option(name, "name", _DISPARITY_SCALES)]
    directory = name.title()
    files = locate_listed_files(
        f"middlebury/{directory}/",
        lambda file: make_github_url(*_STEREO, f"testdata/{directory}/{file}"),
    )
    truth, left, right = map(read_image, files)
    return left, right, np.where(truth > 0, truth / scale, np.nan)


def fetch_cutouts() -> list[tuple[Bytes, Ints, Bools]]:
    """Load six of the GrabCut images, by Rother, Kolmogorov and Blake (2004).

    Returns
    -------
    list of (image, markers, mask)
        ``mask`` is true on the object. ``markers`` is 1 on background scribbles, 2 on object
        scribbles and 0 elsewhere. The scribbles are synthetic: each is the dilated skeleton of the
        pixels whose distance to the region's boundary exceeds 0.4 of the maximum.

    Examples
    --------
    >>> image, markers, mask = fetch_cutouts()[0]
    >>> np.unique(markers)
    array([0, 1, 2])
    """

    def make_scribble(region: Bools) -> Bools:
        distance = ndimage.distance_transform_edt(region)
        skeleton = skeletonize(distance > _SCRIBBLE_DISTANCE_FRACTION * distance.max())
        return np.asarray(ndimage.binary_dilation(skeleton, iterations=2))

    files = locate_listed_files("grabcut/", lambda file: make_github_url(*_GRABCUT, f"data/{file}"))
    images = [read_image(file) for file in files]
    masks = [
        np.atleast_3d(mask_image)[..., 0] > 255 / 2 for mask_image in images[len(files) // 2 :]
    ]
    return [
        (image, make_scribble(~mask) + 2 * make_scribble(mask), mask)
        for image, mask in zip(images, masks, strict=False)
    ]
