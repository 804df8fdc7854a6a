"""Many lists in flat arrays: the shape of histories, proposals, neighbours and cards alike."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Array, Bools, Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.preloading import preload
from maylike.kernels.slots import locate, longest, new_table
from maylike.kernels.sorting import best


class Ragged(NamedTuple):
    """List i owns the entries from `offsets[i]` up to `offsets[i + 1]`.

    Each entry has a key, such as an item's index, and a row of values, which may be empty.
    """

    offsets: Int64s
    keys: Int32s
    values: Floats

    @staticmethod
    def of(lengths: Array, keys: Array, values: Array | None = None) -> Ragged:
        if values is None:
            values = np.empty((len(keys), 0), np.float32)
        elif values.ndim == 1:
            values = values[:, None]
        return Ragged(
            offsets_of(lengths),
            np.ascontiguousarray(keys, np.int32),
            np.ascontiguousarray(values, np.float32),
        )

    @staticmethod
    def empty(size: int, columns: int = 0) -> Ragged:
        offsets = np.zeros(size + 1, np.int64)
        return Ragged(offsets, np.empty(0, np.int32), np.empty((0, columns), np.float32))

    @staticmethod
    def stack(parts: Sequence[Ragged]) -> Ragged:
        return Ragged.of(
            np.concatenate([part.lengths for part in parts]),
            np.concatenate([part.keys for part in parts]),
            np.concatenate([part.values for part in parts]),
        )

    @property
    def size(self) -> int:
        """The number of lists."""
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Int64s:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Int64s:
        """The list that each entry is in."""
        return np.arange(self.size).repeat(self.lengths)

    @property
    def ranks(self) -> Int64s:
        """Each entry's place in its list, from 0."""
        return np.arange(len(self.keys)) - self.offsets[:-1].repeat(self.lengths)

    def with_keys(self, keys: Int32s) -> Ragged:
        return Ragged(self.offsets, keys, self.values)

    def with_values(self, values: Array) -> Ragged:
        columns = values[:, None] if values.ndim == 1 else values
        return Ragged(self.offsets, self.keys, np.ascontiguousarray(columns, np.float32))

    def pick(self, offsets: Int64s, entries: Int64s) -> Ragged:
        return Ragged(offsets, self.keys[entries], self.values.take(entries, axis=0))

    def joined(self, other: Ragged) -> Ragged:
        """Each list, followed by the same list of another."""
        if not len(other.keys):
            return self
        if other.values.shape[1] != self.values.shape[1]:
            raise ValueError("Lists with different columns cannot be joined")
        return Ragged(*_joined(self, self._matching(other)))

    def where(self, keep: Bools) -> Ragged:
        entries = keep.nonzero()[0]
        return self.pick(entries.searchsorted(self.offsets), entries)

    def distinct(self) -> Ragged:
        """Each list's first entry for each key."""
        return self.where(~repeated(self.offsets, self.keys))

    def take(self, lists: Array | slice) -> Ragged:
        return self.pick(*ranges(self.offsets[:-1][lists], self.offsets[1:][lists]))

    def best(self, scores: Array, count: int) -> tuple[Int64s, Int64s]:
        """The offsets and entries of each list's highest scores, for `pick`.

        Ties keep their order. A score of NaN or minus infinity is left out.
        """
        return best(self.offsets, np.ascontiguousarray(scores, np.float32), count)

    def top(self, count: int) -> Ragged:
        """Each list's entries with the highest first value."""
        return self.pick(*self.best(self.values[:, 0], count))

    def find(self, wanted: Ragged) -> Int64s:
        """For each entry of `wanted`, the last entry of the same list with its key, or -1."""
        return entries_of(self, self._matching(wanted))

    def holds(self, wanted: Ragged) -> Bools:
        """Whether the same list has each key of `wanted`."""
        return self.find(wanted) >= 0

    def sums_at(self, wanted: Ragged) -> Floats:
        """For each entry of `wanted`, the sum of the same list's values at its key, or NaN."""
        return _sums_at(self, self._matching(wanted))

    def totals(self) -> Floats:
        """Each list's sum of values."""
        return _totals(self)

    def means(self) -> Floats:
        """Each list's mean of the values that are not NaN, or else NaN."""
        known = ~np.isnan(self.values)
        counts = self.with_values(known).totals()
        sums = self.with_values(np.where(known, self.values, 0)).totals()
        return (sums / np.where(counts, counts, np.nan)).astype(np.float32)

    def normalised(self) -> Ragged:
        """Values as shares of their list's total."""
        return Ragged(self.offsets, self.keys, shares(self))

    def transposed(self, key_count: int) -> Ragged:
        """For each key, the lists that hold it, in order."""
        offsets, entries = group(self.keys, key_count)
        return Ragged(offsets, self.owners[entries].astype(np.int32), self.values[entries])

    def _matching(self, other: Ragged) -> Ragged:
        if len(other.offsets) != len(self.offsets):
            raise ValueError(f"{other.size} lists cannot be paired with {self.size}")
        return other


