"""The list kernels, against plain Python."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import dicts, ragged

from maylike.kernels.columns import side_by_side
from maylike.kernels.pool import pooled
from maylike.kernels.ragged import Ragged, ranges, rows_of
from maylike.kernels.spread import spread


def tables(size, values=st.integers(1, 9)):  # noqa: B008
    return st.lists(st.dictionaries(st.integers(0, 30), values), min_size=size, max_size=size)


@given(tables(4, st.sampled_from([-2.5, -1, 0, 1, 3, np.inf, np.nan])), st.integers(0, 12))
def test_top_sorts_by_value_keeps_ties_in_order_and_drops_nan(lists, count):
    numbers = [[pair for pair in each.items() if not np.isnan(pair[1])] for each in lists]
    expected = [sorted(pairs, key=lambda pair: -pair[1])[:count] for pairs in numbers]
    assert [list(each.items()) for each in dicts(ragged(lists).top(count))] == expected


@pytest.mark.parametrize("count", [1, 7, 160, 5000])
def test_the_best_of_long_lists_are_those_of_a_stable_sort(count):
    random, rising = np.random.default_rng(0), np.arange(2000)
    lists = [random.normal(size=3000), random.integers(0, 5, 900), rising, -rising, 0 * rising]
    scores = np.concatenate(lists, dtype=np.float32)
    whole = Ragged.of(np.array([*map(len, lists)]), np.arange(len(scores)), scores)
    expected = [
        start + np.argsort(-scores[start:stop], kind="stable")[:count]
        for start, stop in pairwise(whole.offsets)
    ]
    np.testing.assert_array_equal(whole.top(count).keys, np.concatenate(expected))


def test_blocks_go_side_by_side_only_if_they_have_the_same_rows():
    grid = np.arange(600).reshape(150, 4)
    blocks = grid[:, ::2], grid[:, 1] > 99, grid[:, :0], grid / 4
    np.testing.assert_array_equal(side_by_side(*blocks), np.column_stack(blocks))
    with pytest.raises(ValueError, match="151 rows"):
        side_by_side(grid, np.zeros(151))


@given(tables(3), tables(3))
def test_find_looks_only_in_the_same_list(lists, wanted):
    held = ragged(lists)
    found = rows_of(held.values, held.find(ragged(wanted)))[:, 0]
    expected = [lists[i].get(key, np.nan) for i, keys in enumerate(wanted) for key in keys]
    np.testing.assert_array_equal(found, expected)


@given(tables(5))
def test_transposing_swaps_lists_and_keys(lists):
    expected = [{i: each[key] for i, each in enumerate(lists) if key in each} for key in range(31)]
    assert dicts(ragged(lists).transposed(31)) == expected


@given(tables(3))
def test_normalised_values_are_shares(lists):
    for each, shares in zip(lists, dicts(ragged(lists).normalised()), strict=True):
        assert shares == pytest.approx({key: each[key] / sum(each.values()) for key in each})


def test_ranges_lists_each_number():
    offsets, numbers = ranges(np.array([5, 2, 9]), np.array([7, 2, 10]))
    assert (offsets.tolist(), numbers.tolist()) == ([0, 2, 2, 3], [5, 6, 9])


@given(tables(3), tables(20))
def test_spread_is_a_sparse_product_and_newer_keys_lead_nowhere(seeds, links):
    expected = [Counter() for _ in seeds]
    for sums, each in zip(expected, seeds, strict=True):
        for seed, weight in each.items():
            sums.update({key: weight * value for key, value in (links[seed:] or [{}])[0].items()})
    assert dicts(spread(ragged(seeds), ragged(links)).lists) == expected


def test_spread_credits_the_seed_that_gave_most():
    seeds = ragged([{0: 1, 1: 2}])
    reached = spread(seeds, ragged([{7: 5, 8: 1}, {7: 1, 8: 1}]))
    assert dict(zip(reached.lists.keys, seeds.keys[reached.seed], strict=True)) == {7: 0, 8: 1}


@given(tables(3), tables(3))
def test_pool_sums_chances_and_traces_each_to_its_part(first, second):
    parts = [ragged(first), ragged(second)]
    pool = pooled(parts, np.array([[1.01, 1], [0.5, 2]], np.float32))
    origins = pool.cut(pool.lists.offsets, np.arange(len(pool.sources))).origins
    assert [set(each) for each in dicts(pool.lists)] == [
        {*one, *other} for one, other in zip(first, second, strict=True)
    ]
    for entry, (owner, key) in enumerate(zip(pool.lists.owners, pool.lists.keys, strict=True)):
        chances = 1.01 * first[owner].get(key, 0), 0.5 * second[owner].get(key, 0) ** 2
        assert pool.lists.values[entry, 0] == pytest.approx(sum(chances), rel=1e-5)
        assert pool.sources[entry] == np.argmax(chances)
        for part, origin, chance in zip(parts, origins[:, entry], chances, strict=True):
            assert (
                (part.owners[origin], part.keys[origin]) == (owner, key) if chance else origin < 0
            )
