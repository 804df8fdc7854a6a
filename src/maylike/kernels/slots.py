"""A hash table from a key to its position in a list, for kernels that walk many lists.

It is sized by the list and not by the catalogue, so a request costs the same at any scale.
It holds positions in one flat array: those before the current list's start are free slots,
so nothing is cleared between lists.
"""

import numpy as np

from maylike.kernels.arrays import Int32s, Int64s
from maylike.kernels.jit import kernel, step

_MIXER = 0x1E3779B97F4A7C15


@kernel
def new_table(longest_list: int) -> Int64s:
    size = 64
    while size < 3 * longest_list:
        size *= 2
    table = np.empty(size, np.int64)
    for slot in range(size):
        table[slot] = -1
    return table


@step
def locate(table: Int64s, keys: Int32s, start: int, key: int) -> int:
    """The slot that holds `key`, or else the free one (`table[slot] < start`) where it goes."""
    mask = len(table) - 1
    slot = (key * _MIXER >> 32) & mask
    while table[slot] >= start and keys[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot


@step
def claim(table: Int64s, keys: Int32s, start: int, end: int, key: int) -> int:
    """The position of `key` in the list `keys[start:end]`, or else `end`, where it is added.

    Whether a key is new is a toss-up, so only a collision takes a branch.
    """
    mask = len(table) - 1
    slot = (key * _MIXER >> 32) & mask
    keys[np.uint64(end)] = key
    while True:
        position = table[np.uint64(slot)]
        # A free slot stands for `end`.
        position += (end - position) & (position - start >> 63)
        if keys[np.uint64(position)] == key:
            table[np.uint64(slot)] = position
            return int(position)
        slot = (slot + 1) & mask


@step
def longest(offsets: Int64s) -> int:
    length = 0
    for index in range(len(offsets) - 1):
        length = max(length, offsets[index + 1] - offsets[index])
    return length
