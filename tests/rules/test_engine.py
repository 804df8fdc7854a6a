import numpy as np
import polars as pl
import pytest
from logs import items_of, walks
from trips import ITEMS, NOW, all_firings, did, fired, model

import maylike
from maylike import ConfigError
from maylike.rules.schema import read_rules

SPA = {"id": "spa", "confidence": 0.9, "reason": "Relax", "target": {"item": "type = 'spa'"}}


def rules(**changes):
    return {"rule": [SPA | changes]}


def test_a_new_rule_counts_at_once_gives_its_reason_and_is_saved(tmp_path):
    history = [did("book", "dawn", trip=(5, 8))]
    assert items_of(model().recommend(history))[0] != "spa"
    reason = "After your {departure_hour}:00 flight from {Origin}"
    model().with_rules(rules(trigger={"action": "purchase"}, reason=reason)).save(tmp_path / "m")
    first = maylike.load(tmp_path / "m").recommend(history)[0]
    assert (first.item, first.reason) == ("spa", "After your 6:00 flight from Beijing")


def test_a_rule_moves_on_to_its_next_targets_when_the_first_are_ineligible():
    ruled = model().with_rules(rules(target={"item": "kind = 'flight'", "limit": 1}))
    card = ruled.recommend(exclude=["dawn", "noon"])
    assert [each.item for each in card if each.reason == "Relax"] == ["night"]


def test_a_rule_cannot_show_what_is_ineligible():
    ruled = model().with_rules(rules())
    assert "spa" not in items_of(ruled.recommend([did("dislike", "spa")], k=99))
    assert "spa" not in items_of(
        ruled.with_items([{"item": "spa", "available": False}]).recommend(k=99)
    )


@pytest.mark.parametrize(
    ("time", "context", "fires"),
    [
        ("2027-01-08T18:00+08:00", {}, True),
        ("2027-01-08T10:00Z", {}, False),
        ("2027-01-08T10:00Z", {"timezone": "Asia/Shanghai"}, True),
    ],
)
def test_hours_are_local(time, context, fires):
    evening = rules(when={"hours": [17, 20]})
    assert bool(fired(evening, time=time, **context)) == fires
    for request in (
        {"time": time, "context": context},
        {"history": [{"item": "tour", "time": time, **context}]},
    ):
        assert (
            any(each.reason == "Relax" for each in model().with_rules(evening).recommend(**request))
            == fires
        )


@pytest.mark.parametrize(("starts", "ends", "fires"), [(8, 8, True), (9, 20, False), (1, 7, False)])
def test_a_rule_is_active_on_its_dates(starts, ends, fires):
    assert bool(fired(rules(starts=f"2027-01-{starts:02}", ends=f"2027-01-{ends:02}"))) == fires


def test_a_cancelled_or_an_earlier_trips_booking_does_not_stand_in_the_way():
    flight, bed = did("book", "noon", trip=(5, 8)), did("book", "hotel", 1, trip=(5, 8))
    assert "flight-then-hotels" in fired("travel", [bed, flight, did("cancel", "hotel")])
    assert "flight-then-hotels" in fired(
        "travel", [did("book", "hotel", 20, trip=(-9, -7)), flight]
    )
    assert "flight-then-hotels" not in fired("travel", [flight, did("cancel", "noon")])


def test_targets_by_distance_match_brute_force():
    random = np.random.default_rng(0)
    places = pl.DataFrame(
        {
            "item": range(400),
            "lat": random.uniform(50, 50.3, 400),
            "lon": random.uniform(8, 8.4, 400),
        }
    )
    near = rules(trigger={}, target={"within_km": 2.5, "limit": 20})
    ruled = maylike.train(walks("0 1"), places).with_rules(near)
    lat, lon = np.radians(places.drop("item").to_numpy().T)
    for source in range(2, 30):
        km = 6371 * np.hypot(
            lat - lat[source], (lon - lon[source]) * np.cos((lat + lat[source]) / 2)
        )
        queries = ruled.batch(walks(str(source)), None).queries([0])
        found = set(all_firings(ruled.recommender, queries).lists.keys)
        assert {*(km < 2.49).nonzero()[0]} - {source} <= found <= {*(km < 2.51).nonzero()[0]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"confidence": 2}, 'Rule "spa", field "confidence"'),
        (
            {"trigger": {"acton": "book"}},
            'Rule "spa": there is no field "trigger.acton". Did you mean "action"',
        ),
        ({"trigger": {"action": "bok"}}, 'field "trigger.action".*Did you mean "book"'),
        ({"trigger": {"days_to_start": [3, 1]}}, 'field "trigger.days_to_start"'),
        ({"when": {"weekdays": ["funday"]}}, 'field "when.weekdays"'),
        ({"target": {"item": "prise < 3"}}, 'field "target.item".*Did you mean "price"'),
        ({"target": {"item": "item in (select * from read_csv('x'))"}}, 'field "target.item"'),
        ({"target": {"same": "market"}}, 'field "target.same".*has no trigger'),
        ({"trigger": {}, "target": {"same": "tags"}}, "several values"),
        ({"trigger": {}, "reason": "{title.__class__}"}, 'field "reason".*no column'),
    ],
)
def test_a_fault_is_named_by_rule_and_field(changes, message):
    with pytest.raises(ConfigError, match=message):
        model().with_rules(rules(**changes))


def test_numbers_may_be_in_quotes():
    quoted = rules(confidence="0.9", when={"hours": ["6", "11"]})
    plain = rules(when={"hours": [6, 11]})
    assert read_rules(quoted) == read_rules(plain)
    with pytest.raises(ConfigError, match='field "confidence"'):
        read_rules(rules(confidence="nan"))


def test_an_empty_file_does_not_silently_drop_the_rules(tmp_path):
    path = tmp_path / "rules.toml"
    path.write_text("")
    with pytest.raises(ConfigError, match="is empty"):
        read_rules(path)
    path.write_text("rule = []")
    assert read_rules(path) == ()


def test_too_many_rules_or_a_repeated_id_are_refused():
    with pytest.raises(ConfigError, match="the limit is 5,000"):
        model().with_rules({"rule": [SPA] * 5001})
    with pytest.raises(ConfigError, match="same id"):
        model().with_rules({"rule": [SPA] * 2})


def test_optional_rules_are_skipped_where_the_items_lack_their_columns(ring_model):
    ruled = ring_model.with_rules("travel")
    assert len(ruled.recommender.rulebook.skipped) > 30
    assert items_of(ruled.recommend(["i5"], time=NOW)) == items_of(ring_model.recommend(["i5"]))


def test_trying_rules_on_a_log_counts_triggers_and_hits():
    visits = [("dawn", "spa"), ("dawn", "tour"), ("loft", "spa"), ("loft", "tour")]
    log = [{"user": n, **did("view", name)} for n, visit in enumerate(visits) for name in visit]
    ruled = maylike.train(log, ITEMS).with_rules(rules(trigger={"item": "kind = 'flight'"}))
    assert maylike.try_rules(ruled, log).rows() == [("spa", 2 / 8, 2, 0.5, "spa: Relax")]
