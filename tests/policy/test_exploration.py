from collections import Counter

import numpy as np
import polars as pl
import pytest
from trips import model

import maylike
from maylike.policy.exploration import Offers, correction_weights, explore
from maylike.training.impressions import read_impressions

X, Y = 3, 4


def cards(count, rate, swaps):
    """Three ranked entries, and two equally likely experts who offer {x} and {x, y}."""
    starts = 5 * np.arange(count)[:, None]
    entries = (starts + np.array([X, X, Y])).ravel()
    offers = Offers(entries // 5, np.tile([0, 1, 1], count), entries, np.ones(3 * count))
    found = explore(
        3 * np.arange(count + 1),
        (starts + np.arange(3)).ravel(),
        offers,
        rate,
        swaps,
        np.random.default_rng(0),
    )
    return list(zip((found.entries % 5).tolist(), [0, 1, 2] * count, strict=True)), found


def test_worked_example_of_the_propensities():
    placed, found = cards(5000, 0.1, 0)
    chances = dict(zip(placed, found.propensities, strict=True))
    expected = {(X, 1): 0.025, (Y, 2): 0.0083, (0, 0): 0.9667, (1, 1): 0.9333, (2, 2): 0.9}
    assert {each: chances[each] for each in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("swaps", [0, 0.3])
def test_logged_chances_are_how_often_things_happen(swaps):
    placed, found = cards(100_000, 0.4, swaps)
    at_slot, anywhere = Counter(placed), Counter(entry for entry, _ in placed)
    for (entry, slot), propensity, inclusion in set(
        zip(placed, found.propensities, found.inclusions, strict=True)
    ):
        assert (at_slot[entry, slot] / 1e5, anywhere[entry] / 1e5) == pytest.approx(
            (propensity, inclusion), abs=0.005
        )


def test_worked_example_of_the_correction_weight():
    weights = correction_weights(np.array([2, 30]), np.array([16, 16]))
    assert weights.tolist() == [0.125, 1.875]
    assert np.average([0.5, 0.1], weights=weights) == pytest.approx(0.125)


TIMID = {
    "id": "timid",
    "confidence": 1e-9,
    "reason": "Try it",
    "target": {"item": "type = 'theatre'"},
}
VISITS = pl.DataFrame({"user": range(6000), "item": "hotel"})


def served(ruled, rate):
    """Visitors click the theatre half the time in the first slot, and anything else rarely."""
    shown = ruled.recommend_batch(VISITS, k=3, logged=True, explore=rate, seed=0)
    chance = pl.when(item="theatre").then(0.5).otherwise(0.05) * pl.col("rank") ** -0.6
    return shown.with_columns(
        clicked=pl.Series(np.random.default_rng(1).random(len(shown))) < chance
    )


@pytest.mark.parametrize("kind", ["lambdamart", "rankboost", "bayes", "auto"])
def test_a_good_timid_rule_is_found_with_exploration_and_not_without(kind, tmp_path):
    ruled = model().with_rules({"rule": [TIMID]})
    for rate, is_found in ((0.5, True), (0, False)):
        maylike.learn(ruled, served(ruled, rate), ranker={"kind": kind, "trees": 30}).save(
            tmp_path / "m"
        )
        card = maylike.load(tmp_path / "m").recommend(["hotel"], k=1)
        assert (card[0].item == "theatre") == is_found


def test_a_new_rule_is_explored_more_and_its_report_finds_its_true_rate():
    ruled = model().with_rules({"rule": [TIMID]})
    shown = served(ruled, 0.3)
    draws = dict(shown["explorer"].value_counts().rows())
    assert draws["rule:timid"] / draws["attributes"] == pytest.approx(5, rel=0.25)
    report = maylike.rule_report(ruled, shown).row(0, named=True)
    assert report["unbiased_rate"] == pytest.approx(
        0.5 * np.mean(np.arange(1, 4) ** -0.6), abs=0.05
    )
    assert report["low"] < report["unbiased_rate"] < report["high"] < report["low"] + 0.1


def test_logging_changes_no_score_and_unexplored_cards_give_no_estimate():
    plain = model().recommend_batch(VISITS[:9])
    assert model().recommend_batch(VISITS[:9], logged=True).select(plain.columns).equals(plain)
    ruled = model().with_rules({"rule": [TIMID | {"confidence": 0.9}]})
    assert maylike.rule_report(ruled, served(ruled, 0))["unbiased_rate"].count() == 0


def test_clicks_are_joined_by_request_and_a_member_counts_for_its_group():
    shown = model().recommend_batch(VISITS[:2], k=99, logged=True, types=["item", "group"])
    events = [
        {"user": 0, "item": "loft", "request": shown["request"][0]},
        {"user": 1, "item": "spa", "request": None},
    ]
    clicked = read_impressions(model(), shown, events).filter("clicked")
    assert sorted(clicked.select("user", "item").rows()) == [("0", "Sanya homestay"), ("0", "loft")]
    with pytest.raises(maylike.MaylikeError, match="100 cards with a click, and these have 1"):
        maylike.learn(model(), shown, events)


def test_a_rule_stays_new_until_exploration_has_tried_it_however_often_it_is_shown():
    bold = TIMID | {"id": "bold", "confidence": 0.9, "target": {"item": "type = 'spa'"}}
    ruled = model().with_rules({"rule": [TIMID, bold]})
    shown = served(ruled, 0.5)
    assert shown["rules"].list.contains("bold").sum() > 5000
    learned = maylike.learn(ruled, shown, ranker="bayes").recommender.card_ranker
    tried = (shown["explorer"] == "rule:timid").sum()
    assert dict(zip(learned.rule_ids, learned.impressions, strict=True)) == {
        "bold": 0,
        "timid": tried,
    }
