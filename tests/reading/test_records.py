import random
from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from maylike.errors import InputError
from maylike.reading import records
from maylike.reading.records import Record, as_id, read_history
from maylike.reading.settings import DataSettings

SETTINGS = DataSettings()
T = 1_700_000_000
ORDINARY = {
    "user": ["u", None],
    "item": ["a", " b ", 1, 1.0, "007", np.int32(4), "三亚"],
    "action": ["view", "Purchase", "add to cart", "Test Drive", "search", "", None],
    "time": [T, T, T + 0.25, T * 1000 + 1, str(T), "2023-11-14", datetime(2023, 11, 14, 22, 13)],
    "session": ["s", 2, None],
    "id": ["e1", "e2", 3, None],
    "dwell": [0, 0.1, 30, None],
    "query": [" sea view ", "cafe\u0301", "", 5, None],
    "kind": ["hotel", None],
    "market": ["São\xa0Paulo", 12, None],
    "shown": [["a", 1], "a| b", [], "", None],
    "starts": ["2023-12-01", "2023-12-01T18:00:00.5+08:00", None],
    "price": [10, "—"],
    "city": ["Sanya", None],
}


@pytest.fixture
def no_tables(monkeypatch):
    monkeypatch.setattr(records, "read_table", None)


@pytest.mark.parametrize(
    "history",
    [
        [1, 2],
        ("1", 2.0),
        np.array([1, 2]),
        np.array(["1", "2"]),
        pl.Series([1.0, 2.0]),
        pd.Series([1, 2]),
    ],
)
def test_a_sequence_of_ids(no_tables, history):
    assert read_history(history, SETTINGS) == [Record(item="1"), Record(item="2")]


def test_events_come_in_time_order_and_resent_ones_once(no_tables):
    history = [
        {"id": 1, "item": "c", "time": "2023-11-14T22:13:21Z", "action": "Order", "dwell": 2},
        {"id": 2, "item": "b", "time": T, "shown": ["b", 1]},
        {"id": 2, "item": "b", "time": T + 5},
        {"time": T, "action": "search", "query": "sea"},
    ]
    assert read_history(history, SETTINGS) == [
        Record(item="b", time=T * 10**6, shown=("b", "1")),
        Record(action="search", time=T * 10**6, query="sea"),
        Record(item="c", action="book", time=(T + 1) * 10**6, dwell=2.0),
    ]


@pytest.mark.parametrize("seed", range(60))
def test_the_quick_path_and_the_table_path_agree(seed, monkeypatch):
    choose = random.Random(seed)
    settings = DataSettings(timezone=choose.choice(["UTC", "Asia/Shanghai"]))
    columns = {"item", *choose.sample(sorted(ORDINARY), choose.randint(1, len(ORDINARY)))}
    history = [
        {column: choose.choice(ORDINARY[column]) for column in sorted(columns)}
        for _ in range(choose.randint(1, 12))
    ]
    expected = records._read_as_table(history, settings)
    monkeypatch.setattr(records, "read_table", None)
    assert read_history(history, settings) == expected


def test_frames_records_and_rare_spellings_are_read_too():
    expected = [Record(item="1", time=1773446400_000000)]
    events = [{"ItemId": 1, "Timestamp": "14 March 2026"}]
    for history in (events, pl.DataFrame(events), pd.DataFrame(events), expected):
        assert read_history(history, SETTINGS) == expected
    assert read_history(pl.DataFrame(events).to_arrow(), SETTINGS) == expected
    assert read_history(["a", {"item": "b"}], SETTINGS) == [Record(item="a"), Record(item="b")]


def test_an_empty_history():
    for history in ([], np.array([]), pd.DataFrame(), pl.DataFrame({"item": []})):
        assert read_history(history, SETTINGS) == []


@pytest.mark.parametrize(
    ("history", "message"),
    [
        ("hotel-17", r"\['hotel-17'\]"),
        ({"item": "a"}, "not a single dict"),
        ({"a", "b"}, "cannot be a set"),
        (["a", None], "None is not an id"),
        ([{"user": "u", "item": 1}, {"user": "v", "item": 1}], "has 2 users"),
        ([{"item": 1, "time": T}, {"item": 2}], 'history, row 2: no value in column "time"'),
        ([{"item": 1, "time": "soon"}], 'history, row 1: cannot read "soon"'),
        ([{"item": 1, "dwell": -1}], "out of range"),
        ([{"item": True}], "True is not an id"),
        ([{"item": "a"}, {"item": ["b", "c"]}], "is not an id"),
        ([{"itme": 1}], 'no "item" column among "itme"'),
        ([{}], 'no "item" column'),
    ],
)
def test_a_faulty_history_is_refused(history, message):
    with pytest.raises(InputError, match=message):
        read_history(history, SETTINGS)


def test_ids():
    assert {as_id(value) for value in (1, 1.0, "1", np.uint8(1), np.float32(1))} == {"1"}
    for value in (None, float("nan"), True, np.True_, "", pd.NA, [1], 1e18):
        with pytest.raises(InputError, match="is not an id"):
            as_id(value)


def test_times_may_all_be_none(no_tables):
    assert read_history([{"item": "a", "time": None}], SETTINGS) == [Record(item="a")]
