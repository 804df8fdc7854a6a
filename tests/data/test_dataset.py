import polars as pl
import pytest
from logs import START, ring, walks

import maylike


def test_a_bot_that_views_every_item_is_left_out_and_reported():
    log = ring(users=300)
    bot = pl.DataFrame({"user": "bot", "item": log["item"].unique(), "time": START})
    overview = maylike.check(pl.concat([log, bot], how="vertical_relaxed"))
    assert (overview.users, overview.events) == (300, 1500)
    assert "1 of 301 users, with 60 events" in overview.notes[0]


def test_busy_people_among_busy_people_stay():
    assert maylike.check(ring(users=50, items=100, length=200)).users == 50


def test_the_overview_says_what_missing_columns_cost():
    text = str(maylike.check(walks("a b", "b c")))
    assert "4 with no times" in text
    assert "Without:    time: row order" in text


def test_items_missing_from_the_item_table_are_reported():
    overview = maylike.check(walks("a b c"), [{"item": "a"}, {"item": "z"}])
    assert overview.items == 4
    assert '2 of the log\'s 3 items, such as "b"' in overview.notes[0]


def test_a_log_with_no_interest_is_refused():
    with pytest.raises(maylike.InputError, match="nothing to learn"):
        maylike.check([{"user": "u", "item": "a", "action": "dislike"}])
