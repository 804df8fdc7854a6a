from datetime import timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import InputError
from maylike.simulate import generation, travel


@pytest.mark.parametrize("count", [1, 37, 5000])
def test_log_has_exactly_the_rows_asked_for_in_time_order(count, events):
    log = travel(count).events
    assert len(log) == count
    assert log["time"].is_sorted()
    assert log.schema == events.schema


def test_columns_have_their_documented_types(events):
    texts = "user item action session query kind market origin city home device timezone"
    assert dict(events.schema) == dict.fromkeys(texts.split(), pl.String) | {
        "time": pl.Datetime("us", "UTC"),
        "dwell": pl.Float64,
        "shown": pl.List(pl.String),
        "starts": pl.Date,
        "ends": pl.Date,
        "price": pl.Float64,
    }


def test_seed_decides_the_tables():
    first, again, other = (travel(3000, seed) for seed in (5, 5, 6))
    assert_frame_equal(first.events, again.events, check_exact=True)
    assert_frame_equal(first.items, again.items, check_exact=True)
    assert not first.events.equals(other.events)


def test_traffic_is_steady_from_the_first_day_to_the_last(events):
    age = events["time"] - events["time"].min()
    assert timedelta(days=119) < age.max() < timedelta(days=120)
    per_month = (age.dt.total_days() // 30).value_counts()["count"]
    assert per_month.max() < 1.25 * per_month.min()


def test_crowds_keep_their_own_people_and_pages(monkeypatch):
    monkeypatch.setattr(generation, "_LARGEST_CROWD", 200)
    log = travel(4000).events
    assert log.select("user", "home", "device").n_unique() == log["user"].n_unique()
    assert log.filter(action="click").select(pl.col("item").is_in("shown").all()).item()


def test_catalogue_grows_with_the_log_unless_its_size_is_given(items):
    assert len(travel(100).items) == 100 < len(items) < 2000
    assert len(travel(100, items=777).items) == 777


@pytest.mark.parametrize(
    "arguments",
    [{"events": 0}, {"events": 1e5}, {"events": True}, {"seed": -1}, {"seed": "1"}, {"items": 99}],
)
def test_bad_arguments_are_named(arguments):
    with pytest.raises(InputError, match=f"{next(iter(arguments))} must be a whole number"):
        travel(**arguments)
