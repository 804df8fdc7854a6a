"""Personalize, RecBole and Trivago, and how a format is chosen."""

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from maylike.errors import ConfigError, InputError
from maylike.reading.events import read_events
from maylike.reading.items import read_items
from maylike.reading.records import read_history
from maylike.reading.requests import read_requests
from maylike.reading.settings import DataSettings

PERSONALIZE = """USER_ID,ITEM_ID,TIMESTAMP,EVENT_TYPE,EVENT_VALUE,IMPRESSION,DEVICE
1,007,1700000000,click,,007|8|9,Tablet
1,8,1700000030,watch,0.25,8|007,Tablet
1,9,1700000060,rating,1,,Phone
"""
INTER = """user_id:token\titem_id:token\trating:float\ttimestamp:float
1\t20\t5\t8.81250949E8
1\t21\t2.0\t881250950.5
"""
TRIVAGO = """user_id,session_id,timestamp,step,action_type,reference,platform,city,device,\
current_filters,impressions,prices
u,s,1541599500,1,search for destination,"Nice, France",DE,"Nice, France",mobile,,,
u,s,1541599501,2,filter selection,4 Star,DE,"Nice, France",mobile,4 Star,,
u,s,1541599502,10,clickout item,12,DE,"Nice, France",mobile,,11|12|13,80|95|70
u,s,1541599502,9,interaction item image,13,DE,"Nice, France",mobile,,,
,,,,,,,,,,,
u,s,1541599503,11,interaction item info,unknown,DE,"Nice, France",mobile,,,
u,s,1541599504,12,search for item,14,DE,"Nice, France",mobile,,,
u,s,1541599505,13,clickout item,15,DE,"Nice, France",mobile,,11|12,80|95
u,s,1541599506,14,clickout item,,DE,"Nice, France",mobile,,13|11,70|80
"""


@pytest.mark.parametrize("spell", [str, str.lower])
def test_personalizes_impressions_are_not_a_displayed_order(write, spell):
    events = read_events(write(spell(PERSONALIZE)))
    assert events.table.columns == ["user", "item", "action", "time", "device", "event_value"]
    assert events.table["item"].to_list() == ["007", "8", "9"]
    assert events.table["time"].diff().to_list() == [None, 30_000_000, 30_000_000]
    assert "Amazon Personalize format: an IMPRESSION is left out" in events.notes[0]


@pytest.mark.parametrize("given", [{"columns": {"shown": "IMPRESSION"}}, {"format": "plain"}])
def test_impressions_that_are_in_order_can_be_asked_for(write, given):
    events = read_events(write(PERSONALIZE), DataSettings(**given))
    assert events.table["shown"].to_list() == [["007", "8", "9"], ["8", "007"], None]


def test_a_history_of_personalizes_events_reads_as_its_log_does(write):
    rows = pl.read_csv(write(PERSONALIZE), infer_schema=False).to_dicts()
    assert [record.shown for record in read_history(rows, DataSettings())] == [(), (), ()]


def test_a_low_value_is_a_dislike_only_on_a_rating_and_only_if_asked(write):
    strict = DataSettings(dislike_below=3)
    assert read_events(write(PERSONALIZE), strict).table["action"].to_list() == [
        "click", "view", "dislike"
    ]  # fmt: skip
    assert read_events(write(INTER), strict).table["action"].to_list() == ["view", "dislike"]
    assert "dislike" in read_events(write(INTER.replace("2.0", "2,5")), strict).table["action"]
    assert read_events(write(INTER)).table["action"].to_list() == ["view", "view"]


def test_the_item_tables_of_personalize_and_trivago_are_ordinary(write):
    text = "ITEM_ID,GENRES,PRICE,CREATION_TIMESTAMP\n1,Drama|War,5,1570003267\n"
    assert read_items(write(text)).table.rows() == [("1", 5.0, 1570003267.0, ["Drama", "War"])]
    text = "item_id,properties\n11,Sauna|4 Star\n"
    found = read_items(write(text), DataSettings(format="trivago"))
    assert found.table.rows() == [("11", ["Sauna", "4 Star"])]


def test_recboles_float_times_are_exact(write):
    events = read_events(write(INTER, "shop.inter"))
    assert events.table["time"].to_list() == [881_250_949_000_000, 881_250_950_500_000]
    assert events.notes[0] == "Read the events in the RecBole format."


def test_recboles_negative_labels_show_no_interest(write):
    text = "session_id:token\titem_id:token\tlabel:float\tv:float_seq\ns\ta\t1\t1 2\ns\tb\t0\t3 4\n"
    table = read_events(write(text, "ads.inter")).table
    assert table.select("user", "action").rows() == [("s", "view"), ("s", "impression")]
    assert "v" not in table.columns


