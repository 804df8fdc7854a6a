"""Visits agree with the log, and reactions with the stated chances."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import InputError
from maylike.simulate import World, generation


@pytest.fixture(scope="module")
def popular(world, events):
    """The five commonest searches, shown at every visit."""
    counts = events["query"].drop_nulls().str.to_lowercase().value_counts()
    top = counts.sort("count", "query", descending=True).head(5)
    card = top.select(rank=pl.int_range(1, 6), type=pl.lit("query"), item="query")
    return world.visits.select("visit").join(card, how="cross", maintain_order="left_right")


def test_the_marketplace_is_the_one_that_travel_gives(world, events, items):
    assert_frame_equal(world.marketplace.events, events, check_exact=True)
    assert_frame_equal(world.marketplace.items, items, check_exact=True)


def test_visits_are_numbered_in_time_order_and_show_nothing_hidden(world, events):
    visits = world.visits
    assert visits.columns == ["visit", "user", "time", "day", "city", "home", "device", "timezone"]
    assert visits["visit"].to_list() == list(range(len(visits)))
    assert visits["time"].dtype == events["time"].dtype
    assert visits["time"].is_sorted()
    assert visits["day"].unique(maintain_order=True).to_list() == list(range(120))


def test_each_session_follows_a_visit_and_other_visits_are_idle(world, sessions, events):
    assert sessions["visit"].n_unique() == len(sessions) == events["session"].n_unique()
    for column in ("city", "home", "device", "timezone"):
        assert (sessions[column] == sessions[f"{column}_right"]).all(ignore_nulls=False)
    assert 0.2 < 1 - len(sessions) / len(world.visits) < 0.6


def test_the_commonest_searches_are_clicked_on_a_few_percent_of_visits(world, popular):
    clicked, _ = world.react(popular, np.random.default_rng(0))
    assert 0.02 < popular.filter(clicked)["visit"].n_unique() / len(world.visits) < 0.07


def test_clicks_come_at_the_stated_chances(world, popular):
    chances = world.chances(popular)
    clicked, _ = world.react(popular, np.random.default_rng(0))
    for rows in (chances < 0.02, chances >= 0.02):
        expected = chances[rows].sum()
        assert abs(clicked[rows].sum() - expected) < 4 * expected**0.5


def test_a_visit_bounces_without_a_click_or_a_search(world, popular, sessions):
    cards = popular.filter(pl.col("visit") % 2 == 0)
    clicked, outcomes = world.react(cards, np.random.default_rng(0))
    stayed = {*cards.filter(clicked)["visit"], *sessions.filter("searched")["visit"]}
    assert outcomes.rows() == [
        (each, each not in stayed) for each in cards["visit"].unique().sort()
    ]


def test_a_chance_is_attention_times_attraction_whatever_else_is_shown(world, popular):
    chances = world.chances(popular)
    on_top = world.chances(popular.with_columns(rank=1))
    np.testing.assert_allclose(chances, on_top * popular["rank"].to_numpy() ** -0.55)
    some = np.random.default_rng(0).integers(len(popular), size=2000)
    np.testing.assert_array_equal(world.chances(popular[some]), chances[some])


def test_unknown_demands_and_empty_cards_get_no_clicks(world):
    names = {
        "type": ["item", "query", "group", "query", "banner", "item", "group"],
        "item": ["hotel-0", "moon hotels", "Sanya", "hotel-1", "hotel-1", None, "Sanya hotel"],
    }
    cards = pl.DataFrame(names).with_columns(visit=0, rank=1)
    assert (world.chances(cards) > 0).tolist() == [False] * 6 + [True]
    clicked, outcomes = world.react(cards.clear(), np.random.default_rng(0))
    assert len(clicked) == len(outcomes) == 0


@pytest.mark.parametrize(
    ("column", "value"), [("visit", -1), ("visit", 10**9), ("rank", 0), ("rank", 1.5)]
)
def test_bad_cards_are_named(world, popular, column, value):
    with pytest.raises(InputError, match=f'"{column}"'):
        world.chances(popular.head().with_columns(pl.lit(value).alias(column)))
    with pytest.raises(InputError, match=f"Add {column}"):
        world.chances(popular.drop(column))


def test_seed_decides_the_world(popular):
    first, again = (World.draw(3000, seed=5) for _ in range(2))
    assert_frame_equal(first.visits, again.visits, check_exact=True)
    cards = popular.filter(pl.col("visit") < len(first.visits))
    np.testing.assert_array_equal(first.chances(cards), again.chances(cards))


def test_crowds_keep_their_own_wishes(monkeypatch):
    monkeypatch.setattr(generation, "_LARGEST_CROWD", 200)
    world = World.draw(6000)
    searches = world.marketplace.events.filter(action="search").join_asof(
        world.visits, on="time", by="user", check_sortedness=False
    )
    cards = searches.select(
        "visit", rank=1, type=pl.lit("query"), item=pl.col("query").str.to_lowercase()
    )
    assert world.chances(cards).min() > 0.15
