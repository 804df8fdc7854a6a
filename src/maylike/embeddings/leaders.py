"""Finds the rows with the highest products with some queries, in 16-bit integers.

These take half the memory and half the arithmetic of floats, and give a cosine to within 0.0001.
"""

import numpy as np

from maylike.kernels.arrays import Floats, Int32s, Int64s
from maylike.kernels.jit import kernel, step
from maylike.kernels.lanes import (
    LINE,
    Lanes,
    Width,
    add_pairs,
    aligned_rows,
    any_above,
    filled,
    load,
    store,
    total,
    where_above,
    width_of,
)
from maylike.kernels.ragged import Ragged
from maylike.kernels.sorting import best

_FULL_LENGTH = 2**15 - 1
_LOWEST, _HIGHEST = np.int32(-(2**31)), np.int32(2**31 - 1)
_QUERIES = width_of(LINE)
# Rows that are multiplied at once. Their sums fill twelve of AVX2's sixteen registers.
_ROWS = 6


def rounded(vectors: Floats) -> Int32s:
    """All at one scale, with two coordinates in each number."""
    rows = aligned_rows(len(vectors), vectors.shape[1] // 2).view(np.int32)
    longest = np.sqrt(np.einsum("ij,ij->i", vectors, vectors).max(initial=0))
    _round(vectors, float(longest), rows)
    return rows


def leaders_in_turn(queries: Floats, rows: Int32s, members: Int32s, count: int) -> Ragged:
    """For each query, the best of some `rounded` rows. Ties are in the order of `members`."""
    offsets, keys = _in_turn(queries, rows, members, count, width_of(rows.shape[1]))
    return Ragged(offsets, keys, np.empty((len(keys), 0), np.float32))


def leaders_in_step(
    queries: Floats, rows: Int32s, groups: Ragged, askers: Ragged, count: int
) -> Ragged:
    """The same for many queries: each list of `askers` meets the rows of that list of `groups`.

    Each lane of a register is a query, so sixteen are multiplied and sorted at once.
    """
    asked = np.zeros((len(queries), queries.shape[1] // 2), np.int32)
    _round(queries, 0.0, asked)
    keys = np.zeros((len(queries), count), np.int32)
    values = np.full((len(queries), count), _LOWEST)
    if count:
        _in_step(asked, rows, groups, askers, keys, values)
    is_found = values > _LOWEST
    return Ragged.of(is_found.sum(axis=1), keys[is_found])


@kernel
def _round(vectors: Floats, longest: float, rows: Int32s) -> None:
    """With no `longest`, each vector has a scale of its own."""
    for row in range(len(vectors)):
        square = 0.0
        for value in vectors[row, : 0 if longest else vectors.shape[1]]:
            square += value * value
        scale = np.float32(_FULL_LENGTH / max(longest, np.sqrt(square), 1e-20))
        for pair in range(vectors.shape[1] // 2):
            low, high = vectors[row, 2 * pair] * scale, vectors[row, 2 * pair + 1] * scale
            rows[row, pair] = np.int32(np.rint(low)) & 0xFFFF | np.int32(np.rint(high)) << 16


@kernel
def _in_turn(
    queries: Floats, rows: Int32s, members: Int32s, count: int, width: Width
) -> tuple[Int64s, Int32s]:
    asked = np.zeros((len(queries), rows.shape[1]), np.int32)
    _round(queries, 0.0, asked)
    count = min(count, len(members))
    keys, products = np.empty(len(queries) * count, np.int32), np.empty(len(members), np.float32)
    whole, nothing = np.arange(2) * len(members), filled(np.int32(0), width)
    for index in range(len(queries)):
        query = load(asked, index, width)
        for place in range(np.uint64(len(members))):
            products[place] = total(add_pairs(nothing, query, load(rows, members[place], width)))
        for rank, place in enumerate(best(whole, products, count)[1]):
            keys[index * count + rank] = members[place]
    return np.arange(len(queries) + 1) * count, keys


@kernel
def _in_step(
    queries: Int32s, rows: Int32s, groups: Ragged, askers: Ragged, keys: Int32s, values: Int32s
) -> None:
    count = keys.shape[1]
    # Some queries and their leaders, with a column for each query.
    asked, products = (
        np.zeros((queries.shape[1], LINE), np.int32),
        np.zeros((_ROWS, LINE), np.int32),
    )
    own_keys, own_values = np.zeros((count, LINE), np.int32), np.zeros((count, LINE), np.int32)
    for group in range(len(groups.offsets) - 1):
        members = groups.keys[groups.offsets[group] : groups.offsets[group + 1]]
        stop = askers.offsets[group + 1]
        for first in range(askers.offsets[group], stop, LINE):
            some = askers.keys[first : min(first + LINE, stop)]
            # Nothing earns a place in a spare lane.
            for place in range(count):
                store(own_values, place, filled(_HIGHEST, _QUERIES))
            _gather(queries, some, asked)
            _gather(keys, some, own_keys)
            _gather(values, some, own_values)
            _scan(asked, rows, members, products, own_keys, own_values)
            _scatter(own_keys, some, keys)
            _scatter(own_values, some, values)


@step
def _gather(matrix: Int32s, rows: Int32s, columns: Int32s) -> None:
    for lane in range(np.uint64(len(rows))):
        for place in range(np.uint64(len(columns))):
            columns[place, lane] = matrix[np.uint32(rows[lane]), place]


@step
def _scatter(columns: Int32s, rows: Int32s, matrix: Int32s) -> None:
    for lane in range(np.uint64(len(rows))):
        for place in range(np.uint64(len(columns))):
            matrix[np.uint32(rows[lane]), place] = columns[place, lane]


@step
def _scan(
    asked: Int32s, rows: Int32s, members: Int32s, products: Int32s, keys: Int32s, values: Int32s
) -> None:
    for start in range(0, len(members), _ROWS):
        _multiply(asked, rows, members, start, products)
        for place in range(min(_ROWS, len(members) - start)):
            product = load(products, place, _QUERIES)
            if any_above(product, load(values, len(values) - 1, _QUERIES)):
                _insert(product, filled(members[start + place], _QUERIES), keys, values)


@step
def _multiply(asked: Int32s, rows: Int32s, members: Int32s, start: int, products: Int32s) -> None:
    a, b = rows[_member(members, start)], rows[_member(members, start + 1)]
    c, d = rows[_member(members, start + 2)], rows[_member(members, start + 3)]
    e, f = rows[_member(members, start + 4)], rows[_member(members, start + 5)]
    by_a = by_b = by_c = by_d = by_e = by_f = filled(np.int32(0), _QUERIES)
    for pair in range(np.uint64(len(asked))):
        lanes = load(asked, pair, _QUERIES)
        by_a, by_b = add_pairs(by_a, lanes, a[pair]), add_pairs(by_b, lanes, b[pair])
        by_c, by_d = add_pairs(by_c, lanes, c[pair]), add_pairs(by_d, lanes, d[pair])
        by_e, by_f = add_pairs(by_e, lanes, e[pair]), add_pairs(by_f, lanes, f[pair])
    store(products, 0, by_a)
    store(products, 1, by_b)
    store(products, 2, by_c)
    store(products, 3, by_d)
    store(products, 4, by_e)
    store(products, 5, by_f)


@step
def _member(members: Int32s, place: int) -> np.uint32:
    """The last stands in for any beyond it."""
    return np.uint32(members[np.uint64(min(place, len(members) - 1))])


@step
def _insert(product: Lanes, row: Lanes, keys: Int32s, values: Int32s) -> None:
    """In each lane, the leaders below the product move down a place, and it takes the gap."""
    place = len(values) - 1
    value, key = load(values, place, _QUERIES), load(keys, place, _QUERIES)
    while True:
        key = where_above(product, value, row, key)
        value = where_above(product, value, product, value)
        if place == 0 or not any_above(product, load(values, place - 1, _QUERIES)):
            break
        higher, higher_key = load(values, place - 1, _QUERIES), load(keys, place - 1, _QUERIES)
        store(values, place, where_above(product, higher, higher, value))
        store(keys, place, where_above(product, higher, higher_key, key))
        place, value, key = place - 1, higher, higher_key
    store(values, place, value)
    store(keys, place, key)
