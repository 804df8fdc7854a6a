import numpy as np
import polars as pl
import pytest

from maylike import InputError
from maylike.data.catalogue import Catalogue
from maylike.data.demands import Demands
from maylike.data.places import Places


def catalogue(**columns):
    return Catalogue.empty().extended(Demands.empty(), pl.DataFrame(columns))


def traits(of, item):
    held = of.traits.held.take(np.array([of.ids.index(item)])).keys
    return {(of.traits.columns[of.traits.column_of[t]], of.traits.values[int(t)]) for t in held}


def test_traits_leave_out_values_that_tell_no_items_apart():
    listed = catalogue(
        item=["a", "b", "c"], kind=["hotel"] * 3, tags=[["sea", "own"], ["sea"], ["hill"]]
    )
    assert traits(listed, "a") == {("tags", "sea")}
    assert traits(listed, "c") == set()


def test_many_numbers_are_cut_into_bands():
    listed = catalogue(item=[f"i{n}" for n in range(81)], price=np.arange(81.0))
    assert traits(listed, "i12") == traits(listed, "i19") == {("price", "10 to 20")}


def test_a_later_snapshot_keeps_indexes_and_overwrites_only_what_it_is_given():
    first = catalogue(item=["a", "b", "c"], area=["x", "x", "y"], price=[1.0, 2.0, 3.0])
    later = first.extended(first.demands, pl.DataFrame({"item": ["d", "a"], "area": ["x", "y"]}))
    assert later.table.rows() == [("a", "y", 1), ("b", "x", 2), ("c", "y", 3), ("d", "x", None)]
    assert later.traits.values.to_list() == ["x", "y"]
    assert first.table["area"].to_list() == ["x", "x", "y"]


def test_text_cannot_replace_a_column_of_numbers():
    first = catalogue(item=["a"], rooms=[2.0])
    with pytest.raises(InputError, match='numbers in the items\' column "rooms"'):
        first.extended(first.demands, pl.DataFrame({"item": ["b"], "rooms": ["two"]}))


def test_distances_match_known_ones():
    # Paris, London, and nowhere.
    places = Places.at(np.array([48.8566, 51.5074, np.nan]), np.array([2.3522, -0.1278, np.nan]))
    distances = places.km(np.array([0, 0, -1]), np.array([1, 2, 0]))
    np.testing.assert_allclose(distances, [343.5, np.nan, np.nan], atol=0.2)
    assert places.within(places.points, 340).keys.tolist() == [0, 1]
    assert places.within(places.points, 345).lengths.tolist() == [2, 2, 0]
