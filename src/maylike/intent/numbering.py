"""Finds the demands' numbers for a long list of pages.

It goes by 64-bit hashes, since a large dict waits on memory for each page in turn.
"""

import numpy as np

from maylike.kernels.arrays import Bools, Int32s, Int64s
from maylike.reading.cells import as_id


class Numbering:
    def __init__(self, ids: list[str], is_item: Bools) -> None:
        self._given = ids, is_item
        items = is_item.nonzero()[0].astype(np.int32)
        hashes = _hashes(ids)[items]
        self._hashes, self._items = np.sort(hashes), items[hashes.argsort()]

    def __reduce__(self) -> tuple[object, ...]:
        """Another process has other hashes."""
        return Numbering, self._given

    def numbers(self, pages: list[str]) -> Int32s:
        """A page that is not known gets a number after all the others."""
        numbers, is_known = self._find(pages)
        if not is_known.all():
            # These are new, or in another spelling, or no ids at all.
            others = (~is_known).nonzero()[0]
            found, is_known = self._find([as_id(pages[place]) for place in others.tolist()])
            numbers[others] = np.where(is_known, found, len(self._given[0]))
        return numbers

    def _find(self, ids: list[str]) -> tuple[Int32s, Bools]:
        wanted = _hashes(ids)
        places = self._hashes[:-1].searchsorted(wanted)
        return self._items[places], self._hashes[places] == wanted


def _hashes(ids: list[str]) -> Int64s:
    return np.fromiter(map(hash, ids), np.int64, len(ids))
