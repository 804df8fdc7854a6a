"""Finds each list's highest scores, in order, by a quicksort that skips what will not be kept."""

import numpy as np

from maylike.kernels.arrays import Floats, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.slots import longest

_PLACES = 2**32 - 1
# A long list is thinned whenever this many times the wanted count are still in the running.
_SLACK = 6
# A stretch of up to this many is sorted by insertion.
_SHORT = 8


@kernel
def best(offsets: Int64s, scores: Floats, count: int) -> tuple[Int64s, Int64s]:
    """`Ragged.best`, for other kernels."""
    count = min(count, longest(offsets))
    kept_offsets = np.empty(len(offsets), np.int64)
    kept = np.empty(min(len(scores), count * (len(offsets) - 1)), np.int64)
    room = min(_SLACK * count, longest(offsets) + 1)
    running, ends = np.empty(room, np.int64), np.empty(room + 1, np.int64)
    bits = scores.view(np.int32)
    kept_offsets[0] = end = 0
    for index in range(len(offsets) - 1):
        start, stop = offsets[index], offsets[index + 1]
        size, floor = 0, np.float32(-np.inf)
        for entry in range(np.uint64(start), np.uint64(stop if count else start)):
            if scores[entry] > floor:
                # One integer that sorts by score, then by earlier place.
                ordered = bits[entry] if bits[entry] >= 0 else -(bits[entry] & 0x7FFFFFFF)
                running[np.uint64(size)] = ordered << 32 | _PLACES - (np.int64(entry) - start)
                size += 1
                if size == room:
                    _settle(running, size, count - 1, count, ends)
                    size, floor = count, scores[start + _PLACES - (running[count - 1] & _PLACES)]
        wanted = min(size, count)
        _settle(running, size, 0, wanted, ends)
        for place in range(wanted):
            kept[end + place] = start + _PLACES - (running[place] & _PLACES)
        kept_offsets[index + 1] = end = end + wanted
    return kept_offsets, kept[:end]


@step
def _settle(numbers: Int64s, size: int, first: int, stop: int, ends: Int64s) -> None:
    """Give the places from `first` up to `stop` what a descending sort would put there.

    `ends` is room for a stack of the stretches that are still to be sorted.
    """
    low, depth, ends[0] = 0, 0, size
    while low < stop:
        high = ends[depth]
        if high > first and high - low > _SHORT:
            depth += 1
            ends[depth] = _split(numbers, low, high)
            continue
        if high > first:
            _sort_few(numbers, low, high)
        low, depth = high, depth - 1


@step
def _split(numbers: Int64s, low: int, high: int) -> int:
    """Move the higher of some distinct numbers to the front, with no branch. Return their end."""
    quarter = (high - low) >> 2
    one, other = numbers[low + quarter], numbers[low + 2 * quarter]
    pivot = max(min(one, other), min(max(one, other), numbers[low + 3 * quarter]))
    end = np.uint64(low)
    for place in range(np.uint64(low), np.uint64(high)):
        number = numbers[place]
        numbers[place], numbers[end] = numbers[end], number
        end += np.uint64(number > pivot)
    return np.int64(end)  # type: ignore[return-value]


@step
def _sort_few(numbers: Int64s, low: int, high: int) -> None:
    for last in range(np.uint64(low), np.uint64(high)):
        carried = numbers[last]
        for place in range(np.uint64(low), last):
            numbers[place], carried = max(numbers[place], carried), min(numbers[place], carried)
        numbers[last] = carried
