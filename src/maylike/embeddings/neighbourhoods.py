"""The nearest rows to very many rows of an index, by one matrix product for each cell.

Searching for each alone would read its cells from memory again, which is several times slower.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from maylike.data.filters import Selection
from maylike.embeddings.index import Index
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel
from maylike.kernels.ragged import Ragged, best, group
from maylike.kernels.threads import in_parallel, spans

# With no more queries or comparisons than these, `Index.nearest` is as quick.
FEW_QUERIES, FEW_COMPARISONS = 4096, 400_000_000
# A query reads twice the cells that its ten nearest need, but stops once it has this many rows.
MOST_ROWS, _LEAST_PROBES = 16_000, 12
# Only a heap of near copies makes a cell this many times the mean size, so it is thinned to that.
_CROWDED = 12
_MOST_BATCHES, _PRODUCTS = 32, 2**18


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

    with threadpool_limits(1, "blas"):
        yield from in_parallel(search, batches, threads)


@dataclass(frozen=True)
class _Cells:
    """`members` lists the selected rows of `units` by their nearest centre. No cell is empty."""

    units: Floats
    centres: Floats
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
            return _Cells(index.units, index.units[:1], Ragged.of(np.array([len(some)]), some), 1)
        offsets, places = group(cells, len(divided.centres))
        members = Ragged.of(np.diff(offsets), among.members[places])
        most = _CROWDED * len(places) // members.size + 1
        members = members.where(members.ranks % (members.lengths // most + 1)[members.owners] == 0)
        used = members.lengths.nonzero()[0]
        probes = max(2 * divided.probes, _LEAST_PROBES)
        return _Cells(index.units, divided.centres[used], members.take(used), probes)

    def nearest(self, queries: Floats, count: int) -> Ragged:
        keys = np.zeros((len(queries), count), np.int32)
        values = np.full((len(queries), count), -np.inf, np.float32)
        visitors = self._probed(queries).transposed(self.members.size)
        for cell in visitors.lengths.nonzero()[0]:
            rows, asking = (
                each.keys[each.offsets[cell] : each.offsets[cell + 1]]
                for each in (self.members, visitors)
            )
            columns = self.units[rows].T
            for span in spans(len(asking), _PRODUCTS // len(rows) + 1):
                _offer(queries[asking[span]] @ columns, asking[span], rows, keys, values)
        is_found = values > -np.inf
        return Ragged.of(is_found.sum(axis=1), keys[is_found], values[is_found])

    def _probed(self, queries: Floats) -> Ragged:
        """The cells that each query reads."""
        sizes, lists = self.members.lengths, []
        probes = min(self.probes, len(sizes))
        for span in spans(len(queries), _PRODUCTS // len(sizes) + 1):
            nearness = queries[span] @ self.centres.T
            _, entries = best(np.arange(len(nearness) + 1) * len(sizes), nearness.ravel(), probes)
            cells = entries.reshape(-1, probes) % len(sizes)
            is_read = sizes[cells].cumsum(axis=1) - sizes[cells] < MOST_ROWS
            lists.append(Ragged.of(is_read.sum(axis=1), cells[is_read]))
        return Ragged.stack(lists)


@kernel
def _offer(products: Floats, queries: Int32s, rows: Int32s, keys: Int32s, values: Floats) -> None:
    """Insert each product that earns a place into its query's sorted keys and values."""
    last = values.shape[1] - 1
    for asker in range(len(queries)):
        query = np.uint32(queries[asker])
        floor = values[query, last]
        for column in range(np.uint64(len(rows))):
            product = products[asker, column]
            if product > floor:
                place = np.uint64(last)
                while place > 0 and values[query, place - np.uint64(1)] < product:
                    above = place - np.uint64(1)
                    keys[query, place] = keys[query, above]
                    values[query, place] = values[query, above]
                    place = above
                keys[query, place], values[query, place] = rows[column], product
                floor = values[query, last]
