from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.records import as_time
from maylike.reading.settings import DataSettings

# 14 March 2026, 10:00 UTC.
SECONDS = 1_773_482_400
INSTANT = SECONDS * 10**6
HOUR = 3600 * 10**6
SPELLINGS = [
    *[SECONDS, SECONDS * 1000, INSTANT, INSTANT * 1000, float(SECONDS), "1.7734824e9"],
    *[
        "2026-03-14T10:00:00Z",
        "2026-03-14T18:00+08:00",
        "2026-03-14 10:00:00.000",
        "20260314100000",
    ],
    *["2026-03-14 04:30:00-0530", "2026-03-14 10:00:00 UTC", "2026-03-14 11:00:00+01"],
    *["14/03/2026 10:00", "14.03.2026 10:00:00", "14/3/26 10:00", "2026/3/14 10:00"],
    *["14 Mar 2026 10:00", "March 14, 2026 10:00 AM", "Sat, 14 Mar 2026 10:00:00 GMT"],
    *["2026年3月14日 10:00", datetime(2026, 3, 14, 10), np.datetime64("2026-03-14T10:00")],
    *[pd.Timestamp("2026-03-14 18:00", tz="Asia/Shanghai"), np.int64(SECONDS)],
]


def table_of(times, **settings):
    return read_events(
        [{"user": "u", "item": "a", "time": t} for t in times], DataSettings(**settings)
    ).table


def times_of(times, **settings):
    return table_of(times, **settings)["time"].to_list()


@pytest.mark.parametrize("spelling", SPELLINGS, ids=str)
def test_spellings_of_one_instant(spelling):
    assert times_of([spelling]) == [as_time(spelling, DataSettings())] == [INSTANT]


def test_spellings_may_be_mixed_in_one_column():
    assert times_of(SPELLINGS) == [INSTANT] * len(SPELLINGS)


def test_gaps_are_exact():
    assert times_of([1700000060, 1700000000, 1700000030]) == [
        1700000000_000000,
        1700000030_000000,
        1700000060_000000,
    ]
    assert times_of([1396437466.94, 1396437467.000001]) == [1396437466_940000, 1396437467_000001]
    for fractions in (["123456789"], ["123456", "1234569"]):
        times = times_of([f"2026-03-14T10:00:00.{fraction}Z" for fraction in fractions])
        assert set(times) == {INSTANT + 123456}


def test_twelve_hour_clocks():
    assert times_of(["3/14/2026 12:00 AM", "3/14/2026 12:00 PM", "3/14/2026 1:00 pm"]) == [
        INSTANT + hours * HOUR for hours in (-10, 2, 3)
    ]


def test_an_offset_is_kept_as_the_local_clock():
    mixed = ["2026-03-14T18:00:00+08:00", "2026-03-14T10:00:00Z", "2026-03-14T04:30:00-05:30"]
    assert table_of(mixed)["utc_offset"].to_list() == [480, None, -330]
    assert table_of(mixed[:1] * 2)["utc_offset"].to_list() == [480, 480]
    assert "utc_offset" not in table_of(["2026-03-14T10:00:00+00:00"])


def test_typed_columns():
    def read(time, **settings):
        frame = pl.DataFrame({"user": "u", "item": "a", "time": time})
        return (
            read_events(frame, DataSettings(**settings)).table.drop("user", "item", "action").row(0)
        )

    assert read([datetime(2026, 3, 14, 18, tzinfo=ZoneInfo("Asia/Shanghai"))]) == (INSTANT, 480)
    assert read([datetime(2026, 3, 14, 18)], timezone="Asia/Shanghai") == (INSTANT,)
    assert read([date(2026, 3, 14)]) == (INSTANT - 10 * HOUR,)
    with pytest.raises(InputError, match="32-bit float"):
        read(pl.Series([SECONDS], dtype=pl.Float32))


