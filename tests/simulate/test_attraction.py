"""Cards tempt people for the reasons that would tempt a traveller."""

import polars as pl
import pytest

from maylike.simulate import cities

BEDS = ["hotel", "homestay"]


def chances(world, rows, type_, pattern, *columns):
    cards = rows.select("visit", rank=1, type=pl.lit(type_), item=pl.format(pattern, *columns))
    assert len(cards) > 20
    if type_ == "query":
        cards = cards.with_columns(pl.col("item").str.to_lowercase())
    return world.chances(cards)


def group(world, rows, kind, market="market"):
    return chances(world, rows, "group", "{} " + kind, market).mean()


@pytest.fixture(scope="module")
def idle(world, sessions):
    return world.visits.join(sessions, on="visit", how="anti")


@pytest.fixture(scope="module")
def waiting(idle, actions):
    """Idle visits between a booking that is kept and its first day, with the booking."""
    kept = actions.filter(action="book").join(
        actions.filter(action="cancel"), on=["user", "item"], how="anti"
    )
    bookings = kept.select(
        "user", "item", "kind", "market", "starts", "item_departure_hour", booked="time"
    )
    return idle.join(bookings, on="user").filter(
        pl.col("time") > pl.col("booked"),
        pl.col("time").dt.date() < pl.col("starts") - pl.duration(days=1),
    )


def test_the_errand_of_the_day_tempts_far_more_than_another_persons(world, sessions):
    searches = sessions.filter(action="search")
    others = searches.with_columns(pl.col("query").shuffle(seed=0))
    own = chances(world, searches, "query", "{}", "query")
    assert own.min() > 0.3
    assert own.mean() > 10 * chances(world, others, "query", "{}", "query").mean()


def test_a_booked_flight_turns_attention_to_a_bed(world, waiting):
    flying = waiting.filter(kind="flight")
    assert group(world, flying, "hotel") > 3 * group(world, flying, "flight")


def test_a_booked_bed_ends_the_wish_for_one(world, waiting):
    housed = waiting.filter(pl.col("kind").is_in(BEDS))
    assert group(world, housed, "hotel") < 0.015
    assert not chances(world, housed, "item", "{}", "item").any()


def test_a_cancelled_item_can_tempt_again(world, idle, events):
    cancelled = events.filter(action="cancel").select("user", "item", cancelled="time")
    later = idle.join(cancelled, on="user").filter(pl.col("time") > pl.col("cancelled"))
    assert (chances(world, later, "item", "{}", "item") > 0).mean() > 0.9


def test_a_rival_destination_tempts_more_than_one_never_considered(world, events):
    searches = events.filter(pl.col("kind").is_in(BEDS), action="search").join_asof(
        world.visits.select("user", "time", "visit"), on="time", by="user", check_sortedness=False
    )
    plan = ["user", "starts", "ends"]
    rivals = searches.select(*plan, "kind", rival="market").unique(maintain_order=True)
    torn = (
        searches.join(rivals, on=[*plan, "kind"], maintain_order="left_right")
        .filter(kind="hotel")
        .join(searches, left_on=["visit", "rival"], right_on=["visit", "market"], how="anti")
    )
    strangers = torn.with_columns(pl.col("rival").shuffle(seed=0))
    assert group(world, torn, "hotel", "rival") > 2 * group(world, strangers, "hotel", "rival")


def test_visitors_want_the_local_sights_more_than_residents_do(world, idle):
    away = pl.col("city") != pl.col("home")
    visitors, residents = (
        group(world, idle.filter(who), "attraction", "city") for who in (away, ~away)
    )
    assert visitors > 4 * residents


def test_an_early_flight_calls_for_a_hotel_near_the_airport(world, waiting, items):
    early = waiting.filter(pl.col("item_departure_hour") < 8)
    later = waiting.filter(pl.col("item_departure_hour") >= 8)
    assert group(world, early, "hotel", "home") > 5 * group(world, later, "hotel", "home")

    airports = pl.DataFrame(cities.AIRPORT, ["north", "east"]).with_columns(market=cities.NAME)
    distance = (pl.col("lat") - pl.col("north")) ** 2 + (pl.col("lon") - pl.col("east")) ** 2
    hotels = items.filter(kind="hotel").join(airports, on="market")
    hotels = hotels.select("item", home="market", place=(distance.rank() / pl.len()).over("market"))

    def lift(chosen):
        """Over people who fly later, since districts also differ in price and style."""
        offers = (who.select("visit", "home").join(chosen, on="home") for who in (early, later))
        needed, unneeded = (chances(world, rows, "item", "{}", "item").mean() for rows in offers)
        return needed / unneeded

    near, far = pl.col("place") < 0.25, pl.col("place") > 0.75
    assert lift(hotels.filter(near)) > 1.5 * lift(hotels.filter(far))


def test_a_flight_out_calls_for_a_flight_home(world, waiting):
    flying, housed = waiting.filter(kind="flight"), waiting.filter(kind="hotel")
    assert group(world, flying, "flight", "home") > 0.03
    unflown = housed.join(flying, on="visit", how="anti")
    assert group(world, unflown, "flight", "home") < 0.02


def test_flights_from_another_airport_do_not_tempt(world, sessions, items):
    routes = items.filter(kind="flight").select("market", start="origin").unique()
    offers = sessions.filter(action="search", kind="flight").join(routes, on="market")
    elsewhere = offers.filter(pl.col("start") != pl.col("home"))
    assert chances(world, elsewhere, "query", "{} to {} flights", "start", "market").mean() < 0.005


def test_people_are_tempted_by_the_items_that_they_go_on_to_open(world, events):
    clicks = events.filter(action="click").join_asof(
        world.visits.select("user", "time", "visit"), on="time", by="user", check_sortedness=False
    )
    opened = chances(world, clicks, "item", "{}", "item")
    listed = chances(world, clicks.explode("shown"), "item", "{}", "shown")
    assert opened.mean() > 1.25 * listed.mean()
    assert listed.max() < 1


def test_withdrawn_items_tempt_nobody(world, items):
    withdrawn = items.filter(~pl.col("available")).select("item")
    first, last = (
        chances(
            world, world.visits.filter(day=day).join(withdrawn, how="cross"), "item", "{}", "item"
        )
        for day in (0, 119)
    )
    assert (first > 0).mean() > 0.99  # the rest are booked already
    assert not last.any()
