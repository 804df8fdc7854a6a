"""Finds the nearest of many unit vectors: exactly, or through FAISS where that is too slow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from maylike.data.filters import Selection
from maylike.embeddings.leaders import leaders_in_step, leaders_in_turn, rounded
from maylike.kernels.arrays import Array, Floats, Int32s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import LINE, Width, aligned_rows, load, store, total, width_of
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans, thread_count

# Up to this many vectors, a search reads them all.
EXACT_LIMIT = 50_000
# A search reads as many cells as give this recall of the ten nearest, on a sample of the vectors.
RECALL, _SAMPLE = 0.98, 300
# A selection of this share of the rows is taken to pass some of any query's nearest.
_BROAD, _AROUND = 0.9, 30
_POINTS_PER_CELL, _ROUNDS = 32, 6
# A thread takes about this many products at a time.
_PRODUCTS = 2**23
# Fewer queries than this, or longer lists, are quicker in turn than in step.
_FEW_QUERIES, _LONG_LIST = 4, 150
# A search in integers finds this many more, so that its rounding does not decide the last places.
_SPARE = 2


def unit_rows(vectors: Floats, addends: Floats | None = None) -> Floats:
    """Each row, or each sum of two, at length 1; zeros stay so. Rows must be padded."""
    units = aligned_rows(*vectors.shape)
    _normalise(vectors, vectors if addends is None else addends, units, width_of(units.shape[1]))
    return units


@dataclass(frozen=True)
class Index:
    """A large index puts each vector in the cell of its nearest centre; a small one has none."""

    units: Floats
    centres: Floats
    cells: Int32s
    probes: int
    # Stands in for `EXACT_LIMIT`, for an index that every request searches.
    exact_limit: int | None = None

    @staticmethod
    def exact(units: Floats) -> Index:
        return Index(units, units[:0], np.empty(0, np.int32), 0)

    @staticmethod
    def of(units: Floats, threads: int, exact_limit: int | None = None) -> Index:
        filled = np.einsum("ij,ij->i", units, units).nonzero()[0]
        if len(filled) <= (exact_limit or EXACT_LIMIT):
            return replace(Index.exact(units), exact_limit=exact_limit)
        count, random = int(1.5 * np.sqrt(len(filled))), np.random.default_rng(0)
        sample = units[random.choice(filled, min(count * _POINTS_PER_CELL, len(filled)), False)]
        centres = _cluster(sample, count, threads)
        index = Index(units, centres, _nearest_centres(units, centres, threads), 0, exact_limit)
        return replace(index, probes=index._probes_needed(sample[-_SAMPLE:], threads))

    def moved(self, units: Floats, changed: Array, threads: int) -> Index:
        """The index after some rows have changed, or have been added."""
        if not self.probes:
            return Index.of(units, threads, self.exact_limit)
        cells = np.resize(self.cells, len(units))
        cells[changed] = _nearest_centres(units[changed], self.centres, threads)
        return replace(self, units=units, cells=cells)

    def nearest(self, queries: Floats, count: int, among: Selection, threads: int) -> Ragged:
        """For each query, the selected rows with the highest products, best first."""
        queries, count = np.ascontiguousarray(queries), min(count, len(among.members))
        limit = max(self.exact_limit or EXACT_LIMIT, 100 * count)
        if not (self.probes and len(among.members) > limit):
            return self._exhaustively(queries, count, among, threads)
        found = self._approximately(queries, count, among, threads)
        # Cells are a poor guide once a filter has ruled out a query's own surroundings.
        is_doubtful = found.lengths < count
        if len(among.members) < _BROAD * len(self.units):
            around = self._approximately(queries, _AROUND, None, threads)
            is_doubtful |= around.where(among.mask[around.keys]).lengths < 2
        if not is_doubtful.any():
            return found
        again = self._exhaustively(queries[is_doubtful], count, among, threads)
        picks = np.where(
            is_doubtful, len(queries) + is_doubtful.cumsum() - 1, np.arange(len(queries))
        )
        return Ragged.stack([found, again]).take(picks)

    def products(self, queries: Floats, lists: Ragged) -> Floats:
        """Each entry's product with its list's query; NaN for a key that has no row."""
        return _products(queries, self.units, lists, width_of(self.units.shape[1]))

    def nearest_in(self, queries: Floats, count: int, groups: Ragged, askers: Ragged) -> Ragged:
        """`nearest`, where each list of `askers` names the queries that read a group of rows."""
        found = leaders_in_step(queries, self._rounded, groups, askers, count + _SPARE)
        return found.with_values(self.products(queries, found)).top(count)

    def _exhaustively(self, queries: Floats, count: int, among: Selection, threads: int) -> Ragged:
        rows, members = self._rounded, among.members

        def search(some: Floats) -> Ragged:
            if len(some) < _FEW_QUERIES or count > _LONG_LIST:
                found = leaders_in_turn(some, rows, members, count + _SPARE)
                return found.with_values(self.products(some, found)).top(count)
            return self.nearest_in(some, count, _one_list(members), _one_list(np.arange(len(some))))

        size = LINE * (_PRODUCTS // (LINE * len(members) + 1) + 1)
        if len(queries) <= size:
            return search(queries)
        tasks = [queries[span] for span in spans(len(queries), size)]
        return Ragged.stack(list(in_parallel(search, tasks, threads)))

    @cached_property
    def _rounded(self) -> Int32s:
        return rounded(self.units)

    def _approximately(
        self, queries: Floats, count: int, among: Selection | None, threads: int
    ) -> Ragged:
        import faiss

        faiss.omp_set_num_threads(1)
        # A filter thins every cell, and a longer list reaches further.
        wider = len(self.units) / len(among.members) * max(count / 12, 1) ** 0.3 if among else 1
        chosen = faiss.IDSelectorBitmap(among.bits) if among else None
        options = faiss.SearchParametersIVF(nprobe=int(self.probes * wider), sel=chosen)
        searcher = self._searcher

        def search(span: slice) -> Ragged:
            products, rows = searcher.search(queries[span], count, params=options)
            return Ragged.of((rows >= 0).sum(axis=1), rows[rows >= 0], products[rows >= 0])

        return Ragged.stack(list(in_parallel(search, spans(len(queries), 256), threads)))

    @cached_property
    def _searcher(self) -> Any:
        """Filled on first use, from the stored cells, which is faster than reading its own file."""
        import faiss
        from faiss.contrib.ivf_tools import add_preassigned

        count, length = self.centres.shape
        centres = faiss.IndexFlatIP(length)
        centres.add(self.centres)
        searcher = faiss.IndexIVFFlat(centres, length, count, faiss.METRIC_INNER_PRODUCT)
        add_preassigned(searcher, self.units, self.cells.astype(np.int64))
        return searcher

    def _probes_needed(self, queries: Floats, threads: int) -> int:
        truth = self._exhaustively(queries, 11, _all_of(self.units), threads)
        truth = truth.where(truth.ranks > 0)
        nearness = queries @ self.centres.T
        bars = nearness[truth.owners, self.cells[truth.keys]]
        return int(np.quantile((nearness[truth.owners] >= bars[:, None]).sum(axis=1), RECALL)) + 1


def _cluster(sample: Floats, count: int, threads: int) -> Floats:
    import faiss

    faiss.omp_set_num_threads(thread_count(threads))
    options = {"niter": _ROUNDS, "spherical": True, "min_points_per_centroid": 1}
    means = faiss.Kmeans(sample.shape[1], count, **options)
    means.train(sample)
    return means.centroids


def _nearest_centres(units: Floats, centres: Floats, threads: int) -> Int32s:
    return Index.exact(centres).nearest(units, 1, _all_of(centres), threads).keys


def _all_of(rows: Floats) -> Selection:
    return Selection(np.ones(len(rows), np.bool_))


def _one_list(keys: Array) -> Ragged:
    return Ragged.of(np.array([len(keys)]), keys)


@kernel
def _normalise(vectors: Floats, addends: Floats, units: Floats, width: Width) -> None:
    for row in range(len(vectors)):
        vector = load(vectors, row, width) + load(addends, row, width)
        length = np.sqrt(total(vector * vector))
        store(units, row, vector * (np.float32(1) / max(length, np.float32(1e-20))))


@kernel
def _products(queries: Floats, units: Floats, lists: Ragged, width: Width) -> Floats:
    products = np.empty(len(lists.keys), np.float32)
    for index in range(len(queries)):
        query = load(queries, index, width)
        for entry in range(lists.offsets[index], lists.offsets[index + 1]):
            key = lists.keys[entry]
            products[entry] = total(query * load(units, key, width)) if key < len(units) else np.nan
    return products
