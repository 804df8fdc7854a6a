"""The nearest rows to very many rows of an index, with one pass over each cell.

Searching for each alone would read its cells from memory again, which is several times slower.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maylike.data.filters import Selection
from maylike.embeddings.index import Index
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.ragged import Ragged, group
from maylike.kernels.threads import in_parallel, spans

# With no more queries or comparisons than these, `Index.nearest` is as quick.
FEW_QUERIES, FEW_COMPARISONS = 4096, 400_000_000
# A query reads twice the cells that its ten nearest need, but stops once it has this many rows.
MOST_ROWS, _LEAST_PROBES = 16_000, 12
# Only a heap of near copies makes a cell this many times the mean size, so it is thinned to that.
_CROWDED = 12
_MOST_BATCHES = 32


def neighbourhoods(
    index: Index, items: Int32s, count: int, among: Selection, threads: int
) -> Iterator[tuple[Int32s, Ragged]]:
    """Batches of the items, with the selected rows that have the highest products, best first."""
    size = max(len(items) // _MOST_BATCHES + 1, FEW_QUERIES)
    batches = [items[span] for span in spans(len(items), size)]
    if len(items) <= FEW_QUERIES or len(items) * len(among.members) <= FEW_COMPARISONS:
        for batch in batches:
            yield batch, index.nearest(index.units[batch], count, among, threads)
        return
    cells = _Cells.of(index, among, count, threads)

    def search(batch: Int32s) -> tuple[Int32s, Ragged]:
        return batch, cells.nearest(index.units[batch], count)

    yield from in_parallel(search, batches, threads)


@dataclass(frozen=True)
class _Cells:
    """`members` lists the selected rows of `index` by their nearest centre. No cell is empty."""

    index: Index
    centres: Index
    members: Ragged
    probes: int

    @staticmethod
    def of(index: Index, among: Selection, count: int, threads: int) -> _Cells:
        if index.probes:
            divided, cells = index, index.cells[among.members]
        else:
            divided = Index.of(index.units[among.members], threads, exact_limit=1)
            cells = divided.cells
        if not divided.probes:
            # The rows are zeros, so any are as near as any others.
            some = among.members[:count]
            members = Ragged.of(np.array([len(some)]), some)
            return _Cells(index, Index.exact(index.units[:1]), members, 1)
        offsets, places = group(cells, len(divided.centres))
        members = Ragged.of(np.diff(offsets), among.members[places])
        most = _CROWDED * len(places) // members.size + 1
        members = members.where(members.ranks % (members.lengths // most + 1)[members.owners] == 0)
        used = members.lengths.nonzero()[0]
        probes = max(2 * divided.probes, _LEAST_PROBES)
        return _Cells(index, Index.exact(divided.centres[used]), members.take(used), probes)

    def nearest(self, queries: Floats, count: int) -> Ragged:
        every_cell = Selection(np.ones(self.members.size, np.bool_))
        probed = self.centres.nearest(queries, self.probes, every_cell, threads=1)
        sizes = self.members.lengths[probed.keys].reshape(len(queries), -1)
        read = probed.where((sizes.cumsum(axis=1) - sizes < MOST_ROWS).ravel())
        return self.index.nearest_in(
            queries, count, self.members, read.transposed(self.members.size)
        )
