"""Merges several experts' lists into one for each request, and remembers what came from where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.kernels.slots import claim, new_table

_LEAST = np.float32(1e-30)


class Cut(NamedTuple):
    """Some of a pool's entries, and the part that gave each the most.

    `origins` holds, for each part (row) and entry (column), the part's entry with that key, or -1.
    `offers` is where the entry of its source is among the entries of all the parts in a row.
    """

    lists: Ragged
    sources: Int32s
    origins: Int64s
    offers: Int64s


class Pool(NamedTuple):
    """Each key's summed chance, and the part that gave it the most.

    `offered` numbers the entries of all the parts in a row, and gives each one's place in `lists`.
    """

    lists: Ragged
    sources: Int32s
    offered: Int32s
    part_sizes: Int64s

    def cut(self, offsets: Int64s, kept: Int64s) -> Cut:
        sources = self.sources[kept]
        origins, offers = _origins(self.offered, self.part_sizes, kept, sources, len(self.sources))
        return Cut(self.lists.pick(offsets, kept), sources, origins[:, :-1], offers)

    def including(
        self, offsets: Int64s, kept: Int64s, last: Ragged
    ) -> tuple[Int64s, Int64s, Int64s]:
        """A cut that also holds the entries of the last part, and each one's row in it.

        They take the places of its last entries, up to a quarter of them, and go on from there.
        """
        return _including(
            offsets,
            kept,
            last.offsets,
            self.offered[len(self.offered) - len(last.keys) :],
            len(self.sources),
        )


def pooled(parts: Sequence[Ragged], trust: Floats) -> Pool:
    """An entry's chance is `scale × value ** power`, from its part's row of `trust`."""
    offsets = np.array([part.offsets for part in parts])
    keys = np.concatenate([part.keys for part in parts], dtype=np.int32)
    values = np.concatenate([part.values[:, 0] for part in parts], dtype=np.float32)
    sizes = offsets[:, -1].copy()
    # NumPy's logarithm and exponential are vectorised, and Numba's are not.
    # In place, since a batch's arrays are too large for the cache.
    np.log(np.maximum(values, _LEAST, out=values), out=values)
    values *= trust[:, 1].repeat(sizes)
    np.exp(values, out=values)
    bounds, merged, sums, sources, offered = _merge(offsets, keys, values, trust)
    return Pool(Ragged(bounds, merged, sums), sources, offered, sizes)


@kernel
def _merge(
    part_offsets: Int64s, part_keys: Int32s, powered: Floats, trust: Floats
) -> tuple[Int64s, Int32s, Floats, Int32s, Int32s]:
    parts, count = part_offsets.shape[0], part_offsets.shape[1] - 1
    widest = 0
    for index in range(count):
        width = 0
        for part in range(parts):
            width += part_offsets[part, index + 1] - part_offsets[part, index]
        widest = max(widest, width)
    table, strongest = new_table(widest), np.empty(widest, np.float32)
    offsets, sums = np.empty(count + 1, np.int64), np.empty((len(powered), 1), np.float32)
    keys, sources = np.empty_like(part_keys), np.empty_like(part_keys)
    places = np.empty_like(part_keys)
    offsets[0] = end = 0
    for index in range(count):
        start, base = end, 0
        for part in range(parts):
            first, stop = base + part_offsets[part, index], base + part_offsets[part, index + 1]
            scale = trust[part, 0]
            for offer in range(np.uint64(first), np.uint64(stop)):
                # The next free entry is made ready, whether or not this key takes it.
                free = np.uint64(end)
                sums[free, 0], sources[free], strongest[free - np.uint64(start)] = 0, part, -1
                places[offer] = found = claim(table, keys, start, end, part_keys[offer])
                end += found == end
                entry, place = np.uint64(found), np.uint64(found - start)
                chance = powered[offer] * scale
                sums[entry, 0] += chance
                sources[entry] += (part - sources[entry]) * (chance > strongest[place])
                strongest[place] = max(strongest[place], chance)
            base += part_offsets[part, count]
        offsets[index + 1] = end
    return offsets, keys[:end], sums[:end], sources[:end], places


@kernel
def _including(
    offsets: Int64s, kept: Int64s, bounds: Int64s, wanted: Int32s, pool_size: int
) -> tuple[Int64s, Int64s, Int64s]:
    new_offsets, entries = np.empty_like(offsets), np.empty(len(kept) + len(wanted), np.int64)
    rows, row_of = np.empty(len(wanted), np.int64), np.full(pool_size, -1, np.int32)
    new_offsets[0] = end = 0
    for index in range(len(offsets) - 1):
        size, extra = offsets[index + 1] - offsets[index], bounds[index + 1] - bounds[index]
        room = size - min(extra, size // 4)
        for entry in kept[offsets[index] : offsets[index] + room]:
            entries[end], row_of[entry], end = entry, end, end + 1
        for place in range(bounds[index], bounds[index + 1]):
            if row_of[wanted[place]] < 0:
                entries[end], row_of[wanted[place]], end = wanted[place], end, end + 1
            rows[place] = row_of[wanted[place]]
        for entry in kept[offsets[index] + room : offsets[index + 1]]:
            if row_of[entry] < 0 and end - new_offsets[index] < size:
                entries[end], end = entry, end + 1
        new_offsets[index + 1] = end
    return new_offsets, entries[:end], rows


@kernel
def _origins(
    places: Int32s, part_sizes: Int64s, kept: Int64s, sources: Int32s, pool_size: int
) -> tuple[Int64s, Int64s]:
    # Entries that were cut all write to one spare column, so the loop has no branch.
    columns = np.full(pool_size, len(kept), np.uint32)
    for column in range(len(kept)):
        columns[kept[column]] = column
    origins = np.full((len(part_sizes), len(kept) + 1), -1, np.int64)
    bases, base = np.empty_like(part_sizes), 0
    for part in range(len(part_sizes)):
        own = places[base : base + part_sizes[part]]
        for offer in range(len(own)):
            origins[part, columns[np.uint32(own[offer])]] = offer
        bases[part], base = base, base + len(own)
    offers = np.empty_like(kept)
    for column in range(len(kept)):
        offers[column] = bases[sources[column]] + origins[sources[column], column]
    return origins, offers
