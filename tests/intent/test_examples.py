import numpy as np
import polars as pl
import pytest
from logs import START, Studied
from shoppers import QUICK, site, with_giveaways

import maylike
from maylike.intent.examples import PER_USER, Examples
from maylike.reading.labels import read_labels

ITEMS = pl.DataFrame({"item": ["a", "b", "c", "d"], "Car Series": ["A", "B", "C", None]})


def log(*rows):
    events = pl.DataFrame(rows, ["user", "item", "time", "action"], orient="row")
    return events.with_columns(pl.col("time") + START)


def labels(*rows):
    frame = pl.DataFrame(rows, ["user", "label", "time"], orient="row")
    return frame.with_columns(pl.col("time") + START)


def examples_of(events, given=None, **intent):
    studied = Studied(events, ITEMS, intent=intent)
    examples = Examples.of(
        studied.dataset, None if given is None else read_labels(given), studied.config
    )
    past, ids = examples.queries().histories, studied.catalogue.ids
    pages = np.split([ids[page] for page in past.demands], past.offsets[1:-1])
    named = [examples.names[label] for label in examples.labels]
    return examples, list(zip(map("".join, pages), named, strict=True))


BROWSING = log(
    ("u", "a", 0, "view"), ("u", "b", 10, "view"), ("u", "c", 20, "view"), ("u", "c", 20, "order"),
    ("u", "a", 30, "view"), ("u", "a", 40, "lead"), ("v", "d", 5, "view"), ("v", "b", 25, "order"),
)  # fmt: skip


def test_each_of_a_users_labels_sees_only_what_is_strictly_earlier():
    examples, seen = examples_of(BROWSING, labels(("u", "Y", 31), ("u", "X", 10), ("v", "X", 26)))
    assert seen == [("a", "X"), ("db", "X"), ("abcca", "Y")]
    assert examples.is_usable.tolist() == [True, False, False, False, False, False, True, True]


def test_a_cut_history_does_not_show_how_long_its_last_page_stayed_open():
    examples, _ = examples_of(BROWSING, labels(("u", "X", 10), ("v", "Y", 6)))
    assert np.isnan(examples.queries().histories.dwell).all()


@pytest.fixture
def latest_cuts(monkeypatch):
    monkeypatch.setattr("maylike.intent.examples.LEAD_UP", 1)


def test_a_goal_is_learned_from_any_moment_since_the_last():
    steps = [
        ("a", "view"),
        ("b", "book"),
        ("a", "view"),
        ("d", "view"),
        ("a", "view"),
        ("c", "book"),
    ]
    events = log(
        *((f"u{n}", item, t, act) for n in range(40) for t, (item, act) in enumerate(steps))
    )
    _, seen = examples_of(events, attribute="car_series")
    assert set(seen) == {("a", "B"), ("aba", "C"), ("abad", "C"), ("abada", "C")}


def test_true_and_false_are_labels():
    _, seen = examples_of(BROWSING, pl.DataFrame({"user": ["u", "v"], "label": [True, False]}))
    assert [label for _, label in seen] == ["true", "false"]


def test_a_goal_gives_its_items_attribute_and_hides_its_own_instant(latest_cuts):
    assert examples_of(BROWSING, attribute="Car Series")[1] == [("ab", "C"), ("d", "B")]
    _, seen = examples_of(BROWSING, attribute="car_series", goals=["Lead", "purchase"])
    assert seen == [("ab", "C"), ("d", "B"), ("abcca", "A")]


def test_with_no_times_a_goal_sees_the_rows_before_it(latest_cuts):
    _, seen = examples_of(BROWSING.drop("time"), attribute="car_series")
    assert seen == [("abc", "C"), ("d", "B")]


def test_a_cancelled_booking_and_one_with_no_value_give_no_label():
    more = log(
        ("w", "a", 0, "view"), ("w", "a", 1, "book"), ("w", "a", 2, "cancel"), ("w", "d", 3, "book")
    )  # fmt: skip
    examples, seen = examples_of(pl.concat([BROWSING, more]), attribute="car_series")
    assert [label for _, label in seen] == ["C", "B"]
    assert examples.notes == ("1 label on an item with no value: left out.",)


def test_labels_with_no_events_before_them_are_counted_and_left_out():
    given = labels(("u", "X", 15), ("u", "Y", 35), ("v", "X", 5), ("ghost", "Z", 9))
    examples, seen = examples_of(BROWSING, given)
    assert seen == [("ab", "X"), ("abcca", "Y")]
    assert examples.notes == (
        '1 label of users with no events, such as "ghost": left out.',
        "1 label with no page before: left out.",
    )
    assert not examples.is_usable[-2:].any()


def test_untimed_labels_take_whole_histories_and_warn_of_the_goals_in_them():
    examples, seen = examples_of(BROWSING, labels(("u", "X", 0), ("v", "Y", 0)).drop("time"))
    assert seen == [("abccaa", "X"), ("db", "Y")]
    assert "2 of those hold a goal action (book)" in examples.notes[0]


def test_a_busy_user_gives_only_their_latest_labels():
    examples, _ = examples_of(BROWSING, labels(*[("u", f"L{n}", n) for n in range(1, 51)]))
    assert examples.names == tuple(f"L{n}" for n in range(51 - PER_USER, 51))


@pytest.mark.parametrize(
    ("events", "given", "intent", "message"),
    [
        (BROWSING, labels(("u", "X", 9), ("v", "X", 9)), {}, 'has the label "X", so there is'),
        (BROWSING, labels(("p", "X", 9), ("q", "Y", 9)), {}, "None of the 2 labelled users"),
        (BROWSING, labels(("u", "X", 0), ("v", "Y", 0)), {}, "has a page before its time"),
        (BROWSING.drop("time"), labels(("u", "X", 9)), {}, "the events have none"),
        (BROWSING, None, {"attribute": "car_serie"}, 'Did you mean "car_series"'),
        (BROWSING, None, {"attribute": "car_series", "goals": ["quote"]}, "The log has: view"),
    ],
)
def test_labels_that_cannot_teach_are_refused(events, given, intent, message):
    with pytest.raises(maylike.MaylikeError, match=message):
        examples_of(events, given, **intent)


@pytest.mark.parametrize("from_goals", [False, True])
def test_nothing_from_a_labels_instant_on_changes_the_intent_model(from_goals):
    """The histories are noise, and two logs differ only in the pages that give the label away."""
    noise = site(telling="nothing")
    asked = site(users=50, seed=1).events
    source = {"intent": {"attribute": "series"}} if from_goals else {"labels": noise.labels}
    answers = []
    for page in ("-0", "-1"):
        leaky = with_giveaways(noise, pl.col("label") + page)
        # A prologue fixes the pages' numbers, which are by first appearance.
        prologue = noise.items.select(user=pl.lit("first"), item="item", time=START - 1)
        events = pl.concat([prologue, leaky.events], how="diagonal_relaxed")
        model = maylike.train(events, noise.items, **source, **QUICK)
        assert model.summary.intent.is_pretrained
        assert model.summary.intent.accuracy < 0.4
        answers.append((model.intent_batch(asked), model.user_vectors(asked)))
    assert answers[0][0].equals(answers[1][0])
    assert answers[0][1].equals(answers[1][1])


def test_the_planted_leak_is_learned_once_the_labels_lose_their_times():
    leaky = with_giveaways(site(telling="nothing"), pl.col("label") + "-0")
    model = maylike.train(leaky.events, leaky.items, labels=leaky.labels.drop("time"), **QUICK)
    assert model.summary.intent.accuracy > 0.95
