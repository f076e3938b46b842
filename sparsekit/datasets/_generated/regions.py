"""Synthetic images with a ground-truth segmentation."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from sparsekit._shared.types import Floats, Ints, Seed
from sparsekit._shared.validation import as_count, as_floats, as_generator, as_number


def make_regions(
    n_labels: int = 5, *, height: int = 160, width: int = 240, random_state: Seed = None
) -> Ints:
    """Generate a label image by thresholding smooth random fields; low labels cover more area.

    Parameters
    ----------
    n_labels : int
        The number of labels.
    height : int
        The number of rows.
    width : int
        The number of columns.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    int array (height, width)
        Each pixel's label.

    Examples
    --------
    >>> np.unique(make_regions(3, random_state=0))
    array([0, 1, 2])
    """
    n_labels = as_count(n_labels, "n_labels", 1, 64)
    shape = (as_count(height, "height", 1, 4096), as_count(width, "width", 1, 4096))
    rng = as_generator(random_state)
    labels = np.zeros(shape, np.int64)
    for label in range(1, n_labels):
        random_field = ndimage.zoom(
            rng.normal(size=(5, 7)), (shape[0] / 5, shape[1] / 7), mode="nearest"
        )
        area_fraction = 0.8 / (1 + label) ** 1.3
        labels[random_field > np.quantile(random_field, 1 - area_fraction)] = label
    return labels


def paint_regions(regions: ArrayLike, sigma: float = 30.0, *, random_state: Seed = None) -> Floats:
    """Render a label image in RGB: a random colour in [64, 192) per label, plus Gaussian noise.

    Parameters
    ----------
    regions : int array (H, W)
        Each pixel's label.
    sigma : float
        The standard deviation of the noise.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    array (H, W, 3)
        The image, not clipped.

    Examples
    --------
    >>> paint_regions([[0, 1], [1, 1]], random_state=0).shape
    (2, 2, 3)
    """
    unique_labels, labels = np.unique(as_floats(regions, "regions", ndim=2), return_inverse=True)
    sigma = as_number(sigma, "sigma", 0)
    rng = as_generator(random_state)
    image = rng.uniform(64, 192, (len(unique_labels), 3))[labels]
    return image + sigma * rng.standard_normal(image.shape)
