import json
from dataclasses import replace

import msgspec
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from traffic import MINUTE, Traffic, at

import maylike
from maylike.config import IntentSettings
from maylike.live import stats
from maylike.live.bookings import DEALS, paired
from maylike.live.experiments import Arm, Experiment, start_experiment, stop_experiment
from maylike.live.figures import Stats
from maylike.live.stats import digest, read_stats
from maylike.store import open_store
from maylike.store.contract import Entry

GROUP = Entry("Sanya hotel", 1.0, "places", "group")


@pytest.fixture(scope="module")
def model():
    items = pl.DataFrame(
        {"item": list("abcd"), "kind": "hotel", "market": ["Sanya", "Sanya", "Xian", "Dali"]}
    )
    events = pl.DataFrame({"user": list("11223"), "item": list("abcda")})
    trained = maylike.train(events, items)
    intent = IntentSettings(attribute="market")
    return replace(trained, config=msgspec.structs.replace(trained.config, intent=intent))


@pytest.fixture
def traffic(tmp_path, model):
    with open_store(str(tmp_path / "live.db")) as store:
        yield Traffic(store, model)


def by_source(figures):
    return {row.source: row for row in figures.period.sources}


def test_an_empty_store_has_empty_figures(traffic):
    assert read_stats(traffic.store).days == []
    figures = traffic.stats(0.5)
    assert [day.day for day in figures.days] == ["2026-01-01"]
    assert figures.period.total.click_through is None


def test_clicks_count_once_for_a_card_and_once_for_each_entry(traffic):
    first = traffic.card("u", 0.1, "a", "c", GROUP)
    traffic.card("v", 0.2, "a")
    traffic.card("w", 0.3)
    traffic.event("u", 0.11, "click", "a", first)
    traffic.event("u", 0.12, "view", "a", first)
    traffic.event("u", 0.13, "dislike", "c", first)
    figures = traffic.stats(0.5)
    total, sources = figures.period.total, by_source(figures)
    assert (total.cards, total.clicked_cards, total.entries, total.clicked_entries) == (3, 1, 4, 2)
    assert (total.click_through, total.entry_click_through) == (1 / 3, 1 / 2)
    assert (sources["hot"].entry_click_through, sources["places"].click_through) == (1 / 3, 1)


def test_a_click_belongs_to_its_cards_day_or_else_to_no_card(traffic):
    late, stale = traffic.card("u", 0.99, "a"), traffic.card("v", 0.1, "a")
    traffic.event("u", 1.01, "click", "a", late)
    traffic.event("v", 1.2, "click", "a", stale)
    traffic.event("w", 1.3, "click", "a", "unheard-of")
    days = traffic.stats(1.5).days
    assert [(day.total.clicked_cards, day.unattributed_clicks) for day in days] == [(1, 0), (0, 2)]


def test_a_hot_word_is_clicked_in_any_case(traffic):
    card = traffic.card("u", 0.1, Entry("Sea View", 0.0, type="query"))
    traffic.event("u", 0.11, "search", request=card, query="Sea View")
    assert traffic.stats(0.5).period.total.clicked_entries == 1


def test_impressions_decide_what_was_seen_on_their_own_surface(traffic):
    seen, clicked, _ = (traffic.card(user, 0.1, "a") for user in "uvw")
    traffic.card("w", 0.1, "a", surface="similar")
    traffic.event("u", 0.11, "impression", request=seen)
    traffic.event("v", 0.11, "click", "a", clicked)
    rows = [(row.surface, row.returned, row.cards) for row in traffic.stats(0.5).period.surfaces]
    assert rows == [("card", 3, 2), ("similar", 1, 1)]


def test_a_visit_bounces_with_no_click_and_no_search(traffic):
    for user in ("idle", "viewer", "searcher", "earlier", "later", None):
        traffic.card(user, 0.1, "a")
    traffic.card("idle", 0.1 + 20 * MINUTE, "a")
    traffic.event("viewer", 0.1 + MINUTE, "view", "b")
    traffic.event("searcher", 0.1 + MINUTE, "search", query="spa")
    traffic.event("earlier", 0.1 - MINUTE, "search", query="spa")
    traffic.event("later", 0.2 + MINUTE, "click", "a", traffic.card("later", 0.2, "a"))
    total = traffic.stats(0.5).period.total
    assert (total.cards, total.users, total.visits, total.bounces) == (8, 5, 6, 4)


