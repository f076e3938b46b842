"""Traffic speeds on a road network: a synthetic grid, and one week of Los Angeles data."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, signal
from scipy.sparse import csgraph

from sparsekit._shared.types import Floats, Seed
from sparsekit._shared.validation import as_count, as_generator
from sparsekit.datasets._download import locate_file, make_github_url

_T_GCN = ("lehaifeng/T-GCN", "219a2346f5bf68d54d91a948e7a41a08f9edc46b")
_DCRNN = ("liyaguang/DCRNN", "602afd9d767d3aa1c9b3eac51710d6aeee12c227")
_READINGS_PER_DAY = 288
_SIDE_STREET_PROBABILITY = 0.8
_AVENUE_COUPLING = 12
_SIDE_STREET_COUPLING = 0.7
_AVENUE_SPEED_MPH = 60
_SIDE_STREET_SPEED_MPH = 48
_AR_COEFFICIENT = 0.93


class Traffic(NamedTuple):
    """Readings from N sensors, every five minutes from midnight.

    Attributes
    ----------
    speeds : array (T, N), in miles per hour
    adjacency : symmetric array (N, N), with a zero diagonal
    positions : array (N, 2), east then north

    Examples
    --------
    >>> make_city(n_days=1, size=4, random_state=0).adjacency.shape
    (16, 16)
    """

    speeds: Floats
    adjacency: Floats
    positions: Floats


def make_city(*, n_days: int = 4, size: int = 11, random_state: Seed = None) -> Traffic:
    """Generate traffic speeds on a ``size`` by ``size`` road grid, with a sensor per junction.

    Congestion is an AR(1) process plus two daily peaks. Its spatial coupling is strong along the
    avenues (every third street) and weak elsewhere; the adjacency matrix is unweighted.
    Speed saturates at both ends, so the data is not Gaussian.

    Parameters
    ----------
    n_days : int
        The number of days.
    size : int
        The number of junctions per side.
    random_state : int, Generator or None
        Seed or random number generator.

    Returns
    -------
    Traffic
        The speeds, the adjacency and the positions.

    Examples
    --------
    >>> make_city(random_state=0).speeds.shape
    (1152, 121)
    """
    n_times = _READINGS_PER_DAY * as_count(n_days, "n_days", 1, 365)
    size = as_count(size, "size", 2, 50)
    rng = as_generator(random_state)
    coordinates = np.indices((size, size)).reshape(2, -1).T
    offsets = np.abs(coordinates[:, None] - coordinates)
    on_avenue = ((offsets == 0) & (coordinates % 3 == 2)).any(axis=2)
    is_neighbor = offsets.sum(axis=2) == 1
    has_side_street = rng.random(on_avenue.shape) < _SIDE_STREET_PROBABILITY
    has_road = np.triu(is_neighbor & (on_avenue | has_side_street))
    adjacency = (has_road | has_road.T).astype(np.float64)

    laplacian = csgraph.laplacian(
        adjacency * np.where(on_avenue, _AVENUE_COUPLING, _SIDE_STREET_COUPLING)
    )
    innovations = linalg.solve(np.eye(size**2) + laplacian, rng.normal(size=(size**2, n_times))).T
    congestion = signal.lfilter([1], [1, -_AR_COEFFICIENT], innovations, axis=0)
    hour = np.arange(n_times) % _READINGS_PER_DAY * 24 / _READINGS_PER_DAY
    rush_hour_profile = np.exp(-((hour - 8) ** 2) / 3) + np.exp(-((hour - 17.5) ** 2) / 4)
    centrality = np.exp(-np.sum((coordinates / (size - 1) - 0.5) ** 2, axis=1) * 4)
    congestion_logits = (
        1.3 * congestion / congestion.std(axis=0)
        + 2.5 * np.outer(rush_hour_profile, centrality)
        - 1.3
    )
    speed_limits = np.where(
        (coordinates % 3 == 2).any(axis=1), _AVENUE_SPEED_MPH, _SIDE_STREET_SPEED_MPH
    )
    speeds = speed_limits * (1 - 0.8 / (1 + np.exp(-congestion_logits))) + rng.normal(
        0, 1, congestion_logits.shape
    )
    return Traffic(speeds, adjacency, coordinates + rng.normal(0, 0.13, coordinates.shape))


def fetch_los_loop() -> Traffic:
    """Load Los-loop: 207 highway sensors in Los Angeles, from 1 to 7 March 2012.

    By L. Zhao and co-workers (T-GCN, IEEE T-ITS 2020), from METR-LA by Li, Yu, Shahabi and Liu
    (DCRNN, ICLR 2018). Positions are longitude and latitude.

    Returns
    -------
    Traffic
        The speeds, the adjacency and the positions.

    Examples
    --------
    >>> fetch_los_loop().speeds.shape
    (2016, 207)
    """

    def fetch_table(source: tuple[str, str], path: str, sha256: str, n_header_rows: int) -> Floats:
        file = locate_file(
            f"traffic/{path.rpartition('/')[2]}", make_github_url(*source, path), sha256
        )
        return np.loadtxt(file, delimiter=",", skiprows=n_header_rows)

    speeds = fetch_table(
        _T_GCN,
        "data/los_speed.csv",
        "7b732d86ae32b2930595becba28aff39dacbfb2197e250fc0332e1744ce2cbf4",
        n_header_rows=1,
    )
    adjacency = fetch_table(
        _T_GCN,
        "data/los_adj.csv",
        "7a6eb41e10677992b5af50f5ab187c6c05c5c3a92cb973950cfddbf857361e76",
        n_header_rows=0,
    )
    sensor_locations = fetch_table(
        _DCRNN,
        "data/sensor_graph/graph_sensor_locations.csv",
        "eb8ea96e07358b45d0e4ba3b89c2673fa20c54af50150249e627389e749ade6f",
        n_header_rows=1,
    )
    np.fill_diagonal(adjacency, 0)
    return Traffic(speeds, adjacency, sensor_locations[:, [3, 2]])
