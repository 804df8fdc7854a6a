"""What the console's endpoints promise, apart from any page."""

import numpy as np
import pytest
from browsers import CHINESE
from servers import eventually

from maylike.live.browsing import Browser, Listing, Neighbour, Neighbourhood, as_spreadsheet
from maylike.live.playground import PlayAsk, play
from maylike.live.recent import MOST_USERS, recent_users
from maylike.reading.records import LiveEvent, Record
from maylike.service import metrics
from maylike.service.traffic import traffic_of
from maylike.store import open_store

ASKED = {"history": ["hotel-1", "flight-2"], "context": {"city": "Beijing"}}
GIVEN = ["hotel-3", "unknown", "hotel-1", "hotel-2"]


def test_the_playground_gives_the_services_own_answers(service):
    played = service.post("playground", candidates=GIVEN, **ASKED)
    assert [each["item"] for each in played["card"]] == service.card(**ASKED)
    assert [each["item"] for each in played["reranked"]] == service.card(candidates=GIVEN, **ASKED)
    assert played["intent"] == service.post("intent", **ASKED)["labels"]


def test_play_is_neither_logged_nor_counted(service):
    def logged(store):
        return [request for part in store.requests() for request in part]

    with open_store(service.store) as store:
        first = service.post("recommend")["request"]
        traffic = service.get("traffic")
        service.post("playground", user="player", candidates=GIVEN, **ASKED)
        service.post("neighbours", item="hotel-1")
        assert service.get("traffic") == traffic
        last = service.post("recommend")["request"]
        eventually(lambda: last in logged(store))
        assert logged(store)[-2:] == [first, last]
        assert store.events_of("player", 1) == []


@pytest.mark.parametrize("fixture", ["model", "ring_model"])
def test_the_parts_of_two_scores_differ_by_as_much_as_the_scores(fixture, request):
    model = request.getfixturevalue(fixture)
    items = tuple(model.recommender.catalogue.ids[:8])
    played = play(model, PlayAsk(history=items[:2], candidates=items), 0)
    for entries in (played.card, played.reranked):
        rests = [each.score - sum(each.parts.values()) for each in entries]
        assert np.ptp(rests) < 0.01 < np.ptp([each.score for each in entries])
        assert all(0 <= chance <= 1 for each in entries for chance in each.opinions.values())


def test_search_finds_every_word_and_puts_an_exact_id_first(model, small_market):
    browser = Browser(model)
    hotels = small_market.items.filter(kind="hotel", market="Chengdu")["item"]
    assert set(hotels) <= {each.item for each in browser.search("HOTELS chengdu", 100).items}
    assert browser.search("hotel-1", 5).items[0].item == "hotel-1"
    assert [each.item for each in browser.search("三亚", 5).items] == [CHINESE]
    assert browser.search(".*", 5).matches == 0


def test_the_picture_never_stretches_a_distance(service, model):
    found = service.post("neighbours", item="hotel-1", k=30)["neighbours"]
    assert [each["item"] for each in found] == [each.item for each in model.similar("hotel-1", 30)]
    vectors = dict(model.vectors().iter_rows())
    true = [np.linalg.norm(np.subtract(vectors[e["item"]], vectors["hotel-1"])) for e in found]
    drawn = np.linalg.norm([each["point"] for each in found], axis=1)
    assert (drawn <= np.add(true, 1e-3)).all()
    assert drawn.sum() > 0.2 * sum(true)


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " \r=1"])
def test_no_exported_text_is_a_formula_and_numbers_stay_numbers(text):
    neighbour = Neighbour(text, text, {text: [text], "lat": -3.5}, 1, None, (0, 0))
    sheet = as_spreadsheet(Neighbourhood(Listing(text, text, {}), [neighbour], []))
    assert sheet.count(f'"\'{text}"') == 5
    assert sheet.endswith(",-3.5\r\n")


@pytest.mark.parametrize(
    ("rule", "words"),
    [("[[rule]\n", "not TOML"), ("rule = []", "Give one"), ({"id": "a", "reson": ""}, '"reason"')],
)
def test_a_faulty_draft_gets_its_problem_and_not_a_failure(service, rule, words):
    assert words in service.post("rules/preview", rule=rule)["problem"]


def test_a_preview_gives_no_figures_for_a_column_that_it_cannot_replay(service):
    rule = {"id": "a", "confidence": 1, "reason": "Ours", "target": {}}
    unseen, seen = (
        service.post("rules/preview", rule=rule | {"when": {"context": context}})
        for context in ({"channel": "app"}, {"City": "Beijing"})
    )
    assert unseen["replayed"] is None
    assert '"channel"' in unseen["note"]
    assert 0 < seen["replayed"]["trigger_rate"] < 1


def test_a_rule_that_is_off_is_kept_and_offers_nothing(ring_model):
    rule = {"id": "a", "confidence": 1, "reason": "Ours", "target": {}}
    for enabled in (True, False):
        ruled = ring_model.with_rules({"rule": [rule | {"enabled": enabled}]})
        assert any(each.reason == "Ours" for each in ruled.recommend(["i1"])) == enabled
        assert len(ruled.recommender.rules) == 1


@pytest.mark.parametrize("idle_days", [0, 400])
def test_recent_users_are_the_latest_however_long_ago(tmp_path, idle_days):
    start, count = 1_700_000_000 * 10**6, 25_000
    records = [
        Record(f"u{number // 2}", "a", time=start + number * 10**6) for number in range(count)
    ]
    with open_store(tmp_path / "store.db") as store:
        assert recent_users(store, start) == []
        store.append(list(map(LiveEvent, records)))
        found = recent_users(store, records[-1].time + idle_days * 86_400 * 10**6)
    latest = records[::-2][:MOST_USERS]
    assert [(each.user, each.time) for each in found] == [(each.user, each.time) for each in latest]


def test_latency_is_read_from_the_histogram():
    for seconds in [0.0015] * 90 + [0.04] * 10:
        metrics.SECONDS.labels("GET /made-up").observe(seconds)
    metrics.REQUESTS.labels("GET /made-up", 503).inc(2)
    (found,) = traffic_of(["GET /made-up", "GET /unused"]).routes
    assert (found.requests, found.failed) == (100, 2)
    assert (found.median, found.p95) == pytest.approx((0.001 + 0.001 * 50 / 90, 0.035))


def test_an_item_newer_than_the_training_has_no_transitions(ring_model):
    browser = Browser(ring_model.with_items([{"item": "new"}]))
    assert browser.steps("new").next_items == []
    assert ("i17", "i18") in [(each.after, each.comes) for each in browser.steps("i17").next_items]
