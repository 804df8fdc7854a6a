import numpy as np
import polars as pl
import pytest
from logs import START, Studied, items_of, ragged

import maylike
from maylike.data.lists import Choices
from maylike.data.positions import PAST_SIGNALS, SLOT_SIGNALS, past_signals, slot_signals
from maylike.reranking import exposure_of

PRICES = pl.DataFrame({"item": [f"h{n}" for n in range(300)], "price": np.arange(300.0) % 100 + 20})


@pytest.fixture(scope="module")
def model():
    """Each visitor clicks the cheapest of a list's first six, and then the slot below that."""
    random, rows = np.random.default_rng(0), []
    for user in range(1200):
        shown = random.choice(300, 10, replace=False)
        first = int((shown[:6] % 100).argmin())
        names = [f"h{n}" for n in shown]
        rows += [(user, names[first + n], START + 100 * user + n, names) for n in range(2)]
    events = pl.DataFrame(rows, ["user", "item", "time", "shown"], orient="row")
    return maylike.train(events, PRICES, ranker={"trees": 120})


LIST = ["h50", "h70", "h110", "h90", "h60", "h80", "h40", "h30", "h101", "h45"]


def test_the_list_ranker_learns_price_and_position_from_the_lists_shown(model):
    assert 'clicks on "shown" lists' in model.summary.rankers["list ranker"]
    assert items_of(model.recommend([], candidates=LIST))[0] == "h110"


def test_it_learns_the_distance_from_the_last_slot_touched(model):
    for history in (["h110"], [{"item": "h110", "shown": LIST, "time": START}]):
        assert items_of(model.recommend(history, candidates=LIST))[0] == "h90"


def test_an_unknown_candidate_is_judged_by_its_slot(model):
    assert items_of(model.recommend(["h110"], candidates=[*LIST[:3], "new", *LIST[4:]]))[0] == "new"
    assert "new" in items_of(model.recommend([], candidates=[*LIST[:9], "new"]))[5:]


def test_a_reloaded_batch_gives_what_single_requests_give(model, tmp_path):
    model.save(tmp_path / "model")
    events = [
        {"user": n, "item": item, "shown": LIST, "time": START} for n, item in enumerate(LIST)
    ]
    requests = [{"user": n, "candidates": LIST[::-1], "time": START + 9} for n in range(10)]
    batch = maylike.load(tmp_path / "model").recommend_batch(events, requests, k=3)
    cards = [model.recommend([each], 3, time=START + 9, candidates=LIST[::-1]) for each in events]
    assert batch.select("item", "score").rows() == [each[:2] for card in cards for each in card]


def test_without_lists_in_the_log_unknown_candidates_keep_their_slots(ring_model):
    card = ring_model.recommend(["i5"], candidates=["x", "i40", "y", "i6", "z"])
    assert items_of(card) == ["x", "i6", "y", "i40", "z"]
    assert [each.score for each in card] == sorted((each.score for each in card), reverse=True)


def test_worked_example_of_the_slot_signals():
    study = Studied([{"user": "u", "item": item} for item in "abcde"])
    history = [{"action": "search", "shown": "e|a|b|c|d"}, {"item": "c"}, {"item": "a"}]
    queries, given = study.ask(history), ragged([dict.fromkeys(range(5), 0)])
    slots = dict(zip(SLOT_SIGNALS, slot_signals(given, queries.seen).T.tolist(), strict=True))
    assert slots["from_last_touched"] == [0, 1, 2, 3, 4]
    assert slots["from_furthest_touched"] == slots["from_previous_touched"] == [-2, -1, 0, 1, 2]
    past = past_signals(given, Choices.of(queries.histories)).T.tolist()
    signals = dict(zip(PAST_SIGNALS, past, strict=True))
    assert signals["times_chosen"] == [1, 0, 1, 0, 0]
    assert signals["times_skipped"] == [1, 1, 0, 0, 1]
    assert signals["moved_up"] == [1, 1, 1, 1, -4]


def test_clicks_on_a_low_slot_lift_an_item_more_than_as_many_on_the_first():
    rows = [("top", "top|x")] * 6 + [("low", "x|low")] * 6 + [("x", "x|y")] * 30
    study = Studied(
        [{"user": n, "item": item, "shown": shown} for n, (item, shown) in enumerate(rows)]
    )
    lifts = exposure_of(study.dataset.shards, len(study.catalogue))[:, 0]
    assert lifts[study.index("low")] > 2 * lifts[study.index("top")]
