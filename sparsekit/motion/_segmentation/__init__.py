"""Refinement and selection of the partitions that `cluster_points` considers."""
