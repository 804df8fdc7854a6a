import json
from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest
from logs import items_of
from servers import eventually

from maylike.store import open_store


@pytest.fixture(scope="module")
def hotels(small_market):
    stays = small_market.items.filter(kind="hotel")
    return stays.filter(market=stays["market"].mode().min())["item"].to_list()


def test_http_python_and_batch_give_the_same_list(travel, travel_model, small_market):
    events = small_market.events.filter(pl.col("user").rank("dense") <= 25)
    requests = events.group_by("user", maintain_order=True).agg(pl.max("time"))
    travel.post("events", events=json.loads(events.write_json()))
    batch = travel_model.recommend_batch(events, requests)

    def over_http(request):
        return travel.card(user=request[0], time=request[1].isoformat())

    # At once, so that the service answers them in batches.
    with ThreadPoolExecutor(12) as threads:
        served = list(threads.map(over_http, requests.rows()))
    for (user, time), items in zip(requests.rows(), served, strict=True):
        assert items == batch.filter(user=user)["item"].to_list()
        assert items == items_of(travel_model.recommend(events.filter(user=user), time=time))


def test_an_event_shapes_the_very_next_request_and_counts_once(travel, hotels):
    before = travel.post("recommend", user="next")["items"]
    assert all("no history yet" in each["reason"] for each in before)
    assert travel.send("next", hotels[0], id="e1") == {"accepted": 1, "resent": 0}
    assert travel.send("next", hotels[0], id="e1") == {"accepted": 1, "resent": 1}
    assert travel.card(user="next") != [each["item"] for each in before]
    travel.send("next", hotels[0])
    assert len(travel.get("users/next")["events"]) == 2


def test_the_contracts_empty_fields_mean_unset(travel):
    assert len(travel.card(user="u1", k=10, context={}, history=[], candidates=[], where="")) == 10
    assert (
        len(travel.card(user=None, context=None, history=None, candidates=None, where=None)) == 10
    )
    assert travel.card(candidates=["a"], exclude=[], context={"starts": ""}) == ["a"]


def test_an_anonymous_visitor_has_a_null_account(travel):
    travel.post(
        "events", events=[{"userId": None, "anonymousId": "nameless", "item": "a", "^.*$": 1}]
    )
    (event,) = travel.get("users/nameless")["events"]
    assert {*event} == {"user", "item", "action", "time", "$"}


@pytest.mark.parametrize("name", ["0108775015", "NA", "1e5", "a/v;x", "三亚", "<script>", "=1+1"])
def test_ids_come_back_unchanged(travel, name):
    travel.send(name, name)
    assert [each["item"] for each in travel.get(f"users/{name}")["events"]] == [name]
    assert travel.card(candidates=[name]) == [name]


def test_an_unknown_item_falls_back_and_says_so(travel):
    for answer in (travel.post("recommend", history=["?"]), travel.post("similar", item="?")):
        assert "nothing in this history is known" in answer["items"][0]["reason"]


def test_similar_and_reranking_equal_the_librarys(travel, travel_model, hotels):
    found = travel.post("similar", item=hotels[0], k=5)["items"]
    assert [each["item"] for each in found] == items_of(travel_model.similar(hotels[0], 5))
    given = [*hotels[:6], "stranger"]
    expected = travel_model.recommend(hotels[3:5], candidates=given)
    assert travel.card(history=hotels[3:5], candidates=given) == items_of(expected)
    ordered = travel.post("similar", item=hotels[0], candidates=given[::-1])["items"]
    assert [each["item"] for each in ordered][:2] == ["stranger", hotels[0]]


def test_a_narrow_filter_and_a_second_page(travel, small_market):
    dearest = small_market.items["price"].top_k(3).min()
    passing = small_market.items.filter(pl.col("price") >= dearest)["item"]
    assert sorted(travel.card(k=500, where=f"price >= {dearest}")) == sorted(passing)
    assert not set(travel.card()) & set(travel.card(page=2))


