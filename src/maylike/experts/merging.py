"""Adds up lists that each shard has counted, so that they are pruned only once they are whole."""

from collections.abc import Callable, Iterator

import numpy as np

from maylike.kernels.arrays import Int64s
from maylike.kernels.ragged import Ragged
from maylike.kernels.spread import spread
from maylike.kernels.threads import in_parallel
from maylike.parts import Parts

type Finish = Callable[[Int64s, Ragged], Ragged]

# Lists are dealt out to blocks in turn, so that a block holds well under one shard's counts.
_BLOCKS_PER_SHARD, _LEAST_BLOCKS = 3, 16


def merged_lists[Counted](
    shards: Parts[Counted],
    lists_of: Callable[[Counted, slice], Ragged],
    count: int,
    finish: Finish,
    threads: int,
) -> Ragged:
    """`count` lists, each with the shards' values summed by key.

    `lists_of` gives some of a shard's lists. `finish` gets each entry's list, and prunes.
    """
    width = min(max(_BLOCKS_PER_SHARD * len(shards), _LEAST_BLOCKS), count)
    blocks = [slice(number, count, width) for number in range(width)]

    def finished(number: int, pieces: list[Ragged]) -> Ragged:
        lists = _summed(pieces)
        return finish(number + width * lists.owners, lists)

    def alone(shard: Counted) -> list[Ragged]:
        def work(number: int) -> Ragged:
            return finished(number, [lists_of(shard, blocks[number])])

        return list(in_parallel(work, range(width), threads))

    def split(shard: Counted) -> Iterator[tuple[int, Ragged]]:
        return enumerate(lists_of(shard, block) for block in blocks)

    if len(shards) == 1:
        done = shards.map(alone).first()
    else:
        done = list(shards.regrouped(split, width).numbered_map(finished))
    return _dealt_back(done, count)


def _summed(pieces: list[Ragged]) -> Ragged:
    if len(pieces) == 1:
        return pieces[0]
    size, columns = pieces[0].size, pieces[0].values.shape[1]
    copies = np.arange(len(pieces) * size).reshape(-1, size).T.ravel()
    seeds = Ragged.of(np.full(size, len(pieces)), copies, np.ones(len(copies)))
    products = np.column_stack([np.zeros(columns, np.int64), np.arange(columns)])
    return spread(seeds, Ragged.stack(pieces), products).lists


def _dealt_back(blocks: list[Ragged], count: int) -> Ragged:
    """The lists in their own order. Blocks are let go one by one, to hold the model only once."""
    width, lengths = len(blocks), np.empty(count, np.int64)
    for number, block in enumerate(blocks):
        lengths[number::width] = block.lengths
    size, columns = lengths.sum(), blocks[0].values.shape[1]
    whole = Ragged.of(lengths, np.empty(size, np.int32), np.empty((size, columns), np.float32))
    while blocks:
        block = blocks.pop()
        places = whole.offsets[:-1][len(blocks) :: width][block.owners] + block.ranks
        whole.keys[places], whole.values[places] = block.keys, block.values
    return whole