@pytest.mark.parametrize(
    ("clock", "utc"),
    [("2026-03-08T02:30:00", (2026, 3, 8, 7, 30)), ("2026-11-01T01:30:00", (2026, 11, 1, 5, 30))],
)
def test_a_skipped_or_repeated_hour_takes_the_offset_from_before(clock, utc):
    expected = int(datetime(*utc, tzinfo=UTC).timestamp()) * 10**6
    assert times_of([clock], timezone="America/New_York") == [expected]
    assert as_time(clock, DataSettings(timezone="America/New_York")) == expected


def test_day_or_month_first_is_never_guessed():
    with pytest.raises(InputError, match=r'(?s)day from the month of "03/04/2026".*day_first'):
        times_of(["03/04/2026", "05/05/2026"])
    april, march = times_of(["2026-04-03"]), times_of(["2026-03-04"])
    assert times_of(["03/04/2026"], day_first=True) == april
    assert times_of(["03/04/2026"], day_first=False) == march
    assert times_of(["03/04/2026", "25/04/2026"])[:1] == april
    assert times_of(["03/04/2026", "04/25/2026"])[:1] == march


def test_another_file_or_column_can_settle_the_day(write):
    first = write("user,item,time,starts\nu,a,03/04/2026,01/05/2026\n", "a.csv")
    second = write("user,item,time\nu,a,13/04/2026\n", "b.csv")
    row = read_events([first, second]).table.select("time", "starts").row(0)
    assert list(row) == times_of(["2026-04-03", "2026-05-01"])


def test_a_date_column_completes_a_time_of_day(write):
    events = read_events(write("user,item,Date,Time\nu,a,2026-03-14,10:00\n"))
    assert events.table.rows() == [("u", "a", "view", INSTANT)]


@pytest.mark.parametrize(
    "value", [0, -5, 46095.4, 10**30, "0001-01-01", "9999-12-31T00:00:00", "10:00", "soon", True]
)
def test_an_implausible_time_is_refused(value):
    with pytest.raises(InputError, match="row 2: cannot read"):
        times_of([SECONDS, value])
    with pytest.raises(InputError, match="cannot read"):
        as_time(value, DataSettings(skip_bad_rows=True))


def test_the_error_says_where_what_how_much_and_what_to_do(write):
    path = write("user,item,time\nu,a,28/02/2026\nu,b,31/02/2026\nu,c,30/02/2026\n")
    with pytest.raises(InputError) as error:
        read_events(path)
    assert str(error.value) == (
        'events.csv, line 3: cannot read "31/02/2026" in column "time" (2 rows).\n'
        "Fix those rows, or pass --skip-bad-rows to leave them out."
    )
    assert read_events(path, DataSettings(skip_bad_rows=True)).table["item"].to_list() == ["a"]


def test_an_event_needs_its_time_but_not_its_trip_dates(write):
    with pytest.raises(InputError, match='row 2: no value in column "time"'):
        times_of([SECONDS, None])
    events = read_events(write("user,item,starts\nu,a,\nu,a,NULL\nu,a,2026-03-14\n"))
    assert events.table["starts"].to_list() == [None, None, INSTANT - 10 * HOUR]


def test_the_first_time_does_not_decide_how_the_others_are_read():
    assert times_of(["2026-03-14", "2026-03-14T10:00:00"]) == [INSTANT - 10 * HOUR, INSTANT]
    assert times_of(["2026-03-14T10:00:00", "2026-03-14T18:00:00+08:00"]) == [INSTANT] * 2
    assert times_of(["2026-03-14T11:00:00+01", "2026-03-14T11:30:00+01:30"]) == [INSTANT] * 2
    assert times_of(["2026-03-14T10:00:00.000", "2026-03-14T10:00:00.000001"])[1] == INSTANT + 1


def test_an_empty_time_column_is_no_time_column(write):
    events = read_events(write("user,item,time\nu,a,\nu,b,\n"))
    assert not events.has_times
    assert events.notes == ("The time column is empty, so row order is the only order.",)
