"""Where the items are."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from maylike.kernels.arrays import Array, Bools, Floats, Int64s
from maylike.kernels.ragged import Ragged, rows_of

EARTH_KM = 6371.0


@dataclass(frozen=True)
class Places:
    """Points in space, in km, NaN where unknown.

    A straight line is within 0.1% of the surface route up to 1,000 km.
    """

    points: Floats

    @staticmethod
    def at(lat: Array, lon: Array) -> Places:
        lat, lon = np.radians(lat), np.radians(lon)
        units = np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])
        return Places((EARTH_KM * units).astype(np.float32))

    @cached_property
    def known(self) -> Bools:
        return np.isfinite(self.points.sum(axis=1))

    def km(self, origins: Array, targets: Array) -> Floats:
        """The distance between each pair of demands."""
        gaps = rows_of(self.points, origins) - rows_of(self.points, targets)
        return np.sqrt(np.einsum("ij,ij->i", gaps, gaps))

    def within(self, centres: Floats, km: float) -> Ragged:
        """The demands within a surface distance of each point; none for an unknown point."""
        tree, located = self._located
        chord = 2 * EARTH_KM * np.sin(min(km / EARTH_KM, np.pi) / 2)
        # The Earth's centre is far from every item.
        radii = np.where(np.isnan(centres[:, 0]), 0, chord)
        found = tree.query_ball_point(np.nan_to_num(centres), radii, return_sorted=True)
        keys = located[np.concatenate([[], *found]).astype(np.int64)]
        return Ragged.of(np.array([len(each) for each in found]), keys)

    def nearest(self, origins: Array, among: Array, count: int) -> Ragged:
        """For each demand, the nearest of some others; none for one with no place."""
        located, asked = among[self.known[among]], self.known[origins]
        count = min(count, len(located))
        if not (count and asked.any()):
            return Ragged.empty(len(origins))
        _, found = _tree(self.points[located]).query(self.points[origins[asked]], count)
        return Ragged.of(count * asked, located[found.ravel()])

    @cached_property
    def _located(self) -> tuple[Any, Int64s]:
        located = self.known.nonzero()[0]
        return _tree(self.points[located]), located


def _tree(points: Floats) -> Any:
    # Late, since it is slow to import and few requests need it.
    from scipy.spatial import KDTree

    return KDTree(points, balanced_tree=False)
