from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import DAY, START, Studied, dicts, walks

from maylike.data import histories
from maylike.experts.pairs import PairCounter, Windows
from maylike.experts.transitions import Transitions, smoothed, within_time


def count(study, days):
    log = study.log
    ends, complete = within_time(log, days * histories.DAY, study.lessons.extent)
    windows = Windows(np.arange(1, len(ends) + 1)[:, None], ends[:, None], complete[:, None])
    counter = PairCounter(log, windows, len(study.catalogue))
    return dicts(counter.successes(slice(0, len(study.catalogue)))), counter.anchors[:, 0]


def dated(events):
    return Studied(
        [{"user": u, "item": item, "time": START + day * DAY} for u, item, day in events]
    )


def test_worked_example_counts_users_and_censors_late_anchors():
    people = [((1, 2, 3), 4), ((2,), 9), ((5,), 4), ((9,), 10), ((1, 6), 7)]
    events = [(user, "A", day) for user, (days, _) in enumerate(people) for day in days]
    study = dated(events + [(user, "B", day) for user, (_, day) in enumerate(people)])
    successes, anchors = count(study, days=3)
    a, b = study.index("A"), study.index("B")
    assert successes[a][b] / anchors[a] == pytest.approx(0.375)
    assert smoothed(successes[a][b], anchors[a], 0.1, 4) == pytest.approx(0.2375)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from("abcd")), min_size=1, max_size=30))
def test_counts_match_brute_force(steps):
    events = [(user, item, day) for day, (user, item) in enumerate(steps)]
    study, horizon = dated(events), 4
    usable = [each for each in events if each[2] + horizon <= events[-1][2]]
    anchors_of = Counter((user, item) for user, item, _ in usable)
    expected = [Counter() for _ in study.catalogue.ids]
    for user, item, day in usable:
        for later in {b for u, b, d in events if u == user and day < d <= day + horizon}:
            expected[study.index(item)][study.index(later)] += 1 / anchors_of[user, item]
    for found, wanted in zip(count(study, horizon)[0], expected, strict=True):
        assert found == pytest.approx(dict(wanted))


def test_transitions_look_forward_and_prefer_the_next_step():
    study = Studied(walks(*["a b c d"] * 5))
    assert list(study.proposed(Transitions, ["b"])) == ["c", "d"]


def test_one_user_cannot_outvote_several():
    study = Studied(walks("a x " * 20, "a b", "a b"))
    rates = study.proposed(Transitions, ["a"])
    assert rates["b"] > rates["x"]
