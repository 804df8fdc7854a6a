"""A page view that names no item is a visit, however it arrives."""

import polars as pl
import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.live import read_live_events
from maylike.reading.records import read_history
from maylike.reading.settings import DataSettings

NOW = 1_800_000_000_000_000
SETTINGS = DataSettings()


@pytest.mark.parametrize("time", ["2026-03-14T10:00:00", "14 Mar 2026 10:00"])
@pytest.mark.parametrize("name", ["page_view", "Page Viewed", "pageview", "screen_view"])
def test_every_path_agrees(write, name, time):
    rows = [{"user": "u", "action": name, "time": time, "item": item} for item in (None, "a")]
    frame = pl.DataFrame(rows)
    for source in (write(frame.write_csv()), write(frame.write_ndjson(), "a.jsonl"), frame, rows):
        assert read_events(source).table["action"].to_list() == ["visit", "view"]
    for history in (rows, frame, rows[:1], frame.drop("item").head(1)):
        actions = [record.action for record in read_history(history, SETTINGS)]
        assert actions == ["visit", "view"][: len(history)]
    live = read_live_events(rows, SETTINGS, NOW)
    assert [event.record.action for event in live] == ["visit", "view"]


def test_a_view_of_an_item_still_needs_one():
    with pytest.raises(InputError, match='a "view" event has no value'):
        read_events([{"user": "u", "action": "view_item", "item": None}])


def test_a_log_of_page_views_still_needs_its_item_column(write):
    with pytest.raises(InputError, match='there is no "item" column'):
        read_events(write("user,action,url\nu,page_view,/a\n"))
