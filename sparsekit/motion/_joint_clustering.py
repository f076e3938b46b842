"""Joint spatial and temporal clustering: points by body, then each body's frames by shape."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from sparsekit._shared.types import Ints, Seed
from sparsekit._shared.validation import DEFAULT_MAX_MEMORY, as_count
from sparsekit.motion._completion import impute_missing
from sparsekit.motion._frames import cluster_frames
from sparsekit.motion._points import cluster_points


@dataclass(frozen=True)
class BodiesInTime:
    """Body labels for the points, and shape labels for each body's frames.

    Attributes
    ----------
    bodies : (N,) integers, the body of each point
    shapes : (n_bodies, F) integers, the shape of each body in each frame

    Examples
    --------
    >>> from sparsekit import datasets
    >>> cluster_jointly(datasets.make_body_tracks([2, 3], random_state=0)[0]).shapes.shape
    (2, 120)
    """

    bodies: Ints
    shapes: Ints


def cluster_jointly(
    tracks: ArrayLike,
    n_bodies: int | None = None,
    n_shapes: int | None = None,
    *,
    random_state: Seed = 0,
    max_memory: float = DEFAULT_MAX_MEMORY,
) -> BodiesInTime:
    """Cluster the points into bodies, and then each body's frames into shapes.

    Clustering frames on all points at once would group them by the bodies' relative motion.

    Parameters
    ----------
    tracks : (F, N, 2) array
        Each point's x and y in each frame, or NaN where it is missing.
    n_bodies : int, optional
        The number of bodies. By default it is estimated.
    n_shapes : int, optional
        The number of shapes of every body. By default it is estimated for each body.
    random_state, max_memory
        As for ``cluster_points``.

    Returns
    -------
    BodiesInTime
        The body of each point, and the shape of each body in each frame.

    Examples
    --------
    >>> from sparsekit import datasets
    >>> tracks, _, _ = datasets.make_body_tracks([2, 3], random_state=0)
    >>> cluster_jointly(tracks).shapes.max(axis=1) + 1
    array([2, 3])
    """
    tracks = impute_missing(tracks, max_memory)
    n_frames, n_points, _ = tracks.shape
    n_bodies = None if n_bodies is None else as_count(n_bodies, "n_bodies", high=n_points)
    n_shapes = None if n_shapes is None else as_count(n_shapes, "n_shapes", high=n_frames)
    bodies = cluster_points(tracks, n_bodies, random_state=random_state, max_memory=max_memory)
    cluster_shapes = partial(cluster_frames, random_state=random_state, max_memory=max_memory)
    shapes = [cluster_shapes(tracks[:, bodies == body], n_shapes) for body in np.unique(bodies)]
    return BodiesInTime(bodies, np.array(shapes))
