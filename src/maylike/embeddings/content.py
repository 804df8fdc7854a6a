"""Compares items by what they are and where they are, with no events."""

import numpy as np

from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.embeddings.index import Index, unit_rows
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel
from maylike.kernels.lanes import Width, aligned_rows, filled, load, store, width_of
from maylike.kernels.pool import pooled
from maylike.kernels.ragged import Ragged
from maylike.kernels.threads import in_parallel, spans

# How many candidates the attributes and the place each give, before they are compared exactly.
SHORTLIST = 50
# Nearness halves at this distance.
HALF_KM = 5
# What is left of the likeness for another kind of item, and again for another market.
OTHER_SEGMENT = 0.2
_SKETCH = 64
# Past this many comparisons, an approximate index pays for itself.
_EXACT_WORK = 10**10


def weighted_sums(lists: Ragged, rows: Floats) -> Floats:
    """For each list, the sum of its keys' rows times their values. Newer keys add nothing."""
    sums = aligned_rows(lists.size, rows.shape[1])
    _add_up(lists, rows, sums, width_of(rows.shape[1]))
    return sums


def lookalikes(
    catalogue: Catalogue, items: Int32s, among: Selection, count: int, threads: int
) -> Ragged:
    """For each item, the selected items that are most like it, with a likeness up to 1.

    Likeness is the cosine of their attributes, less for each step apart in place or price.
    """
    vectors, places = catalogue.traits.vectors, catalogue.places
    # Random directions for the attribute values keep cosines roughly, and can be searched.
    directions = np.random.default_rng(0).standard_normal(
        (len(catalogue.traits), _SKETCH), np.float32
    )
    sketches = unit_rows(weighted_sums(vectors, directions))
    is_small = len(items) * len(among.members) < _EXACT_WORK
    index = Index.exact(sketches) if is_small else Index.of(sketches, threads)
    alike = index.nearest(sketches[items], max(SHORTLIST, count), among, threads)
    near = places.nearest(items, among.members, SHORTLIST)
    near = near.with_values(np.ones(len(near.keys)))
    segments = catalogue.codes("kind"), catalogue.codes("market")

    def compare(span: slice) -> Ragged:
        pool = pooled([alike.take(span), near.take(span)], np.ones((2, 2), np.float32)).lists
        sources = items[span].repeat(pool.lengths)
        own, theirs = vectors.take(sources), vectors.take(pool.keys)
        shared = own.find(theirs)
        products = np.where(shared >= 0, theirs.values[:, 0] * own.values[shared, 0], 0)
        cosines = theirs.with_values(products).totals()[:, 0]
        km = places.km(sources, pool.keys)
        gaps = np.abs(catalogue.log_prices[sources, 0] - catalogue.log_prices[pool.keys, 0])
        # Being near counts for something even with no attribute in common.
        likeness = np.where(np.isnan(km), cosines, (0.1 + 0.9 * cosines) / (1 + km / HALF_KM))
        likeness /= 1 + np.nan_to_num(gaps)
        for codes in segments:
            likeness[codes[sources] != codes[pool.keys]] *= OTHER_SEGMENT
        is_usable = (likeness > 0) & (pool.keys != sources)
        return pool.with_values(np.where(is_usable, likeness, np.nan)).top(count)

    return Ragged.stack(
        [Ragged.empty(0, 1), *in_parallel(compare, spans(len(items), 512), threads)]
    )


@kernel
def _add_up(lists: Ragged, rows: Floats, sums: Floats, width: Width) -> None:
    for index in range(len(sums)):
        running = filled(np.float32(0), width)
        for entry in range(lists.offsets[index], lists.offsets[index + 1]):
            if lists.keys[entry] < len(rows):
                running = running + load(rows, lists.keys[entry], width) * lists.values[entry, 0]
        store(sums, index, running)
