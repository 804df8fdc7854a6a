import numpy as np
import polars as pl
import pytest
from logs import START, Studied, walks

from maylike.data.histories import PER_EVENT, SECOND
from maylike.data.queries import COUNT, HISTORY_LIMIT, STEPS_AGO, Queries


def one_user(seconds, **columns):
    items = [f"i{n}" for n in range(len(seconds))]
    times = [START + each for each in seconds]
    return Studied(pl.DataFrame({"user": "u", "item": items, "time": times, **columns})).log


def test_gaps_are_kept_exactly():
    assert np.diff(one_user([0, 30, 60]).times).tolist() == [30 * SECOND] * 2


def test_thirty_idle_minutes_split_a_session_and_dwell_is_the_gap_within_one():
    log = one_user([0, 40, 1840, 3641])
    assert log.opens_session.tolist() == [True, False, False, True]
    np.testing.assert_array_equal(log.dwell, [40, 1800, np.nan, np.nan])


def test_given_sessions_and_dwell_win():
    log = one_user([0, 10, 9000], session=["a", "b", "b"], dwell=[3, None, 7])
    assert log.opens_session.tolist() == [True, True, False]
    np.testing.assert_array_equal(log.dwell, [3, 8990, 7])


def test_items_within_one_second_keep_their_row_order():
    study = Studied(pl.DataFrame({"user": "u", "item": ["9", "3", "5"], "time": START}))
    assert [study.catalogue.ids[demand] for demand in study.log.demands] == ["9", "3", "5"]


def test_a_replayed_request_cannot_see_how_long_its_last_page_was_open():
    log = one_user([0, 40, 100])
    queries = Queries.before(log, np.array([0]), np.array([2]), log.times[2:], {})
    np.testing.assert_array_equal(queries.histories.dwell, [40, np.nan])
    assert queries.idle_seconds.tolist() == [60]


def test_seen_lists_distinct_demands_latest_first():
    study = Studied(walks("a b c"))
    seen = study.ask(["a", "b", "a", "c", "b"]).seen
    assert [study.catalogue.ids[key] for key in seen.keys] == ["b", "c", "a"]
    assert seen.values[:, [COUNT, STEPS_AGO]].tolist() == [[2, 0], [1, 1], [2, 2]]


def test_a_request_reads_a_bounded_history():
    queries = Studied(walks("a b")).ask(["a"] * 3 * HISTORY_LIMIT + ["b"])
    assert queries.seen.values[:, COUNT].tolist() == [1, HISTORY_LIMIT - 1]


def test_one_history_is_encoded_as_a_table_is(small_market):
    study = Studied(small_market.events, small_market.items)
    users = small_market.events.partition_by("user", maintain_order=True)
    for number, events in enumerate(users[:40]):
        alone = study.ask(events.to_dicts()).histories
        span = slice(*study.log.offsets[number : number + 2])
        assert alone.users[0] == study.log.users[number]
        for name in PER_EVENT:
            np.testing.assert_array_equal(getattr(alone, name), getattr(study.log, name)[span])


@pytest.mark.parametrize(("people", "learned"), [(2, False), (3, True)])
def test_search_text_is_learned_only_when_several_people_typed_it(people, learned):
    rows = [{"user": n, "action": "search", "query": "Jane Doe"} for n in range(people)]
    study = Studied([*rows, {"user": 0, "item": "a"}])
    assert ("jane doe" in study.catalogue.ids) == learned
