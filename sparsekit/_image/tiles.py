"""Partitioning of a large image or volume into overlapping tiles."""

from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

type Region = tuple[slice, ...]


class Tile(NamedTuple):
    outer: Region  # the input region: ``inner`` plus the margins
    inner: Region  # the output region, in image coordinates
    crop: Region  # the output region, relative to ``outer``


def make_tiles(shape: tuple[int, ...], side: int, margin: int) -> list[Tile]:
    """Return tiles of about ``side`` pixels per axis, plus margins, that start at even indices."""

    def split_axis(length: int) -> list[tuple[slice, slice, slice]]:
        n_tiles = -(-length // side)
        offsets = 2 * np.linspace(0, length // 2, n_tiles + 1)[:-1].astype(int)
        slices = []
        for start, stop in pairwise([*offsets.tolist(), length]):
            outer_start = max(start - margin, 0)
            crop = slice(start - outer_start, stop - outer_start)
            slices.append((slice(outer_start, stop + margin), slice(start, stop), crop))
        return slices

    return [Tile(*zip(*slices, strict=True)) for slices in product(*map(split_axis, shape))]