def test_a_booking_goes_to_the_last_click_on_its_item_or_its_group(traffic):
    traffic.event("u", 0.11, "click", "a", traffic.card("u", 0.1, "a"))
    trip = {"kind": "hotel", "market": "Sanya"}
    traffic.event("u", 1.11, "search", request=traffic.card("u", 1.1, GROUP), **trip)
    traffic.event("u", 2.11, "click", "b", traffic.card("u", 2.1, "b"))
    traffic.event("u", 3, "book", "a")
    traffic.event("u", 4.11, "click", "a", traffic.card("u", 4.1, "a"))
    traffic.event("stranger", 5, "book", "a")
    traffic.event("u", 9.2, "book", "b")
    figures = traffic.stats(10)
    assert [day.total.bookings for day in figures.days[:5]] == [0, 1, 0, 0, 0]
    assert (by_source(figures)["places"].conversion, by_source(figures)["hot"].bookings) == (1, 0)


@pytest.mark.parametrize("cancelled", [3, 40])
def test_a_cancelled_booking_counts_nowhere(traffic, cancelled):
    for number, user in enumerate("uv"):
        card = traffic.card(user, 0.1, "a", test="t", arm="x")
        traffic.card(user, 1.9, "Sanya", surface="intent")
        traffic.event(user, 0.11, "click", "a", card)
        traffic.event(user, 2 + number * MINUTE, "book", "a")

    def counts(figures):
        period = figures.period
        rows = (period.total, *period.surfaces, *period.arms, *period.sources)
        return {*(row.bookings for row in rows), figures.days[2].intent.right}

    assert counts(traffic.stats(cancelled - 0.5)) == {2}
    traffic.event("u", cancelled, "cancel", "a")
    assert counts(traffic.stats(cancelled + 0.1)) == {1}
    assert counts(traffic.stats(cancelled + 0.2)) == {1}


@given(st.lists(st.tuples(st.sampled_from("uv"), st.sampled_from(["book", "cancel"]))))
def test_a_cancellation_undoes_the_latest_standing_booking(deals):
    expected, standing = [False] * len(deals), {"u": [], "v": []}
    for place, (user, action) in enumerate(deals):
        if action == "book":
            standing[user].append(place)
        elif standing[user]:
            expected[place] = expected[standing[user].pop()] = True
    rows = [(user, "a", action, time) for time, (user, action) in enumerate(deals)]
    assert paired(pl.DataFrame(rows, DEALS, orient="row"))["paired"].to_list() == expected


def test_a_rules_unbiased_rate_is_that_of_the_rule_report(traffic, model):
    random = np.random.default_rng(0)
    for number in range(300):
        user, is_inserted = f"u{number % 70}", bool(random.random() < 0.3)
        backed = Entry(
            "c", 1.0, "hot", inclusion=0.3 if is_inserted else 1,
            explorer="rule:spa" if is_inserted else None,
            rules=["spa"], rule_chances=[0.1], rule_targets=[1 + number % 3],
        )  # fmt: skip
        entries = [("a", backed), (backed, "a"), ("a",)][number % 3]
        card = traffic.card(user, 0.1, *entries, open=number % 5 > 0, explorable=["rule:spa"])
        if random.random() < 0.3:
            traffic.event(user, 0.2, "click", "c", card)
    rule = by_source(traffic.stats(0.5))["rule:spa"]
    cards = pl.concat(traffic.store.cards()).drop("surface").with_columns(signals=0)
    report = maylike.rule_report(model, cards, pl.concat(traffic.store.events())).row(0, named=True)
    assert (rule.kind, rule.trigger_rate, rule.entries) == ("rule", 1, report["impressions"])
    assert (rule.explored, rule.entry_click_through) == (report["explored"], report["click_rate"])
    expected = (report["unbiased_rate"], report["low"], report["high"])
    assert msgspec.structs.astuple(rule.unbiased_rate) == pytest.approx(expected, 1e-5)


