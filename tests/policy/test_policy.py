from collections import Counter
from datetime import timedelta

import polars as pl
import pytest
from logs import items_of
from trips import AIRPORT, NOW, did, model

import maylike

BEDS = {"hotel", "resort", "hostel", "loft", "other-loft"}


def everything(history=(), of=None, **request):
    return set(items_of((of or model()).recommend(history, k=99, **{"time": NOW} | request)))


def test_a_filter_an_allowed_set_exclusions_and_a_distance():
    assert everything(where="price < 250") == {"dawn", "hostel"}
    assert everything(allowed=["spa", "tour", "nowhere"], exclude="tour") == {"spa"}
    assert everything(near=AIRPORT, within_km=5, where="kind = 'hotel'") == {"airport-inn"}
    assert everything(context={"lat": 18.4, "lon": 109.5}, within_km=1) == {"other-loft", "tour"}


def test_groups_come_alone_or_mixed_and_follow_their_members():
    card = model().recommend(["hotel"], k=99, types=["group", "item"], where="type = 'loft'")
    assert {(each.type, each.title) for each in card} == {
        ("group", "Sanya homestays"),
        ("item", "loft"),
        ("item", "other-loft"),
    }
    assert len(everything(types="group")) == 6
    assert everything(types="group", near=(18.4, 109.6), within_km=1) == {"Sanya attraction"}
    assert "Sanya homestay" not in everything(types="group", exclude=["loft", "other-loft"])
    assert "Sanya homestay" in everything(types="group", exclude=["loft"])


def test_availability_by_date_ranges():
    dated = model().with_items(
        [{"item": "spa", "available_dates": "/2027-01-09|2027-02-01/2027-02-10"}]
    )
    trips = {None: True, ("2027-02-02", "2027-02-10"): True, ("2027-01-09", "2027-02-02"): False}
    for trip, is_open in trips.items():
        context = dict(zip(("check_in", "check_out"), trip or (), strict=False))
        assert ("spa" in everything(of=dated, context=context)) == is_open
    assert "spa" not in everything(of=dated, time="2027-01-10")
    with pytest.raises(maylike.InputError, match="Write ranges as"):
        model().with_items([{"item": "spa", "available_dates": "2027-02-31/"}])


def test_a_booking_bars_its_rivals_for_that_trip_until_it_is_cancelled_or_over():
    booking = [did("book", "hotel", trip=(5, 8))]
    assert everything() - everything(booking) == BEDS
    assert "Sanya homestay" not in everything(booking, types="group")
    assert everything([*booking, did("cancel", "hotel")]) >= BEDS
    assert everything(booking, time=NOW + timedelta(9)) >= BEDS
    assert everything(booking, context={"starts": "2027-03-01", "ends": "2027-03-03"}) >= BEDS
    assert not everything(booking, context={"starts": "2027-01-14", "ends": "2027-01-20"}) & BEDS


def test_pins_take_their_slots_if_eligible_and_boosts_lift():
    card = model().recommend(
        [did("dislike", "spa")], k=4, pins={"theatre": 2, "spa": 1, "nowhere": 3}
    )
    assert (len(card), card[1].item, card[1].reason) == (4, "theatre", "Featured")
    assert "spa" not in items_of(card)
    assert items_of(model().recommend(k=1, boosts={"type = 'resort'": 1e9})) == ["resort"]


def test_a_group_can_be_pinned(travel_model):
    groups = items_of(travel_model.recommend(k=30, types="group"))
    assert (
        items_of(travel_model.recommend(k=3, types="group", pins={groups[-1]: 2}))[1] == groups[-1]
    )


def test_caps_hold_and_the_card_is_refilled_from_beyond_the_pool(travel_model, small_market):
    markets, history = (
        dict(small_market.items.select("item", "market").rows()),
        small_market.items["item"][:1],
    )
    card = travel_model.recommend(history, k=25, caps={"market": 1})
    assert len({markets[each.item] for each in card}) == 25
    card = travel_model.recommend(
        history, k=6, caps={"market": 2}, pins={history[0]: 6}, explore=0.5, seed=2
    )
    assert max(Counter(markets[each.item] for each in card).values()) == 2


def test_a_narrow_distance_finds_every_item_however_unpopular(travel_model, small_market):
    rare = small_market.items.filter("available", kind="hotel").row(-1, named=True)
    card = travel_model.recommend([], k=5, near=(rare["lat"], rare["lon"]), within_km=0.01)
    assert items_of(card) == [rare["item"]]


def test_pages_never_repeat(travel_model, small_market):
    history = small_market.events[:1].to_dicts()
    pages = [
        travel_model.recommend(history, k=70, page=page, caps={"kind": 30}) for page in (1, 2, 3)
    ]
    assert len({each.item for page in pages for each in page}) == 210


def test_a_batch_under_rules_and_a_policy_gives_what_single_requests_give(
    travel_model, small_market
):
    ruled, histories = (
        travel_model.with_rules("travel"),
        small_market.events.partition_by("user", maintain_order=True)[:150],
    )
    policy = {"types": ["item", "query", "group"], "caps": {"kind": 3}, "boosts": {"rating > 4": 2}}
    singles = [
        each[:3] for events in histories for each in ruled.recommend(events.to_dicts(), 6, **policy)
    ]
    assert (
        ruled.recommend_batch(pl.concat(histories), k=6, **policy)
        .select("item", "score", "reason")
        .rows()
        == singles
    )


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"wher": "x"}, 'Did you mean "where"'),
        ({"types": "items"}, "types"),
        ({"types": "query"}, "no query to recommend"),
        ({"caps": {"tags": 1}}, "single values"),
        ({"within_km": 3}, "needs near"),
        ({"explore": 2}, "explore"),
        ({"candidates": ["spa"], "where": "price < 250"}, "never filtered"),
    ],
)
def test_a_bad_option_is_named(request_, message):
    with pytest.raises(maylike.MaylikeError, match=message):
        model().recommend(**request_)
