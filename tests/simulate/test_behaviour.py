"""The log reads like one that travellers made."""

from datetime import timedelta

import polars as pl

from maylike.simulate.clock import START


def test_most_people_leave_a_handful_of_events_and_a_few_leave_many(events):
    counts = events["user"].value_counts()["count"]
    assert 3 <= counts.median() <= 8
    assert counts.max() > 80


def test_a_click_carries_the_list_of_the_search_before_it(events):
    latest = pl.when(pl.col("action") == "search").then("shown").forward_fill().over("session")
    clicks = events.with_columns(latest=latest).filter(action="click")
    assert clicks["shown"].equals(clicks["latest"])
    assert clicks.select(pl.col("item").is_in("shown").all()).item()


def test_the_top_of_a_list_gets_most_clicks(events):
    listed = (
        events.filter(pl.col("shown").list.len() == 10, action="click")
        .select("item", "shown", position=pl.int_ranges(pl.col("shown").list.len()))
        .explode("shown", "position")
    )
    counts = listed.filter(pl.col("item") == pl.col("shown"))["position"].value_counts()
    counts = counts.sort("position")["count"]
    assert counts[0] > counts[1] > counts[4] > counts[9] > 0


def test_a_session_is_one_person_who_reads_each_page_before_the_next(events):
    gap = pl.col("time").diff().shift(-1).over("session").dt.total_milliseconds() / 1000
    timed = events.with_columns(gap=gap)
    assert (timed["gap"] > timed["dwell"]).all()
    assert timed["gap"].max() < 30 * 60
    assert events.select("session", "user").n_unique() == events["session"].n_unique()


def test_people_stay_longer_on_what_they_go_on_to_book(events):
    booked = (pl.col("action") == "book").any().over("user", "item")
    clicks = events.with_columns(booked=booked).filter(action="click")
    dwell = dict(clicks.group_by("booked").agg(pl.median("dwell")).rows())
    assert dwell[True] > 1.2 * dwell[False]
    assert 0.005 < (clicks["dwell"] < 3).mean() < 0.05


def test_each_action_follows_the_one_that_it_needs(actions):
    # Earlier people may have started before the log did.
    newcomers = actions.filter(pl.min("time").over("user") > START + timedelta(days=75))
    needs = {"view": "click", "favorite": "click", "dislike": "click", "chat": "click"}
    for later, earlier in (needs | {"book": "click", "cancel": "book", "review": "book"}).items():
        prepared = (pl.col("action") == earlier).cum_sum().over("user", "item") > 0
        rows = newcomers.with_columns(prepared=prepared).filter(action=later)
        assert len(rows) > 0
        assert rows["prepared"].all(), later


def test_bookings_have_a_price_and_dates_to_come(actions):
    bookings = actions.filter(action="book")
    assert (bookings["price"] / bookings["item_price"]).is_between(0.9, 1.3).all(ignore_nulls=False)
    assert (bookings["time"].dt.date() <= bookings["starts"]).all(ignore_nulls=False)
    assert (bookings["starts"] <= bookings["ends"]).all(ignore_nulls=False)


def test_a_booked_flight_leads_to_a_stay_and_then_to_searches_on_the_spot(events):
    flights = events.filter(action="book", kind="flight").select("user", "market", booked="time")
    later = flights.join(events.filter(action="search"), on=["user", "market"]).filter(
        pl.col("time") > pl.col("booked")
    )
    stays = later.filter(pl.col("kind").is_in(["hotel", "homestay"]))
    on_the_spot = later.filter(pl.col("city") == pl.col("market"), kind="attraction")
    assert stays["user"].n_unique() > 0.6 * flights["user"].n_unique()
    assert on_the_spot["user"].n_unique() > 0.3 * flights["user"].n_unique()


def test_some_people_waver_between_destinations(events):
    searches = events.filter(pl.col("kind") != "attraction", action="search")
    markets = searches.group_by("user", "starts", "ends").agg(pl.n_unique("market"))["market"]
    assert 0.03 < (markets > 1).mean() < 0.3


def test_residents_and_visitors_want_different_attractions(actions):
    clicks = actions.filter(action="click", item_kind="attraction")
    sightseeing = pl.col("item_type").is_in(["tower", "temple", "walking tour"]).mean()
    resident = pl.col("home") == pl.col("item_market")
    share = dict(clicks.group_by(resident).agg(sightseeing).rows())
    assert share[False] > 1.5 * share[True]


def test_people_keep_to_their_budget_from_one_kind_to_another(actions):
    price = pl.col("item_price").log()
    stay = pl.col("item_kind").is_in(["hotel", "homestay"])
    dearness = (
        actions.filter(action="click")
        .with_columns(dearness=price - price.mean().over("item_kind", "item_market", "item_origin"))
        .group_by("user")
        .agg(
            stays=pl.col("dearness").filter(stay).mean(),
            rest=pl.col("dearness").filter(~stay).mean(),
        )
        .drop_nulls()
    )
    # A few clicks each measure a budget only roughly: three standard errors is the bar.
    assert dearness.select(pl.corr("stays", "rest")).item() > 3 / len(dearness) ** 0.5


def test_traffic_follows_the_local_clock_and_week(events):
    for zone in ("Asia/Shanghai", "Asia/Tokyo", "Asia/Dubai"):
        hour = events.filter(timezone=zone)["time"].dt.convert_time_zone(zone).dt.hour()
        assert hour.is_between(19, 22).mean() > 0.2
        assert not hour.is_between(2, 5).any()
    weekday = events["time"].dt.convert_time_zone("Asia/Shanghai").dt.weekday()
    assert (weekday == 6).sum() > 1.1 * (weekday == 3).sum()