def offsets_of(lengths: Array) -> Int64s:
    offsets = np.zeros(len(lengths) + 1, np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def ranges(starts: Array, ends: Array) -> tuple[Int64s, Int64s]:
    """The numbers of each half-open range in one array, after the offsets that divide it."""
    return _ranges(np.ascontiguousarray(starts, np.int64), np.ascontiguousarray(ends, np.int64))


def group(keys: Int32s, key_count: int) -> tuple[Int64s, Int64s]:
    """The positions that hold each key, in order, after the offsets that divide them."""
    offsets = offsets_of(np.bincount(keys, minlength=key_count))
    return offsets, _counting_sort(keys, offsets.copy())


def rows_of(table: Floats, rows: Array) -> Floats:
    """Rows of a matrix, and NaN for a row that it lacks, such as -1 from `find`."""
    return _rows_of(np.ascontiguousarray(table, np.float32), np.ascontiguousarray(rows, np.int64))


@kernel
def repeated(offsets: Int64s, keys: Int32s) -> Bools:
    """Whether each key is earlier in its list too."""
    table, again = new_table(longest(offsets)), np.empty(len(keys), np.bool_)
    for index in range(len(offsets) - 1):
        for entry in range(offsets[index], offsets[index + 1]):
            slot = locate(table, keys, offsets[index], keys[entry])
            again[entry], table[slot] = table[slot] >= offsets[index], entry
    return again


@step
def preload_list(lists: Ragged, index: int) -> None:
    """Start fetching a list that is soon to be read, if there is such a list."""
    if 0 <= index < len(lists.offsets) - 1:
        first, stop = lists.offsets[index], lists.offsets[index + 1]
        preload(lists.keys, first, stop)
        preload(lists.values, first, stop if lists.values.size else first)


@step
def position(lists: Ragged, index: int, key: int) -> int:
    """The entry of a sorted list that has a key, or -1. It has no branch to mispredict."""
    place, size = lists.offsets[index], lists.offsets[index + 1] - lists.offsets[index]
    while size > 1:
        half = size >> 1
        place += half * (lists.keys[np.uint64(place + half)] <= key)
        size -= half
    return place if size and lists.keys[np.uint64(place)] == key else -1


@kernel
def entries_of(lists: Ragged, wanted: Ragged) -> Int64s:
    """`Ragged.find`, for other kernels."""
    # Most look-ups miss, and a sparse table answers a miss at its first slot.
    table, found = new_table(4 * longest(lists.offsets)), np.empty(len(wanted.keys), np.int64)
    for index in range(len(wanted.offsets) - 1):
        start = lists.offsets[index]
        for entry in range(start, lists.offsets[index + 1]):
            table[locate(table, lists.keys, start, lists.keys[entry])] = entry
        for entry in range(wanted.offsets[index], wanted.offsets[index + 1]):
            match = table[locate(table, lists.keys, start, wanted.keys[entry])]
            found[entry] = match if match >= start else -1
    return found


@kernel
def _sums_at(lists: Ragged, wanted: Ragged) -> Floats:
    # Each entry gains the values of the earlier entries with its key.
    table, sums = new_table(longest(lists.offsets)), lists.values.copy()
    for index in range(len(lists.offsets) - 1):
        start = lists.offsets[index]
        for entry in range(start, lists.offsets[index + 1]):
            slot = locate(table, lists.keys, start, lists.keys[entry])
            for column in range(sums.shape[1] if table[slot] >= start else 0):
                sums[entry, column] += sums[table[slot], column]
            table[slot] = entry
    return _rows_of(sums, entries_of(lists, wanted))


@kernel
def _joined(one: Ragged, other: Ragged) -> tuple[Int64s, Int32s, Floats]:
    offsets, keys = np.empty_like(one.offsets), np.empty(len(one.keys) + len(other.keys), np.int32)
    values = np.empty((len(keys), one.values.shape[1]), np.float32)
    offsets[0] = end = 0
    for index in range(len(offsets) - 1):
        end = _append(one, index, keys, values, end)
        offsets[index + 1] = end = _append(other, index, keys, values, end)
    return offsets, keys, values


@step
def _append(lists: Ragged, index: int, keys: Int32s, values: Floats, end: int) -> int:
    for entry in range(lists.offsets[index], lists.offsets[index + 1]):
        keys[end] = lists.keys[entry]
        for column in range(values.shape[1]):
            values[end, column] = lists.values[entry, column]
        end += 1
    return end


@kernel
def _counting_sort(keys: Int32s, cursors: Int64s) -> Int64s:
    positions = np.empty(len(keys), np.int64)
    for position in range(len(keys)):
        positions[cursors[keys[position]]] = position
        cursors[keys[position]] += 1
    return positions


@kernel
def _totals(lists: Ragged) -> Floats:
    totals = np.empty((len(lists.offsets) - 1, lists.values.shape[1]), np.float32)
    for index in range(totals.shape[0]):
        for column in range(totals.shape[1]):
            total = 0.0
            for entry in range(lists.offsets[index], lists.offsets[index + 1]):
                total += lists.values[entry, column]
            totals[index, column] = total
    return totals


@kernel
def shares(lists: Ragged) -> Floats:
    """The values of `Ragged.normalised`, for other kernels."""
    totals, parts = _totals(lists), np.empty_like(lists.values)
    for index in range(len(totals)):
        for entry in range(lists.offsets[index], lists.offsets[index + 1]):
            for column in range(parts.shape[1]):
                total = max(totals[index, column], np.float32(1e-30))
                parts[entry, column] = lists.values[entry, column] / total
    return parts


@kernel
def _ranges(starts: Int64s, ends: Int64s) -> tuple[Int64s, Int64s]:
    offsets = np.empty(len(starts) + 1, np.int64)
    offsets[0] = 0
    for index in range(len(starts)):
        offsets[index + 1] = offsets[index] + max(ends[index] - starts[index], 0)
    numbers = np.empty(offsets[-1], np.int64)
    for index in range(len(starts)):
        for place in range(ends[index] - starts[index]):
            numbers[offsets[index] + place] = starts[index] + place
    return offsets, numbers


@kernel
def _rows_of(table: Floats, rows: Int64s) -> Floats:
    found = np.empty((len(rows), table.shape[1]), np.float32)
    found.fill(np.nan)
    # Whether a row is there is a toss-up, so those that are get listed first, with no branch.
    places, count = np.empty(len(rows), np.uint64), 0
    for place in range(len(rows)):
        places[np.uint64(count)] = place
        count += (rows[place] >= 0) & (rows[place] < len(table))
    for place in places[:count]:
        for column in range(np.uint64(table.shape[1])):
            found[place, column] = table[np.uint64(rows[place]), column]
    return found