def test_recboles_sequences_are_lists_but_a_title_is_text(write):
    text = (
        "item_id:token\tmovie_title:token_seq\tclass:token_seq\tvector:float_seq\n"
        "1\tThe Long Walk\tAnimation Children's\t0.1 0.2\n"
        "2\tRed, Blue\t'Hair Care', 'Gifts'\t0.3 0.4\n"
        "3\tUp\t\t0.5 0.6\n"
    )
    assert read_items(write(text, "films.item")).table.rows() == [
        ("1", "The Long Walk", ["Animation", "Children's"]),
        ("2", "Red, Blue", ["Hair Care", "Gifts"]),
        ("3", "Up", None),
    ]


def test_trivagos_reference_is_an_item_only_for_some_actions(write):
    events = read_events(write(TRIVAGO))
    assert events.table.select("action", "item", "query", "price", "shown").rows() == [
        ("search", None, "Nice, France", None, None),
        ("visit", None, None, None, None),
        ("view", "13", None, None, None),
        ("click", "12", None, 95, ["11", "12", "13"]),
        ("visit", None, None, None, None),
        ("search", "14", None, None, None),
        ("click", "15", None, None, ["11", "12"]),
        ("impression", None, None, None, ["13", "11"]),
    ]
    assert events.table.select("kind", "market").unique().rows() == [("hotel", "Nice, France")]
    assert "city" not in events.table.columns


def test_a_blank_list_is_no_list(write):
    spaced = read_events(write(TRIVAGO.replace(",,", ', "",'))).table
    assert_frame_equal(spaced, read_events(write(TRIVAGO)).table)


def test_a_row_that_was_moved_keeps_its_line(write):
    with pytest.raises(InputError, match='line 5: no value in column "user_id"'):
        read_events(write(TRIVAGO.replace("u,s,1541599502,9,", ",s,1541599502,9,")))


@pytest.mark.parametrize("text", [PERSONALIZE, INTER, TRIVAGO])
def test_a_header_with_no_rows_is_an_empty_history(write, text):
    assert read_events(write(text.splitlines()[0]), allow_empty=True).table.is_empty()


def test_a_format_can_be_named_where_its_columns_do_not_show_it(write):
    text = "user_id,action_type,reference\nu,clickout item,12\nu,filter selection,Hotel\n"
    settings = DataSettings(format="trivago")
    table = read_events(write(text), settings).table
    assert table.rows() == [("u", "12", "click"), ("u", None, "visit")]
    assert_frame_equal(read_events(table, settings).table, table)


def test_a_wrong_format_is_refused(write):
    with pytest.raises(InputError, match='no "user_pseudo_id" column, which the GA4 format has'):
        read_events(write(TRIVAGO), DataSettings(format="ga4"))
    with pytest.raises(ConfigError, match='Did you mean "trivago"'):
        read_events(write(TRIVAGO), DataSettings(format="travago"))


def test_an_ordinary_log_is_in_no_format(write):
    events = read_events(write("user_id,item_id,timestamp,impressions\nu,a,1700000000,a|b\n"))
    assert events.table["shown"].to_list() == [["a", "b"]]
    assert not any("format" in note for note in events.notes)


def test_a_template_builds_a_column_from_several(write):
    settings = DataSettings(columns={"time": "{Y}-{M}-{D} {h}:{min:02}", "user": "{shop}/{card}"})
    text = "shop,card,item,Y,M,D,h,min\nx,1,a,2026,3,4,9,5\n"
    expected = read_events([{"user": "x/1", "item": "a", "time": "2026-03-04T09:05"}]).table
    assert_frame_equal(read_events(write(text), settings).table, expected)
    assert read_requests(write(text), settings).table["time"][0] == expected["time"][0]
    history = [{"item": "a", "Y": 2026, "M": 3, "D": 4, "h": 9, "min": 5}]
    assert read_history(history, settings)[0].time == expected["time"][0]


def test_a_path_reaches_into_any_nested_log():
    rows = [{"who": {"id": 1}, "item": "a"}]
    found = read_events(rows, DataSettings(columns={"user": "who.id"})).table
    assert found["user"].to_list() == ["1"]


@pytest.mark.parametrize(
    "headers",
    [
        "user_id,item_id,action_type,timestamp,session_id,reference",
        "anonymous_id,item_id,event_type,timestamp,received_at,page",
        "anonymous_id,item_id,event,created_at,message_id,page",
        "user_id,item_id,event,date,event_text,page",
        "user_id,item_id,action,timestamp,message_id,type",
    ],
)
def test_an_ordinary_log_with_a_formats_headers_keeps_its_meaning(write, headers):
    events = read_events(write(f"{headers}\nu,a,purchase,1700000000,1,x\n"))
    assert events.table.row(0)[:4] == ("u", "a", "book", 1_700_000_000 * 10**6)


def test_a_type_that_is_no_call_of_segments_leaves_the_item(write):
    events = read_events(write("message_id,user_id,item_id,type\n1,u,a,hotel\n"))
    assert events.table.row(0)[:3] == ("u", "a", "view")