def test_a_booking_bars_its_rivals_until_it_is_cancelled(travel, hotels):
    travel.send("booker", *hotels[:3])
    travel.send("booker", hotels[0], action="book")
    assert not set(travel.card(user="booker", k=50)) & set(hotels)
    travel.send("booker", hotels[0], action="cancel")
    assert set(travel.card(user="booker")) & set(hotels)


def test_a_login_merges_the_anonymous_history(travel, hotels):
    travel.send("account", hotels[0])
    travel.send("cookie", *hotels[1:3])
    assert travel.post("merge", anonymous="cookie", user="account") == {"events": 2}
    assert [each["item"] for each in travel.get("users/account")["events"]] == hotels[:3]
    travel.send("cookie", hotels[3])
    assert [each["item"] for each in travel.get("users/account")["events"]] == hotels[:4]
    assert travel.card(user="cookie") == travel.card(user="account")


def test_a_card_is_logged_whole_though_nobody_clicks(travel, travel_model, hotels):
    answer = travel.post("recommend", user="logged", history=hotels[:2], k=4, explore=0.5)
    with open_store(travel.store) as store:

        def rows():
            parts = (part.filter(request=answer["request"]) for part in store.cards(signals=True))
            return [part for part in parts if len(part)]

        (card,) = eventually(rows)
    assert card["item"].to_list() == [each["item"] for each in answer["items"]]
    assert card["rank"].to_list() == [1, 2, 3, 4]
    assert set(card["model"]) == {answer["model"]}
    assert card["propensity"].is_between(0, 1, "none").all()
    assert set(card["source"]) <= set(travel_model.summary.experts)
    assert card["signals"].to_numpy().shape == (4, len(travel_model.recommender.panel.columns))


def test_a_new_item_and_a_new_rule_count_at_once(travel):
    item = {"item": "new", "title": "<b>=1+1</b>", "kind": "zeppelin", "price": 5}
    travel.post("items", items=[item])
    rule = {"confidence": 1, "reason": "Brand new", "target": {"item": "kind = 'zeppelin'"}}
    travel.call("PUT", "/v1/rules/new", rule)
    try:
        first = travel.post("recommend")["items"][0]
        assert (first["item"], first["title"], first["reason"]) == (
            "new",
            item["title"],
            "Brand new",
        )
        travel.post("items", items=[{"item": "new", "available": False}])
        assert "new" not in travel.card(k=1000)
        assert travel.get("items/new")["price"] == 5
        faulty = travel.http.put(
            "/v1/rules/bad", json=rule | {"target": {"item": "colour = 'red'"}}
        )
        assert 'Rule "bad", field "target.item"' in faulty.json()["error"]["message"]
    finally:
        assert travel.call("DELETE", "/v1/rules/new")["rules"] == []


def test_of_saves_from_one_revision_only_one_counts(travel):
    def save(confidence, revision):
        rule = {"confidence": confidence, "reason": "r", "target": {}}
        return travel.http.put("/v1/rules/raced", params={"revision": revision}, json=rule)

    empty = travel.get("rules")["revision"]
    first = save(0.5, "none").json()["revisions"]["raced"]
    with ThreadPoolExecutor(3) as threads:
        saves = list(threads.map(save, (0.1, 0.2, 0.3), [first] * 3))
    assert sorted(each.status_code for each in saves) == [200, 409, 409]
    stale = [
        save(0.4, "none"),
        travel.http.delete(f"/v1/rules/raced?revision={first}"),
        travel.http.put(f"/v1/rules?revision={empty}", json={"rules": []}),
    ]
    assert [each.status_code for each in stale] == [409] * 3
    book = travel.get("rules")
    assert book in [each.json() for each in saves]
    assert (
        travel.call("PUT", f"/v1/rules?revision={book['revision']}", {"rules": []})["rules"] == []
    )


def test_metrics_count_by_route_and_hold_no_ids(travel):
    travel.get("users/secret-person")
    text = travel.http.get("/metrics").text
    assert 'maylike_requests_total{route="GET /v1/users/{id}",status="200"}' in text
    assert "secret-person" not in text + travel.log.read_text()
