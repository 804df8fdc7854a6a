"""Each ingredient of a sample, on logs small enough to read."""

from collections import Counter

import numpy as np
import pytest
from logs import DAY, START, Studied, noise, walks

from maylike.config import read_config
from maylike.embeddings.corpora import Corpora
from maylike.embeddings.samples import BLOCK, Sampler, draw
from maylike.parts import held

OTHERS = [{"user": f"o{n // 2}", "item": f"x{n}", "time": START} for n in range(20)]


def visit(*events, user="u"):
    """Each event is an item, or a dict; they are a minute apart unless they say."""
    rows = [{"item": each} if isinstance(each, str) else each for each in events]
    return [{"user": user, "time": START + 60 * n, **row} for n, row in enumerate(rows)]


def samples(events, items=None, exponent=0.5, **settings):
    """A list of (input, {positive: weight}, [(negative, weight)]), and what the filters dropped."""
    study = Studied(events, items, embedding={"shrink": False, **settings})
    chosen, ids = study.config.embedding, study.catalogue.ids
    corpora, dropped = Corpora.of(held(study.log), study.catalogue.is_item, chosen)
    corpus = corpora.load(0)
    markets = study.catalogue.codes("market")
    sampler = Sampler.of(corpus.counts(len(ids)), markets, exponent, chosen)
    drawn = draw(corpus, np.arange(-(-len(corpus.items) // BLOCK)), sampler, 1)
    found = []
    for source, start, stop in zip(drawn.inputs, drawn.offsets, drawn.offsets[1:], strict=False):
        pairs = list(zip(drawn.outputs[start:stop], drawn.weights[start:stop], strict=True))
        positives = Counter()
        for item, weight in pairs:
            positives[ids[item]] += max(weight, 0)
        found.append((ids[source], +positives, [(ids[i], -w) for i, w in pairs if w < 0]))
    return found, dropped


def contexts(events, **settings):
    return {source: positives for source, positives, _ in samples(events, **settings)[0]}


def test_the_window_holds_two_clicks_a_side_within_thirty_minutes():
    events = visit("a", "b", "c", "d", {"item": "e", "time": START + 180 + 1800})
    found = contexts(events, window=2, minutes=30)
    assert {source: "".join(positives) for source, positives in found.items()} == {
        "a": "bc", "b": "acd", "c": "abd", "d": "bce", "e": "d",
    }  # fmt: skip


def test_a_shrinking_window_counts_near_neighbours_more():
    drawn, _ = samples(walks(*["a b c d"] * 900), window=3, shrink=True)
    counts = sum((positives for source, positives, _ in drawn if source == "a"), Counter())
    assert [counts[item] / 900 for item in "bcd"] == pytest.approx([1, 2 / 3, 1 / 3], abs=0.05)


def test_short_dwells_are_dropped_but_not_a_quick_favourite():
    quick = [{"item": "b", "dwell": 1}, {"item": "c", "dwell": 1, "action": "favorite"}]
    drawn, dropped = samples(visit("a", *quick, "d"), min_dwell=3)
    assert [source for source, _, _ in drawn] == ["a", "c", "d"]
    assert dropped == {"short dwells": 1}


def test_a_user_with_excessive_clicks_in_one_day_is_dropped():
    spread = [{"item": item, "time": START + n * DAY} for n, item in enumerate("wxyz")]
    drawn, dropped = samples(visit(*"abcd") + visit(*spread, user="v"), max_daily_clicks=3)
    assert [source for source, _, _ in drawn] == [*"wxyz"]
    assert dropped == {"users with excessive clicks": 4}


def test_rare_items_are_dropped_and_the_window_closes_over_them():
    assert contexts(walks("a rare b", "b a"), window=1, min_count=2) == {
        "a": {"b": 1},
        "b": {"a": 1},
    }


def test_the_booking_is_in_every_context_that_day_and_weighs_five_clicks():
    yesterday = {"item": "old", "time": START - DAY}
    events = visit(yesterday, "a", "b", "c", {"item": "home", "action": "book"}, "d", "e")
    found = contexts(events, window=1, weighted=False)
    assert found["a"] == {"old": 1, "b": 1, "home": 5}
    assert found["e"] == {"d": 1, "home": 5}
    assert found["old"] == {"a": 1}
    assert "home" not in contexts(events, window=1, booking_weight=0)["a"]


def test_a_cancelled_booking_counts_nowhere():
    events = visit(
        "a", "b", {"item": "home", "action": "book"}, {"item": "home", "action": "cancel"}
    )
    assert contexts(events) == {"a": {"b": 1}, "b": {"a": 1}}


def test_a_favourite_weighs_more_and_joins_the_click_before_it():
    events = visit("a", "b", {"item": "b", "action": "favorite"}, "c")
    assert contexts(events, window=1)["a"] == {"b": 1.5}
    assert contexts(events, window=2, weighted=False)["a"] == {"b": 1, "c": 1}


def test_skipped_listings_are_negatives_but_never_far_more_than_the_positives():
    shown = "x0|x1|x2|x3|later|a|x4"
    drawn, _ = samples(visit({"item": "a", "shown": shown}, "later") + OTHERS, negatives=1)
    assert [item for item, _ in drawn[0][2][:2]] == ["x3", "x2"]
    assert len(drawn[0][2]) <= 3


def test_a_click_takes_its_list_from_the_search_before_it():
    search = {"action": "search", "query": "q", "shown": "x7|a|b"}
    drawn, _ = samples(visit(search, "a", "b") + OTHERS, negatives=1)
    assert [negatives[0] for _, _, negatives in drawn[:2]] == [("x7", 1), ("x7", 1)]


def test_a_negative_is_never_something_that_the_user_touched():
    log = noise(users=200, items=12)
    drawn, _ = samples(log, window=5)
    histories = [set(each["item"]) for each in log.partition_by("user")]
    assert sum(len(negatives) for _, _, negatives in drawn) > 2000
    for source, positives, negatives in drawn:
        assert {source, *positives} in histories
        assert not {source, *positives} & {item for item, _ in negatives}


@pytest.mark.parametrize(("share", "expected"), [(1, 1), (0.4, 0.55), (0, 0.25)])
def test_a_share_of_the_negatives_comes_from_the_same_market(share, expected):
    items = [{"item": f"i{n}", "market": f"m{n % 4}"} for n in range(200)]
    drawn, _ = samples(noise(), items, market_share=share)
    same = [int(s[1:]) % 4 == int(n[1:]) % 4 for s, _, negatives in drawn for n, _ in negatives]
    assert np.mean(same) == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(("exponent", "ratio"), [(1, 9), (0.5, 3), (0, 1), (-0.5, 1 / 3)])
def test_negatives_follow_the_counts_to_the_exponent(exponent, ratio):
    markets = np.zeros(3, np.int32)
    urn = Sampler.of(np.array([9, 0, 1]), markets, exponent, read_config().embedding).urn
    common, unseen, rare = np.bincount(urn)
    assert (common / rare, unseen) == (pytest.approx(ratio, rel=1e-3), 0)


def test_the_preset_is_the_published_recipe_and_yields_to_a_setting():
    recipe = read_config(embedding={"preset": "homestay", "dim": 32}).embedding
    assert (recipe.window, recipe.minutes, recipe.min_count, recipe.booking_weight) == (
        2,
        30,
        10,
        5,
    )
    assert (recipe.dim, recipe.skipped, recipe.attributes, recipe.evidence) == (32, 8, False, 0)
