from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from maylike.simulate import cities
from maylike.simulate.catalogue import Catalogue
from maylike.simulate.clock import DAYS, START


def test_ids_and_titles_stay_distinct_in_a_large_catalogue():
    table = Catalogue.draw(np.random.default_rng(0), 30_000).table
    assert table["item"].n_unique() == table["title"].n_unique() == 30_000


def test_only_flights_have_flight_columns(items):
    is_flight = items["kind"] == "flight"
    assert (items["origin"].is_not_null() == is_flight).all()
    assert (items["departure_hour"].is_not_null() == is_flight).all()
    assert (items["origin"] != items["market"]).all()


def test_flights_sit_at_their_airport_and_places_in_their_city(items):
    beijing_flights = items.filter(origin="Beijing")
    assert beijing_flights.select("lat", "lon").unique().rows() == [(40.08, 116.585)]
    sanya = items.filter(pl.col("kind") != "flight", market="Sanya")
    assert np.abs(sanya.select("lat", "lon").to_numpy() - [18.253, 109.512]).max() < 0.15


def test_offsets_agree_with_the_time_zone_database():
    for zone, hours in zip(cities.TIMEZONE, cities.UTC_OFFSET.tolist(), strict=True):
        for moment in (START, START + timedelta(days=DAYS)):
            assert moment.astimezone(ZoneInfo(zone)).utcoffset() == timedelta(hours=hours)


def test_lists_hold_distinct_items_that_match_the_search(events, items):
    searches = events.filter(action="search")
    lists = searches["shown"].list
    assert lists.len().min() > 0
    assert (lists.n_unique() == lists.len()).all()
    listed = searches.select("kind", "market", "origin", item="shown").explode("item")
    strays = listed.join(items, on=listed.columns, how="anti", nulls_equal=True)
    assert strays.is_empty()


def test_popularity_has_a_long_tail(actions):
    counts = actions["item"].value_counts(sort=True)["count"]
    assert counts.head(len(counts) // 10).sum() > 0.35 * counts.sum()


def test_items_come_and_go(events, items):
    day = (pl.col("time") - START).dt.total_days()
    listings = events.filter(action="search").select(day=day, item="shown").explode("item")
    spans = listings.group_by("item").agg(pl.len(), first=pl.min("day"), last=pl.max("day"))
    assert len(spans.filter(pl.col("len") > 50, pl.col("first") > 40)) > 10
    withdrawn = spans.join(items.filter(~pl.col("available")), on="item")
    assert withdrawn["last"].max() < DAYS - 3
