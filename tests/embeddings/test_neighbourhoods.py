import numpy as np
import pytest
from logs import Studied, towns

from maylike.data.filters import Selection
from maylike.embeddings import content
from maylike.embeddings import neighbourhoods as bulk
from maylike.embeddings.index import Index, unit_rows
from maylike.kernels.ragged import Ragged

COUNT = 4000
ITEMS = np.arange(COUNT, dtype=np.int32)
EVERYTHING = np.ones(COUNT, np.bool_)


def clusters(count, noise):
    random = np.random.default_rng(0)
    centres = random.normal(size=(count, 32))[random.integers(count, size=COUNT)]
    return unit_rows((centres + random.normal(0, noise, centres.shape)).astype(np.float32))


def by_cells(monkeypatch):
    monkeypatch.setattr(bulk, "FEW_QUERIES", 100)
    monkeypatch.setattr(bulk, "FEW_COMPARISONS", 0)


def searched(index, mask=EVERYTHING, count=20):
    batches, lists = zip(*bulk.neighbourhoods(index, ITEMS, count, Selection(mask), 2), strict=True)
    np.testing.assert_array_equal(np.concatenate(batches), ITEMS)
    return Ragged.stack(lists)


def products_taken(monkeypatch):
    sizes, search = [], Index.nearest_in

    def counted(index, queries, count, groups, askers):
        if len(index.units) == COUNT:
            sizes.append(groups.lengths @ askers.lengths)
        return search(index, queries, count, groups, askers)

    monkeypatch.setattr(Index, "nearest_in", counted)
    return sizes


@pytest.mark.parametrize("exact_limit", [None, 1000])
@pytest.mark.parametrize("share", [1, 0.6])
def test_cells_find_nearly_what_brute_force_does(exact_limit, share, monkeypatch):
    units, mask = clusters(60, 0.8), np.random.default_rng(1).random(COUNT) < share
    exact = searched(Index.exact(units), mask)
    by_cells(monkeypatch)
    index = Index.of(units, 1, exact_limit)
    sizes = products_taken(monkeypatch)
    found = searched(index, mask)
    assert 0 < sum(sizes) < COUNT * mask.sum() / 2
    assert found.holds(exact).mean() > 0.97
    assert mask[found.keys].all()
    assert len(found.distinct().keys) == len(found.keys)
    values = found.values.reshape(COUNT, 20)
    assert (np.diff(values, axis=1) <= 0).all()
    products = np.einsum("ij,ij->i", units[found.owners], units[found.keys])
    np.testing.assert_allclose(values.ravel(), products, atol=1e-5)


@pytest.mark.parametrize(("distinct", "noise"), [(1, 0), (3, 0), (COUNT, 1)])
def test_neither_copies_nor_noise_make_every_pair_be_compared(distinct, noise, monkeypatch):
    by_cells(monkeypatch)
    monkeypatch.setattr(bulk, "MOST_ROWS", 300)
    sizes = products_taken(monkeypatch)
    found = searched(Index.exact(clusters(distinct, noise)))
    assert sum(sizes) < COUNT * 900
    assert (found.lengths == 20).all()
    assert noise or (found.values > 0.999).all()


def test_rows_of_zeros_are_no_error(monkeypatch):
    by_cells(monkeypatch)
    assert not searched(Index.exact(np.zeros((COUNT, 16), np.float32))).values.any()


def test_lookalikes_in_batches_are_as_alike_as_those_found_at_once(monkeypatch):
    catalogue = Studied(*towns(300)).catalogue
    among = Selection(catalogue.is_item)
    at_once = content.lookalikes(catalogue, among.members, among, 6, threads=1)
    by_cells(monkeypatch)
    in_batches = content.lookalikes(catalogue, among.members, among, 6, threads=2)
    assert len(at_once.keys) == 6 * 240
    np.testing.assert_allclose(in_batches.values, at_once.values, atol=1e-6)
