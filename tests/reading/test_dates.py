import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.settings import DataSettings

# 2026-03-14 22:00 in UTC.
EVENING = 1_773_525_600_000_000
SPELLINGS = [
    "14-MAR-26 10.00.00.000000 PM",
    "March 14th, 2026 at 10:00 p.m.",
    "3/14/26 10 PM",
    "Sat Mar 14 22:00:00 UTC 2026",
    "Sat Mar 14 23:00:00 +0100 2026",
    "Sun Mar 15 2026 06:00:00 GMT+0800 (China Standard Time)",
    "14/Mar/2026:22:00:00 +0000",
    "2026-03-14 22:00:00 +0000 UTC",
    "2026-03-15T06:00:00+08:00[Asia/Shanghai]",
    "2026年3月14日 22时00分",
    "2026年3月14日22:00",
    "2026/3/14 下午 10:00:00",
    "2026. 3. 14. 오후 10:00:00",
    "2026-03-14_22-00-00",
    "14.3.2026 22.00",
    "2026–03–14 22h00",
    "202603142200",
    "14MAR2026:22:00:00",
    "'2026-03-14 22:00:00",
    "22:00 14/03/2026",
    "\u200e3/\u200e14/\u200e2026  \u200f\u200e10:00 PM",
    "1,773,525,600",
    "1773525600,0",
    "1.7735256E9",
]


def times(*written, **settings):
    rows = [{"user": "u", "item": "a", "time": time} for time in written]
    return read_events(rows, DataSettings(**settings)).table["time"].to_list()


@pytest.mark.parametrize("written", SPELLINGS)
def test_spellings_of_one_time(written):
    assert times(written) == [EVENING]


def test_a_zone_is_known_by_name_only_if_it_is_the_configured_one():
    winter, summer = "2026-03-14 23:00:00 CET", "2026-03-15 00:00:00 CEST"
    named = "2026-03-14 23:00:00 Europe/Berlin"
    assert times(winter, summer, named, timezone="Europe/Berlin") == [EVENING] * 3
    with pytest.raises(InputError, match="name it as timezone"):
        times(winter, timezone="Asia/Shanghai")


def test_a_year_of_two_digits_in_front_is_not_read_as_a_day():
    with pytest.raises(InputError, match='cannot tell the year of "26/03/14"'):
        times("26/03/14", "26/03/15")
    assert times("14/03/26 22:00", "15/03/26 22:00")[0] == EVENING
    assert times("14/03/26 22:00", "14/03/27 22:00", day_first=True)[0] == EVENING


def test_a_time_that_a_spreadsheet_abridged_is_refused():
    with pytest.raises(InputError, match="dropped its last digits"):
        times("1.77353E+12")


@pytest.mark.parametrize("header", ["Date", "Event Date", "day"])
def test_a_day_beside_a_clock(header):
    rows = [{"user": "u", "item": "a", header: "2026-03-14 00:00:00", "Time": "10:00 PM"}]
    assert read_events(rows).table["time"].to_list() == [EVENING]
