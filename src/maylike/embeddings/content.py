"""Compares items by what they are and where they are, with no events."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from maylike.data.catalogue import Catalogue
from maylike.data.filters import Selection
from maylike.data.places import Places
from maylike.embeddings.index import Index, unit_rows
from maylike.embeddings.neighbourhoods import neighbourhoods
from maylike.kernels.arrays import Floats, Int32s
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import Lanes, Width, aligned_rows, filled, load, store, width_of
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
# A search reads all the items that share a point, so only this many of them are offered.
_AT_ONE_POINT = 1000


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
    # Random directions for the attribute values keep cosines roughly, and can be searched.
    directions = np.random.default_rng(0).standard_normal(
        (len(catalogue.traits), _SKETCH), np.float32
    )
    sketches = Index.exact(unit_rows(weighted_sums(catalogue.traits.vectors, directions)))
    located = _uncrowded(catalogue.places, among.members)
    found = [Ragged.empty(0, 1)]
    for batch, alike in neighbourhoods(sketches, items, max(SHORTLIST, count), among, threads):
        near = catalogue.places.nearest(batch, located, SHORTLIST)
        shortlists = alike, near.with_values(np.ones(len(near.keys)))
        compare = partial(_likest, catalogue, batch, shortlists, count)
        found.extend(in_parallel(compare, spans(len(batch), 512), threads))
    return Ragged.stack(found)


def _uncrowded(places: Places, items: Int32s) -> Int32s:
    items = items[places.known[items]]
    points = pl.DataFrame(places.points[items], ["x", "y", "z"], orient="row")
    arrival = points.select(pl.int_range(pl.len()).over("x", "y", "z")).to_series()
    return items[arrival.to_numpy() < _AT_ONE_POINT]


def _likest(
    catalogue: Catalogue, items: Int32s, shortlists: Sequence[Ragged], count: int, span: slice
) -> Ragged:
    pool = pooled([each.take(span) for each in shortlists], np.ones((2, 2), np.float32)).lists
    sources = items[span].repeat(pool.lengths)
    cosines = _cosines(catalogue.traits.vectors, items[span], pool, len(catalogue.traits))
    km = catalogue.places.km(sources, pool.keys)
    gaps = np.abs(catalogue.log_prices[sources, 0] - catalogue.log_prices[pool.keys, 0])
    # Being near counts for something even with no attribute in common.
    likeness = np.where(np.isnan(km), cosines, (0.1 + 0.9 * cosines) / (1 + km / HALF_KM))
    likeness /= 1 + np.nan_to_num(gaps)
    for codes in (catalogue.codes("kind"), catalogue.codes("market")):
        likeness[codes[sources] != codes[pool.keys]] *= OTHER_SEGMENT
    is_usable = (likeness > 0) & (pool.keys != sources)
    return pool.with_values(np.where(is_usable, likeness, np.nan)).top(count)


@kernel
def _cosines(vectors: Ragged, items: Int32s, others: Ragged, trait_count: int) -> Floats:
    """Between each item's sparse unit vector and those of its list of others."""
    cosines, own = np.empty(len(others.keys), np.float32), np.zeros(trait_count, np.float32)
    for index in range(len(items)):
        start, stop = vectors.offsets[items[index]], vectors.offsets[items[index] + 1]
        for trait in range(start, stop):
            own[vectors.keys[trait]] = vectors.values[trait, 0]
        for entry in range(others.offsets[index], others.offsets[index + 1]):
            other, cosine = others.keys[entry], 0.0
            for trait in range(vectors.offsets[other], vectors.offsets[other + 1]):
                cosine += own[vectors.keys[trait]] * vectors.values[trait, 0]
            cosines[entry] = cosine
        for trait in range(start, stop):
            own[vectors.keys[trait]] = 0
    return cosines


@kernel
def _add_up(lists: Ragged, rows: Floats, sums: Floats, width: Width) -> None:
    for index in range(len(sums)):
        store(sums, index, weighted_sum(lists, index, rows, width))


@step
def weighted_sum(lists: Ragged, index: int, rows: Floats, width: Width) -> Lanes:
    running = filled(np.float32(0), width)
    for entry in range(lists.offsets[index], lists.offsets[index + 1]):
        if lists.keys[entry] < len(rows):
            running = running + load(rows, lists.keys[entry], width) * lists.values[entry, 0]
    return running
