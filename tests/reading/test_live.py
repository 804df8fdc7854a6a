from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from maylike.errors import InputError
from maylike.reading import live
from maylike.reading.events import read_events
from maylike.reading.live import live_events_of, read_live_events
from maylike.reading.records import LiveEvent, Record, UnusualError
from maylike.reading.settings import DataSettings

NOW = 1_750_000_000_000_000
SOUND = {"user": "u", "item": "a"}


def read(*events, **settings):
    return read_live_events(events, DataSettings(**settings), NOW)


def test_each_event_keeps_its_place_whatever_its_spelling():
    assert read(
        {"userId": 7, "SKU": "007", "event": "Order Completed", "request": "r", "Plan": "gold"},
        {"user": "v", "action": "search", "query": " 三亚 ", "time": "2025-06-01T08:00:00+08:00"},
        {"userId": 8.0, "SKU": "x", "event": None, "request": None, "Plan": None},
        {"user": "w", "item": "a\0\ud83d", "time": "", "id": 1, "price": 12},
    ) == [
        LiveEvent(Record("7", "007", "book", NOW), None, "r", {"plan": "gold"}),
        LiveEvent(Record("v", None, "search", 1748736 * 10**9, query="三亚", timezone="+08:00")),
        LiveEvent(Record("8", "x", "view", NOW)),
        LiveEvent(Record("w", "a\0?", "view", NOW), "1", None, {"price": 12.0}),
    ]
    assert read() == []


@pytest.mark.parametrize(
    "details",
    [
        {"time": 1_700_000_000, "dwell": 1.1, "shown": "a|b", "tags": ["x", 2], "vip": True},
        {"time": "13/04/2025 10:00", "dwell": "1.5", "shown": "['a', 'b']", "price": "$1,200.50"},
        {"time": "2025-04-13 10:00:00 +0530", "starts": "2025-05-01", "origin": "Xi\xa0an"},
        {"time": 1_700_000_000_123, "price": "on request", "extra": {"a": [1]}, "shown": []},
        {"date": "2025-04-13", "time": "10:00", "utc_offset": 3},
    ],
)
def test_an_event_means_what_it_would_in_a_file(details):
    event = SOUND | details
    settings = DataSettings(timezone="Asia/Shanghai")
    expected = live_events_of(read_events([event], settings).table)
    assert read_live_events([event], settings, NOW) == expected


def test_the_configs_columns_apply_to_rare_spellings_too():
    event = {"who": "u", "item": "a", "when": "13/04/2025"}
    assert read(event, columns={"user": "who", "time": "when"})[0].record.time == 17445024 * 10**8


@pytest.mark.parametrize(
    ("event", "message"),
    [
        ("a", "an object"),
        ({"item": "a"}, 'no "user"'),
        ({"session": "s", "item": "a"}, 'no "user"'),
        (SOUND | {"user": " "}, '"user" has no value'),
        (SOUND | {"user": ["u"]}, '"user" is not text'),
        (SOUND | {"item": True}, '"item" is not text'),
        (SOUND | {"item": None}, 'event has no value in column "item"'),
        ({"user": "u"}, 'event has no value in column "item"'),
        (SOUND | {"Timestamp": "soon"}, '"soon" in column "Timestamp"'),
        (SOUND | {"time": NOW + 86_401_000_000}, '"time" is more than a day ahead'),
        (SOUND | {"dwell": -1}, 'out of range in column "dwell"'),
        (SOUND | {"item": "x" * 257}, '"item" is longer than 256'),
        (SOUND | {"id": 10**5000}, '"id" is longer than 256'),
        (SOUND | {"query": "x" * 2049}, '"query" is longer than 2,048'),
        (SOUND | {"tags": [[]] * 10**6}, '"tags" is longer than 2,048'),
        (SOUND | {"shown": ["a"] * 1001}, '"shown" lists more than 1,000'),
        (SOUND | {"shown": "a|" * 1001}, '"shown" lists more than 1,000'),
        (SOUND | {"shown": ["x" * 257]}, '"shown" is longer than 256'),
        (SOUND | {"deep": [{"a": [[1]]}]}, '"deep" is nested more than 3'),
        (SOUND | dict.fromkeys(map(str, range(63))), "at most 64 fields"),
        (SOUND | {"x" * 257: 1}, "field name"),
        (SOUND | {"sku": "b", "Plan": 1, "plan": 2}, 'two columns are named "plan"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_names_the_event_and_the_field(event, message):
    with pytest.raises(InputError) as caught:
        read(SOUND, SOUND, event, skip_bad_rows=True)
    assert str(caught.value).startswith("events[2]: ")
    assert message in str(caught.value)
    assert "skip-bad-rows" not in str(caught.value)


# Python trims these four control characters as spaces, and Polars does not.
LETTERS = st.characters(exclude_characters="\x1c\x1d\x1e\x1f")
TEXTS = st.text(LETTERS, max_size=5) | st.sampled_from(["\ud83d", "", "2025-01-01", "1"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXTS, inner, max_size=2),
    max_leaves=3,
)
NAMES = st.sampled_from([*Record._fields, "id", "request", "price", "origin", "date", "x"]) | TEXTS
EVENTS = st.dictionaries(NAMES, VALUES, max_size=2).map(lambda fields: SOUND | fields)


@given(EVENTS)
def test_any_json_is_refused_or_read_as_the_table_reader_reads_it(event):
    def unusual(*_):
        raise UnusualError

    with suppress(InputError):
        quick = read(event)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(live, "ordinary_columns", unusual)
            try:
                assert read(event) == quick
            except InputError as error:
                pytest.fail(str(error))
