"""The sparse product behind most experts: weights flow from seeds along links, and add up."""

from typing import NamedTuple

import numpy as np

from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged
from maylike.kernels.slots import locate, new_table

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
    count, known = len(seeds.offsets) - 1, len(links.offsets) - 1
    capacity = widest = 0
    for index in range(count):
        width = 0
        for key in seeds.keys[seeds.offsets[index] : seeds.offsets[index + 1]]:
            if key < known:
                width += links.offsets[key + 1] - links.offsets[key]
        capacity, widest = capacity + width, max(widest, width)

    table = new_table(widest)
    offsets = np.empty(count + 1, np.int64)
    keys = np.empty(capacity, np.int32)
    values = np.empty((capacity, len(products)), np.float32)
    strongest = np.empty(widest, np.float32)
    by_seed = np.empty(capacity, np.int32)
    offsets[0] = end = 0
    for index in range(count):
        start = end
        for seed in range(seeds.offsets[index], seeds.offsets[index + 1]):
            source = seeds.keys[seed]
            if source >= known:
                continue
            for link in range(links.offsets[source], links.offsets[source + 1]):
                slot = locate(table, keys, start, links.keys[link])
                entry = table[slot]
                gift = seeds.values[seed, products[0, 0]] * links.values[link, products[0, 1]]
                is_new = entry < start
                if is_new:
                    table[slot] = entry = end
                    keys[entry] = links.keys[link]
                    end += 1
                if is_new or gift > strongest[entry - start]:
                    strongest[entry - start], by_seed[entry] = gift, seed
                for column in range(len(products)):
                    weight = seeds.values[seed, products[column, 0]]
                    gift = weight * links.values[link, products[column, 1]]
                    values[entry, column] = gift if is_new else values[entry, column] + gift
        offsets[index + 1] = end
    return offsets, keys[:end], values[:end], by_seed[:end]
