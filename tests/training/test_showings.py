from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import trips
from logs import START, Studied, dicts, items_of

import maylike
from maylike.opinions import POOLED_SIGNALS, CardRanker
from maylike.rankers import SubjectiveBayes
from maylike.training.impressions import slot_power
from maylike.training.rehearsals import Period
from maylike.training.replay import Cut
from maylike.training.showings import Showings

USERS, ITEMS, VIEWS, SLOTS = 4000, 40, 4, 4
# Everybody browses the first ten items, far more than the others.
FAMOUS = 10
FAME = np.where(np.arange(ITEMS) < FAMOUS, 20, 1)


def visits(appeal, users=USERS, arranged=False, fame=FAME, offered=FAME > 0):
    """Each user views some items and meanwhile gets a card, whose first slots are looked at most.

    By item, `appeal` is the chance of a click, `fame` the odds of a view and `offered` of a slot.
    An `arranged` card mostly has the obscure on top.
    """
    random = np.random.default_rng(0)
    rows = []
    for user in range(users):
        start = START + 600 * user
        request = f"r{user}"
        for step, item in enumerate(random.choice(ITEMS, VIEWS, p=fame / fame.sum())):
            rows.append((user, f"i{item}", start + 30 * step, "view", None, None))
        start += 30 * int(random.integers(VIEWS))
        card = random.choice(ITEMS, SLOTS, replace=False, p=offered / offered.sum())
        if arranged and random.random() < 0.7:
            card = np.sort(card)[::-1]
        shown = "|".join(f"i{item}" for item in card)
        rows.append((user, None, start + 10, "impression", shown, request))
        is_clicked = random.random(SLOTS) < appeal[card] / np.arange(1, SLOTS + 1)
        rows += [
            (user, f"i{item}", start + 20, "click", None, request) for item in card[is_clicked]
        ]
    header = ["user", "item", "time", "action", "shown", "request"]
    return pl.DataFrame(rows, header, orient="row", infer_schema_length=None)


def trained(events, kind="lambdamart"):
    ranker = {"kind": kind, "trees": 40, "requests": 6000}
    slow = ["embedding", "sessions", "second_hop"]
    return maylike.train(events, ranker=ranker, leave_out=slow, threads=1)


def famous_share(model):
    card = items_of(model.recommend(["i0", "i1", "i2"], k=5))
    return np.mean([int(item[1:]) < FAMOUS for item in card])


@pytest.mark.parametrize("kind", ["lambdamart", "rankboost", "bayes"])
def test_the_card_learns_that_what_is_browsed_most_is_not_what_is_clicked_on_it(kind, tmp_path):
    events = visits(np.where(np.arange(ITEMS) < FAMOUS, 0.03, 0.5))
    model = trained(events, kind)
    assert "replayed impressions with a click (validation MRR +" in str(model.summary)
    model.save(tmp_path / "model")
    assert famous_share(maylike.load(tmp_path / "model")) <= 0.2
    assert famous_share(trained(events.filter(pl.col("action") != "impression"), kind)) >= 0.8


@pytest.mark.parametrize("arranged", [False, True])
def test_clicks_that_only_follow_the_slot_teach_nothing(arranged):
    model = trained(visits(np.full(ITEMS, 0.4), arranged=arranged))
    assert model.recommender.card_ranker is None
    assert "did not clearly help" in model.summary.left_out["card ranker"]


def test_what_was_never_shown_is_not_promoted():
    """Only famous items are ever shown, and the least famous of them are clicked most."""
    fame = np.append(np.geomspace(100, 15, FAMOUS), np.ones(ITEMS - FAMOUS))
    events = visits(np.where(np.arange(ITEMS) < FAMOUS / 2, 0.03, 0.5), fame=fame, offered=FAME > 1)
    model = trained(events)
    assert model.recommender.card_ranker is not None
    assert famous_share(model) >= 0.8


def test_a_ranker_that_wins_on_the_cards_is_dropped_if_it_buries_most_clicks_among_all_items():
    """The obscure are seldom shown, and do best there, but they would push out the famous."""
    model = trained(visits(np.where(np.arange(ITEMS) < FAMOUS, 0.25, 0.9), offered=FAME**0.7))
    assert "did not clearly help" in model.summary.left_out["card ranker"]


def test_the_summary_says_when_impressions_are_too_few_and_nothing_when_there_are_none():
    events = visits(np.full(ITEMS, 0.4), users=300)
    assert "it needs 300 replayed impressions" in trained(events).summary.left_out["card ranker"]
    assert "card ranker" not in trained(events.filter(action="view")).summary.left_out


def test_attention_is_told_from_appeal_when_the_best_items_are_usually_on_top():
    random = np.random.default_rng(0)
    items = random.integers(5, size=40_000)
    ranks = (
        np.where(random.random(len(items)) < 0.7, items, random.integers(5, size=len(items))) + 1
    )
    clicked = random.random(len(items)) < 0.5 / (items + 1) * ranks**-0.3
    assert slot_power(ranks, clicked, items)[0] == pytest.approx(0.3, abs=0.1)
    assert slot_power(ranks, clicked, np.zeros_like(items))[0] > 0.8


def test_a_click_belongs_to_the_request_that_it_names_and_to_no_other():
    rows = [
        (None, "impression", "a|b", "first"),
        (None, "impression", "b|c", "second"),
        ("b", "click", None, "first"),
        ("c", "view", None, None),
    ]
    events = pl.DataFrame(rows, ["item", "action", "shown", "request"], orient="row")
    studied = Studied(events.with_columns(user=pl.lit("u")))
    showings = Showings(studied.config)
    showings.add(None, Period(studied.dataset.shards, Cut(1, 0, 0), None))
    assert dicts(showings.periods[0].shown) == [{studied.index("a"): 0, studied.index("b"): 1}]


def test_a_ranker_from_lists_of_items_leaves_cards_with_groups_alone():
    signals = len(trips.model().recommender.panel.columns) + len(POOLED_SIGNALS)
    rows = np.random.default_rng(0).random((200, signals))
    ranker = SubjectiveBayes().fit(rows, rows[:, 0] < 0.5, [200])
    plain = trips.model()
    recommender = replace(plain.recommender, card_ranker=CardRanker.without_rules(ranker))
    corrected = replace(plain, recommender=recommender)
    assert corrected.recommend(["hotel"]) != plain.recommend(["hotel"])
    wide = {"types": ["item", "group"]}
    assert items_of(corrected.recommend(["hotel"], **wide)) == items_of(
        plain.recommend(["hotel"], **wide)
    )
