"""The two-dimensional projection in which the boosting widget draws instances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

GRID_SIZE = 40
type Extent = tuple[float, float, float, float]  # left, right, bottom and top


class Projection(NamedTuple):
    points: NDArray[Any]  # the projected instances
    grid: NDArray[Any]  # the pixel centers of the score image in feature space, top row first
    extent: Extent


def project_instances(bags: list[NDArray[Any]], extent: Extent | None = None) -> Projection:
    """Project onto two principal components, or keep the features if there are at most two."""
    instances = np.vstack(bags)
    feature_count = instances.shape[1]
    if feature_count > 2:
        transformer = make_pipeline(StandardScaler(), PCA(2, random_state=0))
    else:
        transformer = FunctionTransformer(
            lambda z: np.pad(z, ((0, 0), (0, 2 - feature_count))), lambda z: z[:, :feature_count]
        )
    points = transformer.fit_transform(instances)
    extent = extent or _compute_extent(points)
    left, right, bottom, top = extent
    fractions = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    u, v = np.meshgrid(left + fractions * (right - left), top - fractions * (top - bottom))
    return Projection(points, transformer.inverse_transform(np.c_[u.ravel(), v.ravel()]), extent)


def _compute_extent(points: NDArray[Any]) -> Extent:
    spans = np.ptp(points, axis=0)
    margin = np.where(spans > 0, 0.05 * spans, 1)
    left, bottom = points.min(axis=0) - margin
    right, top = points.max(axis=0) + margin
    return left, right, bottom, top