def test_intent_is_judged_by_the_last_prediction_before_each_goal(traffic):
    traffic.card("u", 0.8, "Xian", surface="intent")
    traffic.card("u", 0.9, "Sanya", "Xian", surface="intent")
    traffic.card("u", 1.3, "Dali", surface="intent")
    traffic.card("v", 1.1, "Xian", "Sanya", surface="intent")
    traffic.card("w", 1.1, "Xian", surface="intent")
    for user in "uvwx":
        traffic.event(user, 1.2, "book", "a")
    figures = traffic.stats(1.5)
    intent = figures.days[1].intent
    assert (intent.goals, intent.accuracy, intent.accuracy_in_three) == (4, 1 / 3, 2 / 3)
    assert (intent.labels, intent.drift) == ({"Xian": 2, "Dali": 1}, None)
    assert figures.period.total.cards == 0


def test_drift_needs_no_labels_of_items(traffic):
    traffic.model = None
    for day, xian in enumerate([50, 50, 80]):
        for number in range(100):
            traffic.card(f"u{number}", day, "Xian" if number < xian else "Dali", surface="intent")
    traffic.event("u1", 2.1, "book", "c")
    intents = [day.intent for day in traffic.stats(2.5).days]
    assert [each.drift for each in intents] == [None, 0, pytest.approx(0.3)]
    assert intents[2].accuracy is None


def busy(traffic, days):
    random = np.random.default_rng(1)
    for time in np.sort(random.uniform(0, days, 40 * days)):
        user, item = f"person-{random.integers(30)}", str(random.choice(list("abcd")))
        card = traffic.card(user, time, "a", "c", GROUP)
        for action, request, delay in (
            ("click", card, 0.3),
            ("book", None, 3),
            ("cancel", None, 6),
        ):
            if random.random() < 0.4:
                traffic.event(user, time + random.exponential(delay), action, item, request)


def test_digesting_often_gives_what_digesting_once_does(traffic, model, tmp_path, monkeypatch):
    # So that a day's second pass covers that day alone.
    monkeypatch.setattr(stats, "FREE_ROWS", 0)
    monkeypatch.setattr(stats, "REST_PER_ROW", 100_000_000)
    busy(traffic, 14)
    for time in np.arange(0.2, 20, 3.1):
        traffic.stats(time)
        traffic.stats(time + 0.15)
    with open_store(str(tmp_path / "other.db")) as other:
        once = Traffic(other, model)
        busy(once, 14)
        expected = once.stats(21)
    assert expected.period.total.bookings > 10
    assert traffic.stats(21) == expected


def test_figures_outlive_retention_and_hold_no_user(traffic, monkeypatch):
    busy(traffic, 12)
    before = traffic.stats(12)
    traffic.store.expire(at(6.5), at(6.5))
    read, cards = [], traffic.store.cards
    monkeypatch.setattr(traffic.store, "cards", lambda *span: read.append(span) or cards(*span))
    after = traffic.stats(12.001)
    assert [day.total.cards for day in after.days] == [day.total.cards for day in before.days]
    assert after.days[:7] == before.days[:7]
    assert min(span[0] for span in read if span) == at(3)
    topics = [f"{kind}/{day.day}" for kind in ("stats", "outcomes") for day in after.days]
    text = json.dumps(traffic.store.documents([*topics, "stats", "results"]), allow_nan=False)
    assert "person-" not in text
    assert msgspec.json.decode(msgspec.json.encode(after), type=Stats) == after


def test_a_large_store_rests_between_passes(traffic, monkeypatch):
    monkeypatch.setattr(stats, "FREE_ROWS", 0)
    traffic.card("u", 0.1, "a")
    traffic.stats(0.5)
    assert digest(traffic.store, traffic.model, at(0.5) + 1)
    assert not digest(traffic.store, traffic.model, at(0.5) + 2)
    assert digest(traffic.store, traffic.model, at(0.5) + 2, thorough=True)


