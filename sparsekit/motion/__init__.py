"""Point tracking, and spatial and temporal factorization of the trajectories."""

from sparsekit.motion import reference
from sparsekit.motion._completion import complete_tracks
from sparsekit.motion._factorization import (
    Factorization,
    changed_points,
    correspondence_matrix,
    factorize,
)
from sparsekit.motion._frames import cluster_frames, frame_clustering
from sparsekit.motion._joint_clustering import BodiesInTime, cluster_jointly
from sparsekit.motion._points import cluster_points, point_clustering
from sparsekit.motion._spectral import Clustering
from sparsekit.motion._tracking import track_points

__all__ = [
    "BodiesInTime",
    "Clustering",
    "Factorization",
    "changed_points",
    "cluster_frames",
    "cluster_jointly",
    "cluster_points",
    "complete_tracks",
    "correspondence_matrix",
    "factorize",
    "frame_clustering",
    "point_clustering",
    "reference",
    "track_points",
]
