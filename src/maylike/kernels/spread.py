"""The sparse product behind most experts: weights flow from seeds along links, and add up."""

from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.ragged import Ragged, preload_list
from maylike.kernels.slots import claim, new_table

FIRST_COLUMNS = np.zeros((1, 2), np.int64)


class Reached(NamedTuple):
    """Each key that was reached, with the seed entry that gave most to column 0."""

    lists: Ragged
    seed: Int32s


def spread(seeds: Ragged, links: Ragged, products: Int64s = FIRST_COLUMNS) -> Reached:
    """For each list of seeds, sum seed value × link value over the links of the seeds' keys.

    Each row of `products` is a (seed column, link column) pair and gives one output column.
    A key that is newer than `links` leads nowhere.
    """
    offsets, keys, values, seed = _spread(seeds, links, products)
    return Reached(Ragged(offsets, keys, values), seed)


@kernel
def _spread(
    seeds: Ragged, links: Ragged, products: Int64s
) -> tuple[Int64s, Int32s, Floats, Int32s]:
    count = len(seeds.offsets) - 1
    capacity = widest = 0
    for index in range(count):
        width = _width(seeds, index, links)
        capacity, widest = capacity + width, max(widest, width)

    table, offsets = new_table(widest), np.empty(count + 1, np.int64)
    keys, by_seed = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    values = np.empty((capacity, len(products)), np.float32)
    strongest, entries = np.empty(widest, np.float32), np.empty(widest, np.uint64)
    offsets[0] = end = 0
    for index in range(count):
        start = end
        for seed in range(seeds.offsets[index], seeds.offsets[index + 1]):
            preload_list(links, seeds.keys[min(seed + 1, len(seeds.keys) - 1)])
            first, size = _links_of(links, seeds.keys[seed])
            earlier = end
            for link in range(size):
                entries[link] = found = claim(table, keys, start, end, links.keys[first + link])
                end += found == end
            for entry in range(np.uint64(earlier), np.uint64(end)):
                strongest[entry - np.uint64(start)], by_seed[entry] = -np.inf, seed
                for column in range(len(products)):
                    values[entry, column] = 0
            for column in range(len(products)):
                weight = seeds.values[seed, products[column, 0]]
                taken = np.uint64(products[column, 1])
                for link in range(size):
                    entry, gift = entries[link], weight * links.values[first + link, taken]
                    values[entry, column] += gift
                    if column == 0:
                        place = entry - np.uint64(start)
                        by_seed[entry] += (seed - by_seed[entry]) * (gift > strongest[place])
                        strongest[place] = max(strongest[place], gift)
        offsets[index + 1] = end
    return offsets, keys[:end], values[:end], by_seed[:end]


@step
def _width(seeds: Ragged, index: int, links: Ragged) -> int:
    """How many links one list of seeds has."""
    width = 0
    for seed in range(seeds.offsets[index], seeds.offsets[index + 1]):
        width += int(np.int64(_links_of(links, seeds.keys[seed])[1]))
    return width


@step
def _links_of(links: Ragged, key: int) -> tuple[np.uint64, np.uint64]:
    """The first and their number. They are unsigned, which spares each index a test of its sign."""
    if key >= len(links.offsets) - 1:
        return np.uint64(0), np.uint64(0)
    return np.uint64(links.offsets[key]), np.uint64(links.offsets[key + 1] - links.offsets[key])
