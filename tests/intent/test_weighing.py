import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from logs import DAY, START, Studied, walks

from maylike.data.asking import ask_one
from maylike.intent.embedding import mean_vectors
from maylike.intent.weighing import EVENT_LIMIT, Weighing
from maylike.kernels.lanes import aligned_rows

KNOWN = Studied(walks("a b"))


def visits(weighing, history):
    asked = ask_one(KNOWN.dataset.encoder, KNOWN.catalogue.demands, {}, history, None, None, None)
    return weighing.visits(asked.histories, np.ones(2, np.bool_))


def vector(weighing, history):
    vectors = aligned_rows(2, 2)
    vectors[:, :2] = np.eye(2)
    return mean_vectors(visits(weighing, history), vectors)[0, :2].tolist()


def test_dwells_of_30_and_10_seconds_at_equal_ages_give_three_quarters_and_a_quarter():
    history = [{"item": "a", "dwell": 30, "time": START}, {"item": "b", "dwell": 10, "time": START}]
    weighing = Weighing(usual_dwell=20, dwell_cap=300, half_life_days=1)
    assert vector(weighing, history) == pytest.approx([0.75, 0.25])


def test_a_tab_left_open_counts_up_to_the_cap():
    history = [{"item": "a", "dwell": 86_400}, {"item": "b", "dwell": 10}]
    assert vector(Weighing(20, 40), history) == pytest.approx([0.8, 0.2])


def test_dwell_comes_from_the_gaps_and_the_last_page_gets_the_usual():
    history = [{"item": "a", "time": START}, {"item": "b", "time": START + 60}]
    assert vector(Weighing(20, 300), history) == pytest.approx([0.75, 0.25])


def test_a_page_that_is_unknown_or_disliked_adds_nothing():
    history = ["a", "stranger", {"item": "b", "action": "dislike"}]
    assert vector(Weighing(), history) == [1, 0]
    assert vector(Weighing(), []) == [0, 0]


def test_an_ancient_page_still_counts_when_nothing_newer_is_known():
    history = [{"item": "a", "time": START}, {"item": "stranger", "time": START + 3000 * DAY}]
    assert vector(Weighing(half_life_days=0.5), history) == pytest.approx([1, 0])


def test_only_the_latest_events_are_read():
    assert vector(Weighing(), ["a"] + ["b"] * EVENT_LIMIT) == pytest.approx([0, 1], abs=1e-5)


@given(st.lists(st.tuples(st.sampled_from("abx"), st.integers(0, 500), st.integers(0, DAY))))
def test_weights_equal_the_formula(rows):
    times = START + np.cumsum([gap for _, _, gap in rows])
    history = [
        {"item": item, "dwell": dwell, "time": int(time)}
        for (item, dwell, _), time in zip(rows, times, strict=True)
    ]
    expected = [
        min(max(event["dwell"], 1), 100) / 20
        * 0.5 ** ((len(rows) - 1 - place) / 16 + (times[-1] - event["time"]) / (8 * DAY))
        for place, event in enumerate(history)
        if event["item"] != "x"
    ]  # fmt: skip
    found = visits(Weighing(20, 100, 16, 8), history).values[:, 0]
    assert found.tolist() == pytest.approx(expected, rel=1e-4)
