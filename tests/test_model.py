from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import polars as pl
import pytest
from logs import START, items_of, walks

import maylike
from maylike.experts.covisits import Covisits, SecondHop


def test_a_batch_gives_what_single_requests_give(travel_model, small_market):
    histories = small_market.events.partition_by("user", maintain_order=True)[:150]
    batch = travel_model.recommend_batch(pl.concat(histories), k=8)
    singles = [
        (events["user"][0], rank, *each[:3])
        for events in histories
        for rank, each in enumerate(travel_model.recommend(events.to_dicts(), k=8), 1)
    ]
    assert batch.columns == ["user", "rank", "item", "score", "reason"]
    assert batch.rows() == singles


def test_a_loaded_second_hop_starts_from_the_first_hops_own_work(travel_model, tmp_path):
    travel_model.save(tmp_path / "model")
    recommender = maylike.load(tmp_path / "model").recommender
    assert recommender.expert(SecondHop).covisits is recommender.expert(Covisits)


def test_threads_may_share_a_model(ring_model):
    histories = [[f"i{n % 60}"] for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(ring_model.recommend, histories)) == [
            ring_model.recommend(each) for each in histories
        ]


def test_a_request_sees_events_up_to_and_including_its_time(ring_model):
    events = [{"user": "v", "item": f"i{10 * n}", "time": START + n} for n in range(3)]
    requests = pl.DataFrame({"user": "v", "time": [START + 1, START - 1, None]})
    results = ring_model.recommend_batch(events, requests, k=1)
    assert results["item"].gather([0, 2]).to_list() == ["i11", "i21"]
    assert "no history" in results["reason"][1]
    assert items_of(ring_model.recommend(events, k=1, time=START + 1)) == ["i11"]


def test_an_empty_or_unknown_history_falls_back_and_says_so(ring_model):
    events = walks("i5", "mystery")
    results = ring_model.recommend_batch(events, pl.DataFrame({"user": ["u1", "u0", "u9"]}), k=1)
    assert results["user"].to_list() == ["u1", "u0", "u9"]
    assert results["reason"][0] == "Popular right now (nothing in this history is known yet)"
    assert results["item"][1] == "i6"
    assert results["reason"][2] == "Popular right now (no history yet)"


def test_a_reason_names_the_item_that_led_there():
    titles = [{"item": "a", "title": "Sea View Loft"}, {"item": "x", "title": "Barn"}]
    model = maylike.train(walks(*["a b", "x y"] * 9), titles)
    reasons = {each.item: each.reason for each in model.recommend(["a", "x"])}
    assert reasons["b"].endswith("Sea View Loft")
    assert reasons["y"].endswith("Barn")


def test_reasons_never_cite_an_item_to_itself_or_liken_it_to_a_search(travel_model, small_market):
    results = travel_model.with_titles(travel_model.recommend_batch(small_market.events))
    cited = results["reason"].str.extract(r"(?:after|with|taste for|around|Similar to) (.*)")
    assert cited.count() > 1000
    assert not (cited == results["title"]).any()
    searches = results["reason"].filter(results["reason"].str.contains("“"))
    assert len(searches) > 100
    assert searches.str.contains("searched for “").all()


def test_an_item_with_no_events_is_not_called_popular():
    card = maylike.train(walks("b", "b"), [{"item": "x"}]).recommend([])
    assert [each.reason for each in card] == [
        "Popular right now (no history yet)",
        "Offered to fill the list (no history yet)",
    ]


def test_a_cancelled_booking_leaves_no_trace(ring_model):
    history = [
        {"item": "i5"},
        {"item": "i30", "action": "book"},
        {"item": "i30", "action": "cancel"},
    ]
    assert ring_model.recommend(history) == ring_model.recommend(history[:1])


def test_ids_are_opaque_and_come_back_unchanged(tmp_path):
    ids = ["0108775015", "108775015", "NA", "1e5", "a/v;x", "三亚"]
    walks(" ".join(ids)).write_csv(tmp_path / "events.csv")
    maylike.train(tmp_path / "events.csv").save(tmp_path / "model")
    assert set(items_of(maylike.load(tmp_path / "model").recommend([]))) == set(ids)


def test_a_number_and_its_text_are_one_item():
    model = maylike.train(pd.DataFrame({"user": [1, 1, 2, 2], "item": [1.0, 2.0, 3.0, 4.0]}))
    assert model.recommend([1]) == model.recommend(["1"]) == model.recommend([1.0])
    assert items_of(model.recommend([1], k=1)) == ["2"]


def test_any_k_is_filled_with_distinct_available_items(travel_model, small_market):
    available = small_market.items.filter("available")["item"]
    assert len(available) < len(small_market.items)
    card = travel_model.recommend([available[0]], k=10**12)
    assert sorted(items_of(card)) == sorted(available)
    assert [each.score for each in card] == sorted((each.score for each in card), reverse=True)


def test_a_disliked_item_stays_away(ring_model):
    history = [{"item": "i6", "action": "dislike"}, {"item": "i5"}]
    assert "i6" not in items_of(ring_model.recommend(history, k=60))


def test_candidates_come_back_exactly_known_or_not(ring_model):
    given = ["i40", "stranger", "i6", "i5", "i6"]
    card = ring_model.recommend(["i5"], candidates=given)
    assert card[0].item == "i6"
    assert sorted(items_of(card)) == sorted(set(given))
    requests = [{"user": "u0", "candidates": "|".join(given)}, {"user": "u0", "candidates": None}]
    results = ring_model.recommend_batch(walks("i5"), requests, k=5)
    assert results["item"].to_list() == items_of(card + ring_model.recommend(["i5"], k=5))
    assert ring_model.recommend(["i5"], candidates=[]) == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": "i5"}, "Put it in brackets"),
        ({"k": 0}, "whole number from 1"),
        ({"k": 2.5}, "whole number from 1"),
        ({"candidates": "i5"}, "list of item ids"),
        ({"time": "soon"}, "cannot read"),
    ],
)
def test_a_bad_request_is_refused(ring_model, arguments, message):
    with pytest.raises(maylike.InputError, match=message):
        ring_model.recommend(**arguments)
