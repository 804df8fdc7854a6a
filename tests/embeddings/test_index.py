import numpy as np
import pytest

from maylike.data.filters import Selection
from maylike.embeddings import index
from maylike.embeddings.index import Index, unit_rows

COUNT = 8000


@pytest.fixture(scope="module")
def units():
    random = np.random.default_rng(0)
    centres = random.normal(size=(100, 32)).repeat(COUNT // 100, axis=0)
    return unit_rows((centres + random.normal(0, 0.9, centres.shape)).astype(np.float32))


def recall(searched, mask):
    queries = searched.units[5::40]
    found = searched.nearest(queries, 10, Selection(mask), threads=2).keys.reshape(-1, 10)
    truth = np.argsort(-np.where(mask, queries @ searched.units.T, -9), axis=1)[:, :10]
    assert mask[found].all()
    return np.mean([np.isin(row, wanted) for row, wanted in zip(found, truth, strict=True)])


@pytest.mark.parametrize("share", [1, 0.7, 0.3, 0.01])
def test_a_small_index_is_exact_and_a_large_one_nearly(units, share, monkeypatch):
    mask = np.random.default_rng(1).random(COUNT) < share
    assert recall(Index.of(units, threads=2), mask) == 1
    monkeypatch.setattr(index, "EXACT_LIMIT", 1000)
    approximate = Index.of(units, threads=2)
    assert 0 < approximate.probes < len(approximate.centres) / 2
    assert recall(approximate, mask) >= 0.95


def test_a_filter_that_leaves_only_far_items_still_finds_the_nearest(units, monkeypatch):
    monkeypatch.setattr(index, "EXACT_LIMIT", 1000)
    assert recall(Index.of(units, threads=2), np.arange(COUNT) < 1600) >= 0.95


def test_rows_added_to_a_large_index_are_found_at_once(units, monkeypatch):
    monkeypatch.setattr(index, "EXACT_LIMIT", 1000)
    grown = Index.of(units[:-50], threads=2).moved(units, np.arange(COUNT - 50, COUNT), threads=2)
    found = grown.nearest(units[-50:], 1, Selection(np.ones(COUNT, np.bool_)), threads=1)
    assert found.keys.tolist() == list(range(COUNT - 50, COUNT))


@pytest.mark.parametrize(("asked", "count"), [(1, 7), (21, 1), (21, 40), (5, 200), (20, 999)])
@pytest.mark.parametrize("length", [16, 48])
def test_any_number_of_queries_finds_what_sorting_does(asked, count, length):
    """Neither side is of length 1, and some rows are copies, whose ties keep their order."""
    random = np.random.default_rng(2)
    rows = random.normal(0, 30, (311, length)).astype(np.float32)
    rows[200:] = rows[:111]
    queries = random.normal(size=(asked, length)) * 0.1 ** np.arange(asked)[:, None].clip(0, 5)
    mask = random.random(len(rows)) < 0.8
    found = Index.exact(rows).nearest(queries.astype(np.float32), count, Selection(mask), threads=1)
    products = np.where(mask, (queries[:, None] * rows).sum(axis=2), -np.inf)
    wanted = np.argsort(-products, axis=1, kind="stable")[:, : min(count, mask.sum())]
    np.testing.assert_array_equal(found.keys, wanted.ravel())
    np.testing.assert_allclose(found.values[:, 0], products[found.owners, found.keys], rtol=0.01)