def test_older_cards_and_a_first_model_reopen_settled_days(traffic, model):
    traffic.model = None
    traffic.stats(30)
    traffic.event("u", 0.2, "click", "a", traffic.card("u", 0.1, GROUP))
    assert traffic.stats(31).period.total.entry_click_through == 0
    traffic.model = model
    assert traffic.stats(32).period.total.entry_click_through == 1
    assert not digest(traffic.store, None, at(33))


def start(traffic, **fields):
    arms = (Arm("words", static=True), Arm("model"))
    experiment = Experiment(name="t", arms=arms, planned_users=1000, **fields)
    return start_experiment(traffic.store, experiment, at(0))


def test_a_better_arm_wins_and_its_result_is_frozen(traffic):
    start(traffic)
    assert read_stats(traffic.store).experiments[0].verdict.startswith("Too early to tell: 0 of")
    for number in range(1000):
        arm, user = ("words", "model")[number % 2], f"u{number}"
        for day in (0.1, 1.1):
            card = traffic.card(user, day, "a", test="t", arm=arm)
            if number % 20 in (0, 1, 2, 3, 5, 7):
                traffic.event(user, day, "click", "a", card)
    # An app that reports only one arm's impressions does not sway the result.
    traffic.event("u999", 1.2, "impression", request=card)
    (result,) = traffic.stats(2).experiments
    assert [(arm.users, arm.click_through) for arm in result.arms] == [(500, 0.2), (500, 0.4)]
    assert result.verdict.startswith("model is better than words: click-through +100.0% (+")
    assert result.arms[1].effects["bounce"].finding == "better"
    assert result.arms[0].spreads["click_through"] == pytest.approx(0.4, 0.01)

    stop_experiment(traffic.store, "t", at(2))
    (final,) = traffic.stats(3).experiments
    traffic.store.expire(at(4), at(4))
    assert traffic.stats(5).experiments == [final]
    assert (final.frozen, final.arms) == (True, result.arms)


def test_conversion_counts_all_bookings_after_the_first_card(traffic):
    start(traffic, metric="conversion")
    traffic.card("u", 0.5, test="t", arm="words")
    traffic.card("v", 0.5, "a", test="t", arm="model")
    for user, day in (("u", 0.4), ("u", 20), ("v", 1), ("stranger", 1), ("v", 22)):
        traffic.event(user, day, "book", "c")
    traffic.event("v", 15, "cancel", "c")
    stop_experiment(traffic.store, "t", at(21))
    (result,) = traffic.stats(23).experiments
    assert [arm.conversion for arm in result.arms] == [1, 0]
    assert result.verdict.startswith("Stopped too early to tell: 2 of")


def test_a_merged_user_counts_for_the_arm_that_they_saw_first(traffic):
    start(traffic)
    traffic.card("device", 0.1, "a", test="t", arm="words")
    traffic.card("account", 12.1, "a", test="t", arm="model")
    traffic.event("account", 12.2, "book", "a")
    assert traffic.stats(13).experiments[0].users == 2
    traffic.store.merge("device", "account")
    (result,) = traffic.stats(13.1).experiments
    assert [(arm.users, arm.cards, arm.bookings) for arm in result.arms] == [(1, 2, 1), (0, 0, 0)]
    assert result.crossed_users == 1


def test_a_lopsided_split_withholds_the_verdict(traffic):
    start(traffic)
    for number in range(300):
        traffic.card(f"u{number}", 0.1, test="t", arm="words" if number % 3 else "model")
    (result,) = traffic.stats(1).experiments
    assert result.finding == "mismatch"
    assert "200 in words, 100 in model" in result.verdict


def test_a_bot_does_not_decide_a_test(traffic):
    start(traffic)
    for number in range(8000):
        card = traffic.card(f"u{number}", 0.1, test="t", arm=("words", "model")[number % 2])
        if number % 4 < 2:
            traffic.event(f"u{number}", 0.2, "click", "a", card)
    for _ in range(20_000):
        traffic.card("bot", 0.3, test="t", arm="words")
    (result,) = traffic.stats(1).experiments
    assert result.finding == "no_difference"
