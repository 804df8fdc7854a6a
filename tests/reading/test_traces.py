import pytest

from maylike.errors import InputError
from maylike.reading.events import read_events
from maylike.reading.items import read_items
from maylike.reading.labels import read_labels
from maylike.reading.requests import read_requests

CLEAN = "user,item,action,session\n007,a,view,\n008,,search,s\n"


@pytest.mark.parametrize(
    "text",
    [
        "user,item,action,session\n007,a,NULL,NULL\n008,\\N,search,s\n",
        'user,item,action,session\n"=""007""",a,view,"="""""\n="008",,search,s\n',
        "user,item,action,session\n----,----,------,-------\n007,a,view,\n008,,search,s\n",
        "|user|item|action|session|\n|:---|---|---|--:|\n| 007 | a | view | |\n|008||search|s|\n",
        "user,item,action,session\n007\u200b,a,view,\n\ufeff008,,search,s\n",
    ],
)
def test_an_export_reads_as_the_clean_file(write, text):
    assert read_events(write(text)).table.equals(read_events(write(CLEAN)).table)


@pytest.mark.parametrize("abridged", ["1.23457E+15", "1,23457E+15"])
def test_an_id_that_a_spreadsheet_abridged_is_a_bad_row(write, abridged):
    with pytest.raises(InputError, match=r"(?s)line 3: .*dropped its last digits"):
        read_events(write(f"user;item\nu;1e5\nu;{abridged}\n"))
    assert read_events([{"user": "u", "item": abridged}]).table["item"][0] == abridged


@pytest.mark.parametrize(
    ("reader", "text", "warning"),
    [
        (read_events, "user,item\nNULL,a\n", '"NULL" in column "user" is read as an id'),
        (read_items, 'item\n"1,001"\n', "not the id 1001"),
        (read_requests, 'user,candidates\nu,"1, 2"\n', "Only | divides a list"),
        (read_labels, "user,label\nu,Beach\nv,beach\n", "look alike"),
    ],
)
def test_a_doubtful_id_is_kept_with_a_warning(write, reader, text, warning):
    assert [note for note in reader(write(text)).notes if warning in note]


def test_a_unit_in_a_header_does_not_hide_the_column(write):
    header = "user,item,Time (UTC),Dwell [s],Price (EUR),Dwell (ms)"
    events = read_events(write(f"{header}\nu,a,2026-03-14,3,80,3000\n")).table
    assert events.select("time", "dwell", "price", "dwell_ms").row(0) == (
        1_773_446_400_000_000,
        3,
        80,
        "3000",
    )
    items = read_items(write("item,Price (EUR),price\na,1,2\n")).table
    assert items.select("price", "price_eur").row(0) == (2, 1)
